//! Turns C's pointers into references. Only the jobs of `lent` do so besides.

mod reader;

pub(crate) use reader::{Reader, call_reading, call_reading_many};

use crate::status::*;
use Access::{Peek, Read, Write};
use core::cell::Cell;
use core::mem::MaybeUninit;
use core::{ptr, slice};
use losskit::{Grad, metric::Tally};

/// The most pointers that one call takes.
const MAX_POINTERS: usize = 20;
/// A `size` above this is taken for an uninitialized field, and not followed.
const MAX_STRUCT_SIZE: usize = 1024;

/// A type of which every bit pattern is a value.
///
/// # Safety
/// It must be so.
pub(crate) unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($t:ty),*) => { $(unsafe impl Plain for $t {})* };
}

// SAFETY: numbers, and `repr(C)` structs of numbers, raw pointers and optional functions.
plain!(u8, i8, u16, i16, u32, i32, u64, i64, usize, f32, half::f16, half::bf16, [f32; 2], [f32; 4], [u32; 3]);
plain!(
    crate::Tensor,
    crate::Batch,
    crate::Layout,
    crate::LossOptions,
    crate::LossOutputs,
    crate::Optimizer,
    crate::DiceOptions,
    crate::CtcOptions,
    crate::CrossEntropyOptions,
    crate::Projection,
    crate::ComparisonResults,
    crate::Part,
    crate::Storage,
    crate::HeadOptions
);

/// A struct that begins with its size, so that later versions can append fields. Those start at
/// the old `size_of`, bring no padding, and keep the old behaviour when they are zero.
pub(crate) trait Growable: Plain {
    /// Its size in the first version that had it.
    const FIRST_SIZE: usize = size_of::<Self>();
}

/// What an [`ErrorDetail`] holds. The mark tells it from memory that never held one.
#[repr(C)]
struct MarkedFault {
    mark: u64,
    fault: Fault,
}

const FAULT_MARK: u64 = u64::from_le_bytes(*b"lk-error");

/// The state of an evaluation is an array of these, all bytes zero at the start. After that only
/// this build of the library may write it; it may be copied whole, or zeroed to start again.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StateCell {
    opaque: [u32; 3],
}

impl StateCell {
    /// The first cell of a used state. Not all bits are a `Tally`, so the rest is trusted only
    /// behind this mark, or when it is zero.
    pub(crate) fn mark(len: usize) -> Self {
        Self { opaque: [u32::from_le_bytes(*b"lk-s"), u32::from_le_bytes(*b"tate"), len as u32] }
    }

    /// # Safety
    /// `state` is valid for `len` cells.
    #[inline(always)]
    pub(crate) unsafe fn check(name: &'static str, state: *const Self, len: usize) -> Result<()> {
        #[inline(never)]
        unsafe fn is_trusted(state: *const StateCell, len: usize) -> bool {
            // Word by word, which links no `memcmp`. Cells after a mark may hold padding, and are not read.
            let word = |index: usize| unsafe { *state.cast::<u32>().add(index) };
            let [first, second, third] = StateCell::mark(len).opaque;
            len > 0
                && (word(0) == first && word(1) == second && word(2) == third
                    || (0..3 * len).all(|index| word(index) == 0))
        }
        if unsafe { is_trusted(state, len) } {
            return Ok(());
        }
        Err(Fault::text(LOSSKIT_ERROR_STATE, name, "is neither all zeros nor a state of this length"))
    }
}

const _: () = {
    assert!(size_of::<MarkedFault>() <= size_of::<ErrorDetail>());
    assert!(align_of::<MarkedFault>() <= align_of::<ErrorDetail>());
    assert!(size_of::<Tally<f32>>() == size_of::<StateCell>());
    assert!(align_of::<Tally<f32>>() <= align_of::<StateCell>());
};

#[derive(Clone, Copy, PartialEq)]
enum Access {
    /// Read at once, so checked but not recorded.
    Peek,
    Read,
    Write,
}

#[derive(Clone, Copy)]
struct Claim {
    start: usize,
    end: usize,
    name: Name,
}

/// The memory that one call has been lent. The references that it gives out borrow from it, and
/// none overlaps a mutable one.
pub(crate) struct Memory {
    /// Only the first `count` are set: clearing the rest would cost more than a small kernel.
    /// They lie in the frame that made this struct.
    claims: *const [Cell<MaybeUninit<Claim>>],
    count: Cell<usize>,
    /// One bit for each claim.
    written: Cell<u32>,
    /// Whether `error`, the first claim, overlaps an argument and so must not be written.
    error_overlaps: Cell<bool>,
}

/// An argument's name, in one word to keep [`Memory`] small.
pub(crate) type Name = &'static &'static str;

static ERROR: &str = "error";

/// Runs the body of an exported function, and reports its result.
///
/// # Safety
/// `error`, and every pointer that `body` hands to the [`Memory`], keep the crate's contract.
#[inline(always)]
pub(crate) unsafe fn call(error: *mut ErrorDetail, body: impl FnOnce(&Memory) -> Result<()>) -> Status {
    unsafe { call_with_room::<MAX_POINTERS>(error, body) }
}

/// [`call`] in less stack, for a body that takes at most `POINTERS`, `error` included.
///
/// # Safety
/// As for [`call`].
#[inline(always)]
pub(crate) unsafe fn call_with_room<const POINTERS: usize>(
    error: *mut ErrorDetail,
    body: impl FnOnce(&Memory) -> Result<()>,
) -> Status {
    let claims = [const { Cell::new(MaybeUninit::uninit()) }; POINTERS];
    let memory = Memory {
        claims: &claims,
        count: Cell::new(0),
        written: Cell::new(0),
        error_overlaps: Cell::new(false),
    };
    if let Err(fault) = memory.claim(&ERROR, error, usize::from(!error.is_null()), Write) {
        return fault.status();
    }
    match body(&memory) {
        Ok(()) => LOSSKIT_OK,
        Err(ref fault) => memory.report(error, fault),
    }
}

/// Leaves `fault` in `error`, and returns its status.
///
/// # Safety
/// `error` is NULL, or valid and apart from every reference.
#[inline(always)]
pub(crate) unsafe fn record(error: *mut ErrorDetail, fault: &Fault) -> Status {
    if !error.is_null() {
        unsafe { error.cast::<MarkedFault>().write(MarkedFault { mark: FAULT_MARK, fault: *fault }) };
    }
    fault.status()
}

impl Memory {
    #[inline(never)]
    fn report(&self, error: *mut ErrorDetail, fault: &Fault) -> Status {
        // SAFETY: `call` has claimed it.
        unsafe { record(if self.error_overlaps.get() { ptr::null_mut() } else { error }, fault) }
    }

    /// Checks and records `len` elements. The pointer returned is fit for a slice, also an empty one.
    #[inline(always)]
    fn claim<T>(&self, name: Name, data: *const T, len: usize, access: Access) -> Result<*mut T> {
        if len == 0 {
            return Ok(ptr::dangling_mut());
        }
        self.claim_bytes(name, data.addr(), len.saturating_mul(size_of::<T>()), align_of::<T>(), access)?;
        Ok(data.cast_mut())
    }

    #[inline(never)]
    fn claim_bytes(
        &self,
        name: Name,
        start: usize,
        bytes: usize,
        align: usize,
        access: Access,
    ) -> Result<()> {
        if start == 0 {
            return Err(Fault::text(LOSSKIT_ERROR_NULL, name, "is NULL"));
        }
        if start & (align - 1) != 0 {
            return Err(Fault::text(LOSSKIT_ERROR_MISALIGNED, name, "is not aligned for its type"));
        }
        let Some(end) = start.checked_add(bytes).filter(|_| isize::try_from(bytes).is_ok()) else {
            return Err(Fault::text(LOSSKIT_ERROR_OVERFLOW, name, "does not fit in the address space"));
        };
        // SAFETY: the claims outlive `self`.
        let (claims, count) = (unsafe { &*self.claims }, self.count.get());
        for (index, slot) in claims.iter().take(count).enumerate() {
            // SAFETY: it is one of the first `count`.
            let other = unsafe { slot.get().assume_init() };
            if start < other.end
                && other.start < end
                && (access == Write || self.written.get() >> index & 1 == 1)
            {
                self.error_overlaps.set(ptr::eq(other.name, &ERROR));
                return Err(Fault::Overlap { operand: name, other: other.name });
            }
        }
        if access != Peek {
            let too_many = || Fault::text(LOSSKIT_ERROR_UNSUPPORTED, name, "is one pointer too many");
            claims.get(count).ok_or_else(too_many)?.set(MaybeUninit::new(Claim { start, end, name }));
            self.written.set(self.written.get() | u32::from(access == Write) << count);
            self.count.set(count + 1);
        }
        Ok(())
    }

    pub(crate) fn input<T: Plain>(&self, name: Name, data: *const T, len: usize) -> Result<&[T]> {
        // SAFETY: claimed, so valid by the contract of `call` and written through no other reference.
        Ok(unsafe { slice::from_raw_parts(self.claim(name, data, len, Read)?, len) })
    }

    #[expect(clippy::mut_from_ref, reason = "claims are disjoint")]
    pub(crate) fn output<T: Plain>(&self, name: Name, data: *mut T, len: usize) -> Result<&mut [T]> {
        // SAFETY: claimed, so valid by the contract of `call` and reached through no other reference.
        Ok(unsafe { slice::from_raw_parts_mut(self.claim(name, data, len, Write)?, len) })
    }

    pub(crate) fn one_input<T: Plain>(&self, name: Name, data: *const T) -> Result<&T> {
        // SAFETY: as for `input`.
        Ok(unsafe { &*self.claim(name, data, 1, Read)? })
    }

    #[expect(clippy::mut_from_ref, reason = "claims are disjoint")]
    pub(crate) fn one_output<T: Plain>(&self, name: Name, data: *mut T) -> Result<&mut T> {
        // SAFETY: as for `output`.
        Ok(unsafe { &mut *self.claim(name, data, 1, Write)? })
    }

    /// Fills `out` from an input, which takes up no claim. Later outputs are not checked against it.
    pub(crate) fn peek<T: Plain>(&self, name: Name, data: *const T, out: &mut [T]) -> Result<()> {
        let data = self.claim(name, data, out.len(), Peek)?;
        // SAFETY: valid by the contract of `call`, and apart from every output so far.
        out.copy_from_slice(unsafe { slice::from_raw_parts(data, out.len()) });
        Ok(())
    }

    /// `None` for NULL.
    pub(crate) fn optional_input<T: Plain>(
        &self,
        name: Name,
        data: *const T,
        len: usize,
    ) -> Result<Option<&[T]>> {
        (!data.is_null()).then(|| self.input(name, data, len)).transpose()
    }

    /// `None` for NULL.
    pub(crate) fn optional_output<T: Plain>(
        &self,
        name: Name,
        data: *mut T,
        len: usize,
    ) -> Result<Option<&mut [T]>> {
        (!data.is_null()).then(|| self.output(name, data, len)).transpose()
    }

    /// The value of an option that is given by pointer; `None` for NULL.
    pub(crate) fn option<T: Plain>(&self, name: Name, data: *const T) -> Result<Option<T>> {
        (!data.is_null()).then(|| self.one_input(name, data).copied()).transpose()
    }

    pub(crate) fn gradient(
        &self,
        name: Name,
        data: *mut f32,
        len: usize,
        accumulate: u32,
    ) -> Result<Grad<'_, f32>> {
        let out = self.output(name, data, len)?;
        Ok(if flag("accumulate", accumulate)? { Grad::accumulate(out) } else { Grad::overwrite(out) })
    }

    /// Copies a struct of any version. Fields that the caller lacks are zero.
    pub(crate) fn growable<T: Growable>(&self, name: Name, data: *const T) -> Result<T> {
        const { assert!(align_of::<T>() == align_of::<usize>()) };
        let known = self.claim_struct(name, data.cast(), T::FIRST_SIZE, size_of::<T>())?;
        // It is within these bounds already. They make the length a constant until the struct grows.
        let known = known.max(T::FIRST_SIZE).min(size_of::<T>());
        let mut copy = MaybeUninit::<T>::zeroed();
        // SAFETY: `known` bytes are claimed and fit in the copy, and `T` is `Plain`.
        unsafe {
            ptr::copy_nonoverlapping(data.cast::<u8>(), copy.as_mut_ptr().cast(), known);
            Ok(copy.assume_init())
        }
    }

    /// As [`growable`](Self::growable) without the copy, for a struct that has not grown.
    #[inline(always)]
    pub(crate) fn borrowed<T: Growable>(&self, name: Name, data: *const T) -> Result<&T> {
        const { assert!(align_of::<T>() == align_of::<usize>() && T::FIRST_SIZE == size_of::<T>()) };
        self.claim_struct(name, data.cast(), T::FIRST_SIZE, size_of::<T>())?;
        // SAFETY: all of it is claimed, and `T` is `Plain`.
        Ok(unsafe { &*data })
    }

    /// Returns how many of its bytes both sides know. Fields that this library lacks must be zero.
    #[inline(never)]
    fn claim_struct(
        &self,
        name: Name,
        data: *const usize,
        first_size: usize,
        own_size: usize,
    ) -> Result<usize> {
        // SAFETY: as for `input`.
        let size = unsafe { *self.claim(name, data, 1, Peek)? };
        if !(first_size..=MAX_STRUCT_SIZE).contains(&size) {
            return Err(Fault::option(name, size, "its sizeof in the field `size`"));
        }
        let (known, bytes) = (size.min(own_size), self.claim(name, data.cast::<u8>(), size, Read)?);
        // SAFETY: `size` bytes are claimed, and those past `known` hold no padding.
        let unknown = unsafe { slice::from_raw_parts(bytes.add(known), size - known) };
        if unknown.iter().any(|&byte| byte != 0) {
            return Err(Fault::text(LOSSKIT_ERROR_UNSUPPORTED, name, "sets a field of a later version"));
        }
        Ok(known)
    }

    /// The refusal that an earlier call left in `detail`.
    pub(crate) fn fault(&self, name: Name, detail: *const ErrorDetail) -> Result<&Fault> {
        let marked = self.claim(name, detail, 1, Read)?.cast::<MarkedFault>();
        // SAFETY: claimed; any bits are a mark, and the right one says that a fault follows.
        let fault = unsafe { ((*marked).mark == FAULT_MARK).then(|| &(*marked).fault) };
        fault.ok_or(Fault::text(LOSSKIT_ERROR_STATE, name, "holds no refusal"))
    }

    pub(crate) fn tallies(&self, name: Name, state: *const StateCell, len: usize) -> Result<&[Tally<f32>]> {
        let state = self.claim_state(name, state, len, Read)?;
        // SAFETY: `claim_state` found a first cell, and tallies after it.
        Ok(unsafe { slice::from_raw_parts(state.add(1).cast(), len - 1) })
    }

    /// Marks the state only once `update` has succeeded, so that a refusal leaves it as it was.
    pub(crate) fn update_tallies(
        &self,
        name: Name,
        state: *mut StateCell,
        len: usize,
        update: impl FnOnce(&mut [Tally<f32>]) -> Result<()>,
    ) -> Result<()> {
        let state = self.claim_state(name, state, len, Write)?;
        // SAFETY: as for `tallies`, and claimed for writing.
        unsafe {
            update(slice::from_raw_parts_mut(state.add(1).cast(), len - 1))?;
            state.write(StateCell::mark(len));
        }
        Ok(())
    }

    /// Only claims bytes, or the cells of a state, for a caller that keeps the pointer.
    #[inline(always)]
    pub(crate) fn reserve(
        &self,
        name: Name,
        data: *const u8,
        len: usize,
        is_state: bool,
        is_written: bool,
    ) -> Result<()> {
        let access = if is_written { Write } else { Read };
        if is_state {
            self.claim_state(name, data.cast(), len, access).map(drop)
        } else {
            self.claim(name, data, len, access).map(drop)
        }
    }

    #[inline(never)]
    fn claim_state(
        &self,
        name: Name,
        state: *const StateCell,
        len: usize,
        access: Access,
    ) -> Result<*mut StateCell> {
        let state = self.claim(name, state, len, access)?;
        // SAFETY: claimed.
        unsafe { StateCell::check(name, state, len) }.map(|()| state)
    }
}

/// Half of an array field counts as given, so that the missing half is reported.
pub(crate) fn is_given<T>(data: *const T, len: usize) -> bool {
    !data.is_null() || len != 0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A struct whose second version added `later`. No real one has grown yet.
    #[repr(C)]
    #[derive(Clone, Copy)]
    struct Grown {
        size: usize,
        first: usize,
        later: usize,
    }

    plain!(Grown);

    impl Growable for Grown {
        const FIRST_SIZE: usize = core::mem::offset_of!(Self, later);
    }

    #[test]
    fn fields_that_an_older_caller_lacks_are_zero() {
        for (size, later) in [(Grown::FIRST_SIZE, 0), (size_of::<Grown>(), 9)] {
            let given = Grown { size, first: 5, later: 9 };
            let body = |memory: &Memory| {
                memory.growable(&"given", &given).map(|read| assert_eq!((read.first, read.later), (5, later)))
            };
            assert_eq!(unsafe { call(ptr::null_mut(), body) }, LOSSKIT_OK);
        }
    }
}

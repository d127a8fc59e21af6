//! Reads many arguments with one test for a refusal.

use super::{Access, Growable, Memory, Name, Plain, call, call_with_room, is_given};
use crate::status::*;
use core::alloc::Layout;
use core::{ptr, slice};

/// Holds the first refusal back, and from then on gives empty slices. That takes far less flash than a
/// `Result` for each argument, and an operand that is read straight into a call lies on the stack once.
///
/// Nothing that it gave may be written, or passed to the core, before [`check`](Self::check).
pub(crate) struct Reader<'a> {
    /// For what is claimed after [`check`](Self::check).
    pub(crate) memory: &'a Memory,
    refusal: Result<()>,
}

impl<'a> Reader<'a> {
    #[inline(always)]
    fn new(memory: &'a Memory) -> Self {
        Self { memory, refusal: Ok(()) }
    }

    #[inline(always)]
    pub(crate) fn check(&self) -> Result<()> {
        self.refusal
    }

    /// The value, or else `None` and a refusal.
    #[inline(always)]
    pub(crate) fn accept<T>(&mut self, result: core::result::Result<T, impl Into<Fault>>) -> Option<T> {
        result.map_err(|fault| self.refuse(&fault.into())).ok()
    }

    /// As [`accept`](Self::accept) for what `read` gives, which is not called after a refusal. It is a
    /// frame of its own, so that the caller's holds no `Result`.
    #[inline(never)]
    pub(crate) fn read<T>(
        &mut self,
        read: impl FnOnce(&'a Memory) -> Result<T>,
        placeholder: impl FnOnce() -> T,
    ) -> T {
        if self.refusal.is_err() {
            return placeholder();
        }
        self.accept(read(self.memory)).unwrap_or_else(placeholder)
    }

    #[inline(never)]
    pub(crate) fn refuse(&mut self, fault: &Fault) {
        if self.refusal.is_ok() {
            self.refusal = Err(*fault);
        }
    }

    /// Refuses an option, as [`Fault::text`] says it.
    #[inline(never)]
    pub(crate) fn refuse_option(&mut self, name: Name, problem: &'static str) {
        self.refuse(&Fault::text(LOSSKIT_ERROR_OPTION, name, problem));
    }

    /// Refuses an option, as [`Fault::option`] says it.
    #[inline(never)]
    pub(crate) fn refuse_value(&mut self, name: Name, found: i64, needs: &'static str) {
        self.refuse(&Fault::option(name, found, needs));
    }

    #[inline(never)]
    pub(crate) fn flag(&mut self, name: Name, value: u32) -> bool {
        self.accept(flag(name, value)).unwrap_or_default()
    }

    /// Claims `len` elements. Returns them, or else none, at an address that is fit for a slice.
    #[inline(never)]
    fn claim(
        &mut self,
        name: Name,
        data: *mut u8,
        len: usize,
        (element, access): &(Layout, Access),
    ) -> *mut [u8] {
        if len > 0 && self.refusal.is_ok() {
            let bytes = len.saturating_mul(element.size());
            self.refusal = self.memory.claim_bytes(name, data.addr(), bytes, element.align(), *access);
            if self.refusal.is_ok() {
                return ptr::slice_from_raw_parts_mut(data, len);
            }
        }
        ptr::slice_from_raw_parts_mut(ptr::without_provenance_mut(element.align()), 0)
    }

    #[inline(always)]
    pub(crate) fn input<T: Plain>(&mut self, name: Name, data: *const T, len: usize) -> &'a [T] {
        let claimed =
            self.claim(name, data.cast_mut().cast(), len, const { &(Layout::new::<T>(), Access::Read) });
        // SAFETY: as for `Memory::input`. The length counts elements.
        unsafe { slice::from_raw_parts(claimed.cast(), claimed.len()) }
    }

    #[inline(always)]
    pub(crate) fn output<T: Plain>(&mut self, name: Name, data: *mut T, len: usize) -> &'a mut [T] {
        let claimed = self.claim(name, data.cast(), len, const { &(Layout::new::<T>(), Access::Write) });
        // SAFETY: as for `Memory::output`. The length counts elements.
        unsafe { slice::from_raw_parts_mut(claimed.cast(), claimed.len()) }
    }

    /// As [`Memory::borrowed`]. `None` only after a refusal.
    #[inline(always)]
    pub(crate) fn borrowed<T: Growable>(&mut self, name: Name, data: *const T) -> Option<&'a T> {
        const { assert!(align_of::<T>() == align_of::<usize>() && T::FIRST_SIZE == size_of::<T>()) };
        // SAFETY: all of it is claimed, and `T` is `Plain`.
        self.claim_struct(name, data.cast(), size_of::<T>()).then(|| unsafe { &*data })
    }

    #[inline(never)]
    fn claim_struct(&mut self, name: Name, data: *const usize, size: usize) -> bool {
        self.refusal.is_ok() && self.accept(self.memory.claim_struct(name, data, size, size)).is_some()
    }

    /// An optional array that has a length of its own.
    #[inline(always)]
    pub(crate) fn list<T: Plain>(&mut self, name: Name, data: *const T, len: usize) -> Option<&'a [T]> {
        Some(self.input(name, data, len)).filter(|_| is_given(data, len))
    }

    /// The value of an option that is given by pointer; `None` for NULL.
    #[inline(always)]
    pub(crate) fn option<T: Plain + 'a>(&mut self, name: Name, data: *const T) -> Option<T> {
        self.input(name, data, usize::from(!data.is_null())).first().copied()
    }

    /// Where one result goes; empty for NULL.
    #[inline(always)]
    pub(crate) fn slot<T: Plain>(&mut self, name: Name, data: *mut T) -> &'a mut [T] {
        self.output(name, data, usize::from(!data.is_null()))
    }
}

/// [`call`] for a body that has a reader.
///
/// # Safety
/// As for `call`.
#[inline(always)]
pub(crate) unsafe fn call_reading(
    error: *mut ErrorDetail,
    body: impl FnOnce(&mut Reader<'_>) -> Result<()>,
) -> Status {
    // SAFETY: the caller's.
    unsafe { call(error, |memory| body(&mut Reader::new(memory))) }
}

/// [`call_reading`] for a body with several inputs and gradients.
///
/// # Safety
/// As for `call`.
#[inline(always)]
pub(crate) unsafe fn call_reading_many(
    error: *mut ErrorDetail,
    body: impl FnOnce(&mut Reader<'_>) -> Result<()>,
) -> Status {
    // SAFETY: the caller's.
    unsafe { call_with_room::<30>(error, |memory| body(&mut Reader::new(memory))) }
}

impl Memory {
    /// What `read` gives, unless it meets a refusal.
    #[inline(always)]
    pub(crate) fn read<'a, T>(&'a self, read: impl FnOnce(&mut Reader<'a>) -> T) -> Result<T> {
        let mut reader = Reader::new(self);
        let value = read(&mut reader);
        reader.check().map(|()| value)
    }
}

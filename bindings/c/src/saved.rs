//! Saves and loads weights, optimizer state and metric state.

use crate::lent::input;
use crate::memory::{Growable, Memory, StateCell, call, record};
use crate::status::*;
use crate::tensor::*;
use core::ffi::{c_int, c_void};
use core::slice;
use losskit::__private::untyped::{self, Element, Untyped, UntypedList};
use losskit::{Error, ErrorKind, metric::Tally, saved};

/// `double`, only in a `losskit_part`.
pub const LOSSKIT_DTYPE_F64: u32 = 13;
/// `losskit_tally`, only in a `losskit_part`: the whole state of an evaluation.
pub const LOSSKIT_DTYPE_TALLY: u32 = 14;

const MAX_PARTS: usize = 16;

/// One array of a saved copy. Arrays of these are passed, so it never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Part {
    /// The elements. Only `losskit_load` writes them.
    pub data: *mut c_void,
    /// The number of elements.
    pub len: usize,
    /// `LOSSKIT_DTYPE_F32`, `F64`, `TALLY`, or an integer type from `I8` to `U64`.
    pub dtype: u32,
}

/// Two slots, numbered 0 and 1, of which each can be erased without the other, such as two sectors
/// of flash. Every read and write is of 32 bytes, at an offset that is a multiple of 32, in a buffer
/// that is aligned to 8. Each function returns 0 for success, and touches no argument of the call.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    /// `sizeof(losskit_storage)`.
    pub size: usize,
    /// The number of bytes in each slot.
    pub slot_len: usize,
    /// Passed to the functions.
    pub context: *mut c_void,
    /// What was never written, or was torn, may read as anything, but must not be a failure.
    pub read: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            slot: usize,
            offset: usize,
            bytes: *mut u8,
            len: usize,
        ) -> c_int,
    >,
    /// Makes a slot ready for writing. Optional for `losskit_load`.
    pub erase: Option<unsafe extern "C" fn(context: *mut c_void, slot: usize) -> c_int>,
    /// After an erase, writes come in rising order, and each offset once. Optional for `losskit_load`.
    pub write: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            slot: usize,
            offset: usize,
            bytes: *const u8,
            len: usize,
        ) -> c_int,
    >,
}

impl Growable for Storage {}

/// Storage that the caller of an exported function has vouched for.
struct Lent<'a>(&'a Storage);

#[inline(never)]
fn outcome(problem: &'static str, code: Option<c_int>) -> losskit::Result<()> {
    if code == Some(0) { Ok(()) } else { Err(Error::new(ErrorKind::Storage, "storage", problem)) }
}

// SAFETY of each call: the functions are valid by the crate's contract, and get whole buffers.
impl saved::Storage for Lent<'_> {
    fn slot_len(&mut self) -> usize {
        self.0.slot_len
    }

    fn read(&mut self, slot: usize, offset: usize, bytes: &mut [u8]) -> losskit::Result<()> {
        let Storage { context, read, .. } = *self.0;
        outcome(
            "failed to read",
            read.map(|read| unsafe { read(context, slot, offset, bytes.as_mut_ptr(), bytes.len()) }),
        )
    }

    fn erase(&mut self, slot: usize) -> losskit::Result<()> {
        outcome("failed to erase", self.0.erase.map(|erase| unsafe { erase(self.0.context, slot) }))
    }

    fn write(&mut self, slot: usize, offset: usize, bytes: &[u8]) -> losskit::Result<()> {
        let Storage { context, write, .. } = *self.0;
        outcome(
            "failed to write",
            write.map(|write| unsafe { write(context, slot, offset, bytes.as_ptr(), bytes.len()) }),
        )
    }
}

impl Part {
    /// The type of its numbers.
    #[inline(never)]
    fn element(&self) -> Option<Element> {
        Some(match self.dtype {
            LOSSKIT_DTYPE_F32 => Element::F32,
            LOSSKIT_DTYPE_F64 => Element::F64,
            LOSSKIT_DTYPE_I8 => Element::I8,
            LOSSKIT_DTYPE_I16 => Element::I16,
            LOSSKIT_DTYPE_I32 => Element::I32,
            LOSSKIT_DTYPE_I64 => Element::I64,
            LOSSKIT_DTYPE_U8 => Element::U8,
            LOSSKIT_DTYPE_U16 => Element::U16,
            LOSSKIT_DTYPE_U32 => Element::U32,
            LOSSKIT_DTYPE_U64 => Element::U64,
            _ => return None,
        })
    }

    /// Where its numbers or tallies start, and their length as slices of bytes or tallies count it.
    #[inline(never)]
    fn span(&self) -> (*mut u8, usize) {
        match self.element() {
            Some(_) if self.len == 0 => (core::ptr::dangling_mut(), 0),
            Some(element) => (self.data.cast(), self.len * element.width()),
            None => (self.data.cast::<StateCell>().wrapping_add(1).cast(), self.len - 1),
        }
    }
}

/// Parts that have been claimed, for writing too if they are to be loaded.
struct Claimed<'a>(&'a [Part]);

impl<'a> Claimed<'a> {
    #[inline(always)]
    fn read(memory: &'a Memory, parts: *const Part, len: usize, is_written: bool) -> Result<Self> {
        if len > MAX_PARTS {
            return Err(Fault::option("parts_len", len, "at most 16"));
        }
        let parts = memory.input(&"parts", parts, len)?;
        for part in parts {
            let len = match part.element() {
                Some(element)
                    if part.len > 0
                        && part.data.addr() & (element.width().min(align_of::<u64>()) - 1) != 0 =>
                {
                    return Err(Fault::text(
                        LOSSKIT_ERROR_MISALIGNED,
                        "parts.data",
                        "is not aligned for its type",
                    ));
                }
                Some(element) => part.len.saturating_mul(element.width()),
                None if part.dtype == LOSSKIT_DTYPE_TALLY => part.len,
                None => {
                    return Err(Fault::option("parts.dtype", part.dtype, "F32, F64, TALLY or an integer"));
                }
            };
            memory.reserve(
                &"parts.data",
                part.data.cast(),
                len,
                part.dtype == LOSSKIT_DTYPE_TALLY,
                is_written,
            )?;
        }
        Ok(Self(parts))
    }
}

// SAFETY of each slice: its part is claimed, and the tallies of a state follow its first cell.
impl UntypedList for Claimed<'_> {
    fn count(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn get(&self, index: usize) -> Option<Untyped<&[u8], &[Tally<f32>]>> {
        let part = self.0.get(index)?;
        let (start, len) = part.span();
        Some(match part.element() {
            Some(element) => Untyped::Numbers(element, unsafe { slice::from_raw_parts(start, len) }),
            None => Untyped::State(unsafe { slice::from_raw_parts(start.cast(), len) }),
        })
    }

    #[inline(always)]
    fn get_mut(&mut self, index: usize) -> Option<Untyped<&mut [u8], &mut [Tally<f32>]>> {
        let part = self.0.get(index)?;
        let (start, len) = part.span();
        Some(match part.element() {
            Some(element) => Untyped::Numbers(element, unsafe { slice::from_raw_parts_mut(start, len) }),
            None => Untyped::State(unsafe {
                // Only a copy that has been accepted comes here, and it makes the state a used one.
                part.data.cast::<StateCell>().write(StateCell::mark(part.len));
                slice::from_raw_parts_mut(start.cast(), len)
            }),
        })
    }
}

/// Checks the arguments of a save or a load. Its frame is gone before the work starts, which halves
/// the stack of the call.
#[inline(never)]
unsafe fn check(
    storage: *const Storage,
    parts: *const Part,
    len: usize,
    loads: bool,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let storage = memory.borrowed(&"storage", storage)?;
            if storage.read.is_none() || !loads && (storage.erase.is_none() || storage.write.is_none()) {
                return Err(Fault::text(LOSSKIT_ERROR_NULL, "storage", "lacks a function"));
            }
            Claimed::read(memory, parts, len, loads).map(drop)
        })
    }
}

/// Runs `task` on arguments that have passed [`check`].
#[inline(never)]
unsafe fn run(
    storage: *const Storage,
    parts: *const Part,
    len: usize,
    error: *mut ErrorDetail,
    task: impl FnOnce(&mut Lent<'_>, &mut Claimed<'_>) -> losskit::Result<()>,
) -> Status {
    unsafe {
        match task(&mut Lent(&*storage), &mut Claimed(input(parts, len))) {
            Ok(()) => LOSSKIT_OK,
            Err(refusal) => record(error, &refusal.into()),
        }
    }
}

/// The number of bytes that a copy of these parts takes in a slot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_saved_len(
    parts: *const Part,
    parts_len: usize,
    len: *mut usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let parts = Claimed::read(memory, parts, parts_len, false)?;
            *memory.one_output(&"len", len)? = untyped::len(&parts);
            Ok(())
        })
    }
}

/// Saves up to 16 parts as one copy, in the slot that does not hold the newest intact one, and reads it
/// back. After a refusal or a power cut, the copy that was the newest is still there. `tag` is any
/// number that names the model; `losskit_load` asks for the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_save(
    storage: *const Storage,
    tag: u32,
    parts: *const Part,
    parts_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    match unsafe { check(storage, parts, parts_len, false, error) } {
        LOSSKIT_OK => unsafe {
            run(storage, parts, parts_len, error, |storage, parts| untyped::save(storage, tag, parts))
        },
        refusal => refusal,
    }
}

/// Fills the parts from the newest intact copy, which it first checks whole. A state of tallies must
/// be zeros or in use. A refusal changes nothing, except that after `LOSSKIT_ERROR_STORAGE` the parts
/// may be half loaded.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_load(
    storage: *const Storage,
    tag: u32,
    parts: *const Part,
    parts_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    match unsafe { check(storage, parts, parts_len, true, error) } {
        LOSSKIT_OK => unsafe {
            run(storage, parts, parts_len, error, |storage, parts| untyped::load(storage, tag, parts))
        },
        refusal => refusal,
    }
}

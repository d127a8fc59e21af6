//! Saves and loads weights, optimizer state and metric state.

use crate::memory::{Growable, Memory, Name, StateCell, call};
use crate::status::*;
use crate::tensor::*;
use core::ffi::{c_int, c_void};
use losskit::saved::{self, Element, Load, Save, Untyped};
use losskit::{Error, ErrorKind, head::Evaluation, metric::Tally};

/// `double`, only in a `losskit_part`.
pub const LOSSKIT_DTYPE_F64: u32 = 13;
/// `losskit_tally`, only in a `losskit_part`: the whole state of an evaluation.
pub const LOSSKIT_DTYPE_TALLY: u32 = 14;

/// The most parts in one copy.
pub const LOSSKIT_MAX_PARTS: usize = 8;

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

impl<'a> Lent<'a> {
    #[inline(never)]
    fn read(memory: &'a Memory, storage: *const Storage, is_written: bool) -> Result<Self> {
        let storage = memory.borrowed(&"storage", storage)?;
        if storage.read.is_none() || is_written && (storage.erase.is_none() || storage.write.is_none()) {
            return Err(Fault::text(LOSSKIT_ERROR_NULL, "storage", "lacks a function"));
        }
        Ok(Self(storage))
    }
}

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

const DATA: Name = &"parts.data";

impl Part {
    #[inline(never)]
    fn list(memory: &Memory, parts: *const Self, len: usize) -> Result<&[Self]> {
        if len > LOSSKIT_MAX_PARTS {
            return Err(Fault::option("parts_len", len, "at most 8"));
        }
        memory.input(&"parts", parts, len)
    }

    /// The type of its numbers, and how many bytes they take.
    #[inline(never)]
    fn numbers(&self) -> Result<(Element, usize)> {
        let element = match self.dtype {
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
            other => return Err(Fault::option("parts.dtype", other, "F32, F64, TALLY or an integer type")),
        };
        Ok((element, self.len.saturating_mul(element.width())))
    }
}

/// A part whose memory has been claimed.
enum Claimed<B, S> {
    Numbers(Untyped<B>),
    State(Evaluation<f32, S>),
}

type Source<'a> = Claimed<&'a [u8], &'a [Tally<f32>]>;
type Target<'a> = Claimed<&'a mut [u8], &'a mut [Tally<f32>]>;

/// Runs `task` on the parts, claimed for reading.
#[inline(always)]
fn with_sources(
    memory: &Memory,
    parts: &[Part],
    task: impl FnOnce(&[&dyn Save]) -> Result<()>,
) -> Result<()> {
    let mut claimed: [Option<Source<'_>>; LOSSKIT_MAX_PARTS] = [const { None }; _];
    let mut sources: [&dyn Save; LOSSKIT_MAX_PARTS] = [&Untyped(Element::U8, &[] as &[u8]); _];
    for ((part, claimed), source) in parts.iter().zip(&mut claimed).zip(&mut sources) {
        let part = if part.dtype == LOSSKIT_DTYPE_TALLY {
            Claimed::State(Evaluation::new(memory.tallies(DATA, part.data.cast(), part.len)?))
        } else {
            let (element, len) = part.numbers()?;
            Claimed::Numbers(Untyped(element, memory.input(DATA, part.data.cast(), len)?))
        };
        *source = match claimed.insert(part) {
            Claimed::Numbers(numbers) => numbers,
            Claimed::State(state) => state,
        };
    }
    task(sources.get(..parts.len()).unwrap_or_default())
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
            with_sources(memory, Part::list(memory, parts, parts_len)?, |parts| {
                *memory.one_output(&"len", len)? = saved::len(parts);
                Ok(())
            })
        })
    }
}

/// Saves the parts as one copy, in the slot that does not hold the newest intact one, and reads it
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
    unsafe {
        call(error, |memory| {
            let storage = &mut Lent::read(memory, storage, true)?;
            with_sources(memory, Part::list(memory, parts, parts_len)?, |parts| {
                Ok(saved::save(storage, tag, parts)?)
            })
        })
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
    unsafe {
        call(error, |memory| {
            let storage = &mut Lent::read(memory, storage, false)?;
            load(memory, storage, tag, Part::list(memory, parts, parts_len)?)
        })
    }
}

#[inline(always)]
fn load(memory: &Memory, storage: &mut Lent<'_>, tag: u32, parts: &[Part]) -> Result<()> {
    let mut claimed: [Option<Target<'_>>; LOSSKIT_MAX_PARTS] = [const { None }; _];
    let mut marks: [Option<&mut StateCell>; LOSSKIT_MAX_PARTS] = [const { None }; _];
    // An empty array is a constant that may be lent mutably, and stands in for the parts that are not there.
    let mut targets: [&mut dyn Load; LOSSKIT_MAX_PARTS] =
        core::array::from_fn(|_| (&mut [] as &mut [u8; 0]) as _);
    for (((part, claimed), mark), target) in parts.iter().zip(&mut claimed).zip(&mut marks).zip(&mut targets)
    {
        let part = if part.dtype == LOSSKIT_DTYPE_TALLY {
            let (first, tallies) = memory.tallies_mut(DATA, part.data.cast(), part.len)?;
            *mark = Some(first);
            Claimed::State(Evaluation::new(tallies))
        } else {
            let (element, len) = part.numbers()?;
            Claimed::Numbers(Untyped(element, memory.output(DATA, part.data.cast(), len)?))
        };
        *target = match claimed.insert(part) {
            Claimed::Numbers(numbers) => numbers,
            Claimed::State(state) => state,
        };
    }
    saved::load(storage, tag, targets.get_mut(..parts.len()).unwrap_or_default())?;
    for (part, mark) in parts.iter().zip(&mut marks) {
        if let Some(mark) = mark {
            **mark = StateCell::mark(part.len);
        }
    }
    Ok(())
}

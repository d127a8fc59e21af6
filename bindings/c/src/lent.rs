//! The checks of `memory`, for calls that take less time and stack than keeping a `Memory` does.
//!
//! No list of claims is kept. The arguments are nested pairs, which the compiler unfolds into a few
//! comparisons.

use crate::memory::{Plain, record};
use crate::status::*;
use core::{ptr, slice};

/// The arguments of an exported function, and what it does with them.
pub(crate) trait Job {
    /// Of the [`arguments`](Self::arguments), in order.
    const NAMES: &[&str];

    fn arguments(&self) -> impl Arguments;

    /// # Safety
    /// The arguments keep the crate's contract, and have passed their check.
    unsafe fn run(&self) -> Result<()>;
}

/// Checks and runs a job, and reports its result. `error` is looked at only after a refusal, and is left
/// alone if it is misaligned or overlaps an argument.
///
/// # Safety
/// `error` and the job's arguments keep the crate's contract.
#[inline(always)]
pub(crate) unsafe fn call<J: Job>(job: &J, error: *mut ErrorDetail) -> Status {
    let refused = match job.arguments().check() {
        Some(refusal) => Ok(refusal),
        None => match unsafe { job.run() } {
            Ok(()) => return LOSSKIT_OK,
            Err(fault) => Err(fault),
        },
    };
    let overlap = job.arguments().overlap(error.addr(), error.wrapping_add(1).addr());
    let error = if error.is_aligned() && overlap.is_none() { error } else { ptr::null_mut() };
    match refused {
        Ok(refusal) => unsafe { report(error, &J::NAMES, refusal) },
        Err(ref fault) => unsafe { record(error, fault) },
    }
}

#[cold]
#[inline(never)]
unsafe fn report(error: *mut ErrorDetail, names: &&[&'static str], refusal: Refusal) -> Status {
    let name = |position: u32| names.get(position as usize).copied().unwrap_or_default();
    let (status, operand) = ((refusal.0 & 7) as Status, name(refusal.0 >> 3 & 7));
    let fault = match status {
        LOSSKIT_ERROR_NULL => Fault::text(status, operand, "is NULL"),
        LOSSKIT_ERROR_MISALIGNED => Fault::text(status, operand, "is not aligned for its type"),
        LOSSKIT_ERROR_OVERFLOW => Fault::text(status, operand, "does not fit in the address space"),
        _ => Fault::Overlap { operand, other: name(refusal.0 >> 6) },
    };
    unsafe { record(error, &fault) }
}

/// Three bits each for the status, the argument's position and that of the one it overlaps. In one
/// number, a refusal takes one instruction to make.
#[derive(Clone, Copy)]
pub(crate) struct Refusal(u32);

/// Starts as `()`, and grows by [`input`](Self::input) and then by [`output`](Self::output).
pub(crate) trait Arguments: Copy {
    const COUNT: u32;
    const HAS_OUTPUT: bool;

    fn check(self) -> Option<Refusal>;

    /// The position of the first argument that shares a byte with `start..end`.
    fn overlap(self, start: usize, end: usize) -> Option<u32>;

    #[inline(always)]
    fn input<T: Plain>(self, data: *const T, len: usize) -> impl Arguments {
        const { assert!(!Self::HAS_OUTPUT, "an output is checked only against what comes before it") };
        Appended::<_, T, false> { earlier: self, data, len }
    }

    #[inline(always)]
    fn output<T: Plain>(self, data: *mut T, len: usize) -> impl Arguments {
        Appended::<_, T, true> { earlier: self, data, len }
    }
}

impl Arguments for () {
    const COUNT: u32 = 0;
    const HAS_OUTPUT: bool = false;

    #[inline(always)]
    fn check(self) -> Option<Refusal> {
        None
    }

    #[inline(always)]
    fn overlap(self, _: usize, _: usize) -> Option<u32> {
        None
    }
}

#[derive(Clone, Copy)]
struct Appended<A, T, const IS_OUTPUT: bool> {
    earlier: A,
    data: *const T,
    len: usize,
}

impl<A: Arguments, T: Plain, const IS_OUTPUT: bool> Arguments for Appended<A, T, IS_OUTPUT> {
    const COUNT: u32 = A::COUNT + 1;
    const HAS_OUTPUT: bool = IS_OUTPUT;

    #[inline(always)]
    fn check(self) -> Option<Refusal> {
        const { assert!(Self::COUNT <= 8) };
        let refuse = |status: Status, other: u32| Some(Refusal(status as u32 | A::COUNT << 3 | other << 6));
        let (start, end) = (self.data.addr(), self.data.wrapping_add(self.len).addr());
        if let Some(refusal) = self.earlier.check() {
            Some(refusal)
        } else if self.len == 0 {
            None
        } else if self.data.is_null() {
            refuse(LOSSKIT_ERROR_NULL, 0)
        } else if !self.data.is_aligned() {
            refuse(LOSSKIT_ERROR_MISALIGNED, 0)
        } else if self.len > isize::MAX as usize / size_of::<T>() || end < start {
            refuse(LOSSKIT_ERROR_OVERFLOW, 0)
        } else if IS_OUTPUT && let Some(other) = self.earlier.overlap(start, end) {
            refuse(LOSSKIT_ERROR_OVERLAP, other)
        } else {
            None
        }
    }

    #[inline(always)]
    fn overlap(self, start: usize, end: usize) -> Option<u32> {
        let own_end = self.data.wrapping_add(self.len).addr();
        match self.earlier.overlap(start, end) {
            None if self.data.addr() < end && start < own_end && self.len != 0 => Some(A::COUNT),
            first => first,
        }
    }
}

/// # Safety
/// It is an input that has passed its check.
#[inline(always)]
pub(crate) unsafe fn input<'a, T: Plain>(data: *const T, len: usize) -> &'a [T] {
    unsafe { slice::from_raw_parts(if len == 0 { ptr::dangling() } else { data }, len) }
}

/// # Safety
/// It is an output that has passed its check, and is taken once.
#[inline(always)]
pub(crate) unsafe fn output<'a, T: Plain>(data: *mut T, len: usize) -> &'a mut [T] {
    unsafe { slice::from_raw_parts_mut(if len == 0 { ptr::dangling_mut() } else { data }, len) }
}

//! The stack memory of the vector layouts.

use crate::error::{InRange, impossible};
use crate::math::{LINE, Scratch, from_cache_line};
use crate::operand::Real;

pub(super) const MOST_BYTES: usize = 25 << 10;

/// Lends `len` elements or more, which start on a cache line so that no vector straddles two.
///
/// Safe code must clear an array before it uses any of it, so there are several sizes.
pub(super) fn with_stack<T: Real>(len: usize, task: &mut dyn FnMut(&mut [T])) {
    #[inline(never)]
    fn frame<T: Real, const N: usize>(task: &mut dyn FnMut(&mut [T])) {
        task(from_cache_line(&mut [T::ZERO; N]));
    }
    macro_rules! first_that_fits {
        ($($bytes:expr),*) => {$(
            if len * size_of::<T>() <= $bytes {
                return if const { size_of::<T>() == 4 } {
                    frame::<T, { ($bytes + LINE) / 4 }>(task)
                } else {
                    frame::<T, { ($bytes + LINE) / 8 }>(task)
                };
            }
        )*};
    }
    if len == 0 {
        return task(&mut []);
    }
    first_that_fits!(2 << 10, 6 << 10, 9 << 10, 13 << 10, 19 << 10, MOST_BYTES);
    impossible(());
}

/// A part of that memory.
pub(super) struct Page<'a, T>(pub(super) &'a mut [T]);

impl<'a, T> Page<'a, T> {
    /// Removes the first `len` elements, and returns them.
    #[inline(always)]
    pub(super) fn cut(&mut self, len: usize) -> &'a mut [T] {
        self.0.split_off_mut(..len).unwrap_or_else(|| impossible(&mut []))
    }
}

impl<T> Scratch<T> for Page<'_, T> {
    #[inline(always)]
    fn take(&mut self, len: usize) -> &mut [T] {
        self.0.part_mut(0..len)
    }
}

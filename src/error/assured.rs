//! Fallbacks that cannot hide a fault.
//!
//! The core never panics in a release build, so an index that is known to be in range still needs a
//! value for the case that it is not. With debug assertions, taking that value fails instead.

use core::ops::Range;

/// An option that the caller knows to be `Some`.
pub(crate) trait Assured<T>: Sized {
    fn assured_or(self, fallback: T) -> T;

    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    fn assured(self) -> T
    where
        T: Default,
    {
        self.assured_or(T::default())
    }
}

impl<T> Assured<T> for Option<T> {
    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    fn assured_or(self, fallback: T) -> T {
        debug_assert!(self.is_some(), "a value that must be there is missing");
        self.unwrap_or(fallback)
    }
}

/// Indexing with positions that the caller knows to be in range.
pub(crate) trait InRange<T> {
    fn part(&self, range: Range<usize>) -> &[T];
    fn part_mut(&mut self, range: Range<usize>) -> &mut [T];
    fn set(&mut self, index: usize, value: T);
    fn element(&self, index: usize) -> T
    where
        T: Copy + Default;
}

impl<T> InRange<T> for [T] {
    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    fn part(&self, range: Range<usize>) -> &[T] {
        self.get(range).assured()
    }

    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    fn part_mut(&mut self, range: Range<usize>) -> &mut [T] {
        self.get_mut(range).assured()
    }

    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    fn set(&mut self, index: usize, value: T) {
        self.get_mut(index).map(|slot| *slot = value).assured();
    }

    #[inline(always)]
    #[cfg_attr(debug_assertions, track_caller)]
    fn element(&self, index: usize) -> T
    where
        T: Copy + Default,
    {
        self.get(index).copied().assured()
    }
}

/// Marks a path that cannot be taken, and returns what a release build then goes on with.
#[inline(always)]
#[cfg_attr(debug_assertions, track_caller)]
pub(crate) fn impossible<T>(fallback: T) -> T {
    None.assured_or(fallback)
}

//! What a vector loop reads.
//!
//! Both types mark their special case by an empty slice, and keep that to themselves. The bounds
//! check that a load needs anyway then also picks the case, so one compiled loop serves both.

use super::Float;
use crate::error::InRange;
use core::ops::Range;

/// A value for each position, or one value for all.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Values<'a, T> {
    pub(super) each: &'a [T],
    pub(super) constant: T,
}

impl<'a, T: Float> Values<'a, T> {
    pub(crate) const ZERO: Self = Self::all(T::ZERO);
    pub(crate) const ONE: Self = Self::all(T::ONE);

    #[inline(always)]
    pub(crate) const fn each(each: &'a [T]) -> Self {
        Self { each, constant: T::ZERO }
    }

    #[inline(always)]
    pub(crate) const fn all(constant: T) -> Self {
        Self { each: &[], constant }
    }

    /// Those that lie in memory: none, for a constant.
    #[inline(always)]
    pub(crate) fn stored(self) -> &'a [T] {
        self.each
    }

    #[inline(always)]
    pub(crate) fn as_constant(self) -> Option<T> {
        self.each.is_empty().then_some(self.constant)
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> T {
        debug_assert!(self.each.is_empty() || index < self.each.len());
        self.each.get(index).copied().unwrap_or(self.constant)
    }

    #[inline(always)]
    pub(crate) fn slice(self, range: Range<usize>) -> Self {
        Self { each: part_unless_empty(self.each, range), ..self }
    }

    /// `out` is as long as the values.
    #[cfg(any(simd, feature = "train"))]
    #[inline]
    pub(crate) fn copy_to(self, out: &mut [T]) {
        match self.as_constant() {
            Some(value) => out.fill(value),
            None => copy(self.each, out),
        }
    }
}

/// The main input of a loop: a slice apart from its output, or the output itself.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a, T>(pub(super) &'a [T]);

impl<'a, T> Input<'a, T> {
    pub(crate) const IN_PLACE: Self = Self(&[]);

    #[inline(always)]
    pub(crate) const fn apart(values: &'a [T]) -> Self {
        Self(values)
    }

    /// `None` if it is in place.
    #[inline(always)]
    pub(crate) fn get(self) -> Option<&'a [T]> {
        (!self.0.is_empty()).then_some(self.0)
    }

    /// Its values, given the output.
    #[inline(always)]
    pub(crate) fn or(self, out: &'a [T]) -> &'a [T] {
        self.get().unwrap_or(out)
    }

    #[cfg(simd)]
    #[inline(always)]
    pub(crate) fn slice(self, range: Range<usize>) -> Self {
        Self(part_unless_empty(self.0, range))
    }
}

#[inline(always)]
fn part_unless_empty<T>(values: &[T], range: Range<usize>) -> &[T] {
    debug_assert!(values.is_empty() || values.get(range.clone()).is_some());
    values.get(range).unwrap_or_default()
}

/// `copy_from_slice` without its panic.
#[inline(always)]
pub(crate) fn copy<E: Copy>(values: &[E], out: &mut [E]) {
    debug_assert_eq!(values.len(), out.len());
    let values = values.part(0..out.len());
    out.iter_mut().zip(values).for_each(|(slot, &value)| *slot = value);
}

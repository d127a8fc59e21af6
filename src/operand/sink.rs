//! Where a vector loop puts a gradient.

use super::Real;
use crate::error::InRange;
use crate::math::{Place, sweep};
use crate::simd::{Step, dispatch};
use core::ops::Range;

/// A packed slice, a factor, and whether to add to the slice or overwrite it: the plain form of a
/// [`Grad`](super::Grad).
#[derive(Debug)]
pub(crate) struct Sink<'a, T> {
    pub(crate) out: &'a mut [T],
    pub(crate) scale: T,
    pub(crate) accumulate: bool,
}

impl<'a, T: Real> Sink<'a, T> {
    #[inline(always)]
    pub(crate) const fn overwrite(out: &'a mut [T]) -> Self {
        Self { out, scale: T::ONE, accumulate: false }
    }

    #[inline(always)]
    pub(crate) const fn accumulate(out: &'a mut [T]) -> Self {
        Self { out, scale: T::ONE, accumulate: true }
    }

    #[inline(always)]
    pub(crate) fn scale(self, factor: T) -> Self {
        Self { scale: self.scale * factor, ..self }
    }

    #[inline(always)]
    pub(crate) fn slice(&mut self, range: Range<usize>) -> Sink<'_, T> {
        Sink { out: self.out.part_mut(range), scale: self.scale, accumulate: self.accumulate }
    }

    /// Records a gradient of zero.
    #[inline]
    pub(crate) fn zero(&mut self) {
        if !self.accumulate {
            self.out.fill(T::ZERO);
        }
    }

    /// Records a few values, scaled, from `start` on.
    #[inline]
    pub(crate) fn put(&mut self, start: usize, values: &[T]) {
        for (slot, &value) in self.out.part_mut(start..start + values.len()).iter_mut().zip(values) {
            *slot = value * self.scale + slot.only_if(self.accumulate);
        }
    }

    /// As [`put`](Self::put) over the whole slice, with vectors. `values` is at least as long.
    #[inline(never)]
    pub(crate) fn record(self, values: &[T]) {
        #[inline(always)]
        fn lanes<T: Real, V: Step<T>>(zero: V, values: &[T], Sink { out, scale, accumulate }: Sink<'_, T>) {
            sweep(
                zero,
                out.len(),
                out,
                #[inline(always)]
                |at, old| (Sink::combine(accumulate, at, old, at.load(values) * zero.splat(scale)), []),
            );
        }
        dispatch!(T, self.out.len(), lanes(values, self));
    }

    /// What a sweep stores for an already scaled gradient.
    #[inline(always)]
    pub(crate) fn combine<V: Step<T>>(accumulate: bool, at: Place<V>, old: &[T], gradient: V) -> V {
        if accumulate { gradient + at.load(old) } else { gradient }
    }
}

//! Where a gradient goes.

use super::Real;
use crate::error::{Error, Result};
use crate::math::At;
use crate::simd::Step;
use core::ops::Range;

/// A buffer for a gradient, whether to overwrite it or add to it, and the upstream factor.
///
/// ```
/// use losskit::{Grad, kernel};
/// let mut grad = [1.0, 1.0];
/// kernel::log_sum_exp_backward(&[3.0, 3.0], Grad::accumulate(&mut grad).scale(4.0))?;
/// assert_eq!(grad, [3.0, 3.0]);
/// kernel::log_sum_exp_backward(&[3.0, 3.0], Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.5, 0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Debug)]
pub struct Grad<'a, T> {
    /// Inside the crate, empty means that no gradient is wanted.
    pub(crate) out: &'a mut [T],
    pub(crate) scale: T,
    pub(crate) accumulate: bool,
}

impl<'a, T: Real> Grad<'a, T> {
    /// Replaces the contents of `out`.
    pub const fn overwrite(out: &'a mut [T]) -> Self {
        Self { out, scale: T::ONE, accumulate: false }
    }

    /// Adds to the contents of `out`.
    pub const fn accumulate(out: &'a mut [T]) -> Self {
        Self { out, scale: T::ONE, accumulate: true }
    }

    /// Multiplies the gradient by `factor`: the chain rule, or a loss scale.
    #[must_use]
    pub fn scale(self, factor: T) -> Self {
        Self { scale: self.scale * factor, ..self }
    }

    #[inline(always)]
    pub(crate) fn none() -> Self {
        Self::overwrite(&mut [])
    }

    #[inline(always)]
    pub(crate) fn is_wanted(&self) -> bool {
        !self.out.is_empty()
    }

    #[inline]
    pub(crate) fn check_length(&self, expected: usize) -> Result<()> {
        Error::check_length("grad", self.out.len(), expected)
    }

    /// A part of the buffer; unwanted if the whole is.
    #[inline(always)]
    pub(crate) fn slice(&mut self, range: Range<usize>) -> Grad<'_, T> {
        Grad {
            out: self.out.get_mut(range).unwrap_or_default(),
            scale: self.scale,
            accumulate: self.accumulate,
        }
    }

    /// Records a gradient of zero.
    #[inline]
    pub(crate) fn zero(&mut self) {
        if !self.accumulate {
            self.out.fill(T::ZERO);
        }
    }

    /// Records these values, scaled, from `start` on.
    #[inline]
    pub(crate) fn put(&mut self, start: usize, values: &[T]) {
        for (slot, &value) in self.out.iter_mut().skip(start).zip(values) {
            *slot = value * self.scale + slot.only_if(self.accumulate);
        }
    }

    /// What a sweep stores for an already scaled gradient.
    #[inline(always)]
    pub(crate) fn combine<V: Step<T>>(accumulate: bool, at: At<V>, old: &[T], gradient: V) -> V {
        if accumulate { gradient + at.load(old) } else { gradient }
    }
}

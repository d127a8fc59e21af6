//! The loop over rows that the losses with one term per row share.

use crate::math::Operand;
use crate::operand::{Grad, Real};
use core::ops::Range;

/// What [`Span::by_rows`](super::driver::Span::by_rows) asks to have filled.
pub(super) struct Rows<'a, T> {
    pub(super) range: Range<usize>,
    pub(super) weights: Operand<'a, T>,
    pub(super) losses: &'a mut [T],
    pub(super) grad: Grad<'a, T>,
}

impl<T: Real> Rows<'_, T> {
    /// Stores `loss(row index, gradient)` for each row of `width` logits whose weight is not zero.
    /// The weight is in the gradient's scale.
    #[inline(always)]
    pub(super) fn each(mut self, width: usize, mut loss: impl FnMut(usize, Grad<'_, T>) -> T) {
        for (offset, (index, slot)) in self.range.zip(self.losses).enumerate() {
            let weight = self.weights.get(offset);
            let mut grad = self.grad.slice(offset * width..(offset + 1) * width).scale(weight);
            if weight.is_zero() {
                grad.zero();
            } else {
                *slot = loss(index, grad);
            }
        }
    }
}

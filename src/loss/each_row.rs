//! What the losses with one term per row share.

use super::Call;
use super::driver::Span;
use crate::error::{Error, ErrorKind, Result};
use crate::math::{Operand, Total};
use crate::operand::{Grad, Real, Shape};
use core::ops::Range;

/// What [`Span::by_rows`] asks to have filled.
pub(super) struct Rows<'a, T> {
    pub(super) range: Range<usize>,
    pub(super) weights: Operand<'a, T>,
    pub(super) losses: &'a mut [T],
    pub(super) grad: Grad<'a, T>,
}

impl<T: Real> Span<'_, T> {
    #[inline]
    pub(super) fn with_rows(self, fill: impl FnOnce(Rows<'_, T>)) -> Total<T> {
        self.by_rows(|range, weights, losses, grad| fill(Rows { range, weights, losses, grad }))
    }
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

/// One real label per logit.
pub(super) fn dense_labels<'a, T: Real>(call: &Call<'a, T>) -> Result<Operand<'a, T>> {
    let labels = call.labels.per_element(&call.logits.shape)?.native();
    labels.ok_or(Error::new(ErrorKind::Label, "labels", "must be dense for this loss, not integers"))
}

/// Rows without elements take time but no memory, so a shape alone could keep a call busy for years.
pub(crate) fn check_hollow(name: &'static str, shape: &Shape, losses: usize) -> Result<()> {
    if losses > 1 << 16 && shape.count() == 0 {
        return Err(Error::shape(
            name,
            shape.sizes(),
            "an element for each loss, or at most 65536 losses",
            None,
        ));
    }
    Ok(())
}

//! What the losses with one term per row share.

use super::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::math::Operand;
use crate::operand::{Given, Grad, Ids, Labels, Real, Shape, Source, Targets};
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

/// One real label per logit.
pub(super) fn dense_labels<'a, T: Real>(call: &Call<'a, T>) -> Result<Operand<'a, T>> {
    if let Given::Values(Source::Integers(_)) = call.labels.given {
        return Err(Error::new(ErrorKind::Label, "labels", "are integers, and this loss needs dense ones"));
    }
    Ok(call.labels.per_element(&call.logits.shape)?.native().unwrap_or(Operand::all(T::NAN)))
}

/// One class id per row.
pub(super) fn class_ids<'a, T: Real>(labels: &Labels<'a, T>, rows: &Shape) -> Result<Ids<'a>> {
    if let Given::Values(Source::Integers(_)) = labels.given
        && let Targets::Classes(ids) = labels.per_row(rows, rows)?
    {
        return Ok(ids);
    }
    Err(Error::new(ErrorKind::Label, "labels", "must be class ids, from Labels::classes"))
}

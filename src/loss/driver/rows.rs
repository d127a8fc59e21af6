//! Losses with one term per row of logits.

use super::Span;
use crate::error::{Error, Result};
use crate::kernel::{Elements, Identity, weighted_terms};
use crate::math::{Operand, Total};
use crate::operand::{Buffer, Grad, Ids, Real, Shape};
use crate::simd::dispatch;
use core::ops::Range;

impl<T: Real> Span<'_, T> {
    /// Has `fill(range, weights, losses, grad)` write the unweighted losses and the gradient of
    /// their weighted sum, then weighs, masks and sums them. The span is at most a block long.
    #[inline]
    pub(crate) fn by_rows(
        self,
        fill: impl FnOnce(Range<usize>, Operand<'_, T>, &mut [T], Grad<'_, T>),
    ) -> Total<T> {
        let mut buffer = Buffer::<T>::new();
        let unweighted = buffer.take(self.range.len());
        fill(self.range, self.weights, unweighted, self.grad);
        let elements = Elements::new(unweighted, Operand::all(T::ZERO), self.weights);
        weighted_terms(Identity, &elements, self.losses, Grad::none())
    }
}

/// The leading axes of the logits, and the number of classes on their last.
pub(crate) fn split_classes(logits: &Shape) -> Result<(Shape, usize)> {
    match logits.split_last() {
        Some((rows, classes)) if classes > 0 => Ok((rows, classes)),
        _ => Err(Error::shape("logits", logits.sizes(), "a last axis of one or more classes", None)),
    }
}

/// Refuses an id in `range` that is not in `0..classes`, unless its weight is zero.
pub(crate) fn check_class_ids<T: Real>(
    ids: Ids<'_>,
    classes: usize,
    range: Range<usize>,
    weights: Operand<'_, T>,
) -> Result<()> {
    #[inline(always)]
    fn all_below<V>(_: V, ids: Ids<'_>, classes: usize) -> bool {
        ids.all_below(classes)
    }
    let span = ids.slice(range.clone());
    if dispatch!(T, range.len(), all_below(span, classes)) {
        return Ok(());
    }
    match (0..range.len())
        .find(|&offset| !weights.get(offset).is_zero() && span.class(offset, classes).is_none())
    {
        Some(offset) => Err(Error::class(span.get(offset), range.start + offset, classes)),
        None => Ok(()),
    }
}

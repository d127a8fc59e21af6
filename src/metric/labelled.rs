//! Examples that have a label and a weight, but no logits.

use crate::error::{Assured, Error, InRange, Result};
use crate::loss::driver::check_class_ids;
use crate::math::{BLOCK, Buffer, Values, spans};
use crate::operand::{ClassId, Expanded, Ids, Real, View, Weights};
use core::ops::Range;

impl<T: Real> Weights<'_, T> {
    /// Lays the weights over predictions and labels, which must have one shape.
    pub(super) fn over_pairs<P, L>(
        &self,
        predictions: &View<'_, P>,
        labels: &View<'_, L>,
    ) -> Result<Expanded<'_, T>> {
        if labels.shape != predictions.shape {
            return Err(Error::shape(
                "labels",
                labels.shape(),
                "that of the predictions,",
                Some(predictions.shape()),
            ));
        }
        self.expand(&labels.shape)
    }
}

/// Class ids, each with a weight.
pub(super) struct Labelled<'a, T, L> {
    pub(super) labels: &'a [L],
    pub(super) weights: Expanded<'a, T>,
    pub(super) ignored: Option<i64>,
}

impl<T: Real, L: ClassId> Labelled<'_, T, L> {
    /// The weights of at most a block, with zeros for the examples that are ignored.
    pub(super) fn weights<'b>(&'b self, range: Range<usize>, buffer: &'b mut Buffer<T>) -> Values<'b, T> {
        let Some(ignored) = self.ignored else { return self.weights.read(range, buffer) };
        let weights = buffer.take(range.len());
        self.weights.copy_to(range.start, weights);
        for (weight, label) in weights.iter_mut().zip(self.labels.part(range)) {
            *weight = weight.zero_if(label.widen() == ignored);
        }
        Values::each(weights)
    }

    /// Refuses one of `ids`, which are one per example, that counts and is not in `0..classes`.
    #[inline(never)]
    pub(super) fn check(&self, ids: &Ids<'_>, classes: usize) -> Result<()> {
        let mut buffer = Buffer::<T>::new();
        spans(0..self.labels.len(), BLOCK).try_for_each(|range| {
            check_class_ids(ids, classes, range.clone(), self.weights(range, &mut buffer))
        })
    }

    /// Calls `visit(index, class, weight)` on each example that counts. The labels are checked.
    #[inline(never)]
    pub(super) fn for_each_present(&self, mut visit: impl FnMut(usize, usize, T)) {
        let mut buffer = Buffer::<T>::new();
        for range in spans(0..self.labels.len(), BLOCK) {
            let weights = self.weights(range.clone(), &mut buffer);
            for (offset, index) in range.enumerate() {
                let weight = weights.get(offset);
                if !weight.is_zero() {
                    visit(index, id_at(self.labels, index), weight);
                }
            }
        }
    }
}

/// An id that is known to be a class.
#[inline(always)]
pub(super) fn id_at(ids: &[impl ClassId], index: usize) -> usize {
    ids.get(index).map(|id| id.widen() as usize).assured()
}

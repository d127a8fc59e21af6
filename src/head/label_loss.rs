//! The loss of a multi-label head.

use crate::error::Result;
use crate::kernel::{Elements, PlainLogistic, weighted_terms};
use crate::loss::driver::{Layout, Span, Terms, drive, split_classes};
use crate::loss::{Call, Compute, Outputs, Reduced};
use crate::math::{Operand, Total, spans};
use crate::operand::{BLOCK, Broadcast, Buffer, Expanded, Grad, Real, Reduction, Shape, Source};
use core::ops::Range;

/// One loss per row: the mean of its sigmoid cross-entropies. The labels are already checked.
pub(super) struct MeanOverClasses;

impl<T: Real> Compute<T> for MeanOverClasses {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        let (rows, classes) = split_classes(&call.logits.shape)?;
        let terms = LabelTerms {
            logits: &call.logits.source,
            labels: call.labels.per_element(&call.logits.shape)?,
            classes,
        };
        drive(&terms, &Layout::rows(rows, classes), call.weights, Reduction::Sum, outputs)
    }
}

struct LabelTerms<'a, T> {
    logits: &'a Source<'a, T>,
    labels: Source<'a, T>,
    classes: usize,
}

impl<T: Real> LabelTerms<'_, T> {
    /// Runs across the ends of the rows, so that few classes still fill the vectors.
    fn sum(&self, rows: Range<usize>, weights: Operand<'_, T>, mut grad: Grad<'_, T>) -> Total<T> {
        let shape = Shape::matrix(rows.len(), self.classes);
        let Some(layout) = Broadcast::new(&[rows.len(), 1], &shape) else { return Total::ZERO };
        let (origin, share) = (rows.start * self.classes, T::ONE / T::from_count(self.classes as u64));
        let [logits, labels, shares] = &mut [const { Buffer::<T>::new() }; 3];
        let mut sum = Total::ZERO;
        for range in spans(0..shape.count(), BLOCK) {
            let shares = if let Some(weight) = weights.as_constant() {
                Operand::all(weight * share)
            } else {
                let shares = shares.take(range.len());
                Expanded { values: weights, layout }.copy_to(range.start, shares);
                shares.iter_mut().for_each(|weight| *weight = *weight * share);
                Operand::each(shares)
            };
            let place = origin + range.start..origin + range.end;
            let logits = self.logits.read(place.clone(), logits).values();
            let elements = Elements::new(logits, self.labels.read(place, labels), shares);
            sum = sum.merge(weighted_terms(PlainLogistic, &elements, &mut [], grad.slice(range)));
        }
        sum
    }
}

impl<T: Real> Terms<T> for LabelTerms<'_, T> {
    fn evaluate(&self, Span { range, weights, losses, grad }: Span<'_, T>) -> Total<T> {
        for (offset, (row, loss)) in range.clone().zip(losses).enumerate() {
            *loss = self.sum(row..row + 1, Operand::all(weights.get(offset)), Grad::none()).value();
        }
        self.sum(range, weights, grad)
    }
}

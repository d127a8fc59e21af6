//! The cross-entropy of many rows.

use super::along::{class_terms, dense_terms};
use super::formula::Smoothing;
#[cfg(simd)]
use super::{across, relay::Labelled};
use crate::kernel::pass::Row;
use crate::math::{At, Operand};
#[cfg(simd)]
use crate::operand::Ids;
use crate::operand::{Buffer, Grad, Real, Source, Targets};
use crate::simd::{Step, WIDEST, dispatch};
use core::ops::Range;

/// Narrow logits that are widened at once, on the stack. Longer rows are widened anew in each pass.
#[cfg(simd)]
const WIDENED: usize = 4096;

/// A batch of `rows` rows of `classes` logits, with their labels.
pub(crate) struct SoftmaxRows<'a, T> {
    pub(crate) logits: Source<'a, T>,
    pub(crate) targets: Targets<'a, T>,
    #[cfg_attr(not(simd), expect(dead_code, reason = "only chooses between vector layouts"))]
    pub(crate) rows: usize,
    pub(crate) classes: usize,
    pub(crate) smoothing: T,
}

impl<T: Real> SoftmaxRows<'_, T> {
    /// For these rows, writes the unweighted losses and the gradient of their weighted sum. A
    /// loss is NaN for a class id out of range, and unspecified under a zero weight.
    pub(crate) fn cross_entropy(
        &self,
        rows: Range<usize>,
        weights: Operand<'_, T>,
        losses: &mut [T],
        grad: Grad<'_, T>,
    ) {
        // The choice depends on the whole batch, so that equal rows agree to the bit.
        #[cfg(simd)]
        if self.classes <= across::MAX_CLASSES && self.rows >= 16 {
            use across::cross_entropy;
            return dispatch!(T, usize::MAX, cross_entropy(self, rows, weights, losses, grad));
        }
        #[cfg(simd)]
        if let (Targets::Classes(ids), true) = (self.targets, self.smoothing == T::ZERO) {
            let (len, ids) = (self.classes, ids.slice(rows.clone()));
            if let Source::Real(logits) = self.logits {
                let logits = logits.get(rows.start * len..).unwrap_or_default();
                return Labelled { logits, len, ids, weights }.cross_entropy(losses, grad);
            } else if (across::MAX_CLASSES + 1..=WIDENED).contains(&len) {
                return self.widened(rows.start, ids, weights, losses, grad);
            }
        }
        dispatch!(T, self.classes, row_by_row(self, rows, weights, losses, grad));
    }

    /// Widens a few whole rows at a time, and then treats them as native ones.
    #[cfg(simd)]
    #[inline(never)]
    fn widened(
        &self,
        first: usize,
        ids: Ids<'_>,
        weights: Operand<'_, T>,
        losses: &mut [T],
        mut grad: Grad<'_, T>,
    ) {
        let (len, mut buffer) = (self.classes.max(1), Buffer::<T, WIDENED>::new());
        let at_once = (WIDENED / len).max(1);
        for (group, losses) in losses.chunks_mut(at_once).enumerate() {
            let rows = group * at_once..group * at_once + losses.len();
            let logits = buffer.take(rows.len() * len);
            self.logits.copy_to((first + rows.start) * len, logits);
            let grad = grad.slice(rows.start * len..rows.end * len);
            Labelled { logits, len, ids: ids.slice(rows.clone()), weights: weights.slice(rows) }
                .cross_entropy(losses, grad);
        }
    }
}

#[inline(always)]
fn row_by_row<T: Real, V: Step<T>>(
    zero: V,
    batch: &SoftmaxRows<'_, T>,
    rows: Range<usize>,
    weights: Operand<'_, T>,
    losses: &mut [T],
    mut grad: Grad<'_, T>,
) {
    if V::LANES == 1 {
        return super::one_lane_batch::cross_entropy(batch, rows, weights, losses, grad);
    }
    let (len, mut buffer) = (batch.classes, Buffer::new());
    let smoothing = Smoothing::new(batch.smoothing, len);
    // The logarithms of a vector's worth of rows are taken together.
    let (mut staged, whole) = ([[T::ZERO; 2 * WIDEST]; 3], At::new(zero, 0, V::LANES));
    for (group, losses) in losses.chunks_mut(V::LANES).enumerate() {
        let [costs, label_sums, excesses] = &mut staged;
        for (lane, ((cost, label_sum), excess)) in
            costs.iter_mut().zip(label_sums).zip(excesses).take(losses.len()).enumerate()
        {
            let offset = group * V::LANES + lane;
            let (index, weight) = (rows.start + offset, weights.get(offset));
            let mut grad = grad.slice(offset * len..(offset + 1) * len).scale(weight);
            if weight == T::ZERO {
                grad.zero();
                continue;
            }
            let row = Row { source: batch.logits, start: index * len, len, beside: Operand::all(T::ZERO) };
            [*cost, *label_sum, *excess] = match batch.targets {
                Targets::Classes(ids) => match ids.class(index, len) {
                    Some(class) => class_terms(zero, &row, &mut buffer, class, smoothing, grad),
                    None => [T::NAN; 3],
                },
                Targets::Dense(labels) => {
                    let row = Row { beside: labels.slice(row.start..row.start + len), ..row };
                    dense_terms(zero, &row, &mut buffer, smoothing, grad)
                }
            };
        }
        let [cost, labels, excess] = &mut staged;
        let loss = smoothing.loss(whole.load(cost), whole.load(labels), whole.load(excess));
        whole.store(cost, loss);
        Operand::each(cost).copy_to(losses);
    }
}

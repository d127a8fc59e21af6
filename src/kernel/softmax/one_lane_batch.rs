//! The cross-entropy of a batch without vectors, in a small stack frame.
//!
//! Logits of any type are read one by one, and a class id is read as one-hot labels. So one short
//! loop does what `along` does with blocks and five sweeps.

use super::batch::SoftmaxRows;
use super::formula::{Smoothing, excess, exponential, gap, half_cost, shift};
use super::one_lane::RUN;
use crate::math::{Operand, Total, exp_nonpositive, spans};
use crate::operand::{Grad, Real, Source, Targets};
use core::ops::Range;

/// [`SoftmaxRows::cross_entropy`].
#[inline(always)]
pub(super) fn cross_entropy<T: Real>(
    batch: &SoftmaxRows<'_, T>,
    rows: Range<usize>,
    weights: Operand<'_, T>,
    losses: &mut [T],
    mut grad: Grad<'_, T>,
) {
    let (len, smoothing) = (batch.classes, Smoothing::new(batch.smoothing, batch.classes));
    for (offset, (index, loss)) in rows.zip(losses).enumerate() {
        let weight = weights.get(offset);
        let mut grad = grad.slice(offset * len..(offset + 1) * len).scale(weight);
        if weight.is_zero() {
            grad.zero();
            continue;
        }
        let places = index * len..(index + 1) * len;
        let (class, dense) = match batch.targets {
            Targets::Classes(ids) => (ids.class(index, len), Operand::all(T::ZERO)),
            Targets::Dense(labels) => (Some(len), labels.slice(places.clone())),
        };
        *loss = class.map_or(T::NAN, |class| {
            let label = |column| if column == class { T::ONE } else { dense.get(column) };
            row_loss(&batch.logits, places, label, smoothing, grad)
        });
    }
}

#[inline(always)]
fn row_loss<T: Real>(
    logits: &Source<'_, T>,
    places: Range<usize>,
    label: impl Fn(usize) -> T,
    smoothing: Smoothing<T>,
    Grad { out, scale, accumulate }: Grad<'_, T>,
) -> T {
    let logit = |column| logits.get(places.start + column);
    let max = shift((0..places.len()).fold(-T::INFINITY, |max, column| max.at_least(logit(column))));
    let mut totals = [Total::ZERO; 4];
    for run in spans(0..places.len(), RUN) {
        let mut sums = [T::ZERO; 4];
        for column in run {
            let (x, y) = (logit(column), label(column));
            let (e, [all, below]) = exponential(x, max);
            let cost = half_cost(x, max, smoothing.apply(y));
            sums = [sums[0] + all, sums[1] + below, sums[2] + cost, sums[3] + y];
            if let Some(parked) = out.get_mut(column).filter(|_| !accumulate) {
                *parked = e;
            }
        }
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = total.add_unguarded(sum);
        }
    }
    let [all, below, cost, label_sum] = &totals;
    let excess = excess([all.value(), below.value()]);
    let slope = smoothing.slope(label_sum.value(), excess, scale);
    for (column, slot) in out.iter_mut().enumerate() {
        let e = if accumulate { exp_nonpositive(gap(logit(column), max)) } else { *slot };
        *slot = slope.at(e, label(column)) + slot.only_if(accumulate);
    }
    smoothing.loss(cost.value(), label_sum.value(), excess)
}

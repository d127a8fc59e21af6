//! One row per lane, for few classes: every lane does useful work, and none is reduced sideways.

use super::batch::SoftmaxRows;
use super::formula::{Smoothing, excess, exponential, half_cost, shift};
use crate::math::{At, Operand};
use crate::operand::{Buffer, Grad, Real, Targets};
use crate::simd::{Step, WIDEST};
use core::ops::Range;

/// Beyond this many classes the transposition costs more than it saves.
pub(super) const MAX_CLASSES: usize = 64;
const MAX_ROWS: usize = 2 * WIDEST;

/// As [`SoftmaxRows::cross_entropy`].
#[inline(always)]
pub(super) fn cross_entropy<T: Real, V: Step<T>>(
    zero: V,
    batch: &SoftmaxRows<'_, T>,
    rows: Range<usize>,
    weights: Operand<'_, T>,
    losses: &mut [T],
    mut grad: Grad<'_, T>,
) {
    let classes = batch.classes.min(MAX_CLASSES);
    let (one, smoothing) = (zero.constant(1.0), Smoothing::new(batch.smoothing, classes));
    let mut widened = Buffer::<T, { MAX_ROWS * MAX_CLASSES }>::new();
    let (mut logits, mut labels) = ([zero; MAX_CLASSES], [zero; MAX_CLASSES]);
    let (logits, labels) = (&mut logits[..classes], &mut labels[..classes]);
    let (mut staged, whole) = ([T::ZERO; MAX_ROWS], At::new(zero, 0, V::LANES));

    for (group, losses) in losses.chunks_mut(V::LANES).enumerate() {
        let (offset, count) = (group * V::LANES, losses.len());
        let first = rows.start + offset;
        // Rows beyond the group are never kept, and reading on saves padding its last ones.
        let end = if batch.logits.native().is_some() { rows.end } else { first + count };
        V::load_columns(batch.logits.read(first * classes..end * classes, &mut widened).values(), logits);

        // The label sum, which is NaN for a class id out of range.
        let mut label_sum = zero;
        match batch.targets {
            Targets::Classes(ids) => {
                ids.slice(first..first + count).widen(&mut staged);
                let (id, mut class) = (whole.load(&staged), zero);
                for label in labels.iter_mut() {
                    *label = one.only_if(id.equal(class));
                    class = class + one;
                }
                label_sum =
                    V::select(id.at_least(zero).at_most(class - one).equal(id), one, zero.splat(T::NAN));
            }
            Targets::Dense(values) => {
                match values.as_constant() {
                    Some(value) => labels.fill(zero.splat(value)),
                    None => {
                        V::load_columns(values.slice(first * classes..rows.end * classes).values(), labels)
                    }
                }
                for &label in labels.iter() {
                    label_sum = label_sum + label;
                }
            }
        }

        let mut max = zero.splat(-T::INFINITY);
        for &x in logits.iter() {
            max = max.at_least(x);
        }
        let (max, mut sums, mut cost) = (shift(max), [zero; 2], zero);
        for (x, &label) in logits.iter_mut().zip(labels.iter()) {
            cost = cost + half_cost(*x, max, smoothing.apply(label));
            let (e, [all, below]) = exponential(*x, max);
            (*x, sums) = (e, [sums[0] + all, sums[1] + below]);
        }
        let excess = excess(sums);
        whole.store(&mut staged, smoothing.loss(cost, label_sum, excess));
        Operand::each(&staged).copy_to(losses);

        if grad.is_wanted() {
            weights.slice(offset..offset + count).copy_to(&mut staged);
            let weight = whole.load(&staged);
            let slope = smoothing.slope(label_sum, excess, weight * zero.splat(grad.scale));
            for (e, &label) in logits.iter_mut().zip(labels.iter()) {
                *e = slope.at(*e, label).zero_if(weight.is_zero());
            }
            // A group may spill zeros into the next one's rows, which are written after it.
            let Grad { out, accumulate, .. } = grad.slice(offset * classes..rows.len() * classes);
            V::store_columns(logits, out, accumulate);
        }
    }
}

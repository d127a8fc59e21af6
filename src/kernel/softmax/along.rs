//! One row at a time, with vectors along it.
//!
//! Three passes: the maximum, the exponentials and their sum, the result. The second parks its
//! exponentials in the output, so that each is computed once unless the output accumulates.

use super::formula::{Slope, Smoothing, excess, exponential, gap, half_cost, shift};
use crate::kernel::pass::{Loaded, Row};
use crate::math::{At, exp_nonpositive, exp_normal};
use crate::operand::{Buffer, Grad, Real};
use crate::simd::Step;

/// The shift and the excess. Leaves the exponentials in `parked`, unless that is empty.
#[inline(always)]
pub(super) fn measure<T: Real, V: Step<T>>(
    zero: V,
    row: &Row<'_, T>,
    buffer: &mut Buffer<T>,
    parked: &mut [T],
) -> (T, T) {
    let max = shift(row.max(zero, buffer, parked));
    let [all, below] = row.pass(
        zero,
        buffer,
        parked,
        #[inline(always)]
        |at| exponential(at.logit, zero.splat(max)),
    );
    (max, excess([all.value(), below.value()]))
}

/// Multiplies parked exponentials by `factor`.
#[inline(always)]
pub(super) fn scale<T: Real, V: Step<T>>(zero: V, parked: &mut [T], factor: V) {
    let rest = parked.len() % V::LANES;
    let (tail_at, at) = (At::tail(zero, parked.len()), At::new(zero, 0, V::LANES));
    let tail = tail_at.load(parked) * factor;
    for step in parked.chunks_exact_mut(V::LANES) {
        at.store(step, at.load(step) * factor);
    }
    if rest > 0 {
        tail_at.store(parked, tail);
    }
}

#[inline(always)]
pub(super) fn probabilities<T: Real, V: Step<T>>(
    zero: V,
    row: &Row<'_, T>,
    buffer: &mut Buffer<T>,
    out: &mut [T],
) {
    let (_, excess) = measure(zero, row, buffer, out);
    scale(zero, out, zero.splat(T::ONE / (T::ONE + excess)));
}

/// Within this of 0, no exponential of a short row, their sum or a quotient leaves the normal range.
const MODERATE: f32 = 40.0;

/// The softmax of a row that one step holds, without passing through memory. Returns whether it
/// did. Empty `logits` are read from `out`.
#[inline(always)]
pub(super) fn short_probabilities<T: Real, V: Step<T>>(zero: V, logits: &[T], out: &mut [T]) -> bool {
    if V::LANES == 1 || !(V::MIN_LEN..=V::LANES).contains(&out.len()) {
        return false;
    }
    let at = At::new(zero, 0, out.len());
    let x = at.load_either(logits, out);
    // Moderate logits need no shift, and a predicted branch is quicker than finding the maximum.
    // A NaN may spoil that, but then it spoils every result anyway.
    let e = if V::any(zero.constant(MODERATE).less(x.abs())) {
        exp_nonpositive(gap(x, zero.splat(shift(x.max_lane()))))
    } else {
        exp_normal(x)
    };
    at.store(out, e / zero.splat(e.keep_last(out.len()).sum_lanes()));
    true
}

/// The arguments of [`Smoothing::loss`] for one class, which is in range. `grad` gets the gradient.
#[inline(always)]
pub(super) fn class_terms<T: Real, V: Step<T>>(
    zero: V,
    row: &Row<'_, T>,
    buffer: &mut Buffer<T>,
    class: usize,
    smoothing: Smoothing<T>,
    mut grad: Grad<'_, T>,
) -> [T; 3] {
    let logit = row.get(class, grad.out);
    let before = grad.out.get(class).filter(|_| grad.accumulate).copied().unwrap_or(T::ZERO);
    let plain = smoothing.amount == T::ZERO;
    let parked = if grad.accumulate { &mut [] } else { &mut *grad.out };
    let (max, excess, spread_cost) = if plain {
        let (max, excess) = measure(zero, row, buffer, parked);
        (max, excess, T::ZERO)
    } else {
        let Sums { max, excess, cost, .. } = dense_sums(zero, row, buffer, smoothing, parked);
        (max, excess, cost)
    };

    if grad.is_wanted() {
        let slope = smoothing.slope(T::ONE, excess, grad.scale);
        let e = match grad.out.get(class) {
            Some(&parked) if !grad.accumulate => parked,
            _ => exp_nonpositive(gap(logit, max)),
        };
        if plain && !grad.accumulate {
            scale(zero, grad.out, zero.splat(slope.share));
        } else {
            let slope = smoothing.slope(zero.constant(1.0), zero.splat(excess), zero.splat(grad.scale));
            dense_gradient(zero, row, buffer, max, slope, &mut grad);
        }
        if let Some(slot) = grad.out.get_mut(class) {
            *slot = before + slope.at(e, T::ONE);
        }
    }
    [half_cost(logit, max, smoothing.kept) + spread_cost, T::ONE, excess]
}

/// As [`class_terms`], for the labels beside the row.
#[inline(always)]
pub(super) fn dense_terms<T: Real, V: Step<T>>(
    zero: V,
    row: &Row<'_, T>,
    buffer: &mut Buffer<T>,
    smoothing: Smoothing<T>,
    mut grad: Grad<'_, T>,
) -> [T; 3] {
    let parked = if grad.accumulate { &mut [] } else { &mut *grad.out };
    let Sums { max, excess, cost, labels } = dense_sums(zero, row, buffer, smoothing, parked);
    if grad.is_wanted() {
        let slope = smoothing.slope(zero.splat(labels), zero.splat(excess), zero.splat(grad.scale));
        dense_gradient(zero, row, buffer, max, slope, &mut grad);
    }
    [cost, labels, excess]
}

#[inline(always)]
pub(super) fn class_loss<T: Real, V: Step<T>>(
    zero: V,
    row: &Row<'_, T>,
    buffer: &mut Buffer<T>,
    class: usize,
    smoothing: Smoothing<T>,
    grad: Grad<'_, T>,
) -> T {
    let [cost, labels, excess] = class_terms(zero, row, buffer, class, smoothing, grad);
    smoothing.loss(cost, labels, excess)
}

#[inline(always)]
pub(super) fn dense_loss<T: Real, V: Step<T>>(
    zero: V,
    row: &Row<'_, T>,
    buffer: &mut Buffer<T>,
    smoothing: Smoothing<T>,
    grad: Grad<'_, T>,
) -> T {
    let [cost, labels, excess] = dense_terms(zero, row, buffer, smoothing, grad);
    smoothing.loss(cost, labels, excess)
}

struct Sums<T> {
    max: T,
    excess: T,
    /// Of the `half_cost`s under the smoothed labels.
    cost: T,
    /// Of the raw labels.
    labels: T,
}

#[inline(always)]
fn dense_sums<T: Real, V: Step<T>>(
    zero: V,
    row: &Row<'_, T>,
    buffer: &mut Buffer<T>,
    smoothing: Smoothing<T>,
    parked: &mut [T],
) -> Sums<T> {
    let max = shift(row.max(zero, buffer, parked));
    let [all, below, cost, labels] = row.pass(
        zero,
        buffer,
        parked,
        #[inline(always)]
        |Loaded { logit, beside, .. }| {
            let (e, [all, below]) = exponential(logit, zero.splat(max));
            (e, [all, below, half_cost(logit, zero.splat(max), smoothing.apply(beside)), beside])
        },
    );
    Sums { max, excess: excess([all.value(), below.value()]), cost: cost.value(), labels: labels.value() }
}

#[inline(always)]
fn dense_gradient<T: Real, V: Step<T>>(
    zero: V,
    row: &Row<'_, T>,
    buffer: &mut Buffer<T>,
    max: T,
    slope: Slope<V>,
    grad: &mut Grad<'_, T>,
) {
    let accumulate = grad.accumulate;
    // Parked exponentials stand in for the logits, which then need no widening again.
    let row = if accumulate { *row } else { Row { beside: row.beside, ..Row::in_place(row.len) } };
    row.pass(
        zero,
        buffer,
        grad.out,
        #[inline(always)]
        |Loaded { logit, beside, old }| {
            if accumulate {
                (old + slope.at(exp_nonpositive(gap(logit, zero.splat(max))), beside), [])
            } else {
                (slope.at(old, beside), [])
            }
        },
    );
}

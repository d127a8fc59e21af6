//! Softmax and its cross-entropy without vectors, for microcontrollers.
//!
//! The same three passes as `along`, and the same excess. But one lane can branch: the maximum,
//! infinities and underflow each take a side path, and an ordinary logit pays for no masks.

use super::formula::{gap, half_cost, shift};
use crate::math::{Operand, exp_nonpositive, exp_normal, log1p, spans, two_sum};
use crate::operand::{Grad, Real};
use core::ops::Range;

/// Terms summed plainly before their sum is banked, which bounds the error of a long row.
pub(super) const RUN: usize = 32;

/// The sums over one row. `DENSE` says whether there are labels beside it.
struct Sums<T, const DENSE: bool> {
    max: T,
    /// The first logit at the maximum is no part of the excess; those that tie with it are.
    top_seen: bool,
    /// The excess, `Σ y · (max - x)` and `Σ y`.
    terms: [T; 3],
}

impl<T: Real, const DENSE: bool> Sums<T, DENSE> {
    /// Leaves the exponentials in `parked`, unless that is empty. Empty `logits` are read from it.
    #[inline(always)]
    fn of(logits: &[T], labels: &[T], parked: &mut [T]) -> Self {
        let values = if logits.is_empty() { &*parked } else { logits };
        let len = values.len();
        let mut sums = Self { max: shift(largest(values)), top_seen: false, terms: [T::ZERO; 3] };
        if len <= RUN {
            sums.add_run(0..len, logits, labels, parked);
            return sums;
        }
        let mut banked = [T::ZERO; 3];
        for range in spans(0..len, RUN) {
            sums.add_run(range, logits, labels, parked);
            // What banking rounds away starts the next run.
            for (bank, term) in banked.iter_mut().zip(&mut sums.terms).take(if DENSE { 3 } else { 1 }) {
                let (sum, lost) = two_sum(*bank, *term);
                (*bank, *term) = (sum, lost.only_if(lost.is_finite()));
            }
        }
        Self { terms: banked, ..sums }
    }

    #[inline(always)]
    fn add_run(&mut self, range: Range<usize>, logits: &[T], labels: &[T], parked: &mut [T]) {
        let labels = labels.get(range.clone()).unwrap_or_default();
        match (logits.get(range.clone()), parked.get_mut(range)) {
            (Some(logits), Some(parked)) => {
                self.add_each(logits.iter().zip(parked), labels, |(x, _)| **x, |(_, slot), e| *slot = e);
            }
            (Some(logits), None) => self.add_each(logits.iter(), labels, |x| **x, |_, _| {}),
            (None, parked) => {
                self.add_each(parked.unwrap_or_default().iter_mut(), labels, |x| **x, |slot, e| *slot = e);
            }
        }
    }

    #[inline(always)]
    fn add_each<I: Iterator>(
        &mut self,
        items: I,
        labels: &[T],
        logit: impl Fn(&I::Item) -> T,
        park: impl Fn(I::Item, T),
    ) {
        if DENSE {
            for (item, &label) in items.zip(labels) {
                let e = self.add(logit(&item), label);
                park(item, e);
            }
        } else {
            for item in items {
                let e = self.add(logit(&item), T::ZERO);
                park(item, e);
            }
        }
    }

    /// Returns `exp(x - max)`.
    #[inline(always)]
    fn add(&mut self, x: T, label: T) -> T {
        let [excess, cost, label_sum] = &mut self.terms;
        *label_sum = *label_sum + label;
        let gap = x - self.max;
        if is_ordinary(gap) {
            let e = exp_normal(gap);
            (*excess, *cost) = (*excess + e, *cost - label * gap);
            return e;
        }
        rarely();
        if x == self.max {
            if core::mem::replace(&mut self.top_seen, true) {
                *excess = *excess + T::ONE;
            }
            return T::ONE;
        }
        let (e, half) = (gap.only_if(gap.is_nan()), half_cost(x, self.max, label));
        (*excess, *cost) = (*excess + e, *cost + (half + half));
        e
    }
}

/// Not counting NaN. Unrolled by hand, since the compiler's unrolling is larger and slower.
#[inline(always)]
fn largest<T: Real>(mut values: &[T]) -> T {
    let mut max = -T::INFINITY;
    loop {
        (max, values) = match *values {
            [a, b, c, d, ref rest @ ..] => (max.at_least(a).at_least(b).at_least(c).at_least(d), rest),
            [a, ref rest @ ..] => (max.at_least(a), rest),
            [] => return max,
        };
    }
}

/// Replaces each value by `function(value, label)`. Unrolled as [`largest`] is.
#[inline(always)]
fn update<T: Real>(mut values: &mut [T], mut labels: &[T], function: impl Fn(T, T) -> T) {
    loop {
        (values, labels) = match (values, labels) {
            ([a, b, c, d, e, f, values @ ..], &[u, v, w, x, y, z, ref labels @ ..]) => {
                [*a, *b, *c] = [function(*a, u), function(*b, v), function(*c, w)];
                [*d, *e, *f] = [function(*d, x), function(*e, y), function(*f, z)];
                (values, labels)
            }
            ([a, values @ ..], &[u, ref labels @ ..]) => {
                *a = function(*a, u);
                (values, labels)
            }
            _ => return,
        };
    }
}

/// `EXP_MIN <= gap < 0`, or -0. As signed integers, those `f32` are the lowest of all: one
/// comparison does for two, and needs no FPU.
#[inline(always)]
fn is_ordinary<T: Real>(gap: T) -> bool {
    let order = |value: T| value.to_single().to_bits().cast_signed();
    if size_of::<T>() == size_of::<f32>() {
        order(gap) <= order(T::EXP_MIN)
    } else {
        gap >= T::EXP_MIN && gap < T::ZERO
    }
}

/// Moves the path that calls it out of the straight line.
#[cold]
#[inline(always)]
fn rarely() {}

/// Replaces each logit by `exp(x - max)`, and returns the excess.
#[inline(always)]
pub(super) fn exponentials<T: Real>(logits: &mut [T]) -> T {
    Sums::<T, false>::of(&[], &[], logits).terms[0]
}

/// The loss against one class, which is in range. Empty `logits` are read from `grad`.
#[inline(always)]
pub(super) fn class_loss<T: Real>(logits: &[T], class: usize, grad: Grad<'_, T>) -> T {
    let Grad { out, scale, accumulate } = grad;
    let old = Operand::each(out).get(class);
    let logit = logits.get(class).copied().unwrap_or(old);
    let Sums::<T, false> { max, terms: [excess, ..], .. } =
        Sums::of(logits, &[], if accumulate { &mut [] } else { &mut *out });
    let share = scale / (T::ONE + excess);
    let own_slope = |e: T| (e - T::ONE - excess) * share;
    if accumulate {
        for (index, (slot, &x)) in out.iter_mut().zip(logits).enumerate() {
            let e = exp_nonpositive(gap(x, max));
            *slot = *slot + if index == class { own_slope(e) } else { e * share };
        }
    } else if let Some(&e) = out.get(class) {
        out.iter_mut().for_each(|slot| *slot = *slot * share);
        if let Some(slot) = out.get_mut(class) {
            *slot = own_slope(e);
        }
    }
    log1p(excess) - gap(logit, max)
}

/// The loss against as many labels as logits. Empty `logits` are read from `grad`.
#[inline(always)]
pub(super) fn dense_loss<T: Real>(logits: &[T], labels: &[T], grad: Grad<'_, T>) -> T {
    let Grad { out, scale, accumulate } = grad;
    let Sums::<T, true> { max, terms: [excess, cost, label_sum], .. } =
        Sums::of(logits, labels, if accumulate { &mut [] } else { &mut *out });
    let share = scale / (T::ONE + excess);
    // At a one-hot label on the top class, e · Σy - y is exactly 0 and the excess remains.
    let slope = |e: T, y: T| (e * label_sum - y - y * excess) * share;
    if accumulate {
        for ((slot, &x), &y) in out.iter_mut().zip(logits).zip(labels) {
            *slot = *slot + slope(exp_nonpositive(gap(x, max)), y);
        }
    } else {
        update(out, labels, slope);
    }
    label_sum * log1p(excess) + cost
}

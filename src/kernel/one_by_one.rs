//! Sums that take their terms one at a time. A microcontroller has no stack for buffers of them.

use crate::math::{RUN, Total};
use crate::operand::{Broadcast, Real};

/// `weight · value`, which does not overflow.
#[cfg_attr(hosted, inline(always))]
#[cfg_attr(not(hosted), inline(never))]
pub(crate) fn weighed<T: Real>(value: T, weight: T) -> Total<T> {
    // A sum that starts from zero is never -0.
    Total::guarded(|scale| Total::of(T::ZERO + (value * scale).weighted(weight)))
}

/// `Σ weight · value` without drift or overflow, given the value and the weight at each index.
#[inline(always)]
pub(crate) fn sum_terms<T: Real>(len: usize, mut term: impl FnMut(usize) -> (T, T)) -> Total<T> {
    let (mut sum, mut run) = (Total::ZERO, T::ZERO);
    for index in 0..len {
        let (value, weight) = term(index);
        let longer = run + value.weighted(weight);
        if longer.is_finite() && !(len - 1 - index).is_multiple_of(RUN) {
            run = longer;
        } else {
            bank(&mut sum, run, value, weight);
            run = T::ZERO;
        }
    }
    sum
}

/// Adds a run of plainly summed terms, and the term that ends it.
#[inline(never)]
fn bank<T: Real>(sum: &mut Total<T>, run: T, value: T, weight: T) {
    *sum = sum.merge(Total::of(run)).merge(weighed(value, weight));
}

/// The sum of the terms of the large tensor that lie over one element of the small, given the term at
/// each index.
#[inline(always)]
pub(crate) fn sum_over<T: Real>(
    layout: &Broadcast,
    element: usize,
    mut term: impl FnMut(usize) -> T,
) -> Total<T> {
    let (mut sum, first) = (Total::ZERO, layout.large_offset(true, element));
    for repeat in 0..layout.repeats() {
        add(&mut sum, term(first + layout.large_offset(false, repeat)));
    }
    sum
}

/// Out of line, so that the caller's frame has no room for copies of the sum.
#[inline(never)]
fn add<T: Real>(sum: &mut Total<T>, term: T) {
    *sum = sum.merge(Total::of(term));
}

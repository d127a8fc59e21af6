//! Sums and maxima over any axes, among them the sum that undoes a broadcast.

mod tiling;

pub(crate) use tiling::{TILE, Tiling};

use crate::error::InRange;
use crate::math::{Total, sweep, two_sum};
use crate::operand::{Broadcast, Real, Sink};
use crate::simd::{Step, dispatch};
use core::ops::Range;

/// `fill(start, block)` supplies the elements from `start` on, at most [`TILE`] at a time. It may
/// be asked for the same ones twice.
pub(crate) type Fill<'a, T> = &'a mut dyn FnMut(usize, &mut [T]);

/// Sums a large tensor over the repeated axes of `layout`, into `out`, without drift.
pub(crate) fn sum_repeats<T: Real>(layout: &Broadcast, fill: Fill<'_, T>, out: Sink<'_, T>) {
    sum_repeats_over(layout, fill, T::ONE, out);
}

/// As [`sum_repeats`], with each sum divided by `divisor`.
pub(crate) fn sum_repeats_over<T: Real>(
    layout: &Broadcast,
    fill: Fill<'_, T>,
    divisor: T,
    mut out: Sink<'_, T>,
) {
    if layout.is_empty() {
        return out.zero();
    }
    let (tiling, mut sums) = (Tiling::new(layout), [T::ZERO; TILE]);
    let is_copy = layout.count(false) == 1 && divisor == T::ONE;
    for panel in tiling.panels() {
        if is_copy {
            fill(panel.start, sums.part_mut(0..panel.len()));
        } else {
            tiling.sum(&panel, fill, divisor, &mut sums);
        }
        out.slice(panel).record(&sums);
    }
}

/// `sum / divisor`. Rounding can lift a mean of the largest numbers past them, so that is undone.
pub(crate) fn quotient<T: Real>(sum: Total<T>, terms: usize, divisor: T) -> T {
    let ratio = sum.over(Total::of(divisor));
    let is_bounded = sum.is_finite() && divisor >= T::from_count(terms as u64);
    if is_bounded { ratio.at_most(T::MAX).at_least(-T::MAX) } else { ratio }
}

impl Tiling<'_> {
    /// Leaves the sums of a panel, over `divisor`, at the front of `out`. A result overflows only
    /// if its true value does.
    pub(crate) fn sum<T: Real>(
        &self,
        panel: &Range<usize>,
        fill: Fill<'_, T>,
        divisor: T,
        out: &mut [T; TILE],
    ) {
        self.scaled_sum(panel, fill, T::ONE, out);
        let (sums, mut finite) = (out.part_mut(0..panel.len()), true);
        for sum in &mut *sums {
            finite &= sum.is_finite();
            *sum = *sum / divisor;
        }
        if !finite {
            self.mend(panel, fill, divisor, sums);
        }
    }

    /// Sums again with every term scaled down, which tells an overflow from an infinite term.
    #[cold]
    #[inline(never)]
    fn mend<T: Real>(&self, panel: &Range<usize>, fill: Fill<'_, T>, divisor: T, results: &mut [T]) {
        let (unit, mut sums) = (Total { shrunk: true, ..Total::of(T::ONE) }.value(), [T::ZERO; TILE]);
        self.scaled_sum(panel, fill, T::ONE / unit, &mut sums);
        for (result, &sum) in results.iter_mut().zip(&sums).filter(|(result, _)| !result.is_finite()) {
            *result = quotient(Total { shrunk: true, ..Total::of(sum) }, self.terms(), divisor);
        }
    }

    /// As [`sum`](Self::sum), of `scale` times each term, and without regard for overflow.
    #[inline(never)]
    pub(crate) fn scaled_sum<T: Real>(
        &self,
        panel: &Range<usize>,
        fill: Fill<'_, T>,
        scale: T,
        sums: &mut [T; TILE],
    ) {
        let (mut block, mut errors) = ([T::ZERO; TILE], [T::ZERO; TILE]);
        sums.fill(T::ZERO);
        for piece in self.pieces(panel) {
            let terms = block.part_mut(0..piece.len());
            fill(piece.start, terms);
            dispatch!(T, terms.len(), add_compensated(terms, scale, sums, &mut errors));
        }
        self.collect(sums, &mut block, |first, second| first + second);
    }

    /// Leaves the maxima of a panel at the front of `out`. NaN is passed over.
    #[inline(never)]
    pub(crate) fn max<T: Real>(&self, panel: &Range<usize>, fill: Fill<'_, T>, out: &mut [T; TILE]) {
        let mut block = [T::ZERO; TILE];
        out.fill(-T::INFINITY);
        for piece in self.pieces(panel) {
            let terms = block.part_mut(0..piece.len());
            fill(piece.start, terms);
            dispatch!(T, terms.len(), raise(terms, out));
        }
        self.collect(out, &mut block, T::at_least);
    }
}

/// Adds each term to its sum, with what the last addition lost. A plain loop, which the compiler
/// vectorizes for the backend: a sweep updates only one slice in place.
#[inline(always)]
fn add_compensated<T: Real, V>(_: V, terms: &[T], scale: T, sums: &mut [T], errors: &mut [T]) {
    for ((sum, error), &term) in sums.iter_mut().zip(errors).zip(terms) {
        let (rounded, lost) = two_sum(*sum, term * scale + *error);
        (*sum, *error) = (rounded, lost.only_if(lost.is_finite()));
    }
}

#[inline(always)]
fn raise<T: Real, V: Step<T>>(zero: V, terms: &[T], maxima: &mut [T]) {
    sweep(
        zero,
        terms.len(),
        maxima,
        #[inline(always)]
        |at, old| (at.load(old).at_least(at.load(terms)), []),
    );
}

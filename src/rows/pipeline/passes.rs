//! The passes over one row, a span at a time. The spans depend on nothing but its length, so no
//! storage changes its sums.

use super::loops::{self, Shared, Span};
use crate::error::InRange;
use crate::math::{Input, Output, spans, two_sum};
use crate::operand::Real;
use crate::rows::formula::{RowFormula, Scaling, Statistics, Summed};
use core::ops::Range;

/// The most elements of a span.
pub(super) const fn span_limit<T>() -> usize {
    (8 << 10) / size_of::<T>()
}

#[inline(always)]
pub(super) fn spans_of<T>(len: usize) -> impl Iterator<Item = Range<usize>> {
    spans(0..len, span_limit::<T>())
}

/// The pass that takes the exponentials of one row.
pub(super) struct Exponentials<T> {
    shared: Shared<T>,
    own: usize,
    /// Two sums, and what adding to each has lost.
    sums: (T, T),
    lost: (T, T),
}

impl<T: Real> Exponentials<T> {
    /// `None` for a row that is left to the [fallback](super::Fallback).
    #[inline(always)]
    pub(super) fn new(summed: Summed<T>, top: T, own: usize, wants_output: bool) -> Option<Self> {
        let (max, own) = (summed.shift(top, wants_output)?, summed.skipped(own));
        let shared = Shared {
            summed,
            max,
            own,
            factor: T::ZERO,
            offset: T::ZERO,
            is_in_memory: false,
            next_top: -T::INFINITY,
        };
        Some(Self { shared, own, sums: (T::ZERO, T::ZERO), lost: (T::ZERO, T::ZERO) })
    }

    /// Says what to do with the row before.
    #[inline(always)]
    pub(super) fn after(&mut self, previous: &Scaling<T>) {
        (self.shared.factor, self.shared.offset) = (previous.factor, previous.offset);
    }

    /// Takes the span that has this first class.
    #[inline(always)]
    pub(super) fn add(&mut self, first: usize, mut span: Span<'_, T>) {
        self.shared.own = self.own.wrapping_sub(first);
        let (main, other) = loops::exponentials(&mut span, &mut self.shared);
        if first == 0 {
            self.sums = (main, other);
            return;
        }
        for (sum, lost, term) in
            [(&mut self.sums.0, &mut self.lost.0, main), (&mut self.sums.1, &mut self.lost.1, other)]
        {
            (*sum, *lost) = two_sum(*sum, term + lost.only_if(lost.is_finite()));
        }
    }

    #[inline(always)]
    pub(super) fn stream_from_memory(&mut self, is_in_memory: bool) {
        self.shared.is_in_memory = is_in_memory;
    }

    #[inline(always)]
    pub(super) fn next_top(&self) -> T {
        self.shared.next_top
    }

    #[inline(always)]
    pub(super) fn finish(&self, formula: &impl RowFormula<T>, own_logit: T, factor: T) -> (T, Scaling<T>) {
        // What the last addition lost is less than half a unit in the last place.
        let sums = self.sums.into();
        formula.finish(Statistics { max: self.shared.max, own_logit, factor, sums })
    }

    /// Keeps the same values again, for a row that had no room for them.
    pub(super) fn repeat(&self, logits: Input<'_, T>, room: &mut [T]) {
        loops::exponentials(&mut Span::alone(logits, Some(room)), &mut { self.shared });
    }
}

impl<'a, T> Span<'a, T> {
    #[inline(always)]
    pub(super) fn alone(logits: Input<'a, T>, room: Option<&'a mut [T]>) -> Self {
        Self { logits, room: Output::new(room), next: None, previous: Output::new(None) }
    }
}

/// Turns what was kept into the output, for the classes from `first` on.
#[inline(always)]
pub(super) fn write<T: Real>(kept: &mut [T], first: usize, scaling: &Scaling<T>, own: usize) {
    loops::scale(kept, scaling.factor, scaling.offset);
    if let (Some(value), true) = (scaling.own, (first..first + kept.len()).contains(&own)) {
        kept.set(own - first, value);
    }
}

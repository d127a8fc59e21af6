//! The two passes over a call: the survey of its weights and labels, and the evaluation.

use super::plan::Plan;
use super::split::in_halves;
use crate::error::{InRange, Result};
use crate::kernel::one_by_one::{sum_terms, weighed};
use crate::kernel::sum_and_count;
use crate::loss::reduced::Reduced;
use crate::math::{BLOCK, Buffer, Total, UNLIMITED, Values, spans};
use crate::operand::{Grad, Real, Source};
use crate::rows::Work;
use core::ops::Range;

/// The unreduced losses of one call. The driver reaches them through `dyn`, once per span, so each
/// further loss adds only its own loop to a program.
pub(crate) trait Terms<T>: Sync {
    /// The most losses that `check` and `evaluate` take at once. If `hosted`, at least a block.
    fn span_limit(&self, _plan: &Plan<'_, T>) -> usize {
        if cfg!(hosted) { BLOCK } else { 1 }
    }

    /// Whether the labels have a say in the weights, other than by being ignored.
    fn reweighs(&self) -> bool {
        false
    }

    /// Multiplies the weights from `start` on by what the labels make of them, keeping zeros zero.
    fn reweigh(&self, _plan: &Plan<'_, T>, _start: usize, _weights: &mut [T]) {}

    /// Refuses bad labels in `range`, except under a zero weight.
    fn check(&self, plan: &Plan<'_, T>, range: Range<usize>, weights: Values<'_, T>) -> Result<()>
    where
        T: Real,
    {
        plan.check_ids(range, weights)
    }

    /// Returns `Σ w·l`. The results of `work` get each `w·l`, and its output their gradient. Must not
    /// panic on labels that `check` would refuse.
    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T>;
}

/// The derivative of the result in each weighted loss.
#[derive(Clone, Copy)]
pub(super) enum Chain<'a, T> {
    Upstream(&'a [T]),
    Divisor(Total<T>),
}

impl<'a, T: Real> Chain<'a, T> {
    #[cfg_attr(hosted, inline)]
    #[cfg_attr(not(hosted), inline(never))]
    pub(super) fn new(reduced: &Reduced<T>, upstream: Option<&'a [T]>) -> Self {
        upstream.map_or_else(|| Self::Divisor(reduced.divisor_total()), Self::Upstream)
    }

    /// `scale` times the factor, if that is one normal number for every loss.
    #[cfg_attr(hosted, inline)]
    #[cfg_attr(not(hosted), inline(never))]
    pub(super) fn one_scale(&self, scale: T) -> Option<T> {
        if let Self::Divisor(divisor) = self { divisor.normal_quotient(scale) } else { None }
    }

    #[cfg_attr(hosted, inline)]
    #[cfg_attr(not(hosted), inline(never))]
    pub(super) fn apply(&self, index: usize, value: T) -> T {
        match *self {
            Self::Upstream(upstream) => value.weighted(upstream.element(index)),
            Self::Divisor(divisor) => Total::of(value).over(divisor),
        }
    }
}

pub(super) struct Job<'a, T> {
    pub(super) plan: &'a Plan<'a, T>,
    pub(super) terms: &'a dyn Terms<T>,
    /// Whether the weights that count differ from those given.
    reweighs: bool,
    span_limit: usize,
}

impl<'a, T: Real> Job<'a, T> {
    #[cfg_attr(hosted, inline(always))]
    #[cfg_attr(not(hosted), inline(never))]
    pub(super) fn new(plan: &'a Plan<'a, T>, terms: &'a dyn Terms<T>) -> Self {
        let reweighs = plan.ignored.is_some() || terms.reweighs();
        let span_limit = terms.span_limit(plan).min(if reweighs { BLOCK } else { plan.weights.span_limit() });
        Self { plan, terms, reweighs, span_limit }
    }

    /// Multiplies the weights from `start` on by what the labels make of them.
    #[cfg_attr(hosted, inline(always))]
    #[cfg_attr(not(hosted), inline(never))]
    pub(super) fn reweigh(&self, start: usize, weights: &mut [T]) {
        self.plan.drop_ignored(start, weights);
        self.terms.reweigh(self.plan, start, weights);
    }

    /// The weights of a span, times what the labels and `chain` make of them.
    #[cfg_attr(hosted, inline)]
    #[cfg_attr(not(hosted), inline(never))]
    fn weights<'b>(
        &'b self,
        range: Range<usize>,
        chain: Option<&Chain<'_, T>>,
        buffer: &'b mut Buffer<T>,
    ) -> Values<'b, T> {
        if !self.reweighs && chain.is_none() {
            return self.plan.weights.read(range, buffer);
        }
        let weights = self.plan.weights.fetch(range.start, buffer.take(range.len()));
        self.reweigh(range.start, weights);
        if let Some(chain) = chain {
            for (index, weight) in range.zip(&mut *weights) {
                *weight = chain.apply(index, *weight).zero_if(weight.is_zero());
            }
        }
        Values::each(weights)
    }

    /// Checks the labels. Returns the sum of the weights, and how many are not zero.
    #[inline(always)]
    pub(super) fn survey(&self) -> Result<(Total<T>, usize)> {
        let Plan { geometry, weights, .. } = self.plan;
        // Broadcast weights need expanding only to see whether they mask a bad label.
        if cfg!(hosted) && !self.reweighs && !weights.is_flat() && geometry.rows > BLOCK {
            let (kept, repeats) = (weights.layout.count(true), weights.layout.count(false));
            if let Some(values) = weights.source.contiguous(0..kept)
                && self.survey_spans(false).is_ok()
            {
                let (sum, nonzero) = sum_and_count(Values::each(values), kept);
                return Ok((sum.times(T::from_len(repeats)), nonzero * repeats));
            }
        }
        self.survey_spans(true)
    }

    #[cfg_attr(not(hosted), inline(always))]
    fn survey_spans(&self, weighted: bool) -> Result<(Total<T>, usize)> {
        let geometry = &self.plan.geometry;
        let limit = if weighted { self.span_limit } else { self.terms.span_limit(self.plan) };
        let survey = |part: &mut Work<'_, '_, T>| {
            let (mut sum, mut nonzero, mut buffer) = (Total::ZERO, 0, Buffer::new());
            for range in spans(part.rows.clone(), limit) {
                let weights =
                    if weighted { self.weights(range.clone(), None, &mut buffer) } else { Values::ONE };
                self.terms.check(self.plan, range.clone(), weights)?;
                let (span_sum, span_nonzero) = sum_weights(weights, range.len());
                sum = if cfg!(hosted) && range.start == part.rows.start {
                    span_sum
                } else {
                    sum.merge(span_sum)
                };
                nonzero += span_nonzero;
            }
            Ok((sum, nonzero))
        };
        // A row's id and weight are surveyed in short spans, at the cost of several elements.
        in_halves(
            &mut Work::all(geometry, None, None),
            geometry,
            geometry.classes.clamp(1, 4),
            &survey,
            |first, second| {
                let (first, second) = (first?, second?);
                Ok((first.0.merge(second.0), first.1 + second.1))
            },
        )
    }

    /// Returns `Σ w·l`, with `chain` in each weight, and fills `losses` and, times `scale`, `grad`.
    #[inline(never)]
    pub(super) fn evaluate(
        &self,
        logits: &Source<'_, T>,
        chain: Option<&Chain<'_, T>>,
        losses: Option<&mut [T]>,
        grad: Option<&mut Grad<'_, T>>,
        scale: T,
    ) -> Total<T> {
        let whole = &mut Work { scale, ..Work::all(&self.plan.geometry, losses, grad) };
        let own_limit = if chain.is_some() {
            BLOCK
        } else {
            whole.out.as_ref().filter(|_| cfg!(hosted)).map_or(UNLIMITED, |out| out.span_limit())
        };
        let limit = self.span_limit.min(own_limit);
        let evaluate = |part: &mut Work<'_, '_, T>| {
            let (first, mut sum, mut buffer) = (part.rows.start, Total::ZERO, Buffer::new());
            for rows in spans(part.rows.clone(), limit) {
                let weights = self.weights(rows.clone(), chain, &mut buffer);
                let is_first = cfg!(hosted) && rows.start == first;
                let span_sum =
                    self.terms.evaluate(self.plan, logits, &mut Work { weights, ..part.part(rows) });
                sum = if is_first { span_sum } else { sum.merge(span_sum) };
            }
            sum
        };
        in_halves(whole, &self.plan.geometry, self.plan.geometry.classes, &evaluate, Total::merge)
    }
}

/// [`sum_and_count`], in less flash on a microcontroller.
#[cfg_attr(hosted, inline(always))]
#[cfg_attr(not(hosted), inline(never))]
fn sum_weights<T: Real>(weights: Values<'_, T>, len: usize) -> (Total<T>, usize) {
    if const { cfg!(hosted) } {
        return sum_and_count(weights, len);
    }
    if let Some(weight) = weights.as_constant() {
        return (weighed(weight, T::from_len(len)), if weight.is_zero() { 0 } else { len });
    }
    let mut nonzero = 0;
    let sum = sum_terms(len, |offset| {
        nonzero += usize::from(!weights.get(offset).is_zero());
        (weights.get(offset), T::ONE)
    });
    (sum, nonzero)
}

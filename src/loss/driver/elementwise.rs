//! Losses with one term per logit.

use super::call::Call;
use super::domain::Domain;
use super::elements_one_by_one::{self, Operands};
use super::job::Terms;
use super::plan::{Plan, Takes, planned};
use super::run::drive;
use crate::error::{Assured, InRange, Result};
use crate::kernel::{Elements, Formula, total, weighted_terms};
use crate::loss::outputs::Writes;
use crate::loss::reduced::Reduced;
use crate::math::{BLOCK, Buffer, Input, Total, UNLIMITED, Values, spans};
use crate::operand::{Broadcast, Expanded, Grad, Real, Reduction, Sink, Source, precompiled};
use crate::rows::Work;
use core::ops::Range;

impl<T: Real> Call<'_, T> {
    /// Runs a formula that takes one label per logit.
    #[inline(always)]
    pub(crate) fn run_elementwise(
        &self,
        formula: impl Formula<T>,
        reduction: Reduction<T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        planned(Plan::elements(self, Takes::Numbers), |plan| {
            plan.run_elements(formula, None, reduction, outputs)
        })
    }

    /// Runs a formula that takes a label of -1 or 1 per logit.
    #[inline(always)]
    pub(crate) fn run_signed(
        &self,
        formula: impl Formula<T>,
        extra: Option<&Source<'_, T>>,
        reduction: Reduction<T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        planned(Plan::elements(self, Takes::Numbers), |plan| {
            let labels = plan.dense().assured_or(Source::bits::<true>());
            plan.run_within(formula, extra, (labels, Domain::Signs), reduction, outputs)
        })
    }

    /// Runs a formula that takes no labels.
    #[inline(always)]
    pub(crate) fn run_unlabelled(
        &self,
        formula: impl Formula<T>,
        reduction: Reduction<T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        planned(Plan::elements(self, Takes::Nothing), |plan| {
            plan.run_elements(formula, None, reduction, outputs)
        })
    }
}

impl<T: Real> Plan<'_, T> {
    /// As [`run_elements`](Self::run_elements), where an operand must lie in a domain.
    #[inline(always)]
    pub(crate) fn run_within(
        &self,
        formula: impl Formula<T>,
        extra: Option<&Source<'_, T>>,
        (source, domain): (&Source<'_, T>, Domain),
        reduction: Reduction<T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        // Logits in place are in the gradient's buffer, which nothing has written to yet.
        let held =
            outputs.grad.as_deref().filter(|grad| source.is_in_grad() && grad.len == self.geometry.len());
        let held = held.map(Grad::contents);
        if let Some(source) = held.as_ref().or(Some(source).filter(|source| !source.is_in_grad())) {
            self.check_domain(source, domain)?;
        }
        let extra =
            extra.map(|source| Expanded { source, layout: Broadcast::flat(self.geometry.rows, true) });
        self.run_elements(formula, extra.as_ref(), reduction, outputs)
    }

    /// `extra` is the formula's third operand, which is otherwise 1.
    #[inline(always)]
    pub(crate) fn run_elements(
        &self,
        formula: impl Formula<T>,
        extra: Option<&Expanded<'_, T>>,
        reduction: Reduction<T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        drive(self, &ElementTerms { formula, extra }, reduction, outputs)
    }
}

struct ElementTerms<'a, T, F> {
    formula: F,
    extra: Option<&'a Expanded<'a, T>>,
}

impl<T: Real, F: Formula<T>> Terms<T> for ElementTerms<'_, T, F> {
    fn span_limit(&self, plan: &Plan<'_, T>) -> usize {
        if const { !cfg!(hosted) } {
            return UNLIMITED;
        }
        let limit = plan.logits.span_limit().min(plan.dense().map_or(UNLIMITED, Source::span_limit));
        limit.min(self.extra.map_or(UNLIMITED, Expanded::span_limit))
    }

    fn check(&self, plan: &Plan<'_, T>, range: Range<usize>, weights: Values<'_, T>) -> Result<()> {
        if F::BINARY_LABELS { plan.check_unit_labels(range, weights) } else { Ok(()) }
    }

    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        if const { cfg!(hosted) } {
            evaluate(logits, plan.dense(), self.extra, work, &|elements, losses, grad| {
                weighted_terms(self.formula, elements, losses, grad)
            })
        } else {
            elements_one_by_one::evaluate(self.formula, &Operands { plan, logits, extra: self.extra }, work)
        }
    }
}

type Loop<'a, T> = &'a dyn Fn(&Elements<'_, T>, Option<&mut [T]>, Option<Sink<'_, T>>) -> Total<T>;

precompiled!(
    fn evaluate(
        logits: &Source<'_, T>,
        labels: Option<&Source<'_, T>>,
        extra: Option<&Expanded<'_, T>>,
        work: &mut Work<'_, '_, T>,
        run: Loop<'_, T>,
    ) -> Total<T> = evaluate_span
);

/// Presents a span as plain slices, and runs the loop of a formula on them.
fn evaluate_span<T: Real>(
    logits: &Source<'_, T>,
    labels: Option<&Source<'_, T>>,
    extra: Option<&Expanded<'_, T>>,
    work: &mut Work<'_, '_, T>,
    run: Loop<'_, T>,
) -> Total<T> {
    let (logit_buffer, label_buffer, extra_buffer, grad_buffer) =
        (&mut Buffer::<T>::new(), &mut Buffer::<T>::new(), &mut Buffer::<T>::new(), &mut Buffer::<T>::new());
    let (range, scale) = (work.rows.clone(), work.scale);
    let logits = match work.out.as_deref().filter(|_| logits.is_in_grad()) {
        None => logits.slice(range.clone(), logit_buffer),
        // A copy, since an overflow has them read again once the gradient has replaced them.
        Some(out) => {
            let copy = logit_buffer.take(range.len());
            out.contents().copy_to(range.start, copy);
            copy
        }
    };
    let elements = Elements {
        extra: extra.map_or(Values::ONE, |extra| extra.read(range.clone(), extra_buffer)),
        ..Elements::new(
            logits,
            labels.map_or(Values::ZERO, |labels| labels.read(range.clone(), label_buffer)),
            work.weights,
        )
    };
    let mut is_staged = false;
    let grad = work.out.as_deref_mut().map(|out| match (out.accumulate, out.contiguous(range.clone())) {
        (accumulate, Some(out)) => Sink { out, scale, accumulate },
        (_, None) => {
            is_staged = true;
            Sink { out: grad_buffer.take(range.len()), scale, accumulate: false }
        }
    });
    let sum = run(&elements, work.results.as_deref_mut(), grad);
    if let (true, Some(out)) = (is_staged, &mut work.out) {
        out.scatter(range.start, 1, grad_buffer.take(range.len()));
    }
    if sum.is_finite() { sum } else { sum_with_care(logits, &elements, grad_buffer, run) }
}

/// Sums the losses again in a way that tells an overflow of the sum from an infinite term.
#[cold]
#[inline(never)]
fn sum_with_care<T: Real>(
    logits: &[T],
    all: &Elements<'_, T>,
    buffer: &mut Buffer<T>,
    run: Loop<'_, T>,
) -> Total<T> {
    let mut sum = Total::ZERO;
    for span in spans(0..all.len, BLOCK) {
        let (logits, losses) = (Input::apart(logits.part(span.clone())), buffer.take(span.len()));
        let (labels, extra) = (all.labels.slice(span.clone()), all.extra.slice(span.clone()));
        run(&Elements { len: span.len(), logits, labels, extra, weights: Values::ONE }, Some(losses), None);
        sum = sum.merge(total(losses, all.weights.slice(span)));
    }
    sum
}

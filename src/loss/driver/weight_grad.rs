//! The gradient with respect to the weights, for every loss.

use super::job::{Chain, Job};
use crate::error::impossible;
use crate::kernel::reduce::sum_repeats;
use crate::loss::reduced::Reduced;
use crate::math::{Buffer, Total, Values};
use crate::operand::{Broadcast, Grad, Real, Reduction, Sink, Source};
use crate::rows::Work;
use core::fmt;

type Compute<T> = fn(&Job<'_, T>, &Source<'_, T>, &Reduced<T>, &Chain<'_, T>, &mut Grad<'_, T>);

/// A buffer for that gradient, with the code that fills it. So only a program that asks links that.
pub(crate) struct WeightGrad<'a, T> {
    pub(crate) grad: Grad<'a, T>,
    compute: Compute<T>,
}

impl<'a, T: Real> WeightGrad<'a, T> {
    pub(crate) const fn new(grad: Grad<'a, T>) -> Self {
        Self { grad, compute }
    }

    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> WeightGrad<'_, T> {
        WeightGrad { grad: self.grad.reborrow(), compute: self.compute }
    }

    #[inline(always)]
    pub(super) fn write(
        &mut self,
        job: &Job<'_, T>,
        logits: &Source<'_, T>,
        reduced: &Reduced<T>,
        chain: &Chain<'_, T>,
    ) {
        (self.compute)(job, logits, reduced, chain, &mut self.grad);
    }
}

impl<T: fmt::Debug> fmt::Debug for WeightGrad<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.grad.fmt(f)
    }
}

/// With `m` for what the labels multiply a weight by, each loss adds `m·(l - mean) / divisor` to its
/// weight's gradient; `mean` is the result if weights are in the divisor, else 0.
fn compute<T: Real>(
    job: &Job<'_, T>,
    logits: &Source<'_, T>,
    reduced: &Reduced<T>,
    chain: &Chain<'_, T>,
    grad: &mut Grad<'_, T>,
) {
    let Some(out) = grad.sink() else { return impossible(()) };
    let divides_by_weights =
        matches!(chain, Chain::Divisor(_)) && reduced.reduction == Reduction::MeanByWeight;
    let mean = reduced.value().only_if(divides_by_weights);
    let (mut factors, mut given) = (Buffer::<T>::new(), Buffer::<T>::new());
    let mut fill = |start: usize, terms: &mut [T]| {
        let rows = start..start + terms.len();
        let factors = factors.take(terms.len());
        factors.fill(T::ONE);
        job.reweigh(start, factors);
        let weights = Values::each(factors);
        job.terms.evaluate(
            job.plan,
            logits,
            &mut Work { rows: rows.clone(), weights, results: Some(terms), out: None, scale: T::ONE },
        );
        let given = job.plan.weights.read(rows, &mut given);
        for (offset, (term, &factor)) in terms.iter_mut().zip(&*factors).enumerate() {
            let absent = factor.is_zero() || (given.get(offset).is_zero() && !term.is_finite());
            *term = chain.apply(start + offset, *term - mean.weighted(factor)).zero_if(absent);
        }
    };
    if const { cfg!(hosted) } {
        sum_repeats(&job.plan.weights.layout, &mut fill, out)
    } else {
        sum_one_by_one(&job.plan.weights.layout, fill, out)
    }
}

/// [`sum_repeats`] without its buffers, for which a microcontroller has no room on top of a loss.
#[inline(always)]
fn sum_one_by_one<T: Real>(layout: &Broadcast, mut fill: impl FnMut(usize, &mut [T]), mut out: Sink<'_, T>) {
    let repeats = if layout.is_empty() { 0 } else { layout.count(false) };
    for index in 0..out.out.len() {
        let (mut sum, mut term) = (Total::ZERO, [T::ZERO]);
        for repeat in 0..repeats {
            fill(layout.large_offset(true, index) + layout.large_offset(false, repeat), &mut term);
            sum = sum.merge(Total::of(term[0]));
        }
        out.put(index, &[sum.value()]);
    }
}

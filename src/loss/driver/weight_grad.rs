//! The gradient with respect to the weights, for every loss.

use super::job::{Chain, Job};
use crate::error::impossible;
use crate::kernel::one_by_one::sum_over;
use crate::kernel::reduce::sum_repeats;
use crate::loss::reduced::Reduced;
use crate::math::{Buffer, Total, Values};
use crate::operand::{Grad, Real, Reduction, Source};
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
    let (slopes, weights) = (&Slopes { job, logits, chain, mean: mean(reduced, chain) }, &job.plan.weights);
    if const { cfg!(hosted) } {
        let Some(out) = grad.sink() else { return impossible(()) };
        let (mut factors, mut given) = (Buffer::<T>::new(), Buffer::<T>::new());
        let mut fill = |start: usize, terms: &mut [T]| {
            let factors = factors.take(terms.len());
            factors.fill(T::ONE);
            slopes.evaluate(start, factors, terms);
            let given = weights.read(start..start + terms.len(), &mut given);
            for (offset, (term, &factor)) in terms.iter_mut().zip(&*factors).enumerate() {
                *term = slopes.slope(start + offset, factor, *term, given.get(offset));
            }
        };
        sum_repeats(&weights.layout, &mut fill, out);
    } else {
        for element in 0..grad.len {
            let sum = sum_over(&weights.layout, element, |index| {
                let (mut factor, mut term) = ([T::ONE], [T::ZERO]);
                slopes.evaluate(index, &mut factor, &mut term);
                let given = weights.source.get(element);
                slopes.slope(index, factor[0], term[0], given)
            });
            store(grad, element, &sum);
        }
    }
}

#[inline(never)]
fn mean<T: Real>(reduced: &Reduced<T>, chain: &Chain<'_, T>) -> T {
    reduced
        .value()
        .only_if(matches!(chain, Chain::Divisor(_)) && reduced.reduction == Reduction::MeanByWeight)
}

#[inline(never)]
fn store<T: Real>(grad: &mut Grad<'_, T>, element: usize, sum: &Total<T>) {
    grad.set(element, sum.value() * grad.scale);
}

/// What each loss adds to the gradient of its weight.
struct Slopes<'a, T> {
    job: &'a Job<'a, T>,
    logits: &'a Source<'a, T>,
    chain: &'a Chain<'a, T>,
    mean: T,
}

impl<T: Real> Slopes<'_, T> {
    /// Replaces the ones in `factors` by `m`, and `terms` by `m·l`.
    #[inline(always)]
    fn evaluate(&self, start: usize, factors: &mut [T], terms: &mut [T]) {
        self.job.reweigh(start, factors);
        let (rows, weights) = (start..start + terms.len(), Values::each(factors));
        let work = &mut Work { rows, weights, results: Some(terms), out: None, scale: T::ONE };
        self.job.terms.evaluate(self.job.plan, self.logits, work);
    }

    #[cfg_attr(hosted, inline(always))]
    #[cfg_attr(not(hosted), inline(never))]
    fn slope(&self, index: usize, factor: T, term: T, given: T) -> T {
        let absent = factor.is_zero() || (given.is_zero() && !term.is_finite());
        self.chain.apply(index, term - self.mean.weighted(factor)).zero_if(absent)
    }
}

//! The gradient with respect to the weights, for every loss.

use super::{Chain, Job, Span};
use crate::kernel::fold;
use crate::loss::Reduced;
use crate::math::Operand;
use crate::operand::{Buffer, Grad, Real, Reduction};

impl<T: Real> Job<'_, T> {
    /// With `m` for what the labels multiply a weight by, each loss adds `m·(l - mean) / divisor`
    /// to its weight's gradient; `mean` is the result if weights are in the divisor, else 0.
    #[inline(never)]
    pub(super) fn weight_gradient(&self, reduced: &Reduced<T>, upstream: Option<&[T]>, grad: Grad<'_, T>) {
        let chain = upstream.map_or(Chain::Divisor(reduced.divisor_total()), Chain::Upstream);
        let mean =
            reduced.value().only_if(upstream.is_none() && reduced.reduction == Reduction::MeanByWeight);
        let (mut factors, mut given) = (Buffer::<T>::new(), Buffer::new());
        let mut fill = |start: usize, terms: &mut [T]| {
            let range = start..start + terms.len();
            let factors = factors.take(terms.len());
            factors.fill(T::ONE);
            if self.layout.reweighs {
                self.terms.reweigh(start, factors);
            }
            let weights = Operand::each(factors);
            self.terms.evaluate(Span { range: range.clone(), weights, losses: terms, grad: Grad::none() });
            let given = self.weights.read(range, &mut given);
            for (offset, (term, &factor)) in terms.iter_mut().zip(&*factors).enumerate() {
                let absent = factor.is_zero() || (given.get(offset).is_zero() && !term.is_finite());
                *term = chain.apply(start + offset, *term - mean.weighted(factor)).zero_if(absent);
            }
        };
        fold(&self.weights.layout, &mut fill, grad);
    }
}

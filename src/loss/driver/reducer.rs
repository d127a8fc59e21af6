//! Weights and the reduction for losses that the driver cannot run a span at a time.

use super::call::Call;
use super::job::{Chain, Terms};
use super::plan::{Plan, Takes, planned};
use super::rows::weigh_block;
use super::run::drive;
use crate::error::Result;
use crate::loss::outputs::Writes;
use crate::loss::reduced::Reduced;
use crate::math::Total;
use crate::operand::{Broadcast, Expanded, Given, LAST_AXIS, Real, Reduction, Shape, Source};
use crate::rows::Work;

/// What the labels multiply the weight of the loss with this index by.
pub(crate) type Multiplier<'a, T> = &'a (dyn Fn(usize) -> T + Sync);

/// The derivative of the result in each loss does not depend on the losses. Knowing it first lets one
/// visit serve both a loss and its gradient.
pub(crate) struct Reducer<'a, T> {
    call: &'a Call<'a, T>,
    shape: &'a Shape,
    weights: Expanded<'a, T>,
    multiplier: Multiplier<'a, T>,
    /// It lacks its sum.
    pub(crate) reduced: Reduced<T>,
}

impl<'a, T: Real> Reducer<'a, T> {
    /// For the weights of `call`, over losses of this shape. It checks them, the reduction, and every output
    /// but the gradient of the logits.
    #[inline(never)]
    pub(crate) fn new(
        call: &'a Call<'a, T>,
        shape: &'a Shape,
        multiplier: Multiplier<'a, T>,
        reduction: Reduction<T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Self> {
        let Some(layout) = Broadcast::of_weights(call.weight_shape, call.leading_weights, shape) else {
            return Err(call.weight_shape.misfit(call.leading_weights, shape));
        };
        let weights = Expanded { source: call.weights, layout };
        let mut reducer = Self { call, shape, weights, multiplier, reduced: Reduced::empty(reduction) };
        reducer.reduced = reducer.drive(None, outputs)?;
        Ok(reducer)
    }

    /// The weight of one loss.
    pub(crate) fn weight(&self, index: usize) -> T {
        self.reweighed(index, self.weights.get(index))
    }

    fn reweighed(&self, index: usize, weight: T) -> T {
        if weight.is_zero() { T::ZERO } else { weight.weighted((self.multiplier)(index)) }
    }

    /// The derivative of the result in one loss.
    pub(crate) fn factor(&self, index: usize, upstream: Option<&[T]>) -> T {
        let weight = self.weight(index);
        Chain::new(&self.reduced, upstream).apply(index, weight).zero_if(weight.is_zero())
    }

    /// Reduces the losses, and writes every output but the gradient of the logits.
    pub(crate) fn finish(
        &self,
        losses: &Source<'_, T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        self.drive(Some(losses), outputs)
    }

    #[inline(never)]
    fn drive(&self, losses: Option<&Source<'_, T>>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        let call = Call {
            logits: losses.unwrap_or(Source::bits::<false>()),
            shape: self.shape,
            labels: &Given::Nothing,
            axis: LAST_AXIS,
            only_checks: losses.is_none(),
            ..*self.call
        };
        planned(Plan::elements(&call, Takes::Nothing), |plan| {
            drive(plan, self, self.reduced.reduction, &mut Writes { grad: None, ..outputs.reborrow() })
        })
    }
}

impl<T: Real> Terms<T> for Reducer<'_, T> {
    fn reweighs(&self) -> bool {
        true
    }

    fn reweigh(&self, _: &Plan<'_, T>, start: usize, weights: &mut [T]) {
        weights.iter_mut().zip(start..).for_each(|(weight, index)| *weight = self.reweighed(index, *weight));
    }

    fn evaluate(&self, _: &Plan<'_, T>, losses: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        weigh_block(work, |work| {
            losses.copy_to(work.rows.start, work.results.as_deref_mut().unwrap_or_default())
        })
    }
}

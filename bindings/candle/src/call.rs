//! One call of a loss of any number of inputs, on candle's tensors.

use crate::operand::{Elements, readable_labels, readable_logits, readable_weights};
use candle_core::{Device, Error, Result, Tensor, WithDType};
use losskit::{Grad, Labels, Logits, Outputs, Real, Reduced, Weights};
use std::ops::RangeBounds;

/// The operands of a call, with a buffer for the gradient of each input that needs one.
pub(crate) struct Call<'a, T> {
    pub(crate) inputs: Vec<(Logits<'a, T>, Option<Grad<'a, T>>)>,
    pub(crate) labels: Labels<'a, T>,
    pub(crate) weights: Weights<'a, T>,
    pub(crate) outputs: Outputs<'a, T>,
}

impl<T: Real> Call<'_, T> {
    /// Moves the gradient of the first input to the outputs.
    pub(crate) fn with_first_grad(mut self) -> Self {
        Self { outputs: self.inputs[0].1.take().into_iter().fold(self.outputs, Outputs::grad), ..self }
    }
}

/// A loss with its options.
pub(crate) trait Formula<T>: Fn(Call<'_, T>) -> losskit::Result<Reduced<T>> {}

impl<T, F: Fn(Call<'_, T>) -> losskit::Result<Reduced<T>>> Formula<T> for F {}

/// The unreduced losses that a call writes, or the upstream gradient of each that it reads.
pub(crate) enum Each<'a, T> {
    Neither,
    Losses(&'a mut [T]),
    Upstream(&'a [T]),
}

/// A gradient for each of the [tensors](Operands::tensors) that got one.
pub(crate) type Grads<T> = Vec<Option<Vec<T>>>;

/// Tensors in forms that losskit reads.
pub(crate) struct Operands {
    /// What can have a gradient: the inputs, and then the weights.
    pub(crate) tensors: Vec<Tensor>,
    labels: Option<Tensor>,
}

impl Operands {
    pub(crate) fn new<T: Real + WithDType>(
        inputs: &[&Tensor],
        labels: Option<&Tensor>,
        weights: Option<&Tensor>,
    ) -> Result<Self> {
        let mut tensors =
            inputs.iter().map(|input| readable_logits::<T>(input)).collect::<Result<Vec<_>>>()?;
        tensors
            .push(weights.map_or_else(|| Tensor::ones((), T::DTYPE, &Device::Cpu), readable_weights::<T>)?);
        Ok(Self { tensors, labels: labels.map(readable_labels::<T>).transpose()? })
    }

    /// The reduced loss, and the gradients of those `wanted` tensors that depend on a variable.
    pub(crate) fn compute<T: Real + WithDType>(
        &self,
        formula: &impl Formula<T>,
        wanted: impl RangeBounds<usize>,
        each: Each<'_, T>,
    ) -> Result<(T, Grads<T>)> {
        let buffer = |(index, tensor): (usize, &Tensor)| {
            (wanted.contains(&index) && tensor.track_op()).then(|| vec![T::default(); tensor.elem_count()])
        };
        let mut buffers: Grads<T> = self.tensors.iter().enumerate().map(buffer).collect();
        let locked: Vec<_> =
            self.tensors.iter().chain(&self.labels).map(Tensor::storage_and_layout).collect();
        let elements = locked
            .iter()
            .map(|(storage, layout)| Elements::new(storage, layout))
            .collect::<Result<Vec<_>>>()?;
        let outputs = match each {
            Each::Neither => Outputs::new(),
            Each::Losses(losses) => Outputs::new().losses(losses),
            Each::Upstream(upstream) => Outputs::new().upstream(upstream),
        };
        let (inputs, rest) = elements.split_at(self.tensors.len() - 1);
        let mut grads = buffers.iter_mut().map(|grad| grad.as_deref_mut().map(Grad::overwrite));
        let inputs = inputs.iter().map(|input| Ok((input.logits()?, grads.next().flatten())));
        let call = Call {
            inputs: inputs.collect::<Result<_>>()?,
            weights: rest[0].weights()?,
            labels: rest.get(1).map_or(Ok(Labels::NONE), Elements::labels)?,
            outputs: grads.flatten().fold(outputs, Outputs::weight_grad),
        };
        Ok((formula(call).map_err(Error::wrap)?.value(), buffers))
    }
}

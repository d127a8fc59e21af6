//! One call of a loss, with the gradients that the graph will ask for.

use crate::gradient::Gradient;
use crate::node::Evaluated;
use crate::operand::{Elements, plain_labels, readable_labels, readable_logits, readable_weights};
use candle_core::{Device, Error, Result, Tensor, WithDType};
use losskit::{Grad, Loss, Outputs, Real};

pub(crate) fn evaluate<T: Real + WithDType>(
    loss: &dyn Loss<T>,
    logits: &Tensor,
    labels: &Tensor,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    let (logits, labels) = (readable_logits::<T>(logits)?, readable_labels::<T>(labels)?);
    let weights = match weights {
        Some(weights) => readable_weights::<T>(weights)?,
        None => Tensor::ones((), T::DTYPE, &Device::Cpu)?,
    };
    // A closure in `PerRow` refuses long rows that are not plain slices. Any other refusal recurs.
    record(loss, &logits, &labels, &weights)
        .or_else(|_| record(loss, &logits.contiguous()?, &plain_labels::<T>(&labels)?, &weights))
}

fn record<T: Real + WithDType>(
    loss: &dyn Loss<T>,
    logits: &Tensor,
    labels: &Tensor,
    weights: &Tensor,
) -> Result<Tensor> {
    let mut weight_grad = weights.track_op().then(|| vec![T::default(); weights.elem_count()]);
    let mut run = |logit_grad: Option<Grad<'_, T>>| {
        let mut outputs = Outputs::new();
        if let Some(grad) = logit_grad {
            outputs = outputs.grad(grad);
        }
        if let Some(grad) = &mut weight_grad {
            outputs = outputs.weight_grad(Grad::overwrite(grad));
        }
        compute(loss, [logits, labels, weights], outputs)
    };
    let (value, logit_grad) = if logits.track_op() {
        Gradient::of(logits, |grad| run(Some(grad))).map(|(value, grad)| (value, Some(grad)))?
    } else {
        (run(None)?, None)
    };
    let weight_grad = weight_grad.map(|grad| Gradient::new(grad, weights.shape(), 1.0)).transpose()?;
    logits.apply_op2(weights, Evaluated { value, logit_grad, weight_grad })
}

fn compute<T: Real + WithDType>(
    loss: &dyn Loss<T>,
    inputs: [&Tensor; 3],
    outputs: Outputs<'_, T>,
) -> Result<T> {
    let locked = inputs.map(Tensor::storage_and_layout);
    let [logits, labels, weights] = locked.each_ref().map(|(storage, layout)| Elements::new(storage, layout));
    let reduced = loss.compute(logits?.logits()?, labels?.labels()?, weights?.weights()?, outputs);
    Ok(reduced.map_err(Error::wrap)?.value())
}

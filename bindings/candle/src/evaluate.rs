//! One call of a loss, with the gradients that the graph will ask for.

use crate::node::Evaluated;
use crate::operand::{Elements, check_logits, contiguous, convert_labels};
use candle_core::{Device, Error, Result, Tensor, WithDType};
use losskit::{Grad, Loss, Outputs, Real};

pub(crate) fn evaluate<T: Real + WithDType>(
    loss: &dyn Loss<T>,
    logits: &Tensor,
    labels: &Tensor,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    check_logits(logits.dtype(), T::DTYPE)?;
    let logits = contiguous("logits", logits)?;
    let labels = convert_labels(contiguous("labels", labels)?, T::DTYPE)?;
    let weights = match weights {
        Some(weights) => contiguous("weights", weights)?.to_dtype(T::DTYPE)?,
        None => Tensor::ones((), T::DTYPE, &Device::Cpu)?,
    };

    let buffer = |input: &Tensor| input.track_op().then(|| vec![T::default(); input.elem_count()]);
    let (mut logit_grad, mut weight_grad) = (buffer(&logits), buffer(&weights));
    let mut outputs = Outputs::new();
    if let Some(grad) = &mut logit_grad {
        outputs = outputs.grad(Grad::overwrite(grad));
    }
    if let Some(grad) = &mut weight_grad {
        outputs = outputs.weight_grad(Grad::overwrite(grad));
    }
    let value = compute(loss, [&logits, &labels, &weights], outputs)?;

    let shaped = |grad: Option<Vec<T>>, input: &Tensor| {
        grad.map(|grad| Tensor::from_vec(grad, input.shape(), &Device::Cpu)).transpose()
    };
    let (logit_grad, weight_grad) = (shaped(logit_grad, &logits)?, shaped(weight_grad, &weights)?);
    logits.apply_op2(&weights, Evaluated { value, logit_grad, weight_grad })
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

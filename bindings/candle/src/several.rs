//! The losses that have several inputs, or scratch memory.

use crate::call::{Call, Each, Formula, Operands};
use crate::formula;
use crate::gradient::Gradient;
use crate::node::Evaluated;
use candle_core::{DType, Device, Result, Tensor};
use losskit::JointLoss;
#[cfg(doc)]
use losskit::loss::LinearCrossEntropy;
use losskit::loss::{Ctc, InfoNce, SoftmaxCrossEntropy};

fn evaluate(
    inputs: &[&Tensor],
    labels: Option<&Tensor>,
    weights: Option<&Tensor>,
    formula: impl Formula<f32>,
) -> Result<Tensor> {
    let operands = Operands::new::<f32>(inputs, labels, weights)?;
    let (value, grads) = operands.compute(&formula, .., Each::Neither)?;
    // An operation has few operands, so each tensor gets a node that hands the upstream gradient on.
    let one = Tensor::ones((), DType::F32, &Device::Cpu)?;
    operands.tensors.iter().zip(grads).try_fold(one, |earlier, (tensor, grad)| {
        let logit_grad = grad.map(|grad| Gradient::new(grad, tensor.shape(), 1.0)).transpose()?;
        let weight_grad = Some(Gradient::new(vec![1.0_f32], earlier.shape(), 1.0)?);
        tensor.apply_op2(&earlier, Evaluated { value, logit_grad, weight_grad })
    })
}

/// As [`loss`](crate::loss), for a loss of several inputs. Each of them gets a gradient.
///
/// # Errors
/// As `loss`.
pub fn joint_loss<const N: usize>(
    loss: &impl JointLoss<f32, N>,
    inputs: [&Tensor; N],
    labels: Option<&Tensor>,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    evaluate(&inputs, labels, weights, |call: Call<'_, f32>| formula::joint(loss, call))
}

/// As [`loss`](crate::loss), for [`Ctc`]. `lengths` are `[input_lengths, target_lengths]`.
///
/// # Errors
/// As `loss`.
pub fn ctc(
    loss: &Ctc<f32>,
    logits: &Tensor,
    targets: &Tensor,
    lengths: [&[usize]; 2],
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    evaluate(&[logits], Some(targets), weights, formula::ctc(*loss, logits, targets, lengths)?)
}

/// As [`loss`](crate::loss), for [`InfoNce`]. Queries and keys get gradients.
///
/// # Errors
/// As `loss`.
pub fn info_nce(
    loss: &InfoNce<f32>,
    queries: &Tensor,
    keys: Option<&Tensor>,
    ids: Option<&Tensor>,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    let inputs = Vec::from_iter([queries].into_iter().chain(keys));
    evaluate(&inputs, ids, weights, formula::info_nce(*loss, queries)?)
}

/// The `loss` of `features · matrixᵀ + bias`, without all the logits in memory: see [`LinearCrossEntropy`]. `matrix`
/// is `[classes, width]`, as in candle's `Linear`. The features, the matrix and the bias get gradients.
///
/// # Errors
/// As [`loss`](crate::loss).
pub fn linear_cross_entropy(
    loss: &SoftmaxCrossEntropy<'_, f32>,
    features: &Tensor,
    (matrix, bias): (&Tensor, Option<&Tensor>),
    ids: &Tensor,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    let inputs = Vec::from_iter([features, matrix].into_iter().chain(bias));
    evaluate(&inputs, Some(ids), weights, formula::linear_cross_entropy(*loss, bias, ids.elem_count())?)
}

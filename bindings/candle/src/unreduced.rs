//! Every weighted loss, `wᵢ·lᵢ`, as a tensor in candle's graph: PyTorch's `reduction="none"`.
//!
//! Each function takes the operands of its twin at the crate's root, and ignores the loss's reduction.
//! `backward` calls the loss again, with the upstream gradient of each element. So the graph keeps the loss's
//! options, which cannot borrow from the caller.

use crate::call::{Call, Operands};
use crate::deferred::evaluate;
use crate::formula;
use crate::operand::plain_labels;
use candle_core::{Result, Shape, Tensor, WithDType};
use losskit::loss::{Ctc, InfoNce, SoftmaxCrossEntropy};
use losskit::{JointLoss, Loss, Real};
use std::sync::Arc;

/// The losses that [`loss`](crate::loss) reduces, as an `f32` tensor of this `shape`.
///
/// That is the shape of the labels where each loss has one label. For dense labels over classes, it is that of
/// the logits without the class axis.
///
/// ```
/// use candle_core::{Device, Tensor};
/// use losskit::loss::SquaredError;
/// let (found, wanted) = (Tensor::new(&[1.0_f32, 5.0], &Device::Cpu)?, Tensor::new(&[2.0_f32; 2], &Device::Cpu)?);
/// let each = losskit_candle::unreduced::loss(SquaredError::new(), &found, &wanted, None, wanted.shape())?;
/// assert_eq!(each.to_vec1::<f32>()?, [1.0, 9.0]);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
/// As its twin, or unless `shape` has an element for each loss.
pub fn loss(
    loss: impl Loss<f32> + Send + Sync + 'static,
    logits: &Tensor,
    labels: &Tensor,
    weights: Option<&Tensor>,
    shape: impl Into<Shape>,
) -> Result<Tensor> {
    of_logits(Arc::new(loss), logits, labels, weights, &shape.into())
}

/// As [`loss`], for `f64` logits.
///
/// # Errors
/// As `loss`.
pub fn loss_f64(
    loss: impl Loss<f64> + Send + Sync + 'static,
    logits: &Tensor,
    labels: &Tensor,
    weights: Option<&Tensor>,
    shape: impl Into<Shape>,
) -> Result<Tensor> {
    of_logits(Arc::new(loss), logits, labels, weights, &shape.into())
}

fn of_logits<T: Real + WithDType>(
    loss: Arc<dyn Loss<T> + Send + Sync>,
    logits: &Tensor,
    labels: &Tensor,
    weights: Option<&Tensor>,
    shape: &Shape,
) -> Result<Tensor> {
    let formula = move |call: Call<'_, T>| {
        let Call { inputs, labels, weights, outputs } = call.with_first_grad();
        loss.compute(inputs[0].0, labels, weights, outputs)
    };
    let operands = Operands::new::<T>(&[logits], Some(labels), weights)?;
    // A closure in `PerRow` refuses long rows that are not plain slices. Any other refusal recurs.
    evaluate(operands, formula.clone(), shape.clone()).or_else(|_| {
        let (logits, labels) = (logits.to_dtype(T::DTYPE)?.contiguous()?, plain_labels::<T>(labels)?);
        evaluate(Operands::new::<T>(&[&logits], Some(&labels), weights)?, formula, shape.clone())
    })
}

/// The losses that [`joint_loss`](crate::joint_loss) reduces, in this `shape`: that of an input, less the axis
/// along which a loss compares vectors.
///
/// # Errors
/// As [`loss`].
pub fn joint_loss<const N: usize>(
    loss: impl JointLoss<f32, N> + Send + Sync + 'static,
    inputs: [&Tensor; N],
    labels: Option<&Tensor>,
    weights: Option<&Tensor>,
    shape: impl Into<Shape>,
) -> Result<Tensor> {
    let formula = move |call: Call<'_, f32>| formula::joint(&loss, call);
    evaluate(Operands::new::<f32>(&inputs, labels, weights)?, formula, shape.into())
}

/// The losses that [`ctc`](crate::ctc) reduces, one for each sequence.
///
/// # Errors
/// As its twin.
pub fn ctc(
    loss: Ctc<f32>,
    logits: &Tensor,
    targets: &Tensor,
    lengths: [&[usize]; 2],
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    let formula = formula::ctc(loss, logits, targets, lengths)?;
    evaluate(Operands::new::<f32>(&[logits], Some(targets), weights)?, formula, lengths[0].len().into())
}

/// The losses that [`info_nce`](crate::info_nce) reduces, one for each query.
///
/// # Errors
/// As its twin.
pub fn info_nce(
    loss: InfoNce<f32>,
    queries: &Tensor,
    keys: Option<&Tensor>,
    ids: Option<&Tensor>,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    let operands = Operands::new::<f32>(&Vec::from_iter([queries].into_iter().chain(keys)), ids, weights)?;
    evaluate(operands, formula::info_nce(loss, queries)?, queries.dim(0)?.into())
}

/// The losses that [`linear_cross_entropy`](crate::linear_cross_entropy) reduces, in the shape of the `ids`.
///
/// # Errors
/// As its twin.
pub fn linear_cross_entropy(
    loss: SoftmaxCrossEntropy<'static, f32>,
    features: &Tensor,
    (matrix, bias): (&Tensor, Option<&Tensor>),
    ids: &Tensor,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    let inputs = Vec::from_iter([features, matrix].into_iter().chain(bias));
    let formula = formula::linear_cross_entropy(loss, bias, ids.elem_count())?;
    evaluate(Operands::new::<f32>(&inputs, Some(ids), weights)?, formula, ids.shape().clone())
}

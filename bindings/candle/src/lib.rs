#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod call;
mod deferred;
mod evaluate;
mod formula;
mod gradient;
mod node;
mod operand;
mod several;
pub mod unreduced;

use candle_core::{Result, Tensor};
use losskit::Loss;
pub use several::{ctc, info_nce, joint_loss, linear_cross_entropy};

/// The reduced loss, as an `f32` scalar that is part of candle's graph.
///
/// - `logits` are `f32`, `bf16` or `f16`.
/// - The options of `loss` name the class axis. A narrowed tensor is read where it lies.
/// - `labels` are class ids if they are integers, and dense if they are floats.
/// - `weights` lie along the leading axes of the unreduced losses, as in
///   [`Weights::per_example`](losskit::Weights::per_example).
///
/// Logits and weights get gradients, computed here in the same call as the loss.
///
/// ```
/// use candle_core::{Device, Tensor};
/// use losskit::loss::SigmoidCrossEntropy;
/// let logits = Tensor::new(&[17.0_f32], &Device::Cpu)?;
/// let loss = losskit_candle::loss(&SigmoidCrossEntropy::new(), &logits, &logits.zeros_like()?, None)?;
/// assert_eq!(loss.to_scalar::<f32>()?, 17.0);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
/// If a tensor is not on the CPU, the logits have another dtype, dense labels need a gradient, or
/// the loss refuses a shape, label or option.
pub fn loss(
    loss: &dyn Loss<f32>,
    logits: &Tensor,
    labels: &Tensor,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    evaluate::evaluate(loss, logits, labels, weights)
}

/// As [`loss`], for `f64` logits.
///
/// ```
/// use candle_core::{Device, Tensor};
/// use losskit::loss::SoftmaxCrossEntropy;
/// let (logits, id) = (Tensor::new(&[3.0_f64, 3.0], &Device::Cpu)?, Tensor::new(1_u32, &Device::Cpu)?);
/// let loss = losskit_candle::loss_f64(&SoftmaxCrossEntropy::new(), &logits, &id, None)?;
/// assert!((loss.to_scalar::<f64>()? - std::f64::consts::LN_2).abs() < 1e-15);
/// # Ok::<(), candle_core::Error>(())
/// ```
///
/// # Errors
/// As [`loss`].
pub fn loss_f64(
    loss: &dyn Loss<f64>,
    logits: &Tensor,
    labels: &Tensor,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    evaluate::evaluate(loss, logits, labels, weights)
}

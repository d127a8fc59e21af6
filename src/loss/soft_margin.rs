//! The logistic loss over signs.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::{Formula, LogisticFromExp};
use crate::math::exp_nonpositive;
use crate::operand::{Real, Reduction};
use crate::simd::Lanes;

/// The logistic loss for yes-or-no decisions whose labels are -1 and 1.
///
/// `l = log(1 + exp(-y·x))` for each logit `x` and label `y`. Any other label is an error. For labels of 0
/// and 1, use [`SigmoidCrossEntropy`](super::SigmoidCrossEntropy).
///
/// Logits and labels have the same shape, and there is one loss for each element. This is PyTorch's
/// `SoftMarginLoss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::SoftMargin};
/// let (loss, mut grad) = (SoftMargin::new(), [0.0_f32; 2]);
/// let labels = Labels::dense(&[1.0, -1.0]);
/// let mean = loss.forward_backward(&[0.0, 0.0], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert!((mean.value() - std::f32::consts::LN_2).abs() < 1e-6);
/// assert_eq!(grad, [-0.25, 0.25]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "SoftMarginLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SoftMargin<T> {
    reduction: Reduction<T>,
}

loss_options!(SoftMargin);

impl<T: Real> SoftMargin<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Formula<T> for SoftMargin<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let half = x.constant(0.5);
        LogisticFromExp.evaluate(x, y.mul_add(half, half), exp_nonpositive(-x.abs()))
    }
}

impl<T: Real> Compute<T> for SoftMargin<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        call.run_signed(*self, None, self.reduction, outputs)
    }
}

//! Binary cross-entropy from probabilities.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::math::{log, two_sum};
use crate::operand::{Real, Reduction, check_factors};
use crate::simd::Lanes;

/// The binary cross-entropy of a model that gives probabilities instead of logits.
///
/// `l = -y·log(p + ε) - (1 - y)·log(1 - p + ε)` for each probability `p` and label `y` in [0, 1].
///
/// `ε` is added, not used to clip, so a perfect prediction costs `-log(1 + ε)`. The loss is NaN for
/// `p` outside `[-ε, 1 + ε]`. If you have logits, [`SigmoidCrossEntropy`](super::SigmoidCrossEntropy)
/// is faster and does not saturate.
///
/// Predictions and labels have the same shape, and there is one loss for each element. This is TensorFlow's
/// `log_loss`. PyTorch's nearest is `BCELoss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::LogLoss};
/// let (loss, mut grad) = (LogLoss::new().epsilon(0.0), [0.0; 2]);
/// let labels = Labels::dense(&[1.0, 0.0]);
/// let mean = loss.forward_backward(&[0.5, 0.0], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert!((mean.value() - std::f32::consts::LN_2 / 2.0).abs() < 1e-6);
/// assert_eq!(grad, [-1.0, 0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "log_loss", alias = "BCELoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogLoss<T> {
    epsilon: Option<T>,
    reduction: Reduction<T>,
}

loss_options!(LogLoss);

impl<T: Real> LogLoss<T> {
    /// Creates the loss with its defaults: `ε = 1e-7`, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { epsilon: None, reduction: Reduction::MeanByNonzero }
    }

    /// Sets `ε`, which keeps the logarithms finite. It is finite and not negative.
    #[must_use]
    pub const fn epsilon(self, epsilon: T) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }
}

impl<T: Real> Formula<T> for LogLoss<T> {
    const BINARY_LABELS: bool = true;

    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let (one, epsilon) = (x.constant(1.0), x.splat(self.epsilon.unwrap_or(T::nearest(1e-7))));
        let (complement, complement_lost) = two_sum(one, -x);
        let (positive, positive_lost) = two_sum(x, epsilon);
        let (negative, negative_lost) = two_sum(complement, epsilon);
        let (positive_log, positive_slope) = weighted_log(y, positive, positive_lost);
        let (negative_log, negative_slope) = weighted_log(one - y, negative, negative_lost + complement_lost);
        (-positive_log - negative_log, negative_slope - positive_slope)
    }
}

impl<T: Real> Compute<T> for LogLoss<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        check_factors("epsilon", self.epsilon.as_slice())?;
        call.run_elementwise(*self, self.reduction, outputs)
    }
}

/// `mass · log(value + lost)` and its derivative. Near 1, what rounding `lost` is most of the result.
#[inline(always)]
fn weighted_log<T: Real, V: Lanes<T>>(mass: V, value: V, lost: V) -> (V, V) {
    // 0 · log 0 is 0, but a negative value stays NaN under any mass.
    let value = V::select((value.abs() + mass).is_zero(), value.constant(1.0), value);
    let slope = mass / value;
    (mass.mul_add(log(value), slope.weighted(lost)), slope)
}

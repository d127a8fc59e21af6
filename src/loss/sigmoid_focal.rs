//! The sigmoid focal loss.

use super::driver::{Plan, Takes, planned};
use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::{Formula, LogisticFromExp};
use crate::math::{exp_nonpositive, log};
use crate::operand::{Real, Reduction, check_factors, check_fraction};
use crate::simd::Lanes;

/// A sigmoid cross-entropy that plays down easy examples, for detection and other tasks with few positives.
///
/// `l = a·(1 - pₜ)^γ · cross_entropy(x, y)` for each logit `x` and label `y` in [0, 1], where
/// `pₜ = y·sigmoid(x) + (1 - y)·sigmoid(-x)`, and `a = α·y + (1 - α)·(1 - y)`, or 1 without an `α`.
///
/// `γ` and `α` default to optax's and Keras's; torchvision's are `.alpha(0.25)`.
///
/// Logits and labels have the same shape, and there is one loss for each element. This is the focal loss of
/// Lin et al. (2017).
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::SigmoidFocal};
/// let (loss, mut grad) = (SigmoidFocal::new().alpha(0.25), [0.0; 2]);
/// let labels = Labels::dense(&[1.0, 1.0]);
/// let mean = loss.forward_backward(&[0.0, 200.0], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert!((mean.value() - std::f32::consts::LN_2 / 32.0).abs() < 1e-7);
/// assert!(grad[0] < 0.0 && grad[1] == 0.0);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "sigmoid_focal_loss", alias = "BinaryFocalCrossentropy")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SigmoidFocal<T> {
    alpha: Option<T>,
    gamma: Option<T>,
    ignored: Option<i64>,
    reduction: Reduction<T>,
}

loss_options!(SigmoidFocal);

impl<T: Real> SigmoidFocal<T> {
    /// Creates the loss with its defaults: `γ = 2`, no `α`, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { alpha: None, gamma: None, ignored: None, reduction: Reduction::MeanByNonzero }
    }

    /// Sets `α` in [0, 1], the weight of the positive class; the negative one gets `1 - α`. It is not part of
    /// the divisor.
    #[must_use]
    pub const fn alpha(self, alpha: T) -> Self {
        Self { alpha: Some(alpha), ..self }
    }

    /// Sets `γ`, which says how much easy examples are played down. It is finite and not negative, and at 0
    /// the loss is the cross-entropy.
    #[must_use]
    pub const fn gamma(self, gamma: T) -> Self {
        Self { gamma: Some(gamma), ..self }
    }

    /// Gives logits with this label a weight of zero, such as the void pixels that are marked 255.
    #[doc(alias = "ignore_index")]
    #[must_use]
    pub const fn ignore_label(self, label: i64) -> Self {
        Self { ignored: Some(label), ..self }
    }
}

impl<T: Real> Formula<T> for SigmoidFocal<T> {
    const BINARY_LABELS: bool = true;

    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let (zero, one) = (x.constant(0.0), x.constant(1.0));
        let (below, small) = (x.less(zero), exp_nonpositive(-x.abs()));
        let (entropy, entropy_slope) = LogisticFromExp.evaluate(x, y, small);

        // 1 - pₜ as a sum of positive terms, so that it stays accurate when tiny.
        let scaled_miss = V::select(below, one - y, y).mul_add(small, V::select(below, y, one - y));
        let miss = scaled_miss / (one + small);
        let log_miss_slope =
            ((one - y - y) * (small / (scaled_miss * (one + small)))).zero_if(small.is_zero());

        let gamma = self.gamma.unwrap_or(T::from(2.0));
        let focus = if gamma == T::from(2.0) {
            miss * miss
        } else {
            exp_nonpositive(log(miss).at_most(zero).weighted(x.splat(gamma)))
        };
        let factor = match self.alpha {
            Some(alpha) => focus * y.mul_add(x.splat(alpha), (one - y) * x.splat(T::ONE - alpha)),
            None => focus,
        };
        let slope = entropy_slope + entropy.weighted(log_miss_slope * x.splat(gamma));
        // A factor of 0 cancels an infinite entropy, but not NaN.
        (entropy.at_most(x.splat(T::INFINITY).zero_if(factor.is_zero())) * factor, slope * factor)
    }
}

impl<T: Real> Compute<T> for SigmoidFocal<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        check_fraction("alpha", self.alpha.unwrap_or(T::ZERO))?;
        check_factors("gamma", self.gamma.as_slice())?;
        planned(Plan::elements(call, Takes::Numbers), |plan| {
            plan.ignored = self.ignored;
            plan.run_elements(*self, None, self.reduction, outputs)
        })
    }
}

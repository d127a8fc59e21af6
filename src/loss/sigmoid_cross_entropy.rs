//! Sigmoid cross-entropy.

use super::driver::Elementwise;
use super::{Call, Compute, Outputs, Reduced};
use crate::error::{Error, MAX_RANK, Result};
use crate::kernel::{Logistic, PlainLogistic};
use crate::math::Operand;
use crate::operand::{Broadcast, Expanded, Real, Reduction, check_factors, check_fraction};

/// Binary cross-entropy from logits: `l = q·y·softplus(-x) + (1 - y)·softplus(x)`, with one label
/// `y` in [0, 1] per logit `x`, and `q` the positive weight.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::SigmoidCrossEntropy};
/// let loss = SigmoidCrossEntropy::new().positive_weight(3.0);
/// let mut grad = [0.0; 2];
/// loss.forward_backward(&[0.0, 0.0], Labels::dense(&[1.0, 0.0]), Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [-0.75, 0.25]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "weighted_cross_entropy_with_logits", alias = "BCEWithLogitsLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SigmoidCrossEntropy<'a, T> {
    smoothing: T,
    positive_weight: T,
    positive_weights: Option<&'a [T]>,
    reduction: Reduction<T>,
}

loss_options!(SigmoidCrossEntropy<'a>);

impl<'a, T: Real> SigmoidCrossEntropy<'a, T> {
    /// No smoothing, a positive weight of 1, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self {
            smoothing: T::ZERO,
            positive_weight: T::ONE,
            positive_weights: None,
            reduction: Reduction::MeanByNonzero,
        }
    }

    /// Moves labels towards one half: `y·(1 - amount) + amount / 2`, for an amount in [0, 1].
    #[must_use]
    pub const fn label_smoothing(self, amount: T) -> Self {
        Self { smoothing: amount, ..self }
    }

    /// `q`, finite and not negative. Above 1 it favours recall. It is not part of the divisor.
    #[doc(alias = "pos_weight")]
    #[must_use]
    pub const fn positive_weight(self, weight: T) -> Self {
        Self { positive_weight: weight, positive_weights: None, ..self }
    }

    /// One [`positive_weight`](Self::positive_weight) for each class on the last axis.
    #[must_use]
    pub const fn positive_weights(self, weights: &'a [T]) -> Self {
        Self { positive_weights: Some(weights), ..self }
    }
}

impl<T: Real> Compute<T> for SigmoidCrossEntropy<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        check_fraction("label_smoothing", self.smoothing)?;
        let (shape, mut sizes) = (&call.logits.shape, [1; MAX_RANK]);
        let values = self.positive_weights.unwrap_or(core::slice::from_ref(&self.positive_weight));
        check_factors("positive_weight", values)?;
        if self.positive_weights.is_some() {
            Error::check_length(
                "positive_weights",
                values.len(),
                shape.split_last().map_or(1, |(_, last)| last),
            )?;
            if let Some(last) = sizes.get_mut(shape.sizes().len().wrapping_sub(1)) {
                *last = values.len();
            }
        }
        // By value, so that the bits do not depend on how a weight of 1 was given.
        if self.smoothing == T::ZERO && values.iter().all(|&weight| weight == T::ONE) {
            return Elementwise::new(PlainLogistic, call)?.run(self.reduction, outputs);
        }
        let extra =
            Broadcast::new(&sizes, shape).map(|layout| Expanded { values: Operand::each(values), layout });
        Elementwise {
            extra: extra.as_ref(),
            ..Elementwise::new(Logistic { smoothing: self.smoothing }, call)?
        }
        .run(self.reduction, outputs)
    }
}

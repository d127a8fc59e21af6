//! Sigmoid cross-entropy.

use super::driver::{Plan, Takes, planned};
use super::{Call, Compute, Reduced, Writes};
use crate::error::{Assured, Error, Result};
use crate::kernel::{Logistic, PlainLogistic};
use crate::operand::{
    Broadcast, Expanded, LAST_AXIS, Real, Reduction, Shape, Source, check_factors, check_fraction,
    no_such_axis, precompiled,
};

/// The usual loss for yes-or-no decisions, in binary and multi-label classification.
///
/// `l = q·y·softplus(-x) + (1 - y)·softplus(x)` for each logit `x` and label `y` in [0, 1], where `q` is the
/// positive weight.
///
/// Logits and labels have the same shape, and there is one loss for each element. This is TensorFlow's
/// `sigmoid_cross_entropy` and PyTorch's `BCEWithLogitsLoss`.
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
    ignored: Option<i64>,
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(SigmoidCrossEntropy<'a>);
axis_option!(SigmoidCrossEntropy<'a>);

impl<'a, T: Real> SigmoidCrossEntropy<'a, T> {
    /// Creates the loss with its defaults: no smoothing, a positive weight of 1, and the mean over the
    /// nonzero weights.
    pub const fn new() -> Self {
        Self {
            smoothing: T::ZERO,
            positive_weight: T::ONE,
            positive_weights: None,
            ignored: None,
            axis: LAST_AXIS,
            reduction: Reduction::MeanByNonzero,
        }
    }

    /// Moves labels towards one half: `y·(1 - amount) + amount / 2`, for an amount in [0, 1].
    #[must_use]
    pub const fn label_smoothing(self, amount: T) -> Self {
        Self { smoothing: amount, ..self }
    }

    /// Sets `q`, the weight of positive labels, which is finite and not negative. Above 1 it favours recall.
    /// It is not part of the divisor.
    #[doc(alias = "pos_weight")]
    #[must_use]
    pub const fn positive_weight(self, weight: T) -> Self {
        Self { positive_weight: weight, positive_weights: None, ..self }
    }

    /// Sets one [`positive_weight`](Self::positive_weight) for each class on the class [axis](Self::axis).
    #[must_use]
    pub const fn positive_weights(self, weights: &'a [T]) -> Self {
        Self { positive_weights: Some(weights), ..self }
    }

    /// Gives logits with this label a weight of zero, such as the void pixels that are marked 255.
    ///
    /// ```
    /// use losskit::{Labels, Loss, Weights, loss::SigmoidCrossEntropy};
    /// let loss = SigmoidCrossEntropy::new().ignore_label(255);
    /// let mean = loss.forward(&[0.0, 7.0], Labels::classes(&[1_u8, 255]), Weights::ONE)?;
    /// assert!((mean.value() - std::f32::consts::LN_2).abs() < 1e-6);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    #[doc(alias = "ignore_index")]
    #[must_use]
    pub const fn ignore_label(self, label: i64) -> Self {
        Self { ignored: Some(label), ..self }
    }
}

impl<T: Real> Compute<T> for SigmoidCrossEntropy<'_, T> {
    #[inline(always)]
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        precompiled!(
            fn run(loss: &SigmoidCrossEntropy<'_, T>, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> =
                SigmoidCrossEntropy::check_and_run
        );
        run(self, call, outputs)
    }
}

impl<T: Real> SigmoidCrossEntropy<'_, T> {
    #[inline(always)]
    fn check_and_run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        let (values, layout) = self.positive_weights_over(call)?;
        planned(Plan::elements(call, Takes::Numbers), |plan| {
            plan.ignored = self.ignored;
            // By value, so that the bits do not depend on how a weight of 1 was given.
            if self.smoothing == T::ZERO && values.iter().all(|&weight| weight == T::ONE) {
                return Self::run_plain(plan, self.reduction, outputs);
            }
            let extra = Expanded { source: &Source::native(values), layout };
            plan.run_elements(Logistic { smoothing: self.smoothing }, Some(&extra), self.reduction, outputs)
        })
    }

    /// Checks the options. Returns the positive weights, and how they lie over the logits.
    #[inline(never)]
    fn positive_weights_over(&self, call: &Call<'_, T>) -> Result<(&[T], Broadcast)> {
        check_fraction("label_smoothing", self.smoothing)?;
        let values = self.positive_weights.unwrap_or(core::slice::from_ref(&self.positive_weight));
        check_factors("positive_weight", values)?;
        let (wanted, flat) = (call.axis_or_own(self.axis), Broadcast::flat(call.shape.count(), false));
        let axis = match call.shape.axis(wanted) {
            None if wanted != LAST_AXIS => return Err(no_such_axis(wanted)),
            // A scalar is one class.
            axis => axis.unwrap_or(0),
        };
        if self.positive_weights.is_none() {
            return Ok((values, flat));
        }
        Error::check_length("positive_weights", values.len(), call.shape.size(axis))?;
        Ok((values, Broadcast::new(&Shape::vector(values.len()), axis, call.shape).assured_or(flat)))
    }

    /// The loss without options.
    #[inline(always)]
    pub(crate) fn run_plain(
        plan: &Plan<'_, T>,
        reduction: Reduction<T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        precompiled!(
            fn run(plan: &Plan<'_, T>, reduction: Reduction<T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> =
                |plan: &Plan<'_, T>, reduction, outputs| plan.run_elements(PlainLogistic, None, reduction, outputs)
        );
        run(plan, reduction, outputs)
    }
}

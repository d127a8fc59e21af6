//! The Huber loss.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::operand::{Real, Reduction, check_option};
use crate::simd::Lanes;

/// A regression loss that is squared for small errors and linear for large ones, so that outliers pull less.
///
/// With the error `e = x - y` of prediction `x` and label `y`, `l = e² / 2` where `|e| ≤ δ`, and
/// `δ·(|e| - δ / 2)` beyond. Predictions and labels have the same shape, and there is one loss for each
/// element.
///
/// PyTorch's `SmoothL1Loss` with a positive `beta` is this with `δ = beta`, under a weight of `1 / beta`.
///
/// The loss is from Huber (1964). It is TensorFlow's `huber_loss` and PyTorch's `HuberLoss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::Huber};
/// let (loss, mut grad) = (Huber::new().delta(2.0), [0.0; 2]);
/// let labels = Labels::dense(&[0.0, 0.0]);
/// let mean = loss.forward_backward(&[1.0, -5.0], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (4.25, [0.5, -1.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "huber_loss", alias = "HuberLoss", alias = "SmoothL1Loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Huber<T> {
    delta: T,
    reduction: Reduction<T>,
}

loss_options!(Huber);

impl<T: Real> Huber<T> {
    /// Creates the loss with its defaults: `δ = 1`, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { delta: T::ONE, reduction: Reduction::MeanByNonzero }
    }

    /// Sets `δ`, the error at which the loss turns linear. It is positive and finite.
    #[must_use]
    pub const fn delta(self, delta: T) -> Self {
        Self { delta, ..self }
    }
}

impl<T: Real> Formula<T> for Huber<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let error = x - y;
        // One product serves both branches, so a large error is never squared.
        let slope = error.at_least(x.splat(-self.delta)).at_most(x.splat(self.delta));
        (slope * slope.mul_add(x.constant(-0.5), error), slope)
    }
}

impl<T: Real> Compute<T> for Huber<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        check_option(
            "delta",
            self.delta,
            self.delta > T::ZERO && self.delta.is_finite(),
            "a positive, finite number",
        )?;
        call.run_elementwise(*self, self.reduction, outputs)
    }
}

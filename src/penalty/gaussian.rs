//! The negative log-likelihood of a Normal of fixed width.

use crate::density::HALF_LOG_TAU;
use crate::error::Result;
use crate::kernel::Formula;
use crate::loss::{Call, Compute, Reduced, Writes, loss_options};
use crate::math::log;
use crate::operand::{Real, Reduction, check_option};
use crate::simd::Lanes;

/// InfoGAN's penalty on a continuous code: how unlikely a label is under a Normal of fixed scale.
///
/// `l = ((x - y) / scale)² / 2 + log(scale · √(2π))` for each predicted mean `x` and label `y`.
///
/// Predictions and labels have the same shape, and there is one loss for each element. For a predicted
/// variance, use [`GaussianVarianceNll`](crate::loss::GaussianVarianceNll).
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, penalty::GaussianNll};
/// let mut grad = [0.0_f32];
/// let code = Labels::dense(&[1.0]);
/// let loss = GaussianNll::new().forward_backward(&[3.0], code, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert!((loss.value() - 2.918_938_5).abs() < 1e-6);
/// assert_eq!(grad, [2.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GaussianNll<T> {
    scale: T,
    reduction: Reduction<T>,
}

loss_options!(GaussianNll);

impl<T: Real> GaussianNll<T> {
    /// Creates the loss with its defaults: a scale of 1, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { scale: T::ONE, reduction: Reduction::MeanByNonzero }
    }

    /// Sets the standard deviation, which is positive and finite.
    #[must_use]
    pub const fn scale(self, scale: T) -> Self {
        Self { scale, ..self }
    }
}

#[derive(Clone, Copy)]
struct Bell<T> {
    scale: T,
    log_normalizer: T,
}

impl<T: Real> Formula<T> for Bell<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let scale = x.splat(self.scale);
        let z = (x - y) / scale;
        ((z * x.constant(0.5)).mul_add(z, x.splat(self.log_normalizer)), z / scale)
    }
}

impl<T: Real> Compute<T> for GaussianNll<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        let scale = self.scale;
        check_option("scale", scale, scale > T::ZERO && scale.is_finite(), "a positive, finite number")?;
        let log_normalizer = log(scale) + T::nearest(HALF_LOG_TAU);
        call.run_elementwise(Bell { scale, log_normalizer }, self.reduction, outputs)
    }
}

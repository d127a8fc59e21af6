//! The Poisson loss from log rates.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::math::{exp, log, log1p};
use crate::operand::{Real, Reduction};
use crate::simd::Lanes;

/// The loss of a model that predicts the logarithm of how often something happens.
///
/// `l = eˣ - y·x` for each log rate `x` and count `y`: the negative log-likelihood of a Poisson
/// distribution without its constant, `log y!`.
///
/// Predictions and labels have the same shape, and there is one loss for each element. This is TensorFlow's
/// `nn.log_poisson_loss` and PyTorch's `PoissonNLLLoss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::LogPoisson};
/// let (loss, mut grad) = (LogPoisson::new(), [0.0; 2]);
/// let labels = Labels::dense(&[3.0, 0.0]);
/// let mean = loss.forward_backward(&[0.0, 0.0], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (1.0, [-1.0, 0.5]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "log_poisson_loss", alias = "PoissonNLLLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogPoisson<T> {
    full: bool,
    reduction: Reduction<T>,
}

loss_options!(LogPoisson);

impl<T: Real> LogPoisson<T> {
    /// Creates the loss with its defaults: no constant term, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { full: false, reduction: Reduction::MeanByNonzero }
    }

    /// Adds Stirling's approximation of `log y!`, `y·log y - y + log(2πy) / 2`, where `y > 1`. A
    /// negative count then gives NaN.
    #[doc(alias = "compute_full_loss")]
    #[must_use]
    pub const fn full(self, full: bool) -> Self {
        Self { full, ..self }
    }
}

impl<T: Real> Formula<T> for LogPoisson<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let rate = exp(x);
        // Where the rate is infinite the other terms must not be, or they would cancel it to NaN.
        let (x, surplus) = (x.at_most(x.splat(T::EXP_MAX)), rate - y);
        let partial = rate - x.weighted(y);
        if !self.full {
            return (partial, surplus);
        }

        // For a large count, y·x and y·log y cancel; the log of rate / y has their difference.
        let (log_count, relative, half) = (log(y), surplus / y, x.constant(0.5));
        let log_ratio = V::select(relative.abs().less(half), log1p(relative), x - log_count);
        let spread = (log_count + x.splat(T::nearest(LOG_TAU))) * half;
        let full = (-y).mul_add(log_ratio, surplus) + spread;
        let in_unit = y.equal(y.at_least(x.constant(0.0)).at_most(x.constant(1.0)));
        (V::select(in_unit, partial, full), surplus)
    }
}

impl<T: Real> Compute<T> for LogPoisson<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        call.run_elementwise(*self, self.reduction, outputs)
    }
}

/// `log 2π`.
pub(super) const LOG_TAU: f64 = 1.837_877_066_409_345_6;

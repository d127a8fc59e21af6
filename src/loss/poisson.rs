//! The Poisson loss from rates.

use super::driver::{Domain, Plan, Takes, planned};
use super::log_poisson::LOG_TAU;
use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::math::{log, log1p};
use crate::operand::{Real, Reduction, check_factors};
use crate::simd::Lanes;

/// The loss of a model that predicts how often something happens.
///
/// `l = x - y·log(x + ε)` for each rate `x` and count `y`. A negative rate is an error. For log rates, use
/// [`LogPoisson`](super::LogPoisson).
///
/// Predictions and labels have the same shape, and there is one loss for each element. This is PyTorch's
/// `PoissonNLLLoss` with `log_input=False`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::Poisson};
/// let (loss, mut grad) = (Poisson::new().epsilon(0.0), [0.0_f32; 2]);
/// let labels = Labels::dense(&[3.0, 0.0]);
/// let mean = loss.forward_backward(&[1.0, 0.0], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (0.5, [-1.0, 0.5]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "PoissonNLLLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Poisson<T> {
    epsilon: Option<T>,
    full: bool,
    reduction: Reduction<T>,
}

loss_options!(Poisson);

impl<T: Real> Poisson<T> {
    /// Creates the loss with its defaults: `ε = 1e-8`, no constant term, and the mean over the nonzero
    /// weights.
    pub const fn new() -> Self {
        Self { epsilon: None, full: false, reduction: Reduction::MeanByNonzero }
    }

    /// Sets `ε`, which keeps the logarithm finite. It is finite and not negative.
    #[must_use]
    pub const fn epsilon(self, epsilon: T) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }

    /// Adds Stirling's approximation of `log y!`, as [`LogPoisson::full`](super::LogPoisson::full) does.
    #[must_use]
    pub const fn full(self, full: bool) -> Self {
        Self { full, ..self }
    }
}

impl<T: Real> Formula<T> for Poisson<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let (zero, one, half) = (x.constant(0.0), x.constant(1.0), x.constant(0.5));
        let epsilon = x.splat(self.epsilon.unwrap_or(T::nearest(1e-8)));
        let rate = x + epsilon;
        let log_rate = log(rate.at_most(x.splat(T::MAX)));
        let partial = x - log_rate.weighted(y);
        let surplus = x - y + epsilon;
        // Near the count, `1 - y / rate` would cancel. With neither rate nor count it is 1.
        let is_close = surplus.abs().less(rate);
        let slope =
            V::select(is_close, surplus / rate, one - y / V::select((rate + y.abs()).is_zero(), one, rate));
        if !self.full {
            return (partial, slope);
        }
        // For a large count, y·log x and y·log y cancel; the log of rate / y has their difference.
        let (log_count, relative) = (log(y), surplus / y);
        let log_ratio = V::select(relative.abs().less(half), log1p(relative), log_rate - log_count);
        let full = (-y).mul_add(log_ratio, x - y) + (log_count + x.splat(T::nearest(LOG_TAU))) * half;
        (V::select(y.equal(y.at_least(zero).at_most(one)), partial, full), slope)
    }
}

impl<T: Real> Compute<T> for Poisson<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        check_factors("epsilon", self.epsilon.as_slice())?;
        planned(Plan::elements(call, Takes::Numbers), |plan| {
            plan.run_within(*self, None, (call.logits, Domain::Rates), self.reduction, outputs)
        })
    }
}

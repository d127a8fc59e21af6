//! The Gaussian likelihood with a predicted variance.

use super::driver::{Domain, Plan, Takes, planned};
use super::joint::{Joint, JointLoss};
use super::log_poisson::LOG_TAU;
use super::{Call, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::math::log;
use crate::operand::{Real, Reduction, Source, check_normal};
use crate::simd::Lanes;

/// The regression loss of a model that also predicts how sure it is.
///
/// `l = (log v + (x - y)² / v) / 2` for the inputs `[mean x, variance]` and the label `y`, with
/// `v = max(variance, ε)`. All three have the same shape, and there is one loss for each element.
///
/// A negative variance is an error. One below `ε` has a gradient of 0.
///
/// This is PyTorch's `GaussianNLLLoss`, except for that gradient.
///
/// ```
/// use losskit::{Grad, JointLoss, Labels, Weights, loss::GaussianVarianceNll};
/// let (mut mean, mut variance) = ([0.0_f32], [0.0]);
/// let grads = [Grad::overwrite(&mut mean), Grad::overwrite(&mut variance)];
/// let loss = GaussianVarianceNll::new().forward_backward([&[3.0], &[1.0]], Labels::dense(&[1.0]), Weights::ONE, grads)?;
/// assert_eq!((loss.value(), mean, variance), (2.0, [2.0], [-1.5]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "GaussianNLLLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GaussianVarianceNll<T> {
    epsilon: Option<T>,
    full: bool,
    reduction: Reduction<T>,
}

reduction_option!(GaussianVarianceNll);

impl<T: Real> GaussianVarianceNll<T> {
    /// Creates the loss with its defaults: `ε = 1e-6`, no constant term, and the mean over the nonzero
    /// weights.
    pub const fn new() -> Self {
        Self { epsilon: None, full: false, reduction: Reduction::MeanByNonzero }
    }

    /// Sets the least variance `ε`, which is positive, finite and not subnormal.
    #[must_use]
    pub const fn epsilon(self, epsilon: T) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }

    /// Adds the constant, `log(2π) / 2`.
    #[must_use]
    pub const fn full(self, full: bool) -> Self {
        Self { full, ..self }
    }
}

#[derive(Clone, Copy)]
struct Gaussian<T> {
    epsilon: T,
    constant: T,
    is_for_variance: bool,
}

impl<T: Real> Formula<T> for Gaussian<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, given: V) -> (V, V) {
        let (epsilon, half) = (x.splat(self.epsilon), x.constant(0.5));
        let (variance, error) = (given.at_least(epsilon), x - y);
        // Dividing first keeps the square of a large error in range.
        let pull = error / variance;
        let half_square = pull * half * error;
        let slope = if self.is_for_variance {
            ((half - half_square) / variance).zero_if(given.less(epsilon))
        } else {
            pull
        };
        ((log(variance) + x.splat(self.constant)).mul_add(half, half_square), slope)
    }
}

impl<T: Real> JointLoss<T, 2> for GaussianVarianceNll<T> {}

impl<T: Real> Joint<T, 2> for GaussianVarianceNll<T> {
    const NAMES: [&'static str; 2] = ["mean", "variance"];

    fn run(
        &self,
        call: &Call<'_, T>,
        [_, variance]: [&Source<'_, T>; 2],
        wanted: usize,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        let epsilon = self.epsilon.unwrap_or(T::nearest(1e-6));
        check_normal("epsilon", epsilon)?;
        let formula = Gaussian {
            epsilon,
            constant: T::nearest(LOG_TAU).only_if(self.full),
            is_for_variance: wanted == 1,
        };
        planned(Plan::elements(call, Takes::Numbers), |plan| {
            plan.run_within(formula, Some(variance), (variance, Domain::Variances), self.reduction, outputs)
        })
    }
}

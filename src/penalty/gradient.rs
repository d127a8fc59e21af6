//! The Wasserstein gradient penalty.

use super::norm::rescaling;
use crate::error::{Error, Result};
use crate::loss::driver::{Plan, Takes, check_empty_rows, planned};
use crate::loss::{Call, Compute, Reduced, Writes, loss_options};
use crate::operand::{Geometry, Real, Reduction, Shape, check_factors, check_option};
use crate::rows::{Class, Row, RowFormula, inlined};
use crate::simd::Lanes;

/// The penalty of WGAN-GP, which keeps a critic smooth.
///
/// `l = (√(Σ g² + epsilon) / target - 1)²`, with one loss per example.
///
/// The input `g` is the gradient of the critic's score with respect to its input, usually at the
/// points that [`interpolate`](super::interpolate) gives. The sum spans every axis but the first.
/// Takes [`Labels::NONE`](crate::Labels::NONE). Where the norm is 0, the gradient is 0.
///
/// The penalty is from Gulrajani et al. (2017). It is TF-GAN's `wasserstein_gradient_penalty`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, penalty::GradientPenalty};
/// let slopes = View::matrix(&[[0.0, 0.0], [0.0, -4.0]]);
/// let mut grad = [0.0; 4];
/// let penalty = GradientPenalty::new().epsilon(0.0);
/// let mean = penalty.forward_backward(slopes, Labels::NONE, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (5.0, [0.0, 0.0, 0.0, -3.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "wasserstein_gradient_penalty")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GradientPenalty<T> {
    /// `None` for the default, which a generic `const fn` cannot write.
    epsilon: Option<T>,
    target: T,
    one_sided: bool,
    reduction: Reduction<T>,
}

loss_options!(GradientPenalty);

impl<T: Real> GradientPenalty<T> {
    /// Creates the penalty with its defaults: two-sided, with epsilon `1e-10`, target 1 and the mean over the
    /// nonzero weights.
    pub const fn new() -> Self {
        Self { epsilon: None, target: T::ONE, one_sided: false, reduction: Reduction::MeanByNonzero }
    }

    /// Sets what is added under the square root, which is finite and not negative.
    #[must_use]
    pub const fn epsilon(self, epsilon: T) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }

    /// Sets the norm that costs nothing, which is positive and finite.
    #[must_use]
    pub const fn target(self, target: T) -> Self {
        Self { target, ..self }
    }

    /// Whether norms below the target cost nothing either.
    #[must_use]
    pub const fn one_sided(self, one_sided: bool) -> Self {
        Self { one_sided, ..self }
    }
}

impl<T: Real> Compute<T> for GradientPenalty<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        planned(self.plan(call), |plan| plan.run_rows(self, self.reduction, outputs))
    }
}

impl<T: Real> GradientPenalty<T> {
    #[inline(never)]
    fn plan<'a>(&self, call: &'a Call<'a, T>) -> Result<Plan<'a, T>> {
        check_factors("epsilon", self.epsilon.as_slice())?;
        check_option(
            "target",
            self.target,
            self.target > T::ZERO && self.target.is_finite(),
            "a positive, finite number",
        )?;
        let (batch, width) = split_batch("gradients", call.shape)?;
        check_empty_rows("gradients", call.shape, batch)?;
        Plan::new(call, Geometry::matrix(batch, width), &Shape::vector(batch), None, Takes::Nothing)
    }
}

impl<T: Real> RowFormula<T> for GradientPenalty<T> {
    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let factor = row.factor();
        let (one, epsilon) = (factor.constant(1.0), factor.splat(self.epsilon.unwrap_or(T::nearest(1e-10))));
        // Squares that overflow or underflow are summed a second time, rescaled.
        let (mut scale, mut is_rescaled) = (one, false);
        let root = loop {
            let each = row.spread(scale);
            let [squares] = inlined!(row.sums(|class| [(class.logit() * each) * (class.logit() * each)]));
            let squares = squares + epsilon * scale * scale;
            if is_rescaled || !R::Stat::any(one.constant(0.0).less((rescaling(squares) - one).abs())) {
                break squares.sqrt();
            }
            (scale, is_rescaled) = (rescaling(squares), true);
        };
        let (target, floor) =
            (one.splat(self.target), one.splat(if self.one_sided { T::ZERO } else { -T::INFINITY }));
        let deviation = ((root / scale - target) / target).at_least(floor);
        // The direction comes first, since its product with the slope could overflow on the way.
        let (scale, inverse) = (row.spread(scale), row.spread((one / root).zero_if(root.is_zero())));
        let slope = row.spread(deviation * (factor + factor) / target);
        inlined!(row.write(|class| class.logit() * scale * inverse * slope));
        deviation * deviation
    }
}

/// The number of examples, and of elements in each.
pub(super) fn split_batch(name: &'static str, shape: &Shape) -> Result<(usize, usize)> {
    match shape.sizes().split_first() {
        Some((&batch, others)) => Ok((batch, others.iter().product())),
        None => Err(Error::shape(name, &[], "a first axis of examples", None)),
    }
}

//! The least-squares GAN loss.

use super::scores::{check_finite, check_same_shape, run_both};
use super::{Adversarial, ReducedPair, Scores};
use crate::error::Result;
use crate::kernel::Formula;
use crate::operand::{Real, Reduction};
use crate::simd::Lanes;

/// A GAN loss whose gradient does not vanish for samples far from the decision boundary.
///
/// The discriminator minimises `(r - real_label)² / 2` plus `(g - fake_label)² / 2`, and the
/// generator `(g - real_label)² / 2`. Real and generated scores have the same shape.
///
/// The loss is from Mao et al. (2017).
///
/// ```
/// use losskit::adversarial::{Adversarial, LeastSquares, Scores};
/// let loss = LeastSquares::new().real_label(2.0).fake_label(-1.0);
/// assert_eq!(loss.discriminator(Scores::new(&[1.0]), Scores::new(&[1.0]))?.value(), 0.5 + 2.0);
/// assert_eq!(loss.generator(None, Scores::new(&[1.0]))?.value(), 0.5);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "least_squares_discriminator_loss", alias = "least_squares_generator_loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LeastSquares<T> {
    real_label: T,
    fake_label: T,
    reduction: Reduction<T>,
}

adversarial_options!(LeastSquares);

impl<T: Real> LeastSquares<T> {
    /// Creates the loss with its defaults: labels of 1 and 0, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { real_label: T::ONE, fake_label: T::ZERO, reduction: Reduction::MeanByNonzero }
    }

    /// The finite score that real data should get, and that the generator aims for.
    #[must_use]
    pub const fn real_label(self, real_label: T) -> Self {
        Self { real_label, ..self }
    }

    /// The finite score that generated data should get.
    #[must_use]
    pub const fn fake_label(self, fake_label: T) -> Self {
        Self { fake_label, ..self }
    }

    fn check(&self) -> Result<()> {
        check_finite("real_label", self.real_label)?;
        check_finite("fake_label", self.fake_label)
    }
}

impl<T: Real> Adversarial<T> for LeastSquares<T> {
    fn discriminator(&self, mut real: Scores<'_, T>, mut generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        self.check()?;
        check_same_shape(&real, &generated)?;
        let formulas = [HalfSquare(self.real_label), HalfSquare(self.fake_label)];
        run_both(&mut real, &mut generated, formulas, self.reduction)
    }

    fn generator(&self, _: Option<Scores<'_, T>>, mut generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        self.check()?;
        generated.run_alone(HalfSquare(self.real_label), self.reduction)
    }
}

/// `(x - label)² / 2`.
#[derive(Clone, Copy)]
struct HalfSquare<T>(T);

impl<T: Real> Formula<T> for HalfSquare<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, _: V, _: V) -> (V, V) {
        let error = x - x.splat(self.0);
        (error * x.constant(0.5) * error, error)
    }
}

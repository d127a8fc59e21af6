//! The Wasserstein loss and its hinged form.

use super::scores::{check_finite, check_same_shape, run_both};
use super::{Adversarial, ReducedPair, Scores};
use crate::error::Result;
use crate::kernel::Formula;
use crate::operand::{Real, Reduction};
use crate::simd::Lanes;

adversarial_options!(Wasserstein, Hinge);

/// The GAN loss for a critic that is kept smooth, by a gradient penalty or by clamping its weights.
///
/// The discriminator minimises `-r` plus `g`, and the generator `-g`. Real and generated scores
/// have the same shape.
///
/// The loss is from Arjovsky et al. (2017).
///
/// ```
/// use losskit::adversarial::{Adversarial, Scores, Wasserstein};
/// let (real, generated) = ([3.0, 5.0], [1.0, 2.0]);
/// let loss = Wasserstein::new();
/// assert_eq!(loss.discriminator(Scores::new(&real), Scores::new(&generated))?.value(), -2.5);
/// assert_eq!(loss.generator(None, Scores::new(&generated))?.value(), -1.5);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "wasserstein_discriminator_loss", alias = "wasserstein_generator_loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wasserstein<T> {
    reduction: Reduction<T>,
}

impl<T: Real> Wasserstein<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Adversarial<T> for Wasserstein<T> {
    fn discriminator(&self, mut real: Scores<'_, T>, mut generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        check_same_shape(&real, &generated)?;
        run_both(&mut real, &mut generated, [Signed(-T::ONE), Signed(T::ONE)], self.reduction)
    }

    fn generator(&self, _: Option<Scores<'_, T>>, mut generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        generated.run_alone(Signed(-T::ONE), self.reduction)
    }
}

/// A GAN loss in which the discriminator stops learning from samples that it gets right by a margin.
///
/// The discriminator minimises `max(0, real_hinge - r)` plus `max(0, generated_hinge + g)`, and the
/// generator `-g`. The gradient at a kink is 0. Real and generated scores have the same shape.
///
/// This is TF-GAN's `wasserstein_hinge_discriminator_loss`, with the generator of [`Wasserstein`].
///
/// ```
/// use losskit::adversarial::{Adversarial, Hinge, Scores};
/// let loss = Hinge::new().real_hinge(2.0).generated_hinge(0.5);
/// assert_eq!(loss.discriminator(Scores::new(&[1.0, 3.0]), Scores::new(&[-1.0, 0.0]))?.value(), 0.75);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "wasserstein_hinge_discriminator_loss", alias = "wasserstein_hinge_generator_loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hinge<T> {
    real_hinge: T,
    generated_hinge: T,
    reduction: Reduction<T>,
}

impl<T: Real> Hinge<T> {
    /// Creates the loss with its defaults: both hinges at 1, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { real_hinge: T::ONE, generated_hinge: T::ONE, reduction: Reduction::MeanByNonzero }
    }

    /// Real scores above this finite number cost nothing.
    #[must_use]
    pub const fn real_hinge(self, real_hinge: T) -> Self {
        Self { real_hinge, ..self }
    }

    /// Generated scores below minus this finite number cost nothing.
    #[must_use]
    pub const fn generated_hinge(self, generated_hinge: T) -> Self {
        Self { generated_hinge, ..self }
    }

    fn check(&self) -> Result<()> {
        check_finite("real_hinge", self.real_hinge)?;
        check_finite("generated_hinge", self.generated_hinge)
    }
}

impl<T: Real> Adversarial<T> for Hinge<T> {
    fn discriminator(&self, mut real: Scores<'_, T>, mut generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        self.check()?;
        check_same_shape(&real, &generated)?;
        let formulas = [
            Margin { sign: -T::ONE, hinge: self.real_hinge },
            Margin { sign: T::ONE, hinge: self.generated_hinge },
        ];
        run_both(&mut real, &mut generated, formulas, self.reduction)
    }

    fn generator(&self, _: Option<Scores<'_, T>>, generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        self.check()?;
        Wasserstein { reduction: self.reduction }.generator(None, generated)
    }
}

/// `sign · x`.
#[derive(Clone, Copy)]
struct Signed<T>(T);

impl<T: Real> Formula<T> for Signed<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, _: V, _: V) -> (V, V) {
        (x * x.splat(self.0), x.splat(self.0))
    }
}

/// `max(0, hinge + sign · x)`.
#[derive(Clone, Copy)]
struct Margin<T> {
    sign: T,
    hinge: T,
}

impl<T: Real> Formula<T> for Margin<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, _: V, _: V) -> (V, V) {
        let (zero, sign) = (x.constant(0.0), x.splat(self.sign));
        let loss = x.mul_add(sign, x.splat(self.hinge)).at_least(zero);
        // Where the loss is not positive it is 0 or NaN, and so is the slope.
        (loss, V::select(zero.less(loss), sign, loss))
    }
}

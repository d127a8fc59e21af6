//! The original GAN loss and its non-saturating form, which share a discriminator loss.

use super::scores::run_both;
use super::{Adversarial, ReducedPair, Scores};
use crate::error::Result;
use crate::kernel::{Formula, Logistic};
use crate::operand::{Real, Reduction, check_fraction};
use crate::simd::Lanes;

macro_rules! sigmoid_loss {
    ($(#[$doc:meta])* $name:ident, $generator:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name<T> {
            /// `None` for the default, which a generic `const fn` cannot make.
            smoothing: Option<T>,
            generator_smoothing: T,
            reduction: Reduction<T>,
        }

        adversarial_options!($name);

        impl<T: Real> $name<T> {
            /// Creates the loss with its defaults: smoothing of 0.25 for the discriminator and none for the
            /// generator, and the mean over the nonzero weights.
            pub const fn new() -> Self {
                Self { smoothing: None, generator_smoothing: T::ZERO, reduction: Reduction::MeanByNonzero }
            }

            /// Makes the discriminator's real label `1 - amount / 2`, for an amount in [0, 1]. The
            /// generated label stays 0.
            #[must_use]
            pub const fn label_smoothing(self, amount: T) -> Self {
                Self { smoothing: Some(amount), ..self }
            }

            /// Makes the real label in the generator's loss `1 - amount / 2`, for an amount in [0, 1].
            #[must_use]
            pub const fn generator_label_smoothing(self, amount: T) -> Self {
                Self { generator_smoothing: amount, ..self }
            }

            /// The discriminator's smoothing, if both options are valid.
            fn checked_smoothing(&self) -> Result<T> {
                let smoothing = self.smoothing.unwrap_or(T::from(0.25));
                check_fraction("label_smoothing", smoothing)?;
                check_fraction("generator_label_smoothing", self.generator_smoothing).map(|()| smoothing)
            }
        }

        impl<T: Real> Adversarial<T> for $name<T> {
            fn discriminator(
                &self,
                mut real: Scores<'_, T>,
                mut generated: Scores<'_, T>,
            ) -> Result<ReducedPair<T>> {
                let formulas = [Verdict::real(self.checked_smoothing()?), Verdict::fake()];
                run_both(&mut real, &mut generated, formulas, self.reduction)
            }

            fn generator(&self, _: Option<Scores<'_, T>>, mut generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
                self.checked_smoothing()?;
                generated.run_alone($generator(self.generator_smoothing), self.reduction)
            }
        }
    };
}

sigmoid_loss! {
    /// The original GAN loss, in which the generator maximises what the discriminator minimises.
    ///
    /// With `H(x, y)` the sigmoid cross-entropy of logit `x` and `y` the smoothed real label, the
    /// discriminator minimises `H(r, y)` plus `H(g, 0)`. The generator minimises
    /// `-H(g, 0) - H(1, y)`, whose constant is TF-GAN's. The two sides may differ in shape.
    ///
    /// The loss is from Goodfellow et al. (2014).
    ///
    /// ```
    /// use losskit::Grad;
    /// use losskit::adversarial::{Adversarial, Minimax, Scores};
    /// let mut grad = [0.0];
    /// Minimax::new().discriminator(Scores::new(&[0.0]).grad(Grad::overwrite(&mut grad)), Scores::new(&[0.0]))?;
    /// assert_eq!(grad, [0.5 - 0.875]);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    #[doc(alias = "minimax_discriminator_loss", alias = "minimax_generator_loss")]
    Minimax, Verdict::opposed
}

sigmoid_loss! {
    /// The non-saturating GAN loss, whose generator has the largest gradient when it is losing.
    ///
    /// The discriminator is that of [`Minimax`], and the generator minimises `H(g, y)`. The loss is from
    /// Goodfellow et al. (2014).
    ///
    /// ```
    /// use losskit::Grad;
    /// use losskit::adversarial::{Adversarial, Modified, Scores};
    /// let mut grad = [0.0_f32];
    /// let loss = Modified::new().generator(None, Scores::new(&[-50.0]).grad(Grad::overwrite(&mut grad)))?;
    /// assert_eq!((loss.value(), grad), (50.0, [-1.0]));
    /// # Ok::<(), losskit::Error>(())
    /// ```
    #[doc(alias = "modified_discriminator_loss", alias = "modified_generator_loss", alias = "NonSaturating")]
    Modified, Verdict::real
}

/// `sign · (H(x - centre, label) + constant)`: every sigmoid term, so that one loop serves them all.
#[derive(Clone, Copy)]
pub(super) struct Verdict<T> {
    logistic: Logistic<T>,
    label: T,
    centre: T,
    sign: T,
    constant: T,
}

impl<T: Real> Verdict<T> {
    pub(super) fn real(smoothing: T) -> Self {
        Self {
            logistic: Logistic { smoothing },
            label: T::ONE,
            centre: T::ZERO,
            sign: T::ONE,
            constant: T::ZERO,
        }
    }

    pub(super) fn fake() -> Self {
        Self { label: T::ZERO, ..Self::real(T::ZERO) }
    }

    /// Minus the discriminator's loss when every real logit is 1.
    fn opposed(smoothing: T) -> Self {
        let (constant, _) = Logistic { smoothing }.evaluate(T::ONE, T::ONE, T::ONE);
        Self { sign: -T::ONE, constant, ..Self::fake() }
    }

    pub(super) fn relative_to(self, centre: T) -> Self {
        Self { centre, ..self }
    }
}

impl<T: Real> Formula<T> for Verdict<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, _: V, _: V) -> (V, V) {
        let (loss, slope) =
            self.logistic.evaluate(x - x.splat(self.centre), x.splat(self.label), x.constant(1.0));
        ((loss + x.splat(self.constant)) * x.splat(self.sign), slope * x.splat(self.sign))
    }
}

//! The classification loss of an auxiliary classifier GAN.

use super::scores::of_generated;
use super::{Adversarial, ReducedPair, Scores};
use crate::error::Result;
use crate::loss::SoftmaxCrossEntropy;
use crate::operand::{Labels, Real, Reduction, check_fraction};

/// The auxiliary loss of a class-conditional GAN, which makes generated data show its class.
///
/// It is the softmax cross-entropy of the discriminator's class logits, `[.., classes]`, with one loss and
/// one weight per row. The discriminator minimises it on real plus generated data, against the same labels;
/// the generator on generated data. It is added to another adversarial loss.
///
/// The loss is from Odena et al. (2017). It is TF-GAN's `acgan_discriminator_loss` and
/// `acgan_generator_loss`.
///
/// ```
/// use losskit::adversarial::{Acgan, Adversarial, Scores};
/// use losskit::{Grad, Labels, View};
/// let (logits, mut grad) = (View::matrix(&[[1.0, 1.0]]), [0.0; 2]);
/// let loss = Acgan::new(Labels::classes(&[1])).label_smoothing(0.5);
/// loss.discriminator(Scores::new(logits).grad(Grad::overwrite(&mut grad)), Scores::new(logits))?;
/// assert_eq!(grad, [0.25, -0.25]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "acgan_discriminator_loss", alias = "acgan_generator_loss")]
#[derive(Clone, Copy, Debug)]
pub struct Acgan<'a, T> {
    labels: Labels<'a, T>,
    smoothing: T,
    loss: SoftmaxCrossEntropy<'a, T>,
}

impl<'a, T: Real> Acgan<'a, T> {
    /// Creates the loss for a batch with these class ids or dense labels, with no smoothing, and the mean
    /// over the nonzero weights.
    pub const fn new(labels: Labels<'a, T>) -> Self {
        Self { labels, smoothing: T::ZERO, loss: SoftmaxCrossEntropy::new() }
    }

    /// Moves the labels of the real term alone towards uniform, by an amount in [0, 1].
    #[must_use]
    pub const fn label_smoothing(self, amount: T) -> Self {
        Self { smoothing: amount, ..self }
    }

    /// Sets how the weighted losses of each term become one number.
    #[must_use]
    pub const fn reduction(self, reduction: Reduction<T>) -> Self {
        Self { loss: self.loss.reduction(reduction), ..self }
    }
}

impl<T: Real> Adversarial<T> for Acgan<'_, T> {
    fn discriminator(&self, mut real: Scores<'_, T>, mut generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        let smoothed = self.loss.label_smoothing(self.smoothing);
        ReducedPair::of_losses(
            (&mut real, &smoothed, &self.labels),
            (&mut generated, &self.loss, &self.labels),
        )
    }

    fn generator(&self, _: Option<Scores<'_, T>>, mut generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        check_fraction("label_smoothing", self.smoothing)?;
        generated.run_loss(&self.loss, &self.labels).map(ReducedPair::generated_only).map_err(of_generated)
    }
}

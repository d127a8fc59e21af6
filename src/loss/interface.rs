//! The trait that every loss is used through.

use super::{Outputs, Reduced};
use crate::error::Result;
use crate::operand::{Grad, Labels, Logits, Real, Weights};

/// The operands of one call, borrowed because a copy in each layer would fill a small stack.
pub(crate) struct Call<'a, T> {
    pub(crate) logits: &'a Logits<'a, T>,
    pub(crate) labels: &'a Labels<'a, T>,
    pub(crate) weights: &'a Weights<'a, T>,
}

/// What a loss implements: check the options, then hand its terms to a driver.
pub(crate) trait Compute<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>>;

    /// Whether logits of this rank may be cut into matrices of some rows of their last axis.
    fn takes_rows_alone(&self, _rank: usize) -> bool {
        true
    }
}

/// A loss with its gradient. Sealed; `dyn Loss` works through [`compute`](Self::compute), or
/// behind a `Box`.
///
/// Every method checks shapes, options and labels first, and on an error writes nothing.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::SigmoidCrossEntropy};
/// let (loss, labels) = (SigmoidCrossEntropy::new(), Labels::dense(&[1.0, 0.0]));
/// let mean = loss.forward(&[0.0, 0.0], labels, Weights::ONE)?.value();
///
/// let mut each = [0.0; 2];
/// loss.unreduced(&[0.0, 0.0], labels, Weights::ONE, &mut each)?;
/// assert_eq!(each, [mean, mean]);
///
/// let mut grad = [0.0; 2];
/// loss.forward_backward(&[0.0, 0.0], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [-0.25, 0.25]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[expect(private_bounds, reason = "a private supertrait seals the trait and hides its methods")]
pub trait Loss<T: Real>: Compute<T> {
    /// The reduced loss, and in the same call whatever `outputs` asks for.
    ///
    /// # Errors
    /// If a shape, length, label or option is wrong.
    fn compute(
        &self,
        logits: Logits<'_, T>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        mut outputs: Outputs<'_, T>,
    ) -> Result<Reduced<T>> {
        self.run(&Call { logits: &logits, labels: &labels, weights: &weights }, &mut outputs)
    }

    /// The reduced loss.
    ///
    /// # Errors
    /// If a shape, label or option is wrong.
    fn forward<'a>(
        &self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<Reduced<T>>
    where
        Self: Sized,
    {
        self.run(&Call { logits: &logits.into(), labels: &labels, weights: &weights }, &mut Outputs::new())
    }

    /// The reduced loss and, fused with it, its gradient with respect to the logits.
    ///
    /// # Errors
    /// If a shape, length, label or option is wrong.
    fn forward_backward<'a>(
        &self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        grad: Grad<'_, T>,
    ) -> Result<Reduced<T>>
    where
        Self: Sized,
    {
        self.run(
            &Call { logits: &logits.into(), labels: &labels, weights: &weights },
            &mut Outputs::new().grad(grad),
        )
    }

    /// Writes each weighted loss `wᵢ·lᵢ` to `losses`: TensorFlow's reduction `NONE`. The reduced
    /// loss is returned too. For gradients, see [`Outputs::upstream`].
    ///
    /// # Errors
    /// If a shape, length, label or option is wrong.
    #[doc(alias = "NONE")]
    fn unreduced<'a>(
        &self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        losses: &mut [T],
    ) -> Result<Reduced<T>>
    where
        Self: Sized,
    {
        self.run(
            &Call { logits: &logits.into(), labels: &labels, weights: &weights },
            &mut Outputs::new().losses(losses),
        )
    }
}

#[cfg(feature = "std")]
impl<T: Real, L: Loss<T> + ?Sized> Compute<T> for std::boxed::Box<L> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        L::run(self, call, outputs)
    }

    fn takes_rows_alone(&self, rank: usize) -> bool {
        L::takes_rows_alone(self, rank)
    }
}

#[cfg(feature = "std")]
impl<T: Real, L: Loss<T> + ?Sized> Loss<T> for std::boxed::Box<L> {}

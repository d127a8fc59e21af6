//! The trait that every loss is used through.

use super::driver::Call;
use super::outputs::{Outputs, Writes};
use super::reduced::Reduced;
use crate::error::{Error, ErrorKind, Result};
use crate::operand::{Grad, Labels, Logits, Real, Shape, Source, Weights};

/// What a loss implements: check the options, then hand a formula to the driver.
pub(crate) trait Compute<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>>;

    /// [`run`](Self::run) where it is inlined into the caller, whose compiler may see how the operands
    /// were made. Only there can a short course spare firmware the general one.
    #[inline(always)]
    fn run_in_sight(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>>
    where
        Self: Sized,
    {
        self.run(call, outputs)
    }
}

/// The methods that every loss shares: its value, its gradient and its unreduced terms.
///
/// Only this crate implements the trait; for a formula of your own, use [`PerRow`](super::PerRow). A
/// `dyn Loss` works through [`compute`](Self::compute), or behind a `Box`.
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
        self.run(&Call::new(&logits, &labels, &weights), &mut outputs.lend())
    }

    /// As [`compute`](Self::compute), where the buffer of [`Outputs::grad`] holds the logits, which have
    /// this `shape`. Their gradient replaces them, so no second buffer is needed. That buffer may be
    /// strided or of half precision.
    ///
    /// ```
    /// use losskit::{Grad, Labels, Loss, Outputs, Weights, loss::SoftmaxCrossEntropy};
    /// let mut logits = [1.0, 1.0, 3.0, 3.0];
    /// let outputs = Outputs::new().grad(Grad::overwrite(&mut logits));
    /// SoftmaxCrossEntropy::new().compute_in_place(&[2, 2], Labels::classes(&[0, 1]), Weights::ONE, outputs)?;
    /// assert_eq!(logits, [-0.25, 0.25, 0.25, -0.25]);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// As `compute`, or unless `outputs` has a gradient that overwrites. The logits are then untouched.
    fn compute_in_place(
        &self,
        shape: &[usize],
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        mut outputs: Outputs<'_, T>,
    ) -> Result<Reduced<T>> {
        if outputs.grad.as_ref().is_none_or(|grad| grad.accumulate) {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "grad",
                "must hold the logits, and overwrite them",
            ));
        }
        let logits = Logits { source: Source::IN_GRAD, shape: Shape::new(shape)? };
        self.run(&Call::new(&logits, &labels, &weights), &mut outputs.lend())
    }

    /// The reduced loss.
    ///
    /// # Errors
    /// If a shape, label or option is wrong.
    #[inline(always)]
    fn forward<'a>(
        &self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<Reduced<T>>
    where
        Self: Sized,
    {
        self.run_in_sight(&Call::new(&logits.into(), &labels, &weights), &mut Writes::none())
    }

    /// The reduced loss and, fused with it, its gradient with respect to the logits.
    ///
    /// # Errors
    /// If a shape, length, label or option is wrong.
    #[inline(always)]
    fn forward_backward<'a>(
        &self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        mut grad: Grad<'_, T>,
    ) -> Result<Reduced<T>>
    where
        Self: Sized,
    {
        self.run_in_sight(&Call::new(&logits.into(), &labels, &weights), &mut Writes::only(Some(&mut grad)))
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
            &Call::new(&logits.into(), &labels, &weights),
            &mut Writes { losses: Some(losses), ..Writes::none() },
        )
    }
}

#[cfg(feature = "std")]
impl<T: Real, L: Loss<T> + ?Sized> Compute<T> for std::boxed::Box<L> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        L::run(self, call, outputs)
    }
}

#[cfg(feature = "std")]
impl<T: Real, L: Loss<T> + ?Sized> Loss<T> for std::boxed::Box<L> {}

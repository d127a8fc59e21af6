//! CycleGAN's cycle consistency.

use crate::error::{Error, Result};
use crate::loss::{AbsoluteDifference, Call, Compute, Writes, value_of};
use crate::operand::{Given, Grad, Logits, Real, Source, View};

/// Data that went through both generators, beside the original. See [`cycle_consistency_loss`].
#[derive(Debug)]
pub struct Reconstruction<'a, T> {
    reconstructed: Logits<'a, T>,
    original: View<'a, T>,
    grad: Option<Grad<'a, T>>,
}

impl<'a, T: Real> Reconstruction<'a, T> {
    /// Two tensors of one shape.
    pub fn new(reconstructed: impl Into<Logits<'a, T>>, original: impl Into<View<'a, T>>) -> Self {
        Self { reconstructed: reconstructed.into(), original: original.into(), grad: None }
    }

    /// Asks for the gradient with respect to the reconstructed data.
    #[must_use]
    pub const fn grad(mut self, grad: Grad<'a, T>) -> Self {
        self.grad = Some(grad);
        self
    }

    #[inline(never)]
    fn check(&self, name: &'static str) -> Result<()> {
        if self.reconstructed.shape != self.original.shape {
            return Err(Error::shape(
                name,
                self.reconstructed.shape(),
                "that of the original,",
                Some(self.original.shape()),
            ));
        }
        self.grad.as_ref().map_or(Ok(()), |grad| grad.check_length(self.original.data.len()))
    }

    #[inline(always)]
    fn half_loss(&mut self) -> Result<T> {
        let (labels, weight) =
            (&Given::Dense(Source::native(self.original.data)), &Source::constant(T::from(0.5)));
        let call =
            Call { labels, label_shape: &self.original.shape, ..Call::uniform(&self.reconstructed, weight) };
        value_of(AbsoluteDifference::new().run(&call, &mut Writes::only(self.grad.as_mut())))
    }
}

/// CycleGAN's penalty, which asks data to come back unchanged from a trip through both generators.
///
/// `(mean |x̂ - x| + mean |ŷ - y|) / 2`, for the reconstructions of both domains.
///
/// The penalty is from Zhu et al. (2017). It is TF-GAN's function of the same name.
///
/// # Errors
/// If a reconstruction has another shape than its original, or a gradient the wrong length.
///
/// ```
/// use losskit::Grad;
/// use losskit::penalty::{Reconstruction, cycle_consistency_loss};
/// let mut grad = [0.0; 2];
/// let x = Reconstruction::new(&[1.0, 5.0], &[2.0, 2.0]).grad(Grad::overwrite(&mut grad));
/// assert_eq!(cycle_consistency_loss(x, Reconstruction::new(&[4.0], &[0.0]))?, 3.0);
/// assert_eq!(grad, [-0.25, 0.25]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn cycle_consistency_loss<T: Real>(
    mut x: Reconstruction<'_, T>,
    mut y: Reconstruction<'_, T>,
) -> Result<T> {
    x.check("reconstructed x")?;
    y.check("reconstructed y")?;
    Ok(x.half_loss()? + y.half_loss()?)
}

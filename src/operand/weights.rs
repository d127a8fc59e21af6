//! How much each loss counts.

use super::source::{Storage, Stored};
use super::{Broadcast, ClassId, Expanded, Real, Shape, Source, View};
use crate::error::{Error, Result};

/// A factor on each unreduced loss. Broadcasting never makes a full-size copy.
///
/// A zero weight makes its element absent: loss and gradient are exactly 0, even over NaN or a
/// label out of range.
///
/// ```
/// use losskit::{Labels, Loss, Reduction, View, Weights, loss::Precomputed};
/// let losses = View::matrix(&[[1.0, 2.0], [3.0, f32::NAN]]);
/// let sum = Precomputed::new().reduction(Reduction::Sum);
/// let by_row = Weights::per_example(&[2.0, 0.0]);
/// assert_eq!(sum.forward(losses, Labels::NONE, by_row)?.value(), 6.0);
/// let by_column = Weights::broadcast(View::matrix(&[[2.0, 0.0]]));
/// assert_eq!(sum.forward(losses, Labels::NONE, by_column)?.value(), 8.0);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a, T> {
    pub(crate) source: Source<'a, T>,
    pub(crate) shape: Shape,
    /// Whether missing trailing axes are broadcast.
    pub(crate) leading: bool,
}

impl<'a, T: Real> Weights<'a, T> {
    /// No weighting.
    pub const ONE: Self = Self::scalar(T::ONE);

    /// The same weight for every loss.
    pub const fn scalar(weight: T) -> Self {
        Self { source: Source::constant(weight), shape: Shape::SCALAR, leading: false }
    }

    /// Along the leading axes: `[batch]` weighs each example of `[batch, time, ...]` losses, and
    /// `[batch, time]` each step. One weight per loss is the special case.
    #[inline]
    pub fn per_example(weights: impl Into<View<'a, T>>) -> Self {
        Self { leading: true, ..Self::broadcast(weights) }
    }

    /// TensorFlow's rule: a scalar, or the rank of the unreduced loss with each size equal or 1.
    #[inline]
    pub fn broadcast(weights: impl Into<View<'a, T>>) -> Self {
        let View { data, shape } = weights.into();
        Self { source: Source::native(data), shape, leading: false }
    }

    /// A weight of 0 where `mask` is `false` or 0, and of 1 elsewhere, for an attention mask or an
    /// image's valid pixels. It lies over the losses as [`per_example`](Self::per_example) does.
    ///
    /// ```
    /// use losskit::{Labels, Loss, Weights, loss::Precomputed};
    /// let mean = |mask| Precomputed::new().forward(&[1.0, f32::NAN, 3.0], Labels::NONE, mask);
    /// assert_eq!(mean(Weights::mask(&[true, false, true]))?.value(), 2.0);
    /// assert_eq!(mean(Weights::mask(&[255_u8, 0, 255]))?.value(), 2.0);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    pub fn mask<M: ClassId + 'a>(mask: impl Into<View<'a, M>>) -> Self {
        let View { data, shape } = mask.into();
        let source = Source::packed(Storage::Encoded(Stored::new(data), M::mask_decoder()));
        Self { source, shape, leading: true }
    }

    /// Reads a slice of a larger tensor, as [`Logits::strided`](crate::Logits::strided) does. The
    /// [gradient of the weights](crate::Outputs::weight_grad) is packed all the same.
    ///
    /// # Errors
    /// As `Logits::strided`.
    pub fn strided(self, shape: &[usize], strides: &[usize]) -> Result<Self> {
        let shape = Shape::new(shape)?;
        Ok(Self { source: self.source.strided(self.shape.count(), &shape, strides)?, shape, ..self })
    }

    /// Lays the weights over losses of this shape.
    #[inline]
    pub(crate) fn expand(&self, losses: &Shape) -> Result<Expanded<'_, T>> {
        let layout = Broadcast::of_weights(&self.shape, self.leading, losses);
        layout
            .map(|layout| Expanded { source: &self.source, layout })
            .ok_or_else(|| self.shape.misfit(self.leading, losses))
    }
}

impl Broadcast {
    /// How weights of this shape lie over the losses, if they fit.
    #[inline]
    pub(crate) fn of_weights(shape: &Shape, leading: bool, losses: &Shape) -> Option<Self> {
        let (rank, wanted) = (shape.rank(), losses.rank());
        if rank == 0 || shape == losses {
            return Some(Self::flat(losses.count(), rank > 0));
        }
        if rank == wanted || (leading && rank < wanted) { Self::new(shape, 0, losses) } else { None }
    }
}

impl Shape {
    /// The error for weights of this shape that do not fit the losses.
    #[cold]
    pub(crate) fn misfit(&self, leading: bool, losses: &Self) -> Error {
        let needs = if leading {
            "the leading axes of the losses,"
        } else {
            "a scalar, or each size to be 1 or that of the losses,"
        };
        Error::shape("weights", self.sizes(), needs, Some(losses.sizes()))
    }
}

impl<T: Real> Default for Weights<'_, T> {
    fn default() -> Self {
        Self::ONE
    }
}

//! How much each loss counts.

use super::{Broadcast, Expanded, Real, Shape, View};
use crate::error::{Error, MAX_RANK, Result};
use crate::math::Operand;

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
    pub(crate) values: Operand<'a, T>,
    pub(crate) shape: Shape,
    /// Whether missing trailing axes are broadcast.
    pub(crate) leading: bool,
}

impl<'a, T: Real> Weights<'a, T> {
    /// No weighting.
    pub const ONE: Self = Self::scalar(T::ONE);

    /// The same weight for every loss.
    pub const fn scalar(weight: T) -> Self {
        Self { values: Operand::all(weight), shape: Shape::SCALAR, leading: false }
    }

    /// Along the leading axes: `[batch]` weighs each example of `[batch, time, ...]` losses, and
    /// `[batch, time]` each step. One weight per loss is the special case.
    pub fn per_example(weights: impl Into<View<'a, T>>) -> Self {
        Self { leading: true, ..Self::broadcast(weights) }
    }

    /// TensorFlow's rule: a scalar, or the rank of the unreduced loss with each size equal or 1.
    pub fn broadcast(weights: impl Into<View<'a, T>>) -> Self {
        let View { data, shape } = weights.into();
        Self { values: Operand::each(data), shape, leading: false }
    }

    /// Lays the weights over losses of this shape.
    pub(crate) fn expand(&self, losses: &Shape, allow_trailing_one: bool) -> Result<Expanded<'a, T>> {
        let own = if allow_trailing_one { self.shape.squeezed_to(losses) } else { self.shape };
        let (given, wanted) = (own.sizes(), losses.sizes());
        let mut sizes = [1; MAX_RANK];
        sizes.iter_mut().zip(given).for_each(|(slot, &size)| *slot = size);
        let fits =
            given.len() == wanted.len() || given.is_empty() || (self.leading && given.len() < wanted.len());
        match Broadcast::new(&sizes, losses) {
            Some(layout) if fits => Ok(Expanded { values: self.values, layout }),
            _ => {
                let needs = if self.leading {
                    "the leading axes of the losses,"
                } else {
                    "a scalar, or each size to be 1 or that of the losses,"
                };
                Err(Error::shape("weights", self.shape.sizes(), needs, Some(wanted)))
            }
        }
    }
}

impl<T: Real> Default for Weights<'_, T> {
    fn default() -> Self {
        Self::ONE
    }
}

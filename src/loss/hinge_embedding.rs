//! The hinge loss over distances.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::operand::{Real, Reduction, check_finite};
use crate::simd::Lanes;

/// A loss on the distances of pairs, which pulls similar pairs together and pushes the others apart.
///
/// For a distance `x`, `l = x` under a label of 1, and `max(0, m - x)` under -1. Any other label is an error.
///
/// Predictions and labels have the same shape, and there is one loss for each element. This is PyTorch's
/// `HingeEmbeddingLoss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::HingeEmbedding};
/// let (loss, mut grad) = (HingeEmbedding::new().margin(2.0), [0.0_f32; 2]);
/// let labels = Labels::dense(&[1.0, -1.0]);
/// let mean = loss.forward_backward(&[3.0, 0.5], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (2.25, [0.5, -0.5]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "HingeEmbeddingLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HingeEmbedding<T> {
    margin: T,
    reduction: Reduction<T>,
}

loss_options!(HingeEmbedding);

impl<T: Real> HingeEmbedding<T> {
    /// Creates the loss with its defaults: `m = 1`, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { margin: T::ONE, reduction: Reduction::MeanByNonzero }
    }

    /// Sets the margin `m`, which is finite.
    #[must_use]
    pub const fn margin(self, margin: T) -> Self {
        Self { margin, ..self }
    }
}

impl<T: Real> Formula<T> for HingeEmbedding<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let zero = x.constant(0.0);
        let (is_similar, slack) = (zero.less(y), (x.splat(self.margin) - x).at_least(zero));
        let loss = V::select(is_similar, x, slack);
        // A slack that is not positive is 0 or NaN, and is its own slope.
        let pull = y + x.at_least(zero).at_most(zero);
        (loss, V::select(is_similar, pull, V::select(zero.less(slack), y, slack)))
    }
}

impl<T: Real> Compute<T> for HingeEmbedding<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        check_finite("margin", self.margin)?;
        call.run_signed(*self, None, self.reduction, outputs)
    }
}

//! The squared hinge loss.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::operand::{Real, Reduction};
use crate::simd::Lanes;

/// A margin loss for yes-or-no decisions whose gradient has no jump: the square of [`Hinge`](super::Hinge).
///
/// `l = max(0, 1 - (2y - 1)·x)²` for each logit `x` and label `y` in [0, 1]. Labels are 0 and 1, not -1 and
/// 1.
///
/// Logits and labels have the same shape, and there is one loss for each element. This is Keras's
/// `SquaredHinge`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::SquaredHinge};
/// let (loss, mut grad) = (SquaredHinge::new(), [0.0_f32; 2]);
/// let labels = Labels::dense(&[1.0, 0.0]);
/// let mean = loss.forward_backward(&[3.0, 0.5], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (1.125, [0.0, 1.5]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "squared_hinge")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SquaredHinge<T> {
    reduction: Reduction<T>,
}

loss_options!(SquaredHinge);

impl<T: Real> SquaredHinge<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Formula<T> for SquaredHinge<T> {
    const BINARY_LABELS: bool = true;

    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let one = x.constant(1.0);
        let direction = y.mul_add(x.constant(-2.0), one);
        let slack = direction.mul_add(x, one).at_least(x.constant(0.0));
        (slack * slack, (slack + slack) * direction)
    }
}

impl<T: Real> Compute<T> for SquaredHinge<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        call.run_elementwise(*self, self.reduction, outputs)
    }
}

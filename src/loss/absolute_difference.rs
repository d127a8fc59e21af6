//! Absolute difference.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::operand::{Real, Reduction};
use crate::simd::Lanes;

/// A regression loss that outliers sway little: the mean absolute error.
///
/// `l = |x - y|` for each prediction `x` and label `y`. The gradient at `x = y` is 0.
///
/// Predictions and labels have the same shape, and there is one loss for each element. This is TensorFlow's
/// `absolute_difference` and PyTorch's `L1Loss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::AbsoluteDifference};
/// let (loss, mut grad) = (AbsoluteDifference::new(), [0.0; 2]);
/// let labels = Labels::dense(&[1.0, 2.0]);
/// let mean = loss.forward_backward(&[4.0, 2.0], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (1.5, [0.5, 0.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "absolute_difference", alias = "MeanAbsoluteError", alias = "L1Loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AbsoluteDifference<T> {
    reduction: Reduction<T>,
}

loss_options!(AbsoluteDifference);

impl<T: Real> AbsoluteDifference<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Formula<T> for AbsoluteDifference<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let (error, zero) = (x - y, x.constant(0.0));
        // An error on neither side of 0 is 0 or NaN, and is its own slope.
        let slope = V::select(zero.less(error), x.constant(1.0), error);
        (error.abs(), V::select(error.less(zero), x.constant(-1.0), slope))
    }
}

impl<T: Real> Compute<T> for AbsoluteDifference<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        call.run_elementwise(*self, self.reduction, outputs)
    }
}

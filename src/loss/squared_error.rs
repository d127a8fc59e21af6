//! Squared error.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::operand::{Real, Reduction};
use crate::simd::Lanes;

/// The usual regression loss: the mean squared error.
///
/// `l = (x - y)²` for each prediction `x` and label `y`, with no factor of one half.
///
/// Predictions and labels have the same shape, and there is one loss for each element. This is TensorFlow's
/// `mean_squared_error` and PyTorch's `MSELoss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::SquaredError};
/// let (loss, mut grad) = (SquaredError::new(), [0.0; 2]);
/// let labels = Labels::dense(&[1.0, 2.0]);
/// let mean = loss.forward_backward(&[4.0, 1.0], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (5.0, [3.0, -1.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "mean_squared_error", alias = "MeanSquaredError", alias = "MSELoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SquaredError<T> {
    reduction: Reduction<T>,
}

loss_options!(SquaredError);

impl<T: Real> SquaredError<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Formula<T> for SquaredError<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let error = x - y;
        (error * error, error + error)
    }
}

impl<T: Real> Compute<T> for SquaredError<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        call.run_elementwise(*self, self.reduction, outputs)
    }
}

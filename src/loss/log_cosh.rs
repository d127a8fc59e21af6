//! The log-cosh loss.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::math::{exp_and_less_one, log1p_finite};
use crate::operand::{Real, Reduction};
use crate::simd::Lanes;

/// A smooth regression loss that is squared for small errors and linear for large ones.
///
/// `l = log cosh(x - y)` for each prediction `x` and label `y`.
///
/// Predictions and labels have the same shape, and there is one loss for each element. This is Keras's
/// `LogCosh`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::LogCosh};
/// let (loss, mut grad) = (LogCosh::new(), [0.0_f32; 2]);
/// let labels = Labels::dense(&[0.0, 0.0]);
/// let mean = loss.forward_backward(&[1e-4, 500.0], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert!((mean.value() - 249.653_43).abs() < 1e-4 && (grad[0] - 5e-5).abs() < 1e-10);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "log_cosh")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LogCosh<T> {
    reduction: Reduction<T>,
}

loss_options!(LogCosh);

impl<T: Real> LogCosh<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Formula<T> for LogCosh<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let (error, half) = (x - y, x.constant(0.5));
        let (size, one) = (error.abs(), x.constant(1.0));
        let (small, less_one) = exp_and_less_one(-size);
        // For a small error, `cosh - 1` has no cancellation in this form.
        let (near, square_less_one) = (size.less(x.constant(2.0)), less_one * (small + one));
        let excess = V::select(near, less_one * less_one / small, square_less_one) * half;
        let slope = square_less_one / (x.constant(2.0) + square_less_one);
        (log1p_finite(excess) + size.zero_if(near), V::select(error.less(x.constant(0.0)), slope, -slope))
    }
}

impl<T: Real> Compute<T> for LogCosh<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        call.run_elementwise(*self, self.reduction, outputs)
    }
}

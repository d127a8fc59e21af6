//! The binary hinge loss.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::operand::{Real, Reduction};
use crate::simd::Lanes;

/// The loss of a support vector machine, for yes-or-no decisions with a margin.
///
/// `l = max(0, 1 - (2y - 1)·x)` for each logit `x` and label `y` in [0, 1]: labels are 0 and 1, not
/// -1 and 1. The gradient at a margin of exactly 1 is 0.
///
/// Logits and labels have the same shape, and there is one loss for each element. This is TensorFlow's
/// `hinge_loss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, loss::Hinge};
/// let (loss, mut grad) = (Hinge::new(), [0.0; 2]);
/// let labels = Labels::dense(&[1.0, 0.0]);
/// let mean = loss.forward_backward(&[3.0, 0.5], labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (0.75, [0.0, 0.5]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "hinge_loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hinge<T> {
    reduction: Reduction<T>,
}

loss_options!(Hinge);

impl<T: Real> Hinge<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Formula<T> for Hinge<T> {
    const BINARY_LABELS: bool = true;

    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        let (zero, one) = (x.constant(0.0), x.constant(1.0));
        let slope = y.mul_add(x.constant(-2.0), one);
        let loss = slope.mul_add(x, one).at_least(zero);
        // A loss that is not positive is 0 or NaN, and is its own slope.
        (loss, V::select(zero.less(loss), slope, loss))
    }
}

impl<T: Real> Compute<T> for Hinge<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        call.run_elementwise(*self, self.reduction, outputs)
    }
}

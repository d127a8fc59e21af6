//! Weights and a reduction around losses that the caller has computed.

use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Identity;
use crate::operand::{Real, Reduction};

/// Weighs and reduces losses that you have already computed.
///
/// `l = x` for each element of an input of any shape. It takes [`Labels::NONE`](crate::Labels::NONE). This is
/// TensorFlow's `compute_weighted_loss`.
///
/// ```
/// use losskit::{Labels, Loss, Weights, loss::Precomputed};
/// let weights = Weights::per_example(&[2.0, 0.0, 1.0]);
/// assert_eq!(Precomputed::new().forward(&[1.0, 5.0, 4.0], Labels::NONE, weights)?.value(), 3.0);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "compute_weighted_loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Precomputed<T> {
    reduction: Reduction<T>,
}

loss_options!(Precomputed);

impl<T: Real> Precomputed<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Compute<T> for Precomputed<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        call.run_unlabelled(Identity, self.reduction, outputs)
    }
}

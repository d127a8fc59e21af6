//! How many losses become one.

use super::{Real, check_option};
use crate::error::Result;

/// What the weighted sum `Σ wᵢ·lᵢ` is divided by. A zero divisor gives 0 with a zero gradient.
///
/// TensorFlow's `NONE` is [`Loss::unreduced`](crate::Loss::unreduced).
///
/// ```
/// use losskit::{Labels, Loss, Reduction, Weights, loss::Precomputed};
/// for (reduction, expected) in [
///     (Reduction::Sum, 12.0),
///     (Reduction::MeanByWeight, 3.0),
///     (Reduction::MeanByNonzero, 6.0),
///     (Reduction::MeanByCount, 4.0),
///     (Reduction::DivideBy(8.0), 1.5),
/// ] {
///     let weights = Weights::per_example(&[1.0, 3.0, 0.0]);
///     let loss = Precomputed::new().reduction(reduction);
///     assert_eq!(loss.forward(&[6.0, 2.0, 9.0], Labels::NONE, weights)?.value(), expected);
/// }
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Reduction<T> {
    /// By 1.
    #[doc(alias = "SUM")]
    Sum,
    /// By the sum of the broadcast weights.
    #[doc(alias = "MEAN")]
    MeanByWeight,
    /// By the number of losses whose weight is not zero.
    #[doc(alias = "SUM_BY_NONZERO_WEIGHTS", alias = "SUM_OVER_NONZERO_WEIGHTS")]
    #[default]
    MeanByNonzero,
    /// By the number of losses.
    #[doc(alias = "SUM_OVER_BATCH_SIZE")]
    MeanByCount,
    /// By this finite number. Give every micro-batch or replica the divisor of the whole batch,
    /// and their gradients add up to its gradient.
    DivideBy(T),
}

impl<T: Real> Reduction<T> {
    #[inline(always)]
    pub(crate) fn check(self) -> Result<()> {
        let Self::DivideBy(divisor) = self else { return Ok(()) };
        check_option("divisor", divisor, divisor.is_finite(), "a finite number")
    }
}

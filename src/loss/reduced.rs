//! A reduced loss, with numerator and denominator kept apart.

use crate::error::{Error, ErrorKind, Result};
use crate::math::Total;
use crate::operand::{Real, Reduction};
use core::fmt;

/// A reduced loss. It keeps its numerator and denominator, so that micro-batches and replicas
/// merge into the loss of the whole batch.
///
/// ```
/// use losskit::{Labels, Loss, Weights, loss::Precomputed};
/// let loss = Precomputed::new();
/// let first = loss.forward(&[1.0, 2.0, 3.0], Labels::NONE, Weights::ONE)?;
/// let second = loss.forward(&[6.0, 9.0], Labels::NONE, Weights::per_example(&[1.0, 0.0]))?;
/// let whole = first.merge(second)?;
/// assert_eq!((whole.value(), whole.weighted_sum(), whole.divisor()), (3.0, 12.0, 4.0));
/// assert_eq!((whole.weight_sum(), whole.nonzero_count(), whole.count()), (4.0, 4, 5));
/// assert_eq!(format!("{whole:6.2}"), "  3.00");
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reduced<T> {
    pub(crate) sum: Total<T>,
    pub(crate) weight: Total<T>,
    pub(crate) nonzero: u64,
    pub(crate) count: u64,
    pub(crate) reduction: Reduction<T>,
}

impl<T: Real> Reduced<T> {
    /// The loss of no elements, to [`merge`](Self::merge) others into.
    pub const fn empty(reduction: Reduction<T>) -> Self {
        Self { sum: Total::ZERO, weight: Total::ZERO, nonzero: 0, count: 0, reduction }
    }

    /// The loss: the weighted sum over the divisor, or 0 if that is 0.
    pub fn value(&self) -> T {
        match self.reduction {
            Reduction::Sum => self.weighted_sum(),
            _ => weighted_mean(self.sum, self.divisor_total()),
        }
    }

    /// `Σ wᵢ·lᵢ`.
    pub fn weighted_sum(&self) -> T {
        self.sum.value()
    }

    /// What the reduction divides by.
    pub fn divisor(&self) -> T {
        self.divisor_total().value()
    }

    /// `Σ wᵢ`, with the weights broadcast.
    pub fn weight_sum(&self) -> T {
        self.weight.value()
    }

    /// The number of losses whose weight is not zero.
    pub const fn nonzero_count(&self) -> u64 {
        self.nonzero
    }

    /// The number of losses.
    pub const fn count(&self) -> u64 {
        self.count
    }

    /// The loss of both batches together.
    ///
    /// # Errors
    /// If their reductions differ.
    pub fn merge(self, other: Self) -> Result<Self> {
        if self.reduction != other.reduction {
            return Err(Error::new(
                ErrorKind::InvalidOption,
                "reduction",
                "differs between the losses to merge",
            ));
        }
        Ok(Self {
            sum: self.sum.merge(other.sum),
            weight: self.weight.merge(other.weight),
            nonzero: self.nonzero.saturating_add(other.nonzero),
            count: self.count.saturating_add(other.count),
            reduction: self.reduction,
        })
    }

    pub(crate) fn divisor_total(&self) -> Total<T> {
        match self.reduction {
            Reduction::Sum => Total::of(T::ONE),
            Reduction::MeanByWeight => self.weight,
            Reduction::MeanByNonzero => Total::of(T::from_count(self.nonzero)),
            Reduction::MeanByCount => Total::of(T::from_count(self.count)),
            Reduction::DivideBy(divisor) => Total::of(divisor),
        }
    }
}

/// Shows the [`value`](Reduced::value).
impl<T: Real + fmt::Display> fmt::Display for Reduced<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.value(), f)
    }
}

/// The value of a loss, read where the result lies. `?` would keep a second copy on the stack.
#[inline(always)]
pub(crate) fn value_of<T: Real>(result: Result<Reduced<T>>) -> Result<T> {
    result.as_ref().map(Reduced::value).map_err(|error| *error)
}

/// `sum / weight`. Rounding the products can lift a mean of the largest numbers just past them,
/// so an overflow by no more than that is undone.
pub(crate) fn weighted_mean<T: Real>(sum: Total<T>, weight: Total<T>) -> T {
    let mean = sum.over(weight);
    if mean.is_finite() {
        return mean;
    }
    let lowered = Total { sum: sum.sum * (T::ONE - T::from(64.0) / T::INTEGERS), ..sum };
    if lowered.over(weight).is_finite() { mean.at_most(T::MAX).at_least(-T::MAX) } else { mean }
}

//! A running sum that neither drifts nor overflows.

use super::Float;
use crate::simd::Lanes;

/// `2^-64`: no count of finite terms overflows once they are scaled by it.
pub(crate) const SHRINK: f32 = 1.0 / 18_446_744_073_709_551_616.0;

/// `a + b` rounded, and exactly what the rounding lost (Knuth).
#[inline(always)]
pub(crate) fn two_sum<T: Float, V: Lanes<T>>(a: V, b: V) -> (V, V) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// `sum + error`, in units of `2^64` if `shrunk`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Total<T> {
    pub(crate) sum: T,
    pub(crate) error: T,
    pub(crate) shrunk: bool,
}

impl<T: Float> Total<T> {
    pub(crate) const ZERO: Self = Self::of(T::ZERO);

    #[inline(always)]
    pub(crate) const fn of(value: T) -> Self {
        Self { sum: value, error: T::ZERO, shrunk: false }
    }

    /// Sums by `scaled_sum(1)` and, if that overflows, again with each term scaled down.
    #[inline(always)]
    pub(crate) fn guarded(mut scaled_sum: impl FnMut(T) -> Self) -> Self {
        let mut shrunk = false;
        loop {
            let total = scaled_sum(if shrunk { T::from(SHRINK) } else { T::ONE });
            if shrunk || total.is_finite() {
                return Self { shrunk, ..total };
            }
            shrunk = true;
        }
    }

    /// Adds without looking for overflow, for hot loops whose caller asks `is_finite` after.
    #[inline(always)]
    pub(crate) fn add_unguarded(self, term: T) -> Self {
        // The error rides in with the next term; summed apart, it would drift in its turn.
        let (sum, error) = two_sum(self.sum, term + self.error.only_if(self.error.is_finite()));
        Self { sum, error, ..self }
    }

    #[must_use]
    pub(crate) fn merge(mut self, mut other: Self) -> Self {
        if self.shrunk != other.shrunk || !(self.sum + other.sum).is_finite() {
            (self, other) = (self.shrink(), other.shrink());
        }
        let (sum, lost) = two_sum(self.sum, other.sum);
        let error = lost + self.error + other.error;
        if !(sum + error).is_finite() {
            return Self { sum, error: T::ZERO, ..self };
        }
        let (sum, error) = two_sum(sum, error);
        Self { sum, error, ..self }
    }

    /// With one rounding, for a factor of at most `2^64`.
    pub(crate) fn times(self, factor: T) -> Self {
        let total = if (self.rounded() * factor).is_finite() { self } else { self.shrink() };
        Self { sum: total.rounded() * factor, error: T::ZERO, ..total }
    }

    fn shrink(self) -> Self {
        let factor = if self.shrunk { T::ONE } else { T::from(SHRINK) };
        Self { sum: self.sum * factor, error: self.error * factor, shrunk: true }
    }

    /// The sum in its own units. Beside an infinite sum the error is NaN, and means nothing.
    #[inline(always)]
    fn rounded(self) -> T {
        if self.error.is_finite() { self.sum + self.error } else { self.sum }
    }

    #[inline(always)]
    pub(crate) fn is_finite(self) -> bool {
        (self.sum + self.error).is_finite()
    }

    #[inline(always)]
    pub(crate) fn value(self) -> T {
        if self.shrunk { self.rounded() * T::from(1.0 / SHRINK) } else { self.rounded() }
    }

    pub(crate) fn is_zero(self) -> bool {
        self.rounded() == T::ZERO
    }

    /// `value / self`, if that is a normal number.
    #[inline]
    pub(crate) fn normal_quotient(self, value: T) -> Option<T> {
        Some(Self::of(value).over(self)).filter(|ratio| ratio.is_finite() && ratio.abs() >= T::MIN_POSITIVE)
    }

    /// `self / divisor`, or 0 for a zero divisor.
    pub(crate) fn over(self, divisor: Self) -> T {
        if divisor.is_zero() {
            return T::ZERO;
        }
        let ratio = self.rounded() / divisor.rounded();
        match (self.shrunk, divisor.shrunk) {
            (true, false) => ratio * T::from(1.0 / SHRINK),
            (false, true) => ratio * T::from(SHRINK),
            _ => ratio,
        }
    }
}

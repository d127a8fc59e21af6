//! Keeping a gradient finite and bounded.

use super::squares::lift;
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::total;
use crate::math::{Values, sweep};
use crate::operand::{Real, check_option};
use crate::penalty::global_norm;
use crate::simd::{Lanes, Step, dispatch};

/// Multiplies every gradient by `limit / max(limit, n)`, where `n` is their
/// [global norm](global_norm), and returns `n`. Gradients within the limit keep their bits.
/// Finite gradients are clipped rightly even if `n` overflows, and is returned as infinity.
///
/// ```
/// let (mut kernel, mut bias) = ([6.0, 0.0], [-8.0]);
/// let norm = losskit::model::clip_by_global_norm(&mut [&mut kernel[..], &mut bias], 5.0)?;
/// assert_eq!((norm, kernel, bias), (10.0, [3.0, 0.0], [-4.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
///
/// # Errors
/// If `limit` is not positive, or a gradient is not finite.
#[doc(alias = "clip_grad_norm")]
pub fn clip_by_global_norm<T: Real>(gradients: &mut [&mut [T]], limit: T) -> Result<T> {
    let norm = global_norm(gradients);
    if let Some(factor) = Factor::clipping(gradients, norm, limit)? {
        for gradient in gradients {
            dispatch!(T, gradient.len(), scale_lanes(gradient, factor));
        }
    }
    Ok(norm)
}

#[inline(always)]
fn scale_lanes<T: Real, V: Step<T>>(zero: V, values: &mut [T], factor: Factor<T>) {
    sweep(
        zero,
        values.len(),
        values,
        #[inline(always)]
        |at, old| (factor.times(at.load(old)), []),
    );
}

/// What clipping multiplies by. It is a product of two, because it can be too small for one float.
#[derive(Clone, Copy)]
pub(super) struct Factor<T>(T, T);

impl<T: Real> Factor<T> {
    pub(super) const ONE: Self = Self(T::ONE, T::ONE);

    /// `limit / norm`, or `None` for gradients within the limit.
    pub(super) fn clipping(gradients: &[impl AsRef<[T]>], norm: T, limit: T) -> Result<Option<Self>> {
        check_limit(limit)?;
        if norm.is_finite() && norm <= limit {
            return Ok(None);
        }
        if norm.is_finite() && limit / norm >= T::MIN_POSITIVE {
            return Ok(Some(Self(limit / norm, T::ONE)));
        }
        // The factor's square root is in range, and so is the norm's.
        let mut root_of_norm = norm.sqrt();
        if !norm.is_finite() {
            let scale = T::ONE / lift::<T>() / T::INTEGERS;
            let mut squares = T::ZERO;
            for gradient in gradients.iter().map(AsRef::as_ref) {
                squares = squares + dispatch!(T, gradient.len(), sum_of_squares(gradient, scale));
            }
            root_of_norm = squares.sqrt().sqrt() / scale.sqrt();
        }
        if !root_of_norm.is_finite() {
            return Err(Error::value(ErrorKind::Unsupported, "gradient", norm, None, "a finite norm"));
        }
        let half = limit.sqrt() / root_of_norm;
        Ok((half < T::ONE).then_some(Self(half, half)))
    }

    /// The factor, if one float holds it.
    pub(super) fn single(self) -> Option<T> {
        (self.1 == T::ONE).then_some(self.0)
    }

    #[inline(always)]
    pub(super) fn times<V: Lanes<T>>(self, values: V) -> V {
        values * values.splat(self.0) * values.splat(self.1)
    }
}

/// `Σ (scale · x)²`.
#[inline(always)]
fn sum_of_squares<T: Real, V: Step<T>>(zero: V, values: &[T], scale: T) -> T {
    let [total] = sweep(
        zero,
        values.len(),
        None,
        #[inline(always)]
        |at, _| {
            let scaled = at.load(values) * zero.splat(scale);
            (zero, [scaled * scaled])
        },
    );
    total.value()
}

pub(super) fn check_limit<T: Real>(limit: T) -> Result<()> {
    check_option("clip_norm", limit, limit > T::ZERO, "a positive number")
}

/// Refuses NaN and infinities, naming the first.
pub(super) fn check_finite<T: Real>(operand: &'static str, values: &[T]) -> Result<()> {
    // Without vectors the plain search is as fast, and is less code.
    if cfg!(simd) && total(values, Values::all(T::ONE)).is_finite() {
        return Ok(());
    }
    match values.iter().enumerate().find(|(_, value)| !value.is_finite()) {
        Some((index, &value)) => {
            Err(Error::value(ErrorKind::Unsupported, operand, value, Some(index), "a finite number"))
        }
        None => Ok(()),
    }
}

//! Keeping a gradient finite and bounded.

use crate::error::{Error, ErrorKind, Result};
use crate::kernel::total;
use crate::math::{Operand, sweep};
use crate::operand::{Real, check_option};
use crate::penalty::global_norm;
use crate::simd::{Step, dispatch};

/// Multiplies every gradient by `limit / max(limit, n)`, where `n` is their
/// [global norm](global_norm), and returns `n`. Gradients within the limit keep their bits.
///
/// ```
/// let (mut kernel, mut bias) = ([6.0, 0.0], [-8.0]);
/// let norm = losskit::model::clip_by_global_norm(&mut [&mut kernel[..], &mut bias], 5.0)?;
/// assert_eq!((norm, kernel, bias), (10.0, [3.0, 0.0], [-4.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
///
/// # Errors
/// If `limit` is not positive, or the norm is not finite.
#[doc(alias = "clip_grad_norm")]
pub fn clip_by_global_norm<T: Real>(gradients: &mut [&mut [T]], limit: T) -> Result<T> {
    let norm = global_norm(gradients);
    let factor = clipping_factor(norm, limit)?;
    if factor < T::ONE {
        for gradient in gradients {
            dispatch!(T, gradient.len(), scale_lanes(gradient, factor));
        }
    }
    Ok(norm)
}

#[inline(always)]
fn scale_lanes<T: Real, V: Step<T>>(zero: V, values: &mut [T], factor: T) {
    sweep(
        zero,
        values.len(),
        values,
        #[inline(always)]
        |at, old| (at.load(old) * zero.splat(factor), []),
    );
}

pub(super) fn clipping_factor<T: Real>(norm: T, limit: T) -> Result<T> {
    check_limit(limit)?;
    if !norm.is_finite() {
        return Err(Error::value(ErrorKind::Unsupported, "gradient", norm, None, "a finite norm"));
    }
    Ok(if norm > limit { limit / norm } else { T::ONE })
}

pub(super) fn check_limit<T: Real>(limit: T) -> Result<()> {
    check_option("clip_norm", limit, limit > T::ZERO, "a positive number")
}

/// Refuses NaN and infinities, naming the first.
pub(super) fn check_finite<T: Real>(operand: &'static str, values: &[T]) -> Result<()> {
    // Without vectors the plain search is as fast, and is less code.
    if cfg!(simd) && total(values, Operand::all(T::ONE)).is_finite() {
        return Ok(());
    }
    match values.iter().enumerate().find(|(_, value)| !value.is_finite()) {
        Some((index, &value)) => {
            Err(Error::value(ErrorKind::Unsupported, operand, value, Some(index), "a finite number"))
        }
        None => Ok(()),
    }
}

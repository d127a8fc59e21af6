//! The float types.

use crate::error::{Error, ErrorKind, Reportable, Result};
use crate::math::Float;
use core::fmt::Debug;
use core::ops::{Add, Div, Mul, Neg, Sub};

/// `f32` or `f64`. Sealed.
///
/// ```
/// fn mean<T: losskit::Real>(values: &[T], count: T) -> T {
///     losskit::kernel::safe_mean(values, count)
/// }
/// assert_eq!(mean(&[1.0_f32, 3.0], 2.0), 2.0);
/// assert_eq!(mean(&[1.0_f64, 3.0], 2.0), 2.0);
/// ```
#[expect(private_bounds, reason = "a private supertrait seals the trait and hides its methods")]
pub trait Real:
    Float
    + Reportable
    + Copy
    + Default
    + Debug
    + PartialOrd
    + Send
    + Sync
    + From<f32>
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
}

impl Real for f32 {}
impl Real for f64 {}

/// Refuses an option that is not `valid`, saying what it `needs` to be.
#[inline]
pub(crate) fn check_option<T: Real>(
    name: &'static str,
    value: T,
    valid: bool,
    needs: &'static str,
) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::value(ErrorKind::InvalidOption, name, value, None, needs)) }
}

/// Refuses an option outside [0, 1].
pub(crate) fn check_fraction<T: Real>(name: &'static str, value: T) -> Result<()> {
    check_option(name, value, value >= T::ZERO && value <= T::ONE, "a value in [0, 1]")
}

/// Refuses options that are negative or not finite.
pub(crate) fn check_factors<T: Real>(name: &'static str, values: &[T]) -> Result<()> {
    match values.iter().enumerate().find(|&(_, &value)| !(value >= T::ZERO && value.is_finite())) {
        Some((index, &value)) => {
            let index = (values.len() > 1).then_some(index);
            Err(Error::value(ErrorKind::InvalidOption, name, value, index, "a finite number, 0 or more"))
        }
        None => Ok(()),
    }
}

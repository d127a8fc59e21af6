//! The float types.

use crate::error::{Error, ErrorKind, Reportable, Result};
use crate::math::Float;
use core::fmt::Debug;
use core::ops::{Add, Div, Mul, Neg, Sub};

/// The type that a call computes in: `f32` or `f64`. Sealed. Data of a narrower type is passed as
/// [`Logits`](crate::Logits).
///
/// ```
/// fn mean<T: losskit::Real>(values: &[T], count: T) -> T {
///     losskit::kernel::safe_mean(values, count)
/// }
/// assert_eq!(mean(&[1.0_f32, 3.0], 2.0), 2.0);
/// assert_eq!(mean(&[1.0_f64, 3.0], 2.0), 2.0);
/// ```
#[diagnostic::on_unimplemented(
    message = "losskit computes in `f32` or `f64`, not in `{Self}`",
    label = "this would compute in `{Self}`",
    note = "for f16 or bf16 data, pass `Logits::f16(view)` or `Logits::bf16(view)` (feature `half`)",
    note = "for quantized data, pass `Logits::int8(view, scale, zero_point)?`, or `uint8` or `int16`"
)]
#[expect(private_bounds, reason = "a private supertrait seals the trait and hides its methods")]
pub trait Real:
    Float
    + Precompiled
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

/// A function that this crate compiles for `f32`, and a dependent crate for `f64` if it needs that.
pub(crate) trait Entry {
    type Pointer<T: Real>;
    const SINGLE: Self::Pointer<f32>;
    fn generic<T: Real>() -> Self::Pointer<T>;
}

/// Picks the form of an [`Entry`] without instantiating the other.
pub(crate) trait Precompiled: Sized {
    fn entry<E: Entry>() -> E::Pointer<Self>
    where
        Self: Real;
}

impl Precompiled for f32 {
    #[inline(always)]
    fn entry<E: Entry>() -> E::Pointer<f32> {
        E::SINGLE
    }
}

impl Precompiled for f64 {
    #[inline(always)]
    fn entry<E: Entry>() -> E::Pointer<f64> {
        E::generic::<f64>()
    }
}

/// Defines `fn $name<T: Real>(..)`, which calls `$generic`: a generic function of that signature, or
/// a closure.
///
/// A generic function is compiled in each crate that calls it: after every edit there, and with that
/// crate's optimization. Through this one, the `f32` form is compiled once, here. Firmware is left
/// to compile what it calls.
macro_rules! precompiled {
    ($(#[$doc:meta])* $visibility:vis fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? = $generic:expr) => {
        $(#[$doc])*
        #[inline(always)]
        #[allow(clippy::redundant_closure_call, reason = "the caller may give a closure")]
        $visibility fn $name<T: $crate::Real>($($argument: $type),*) $(-> $result)? {
            struct Function;
            impl $crate::operand::Entry for Function {
                type Pointer<T: $crate::Real> = fn($($type),*) $(-> $result)?;
                const SINGLE: Self::Pointer<f32> = {
                    type T = f32;
                    #[cfg_attr(hosted, inline(never))]
                    #[cfg_attr(not(hosted), inline(always))]
                    fn single($($argument: $type),*) $(-> $result)? {
                        ($generic)($($argument),*)
                    }
                    single
                };
                #[inline(always)]
                fn generic<T: $crate::Real>() -> Self::Pointer<T> {
                    |$($argument),*| ($generic)($($argument),*)
                }
            }
            if const { cfg!(hosted) } { T::entry::<Function>()($($argument),*) } else { ($generic)($($argument),*) }
        }
    };
}
pub(crate) use precompiled;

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

/// Refuses an option that is not finite.
pub(crate) fn check_finite<T: Real>(name: &'static str, value: T) -> Result<()> {
    check_option(name, value, value.is_finite(), "a finite number")
}

/// Refuses an option that cannot be divided by.
pub(crate) fn check_normal<T: Real>(name: &'static str, value: T) -> Result<()> {
    check_option(name, value, value >= T::MIN_POSITIVE && value.is_finite(), "a positive, normal number")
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

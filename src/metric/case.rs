//! A tally by cases, as every saved form keeps it.
//!
//! CPUs differ in the NaN that they make, so a NaN is a case and its bits are dropped. All of this is
//! integer arithmetic, so that firmware without floats links none by saving.

use super::Tally;
use crate::math::Total;
use crate::operand::Real;

/// The numbers are part of the saved forms.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Case {
    Zero = 0,
    Sum = 1,
    /// A sum in units of 2⁶⁴.
    Scaled = 2,
    Infinity = 3,
    NegativeInfinity = 4,
    Nan = 5,
}

impl Case {
    pub(crate) fn numbered(number: u8) -> Option<Self> {
        Some(match number {
            0 => Self::Zero,
            1 => Self::Sum,
            2 => Self::Scaled,
            3 => Self::Infinity,
            4 => Self::NegativeInfinity,
            5 => Self::Nan,
            _ => return None,
        })
    }
}

#[inline(always)]
pub(crate) fn to_bits<T: Real>(value: T) -> u64 {
    if size_of::<T>() == size_of::<f32>() {
        value.to_single().to_bits().into()
    } else {
        f64::to_bits(value.into())
    }
}

#[inline(always)]
pub(crate) fn from_bits<T: Real>(bits: u64) -> T {
    if size_of::<T>() == size_of::<f32>() {
        f32::from_bits(bits as u32).into()
    } else {
        T::nearest(f64::from_bits(bits))
    }
}

/// The bits without the sign, which are in the order of the magnitudes.
#[inline(always)]
fn magnitude<T: Real>(value: T) -> u64 {
    to_bits(value) & (u64::MAX >> (65 - 8 * size_of::<T>()))
}

/// Whether `|error| ≤ |sum| · ε`, for a finite sum.
fn is_within_last_place<T: Real>(error: T, sum: T) -> bool {
    let (mut error, one) = (magnitude(error), to_bits(T::MIN_POSITIVE));
    // This divides the error by ε. Doubling a subnormal doubles its bits, and adds `one` to any other.
    let mut doublings = u64::from(one.trailing_zeros());
    while (1..one).contains(&error) && doublings > 0 {
        (error, doublings) = (2 * error, doublings - 1);
    }
    error == 0 || error + doublings * one <= magnitude(sum)
}

impl<T: Real> Tally<T> {
    /// The case, with the two floats of a sum or else zeros.
    #[inline]
    pub(crate) fn to_case(self) -> (Case, T, T) {
        let Total { sum, error, shrunk } = self.0;
        let case = match magnitude(sum) {
            0 => Case::Zero,
            bits if bits < to_bits(T::INFINITY) => {
                return (if shrunk { Case::Scaled } else { Case::Sum }, sum, error);
            }
            bits if bits > to_bits(T::INFINITY) => Case::Nan,
            bits if bits == to_bits(sum) => Case::Infinity,
            _ => Case::NegativeInfinity,
        };
        (case, T::ZERO, T::ZERO)
    }

    /// `None` for a sum that is not finite, or whose second float is more than rounding the first lost.
    pub(crate) fn from_case(case: Case, sum: T, error: T) -> Option<Self> {
        Some(Self::of(match case {
            Case::Zero => T::ZERO,
            Case::Infinity => T::INFINITY,
            Case::NegativeInfinity => -T::INFINITY,
            Case::Nan => T::NAN,
            Case::Sum | Case::Scaled => {
                let is_sound = magnitude(sum) < to_bits(T::INFINITY) && is_within_last_place(error, sum);
                return is_sound.then_some(Self(Total { sum, error, shrunk: case == Case::Scaled }));
            }
        }))
    }
}

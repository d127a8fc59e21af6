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
        let all = [Self::Zero, Self::Sum, Self::Scaled, Self::Infinity, Self::NegativeInfinity, Self::Nan];
        all.into_iter().find(|&case| case as u8 == number)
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

/// The magnitude of `sum · ε` for a finite sum, rounded as that product would be.
fn last_place<T: Real>(sum: T) -> u64 {
    let (bits, one) = (magnitude(sum), to_bits(T::MIN_POSITIVE));
    let digits = u64::from(one.trailing_zeros());
    if bits / one > digits {
        return bits - digits * one;
    }
    // The product is subnormal: the significand moves right, and a tie goes to the even side.
    let exponent = (bits / one).saturating_sub(1);
    let (significand, shift) = (bits - exponent * one, digits - exponent);
    (significand + (1 << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift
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
                let is_sound = magnitude(sum) < to_bits(T::INFINITY) && magnitude(error) <= last_place(sum);
                return is_sound.then_some(Self(Total { sum, error, shrunk: case == Case::Scaled }));
            }
        }))
    }
}

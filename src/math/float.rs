//! The constants and conversions that differ between `f32` and `f64`.

use super::coefficients::{ATANH_F32, ATANH_F64, EXP_F32, EXP_F64, LOG_F32, LOG_F64};
use crate::simd::Element;
use core::{f32, f64};

pub(crate) trait Float: Element + core::panic::RefUnwindSafe {
    const ZERO: Self;
    const ONE: Self;
    const INFINITY: Self;
    const NAN: Self;
    const MAX: Self;
    const MIN_POSITIVE: Self;

    const EXP: &'static [Self];
    const LOG: &'static [Self];
    const ATANH: &'static [Self];
    const LOG2_E: Self;
    /// ln 2 in two parts; the first is short enough that its product with an exponent is exact.
    const LN_2: [Self; 2];
    /// The least `x` with a normal `exp(x)`.
    const EXP_MIN: Self;
    /// A little above the greatest `x` with a finite `exp(x)`.
    const EXP_MAX: Self;
    const EXPONENT_BIAS: Self;
    const MANTISSA_BITS: Self;
    /// `2^MANTISSA_BITS`: from here to its double, the last bit is worth 1.
    const INTEGERS: Self;
    const MANTISSA_MASK: Self;
    const SQRT_HALF: Self;
    /// The bit pattern that takes that of `SQRT_HALF` to that of 1.
    const SQRT_HALF_TO_ONE: Self;

    /// The nearest value to an `f64` constant; folded at compile time.
    fn nearest(value: f64) -> Self;
    fn from_count(count: u64) -> Self;
    /// As `from_count`, without the 64-bit conversion that a microcontroller would call.
    fn from_len(len: usize) -> Self;
    fn from_integer(value: i64) -> Self;
    fn from_small_integer(value: i32) -> Self;
    fn to_single(self) -> f32;
    /// Rounded towards zero and saturated; 0 for NaN.
    fn to_index(self) -> usize;
    /// Whether every value is in [0, 1], and none is -0.
    fn all_from_zero_to_one(values: &[Self]) -> bool;

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.abs() <= Self::MAX
    }

    #[inline(always)]
    fn is_nan(self) -> bool {
        !self.equal(self)
    }
}

macro_rules! float {
    ($t:ident, $($own:item)*) => {
        impl Float for $t {
            const ZERO: $t = 0.0;
            const ONE: $t = 1.0;
            const INFINITY: $t = <$t>::INFINITY;
            const NAN: $t = <$t>::NAN;
            const MAX: $t = <$t>::MAX;
            const MIN_POSITIVE: $t = <$t>::MIN_POSITIVE;
            const LOG2_E: $t = $t::consts::LOG2_E;
            const EXPONENT_BIAS: $t = (<$t>::MAX_EXP - 1) as $t;
            const MANTISSA_BITS: $t = (<$t>::MANTISSA_DIGITS - 1) as $t;
            const INTEGERS: $t = 1.0 / <$t>::EPSILON;
            const MANTISSA_MASK: $t = <$t>::from_bits(<$t>::MIN_POSITIVE.to_bits() - 1);
            const SQRT_HALF: $t = $t::consts::FRAC_1_SQRT_2;
            const SQRT_HALF_TO_ONE: $t = <$t>::from_bits(Self::ONE.to_bits() - Self::SQRT_HALF.to_bits());
            $($own)*

            #[inline(always)]
            fn nearest(value: f64) -> $t {
                value as $t
            }
            #[inline(always)]
            fn from_count(count: u64) -> $t {
                // A microcontroller calls a function for 64 bits, which this keeps off the usual path.
                #[cold]
                #[inline(never)]
                fn wide(count: u64) -> $t {
                    count as $t
                }
                if count >> 32 == 0 { count as u32 as $t } else { wide(count) }
            }
            #[inline(always)]
            fn from_len(len: usize) -> $t {
                len as $t
            }

            #[inline(always)]
            fn from_integer(value: i64) -> $t {
                value as $t
            }
            #[inline(always)]
            fn from_small_integer(value: i32) -> $t {
                value as $t
            }
            #[inline(always)]
            fn to_single(self) -> f32 {
                self as f32
            }
            #[inline(always)]
            fn to_index(self) -> usize {
                self as usize
            }
            #[inline(always)]
            fn all_from_zero_to_one(values: &[$t]) -> bool {
                // As unsigned integers those are the lowest of all, so a vector needs one instruction.
                let mut largest = 0;
                for value in values {
                    largest = value.to_bits().max(largest);
                }
                largest <= Self::ONE.to_bits()
            }
        }
    };
}

float! {
    f32,
    const EXP: &'static [f32] = EXP_F32;
    const LOG: &'static [f32] = LOG_F32;
    const ATANH: &'static [f32] = ATANH_F32;
    const LN_2: [f32; 2] = [22_713.0 / 32_768.0, 1.428_606_8e-6];
    const EXP_MIN: f32 = -87.336_54;
    const EXP_MAX: f32 = 89.0;
}

float! {
    f64,
    const EXP: &'static [f64] = EXP_F64;
    const LOG: &'static [f64] = LOG_F64;
    const ATANH: &'static [f64] = ATANH_F64;
    const LN_2: [f64; 2] = [2_977_044_471.0 / 4_294_967_296.0, 1.908_214_929_270_587_7e-10];
    const EXP_MIN: f64 = -708.396_418_532_264_1;
    const EXP_MAX: f64 = 710.0;
}

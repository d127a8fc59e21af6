//! The AVX2+FMA and AVX-512 backends, on `fearless_simd`.

use super::{Lanes, Register};
use crate::error::impossible;
use core::arch::x86_64 as arch;
use fearless_simd::prelude::*;
use fearless_simd::{Avx2, Avx512};

#[derive(Clone, Copy)]
pub(crate) struct Avx<R>(R);

operators!(Avx, |a, b, op| Self(op(a.0, b.0)), Self(-a.0));

#[cfg(safe_prefetch)]
#[inline(always)]
fn prefetch(proof: Option<Avx2>, address: *const i8, into: super::Cache) {
    use super::Cache;
    use core::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
    fearless_simd::kernel!(
        #[inline(always)]
        fn hint(_proof: Avx2, address: *const i8, into: Cache) {
            match into {
                Cache::First => _mm_prefetch::<_MM_HINT_T0>(address),
                Cache::Second => _mm_prefetch::<_MM_HINT_T1>(address),
            }
        }
    );
    if let Some(proof) = proof {
        hint(proof, address, into);
    }
}

/// The shuffles of a register that keeps them within its halves, as AVX2 does fastest.
macro_rules! within_halves {
    ($t:ident, $half:ident, $raw:ident, $low:ident, $high:ident) => {
        const STRIP: usize = Self::WIDTH / 2;

        inline! {
            fn interleave(self, other: Self) -> (Self, Self) {
                fearless_simd::kernel!(
                    #[inline(always)]
                    fn unpack(_proof: Avx2, first: arch::$raw, second: arch::$raw) -> [arch::$raw; 2] {
                        [arch::$low(first, second), arch::$high(first, second)]
                    }
                );
                let [low, high] = unpack(self.0.simd, self.0.into(), other.0.into());
                (Self(low.simd_into(self.0.simd)), Self(high.simd_into(self.0.simd)))
            }
            fn read_halves(self, low: &[$t], high: &[$t]) -> Self {
                let (Some(low), Some(high)) = (low.first_chunk(), high.first_chunk()) else { return impossible(self) };
                let low = fearless_simd::$half::load_array_ref(self.0.simd, low);
                Self(low.combine(fearless_simd::$half::load_array_ref(self.0.simd, high)))
            }
            fn write_half(self, high: bool, out: &mut [$t]) {
                let (halves, Some(out)) = (self.0.split(), out.first_chunk_mut()) else { return impossible(()) };
                if high { halves.1 } else { halves.0 }.store_array(out);
            }
        }
    };
}

macro_rules! across_the_register {
    () => {
        inline! {
            fn interleave(self, other: Self) -> (Self, Self) {
                let (low, high) = self.0.interleave(other.0);
                (Self(low), Self(high))
            }
        }
    };
}

macro_rules! register {
    ($t:ident, $level:ident, $vector:ident, $bits:ident, $mask:ident, $lanes:literal, $raw:ident, $max:ident, $min:ident, $shuffles:ident $arguments:tt) => {
        const _: () = {
            type Vector = fearless_simd::$vector<$level>;
            type Bits = fearless_simd::$bits<$level>;

            // The instructions themselves, which return their second operand if either is NaN. The
            // portable `max` and `min` leave that open.
            fearless_simd::kernel!(
                #[inline(always)]
                fn max(_proof: $level, first: arch::$raw, second: arch::$raw) -> arch::$raw {
                    arch::$max(first, second)
                }
            );
            fearless_simd::kernel!(
                #[inline(always)]
                fn min(_proof: $level, first: arch::$raw, second: arch::$raw) -> arch::$raw {
                    arch::$min(first, second)
                }
            );

            impl Lanes<$t> for Avx<Vector> {
                type Mask = fearless_simd::$mask<$level>;
                const FUSES: bool = true;

                inline! {
                    fn splat(self, value: $t) -> Self { Self(Vector::splat(self.0.simd, value)) }
                    fn mul_add(self, factor: Self, term: Self) -> Self { Self(self.0.mul_add(factor.0, term.0)) }
                    fn abs(self) -> Self { Self(self.0.abs()) }
                    fn sqrt(self) -> Self { Self(self.0.sqrt()) }
                    fn at_least(self, floor: Self) -> Self {
                        Self(max(self.0.simd, floor.0.into(), self.0.into()).simd_into(self.0.simd))
                    }
                    fn at_most(self, ceiling: Self) -> Self {
                        Self(min(self.0.simd, ceiling.0.into(), self.0.into()).simd_into(self.0.simd))
                    }
                    fn less(self, other: Self) -> Self::Mask { self.0.simd_lt(other.0) }
                    fn less_equal(self, other: Self) -> Self::Mask { self.0.simd_le(other.0) }
                    fn equal(self, other: Self) -> Self::Mask { self.0.simd_eq(other.0) }
                    // The compiler can invert a comparison of integers into a mask register, but not of floats.
                    fn is_zero(self) -> Self::Mask {
                        let zero = self.constant(0.0);
                        if size_of::<Self::Mask>() == size_of::<Self>() {
                            self.equal(zero)
                        } else {
                            self.abs().0.bitcast::<Bits>().simd_eq(zero.0.bitcast::<Bits>())
                        }
                    }
                    fn any(mask: Self::Mask) -> bool { mask.any_true() }
                    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self { Self(mask.select(yes.0, no.0)) }
                    // Without mask registers a blend with zero costs an instruction more than `and`.
                    fn zero_if(self, mask: Self::Mask) -> Self { self.only_if(!mask) }
                    fn only_if(self, mask: Self::Mask) -> Self {
                        if size_of::<Self::Mask>() == size_of::<Self>() {
                            self.and_bits(Self(mask.to_vector().bitcast()))
                        } else {
                            Self::select(mask, self, self.constant(0.0))
                        }
                    }
                    fn and_bits(self, other: Self) -> Self {
                        Self((self.0.bitcast::<Bits>() & other.0.bitcast::<Bits>()).bitcast())
                    }
                    fn add_bits(self, other: Self) -> Self {
                        Self((self.0.bitcast::<Bits>() + other.0.bitcast::<Bits>()).bitcast())
                    }
                    fn shift_into_exponent(self) -> Self {
                        Self((self.0.bitcast::<Bits>() << ($t::MANTISSA_DIGITS - 1)).bitcast())
                    }
                    fn shift_out_of_exponent(self) -> Self {
                        Self((self.0.bitcast::<Bits>() >> ($t::MANTISSA_DIGITS - 1)).bitcast())
                    }
                }
            }

            impl Register<$t> for Avx<Vector> {
                type Proof = $level;
                type Array = [$t; $lanes];
                const WIDTH: usize = $lanes;

                inline! {
                    fn zero(level: $level) -> Self { Self(Vector::splat(level, 0.0)) }
                    fn arrays(values: &[$t]) -> &[Self::Array] { values.as_chunks().0 }
                    fn arrays_mut(values: &mut [$t]) -> &mut [Self::Array] { values.as_chunks_mut().0 }
                    fn load_array(self, array: &Self::Array) -> Self {
                        Self(Vector::load_array_ref(self.0.simd, array))
                    }
                    fn store_array(self, array: &mut Self::Array) { self.0.store_array(array) }
                    fn enter<R>(self, task: impl FnOnce() -> R) -> R { self.0.simd.vectorize(task) }
                    #[cfg(safe_prefetch)]
                    fn prefetch(self, address: *const $t, into: super::Cache) {
                        prefetch(self.0.simd.level().as_avx2(), address.cast(), into)
                    }
                    fn reduce_sum(self) -> $t { self.0.reduce_sum() }
                    fn reduce_max(self) -> $t { self.0.reduce_max() }
                    }

                $shuffles! $arguments;
            }
        };
    };
}

register!(
    f32,
    Avx2,
    f32x8,
    u32x8,
    mask32x8,
    8,
    __m256,
    _mm256_max_ps,
    _mm256_min_ps,
    within_halves(f32, f32x4, __m256, _mm256_unpacklo_ps, _mm256_unpackhi_ps)
);
register!(
    f64,
    Avx2,
    f64x4,
    u64x4,
    mask64x4,
    4,
    __m256d,
    _mm256_max_pd,
    _mm256_min_pd,
    within_halves(f64, f64x2, __m256d, _mm256_unpacklo_pd, _mm256_unpackhi_pd)
);
register!(
    f32,
    Avx512,
    f32x16,
    u32x16,
    mask32x16,
    16,
    __m512,
    _mm512_max_ps,
    _mm512_min_ps,
    across_the_register()
);
register!(
    f64,
    Avx512,
    f64x8,
    u64x8,
    mask64x8,
    8,
    __m512d,
    _mm512_max_pd,
    _mm512_min_pd,
    across_the_register()
);

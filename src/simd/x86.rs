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

/// The shuffles of a register, which stay within its 128-bit parts.
macro_rules! parts {
    ($t:ident, $level:ident, $part:ident, $raw:ident, $low:ident, $high:ident, |$load:ident| $joined:expr, |$whole:ident, $index:ident| $picked:expr) => {
        const STRIP: usize = 16 / size_of::<$t>();

        inline! {
            fn interleave(self, other: Self) -> (Self, Self) {
                fearless_simd::kernel!(
                    #[inline(always)]
                    fn unpack(_proof: $level, first: arch::$raw, second: arch::$raw) -> [arch::$raw; 2] {
                        [arch::$low(first, second), arch::$high(first, second)]
                    }
                );
                let [low, high] = unpack(self.0.simd, self.0.into(), other.0.into());
                (Self(low.simd_into(self.0.simd)), Self(high.simd_into(self.0.simd)))
            }
            fn zip(self, other: Self) -> (Self, Self) { (Self(self.0.zip_low(other.0)), Self(self.0.zip_high(other.0))) }
            fn unzip(self, other: Self) -> (Self, Self) { (Self(self.0.unzip_low(other.0)), Self(self.0.unzip_high(other.0))) }
            fn read_parts(self, parts: [&[$t]; 4]) -> Self {
                let [Some(a), Some(b), Some(c), Some(d)] =
                    [parts[0].first_chunk(), parts[1].first_chunk(), parts[2].first_chunk(), parts[3].first_chunk()]
                else {
                    return impossible(self);
                };
                let $load = [
                    fearless_simd::$part::load_array_ref(self.0.simd, a),
                    fearless_simd::$part::load_array_ref(self.0.simd, b),
                    fearless_simd::$part::load_array_ref(self.0.simd, c),
                    fearless_simd::$part::load_array_ref(self.0.simd, d),
                ];
                Self($joined)
            }
            fn write_part(self, $index: usize, out: &mut [$t]) {
                let ($whole, Some(out)) = (self.0, out.first_chunk_mut()) else { return impossible(()) };
                $picked.store_array(out);
            }
        }
    };
}

macro_rules! halves {
    ($t:ident, $part:ident, $raw:ident, $low:ident, $high:ident) => {
        parts!(
            $t,
            Avx2,
            $part,
            $raw,
            $low,
            $high,
            |parts| parts[0].combine(parts[1]),
            |whole, index| either(whole.split(), index)
        );
    };
}

macro_rules! quarters {
    ($t:ident, $part:ident, $raw:ident, $low:ident, $high:ident) => {
        parts!(
            $t,
            Avx512,
            $part,
            $raw,
            $low,
            $high,
            |parts| parts[0].combine(parts[1]).combine(parts[2].combine(parts[3])),
            |whole, index| either(either(whole.split(), index / 2).split(), index % 2)
        );
    };
}

#[inline(always)]
fn either<H>((low, high): (H, H), index: usize) -> H {
    if index == 0 { low } else { high }
}

/// [`Lanes::power_of_eighths`], from the instruction that picks the entries.
macro_rules! looks_up {
    () => {};
    ($level:ident, $raw:ident, |$bits:ident, $table:ident| $picked:expr) => {
        const LOOKS_UP: bool = true;

        inline! {
            fn power_of_eighths(self, table: &[u32; 8]) -> Self {
                fearless_simd::kernel!(
                    #[inline(always)]
                    fn pick(_proof: $level, $bits: arch::$raw, $table: arch::__m256i) -> arch::$raw {
                        $picked
                    }
                );
                let (proof, bits) = (self.0.simd, self.0.bitcast::<Bits>());
                let table = fearless_simd::u32x8::load_array_ref(proof, table);
                let entries: Bits = pick(proof, bits.into(), table.into()).simd_into(proof);
                Self((entries + (bits << 20)).bitcast())
            }
        }
    };
}

macro_rules! register {
    ($t:ident, $level:ident, $vector:ident, $bits:ident, $mask:ident, $lanes:literal, $raw:ident, $max:ident, $min:ident, $shuffles:ident $arguments:tt, $look_up:tt) => {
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
                looks_up! $look_up;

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
    halves(f32, f32x4, __m256, _mm256_unpacklo_ps, _mm256_unpackhi_ps),
    (Avx2, __m256i, |bits, table| arch::_mm256_permutevar8x32_epi32(table, bits))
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
    halves(f64, f64x2, __m256d, _mm256_unpacklo_pd, _mm256_unpackhi_pd),
    ()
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
    quarters(f32, f32x4, __m512, _mm512_unpacklo_ps, _mm512_unpackhi_ps),
    (Avx512, __m512i, |bits, table| arch::_mm512_permutexvar_epi32(
        bits,
        arch::_mm512_broadcast_i64x4(table)
    ))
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
    quarters(f64, f64x2, __m512d, _mm512_unpacklo_pd, _mm512_unpackhi_pd),
    ()
);

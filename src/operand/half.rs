//! The codecs of f16 and bf16.

use super::source::{Decoder, Storage, Stored};
use super::{Real, Source, precompiled};
use crate::simd::vectorized;
use ::half::slice::HalfFloatSliceExt;
use ::half::{bf16, f16};

/// Rounds values into as many slots, after adding what those hold if the flag is set.
pub(super) type Encoder<T> = fn(&[T], bool, &mut [u16]);

/// A float of 16 bits. The conversions of `half` branch, so a loop over them would be scalar.
pub(super) trait Half: Sized {
    fn widen(bits: u16) -> f32;
    /// To the nearest, and on a tie to the even one.
    fn round(value: f32) -> u16;
    fn decoder<T: Real>() -> Decoder<T>;
    fn encoder<T: Real>() -> Encoder<T>;
}

macro_rules! codec {
    ($type:ty) => {
        #[inline(always)]
        fn decoder<T: Real>() -> Decoder<T> {
            precompiled!(fn run(stored: &Stored<'_>, position: usize, out: &mut [T]) = decode::<$type, T>);
            run
        }

        #[inline(always)]
        fn encoder<T: Real>() -> Encoder<T> {
            precompiled!(fn run(values: &[T], accumulate: bool, out: &mut [u16]) = encode::<$type, T>);
            run
        }
    };
}

impl Half for f16 {
    codec!(f16);

    #[inline(always)]
    fn widen(bits: u16) -> f32 {
        let (sign, size) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
        let rebias = if size >= 0x7c00 { 255 - 31 } else { 127 - 15 };
        let subnormal = (size as i32 as f32 / 16_777_216.0).to_bits();
        f32::from_bits(sign | if size < 0x0400 { subnormal } else { (size << 13) + (rebias << 23) })
    }

    #[inline(always)]
    fn round(value: f32) -> u16 {
        let (sign, size) = (value.to_bits() >> 16 & 0x8000, value.abs().to_bits());
        let normal = ((size + 0xfff + (size >> 13 & 1)).wrapping_sub((127 - 15) << 23) >> 13).min(0x7c00);
        // Beside one half, the last bit of an `f32` is worth the least subnormal `f16`.
        let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5_f32.to_bits());
        let finite = if size < (127 - 14) << 23 { subnormal } else { normal };
        (sign | if value.is_nan() { 0x7e00 } else { finite }) as u16
    }
}

impl Half for bf16 {
    codec!(bf16);

    #[inline(always)]
    fn widen(bits: u16) -> f32 {
        f32::from_bits(u32::from(bits) << 16)
    }

    #[inline(always)]
    fn round(value: f32) -> u16 {
        let bits = value.to_bits();
        let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
        (if value.is_nan() { bits | 0x40_0000 } else { rounded } >> 16) as u16
    }
}

#[inline(always)]
fn decode<H: Half, T: Real>(stored: &Stored<'_>, position: usize, out: &mut [T]) {
    stored.map(position, out, |bits| T::from(H::widen(bits)));
}

#[inline(always)]
fn encode<H: Half, T: Real>(values: &[T], accumulate: bool, out: &mut [u16]) {
    debug_assert_eq!(values.len(), out.len());
    vectorized(
        out.len(),
        #[inline(always)]
        || {
            for (slot, &value) in out.iter_mut().zip(values) {
                let value = if accumulate { value + T::from(H::widen(*slot)) } else { value };
                *slot = H::round(value.to_single());
            }
        },
    );
}

impl<'a, T: Real> Source<'a, T> {
    #[inline(always)]
    pub(super) fn half<H: Half>(values: &'a [H]) -> Self
    where
        [H]: HalfFloatSliceExt,
    {
        Self::packed(Storage::Encoded(Stored::new(values.reinterpret_cast()), H::decoder()))
    }
}

#[cfg(test)]
mod tests {
    use super::{Half, bf16, f16};

    /// Every number of both types, each midpoint between two, and the neighbours of all these.
    #[test]
    fn rounding_is_that_of_the_half_crate() {
        for bits in (0..=u32::MAX).step_by(1 << 12).flat_map(|bits| [bits.wrapping_sub(1), bits, bits + 1]) {
            let value = f32::from_bits(bits);
            let found =
                (f16::from_bits(<f16 as Half>::round(value)), bf16::from_bits(<bf16 as Half>::round(value)));
            if value.is_nan() {
                assert!(found.0.is_nan() && found.1.is_nan(), "{bits:#x}");
            } else {
                let expected = (f16::from_f32(value).to_bits(), bf16::from_f32(value).to_bits());
                assert_eq!((found.0.to_bits(), found.1.to_bits()), expected, "{value}");
            }
        }
    }
}

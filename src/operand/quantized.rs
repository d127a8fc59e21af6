//! The decoders of quantized integers.

use super::source::{Decoder, Storage, Stored};
use super::{Real, Source, precompiled};
use bytemuck::Pod;

/// An integer type that stands for `scale · (value - zero_point)`.
pub(super) trait Quantized: Pod + Into<i16> {
    fn decoder<T: Real>() -> Decoder<T>;
}

macro_rules! quantized {
    ($($type:ty),*) => {$(
        impl Quantized for $type {
            #[inline(always)]
            fn decoder<T: Real>() -> Decoder<T> {
                precompiled!(fn decode(stored: &Stored<'_>, position: usize, out: &mut [T]) = dequantize::<$type, T>);
                decode
            }
        }
    )*};
}
quantized!(i8, u8, i16);

#[inline(always)]
fn dequantize<Q: Quantized, T: Real>(stored: &Stored<'_>, position: usize, out: &mut [T]) {
    let (scale, zero_point) = (T::from(stored.scale), i32::from(stored.zero_point));
    stored.map(position, out, |value: Q| T::from_small_integer(i32::from(value.into()) - zero_point) * scale);
}

impl<'a, T: Real> Source<'a, T> {
    #[inline(always)]
    pub(super) fn quantized<Q: Quantized>(values: &'a [Q], scale: f32, zero_point: Q) -> Self {
        let stored = Stored { scale, zero_point: zero_point.into(), ..Stored::new(values) };
        Self::packed(Storage::Encoded(stored, Q::decoder()))
    }
}

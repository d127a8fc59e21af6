//! The integer types of logits.

use bytemuck::Pod;

/// A type of quantized logits: `i8`, `u8` or `i16`. Sealed.
///
/// An output has the type of its logits, with this scale and zero point:
///
/// | type | softmax and sigmoid | log-softmax |
/// |---|---|---|
/// | `i8` | 1/256, -128 | 1/16, 127 |
/// | `u8` | 1/256, 0 | 1/16, 255 |
/// | `i16` | 1/32,768, 0 | 1/2,048, 0 |
#[expect(private_bounds, reason = "a private supertrait seals the trait and hides its methods")]
pub trait Quantized: Element + Copy {}

pub(super) trait Element: Pod + Ord + Into<i32> {
    const BITS: u32 = 8 * size_of::<Self>() as u32;
    const MIN: i32;
    const MAX: i32;

    /// Keeps the low bits.
    fn wrap(value: i32) -> Self;
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl Quantized for $type {}

        impl Element for $type {
            const MIN: i32 = <$type>::MIN as i32;
            const MAX: i32 = <$type>::MAX as i32;

            #[inline(always)]
            fn wrap(value: i32) -> Self {
                value as Self
            }
        }
    )*};
}
elements!(i8, u8, i16);

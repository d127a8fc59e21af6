//! A model's outputs, in the type that the model gave them in.

use super::{Real, Shape, Source, View, check_option};
use crate::error::Result;

/// A model's outputs: logits or, for a regression loss, predictions.
///
/// A [`View`], slice, array or `Vec` of `T` converts into this, so it is named only for
/// narrower types. Those are widened to `T` a small block at a time.
///
/// ```
/// use losskit::{Logits, kernel};
/// let mut probabilities = [0.0_f32; 2];
/// kernel::softmax(&[1.5, 1.5], &mut probabilities)?;
/// assert_eq!(probabilities, [0.5, 0.5]);
/// kernel::softmax(Logits::int8(&[12, 12], 0.125, 0)?, &mut probabilities)?;
/// assert_eq!(probabilities, [0.5, 0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Logits<'a, T> {
    pub(crate) source: Source<'a, T>,
    pub(crate) shape: Shape,
}

impl<'a, T: Real> Logits<'a, T> {
    /// Quantized as in TFLite: each stands for `scale · (value - zero_point)`.
    ///
    /// # Errors
    /// Unless `scale` is positive and `255 · scale` finite.
    #[inline]
    pub fn int8(values: impl Into<View<'a, i8>>, scale: f32, zero_point: i8) -> Result<Self> {
        let View { data: values, shape } = values.into();
        check_scale(scale).map(|()| Self { source: Source::I8 { values, scale, zero_point }, shape })
    }

    /// As [`int8`](Self::int8), unsigned.
    ///
    /// # Errors
    /// Unless `scale` is positive and `255 · scale` finite.
    #[inline]
    pub fn uint8(values: impl Into<View<'a, u8>>, scale: f32, zero_point: u8) -> Result<Self> {
        let View { data: values, shape } = values.into();
        check_scale(scale).map(|()| Self { source: Source::U8 { values, scale, zero_point }, shape })
    }

    /// IEEE half precision.
    ///
    /// ```
    /// let logits = [half::f16::ZERO, half::f16::ONE];
    /// assert_eq!(losskit::kernel::argmax(losskit::Logits::<f32>::f16(&logits)), Some(1));
    /// ```
    #[cfg(feature = "half")]
    pub fn f16(values: impl Into<View<'a, half::f16>>) -> Self {
        let View { data, shape } = values.into();
        Self { source: Source::F16(data), shape }
    }

    /// Brain floats, used like [`f16`](Self::f16).
    #[cfg(feature = "half")]
    pub fn bf16(values: impl Into<View<'a, half::bf16>>) -> Self {
        let View { data, shape } = values.into();
        Self { source: Source::Bf16(data), shape }
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.shape.sizes()
    }
}

#[inline]
fn check_scale(scale: f32) -> Result<()> {
    let valid = scale > 0.0 && (scale * 255.0).is_finite();
    check_option("scale", scale, valid, "a positive number that is still finite times 255")
}

impl<'a, T: Real, V: Into<View<'a, T>>> From<V> for Logits<'a, T> {
    #[inline]
    fn from(values: V) -> Self {
        let View { data, shape } = values.into();
        Self { source: Source::Real(data), shape }
    }
}

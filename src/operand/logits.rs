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
/// assert_eq!(kernel::argmax([1.0_f32, 2.0].as_mut_slice()), Some(1));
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
        check_scale(scale).map(|()| Self { source: Source::quantized(values, scale, zero_point), shape })
    }

    /// As [`int8`](Self::int8), unsigned.
    ///
    /// # Errors
    /// Unless `scale` is positive and `255 · scale` finite.
    #[inline]
    pub fn uint8(values: impl Into<View<'a, u8>>, scale: f32, zero_point: u8) -> Result<Self> {
        let View { data: values, shape } = values.into();
        check_scale(scale).map(|()| Self { source: Source::quantized(values, scale, zero_point), shape })
    }

    /// As [`int8`](Self::int8), with 16 bits.
    ///
    /// # Errors
    /// Unless `scale` is positive and `65535 · scale` finite.
    #[inline]
    pub fn int16(values: impl Into<View<'a, i16>>, scale: f32, zero_point: i16) -> Result<Self> {
        let View { data: values, shape } = values.into();
        let valid = scale > 0.0 && (scale * 65_535.0).is_finite();
        check_option("scale", scale, valid, "a positive number that is still finite times 65535")?;
        Ok(Self { source: Source::quantized(values, scale, zero_point), shape })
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
        Self { source: Source::half(data), shape }
    }

    /// Brain floats, used like [`f16`](Self::f16).
    #[cfg(feature = "half")]
    pub fn bf16(values: impl Into<View<'a, half::bf16>>) -> Self {
        let View { data, shape } = values.into();
        Self { source: Source::half(data), shape }
    }

    /// Takes these logits as a flat buffer, and reads a slice of a larger tensor from it without a
    /// copy: element `[i, j, ..]` is number `i·strides[0] + j·strides[1] + ..` of the buffer.
    ///
    /// [`Labels`](crate::Labels::strided), [`Weights`](crate::Weights::strided) and
    /// [`Grad`](crate::Grad::strided) have the same method. A language model's `logits[:, :-1, :2]`
    /// against `tokens[:, 1:]`, where the third class is padding:
    ///
    /// ```
    /// use losskit::{Grad, Labels, Logits, Loss, Weights, loss::SoftmaxCrossEntropy};
    /// let (logits, tokens, mut grad) = ([0.0_f32; 2 * 2 * 3], [0, 1, 1, 0], [9.0; 2 * 2 * 3]);
    /// let (shape, strides) = ([2, 1, 2], [6, 3, 1]);
    /// SoftmaxCrossEntropy::new().forward_backward(
    ///     Logits::from(&logits).strided(&shape, &strides)?,
    ///     Labels::classes(&tokens[1..]).strided(&[2, 1], &[2, 1])?,
    ///     Weights::ONE,
    ///     Grad::overwrite(&mut grad).strided(&shape, &strides)?,
    /// )?;
    /// assert_eq!(grad, [0.25, -0.25, 9.0, 9.0, 9.0, 9.0, -0.25, 0.25, 9.0, 9.0, 9.0, 9.0]);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the buffer is too short, or the strides are not those of a row-major tensor with gaps
    /// along at most two axes. For a transposed tensor, pass it as it lies and name its class axis.
    pub fn strided(self, shape: &[usize], strides: &[usize]) -> Result<Self> {
        let shape = Shape::new(shape)?;
        Ok(Self { source: self.source.strided(self.shape.count(), &shape, strides)?, shape })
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
        Self { source: Source::native(data), shape }
    }
}

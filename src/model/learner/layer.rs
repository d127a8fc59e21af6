//! What both learners hold, and the checks that they share. None uses float arithmetic.

use crate::error::{Error, ErrorKind, Result};
use crate::operand::class_of;
use core::num::NonZeroUsize;

/// Weights `[outputs, inputs]`, and a bias for each output. Neither is empty.
#[derive(Debug)]
pub(super) struct Layer<'a, W> {
    pub(super) weights: &'a mut [W],
    pub(super) bias: &'a mut [W],
    pub(super) inputs: NonZeroUsize,
}

impl<'a, W> Layer<'a, W> {
    #[inline]
    pub(super) fn new(weights: &'a mut [W], bias: &'a mut [W]) -> Result<Self> {
        let Some(inputs) = weights.len().checked_div(bias.len()) else {
            return Err(Error::new(ErrorKind::Length, "bias", "is empty, but needs a number for each class"));
        };
        match NonZeroUsize::new(inputs) {
            Some(inputs) if inputs.get() * bias.len() == weights.len() => Ok(Self { weights, bias, inputs }),
            _ => {
                let needs = "a length that is a positive multiple of the bias's";
                Err(Error::integer(ErrorKind::Length, "weights", weights.len(), needs))
            }
        }
    }

    /// Checks the lengths of one example's features and of a buffer with a number for each class.
    #[inline(never)]
    pub(super) fn check_example(&self, features: usize, (name, len): (&'static str, usize)) -> Result<()> {
        Error::check_length("features", features, self.inputs.get())?;
        Error::check_length(name, len, self.bias.len())
    }

    #[inline(always)]
    pub(super) fn class(&self, label: i64) -> Result<usize> {
        class_of(label, self.bias.len()).ok_or(Error::class(label, 0, self.bias.len()).named("label"))
    }
}

/// An int8 feature `q` stands for `scale · (q - zero_point)`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Quantization {
    pub(super) scale: f32,
    pub(super) zero_point: i8,
}

impl Quantization {
    #[inline]
    pub(super) fn new(scale: f32, zero_point: i8) -> Result<Self> {
        // Positive floats are ordered as their bits are. Negative ones and NaN have larger bits.
        if (f32::MIN_POSITIVE.to_bits()..=f32::MAX.to_bits()).contains(&scale.to_bits()) {
            return Ok(Self { scale, zero_point });
        }
        Err(Error::value(ErrorKind::InvalidOption, "feature_scale", scale, None, "a positive, normal number"))
    }

    /// From -255 to 255.
    #[inline(always)]
    pub(super) fn steps(self, feature: i8) -> i32 {
        i32::from(feature) - i32::from(self.zero_point)
    }
}

/// Whether `value` is finite and not negative.
#[inline(always)]
pub(super) fn is_factor(value: f32) -> bool {
    value.to_bits() <= f32::MAX.to_bits() || value.to_bits() == (-0.0_f32).to_bits()
}

//! What is computed once for a scale. The layouts are part of the C interface.

use super::element::Quantized;
use super::fixed_point::{ONE, exp_of_negative, product, reciprocal};
use crate::error::{Error, ErrorKind, Result};
use core::marker::PhantomData;

/// The exponentials for logits of one type, scale and zero point. It takes 1,032 bytes.
///
/// Both ways to build it are `const`, and use no float arithmetic when they run at start-up.
///
/// ```
/// use losskit::kernel::integer::ExpTable;
/// let mut table = ExpTable::<u8>::new(0.1, 128)?;
/// table.rebuild(0.2, 100)?;
/// assert_eq!(table, ExpTable::new(0.2, 100)?);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct ExpTable<Q> {
    /// In Q24 for 8-bit logits, and in Q32 for 16-bit ones.
    scale: u32,
    zero_point: i32,
    /// `exp(-scale · distance)` in Q31. For 16-bit logits the distance is cut into 6, 5 and 5 bits, each
    /// with entries of its own.
    entries: [u32; 256],
    logits: PhantomData<Q>,
}

impl<Q: Quantized> ExpTable<Q> {
    /// The table for logits that stand for `scale · (q - zero_point)`.
    ///
    /// # Errors
    /// Unless `scale` is above 0 and below 256 (below 1 for `i16`), and `zero_point` is a value of `Q`.
    pub const fn new(scale: f32, zero_point: i32) -> Result<Self> {
        let mut table = Self { scale: 0, zero_point: 0, entries: [0; 256], logits: PhantomData };
        match table.rebuild(scale, zero_point) {
            Ok(()) => Ok(table),
            Err(error) => Err(error),
        }
    }

    /// As [`new`](Self::new) in place, which needs no copy of the table on the stack.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    #[inline(always)]
    pub const fn rebuild(&mut self, scale: f32, zero_point: i32) -> Result<()> {
        if let Some(error) = refusal::<Q>(scale, zero_point) {
            return Err(error);
        }
        let scale = in_q48(scale);
        self.scale = (((scale >> (31 - Q::BITS)) + 1) >> 1) as u32;
        self.zero_point = zero_point;
        fill_exponentials(&mut self.entries, scale, Q::BITS);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn zero_point(&self) -> i32 {
        self.zero_point
    }

    /// `exp(-scale · distance)` in Q31, for the distance between two values of `Q`.
    #[inline(always)]
    pub(super) fn exponential(&self, distance: u32) -> u32 {
        debug_assert!(distance >> Q::BITS == 0);
        let (entries, distance) = (&self.entries, distance as usize);
        if Q::BITS == 8 {
            return entries[distance % 256];
        }
        wide_exponential(entries, distance)
    }

    /// `scale · distance` in Q16.
    #[inline(always)]
    pub(super) fn nats(&self, distance: u32) -> u32 {
        let (whole, fraction) = (self.scale >> Q::BITS, self.scale & ((1 << Q::BITS) - 1));
        whole * distance + ((fraction * distance + (1 << (Q::BITS - 1))) >> Q::BITS)
    }
}

/// Inlined and unrolled, this would spill registers to a microcontroller's stack.
#[cfg_attr(hosted, inline(always))]
#[cfg_attr(not(hosted), inline(never))]
fn wide_exponential(entries: &[u32; 256], distance: usize) -> u32 {
    let low = product(entries[distance % 64], entries[64 + (distance >> 6) % 32]);
    product(low, entries[96 + (distance >> 11) % 32])
}

#[inline(never)]
const fn fill_exponentials(entries: &mut [u32; 256], scale: u64, bits: u32) {
    let mut index = 0;
    while index < 256 {
        let distance = match (bits, index) {
            (8, _) | (_, 0..64) => index,
            (_, 64..96) => (index - 64) << 6,
            (_, 96..128) => (index - 96) << 11,
            _ => 0,
        };
        // TFLite Micro's softmax rounds the argument to Q26, with ties toward 0.
        entries[index] = exp_of_negative(((distance as u64 * scale + (1 << 21) - 1) >> 22) << 1);
        index += 1;
    }
}

/// The sigmoid of every `i8` or `u8` logit of one scale and zero point. It takes 256 bytes.
///
/// Both ways to build it are `const`, and use no float arithmetic when they run at start-up.
///
/// ```
/// use losskit::kernel::integer::SigmoidTable;
/// let mut table = SigmoidTable::<i8>::new(0.1, 0)?;
/// table.rebuild(0.2, -5)?;
/// assert_eq!(table, SigmoidTable::new(0.2, -5)?);
/// # Ok::<(), losskit::Error>(())
/// ```
///
/// The sigmoid of `i16` logits takes an [`ExpTable`] instead.
///
/// ```compile_fail
/// losskit::kernel::integer::SigmoidTable::<i16>::new(0.001, 0);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct SigmoidTable<Q> {
    /// The output's byte, by the logit's byte.
    entries: [u8; 256],
    logits: PhantomData<Q>,
}

impl<Q: Quantized> SigmoidTable<Q> {
    /// The table for logits that stand for `scale · (q - zero_point)`.
    ///
    /// # Errors
    /// Unless `scale` is above 0 and below 256, and `zero_point` is a value of `Q`.
    pub const fn new(scale: f32, zero_point: i32) -> Result<Self> {
        let mut table = Self { entries: [0; 256], logits: PhantomData };
        match table.rebuild(scale, zero_point) {
            Ok(()) => Ok(table),
            Err(error) => Err(error),
        }
    }

    /// As [`new`](Self::new) in place, which needs no copy of the table on the stack.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    #[inline(always)]
    pub const fn rebuild(&mut self, scale: f32, zero_point: i32) -> Result<()> {
        const { assert!(Q::BITS == 8, "the sigmoid of i16 logits takes an ExpTable") };
        if let Some(error) = refusal::<Q>(scale, zero_point) {
            return Err(error);
        }
        fill_sigmoids(&mut self.entries, in_q48(scale), zero_point, Q::MIN);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn entry(&self, logit: u8) -> u8 {
        self.entries[usize::from(logit)]
    }
}

#[inline(never)]
const fn fill_sigmoids(entries: &mut [u8; 256], scale: u64, zero_point: i32, min: i32) {
    let mut logit = min;
    while logit < min + 256 {
        entries[logit as u8 as usize] = (sigmoid_level(logit - zero_point, scale) as i32 + min) as u8;
        logit += 1;
    }
}

/// `256 · sigmoid(scale · steps)`, from 0 to 255.
#[inline(always)]
const fn sigmoid_level(steps: i32, scale: u64) -> u32 {
    let (distance, is_negative) = (steps.unsigned_abs(), steps < 0);
    // TFLite Micro's sigmoid rounds the argument to Q27, with ties toward +∞.
    let argument = (distance as u64 * scale + (1 << 20) - is_negative as u64) >> 21;
    let upper = reciprocal((1 << 31) + exp_of_negative(argument));
    let level = (if is_negative { ONE - upper } else { upper } + (1 << 22)) >> 23;
    // To keep its argument from overflowing, it saturates from this distance on. That is kept where it
    // costs at most one step. Below a scale of 2 it changes nothing.
    let is_saturated = scale >= 2 << 48 && distance >= if scale < 4 << 48 { 3 } else { 1 };
    match level {
        1 if is_saturated => 0,
        254 if is_saturated => 255,
        256 => 255,
        _ => level,
    }
}

/// The limit of the scale keeps the distance between any two logits below 2¹⁶, so that it fits Q16.
#[inline(always)]
const fn refusal<Q: Quantized>(scale: f32, zero_point: i32) -> Option<Error> {
    let (limit, problem) = match Q::BITS {
        8 => (256_f32, "must be above 0 and below 256"),
        _ => (1_f32, "must be above 0 and below 1"),
    };
    // Positive floats are ordered as their bits are. Negative ones and NaN have larger bits.
    if scale.to_bits() == 0 || scale.to_bits() >= limit.to_bits() {
        return Some(Error::new(ErrorKind::InvalidOption, "scale", problem));
    }
    if zero_point < Q::MIN || zero_point > Q::MAX {
        return Some(Error::new(
            ErrorKind::InvalidOption,
            "zero_point",
            "must be a value of the logits' type",
        ));
    }
    None
}

/// A scale that was not refused, in Q48. That is exact from 2⁻²⁵ on.
#[inline]
const fn in_q48(scale: f32) -> u64 {
    let (exponent, mantissa) = (scale.to_bits() >> 23, scale.to_bits() << 8 | 1 << 31);
    match ((mantissa as u64) << 32).checked_shr(142 - exponent) {
        Some(fixed) => fixed,
        None => 0,
    }
}

//! Softmax with TFLite's int8 output.

use super::formula::gap;
use super::one_lane;
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::pass::{Loaded, Row};
use crate::math::{exp_nonpositive, spans};
use crate::operand::{BLOCK, Buffer, Logits};
use crate::simd::{Step, dispatch};

/// A row this short is kept on the stack, so that each exponential is computed only once.
const SHORT_ROW: usize = 16;

/// [`softmax`](super::normalize::softmax) quantized as TFLite does it, with scale 1/256 and zero
/// point -128: `min(round(256 · p) - 128, 127)`, within one step of the exact value.
///
/// The whole input is **one row**, whatever its shape. TFLite normalizes each row of a batch; for
/// that, call this once for each.
///
/// # Errors
/// If the lengths differ, or the softmax is NaN, which int8 cannot hold: a logit is NaN, or all
/// are `-inf`.
///
/// ```
/// use losskit::{Logits, kernel::softmax_to_int8};
/// let mut out = [0; 3];
/// softmax_to_int8(Logits::int8(&[8, 8, -128], 0.125, 0)?, &mut out)?;
/// assert_eq!(out, [0, 0, -128]);
/// softmax_to_int8(&[30.0, 0.0, 0.0], &mut out)?;
/// assert_eq!(out, [127, -128, -128]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline]
pub fn softmax_to_int8<'a>(logits: impl Into<Logits<'a, f32>>, out: &mut [i8]) -> Result<()> {
    let row = Row::of(logits);
    Error::check_length("out", out.len(), row.len)?;
    dispatch!(f32, row.len, quantized(&row, out))
}

#[inline(always)]
fn quantized<V: Step<f32>>(zero: V, row: &Row<'_, f32>, out: &mut [i8]) -> Result<()> {
    if V::LANES == 1
        && let Some(block) = [0.0; SHORT_ROW].get_mut(..row.len)
    {
        row.source.copy_to(0, block);
        let steps = steps_per_unit(one_lane::exponentials(block))?;
        quantize(block, steps, out);
        return Ok(());
    }
    let ((max, excess), mut buffer) = (row.measure(), Buffer::<f32>::new());
    let steps = steps_per_unit(excess)?;
    for range in spans(0..row.len, BLOCK) {
        let block = buffer.take(range.len());
        row.source.copy_to(range.start, block);
        Row::in_place(block.len()).pass(
            zero,
            &mut Buffer::new(),
            block,
            #[inline(always)]
            |Loaded { logit, .. }| (exp_nonpositive(gap(logit, zero.splat(max))), []),
        );
        quantize(block, steps, out.get_mut(range).unwrap_or_default());
    }
    Ok(())
}

/// How many output steps an exponential of 1 is worth.
#[inline(always)]
fn steps_per_unit(excess: f32) -> Result<f32> {
    if excess.is_nan() {
        let problem = "hold a NaN, or only -inf, so their softmax is NaN, which int8 cannot hold";
        return Err(Error::new(ErrorKind::Unsupported, "logits", problem));
    }
    Ok(256.0 / (1.0 + excess))
}

#[inline(always)]
fn quantize(exponentials: &[f32], steps: f32, out: &mut [i8]) {
    // Adding 2^23 rounds to an integer and leaves it in the low bits. Unlike a cast, it vectorizes.
    const ROUNDER: f32 = 8_388_608.0;
    for (slot, &e) in out.iter_mut().zip(exponentials) {
        let level = (e * steps + ROUNDER).to_bits().min((ROUNDER + 255.0).to_bits());
        *slot = (level as i8).wrapping_add(i8::MIN);
    }
}

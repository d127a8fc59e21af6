//! Softmax with TFLite's int8 output.

use super::normalize::probabilities;
use super::top::{Top, shift};
use crate::error::{Error, ErrorKind, InRange, Result};
use crate::kernel::rank::largest;
use crate::math::{BLOCK, Buffer, Total, spans, sweep};
use crate::operand::{Logits, Source};
use crate::rows::Slices;
use crate::simd::{Lanes, Step, dispatch};

/// A row this short is kept on the stack, so that each exponential is computed only once.
const SHORT_ROW: usize = if cfg!(hosted) { BLOCK } else { 16 };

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
    let Logits { source, shape } = logits.into();
    Error::check_length("out", out.len(), shape.count())?;
    if quantized(&source, out) {
        return Ok(());
    }
    let problem = "hold a NaN, or only -inf, so their softmax is NaN, which int8 cannot hold";
    Err(Error::new(ErrorKind::Unsupported, "logits", problem))
}

/// Writes nothing, and returns `false`, if the softmax is NaN.
#[inline]
fn quantized(logits: &Source<'_, f32>, out: &mut [i8]) -> bool {
    let (len, mut buffer) = (out.len(), Buffer::<f32, SHORT_ROW>::new());
    if len <= SHORT_ROW {
        let row = buffer.take(len);
        logits.copy_to(0, row);
        probabilities(&mut Slices::in_place(row));
        let is_defined = row.first().is_none_or(|probability| !probability.is_nan());
        if is_defined {
            quantize(row, 256.0, out);
        }
        return is_defined;
    }
    // A copy of the whole row would need memory, so the first two passes only measure it.
    let mut max = f32::NEG_INFINITY;
    for range in spans(0..len, SHORT_ROW) {
        let block = logits.slice(range, &mut buffer);
        max = max.at_least(largest(block));
    }
    let (max, mut sum) = (shift(max), Total::ZERO);
    for range in spans(0..len, SHORT_ROW) {
        sum = sum.add_unguarded(exponentials(logits, range.start, max, buffer.take(range.len())));
    }
    if sum.value().is_nan() {
        return false;
    }
    for range in spans(0..len, SHORT_ROW) {
        let block = buffer.take(range.len());
        exponentials(logits, range.start, max, block);
        quantize(block, 256.0 / sum.value(), out.part_mut(range));
    }
    true
}

/// Fills `out` with `exp(x - max)` of the logits from `start` on, and returns their sum.
#[inline(never)]
fn exponentials(logits: &Source<'_, f32>, start: usize, max: f32, out: &mut [f32]) -> f32 {
    #[inline(always)]
    fn lanes<V: Step<f32>>(zero: V, max: f32, out: &mut [f32]) -> f32 {
        let top = Top::new(zero.splat(max));
        let [sum] = sweep(
            zero,
            out.len(),
            out,
            #[inline(always)]
            |at, old| {
                let e = top.exponential(at.load(old));
                (e, [e])
            },
        );
        sum.value()
    }
    logits.copy_to(start, out);
    dispatch!(f32, out.len(), lanes(max, out))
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

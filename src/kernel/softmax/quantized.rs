//! Softmax with TFLite's int8 output.

use super::normalize::probabilities;
use super::top::{Top, shift};
use crate::error::{Error, ErrorKind, InRange, Result};
use crate::kernel::rank::largest;
use crate::math::{BLOCK, Buffer, Total, spans, sweep};
use crate::operand::{Logits, Source};
use crate::rows::Slices;
use crate::simd::{Lanes, Step, dispatch};
use core::ops::Range;

/// This many classes of a row stay on the stack, so that their exponentials are computed only once.
const KEPT: usize = if cfg!(hosted) { BLOCK } else { 40 };

/// The others are read this many at a time.
const SPARE: usize = if cfg!(hosted) { BLOCK } else { 8 };

/// Turns the logits of one example into the int8 probabilities that a TFLite model outputs.
///
/// This is [`softmax`](super::normalize::softmax) quantized as TFLite does it, with scale 1/256 and zero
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
    let (mut kept, mut spare) = (Buffer::<f32, KEPT, 16>::new(), Buffer::<f32, SPARE>::new());
    let (len, kept) = (out.len(), kept.take(out.len().min(KEPT)));
    logits.copy_to(0, kept);
    // With vectors, one call for all three passes is faster.
    if cfg!(simd) && len <= KEPT {
        probabilities(&mut Slices::in_place(kept));
        let is_defined = kept.first().is_none_or(|probability| !probability.is_nan());
        if is_defined {
            quantize(kept, 256.0, out);
        }
        return is_defined;
    }
    // Each pass reads the other classes anew.
    let (others, mut max) = (kept.len()..len, top_of(kept));
    for range in spans(others.clone(), SPARE) {
        max = max.at_least(top_of(read(logits, range, &mut spare)));
    }
    let max = shift(max);
    let mut sum = Total::of(exponentiate(kept, max));
    for range in spans(others.clone(), SPARE) {
        sum = sum.add_unguarded(exponentiate(read(logits, range, &mut spare), max));
    }
    let steps = 256.0 / sum.sum;
    if steps.is_nan() {
        return false;
    }
    quantize(kept, steps, out);
    for range in spans(others, SPARE) {
        let block = read(logits, range.clone(), &mut spare);
        exponentiate(block, max);
        quantize(block, steps, out.part_mut(range));
    }
    true
}

#[inline(always)]
fn read<'a>(
    logits: &Source<'_, f32>,
    range: Range<usize>,
    spare: &'a mut Buffer<f32, SPARE>,
) -> &'a mut [f32] {
    let block = spare.take(range.len());
    logits.copy_to(range.start, block);
    block
}

#[inline(always)]
fn top_of(block: &[f32]) -> f32 {
    if cfg!(hosted) {
        largest(block)
    } else {
        block.iter().fold(f32::NEG_INFINITY, |max, &x| max.at_least(x))
    }
}

/// Replaces each logit with `exp(x - max)`, and returns their sum.
#[inline(never)]
fn exponentiate(block: &mut [f32], max: f32) -> f32 {
    #[inline(always)]
    fn lanes<V: Step<f32>>(zero: V, max: f32, block: &mut [f32]) -> f32 {
        let top = Top::new(zero.splat(max));
        let [sum] = sweep(
            zero,
            block.len(),
            block,
            #[inline(always)]
            |at, old| {
                let e = top.exponential(at.load(old));
                (e, [e])
            },
        );
        sum.value()
    }
    if cfg!(hosted) {
        return dispatch!(f32, block.len(), lanes(max, block));
    }
    // A microcontroller's block is short enough for a plain sum.
    let top = Top::new(max);
    block.iter_mut().fold(0.0, |sum, x| {
        *x = top.exponential(*x);
        sum + *x
    })
}

#[inline(always)]
fn quantize(exponentials: &[f32], steps: f32, out: &mut [i8]) {
    // Adding 1.5 · 2²³ rounds to an integer and leaves it in the low bits. Unlike a cast, it vectorizes.
    const ROUNDER: f32 = 12_582_912.0;
    for (slot, &e) in out.iter_mut().zip(exponentials) {
        let level = (e * steps + (ROUNDER - 128.0)).to_bits() as i16;
        *slot = level.clamp(-128, 127) as i8;
    }
}

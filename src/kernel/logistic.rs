//! Sigmoid cross-entropy without options: its formula, and its vector loop.

use super::elementwise::Formula;
use crate::math::{exp_quick, log1p_unit, surprise};
use crate::operand::Real;
use crate::simd::Lanes;
#[cfg(simd)]
use {
    super::elementwise::{Elements, weighted_terms_lanes},
    crate::error::InRange,
    crate::math::{Buffer, Total, Values, from_cache_line, log1p_finite, spans, sweep},
    crate::operand::Sink,
    crate::simd::{Cache, Step, WIDEST, Window, dispatch},
};

/// `y · softplus(-x) + (1 - y) · softplus(x)`.
#[derive(Clone, Copy)]
pub(crate) struct PlainLogistic;

impl<T: Real> Formula<T> for PlainLogistic {
    const BINARY_LABELS: bool = true;

    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, _: V) -> (V, V) {
        LogisticFromExp.evaluate(x, y, exp_quick(-x.abs()))
    }

    #[cfg(simd)]
    #[inline(always)]
    fn run(
        self,
        elements: &Elements<'_, T>,
        losses: Option<&mut [T]>,
        grad: Option<Sink<'_, T>>,
    ) -> Total<T> {
        dispatch!(T, elements.len, registers = 4, in_blocks(*elements, losses, grad))
    }
}

/// [`PlainLogistic`] with `e = exp(-|x|)` as its third operand. From the side of the logit's sign, the
/// loss is `log(1 + e) + x · miss`, and nothing cancels.
#[derive(Clone, Copy)]
pub(crate) struct LogisticFromExp;

impl<T: Real> Formula<T> for LogisticFromExp {
    const PREFETCH: bool = true;

    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, small: V) -> (V, V) {
        let quotient = small / (x.constant(1.0) + small);
        let (miss, slope) = miss_and_slope(x, y, quotient);
        // A polynomial in the quotient saves a division, but is too long in `f64` or without fusing.
        let loss = if const { V::FUSES && size_of::<T>() == size_of::<f32>() } {
            surprise(quotient).mul_add(quotient, x.weighted(miss))
        } else {
            log1p_unit(small) + x.weighted(miss)
        };
        (loss, slope)
    }
}

/// How far the label is from the logit's side, 0 or 1, and the slope. `quotient` is `sigmoid(-|x|)`.
#[inline(always)]
fn miss_and_slope<T: Real, V: Lanes<T>>(x: V, y: V, quotient: V) -> (V, V) {
    // Comparisons would compete with the multiplications, so the sign is moved as a bit.
    let (sign, half) = (x.and_bits(x.constant(-0.0)), x.constant(0.5));
    if const { V::FUSES } {
        let unit = x.constant(1.0).add_bits(sign);
        let miss = unit.mul_add(half, half) - y;
        return (miss, (-unit).mul_add(quotient, miss));
    }
    let miss = half + half.add_bits(sign) - y;
    (miss, miss - quotient.add_bits(sign))
}

/// The most steps in a block. Each factor of a product adds up to one `ε` to its error.
#[cfg(simd)]
const STEPS: usize = 16;
/// The most elements in a block.
#[cfg(simd)]
const BLOCK_LEN: usize = 1024;
/// Elements by which fetching from memory runs ahead.
#[cfg(simd)]
const LEAD: usize = 2 * BLOCK_LEN;

/// A block on cache lines. It also aligns its frame, so that no spilled register straddles two pages.
#[cfg(simd)]
#[repr(align(64))]
struct Aligned<T>(Buffer<T, { BLOCK_LEN + WIDEST }, { 64 + WIDEST }>);

#[cfg(simd)]
impl<T: Real> Aligned<T> {
    #[inline(always)]
    fn take(&mut self, len: usize) -> &mut [T] {
        from_cache_line(self.0.take(len + WIDEST)).part_mut(0..len)
    }
}

/// The plain loop would take each step from the logit to the loss and its slope. This one departs from
/// it in two ways.
///
/// 1. It first takes the exponentials of a block. The whole formula is a chain of 30 dependent
///    instructions, and a CPU does not look far enough ahead to overlap such steps.
/// 2. Under one weight it takes one logarithm for a block, since `Σ log(1 + e)` is `log Π(1 + e)`.
///
/// Neither the sum nor the gradient depends on which outputs are wanted.
#[cfg(simd)]
#[inline(always)]
fn in_blocks<T: Real, V: Step<T>>(
    zero: V,
    all: Elements<'_, T>,
    mut losses: Option<&mut [T]>,
    mut grad: Option<Sink<'_, T>>,
) -> Total<T> {
    if const { V::LANES == 1 } {
        return weighted_terms_lanes(zero, PlainLogistic, all, losses, grad);
    }
    debug_assert!(all.len == 0 || losses.is_none() || all.logits.get().is_some());
    // A product needs two steps. Without it, the sum is that of the very losses that a caller can ask for.
    let one_weight = all.weights.as_constant().filter(|weight| !weight.is_zero() && all.len >= 2 * V::LANES);
    let (mut total, mut buffer) = (Total::ZERO, Aligned(Buffer::new()));
    for range in spans(0..all.len, BLOCK_LEN.min(STEPS * V::LANES)) {
        let mut grad = grad.as_mut().map(|grad| grad.slice(range.clone()));
        let losses = losses.as_deref_mut().map(|losses| losses.part_mut(range.clone()));
        let (len, logits) = (range.len(), all.logits.slice(range.clone()));
        let (labels, weights) = (all.labels.slice(range.clone()), all.weights.slice(range));
        let (out, small) = (grad.as_ref().map_or(&[][..], |grad| grad.out), buffer.take(len));
        let x = logits.or(out);
        zero.pass(
            #[inline(always)]
            || exponentials(zero, x, small),
        );
        let block = Elements { len, logits, labels, extra: Values::each(small), weights };
        let mut sum = T::ZERO;
        if let Some(weight) = one_weight {
            let grad = grad.take_if(|_| losses.is_none()).map(|grad| grad.scale(weight));
            sum = weight
                * zero.pass(
                    #[inline(always)]
                    || unweighted_sum(zero, block, grad),
                );
        }
        if one_weight.is_none() || losses.is_some() {
            let each = zero.pass(
                #[inline(always)]
                || weighted_terms_lanes(zero, LogisticFromExp, block, losses, grad),
            );
            sum = if one_weight.is_some() { sum } else { each.value() };
        }
        total = total.add_unguarded(sum);
    }
    total
}

#[cfg(simd)]
#[inline(always)]
fn exponentials<T: Real, V: Step<T>>(zero: V, logits: &[T], out: &mut [T]) {
    sweep(
        zero,
        out.len(),
        out,
        #[inline(always)]
        |at, _| {
            at.prefetch(logits, LEAD, Cache::Second);
            (exp_quick(-at.load(logits).abs()), [])
        },
    );
}

/// The sum of a block's losses, and their gradient. It reads no weight.
#[cfg(simd)]
#[inline(always)]
fn unweighted_sum<T: Real, V: Step<T>>(zero: V, block: Elements<'_, T>, grad: Option<Sink<'_, T>>) -> T {
    let (scale, accumulate) = grad.as_ref().map_or((T::ONE, false), |grad| (grad.scale, grad.accumulate));
    // `excess` is `Π(1 + e) - 1`, which keeps the digits of a small `e`.
    let (one, mut excess, mut linear) = (zero.constant(1.0), zero, zero);
    sweep(
        zero,
        block.len,
        grad.map(|grad| grad.out),
        #[inline(always)]
        |at, old| {
            let (x, small) = (at.input(block.logits, old), at.load(block.extra.stored()));
            at.prefetch(block.labels.stored(), LEAD, Cache::Second);
            at.prefetch(old, LEAD, Cache::Second);
            let (miss, slope) = miss_and_slope(x, at.read(block.labels), small / (one + small));
            if let Window::Step(_) = at.window {
                excess = excess.mul_add(one + small, small);
                linear = linear + x.weighted(miss);
            } else {
                // The tail comes first, and overlaps its neighbour.
                let rest = block.len % V::LANES;
                (excess, linear) = (small.keep_last(rest), x.weighted(miss).keep_last(rest));
            }
            (Sink::combine(accumulate, at, old, slope * zero.splat(scale)), [])
        },
    );
    (log1p_finite(excess) + linear).sum_lanes()
}

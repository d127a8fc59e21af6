//! A chunk of tokens with the logits of some classes at a time. That is enough for the loss alone.

use super::{CHUNK, Chunk};
use crate::error::InRange;
use crate::kernel::softmax::formula::Smoothing;
use crate::kernel::softmax::top::{Term, Top, shift};
use crate::loss::SoftmaxCrossEntropy;
use crate::loss::extended_entropy::{Extras, capped};
use crate::math::{Total, Values, log1p_finite, sweep};
use crate::operand::Real;
use crate::simd::{Step, dispatch};
use crate::tensor::Projection;

/// What a token's loss needs of the classes so far, measured from the largest of their logits.
#[derive(Clone, Copy)]
struct Summary<T> {
    max: T,
    own: T,
    /// The sum of the other classes' exponentials. Apart from the own, it keeps a small loss accurate.
    others: Total<T>,
    /// What smoothing has spread over the classes, and their [`Term::half_cost`].
    mass: Total<T>,
    half_cost: Total<T>,
}

/// What is the same for every token in one span of classes.
struct Span<'a, T> {
    first: usize,
    cap: Option<T>,
    spread: T,
    weights: Values<'a, T>,
}

#[inline(never)]
pub(super) fn evaluate<T: Real>(
    layer: &Projection<'_, T>,
    loss: &SoftmaxCrossEntropy<'_, T>,
    chunk: &mut Chunk<'_, T>,
    room: &mut [T],
) {
    let (Extras { cap, z_loss, term_weights }, classes) = (loss.extras(), layer.outputs());
    let weights = term_weights.map_or(Values::ONE, Values::each);
    let (kept, spread) =
        Smoothing::new(loss.smoothing, classes).map_or((T::ONE, T::ZERO), |by| (by.kept, by.spread));
    let empty = Summary {
        max: -T::INFINITY,
        own: T::ZERO,
        others: Total::ZERO,
        mass: Total::ZERO,
        half_cost: Total::ZERO,
    };
    let (mut summaries, tokens, mut first) = ([empty; CHUNK], chunk.ids.len(), 0);
    while first < classes {
        let len = room.len().checked_div(tokens).unwrap_or(0).max(1).min(classes - first);
        let (all, span) = (
            room.part_mut(0..tokens * len),
            &Span { first, cap, spread, weights: weights.slice(first..first + len) },
        );
        layer.forward_part(chunk.features, first..first + len, all);
        for (row, (&id, summary)) in chunk.ids.iter().zip(&mut summaries).enumerate() {
            dispatch!(
                T,
                len,
                registers = 2,
                add_span(span, id as usize, all.part_mut(row * len..(row + 1) * len), summary)
            );
        }
        first += len;
    }

    for ((slot, &id), summary) in chunk.losses.iter_mut().zip(chunk.ids).zip(&summaries) {
        let (max, own_mass) = (shift(summary.max), kept * weights.get(id as usize));
        let Term { e, half_cost, .. } = Top::new(max).term(summary.own, own_mass);
        let (log_sum, half_cost) =
            (log1p_finite(summary.others.value() + (e - T::ONE)), half_cost + summary.half_cost.value());
        let drift = ((max + log_sum) * (max + log_sum)).weighted(z_loss);
        *slot = (own_mass + summary.mass.value()) * log_sum + (half_cost + half_cost) + drift;
    }
}

/// It spoils the logits.
#[inline(always)]
fn add_span<T: Real, V: Step<T>>(
    zero: V,
    span: &Span<'_, T>,
    id: usize,
    logits: &mut [T],
    summary: &mut Summary<T>,
) {
    let (len, mut max) = (logits.len(), zero.splat(summary.max));
    sweep(
        zero,
        len,
        &mut *logits,
        #[inline(always)]
        |at, old| {
            let x = capped(at.load(old), span.cap).0;
            max = max.at_least(x);
            (x, [])
        },
    );
    let max = max.max_lane();
    let earlier = Top::new(max).term(summary.max, summary.mass.value());
    let (top, mut half_cost) = (Top::new(zero.splat(max)), Total::of(earlier.half_cost));
    if !span.spread.is_zero() {
        let [mass, cost] = sweep(
            zero,
            len,
            None,
            #[inline(always)]
            |at, _| {
                let mass = at.read(span.weights) * zero.splat(span.spread);
                (zero, [mass, top.term(at.load(logits), mass).half_cost])
            },
        );
        (summary.mass, half_cost) = (summary.mass.merge(mass), half_cost.merge(cost));
    }
    if let Some(own) = id.checked_sub(span.first).and_then(|offset| logits.get_mut(offset)) {
        summary.own = core::mem::replace(own, -T::INFINITY);
    }
    // While every class is masked, each counts as 1. The first that is not multiplies those by 0.
    let [others] = sweep(
        zero,
        len,
        None,
        #[inline(always)]
        |at, _| (zero, [top.exponential(at.load(logits))]),
    );
    (summary.max, summary.others) = (max, summary.others.times(earlier.e).merge(others));
    summary.half_cost = summary.half_cost.merge(half_cost);
}

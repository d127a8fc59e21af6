//! A chunk of tokens with the logits of some classes at a time. That is enough for the loss alone.

use super::{CHUNK, Chunk};
use crate::error::InRange;
use crate::kernel::softmax::formula::Smoothing;
use crate::kernel::softmax::top::{gap, shift};
use crate::kernel::{log_sum_exp, sum, total};
use crate::loss::SoftmaxCrossEntropy;
use crate::loss::extended_entropy::{Extras, capped};
use crate::math::{Total, Values, log_add, softplus, sweep};
use crate::operand::Real;
use crate::simd::{Step, dispatch};
use crate::tensor::Projection;

/// What a token's loss needs of the classes so far.
#[derive(Clone, Copy)]
struct Summary<T> {
    own: T,
    /// The log-sum-exp of the other classes. Apart from the own, it keeps a small loss accurate.
    others: T,
    /// `Σ weight · logit` over all classes, for smoothing.
    weighted: Total<T>,
}

#[inline(never)]
pub(super) fn evaluate<T: Real>(
    layer: &Projection<'_, T>,
    loss: &SoftmaxCrossEntropy<'_, T>,
    chunk: &mut Chunk<'_, T>,
    room: &mut [T],
) {
    let (Extras { cap, z_loss, term_weights }, classes) = (loss.extras(), layer.outputs());
    let (weights, smoothing) =
        (term_weights.map_or(Values::ONE, Values::each), Smoothing::new(loss.smoothing, classes));
    let mut summaries = [Summary { own: T::ZERO, others: -T::INFINITY, weighted: Total::ZERO }; CHUNK];
    let (tokens, mut first) = (chunk.ids.len(), 0);
    while first < classes {
        let len = room.len().checked_div(tokens).unwrap_or(0).clamp(1, classes - first);
        let all = room.part_mut(0..tokens * len);
        layer.forward_part(chunk.features, first..first + len, all);
        if cap.is_some() {
            dispatch!(T, all.len(), registers = 2, cap_each(all, cap));
        }
        for (row, (&id, summary)) in chunk.ids.iter().zip(&mut summaries).enumerate() {
            let logits = all.part_mut(row * len..(row + 1) * len);
            if smoothing.is_some() {
                summary.weighted = summary.weighted.merge(total(logits, weights.slice(first..first + len)));
            }
            if let Some(own) = (id as usize).checked_sub(first).and_then(|offset| logits.get_mut(offset)) {
                summary.own = core::mem::replace(own, -T::INFINITY);
            }
            summary.others = log_add(summary.others, log_sum_exp(&*logits)).0;
        }
        first += len;
    }

    let all_weights = term_weights.map_or(T::from_len(classes), sum);
    for ((slot, &id), Summary { own, others, weighted }) in
        chunk.losses.iter_mut().zip(chunk.ids).zip(summaries)
    {
        let log_partition = shift(log_add(own, others).0);
        let own_cost = if log_partition.is_nan() { T::NAN } else { softplus(gap(others, own)) };
        let (kept, spread) = smoothing.map_or((T::ONE, T::ZERO), |by| (by.kept, by.spread));
        let spread_cost = (log_partition * all_weights - weighted.value()).at_least(T::ZERO).weighted(spread);
        *slot = own_cost.weighted(kept * weights.get(id as usize))
            + spread_cost
            + (log_partition * log_partition).weighted(z_loss);
    }
}

#[inline(always)]
fn cap_each<T: Real, V: Step<T>>(zero: V, logits: &mut [T], cap: Option<T>) {
    sweep(
        zero,
        logits.len(),
        logits,
        #[inline(always)]
        |at, old| (capped(at.load(old), cap).0, []),
    );
}

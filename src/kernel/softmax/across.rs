//! One row per lane, for few classes: every lane does useful work, and none is reduced sideways.

use super::batch::SoftmaxRows;
use super::formula::{Smoothing, excess, exponential, gap, half_cost, shift};
use crate::math::{At, Operand, log1p};
use crate::operand::{Buffer, Grad, Real, Targets};
use crate::simd::{Cache, Step, WIDEST};
use core::ops::Range;

/// Beyond this many classes the transposition costs more than it saves.
pub(super) const MAX_CLASSES: usize = 128;
/// Up to this many, a smaller buffer saves clearing the large one.
const FEW_CLASSES: usize = 24;
const MAX_ROWS: usize = 2 * WIDEST;

/// As [`SoftmaxRows::cross_entropy`].
#[inline(always)]
pub(super) fn cross_entropy<T: Real, V: Step<T>>(
    zero: V,
    batch: &SoftmaxRows<'_, T>,
    rows: Range<usize>,
    weights: Operand<'_, T>,
    losses: &mut [T],
    mut grad: Grad<'_, T>,
) {
    let classes = batch.classes.min(MAX_CLASSES);
    let smoothing = Smoothing::new(batch.smoothing, classes);
    let mut widened = Buffer::<T, { MAX_ROWS * MAX_CLASSES }>::new();
    let (mut few, mut many, mut labels) = (None, None, None);
    let logits = match classes {
        ..=FEW_CLASSES => &mut few.insert([zero; FEW_CLASSES])[..classes],
        _ => &mut many.insert([zero; MAX_CLASSES])[..classes],
    };
    let (mut staged, whole) = ([T::ZERO; MAX_ROWS], At::new(zero, 0, V::LANES));

    for (group, losses) in losses.chunks_mut(V::LANES).enumerate() {
        let (offset, count) = (group * V::LANES, losses.len());
        let first = rows.start + offset;
        // Rows beyond the group are never kept, and reading on saves padding its last ones.
        let end = if batch.logits.native().is_some() { batch.rows } else { first + count };
        V::load_columns(batch.logits.read(first * classes..end * classes, &mut widened).values(), logits);
        // Transposing reads and writes in bursts, too short for the CPU to fetch ahead by itself.
        for step in 0..classes {
            let ahead = (2 * classes + step) * V::LANES;
            zero.prefetch(
                batch.logits.native().map_or(&[], Operand::values),
                first * classes + ahead,
                Cache::First,
            );
            zero.prefetch(grad.out, offset * classes + ahead, Cache::First);
        }
        let weight = match weights.as_constant() {
            None if count < V::LANES => {
                weights.slice(offset..offset + count).copy_to(&mut staged);
                whole.load(&staged)
            }
            _ => At::new(zero, offset, V::LANES).read(weights),
        };
        let scale = grad.is_wanted().then_some(grad.scale);

        let mut id = zero;
        if let Targets::Classes(ids) = batch.targets {
            ids.slice(first..first + count).widen(&mut staged);
            id = whole.load(&staged);
        }
        let loss = if matches!(batch.targets, Targets::Classes(_)) && batch.smoothing == T::ZERO {
            against_ids(logits, id, weight, scale)
        } else {
            let labels = &mut labels.get_or_insert([zero; MAX_CLASSES])[..classes];
            match batch.targets {
                Targets::Classes(_) => one_hot(id, labels),
                Targets::Dense(values) => match values.as_constant() {
                    Some(value) => labels.fill(zero.splat(value)),
                    None => {
                        V::load_columns(values.slice(first * classes..batch.rows * classes).values(), labels)
                    }
                },
            }
            against_labels(logits, labels, smoothing, weight, scale)
        };
        if count == V::LANES {
            whole.store(losses, loss);
        } else {
            whole.store(&mut staged, loss);
            Operand::each(&staged).copy_to(losses);
        }

        if grad.is_wanted() {
            // A group may spill zeros into the next one's rows, which are written after it.
            let Grad { out, accumulate, .. } = grad.slice(offset * classes..rows.len() * classes);
            V::store_columns(logits, out, accumulate);
        }
    }
}

/// The losses without smoothing. Given a `scale`, the logits become their weighted gradient.
#[inline(always)]
fn against_ids<T: Real, V: Step<T>>(logits: &mut [V], id: V, weight: V, scale: Option<T>) -> V {
    let (zero, one) = (id.constant(0.0), id.constant(1.0));
    // An id out of range picks no logit, and leaves the NaN.
    let (mut max, mut picked, mut class) = (id.splat(-T::INFINITY), id.splat(T::NAN), zero);
    for &x in logits.iter() {
        (max, picked, class) = (max.at_least(x), V::select(id.equal(class), x, picked), class + one);
    }
    let (max, mut sums) = (shift(max), [zero; 2]);
    for x in logits.iter_mut() {
        let (e, [all, below]) = exponential(*x, max);
        (*x, sums) = (e, [sums[0] + all, sums[1] + below]);
    }
    let excess = excess(sums);
    if let Some(scale) = scale {
        let (share, mut class) = (weight * id.splat(scale) / (one + excess), zero);
        for e in logits {
            *e = (V::select(id.equal(class), *e - one - excess, *e) * share).zero_if(weight.is_zero());
            class = class + one;
        }
    }
    log1p(excess) - gap(picked, max)
}

/// Columns of labels; all NaN for an id out of range.
#[inline(always)]
fn one_hot<T: Real, V: Step<T>>(id: V, labels: &mut [V]) {
    let (one, mut class) = (id.constant(1.0), id.constant(0.0));
    let valid = id.at_least(class).at_most(id.splat(T::from_count(labels.len() as u64)) - one).equal(id);
    for label in labels {
        *label = V::select(id.equal(class), one, id.splat(T::NAN).zero_if(valid));
        class = class + one;
    }
}

/// As [`against_ids`], for any labels and smoothing.
#[inline(always)]
fn against_labels<T: Real, V: Step<T>>(
    logits: &mut [V],
    labels: &[V],
    smoothing: Smoothing<T>,
    weight: V,
    scale: Option<T>,
) -> V {
    let zero = weight.constant(0.0);
    let (mut max, mut label_sum) = (zero.splat(-T::INFINITY), zero);
    for (&x, &label) in logits.iter().zip(labels) {
        (max, label_sum) = (max.at_least(x), label_sum + label);
    }
    let (max, mut sums, mut cost) = (shift(max), [zero; 2], zero);
    for (x, &label) in logits.iter_mut().zip(labels) {
        cost = cost + half_cost(*x, max, smoothing.apply(label));
        let (e, [all, below]) = exponential(*x, max);
        (*x, sums) = (e, [sums[0] + all, sums[1] + below]);
    }
    let excess = excess(sums);
    if let Some(scale) = scale {
        let slope = smoothing.slope(label_sum, excess, weight * zero.splat(scale));
        for (e, &label) in logits.iter_mut().zip(labels) {
            *e = slope.at(*e, label).zero_if(weight.is_zero());
        }
    }
    smoothing.loss(cost, label_sum, excess)
}

//! Consecutive long rows, with the three passes of [`along`](super::along) overlapped.
//!
//! The exponentials keep the arithmetic units busy and leave memory idle; the other two passes do
//! the opposite. So the loop over one row's exponentials also finds the next row's maximum and
//! scales the row before. No pass then waits for the one that it follows.

use super::along::scale;
use super::formula::{gap, shift};
use crate::kernel::pass::Row;
use crate::math::{At, Operand, exp_clamped, log1p, sweep};
use crate::operand::{Buffer, Grad, Ids, Real};
use crate::simd::{Cache, Step, WIDEST, dispatch};

/// Elements by which fetching runs ahead.
const LEAD: usize = 2048;

/// What one row hands to the next.
struct Relay<'a, T> {
    /// The next row's maximum, if it has been found.
    max: Option<T>,
    /// Exponentials that are yet to be multiplied by `factor`.
    parked: &'a mut [T],
    factor: T,
    /// One of them that gets this value instead.
    exception: (usize, T),
}

impl<'a, T: Real> Relay<'a, T> {
    #[inline(always)]
    fn new() -> Self {
        Self { max: None, parked: &mut [], factor: T::ZERO, exception: (usize::MAX, T::ZERO) }
    }

    /// Finishes the parked row, and parks the exponentials of `logits` in `out`, unless that is
    /// empty. Returns their shift, and their sum without that of class `except`. `next` is empty
    /// after the last row.
    #[inline(always)]
    fn advance<V: Step<T>>(
        &mut self,
        zero: V,
        [logits, next]: [&[T]; 2],
        except: Option<usize>,
        out: &'a mut [T],
    ) -> (T, T) {
        let top = match self.max {
            Some(known) => known,
            None => Row::of(logits).max(zero, &mut Buffer::new(), &[]),
        };
        let (len, factor) = (logits.len(), zero.splat(self.factor));
        // The tail overlaps its neighbour, so it is left out of the loop: it must be scaled only once.
        let tail_at = At::tail(zero, len);
        let tail = tail_at.load(self.parked) * factor;
        let steps = self.parked.get_mut(..len - len % V::LANES).unwrap_or_default();
        let (known, next) = next.get(..len).map_or((false, logits), |next| (true, next));
        let mut next_max = zero.splat(-T::INFINITY);
        let [sum] = sweep(
            zero,
            len,
            out,
            #[inline(always)]
            |at, out| {
                at.prefetch(next, LEAD, Cache::Second);
                at.prefetch(out, LEAD, Cache::Second);
                // Both are always there. Loading them with a fallback would cost 7%.
                let Some((logits, next)) = at.get(logits).zip(at.get(next)) else {
                    return (factor, [factor]);
                };
                next_max = next_max.at_least(next);
                at.update(
                    steps,
                    #[inline(always)]
                    |e| e * factor,
                );
                let e = exp_clamped(logits - zero.splat(top));
                (
                    e,
                    [except.map_or(
                        e,
                        #[inline(always)]
                        |class| at.without(e, class),
                    )],
                )
            },
        );
        self.max = known.then_some(next_max.max_lane());
        tail_at.store(self.parked, tail);
        self.write_exception();
        let sum = if top.is_finite() { sum.value() } else { at_infinity(logits, top, except, out) };
        self.parked = out;
        (shift(top), sum)
    }

    #[inline(always)]
    fn finish<V: Step<T>>(&mut self, zero: V) {
        scale(zero, self.parked, zero.splat(self.factor));
        self.write_exception();
    }

    #[inline(always)]
    fn write_exception(&mut self) {
        if let Some(slot) = self.parked.get_mut(self.exception.0) {
            *slot = self.exception.1;
        }
    }
}

/// Does a row again whose maximum is infinite, which the loop spends no instruction on.
#[cold]
#[inline(never)]
fn at_infinity<T: Real>(logits: &[T], max: T, except: Option<usize>, out: &mut [T]) -> T {
    let mut sum = 0;
    for (index, &logit) in logits.iter().enumerate() {
        sum += u64::from(logit == max && Some(index) != except);
        if let Some(slot) = out.get_mut(index) {
            *slot = T::ONE.only_if(logit == max);
        }
    }
    let defined = max > T::ZERO && !logits.iter().any(|logit| logit.is_nan());
    if defined { T::from_count(sum) } else { T::NAN }
}

/// The softmax of each row of `len` logits, where `len` is not 0.
pub(crate) fn probabilities<T: Real>(logits: &[T], len: usize, out: &mut [T]) {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(zero: V, logits: &[T], len: usize, out: &mut [T]) {
        let (mut relay, mut rows) = (Relay::new(), logits.chunks(len.max(1)));
        let mut row = rows.next().unwrap_or_default();
        for out in out.chunks_mut(len.max(1)) {
            let next = rows.next().unwrap_or_default();
            let (_, sum) = relay.advance(zero, [row, next], None, out);
            (row, relay.factor) = (next, T::ONE / sum);
        }
        relay.finish(zero);
    }
    dispatch!(T, len, registers = 4, lanes(logits, len, out));
}

/// Rows of `len` logits with a class id and a weight each.
pub(super) struct Labelled<'a, T> {
    pub(super) logits: &'a [T],
    pub(super) len: usize,
    pub(super) ids: Ids<'a>,
    pub(super) weights: Operand<'a, T>,
}

impl<T: Real> Labelled<'_, T> {
    /// As `SoftmaxRows::cross_entropy` without smoothing, for at most a block of `losses`.
    pub(super) fn cross_entropy(&self, losses: &mut [T], grad: Grad<'_, T>) {
        let mut others = Buffer::<T>::new();
        let others = others.take(losses.len());
        dispatch!(T, self.len, registers = 4, class_terms(self, losses, others, grad));
        dispatch!(T, usize::MAX, registers = 2, class_losses(losses, others));
    }

    #[inline(always)]
    fn row(&self, index: usize) -> &[T] {
        self.logits.get(index * self.len..(index + 1) * self.len).unwrap_or_default()
    }
}

/// Writes the gradient and, for each row, its class's [`gap`] and the sum of the other exponentials.
#[inline(always)]
fn class_terms<T: Real, V: Step<T>>(
    zero: V,
    rows: &Labelled<'_, T>,
    gaps: &mut [T],
    others: &mut [T],
    grad: Grad<'_, T>,
) {
    let (count, mut relay, mut outs) = (gaps.len(), Relay::new(), grad.out.chunks_mut(rows.len.max(1)));
    for (index, (class_gap, others)) in gaps.iter_mut().zip(others).enumerate() {
        let (out, weight) = (outs.next().unwrap_or_default(), rows.weights.get(index));
        if weight.is_zero() {
            Grad { out, ..grad }.zero();
            continue;
        }
        // The row after the last is another call's first, which then finds it in the cache.
        let next = (index + 1..count).find(|&next| !rows.weights.get(next).is_zero()).unwrap_or(count);
        let (logits, class) = (rows.row(index), rows.ids.class(index, rows.len).unwrap_or(usize::MAX));
        let (parked, added) = if grad.accumulate { (&mut [][..], out) } else { (out, &mut [][..]) };
        let (max, sum) = relay.advance(zero, [logits, rows.row(next)], Some(class), parked);
        (*class_gap, *others) = (logits.get(class).map_or(T::NAN, |&logit| gap(logit, max)), sum);
        relay.factor = grad.scale * weight / (sum + Operand::each(relay.parked).get(class));
        relay.exception = (class, -sum * relay.factor);
        if let Some(&before) = added.get(class) {
            let factor = grad.scale * weight / (sum + exp_clamped(*class_gap));
            Row::of(logits).exponentials(max, factor, Grad::accumulate(added));
            added[class] = before - sum * factor;
        }
    }
    relay.finish(zero);
}

/// Turns the gaps of [`class_terms`] into losses.
#[inline(always)]
fn class_losses<T: Real, V: Step<T>>(zero: V, gaps: &mut [T], others: &[T]) {
    let (mut staged, whole) = ([[T::ZERO; 2 * WIDEST]; 2], At::new(zero, 0, V::LANES));
    for (gaps, others) in gaps.chunks_mut(V::LANES).zip(others.chunks(V::LANES)) {
        Operand::each(gaps).copy_to(&mut staged[0]);
        Operand::each(others).copy_to(&mut staged[1]);
        let gap = whole.load(&staged[0]);
        // The excess needs relative accuracy only if the class is on top, and then this adds 0.
        let excess = whole.load(&staged[1]) + (exp_clamped(gap) - zero.constant(1.0));
        whole.store(&mut staged[0], log1p(excess) - gap);
        Operand::each(&staged[0]).copy_to(gaps);
    }
}

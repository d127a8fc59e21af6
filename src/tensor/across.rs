//! Many short rows, one per lane.

use super::Reduce;
use super::softmax::Function;
use crate::kernel::softmax::formula::{excess, exponential, gap, shift};
use crate::math::{At, Operand, log1p};
use crate::operand::{Buffer, Grad, Real, Source};
use crate::simd::{Step, WIDEST};
use core::ops::Range;

/// Beyond this width the transposition costs more than it saves.
pub(crate) const MAX_WIDTH: usize = 64;
const MAX_ROWS: usize = 2 * WIDEST;

pub(super) fn suits(reduce: &Reduce) -> bool {
    reduce.is_by_rows() && reduce.repeats <= MAX_WIDTH && reduce.results >= WIDEST
}

/// A group of rows, as one vector per column.
pub(crate) struct Columns<T, V> {
    vectors: [V; MAX_WIDTH],
    widened: Buffer<T, { MAX_ROWS * MAX_WIDTH }>,
    width: usize,
}

impl<T: Real, V: Step<T>> Columns<T, V> {
    #[inline(always)]
    pub(crate) fn new(zero: V, width: usize) -> Self {
        Self { vectors: [zero; MAX_WIDTH], widened: Buffer::new(), width }
    }

    /// As many of these rows as there are lanes.
    #[inline(always)]
    pub(crate) fn load(&mut self, source: &Source<'_, T>, rows: Range<usize>) -> &mut [V] {
        // Reading on past the group saves padding its last rows.
        let end = if source.native().is_some() { rows.end } else { rows.end.min(rows.start + V::LANES) };
        let columns = &mut self.vectors[..self.width.min(MAX_WIDTH)];
        V::load_columns(
            source.read(rows.start * self.width..end * self.width, &mut self.widened).values(),
            columns,
        );
        columns
    }
}

/// The values from `first` on, one per lane, with zeros past their end.
#[inline(always)]
pub(crate) fn load_lanes<T: Real, V: Step<T>>(zero: V, values: Operand<'_, T>, first: usize) -> V {
    let (values, whole) = (values.slice(first..values.values().len()), At::new(zero, 0, V::LANES));
    if !(1..V::LANES).contains(&values.values().len()) {
        return whole.read(values);
    }
    let mut staged = [T::ZERO; MAX_ROWS];
    values.copy_to(&mut staged);
    whole.load(&staged)
}

/// The reverse of [`load_lanes`].
#[inline(always)]
pub(crate) fn store_lanes<T: Real, V: Step<T>>(lanes: V, out: &mut [T], first: usize) {
    let (out, whole) = (out.get_mut(first..).unwrap_or_default(), At::new(lanes, 0, V::LANES));
    if out.len() >= V::LANES {
        return whole.store(out, lanes);
    }
    let mut staged = [T::ZERO; MAX_ROWS];
    whole.store(&mut staged, lanes);
    Operand::each(&staged).copy_to(out);
}

/// Records the rows from `first` on. May spill zeros into later rows, so groups go in order.
#[inline(always)]
pub(crate) fn store_rows<T: Real, V: Step<T>>(columns: &[V], out: &mut Grad<'_, T>, first: usize) {
    V::store_columns(columns, out.out.get_mut(first * columns.len()..).unwrap_or_default(), out.accumulate);
}

/// The first row of each group.
#[inline(always)]
pub(crate) fn groups<T: Real, V: Step<T>>(rows: usize) -> impl Iterator<Item = usize> {
    (0..rows.div_ceil(V::LANES)).map(|group| group * V::LANES)
}

/// Writes each row's sum over `divisor`, and returns whether all are finite.
#[inline(always)]
pub(super) fn sums<T: Real, V: Step<T>>(
    zero: V,
    values: &[T],
    reduce: &Reduce,
    divisor: T,
    out: &mut [T],
) -> bool {
    let (mut rows, mut not_finite) = (Columns::new(zero, reduce.repeats), zero);
    for first in groups::<T, V>(reduce.results) {
        let mut columns = rows.load(&Source::Real(values), first..reduce.results);
        while columns.len() > 1 {
            let (front, back) = columns.split_at_mut(columns.len().div_ceil(2));
            for (sum, &other) in front.iter_mut().zip(back.iter()) {
                *sum = *sum + other;
            }
            columns = front;
        }
        let sum = columns.first().copied().unwrap_or(zero);
        not_finite = sum.mul_add(zero, not_finite);
        store_lanes(sum / zero.splat(divisor), out, first);
    }
    not_finite.sum_lanes() == T::ZERO
}

#[inline(always)]
fn maximum<T: Real, V: Step<T>>(zero: V, columns: &[V]) -> V {
    let mut max = zero.splat(-T::INFINITY);
    for &x in columns {
        max = max.at_least(x);
    }
    max
}

/// Replaces the logits by their exponentials, or by their gaps, and returns the sums for [`excess`].
#[inline(always)]
fn exponentiate<T: Real, V: Step<T>>(columns: &mut [V], max: V, keep_gaps: bool) -> [V; 2] {
    let mut sums = [max.constant(0.0); 2];
    for x in columns {
        let (e, [all, below]) = exponential(*x, max);
        (*x, sums) = (if keep_gaps { gap(*x, max) } else { e }, [sums[0] + all, sums[1] + below]);
    }
    sums
}

#[inline(always)]
pub(super) fn forward<T: Real, V: Step<T>>(
    zero: V,
    function: Function,
    source: &Source<'_, T>,
    reduce: &Reduce,
    mut out: Grad<'_, T>,
) {
    let mut rows = Columns::new(zero, reduce.repeats);
    for first in groups::<T, V>(reduce.results) {
        let columns = rows.load(source, first..reduce.results);
        let max = maximum(zero, columns);
        if function == Function::Softmax {
            let share = zero.constant(1.0) / exponentiate(columns, shift(max), false)[0];
            for e in columns.iter_mut() {
                *e = *e * share;
            }
        } else {
            // Unshifted, a row of -inf has a log-sum-exp of -inf.
            let max = if function == Function::LogSumExp { max } else { shift(max) };
            let log_sum = log1p(excess(exponentiate(columns, max, true)));
            if function == Function::LogSumExp {
                store_lanes(max + log_sum, out.out, first);
                continue;
            }
            for gap in columns.iter_mut() {
                *gap = *gap - log_sum;
            }
        }
        store_rows(columns, &mut out, first);
    }
}

#[inline(always)]
pub(super) fn backward<T: Real, V: Step<T>>(
    zero: V,
    function: Function,
    source: &Source<'_, T>,
    reduce: &Reduce,
    upstream: &[T],
    mut grad: Grad<'_, T>,
) {
    let (mut rows, mut beside) = (Columns::new(zero, reduce.repeats), Columns::new(zero, reduce.repeats));
    for first in groups::<T, V>(reduce.results) {
        let columns = rows.load(source, first..reduce.results);
        let max = shift(maximum(zero, columns));
        let sums = exponentiate(columns, max, false);
        let share = zero.splat(grad.scale) / sums[0];
        if function == Function::LogSumExp {
            let share = share.weighted(load_lanes(zero, Operand::each(upstream), first));
            for e in columns.iter_mut() {
                *e = e.weighted(share);
            }
        } else {
            let upstream = &*beside.load(&Source::Real(upstream), first..reduce.results);
            if function == Function::Softmax {
                softmax_slopes(columns, upstream, sums[0], share);
            } else {
                let (excess, mut mass) = (excess(sums), zero);
                for &u in upstream {
                    mass = mass + u;
                }
                for (e, &u) in columns.iter_mut().zip(upstream) {
                    *e = super::softmax::log_softmax_slope(*e, u, mass, excess) * share;
                }
            }
        }
        store_rows(columns, &mut grad, first);
    }
}

/// Replaces exponentials that sum to `sum` by `e · (u - Σ p · u) · share`.
#[inline(always)]
fn softmax_slopes<T: Real, V: Step<T>>(columns: &mut [V], upstream: &[V], sum: V, share: V) {
    // Measured from the top class's upstream value, that class's gradient does not cancel.
    let (mut origin, mut moment) = (sum.constant(0.0), sum.constant(0.0));
    for (&e, &u) in columns.iter().zip(upstream) {
        origin = V::select(e.equal(e.constant(1.0)), u, origin);
    }
    for (&e, &u) in columns.iter().zip(upstream) {
        moment = moment + (u - origin).weighted(e);
    }
    let mean = moment / sum;
    for (e, &u) in columns.iter_mut().zip(upstream) {
        *e = (u - origin - mean).weighted(*e) * share;
    }
}

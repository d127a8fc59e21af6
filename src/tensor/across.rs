//! The softmax family on many short rows, one row per lane.

use super::Reduce;
use super::softmax::Function;
use crate::kernel::softmax::formula::{excess, exponential, gap, shift};
use crate::math::{At, Operand, log1p};
use crate::operand::{Buffer, Real, Source};
use crate::simd::{Step, WIDEST};

/// Beyond this many classes the transposition costs more than it saves.
const MAX_CLASSES: usize = 64;
const MAX_ROWS: usize = 2 * WIDEST;

pub(super) fn suits(reduce: &Reduce) -> bool {
    reduce.repeats <= MAX_CLASSES && reduce.results >= WIDEST
}

#[inline(always)]
pub(super) fn forward<T: Real, V: Step<T>>(
    zero: V,
    function: Function,
    source: &Source<'_, T>,
    reduce: &Reduce,
    out: &mut [T],
) {
    let (classes, len) = (reduce.repeats.min(MAX_CLASSES), reduce.len());
    let (mut widened, mut columns) = (Buffer::<T, { MAX_ROWS * MAX_CLASSES }>::new(), [zero; MAX_CLASSES]);
    let columns = &mut columns[..classes];
    for group in 0..reduce.results.div_ceil(V::LANES) {
        let (first, start) = (group * V::LANES, group * V::LANES * classes);
        // Reading on past the group saves padding its last rows.
        let end = if source.native().is_some() { len } else { len.min(start + V::LANES * classes) };
        V::load_columns(source.read(start..end, &mut widened).values(), columns);

        let mut max = zero.splat(-T::INFINITY);
        for &x in columns.iter() {
            max = max.at_least(x);
        }
        // Unshifted, a row of -inf has a log-sum-exp of -inf.
        let (max, mut sums) = (if function == Function::LogSumExp { max } else { shift(max) }, [zero; 2]);
        for x in columns.iter_mut() {
            let (e, [all, below]) = exponential(*x, max);
            *x = if function == Function::Softmax { e } else { gap(*x, max) };
            sums = [sums[0] + all, sums[1] + below];
        }

        if function == Function::Softmax {
            let share = zero.constant(1.0) / sums[0];
            for e in columns.iter_mut() {
                *e = *e * share;
            }
        } else {
            let log_sum = log1p(excess(sums));
            if function == Function::LogSumExp {
                let mut staged = [T::ZERO; MAX_ROWS];
                At::new(zero, 0, V::LANES).store(&mut staged, max + log_sum);
                Operand::each(&staged[..V::LANES]).copy_to(out.get_mut(first..).unwrap_or_default());
                continue;
            }
            for x in columns.iter_mut() {
                *x = *x - log_sum;
            }
        }
        // A group may spill zeros into the next one's rows, which are written after it.
        V::store_columns(columns, out.get_mut(start..).unwrap_or_default(), false);
    }
}

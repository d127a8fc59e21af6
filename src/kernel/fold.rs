//! The sum that undoes a broadcast.

use super::total;
use crate::math::{Operand, Total, spans, two_sum};
use crate::operand::{BLOCK, Broadcast, Buffer, Grad, Real};

/// Sums a large tensor over the repeated axes of `layout`, into `out`, without drift.
/// `fill(start, block)` supplies its elements from `start` on, at most [`BLOCK`] at a time.
pub(crate) fn fold<T: Real>(layout: &Broadcast, fill: &mut dyn FnMut(usize, &mut [T]), mut out: Grad<'_, T>) {
    if layout.is_empty() {
        out.zero();
    } else if layout.inner_kept {
        fold_columns(layout, fill, out);
    } else {
        fold_runs(layout, fill, out);
    }
}

/// Each result is a sum of contiguous runs.
fn fold_runs<T: Real>(layout: &Broadcast, fill: &mut dyn FnMut(usize, &mut [T]), mut out: Grad<'_, T>) {
    let (run, mut buffer) = (layout.group(0), Buffer::<T>::new());
    for index in 0..layout.count(true) {
        let (base, mut sum) = (layout.large_offset(true, index), Total::ZERO);
        for repeat in 0..layout.count(false) / run {
            let start = base + layout.large_offset(false, repeat * run.get());
            for range in spans(start..start + run.get(), BLOCK) {
                let block = buffer.take(range.len());
                fill(range.start, block);
                sum = sum.merge(total(block, Operand::all(T::ONE)));
            }
        }
        out.put(index, &[sum.value()]);
    }
}

/// Neighbouring results are summed side by side.
fn fold_columns<T: Real>(layout: &Broadcast, fill: &mut dyn FnMut(usize, &mut [T]), mut out: Grad<'_, T>) {
    let width = layout.group(0);
    let mut buffers = [const { Buffer::<T>::new() }; 3];
    for first in (0..layout.count(true) / width).map(|row| row * width.get()) {
        for range in spans(first..first + width.get(), BLOCK) {
            let [block, sums, errors] = buffers.each_mut().map(|buffer| buffer.take(range.len()));
            sums.fill(T::ZERO);
            errors.fill(T::ZERO);
            let base = layout.large_offset(true, range.start);
            for repeat in 0..layout.count(false) {
                fill(base + layout.large_offset(false, repeat), block);
                for ((sum, error), &term) in sums.iter_mut().zip(&mut *errors).zip(&*block) {
                    let (rounded, lost) = two_sum(*sum, term + *error);
                    (*sum, *error) = (rounded, lost.only_if(lost.is_finite()));
                }
            }
            out.put(range.start, sums);
        }
    }
}

//! The product with an operand of any storage, without vectors: little code, and no buffer.

use super::matrix::{Plain, RUN, Stored};
use crate::error::InRange;
use crate::operand::{Real, Sink};

#[inline(never)]
pub(super) fn multiply<T: Real>(left: &Plain<'_, T>, right: &Stored<'_, T>, out: Sink<'_, T>) {
    let stored = right.values.as_slice().unwrap_or_default();
    let value = |index: usize| stored.get(index).copied().unwrap_or_else(|| right.values.get(index));
    for row in 0..left.rows {
        let slots = out.out.part_mut(row * right.columns..(row + 1) * right.columns);
        for (column, slot) in slots.iter_mut().enumerate() {
            let (mut banked, mut sum) = (T::ZERO, T::ZERO);
            for term in 0..right.rows {
                sum = left.get(row, term).mul_add(value(right.index(term, column)), sum);
                if term % RUN == RUN - 1 {
                    (banked, sum) = (banked + sum, T::ZERO);
                }
            }
            *slot = (banked + sum) * out.scale + slot.only_if(out.accumulate);
        }
    }
}

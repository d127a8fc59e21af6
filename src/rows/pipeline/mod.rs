//! Rows of more than a few classes, for a [pipelined](super::RowFormula::IS_PIPELINED) formula.
//!
//! A softmax has three passes: the maximum, the exponentials, and their scaling. The second keeps the
//! arithmetic units busy and leaves memory idle, and the others do the opposite.
//!
//! - Long rows overlap the passes: the loop over one row's exponentials also finds the maximum of the next
//!   row and scales the row before. That is `batch`, with its `passes` and `loops`.
//! - Shorter ones would spend too much between their loops. `bands` takes a few of them through each pass
//!   in turn, with its `stages`, and computes their logarithms and quotients in one vector.
//!
//! The loops are compiled once for all formulas.

mod bands;
mod batch;
mod loops;
mod passes;
mod single;
mod stages;
mod terms;

pub(super) use single::run_one;

use super::{Batch, RowFormula, Work};
use crate::operand::Real;

/// Evaluates the same formula in the scalar layout. That takes the rows whose maximum is infinite, since
/// the loops have no mask for `inf - inf`.
type Fallback<'f, T> = &'f dyn Fn(&mut Work<'_, '_, T>);

/// Evaluates `formula` on the rows of `work`, which fill a register.
#[inline(always)]
pub(super) fn run<T: Real>(
    formula: &impl RowFormula<T>,
    batch: &Batch<'_, T>,
    work: &mut Work<'_, '_, T>,
    fallback: Fallback<'_, T>,
) {
    if batch.geometry.classes <= bands::BAND_BYTES / size_of::<T>() {
        bands::run(formula, batch, work, fallback);
    } else {
        batch::run(formula, batch, work, fallback);
    }
}

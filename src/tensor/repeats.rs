//! Sums over the repeated axes of a broadcast, and the reverse.

use super::axes::Reduce;
use crate::error::InRange;
use crate::kernel::reduce::{TILE, Tiling, quotient, sum_repeats_over};
use crate::kernel::total;
use crate::math::{Values, copy};
use crate::operand::{Broadcast, Real, Sink};

/// From this length on, a row repays the cost of summing it alone.
const LONG_ROW: usize = 48;

/// The sums of a reduction, over `divisor`.
pub(super) fn divided_sum<T: Real>(reduce: &Reduce, values: &[T], divisor: T, mut out: Sink<'_, T>) {
    let rows = reduce.geometry().filter(|rows| rows.step() == 1 && !reduce.layout.is_empty());
    if rows.is_some_and(|rows| rows.classes >= LONG_ROW) {
        for (row, len) in (0..reduce.results).map(|row| (row, reduce.repeats)) {
            let sum = total(values.part(row * len..(row + 1) * len), Values::ONE);
            out.put(row, &[quotient(sum, len, divisor)]);
        }
        return;
    }
    #[cfg(simd)]
    if !out.accumulate
        && out.scale == T::ONE
        && rows.is_some_and(|rows| by_lane::sum(rows, values, divisor, out.out))
    {
        return;
    }
    let mut fill = |start, block: &mut [T]| copy(values.part(start..start + block.len()), block);
    sum_repeats_over(&reduce.layout, &mut fill, divisor, out);
}

#[cfg(simd)]
mod by_lane {
    use crate::operand::{Geometry, Real, Source};
    use crate::rows::{Batch, Class, Row, RowFormula, Work, inlined, run_by_lane, runs_by_lane};
    use crate::simd::Lanes;

    struct SumOver<T>(T);

    impl<T: Real> RowFormula<T> for SumOver<T> {
        #[inline(always)]
        fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
            let [sum] = inlined!(row.sums(|class| [class.logit()]));
            sum / sum.splat(self.0)
        }
    }

    /// Returns whether `out` holds the results. It does not if these rows would not get a lane each,
    /// or if a sum is not finite, which may be a mere overflow.
    pub(super) fn sum<T: Real>(rows: Geometry, values: &[T], divisor: T, out: &mut [T]) -> bool {
        runs_by_lane::<T>(&rows, false) && {
            run_by_lane(
                &SumOver(divisor),
                &Batch::new(rows, &Source::native(values)),
                &mut Work::all(&rows, Some(out), None),
            );
            out.iter().fold(true, |all, sum| all & sum.is_finite())
        }
    }
}

/// Gives every element of the large tensor its value of the small one, over `divisor`.
pub(super) fn repeat<T: Real>(layout: &Broadcast, values: &[T], divisor: T, mut out: Sink<'_, T>) {
    let (tiling, mut slots) = (Tiling::new(layout), [T::ZERO; TILE]);
    for panel in tiling.panels() {
        let values = values.part(panel.clone());
        slots.iter_mut().zip(values).for_each(|(slot, &value)| *slot = value / divisor);
        tiling.spread(&mut slots);
        tiling.pieces(&panel).for_each(|piece| out.slice(piece).record(&slots));
    }
}

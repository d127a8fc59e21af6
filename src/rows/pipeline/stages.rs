//! The three passes over a band of rows, each of which fills a register.

use super::terms::{Excess, Others, OthersAndCost, Terms, add, tail_sums};
use crate::error::{Assured, impossible};
use crate::math::{Input, Output, Place, RUN};
use crate::operand::{Real, precompiled};
use crate::rows::Summed;
use crate::simd::{Cache, Step, WIDEST, dispatch};

/// The most rows in a band: a whole step on any backend.
pub(super) const ROWS: usize = 2 * WIDEST;

/// Bytes by which fetching the output runs ahead.
const LEAD: usize = 1 << 10;

/// Evenly spaced rows. Each slice starts with the first, and has its own distance between them.
pub(super) struct Band<'a, T> {
    pub(super) len: usize,
    pub(super) logits: Input<'a, T>,
    pub(super) logit_stride: usize,
    /// For what the second pass keeps. It is empty if there is no output, and the logits are apart.
    pub(super) room: &'a mut [T],
    pub(super) room_stride: usize,
    pub(super) rows: usize,
    /// One bit for each row that is to be evaluated.
    pub(super) present: u32,
}

/// A number for each row of a band.
pub(super) type Column<T> = [T; ROWS];

/// What the passes exchange with the formula.
pub(super) struct Columns<T> {
    pub(super) skipped: Column<usize>,
    pub(super) max: Column<T>,
    pub(super) sums: [Column<T>; 2],
    pub(super) factor: Column<T>,
    pub(super) offset: Column<T>,
}

/// The rows whose bits are set.
#[inline(always)]
pub(super) fn each(mut rows: u32) -> impl Iterator<Item = usize> {
    core::iter::from_fn(
        #[inline(always)]
        move || {
            let row = (rows != 0).then(|| rows.trailing_zeros() as usize % ROWS);
            rows &= rows.wrapping_sub(1);
            row
        },
    )
}

impl<T: Real> Band<'_, T> {
    #[inline(always)]
    pub(super) fn logits(&self, row: usize) -> Option<&[T]> {
        self.logits.or(self.room).get(row * self.logit_stride..)?.get(..self.len)
    }

    #[inline(always)]
    pub(super) fn room(&mut self, row: usize) -> Option<&mut [T]> {
        self.room.get_mut(row * self.room_stride..)?.get_mut(..self.len)
    }
}

precompiled!(
    /// A NaN in a row makes its maximum any number, or NaN.
    pub(super) fn find_maxima(band: &Band<'_, T>, max: &mut Column<T>) =
        |band: &Band<'_, T>, max| dispatch!(T, band.len, maxima(band, max)).assured()
);

precompiled!(
    pub(super) fn take_exponentials(band: &mut Band<'_, T>, summed: Summed<T>, columns: &mut Columns<T>) = any_exponentials
);

precompiled!(
    /// Replaces what was kept by `kept · factor + offset`.
    pub(super) fn scale(band: &mut Band<'_, T>, columns: &Columns<T>) =
        |band: &mut Band<'_, T>, columns| dispatch!(T, band.len, scale_rows(band, columns)).assured()
);

fn any_exponentials<T: Real>(band: &mut Band<'_, T>, summed: Summed<T>, columns: &mut Columns<T>) {
    match summed {
        Summed::All | Summed::Others => dispatch!(T, band.len, exponentials(band, Others, columns)),
        Summed::OthersAndCost(mass) => {
            dispatch!(T, band.len, exponentials(band, OthersAndCost(mass), columns))
        }
        Summed::Excess => dispatch!(T, band.len, exponentials(band, Excess, columns)),
    }
    .assured();
}

/// Here and below, `None` is an index out of range, which cannot happen.
#[inline(always)]
fn maxima<T: Real, V: Step<T>>(zero: V, band: &Band<'_, T>, max: &mut Column<T>) -> Option<()> {
    if const { V::LANES == 1 } {
        return impossible(None);
    }
    let (tail, lowest) = (Place::tail(zero, band.len), zero.splat(-T::INFINITY));
    for row in each(band.present) {
        // Seeing a value twice does no harm, so the tail needs no mask.
        let logits = band.logits(row)?;
        let mut top = lowest.quick_max(tail.get(logits)?);
        for step in logits.chunks_exact(V::LANES) {
            top = top.quick_max(Place::step(zero, 0).get(step)?);
        }
        max[row] = V::max_of(top.narrow_quick_max(lowest.narrow_sum()));
    }
    Some(())
}

#[inline(always)]
fn exponentials<T: Real, V: Step<T>, S: Terms<T>>(
    zero: V,
    band: &mut Band<'_, T>,
    terms: S,
    columns: &mut Columns<T>,
) -> Option<()> {
    if const { V::LANES == 1 } {
        return impossible(None);
    }
    let (len, apart, logit_stride) = (band.len, band.logits.get(), band.logit_stride);
    let (tail, rest, steps) = (Place::tail(zero, len), len % V::LANES, len / V::LANES);
    let (next_band, nothing) = (band.rows * logit_stride, zero.narrow_sum());
    for row in each(band.present) {
        let (max, own) = (zero.splat(columns.max[row]), columns.skipped[row]);
        let logits = match apart {
            Some(all) => Input::apart(all.get(row * logit_stride..)?.get(..len)?),
            None => Input::IN_PLACE,
        };
        let mut room = Output::new(band.room(row));
        // The tail overlaps its neighbour. It is computed first and stored last, even in place.
        let (mut totals, mut tail_kept) = ([nothing; 2], zero);
        if rest > 0 {
            let summands;
            (tail_kept, summands) = terms.of(tail.input(logits, room.contents()), max);
            totals = tail_sums::<T, V, S>(tail, summands, own, rest);
        }
        let (input, output) = (logits.or(room.contents()).as_ptr(), room.contents().as_ptr());
        let input = input.wrapping_add(next_band);
        let output = if room.is_wanted() { output.wrapping_add(LEAD / size_of::<T>()) } else { input };
        let mut done = 0;
        while done < steps {
            let (run, mut sums) = (done..steps.min(done + RUN), [nothing; 2]);
            done = run.end;
            for index in run {
                let place = Place::step(zero, index);
                // This pass leaves memory idle, so it fetches the next band.
                zero.prefetch_at(input.wrapping_add(index * V::LANES), Cache::Second);
                zero.prefetch_at(output.wrapping_add(index * V::LANES), Cache::First);
                let (kept, summands) = terms.of(place.input(logits, room.contents()), max);
                place.output(&mut room, kept);
                add::<T, V, S>(&mut sums, summands, own.wrapping_sub(index * V::LANES));
            }
            for k in 0..S::SUMS {
                totals[k] = totals[k] + sums[k];
            }
        }
        if rest > 0 {
            tail.output(&mut room, tail_kept);
        }
        columns.sums[0][row] = V::sum_of(totals[0]);
        columns.sums[1][row] = if S::SUMS > 1 { V::sum_of(totals[1]) } else { -T::ZERO };
    }
    Some(())
}

#[inline(always)]
fn scale_rows<T: Real, V: Step<T>>(zero: V, band: &mut Band<'_, T>, columns: &Columns<T>) -> Option<()> {
    if const { V::LANES == 1 } {
        return impossible(None);
    }
    let (tail, place) = (Place::tail(zero, band.len), Place::step(zero, 0));
    for row in each(band.present) {
        let (factor, offset) = (zero.splat(columns.factor[row]), zero.splat(columns.offset[row]));
        let kept = band.room(row)?;
        let last = tail.get(kept)?.mul_add(factor, offset);
        for step in kept.chunks_exact_mut(V::LANES) {
            place.store(step, place.get(step)?.mul_add(factor, offset));
        }
        tail.store(kept, last);
    }
    Some(())
}

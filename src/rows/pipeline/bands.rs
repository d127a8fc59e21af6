//! The shorter rows of a batch, in any storage, a band at a time.

use super::Fallback;
use super::stages::{Band, Column, Columns, ROWS, each, find_maxima, scale, take_exponentials};
use crate::error::{Assured, InRange, impossible};
use crate::math::{Input, Place};
use crate::operand::{Real, class_of, precompiled};
use crate::rows::page::with_stack;
use crate::rows::{Batch, RowFormula, Statistics, Summed, Work};
use crate::simd::{Step, WIDEST, dispatch};

/// A band and its output stay in the first cache from one pass to the next.
pub(super) const BAND_BYTES: usize = 16 << 10;

/// All that is known of the rows of a band.
struct Numbers<T> {
    rows: usize,
    columns: Columns<T>,
    own_logit: Column<T>,
    results: Column<T>,
    /// The output of each own class, if the formula has one.
    own_output: Option<Column<T>>,
}

#[inline(never)]
pub(super) fn run<T: Real, F: RowFormula<T>>(
    formula: &F,
    batch: &Batch<'_, T>,
    work: &mut Work<'_, '_, T>,
    fallback: Fallback<'_, T>,
) {
    /// Before this, the factors are those of the rows; after it, those of what was kept.
    #[inline(always)]
    fn finish<T: Real, V: Step<T>, F: RowFormula<T>>(zero: V, formula: &F, numbers: &mut Numbers<T>) {
        if const { V::LANES == 1 } {
            return impossible(());
        }
        for step in 0..numbers.rows.div_ceil(V::LANES) {
            let (at, columns) = (Place::step(zero, step), &mut numbers.columns);
            let (result, scaling) = formula.finish(Statistics {
                max: at.load(&columns.max),
                own_logit: at.load(&numbers.own_logit),
                factor: at.load(&columns.factor),
                sums: [at.load(&columns.sums[0]), at.load(&columns.sums[1])],
            });
            at.store(&mut numbers.results, result);
            at.store(&mut columns.factor, scaling.factor);
            at.store(&mut columns.offset, scaling.offset);
            if let Some(own) = scaling.own {
                at.store(numbers.own_output.get_or_insert([T::ZERO; ROWS]), own);
            }
        }
    }
    let finish: Finish<'_, T> = &|numbers| dispatch!(T, WIDEST, registers = 2, finish(formula, numbers));
    each_band(batch, work, formula.summed(), finish, fallback);
}

type Finish<'f, T> = &'f dyn Fn(&mut Numbers<T>);

precompiled!(
    fn each_band(
        batch: &Batch<'_, T>,
        work: &mut Work<'_, '_, T>,
        summed: Summed<T>,
        finish: Finish<'_, T>,
        fallback: Fallback<'_, T>,
    ) = run_bands
);

fn run_bands<T: Real>(
    batch: &Batch<'_, T>,
    work: &mut Work<'_, '_, T>,
    summed: Summed<T>,
    finish: Finish<'_, T>,
    fallback: Fallback<'_, T>,
) {
    let (len, wants_output) = (batch.geometry.classes, work.out.is_some());
    let most =
        (BAND_BYTES / size_of::<T>()).checked_div(len).unwrap_or(1).clamp(1, ROWS).min(work.rows.len());
    with_stack(if batch.needs_room(work) { most * len } else { 0 }, &mut |page| {
        let zeros = [T::ZERO; ROWS];
        let columns = Columns {
            skipped: [0; ROWS],
            max: zeros,
            sums: [[T::ONE; ROWS]; 2],
            factor: zeros,
            offset: zeros,
        };
        let numbers = &mut Numbers { rows: 0, columns, own_logit: zeros, results: zeros, own_output: None };
        let (mut first, mut ids) = (work.rows.start, [0; ROWS]);
        while first < work.rows.end {
            let rows = most.min(work.rows.end - first);
            let mut weights = zeros;
            work.weights
                .slice(first - work.rows.start..first - work.rows.start + rows)
                .copy_to(weights.part_mut(0..rows));
            let (factor, (mut band, is_in_page)) = (work.scale, open(batch, work, page, first, rows));
            if let Some(source) = batch.ids {
                source.copy_to(first, ids.part_mut(0..band.rows));
            }
            for (row, (&id, weight)) in ids.iter().zip(weights).take(band.rows).enumerate() {
                band.present |= u32::from(class_of(id, len).is_some() && !weight.is_zero()) << row;
            }
            find_maxima(&band, &mut numbers.columns.max);
            let mut infinite = 0;
            for row in each(band.present) {
                let (own, columns) = (ids[row] as usize, &mut numbers.columns);
                let shift = summed.shift(columns.max[row], wants_output);
                infinite |= u32::from(shift.is_none()) << row;
                (columns.max[row], columns.factor[row]) = (shift.unwrap_or(T::ZERO), weights[row] * factor);
                columns.skipped[row] = summed.skipped(own);
                numbers.own_logit[row] = band.logits(row).assured().element(own);
            }
            band.present &= !infinite;
            take_exponentials(&mut band, summed, &mut numbers.columns);
            numbers.rows = band.rows;
            finish(numbers);
            if wants_output {
                scale(&mut band, &numbers.columns);
                for (row, own) in
                    each(band.present).filter_map(|row| Some((row, numbers.own_output.as_ref()?)))
                {
                    band.room(row).assured().set(ids[row] as usize, own[row]);
                }
            }
            let Band { rows, present, .. } = band;
            for (row, index) in (first..first + rows).enumerate() {
                if present >> row & 1 == 1 {
                    work.set_result(index, numbers.results[row % ROWS]);
                    if let (true, Some(out)) = (is_in_page, &mut work.out) {
                        out.scatter(
                            batch.geometry.start(index),
                            batch.geometry.step(),
                            page.part(row * len..(row + 1) * len),
                        );
                    }
                } else if infinite >> row & 1 == 1 {
                    fallback(&mut work.part(index..index + 1));
                } else {
                    work.skip(&batch.geometry, index);
                }
            }
            first += rows;
        }
    });
}

/// The band of at most `rows` rows from `first` on, with none present yet, and whether its room is the page.
/// Logits that cannot be read where they lie are copied there.
#[inline(always)]
fn open<'a, T: Real>(
    batch: &'a Batch<'_, T>,
    work: &'a mut Work<'_, '_, T>,
    page: &'a mut [T],
    first: usize,
    rows: usize,
) -> (Band<'a, T>, bool) {
    let (len, step, start) = (batch.geometry.classes, batch.geometry.step(), batch.geometry.start(first));
    let apart = batch.logits.grid(start, len, rows).filter(|_| step == 1);
    let rows = apart.map_or(rows, |(_, grid)| grid.rows);
    let in_output = work.out.as_mut().filter(|out| step == 1 && !out.accumulate);
    let in_output = in_output.and_then(|out| Some(out.grid(start, len, rows)?.1));
    let (rows, room_stride) = in_output.map_or((rows, len), |grid| (grid.rows, grid.stride));
    let room = if in_output.is_some() {
        let room =
            work.out.as_mut().and_then(|out| out.grid(start, len, rows)).map(|(room, _)| room).assured();
        if apart.is_none() && !batch.logits.is_in_grad() {
            let (runs, run) = if room_stride == len { (1, rows * len) } else { (rows, len) };
            for row in 0..runs {
                batch
                    .logits
                    .copy_to(start + row * len, room.part_mut(row * room_stride..row * room_stride + run));
            }
        }
        room
    } else if apart.is_some() && work.out.is_none() {
        &mut []
    } else {
        for row in (0..rows).filter(|_| apart.is_none()) {
            let (start, room) =
                (batch.geometry.start(first + row), page.part_mut(row * len..(row + 1) * len));
            batch.gather_logits(work.out.as_deref(), start, step, room);
        }
        page
    };
    let (logits, logit_stride) =
        apart.map_or((Input::IN_PLACE, room_stride), |(logits, grid)| (Input::apart(logits), grid.stride));
    (Band { len, logits, logit_stride, room, room_stride, rows, present: 0 }, in_output.is_none())
}

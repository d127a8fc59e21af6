//! The only choice of layout.

use super::batch::{Batch, Work};
use super::by_row::ByRow;
use super::formula::{Inputs, RowFormula};
use super::slices::Slices;
use super::staged::each_staged;
use super::streams::Streams;
use crate::math::Values;
use crate::operand::{Geometry, Ids, Real, Sink, Source};
use crate::simd::{Step, dispatch};

/// Up to this many classes, a row is too short to repay steps of four registers, or overlapping
/// it with its neighbours.
const SHORT: usize = 64;

/// Evaluates `formula` on the rows of `work`.
#[inline(never)]
pub(crate) fn run<T: Real, F: RowFormula<T>>(formula: &F, batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>) {
    debug_assert!(batch.geometry.classes > 0 && work.rows.end <= batch.geometry.rows);
    debug_assert!(batch.targets.is_some() || F::INPUTS < Inputs::Targets);
    debug_assert!(batch.extra.is_some() || F::INPUTS < Inputs::Extra);
    debug_assert!(work.out.is_some() || !batch.logits.is_in_grad());
    #[cfg(simd)]
    if F::INPUTS < Inputs::Extra && runs_by_lane(&batch.geometry) {
        return super::by_lane::run(formula, batch, work);
    }
    // A microcontroller has flash for only one layout, so it takes the one that fits every row.
    if const { cfg!(hosted) } && batch.geometry.classes <= SHORT {
        each_staged(batch, work, &|row| short(formula, row));
    } else {
        streamed(formula, batch, work);
    }
}

/// Whether each lane gets a row of its own.
#[cfg(simd)]
#[inline]
pub(crate) fn runs_by_lane(geometry: &Geometry) -> bool {
    use crate::simd::Engine;
    let suits = match geometry.step() {
        1 => geometry.rows >= 16 && geometry.classes <= super::tiles::MAX_TRANSPOSED,
        // A lane counts its classes in floats.
        _ => geometry.rows >= 4 && geometry.classes <= 1 << 24,
    };
    suits && !matches!(Engine::current(), Engine::Scalar)
}

/// Evaluates `formula` on one row that lies in plain slices, and has one or more classes.
#[inline(always)]
pub(crate) fn run_one<T: Real, F: RowFormula<T>>(formula: &F, row: &mut Slices<'_, T>) -> T {
    if const { cfg!(not(hosted)) } {
        evaluate_slices(T::ZERO, formula, row)
    } else if row.len <= SHORT {
        short(formula, row)
    } else {
        as_batch(row, &|batch, work| streamed(formula, batch, work))
    }
}

#[inline(never)]
fn short<T: Real>(formula: &impl RowFormula<T>, row: &mut Slices<'_, T>) -> T {
    dispatch!(T, row.len, registers = 2, evaluate_slices(formula, row))
}

#[inline(always)]
fn evaluate_slices<T: Real, V: Step<T>, F: RowFormula<T>>(
    zero: V,
    formula: &F,
    row: &mut Slices<'_, T>,
) -> T {
    let (index, own, factor) = (row.index, row.own, row.factor());
    formula.evaluate(&mut ByRow::new(zero, &mut row.reborrow(), F::INPUTS, index, own, factor))
}

type Runner<'a, T> = &'a dyn Fn(&Batch<'_, T>, &mut Work<'_, '_, T>);

#[inline(never)]
fn as_batch<T: Real>(row: &mut Slices<'_, T>, run: Runner<'_, T>) -> T {
    let logits = row.logits.get().map_or(Source::IN_GRAD, Source::native);
    let (targets, ids) = (Source::native(row.targets.stored()), Ids::constant(row.own as i64));
    let batch = Batch {
        targets: Some(&targets),
        ids: Some(&ids),
        ..Batch::new(Geometry::matrix(1, row.len), &logits)
    };
    let (scale, mut out, mut result) = (row.factor(), row.out.take().map(Sink::into_grad), [T::ZERO]);
    run(
        &batch,
        &mut Work { rows: 0..1, weights: Values::ONE, results: Some(&mut result), out: out.as_mut(), scale },
    );
    result[0]
}

#[cfg_attr(hosted, inline(never))]
#[cfg_attr(not(hosted), inline(always))]
fn streamed<T: Real, F: RowFormula<T>>(formula: &F, batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>) {
    #[inline(always)]
    fn rows<T: Real, V: Step<T>, F: RowFormula<T>>(
        zero: V,
        formula: &F,
        streams: &mut Streams<'_, '_, '_, T>,
    ) {
        for index in streams.work.rows.clone() {
            let Some(own) = streams.begin(index) else { continue };
            let factor = streams.work.weight(index) * streams.work.scale;
            let result = formula.evaluate(&mut ByRow::new(zero, streams, F::INPUTS, index, own, factor));
            streams.work.set_result(index, result);
        }
        streams.finish();
    }
    dispatch!(T, batch.geometry.classes, registers = 4, rows(formula, &mut Streams::new(batch, work)));
}

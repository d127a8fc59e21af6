//! The only choice of layout.

use super::batch::{Batch, Work};
use super::formula::{Inputs, RowFormula};
use super::scalar;
use super::slices::Slices;
use crate::operand::Real;

/// `dispatch!` for one row, with a step that holds 16 classes of `f32` or more, except on SSE2.
#[cfg(simd)]
macro_rules! dispatch_row {
    ($t:ty, $len:expr, $($call:tt)*) => {{
        #[cfg(target_feature = "sse2")]
        let result = $crate::simd::dispatch!($t, $len, registers = 2, $($call)*);
        #[cfg(not(target_feature = "sse2"))]
        let result = $crate::simd::dispatch!($t, $len, registers = 4, $($call)*);
        result
    }};
}

/// Evaluates `formula` on the rows of `work`.
#[inline(never)]
pub(crate) fn run<T: Real, F: RowFormula<T>>(formula: &F, batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>) {
    debug_assert!(batch.geometry.classes > 0 && work.rows.end <= batch.geometry.rows);
    debug_assert!(batch.targets.is_some() || F::INPUTS < Inputs::Targets);
    debug_assert!(batch.extra.is_some() || F::INPUTS < Inputs::Extra);
    debug_assert!(work.out.is_some() || !batch.logits.is_in_grad());
    #[cfg(simd)]
    vector::run(formula, batch, work);
    #[cfg(not(simd))]
    scalar::run(formula, batch, work);
}

/// Evaluates `formula` on one row that lies in plain slices, and has one or more classes.
#[inline(always)]
pub(crate) fn run_one<T: Real, F: RowFormula<T>>(formula: &F, row: &mut Slices<'_, T>) -> T {
    #[cfg(simd)]
    return vector::run_one(formula, row);
    #[cfg(not(simd))]
    scalar::run_one(formula, row.reborrow())
}

/// [`run_one`] for a row that overwrites `out`, which is as long. A short one is then spared every
/// test of how to read and store it.
#[cfg(simd)]
#[inline(always)]
pub(crate) fn run_into<T: Real, F: RowFormula<T>>(formula: &F, logits: &[T], out: &mut [T]) {
    use crate::operand::Sink;
    use crate::simd::Step;

    #[inline(always)]
    fn lanes<T: Real, V: Step<T>, F: RowFormula<T>>(zero: V, formula: &F, logits: &[T], out: &mut [T]) {
        let len = logits.len();
        if const { V::LANES > 1 } && (V::MIN_LEN..=V::LANES).contains(&len) && out.len() == len {
            super::one_step::run_one(zero, formula, Slices::new(logits, Some(Sink::overwrite(out))));
        } else {
            any(formula, logits, out);
        }
    }

    #[inline(never)]
    fn any<T: Real, F: RowFormula<T>>(formula: &F, logits: &[T], out: &mut [T]) {
        if !logits.is_empty() {
            run_one(formula, &mut Slices::new(logits, Some(Sink::overwrite(out))));
        }
    }
    dispatch_row!(T, logits.len(), lanes(formula, logits, out));
}

/// Whether [`run`] gives these rows the bits that [`run_one`] would.
#[inline(always)]
pub(crate) fn runs_one_by_one(geometry: &crate::operand::Geometry) -> bool {
    #[cfg(simd)]
    return geometry.rows < vector::MANY && geometry.classes <= vector::SHORT;
    #[cfg(not(simd))]
    return geometry.step() == 1;
}

#[cfg(simd)]
pub(crate) use vector::runs_by_lane;

#[cfg(simd)]
mod vector {
    use super::{Batch, Inputs, Real, RowFormula, Slices, Work, scalar};
    use crate::operand::Geometry;
    use crate::rows::{blocks, by_lane, by_row, one_step, pipeline, staged::each_staged, streams};
    use crate::simd::{Engine, Step};

    /// From this many rows on, they fill enough lanes to repay moving them there.
    pub(super) const MANY: usize = 16;

    /// Up to this many classes, a row is too short to repay overlapping it with its neighbours.
    pub(super) const SHORT: usize = 64;

    /// Beyond this many, a single row repays the calls of the pipeline.
    const LONG: usize = 512;

    /// Beyond this many classes, transposing costs more than it saves.
    const MAX_TRANSPOSED: usize = 128;

    #[inline(always)]
    pub(super) fn run<T: Real, F: RowFormula<T>>(
        formula: &F,
        batch: &Batch<'_, T>,
        work: &mut Work<'_, '_, T>,
    ) {
        let geometry = &batch.geometry;
        let suits_pipeline = F::IS_PIPELINED && geometry.step() == 1 && geometry.classes > SHORT;
        if const { !matches!(F::INPUTS, Inputs::Extra) }
            && !suits_pipeline
            && runs_by_lane::<T>(geometry, batch.targets.is_some())
        {
            by_lane::run(formula, batch, work);
        } else if const { F::TUNES_SMALL_CALLS } && geometry.classes <= SHORT {
            each_staged(batch, work, &|row| run_one(formula, row));
        } else if (F::IS_PIPELINED && geometry.classes <= SHORT)
            || matches!(Engine::fitting::<T>(geometry.classes), Engine::Scalar)
        {
            run_scalar(formula, batch, work);
        } else if const { F::IS_PIPELINED } {
            pipeline::run(formula, batch, work, &|row| run_scalar(formula, batch, row));
        } else {
            streams::run(formula, batch, work);
        }
    }

    #[inline(never)]
    fn run_scalar<T: Real>(formula: &impl RowFormula<T>, batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>) {
        scalar::run(formula, batch, work);
    }

    /// Whether each lane gets a row of its own.
    #[inline]
    pub(crate) fn runs_by_lane<T: Real>(geometry: &Geometry, has_targets: bool) -> bool {
        let Geometry { rows, classes, .. } = *geometry;
        let suits = if geometry.step() == 1 {
            let most = || MAX_TRANSPOSED.min(blocks::tile_classes::<T>(geometry, has_targets));
            rows >= MANY && (classes <= SHORT || classes <= most())
        } else {
            // Interleaved rows need no transposing, so a few are enough. A lane counts their classes in floats.
            rows >= 4 && classes <= 1 << 24
        };
        suits && !matches!(Engine::current(), Engine::Scalar)
    }

    #[inline(never)]
    pub(super) fn run_one<T: Real, F: RowFormula<T>>(formula: &F, row: &mut Slices<'_, T>) -> T {
        #[inline(always)]
        fn in_registers<T: Real, V: Step<T>, F: RowFormula<T>>(
            zero: V,
            formula: &F,
            row: &mut Slices<'_, T>,
        ) -> T {
            if const { V::LANES == 1 } {
                run_one_scalar(formula, row)
            } else if row.len <= V::LANES {
                one_step::run_one(zero, formula, row.reborrow())
            } else if const { F::IS_PIPELINED } && row.len > LONG {
                run_long(formula, row)
            } else {
                zero.apart(
                    #[inline(always)]
                    || by_row::run_one(zero, formula, row.reborrow()),
                )
            }
        }
        dispatch_row!(T, row.len, in_registers(formula, row))
    }

    #[inline(never)]
    fn run_long<T: Real, F: RowFormula<T>>(formula: &F, row: &mut Slices<'_, T>) -> T {
        pipeline::run_one(formula, row).unwrap_or_else(|| run_one_scalar(formula, row))
    }

    #[inline(never)]
    fn run_one_scalar<T: Real>(formula: &impl RowFormula<T>, row: &mut Slices<'_, T>) -> T {
        scalar::run_one(formula, row.reborrow())
    }
}

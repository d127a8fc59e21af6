//! Reads the examples of a plan, a block at a time.

use crate::error::{Error, ErrorKind, Result};
use crate::kernel::check_unit_labels;
use crate::loss::Call;
use crate::loss::driver::{Plan, Takes, planned};
use crate::math::{BLOCK, Buffer, Values, spans};
use crate::operand::{Expanded, Labels, Logits, Real, Source, Weights};
use crate::rows::{self, Batch, RowFormula, Work};
use core::ops::Range;

/// The longest block: with vectors, enough to hide the several sums that end each one.
pub(crate) const SPAN: usize = if cfg!(simd) { 2 * BLOCK } else { BLOCK };

/// Consecutive examples.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a, T> {
    pub(crate) scores: &'a [T],
    /// As many as the scores, or none if the plan has none.
    pub(crate) labels: &'a [T],
    pub(crate) weights: Values<'a, T>,
}

/// Runs `task` on the plan of a batch with one label in [0, 1] per score.
#[inline(always)]
pub(super) fn with_scores<T: Real>(
    (scores, labels, weights): (&Logits<'_, T>, &Labels<'_, T>, &Weights<'_, T>),
    ignored: Option<i64>,
    task: impl FnOnce(&Plan<'_, T>) -> Result<()>,
) -> Result<()> {
    planned(Plan::elements(&Call::new(scores, labels, weights), Takes::Numbers), |plan| {
        plan.ignored = ignored;
        plan.check_labels()?;
        task(plan)
    })
}

/// Runs `task` on the plan of a batch with one class id in range per row along `axis`.
#[inline(always)]
pub(super) fn with_classes<T: Real>(
    (logits, labels, weights): (&Logits<'_, T>, &Labels<'_, T>, &Weights<'_, T>),
    axis: isize,
    ignored: Option<i64>,
    task: impl FnOnce(&Plan<'_, T>) -> Result<()>,
) -> Result<()> {
    planned(Plan::classes(&Call::new(logits, labels, weights), axis, Takes::Ids), |plan| {
        plan.ignored = ignored;
        plan.check_labels()?;
        task(plan)
    })
}

impl<T: Real> Plan<'_, T> {
    /// Refuses a class id out of range, or a score's label outside [0, 1], unless its weight is zero.
    pub(crate) fn check_labels(&self) -> Result<()> {
        self.try_each_block(&mut |range, weights| match self.ids() {
            Some(_) => self.check_ids(range, weights),
            None => self.check_unit_labels(range, weights),
        })
    }

    /// Fills `results` with what a formula gives for these rows, where `targets` are paired with the logits.
    pub(super) fn row_results(
        &self,
        formula: &impl RowFormula<T>,
        (logits, targets): (&Source<'_, T>, Option<&Source<'_, T>>),
        (rows, weights): (Range<usize>, Values<'_, T>),
        results: &mut [T],
    ) {
        let batch = &Batch { targets, ..self.batch(logits) };
        rows::run(
            formula,
            batch,
            &mut Work { rows, weights, results: Some(results), out: None, scale: T::ONE },
        );
    }

    /// Refuses a score outside [0, 1], unless its weight is zero. NaN passes, to propagate.
    #[inline(never)]
    pub(super) fn check_probabilities(&self) -> Result<()> {
        let mut buffer = Buffer::<T>::new();
        self.try_each_block(&mut |range, weights| {
            let scores = self.logits.slice(range.clone(), &mut buffer);
            if check_unit_labels(range.start, range.len(), Values::each(scores), weights).is_ok() {
                return Ok(());
            }
            for (offset, &score) in scores.iter().enumerate() {
                if (score < T::ZERO || score > T::ONE) && !weights.get(offset).is_zero() {
                    let (index, needs) = (Some(range.start + offset), "a value in [0, 1]");
                    return Err(Error::value(ErrorKind::Label, "probabilities", score, index, needs));
                }
            }
            Ok(())
        })
    }

    /// Visits every example of a plan that has one per score.
    #[inline(always)]
    pub(crate) fn for_each(&self, visit: &mut dyn FnMut(&Block<'_, T>)) {
        self.for_each_within(None, 0..self.geometry.rows, visit);
    }

    /// Visits some of the examples. If they have several scores, then that of one `class`.
    #[inline(never)]
    pub(crate) fn for_each_within(
        &self,
        class: Option<usize>,
        part: Range<usize>,
        visit: &mut dyn FnMut(&Block<'_, T>),
    ) {
        debug_assert!(class.is_some() || self.geometry.classes == 1);
        let (scores, labels, weights) =
            (&mut Buffer::<T, SPAN>::new(), &mut Buffer::<T, SPAN>::new(), &mut Buffer::<T, SPAN>::new());
        for range in spans(part, SPAN) {
            visit(&Block {
                scores: self.column(self.logits, class, range.clone(), scores),
                labels: self.dense().map_or(&[], |source| self.column(source, class, range.clone(), labels)),
                weights: self.weights(range, weights),
            });
        }
    }

    #[cfg_attr(hosted, inline(always))]
    #[cfg_attr(not(hosted), inline(never))]
    fn column<'b>(
        &self,
        source: &'b Source<'_, T>,
        class: Option<usize>,
        rows: Range<usize>,
        buffer: &'b mut Buffer<T, SPAN>,
    ) -> &'b [T] {
        match class {
            None if const { cfg!(hosted) } => return source.slice(rows, buffer),
            None => {
                if let Some(values) = source.contiguous(rows.clone()) {
                    return values;
                }
            }
            Some(_) => {}
        }
        let (out, offset) = (buffer.take(rows.len()), class.unwrap_or(0) * self.geometry.step());
        out.iter_mut()
            .zip(rows)
            .for_each(|(slot, row)| *slot = source.get(self.geometry.start(row) + offset));
        out
    }
}

impl<T: Real> Expanded<'_, T> {
    /// Calls `visit(index, weight)` on each of `len` weights that is not zero, until it fails.
    pub(crate) fn try_each_present(
        &self,
        len: usize,
        mut visit: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = Buffer::<T>::new();
        spans(0..len, BLOCK).try_for_each(|range| {
            let weights = self.read(range.clone(), &mut buffer);
            let weighted = range.enumerate().map(|(offset, index)| (index, weights.get(offset)));
            weighted
                .filter(|(_, weight)| !weight.is_zero())
                .try_for_each(|(index, weight)| visit(index, weight))
        })
    }
}

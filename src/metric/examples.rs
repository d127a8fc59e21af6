//! Reads the examples of a plan, a block at a time.

use crate::error::{Assured, Error, ErrorKind, Result};
use crate::kernel::check_unit_labels;
use crate::loss::Call;
use crate::loss::driver::{Plan, Takes, planned};
use crate::math::{BLOCK, Buffer, Values, spans};
use crate::operand::{ClassId, Expanded, Labels, Logits, Real, View, Weights};
use core::ops::Range;

/// The longest block: with vectors, enough to hide the several sums that end each one.
pub(crate) const SPAN: usize = if cfg!(simd) { 4 * BLOCK } else { BLOCK };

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
    task: impl FnOnce(&Plan<'_, T>) -> Result<()>,
) -> Result<()> {
    planned(Plan::elements(&Call::new(scores, labels, weights), Takes::Numbers), |plan| {
        plan.check_labels()?;
        task(plan)
    })
}

/// Runs `task` on the plan of a batch with one class id in range per row along `axis`.
#[inline(always)]
pub(super) fn with_classes<T: Real>(
    (logits, labels, weights): (&Logits<'_, T>, &Labels<'_, T>, &Weights<'_, T>),
    axis: isize,
    task: impl FnOnce(&Plan<'_, T>) -> Result<()>,
) -> Result<()> {
    planned(Plan::classes(&Call::new(logits, labels, weights), axis, Takes::Ids), |plan| {
        plan.check_labels()?;
        task(plan)
    })
}

impl<T: Real> Plan<'_, T> {
    /// Runs `visit` on the weights of each block of examples, until it fails.
    #[inline(never)]
    pub(crate) fn try_each_block(
        &self,
        visit: &mut dyn FnMut(Range<usize>, Values<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = Buffer::<T>::new();
        spans(0..self.geometry.rows, BLOCK)
            .try_for_each(|range| visit(range.clone(), self.weights(range, &mut buffer)))
    }

    /// Refuses a class id out of range, or a score's label outside [0, 1], unless its weight is zero.
    pub(crate) fn check_labels(&self) -> Result<()> {
        self.try_each_block(&mut |range, weights| match self.ids() {
            Some(_) => self.check_ids(range, weights),
            None => self.check_unit_labels(range, weights),
        })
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
        self.for_each_within(0..self.geometry.rows, visit);
    }

    #[inline(never)]
    pub(crate) fn for_each_within(&self, part: Range<usize>, visit: &mut dyn FnMut(&Block<'_, T>)) {
        debug_assert_eq!(self.geometry.classes, 1);
        let [scores, labels, weights] = &mut [const { Buffer::<T, SPAN>::new() }; 3];
        for range in spans(part, SPAN) {
            visit(&Block {
                scores: self.logits.slice(range.clone(), scores),
                labels: self.dense().map_or(&[], |source| source.slice(range.clone(), labels)),
                weights: self.weights(range, weights),
            });
        }
    }
}

/// Runs `check` on the weights of each block of `0..len`, until it fails.
pub(crate) fn check_each<T: Real>(
    weights: &Expanded<'_, T>,
    len: usize,
    mut check: impl FnMut(Range<usize>, Values<'_, T>) -> Result<()>,
) -> Result<()> {
    let mut buffer = Buffer::<T>::new();
    spans(0..len, BLOCK).try_for_each(|range| check(range.clone(), weights.read(range, &mut buffer)))
}

impl<T: Real> Weights<'_, T> {
    /// Lays the weights over predictions and labels, which must have one shape.
    pub(super) fn over_pairs<P, L>(
        &self,
        predictions: &View<'_, P>,
        labels: &View<'_, L>,
    ) -> Result<Expanded<'_, T>> {
        if labels.shape != predictions.shape {
            return Err(Error::shape(
                "labels",
                labels.shape(),
                "that of the predictions,",
                Some(predictions.shape()),
            ));
        }
        self.expand(&labels.shape)
    }
}

impl<T: Real> Expanded<'_, T> {
    /// Calls `visit(index, weight)` on each of `len` weights that is not zero.
    pub(crate) fn for_each_present(&self, len: usize, mut visit: impl FnMut(usize, T)) {
        let _ = self.try_each_present(len, |index, weight| {
            visit(index, weight);
            Ok(())
        });
    }

    /// As `for_each_present`, until `visit` fails.
    pub(crate) fn try_each_present(
        &self,
        len: usize,
        mut visit: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<()> {
        check_each(self, len, |range, weights| {
            let weighted = range.enumerate().map(|(offset, index)| (index, weights.get(offset)));
            weighted
                .filter(|(_, weight)| !weight.is_zero())
                .try_for_each(|(index, weight)| visit(index, weight))
        })
    }
}

/// An id that is known to be a class.
#[inline(always)]
pub(super) fn id_at(ids: &[impl ClassId], index: usize) -> usize {
    ids.get(index).map(|id| id.widen() as usize).assured()
}

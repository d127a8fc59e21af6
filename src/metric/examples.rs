//! The operands of an update, read a block at a time.

use crate::error::{Error, ErrorKind, Result};
use crate::kernel::{Row, check_unit_labels};
use crate::loss::Call;
use crate::loss::driver::split_classes;
use crate::math::{Operand, spans};
use crate::operand::{BLOCK, Buffer, Expanded, Ids, Labels, Logits, Real, Source, View, Weights};
use core::ops::Range;

/// The longest block: with vectors, enough to hide the several sums that end each one.
pub(crate) const SPAN: usize = if cfg!(simd) { 4 * BLOCK } else { BLOCK };

/// `len` scores, each with a label and a weight.
#[derive(Clone, Copy)]
pub(crate) struct Examples<'a, T> {
    pub(crate) len: usize,
    pub(crate) scores: Source<'a, T>,
    pub(crate) labels: Source<'a, T>,
    pub(crate) weights: Expanded<'a, T>,
}

/// Consecutive examples.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a, T> {
    pub(crate) scores: &'a [T],
    pub(crate) labels: &'a [T],
    pub(crate) weights: Operand<'a, T>,
}

impl<'a, T: Real> Examples<'a, T> {
    #[inline(never)]
    pub(crate) fn new(
        scores: &Logits<'a, T>,
        labels: &Labels<'a, T>,
        weights: &Weights<'a, T>,
    ) -> Result<Self> {
        Ok(Self {
            len: scores.shape.count(),
            scores: scores.source,
            labels: labels.per_element(&scores.shape)?,
            weights: weights.expand(&scores.shape, false)?,
        })
    }

    pub(crate) fn of(call: &Call<'a, T>) -> Result<Self> {
        Self::new(call.logits, call.labels, call.weights)
    }

    /// With scores and labels checked to be in [0, 1].
    #[inline(never)]
    pub(crate) fn of_probabilities(
        scores: &Logits<'a, T>,
        labels: &Labels<'a, T>,
        weights: &Weights<'a, T>,
    ) -> Result<Self> {
        let examples = Self::new(scores, labels, weights)?;
        examples.check_labels()?;
        examples.check_probabilities().map(|()| examples)
    }

    /// Refuses a label outside [0, 1], unless its weight is zero.
    pub(crate) fn check_labels(&self) -> Result<()> {
        let mut buffer = Buffer::<T>::new();
        check_each(&self.weights, self.len, |range, weights| {
            check_unit_labels(range.start, range.len(), self.labels.read(range, &mut buffer), weights)
        })
    }

    /// Refuses a score outside [0, 1], unless its weight is zero. NaN passes, to propagate.
    #[inline(never)]
    fn check_probabilities(&self) -> Result<()> {
        let mut buffer = Buffer::<T>::new();
        check_each(&self.weights, self.len, |range, weights| {
            let scores = self.scores.read(range.clone(), &mut buffer);
            if check_unit_labels(range.start, range.len(), scores, weights).is_ok() {
                return Ok(());
            }
            for (offset, &score) in scores.values().iter().enumerate() {
                if (score < T::ZERO || score > T::ONE) && !weights.get(offset).is_zero() {
                    let (index, needs) = (Some(range.start + offset), "a value in [0, 1]");
                    return Err(Error::value(ErrorKind::Label, "probabilities", score, index, needs));
                }
            }
            Ok(())
        })
    }

    #[inline(always)]
    pub(crate) fn for_each(&self, visit: &mut dyn FnMut(&Block<'_, T>)) {
        self.for_each_within(0..self.len, visit);
    }

    #[inline(never)]
    pub(crate) fn for_each_within(&self, part: Range<usize>, visit: &mut dyn FnMut(&Block<'_, T>)) {
        let [scores, labels, weights] = &mut [const { Buffer::<T, SPAN>::new() }; 3];
        for range in spans(part, SPAN) {
            visit(&Block {
                scores: values(&self.scores, range.clone(), scores),
                labels: values(&self.labels, range.clone(), labels),
                weights: self.weights.read_through(range, weights),
            });
        }
    }
}

/// Unlike `Source::read`, also spells out a constant.
fn values<'a, T: Real>(
    source: &Source<'a, T>,
    range: Range<usize>,
    buffer: &'a mut Buffer<T, SPAN>,
) -> &'a [T] {
    if let Source::Real(values) = source {
        return values.get(range).unwrap_or_default();
    }
    let out = buffer.take(range.len());
    source.copy_to(range.start, out);
    out
}

/// Runs `check` on the weights of each block of `0..len`, until it fails.
pub(crate) fn check_each<T: Real>(
    weights: &Expanded<'_, T>,
    len: usize,
    mut check: impl FnMut(Range<usize>, Operand<'_, T>) -> Result<()>,
) -> Result<()> {
    let mut buffer = Buffer::new();
    spans(0..len, BLOCK).try_for_each(|range| check(range.clone(), weights.read(range, &mut buffer)))
}

/// Rows of logits, each with a class id and a weight.
pub(crate) struct Classified<'a, T> {
    pub(crate) rows: usize,
    pub(crate) classes: usize,
    pub(crate) logits: Source<'a, T>,
    pub(crate) ids: Ids<'a>,
    /// The id of rows that count as having no weight.
    pub(crate) ignored: Option<i64>,
    pub(crate) weights: Expanded<'a, T>,
}

impl<'a, T: Real> Classified<'a, T> {
    #[inline(never)]
    pub(crate) fn new(
        logits: &Logits<'a, T>,
        labels: &Labels<'a, T>,
        weights: &Weights<'a, T>,
    ) -> Result<Self> {
        let (shape, classes) = split_classes(&logits.shape)?;
        let ids = labels.class_ids(&logits.shape, &shape)?;
        Ok(Self {
            rows: shape.count(),
            classes,
            logits: logits.source,
            ids,
            ignored: None,
            weights: weights.expand(&shape, true)?,
        })
    }

    /// Refuses an id out of range, unless its weight is zero.
    pub(crate) fn check_labels(&self) -> Result<()> {
        self.weights.try_each_present(self.rows, |row, _| match self.ids.get(row) {
            id if Some(id) == self.ignored || self.ids.class(row, self.classes).is_some() => Ok(()),
            id => Err(Error::class(id, row, self.classes)),
        })
    }

    /// `None` if it is ignored or out of range.
    #[inline]
    pub(super) fn label(&self, row: usize) -> Option<usize> {
        self.ids.class(row, self.classes).filter(|&label| Some(label as i64) != self.ignored)
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> Row<'a, T> {
        Row { source: self.logits, start: row * self.classes, ..Row::in_place(self.classes) }
    }
}

impl<'a, T: Real> Weights<'a, T> {
    /// Lays the weights over predictions and labels, which must have one shape.
    pub(super) fn over_pairs<P, L>(
        &self,
        predictions: &View<'_, P>,
        labels: &View<'_, L>,
    ) -> Result<Expanded<'a, T>> {
        if labels.shape != predictions.shape {
            return Err(Error::shape(
                "labels",
                labels.shape(),
                "that of the predictions,",
                Some(predictions.shape()),
            ));
        }
        self.expand(&labels.shape, false)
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

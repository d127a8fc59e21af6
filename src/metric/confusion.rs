//! Which classes are taken for which.

use super::examples::with_classes;
use super::labelled::{Labelled, id_at};
use super::tally::check_same;
use super::{Tally, merge};
use crate::error::{Decimal, Error, ErrorKind, InRange, Result, impossible};
use crate::kernel::argmax_each;
use crate::loss::driver::Plan;
use crate::math::{Buffer, Total};
use crate::operand::{ClassId, Ids, LAST_AXIS, Labels, Logits, Real, View, Weights};
use core::fmt::{self, Write};
use core::marker::PhantomData;

fn add<T: Real>(tallies: &mut [Tally<T>], classes: usize, label: usize, predicted: usize, weight: T) {
    match tallies.get_mut(label * classes + predicted) {
        Some(tally) => tally.add(Total::of(weight)),
        None => impossible(()),
    }
}

impl<T: Real> Plan<'_, T> {
    /// Adds the batch to a matrix of as many classes.
    #[inline(never)]
    pub(crate) fn add_confusion(&self, tallies: &mut [Tally<T>]) {
        let (Some(ids), mut buffer) = (self.ids(), Buffer::<i64>::new()) else { return impossible(()) };
        if const { !cfg!(hosted) } {
            // One logit at a time, in a third of the stack.
            let (geometry, mut weights) = (&self.geometry, Buffer::<T>::new());
            for row in 0..geometry.rows {
                let (weight, mut best) = (self.weights(row..row + 1, &mut weights).get(0), (0, -T::INFINITY));
                if weight.is_zero() {
                    continue;
                }
                for class in 0..geometry.classes {
                    let logit = self.logits.get(geometry.start(row) + class * geometry.step());
                    best = if logit > best.1 { (class, logit) } else { best };
                }
                add(tallies, geometry.classes, ids.get(row) as usize, best.0, weight);
            }
            return;
        }
        let _ = self.try_each_block(&mut |rows, weights| {
            let (first, labels) = (rows.start, ids.slice(rows.clone(), &mut buffer));
            argmax_each(self.logits, &self.geometry, rows, &mut |row, predicted| {
                let (label, weight) = (labels.element(row - first), weights.get(row - first));
                if !weight.is_zero() {
                    add(tallies, self.geometry.classes, label as usize, predicted, weight);
                }
            });
            Ok(())
        });
    }
}

/// Shows which classes a model mistakes for which.
///
/// It holds the weight of the examples with each label (rows) and prediction (columns).
///
/// `S` is its memory: an array, slice or `Vec` of `classes²` [tallies](Tally). It prints as a table.
///
/// ```
/// use losskit::{Labels, View, Weights, metric::{ConfusionMatrix, Tally}};
/// let mut matrix = ConfusionMatrix::new([Tally::<f32>::ZERO; 2 * 2])?;
/// matrix.update(View::matrix(&[[0.9, 0.1], [0.7, 0.3]]), Labels::classes(&[0, 1]), Weights::ONE)?;
/// matrix.update_ids(&[1, 1], &[1, 1], Weights::scalar(6.0))?;
/// assert_eq!((matrix.get(1, 0), matrix.exact_count(1, 1)), (Some(1.0), Some(12)));
/// assert_eq!(matrix.to_string(), "     0  1\n 0:  1  0\n 1:  1 12\n");
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConfusionMatrix<T, S> {
    pub(super) tallies: S,
    pub(super) axis: isize,
    pub(super) ignored: Option<i64>,
    classes: usize,
    number: PhantomData<T>,
}

impl<T: Real, S: AsRef<[Tally<T>]>> ConfusionMatrix<T, S> {
    /// A matrix that holds what `tallies` holds: fill them with [`Tally::ZERO`] to start.
    ///
    /// # Errors
    /// Unless their number is a positive square.
    pub fn new(tallies: S) -> Result<Self> {
        let len = tallies.as_ref().len();
        match (1..=len).take_while(|&side| side <= len / side).last() {
            Some(classes) if classes * classes == len => {
                Ok(Self { tallies, axis: LAST_AXIS, ignored: None, classes, number: PhantomData })
            }
            _ => {
                Err(Error::integer(ErrorKind::Length, "tallies", len, "the square of the number of classes"))
            }
        }
    }

    axis_builder!();
    ignore_label_builder!();

    /// The number of rows, and of columns.
    pub const fn classes(&self) -> usize {
        self.classes
    }

    /// The weight of the examples of class `label` that were taken for `predicted`; `None` if
    /// either is out of range.
    pub fn get(&self, label: usize, predicted: usize) -> Option<T> {
        self.cell(label, predicted).map(|tally| tally.0.value())
    }

    /// As [`get`](Self::get), without rounding to one float; `None` also unless the weight is a
    /// whole number from 0 to 2⁴⁸.
    pub fn exact_count(&self, label: usize, predicted: usize) -> Option<u64> {
        self.cell(label, predicted)?.count()
    }

    fn cell(&self, label: usize, predicted: usize) -> Option<&Tally<T>> {
        let index = (label.max(predicted) < self.classes).then(|| label * self.classes + predicted)?;
        self.tallies.as_ref().get(index)
    }
}

impl<T: Real, S: AsMut<[Tally<T>]>> ConfusionMatrix<T, S> {
    /// Folds in a batch, predicting the [largest](crate::kernel::argmax) logit of each row along
    /// the class [axis](Self::axis).
    ///
    /// # Errors
    /// If a shape is wrong, or a label that counts is out of range.
    pub fn update<'a>(
        &mut self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        let logits = logits.into();
        if logits.shape.size(logits.shape.class_axis(self.axis)?) != self.classes {
            let needs = if self.axis == LAST_AXIS { "a last axis of" } else { "a class axis of" };
            return Err(Error::shape("logits", logits.shape(), needs, Some(&[self.classes])));
        }
        with_classes((&logits, &labels, &weights), self.axis, self.ignored, |plan| {
            plan.add_confusion(self.tallies.as_mut());
            Ok(())
        })
    }

    /// Folds in a batch of predicted class ids.
    ///
    /// # Errors
    /// If the shapes differ, the weights do not fit, or an id that counts is out of range.
    pub fn update_ids<'a, P: ClassId + 'a, L: ClassId + 'a>(
        &mut self,
        predictions: impl Into<View<'a, P>>,
        labels: impl Into<View<'a, L>>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        let (predictions, labels, classes) = (predictions.into(), labels.into(), self.classes);
        let weights = weights.over_pairs(&predictions, &labels)?;
        let examples = Labelled { labels: labels.data, weights, ignored: self.ignored };
        examples.check(&Ids::of(labels.data), classes)?;
        examples.check(&Ids::of(predictions.data), classes).map_err(|error| error.named("predictions"))?;
        examples.for_each_present(|index, label, weight| {
            add(self.tallies.as_mut(), classes, label, id_at(predictions.data, index), weight);
        });
        Ok(())
    }

    /// Adds what `other` has seen.
    ///
    /// # Errors
    /// If it has another number of classes or `ignore_label`.
    pub fn merge(&mut self, other: &ConfusionMatrix<T, impl AsRef<[Tally<T>]>>) -> Result<()> {
        Error::check_length("classes", other.classes, self.classes)?;
        check_same("ignore_label", self.ignored, other.ignored)?;
        merge(self.tallies.as_mut(), other.tallies.as_ref());
        Ok(())
    }
}

impl<T: Real, S: AsRef<[Tally<T>]>> fmt::Display for ConfusionMatrix<T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = || self.tallies.as_ref().iter().map(|tally| Cell::of(*tally));
        let id = |class: usize| Cell::Whole(class as u64);
        let width = cells().map(Cell::width).fold(id(self.classes - 1).width(), usize::max);
        (0..width + 1).try_for_each(|_| f.write_char(' '))?;
        (0..self.classes).try_for_each(|class| id(class).write(f, width + 1))?;
        let mut cells = cells();
        for label in 0..self.classes {
            f.write_char('\n')?;
            id(label).write(f, width)?;
            f.write_char(':')?;
            cells.by_ref().take(self.classes).try_for_each(|cell| cell.write(f, width + 1))?;
        }
        f.write_char('\n')
    }
}

/// A number in the table. Counts are printed whole, with the digits that one float would lose.
#[derive(Clone, Copy)]
enum Cell {
    Whole(u64),
    Other(f32),
}

impl Cell {
    fn of<T: Real>(tally: Tally<T>) -> Self {
        tally.count().map_or(Self::Other(tally.0.value().to_single()), Self::Whole)
    }

    fn width(self) -> usize {
        struct Counter(usize);
        impl Write for Counter {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                self.0 += text.len();
                Ok(())
            }
        }
        let mut counter = Counter(0);
        self.write_plain(&mut counter).map_or(0, |()| counter.0)
    }

    fn write(self, f: &mut fmt::Formatter<'_>, width: usize) -> fmt::Result {
        (self.width()..width).try_for_each(|_| f.write_char(' '))?;
        self.write_plain(f)
    }

    fn write_plain(self, out: &mut dyn Write) -> fmt::Result {
        match self {
            Self::Whole(count) => write!(out, "{count}"),
            Self::Other(weight) => write!(out, "{}", Decimal(weight)),
        }
    }
}

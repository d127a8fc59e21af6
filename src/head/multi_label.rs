//! Any number of classes per example.

use super::evaluation::{HEADER, Signature};
use super::interface::Evaluate;
use super::key::Reporter;
use super::label_loss::MeanOverClasses;
use super::names::Names;
use super::options::{Labelling::PerLogit, Options, head_options, vocabulary_options};
use super::predictions::Checked;
use super::scoring::{Curves, next, next_mut};
use super::{LabelPredictions, Metric};
use crate::error::{Error, ErrorKind, Result};
use crate::loss::{Call, Compute, Outputs, Reduced};
use crate::metric::{Examples, Tally, auc, mean};
use crate::operand::{ComputedValues, Given, Items, LabelLists, Labels, Logits, Real, Shape, Source};
use core::panic::AssertUnwindSafe;

/// Any number of classes per example. An example's loss is the mean over the classes of their
/// sigmoid cross-entropies. Labels are one value in [0, 1] per logit, or [lists](LabelLists).
///
/// It reports `average_loss`, and over all classes together `auc` and `auc_precision_recall`.
///
/// ```
/// use losskit::{Labels, View, Weights, head::{Head, LabelLists, Metric, MultiLabel}, metric::Tally};
/// const HEAD: MultiLabel<f32> = MultiLabel::new(2).vocabulary(&["sea", "sky"]).class_metrics(&[1]);
/// let mut state = [Tally::ZERO; HEAD.state_len()];
/// let lists = LabelLists::names(&["sky", "sea", "sea"], &[0, 2, 3])?;
/// HEAD.evaluate(View::matrix(&[[1.0, 2.0], [-1.0, 0.0]]), Labels::lists(&lists), Weights::ONE, &mut state)?;
/// assert_eq!(HEAD.metric(&state, Metric::ClassAuc(1))?, Some(1.0));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "MultiLabelHead")]
#[derive(Clone, Copy, Debug)]
pub struct MultiLabel<'a, T> {
    options: Options<'a, T>,
    curves: Curves<'a, T>,
    watched: &'a [usize],
}

head_options!(MultiLabel);
vocabulary_options!(MultiLabel);

impl<'a, T: Real> MultiLabel<'a, T> {
    /// For 1 or more classes. No name, vocabulary or thresholds, and the sum of the losses.
    pub const fn new(classes: usize) -> Self {
        Self { options: Options::new(classes), curves: Curves(&[]), watched: &[] }
    }

    /// Also reports accuracy, precision and recall where a probability above each of these, all in
    /// (0, 1), means that the class is present.
    #[must_use]
    pub const fn thresholds(self, thresholds: &'a [T]) -> Self {
        Self { curves: Curves(thresholds), ..self }
    }

    /// Also reports the mean probability and both AUCs of each of these classes alone.
    #[doc(alias = "classes_for_class_based_metrics")]
    #[must_use]
    pub const fn class_metrics(self, classes: &'a [usize]) -> Self {
        Self { watched: classes, ..self }
    }

    /// The number of tallies in its state: 405, 4 per threshold, and 402 per class with metrics.
    pub const fn state_len(&self) -> usize {
        self.watched.len().saturating_mul(auc::TALLIES + 2).saturating_add(HEADER + 2 + self.curves.len())
    }

    /// Lazy predictions.
    ///
    /// # Errors
    /// If the shape or an option is wrong.
    pub fn predict(&self, logits: impl Into<Logits<'a, T>>) -> Result<LabelPredictions<'a, T>> {
        self.check_options()?;
        Checked::new(&self.options, logits.into()).map(LabelPredictions)
    }

    fn check_options(&self) -> Result<()> {
        self.options.check_dimension("classes", 1, "1 or more")?;
        if let Some(&class) = self.watched.iter().find(|&&class| class >= self.options.dimension) {
            return Err(Error::integer(
                ErrorKind::InvalidOption,
                "class_metrics",
                class,
                "less than the number of classes",
            ));
        }
        self.options.names.check(self.options.dimension)?;
        self.curves.check()
    }

    /// Runs `task` on the plain call, with lists checked and spelled out as zeros and ones.
    #[inline(always)]
    fn with_dense<R>(
        &self,
        call: &Call<'_, T>,
        task: impl FnOnce(&Call<'_, T>, &Shape) -> Result<R>,
    ) -> Result<R> {
        self.options.with_plain(call, PerLogit, |call, examples| {
            let weights = call.weights.expand(examples, false)?;
            let Given::Lists(lists, first) = call.labels.given else { return task(call, examples) };
            Error::check_length("label lists", call.labels.shape.count(), examples.count())?;
            let lists = MultiHot { lists, first, names: self.options.names, classes: self.options.dimension };
            weights.try_each_present(examples.count(), |example, _| {
                lists.of(example).try_for_each(|class| class.map(drop))
            })?;
            let fill = move |start, out: &mut [T]| lists.fill(start, out);
            let values = ComputedValues(&fill);
            let labels =
                Labels { given: Given::Values(Source::Computed(&values, 0)), shape: call.logits.shape };
            task(&Call { labels, ..*call }, examples)
        })
    }

    /// Adds one class of each example to its own histogram and mean.
    #[inline(never)]
    fn fold_class(
        &self,
        class: usize,
        all: &Examples<'_, T>,
        rows: &Examples<'_, T>,
        body: &mut &mut [Tally<T>],
    ) -> Result<()> {
        let classes = self.options.dimension;
        let [scores, labels] = [&all.scores, &all.labels].map(AssertUnwindSafe).map(|source| {
            move |start: usize, out: &mut [T]| {
                (start..).zip(out).for_each(|(example, slot)| *slot = source.get(example * classes + class));
            }
        });
        let (scores, labels) = (ComputedValues(&scores), ComputedValues(&labels));
        let column =
            Examples { scores: Source::Computed(&scores, 0), labels: Source::Computed(&labels, 0), ..*rows };
        let sums = next_mut(body)?;
        Curves(&[]).fold(&column, body, |_, block| mean::add(sums, block.scores, block.weights))
    }
}

/// Lists of labels, read as a matrix of zeros and ones.
#[derive(Clone, Copy)]
struct MultiHot<'a> {
    lists: &'a LabelLists<'a>,
    first: usize,
    names: Names<'a>,
    classes: usize,
}

impl MultiHot<'_> {
    /// The classes of one example.
    fn of(self, example: usize) -> impl Iterator<Item = Result<usize>> {
        self.lists.of(self.first + example).map(move |index| match self.lists.items {
            Items::Ids(ids) => ids
                .class(index, self.classes)
                .ok_or_else(|| Error::class(ids.get(index), example, self.classes)),
            Items::Names(labels) => self.names.id_at(labels, index),
        })
    }

    fn fill<T: Real>(self, start: usize, out: &mut [T]) {
        out.fill(T::ZERO);
        let end = start + out.len();
        let first = start.checked_div(self.classes).unwrap_or(0);
        for example in (first..).take_while(|example| example * self.classes < end) {
            for class in self.of(example).flatten() {
                if let Some(slot) = out.get_mut((example * self.classes + class).wrapping_sub(start)) {
                    *slot = T::ONE;
                }
            }
        }
    }
}

impl<T: Real> Compute<T> for MultiLabel<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        self.check_options()?;
        self.check(call)?;
        self.with_dense(call, |call, _| self.options.run(&MeanOverClasses, PerLogit, call, outputs))
    }
}

impl<T: Real> Evaluate<T> for MultiLabel<'_, T> {
    fn describe(&self, signature: &mut Signature) -> Result<()> {
        signature.add_all([b'L'.into(), self.options.dimension].into_iter());
        signature.add_all(self.watched.iter().copied());
        self.curves.describe(signature);
        self.check_options()
    }

    #[inline(never)]
    fn check(&self, call: &Call<'_, T>) -> Result<()> {
        let listed = matches!(call.labels.given, Given::Lists(..));
        self.with_dense(call, |call, _| if listed { Ok(()) } else { Examples::of(call)?.check_labels() })
    }

    #[inline(never)]
    fn fold(&self, call: &Call<'_, T>, loss: &Reduced<T>, mut body: &mut [Tally<T>]) -> Result<()> {
        self.with_dense(call, |call, examples| {
            let all = Examples::of(call)?;
            let rows =
                Examples { len: examples.count(), weights: call.weights.expand(examples, false)?, ..all };
            mean::add_loss(next_mut(&mut body)?, loss);
            self.curves.fold(&all, &mut body, |_, _| {})?;
            self.watched.iter().try_for_each(|&class| self.fold_class(class, &all, &rows, &mut body))
        })
    }

    fn tell<'a>(&'a self, mut body: &[Tally<T>], reporter: &mut Reporter<'a, '_, T>) -> Option<()> {
        reporter.put(Metric::AverageLoss, mean::value(next(&mut body)?));
        self.curves.tell(&mut body, reporter)?;
        for &class in self.watched {
            let name = self.options.names.name(class);
            reporter.put_for(name, Metric::ClassProbabilityMean(class), mean::value(next(&mut body)?));
            let areas = auc::areas(next(&mut body)?);
            reporter.put_for(name, Metric::ClassAuc(class), areas.roc);
            reporter.put_for(name, Metric::ClassAucPrecisionRecall(class), areas.precision_recall);
        }
        Some(())
    }
}

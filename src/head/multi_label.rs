//! Any number of classes per example.

use super::evaluation::HEADER;
use super::interface::Evaluate;
use super::key::Reporter;
use super::label_loss::MeanOverClasses;
use super::labels::Labelling;
use super::memo::{self, WINDOW};
use super::options::{Options, head_options, single_evaluation, vocabulary_options};
use super::predictions::Checked;
use super::scoring::{Curves, next, next_mut, report_areas};
use super::signature::Signature;
use super::single::{self, Single};
use super::{LabelPredictions, Metric};
use crate::error::{Error, ErrorKind, Result};
use crate::loss::driver::drive;
use crate::loss::driver::{Plan, Takes, planned};
use crate::loss::{Call, Compute, Reduced, Writes};
use crate::metric::{Tally, auc, mean};
use crate::operand::{Logits, Real};
use core::ops::Range;

/// The head for tagging, where an example may have any number of classes.
///
/// It takes one logit per class and example. An example's loss is the mean over the classes of their sigmoid
/// cross-entropies. Labels are one value in [0, 1] per logit, or [lists](super::LabelLists).
///
/// It reports `average_loss`, and over all classes together `auc` and `auc_precision_recall`.
///
/// It follows `tf.estimator.MultiLabelHead`.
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

/// Of one class with metrics: its mean, then its histogram.
const CLASS_TALLIES: usize = 2 + auc::TALLIES;

head_options!(MultiLabel);
vocabulary_options!(MultiLabel);

impl<'a, T: Real> MultiLabel<'a, T> {
    /// Creates the head for 1 or more classes, with no name, vocabulary or thresholds, and the sum of the
    /// losses.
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
        self.watched.len().saturating_mul(CLASS_TALLIES).saturating_add(HEADER + 2 + self.curves.len())
    }

    /// Checks the logits, and returns predictions that are computed only when you ask for them.
    ///
    /// # Errors
    /// If the shape or an option is wrong.
    pub fn predict(&self, logits: impl Into<Logits<'a, T>>) -> Result<LabelPredictions<'a, T>> {
        self.check_options()?;
        Checked::new(&self.options, logits.into()).map(LabelPredictions)
    }

    /// Adds every logit to the histogram and the thresholds of all classes together.
    #[inline(never)]
    fn add_all_classes(&self, plan: &Plan<'_, T>, body: &mut &mut [Tally<T>]) -> Option<()> {
        let all = Plan::elements(plan.call, Takes::Numbers);
        let all = all.as_ref().ok()?;
        self.curves.add(all, None, 0..all.geometry.rows, body, |_, _| {})
    }
}

/// Adds one class of these examples to its own histogram and mean.
#[inline(never)]
fn add_class<T: Real>(
    class: usize,
    part: Range<usize>,
    plan: &Plan<'_, T>,
    mut body: &mut [Tally<T>],
) -> Option<()> {
    let sums = next_mut(&mut body)?;
    Curves(&[])
        .add(plan, Some(class), part, &mut body, |_, block| mean::add(sums, block.scores, block.weights))
}

impl<T: Real> Compute<T> for MultiLabel<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        single::run(self, call, outputs)
    }
}

impl<T: Real> Single<T> for MultiLabel<'_, T> {
    fn labelling(&self) -> Labelling {
        Labelling::DenseOrLists
    }

    fn common(&self) -> &Options<'_, T> {
        &self.options
    }

    #[inline(never)]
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

    #[inline(always)]
    fn standard_loss(&self, plan: &Plan<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        self.check_labels(plan)?;
        drive(plan, &MeanOverClasses, self.options.reduction, outputs)
    }

    #[inline(never)]
    fn check_labels(&self, plan: &Plan<'_, T>) -> Result<()> {
        // Lists have been checked on their way to zeros and ones.
        if plan.call.labels_were_lists {
            return Ok(());
        }
        planned(Plan::elements(plan.call, Takes::Numbers), |elements| elements.check_labels())
    }

    #[inline(never)]
    fn add_metrics(&self, plan: &Plan<'_, T>, loss: &Reduced<T>, mut body: &mut [Tally<T>]) -> Option<()> {
        mean::add_loss(next_mut(&mut body)?, loss);
        let (classes, len) = (self.options.dimension, plan.geometry.len());
        self.add_all_classes(plan, &mut body)?;
        let parts = body.as_chunks_mut::<CLASS_TALLIES>().0;
        if !(memo::pays_for(classes) && plan.call.labels_were_lists) {
            let mut watched = self.watched.iter().zip(parts);
            return watched
                .try_for_each(|(&class, part)| add_class(class, 0..plan.geometry.rows, plan, part));
        }
        // All classes take their labels from one window of the memo before it moves on.
        for start in (0..len).step_by(WINDOW) {
            for (&class, part) in self.watched.iter().zip(&mut *parts) {
                let row_from =
                    |element: usize| element.min(len).saturating_sub(class).div_ceil(classes.max(1));
                let rows = row_from(start)..row_from(start.saturating_add(WINDOW));
                if !rows.is_empty() {
                    add_class(class, rows, plan, part)?;
                }
            }
        }
        Some(())
    }
}

impl<T: Real> Evaluate<T> for MultiLabel<'_, T> {
    fn describe(&self, signature: &mut Signature) -> Result<()> {
        signature.add_all([b'L'.into(), self.options.dimension].into_iter());
        signature.add_all(self.watched.iter().copied());
        self.curves.describe(signature);
        self.check_options()
    }

    fn describe_options(&self, signature: &mut Signature, is_member: bool) {
        self.options.describe(signature, is_member);
        self.curves.describe_options(signature);
    }

    single_evaluation!();

    fn report_body<'a>(&'a self, mut body: &[Tally<T>], reporter: &mut Reporter<'a, '_, T>) -> Option<()> {
        let sums = next(&mut body)?;
        reporter.put(Metric::AverageLoss, || mean::value(sums));
        self.curves.report_body(&mut body, reporter)?;
        for &class in self.watched {
            let (name, sums) = (self.options.names.name(class).as_str(), next(&mut body)?);
            reporter.put_for(name, Metric::ClassProbabilityMean(class), || mean::value(sums));
            let areas = [Metric::ClassAuc(class), Metric::ClassAucPrecisionRecall(class)];
            report_areas(next(&mut body)?, name, areas, reporter);
        }
        Some(())
    }
}

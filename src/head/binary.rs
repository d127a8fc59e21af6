//! Two classes from one logit.

use super::evaluation::HEADER;
use super::interface::Evaluate;
use super::key::Reporter;
use super::labels::Labelling;
use super::options::{Options, head_options, single_evaluation, vocabulary_options};
use super::predictions::Checked;
use super::scoring::{Curves, add_means, next, next_mut, report_means};
use super::signature::Signature;
use super::single::{self, Single};
use super::{BinaryPredictions, ClassPredictions, Metric};
use crate::error::Result;
use crate::loss::driver::Plan;
use crate::loss::{Call, Compute, Reduced, SigmoidCrossEntropy, Writes};
use crate::metric::{Tally, mean, threshold};
use crate::operand::{Logits, Real};

/// The head for a yes-or-no decision, such as spam or a wake word.
///
/// It takes one logit per example, and trains by [`SigmoidCrossEntropy`]. A label is a number in [0, 1], an
/// integer or a [name](crate::Labels::names).
///
/// It reports `average_loss`, `accuracy`, `accuracy_baseline`, `precision`, `recall`, `auc`,
/// `auc_precision_recall`, `label/mean` and `prediction/mean`.
///
/// It follows `tf.estimator.BinaryClassHead`.
///
/// ```
/// use losskit::{Labels, Logits, Weights, head::{Binary, Head, Metric}, metric::Tally};
/// const HEAD: Binary<f32> = Binary::new();
/// let mut state = [Tally::ZERO; HEAD.state_len()];
/// let logits = Logits::int8(&[-20, 5, -3, 40], 0.1, 0)?;
/// HEAD.evaluate(logits, Labels::classes(&[0, 0, 1, 1]), Weights::ONE, &mut state)?;
/// assert_eq!(HEAD.metric(&state, Metric::Auc)?, Some(0.75));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "BinaryClassHead")]
#[derive(Clone, Copy, Debug)]
pub struct Binary<'a, T> {
    pub(super) options: Options<'a, T>,
    curves: Curves<'a, T>,
}

head_options!(Binary);
vocabulary_options!(Binary);

impl<'a, T: Real> Binary<'a, T> {
    /// Creates the head with its defaults: no name, vocabulary or thresholds, and the sum of the losses.
    pub const fn new() -> Self {
        Self { options: Options::new(1), curves: Curves(&[]) }
    }

    /// Also reports accuracy, precision and recall where a probability above each of these, all in
    /// (0, 1), means class 1.
    #[must_use]
    pub const fn thresholds(self, thresholds: &'a [T]) -> Self {
        Self { curves: Curves(thresholds), ..self }
    }

    /// The number of tallies in its state: 412, and 4 per threshold.
    pub const fn state_len(&self) -> usize {
        HEADER + 2 + 4 + 3 + self.curves.len()
    }

    /// Checks the logits, and returns predictions that are computed only when you ask for them.
    ///
    /// # Errors
    /// If the shape or an option is wrong.
    pub fn predict(&self, logits: impl Into<Logits<'a, T>>) -> Result<BinaryPredictions<'a, T>> {
        self.check_options()?;
        Checked::new(&self.options, logits.into()).map(ClassPredictions).map(BinaryPredictions)
    }
}

impl<T: Real> Default for Binary<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Real> Compute<T> for Binary<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        single::run(self, call, outputs)
    }
}

impl<T: Real> Single<T> for Binary<'_, T> {
    fn labelling(&self) -> Labelling {
        Labelling::Dense
    }

    fn common(&self) -> &Options<'_, T> {
        &self.options
    }

    #[inline(never)]
    fn check_options(&self) -> Result<()> {
        self.options.names.check(2)?;
        self.curves.check()
    }

    #[inline(always)]
    fn standard_loss(&self, plan: &Plan<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        SigmoidCrossEntropy::run_plain(plan, self.options.reduction, outputs)
    }

    fn check_labels(&self, plan: &Plan<'_, T>) -> Result<()> {
        plan.check_labels()
    }

    #[inline(never)]
    fn add_metrics(&self, plan: &Plan<'_, T>, loss: &Reduced<T>, mut body: &mut [Tally<T>]) -> Option<()> {
        mean::add_loss(next_mut(&mut body)?, loss);
        let (outcomes, means) = (next_mut(&mut body)?, next_mut(&mut body)?);
        self.curves.add(plan, None, 0..plan.geometry.rows, &mut body, |logits, probabilities| {
            threshold::add(outcomes, logits, T::ZERO);
            add_means(means, probabilities);
        })
    }
}

impl<T: Real> Evaluate<T> for Binary<'_, T> {
    fn describe(&self, signature: &mut Signature) -> Result<()> {
        signature.add(b'B'.into());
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
        let outcomes = next(&mut body)?;
        reporter.put(Metric::Accuracy, || threshold::accuracy(outcomes));
        reporter.put(Metric::Precision, || threshold::precision(outcomes));
        reporter.put(Metric::Recall, || threshold::recall(outcomes));
        let label_mean = report_means(next(&mut body)?, reporter);
        reporter.put(Metric::AccuracyBaseline, || label_mean.map(threshold::baseline));
        self.curves.report_body(&mut body, reporter)
    }
}

//! Two classes from one logit.

use super::evaluation::HEADER;
use super::interface::Evaluate;
use super::key::Reporter;
use super::options::{Labelling::Dense, Options, head_options, vocabulary_options};
use super::predictions::Checked;
use super::scoring::{Curves, add_means, check_unit_labels, next, next_mut, tell_means};
use super::signature::Signature;
use super::{BinaryPredictions, ClassPredictions, Metric};
use crate::error::Result;
use crate::loss::{Call, Compute, Outputs, Reduced, SigmoidCrossEntropy};
use crate::metric::{Examples, Tally, mean, threshold};
use crate::operand::{Logits, Real};

/// Two classes from one logit per example, trained by [`SigmoidCrossEntropy`]. A label is a number
/// in [0, 1], an integer or a [name](crate::Labels::names).
///
/// It reports `average_loss`, `accuracy`, `accuracy_baseline`, `precision`, `recall`, `auc`,
/// `auc_precision_recall`, `label/mean` and `prediction/mean`.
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
    /// No name, vocabulary or thresholds, and the sum of the losses.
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

    /// Lazy predictions.
    ///
    /// # Errors
    /// If the shape or an option is wrong.
    pub fn predict(&self, logits: impl Into<Logits<'a, T>>) -> Result<BinaryPredictions<'a, T>> {
        self.check_options()?;
        Checked::new(&self.options, logits.into()).map(ClassPredictions).map(BinaryPredictions)
    }

    #[inline(never)]
    fn check_options(&self) -> Result<()> {
        self.options.names.check(2)?;
        self.curves.check()
    }
}

impl<T: Real> Default for Binary<'_, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Real> Compute<T> for Binary<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        self.check_options()?;
        // The standard loss checks the labels itself.
        if self.options.custom.is_some() {
            self.check(call)?;
        }
        self.options.with_plain(call, Dense, |call| {
            self.options.run(&SigmoidCrossEntropy::new(), Dense, call, outputs)
        })
    }

    fn takes_rows_alone(&self, rank: usize) -> bool {
        self.options().takes_rows_alone(rank)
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

    #[inline(never)]
    fn check(&self, call: &Call<'_, T>) -> Result<()> {
        self.options.with_plain(call, Dense, check_unit_labels)
    }

    #[inline(never)]
    fn fold(&self, call: &Call<'_, T>, loss: &Reduced<T>, mut body: &mut [Tally<T>]) -> Result<()> {
        self.options.with_plain(call, Dense, |call| {
            let (examples, body) = (Examples::of(call)?, &mut body);
            mean::add_loss(next_mut(body)?, loss);
            let (outcomes, means) = (next_mut(body)?, next_mut(body)?);
            self.curves.fold(&examples, 0..examples.len, body, |logits, probabilities| {
                threshold::add(outcomes, logits, T::ZERO);
                add_means(means, probabilities);
            })
        })
    }

    fn tell<'a>(&'a self, mut body: &[Tally<T>], reporter: &mut Reporter<'a, '_, T>) -> Option<()> {
        let sums = next(&mut body)?;
        reporter.put(Metric::AverageLoss, || mean::value(sums));
        let outcomes = next(&mut body)?;
        reporter.put(Metric::Accuracy, || threshold::accuracy(outcomes));
        reporter.put(Metric::Precision, || threshold::precision(outcomes));
        reporter.put(Metric::Recall, || threshold::recall(outcomes));
        let label_mean = tell_means(next(&mut body)?, reporter);
        reporter.put(Metric::AccuracyBaseline, || label_mean.map(threshold::baseline));
        self.curves.tell(&mut body, reporter)
    }
}

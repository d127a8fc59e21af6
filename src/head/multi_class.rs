//! One of several classes.

use super::evaluation::{HEADER, open};
use super::interface::Evaluate;
use super::key::Reporter;
use super::labels::Labelling;
use super::options::{Options, head_options, single_evaluation, vocabulary_options};
use super::predictions::Checked;
use super::scoring::{SHORT, next, next_mut};
use super::signature::Signature;
use super::single::{self, Single};
use super::{ClassPredictions, Metric};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::softmax::formula::ClassEntropy;
use crate::loss::driver::Plan;
use crate::loss::{Call, Compute, Reduced, SoftmaxCrossEntropy, Writes};
use crate::metric::{ConfusionMatrix, Tally, mean};
use crate::operand::{Logits, Real};
use crate::rows::{Row, RowFormula};

/// The head for a classifier that picks one of several classes.
///
/// It takes one logit per class and example, and trains by [`SoftmaxCrossEntropy`]. A label is a
/// [class id](crate::Labels::classes) or a [name](crate::Labels::names).
///
/// It reports `average_loss` and `accuracy`.
///
/// It follows `tf.estimator.MultiClassHead`.
///
/// ```
/// use losskit::{Labels, View, Weights, head::{Head, Metric, MultiClass}, metric::Tally};
/// const HEAD: MultiClass<f32> = MultiClass::new(3).top_k(&[2]).with_confusion_matrix();
/// let mut state = [Tally::ZERO; HEAD.state_len()];
/// let logits = View::matrix(&[[2.0, 1.0, 0.0], [2.0, 1.0, 0.0]]);
/// HEAD.evaluate(logits, Labels::classes(&[0, 1]), Weights::ONE, &mut state)?;
/// assert_eq!(HEAD.metric(&state, Metric::Accuracy)?, Some(0.5));
/// assert_eq!(HEAD.metric(&state, Metric::TopKAccuracy(2))?, Some(1.0));
/// assert_eq!(HEAD.confusion_matrix(&state)?.get(1, 0), Some(1.0));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "MultiClassHead")]
#[derive(Clone, Copy, Debug)]
pub struct MultiClass<'a, T> {
    pub(super) options: Options<'a, T>,
    ignored: Option<i64>,
    top_k: &'a [usize],
    confusion: bool,
}

head_options!(MultiClass);
vocabulary_options!(MultiClass);

impl<'a, T: Real> MultiClass<'a, T> {
    /// Creates the head for 2 or more classes, with no name or vocabulary, and the sum of the losses.
    pub const fn new(classes: usize) -> Self {
        Self { options: Options::new(classes), ignored: None, top_k: &[], confusion: false }
    }

    /// Leaves examples with this class id out of the loss and the metrics. A custom loss must be
    /// told to ignore it too.
    #[must_use]
    pub const fn ignore_label(self, id: i64) -> Self {
        Self { ignored: Some(id), ..self }
    }

    /// Also reports the [top-k accuracy](crate::metric::TopKAccuracy) for each of these `k`.
    #[must_use]
    pub const fn top_k(self, ks: &'a [usize]) -> Self {
        Self { top_k: ks, ..self }
    }

    /// Also keeps a [`confusion_matrix`](Self::confusion_matrix).
    #[must_use]
    pub const fn with_confusion_matrix(self) -> Self {
        Self { confusion: true, ..self }
    }

    /// The number of tallies in its state: 7, 2 per `k`, and `classes²` for a confusion matrix.
    pub const fn state_len(&self) -> usize {
        let side = if self.confusion { self.options.dimension } else { 0 };
        side.saturating_mul(side).saturating_add(HEADER + self.means_len())
    }

    /// Checks the logits, and returns predictions that are computed only when you ask for them.
    ///
    /// # Errors
    /// If the shape or an option is wrong.
    pub fn predict(&self, logits: impl Into<Logits<'a, T>>) -> Result<ClassPredictions<'a, T>> {
        self.check_options()?;
        Checked::new(&self.options, logits.into()).map(ClassPredictions)
    }

    /// The confusion matrix in its state.
    ///
    /// # Errors
    /// If the head keeps none, or the state is not this head's.
    pub fn confusion_matrix<'s>(&self, state: &'s [Tally<T>]) -> Result<ConfusionMatrix<T, &'s [Tally<T>]>> {
        if !self.confusion {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "confusion_matrix",
                "needs `with_confusion_matrix`",
            ));
        }
        ConfusionMatrix::new(open(self, state)?.1.get(self.means_len()..).ok_or(SHORT)?)
    }

    /// Of the loss, the accuracy and each top-k accuracy.
    const fn means_len(&self) -> usize {
        2 * (2 + self.top_k.len())
    }
}

impl<T: Real> Compute<T> for MultiClass<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        single::run(self, call, outputs)
    }
}

impl<T: Real> Single<T> for MultiClass<'_, T> {
    fn labelling(&self) -> Labelling {
        Labelling::Classes
    }

    fn common(&self) -> &Options<'_, T> {
        &self.options
    }

    #[inline(never)]
    fn check_options(&self) -> Result<()> {
        self.options.check_dimension("classes", 2, "2 or more")?;
        if self.top_k.contains(&0) {
            return Err(Error::integer(ErrorKind::InvalidOption, "top_k", 0, "1 or more"));
        }
        self.options.names.check(self.options.dimension)
    }

    fn ignored(&self) -> Option<i64> {
        self.ignored
    }

    #[inline(always)]
    fn standard_loss(&self, plan: &Plan<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        if const { cfg!(hosted) } {
            const { SoftmaxCrossEntropy::new() }.run_planned(plan, outputs)
        } else {
            // Firmware is spared the code for dense labels, smoothing and class weights.
            plan.run_rows(&PlainEntropy, self.options.reduction, outputs)
        }
    }

    fn check_labels(&self, plan: &Plan<'_, T>) -> Result<()> {
        plan.check_labels()
    }

    #[inline(never)]
    fn add_metrics(&self, plan: &Plan<'_, T>, loss: &Reduced<T>, mut body: &mut [Tally<T>]) -> Option<()> {
        mean::add_loss(next_mut(&mut body)?, loss);
        let (accuracies, matrix) = body.split_at_mut_checked(2 + 2 * self.top_k.len())?;
        plan.add_top_k(accuracies.as_chunks_mut().0, [1].iter().chain(self.top_k).copied());
        if self.confusion {
            plan.add_confusion(matrix);
        }
        Some(())
    }
}

/// The cross-entropy of class ids, where the compiler knows that there is no smoothing.
struct PlainEntropy;

impl<T: Real> RowFormula<T> for PlainEntropy {
    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        ClassEntropy(None).evaluate(row)
    }
}

impl<T: Real> Evaluate<T> for MultiClass<'_, T> {
    fn describe(&self, signature: &mut Signature) -> Result<()> {
        signature.add_all([b'C'.into(), self.options.dimension, self.confusion.into()].into_iter());
        signature.add_all(self.top_k.iter().copied());
        self.check_options()
    }

    fn describe_options(&self, signature: &mut Signature, is_member: bool) {
        self.options.describe(signature, is_member);
        signature.add(self.ignored.is_some().into());
        signature.add_wide(self.ignored.unwrap_or(0) as u64);
        // The layout has only the low 32 bits of each.
        signature.add_all(self.top_k.iter().map(|&k| k.min(self.options.dimension)));
    }

    single_evaluation!();

    fn report_body<'a>(&'a self, mut body: &[Tally<T>], reporter: &mut Reporter<'a, '_, T>) -> Option<()> {
        let top_k = self.top_k.iter().map(|&k| Metric::TopKAccuracy(k));
        for metric in [Metric::AverageLoss, Metric::Accuracy].into_iter().chain(top_k) {
            let sums = next(&mut body)?;
            reporter.put(metric, || mean::value(sums));
        }
        Some(())
    }
}

//! What metrics are called.

use super::Head;
use crate::error::Decimal;
use crate::operand::Real;
use core::fmt;

/// A metric of a head. Each variant gives its key, which is TensorFlow's where it has the metric.
///
/// ```
/// use losskit::{Labels, Weights, head::{Binary, Head, Metric}, metric::Tally};
/// const HEAD: Binary<f32> = Binary::new().thresholds(&[0.9]);
/// let mut state = [Tally::ZERO; HEAD.state_len()];
/// HEAD.evaluate(&[1.0, 5.0], Labels::classes(&[1, 1]), Weights::ONE, &mut state)?;
/// assert_eq!(HEAD.metric(&state, Metric::RecallAt(0.9))?, Some(0.5));
/// assert_eq!(HEAD.metric(&state, Metric::Auc)?, None);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Metric<T> {
    /// `average_loss`: `Σ w·l / Σ w`, without regularization.
    AverageLoss,
    /// `loss`: for a member of a multi-head, the mean of its batch losses, before its head weight.
    Loss,
    /// `regularization_loss`: the mean over the batches that recorded one.
    RegularizationLoss,
    /// `accuracy`.
    Accuracy,
    /// `accuracy_baseline`: that of always predicting the commoner label.
    AccuracyBaseline,
    /// `precision`, where a positive logit predicts class 1.
    Precision,
    /// `recall`, likewise.
    Recall,
    /// `auc`: the area under the ROC curve, as [`Auc`](crate::metric::Auc) has it.
    Auc,
    /// `auc_precision_recall`: the interpolated area under the precision-recall curve.
    AucPrecisionRecall,
    /// `label/mean`.
    LabelMean,
    /// `prediction/mean`.
    PredictionMean,
    /// `accuracy/top_5` for a `k` of 5.
    TopKAccuracy(usize),
    /// `accuracy/positive_threshold_0.25` for a threshold of 0.25.
    AccuracyAt(T),
    /// `precision/positive_threshold_0.25`.
    PrecisionAt(T),
    /// `recall/positive_threshold_0.25`.
    RecallAt(T),
    /// `probability_mean/class2` for class 2, or with a vocabulary `probability_mean/cat`.
    ClassProbabilityMean(usize),
    /// `auc/class2` or `auc/cat`.
    ClassAuc(usize),
    /// `auc_precision_recall/class2` or `auc_precision_recall/cat`.
    ClassAucPrecisionRecall(usize),
}

/// A [`Metric`] and the head that it belongs to, from [`Head::results`]. It prints as the metric's
/// key, then `/name` for a named head.
///
/// ```
/// use losskit::{head::{Head, Metric, Regression}, metric::Tally};
/// const HEAD: Regression<f32> = Regression::new(1).named("age");
/// let mut first = None;
/// HEAD.results(&[Tally::ZERO; HEAD.state_len()], &mut |key, _| first = first.or(Some(key)))?;
/// let key = first.unwrap();
/// assert_eq!((key.metric(), key.head()), (Metric::AverageLoss, Some("age")));
/// assert_eq!(key.to_string(), "average_loss/age");
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Key<'a, T: Real> {
    metric: Metric<T>,
    class: Option<&'a str>,
    head: Option<&'a str>,
    /// A multi-head goes by the names of these.
    members: &'a [&'a dyn Head<T>],
}

impl<'a, T: Real> Key<'a, T> {
    /// Which metric this is.
    pub const fn metric(&self) -> Metric<T> {
        self.metric
    }

    /// The name of its head; `None` also for a metric of a multi-head as a whole.
    pub const fn head(&self) -> Option<&'a str> {
        self.head
    }
}

impl<T: Real> fmt::Display for Key<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Metric::*;
        f.write_str(match self.metric {
            AverageLoss => "average_loss",
            Loss => "loss",
            RegularizationLoss => "regularization_loss",
            Accuracy | TopKAccuracy(_) | AccuracyAt(_) => "accuracy",
            AccuracyBaseline => "accuracy_baseline",
            Precision | PrecisionAt(_) => "precision",
            Recall | RecallAt(_) => "recall",
            Auc | ClassAuc(_) => "auc",
            AucPrecisionRecall | ClassAucPrecisionRecall(_) => "auc_precision_recall",
            LabelMean => "label/mean",
            PredictionMean => "prediction/mean",
            ClassProbabilityMean(_) => "probability_mean",
        })?;
        match (self.metric, self.class) {
            (_, Some(name)) => write!(f, "/{name}")?,
            (TopKAccuracy(k), _) => write!(f, "/top_{k}")?,
            (AccuracyAt(threshold) | PrecisionAt(threshold) | RecallAt(threshold), _) => {
                write!(f, "/positive_threshold_{}", Decimal(threshold.to_single()))?;
            }
            (ClassProbabilityMean(id) | ClassAuc(id) | ClassAucPrecisionRecall(id), _) => {
                write!(f, "/class{id}")?
            }
            _ => {}
        }
        let names = self.head.into_iter().chain(self.members.iter().filter_map(|member| member.name()));
        names
            .enumerate()
            .try_for_each(|(index, name)| write!(f, "{}{name}", if index == 0 { '/' } else { '_' }))
    }
}

/// One metric of the head or member of this name.
pub(super) struct Wanted<'a, T> {
    pub(super) head: Option<&'a str>,
    pub(super) metric: Metric<T>,
}

/// Hands one head's results to the caller, and computes only those that are wanted.
pub(crate) struct Reporter<'a, 'v, T: Real> {
    pub(super) head: Option<&'a str>,
    pub(super) members: &'a [&'a dyn Head<T>],
    /// `None` for all.
    pub(super) only: Option<&'v Wanted<'v, T>>,
    pub(super) visit: &'v mut dyn FnMut(Key<'a, T>, Option<T>),
}

impl<'a, T: Real> Reporter<'a, '_, T> {
    #[inline]
    pub(super) fn put(&mut self, metric: Metric<T>, value: impl FnOnce() -> Option<T>) {
        self.put_for(None, metric, value);
    }

    /// For a metric of the class that has this name.
    #[inline]
    pub(super) fn put_for(
        &mut self,
        class: Option<&'a str>,
        metric: Metric<T>,
        value: impl FnOnce() -> Option<T>,
    ) {
        if self.only.is_none_or(|only| only.metric == metric && only.head == self.head) {
            (self.visit)(Key { metric, class, head: self.head, members: self.members }, value());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_wanted_metric_is_computed() {
        let (only, mut computed) = (Wanted { head: Some("b"), metric: Metric::<f32>::ClassAuc(7) }, 0);
        let mut visit = |key: Key<'_, f32>, value| assert_eq!((key.head(), value), (Some("b"), Some(7.0)));
        for head in [Some("a"), Some("b"), None] {
            let mut reporter = Reporter { head, members: &[], only: Some(&only), visit: &mut visit };
            for class in 0..10 {
                reporter.put(Metric::ClassAuc(class), || {
                    computed += 1;
                    Some(class as f32)
                });
            }
        }
        assert_eq!(computed, 1);
    }
}

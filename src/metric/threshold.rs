//! The four outcomes of a yes-or-no decision.

use super::examples::with_scores;
use super::tally::check_same;
use super::{Block, Setting, Tally, merge, ratio};
use crate::error::Result;
use crate::math::{Total, sweep};
use crate::operand::{Labels, Logits, Real, Weights, check_option};
use crate::simd::{Step, dispatch};

/// The weight of the true positives, false positives, false negatives and true negatives.
pub(crate) type Outcomes<T> = [Tally<T>; 4];

pub(crate) fn check<T: Real>(name: &'static str, threshold: T) -> Result<()> {
    check_option(name, threshold, threshold > T::ZERO && threshold < T::ONE, "a value in (0, 1)")
}

/// Takes a score above `threshold` for a yes.
#[inline(never)]
pub(crate) fn add<T: Real>(outcomes: &mut Outcomes<T>, block: &Block<'_, T>, threshold: T) {
    let mut sums = [Total::ZERO; 4];
    // The sum of the four overflows if one does, and then all are counted in larger units.
    let Total { shrunk, .. } = Total::guarded(|scale| {
        sums = dispatch!(T, block.scores.len(), count(block, threshold, scale));
        Total::of(sums.iter().fold(T::ZERO, |all, sum| all + sum.value()))
    });
    outcomes.iter_mut().zip(sums).for_each(|(outcome, sum)| outcome.add(Total { shrunk, ..sum }));
}

#[inline(always)]
fn count<T: Real, V: Step<T>>(zero: V, block: &Block<'_, T>, threshold: T, scale: T) -> [Total<T>; 4] {
    let Block { scores, labels, weights } = *block;
    sweep(
        zero,
        scores.len(),
        None,
        #[inline(always)]
        |at, _| {
            let (score, one, weight) = (at.load(scores), zero.constant(1.0), at.read(weights));
            let yes = V::select(score.equal(score), one.only_if(zero.splat(threshold).less(score)), score);
            let (yes, label) = (yes.zero_if(weight.is_zero()), at.load(labels).zero_if(weight.is_zero()));
            let weight = weight * zero.splat(scale);
            let (positive, negative, no) = (label * weight, (one - label) * weight, one - yes);
            (zero, [positive * yes, negative * yes, positive * no, negative * no])
        },
    )
}

pub(crate) fn precision<T: Real>([found, mistaken, ..]: &Outcomes<T>) -> Option<T> {
    ratio(found.0, found.0.merge(mistaken.0))
}

pub(crate) fn recall<T: Real>([found, _, missed, _]: &Outcomes<T>) -> Option<T> {
    ratio(found.0, found.0.merge(missed.0))
}

pub(crate) fn accuracy<T: Real>([found, mistaken, missed, dismissed]: &Outcomes<T>) -> Option<T> {
    let right = found.0.merge(dismissed.0);
    ratio(right, right.merge(mistaken.0).merge(missed.0))
}

/// The accuracy of always giving the commoner label.
pub(crate) fn baseline<T: Real>(label_mean: T) -> T {
    label_mean.at_least(T::ONE - label_mean)
}

/// Precision, recall and accuracy when a probability above a threshold means "positive". For
/// several thresholds, keep an array of these. A label `y` between 0 and 1 is a positive with the
/// share `y` of its weight, and a negative with the rest.
///
/// ```
/// use losskit::{Labels, Weights, metric::PrecisionRecall};
/// let mut at_half = PrecisionRecall::new(0.5)?;
/// at_half.update(&[0.9, 0.5, 0.2, 0.1], Labels::classes(&[1, 1, 1, 0]), Weights::per_example(&[1.0, 2.0, 1.0, 1.0]))?;
/// assert_eq!((at_half.precision(), at_half.recall()), (Some(1.0), Some(0.25)));
/// assert_eq!((at_half.accuracy(), at_half.accuracy_baseline()), (Some(0.4), Some(0.8)));
/// assert_eq!(at_half.counts(), [[1.0, 0.0], [3.0, 1.0]]);
/// assert_eq!(at_half.exact_counts(), Some([[1, 0], [3, 1]]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PrecisionRecall<T> {
    pub(super) threshold: Setting<T>,
    pub(super) ignored: Option<i64>,
    pub(super) tallies: Outcomes<T>,
}

impl<T: Real> PrecisionRecall<T> {
    /// Creates the metric, with no examples yet.
    ///
    /// # Errors
    /// Unless the threshold is in (0, 1).
    pub fn new(threshold: T) -> Result<Self> {
        check("threshold", threshold).map(|()| Self {
            threshold: Setting::exact(threshold),
            ignored: None,
            tallies: [Tally::ZERO; 4],
        })
    }

    ignore_label_builder!();

    /// Folds in a batch, with one label per probability.
    ///
    /// # Errors
    /// If a shape is wrong, or a label or probability that counts is outside [0, 1].
    pub fn update<'a>(
        &mut self,
        probabilities: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        with_scores((&probabilities.into(), &labels, &weights), self.ignored, |plan| {
            plan.check_probabilities()?;
            plan.for_each(&mut |block| add(&mut self.tallies, block, self.threshold.value));
            Ok(())
        })
    }

    /// Adds what `other` has seen.
    ///
    /// # Errors
    /// If its threshold or `ignore_label` is another.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        check_same("ignore_label", self.ignored, other.ignored)?;
        self.threshold = self.threshold.join("threshold", other.threshold)?;
        merge(&mut self.tallies, &other.tallies);
        Ok(())
    }

    /// The share of the positive predictions that are right: `TP / (TP + FP)`; `None` while nothing is
    /// predicted positive.
    pub fn precision(&self) -> Option<T> {
        precision(&self.tallies)
    }

    /// The share of the positive labels that are found: `TP / (TP + FN)`; `None` while no label is positive.
    pub fn recall(&self) -> Option<T> {
        recall(&self.tallies)
    }

    /// The share of all predictions that are right: `(TP + TN) / Σ w`; `None` while the weights sum to zero.
    pub fn accuracy(&self) -> Option<T> {
        accuracy(&self.tallies)
    }

    /// The accuracy of always predicting the commoner label; `None` while the weights sum to zero.
    pub fn accuracy_baseline(&self) -> Option<T> {
        let [found, mistaken, missed, dismissed] = self.tallies;
        accuracy(&[found, mistaken, dismissed, missed]).map(baseline)
    }

    /// The weight of each outcome, by label and then prediction: `[[TN, FP], [FN, TP]]`.
    pub fn counts(&self) -> [[T; 2]; 2] {
        let [found, mistaken, missed, dismissed] = self.tallies.map(|tally| tally.0.value());
        [[dismissed, mistaken], [missed, found]]
    }

    /// As [`counts`](Self::counts), without rounding to one float; `None` unless each is a whole
    /// number from 0 to 2⁴⁸.
    pub fn exact_counts(&self) -> Option<[[u64; 2]; 2]> {
        let [found, mistaken, missed, dismissed] = self.tallies;
        Some([[dismissed.count()?, mistaken.count()?], [missed.count()?, found.count()?]])
    }
}

//! What a confusion matrix says of each class, and the averages of that.

use super::{ConfusionMatrix, Tally, ratio};
use crate::error::InRange;
use crate::math::Total;
use crate::operand::Real;

/// How well one class is predicted, or an average over the classes. A ratio of 0 to 0 is 0, as in
/// scikit-learn.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClassScores<T> {
    /// The share of the class's predictions that are right: `TP / (TP + FP)`.
    pub precision: T,
    /// The share of the class's examples that are found: `TP / (TP + FN)`.
    pub recall: T,
    /// The harmonic mean of precision and recall: `2·TP / (2·TP + FP + FN)`, which is also the Dice score.
    pub f1: T,
    /// The intersection over the union: `TP / (TP + FP + FN)`.
    #[doc(alias = "jaccard", alias = "mean_iou")]
    pub iou: T,
}

impl<T: Real, S: AsRef<[Tally<T>]>> ConfusionMatrix<T, S> {
    /// The scores of one class; `None` if it is neither among the labels nor among the predictions.
    ///
    /// ```
    /// use losskit::{Weights, metric::{ConfusionMatrix, Tally}};
    /// let mut matrix = ConfusionMatrix::new([Tally::<f32>::ZERO; 3 * 3])?;
    /// matrix.update_ids(&[0, 0, 1], &[0, 1, 1], Weights::ONE)?;
    /// assert_eq!(matrix.scores(0).map(|scores| (scores.precision, scores.recall)), Some((0.5, 1.0)));
    /// assert_eq!((matrix.scores(2), matrix.macro_f1()), (None, Some(2.0 / 3.0)));
    /// # Ok::<(), losskit::Error>(())
    /// ```
    pub fn scores(&self, class: usize) -> Option<ClassScores<T>> {
        self.scores_and_support(class).map(|([precision, recall, f1, iou], _)| ClassScores {
            precision,
            recall,
            f1,
            iou,
        })
    }

    /// The plain mean over the classes that have [scores](Self::scores); `None` if none has.
    pub fn macro_scores(&self) -> Option<ClassScores<T>> {
        self.average(|_| Total::of(T::ONE))
    }

    /// The mean of the [scores](Self::scores), weighted by each class's share of the labels.
    pub fn weighted_scores(&self) -> Option<ClassScores<T>> {
        self.average(|support| support)
    }

    /// The `f1` of [`macro_scores`](Self::macro_scores).
    pub fn macro_f1(&self) -> Option<T> {
        self.macro_scores().map(|scores| scores.f1)
    }

    /// With the weight of the class's labels.
    #[inline(never)]
    fn scores_and_support(&self, class: usize) -> Option<([T; 4], Total<T>)> {
        let (classes, tallies) = (self.classes(), self.tallies.as_ref());
        let cell = |label: usize, predicted: usize| tallies.element(label * classes + predicted).0;
        let found = (class < classes).then(|| cell(class, class))?;
        let (mut mistaken, mut missed) = (Total::ZERO, Total::ZERO);
        for other in (0..classes).filter(|&other| other != class) {
            (mistaken, missed) = (mistaken.merge(cell(other, class)), missed.merge(cell(class, other)));
        }
        let (support, union) = (found.merge(missed), found.merge(missed).merge(mistaken));
        let f1 = found.merge(found).over(union.merge(found));
        Some(([found.over(found.merge(mistaken)), found.over(support), f1, ratio(found, union)?], support))
    }

    fn average(&self, weight: fn(Total<T>) -> Total<T>) -> Option<ClassScores<T>> {
        let (mut sums, mut whole) = ([Total::ZERO; 4], Total::ZERO);
        for (scores, support) in (0..self.classes()).filter_map(|class| self.scores_and_support(class)) {
            sums.iter_mut()
                .zip(scores)
                .for_each(|(sum, score)| *sum = sum.merge(weight(support).times(score)));
            whole = whole.merge(weight(support));
        }
        let [precision, recall, f1, iou] = sums.map(|sum| sum.over(whole));
        (!whole.is_zero()).then_some(ClassScores { precision, recall, f1, iou })
    }
}

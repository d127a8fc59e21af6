//! AUC from every score, kept in the caller's buffer.

use super::auc::split;
use super::curve::Areas;
use super::examples::with_scores;
use super::tally::check_same;
use crate::error::{Error, ErrorKind, InRange, Result};
use crate::kernel::sum_and_count;
use crate::loss::driver::Plan;
use crate::math::Total;
use crate::operand::{Labels, Logits, Real, Weights};

/// Room for one example in the buffer of an [`ExactAuc`], which shows its use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scored<T> {
    score: T,
    /// The positive and negative part of the weight.
    parts: [T; 2],
}

impl<T: Real> Scored<T> {
    /// What to fill a buffer with.
    pub const EMPTY: Self = Self { score: T::ZERO, parts: [T::ZERO; 2] };
}

/// How well a binary classifier ranks its positives above its negatives, without binning the scores.
///
/// It gives the areas under the ROC and precision-recall curves with a threshold at every distinct score, as
/// scikit-learn has them. Only the order of the scores matters, so pass logits, which do not saturate. The
/// examples are kept in your buffer, and a result sorts them there in `O(n log n)`.
///
/// ```
/// use losskit::{Labels, Weights, metric::{ExactAuc, Scored}};
/// let mut buffer = [Scored::EMPTY; 100];
/// let mut auc = ExactAuc::new(&mut buffer);
/// auc.update(&[20.0, 30.0, 25.0, 40.0], Labels::classes(&[0, 0, 1, 1]), Weights::ONE)?;
/// assert_eq!(auc.roc(), Some(0.75_f32));
/// assert!((auc.average_precision().unwrap() - 5.0 / 6.0).abs() < 1e-6);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "roc_auc_score")]
#[derive(Debug)]
pub struct ExactAuc<'a, T> {
    buffer: &'a mut [Scored<T>],
    len: usize,
    ignored: Option<i64>,
}

impl<'a, T: Real> ExactAuc<'a, T> {
    /// Creates the metric, with no examples yet, and room for `buffer.len()`. Those of weight zero take none.
    pub const fn new(buffer: &'a mut [Scored<T>]) -> Self {
        Self { buffer, len: 0, ignored: None }
    }

    ignore_label_builder!();

    /// Keeps a batch, with one label per score.
    ///
    /// # Errors
    /// If a shape is wrong, a label that counts is outside [0, 1], or the buffer is too short.
    pub fn update<'b>(
        &mut self,
        scores: impl Into<Logits<'b, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        with_scores((&scores.into(), &labels, &weights), self.ignored, |plan| self.add(plan))
    }

    fn add(&mut self, examples: &Plan<'_, T>) -> Result<()> {
        let mut present = 0;
        examples.try_each_block(&mut |range, weights| {
            present += sum_and_count(weights, range.len()).1;
            Ok(())
        })?;
        let mut slots = self.claim(present)?.iter_mut();
        examples.for_each(&mut |block| {
            for (index, (&score, &label)) in block.scores.iter().zip(block.labels).enumerate() {
                let weight = block.weights.get(index);
                if !weight.is_zero()
                    && let Some(slot) = slots.next()
                {
                    *slot = Scored { score, parts: split::<T, T>(label, weight) };
                }
            }
        });
        Ok(())
    }

    /// Adds the examples of `other`.
    ///
    /// # Errors
    /// If its `ignore_label` is another, or the buffer is too short.
    pub fn merge(&mut self, other: &ExactAuc<'_, T>) -> Result<()> {
        check_same("ignore_label", self.ignored, other.ignored)?;
        self.claim(other.len)?.iter_mut().zip(&*other.buffer).for_each(|(slot, example)| *slot = *example);
        Ok(())
    }

    /// The chance that a positive scores above a negative, a tie counting half; `None` until there
    /// are both.
    pub fn roc(&mut self) -> Option<T> {
        self.areas().roc
    }

    /// The area under the precision-recall curve, interpolated as by [`Auc`](super::Auc); `None`
    /// until there is a positive.
    pub fn precision_recall(&mut self) -> Option<T> {
        self.areas().precision_recall
    }

    /// The average precision: `Σₙ (recallₙ - recallₙ₋₁) · precisionₙ` over the thresholds; `None` until there
    /// is a positive.
    #[doc(alias = "average_precision_score")]
    pub fn average_precision(&mut self) -> Option<T> {
        self.areas().average_precision
    }

    fn claim(&mut self, count: usize) -> Result<&mut [Scored<T>]> {
        let end = self.len.saturating_add(count);
        let Some(slots) = self.buffer.get_mut(self.len..end) else {
            let needs = "no more than the buffer still has room for";
            return Err(Error::integer(ErrorKind::Length, "examples", count, needs));
        };
        self.len = end;
        Ok(slots)
    }

    fn areas(&mut self) -> Areas<T> {
        let examples = self.buffer.part_mut(0..self.len);
        if examples.iter().any(|example| example.score.is_nan()) {
            return Areas::NAN;
        }
        // The standard sort is several times faster, but it can panic, which firmware must not link.
        if cfg!(feature = "std") {
            examples
                .sort_unstable_by(|a, b| b.score.partial_cmp(&a.score).unwrap_or(core::cmp::Ordering::Equal));
        } else {
            heap_sort(examples);
        }
        let mut rest = examples.iter().peekable();
        Areas::new(core::iter::from_fn(move || {
            let (score, mut sums) = (rest.peek()?.score, [Total::ZERO; 2]);
            while let Some(Scored { parts, .. }) = rest.next_if(|example| example.score == score) {
                sums = [sums[0].merge(Total::of(parts[0])), sums[1].merge(Total::of(parts[1]))];
            }
            Some(sums)
        }))
    }
}

/// The highest score first.
fn heap_sort<T: Real>(mut heap: &mut [Scored<T>]) {
    for node in (0..heap.len() / 2).rev() {
        sink(heap, node);
    }
    while let [lowest, .., last] = heap {
        core::mem::swap(lowest, last);
        heap.split_off_last_mut();
        sink(heap, 0);
    }
}

fn sink<T: Real>(heap: &mut [Scored<T>], mut node: usize) {
    loop {
        let left = 2 * node + 1;
        let child = left + usize::from(matches!(heap.get(left..), Some([a, b, ..]) if b.score < a.score));
        match heap.get_disjoint_mut([node, child]) {
            Ok([above, below]) if below.score < above.score => core::mem::swap(above, below),
            _ => return,
        }
        node = child;
    }
}

#[cfg(test)]
mod tests {
    use super::{Scored, heap_sort};

    #[test]
    fn heap_sort_agrees_with_the_standard_sort() {
        let scores = core::array::from_fn::<_, 70, _>(|index| (index * 37 % 23) as f32);
        for len in 0..=scores.len() {
            let mut ours = scores.map(|score| Scored { score, ..Scored::EMPTY });
            let mut standard = ours;
            heap_sort(&mut ours[..len]);
            standard[..len].sort_unstable_by(|a, b| b.score.total_cmp(&a.score));
            assert_eq!(ours, standard);
        }
    }
}

//! The share of predictions that are right.

use super::tally::check_same;
use super::{Classified, Tally, mean, merge};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::Row;
use crate::math::{Operand, spans, sweep};
use crate::operand::{BLOCK, Buffer, Labels, Logits, Real, View, Weights};
use crate::simd::{Step, dispatch};

/// `Σ wᵢ·[predictionᵢ = labelᵢ] / Σ wᵢ`, for ids, booleans, strings or anything that compares.
///
/// ```
/// use losskit::{Weights, metric::Accuracy};
/// let mut accuracy = Accuracy::new();
/// accuracy.update(&["cat", "dog"], &["cat", "eel"], Weights::per_example(&[3.0, 1.0]))?;
/// assert_eq!(accuracy.value(), Some(0.75));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Accuracy<T> {
    pub(super) tallies: mean::Sums<T>,
}

plain_metric!(Accuracy);

impl<T: Real> Accuracy<T> {
    /// The accuracy of nothing.
    pub const fn new() -> Self {
        Self { tallies: [Tally::ZERO; 2] }
    }

    /// Folds in a batch.
    ///
    /// # Errors
    /// If the shapes differ, or the weights do not fit.
    pub fn update<'a, L: PartialEq + 'a>(
        &mut self,
        predictions: impl Into<View<'a, L>>,
        labels: impl Into<View<'a, L>>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        let (predictions, labels) = (predictions.into(), labels.into());
        let weights = weights.over_pairs(&predictions, &labels)?;
        let (mut hits, mut buffer) = (Buffer::<T>::new(), Buffer::new());
        let mut pairs = predictions.data.iter().zip(labels.data);
        for range in spans(0..labels.data.len(), BLOCK) {
            let hits = hits.take(range.len());
            hits.iter_mut()
                .zip(&mut pairs)
                .for_each(|(hit, (found, label))| *hit = T::ONE.only_if(found == label));
            mean::add(&mut self.tallies, hits, weights.read(range, &mut buffer));
        }
        Ok(())
    }

    /// The accuracy; `None` while the weights sum to zero.
    pub fn value(&self) -> Option<T> {
        mean::value(&self.tallies)
    }
}

/// The weighted share of examples whose class is among the `k` largest logits. Ties go to the
/// lowest class index, so a constant model does not score as perfect.
///
/// ```
/// use losskit::{Labels, View, Weights, metric::TopKAccuracy};
/// let mut top_two = TopKAccuracy::new(2)?;
/// top_two.update(View::matrix(&[[0.1, 0.5, 0.4], [0.0, 0.0, 0.0]]), Labels::classes(&[2, 2]), Weights::ONE)?;
/// assert_eq!(top_two.value(), Some(0.5));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "in_top_k")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TopKAccuracy<T> {
    pub(super) k: usize,
    pub(super) tallies: mean::Sums<T>,
}

impl<T: Real> TopKAccuracy<T> {
    /// The accuracy of nothing.
    ///
    /// # Errors
    /// Unless `k` is from 1 to 2²⁴.
    pub fn new(k: usize) -> Result<Self> {
        if !(1..=1 << 24).contains(&k) {
            return Err(Error::integer(ErrorKind::InvalidOption, "k", k, "from 1 to 2^24"));
        }
        Ok(Self { k, tallies: [Tally::ZERO; 2] })
    }

    /// Folds in a batch, with the classes on the last axis and one class id per row.
    ///
    /// # Errors
    /// If a shape is wrong, or an id that counts is out of range.
    pub fn update<'a>(
        &mut self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        let batch = Classified::new(&logits.into(), &labels, &weights)?;
        batch.check_labels()?;
        batch.add_top_k(core::slice::from_mut(&mut self.tallies), core::iter::once(self.k));
        Ok(())
    }

    /// Adds what `other` has seen.
    ///
    /// # Errors
    /// If its `k` is another.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        check_same("k", self.k, other.k)?;
        merge(&mut self.tallies, &other.tallies);
        Ok(())
    }

    /// The accuracy; `None` while the weights sum to zero.
    pub fn value(&self) -> Option<T> {
        mean::value(&self.tallies)
    }
}

impl<T: Real> Classified<'_, T> {
    /// Adds the batch to one accuracy for each `k`.
    #[inline(never)]
    pub(crate) fn add_top_k(
        &self,
        accuracies: &mut [mean::Sums<T>],
        ks: impl Iterator<Item = usize> + Clone,
    ) {
        let [ranks, weights, hits] = &mut [const { Buffer::<T>::new() }; 3];
        for rows in spans(0..self.rows, BLOCK) {
            let (ranks, weights, hits) =
                (ranks.take(rows.len()), weights.take(rows.len()), hits.take(rows.len()));
            self.weights.copy_to(rows.start, weights);
            for ((row, rank), weight) in rows.zip(&mut *ranks).zip(&mut *weights) {
                match self.label(row).filter(|_| !weight.is_zero()) {
                    Some(label) => *rank = self.row(row).rank(label),
                    None => *weight = T::ZERO,
                }
            }
            for (accuracy, k) in accuracies.iter_mut().zip(ks.clone()) {
                let k = T::from_count(k as u64);
                for (hit, &rank) in hits.iter_mut().zip(&*ranks) {
                    *hit = T::select(rank.is_nan(), rank, T::ONE.only_if(rank < k));
                }
                mean::add(accuracy, hits, Operand::each(weights));
            }
        }
    }
}

impl<T: Real> Row<'_, T> {
    /// How many classes come before this one; NaN if a logit is.
    #[inline]
    fn rank(&self, class: usize) -> T {
        let (own, mut buffer, mut rank) = (self.get(class, &[]), Buffer::<T>::new(), T::ZERO);
        let limit = self.source.span_limit();
        if !cfg!(simd) || self.len < SHORT_ROW {
            // In one piece and without branches, since the class cannot be predicted.
            let (mut ahead, mut unordered) = (0, false);
            for range in spans(0..self.len, limit) {
                let logits =
                    self.source.read(self.start + range.start..self.start + range.end, &mut buffer).values();
                for (index, &logit) in range.zip(logits) {
                    ahead += u32::from((logit > own) | ((logit == own) & (index < class)));
                    unordered |= logit.is_nan();
                }
            }
            return if unordered { T::NAN } else { T::from_count(ahead.into()) };
        }
        for (part, ties_win) in [(0..class, true), (class..self.len, false)] {
            for range in spans(part, limit) {
                let logits =
                    self.source.read(self.start + range.start..self.start + range.end, &mut buffer).values();
                rank = rank + dispatch!(T, logits.len(), count_ahead(logits, own, ties_win));
            }
        }
        rank
    }
}

/// Fewer classes than this do not pay for entering a backend twice.
const SHORT_ROW: usize = 32;

#[inline(always)]
fn count_ahead<T: Real, V: Step<T>>(zero: V, logits: &[T], own: T, ties_win: bool) -> T {
    let [count] = sweep(
        zero,
        logits.len(),
        &mut [],
        #[inline(always)]
        |at, _| {
            let (logit, own) = (at.load(logits), zero.splat(own));
            let ahead = if ties_win { own.less_equal(logit) } else { own.less(logit) };
            (zero, [V::select(logit.equal(logit), zero.constant(1.0).only_if(ahead), logit)])
        },
    );
    count.value()
}

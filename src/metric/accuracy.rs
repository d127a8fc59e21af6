//! The share of predictions that are right.

use super::examples::with_classes;
use super::labelled::Labelled;
use super::tally::check_same;
use super::{Tally, mean, merge};
use crate::error::{Error, ErrorKind, InRange, Result};
use crate::loss::driver::Plan;
use crate::math::{Values, spans};
use crate::operand::{BLOCK, Buffer, ClassId, LAST_AXIS, Labels, Logits, Real, View, Weights};
use crate::rows::{self, Batch, Class, Row, RowFormula, Work, inlined};
use crate::simd::Lanes;
use core::ops::Range;

/// How often the prediction equals the label.
///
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
    pub(super) ignored: Option<i64>,
    pub(super) tallies: mean::Sums<T>,
}

plain_metric!(Accuracy);

impl<T: Real> Accuracy<T> {
    /// Creates the metric, with no examples yet.
    pub const fn new() -> Self {
        Self { ignored: None, tallies: [Tally::ZERO; 2] }
    }

    ignore_label_builder! {
        /// Batches must then go through [`update_ids`](Self::update_ids).
    }

    /// Folds in a batch.
    ///
    /// # Errors
    /// If the shapes differ, the weights do not fit, or a label is to be [ignored](Self::ignore_label):
    /// an `L` need not be a number.
    pub fn update<'a, L: PartialEq + 'a>(
        &mut self,
        predictions: impl Into<View<'a, L>>,
        labels: impl Into<View<'a, L>>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        if self.ignored.is_some() {
            return Err(Error::new(
                ErrorKind::InvalidOption,
                "ignore_label",
                "needs class ids; call `update_ids`",
            ));
        }
        let (predictions, labels) = (predictions.into(), labels.into());
        let (weights, mut buffer) = (weights.over_pairs(&predictions, &labels)?, Buffer::<T>::new());
        for range in spans(0..labels.data.len(), BLOCK) {
            self.add(predictions.data, labels.data, range.clone(), weights.read(range, &mut buffer), L::eq);
        }
        Ok(())
    }

    /// As [`update`](Self::update), for integers, of which one may be [ignored](Self::ignore_label).
    ///
    /// ```
    /// use losskit::{Weights, metric::Accuracy};
    /// let mut pixels = Accuracy::<f32>::new().ignore_label(255);
    /// pixels.update_ids(&[3_usize, 1, 0], &[3_u8, 2, 255], Weights::ONE)?;
    /// assert_eq!(pixels.value(), Some(0.5));
    /// pixels.update_ids(&[u64::MAX, u64::MAX], &[-1, i128::from(u64::MAX) - 1], Weights::ONE)?;
    /// assert_eq!(pixels.value(), Some(0.25));
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shapes differ, or the weights do not fit.
    pub fn update_ids<'a, P: ClassId + 'a, L: ClassId + 'a>(
        &mut self,
        predictions: impl Into<View<'a, P>>,
        labels: impl Into<View<'a, L>>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        let (predictions, labels) = (predictions.into(), labels.into());
        let (weights, mut buffer) = (weights.over_pairs(&predictions, &labels)?, Buffer::<T>::new());
        let examples = Labelled { labels: labels.data, weights, ignored: self.ignored };
        let is_same_id = |found: &P, label: &L| found.exact() == label.exact();
        for range in spans(0..labels.data.len(), BLOCK) {
            self.add(
                predictions.data,
                labels.data,
                range.clone(),
                examples.weights(range, &mut buffer),
                is_same_id,
            );
        }
        Ok(())
    }

    /// Folds in the pairs in `range`, which is at most a block.
    fn add<P, L>(
        &mut self,
        predictions: &[P],
        labels: &[L],
        range: Range<usize>,
        weights: Values<'_, T>,
        is_hit: impl Fn(&P, &L) -> bool,
    ) {
        let mut buffer = Buffer::<T>::new();
        let (hits, pairs) =
            (buffer.take(range.len()), predictions.part(range.clone()).iter().zip(labels.part(range)));
        hits.iter_mut()
            .zip(pairs)
            .for_each(|(hit, (found, label))| *hit = T::ONE.only_if(is_hit(found, label)));
        mean::add(&mut self.tallies, hits, weights);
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
    pub(super) axis: isize,
    pub(super) ignored: Option<i64>,
    pub(super) tallies: mean::Sums<T>,
}

impl<T: Real> TopKAccuracy<T> {
    /// Creates the metric, with no examples yet.
    ///
    /// # Errors
    /// Unless `k` is from 1 to 2²⁴.
    pub fn new(k: usize) -> Result<Self> {
        if !(1..=1 << 24).contains(&k) {
            return Err(Error::integer(ErrorKind::InvalidOption, "k", k, "from 1 to 2^24"));
        }
        Ok(Self { k, axis: LAST_AXIS, ignored: None, tallies: [Tally::ZERO; 2] })
    }

    axis_builder!();
    ignore_label_builder!();

    /// Folds in a batch, with one class id per row along the class [axis](Self::axis).
    ///
    /// # Errors
    /// If a shape is wrong, or an id that counts is out of range.
    pub fn update<'a>(
        &mut self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        with_classes((&logits.into(), &labels, &weights), self.axis, self.ignored, |plan| {
            plan.add_top_k(core::slice::from_mut(&mut self.tallies), core::iter::once(self.k));
            Ok(())
        })
    }

    /// Adds what `other` has seen.
    ///
    /// # Errors
    /// If its `k` or `ignore_label` is another.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        check_same("k", self.k, other.k)?;
        check_same("ignore_label", self.ignored, other.ignored)?;
        merge(&mut self.tallies, &other.tallies);
        Ok(())
    }

    /// The accuracy; `None` while the weights sum to zero.
    pub fn value(&self) -> Option<T> {
        mean::value(&self.tallies)
    }
}

impl<T: Real> Plan<'_, T> {
    /// Adds a batch of class ids to one accuracy for each `k`.
    #[inline(never)]
    pub(crate) fn add_top_k(
        &self,
        accuracies: &mut [mean::Sums<T>],
        ks: impl Iterator<Item = usize> + Clone,
    ) {
        let batch = Batch { ids: self.ids(), ..Batch::new(self.geometry, self.logits) };
        let (ranks, weights, hits) =
            (&mut Buffer::<T>::new(), &mut Buffer::<T>::new(), &mut Buffer::<T>::new());
        for rows in spans(0..self.geometry.rows, BLOCK) {
            let (ranks, hits, weights) =
                (ranks.take(rows.len()), hits.take(rows.len()), self.weights(rows.clone(), weights));
            rows::run(
                &Rank,
                &batch,
                &mut Work { rows, weights, results: Some(ranks), out: None, scale: T::ONE },
            );
            for (accuracy, k) in accuracies.iter_mut().zip(ks.clone()) {
                let k = T::from_len(k);
                for (hit, &rank) in hits.iter_mut().zip(&*ranks) {
                    *hit = T::select(rank.is_nan(), rank, T::ONE.only_if(rank < k));
                }
                mean::add(accuracy, hits, weights);
            }
        }
    }
}

/// How many classes come before the row's own; NaN if a logit is.
struct Rank;

impl<T: Real> RowFormula<T> for Rank {
    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let own = row.own_logit();
        let own = row.spread(own);
        let (zero, one) = (own.constant(0.0), own.constant(1.0));
        let [rank] = inlined!(row.sums(|class| {
            let (x, tie) = (class.logit(), one.only_if(class.past_own().less(zero)));
            // Clamping to [0, 0] leaves only NaN.
            [Lanes::select(
                x.equal(own),
                tie,
                Lanes::select(own.less(x), one, x.at_least(zero).at_most(zero)),
            )]
        }));
        rank
    }
}

//! How far predicted probabilities are from how often they come true.

use super::examples::{with_classes, with_scores};
use super::tally::check_same;
use super::{Tally, merge, ratio};
use crate::error::{Assured, Error, ErrorKind, InRange, Result};
use crate::kernel::argmax_each;
use crate::kernel::softmax::formula::Softmax;
use crate::math::{Buffer, Total};
use crate::operand::{LAST_AXIS, Labels, Logits, Real, Weights};
use core::marker::PhantomData;

/// How far a model's confidence is from how often it is right.
///
/// This is the expected calibration error, `Σ (weight of a bin) · |mean label - mean probability| / Σ w`,
/// over bins of equal width. A bin holds its lower edge, and the last also holds 1.
///
/// `S` is its memory: an array, slice or `Vec` of three [tallies](Tally) per bin. To lower the error, see
/// [`fit_temperature`](super::fit_temperature).
///
/// The measure is as in Guo et al. (2017).
///
/// ```
/// use losskit::{Labels, Weights, metric::{Calibration, Tally}};
/// let mut calibration = Calibration::new([Tally::<f32>::ZERO; 3 * 4])?;
/// calibration.update(&[1.0, 0.875, 0.8125, 0.0, 0.125], Labels::classes(&[0, 1, 1, 1, 0]), Weights::ONE)?;
/// assert_eq!(calibration.value(), Some(0.3125));
/// let lowest = calibration.bin(0).unwrap();
/// assert_eq!((lowest.probability, lowest.label, lowest.weight), (0.0625, 0.5, 2.0));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "ECE", alias = "reliability")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Calibration<T, S> {
    /// For each bin, `Σ w·p`, `Σ w·y` and `Σ w`.
    pub(super) tallies: S,
    pub(super) axis: isize,
    pub(super) ignored: Option<i64>,
    number: PhantomData<T>,
}

/// The examples in one [bin](Calibration::bin). Their two means agree if the model is calibrated.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CalibrationBin<T> {
    /// Their mean predicted probability.
    pub probability: T,
    /// Their mean label: how often the prediction came true.
    pub label: T,
    /// Their total weight.
    pub weight: T,
}

fn add<T: Real>(tallies: &mut [Tally<T>], probability: T, label: T, weight: T) {
    let bins = tallies.as_chunks_mut::<3>().0;
    let index = (probability * T::from_len(bins.len())).to_index().min(bins.len().saturating_sub(1));
    for (tally, value) in bins.get_mut(index).into_iter().flatten().zip([probability, label, T::ONE]) {
        tally.add(Total::of(value.weighted(weight)));
    }
}

impl<T: Real, S: AsRef<[Tally<T>]>> Calibration<T, S> {
    /// Bins that hold what `tallies` holds: fill them with [`Tally::ZERO`] to start.
    ///
    /// # Errors
    /// Unless their number is a positive multiple of 3.
    pub fn new(tallies: S) -> Result<Self> {
        let len = tallies.as_ref().len();
        if len == 0 || len % 3 != 0 {
            return Err(Error::integer(ErrorKind::Length, "tallies", len, "three for each bin"));
        }
        Ok(Self { tallies, axis: LAST_AXIS, ignored: None, number: PhantomData })
    }

    axis_builder!();
    ignore_label_builder!();

    /// The expected calibration error; `None` while the weights sum to zero.
    pub fn value(&self) -> Option<T> {
        let (mut gaps, mut whole) = (Total::ZERO, Total::ZERO);
        for [predicted, observed, weight] in self.tallies.as_ref().as_chunks::<3>().0 {
            let gap =
                predicted.0.merge(Total { sum: -observed.0.sum, error: -observed.0.error, ..observed.0 });
            (gaps, whole) = (
                gaps.merge(gap.times(if gap.value() < T::ZERO { -T::ONE } else { T::ONE })),
                whole.merge(weight.0),
            );
        }
        ratio(gaps, whole)
    }

    /// One point of a reliability diagram; `None` if the bin is empty or out of range.
    pub fn bin(&self, index: usize) -> Option<CalibrationBin<T>> {
        let [predicted, observed, weight] = self.tallies.as_ref().as_chunks::<3>().0.get(index)?;
        let (probability, label) = (ratio(predicted.0, weight.0)?, ratio(observed.0, weight.0)?);
        Some(CalibrationBin { probability, label, weight: weight.0.value() })
    }
}

impl<T: Real, S: AsMut<[Tally<T>]>> Calibration<T, S> {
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
            plan.for_each(&mut |block| {
                for (offset, (&probability, &label)) in block.scores.iter().zip(block.labels).enumerate() {
                    add(self.tallies.as_mut(), probability, label, block.weights.get(offset));
                }
            });
            Ok(())
        })
    }

    /// Folds in a classifier's batch: the softmax probability of each row's top class along the
    /// [axis](Self::axis), against whether that class is right.
    ///
    /// # Errors
    /// If a shape is wrong, or a label that counts is out of range.
    pub fn update_top_class<'a>(
        &mut self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        with_classes((&logits.into(), &labels, &weights), self.axis, self.ignored, |plan| {
            let mut buffer = Buffer::<T>::new();
            plan.try_each_block(&mut |rows, weights| {
                let (first, sums) = (rows.start, buffer.take(rows.len()));
                plan.row_results(&Softmax, (plan.logits, None), (rows.clone(), weights), sums);
                argmax_each(plan.logits, &plan.geometry, rows, &mut |row, top| {
                    let is_right = plan.ids().map(|ids| ids.get(row) == top as i64).assured();
                    let confidence = T::ONE / sums.element(row - first);
                    add(
                        self.tallies.as_mut(),
                        confidence,
                        T::ONE.only_if(is_right),
                        weights.get(row - first),
                    );
                });
                Ok(())
            })
        })
    }

    /// Adds what `other` has seen.
    ///
    /// # Errors
    /// If it has another number of bins or `ignore_label`.
    pub fn merge(&mut self, other: &Calibration<T, impl AsRef<[Tally<T>]>>) -> Result<()> {
        Error::check_length("bins", other.tallies.as_ref().len() / 3, self.tallies.as_mut().len() / 3)?;
        check_same("ignore_label", self.ignored, other.ignored)?;
        merge(self.tallies.as_mut(), other.tallies.as_ref());
        Ok(())
    }
}

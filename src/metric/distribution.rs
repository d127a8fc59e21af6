//! How common each class is.

use super::labelled::Labelled;
use super::tally::check_same;
use super::{Setting, Tally, merge};
use crate::error::{Assured, Error, ErrorKind, Result};
use crate::math::Total;
use crate::operand::{ClassId, Ids, Real, View, Weights, check_option};

/// Estimates how common each class is in a stream, so that you can resample it.
///
/// The share of a class is `(countᵢ + s) / Σⱼ (countⱼ + s)`, with the smoothing `s`. `S` is its memory: an
/// array, slice or `Vec` with one [tally](Tally) per class.
///
/// ```
/// use losskit::{Weights, metric::{ClassDistribution, Tally}};
/// let mut distribution = ClassDistribution::new([Tally::ZERO; 3], 1.0)?;
/// distribution.update(&[0, 0, 0, 1, 0], Weights::ONE)?;
/// let mut shares = [0.0; 3];
/// distribution.probabilities(&mut shares)?;
/// assert_eq!((shares, distribution.count(0)), ([0.625, 0.25, 0.125], Some(4.0)));
/// assert_eq!(distribution.exact_count(0), Some(4));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "estimate_data_distribution")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassDistribution<T, S> {
    pub(super) smoothing: Setting<T>,
    pub(super) ignored: Option<i64>,
    pub(super) tallies: S,
}

impl<T: Real, S: AsRef<[Tally<T>]>> ClassDistribution<T, S> {
    /// A distribution that holds what `tallies` holds: fill them with [`Tally::ZERO`] to start.
    ///
    /// # Errors
    /// If there are no tallies, or the smoothing `s` is not positive and finite.
    pub fn new(tallies: S, smoothing: T) -> Result<Self> {
        let valid = smoothing > T::ZERO && smoothing.is_finite();
        check_option("smoothing", smoothing, valid, "a positive, finite number")?;
        if tallies.as_ref().is_empty() {
            return Err(Error::integer(ErrorKind::Length, "tallies", 0, "one per class"));
        }
        Ok(Self { smoothing: Setting::exact(smoothing), ignored: None, tallies })
    }

    ignore_label_builder!();

    /// The weight seen of one class, without the smoothing; `None` if it is out of range.
    pub fn count(&self, class: usize) -> Option<T> {
        self.tallies.as_ref().get(class).map(|tally| tally.0.value())
    }

    /// As [`count`](Self::count), without rounding to one float; `None` also unless the weight is
    /// a whole number from 0 to 2⁴⁸.
    pub fn exact_count(&self, class: usize) -> Option<u64> {
        self.tallies.as_ref().get(class)?.count()
    }

    /// Writes the share of each class.
    ///
    /// # Errors
    /// Unless `out` has one element per class.
    pub fn probabilities(&self, out: &mut [T]) -> Result<()> {
        Error::check_length("out", out.len(), self.tallies.as_ref().len())?;
        let counts =
            || self.tallies.as_ref().iter().map(|tally| tally.0.merge(Total::of(self.smoothing.value)));
        let all = counts().fold(Total::ZERO, Total::merge);
        out.iter_mut().zip(counts()).for_each(|(share, count)| *share = count.over(all));
        Ok(())
    }
}

impl<T: Real, S: AsMut<[Tally<T>]>> ClassDistribution<T, S> {
    /// Folds in a batch of class ids.
    ///
    /// # Errors
    /// If the weights do not fit, or an id that counts is out of range.
    pub fn update<'a, I: ClassId + 'a>(
        &mut self,
        labels: impl Into<View<'a, I>>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        let (View { data, shape }, tallies) = (labels.into(), self.tallies.as_mut());
        let examples = Labelled { labels: data, weights: weights.expand(&shape)?, ignored: self.ignored };
        examples.check(&Ids::of(data), tallies.len())?;
        examples.for_each_present(|_, class, weight| {
            tallies.get_mut(class).map(|tally| tally.add(Total::of(weight))).assured();
        });
        Ok(())
    }

    /// Adds what `other` has seen. The smoothing still counts once.
    ///
    /// # Errors
    /// If it has another smoothing, `ignore_label` or number of classes.
    pub fn merge(&mut self, other: &ClassDistribution<T, impl AsRef<[Tally<T>]>>) -> Result<()> {
        Error::check_length("classes", other.tallies.as_ref().len(), self.tallies.as_mut().len())?;
        check_same("ignore_label", self.ignored, other.ignored)?;
        self.smoothing = self.smoothing.join("smoothing", other.smoothing)?;
        merge(self.tallies.as_mut(), other.tallies.as_ref());
        Ok(())
    }
}

//! Weighted means.

use super::{Tally, ratio};
use crate::error::Result;
use crate::kernel::{sum_and_count, total};
use crate::loss::driver::{Plan, Takes, planned};
use crate::loss::{Call, Compute, Reduced, SoftmaxCrossEntropy, Writes};
use crate::math::{Total, Values, exp};
use crate::operand::{LAST_AXIS, Labels, Logits, Real, Weights};

/// `Σ w·x` and `Σ w`.
pub(crate) type Sums<T> = [Tally<T>; 2];

pub(crate) fn add<T: Real>([sum, weight]: &mut Sums<T>, values: &[T], weights: Values<'_, T>) {
    sum.add(total(values, weights));
    weight.add(sum_and_count(weights, values.len()).0);
}

pub(crate) fn add_one<T: Real>([sum, weight]: &mut Sums<T>, value: T, its_weight: T) {
    sum.add(Total::of(value * its_weight));
    weight.add(Total::of(its_weight));
}

pub(crate) fn add_loss<T: Real>([sum, weight]: &mut Sums<T>, loss: &Reduced<T>) {
    sum.add(loss.sum);
    weight.add(loss.weight);
}

pub(crate) fn value<T: Real>([sum, weight]: &Sums<T>) -> Option<T> {
    ratio(sum.0, weight.0)
}

/// The running weighted mean of losses, labels, predictions or anything else: `Σ wᵢ·xᵢ / Σ wᵢ`.
///
/// ```
/// use losskit::{Weights, metric::Mean};
/// let mut mean = Mean::new();
/// assert_eq!(mean.value(), None);
/// mean.update(&[1.0, 2.0], Weights::ONE)?;
/// mean.update(&[6.0, f32::NAN], Weights::per_example(&[3.0, 0.0]))?;
/// assert_eq!((mean.value(), mean.weighted_sum(), mean.weight_sum()), (Some(4.2), 21.0, 5.0));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean<T> {
    pub(super) tallies: Sums<T>,
}

plain_metric!(Mean);

impl<T: Real> Mean<T> {
    /// Creates the metric, with no examples yet.
    pub const fn new() -> Self {
        Self { tallies: [Tally::ZERO; 2] }
    }

    /// Folds in a batch.
    ///
    /// # Errors
    /// If the weights do not fit.
    pub fn update<'a>(&mut self, values: impl Into<Logits<'a, T>>, weights: Weights<'_, T>) -> Result<()> {
        planned(Plan::elements(&Call::unlabelled(&values.into(), &weights), Takes::Nothing), |plan| {
            plan.for_each(&mut |block| add(&mut self.tallies, block.scores, block.weights));
            Ok(())
        })
    }

    /// The mean; `None` while the weights sum to zero.
    pub fn value(&self) -> Option<T> {
        value(&self.tallies)
    }

    /// The numerator of the mean: `Σ wᵢ·xᵢ`.
    pub fn weighted_sum(&self) -> T {
        self.tallies[0].0.value()
    }

    /// The denominator of the mean: `Σ wᵢ`, with the weights broadcast.
    pub fn weight_sum(&self) -> T {
        self.tallies[1].0.value()
    }
}

/// How surprised a language model is by a text. Lower is better.
///
/// `exp(Σ wᵢ·lᵢ / Σ wᵢ)`, where `l` is the cross-entropy of each token.
///
/// ```
/// use losskit::{Labels, View, Weights, metric::Perplexity};
/// let mut perplexity = Perplexity::new();
/// perplexity.update(View::matrix(&[[0.0_f32; 8]; 2]), Labels::classes(&[3, 5]), Weights::ONE)?;
/// assert!((perplexity.value().unwrap() - 8.0).abs() < 1e-5);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Perplexity<T> {
    pub(super) axis: isize,
    pub(super) ignored: Option<i64>,
    pub(super) tallies: Sums<T>,
}

plain_metric!(Perplexity);

impl<T: Real> Perplexity<T> {
    /// Creates the metric, with no tokens yet.
    pub const fn new() -> Self {
        Self { axis: LAST_AXIS, ignored: None, tallies: [Tally::ZERO; 2] }
    }

    axis_builder!();
    ignore_label_builder! {
        /// The labels must then be class ids.
    }

    /// Folds in a batch, with the classes on their [axis](Self::axis).
    ///
    /// # Errors
    /// As [`SoftmaxCrossEntropy`].
    pub fn update<'a>(
        &mut self,
        logits: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        let loss = SoftmaxCrossEntropy::new().axis(self.axis);
        let loss = self.ignored.map_or(loss, |label| loss.ignore_label(label));
        let result = loss.run(&Call::new(&logits.into(), &labels, &weights), &mut Writes::none());
        result.as_ref().map(|loss| self.add(loss)).map_err(|error| *error)
    }

    /// Folds in a cross-entropy that you already have, such as the loss of a training step. Its
    /// reduction does not matter, and the options of this metric do not apply to it.
    pub fn add(&mut self, cross_entropy: &Reduced<T>) {
        add_loss(&mut self.tallies, cross_entropy);
    }

    /// The perplexity; `None` while the weights sum to zero.
    pub fn value(&self) -> Option<T> {
        value(&self.tallies).map(exp::<T, T>)
    }
}

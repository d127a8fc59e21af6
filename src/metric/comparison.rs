//! How close a model stays to the one that it was made from.

use super::examples::with_classes;
use super::{Tally, ratio};
use crate::error::{Error, InRange, Result};
use crate::kernel::softmax::formula::ClassEntropy;
use crate::kernel::{argmax_each, sum_and_count, total};
use crate::loss::divergence::Forward;
use crate::loss::driver::Plan;
use crate::math::{Buffer, Values, exp};
use crate::operand::{LAST_AXIS, Labels, Logits, Real, Source, Weights};
use core::ops::Range;

/// A mean over tokens, and how far it is likely to be from that of the text that they were drawn from.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate<T> {
    /// The mean, or for a perplexity its exponential.
    pub value: T,
    /// It takes the tokens as independent, and a weight as a count of tokens. `None` up to a total weight of 1.
    pub standard_error: Option<T>,
}

/// Where each pair `Σ w·x` and `Σ w·x²` starts among the tallies. The weight and the agreement follow.
const ENTROPY: usize = 0;
const BASE_ENTROPY: usize = 2;
const DIVERGENCE: usize = 4;
const WEIGHT: usize = 6;
const AGREEMENT: usize = 7;

/// What quantizing, pruning or distilling has cost a language model: its perplexity beside the base model's,
/// its KL divergence from the base model, and how often the two pick the same token.
///
/// ```
/// use losskit::{Labels, View, Weights, metric::ModelComparison};
/// let (logits, base) = (View::matrix(&[[0.0_f32, 0.1], [3.0, 0.0]]), View::matrix(&[[0.1, 0.0], [3.0, 0.0]]));
/// let mut comparison = ModelComparison::new();
/// comparison.update(logits, base, Labels::classes(&[0, 0]), Weights::ONE)?;
/// assert_eq!(comparison.top1_agreement(), Some(0.5));
/// assert!(comparison.perplexity().unwrap().value > comparison.base_perplexity().unwrap().value);
/// assert!(comparison.kl_divergence().unwrap().value < 0.003);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ModelComparison<T> {
    pub(super) axis: isize,
    pub(super) ignored: Option<i64>,
    pub(crate) tallies: [Tally<T>; 8],
}

plain_metric!(ModelComparison);

impl<T: Real> ModelComparison<T> {
    /// Creates the metric, with no tokens yet.
    pub const fn new() -> Self {
        Self { axis: LAST_AXIS, ignored: None, tallies: [Tally::ZERO; 8] }
    }

    axis_builder!();
    ignore_label_builder!();

    /// Folds in both models' logits for a batch, and the id of each row's true token.
    ///
    /// # Errors
    /// If a shape is wrong, or a label that counts is out of range.
    pub fn update<'a>(
        &mut self,
        logits: impl Into<Logits<'a, T>>,
        base: impl Into<Logits<'a, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<()> {
        let (logits, base) = (logits.into(), base.into());
        if base.shape != logits.shape {
            return Err(Error::shape("base", base.shape(), "that of the logits,", Some(logits.shape())));
        }
        with_classes((&logits, &labels, &weights), self.axis, self.ignored, |plan| {
            plan.try_each_block(&mut |rows, weights| {
                self.add_block(plan, &base.source, rows, weights);
                Ok(())
            })
        })
    }

    #[inline(never)]
    fn add_block(
        &mut self,
        plan: &Plan<'_, T>,
        base: &Source<'_, T>,
        rows: Range<usize>,
        weights: Values<'_, T>,
    ) {
        let (mut buffer, mut tops, first) = (Buffer::<T>::new(), Buffer::<usize>::new(), rows.start);
        let (values, tops) = (buffer.take(rows.len()), tops.take(rows.len()));
        let mut add = |index: usize, sum| {
            self.tallies.part_mut(index..index + 1).iter_mut().for_each(|tally| tally.add(sum))
        };
        for (index, logits) in [(ENTROPY, plan.logits), (BASE_ENTROPY, base), (DIVERGENCE, plan.logits)] {
            let block = (rows.clone(), weights);
            if index == DIVERGENCE {
                plan.row_results(&Forward { temperature: T::ONE }, (logits, Some(base)), block, values);
            } else {
                plan.row_results(&ClassEntropy(None), (logits, None), block, values);
            }
            add(index, total(values, weights));
            values.iter_mut().for_each(|value| *value = *value * *value);
            add(index + 1, total(values, weights));
        }
        argmax_each(base, &plan.geometry, rows.clone(), &mut |row, top| tops.set(row - first, top));
        argmax_each(plan.logits, &plan.geometry, rows, &mut |row, top| {
            let (agrees, divergence) = (top == tops.element(row - first), values.element(row - first));
            values.set(row - first, if divergence.is_nan() { divergence } else { T::ONE.only_if(agrees) });
        });
        add(WEIGHT, sum_and_count(weights, values.len()).0);
        add(AGREEMENT, total(values, weights));
    }

    /// The model's perplexity; `None` while the weights sum to zero.
    pub fn perplexity(&self) -> Option<Estimate<T>> {
        self.mean(ENTROPY).map(exponential)
    }

    /// The base model's perplexity; `None` while the weights sum to zero.
    pub fn base_perplexity(&self) -> Option<Estimate<T>> {
        self.mean(BASE_ENTROPY).map(exponential)
    }

    /// The mean of `KL(base ‖ model)`, in nats.
    pub fn kl_divergence(&self) -> Option<Estimate<T>> {
        self.mean(DIVERGENCE)
    }

    /// The share of the tokens at which both models have the same [top class](crate::kernel::argmax).
    pub fn top1_agreement(&self) -> Option<T> {
        ratio(self.tallies[AGREEMENT].0, self.tallies[WEIGHT].0)
    }

    fn mean(&self, index: usize) -> Option<Estimate<T>> {
        let weight = self.tallies[WEIGHT].0;
        let value = ratio(self.tallies.element(index).0, weight)?;
        let variance = (ratio(self.tallies.element(index + 1).0, weight)? - value * value).at_least(T::ZERO);
        let freedom = weight.value() - T::ONE;
        Some(Estimate { value, standard_error: (freedom > T::ZERO).then(|| (variance / freedom).sqrt()) })
    }
}

/// The error is carried over to first order.
fn exponential<T: Real>(mean: Estimate<T>) -> Estimate<T> {
    let value = exp(mean.value);
    Estimate { value, standard_error: mean.standard_error.map(|error| error * value) }
}

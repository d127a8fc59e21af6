//! Parts of a body that several heads share.

use super::Metric;
use super::key::Reporter;
use super::signature::Signature;
use crate::error::{Assured, Error, ErrorKind, Result};
use crate::kernel::{sigmoid, sum_and_count, total};
use crate::loss::driver::Plan;
use crate::metric::auc::{self, Filler, Histogram};
use crate::metric::{Block, SPAN, Tally, ratio, threshold};
use crate::operand::{Buffer, Real};
use core::ops::Range;

/// For a body that is shorter than its head says, which opening the state rules out.
pub(super) const SHORT: Error = Error::new(ErrorKind::Length, "state", "is too short");

/// The next `N` tallies of a body.
pub(super) fn next<'a, T, const N: usize>(body: &mut &'a [Tally<T>]) -> Option<&'a [Tally<T>; N]> {
    body.split_off(..N)?.first_chunk()
}

pub(super) fn next_mut<'a, T, const N: usize>(
    body: &mut &'a mut [Tally<T>],
) -> Option<&'a mut [Tally<T>; N]> {
    body.split_off_mut(..N)?.first_chunk_mut()
}

/// The weighted sums of labels and of predictions, and the sum of the weights.
pub(super) type Means<T> = [Tally<T>; 3];

#[inline(never)]
pub(super) fn add_means<T: Real>([labels, predictions, weight]: &mut Means<T>, block: &Block<'_, T>) {
    labels.add(total(block.labels, block.weights));
    predictions.add(total(block.scores, block.weights));
    weight.add(sum_and_count(block.weights, block.scores.len()).0);
}

/// Returns the mean label.
pub(super) fn report_means<T: Real>(
    [labels, predictions, weight]: &Means<T>,
    reporter: &mut Reporter<'_, '_, T>,
) -> Option<T> {
    reporter.put(Metric::LabelMean, || ratio(labels.0, weight.0));
    reporter.put(Metric::PredictionMean, || ratio(predictions.0, weight.0));
    ratio(labels.0, weight.0)
}

/// Both areas come from one pass over the histogram, which is made only if either is wanted.
#[inline]
pub(super) fn report_areas<'a, T: Real>(
    histogram: &Histogram<T>,
    class: Option<&'a str>,
    [roc, precision_recall]: [Metric<T>; 2],
    reporter: &mut Reporter<'a, '_, T>,
) {
    let mut areas = None;
    reporter.put_for(class, roc, || areas.insert(auc::areas(histogram)).roc);
    reporter
        .put_for(class, precision_recall, || areas.unwrap_or_else(|| auc::areas(histogram)).precision_recall);
}

/// The AUC histogram of a head with sigmoid outputs, then the outcomes at each of these thresholds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Curves<'a, T>(pub(super) &'a [T]);

impl<T: Real> Curves<'_, T> {
    pub(super) const fn len(&self) -> usize {
        auc::TALLIES + 4 * self.0.len()
    }

    pub(super) fn check(&self) -> Result<()> {
        self.0.iter().try_for_each(|&value| threshold::check("thresholds", value))
    }

    pub(super) fn describe(&self, signature: &mut Signature) {
        signature.add_all(self.0.iter().map(|value| value.to_single().to_bits() as usize));
    }

    /// The layout has the thresholds only as `f32`.
    pub(super) fn describe_options(&self, signature: &mut Signature) {
        self.0.iter().for_each(|&value| signature.add_real(value));
    }

    /// Takes its tallies from `body`. `also` sees each block, as logits and as probabilities.
    #[inline(always)]
    pub(super) fn add(
        &self,
        examples: &Plan<'_, T>,
        class: Option<usize>,
        part: Range<usize>,
        body: &mut &mut [Tally<T>],
        mut also: impl FnMut(&Block<'_, T>, &Block<'_, T>),
    ) -> Option<()> {
        let mut filler = Filler::new(next_mut(body)?);
        let outcomes = body.split_off_mut(..4 * self.0.len())?.as_chunks_mut().0;
        let mut buffer = Buffer::<T, SPAN>::new();
        examples.for_each_within(class, part, &mut |logits| {
            let scores = buffer.take(logits.scores.len());
            sigmoid(logits.scores, scores).ok().assured();
            let block = Block { scores, ..*logits };
            filler.add(&block);
            outcomes
                .iter_mut()
                .zip(self.0)
                .for_each(|(outcomes, &value)| threshold::add(outcomes, &block, value));
            also(logits, &block);
        });
        Some(())
    }

    pub(super) fn report_body(
        &self,
        body: &mut &[Tally<T>],
        reporter: &mut Reporter<'_, '_, T>,
    ) -> Option<()> {
        report_areas(next(body)?, None, [Metric::Auc, Metric::AucPrecisionRecall], reporter);
        for &value in self.0 {
            let outcomes = next(body)?;
            reporter.put(Metric::AccuracyAt(value), || threshold::accuracy(outcomes));
            reporter.put(Metric::PrecisionAt(value), || threshold::precision(outcomes));
            reporter.put(Metric::RecallAt(value), || threshold::recall(outcomes));
        }
        Some(())
    }
}

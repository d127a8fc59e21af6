//! AUC from a histogram of probabilities.

use super::curve::Areas;
use super::examples::with_scores;
use super::{Block, Tally};
use crate::error::Result;
use crate::math::Total;
use crate::operand::{Labels, Logits, Real, Weights};
use crate::simd::Lanes;

/// The gaps between TensorFlow's 200 thresholds. One more bucket holds the NaN scores.
const BUCKETS: u8 = 199;
pub(crate) const TALLIES: usize = 2 * (BUCKETS as usize + 1);

/// The positive and negative weight in each bucket.
pub(crate) type Histogram<T> = [Tally<T>; TALLIES];

/// The bucket of a probability, as a number whose `f32` has it in the low byte. A probability on
/// a threshold is below it.
#[inline(always)]
fn locate<T: Real, V: Lanes<T>>(probability: V) -> V {
    let (last, rounder) = (probability.constant(BUCKETS.into()), probability.splat(T::INTEGERS));
    let scaled = probability * last;
    let nearest = (scaled + rounder) - rounder;
    let below = nearest - scaled.constant(1.0).only_if(scaled.less_equal(nearest));
    V::select(scaled.equal(scaled), below.at_least(scaled.constant(0.0)), last) + scaled.constant(8_388_608.0)
}

#[inline(always)]
fn bucket<T: Real>(located: T) -> usize {
    (located.to_single().to_bits() & 0xff) as usize
}

/// The positive and negative part of a weight.
#[inline(always)]
pub(super) fn split<T: Real, V: Lanes<T>>(label: V, weight: V) -> [V; 2] {
    [label.weighted(weight), (label.constant(1.0) - label).weighted(weight)]
}

/// Adds blocks of probabilities to a histogram, which is up to date once this is dropped.
pub(crate) struct Filler<'a, T: Real> {
    histogram: &'a mut Histogram<T>,
    #[cfg(simd)]
    staged: Option<staging::Staged<T>>,
}

impl<'a, T: Real> Filler<'a, T> {
    #[inline(always)]
    pub(crate) fn new(histogram: &'a mut Histogram<T>) -> Self {
        Self {
            histogram,
            #[cfg(simd)]
            staged: None,
        }
    }

    #[inline(never)]
    pub(crate) fn add(&mut self, block: &Block<'_, T>) {
        #[cfg(simd)]
        if block.scores.len() >= staging::WORTHWHILE
            && self.staged.get_or_insert_with(staging::Staged::new).add(block, self.histogram)
        {
            return;
        }
        for (index, (&probability, &label)) in block.scores.iter().zip(block.labels).enumerate() {
            if let Some(tallies) =
                self.histogram.as_chunks_mut::<2>().0.get_mut(bucket(locate::<T, T>(probability)))
            {
                let parts = split::<T, T>(label, block.weights.get(index));
                tallies.iter_mut().zip(parts).for_each(|(tally, part)| tally.add(Total::of(part)));
            }
        }
    }
}

#[cfg(simd)]
impl<T: Real> Drop for Filler<'_, T> {
    fn drop(&mut self) {
        if let Some(staged) = &mut self.staged {
            staged.flush(self.histogram);
        }
    }
}

/// A compensated addition per example would be most of an evaluation. Every CPU with vectors also
/// has fast `f64`, so a large batch gathers in plain ones, which join the tallies now and then.
#[cfg(simd)]
mod staging {
    use super::{Block, Histogram, Real, Total, bucket, locate, split};
    use crate::math::sweep;
    use crate::metric::SPAN;
    use crate::simd::{Step, dispatch};

    /// Fewer examples than this do not pay for clearing and flushing the tables.
    pub(super) const WORTHWHILE: usize = SPAN;
    /// Neighbours go to different tables, so that a run in one bucket does not wait on itself.
    const TABLES: usize = 4;
    /// Blocks between flushes, which bounds the rounding of plain sums.
    const PATIENCE: u32 = 64;
    /// No sum of `PATIENCE` blocks of weights up to this overflows.
    const LARGEST: f64 = f64::MAX / (1 << 20) as f64;

    pub(super) struct Staged<T> {
        sums: [[[f64; 2]; TABLES]; 256],
        blocks: u32,
        located: [T; SPAN],
        parts: [[T; SPAN]; 2],
    }

    impl<T: Real> Staged<T> {
        pub(super) fn new() -> Self {
            Self {
                sums: [[[0.0; 2]; TABLES]; 256],
                blocks: 0,
                located: [T::ZERO; SPAN],
                parts: [[T::ZERO; SPAN]; 2],
            }
        }

        /// `false`, with nothing added, if the weights are so large that a plain sum may overflow.
        pub(super) fn add(&mut self, block: &Block<'_, T>, histogram: &mut Histogram<T>) -> bool {
            let largest =
                dispatch!(T, block.scores.len(), prepare(block, &mut self.located, &mut self.parts));
            if largest.into() > LARGEST {
                return false;
            }
            // Weightless examples round the block up to whole turns of the tables.
            let len = block.scores.len();
            for parts in &mut self.parts {
                parts.iter_mut().skip(len).take(TABLES).for_each(|part| *part = T::ZERO);
            }
            let [located, positive, negative] =
                [&self.located, &self.parts[0], &self.parts[1]].map(|values| values.as_chunks::<TABLES>().0);
            for ((located, positive), negative) in
                located.iter().zip(positive).zip(negative).take(len.div_ceil(TABLES))
            {
                for table in 0..TABLES {
                    let sums = &mut self.sums[bucket(located[table])][table];
                    *sums = [sums[0] + positive[table].into(), sums[1] + negative[table].into()];
                }
            }
            self.blocks += 1;
            if self.blocks == PATIENCE {
                self.flush(histogram);
            }
            true
        }

        pub(super) fn flush(&mut self, histogram: &mut Histogram<T>) {
            self.blocks = 0;
            for (tallies, tables) in histogram.as_chunks_mut::<2>().0.iter_mut().zip(&mut self.sums) {
                for (side, tally) in tallies.iter_mut().enumerate() {
                    let sum: f64 = tables.iter().map(|sums| sums[side]).sum();
                    tally.add(Total::guarded(|scale: T| {
                        let scaled = sum * scale.into();
                        let high = T::nearest(scaled);
                        Total { error: T::nearest(scaled - high.into()), ..Total::of(high) }
                    }));
                }
                *tables = [[0.0; 2]; TABLES];
            }
        }
    }

    /// Returns the size of the largest weight.
    #[inline(always)]
    fn prepare<T: Real, V: Step<T>>(
        zero: V,
        block: &Block<'_, T>,
        located: &mut [T],
        parts: &mut [[T; SPAN]; 2],
    ) -> T {
        let (Block { scores, labels, weights }, mut largest) = (*block, zero);
        sweep(
            zero,
            scores.len(),
            located,
            #[inline(always)]
            |at, _| {
                let [positive, negative] = split(at.load(labels), at.read(weights));
                at.store(&mut parts[0], positive);
                at.store(&mut parts[1], negative);
                largest = largest.at_least(at.read(weights).abs());
                (locate(at.load(scores)), [])
            },
        );
        largest.max_lane()
    }
}

pub(crate) fn areas<T: Real>(histogram: &Histogram<T>) -> Areas<T> {
    match histogram.as_chunks::<2>().0 {
        [buckets @ .., [positive, negative]] if positive.0.is_zero() && negative.0.is_zero() => {
            Areas::new(buckets.iter().rev().map(|[positive, negative]| [positive.0, negative.0]))
        }
        _ => Areas::NAN,
    }
}

/// How well a binary classifier ranks its positives above its negatives, in fixed memory.
///
/// It gives the areas under the ROC and precision-recall curves, over TensorFlow's 200 evenly spaced
/// thresholds. Each example takes one step, in a histogram of 400 [tallies](Tally).
///
/// Probabilities between the same two thresholds tie, which blurs a model whose scores crowd near
/// 0 or 1; [`ExactAuc`](super::ExactAuc) does not. A label `y` between 0 and 1 is a positive with
/// the share `y` of its weight, and a negative with the rest.
///
/// ```
/// use losskit::{Labels, Weights, metric::Auc};
/// let mut auc = Auc::new();
/// auc.update(&[0.5; 4], Labels::classes(&[0, 1, 0, 0]), Weights::ONE)?;
/// assert_eq!((auc.roc(), auc.precision_recall()), (Some(0.5), Some(0.25)));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Auc<T> {
    pub(super) ignored: Option<i64>,
    pub(super) tallies: Histogram<T>,
}

plain_metric!(Auc);

impl<T: Real> Auc<T> {
    /// Creates the metric, with no examples yet.
    pub const fn new() -> Self {
        // Without `const`, the array would be built on the stack and then moved.
        Self { ignored: None, tallies: const { [Tally::ZERO; TALLIES] } }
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
            let mut filler = Filler::new(&mut self.tallies);
            plan.for_each(&mut |block| filler.add(block));
            Ok(())
        })
    }

    /// The chance that a positive scores above a negative, a tie counting half; `None` until there
    /// are both.
    pub fn roc(&self) -> Option<T> {
        areas(&self.tallies).roc
    }

    /// The area under the precision-recall curve, with true and false positives interpolated
    /// linearly between thresholds; `None` until there is a positive.
    pub fn precision_recall(&self) -> Option<T> {
        areas(&self.tallies).precision_recall
    }
}

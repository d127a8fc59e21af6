//! The cosine loss over pairs of embeddings.

use super::driver::{Domain, Plan, Terms, drive, misshapen_ids, planned, weigh_classes};
use super::joint::{Joint, JointLoss, plan_pairs};
use super::norm::{doubt, inverse_root, rescaling};
use super::{Call, Reduced, Writes};
use crate::error::Result;
use crate::math::{Buffer, Total, Values};
use crate::operand::{Geometry, Given, LAST_AXIS, Real, Reduction, Source, check_finite};
use crate::rows::{Class, Inputs, Row, RowFormula, Work, inlined};
use crate::simd::Lanes;
use core::ops::Range;

/// A loss for pairs of embeddings, which aligns the similar ones and turns the others apart.
///
/// With `c` the cosine between the two inputs along one [axis](Self::axis), `l = 1 - c` for a label of 1, and
/// `max(0, c - m)` for -1. The inputs have the same shape. There is one label per pair, and any other value
/// is an error.
///
/// The vectors may have any finite length. A zero vector has a cosine of 0, and a gradient of 0. The error is
/// a few roundings of 1, even for a much smaller loss.
///
/// This is PyTorch's `CosineEmbeddingLoss`.
///
/// ```
/// use losskit::{JointLoss, Labels, View, Weights, loss::CosineEmbedding};
/// let pairs = [View::matrix(&[[3e-25_f32, 4e-25]]), View::matrix(&[[4.0, 3.0]])];
/// let mean = CosineEmbedding::new().forward(pairs, Labels::constant(1.0), Weights::ONE)?;
/// assert!((mean.value() - 0.04).abs() < 1e-6);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "CosineEmbeddingLoss", alias = "CosineSimilarity")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CosineEmbedding<T> {
    margin: T,
    axis: isize,
    reduction: Reduction<T>,
}

reduction_option!(CosineEmbedding);
axis_option!(CosineEmbedding);

impl<T: Real> CosineEmbedding<T> {
    /// Creates the loss with its defaults: `m = 0`, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { margin: T::ZERO, axis: LAST_AXIS, reduction: Reduction::MeanByNonzero }
    }

    /// Sets the margin `m`, which is finite.
    #[must_use]
    pub const fn margin(self, margin: T) -> Self {
        Self { margin, ..self }
    }
}

impl<T: Real> JointLoss<T, 2> for CosineEmbedding<T> {}

impl<T: Real> Joint<T, 2> for CosineEmbedding<T> {
    const NAMES: [&'static str; 2] = ["first", "second"];

    fn run(
        &self,
        call: &Call<'_, T>,
        [first, second]: [&Source<'_, T>; 2],
        wanted: usize,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        check_finite("margin", self.margin)?;
        let signs = &call.labels.numbers()?;
        let axis = call.shape.class_axis(self.axis)?;
        let pairs = &call.shape.without(axis);
        if signs.as_constant().is_none() && !call.label_shape.is_one_per_row(axis, pairs) {
            return Err(misshapen_ids(call.label_shape.sizes(), pairs.sizes()));
        }
        let (logits, other) = if wanted == 0 { (first, second) } else { (second, first) };
        planned(plan_pairs(&Call { logits, labels: &Given::Nothing, ..*call }, self.axis, other), |plan| {
            drive(plan, &Pairs { signs, margin: self.margin }, self.reduction, outputs)
        })
    }
}

struct Pairs<'a, T> {
    signs: &'a Source<'a, T>,
    margin: T,
}

impl<T: Real> Terms<T> for Pairs<'_, T> {
    fn check(&self, plan: &Plan<'_, T>, rows: Range<usize>, weights: Values<'_, T>) -> Result<()> {
        Domain::Signs.check(self.signs, &Geometry::matrix(plan.geometry.rows, 1), rows, weights)
    }

    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        let buffer = &mut Buffer::<T>::new();
        let signs = self.signs.read(work.rows.clone(), buffer);
        weigh_classes(
            &Cosine { signs, first: work.rows.start, margin: self.margin },
            &plan.batch(logits),
            work,
        )
    }
}

struct Cosine<'a, T> {
    /// The labels of the rows from `first` on.
    signs: Values<'a, T>,
    first: usize,
    margin: T,
}

impl<T: Real> RowFormula<T> for Cosine<'_, T> {
    const INPUTS: Inputs = Inputs::Targets;
    #[cfg(simd)]
    const TUNES_SMALL_CALLS: bool = false;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let sign = row.entry(self.signs, self.first);
        let (zero, one) = (sign.constant(0.0), sign.constant(1.0));
        let (mut scales, mut is_rescaled) = ([one; 2], false);
        let [own, other, product] = loop {
            let each = [row.spread(scales[0]), row.spread(scales[1])];
            let sums = inlined!(row.sums(|class| {
                let (x, y) = (class.logit() * each[0], class.target() * each[1]);
                [x * x, y * y, x * y]
            }));
            if is_rescaled || !R::Stat::any(zero.less(doubt(sums[0]) + doubt(sums[1]))) {
                break sums;
            }
            let largest = inlined!(row.maxima(|class| [class.logit().abs(), class.target().abs()]));
            (scales, is_rescaled) = ([rescaling(sums[0], largest[0]), rescaling(sums[1], largest[1])], true);
        };
        let inverses = [inverse_root(own), inverse_root(other)];
        let cosine = (product * inverses[0] * inverses[1]).at_least(-one).at_most(one);
        let (is_similar, slack) = (zero.less(sign), (cosine - one.splat(self.margin)).at_least(zero));
        let slope = Lanes::select(is_similar, -one, one.only_if(zero.less(slack)));

        let (each, along) =
            ([row.spread(scales[0]), row.spread(scales[1])], row.spread(-cosine * inverses[0]));
        let (across, factor) = (row.spread(inverses[1]), row.spread(slope * row.factor() * inverses[0]));
        inlined!(row.write(|class| {
            (class.logit() * each[0]).mul_add(along, class.target() * each[1] * across) * factor * each[0]
        }));
        Lanes::select(is_similar, one - cosine, slack)
    }
}

//! The hinge loss over triplets of embeddings.

use super::driver::{Plan, Terms, drive, planned, weigh_classes};
use super::joint::{Joint, JointLoss, plan_pairs};
use super::norm::{doubt, inverse_root, rescaling};
use super::{Call, Reduced, Writes};
use crate::error::Result;
use crate::math::Total;
use crate::operand::{LAST_AXIS, Real, Reduction, Source, check_finite};
use crate::rows::{Batch, Class, Inputs, Row, RowFormula, Work, inlined};
use crate::simd::Lanes;

/// A loss for learning embeddings, which asks each anchor to be nearer its positive than its negative.
///
/// `l = max(0, |a - p| - |a - n| + m)` for the inputs `[a, p, n]`, with Euclidean distances along one
/// [axis](Self::axis). The inputs have the same shape, and there is one loss for each triplet. It takes
/// [`Labels::NONE`](crate::Labels::NONE).
///
/// No epsilon is added to the differences. A distance of 0 has a gradient of 0.
///
/// This is PyTorch's `TripletMarginLoss` with `p=2` and `eps=0`.
///
/// ```
/// use losskit::{JointLoss, Labels, Weights, loss::TripletMargin};
/// let mean = TripletMargin::new().forward([&[1.0, 2.0], &[1.0, 2.0], &[1.375, 2.5]], Labels::NONE, Weights::ONE)?;
/// assert_eq!(mean.value(), 0.375_f32);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "TripletMarginLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TripletMargin<T> {
    margin: T,
    swap: bool,
    axis: isize,
    reduction: Reduction<T>,
}

reduction_option!(TripletMargin);
axis_option!(TripletMargin);

impl<T: Real> TripletMargin<T> {
    /// Creates the loss with its defaults: `m = 1`, no swap, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { margin: T::ONE, swap: false, axis: LAST_AXIS, reduction: Reduction::MeanByNonzero }
    }

    /// Sets the margin `m`, which is finite.
    #[must_use]
    pub const fn margin(self, margin: T) -> Self {
        Self { margin, ..self }
    }

    /// Takes `|p - n|` in place of `|a - n|` where it is smaller.
    #[must_use]
    pub const fn swap(self, swap: bool) -> Self {
        Self { swap, ..self }
    }
}

impl<T: Real> JointLoss<T, 3> for TripletMargin<T> {}

impl<T: Real> Joint<T, 3> for TripletMargin<T> {
    const NAMES: [&'static str; 3] = ["anchors", "positives", "negatives"];

    fn run(
        &self,
        call: &Call<'_, T>,
        [_, positives, negatives]: [&Source<'_, T>; 3],
        wanted: usize,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        check_finite("margin", self.margin)?;
        planned(plan_pairs(call, self.axis, positives), |plan| {
            drive(plan, &Triplets { loss: self, negatives, wanted }, self.reduction, outputs)
        })
    }
}

struct Triplets<'a, T> {
    loss: &'a TripletMargin<T>,
    negatives: &'a Source<'a, T>,
    wanted: usize,
}

impl<T: Real> Terms<T> for Triplets<'_, T> {
    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        weigh_classes(self, &Batch { extra: Some(self.negatives), ..plan.batch(logits) }, work)
    }
}

/// `a - p`, `a - n` and `p - n`, each times its scale.
#[inline(always)]
fn sides<T: Real, V: Lanes<T>>(class: impl Class<T, V>, scales: [V; 3]) -> [V; 3] {
    let (a, p, n) = (class.logit(), class.target(), class.extra());
    [(a - p) * scales[0], (a - n) * scales[1], (p - n) * scales[2]]
}

#[inline(always)]
fn spread<T: Real, R: Row<T>>(row: &R, [a, b, c]: [R::Stat; 3]) -> [R::Each; 3] {
    [row.spread(a), row.spread(b), row.spread(c)]
}

impl<T: Real> RowFormula<T> for Triplets<'_, T> {
    const INPUTS: Inputs = Inputs::Extra;
    #[cfg(simd)]
    const TUNES_SMALL_CALLS: bool = false;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let (zero, one) = (row.factor().constant(0.0), row.factor().constant(1.0));
        let (mut scales, mut is_rescaled) = ([one; 3], false);
        let squares = loop {
            let each = spread(row, scales);
            let sums = inlined!(row.sums(|class| {
                let [near, far, across] = sides(class, each);
                [near * near, far * far, across * across]
            }));
            if is_rescaled || !R::Stat::any(zero.less(doubt(sums[0]) + doubt(sums[1]) + doubt(sums[2]))) {
                break sums;
            }
            let largest = inlined!(row.maxima(|class| {
                let [near, far, across] = sides(class, each);
                [near.abs(), far.abs(), across.abs()]
            }));
            for side in 0..3 {
                scales[side] = rescaling(sums[side], largest[side]);
            }
            is_rescaled = true;
        };
        let (near, far) = (squares[0].sqrt() / scales[0], squares[1].sqrt() / scales[1]);
        let across = if self.loss.swap { squares[2].sqrt() / scales[2] } else { far };
        let is_swapped = across.less(far);
        let loss = (near - far.at_most(across) + one.splat(self.loss.margin)).at_least(zero);

        // A loss that is not positive is 0 or NaN, and is its own slope.
        let factor = Lanes::select(zero.less(loss), row.factor(), loss);
        let mut pulls = [factor, -factor.zero_if(is_swapped), -factor.only_if(is_swapped)];
        let signs = match self.wanted {
            0 => [1.0, 1.0, 0.0],
            1 => [-1.0, 0.0, 1.0],
            _ => [0.0, -1.0, -1.0],
        };
        for side in 0..3 {
            pulls[side] = inverse_root(squares[side]).weighted(pulls[side] * one.constant(signs[side]));
        }
        let (each, pulls) = (spread(row, scales), spread(row, pulls));
        inlined!(row.write(|class| {
            let [near, far, across] = sides(class, each);
            // The side that the loss does not use may have overflowed.
            near.mul_add(pulls[0], far.weighted(pulls[1]) + across.weighted(pulls[2]))
        }));
        loss
    }
}

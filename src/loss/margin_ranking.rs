//! The hinge loss over pairs of scores.

use super::joint::{Joint, JointLoss};
use super::{Call, Reduced, Writes};
use crate::error::Result;
use crate::kernel::Formula;
use crate::operand::{Real, Reduction, Source, check_finite};
use crate::simd::Lanes;

/// A ranking loss, which asks one score to lead another by a margin.
///
/// `l = max(0, m - y·(a - b))` for the inputs `[a, b]`, and a label `y` of 1 where `a` should be higher or -1
/// where `b` should. Any other label is an error. All three have the same shape, and there is one loss for
/// each element. This is PyTorch's `MarginRankingLoss`.
///
/// [`JointLoss`] has an example.
#[doc(alias = "MarginRankingLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MarginRanking<T> {
    margin: T,
    reduction: Reduction<T>,
}

reduction_option!(MarginRanking);

impl<T: Real> MarginRanking<T> {
    /// Creates the loss with its defaults: `m = 0`, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { margin: T::ZERO, reduction: Reduction::MeanByNonzero }
    }

    /// Sets the margin `m`, which is finite.
    #[must_use]
    pub const fn margin(self, margin: T) -> Self {
        Self { margin, ..self }
    }
}

#[derive(Clone, Copy)]
struct Ranking<T> {
    margin: T,
    /// The derivative of `b - a` in the input whose gradient is wanted.
    side: T,
}

impl<T: Real> Formula<T> for Ranking<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, a: V, y: V, b: V) -> (V, V) {
        let zero = a.constant(0.0);
        let loss = (b - a).mul_add(y, a.splat(self.margin)).at_least(zero);
        // A loss that is not positive is 0 or NaN, and is its own slope.
        (loss, V::select(zero.less(loss), y * a.splat(self.side), loss))
    }
}

impl<T: Real> JointLoss<T, 2> for MarginRanking<T> {}

impl<T: Real> Joint<T, 2> for MarginRanking<T> {
    const NAMES: [&'static str; 2] = ["first", "second"];

    fn run(
        &self,
        call: &Call<'_, T>,
        [_, second]: [&Source<'_, T>; 2],
        wanted: usize,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        check_finite("margin", self.margin)?;
        let formula = Ranking { margin: self.margin, side: if wanted == 0 { -T::ONE } else { T::ONE } };
        call.run_signed(formula, Some(second), self.reduction, outputs)
    }
}

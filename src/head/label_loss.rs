//! The loss of a multi-label head.

use crate::kernel::{Formula, PlainLogistic};
use crate::math::exp_clamped;
use crate::operand::Real;
use crate::rows::{Class, Inputs, Row, RowFormula, inlined};
use crate::simd::Lanes;

/// The mean of a row's sigmoid cross-entropies.
pub(super) struct MeanOverClasses;

impl<T: Real> RowFormula<T> for MeanOverClasses {
    const INPUTS: Inputs = Inputs::Targets;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let share = row.factor().splat(T::ONE / T::from_len(row.classes()));
        let (factor, share) = (row.spread(row.factor() * share), row.spread(share));
        let [mean] = inlined!(row.write_and_sum(|class| {
            let x = class.logit();
            let (loss, slope) = PlainLogistic.evaluate(x, class.target(), exp_clamped(-x.abs()));
            (slope * factor, [loss * share])
        }));
        mean
    }
}

//! The loss of a multi-label head.

use crate::kernel::{Formula, PlainLogistic};
use crate::loss::driver::{Plan, Terms, weigh_classes};
use crate::math::Total;
use crate::operand::{Real, Source};
use crate::rows::{Class, Inputs, Row, RowFormula, Work, inlined};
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
            let (loss, slope) = PlainLogistic.evaluate(x, class.target(), x);
            (slope * factor, [loss * share])
        }));
        mean
    }
}

impl<T: Real> Terms<T> for MeanOverClasses {
    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        #[cfg(simd)]
        match sum_elements(plan, logits, work) {
            Some(sum) if sum.is_finite() => return sum,
            // The gradient is written, but only the sum by rows survives an overflow.
            Some(_) => work.out = None,
            None => {}
        }
        weigh_classes(self, &plan.batch(logits), work)
    }
}

/// Without weights or a loss for each, short rows need not be told apart, which saves transposing them.
#[cfg(simd)]
fn sum_elements<T: Real>(
    plan: &Plan<'_, T>,
    logits: &Source<'_, T>,
    work: &mut Work<'_, '_, T>,
) -> Option<Total<T>> {
    use crate::kernel::{Elements, weighted_terms};
    use crate::{math::Values, operand::Sink};

    let (geometry, scale) = (&plan.geometry, work.scale);
    let is_short = geometry.step() == 1 && crate::rows::runs_by_lane::<T>(geometry, true);
    if !is_short || work.weights.as_constant() != Some(T::ONE) || work.results.is_some() {
        return None;
    }
    let span = work.rows.start * geometry.classes..work.rows.end * geometry.classes;
    let (logits, labels) = (logits.contiguous(span.clone())?, plan.dense()?.contiguous(span.clone())?);
    let grad = match &mut work.out {
        Some(out) => Some(Sink { scale, accumulate: out.accumulate, out: out.contiguous(span)? }),
        None => None,
    };
    let share = Values::all(T::ONE / T::from_len(geometry.classes));
    Some(weighted_terms(PlainLogistic, &Elements::new(logits, Values::each(labels), share), None, grad))
}

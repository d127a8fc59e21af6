//! [`ClassEntropy`] on one plain row, in a third of the code.
//!
//! The scalar layout has a copy of the exponential for each option and each kind of class, which is
//! faster. This has one, and does the same operations in the same order, so it gives the same bits.

use super::formula::ClassEntropy;
use super::top::{Term, Top, shift};
use crate::math::{RUN, two_sum};
use crate::operand::Real;
use crate::rows::Scaling;

impl<T: Real> ClassEntropy<T> {
    /// The loss of a row. `grad` gets its gradient times `factor`, unless it is empty.
    #[inline(always)]
    pub(crate) fn evaluate_compactly(&self, logits: &[T], own: usize, factor: T, grad: &mut [T]) -> T {
        debug_assert!(own < logits.len() && (grad.is_empty() || grad.len() == logits.len()));
        let top = Top::new(shift(logits.iter().fold(-T::INFINITY, |max, &logit| max.at_least(logit))));
        let (kept, spread) = self.0.map_or((T::ONE, T::ZERO), |by| (by.kept, by.spread));
        let (mut own_e, mut own_drop) = (T::ZERO, T::ZERO);
        let (mut sums, mut banked) = ([T::ZERO; 2], [T::ZERO; 2]);
        // Pointers spare the loop a counter.
        let (own_logit, mut slots) = (logits.as_ptr().wrapping_add(own), grad.iter_mut());
        for run in logits.chunks(RUN) {
            for logit in run {
                // With a mass of 1, the cost is half of the logit's drop from the top.
                let Term { e, half_cost: half_drop, .. } = top.term(*logit, T::ONE);
                if core::ptr::eq(logit, own_logit) {
                    (own_e, own_drop) = (e, half_drop);
                } else {
                    sums[0] = sums[0] + e;
                }
                sums[1] = sums[1] + half_drop * spread;
                if let Some(slot) = slots.next() {
                    *slot = e;
                }
            }
            // What banking a run loses starts the next.
            let bank = |banked: &mut T, run: T| {
                let lost;
                (*banked, lost) = two_sum(*banked, run);
                lost.only_if(lost.is_finite())
            };
            if logits.len() <= RUN {
                banked = sums;
            } else {
                sums = [bank(&mut banked[0], sums[0]), bank(&mut banked[1], sums[1])];
            }
        }
        let [others, spread_cost] = banked;
        let Scaling { factor, offset, own: own_slope } = self.scaling(factor, others, own_e);
        grad.iter_mut().for_each(|slope| *slope = slope.mul_add(factor, offset));
        if let (Some(slope), Some(value)) = (grad.get_mut(own), own_slope) {
            *slope = value;
        }
        // Without a spread, an infinite drop has left a NaN where the cost is 0.
        Self::loss(others, own_e, own_drop.weighted(kept) + spread_cost.zero_if(spread.is_zero()))
    }
}

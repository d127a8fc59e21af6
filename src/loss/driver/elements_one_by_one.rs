//! The loop of an elementwise loss on a microcontroller. It needs no buffer, whatever the operands.

use super::plan::Plan;
use crate::error::Assured;
use crate::kernel::Formula;
use crate::kernel::one_by_one::sum_terms;
use crate::math::{Total, Values};
use crate::operand::{Expanded, Grad, Real, Source};
use crate::rows::Work;
use core::ops::Range;

/// [`Terms::evaluate`](super::Terms::evaluate) for a formula, whose third operand is `extra` or else 1.
#[inline(always)]
pub(super) fn evaluate<T: Real>(
    formula: impl Formula<T>,
    operands: &Operands<'_, T>,
    work: &mut Work<'_, '_, T>,
) -> Total<T> {
    let (start, weights, scale) = (work.rows.start, work.weights, work.scale);
    let plain = &mut Plain { logits: &[], labels: Values::ZERO, extra: T::ONE };
    operands.find(work.rows.clone(), plain);
    let adds = work.out.as_ref().is_some_and(|out| out.accumulate);
    // What the plain slices do not hold goes through the operands, an element at a time.
    let (slots, mut out) = match work.out.as_deref_mut() {
        Some(out) if out.is_plain() && !plain.logits.is_empty() => (slots(out, work.rows.clone()), None),
        out => (Default::default(), out),
    };
    let losses = work.results.as_deref_mut().unwrap_or_default();
    sum_terms(
        work.rows.len(),
        #[inline(always)]
        |offset| {
            let (x, y, extra) = match plain.logits.get(offset) {
                Some(&x) => (x, plain.labels.get(offset), plain.extra),
                None => operands.fetch(start + offset, out.as_deref()),
            };
            let (loss, slope) = formula.evaluate(x, y, extra);
            let weight = weights.get(offset);
            let gradient = (slope * (weight * scale)).zero_if(weight.is_zero());
            if let Some(slot) = losses.get_mut(offset) {
                *slot = loss.weighted(weight);
            }
            if let Some(slot) = slots.get_mut(offset) {
                *slot = if adds { gradient + *slot } else { gradient };
            } else if let Some(out) = &mut out {
                out.set(start + offset, gradient);
            }
            (loss, weight)
        },
    )
}

#[inline(never)]
fn slots<'a, T: Real>(grad: &'a mut Grad<'_, T>, span: Range<usize>) -> &'a mut [T] {
    grad.contiguous(span).assured()
}

pub(super) struct Operands<'a, T> {
    pub(super) plan: &'a Plan<'a, T>,
    pub(super) logits: &'a Source<'a, T>,
    pub(super) extra: Option<&'a Expanded<'a, T>>,
}

/// The operands of a span that all lie in memory or are constant. Any other span has no `logits` here.
struct Plain<'a, T> {
    logits: &'a [T],
    labels: Values<'a, T>,
    extra: T,
}

impl<'a, T: Real> Operands<'a, T> {
    /// Fills in `plain` as far as it can, the logits last.
    #[inline(never)]
    fn find(&self, span: Range<usize>, plain: &mut Plain<'a, T>) -> Option<()> {
        if let Some(labels) = self.plan.dense() {
            plain.labels = match labels.as_constant() {
                Some(label) => Values::all(label),
                None => Values::each(labels.contiguous(span.clone())?),
            };
        }
        if let Some(extra) = self.extra {
            plain.extra = (extra.is_flat() && !extra.layout.inner_kept).then(|| extra.source.get(0))?;
        }
        self.logits.contiguous(span).map(|logits| plain.logits = logits)
    }

    /// The logit, the label and the third operand.
    #[inline(never)]
    fn fetch(&self, index: usize, grad: Option<&Grad<'_, T>>) -> (T, T, T) {
        let holder = grad.filter(|_| self.logits.is_in_grad());
        (
            holder.map_or_else(|| self.logits.get(index), |grad| grad.get(index)),
            self.plan.dense().map_or(T::ZERO, |labels| labels.get(index)),
            self.extra.map_or(T::ONE, |extra| extra.get(index)),
        )
    }
}

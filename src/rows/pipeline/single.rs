//! One row in plain slices, which has no neighbours to overlap.

use super::loops::{self, Span};
use super::passes::{Exponentials, spans_of, write};
use crate::error::InRange;
use crate::math::{BLOCK, Input, spans};
use crate::operand::{Real, Sink};
use crate::rows::formula::{RowFormula, Scaling};
use crate::rows::slices::Slices;

/// For a row that is longer than a step. `None`, with nothing written, leaves it to the scalar layout.
#[inline(always)]
pub(in crate::rows) fn run_one<T: Real>(formula: &impl RowFormula<T>, row: &mut Slices<'_, T>) -> Option<T> {
    let (top, own_logit) = (loops::top(row.logits(), -T::INFINITY), row.logits().element(row.own));
    let mut pass = Exponentials::new(formula.summed(), top, row.own, row.out.is_some())?;
    for span in spans_of::<T>(row.len) {
        let room =
            row.out.as_mut().filter(|sink| !sink.accumulate).map(|sink| sink.out.part_mut(span.clone()));
        pass.add(span.start, Span::alone(row.logits.slice(span), room));
    }
    let (result, scaling) = pass.finish(formula, own_logit, row.factor());
    match &mut row.out {
        Some(Sink { out, accumulate: false, .. }) => write(out, 0, &scaling, row.own),
        Some(Sink { out, .. }) => accumulate(&pass, row.logits, &scaling, row.own, out),
        None => {}
    }
    Some(result)
}

#[inline(never)]
fn accumulate<T: Real>(
    pass: &Exponentials<T>,
    logits: Input<'_, T>,
    scaling: &Scaling<T>,
    own: usize,
    out: &mut [T],
) {
    let buffer = &mut [T::ZERO; BLOCK];
    for span in spans(0..out.len(), BLOCK) {
        let values = buffer.part_mut(0..span.len());
        pass.repeat(logits.slice(span.clone()), values);
        write(values, span.start, scaling, own);
        out.part_mut(span).iter_mut().zip(values).for_each(|(slot, value)| *slot = *value + *slot);
    }
}

//! The multiclass hinge loss.

use super::driver::{Layout, Span, Terms, check_class_ids, drive, split_classes};
use super::each_row::Rows;
use super::{Call, Compute, Outputs, Reduced};
use crate::error::Result;
use crate::kernel::{Loaded, Row};
use crate::math::{Operand, Total, two_sum};
use crate::operand::{Buffer, Grad, Ids, Real, Reduction, Source};
use crate::simd::{Step, dispatch};
use core::ops::Range;

/// Crammer and Singer's hinge over the classes of the last axis: `l = max(0, 1 + maxⱼ xⱼ - x_c)`,
/// where `c` is the row's [class id](crate::Labels::classes) and `j` runs over the other classes.
///
/// Tied rivals share the gradient equally. At a margin of exactly 1 it is 0.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::MultiClassHinge};
/// let (logits, labels) = (View::matrix(&[[0.0, 2.0, 2.0, 1.0]]), Labels::classes(&[0]));
/// let (loss, mut grad) = (MultiClassHinge::new(), [0.0; 4]);
/// let mean = loss.forward_backward(logits, labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (3.0, [-1.0, 0.5, 0.5, 0.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "sparse_multiclass_hinge_loss", alias = "crammer_singer")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MultiClassHinge<T> {
    reduction: Reduction<T>,
}

loss_options!(MultiClassHinge);

impl<T: Real> MultiClassHinge<T> {
    /// The mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Compute<T> for MultiClassHinge<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        let (shape, classes) = split_classes(&call.logits.shape)?;
        let ids = call.labels.class_ids(&call.logits.shape, &shape)?;
        let terms = Margins { logits: &call.logits.source, ids, classes };
        let layout = Layout { allow_trailing_one: true, ..Layout::rows(shape, classes) };
        drive(&terms, &layout, call.weights, self.reduction, outputs)
    }
}

struct Margins<'a, T> {
    logits: &'a Source<'a, T>,
    ids: Ids<'a>,
    classes: usize,
}

impl<T: Real> Terms<T> for Margins<'_, T> {
    fn check(&self, range: Range<usize>, weights: Operand<'_, T>) -> Result<()> {
        check_class_ids(self.ids, self.classes, range, weights)
    }

    fn evaluate(&self, span: Span<'_, T>) -> Total<T> {
        span.with_rows(|rows| dispatch!(T, self.classes, margins(self, rows)))
    }
}

#[inline(always)]
fn margins<T: Real, V: Step<T>>(zero: V, batch: &Margins<'_, T>, rows: Rows<'_, T>) {
    let (len, mut buffer) = (batch.classes, Buffer::new());
    rows.each(
        len,
        #[inline(always)]
        |index, mut grad| {
            let Some(class) = batch.ids.class(index, len) else { return T::NAN };
            let row = Row { source: *batch.logits, start: index * len, len, beside: Operand::all(T::ZERO) };
            let own = row.get(class, &[]);
            let rival = best_rival(zero, &row, &mut buffer, own);
            // Near a margin of 1, what the subtraction lost is much of the loss.
            let (lead, lost) = two_sum(rival, -own);
            let loss = (lead + T::ONE + lost.only_if(lost.is_finite())).at_least(T::ZERO);
            if loss.is_zero() {
                grad.zero();
            } else if loss.is_nan() {
                grad.out.fill(loss);
            } else if let Some(&before) = grad.out.get(class) {
                share_among_ties(zero, &row, &mut buffer, rival, own == rival, &mut grad);
                if let Some(slot) = grad.out.get_mut(class) {
                    *slot = before.only_if(grad.accumulate) - grad.scale;
                }
            }
            loss
        },
    );
}

/// The largest logit once one copy of `own` is left out; NaN if any is. Leaving it out by value
/// keeps the row in one piece.
#[inline(always)]
fn best_rival<T: Real, V: Step<T>>(zero: V, row: &Row<'_, T>, buffer: &mut Buffer<T>, own: T) -> T {
    let (lowest, one) = (zero.splat(-T::INFINITY), zero.constant(1.0));
    let mut best = lowest;
    let [copies] = row.pass(
        zero,
        buffer,
        &mut [],
        #[inline(always)]
        |Loaded { logit, .. }| {
            let is_own = logit.equal(zero.splat(own));
            best = best.at_least(V::select(is_own, lowest, logit));
            // Clamping to [0, 0] leaves only NaN, which the count then carries.
            (zero, [V::select(is_own, one, logit.at_least(zero).at_most(zero))])
        },
    );
    match copies.value() {
        copies if copies.is_nan() => copies,
        copies if copies > T::ONE => best.max_lane().at_least(own),
        _ => best.max_lane(),
    }
}

/// Spreads the gradient's scale over the logits equal to `rival`, not counting the row's own.
#[inline(always)]
fn share_among_ties<T: Real, V: Step<T>>(
    zero: V,
    row: &Row<'_, T>,
    buffer: &mut Buffer<T>,
    rival: T,
    own_ties: bool,
    grad: &mut Grad<'_, T>,
) {
    let (rival, accumulate) = (zero.splat(rival), grad.accumulate);
    let [ties] = row.pass(
        zero,
        buffer,
        &mut [],
        #[inline(always)]
        |at| (zero, [zero.constant(1.0).only_if(at.logit.equal(rival))]),
    );
    let share = zero.splat(grad.scale / (ties.value() - T::ONE.only_if(own_ties)));
    row.pass(
        zero,
        buffer,
        grad.out,
        #[inline(always)]
        |Loaded { logit, old, .. }| {
            let gradient = share.only_if(logit.equal(rival));
            (if accumulate { gradient + old } else { gradient }, [])
        },
    );
}

//! The cross-entropies, with losses in Q16 and gradients in Q15.

use super::element::Quantized;
use super::logarithm::Factored;
use super::row::{check_classes, distance, largest, shortfall, sum};
use super::sigmoid::Odds;
use super::table::ExpTable;
use crate::error::{Assured, Error, Result, impossible};
use crate::operand::{ClassId, class_of};

/// The classification loss and its gradient, for training without an FPU.
///
/// It returns the sum of the cross-entropies of rows of `classes` logits, each against its class in `labels`,
/// in units of 2⁻¹⁶.
///
/// `grad` receives `softmax(logits) - one_hot(label)` in units of 2⁻¹⁵, from -32,767 to 32,767. That is
/// the gradient by the real logits, not by their integers.
///
/// A row's loss and each gradient are within 2 of their units, and one more for every 16,384 classes.
///
/// # Errors
/// If `classes` is not from 1 to 2²⁴, a label is not below it, or `logits` or `grad` does not have a
/// row for each label.
///
/// ```
/// use losskit::kernel::integer::{ExpTable, sparse_softmax_cross_entropy};
/// let (table, mut grad) = (ExpTable::<i8>::new(0.125, 0)?, [0; 3]);
/// let loss = sparse_softmax_cross_entropy(&table, &[8, 8, -128], 3, &[1], Some(&mut grad))?;
/// assert_eq!(loss, 45_426); // 65,536 · ln 2
/// assert_eq!(grad, [16_384, -16_383, 0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline(always)]
pub fn sparse_softmax_cross_entropy<Q: Quantized>(
    table: &ExpTable<Q>,
    mut logits: &[Q],
    classes: usize,
    labels: &[impl ClassId],
    grad: Option<&mut [i16]>,
) -> Result<u64> {
    check_classes(classes)?;
    Error::check_length("logits", logits.len(), labels.len().saturating_mul(classes))?;
    check_labels_and_grad(labels, classes, &grad, logits.len())?;
    let (mut loss, mut grad) = (0, grad.unwrap_or_default());
    for label in labels {
        let Some(row) = logits.split_off(..classes) else { return impossible(Ok(loss)) };
        let (label, max) = (label.widen() as usize, largest(row));
        loss += u64::from(table.nats(row.get(label).map(|&logit| distance(logit, max)).assured()));
        let grad = grad.split_off_mut(..classes).unwrap_or_default();
        let sum =
            Factored::new(if grad.is_empty() { sum(table, row, max) } else { keep(table, row, max, grad) });
        loss += u64::from(sum.logarithm());
        normalize(grad, sum.reciprocal());
        if let Some(own) = grad.get_mut(label) {
            // The largest probability stands for 1, so that a certain and right prediction has no gradient.
            *own -= i16::MAX;
        }
    }
    Ok(loss)
}

/// The loss of yes-or-no decisions and its gradient, for training without an FPU.
///
/// It returns the sum of the binary cross-entropies of `logits` against `labels` of 0 or 1, in units of 2⁻¹⁶.
///
/// `grad` receives `sigmoid(logit) - label` in units of 2⁻¹⁵, from -32,767 to 32,767. That is the
/// gradient by the real logits, not by their integers.
///
/// A logit's loss is within 2 of its units, and its gradient within 1.
///
/// # Errors
/// If the lengths differ, or a label is neither 0 nor 1.
///
/// ```
/// use losskit::kernel::integer::{ExpTable, sigmoid_cross_entropy};
/// let (table, mut grad) = (ExpTable::<i8>::new(0.125, 0)?, [0; 2]);
/// let loss = sigmoid_cross_entropy(&table, &[0, -128], &[true, false], Some(&mut grad))?;
/// assert_eq!((loss, grad), (45_426, [-16_384, 0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline(always)]
pub fn sigmoid_cross_entropy<Q: Quantized>(
    table: &ExpTable<Q>,
    logits: &[Q],
    labels: &[impl ClassId],
    grad: Option<&mut [i16]>,
) -> Result<u64> {
    Error::check_length("labels", labels.len(), logits.len())?;
    check_labels_and_grad(labels, 2, &grad, logits.len())?;
    Ok(binary_losses(table, logits, labels, grad))
}

#[inline(always)]
fn check_labels_and_grad(
    labels: &[impl ClassId],
    classes: usize,
    grad: &Option<&mut [i16]>,
    len: usize,
) -> Result<()> {
    if let Some(grad) = grad {
        Error::check_length("grad", grad.len(), len)?;
    }
    for (index, label) in labels.iter().enumerate() {
        if class_of(label.widen(), classes).is_none() {
            return Err(Error::class(label.widen(), index, classes));
        }
    }
    Ok(())
}

/// As [`sum`], and leaves each exponential in `out`, unsigned and in Q16.
#[inline(always)]
fn keep<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], max: i32, out: &mut [i16]) -> u64 {
    let mut sum = shortfall::<Q>();
    for (slot, &logit) in out.iter_mut().zip(logits) {
        let exponential = table.exponential(distance(logit, max));
        (sum, *slot) = (sum + u64::from(exponential), (exponential >> 15) as i16);
    }
    sum
}

/// Turns what [`keep`] has left into probabilities. `inverse` is that of the sum, in Q28.
#[inline(always)]
fn normalize(kept: &mut [i16], inverse: u32) {
    // Both factors are in Q16, so that every core has their product in one instruction.
    let inverse = (((inverse >> 11) + 1) >> 1).min(0xffff);
    for slot in kept {
        *slot = ((u32::from(slot.cast_unsigned()) * inverse + (1 << 16)) >> 17) as i16;
    }
}

#[inline(always)]
fn binary_losses<Q: Quantized>(
    table: &ExpTable<Q>,
    logits: &[Q],
    labels: &[impl ClassId],
    grad: Option<&mut [i16]>,
) -> u64 {
    let (mut loss, mut slots) = (0, grad.unwrap_or_default().iter_mut());
    for (&logit, label) in logits.iter().zip(labels) {
        let (odds, is_one) = (Odds::new(table, logit), label.widen() == 1);
        let is_wrong = is_one != (odds.steps > 0);
        loss += u64::from(odds.sum.logarithm());
        if is_wrong {
            loss += u64::from(table.nats(odds.steps.unsigned_abs()));
        }
        if let Some(slot) = slots.next() {
            let of_other_label = odds.probability(is_wrong);
            *slot = if is_one { -of_other_label } else { of_other_label };
        }
    }
    loss
}

//! The evaluation of a [`MultiClass`] head on plain slices, for the small calls of the C interface.
//!
//! The head has no option but its confusion matrix. The state gets the bits that the head would give it.

use super::evaluation::HEADER;
use super::signature::{FOREIGN, Signature, join};
use super::{Head, MultiClass};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::softmax::formula::ClassEntropy;
pub use crate::loss::flat::Rows;
use crate::loss::flat::{Pending, has_vectors};
use crate::math::Total;
use crate::metric::{Tally, mean};
use crate::operand::Real;

/// The tallies before the confusion matrix: the header, then the sums of the loss and of the accuracy.
const MEANS_END: usize = HEADER + 4;

/// The first tally of a state once this head has added to it, and of one that it can read.
#[inline(never)]
fn signatures<T: Real>(classes: usize, has_matrix: bool) -> [Tally<T>; 2] {
    let hash = |numbers: &[usize]| {
        let mut signature = Signature::new();
        for &number in numbers {
            signature.add(number);
        }
        signature
    };
    // These are the numbers that `MultiClass` describes itself by, which are saved and so never change.
    let layout = hash(&[3, b'C'.into(), classes, has_matrix.into(), 0]).into_layout();
    [hash(&[0; 6]).into_options(layout), layout]
}

/// Checks a state, which has a confusion matrix if it is longer than the means.
#[inline(always)]
fn signature_for<T: Real>(classes: usize, state: &[Tally<T>], is_added_to: bool) -> Result<Tally<T>> {
    if classes < 2 {
        return Err(Error::integer(ErrorKind::InvalidOption, "classes", classes, "2 or more"));
    }
    let has_matrix = state.len() > MEANS_END;
    debug_assert_eq!(state.len(), MEANS_END + if has_matrix { classes * classes } else { 0 });
    let [whole, layout] = signatures(classes, has_matrix);
    join(*state.first().ok_or(FOREIGN)?, if is_added_to { whole } else { layout })
}

/// The largest logit's class, the lowest of equals with NaN as `-inf`, and whether any logit is NaN.
#[inline(always)]
fn predict<T: Real>(row: &[T]) -> (usize, bool) {
    let (mut best, mut top, mut has_nan) = (0, -T::INFINITY, false);
    for (class, &logit) in row.iter().enumerate() {
        if logit.is_nan() {
            has_nan = true;
        } else if logit > top {
            (best, top) = (class, logit);
        }
    }
    (best, has_nan)
}

/// Folds a batch into the state of the head, and returns the weighted sum of its losses.
///
/// # Errors
/// As [`Head::accumulate`].
#[inline(always)]
pub fn evaluate<T: Real>(rows: &Rows<'_, T>, state: &mut [Tally<T>]) -> Result<T> {
    if has_vectors() {
        let ((logits, labels, weights), head) = (rows.operands()?, MultiClass::new(rows.classes));
        let head = if state.len() > MEANS_END { head.with_confusion_matrix() } else { head };
        return head.accumulate(logits.into(), labels, weights, state).map(|loss| loss.value());
    }
    let signature = signature_for(rows.classes, state, true)?;
    rows.count_present()?;
    let [own, _, _, loss_sum, loss_weight, hit_sum, hit_weight, matrix @ ..] = state else {
        return Err(FOREIGN);
    };
    *own = signature;
    // The loss is added once for the batch, and the accuracy once for each block.
    let (mut loss, mut weight) = (Total::ZERO, Total::ZERO);
    let (mut losses, mut weights) = (Pending::NONE, Pending::NONE);
    let (mut hits, mut hit_weights) = (Pending::NONE, Pending::NONE);
    for example in rows.examples() {
        let (mut own_loss, mut hit) = (T::ZERO, T::ZERO);
        if !example.weight.is_zero() {
            let (predicted, has_nan) = predict(example.logits);
            own_loss = ClassEntropy(None).evaluate_compactly(example.logits, example.class, T::ONE, &mut []);
            hit = if has_nan { T::NAN } else { T::ONE.only_if(predicted == example.class) };
            if let Some(cell) =
                matrix.get_mut(example.class.wrapping_mul(rows.classes).wrapping_add(predicted))
            {
                cell.add(Total::of(example.weight));
            }
        }
        losses.add(&example, own_loss, &mut loss);
        weights.add(&example, T::ONE, &mut weight);
        hits.add(&example, hit, &mut hit_sum.0);
        hit_weights.add(&example, T::ONE, &mut hit_weight.0);
    }
    loss_sum.add(loss);
    loss_weight.add(weight);
    Ok(loss.value())
}

/// The average loss and the accuracy, unless they are undefined. `confusion` gets the matrix then, unless it
/// is empty.
///
/// # Errors
/// As [`Head::metric`].
#[inline(always)]
pub fn metrics<T: Real>(classes: usize, state: &[Tally<T>], confusion: &mut [T]) -> Result<Option<[T; 2]>> {
    signature_for(classes, state, false)?;
    let (&[_, _, _, loss_sum, loss_weight, hit_sum, hit_weight], matrix) =
        state.split_first_chunk::<MEANS_END>().ok_or(FOREIGN)?;
    let means = mean::value(&[loss_sum, loss_weight]).zip(mean::value(&[hit_sum, hit_weight]));
    if means.is_some() {
        confusion.iter_mut().zip(matrix).for_each(|(slot, cell)| *slot = cell.0.value());
    }
    Ok(means.map(Into::into))
}

//! The cross-entropy of one row.

use super::formula::{ClassEntropy, DenseEntropy};
use crate::error::{Error, Result};
use crate::operand::{ClassId, Grad, Real, class_of, precompiled};
use crate::rows::{Slices, run_one};

/// The classification loss of one example whose label is a distribution over the classes.
///
/// `-Σ labelsⱼ · log softmax(logits)ⱼ`. A class whose label is 0 adds nothing, even at `-inf`.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let loss = losskit::kernel::softmax_cross_entropy(&[1.0, 1.0, f32::NEG_INFINITY], &[0.5, 0.5, 0.0])?;
/// assert!((loss - std::f32::consts::LN_2).abs() < 1e-6);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline]
pub fn softmax_cross_entropy<T: Real>(logits: &[T], labels: &[T]) -> Result<T> {
    dense(Slices::new(logits, None), labels)
}

/// For training: computes [`softmax_cross_entropy`] and its gradient, `softmax(logits) · Σ labels - labels`.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// use losskit::{Grad, kernel::softmax_cross_entropy_fused};
/// let mut grad = [0.0; 2];
/// softmax_cross_entropy_fused(&[1.0, 1.0], &[0.25, 0.75], Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.25, -0.25]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline]
pub fn softmax_cross_entropy_fused<T: Real>(logits: &[T], labels: &[T], grad: Grad<'_, T>) -> Result<T> {
    dense(Slices::new(logits, Some(grad.into_sink("grad", logits.len())?)), labels)
}

/// Trains without a second buffer: as [`softmax_cross_entropy_fused`], but the gradient replaces the logits.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut logits = [1.0, 1.0];
/// losskit::kernel::softmax_cross_entropy_in_place(&mut logits, &[0.25, 0.75])?;
/// assert_eq!(logits, [0.25, -0.25]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline]
pub fn softmax_cross_entropy_in_place<T: Real>(logits: &mut [T], labels: &[T]) -> Result<T> {
    dense(Slices::in_place(logits), labels)
}

/// The classification loss of one example whose label is a class id.
///
/// `-log softmax(logits)[class]`, accurate however small.
///
/// # Errors
/// If `class` is not an index of `logits`.
///
/// ```
/// let loss = losskit::kernel::sparse_softmax_cross_entropy(&[-3.0_f32, 18.0, -1.5], 1)?;
/// assert!((loss / 4.1565e-9 - 1.0).abs() < 1e-4);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline]
pub fn sparse_softmax_cross_entropy<T: Real>(logits: &[T], class: impl ClassId) -> Result<T> {
    sparse(Slices::new(logits, None), class.widen())
}

/// For training: computes [`sparse_softmax_cross_entropy`] and its gradient,
/// `softmax(logits) - one_hot(class)`.
///
/// # Errors
/// If the lengths differ, or `class` is not an index of `logits`.
///
/// ```
/// use losskit::{Grad, kernel::sparse_softmax_cross_entropy_fused};
/// let mut grad = [0.0; 2];
/// sparse_softmax_cross_entropy_fused(&[1.0, 1.0], 0, Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [-0.5, 0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline]
pub fn sparse_softmax_cross_entropy_fused<T: Real>(
    logits: &[T],
    class: impl ClassId,
    grad: Grad<'_, T>,
) -> Result<T> {
    sparse(Slices::new(logits, Some(grad.into_sink("grad", logits.len())?)), class.widen())
}

/// Trains without a second buffer: as [`sparse_softmax_cross_entropy_fused`], but the gradient replaces the
/// logits.
///
/// # Errors
/// If `class` is not an index of `logits`.
///
/// ```
/// let mut logits = [1.0, 1.0];
/// losskit::kernel::sparse_softmax_cross_entropy_in_place(&mut logits, 0)?;
/// assert_eq!(logits, [-0.5, 0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline]
pub fn sparse_softmax_cross_entropy_in_place<T: Real>(logits: &mut [T], class: impl ClassId) -> Result<T> {
    sparse(Slices::in_place(logits), class.widen())
}

#[inline(always)]
pub(super) fn dense<'a, T: Real>(mut row: Slices<'a, T>, labels: &'a [T]) -> Result<T> {
    Error::check_length("labels", labels.len(), row.len)?;
    row.targets = labels;
    Ok(if row.len == 0 { T::ZERO } else { dense_row(&mut row) })
}

#[inline(always)]
fn sparse<T: Real>(mut row: Slices<'_, T>, id: i64) -> Result<T> {
    row.own = class_of(id, row.len).ok_or(Error::class(id, 0, row.len))?;
    Ok(class_row(&mut row))
}

precompiled!(fn dense_row(row: &mut Slices<'_, T>) -> T = |row| run_one(&DenseEntropy(None), row));
precompiled!(fn class_row(row: &mut Slices<'_, T>) -> T = |row| run_one(&ClassEntropy(None), row));

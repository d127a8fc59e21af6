//! The cross-entropy of one row.

use super::along::{class_loss, dense_loss};
use super::formula::Smoothing;
use super::one_lane;
use crate::error::{Error, Result};
use crate::kernel::pass::Row;
use crate::operand::{Buffer, ClassId, Grad, Real};
use crate::simd::{Step, dispatch};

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
pub fn softmax_cross_entropy<T: Real>(logits: &[T], labels: &[T]) -> Result<T> {
    dense(logits.len(), logits, labels, Grad::none())
}

/// [`softmax_cross_entropy`] and its gradient, `softmax(logits) · Σ labels - labels`.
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
pub fn softmax_cross_entropy_fused<T: Real>(logits: &[T], labels: &[T], grad: Grad<'_, T>) -> Result<T> {
    grad.check_length(logits.len())?;
    dense(logits.len(), logits, labels, grad)
}

/// [`softmax_cross_entropy_fused`] where the logits become their gradient.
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
pub fn softmax_cross_entropy_in_place<T: Real>(logits: &mut [T], labels: &[T]) -> Result<T> {
    dense(logits.len(), &[], labels, Grad::overwrite(logits))
}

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
pub fn sparse_softmax_cross_entropy<T: Real>(logits: &[T], class: impl ClassId) -> Result<T> {
    sparse(logits.len(), logits, class.widen(), Grad::none())
}

/// [`sparse_softmax_cross_entropy`] and its gradient, `softmax(logits) - one_hot(class)`.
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
pub fn sparse_softmax_cross_entropy_fused<T: Real>(
    logits: &[T],
    class: impl ClassId,
    grad: Grad<'_, T>,
) -> Result<T> {
    grad.check_length(logits.len())?;
    sparse(logits.len(), logits, class.widen(), grad)
}

/// [`sparse_softmax_cross_entropy_fused`] where the logits become their gradient.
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
pub fn sparse_softmax_cross_entropy_in_place<T: Real>(logits: &mut [T], class: impl ClassId) -> Result<T> {
    sparse(logits.len(), &[], class.widen(), Grad::overwrite(logits))
}

/// Empty `logits` are read from `grad`.
pub(super) fn dense<T: Real>(len: usize, logits: &[T], labels: &[T], grad: Grad<'_, T>) -> Result<T> {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(zero: V, logits: &[T], labels: &[T], grad: Grad<'_, T>) -> T {
        if V::LANES == 1 {
            return one_lane::dense_loss(logits, labels, grad);
        }
        let row = Row { len: labels.len(), ..Row::of(logits) }.beside(labels);
        dense_loss(zero, &row, &mut Buffer::new(), Smoothing::NONE, grad)
    }
    Error::check_length("labels", labels.len(), len)?;
    if len == 0 {
        return Ok(T::ZERO);
    }
    Ok(dispatch!(T, len, lanes(logits, labels, grad)))
}

/// Empty `logits` are read from `grad`.
fn sparse<T: Real>(len: usize, logits: &[T], id: i64, grad: Grad<'_, T>) -> Result<T> {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(zero: V, len: usize, logits: &[T], class: usize, grad: Grad<'_, T>) -> T {
        if V::LANES == 1 {
            return one_lane::class_loss(logits, class, grad);
        }
        class_loss(zero, &Row { len, ..Row::of(logits) }, &mut Buffer::new(), class, Smoothing::NONE, grad)
    }
    let class = usize::try_from(id).ok().filter(|&class| class < len).ok_or(Error::class(id, 0, len))?;
    Ok(dispatch!(T, len, lanes(len, logits, class, grad)))
}

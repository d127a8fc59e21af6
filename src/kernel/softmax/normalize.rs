//! Softmax, log-softmax and log-sum-exp of one row, with their backward passes.

use super::cross_entropy::dense;
use super::formula::{LogSoftmax, Softmax, SoftmaxBackward};
use crate::error::{Error, Result};
use crate::operand::{Geometry, Grad, Logits, Real, Sink, precompiled};
use crate::rows::{self, Batch, Slices, Work, run_one};

/// Turns the logits of one example into probabilities that sum to 1.
///
/// `exp(xᵢ) / Σ exp(xⱼ)`. A NaN, or nothing but `-inf`, makes every result NaN.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut out = [0.0; 3];
/// losskit::kernel::softmax(&[1000.0, f32::NEG_INFINITY, 1000.0], &mut out)?;
/// assert_eq!(out, [0.5, 0.0, 0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline(always)]
pub fn softmax<'a, T: Real>(logits: impl Into<Logits<'a, T>>, out: &mut [T]) -> Result<()> {
    let logits = logits.into();
    #[cfg(simd)]
    if let Some(values) = logits.source.as_slice().filter(|values| values.len() == out.len()) {
        precompiled!(fn run(logits: &[T], out: &mut [T]) = |logits, out| rows::run_into(&Softmax, logits, out));
        run(values, out);
        return Ok(());
    }
    widened(&logits, out).map(|mut row| probabilities(&mut row))
}

/// Replaces the logits by their [`softmax`].
///
/// ```
/// let mut logits = [2.0, 2.0];
/// losskit::kernel::softmax_in_place(&mut logits);
/// assert_eq!(logits, [0.5, 0.5]);
/// ```
pub fn softmax_in_place<T: Real>(logits: &mut [T]) {
    probabilities(&mut Slices::in_place(logits));
}

/// The gradient through [`softmax`]: `pᵢ · (upstreamᵢ - Σ pⱼ · upstreamⱼ)`.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut grad = [0.0; 2];
/// losskit::kernel::softmax_backward(&[2.0, 2.0], &[1.0, 0.0], losskit::Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.25, -0.25]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn softmax_backward<T: Real>(logits: &[T], upstream: &[T], grad: Grad<'_, T>) -> Result<()> {
    Error::check_length("upstream", upstream.len(), logits.len())?;
    let out = Some(grad.into_sink("grad", logits.len())?);
    if !logits.is_empty() {
        run_one(&SoftmaxBackward, &mut Slices { targets: upstream, ..Slices::new(logits, out) });
    }
    Ok(())
}

/// Turns the logits of one example into log-probabilities.
///
/// `xᵢ - log Σ exp(xⱼ)`, accurate also where it is nearly 0.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut out = [0.0_f32; 2];
/// losskit::kernel::log_softmax(&[0.0, -200.0], &mut out)?;
/// assert_eq!(out, [0.0, -200.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log_softmax<'a, T: Real>(logits: impl Into<Logits<'a, T>>, out: &mut [T]) -> Result<()> {
    widened(&logits.into(), out).map(|mut row| log_probabilities(&mut row))
}

/// Replaces the logits by their [`log_softmax`].
///
/// ```
/// let mut logits = [5.0_f32, -195.0];
/// losskit::kernel::log_softmax_in_place(&mut logits);
/// assert_eq!(logits, [0.0, -200.0]);
/// ```
pub fn log_softmax_in_place<T: Real>(logits: &mut [T]) {
    log_probabilities(&mut Slices::in_place(logits));
}

/// The gradient through [`log_softmax`]: `upstreamᵢ - pᵢ · Σ upstreamⱼ`.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut grad = [0.0; 2];
/// losskit::kernel::log_softmax_backward(&[2.0, 2.0], &[1.0, 0.0], losskit::Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.5, -0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log_softmax_backward<T: Real>(logits: &[T], upstream: &[T], grad: Grad<'_, T>) -> Result<()> {
    Error::check_length("upstream", upstream.len(), logits.len())?;
    let out = grad.into_sink("grad", logits.len())?.scale(-T::ONE);
    // Σ upstream · log_softmax is minus the cross-entropy against `upstream`.
    dense(Slices::new(logits, Some(out)), upstream).map(drop)
}

/// The logarithm of a softmax's denominator, which is also a smooth maximum.
///
/// `log Σ exp(xⱼ)`, without overflow. `-inf` if there are no logits, or only `-inf`.
///
/// ```
/// assert_eq!(losskit::kernel::log_sum_exp(&[1000.0_f32, 0.0]), 1000.0);
/// ```
#[doc(alias = "logsumexp")]
pub fn log_sum_exp<'a, T: Real>(logits: impl Into<Logits<'a, T>>) -> T {
    let (Logits { source, shape }, mut result) = (logits.into(), [-T::INFINITY]);
    let geometry = Geometry::matrix(1, shape.count());
    if geometry.classes > 0 {
        rows::run(
            &LogSoftmax,
            &Batch::new(geometry, &source),
            &mut Work::all(&geometry, Some(&mut result), None),
        );
    }
    result[0]
}

/// The gradient of [`log_sum_exp`], which is the softmax. The upstream factor is the scale of `grad`.
///
/// # Errors
/// If the lengths differ.
///
/// ```
/// let mut grad = [0.0; 2];
/// losskit::kernel::log_sum_exp_backward(&[2.0, 2.0], losskit::Grad::overwrite(&mut grad).scale(3.0))?;
/// assert_eq!(grad, [1.5, 1.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log_sum_exp_backward<T: Real>(logits: &[T], grad: Grad<'_, T>) -> Result<()> {
    probabilities(&mut Slices::new(logits, Some(grad.into_sink("grad", logits.len())?)));
    Ok(())
}

/// The row from `logits` to `out`. Logits that are narrow or have gaps are first copied there.
#[inline(always)]
fn widened<'a, T: Real>(logits: &Logits<'a, T>, out: &'a mut [T]) -> Result<Slices<'a, T>> {
    Error::check_length("out", out.len(), logits.shape.count())?;
    Ok(match logits.source.contiguous(0..out.len()) {
        Some(logits) => Slices::new(logits, Some(Sink::overwrite(out))),
        None => {
            logits.source.copy_to(0, out);
            Slices::in_place(out)
        }
    })
}

precompiled!(pub(super) fn probabilities(row: &mut Slices<'_, T>) = |row| run_unless_empty(&Softmax, row));

precompiled!(fn log_probabilities(row: &mut Slices<'_, T>) = |row| run_unless_empty(&LogSoftmax, row));

#[inline(always)]
fn run_unless_empty<T: Real>(formula: &impl rows::RowFormula<T>, row: &mut Slices<'_, T>) {
    if row.len > 0 {
        run_one(formula, row);
    }
}

//! Softmax, log-softmax and log-sum-exp over any axes.
//!
//! The row engine takes one axis, or several that are neighbours. `fibres` takes the rest.

use super::axes::{Axes, Reduce, axis_index};
use super::fibres;
use crate::error::{Error, Result};
use crate::kernel::softmax::formula::{DenseEntropy, LogSoftmax, Softmax, SoftmaxBackward};
use crate::math::Values;
use crate::operand::{Geometry, Grad, Logits, Real, Source, precompiled};
use crate::rows::{self, Batch, RowFormula, Work};

/// Turns logits into probabilities along one axis. `out` has the shape of the logits.
///
/// `exp(xᵢ) / Σ exp(xⱼ)` along `axis`. A NaN, or nothing but `-inf`, makes that line NaN.
///
/// # Errors
/// If the axis is out of range, or `out` has the wrong length.
///
/// ```
/// use losskit::{View, tensor::softmax};
/// let mut out = [0.0; 4];
/// softmax(View::matrix(&[[7.0, 1000.0], [7.0, 0.0]]), 0, &mut out)?;
/// assert_eq!(out, [0.5, 1.0, 0.5, 0.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn softmax<'a, T: Real>(logits: impl Into<Logits<'a, T>>, axis: isize, out: &mut [T]) -> Result<()> {
    probabilities(&logits.into(), axis, out)
}

/// Turns logits into log-probabilities along one axis. `out` has the shape of the logits.
///
/// `xᵢ - log Σ exp(xⱼ)` along `axis`, accurate also where it is nearly 0.
///
/// # Errors
/// If the axis is out of range, or `out` has the wrong length.
///
/// ```
/// use losskit::{View, tensor::log_softmax};
/// let mut out = [0.0_f32; 4];
/// log_softmax(View::matrix(&[[0.0, -200.0], [1.0, 301.0]]), -1, &mut out)?;
/// assert_eq!(out, [0.0, -200.0, -300.0, 0.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log_softmax<'a, T: Real>(logits: impl Into<Logits<'a, T>>, axis: isize, out: &mut [T]) -> Result<()> {
    log_probabilities(&logits.into(), axis, out)
}

/// Reduces some axes to the logarithm of a softmax's denominator, which is also a smooth maximum.
///
/// `log Σ exp(x)` over `axes`, without overflow. `-inf` for no terms, or only `-inf`.
///
/// # Errors
/// If an axis is out of range or named twice, or `out` has the wrong length.
///
/// ```
/// use losskit::{View, tensor::log_sum_exp};
/// let mut out = [0.0_f32; 2];
/// log_sum_exp(View::matrix(&[[1000.0, -500.0], [0.0, 3.0]]), &[0], &mut out)?;
/// assert_eq!(out, [1000.0, 3.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "reduce_logsumexp", alias = "logsumexp")]
pub fn log_sum_exp<'a, T: Real>(
    logits: impl Into<Logits<'a, T>>,
    axes: impl Into<Axes<'a>>,
    out: &mut [T],
) -> Result<()> {
    let logits = logits.into();
    let reduce = Reduce::over(&logits.shape, axes.into())?;
    Error::check_length("out", out.len(), reduce.results)?;
    match reduce.geometry() {
        _ if reduce.layout.is_empty() => out.fill(-T::INFINITY),
        Some(rows) => {
            rows::run(&LogSoftmax, &Batch::new(rows, &logits.source), &mut Work::all(&rows, Some(out), None))
        }
        None => fibres::log_sum_exp(&logits.source, &reduce.layout, out),
    }
    Ok(())
}

/// The gradient through [`softmax`]: `pᵢ · (upstreamᵢ - Σ pⱼ · upstreamⱼ)`.
///
/// # Errors
/// If the axis is out of range, or a length is wrong.
///
/// ```
/// let mut grad = [0.0; 2];
/// losskit::tensor::softmax_backward(&[2.0, 2.0], 0, &[1.0, 0.0], losskit::Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.25, -0.25]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn softmax_backward<'a, T: Real>(
    logits: impl Into<Logits<'a, T>>,
    axis: isize,
    upstream: &[T],
    grad: Grad<'_, T>,
) -> Result<()> {
    backward(&SoftmaxBackward, &logits.into(), axis, upstream, grad)
}

/// The gradient through [`log_softmax`]: `upstreamᵢ - pᵢ · Σ upstreamⱼ`.
///
/// # Errors
/// If the axis is out of range, or a length is wrong.
///
/// ```
/// let mut grad = [0.0; 2];
/// losskit::tensor::log_softmax_backward(&[2.0, 2.0], 0, &[1.0, 0.0], losskit::Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.5, -0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log_softmax_backward<'a, T: Real>(
    logits: impl Into<Logits<'a, T>>,
    axis: isize,
    upstream: &[T],
    grad: Grad<'_, T>,
) -> Result<()> {
    // Σ upstream · log_softmax is minus the cross-entropy against `upstream`.
    backward(&DenseEntropy(None), &logits.into(), axis, upstream, grad.scale(-T::ONE))
}

/// The gradient through [`log_sum_exp`]: the softmax over `axes`, times that result's `upstream`.
/// Under an upstream of 0 it is 0, even over NaN.
///
/// # Errors
/// If an axis is out of range or named twice, or a length is wrong.
///
/// ```
/// use losskit::{Grad, tensor::{Axes, log_sum_exp_backward}};
/// let mut grad = [0.0; 2];
/// log_sum_exp_backward(&[2.0, 2.0], Axes::ALL, &[3.0], Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [1.5, 1.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn log_sum_exp_backward<'a, T: Real>(
    logits: impl Into<Logits<'a, T>>,
    axes: impl Into<Axes<'a>>,
    upstream: &[T],
    mut grad: Grad<'_, T>,
) -> Result<()> {
    let logits = logits.into();
    let reduce = Reduce::over(&logits.shape, axes.into())?;
    Error::check_length("upstream", upstream.len(), reduce.results)?;
    grad.check_length(reduce.len())?;
    match reduce.geometry() {
        _ if reduce.layout.is_empty() => {}
        Some(rows) => {
            let work =
                &mut Work { weights: Values::each(upstream), ..Work::all(&rows, None, Some(&mut grad)) };
            rows::run(&Softmax, &Batch::new(rows, &logits.source), work);
        }
        None => fibres::log_sum_exp_backward(&logits.source, &reduce.layout, upstream, &mut grad),
    }
    Ok(())
}

precompiled!(
    fn probabilities(logits: &Logits<'_, T>, axis: isize, out: &mut [T]) -> Result<()> =
        |logits, axis, out| forward(&Softmax, logits, axis, out)
);

precompiled!(
    fn log_probabilities(logits: &Logits<'_, T>, axis: isize, out: &mut [T]) -> Result<()> =
        |logits, axis, out| forward(&LogSoftmax, logits, axis, out)
);

#[inline(always)]
fn forward<T: Real>(
    formula: &impl RowFormula<T>,
    logits: &Logits<'_, T>,
    axis: isize,
    out: &mut [T],
) -> Result<()> {
    let geometry = Geometry::along(&logits.shape, axis_index(&logits.shape, axis)?);
    Error::check_length("out", out.len(), geometry.len())?;
    if !out.is_empty() {
        let out = &mut Grad::overwrite(out);
        rows::run(formula, &Batch::new(geometry, &logits.source), &mut Work::all(&geometry, None, Some(out)));
    }
    Ok(())
}

#[inline(always)]
fn backward<T: Real>(
    formula: &impl RowFormula<T>,
    logits: &Logits<'_, T>,
    axis: isize,
    upstream: &[T],
    mut grad: Grad<'_, T>,
) -> Result<()> {
    let geometry = Geometry::along(&logits.shape, axis_index(&logits.shape, axis)?);
    Error::check_length("upstream", upstream.len(), geometry.len())?;
    grad.check_length(geometry.len())?;
    if !upstream.is_empty() {
        let batch =
            Batch { targets: Some(&Source::native(upstream)), ..Batch::new(geometry, &logits.source) };
        rows::run(formula, &batch, &mut Work::all(&geometry, None, Some(&mut grad)));
    }
    Ok(())
}

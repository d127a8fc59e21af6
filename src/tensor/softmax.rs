//! Softmax, log-softmax and log-sum-exp over any axes.
//!
//! Long rows go to the row kernels, many short ones to `across`, and all else to `fibres`.

use super::fibres::{Fibres, Pass};
use super::{Axes, Reduce};
use crate::error::{Error, Result};
use crate::kernel::{self, Row};
use crate::math::Operand;
use crate::operand::{Grad, Logits, Real, Source};
use crate::simd::Lanes;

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
    forward(Function::Softmax, &logits.into(), Axes::from(&[axis]), out)
}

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
    forward(Function::LogSoftmax, &logits.into(), Axes::from(&[axis]), out)
}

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
    forward(Function::LogSumExp, &logits.into(), axes.into(), out)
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
    backward(Function::Softmax, &logits.into(), Axes::from(&[axis]), upstream, grad)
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
    backward(Function::LogSoftmax, &logits.into(), Axes::from(&[axis]), upstream, grad)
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
    grad: Grad<'_, T>,
) -> Result<()> {
    backward(Function::LogSumExp, &logits.into(), axes.into(), upstream, grad)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Function {
    Softmax,
    LogSoftmax,
    LogSumExp,
}

impl Function {
    fn output_len(self, reduce: &Reduce) -> usize {
        if self == Self::LogSumExp { reduce.results } else { reduce.len() }
    }
}

#[inline(always)]
fn forward<T: Real>(function: Function, logits: &Logits<'_, T>, axes: Axes<'_>, out: &mut [T]) -> Result<()> {
    let reduce = Reduce::over(&logits.shape, axes)?;
    Error::check_length("out", out.len(), function.output_len(&reduce))?;
    if reduce.layout.is_empty() {
        out.fill(-T::INFINITY);
    } else if reduce.is_by_rows() {
        by_rows(function, &logits.source, &reduce, out);
    } else {
        let pass = Pass::Forward(function);
        Fibres { logits: &logits.source, upstream: &[] }.run(pass, &reduce.layout, Grad::overwrite(out));
    }
    Ok(())
}

#[inline(never)]
fn by_rows<T: Real>(function: Function, source: &Source<'_, T>, reduce: &Reduce, out: &mut [T]) {
    let len = reduce.repeats;
    #[cfg(simd)]
    if super::across::suits(reduce) {
        use super::across::forward;
        return crate::simd::dispatch!(
            T,
            usize::MAX,
            forward(function, source, reduce, Grad::overwrite(out))
        );
    }
    #[cfg(simd)]
    if let (Function::Softmax, &Source::Real(logits)) = (function, source)
        && reduce.results > 1
    {
        return kernel::softmax::relay::probabilities(logits, len, out);
    }
    let width = if function == Function::LogSumExp { 1 } else { len };
    for index in 0..reduce.results {
        let row = Row { source: *source, start: index * len, len, beside: Operand::all(T::ZERO) };
        let out = out.get_mut(index * width..(index + 1) * width).unwrap_or_default();
        match function {
            Function::Softmax => row.softmax(out),
            Function::LogSoftmax => row.log_softmax(out),
            Function::LogSumExp => out.fill(row.log_sum_exp()),
        }
    }
}

/// The gradient through log-softmax times `Σ e`, given the sum of the upstream values. At a one-hot
/// upstream on the top class, `u - e · mass` is exactly 0 and the excess remains.
#[inline(always)]
pub(super) fn log_softmax_slope<T: Real, V: Lanes<T>>(e: V, u: V, mass: V, excess: V) -> V {
    u.mul_add(excess, (-e).mul_add(mass, u))
}

#[inline(always)]
fn backward<T: Real>(
    function: Function,
    logits: &Logits<'_, T>,
    axes: Axes<'_>,
    upstream: &[T],
    grad: Grad<'_, T>,
) -> Result<()> {
    let reduce = Reduce::over(&logits.shape, axes)?;
    Error::check_length("upstream", upstream.len(), function.output_len(&reduce))?;
    grad.check_length(reduce.len())?;
    #[cfg(simd)]
    if super::across::suits(&reduce) {
        use super::across::backward;
        crate::simd::dispatch!(T, usize::MAX, backward(function, &logits.source, &reduce, upstream, grad));
        return Ok(());
    }
    let Some(values) = logits.source.native().filter(|_| reduce.is_by_rows()) else {
        Fibres { logits: &logits.source, upstream }.run(Pass::Backward(function), &reduce.layout, grad);
        return Ok(());
    };
    backward_by_rows(function, values, &reduce, Operand::each(upstream), grad)
}

#[inline(never)]
fn backward_by_rows<T: Real>(
    function: Function,
    values: Operand<'_, T>,
    reduce: &Reduce,
    upstream: Operand<'_, T>,
    mut grad: Grad<'_, T>,
) -> Result<()> {
    let len = reduce.repeats;
    for index in 0..reduce.results {
        let range = index * len..(index + 1) * len;
        let [row, beside] = [values, upstream].map(|operand| operand.slice(range.clone()).values());
        let mut grad = grad.slice(range);
        match function {
            Function::Softmax => kernel::softmax_backward(row, beside, grad)?,
            Function::LogSoftmax => kernel::log_softmax_backward(row, beside, grad)?,
            Function::LogSumExp if upstream.get(index).is_zero() => grad.zero(),
            Function::LogSumExp => kernel::log_sum_exp_backward(row, grad.scale(upstream.get(index)))?,
        }
    }
    Ok(())
}

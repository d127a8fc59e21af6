//! Sums and means over any axes.

use super::axes::{Axes, Reduce};
use super::repeats::{divided_sum, repeat};
use crate::error::{Error, Result};
use crate::operand::{Grad, Real, Shape, Sink, View};

/// Adds the values up over `axes`, with an error that does not grow with the number of terms.
///
/// # Errors
/// If an axis is out of range or named twice, or `out` has the wrong length.
///
/// ```
/// use losskit::{View, tensor::sum};
/// let mut columns = [0.0; 2];
/// sum(View::matrix(&[[1.0, 2.0], [3.0, 4.0]]), &[0], &mut columns)?;
/// assert_eq!(columns, [4.0, 6.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "reduce_sum")]
pub fn sum<'a, T: Real>(
    values: impl Into<View<'a, T>>,
    axes: impl Into<Axes<'a>>,
    out: &mut [T],
) -> Result<()> {
    forward(&values.into(), axes.into(), false, out)
}

/// Averages the values over `axes`. The mean is finite for finite terms, and 0 for none.
///
/// # Errors
/// If an axis is out of range or named twice, or `out` has the wrong length.
///
/// ```
/// use losskit::{View, tensor::mean};
/// let mut rows = [0.0; 2];
/// mean(View::matrix(&[[1.0, 2.0], [f32::MAX, f32::MAX]]), &[-1], &mut rows)?;
/// assert_eq!(rows, [1.5, f32::MAX]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "reduce_mean")]
pub fn mean<'a, T: Real>(
    values: impl Into<View<'a, T>>,
    axes: impl Into<Axes<'a>>,
    out: &mut [T],
) -> Result<()> {
    forward(&values.into(), axes.into(), true, out)
}

/// The gradient through [`sum`] for an input of this `shape`: `upstream`, repeated along `axes`.
///
/// # Errors
/// If the shape, an axis or a length is wrong.
///
/// ```
/// let mut grad = [0.0; 4];
/// losskit::tensor::sum_backward(&[2, 2], &[1], &[1.0, 3.0], losskit::Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [1.0, 1.0, 3.0, 3.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn sum_backward<'a, T: Real>(
    shape: &[usize],
    axes: impl Into<Axes<'a>>,
    upstream: &[T],
    grad: Grad<'_, T>,
) -> Result<()> {
    backward(shape, axes.into(), false, upstream, grad)
}

/// The gradient through [`mean`] for an input of this `shape`: `upstream / n`, repeated along `axes`.
///
/// # Errors
/// If the shape, an axis or a length is wrong.
///
/// ```
/// let mut grad = [0.0; 4];
/// losskit::tensor::mean_backward(&[2, 2], &[0], &[1.0, 3.0], losskit::Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.5, 1.5, 0.5, 1.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn mean_backward<'a, T: Real>(
    shape: &[usize],
    axes: impl Into<Axes<'a>>,
    upstream: &[T],
    grad: Grad<'_, T>,
) -> Result<()> {
    backward(shape, axes.into(), true, upstream, grad)
}

fn divisor<T: Real>(reduce: &Reduce, mean: bool) -> T {
    if mean { T::from_count(reduce.repeats as u64) } else { T::ONE }
}

fn forward<T: Real>(values: &View<'_, T>, axes: Axes<'_>, mean: bool, out: &mut [T]) -> Result<()> {
    let reduce = Reduce::over(&values.shape, axes)?;
    Error::check_length("out", out.len(), reduce.results)?;
    divided_sum(&reduce, values.data, divisor(&reduce, mean), Sink::overwrite(out));
    Ok(())
}

fn backward<T: Real>(
    shape: &[usize],
    axes: Axes<'_>,
    mean: bool,
    upstream: &[T],
    grad: Grad<'_, T>,
) -> Result<()> {
    let reduce = Reduce::over(&Shape::new(shape)?, axes)?;
    Error::check_length("upstream", upstream.len(), reduce.results)?;
    let grad = grad.into_sink("grad", reduce.len())?;
    repeat(&reduce.layout, upstream, divisor(&reduce, mean), grad);
    Ok(())
}

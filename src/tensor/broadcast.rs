//! Broadcasting by NumPy's rule, and the sum that undoes it.

use super::axes::Reduce;
use super::repeats::{divided_sum, repeat};
use crate::error::{Error, Result};
use crate::operand::{Broadcast, Grad, Real, Shape, View};

/// Repeats `values` to fill `shape`. The last axes line up, and each size is equal or 1.
///
/// `out` can scale and accumulate, so two calls give `x - y`.
///
/// # Errors
/// If the shapes do not broadcast, or `out` has the wrong length.
///
/// ```
/// use losskit::{Grad, View, tensor::broadcast};
/// let mut difference = [0.0; 4];
/// broadcast(View::matrix(&[[10.0], [20.0]]), &[2, 2], Grad::overwrite(&mut difference))?;
/// broadcast(&[1.0, 2.0], &[2, 2], Grad::accumulate(&mut difference).scale(-1.0))?;
/// assert_eq!(difference, [9.0, 8.0, 19.0, 18.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "broadcast_to")]
pub fn broadcast<'a, T: Real>(
    values: impl Into<View<'a, T>>,
    shape: &[usize],
    out: Grad<'_, T>,
) -> Result<()> {
    let (values, shape) = (values.into(), Shape::new(shape)?);
    let layout = align("values", &values.shape, &shape)?;
    repeat(&layout, values.data, T::ONE, out.into_sink("out", shape.count())?);
    Ok(())
}

/// The backward pass of [`broadcast`]: sums `upstream` over the axes along which an operand of
/// this `shape` was repeated. For `x - y` that is the gradient of `x`, and scaled by -1 that of `y`.
///
/// # Errors
/// If `shape` does not broadcast to that of `upstream`, or `grad` has the wrong length.
///
/// ```
/// use losskit::{Grad, View, tensor::unbroadcast};
/// let upstream = View::matrix(&[[1.0, 2.0], [3.0, 4.0]]);
/// let (mut dx, mut dy) = ([0.0; 2], [0.0; 2]);
/// unbroadcast(upstream, &[2, 1], Grad::overwrite(&mut dx))?;
/// unbroadcast(upstream, &[2], Grad::overwrite(&mut dy).scale(-1.0))?;
/// assert_eq!((dx, dy), ([3.0, 7.0], [-4.0, -6.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "sum_to_size", alias = "broadcast_gradient_args")]
pub fn unbroadcast<'a, T: Real>(
    upstream: impl Into<View<'a, T>>,
    shape: &[usize],
    grad: Grad<'_, T>,
) -> Result<()> {
    let (upstream, shape) = (upstream.into(), Shape::new(shape)?);
    let layout = align("shape", &shape, &upstream.shape)?;
    let grad = grad.into_sink("grad", shape.count())?;
    let reduce = Reduce { results: shape.count(), repeats: layout.count(false), layout };
    divided_sum(&reduce, upstream.data, T::ONE, grad);
    Ok(())
}

/// Lays the operand `name`, of shape `small`, under the last axes of `large`.
pub(crate) fn align(name: &'static str, small: &Shape, large: &Shape) -> Result<Broadcast> {
    let layout =
        large.rank().checked_sub(small.rank()).and_then(|missing| Broadcast::new(small, missing, large));
    layout.ok_or_else(|| Error::shape(name, small.sizes(), "one that broadcasts to", Some(large.sizes())))
}

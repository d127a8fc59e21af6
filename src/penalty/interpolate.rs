//! The points at which the gradient penalty is taken.

use super::gradient::split_batch;
use crate::error::{Error, InRange, Result};
use crate::math::{Values, spans, sweep};
use crate::operand::{Buffer, Real, View, Weights};
use crate::simd::{Step, dispatch};

/// Mixes real and generated examples, to give the points at which a gradient penalty is taken.
///
/// `real + alpha · (generated - real)`, with one `alpha` for each example along the first axis.
/// WGAN-GP draws them uniformly from [0, 1].
///
/// # Errors
/// If the shapes differ or have no axis, or `alphas` or `out` has the wrong length.
///
/// ```
/// use losskit::{View, penalty::interpolate};
/// let (real, generated) = (View::matrix(&[[0.0, 4.0], [1.0, 1.0]]), View::matrix(&[[4.0, 0.0], [3.0, 5.0]]));
/// let mut between = [0.0; 4];
/// interpolate(real, generated, &[0.25, 0.5], &mut between)?;
/// assert_eq!(between, [1.0, 3.0, 2.0, 3.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "lerp")]
pub fn interpolate<'a, T: Real>(
    real: impl Into<View<'a, T>>,
    generated: impl Into<View<'a, T>>,
    alphas: &[T],
    out: &mut [T],
) -> Result<()> {
    let (real, generated) = (real.into(), generated.into());
    if real.shape != generated.shape {
        return Err(Error::shape(
            "generated",
            generated.shape(),
            "that of the real data,",
            Some(real.shape()),
        ));
    }
    Error::check_length("alphas", alphas.len(), split_batch("real", &real.shape)?.0)?;
    Error::check_length("out", out.len(), real.data.len())?;
    let alphas = Weights::per_example(alphas);
    let (alphas, mut buffer) = (alphas.expand(&real.shape)?, Buffer::<T>::new());
    for range in spans(0..out.len(), alphas.span_limit()) {
        let [from, to] = [real.data, generated.data].map(|data| data.part(range.clone()));
        let (alphas, out) = (alphas.read(range.clone(), &mut buffer), out.part_mut(range));
        dispatch!(T, out.len(), lanes(from, to, alphas, out));
    }
    Ok(())
}

#[inline(always)]
fn lanes<T: Real, V: Step<T>>(zero: V, from: &[T], to: &[T], alphas: Values<'_, T>, out: &mut [T]) {
    sweep(
        zero,
        out.len(),
        out,
        #[inline(always)]
        |at, _| {
            let (from, to, alpha) = (at.load(from), at.load(to), at.read(alphas));
            // Half the distance cannot overflow.
            let half = (to * zero.constant(0.5) - from * zero.constant(0.5)) * alpha;
            let whole = half + half;
            (V::select(whole.abs().less(zero.splat(T::INFINITY)), from + whole, from + half + half), [])
        },
    );
}

//! What a hidden layer applies to each unit.

use crate::math::{exp_nonpositive, sweep};
use crate::operand::Real;
use crate::simd::{Lanes, Step, dispatch};

/// The nonlinearity of an [`Mlp`](super::Mlp)'s hidden layers.
///
/// ```
/// use losskit::model::{Activation, Mlp};
/// Mlp::builder(2, &[1]).hidden(&[16]).activation(Activation::LeakyRelu(0.2)).build()?;
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Activation<T> {
    /// `max(z, 0)`, with slope 0 at 0.
    Relu,
    /// `z` above 0; at and below, `z` times this slope, which is in [0, 1].
    LeakyRelu(T),
    /// `tanh(z)`.
    Tanh,
}

impl<T: Real> Activation<T> {
    /// The slope below 0, if the function is two straight lines.
    pub(super) fn leak(self) -> Option<T> {
        match self {
            Self::Relu => Some(T::ZERO),
            Self::LeakyRelu(slope) => Some(slope),
            Self::Tanh => None,
        }
    }

    /// Replaces each value by the function of it, and records the derivative.
    pub(super) fn apply(self, values: &mut [T], slopes: &mut [T]) {
        dispatch!(T, values.len(), apply_lanes(self.leak(), values, slopes));
    }
}

#[inline(always)]
fn apply_lanes<T: Real, V: Step<T>>(zero: V, leak: Option<T>, values: &mut [T], slopes: &mut [T]) {
    sweep(
        zero,
        values.len(),
        values,
        #[inline(always)]
        |at, old| {
            let (z, one) = (at.load(old), zero.constant(1.0));
            let (value, slope) = match leak {
                Some(leak) => {
                    let slope = V::select(z.less_equal(zero), zero.splat(leak), one);
                    (z.weighted(slope), slope)
                }
                None => {
                    let value = tanh(z);
                    (value, (one - value) * (one + value))
                }
            };
            at.store(slopes, slope);
            (value, [])
        },
    );
}

/// `(1 - e) / (1 + e)` with `e = exp(-2|z|)`. Near 0, where that cancels, Lambert's continued
/// fraction cut after seven terms, which is within 4e-17 there.
#[inline(always)]
fn tanh<T: Real, V: Lanes<T>>(z: V) -> V {
    let (size, square, one) = (z.abs(), z * z, z.constant(1.0));
    let (mut odd, mut even) = (one, z.constant(28.0));
    for (above, below) in [(378.0, 3150.0), (17_325.0, 62_370.0), (135_135.0, 135_135.0)] {
        (odd, even) = (odd.mul_add(square, z.constant(above)), even.mul_add(square, z.constant(below)));
    }
    let (near, e) = (size.less(z.constant(0.4375)), exp_nonpositive(-(size + size)));
    let result = V::select(near, size * odd, one - e) / V::select(near, even, one + e);
    V::select(z.less(z.constant(0.0)), -result, result)
}

/// `values[i] *= factors[i]`.
pub(super) fn scale_each<T: Real>(values: &mut [T], factors: &[T]) {
    dispatch!(T, values.len(), scale_each_lanes(values, factors));
}

#[inline(always)]
fn scale_each_lanes<T: Real, V: Step<T>>(zero: V, values: &mut [T], factors: &[T]) {
    sweep(
        zero,
        values.len(),
        values,
        #[inline(always)]
        |at, old| (at.load(old) * at.load(factors), []),
    );
}

//! One cheap pass that tells the common update from one that needs checks and care.

use super::bits::{all_below, all_between};
use super::moments::Moments;
use super::rule::Update;
use super::squares::plain_roots;
use crate::math::sweep;
use crate::operand::Real;
use crate::simd::{Engine, Step, dispatch};

impl<T: Real> Update<'_, T> {
    /// True only if the gradient is finite, the means and squares can be reached, and the plain
    /// formulas stay in range. False says nothing. `is_fresh` says that the moments are all zeros.
    #[inline(never)]
    pub(super) fn is_ordinary(&self, moments: &Moments<&[T]>, is_fresh: bool) -> bool {
        let Some(factor) = self.clipping.single() else { return false };
        let [low, high] = plain_roots::<T>();
        let limits = match self.rule.squares() {
            Some(sums) if !sums.small_is_negligible => [low * low / sums.decay, low * T::INTEGERS / factor],
            _ => [T::MIN_POSITIVE, T::ZERO],
        };
        // Without vectors, these tests are cheaper, and pass nearly every update that the sum does.
        if size_of::<T>() == size_of::<f32>()
            && matches!(Engine::fitting::<T>(self.gradient.len()), Engine::Scalar)
        {
            let (high, [least_square, least_gradient]) = (high.to_single() / 4.0, limits);
            let is_typical = if is_fresh {
                least_gradient == T::ZERO
            } else {
                all_between(moments.squares, least_square.to_single(), high * high)
                    && all_below(moments.means, high)
            };
            return is_typical && all_below(self.gradient, high);
        }
        let size = dispatch!(T, self.gradient.len(), size_lanes(self.gradient, moments, limits));
        size + size < high * high
    }
}

/// `Σ (g² + mean² + square)`. It is infinite if a square is below `least_square`, unless that
/// parameter's state is still zeros and its gradient is 0 or at least `least_gradient`.
#[inline(always)]
fn size_lanes<T: Real, V: Step<T>>(
    zero: V,
    gradient: &[T],
    &Moments { means, squares, .. }: &Moments<&[T]>,
    [least_square, least_gradient]: [T; 2],
) -> T {
    let [size] = sweep(
        zero,
        gradient.len(),
        None,
        #[inline(always)]
        |at, _| {
            let g = at.load(gradient);
            let mut size = g * g;
            if !means.is_empty() {
                let mean = at.load(means);
                size = mean.mul_add(mean, size);
            }
            if !squares.is_empty() {
                let square = at.load(squares);
                let is_small = square.less(zero.splat(least_square));
                size = size + square;
                if V::any(is_small) {
                    let small_gradient = g.abs().only_if(g.abs().less(zero.splat(least_gradient)));
                    let traces = (square.abs() + at.get(means).unwrap_or(zero).abs() + small_gradient)
                        .only_if(is_small);
                    size = size + zero.splat(T::INFINITY).zero_if(traces.is_zero());
                }
            }
            (zero, [size])
        },
    );
    size.value()
}

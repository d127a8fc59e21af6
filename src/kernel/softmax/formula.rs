//! The mathematics of softmax, lane by lane.
//!
//! With `eⱼ = exp(xⱼ - max)`, the largest term is exactly 1 and `Σ eⱼ = 1 + excess`. Keeping the
//! *excess* apart from that 1 is what keeps a confident prediction's tiny loss and gradient
//! accurate: `log Σ eⱼ = log1p(excess)`, and `1 - p_top = excess / (1 + excess)`.

use crate::math::{exp_clamped, log1p};
use crate::operand::Real;
use crate::simd::Lanes;

/// What to subtract from a row with this maximum. A row of `-inf` has no softmax: NaN.
#[inline(always)]
pub(crate) fn shift<T: Real, V: Lanes<T>>(max: V) -> V {
    V::select(max.equal(max.splat(-T::INFINITY)), max.splat(T::NAN), max)
}

/// `x - max`, which is 0 at the maximum even if that is infinite.
#[inline(always)]
pub(crate) fn gap<T: Real, V: Lanes<T>>(x: V, max: V) -> V {
    (x - max).zero_if(x.equal(max))
}

/// `e`, and its part in the two sums that [`excess`] needs: all terms, and those below the top.
#[inline(always)]
pub(crate) fn exponential<T: Real, V: Lanes<T>>(x: V, max: V) -> (V, [V; 2]) {
    let e = exp_clamped(gap(x, max));
    (e, [e, e.zero_if(x.equal(max))])
}

/// Under 1.5 the top term is unique and the others are the excess; above, nothing cancels.
#[inline(always)]
pub(crate) fn excess<T: Real, V: Lanes<T>>([all, below]: [V; 2]) -> V {
    V::select(all.less(all.constant(1.5)), below, all - all.constant(1.0))
}

/// `mass · (max - x) / 2`: halved so that it cannot overflow, and 0 for no mass on `-inf`.
#[inline(always)]
pub(crate) fn half_cost<T: Real, V: Lanes<T>>(x: V, max: V, mass: V) -> V {
    let half = x.constant(0.5);
    x.mul_add(-half, max * half).zero_if(x.equal(max)).weighted(mass)
}

/// Labels become `kept · y + spread`.
#[derive(Clone, Copy)]
pub(super) struct Smoothing<T> {
    pub(super) amount: T,
    pub(super) kept: T,
    pub(super) spread: T,
}

impl<T: Real> Smoothing<T> {
    pub(super) const NONE: Self = Self { amount: T::ZERO, kept: T::ONE, spread: T::ZERO };

    pub(super) fn new(amount: T, classes: usize) -> Self {
        Self { amount, kept: T::ONE - amount, spread: amount / T::from_count(classes as u64) }
    }

    #[inline(always)]
    pub(super) fn apply<V: Lanes<T>>(self, y: V) -> V {
        y.mul_add(y.splat(self.kept), y.splat(self.spread))
    }

    /// The cross-entropy, from the sum of the [`half_cost`]s and that of the raw labels.
    #[inline(always)]
    pub(super) fn loss<V: Lanes<T>>(self, half_cost: V, label_sum: V, excess: V) -> V {
        let mass = label_sum.mul_add(excess.splat(self.kept), excess.splat(self.amount));
        mass.mul_add(log1p(excess), half_cost + half_cost)
    }

    /// The gradient of `factor` times that loss.
    #[inline(always)]
    pub(super) fn slope<V: Lanes<T>>(self, label_sum: V, excess: V, factor: V) -> Slope<V> {
        let share = factor / (excess + excess.constant(1.0));
        let (hard, soft) = (share * share.splat(self.kept), share * share.splat(self.amount));
        Slope { label_sum, excess, share, hard, soft, offset: -factor * factor.splat(self.spread) }
    }
}

/// `factor · (kept · (p · Σy - y) + amount · (p - 1 / classes))`.
#[derive(Clone, Copy)]
pub(super) struct Slope<V> {
    label_sum: V,
    excess: V,
    /// `factor · p / e`: all that is needed where `y` is 0, `Σy` is 1 and nothing is smoothed.
    pub(super) share: V,
    hard: V,
    soft: V,
    offset: V,
}

impl<V: Copy> Slope<V> {
    #[inline(always)]
    pub(super) fn at<T: Real>(self, e: V, y: V) -> V
    where
        V: Lanes<T>,
    {
        // At a one-hot label on the top class, e · Σy - y is exactly 0 and the excess remains.
        let unsmoothed = (-y).mul_add(self.excess, e.mul_add(self.label_sum, -y));
        unsmoothed.mul_add(self.hard, e.mul_add(self.soft, self.offset))
    }
}

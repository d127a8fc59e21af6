//! Exponentials measured from the top of their row.
//!
//! With `eⱼ = exp(xⱼ - max)`, the largest term is exactly 1 and `Σ eⱼ = 1 + excess`. Keeping the
//! *excess* apart from that 1 is what keeps a confident prediction's tiny loss and gradient
//! accurate: `log Σ eⱼ = log1p(excess)`, and `1 - p_top = excess / (1 + excess)`.

use crate::math::{exp_ordinary, exp_quick, is_ordinary, rarely};
use crate::operand::Real;
use crate::rows::{Class, Row};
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

/// From the sum of all exponentials, and that of those below the top. Under 1.5 the top term is
/// unique and the others are the excess; above, nothing cancels.
#[inline(always)]
pub(crate) fn excess<T: Real, V: Lanes<T>>(all: V, below: V) -> V {
    V::select(all.less(all.constant(1.5)), below, all - all.constant(1.0))
}

/// The maximum of a row, for its logits to be measured from.
#[derive(Clone, Copy)]
pub(crate) struct Top<V> {
    pub(crate) max: V,
    /// Only then does a [`gap`] need its mask, which a predicted branch saves all other rows.
    is_infinite: bool,
}

/// What one logit adds to the sums of its row. The compiler drops what a formula does not use.
pub(crate) struct Term<V> {
    pub(crate) e: V,
    /// `e`, but 0 at the top.
    pub(crate) below: V,
    /// What [`Top::excess`] needs besides: `e`, but 0 below the top where one lane can branch.
    pub(crate) whole: V,
    /// `mass · (max - x) / 2`: halved so that it cannot overflow, and 0 for no mass on `-inf`.
    pub(crate) half_cost: V,
}

impl<V: Copy> Top<V> {
    #[inline(always)]
    pub(crate) fn new<T: Real>(max: V) -> Self
    where
        V: Lanes<T>,
    {
        Self { max, is_infinite: V::any(max.abs().equal(max.splat(T::INFINITY))) }
    }

    /// The same for each class of the row.
    #[inline(always)]
    pub(crate) fn spread<T: Real, R: Row<T, Stat = V>>(self, row: &mut R) -> Top<R::Each> {
        row.expect_exponentials(self.max);
        Top { max: row.spread(self.max), is_infinite: self.is_infinite }
    }

    #[inline(always)]
    pub(crate) fn gap<T: Real>(self, x: V) -> V
    where
        V: Lanes<T>,
    {
        if self.is_infinite {
            rarely();
            return gap(x, self.max);
        }
        x - self.max
    }

    #[inline(always)]
    pub(crate) fn term<T: Real>(self, x: V, mass: V) -> Term<V>
    where
        V: Lanes<T>,
    {
        let (half, at_top) = (x.constant(0.5), x.equal(self.max));
        let e = match (x - self.max).as_scalar() {
            // One lane can branch, so an ordinary logit pays for no clamp and no mask.
            Some(distance) if is_ordinary(distance) => {
                let (distance, e) = (x.splat(distance), x.splat(exp_ordinary(distance)));
                return Term { e, below: e, whole: x.constant(-0.0), half_cost: distance * -half * mass };
            }
            Some(_) if V::any(at_top) => {
                rarely();
                let (e, nothing) = (x.constant(1.0), x.constant(-0.0));
                return Term { e, below: nothing, whole: e, half_cost: x.constant(0.0) * mass };
            }
            Some(distance) => {
                rarely();
                x.splat(distance.only_if(distance.is_nan()))
            }
            None => exp_quick(self.gap(x)),
        };
        let mut half_drop = x.mul_add(-half, self.max * half);
        if self.is_infinite {
            rarely();
            half_drop = half_drop.zero_if(at_top);
        }
        Term { e, below: e.zero_if(at_top), whole: e, half_cost: half_drop.weighted(mass) }
    }

    /// From the sums of [`Term::whole`] and [`Term::below`].
    #[inline(always)]
    pub(crate) fn excess<T: Real, S: Lanes<T>>(self, whole: S, below: S) -> S
    where
        V: Lanes<T>,
    {
        if self.max.as_scalar().is_some() {
            below + (whole - whole.constant(1.0))
        } else {
            excess(whole, below)
        }
    }

    #[inline(always)]
    pub(crate) fn exponential<T: Real>(self, x: V) -> V
    where
        V: Lanes<T>,
    {
        self.term(x, x).e
    }

    /// The exponential that an earlier pass has asked to keep, computed again if there was no room.
    #[inline(always)]
    pub(crate) fn kept<T: Real>(self, class: impl Class<T, V>) -> V
    where
        V: Lanes<T>,
    {
        if class.is_kept() { class.logit() } else { self.exponential(class.logit()) }
    }
}

//! What the pass over the exponentials keeps of each logit, and sums.

use crate::math::{Place, exp_quick, rarely};
use crate::operand::Real;
use crate::rows::Summed;
use crate::simd::{Lanes, Step};

/// The vector form of a [`Summed`].
pub(super) trait Terms<T: Real>: Copy {
    const SUMS: usize = 2;
    const SKIPS_OWN: bool = true;

    /// What to keep of a logit, and its two terms.
    fn of<V: Lanes<T>>(self, logit: V, max: V) -> (V, [V; 2]);
}

#[derive(Clone, Copy)]
pub(super) struct Others;

impl<T: Real> Terms<T> for Others {
    const SUMS: usize = 1;

    #[inline(always)]
    fn of<V: Lanes<T>>(self, logit: V, max: V) -> (V, [V; 2]) {
        let e = exp_quick(logit - max);
        (e, [e, e])
    }
}

#[derive(Clone, Copy)]
pub(super) struct OthersAndCost<T>(pub(super) T);

impl<T: Real> Terms<T> for OthersAndCost<T> {
    #[inline(always)]
    fn of<V: Lanes<T>>(self, logit: V, max: V) -> (V, [V; 2]) {
        let (e, half) = (exp_quick(logit - max), max.constant(0.5));
        (e, [e, logit.mul_add(-half, max * half) * max.splat(self.0)])
    }
}

#[derive(Clone, Copy)]
pub(super) struct Excess;

impl<T: Real> Terms<T> for Excess {
    const SKIPS_OWN: bool = false;

    #[inline(always)]
    fn of<V: Lanes<T>>(self, logit: V, max: V) -> (V, [V; 2]) {
        let gap = logit - max;
        let e = exp_quick(gap);
        (gap, [e, e.zero_if(logit.equal(max))])
    }
}

/// Adds the terms of a whole step. `own` counts from the start of the step.
#[inline(always)]
pub(super) fn add<T: Real, V: Step<T>, S: Terms<T>>(
    sums: &mut [V::Narrow; 2],
    mut summands: [V; 2],
    own: usize,
) {
    if S::SKIPS_OWN && own < V::LANES {
        rarely();
        let zero = summands[0].constant(0.0);
        summands[0] = Place::step(zero, 0).select_at(own, zero, summands[0]);
    }
    for k in 0..S::SUMS {
        sums[k] = sums[k] + summands[k].narrow_sum();
    }
}

/// The sums of the last `rest` classes of a row, which are at this place.
#[inline(always)]
pub(super) fn tail_sums<T: Real, V: Step<T>, S: Terms<T>>(
    tail: Place<V>,
    mut summands: [V; 2],
    own: usize,
    rest: usize,
) -> [V::Narrow; 2] {
    if S::SKIPS_OWN {
        summands[0] = tail.select_at(own, summands[0].constant(0.0), summands[0]);
    }
    [summands[0].keep_last(rest).narrow_sum(), summands[1].keep_last(rest).narrow_sum()]
}

impl<T: Real> Summed<T> {
    /// What to subtract from a row with this maximum: NaN if it has no softmax. `None` if that is infinite.
    #[inline(always)]
    pub(super) fn shift(self, top: T, wants_output: bool) -> Option<T> {
        if top.abs() != T::INFINITY {
            return Some(top);
        }
        // Unshifted, a row of `-inf` has a log-sum-exp of `-inf`.
        (top < T::ZERO && (wants_output || !matches!(self, Self::Excess))).then_some(T::NAN)
    }

    /// The class that the first sum leaves out, which may be one that no row has.
    #[inline(always)]
    pub(super) fn skipped(self, own: usize) -> usize {
        if matches!(self, Self::All) { isize::MAX.cast_unsigned() } else { own }
    }
}

//! The layout of an optimizer's state, and which states a run can reach.

use super::bits::all_below;
use super::rule::Rule;
use super::squares::plain_roots;
use crate::error::{Assured, Error, ErrorKind, Result};
use crate::math::sweep;
use crate::operand::Real;
use crate::simd::{Lanes, Step, dispatch};

/// The parts of a state, in order. Those that the rule lacks are empty.
pub(super) struct Moments<S> {
    pub(super) means: S,
    pub(super) squares: S,
    /// Adam's `1 - β₁ᵗ` and `1 - β₂ᵗ`.
    pub(super) corrections: S,
}

impl<T: Real> Rule<T> {
    /// How many means and how many squares there are for `n` parameters.
    const fn counts(&self, n: usize) -> (usize, usize) {
        match self {
            Self::Sgd => (0, 0),
            Self::Momentum { .. } => (n, 0),
            Self::Adagrad { .. } => (0, n),
            Self::Adam { .. } => (n, n),
        }
    }

    pub(super) fn split<'a>(&self, state: &'a [T], n: usize) -> Moments<&'a [T]> {
        let (means, rest) = state.split_at_checked(self.counts(n).0).assured();
        let (squares, corrections) = rest.split_at_checked(self.counts(n).1).assured();
        debug_assert_eq!((means.len(), squares.len()), self.counts(n));
        Moments { means, squares, corrections }
    }

    pub(super) fn split_mut<'a>(&self, state: &'a mut [T], n: usize) -> Moments<&'a mut [T]> {
        let (means, rest) = state.split_at_mut_checked(self.counts(n).0).assured();
        let (squares, corrections) = rest.split_at_mut_checked(self.counts(n).1).assured();
        debug_assert_eq!((means.len(), squares.len()), self.counts(n));
        Moments { means, squares, corrections }
    }
}

/// These refuse a state that no steps from zeros lead to, whatever their options and gradients.
impl<T: Real> Moments<&[T]> {
    #[inline(never)]
    pub(super) fn check_pairs(&self, operand: &'static str) -> Result<()> {
        let &Self { means, squares, .. } = self;
        let len = means.len().max(squares.len());
        // Without vectors the plain search is as fast, and is less code.
        if cfg!(simd) && dispatch!(T, len, all_reachable(means, squares, len)) {
            return Ok(());
        }
        for index in 0..len {
            let mean = means.get(index).copied().unwrap_or(T::ZERO);
            let square = squares.get(index).copied().unwrap_or(T::ONE);
            if flaw(mean, square) != T::ZERO {
                let (index, value) =
                    if mean.is_finite() { (means.len() + index, square) } else { (index, mean) };
                return Err(unreachable(operand, index, value));
            }
        }
        Ok(())
    }

    /// Whether this is Adam's state before its first step.
    #[inline(never)]
    pub(super) fn is_fresh(&self) -> bool {
        let is_zero = |values: &[T]| match size_of::<T>() {
            4 => all_below(values, f32::from_bits(1)),
            _ => values.iter().all(|&value| value == T::ZERO),
        };
        !self.corrections.is_empty()
            && is_zero(self.corrections)
            && is_zero(self.squares)
            && is_zero(self.means)
    }

    /// The corrections come last, so a torn first save leaves moments without them.
    #[inline(never)]
    pub(super) fn check_corrections(&self, operand: &'static str) -> Result<()> {
        let is_reachable = |value: T| value >= T::from(0.5) / T::INTEGERS && value <= T::ONE;
        match self.corrections.iter().enumerate().find(|&(_, &value)| !is_reachable(value)) {
            Some((index, &value)) if !self.is_fresh() => {
                Err(unreachable(operand, self.means.len() + self.squares.len() + index, value))
            }
            _ => Ok(()),
        }
    }
}

fn unreachable<T: Real>(operand: &'static str, index: usize, value: T) -> Error {
    let needs = "a value that steps from a state of zeros can reach";
    Error::value(ErrorKind::Unsupported, operand, value, Some(index), needs)
}

/// Zero for a pair that can be reached, and otherwise positive or NaN.
#[inline(always)]
fn flaw<T: Real, V: Lanes<T>>(mean: V, square: V) -> V {
    let zero = mean.constant(0.0);
    let nan_unless_finite = mean.mul_add(zero, square * zero);
    if !V::any(square.less_equal(zero)) {
        return nan_unless_finite;
    }
    // A root is stored only outside the plain range, and a gradient leaves a square with its mean.
    let ([low, high], root) = (plain_roots::<T>(), -square);
    let within = root.at_least(mean.splat(low)).at_most(mean.splat(high));
    nan_unless_finite + within.only_if(within.equal(root)) + mean.abs().only_if(square.is_zero())
}

#[inline(always)]
fn all_reachable<T: Real, V: Step<T>>(zero: V, means: &[T], squares: &[T], len: usize) -> bool {
    let [flaws] = sweep(
        zero,
        len,
        None,
        #[inline(always)]
        |at, _| {
            let square = if squares.is_empty() { zero.constant(1.0) } else { at.load(squares) };
            (zero, [flaw(at.get(means).unwrap_or(zero), square)])
        },
    );
    flaws.value() == T::ZERO
}

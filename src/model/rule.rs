//! The arithmetic of each optimizer.

use crate::math::{spans, sweep};
use crate::operand::Real;
use crate::simd::{Lanes, Step, dispatch};

/// Parameters per round of sweeps: few enough that each sweep finds the last one's in the cache.
const SPAN: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub(super) enum Rule<T> {
    Sgd,
    Momentum { momentum: T, nesterov: bool },
    Adagrad { initial: T },
    Adam { betas: [T; 2], epsilon: T },
}

/// One checked update.
pub(super) struct Update<'a, T> {
    pub(super) rule: Rule<T>,
    pub(super) rate: T,
    /// What clipping multiplies the gradient by.
    pub(super) factor: T,
    pub(super) bounds: [T; 2],
    pub(super) gradient: &'a [T],
}

impl<T: Real> Update<'_, T> {
    #[inline(never)]
    pub(super) fn apply(&mut self, parameters: &mut [T], state: &mut [T]) {
        let (first, rest) = state.split_at_mut_checked(parameters.len()).unwrap_or_default();
        let (second, corrections) = rest.split_at_mut_checked(parameters.len()).unwrap_or_default();
        if let (Rule::Adam { betas: [beta1, beta2], .. }, [mean, square]) = (self.rule, corrections) {
            (*mean, *square) = (next_correction(*mean, beta1), next_correction(*square, beta2));
            self.rate = self.rate * square.sqrt() / *mean;
        }
        dispatch!(T, parameters.len(), apply_lanes(self, parameters, first, second));
    }
}

/// `1 - βᵗ` from `1 - βᵗ⁻¹`. Unlike the power itself, it starts at 0 and keeps its relative
/// accuracy in the first steps. Rounding would stall it just short of 1.
fn next_correction<T: Real>(correction: T, beta: T) -> T {
    let next = correction + (T::ONE - beta) * (T::ONE - correction);
    if next > correction { next } else { T::ONE }
}

/// Averages stop decaying here. Under a gradient of 0, as a dead unit has, they would otherwise
/// become subnormal and stay so, and many CPUs take a hundred cycles over each such number.
#[inline(always)]
fn negligible<T: Real, V: Lanes<T>>(any: V) -> V {
    any.splat(T::MIN_POSITIVE * T::INTEGERS)
}

#[inline(always)]
fn apply_lanes<T: Real, V: Step<T>>(
    zero: V,
    update: &Update<'_, T>,
    parameters: &mut [T],
    first: &mut [T],
    second: &mut [T],
) {
    let &Update { rule, rate, factor, bounds: [low, high], gradient } = update;
    for range in spans(0..parameters.len(), SPAN) {
        let gradient = gradient.get(range.clone()).unwrap_or_default();
        let first = first.get_mut(range.clone()).unwrap_or_default();
        let second = second.get_mut(range.clone()).unwrap_or_default();
        let parameters = parameters.get_mut(range).unwrap_or_default();

        // Each state is `decay · state + gain · g`, or the same with `g²`.
        let (means, squares) = match rule {
            Rule::Sgd => (None, None),
            Rule::Momentum { momentum, .. } => (Some((momentum, T::ONE)), None),
            Rule::Adagrad { .. } => (None, Some((&mut *first, T::ONE, T::ONE))),
            Rule::Adam { betas: [beta1, beta2], .. } => {
                (Some((beta1, T::ONE - beta1)), Some((&mut *second, beta2, T::ONE - beta2)))
            }
        };
        if let Some((squares, decay, gain)) = squares {
            sweep(
                zero,
                squares.len(),
                squares,
                #[inline(always)]
                |at, old| {
                    let g = at.load(gradient) * zero.splat(factor);
                    let square = at.load(old).mul_add(zero.splat(decay), g * zero.splat(gain) * g);
                    // An infinite square would freeze its parameter for good.
                    (square.at_least(negligible(zero)).at_most(zero.splat(T::MAX)), [])
                },
            );
        }
        if let Some((decay, gain)) = means {
            sweep(
                zero,
                first.len(),
                first,
                #[inline(always)]
                |at, old| {
                    let mean = at
                        .load(old)
                        .mul_add(zero.splat(decay), at.load(gradient) * zero.splat(factor * gain));
                    (mean.zero_if(mean.abs().less(negligible(zero))), [])
                },
            );
        }
        sweep(
            zero,
            parameters.len(),
            parameters,
            #[inline(always)]
            |at, old| {
                let (g, first) = (at.load(gradient) * zero.splat(factor), at.load(first));
                let direction = match rule {
                    Rule::Sgd => g,
                    Rule::Momentum { nesterov: false, .. } => first,
                    Rule::Momentum { momentum, .. } => first.mul_add(zero.splat(momentum), g),
                    Rule::Adagrad { initial } => g / (first + zero.splat(initial)).sqrt(),
                    Rule::Adam { epsilon, .. } => first / (at.load(second).sqrt() + zero.splat(epsilon)),
                };
                let moved = direction.mul_add(zero.splat(-rate), at.load(old));
                (moved.at_least(zero.splat(low)).at_most(zero.splat(high)), [])
            },
        );
    }
}

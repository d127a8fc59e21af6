//! The arithmetic of each optimizer.

use super::clip::Factor;
use super::moments::Moments;
use super::squares::{Squares, plain_root, plain_roots, root_of_any, root_with};
use crate::math::{Output, Place};
use crate::operand::Real;
use crate::simd::{Lanes, Step, dispatch};

#[derive(Clone, Copy, Debug)]
pub(super) enum Rule<T> {
    Sgd,
    Momentum { momentum: T, nesterov: bool },
    Adagrad { initial: T },
    Adam { betas: [T; 2], epsilon: T },
}

impl<T: Real> Rule<T> {
    /// How the rule sums squares, if it does.
    #[inline(always)]
    pub(super) fn squares(self) -> Option<Squares<T>> {
        let (least_root, unnoticed) = (plain_roots::<T>()[0], T::INTEGERS + T::INTEGERS);
        let (decay, gain, small_is_negligible) = match self {
            Self::Sgd | Self::Momentum { .. } => return None,
            Self::Adagrad { initial } => (T::ONE, T::ONE, initial >= least_root * least_root * unnoticed),
            Self::Adam { betas: [_, beta2], epsilon } => {
                (beta2, T::ONE - beta2, epsilon >= least_root * unnoticed)
            }
        };
        Some(Squares { decay, gain, small_is_negligible })
    }
}

/// One update, with checked options and lengths.
pub(super) struct Update<'a, T> {
    pub(super) rule: Rule<T>,
    pub(super) rate: T,
    pub(super) clipping: Factor<T>,
    pub(super) bounds: [T; 2],
    pub(super) gradient: &'a [T],
}

impl<T: Real> Update<'_, T> {
    #[inline(never)]
    pub(super) fn apply(&mut self, parameters: &mut [T], state: &mut [T], is_ordinary: bool) {
        debug_assert_eq!(parameters.len(), self.gradient.len());
        let Moments { means, squares, corrections } = self.rule.split_mut(state, parameters.len());
        if let (Rule::Adam { betas: [beta1, beta2], .. }, [mean, square]) = (self.rule, corrections) {
            (*mean, *square) = (next_correction(*mean, beta1), next_correction(*square, beta2));
            self.rate = finite(self.rate * square.sqrt() / *mean);
        }
        let (len, slices) = (parameters.len(), [parameters, means, squares]);
        if is_ordinary {
            dispatch!(T, len, ordinary_lanes(self, slices));
        } else {
            dispatch!(T, len, registers = 2, careful_lanes(self, slices));
        }
    }
}

/// `1 - βᵗ` from `1 - βᵗ⁻¹`. Unlike the power itself, it starts at 0 and keeps its relative
/// accuracy in the first steps. Rounding would stall it just short of 1.
pub(super) fn next_correction<T: Real>(correction: T, beta: T) -> T {
    let next = correction + (T::ONE - beta) * (T::ONE - correction);
    if next > correction { next } else { T::ONE }
}

#[inline(always)]
fn ordinary_lanes<T: Real, V: Step<T>>(zero: V, update: &Update<'_, T>, slices: [&mut [T]; 3]) {
    if const { V::LANES == 1 } {
        return apply_scalar(update, slices);
    }
    apply_lanes::<T, V, false>(zero, update, slices);
}

/// An ordinary update without vectors, with the bits of [`advance`]. A choice costs as much as an
/// operation there, so each rule has a loop, and the bounds have one that is usually left out.
#[inline(always)]
fn apply_scalar<T: Real>(update: &Update<'_, T>, [parameters, means, squares]: [&mut [T]; 3]) {
    let &Update { rule, rate, clipping, bounds: [low, high], gradient } = update;
    let factor = clipping.single().unwrap_or(T::ONE);
    let pairs = parameters.iter_mut().zip(gradient);
    match (rule, rule.squares()) {
        (Rule::Momentum { momentum, nesterov }, _) => {
            for ((parameter, &g), mean) in pairs.zip(means) {
                let g = g * factor;
                *mean = settled::<T, T, false>(*mean * momentum + g);
                *parameter = *parameter - rate * if nesterov { *mean * momentum + g } else { *mean };
            }
        }
        (Rule::Adagrad { initial }, Some(sums)) => {
            let initial = initial.at_least(T::MIN_POSITIVE);
            for ((parameter, &g), square) in pairs.zip(squares) {
                let g = g * factor;
                *square = sums.next_plain(*square, g);
                *parameter = *parameter - rate * (g / plain_root(*square + initial));
            }
        }
        (Rule::Adam { betas: [beta1, _], epsilon }, Some(sums)) => {
            let (gain, epsilon) = (T::ONE - beta1, epsilon.at_least(T::MIN_POSITIVE));
            for (((parameter, &g), mean), square) in pairs.zip(means).zip(squares) {
                let g = g * factor;
                let next = [settled::<T, T, false>(*mean * beta1 + g * gain), sums.next_plain(*square, g)];
                [*mean, *square] = next;
                *parameter = *parameter - rate * (next[0] / (plain_root(next[1]) + epsilon));
            }
        }
        // Without an FPU, multiplying by 1 would be a third of this loop.
        _ if factor == T::ONE => pairs.for_each(|(parameter, &g)| *parameter = *parameter - rate * g),
        _ => pairs.for_each(|(parameter, &g)| *parameter = *parameter - rate * (g * factor)),
    }
    if low > -T::INFINITY || high < T::INFINITY {
        parameters.iter_mut().for_each(|parameter| *parameter = parameter.at_least(low).at_most(high));
    }
}

#[inline(always)]
fn careful_lanes<T: Real, V: Step<T>>(zero: V, update: &Update<'_, T>, slices: [&mut [T]; 3]) {
    apply_lanes::<T, V, true>(zero, update, slices);
}

/// One pass over parameters, means and squares, so that each is loaded once. It is not a `sweep`,
/// which changes only one slice in place.
#[inline(always)]
fn apply_lanes<T: Real, V: Step<T>, const CAREFUL: bool>(
    zero: V,
    update: &Update<'_, T>,
    mut slices: [&mut [T]; 3],
) {
    let (update, sums, len) = (Update { ..*update }, update.rule.squares(), update.gradient.len());
    // The tail overlaps its neighbour, so it is computed first and stored last.
    let (tail_at, has_tail) = (Place::tail(zero, len), len % V::LANES > 0);
    let tail = if has_tail { advance::<T, V, CAREFUL>(&update, sums, tail_at, &slices) } else { [zero; 3] };
    for index in 0..len / V::LANES {
        let at = Place::step(zero, index);
        let values = advance::<T, V, CAREFUL>(&update, sums, at, &slices);
        store(at, values, &mut slices);
    }
    if has_tail {
        store(tail_at, tail, &mut slices);
    }
}

#[inline(always)]
fn store<T: Real, V: Step<T>>(
    at: Place<V>,
    values: [V; 3],
    [parameters, means, squares]: &mut [&mut [T]; 3],
) {
    at.store(parameters, values[0]);
    // A rule that keeps no means, or no squares, has none to store.
    at.output(&mut Output::new(Some(means)), values[1]);
    at.output(&mut Output::new(Some(squares)), values[2]);
}

/// The next parameters, means and squares at one position. Unless `CAREFUL`, the update is ordinary.
#[inline(always)]
fn advance<T: Real, V: Step<T>, const CAREFUL: bool>(
    &Update { rule, rate, clipping, bounds: [low, high], gradient }: &Update<'_, T>,
    sums: Option<Squares<T>>,
    at: Place<V>,
    [parameters, means, squares]: &[&mut [T]; 3],
) -> [V; 3] {
    let g = at.load(gradient);
    let g = if CAREFUL { clipping.times(g) } else { g * g.splat(clipping.single().unwrap_or(T::ONE)) };
    let square = match sums {
        Some(sums) if CAREFUL => sums.next(at.load(squares), g),
        Some(sums) => sums.next_plain(at.load(squares), g),
        None => g,
    };
    // An ordinary root is 0 only under a numerator of 0, so the least addend makes that step 0.
    let (direction, mean) = match rule {
        Rule::Sgd => (g, g),
        Rule::Momentum { momentum, nesterov } => {
            let mean = settled::<T, V, CAREFUL>(at.load(means).mul_add(g.splat(momentum), g));
            (if nesterov { mean.mul_add(g.splat(momentum), g) } else { mean }, mean)
        }
        Rule::Adagrad { initial } if CAREFUL => (quotient(g, root_with(square, initial)), g),
        Rule::Adagrad { initial } => (g / (square + g.splat(initial.at_least(T::MIN_POSITIVE))).sqrt(), g),
        Rule::Adam { betas: [beta1, _], epsilon } => {
            let mean = at.load(means).mul_add(g.splat(beta1), g * g.splat(T::ONE - beta1));
            let mean = settled::<T, V, CAREFUL>(mean);
            if CAREFUL {
                (quotient(mean, root_of_any(square) + g.splat(epsilon)), mean)
            } else {
                (mean / (square.sqrt() + g.splat(epsilon.at_least(T::MIN_POSITIVE))), mean)
            }
        }
    };
    let direction = if CAREFUL { finite(direction) } else { direction };
    let moved = direction.mul_add(g.splat(-rate), at.load(parameters));
    [moved.at_least(g.splat(low)).at_most(g.splat(high)), mean, square]
}

/// 0 where the root has run out of range, as after nothing but zeros under an `ε` of 0.
#[inline(always)]
fn quotient<T: Real, V: Lanes<T>>(above: V, root: V) -> V {
    (above / root).zero_if(root.less_equal(root.splat(T::MIN_POSITIVE)))
}

/// A mean as it is stored. Under a gradient of 0, as a dead unit has, it would otherwise become
/// subnormal and stay so, and many CPUs take a hundred cycles over each such number.
#[inline(always)]
fn settled<T: Real, V: Lanes<T>, const CAREFUL: bool>(mean: V) -> V {
    let mean = if CAREFUL { finite(mean) } else { mean };
    mean.zero_if(mean.abs().less(mean.splat(T::MIN_POSITIVE)))
}

/// An infinity would never decay, and would give NaN at a learning rate of 0.
#[inline(always)]
fn finite<T: Real, V: Lanes<T>>(value: V) -> V {
    value.at_least(value.splat(-T::MAX)).at_most(value.splat(T::MAX))
}

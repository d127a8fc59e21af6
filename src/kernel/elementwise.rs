//! The fused loop of every elementwise loss: formula, mask, gradient and sum in one pass.

use crate::error::{Error, ErrorKind, Result};
use crate::math::{At, Operand, Total, sweep};
use crate::operand::{Grad, Real};
use crate::simd::{Cache, Lanes, Step, dispatch};

/// The mathematics of an elementwise loss, and nothing else.
pub(crate) trait Formula<T: Real>: Copy + Sync {
    /// Whether labels outside [0, 1] are an error.
    const BINARY_LABELS: bool = false;

    /// Whether the formula is slow enough that fetching ahead pays for its instructions.
    const PREFETCH: bool = Self::BINARY_LABELS;

    /// The first half of a long formula, which then gets the result as `extra`. It runs one step
    /// ahead of the second half, since a CPU does not look far enough to overlap whole steps.
    #[inline(always)]
    fn begin<V: Lanes<T>>(self, _x: V) -> Option<V> {
        None
    }

    /// The loss of prediction `x` for label `y`, and its derivative in `x`. `extra` is a third
    /// operand for the losses that have one. Must be `#[inline(always)]`.
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, extra: V) -> (V, V);
}

/// The input is the loss.
#[derive(Clone, Copy)]
pub(crate) struct Identity;

impl<T: Real> Formula<T> for Identity {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, _: V, _: V) -> (V, V) {
        (x, x.constant(1.0))
    }
}

/// The operands of `len` elements.
#[derive(Clone, Copy)]
pub(crate) struct Elements<'a, T> {
    pub(crate) len: usize,
    /// Empty to read them from the gradient buffer, in place.
    pub(crate) logits: &'a [T],
    pub(crate) labels: Operand<'a, T>,
    pub(crate) extra: Operand<'a, T>,
    pub(crate) weights: Operand<'a, T>,
}

impl<'a, T: Real> Elements<'a, T> {
    #[inline(always)]
    pub(crate) fn new(logits: &'a [T], labels: Operand<'a, T>, weights: Operand<'a, T>) -> Self {
        Self { len: logits.len(), logits, labels, extra: Operand::all(T::ONE), weights }
    }
}

/// `Σ w·l`, which may overflow. Writes each `w·l` to `losses` and its derivative to `grad`,
/// unless they are empty.
#[inline(never)]
pub(crate) fn weighted_terms<T: Real>(
    formula: impl Formula<T>,
    elements: &Elements<'_, T>,
    losses: &mut [T],
    grad: Grad<'_, T>,
) -> Total<T> {
    dispatch!(T, elements.len, registers = 4, weighted_terms_lanes(formula, *elements, losses, grad))
}

#[inline(always)]
fn weighted_terms_lanes<T: Real, V: Step<T>, F: Formula<T>>(
    zero: V,
    formula: F,
    Elements { len, logits, labels, extra, weights }: Elements<'_, T>,
    losses: &mut [T],
    Grad { out, scale, accumulate }: Grad<'_, T>,
) -> Total<T> {
    // A slot for this step and one for the next. Kept in a register, the first half would be moved
    // back down to its use by the compiler.
    let mut begun = [formula.begin(At::new(zero, 0, V::LANES).load_either(logits, out)).unwrap_or(zero); 2];
    let mut turn = 0;
    let [total] = sweep(
        zero,
        len,
        out,
        #[inline(always)]
        |at, old| {
            let following = at.following().filter(|_| V::LANES > 1);
            let extra = match formula.begin(following.unwrap_or(at).load_either(logits, old)) {
                Some(next) if following.is_some() => {
                    turn += 1;
                    begun[turn % 2] = next;
                    begun[(turn + 1) % 2]
                }
                Some(own) => own,
                None => at.read(extra),
            };
            let (loss, slope) = formula.evaluate(at.load_either(logits, old), at.read(labels), extra);
            let weight = at.read(weights);
            if F::PREFETCH {
                for stream in [logits, labels.values(), weights.values(), old] {
                    at.prefetch(stream, 256, Cache::Second);
                }
            }
            let term = loss.weighted(weight);
            at.store(losses, term);
            let gradient = (slope * (weight * zero.splat(scale))).zero_if(weight.is_zero());
            (Grad::combine(accumulate, at, old, gradient), [term])
        },
    );
    total
}

/// Refuses a label outside [0, 1], NaN included, unless its weight is zero. `start` is the index
/// of the first of these `len` labels.
pub(crate) fn check_unit_labels<T: Real>(
    start: usize,
    len: usize,
    labels: Operand<'_, T>,
    weights: Operand<'_, T>,
) -> Result<()> {
    let in_range = |label: T| label >= T::ZERO && label <= T::ONE;
    let values = labels.values();
    // Without vectors the plain search is as fast, and is less code.
    if cfg!(simd)
        && in_range(labels.get(0))
        && dispatch!(T, values.len(), registers = 4, all_unit_or_absent(values, weights))
    {
        return Ok(());
    }
    for index in 0..len {
        let label = labels.get(index);
        if !in_range(label) && !weights.get(index).is_zero() {
            let index = Some(start + index);
            return Err(Error::value(ErrorKind::Label, "labels", label, index, "a value in [0, 1]"));
        }
    }
    Ok(())
}

#[inline(always)]
fn all_unit_or_absent<T: Real, V: Step<T>>(zero: V, labels: &[T], weights: Operand<'_, T>) -> bool {
    // The first round leaves the weights in memory; they matter only if a label is out of range.
    for weights in [Operand::all(T::ONE), weights] {
        let mut strays = zero;
        sweep(
            zero,
            labels.len(),
            &mut [],
            #[inline(always)]
            |at, _| {
                let label = at.load(labels);
                // Negative or NaN outside [0, 1], and 0 inside.
                let distance = (label * (zero.constant(1.0) - label)).at_most(zero);
                strays = strays + distance.zero_if(at.read(weights).is_zero());
                (zero, [])
            },
        );
        if strays.sum_lanes() == T::ZERO {
            return true;
        }
    }
    false
}

//! The fused loop of every elementwise loss: formula, mask, gradient and sum in one pass.

use crate::error::{Error, ErrorKind, Result};
use crate::math::{Float, Input, Output, Total, Values, sweep};
use crate::operand::{Real, Sink, precompiled};
use crate::simd::{Cache, Lanes, Step, dispatch, vectorized};

/// The mathematics of an elementwise loss, and nothing else.
pub(crate) trait Formula<T: Real>: Copy + Sync {
    /// Whether labels outside [0, 1] are an error.
    const BINARY_LABELS: bool = false;

    /// Whether the formula is slow enough that fetching ahead pays for its instructions.
    const PREFETCH: bool = Self::BINARY_LABELS;

    /// The loss of prediction `x` for label `y`, and its derivative in `x`. `extra` is a third
    /// operand for the losses that have one. Must be `#[inline(always)]`.
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, extra: V) -> (V, V);

    /// What [`weighted_terms`] runs. A formula may have a faster loop of its own.
    #[inline(always)]
    fn run(
        self,
        elements: &Elements<'_, T>,
        losses: Option<&mut [T]>,
        grad: Option<Sink<'_, T>>,
    ) -> Total<T> {
        dispatch!(T, elements.len, registers = 4, weighted_terms_lanes(self, *elements, losses, grad))
    }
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
    pub(crate) logits: Input<'a, T>,
    pub(crate) labels: Values<'a, T>,
    pub(crate) extra: Values<'a, T>,
    pub(crate) weights: Values<'a, T>,
}

impl<'a, T: Real> Elements<'a, T> {
    #[inline(always)]
    pub(crate) fn new(logits: &'a [T], labels: Values<'a, T>, weights: Values<'a, T>) -> Self {
        Self { len: logits.len(), logits: Input::apart(logits), labels, extra: Values::ONE, weights }
    }
}

/// `Σ w·l`, which may overflow. Writes each `w·l` to `losses` and its derivative to `grad`.
#[inline(never)]
pub(crate) fn weighted_terms<T: Real>(
    formula: impl Formula<T>,
    elements: &Elements<'_, T>,
    losses: Option<&mut [T]>,
    grad: Option<Sink<'_, T>>,
) -> Total<T> {
    formula.run(elements, losses, grad)
}

#[inline(always)]
pub(super) fn weighted_terms_lanes<T: Real, V: Step<T>, F: Formula<T>>(
    zero: V,
    formula: F,
    Elements { len, logits, labels, extra, weights }: Elements<'_, T>,
    losses: Option<&mut [T]>,
    grad: Option<Sink<'_, T>>,
) -> Total<T> {
    let (scale, accumulate) = grad.as_ref().map_or((T::ONE, false), |grad| (grad.scale, grad.accumulate));
    let (out, mut losses) = (grad.map(|grad| grad.out), Output::new(losses));
    let [total] = sweep(
        zero,
        len,
        out,
        #[inline(always)]
        |at, old| {
            let x = at.input(logits, old);
            let (loss, slope) = formula.evaluate(x, at.read(labels), at.read(extra));
            let weight = at.read(weights);
            if F::PREFETCH {
                for stream in [logits.or(old), labels.stored(), weights.stored(), old] {
                    at.prefetch(stream, 256, Cache::Second);
                }
            }
            let term = loss.weighted(weight);
            at.output(&mut losses, term);
            let gradient = (slope * (weight * zero.splat(scale))).zero_if(weight.is_zero());
            (Sink::combine(accumulate, at, old, gradient), [term])
        },
    );
    total
}

/// Refuses a label outside [0, 1], NaN included, unless its weight is zero. `start` is the index
/// of the first of these `len` labels.
pub(crate) fn check_unit_labels<T: Real>(
    start: usize,
    len: usize,
    labels: Values<'_, T>,
    weights: Values<'_, T>,
) -> Result<()> {
    let in_range = |label: T| label >= T::ZERO && label <= T::ONE;
    let values = labels.stored();
    // Without vectors the plain search is as fast, and is less code.
    if cfg!(simd) && in_range(labels.get(0)) && all_unit_or_absent(values, weights) {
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

precompiled!(fn all_unit_or_absent(labels: &[T], weights: Values<'_, T>) -> bool = |labels: &[T], weights| {
    // The weights stay in memory unless a label is out of range, or -0.
    vectorized(labels.len(), #[inline(always)] || Float::all_from_zero_to_one(labels))
        || dispatch!(T, labels.len(), registers = 2, survey_labels(labels, weights))
});

#[inline(always)]
fn survey_labels<T: Real, V: Step<T>>(zero: V, labels: &[T], weights: Values<'_, T>) -> bool {
    let mut strays = zero;
    sweep(
        zero,
        labels.len(),
        None,
        #[inline(always)]
        |at, _| {
            let label = at.load(labels);
            // Negative or NaN outside [0, 1], and 0 inside.
            let distance = (label * (zero.constant(1.0) - label)).at_most(zero);
            strays = strays + distance.zero_if(at.read(weights).is_zero());
            (zero, [])
        },
    );
    strays.sum_lanes() == T::ZERO
}

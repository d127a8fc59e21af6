//! Sigmoid cross-entropy.

use super::elementwise::{Elements, Formula, check_unit_labels, weighted_terms};
use super::logistic::PlainLogistic;
use crate::error::{Error, Result};
use crate::math::{Input, Values, exp_nonpositive, log1p_unit};
use crate::operand::{Grad, Real, Sink, precompiled};
use crate::simd::Lanes;

/// `positive · softplus(-x) + negative · softplus(x)`, where `positive` is the smoothed label
/// times the extra operand and `negative` is its smoothed complement.
#[derive(Clone, Copy)]
pub(crate) struct Logistic<T> {
    pub(crate) smoothing: T,
}

impl<T: Real> Formula<T> for Logistic<T> {
    const BINARY_LABELS: bool = true;

    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, y: V, positive_weight: V) -> (V, V) {
        let one = x.constant(1.0);
        let (kept, spread) = (x.splat(T::ONE - self.smoothing), x.splat(self.smoothing * T::from(0.5)));
        let positive = y.mul_add(kept, spread) * positive_weight;
        let negative = (one - y).mul_add(kept, spread);

        // Seen from the logit's side nothing cancels: the label mass against it pays |x|, and all
        // mass pays log(1 + e^-|x|).
        let below = x.less(x.constant(0.0));
        let (against, with) = (V::select(below, positive, negative), V::select(below, negative, positive));
        let small = exp_nonpositive(-x.abs());
        let loss = (positive + negative).mul_add(log1p_unit(small), x.abs().weighted(against));
        let slope = (-with).mul_add(small, against) / (one + small);
        (loss, V::select(below, -slope, slope))
    }
}

/// The summed loss of yes-or-no decisions, from their logits.
///
/// `Σ wᵢ · (yᵢ · softplus(-xᵢ) + (1 - yᵢ) · softplus(xᵢ))` for logits `x`, labels `y` and weights `w` of one
/// length. Without weights each is 1. A zero weight leaves its element out.
///
/// # Errors
/// If the lengths differ, or a label that counts is outside [0, 1].
///
/// ```
/// let loss = losskit::kernel::sigmoid_cross_entropy(&[0.0, 200.0], &[1.0, 1.0], None)?;
/// assert!((loss - std::f32::consts::LN_2).abs() < 1e-6);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "binary_cross_entropy_with_logits")]
pub fn sigmoid_cross_entropy<T: Real>(logits: &[T], labels: &[T], weights: Option<&[T]>) -> Result<T> {
    run(logits.len(), Input::apart(logits), labels, weights, None)
}

/// For training: computes [`sigmoid_cross_entropy`] and, in the same pass, its gradient
/// `wᵢ · (sigmoid(xᵢ) - yᵢ)`.
///
/// # Errors
/// If the lengths differ, or a label that counts is outside [0, 1].
///
/// ```
/// use losskit::{Grad, kernel::sigmoid_cross_entropy_fused};
/// let mut grad = [0.0; 2];
/// sigmoid_cross_entropy_fused(&[0.0, 0.0], &[1.0, 0.0], Some(&[1.0, 3.0]), Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [-0.5, 1.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn sigmoid_cross_entropy_fused<T: Real>(
    logits: &[T],
    labels: &[T],
    weights: Option<&[T]>,
    grad: Grad<'_, T>,
) -> Result<T> {
    let out = grad.into_sink("grad", logits.len())?;
    run(logits.len(), Input::apart(logits), labels, weights, Some(out))
}

/// Trains without a second buffer: as [`sigmoid_cross_entropy_fused`], but the gradient replaces the logits.
///
/// # Errors
/// If the lengths differ, or a label that counts is outside [0, 1].
///
/// ```
/// let mut logits = [0.0, 0.0];
/// losskit::kernel::sigmoid_cross_entropy_in_place(&mut logits, &[1.0, 0.0], None)?;
/// assert_eq!(logits, [-0.5, 0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn sigmoid_cross_entropy_in_place<T: Real>(
    logits: &mut [T],
    labels: &[T],
    weights: Option<&[T]>,
) -> Result<T> {
    run(logits.len(), Input::IN_PLACE, labels, weights, Some(Sink::overwrite(logits)))
}

precompiled!(
    fn run(len: usize, logits: Input<'_, T>, labels: &[T], weights: Option<&[T]>, grad: Option<Sink<'_, T>>) -> Result<T> = check_and_sum
);

fn check_and_sum<T: Real>(
    len: usize,
    logits: Input<'_, T>,
    labels: &[T],
    weights: Option<&[T]>,
    grad: Option<Sink<'_, T>>,
) -> Result<T> {
    Error::check_length("labels", labels.len(), len)?;
    Error::check_length("weights", weights.map_or(len, <[T]>::len), len)?;
    let (labels, weights) = (Values::each(labels), weights.map_or(Values::all(T::ONE), Values::each));
    check_unit_labels(0, len, labels, weights)?;
    let elements = Elements { len, logits, labels, extra: Values::ONE, weights };
    Ok(weighted_terms(PlainLogistic, &elements, None, grad).value())
}

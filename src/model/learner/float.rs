//! The fused step in floats.
//!
//! The plain loop goes along each row of weights, and so converts every int8 feature once for each
//! class. These loops convert four features, keep them in registers, and go down the rows.

use super::layer::{Layer, Quantization};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::sparse_softmax_cross_entropy_in_place;
use crate::operand::{ClassId, Real, check_option};
use crate::product::{rows, rows_mut};

/// A classifier's last layer that learns from one example at a time, with no gradient buffer.
///
/// It borrows weights in the layout of [`Linear`](crate::model::Linear), `[outputs, inputs]`, and
/// holds nothing else that changes, so it can be made anew for each call. Without an FPU,
/// [`IntegerLearner`](super::IntegerLearner) is 13 to 19 times as fast.
///
/// ```
/// use losskit::model::Learner;
/// let (mut weights, mut bias, mut logits) = ([0.0_f32; 3 * 2], [0.0; 3], [0.0; 3]);
/// let mut learner = Learner::new(&mut weights, &mut bias)?.int8_features(0.05, -128)?;
/// for _ in 0..20 {
///     learner.step_int8(&[-100, -128], 2, 0.1, &mut logits)?;
/// }
/// learner.forward_int8(&[-100, -128], &mut logits)?;
/// assert!(logits[2] > logits[0] + 2.0);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Debug)]
pub struct Learner<'a, T> {
    pub(super) layer: Layer<'a, T>,
    features: Option<Quantization>,
}

impl<'a, T: Real> Learner<'a, T> {
    /// A layer with a class for each element of `bias`, and a row of `weights` for each class.
    ///
    /// # Errors
    /// If either is empty, or the weights do not make such rows.
    #[inline]
    pub fn new(weights: &'a mut [T], bias: &'a mut [T]) -> Result<Self> {
        Ok(Self { layer: Layer::new(weights, bias)?, features: None })
    }

    /// Says that an int8 feature `q` stands for `scale · (q - zero_point)`. Every method that ends
    /// in `_int8` needs this.
    ///
    /// # Errors
    /// Unless `scale` is a positive, normal number.
    #[inline]
    pub fn int8_features(self, scale: f32, zero_point: i8) -> Result<Self> {
        Ok(Self { features: Some(Quantization::new(scale, zero_point)?), ..self })
    }

    /// One step of gradient descent on the softmax cross-entropy of one example. Returns the loss
    /// before the step. `scratch` has a number for each class, and even a refused call may write it.
    ///
    /// ```
    /// let (mut weights, mut bias) = ([0.0; 4], [0.0; 2]);
    /// let mut learner = losskit::model::Learner::new(&mut weights, &mut bias)?;
    /// learner.step(&[1.0, -2.0], 0, 0.5, &mut [0.0; 2])?;
    /// assert_eq!((weights, bias), ([0.25, -0.5, -0.25, 0.5], [0.25, -0.25]));
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a length or the label does not fit the layer, a feature or logit is not finite, or the
    /// learning rate is negative or so large that a weight could overflow. The layer is then unchanged.
    #[inline]
    pub fn step(
        &mut self,
        features: &[T],
        label: impl ClassId,
        learning_rate: T,
        scratch: &mut [T],
    ) -> Result<T> {
        let mut peak = T::ZERO;
        for (index, &feature) in features.iter().enumerate() {
            if !feature.is_finite() {
                let needs = "a finite number";
                return Err(Error::value(ErrorKind::Unsupported, "features", feature, Some(index), needs));
            }
            peak = peak.at_least(feature.abs());
        }
        let features = Features { stored: features, widen: |feature| feature, scale: T::ONE, peak };
        step(&mut self.layer, &features, label.widen(), learning_rate, scratch)
    }

    /// [`step`](Self::step) on int8 features.
    ///
    /// # Errors
    /// As for [`step`](Self::step), or without [`int8_features`](Self::int8_features).
    #[inline]
    pub fn step_int8(
        &mut self,
        features: &[i8],
        label: impl ClassId,
        learning_rate: T,
        scratch: &mut [T],
    ) -> Result<T> {
        let features = quantized(features, self.quantization()?);
        step(&mut self.layer, &features, label.widen(), learning_rate, scratch)
    }

    /// The logits of one example's int8 features. [`Linear::forward`](crate::model::Linear::forward)
    /// gives those of float features.
    ///
    /// # Errors
    /// If a length does not fit the layer, or without [`int8_features`](Self::int8_features).
    #[inline]
    pub fn forward_int8(&self, features: &[i8], logits: &mut [T]) -> Result<()> {
        let features = quantized(features, self.quantization()?);
        self.layer.check_example(features.stored.len(), ("logits", logits.len()))?;
        forward(&self.layer, &features, logits);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn quantization(&self) -> Result<Quantization> {
        let problem = "is not set, and int8 features need it";
        self.features.ok_or(Error::new(ErrorKind::InvalidOption, "feature_scale", problem))
    }
}

/// Features that stand for `scale · widen(stored)`.
struct Features<'a, F, W, T> {
    stored: &'a [F],
    widen: W,
    scale: T,
    /// No widened feature has a greater magnitude.
    peak: T,
}

#[inline(always)]
fn quantized<T: Real>(stored: &[i8], quantization: Quantization) -> Features<'_, i8, impl Fn(i8) -> T, T> {
    let widen = move |feature| T::from_small_integer(quantization.steps(feature));
    Features { stored, widen, scale: T::from(quantization.scale), peak: T::from(255.0) }
}

#[inline]
fn step<T: Real, F: Copy>(
    layer: &mut Layer<'_, T>,
    features: &Features<'_, F, impl Fn(F) -> T, T>,
    label: i64,
    rate: T,
    scratch: &mut [T],
) -> Result<T> {
    layer.check_example(features.stored.len(), ("scratch", scratch.len()))?;
    let class = layer.class(label)?;
    // A change below half the spacing of the largest numbers cannot make a finite weight overflow.
    let (weight_rate, limit) = (rate * features.scale, T::MAX / T::INTEGERS / T::from(8.0));
    let is_safe = rate >= T::ZERO && rate < limit && weight_rate * features.peak < limit;
    check_option("learning_rate", rate, is_safe, "0 or more, and too small to make a weight overflow")?;
    forward(layer, features, scratch);
    if !scratch.iter().all(|logit| logit.is_finite()) {
        return Err(Error::new(ErrorKind::Unsupported, "weights", "give a logit that is not finite"));
    }
    let loss = sparse_softmax_cross_entropy_in_place(scratch, class)?;
    for (bias, slope) in layer.bias.iter_mut().zip(&mut *scratch) {
        (*bias, *slope) = (*bias - rate * *slope, -weight_rate * *slope);
    }
    add_outer_product(layer, features, scratch);
    Ok(loss)
}

#[inline(never)]
fn forward<T: Real, F: Copy>(
    layer: &Layer<'_, T>,
    Features { stored, widen, scale, .. }: &Features<'_, F, impl Fn(F) -> T, T>,
    logits: &mut [T],
) {
    let ((blocks, tail), mut column) = (stored.as_chunks(), 0);
    logits.fill(T::ZERO);
    for &[p, q, r, s] in blocks {
        let [p, q, r, s] = [widen(p), widen(q), widen(r), widen(s)];
        for (row, logit) in rows(layer.weights, layer.inputs).zip(&mut *logits) {
            let Some(&[a, b, c, d, ..]) = row.get(column..) else { break };
            *logit = *logit + a * p + b * q + c * r + d * s;
        }
        column += 4;
    }
    for ((row, logit), &bias) in rows(layer.weights, layer.inputs).zip(logits).zip(&*layer.bias) {
        for (&weight, &feature) in row.iter().skip(column).zip(tail) {
            *logit = *logit + weight * widen(feature);
        }
        *logit = *logit * *scale + bias;
    }
}

/// Adds the widened features to each row, times that row's factor.
#[inline(never)]
fn add_outer_product<T: Real, F: Copy>(
    layer: &mut Layer<'_, T>,
    Features { stored, widen, .. }: &Features<'_, F, impl Fn(F) -> T, T>,
    factors: &[T],
) {
    let ((blocks, tail), mut column) = (stored.as_chunks(), 0);
    for &[p, q, r, s] in blocks {
        let [p, q, r, s] = [widen(p), widen(q), widen(r), widen(s)];
        for (row, &factor) in rows_mut(layer.weights, layer.inputs).zip(factors) {
            let Some([a, b, c, d, ..]) = row.get_mut(column..) else { break };
            [*a, *b, *c, *d] = [*a + factor * p, *b + factor * q, *c + factor * r, *d + factor * s];
        }
        column += 4;
    }
    for (row, &factor) in rows_mut(layer.weights, layer.inputs).zip(factors) {
        for (weight, &feature) in row.iter_mut().skip(column).zip(tail) {
            *weight = *weight + factor * widen(feature);
        }
    }
}

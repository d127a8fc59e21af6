//! The fused step in integers.

use super::layer::{Layer, Quantization, is_factor};
use super::scale::Scale;
use crate::error::{Assured, Error, ErrorKind, InRange, Result};
use crate::kernel::integer::{ExpTable, sparse_softmax_cross_entropy};
use crate::operand::ClassId;
use crate::product::{rows, rows_mut};

// The bits after the point of each kind of number.
pub(super) const WEIGHT_BITS: i32 = 30;
pub(super) const BIAS_BITS: i32 = 20;
const LOGIT_BITS: i32 = 16;
const SLOPE_BITS: i32 = 15;
/// Of the 16-bit logits that the cross-entropy takes. They reach 64 below the largest.
const NARROW_BITS: i32 = 10;

/// So many products of a weight, cut to the logits' precision, and a feature cannot overflow an `i32`.
const RUN: usize = 64;

static TABLE: ExpTable<i16> = match ExpTable::new(1.0 / (1 << NARROW_BITS) as f32, 0) {
    Ok(table) => table,
    Err(_) => panic!("the scale is within the table's range"),
};

/// [`Learner`](super::Learner)'s twin for int8 features, with no float arithmetic. Its results are the
/// same on every CPU.
///
/// | number | in units of | below |
/// |---|---|---|
/// | weight `[outputs, inputs]`: the real weight times the features' scale | 2⁻³⁰ | 2 |
/// | bias | 2⁻²⁰ | 2,048 |
/// | logit | 2⁻¹⁶ | 32,768 |
/// | loss | 2⁻¹⁶ | |
///
/// A weight is thus what one step of its feature adds to the logit. Zeros are a fit start. Weights,
/// biases and logits stop at the ends of their ranges. The scale and the learning rate are `f32`, but only
/// their bits are read.
///
/// ```
/// use losskit::model::IntegerLearner;
/// let (mut weights, mut bias, mut logits) = ([0; 3 * 2], [0; 3], [0; 3]);
/// let mut learner = IntegerLearner::new(&mut weights, &mut bias, 0.05, -128)?;
/// for _ in 0..20 {
///     learner.step_int8(&[-100, -128], 2, 0.1, &mut logits)?;
/// }
/// learner.forward_int8(&[-100, -128], &mut logits)?;
/// assert!(logits[2] > logits[0] + (2 << 16));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Debug)]
pub struct IntegerLearner<'a> {
    pub(super) layer: Layer<'a, i32>,
    pub(super) features: Quantization,
}

impl<'a> IntegerLearner<'a> {
    /// A layer with a class for each element of `bias`, and a row of `weights` for each class. A
    /// feature `q` stands for `feature_scale · (q - feature_zero_point)`.
    ///
    /// # Errors
    /// If either slice is empty, the weights do not make such rows, or the scale is not a positive,
    /// normal number.
    #[inline]
    pub fn new(
        weights: &'a mut [i32],
        bias: &'a mut [i32],
        feature_scale: f32,
        feature_zero_point: i8,
    ) -> Result<Self> {
        let layer = Layer::new(weights, bias)?;
        Ok(Self { layer, features: Quantization::new(feature_scale, feature_zero_point)? })
    }

    /// One step of gradient descent on the softmax cross-entropy of one example. Returns the loss
    /// before the step. `scratch` has a number for each class, and even a refused call may write it.
    ///
    /// # Errors
    /// If a length or the label does not fit the layer, or a logit is out of range. If the learning
    /// rate is not in [0, 1024), or reaches 1/256 when multiplied by the square of the features'
    /// scale. The layer is then unchanged.
    #[inline]
    pub fn step_int8(
        &mut self,
        features: &[i8],
        label: impl ClassId,
        learning_rate: f32,
        scratch: &mut [i32],
    ) -> Result<u64> {
        self.layer.check_example(features.len(), ("scratch", scratch.len()))?;
        let class = self.layer.class(label.widen())?;
        let rates = Rates::new(learning_rate, self.features.scale)?;
        if !self.forward(features, scratch) {
            return Err(Error::new(ErrorKind::Unsupported, "weights", "give a logit beyond 32,768"));
        }
        let (loss, slopes) = cross_entropy(scratch, class)?;
        self.descend(features, slopes, &rates);
        Ok(loss)
    }

    /// The logits of one example. Each is within one unit for every step that a feature is from
    /// its zero point, and one more.
    ///
    /// # Errors
    /// If a length does not fit the layer.
    #[inline]
    pub fn forward_int8(&self, features: &[i8], logits: &mut [i32]) -> Result<()> {
        self.layer.check_example(features.len(), ("logits", logits.len()))?;
        self.forward(features, logits);
        Ok(())
    }

    /// Returns whether every logit is in range.
    #[inline(never)]
    fn forward(&self, features: &[i8], logits: &mut [i32]) -> bool {
        let Layer { weights, bias, inputs } = &self.layer;
        let mut in_range = true;
        for ((mut row, &bias), logit) in rows(weights, *inputs).zip(&**bias).zip(logits) {
            let (mut sum, mut features) = (i64::from(bias >> (BIAS_BITS - LOGIT_BITS)), features);
            while !row.is_empty() {
                let len = row.len().min(RUN);
                let run = (row.split_off(..len).assured(), features.split_off(..len).assured());
                sum += i64::from(dot(run.0, run.1, self.features));
            }
            *logit = sum.clamp(i32::MIN.into(), i32::MAX.into()) as i32;
            in_range &= i64::from(*logit) == sum;
        }
        in_range
    }

    #[inline(never)]
    fn descend(&mut self, features: &[i8], slopes: &[i16], rates: &Rates) {
        let Layer { weights, bias, inputs } = &mut self.layer;
        for ((row, bias), &slope) in rows_mut(weights, *inputs).zip(&mut **bias).zip(slopes) {
            *bias = bias.saturating_sub(rates.bias.apply(slope.into()).assured());
            let factor = -rates.weight.apply(slope.into()).assured();
            // Most classes of a trained layer are too unlikely to have a gradient.
            if factor != 0 {
                let offset = (1 << rates.shift >> 1) - factor * i32::from(self.features.zero_point);
                add_features(row, features, Change { factor, offset, shift: rates.shift });
            }
        }
    }
}

/// What a logit's gradient is multiplied by.
struct Rates {
    bias: Scale,
    /// For one step of a feature, with `shift` more bits than a weight has. It is below 2⁷, so that its
    /// product with a gradient and a feature is below 2³⁰.
    weight: Scale,
    shift: u32,
}

impl Rates {
    #[inline]
    fn new(learning_rate: f32, feature_scale: f32) -> Result<Self> {
        let (rate, scale) = (Scale::of(learning_rate), Scale::of(feature_scale));
        let weight = rate.times(scale).times(scale).shifted(WEIGHT_BITS - SLOPE_BITS);
        if !is_factor(learning_rate) || rate.bits() > 10 || weight.bits() > 7 {
            let needs = "a rate in [0, 1024), and below 1 / (256 * feature_scale^2)";
            return Err(Error::value(ErrorKind::InvalidOption, "learning_rate", learning_rate, None, needs));
        }
        let shift = (7 - weight.bits()).min(30);
        Ok(Self {
            bias: rate.shifted(BIAS_BITS - SLOPE_BITS),
            weight: weight.shifted(shift),
            shift: shift as u32,
        })
    }
}

/// At most [`RUN`] products, in the units of a logit.
#[inline(never)]
fn dot(weights: &[i32], features: &[i8], quantization: Quantization) -> i32 {
    let term =
        |&weight: &i32, &feature: &i8| (weight >> (WEIGHT_BITS - LOGIT_BITS)) * quantization.steps(feature);
    let ((blocks, tail), (feature_blocks, feature_tail)) = (weights.as_chunks(), features.as_chunks());
    let mut sum = 0;
    for ([a, b, c, d, e, f, g, h], [p, q, r, s, t, u, v, w]) in blocks.iter().zip(feature_blocks) {
        sum += term(a, p) + term(b, q) + term(c, r) + term(d, s);
        sum += term(e, t) + term(f, u) + term(g, v) + term(h, w);
    }
    for (weight, feature) in tail.iter().zip(feature_tail) {
        sum += term(weight, feature);
    }
    sum
}

/// A weight changes by `(factor · feature + offset) >> shift`. The offset holds the zero point and
/// the half that rounds.
#[derive(Clone, Copy)]
struct Change {
    factor: i32,
    offset: i32,
    shift: u32,
}

impl Change {
    #[inline(always)]
    fn apply(self, weight: &mut i32, feature: i8) {
        let change = (self.factor * i32::from(feature) + self.offset) >> self.shift;
        // RISC-V has no overflow flag, and a sum that keeps its sign has not overflowed.
        let sum = weight.wrapping_add(change);
        *weight = if cfg!(target_arch = "riscv32") && sum ^ *weight >= 0 {
            sum
        } else {
            #[cfg(target_arch = "riscv32")]
            crate::math::rarely();
            weight.saturating_add(change)
        };
    }
}

#[inline(never)]
fn add_features(weights: &mut [i32], features: &[i8], change: Change) {
    let ((blocks, tail), (feature_blocks, feature_tail)) = (weights.as_chunks_mut(), features.as_chunks());
    for ([a, b, c, d], [p, q, r, s]) in blocks.iter_mut().zip(feature_blocks) {
        change.apply(a, *p);
        change.apply(b, *q);
        change.apply(c, *r);
        change.apply(d, *s);
    }
    for (weight, &feature) in tail.iter_mut().zip(feature_tail) {
        change.apply(weight, feature);
    }
}

/// The loss and its gradient. The logits' memory is reused: its first half for their 16-bit form, and
/// its second for the gradient.
#[inline]
fn cross_entropy(logits: &mut [i32], class: usize) -> Result<(u64, &[i16])> {
    const CUT: i32 = LOGIT_BITS - NARROW_BITS;
    const FARTHEST: u32 = (u16::MAX as u32) << CUT;
    let (classes, top) = (logits.len(), logits.iter().copied().fold(i32::MIN, i32::max));
    let beyond_farthest = top.abs_diff(logits.element(class)).saturating_sub(FARTHEST);
    let halves: &mut [i16] = bytemuck::try_cast_slice_mut(logits).ok().assured();
    for index in 0..classes {
        // This writes over no logit that is still to be read.
        let logit: i32 = bytemuck::cast(halves.as_chunks::<2>().0.element(index));
        let distance = (top.abs_diff(logit).min(FARTHEST) + (1 << (CUT - 1))) >> CUT;
        halves.set(index, (i32::from(i16::MAX) - distance as i32) as i16);
    }
    let (narrow, slopes) = halves.split_at_mut_checked(classes).assured();
    let loss = sparse_softmax_cross_entropy(&TABLE, narrow, classes, &[class], Some(&mut *slopes))?;
    Ok((loss + u64::from(beyond_farthest), slopes))
}

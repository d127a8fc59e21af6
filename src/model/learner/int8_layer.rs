//! Taking an int8 layer in TFLite's form, and giving one back.
//!
//! Each call goes over the layer twice, so that it has found any fault before it writes.

use super::float::Learner;
use super::integer::{BIAS_BITS, IntegerLearner, WEIGHT_BITS};
use super::layer::{Layer, is_factor};
use super::scale::Scale;
use crate::error::{Assured, Error, ErrorKind, InRange, Result};
use crate::operand::Real;
use crate::simd::Lanes;

/// A scale is large enough for its biases to stay below `2^BIAS_ROOM`. That leaves an inference engine
/// half of its 32-bit sum for the products.
const BIAS_ROOM: i32 = 30;

impl<T: Real> Learner<'_, T> {
    /// Replaces the layer with an int8 one, as TFLite stores it.
    ///
    /// `weights` is `[outputs, inputs]` with a zero point of 0. `scales` has their scale for each
    /// output, or one for all. A bias is in units of that scale times the features'.
    ///
    /// ```
    /// use losskit::model::Learner;
    /// let (mut weights, mut bias) = ([0.0_f32; 4], [0.0; 2]);
    /// let mut learner = Learner::new(&mut weights, &mut bias)?.int8_features(0.5, -128)?;
    /// learner.import_int8(&[127, -4, 8, -127], &[0.25, 2.0], Some(&[8, -3]))?;
    ///
    /// let mut back = ([0; 4], [0.0; 2], [0; 2]);
    /// learner.export_int8(&mut back.0, &mut back.1, &mut back.2)?;
    /// assert_eq!(back, ([127, -4, 8, -127], [0.25, 2.0], [8, -3]));
    /// assert_eq!((weights, bias), ([31.75, -1.0, 16.0, -254.0], [1.0, -3.0]));
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a length does not fit the layer, a scale is negative or gives a number that is not finite, or
    /// without [`int8_features`](Self::int8_features).
    pub fn import_int8(&mut self, weights: &[i8], scales: &[f32], bias: Option<&[i32]>) -> Result<()> {
        let feature_scale = T::from(self.quantization()?.scale);
        let factors = |scale| [T::from(scale), T::from(scale) * feature_scale];
        let convert =
            |factor, value| Some(T::from_small_integer(value) * factor).filter(|real| real.is_finite());
        import(&mut self.layer, (weights, scales, bias), factors, convert)
    }

    /// Writes the layer in the form that [`import_int8`](Self::import_int8) takes, with new scales:
    /// one for each output, or one for all, as the length of `scales` says.
    ///
    /// The largest weight under each scale becomes ±127, unless a bias would then pass 2³⁰.
    ///
    /// # Errors
    /// If a length does not fit the layer, a number is not finite or needs a scale that `f32` cannot
    /// hold, or without [`int8_features`](Self::int8_features).
    pub fn export_int8(&self, weights: &mut [i8], scales: &mut [f32], bias: &mut [i32]) -> Result<()> {
        let feature_scale = T::from(self.quantization()?.scale);
        let largest = |values: &[T]| {
            let larger = |top: T, value: &T| value.is_finite().then(|| top.at_least(value.abs()));
            values.iter().try_fold(T::ZERO, larger)
        };
        let choose = |weights: &[T], bias: &[T]| {
            let for_bias = largest(bias)? / T::from((1 << BIAS_ROOM) as f32) / feature_scale;
            let scale = (largest(weights)? / T::from(127.0)).at_least(for_bias).to_single();
            // A row of zeros needs a scale too, and one whose product with the features' is not 0.
            let scale = Lanes::at_least(scale, 1.0 / (1_u64 << 60) as f32);
            let units = [T::from(scale), T::from(scale) * feature_scale];
            (scale.is_finite() && units[1].is_finite() && units[1] >= T::MIN_POSITIVE)
                .then_some((scale, units))
        };
        let convert = |unit: T, value: T| {
            let steps = (value / unit).to_single();
            (steps + 0.5_f32.copysign(steps)) as i32
        };
        export(&self.layer, (weights, scales, bias), choose, convert)
    }
}

impl IntegerLearner<'_> {
    /// As [`Learner::import_int8`].
    ///
    /// # Errors
    /// If a length does not fit the layer, or a scale is negative or gives a weight or bias that is
    /// out of [range](Self).
    #[inline]
    pub fn import_int8(&mut self, weights: &[i8], scales: &[f32], bias: Option<&[i32]>) -> Result<()> {
        let feature_scale = Scale::of(self.features.scale);
        let factors = |scale| {
            let unit = Scale::of(scale).times(feature_scale);
            [unit.shifted(WEIGHT_BITS), unit.shifted(BIAS_BITS)]
        };
        import(&mut self.layer, (weights, scales, bias), factors, Scale::apply)
    }

    /// As [`Learner::export_int8`]. A weight or bias at the very end of its range may be rounded beyond
    /// it, and an import then refuses that layer.
    ///
    /// # Errors
    /// If a length does not fit the layer, or a number needs a scale that `f32` cannot hold.
    #[inline]
    pub fn export_int8(&self, weights: &mut [i8], scales: &mut [f32], bias: &mut [i32]) -> Result<()> {
        let feature_scale = Scale::of(self.features.scale);
        // Starting from 1 gives a row of zeros a scale too.
        let largest =
            |values: &[i32]| values.iter().fold(1, |top, value| value.unsigned_abs().max(top)).into();
        let choose = |weights: &[i32], bias: &[i32]| {
            let for_weights = Scale::new(largest(weights), -WEIGHT_BITS).over(Scale::new(127, 0));
            let unit = for_weights.max(Scale::new(largest(bias), -BIAS_BITS - BIAS_ROOM));
            let scale = unit.over(feature_scale).to_single()?;
            let inverse = Scale::new(1, 0).over(Scale::of(scale).times(feature_scale));
            Some((scale, [inverse.shifted(-WEIGHT_BITS), inverse.shifted(-BIAS_BITS)]))
        };
        export(&self.layer, (weights, scales, bias), choose, |factor, value| factor.apply(value).assured())
    }
}

#[inline(never)]
fn check_lengths<W>(layer: &Layer<'_, W>, weights: usize, scales: usize, bias: usize) -> Result<()> {
    Error::check_length("weights", weights, layer.weights.len())?;
    if scales != 1 && scales != layer.bias.len() {
        return Err(Error::integer(
            ErrorKind::Length,
            "scales",
            scales,
            "a length of 1, or one for each class",
        ));
    }
    Error::check_length("bias", bias, layer.bias.len())
}

/// `factors` gives what `convert` needs for the weights and for the bias under one scale.
#[inline(always)]
fn import<W, F: Copy>(
    layer: &mut Layer<'_, W>,
    (weights, scales, bias): (&[i8], &[f32], Option<&[i32]>),
    factors: impl Fn(f32) -> [F; 2],
    convert: impl Fn(F, i32) -> Option<W>,
) -> Result<()> {
    let (inputs, outputs) = (layer.inputs.get(), layer.bias.len());
    check_lengths(layer, weights.len(), scales.len(), bias.map_or(outputs, <[i32]>::len))?;
    for writes in [false, true] {
        let put = |slot: &mut W, factor, value| {
            convert(factor, value).map(|converted| writes.then(|| *slot = converted)).is_some()
        };
        for (class, bias_slot) in layer.bias.iter_mut().enumerate() {
            let (index, row) = (class.min(scales.len() - 1), class * inputs..(class + 1) * inputs);
            let scale = scales.element(index);
            let [for_weights, for_bias] = factors(scale);
            let mut pairs = layer.weights.part_mut(row.clone()).iter_mut().zip(weights.part(row));
            if !is_factor(scale)
                || !pairs.all(|(slot, &weight)| put(slot, for_weights, weight.into()))
                || !put(bias_slot, for_bias, bias.map_or(0, |bias| bias.element(class)))
            {
                let needs = "0 or more, and weights and a bias in the learner's range";
                return Err(Error::value(ErrorKind::Unsupported, "scales", scale, Some(index), needs));
            }
        }
    }
    Ok(())
}

/// `choose` gives the scale for some rows and their biases, and what `convert` needs for each.
#[inline(always)]
fn export<W: Copy, F: Copy>(
    layer: &Layer<'_, W>,
    (weights, scales, bias): (&mut [i8], &mut [f32], &mut [i32]),
    choose: impl Fn(&[W], &[W]) -> Option<(f32, [F; 2])>,
    convert: impl Fn(F, W) -> i32,
) -> Result<()> {
    check_lengths(layer, weights.len(), scales.len(), bias.len())?;
    let (classes_each, inputs) = (if scales.len() == 1 { bias.len() } else { 1 }, layer.inputs.get());
    for writes in [false, true] {
        for (index, scale_slot) in scales.iter_mut().enumerate() {
            let classes = index * classes_each..(index + 1) * classes_each;
            let rows = classes.start * inputs..classes.end * inputs;
            let (own_weights, own_bias) =
                (layer.weights.part(rows.clone()), layer.bias.part(classes.clone()));
            let Some((scale, [for_weights, for_bias])) = choose(own_weights, own_bias) else {
                let problem = "has a weight or bias that is not finite, or that no scale fits";
                return Err(Error::new(ErrorKind::Unsupported, "learner", problem));
            };
            if writes {
                *scale_slot = scale;
                for (slot, &weight) in weights.part_mut(rows).iter_mut().zip(own_weights) {
                    let steps = convert(for_weights, weight);
                    debug_assert!(steps.abs() <= 127);
                    *slot = steps as i8;
                }
                for (slot, &value) in bias.part_mut(classes).iter_mut().zip(own_bias) {
                    *slot = convert(for_bias, value);
                }
            }
        }
    }
    Ok(())
}

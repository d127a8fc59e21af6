//! Both learners import any int8 layer or refuse it whole. What they take, they can train and export.

use arbitrary::Arbitrary;
use losskit::Result;
use losskit::model::{IntegerLearner, Learner};
use losskit_fuzz::input::{Float, Length, Values};
use losskit_fuzz::numbers::narrow;
use losskit_fuzz::reference::{one_hot, softmax_cross_entropy};

const EPSILON: f64 = f32::EPSILON as f64;
const TINY: f64 = f32::MIN_POSITIVE as f64;

#[derive(Arbitrary, Debug)]
pub struct Case {
    is_integer: bool,
    sizes: [Length; 2],
    /// Whether the imported layer, and the exported one, have a scale for each class.
    per_class: [bool; 2],
    feature_scale: Option<Float>,
    zero_point: i8,
    rate: Option<Float>,
    label: u8,
    /// Makes the weights, the scales or the bias too long, if it is 0 to 2.
    too_long: Option<u8>,
    weights: Values,
    scales: Values,
    bias: Option<Values>,
    features: Values,
}

/// A layer in TFLite's form.
#[derive(Clone, Debug, PartialEq)]
struct Int8 {
    weights: Vec<i8>,
    scales: Vec<f32>,
    bias: Vec<i32>,
}

impl Int8 {
    /// The weights and then the bias, each with its step. A weight is what a step of its feature adds to a logit.
    fn numbers(&self, feature_scale: f32) -> Vec<[f64; 2]> {
        let (inputs, last) = (self.weights.len() / self.bias.len(), self.scales.len() - 1);
        let weights = self.weights.iter().enumerate().map(|(index, &weight)| (index / inputs, weight.into()));
        let number = |(class, steps): (usize, i32)| {
            let step = f64::from(self.scales[class.min(last)]) * f64::from(feature_scale);
            [f64::from(steps) * step, step]
        };
        weights.chain(self.bias.iter().copied().enumerate()).map(number).collect()
    }
}

/// The memory of either learner: the weights, and then the bias.
#[derive(Clone, Debug, PartialEq)]
enum Memory {
    Float(Vec<f32>),
    Integer(Vec<i32>),
}

struct Subject {
    memory: Memory,
    weights: usize,
    feature_scale: f32,
    zero_point: i8,
}

/// Evaluates `$call` on the learner of a subject.
macro_rules! with_learner {
    ($subject:expr, |$learner:pat_param| $call:expr) => {{
        let Subject { memory, weights, feature_scale, zero_point } = $subject;
        match memory {
            Memory::Float(all) => {
                let (weights, bias) = all.split_at_mut(*weights);
                let $learner = Learner::new(weights, bias)?.int8_features(*feature_scale, *zero_point)?;
                $call
            }
            Memory::Integer(all) => {
                let (weights, bias) = all.split_at_mut(*weights);
                let $learner = IntegerLearner::new(weights, bias, *feature_scale, *zero_point)?;
                $call
            }
        }
    }};
}

impl Subject {
    fn import(&mut self, layer: &Int8, has_bias: bool) -> Result<()> {
        let bias = has_bias.then_some(&layer.bias[..]);
        with_learner!(self, |mut learner| learner.import_int8(&layer.weights, &layer.scales, bias))
    }

    fn export(&mut self, to: &mut Int8) -> Result<()> {
        with_learner!(self, |learner| learner.export_int8(&mut to.weights, &mut to.scales, &mut to.bias))
    }

    fn step(&mut self, features: &[i8], label: u8, rate: f32, classes: usize) -> Result<()> {
        with_learner!(self, |mut learner| {
            learner.step_int8(features, label, rate, &mut vec![Default::default(); classes]).map(drop)
        })
    }

    /// What 1 in memory stands for, in the terms of [`Int8::numbers`].
    fn unit(&self, index: usize) -> f64 {
        match (&self.memory, index < self.weights) {
            (Memory::Float(_), true) => self.feature_scale.into(),
            (Memory::Float(_), false) => 1.0,
            (Memory::Integer(_), is_weight) => 0.5_f64.powi(if is_weight { 30 } else { 20 }),
        }
    }

    fn numbers(&self) -> Vec<f64> {
        let stored: Vec<f64> = match &self.memory {
            Memory::Float(all) => all.iter().map(|&value| value.into()).collect(),
            Memory::Integer(all) => all.iter().map(|&value| value.into()).collect(),
        };
        stored.iter().enumerate().map(|(index, value)| value * self.unit(index)).collect()
    }

    /// The largest number that memory holds at `index`, and how far it may be from a `value` that it holds.
    fn limits(&self, index: usize, value: f64) -> [f64; 2] {
        let unit = self.unit(index);
        match self.memory {
            // A bias of up to 2³¹ steps multiplies a step that may have underflowed.
            Memory::Float(_) => {
                [f64::from(f32::MAX) * unit, 2.0 * EPSILON * value.abs() + 256.0 * TINY * unit]
            }
            Memory::Integer(_) => [f64::from(i32::MAX) * unit, unit / 2.0 + 1e-9 * value.abs()],
        }
    }
}

impl Case {
    pub fn check(&self) {
        let (classes, inputs) = (self.sizes[0].get().clamp(1, 12), self.sizes[1].get().clamp(1, 140));
        let feature_scale = self.feature_scale.map_or(0.05, |scale| scale.get::<f32>() as f32);
        let len = (inputs + 1) * classes;
        let memory =
            if self.is_integer { Memory::Integer(vec![9; len]) } else { Memory::Float(vec![0.75; len]) };
        let mut subject =
            Subject { memory, weights: inputs * classes, feature_scale, zero_point: self.zero_point };
        if self.import(&mut subject, classes) {
            self.step(&mut subject, classes);
            self.export(&mut subject, classes);
        }
    }

    fn import(&self, subject: &mut Subject, classes: usize) -> bool {
        let extra = |operand| usize::from(self.too_long == Some(operand));
        let weights = self.weights.fill::<f64>(subject.weights + extra(0), -128.0, 128.0);
        let bias = self.bias.as_ref().map(|bias| bias.fill::<f64>(classes + extra(2), -9e3, 9e3));
        let layer = Int8 {
            weights: weights.into_iter().map(|weight| weight as i8).collect(),
            scales: narrow(&self.scales.fill::<f32>(
                if self.per_class[0] { classes } else { 1 } + extra(1),
                0.0,
                0.01,
            )),
            bias: bias.map_or(vec![0; classes], |bias| bias.into_iter().map(|bias| bias as i32).collect()),
        };
        let before = subject.memory.clone();
        let result = subject.import(&layer, self.bias.is_some());
        assert!(result.is_ok() || subject.memory == before, "wrote before {result:?}");
        let is_sound = [layer.weights.len(), layer.bias.len()] == [subject.weights, classes]
            && [1, classes].contains(&layer.scales.len())
            && layer.scales.iter().all(|scale| (0.0..f32::INFINITY).contains(scale))
            && (f32::MIN_POSITIVE..f32::INFINITY).contains(&subject.feature_scale);
        assert!(is_sound || result.is_err(), "{layer:?} is taken");
        if !is_sound {
            return false;
        }
        let (expected, found) = (layer.numbers(subject.feature_scale), subject.numbers());
        let mut is_in_range = true;
        for (index, (&[value, step], found)) in expected.iter().zip(found).enumerate() {
            let [largest, error] = subject.limits(index, value);
            is_in_range &= value.abs() < largest * (1.0 - 1e-6) && step < f32::MAX.into();
            assert!(result.is_err() || (found - value).abs() <= error, "{index}: {found:e} for {value:e}");
        }
        assert!(result.is_ok() || !is_in_range, "{result:?}");
        result.is_ok()
    }

    /// A step leaves finite numbers. Where all are of ordinary size, it is that of gradient descent.
    fn step(&self, subject: &mut Subject, classes: usize) {
        let (inputs, before) = (subject.weights / classes, subject.numbers());
        let features: Vec<i8> =
            self.features.fill::<f64>(inputs, -128.0, 128.0).iter().map(|&x| x as i8).collect();
        let (rate, label) =
            (self.rate.map_or(0.1, Float::get::<f32>), usize::from(self.label) % (classes + 1));
        let result = subject.step(&features, label as u8, rate as f32, classes);
        let after = subject.numbers();
        assert!(
            after.iter().all(|value| value.is_finite()) && (result.is_ok() || after == before),
            "{result:?}"
        );
        assert!(result.is_err() || (label < classes && rate >= 0.0));
        if self.feature_scale.is_some() || self.rate.is_some() || before.iter().any(|value| value.abs() > 1.0)
        {
            return;
        }
        // With weights below 1, only many inputs can take a logit out of range.
        assert!(result.is_ok() || label == classes || inputs >= 128, "{result:?}");
        let Ok(()) = result else { return };
        let steps: Vec<f64> = features.iter().map(|&q| f64::from(q) - f64::from(self.zero_point)).collect();
        let logit =
            |(row, bias): (&[f64], &f64)| bias + row.iter().zip(&steps).map(|(w, x)| w * x).sum::<f64>();
        let logits: Vec<f64> = before.chunks(inputs).zip(&before[subject.weights..]).map(logit).collect();
        let slopes = softmax_cross_entropy(&logits, &one_hot(label, classes), 0.0).1;
        // An integer logit is within 2⁻¹⁶ for each step of a feature, and is then rounded to 2⁻¹⁰.
        let doubt = 2e-3 + steps.iter().map(|x| x.abs()).sum::<f64>() / 65_536.0;
        for (index, (after, before)) in after.into_iter().zip(before).enumerate() {
            let (class, factor) = match index.checked_sub(subject.weights) {
                Some(class) => (class, rate),
                None => {
                    (index / inputs, rate * steps[index % inputs] * f64::from(subject.feature_scale).powi(2))
                }
            };
            let (expected, error) = (before - factor * slopes[class], 2.0 * subject.limits(index, before)[1]);
            assert!(
                (after - expected).abs() <= doubt * factor.abs() + error,
                "{index}: {after} for {expected}"
            );
        }
    }

    fn export(&self, subject: &mut Subject, classes: usize) {
        let scales = vec![0.75; if self.per_class[1] { classes } else { 1 }];
        let stale = Int8 { weights: vec![9; subject.weights], scales, bias: vec![9; classes] };
        let (mut layer, numbers) = (stale.clone(), subject.numbers());
        if let Err(error) = subject.export(&mut layer) {
            let is_extreme =
                !(1e-9..1e9).contains(&subject.feature_scale) || numbers.iter().any(|x| x.abs() > 1e20);
            return assert!(layer == stale && is_extreme, "{error}");
        }
        assert!(!layer.weights.contains(&i8::MIN) && layer.scales.iter().all(|scale| scale.is_normal()));
        assert!(
            layer.bias.iter().all(|&bias| f64::from(bias).abs() <= 2_f64.powi(30) * (1.0 + 4.0 * EPSILON))
        );
        for ([found, step], value) in layer.numbers(subject.feature_scale).into_iter().zip(numbers) {
            let error = step * (0.5 + EPSILON) + 4.0 * EPSILON * value.abs();
            assert!((found - value).abs() <= error, "{found:e} for {value:e}, in steps of {step:e}");
        }
    }
}

//! Int8 layers into and out of both learners.

use crate::learner::{bytes, refused};
use crate::support::{Tolerance, config, uniform};
use losskit::model::{IntegerLearner, Learner};
use losskit::{ErrorKind, Result};
use proptest::prelude::*;

#[derive(Clone, Debug, PartialEq)]
struct Int8 {
    weights: Vec<i8>,
    scales: Vec<f32>,
    bias: Vec<i32>,
}

impl Int8 {
    /// As a converter writes it: each row reaches 127.
    fn random(seed: u64, inputs: usize, outputs: usize, scales: usize, size: f64) -> Self {
        let mut weights: Vec<_> = bytes(seed, inputs * outputs).iter().map(|&w| w.max(-127)).collect();
        weights.iter_mut().step_by(inputs).zip([127, -127].iter().cycle()).for_each(|(w, top)| *w = *top);
        let scales = uniform(seed + 1, scales, size / 2.0, size).iter().map(|&scale| scale as f32).collect();
        Self {
            weights,
            scales,
            bias: uniform(seed + 2, outputs, -5e4, 5e4).iter().map(|&b| b as i32).collect(),
        }
    }

    fn blank(&self, scales: usize) -> Self {
        Self {
            weights: vec![9; self.weights.len()],
            scales: vec![9.0; scales],
            bias: vec![9; self.bias.len()],
        }
    }

    fn scale(&self, class: usize) -> f64 {
        self.scales[class % self.scales.len()].into()
    }

    fn real_weights(&self) -> Vec<f64> {
        let inputs = self.weights.len() / self.bias.len();
        self.weights.iter().enumerate().map(|(at, &w)| f64::from(w) * self.scale(at / inputs)).collect()
    }

    fn real_bias(&self, feature_scale: f32) -> Vec<f64> {
        let real = |(class, &bias)| f64::from(bias) * self.scale(class) * f64::from(feature_scale);
        self.bias.iter().enumerate().map(real).collect()
    }
}

/// The memory of both learners.
#[derive(Clone, Debug, PartialEq)]
struct Both {
    floats: (Vec<f32>, Vec<f32>),
    integers: (Vec<i32>, Vec<i32>),
    feature_scale: f32,
}

impl Both {
    fn new(inputs: usize, outputs: usize, feature_scale: f32) -> Self {
        let floats = (vec![0.5; inputs * outputs], vec![0.5; outputs]);
        Self { floats, integers: (vec![5; inputs * outputs], vec![5; outputs]), feature_scale }
    }

    fn learners(&mut self) -> (Learner<'_, f32>, IntegerLearner<'_>) {
        let Self { floats, integers, feature_scale } = self;
        (
            Learner::new(&mut floats.0, &mut floats.1).unwrap().int8_features(*feature_scale, -128).unwrap(),
            IntegerLearner::new(&mut integers.0, &mut integers.1, *feature_scale, -128).unwrap(),
        )
    }

    fn import(&mut self, Int8 { weights, scales, bias }: &Int8) -> [Result<()>; 2] {
        let (mut floats, mut integers) = self.learners();
        [floats.import_int8(weights, scales, Some(bias)), integers.import_int8(weights, scales, Some(bias))]
    }

    /// A refusal must leave `blank` as it is.
    fn export(&mut self, blank: &Int8) -> [Result<Int8>; 2] {
        let ((floats, integers), mut a, mut b) = (self.learners(), blank.clone(), blank.clone());
        let first = floats.export_int8(&mut a.weights, &mut a.scales, &mut a.bias);
        let second = integers.export_int8(&mut b.weights, &mut b.scales, &mut b.bias);
        [(first, a), (second, b)].map(|(result, layer)| {
            assert!(result.is_ok() || layer == *blank);
            result.map(|()| layer)
        })
    }
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn an_imported_layer_has_its_real_values_and_comes_back(
        seed in 0..1000_u64, inputs in 1..20_usize, outputs in 1..6_usize, per_channel: bool,
        size in 1e-3..0.05_f64, feature_scale in 4e-3..0.25_f32,
    ) {
        let layer = Int8::random(seed, inputs, outputs, if per_channel { outputs } else { 1 }, size);
        let mut both = Both::new(inputs, outputs, feature_scale);
        assert_eq!(both.import(&layer), [Ok(()), Ok(())]);

        let (weights, bias) = (layer.real_weights(), layer.real_bias(feature_scale));
        Tolerance::epsilons::<f32>(1.0).check_all("weights", &both.floats.0, &weights);
        Tolerance::epsilons::<f32>(1.0).check_all("bias", &both.floats.1, &bias);
        let times = |values: &[f64], by: f64| values.iter().map(|value| value * by).collect::<Vec<_>>();
        let nearest = Tolerance { relative: 1e-9, absolute: 0.5 };
        nearest.check_all("weights", &both.integers.0, &times(&weights, f64::from(feature_scale) * 2_f64.powi(30)));
        nearest.check_all("bias", &both.integers.1, &times(&bias, 2_f64.powi(20)));

        for back in both.export(&layer.blank(layer.scales.len())).map(Result::unwrap) {
            assert_eq!(back.weights, layer.weights);
            let scales: Vec<f64> = layer.scales.iter().map(|&scale| scale.into()).collect();
            Tolerance { relative: 3e-6, absolute: 0.0 }.check_all("scales", &back.scales, &scales);
            assert_eq!(back.bias, layer.bias);
        }
    }

    #[test]
    fn an_exported_layer_is_within_half_a_step(seed in 0..1000_u64, scales in prop::sample::select(&[1, 3])) {
        let (layer, mut both) = (Int8::random(seed, 5, 3, 3, 0.01), Both::new(5, 3, 0.1));
        assert_eq!(both.import(&layer), [Ok(()), Ok(())]);
        let (mut floats, mut integers) = both.learners();
        floats.step_int8(&bytes(seed, 5), 1, 0.1, &mut [0.0; 3]).unwrap();
        integers.step_int8(&bytes(seed, 5), 1, 0.1, &mut [0; 3]).unwrap();

        let real = |values: &[i32], unit: f64| values.iter().map(|&value| f64::from(value) * unit).collect();
        let wide = |values: &[f32]| values.iter().map(|&value| value.into()).collect();
        let trained: [(Vec<f64>, Vec<f64>); 2] = [
            (wide(&both.floats.0), wide(&both.floats.1)),
            (real(&both.integers.0, 2_f64.powi(-30) / f64::from(0.1_f32)), real(&both.integers.1, 2_f64.powi(-20))),
        ];
        for (back, (weights, bias)) in both.export(&layer.blank(scales)).map(Result::unwrap).iter().zip(trained) {
            for (class, &bias) in bias.iter().enumerate() {
                let (half, row) = (back.scale(class) / 2.0, 5 * class..5 * class + 5);
                let close = |absolute| Tolerance { relative: 3e-7, absolute };
                close(half).check_all("weights", &back.real_weights()[row.clone()], &weights[row]);
                close(half * 0.1).check("bias", back.real_bias(0.1)[class], bias);
            }
            assert!(back.weights.chunks(15 / scales).all(|rows| rows.iter().map(|w| w.abs()).max() == Some(127)));
        }
    }
}

/// A class that was just appended has no weights, and a dead one has only a bias.
#[test]
fn rows_of_zeros_get_a_usable_scale() {
    let layer =
        Int8 { weights: vec![0, 0, 0, 0, 127, -128], scales: vec![0.0, 0.5, 0.01], bias: vec![0, -80, 3] };
    let mut both = Both::new(2, 3, 0.05);
    assert_eq!(both.import(&layer), [Ok(()), Ok(())]);
    for back in both.export(&layer.blank(3)).map(Result::unwrap) {
        assert_eq!(back.weights, [0, 0, 0, 0, 126, -127]);
        assert!(back.scales.iter().all(|scale| (scale * 0.05).is_normal()), "{back:?}");
        Tolerance::mixed(3e-4).check_all("bias", &back.real_bias(0.05), &layer.real_bias(0.05));
    }
}

#[test]
fn a_missing_bias_is_zero() {
    let mut both = Both::new(1, 2, 0.5);
    let (mut floats, mut integers) = both.learners();
    floats.import_int8(&[1, -2], &[0.25], None).unwrap();
    integers.import_int8(&[1, -2], &[0.25], None).unwrap();
    assert_eq!(both.floats, (vec![0.25, -0.5], vec![0.0; 2]));
    assert_eq!(both.integers, (vec![1 << 27, -1 << 28], vec![0; 2]));
}

#[test]
fn a_refused_layer_changes_nothing() {
    let (good, start) = (Int8::random(1, 2, 3, 3, 0.01), Both::new(2, 3, 0.1));
    let mut both = start.clone();
    for (layer, operand) in [
        (Int8 { weights: vec![1; 5], ..good.clone() }, "weights"),
        (Int8 { scales: vec![], ..good.clone() }, "scales"),
        (Int8 { scales: vec![0.01; 2], ..good.clone() }, "scales"),
        (Int8 { bias: vec![1; 2], ..good.clone() }, "bias"),
    ] {
        both.import(&layer).into_iter().for_each(|result| refused(result, ErrorKind::Length, operand));
        both.export(&layer).into_iter().for_each(|result| refused(result, ErrorKind::Length, operand));
    }
    // Only the last class is at fault.
    for scale in [-0.01, f32::NAN, f32::INFINITY, 1e38] {
        let results = both.import(&Int8 { scales: vec![0.01, 0.01, scale], ..good.clone() });
        results.into_iter().for_each(|result| refused(result, ErrorKind::Unsupported, "scales"));
    }
    // A weight of 2.54 for each step of a feature, and a bias of 3,000.
    for (scale, bias) in [(0.2, 0), (0.01, 3_000_000)] {
        let result = both.learners().1.import_int8(&good.weights, &[0.01, 0.01, scale], Some(&[0, 0, bias]));
        refused(result, ErrorKind::Unsupported, "scales");
    }
    assert_eq!(both, start);

    both.floats.0[5] = f32::NAN;
    let [floats, _] = both.export(&good);
    refused(floats, ErrorKind::Unsupported, "learner");
    let [_, integers] = Both::new(2, 3, 1e38).export(&good);
    refused(integers, ErrorKind::Unsupported, "learner");
}

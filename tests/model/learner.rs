//! The fused steps, against one in plain `f64`.

use crate::support::{Number, Tolerance, narrow, on_every_backend, reference, uniform, widen};
use losskit::model::{IntegerLearner, Learner};
use losskit::{Error, ErrorKind};

const SCALE: f32 = 1.0 / 48.0;
/// `(inputs, outputs)`, around the blocks of 4 and the runs of 64.
const SHAPES: [(usize, usize); 9] =
    [(1, 1), (1, 2), (3, 3), (4, 5), (7, 2), (63, 17), (64, 12), (65, 3), (131, 70)];

#[track_caller]
pub(crate) fn refused<R: std::fmt::Debug>(result: Result<R, Error>, kind: ErrorKind, operand: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.operand()), (kind, operand), "{error}");
}

pub(crate) fn bytes(seed: u64, len: usize) -> Vec<i8> {
    uniform(seed, len, -128.0, 128.0).iter().map(|value| value.floor() as i8).collect()
}

fn real_features(features: &[i8], zero_point: i8) -> Vec<f64> {
    features.iter().map(|&stored| (f64::from(stored) - f64::from(zero_point)) * f64::from(SCALE)).collect()
}

#[derive(Clone)]
struct Plain {
    weights: Vec<f64>,
    bias: Vec<f64>,
}

impl Plain {
    fn random(inputs: usize, outputs: usize) -> Self {
        let reach = 1.0 / (inputs as f64).sqrt();
        Self { weights: uniform(1, inputs * outputs, -reach, reach), bias: uniform(2, outputs, -1.0, 1.0) }
    }

    fn of_integers(weights: &[i32], bias: &[i32]) -> Self {
        Self {
            weights: fixed(weights, 30).iter().map(|w| w / f64::from(SCALE)).collect(),
            bias: fixed(bias, 20),
        }
    }

    fn integers(&self) -> (Vec<i32>, Vec<i32>) {
        let round =
            |values: &[f64], by: f64| values.iter().map(|value| (value * by).round() as i32).collect();
        (round(&self.weights, f64::from(SCALE) * 2_f64.powi(30)), round(&self.bias, 2_f64.powi(20)))
    }

    fn logits(&self, x: &[f64]) -> Vec<f64> {
        let dot = |row: &[f64]| row.iter().zip(x).map(|(weight, x)| weight * x).sum::<f64>();
        self.weights.chunks(x.len()).zip(&self.bias).map(|(row, bias)| dot(row) + bias).collect()
    }

    fn step(&mut self, x: &[f64], label: usize, rate: f64) -> f64 {
        let target = reference::one_hot(label, self.bias.len());
        let (loss, slopes) = reference::softmax_cross_entropy(&self.logits(x), &target, 0.0);
        for ((row, bias), slope) in self.weights.chunks_mut(x.len()).zip(&mut self.bias).zip(slopes) {
            *bias -= rate * slope;
            row.iter_mut().zip(x).for_each(|(weight, x)| *weight -= rate * slope * x);
        }
        loss
    }
}

fn fixed(values: &[i32], bits: i32) -> Vec<f64> {
    values.iter().map(|&value| f64::from(value) / 2_f64.powi(bits)).collect()
}

fn within(absolute: f64) -> Tolerance {
    Tolerance { relative: 0.0, absolute }
}

fn floats_match_a_plain_step<T: Number>() {
    let close = Tolerance::mixed(32.0 * T::EPSILON);
    for ((inputs, outputs), zero_point) in SHAPES.into_iter().zip([-128, 0, 127, 5].into_iter().cycle()) {
        let (start, stored, label) = (Plain::random(inputs, outputs), bytes(3, inputs), outputs / 2);
        let (x, mut after) = (real_features(&stored, zero_point), start.clone());
        let loss = after.step(&x, label, 0.25);
        for is_int8 in [false, true] {
            let (mut weights, mut bias) = (narrow::<T>(&start.weights), narrow::<T>(&start.bias));
            let mut learner =
                Learner::new(&mut weights, &mut bias).unwrap().int8_features(SCALE, zero_point).unwrap();
            let mut logits = vec![T::of(f64::NAN); outputs];
            learner.forward_int8(&stored, &mut logits).unwrap();
            close.check_all("logits", &logits, &start.logits(&x));
            let found = if is_int8 {
                learner.step_int8(&stored, label, T::of(0.25), &mut logits)
            } else {
                learner.step(&narrow::<T>(&x), label, T::of(0.25), &mut logits)
            };
            close.check("loss", found.unwrap(), loss);
            close.check_all("weights", &widen(&weights), &after.weights);
            close.check_all("bias", &widen(&bias), &after.bias);
        }
    }
}

#[test]
fn float_steps_match_a_plain_one() {
    on_every_backend(floats_match_a_plain_step::<f32>);
    floats_match_a_plain_step::<f64>();
}

#[test]
fn integer_steps_match_a_plain_one() {
    for ((inputs, outputs), zero_point) in SHAPES.into_iter().zip([-128, 0, 127, 5].into_iter().cycle()) {
        for rate in [0.0, 1e-4, 0.01, 0.25, 8.0] {
            let (mut weights, mut bias) = Plain::random(inputs, outputs).integers();
            let (mut plain, stored) = (Plain::of_integers(&weights, &bias), bytes(3, inputs));
            let (x, label, mut logits) = (real_features(&stored, zero_point), outputs / 2, vec![7; outputs]);
            let mut learner = IntegerLearner::new(&mut weights, &mut bias, SCALE, zero_point).unwrap();

            learner.forward_int8(&stored, &mut logits).unwrap();
            let steps = x.iter().map(|x| x.abs()).sum::<f64>() / f64::from(SCALE);
            within((steps + 1.0) / 65_536.0).check_all("logits", &fixed(&logits, 16), &plain.logits(&x));

            // From here on the step is held to the logits that it had.
            let start = plain.clone();
            let exact = start.logits(&x);
            let offsets: Vec<_> =
                fixed(&logits, 16).iter().zip(exact).map(|(had, exact)| had - exact).collect();
            plain.bias.iter_mut().zip(&offsets).for_each(|(bias, offset)| *bias += offset);
            let loss = plain.step(&x, label, rate);
            plain.bias.iter_mut().zip(&offsets).for_each(|(bias, offset)| *bias -= offset);

            let found = learner.step_int8(&stored, label, rate as f32, &mut logits).unwrap();
            within(1.1e-3).check("loss", found as f64 / 65_536.0, loss);
            let (found, slope) = (Plain::of_integers(&weights, &bias), 4e-4);
            let (peak, unit) = (255.0 * f64::from(SCALE), 2_f64.powi(-30) / f64::from(SCALE));
            within(rate * slope * peak + unit).check_all("weights", &found.weights, &plain.weights);
            within(rate * slope + 2_f64.powi(-20)).check_all("bias", &found.bias, &plain.bias);
        }
    }
}

/// The loss counts a logit's whole distance from the top, though the table reaches only 64.
#[test]
fn integer_loss_of_a_hopeless_class() {
    let (mut weights, mut bias) = ([0; 2], [1000 << 20, -1000 << 20]);
    let mut learner = IntegerLearner::new(&mut weights, &mut bias, SCALE, 0).unwrap();
    let loss = learner.step_int8(&[0], 1, 1.0, &mut [0; 2]).unwrap();
    assert!(loss.abs_diff(2000 << 16) <= 2, "{loss}");
    within(1e-4).check_all("bias", &fixed(&bias, 20), &[999.0, -999.0]);
}

#[test]
fn integers_stop_at_the_ends_of_their_range() {
    let start = [i32::MAX - 9, i32::MIN + 9, i32::MIN + 9, i32::MAX - 9];
    let (mut weights, mut bias) = (start, [i32::MAX - 9; 2]);
    let mut learner = IntegerLearner::new(&mut weights, &mut bias, SCALE, 0).unwrap();
    learner.step_int8(&[127, 127], 0, 8.0, &mut [0; 2]).unwrap();
    assert_eq!((weights[0], weights[2], bias[0]), (i32::MAX, i32::MIN, i32::MAX));

    let (mut weights, mut bias, mut logits) = ([[i32::MAX; 200], [i32::MIN; 200]].concat(), [0; 2], [0; 2]);
    let mut learner = IntegerLearner::new(&mut weights, &mut bias, SCALE, -128).unwrap();
    learner.forward_int8(&[127; 200], &mut logits).unwrap();
    assert_eq!(logits, [i32::MAX, i32::MIN]);
    refused(learner.step_int8(&[127; 200], 1, 0.1, &mut logits), ErrorKind::Unsupported, "weights");
    assert_eq!(bias, [0; 2]);
}

/// Both start from zeros and with nine classes. The tenth is a row that is appended later.
#[test]
fn both_learn_digits_alike_and_take_a_new_class() {
    let row = |line: &str| line.split(',').map(|cell| cell.parse().unwrap()).collect::<Vec<i16>>();
    let example = |row: Vec<i16>| (row[..64].iter().map(|pixel| (15 * pixel - 128) as i8).collect(), row[64]);
    let digits: Vec<(Vec<i8>, i16)> =
        include_str!("../../examples/data/digits.csv").lines().skip(1).map(row).map(example).collect();
    let (mut weights, mut bias, mut logits) = ([0.0_f32; 640], [0.0; 10], [0.0; 10]);
    let (mut whole_weights, mut whole_bias, mut whole_logits) = ([0; 640], [0; 10], [0; 10]);
    let (scale, mut correct) = (1.0 / 240.0, [0_usize; 2]);
    for (classes, rate) in [(9, 0.2), (10, 0.2), (10, 0.05)] {
        let floats = Learner::new(&mut weights[..64 * classes], &mut bias[..classes]).unwrap();
        let mut floats = floats.int8_features(scale, -128).unwrap();
        let (whole_weights, whole_bias) = (&mut whole_weights[..64 * classes], &mut whole_bias[..classes]);
        let mut integers = IntegerLearner::new(whole_weights, whole_bias, scale, -128).unwrap();
        let (logits, whole_logits) = (&mut logits[..classes], &mut whole_logits[..classes]);
        for (index, (features, digit)) in digits.iter().enumerate() {
            if index % 5 != 4 && (*digit as usize) < classes {
                floats.step_int8(features, *digit, rate, logits).unwrap();
                integers.step_int8(features, *digit, rate, whole_logits).unwrap();
            }
        }
        correct = [0; 2];
        for (features, digit) in digits.iter().skip(4).step_by(5) {
            floats.forward_int8(features, logits).unwrap();
            integers.forward_int8(features, whole_logits).unwrap();
            for (count, logits) in correct.iter_mut().zip([widen(logits), fixed(whole_logits, 16)]) {
                *count += usize::from(reference::ranking(&logits)[0] == *digit as usize);
            }
        }
    }
    // Of 359, so a point is 3.6.
    assert!(correct[0] >= 335 && correct[0].abs_diff(correct[1]) <= 3, "{correct:?}");
}

#[test]
fn a_layer_needs_whole_rows_and_a_scale() {
    for (weights, bias, operand) in [(4, 0, "bias"), (0, 2, "weights"), (1, 2, "weights"), (5, 2, "weights")]
    {
        refused(Learner::new(&mut vec![0.0; weights], &mut vec![0.0; bias]), ErrorKind::Length, operand);
        let (weights, bias) = (&mut vec![0; weights], &mut vec![0; bias]);
        refused(IntegerLearner::new(weights, bias, SCALE, 0), ErrorKind::Length, operand);
    }
    let (kind, operand) = (ErrorKind::InvalidOption, "feature_scale");
    for scale in [0.0, -0.5, 1e-40, f32::INFINITY, f32::NAN] {
        refused(Learner::new(&mut [0.0], &mut [0.0]).unwrap().int8_features(scale, 0), kind, operand);
        refused(IntegerLearner::new(&mut [0], &mut [0], scale, 0), kind, operand);
    }
    refused(Learner::new(&mut [0.0], &mut [0.0]).unwrap().step_int8(&[0], 0, 0.1, &mut [0.0]), kind, operand);
}

#[test]
fn a_refused_step_changes_nothing() {
    let (mut weights, mut bias, mut whole_weights, mut whole_bias) = ([0.5_f32; 6], [1.0; 2], [9; 6], [7; 2]);
    let mut floats = Learner::new(&mut weights, &mut bias).unwrap().int8_features(SCALE, 0).unwrap();
    let mut integers = IntegerLearner::new(&mut whole_weights, &mut whole_bias, SCALE, 0).unwrap();
    let mut both = |features: &[i8], label: i64, rate, len, kind, operand| {
        refused(floats.step_int8(features, label, rate, &mut vec![0.0; len]), kind, operand);
        refused(integers.step_int8(features, label, rate, &mut vec![0; len]), kind, operand);
    };
    both(&[1; 2], 0, 0.1, 2, ErrorKind::Length, "features");
    both(&[1; 3], 0, 0.1, 3, ErrorKind::Length, "scratch");
    for label in [-1, 2, 1 << 32] {
        both(&[1; 3], label, 0.1, 2, ErrorKind::Label, "label");
    }
    for rate in [-0.1, f32::NAN, f32::INFINITY, 1e36] {
        both(&[1; 3], 0, rate, 2, ErrorKind::InvalidOption, "learning_rate");
    }
    // 1 / (256 · SCALE²) is 9.
    refused(integers.step_int8(&[1; 3], 0, 9.01, &mut [0; 2]), ErrorKind::InvalidOption, "learning_rate");
    refused(integers.forward_int8(&[1; 3], &mut [0; 1]), ErrorKind::Length, "logits");
    refused(floats.forward_int8(&[1; 4], &mut [0.0; 2]), ErrorKind::Length, "features");
    for feature in [f32::NAN, f32::NEG_INFINITY] {
        refused(floats.step(&[1.0, feature, 1.0], 0, 0.1, &mut [0.0; 2]), ErrorKind::Unsupported, "features");
    }
    refused(floats.step(&[1e30; 3], 0, 1e9, &mut [0.0; 2]), ErrorKind::InvalidOption, "learning_rate");
    refused(floats.step(&[3e38; 3], 0, 0.0, &mut [0.0; 2]), ErrorKind::Unsupported, "weights");
    assert_eq!((weights, bias, whole_weights, whole_bias), ([0.5; 6], [1.0; 2], [9; 6], [7; 2]));

    // Erased flash reads as NaN.
    weights[5] = f32::from_bits(u32::MAX);
    let result = Learner::new(&mut weights, &mut bias).unwrap().step(&[0.0; 3], 0, 0.1, &mut [0.0; 2]);
    refused(result, ErrorKind::Unsupported, "weights");
    assert_eq!(bias, [1.0; 2]);
}

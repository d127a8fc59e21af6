//! Counts the instructions of one step of each learner, on the layer and example of `c/learning_costs.c`.
#![no_std]
#![no_main]

use core::array::from_fn;
use core::hint::black_box;
use firmware::{board, println};
use losskit::Result;
use losskit::model::{IntegerLearner, Learner};

firmware::program!(main);

const FEATURES: usize = 64;
const CLASSES: usize = 12;

fn main() -> Result<bool> {
    let stored: [i8; CLASSES * FEATURES] = from_fn(|at| ((at * at * 37 % 255) as i32 - 127) as i8);
    let scales: [f32; CLASSES] = from_fn(|class| 0.0004 + 0.00001 * class as f32);
    let stored_bias: [i32; CLASSES] = from_fn(|class| 1000 * class as i32 - 5500);
    let features: [i8; FEATURES] = from_fn(|at| ((at * 89 % 255) as i32 - 127) as i8);
    let (features, label, rate, scale, zero_point) = black_box((&features[..], 3_u8, 0.01, 0.03, -128));

    let (mut weights, mut bias, mut scratch) =
        ([0.0_f32; CLASSES * FEATURES], [0.0; CLASSES], [0.0; CLASSES]);
    let (weights, bias, scratch) = black_box((&mut weights[..], &mut bias[..], &mut scratch[..]));
    let mut learner = Learner::new(weights, bias)?.int8_features(scale, zero_point)?;
    learner.import_int8(&stored, &scales, Some(&stored_bias))?;
    count("FLOATS", || learner.step_int8(features, label, rate, scratch))?;

    let (mut weights, mut bias, mut scratch) = ([0; CLASSES * FEATURES], [0; CLASSES], [0; CLASSES]);
    let (weights, bias, scratch) = black_box((&mut weights[..], &mut bias[..], &mut scratch[..]));
    let mut learner = IntegerLearner::new(weights, bias, scale, zero_point)?;
    learner.import_int8(&stored, &scales, Some(&stored_bias))?;
    count("INTEGERS", || learner.step_int8(features, label, rate, scratch))?;
    Ok(true)
}

fn count<R>(kind: &str, mut step: impl FnMut() -> Result<R>) -> Result<()> {
    let mut result = Ok(());
    let count = board::instructions(&mut || result = black_box(step()).map(drop));
    println!("{kind} {}", count - board::instructions(&mut || {}));
    result
}

//! Trains the last layer of a digit classifier on the device, one image at a time.
//!
//! The 64 pixels stand for the features that a frozen network would give. Weights, gradient and
//! buffers are on the stack, 5.6 KB in all; the images are in flash.
#![no_std]
#![no_main]

use firmware::println;
use losskit::model::{Dense, Optimizer};
use losskit::{Grad, Result, kernel};

firmware::program!(main);

const FEATURES: usize = 64;
const CLASSES: usize = 10;
const PARAMETERS: usize = (FEATURES + 1) * CLASSES;
const LAYER: Dense = Dense::new(FEATURES, CLASSES);
const EPOCHS: u8 = 20;

/// Each image's pixels, from 0 to 16, and then its digit.
static IMAGES: &[[u8; FEATURES + 1]] = include_bytes!(concat!(env!("OUT_DIR"), "/digits.bin")).as_chunks().0;

/// Every fifth image is held out.
fn examples(held_out: bool) -> impl Iterator<Item = ([f32; FEATURES], usize)> {
    let images = IMAGES.iter().enumerate().filter(move |(index, _)| (index % 5 == 4) == held_out);
    images.map(|(_, [pixels @ .., digit])| (pixels.map(|pixel| f32::from(pixel) / 16.0), (*digit).into()))
}

fn main() -> Result<bool> {
    let (mut parameters, mut gradient, mut logits) = ([0.0; PARAMETERS], [0.0; PARAMETERS], [0.0; CLASSES]);
    let (before, _) = score(&parameters)?;
    for epoch in 1..=EPOCHS {
        let optimizer = Optimizer::sgd(0.5 / f32::from(epoch));
        for (features, digit) in examples(false) {
            LAYER.forward(&parameters, &features, &mut logits)?;
            kernel::sparse_softmax_cross_entropy_in_place(&mut logits, digit)?;
            LAYER.backward(&features, &logits, Grad::overwrite(&mut gradient))?;
            optimizer.update(&mut parameters, &gradient, &mut [])?;
        }
    }
    let (correct, count) = score(&parameters)?;
    let per_mille = (1000 * correct + count / 2) / count;
    let (whole, tenths) = (per_mille / 10, per_mille % 10);
    println!("held-out digits: {correct} of {count} correct, {whole}.{tenths}% (untrained: {before})");
    Ok(per_mille >= 950)
}

/// How many held-out images are classified correctly, and how many there are.
fn score(parameters: &[f32]) -> Result<(usize, usize)> {
    let (mut correct, mut count, mut logits) = (0, 0, [0.0; CLASSES]);
    for (features, digit) in examples(true) {
        LAYER.forward(parameters, &features, &mut logits)?;
        correct += usize::from(kernel::argmax(&logits) == Some(digit));
        count += 1;
    }
    Ok((correct, count))
}

//! Trains a softmax classifier on handwritten digits through the fused cross-entropy kernel.

use losskit::{Backend, kernel};

const PIXELS: usize = 64;
const CLASSES: usize = 10;
const EPOCHS: usize = 40;
const LEARNING_RATE: f32 = 0.03;

/// The pixels in [0, 1], then a constant 1 for the bias; and the digit.
type Example = (Vec<f32>, usize);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut train, mut test): (Vec<Example>, Vec<Example>) = (Vec::new(), Vec::new());
    for (row, line) in include_str!("data/digits.csv").lines().skip(1).enumerate() {
        let values = line.split(',').map(str::parse).collect::<Result<Vec<u8>, _>>()?;
        let inputs = values[..PIXELS].iter().map(|&pixel| f32::from(pixel) / 16.0).chain([1.0]).collect();
        (if row % 5 == 4 { &mut test } else { &mut train }).push((inputs, values[PIXELS].into()));
    }

    println!("backend: {}", Backend::current());
    let mut weights = [[0.0; PIXELS + 1]; CLASSES];
    for epoch in 1..=EPOCHS {
        let mut losses = Vec::new();
        for (inputs, digit) in &train {
            let mut grad = logits(&weights, inputs)?;
            losses.push(kernel::sparse_softmax_cross_entropy_in_place(&mut grad, *digit)?);
            for (row, slope) in weights.iter_mut().zip(grad) {
                row.iter_mut()
                    .zip(inputs)
                    .for_each(|(weight, input)| *weight -= LEARNING_RATE * slope * input);
            }
        }
        if epoch == 1 || epoch % 5 == 0 {
            println!("epoch {epoch:2}: loss {:.4}", kernel::safe_mean(&losses, losses.len() as f32));
        }
    }

    let mut correct = 0;
    for (inputs, digit) in &test {
        correct += usize::from(kernel::argmax(&logits(&weights, inputs)?) == Some(*digit));
    }
    println!("test accuracy: {:.3}", correct as f32 / test.len() as f32);
    Ok(())
}

fn logits(weights: &[[f32; PIXELS + 1]; CLASSES], inputs: &[f32]) -> losskit::Result<[f32; CLASSES]> {
    let mut logits = [0.0; CLASSES];
    for (logit, row) in logits.iter_mut().zip(weights) {
        *logit = kernel::weighted_sum(row, inputs)?;
    }
    Ok(logits)
}

//! Links `SoftmaxCrossEntropy::forward_backward`. What it adds to the flash is the size of this
//! program less its size with the `baseline` feature.

#![no_std]
#![no_main]

use core::hint::black_box;
use losskit::loss::SoftmaxCrossEntropy;
use losskit::{Grad, Labels, Loss, Result, View, Weights};

firmware::program!(main);

fn main() -> Result<bool> {
    let (logits, ids, weights) = black_box((&[[0.5_f32; 12]][..], &[2_u8][..], &[0.5_f32][..]));
    let mut buffer = [0.0_f32; 12];
    let grad = black_box(&mut buffer[..]);
    if cfg!(not(feature = "baseline")) {
        let loss = SoftmaxCrossEntropy::new().label_smoothing(black_box(0.1));
        let (logits, labels) = (View::matrix(logits), Labels::classes(ids));
        let result =
            loss.forward_backward(logits, labels, Weights::per_example(weights), Grad::overwrite(grad));
        black_box(result.map(|mean| mean.value()).ok());
    }
    // Hidden, so that the code that reports a failure is in both builds.
    black_box(Ok(true))
}

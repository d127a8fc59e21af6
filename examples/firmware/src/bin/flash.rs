//! Links weighted sum, safe mean and both cross-entropies. What they add to the flash is the
//! size of this program less its size with the `baseline` feature.
#![no_std]
#![no_main]

use core::hint::black_box;
use losskit::{Grad, Result, kernel};

firmware::program!(main);

fn main() -> Result<bool> {
    let (logits, labels) = black_box((&[0.5_f32, -1.0, 2.0][..], &[0.0_f32, 0.0, 1.0][..]));
    let mut buffer = [0.0_f32; 3];
    let grad = black_box(&mut buffer[..]);
    if cfg!(not(feature = "baseline")) {
        black_box([
            kernel::weighted_sum(logits, labels).ok(),
            Some(kernel::safe_mean(logits, black_box(3.0))),
            kernel::sigmoid_cross_entropy_fused(logits, labels, black_box(None), Grad::overwrite(grad)).ok(),
            kernel::softmax_cross_entropy_fused(logits, labels, Grad::overwrite(grad)).ok(),
        ]);
    }
    if cfg!(feature = "planted-panic") {
        black_box(logits[3]);
    }
    // Hidden, so that the code that reports a failure is in both builds.
    black_box(Ok(true))
}

//! Links `SoftmaxCrossEntropy::forward_backward` on a packed matrix. The values are hidden, but the
//! compiler sees the constructors of the operands, and so leaves the general driver out. The feature
//! `general` hides those too.
//!
//! What the call adds to the flash is the size of this program less its size with `baseline`.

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
        let call = (loss, logits, labels, Weights::per_example(weights), Grad::overwrite(grad));
        let (loss, logits, labels, weights, grad) =
            if cfg!(feature = "general") { black_box(call) } else { call };
        let result = loss.forward_backward(logits, labels, weights, grad);
        black_box(result.map(|mean| mean.value()).ok());
    }
    // Hidden, so that the code that reports a failure is in both builds.
    black_box(Ok(true))
}

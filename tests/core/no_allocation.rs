//! The core never allocates, not even on a thread's first call or to make an error.

use crate::allocations::count;
use crate::support::on_every_backend;
use losskit::loss::{SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit::{Grad, Labels, Loss, Outputs, View, Weights, kernel};

#[test]
fn the_counter_counts() {
    assert_eq!(count(|| drop(std::hint::black_box(vec![0_u8; 1]))), 1);
}

#[test]
fn kernels_and_losses_do_not_allocate() {
    let (x, mut out, ids) = ([0.5_f32; 600], [0.0; 600], [1_u8; 60]);
    let calls = || {
        on_every_backend(|| {
            kernel::weighted_sum(&x, &x).unwrap();
            kernel::softmax(&x, &mut out).unwrap();
            kernel::log_softmax_backward(&x, &x, Grad::accumulate(&mut out)).unwrap();
            kernel::top_k(&x, &mut [0; 50]).unwrap();
            kernel::sigmoid_cross_entropy_fused(&x, &x, Some(&x), Grad::overwrite(&mut out)).unwrap();
            kernel::sparse_softmax_cross_entropy_in_place(&mut out, 600).unwrap_err();
            let (logits, weights) = (View::new(&x, &[60, 10]).unwrap(), Weights::per_example(&x[..60]));
            let losses: [(&dyn Loss<f32>, _); 2] = [
                (&SigmoidCrossEntropy::new(), Labels::constant(1.0)),
                (&SoftmaxCrossEntropy::new().class_weights(&x[..10]), Labels::classes(&ids)),
            ];
            for (loss, labels) in losses {
                let weight_grad = &mut [0.0; 60];
                let outputs =
                    Outputs::new().grad(Grad::overwrite(&mut out)).weight_grad(Grad::overwrite(weight_grad));
                loss.compute(logits.into(), labels, weights, outputs).unwrap();
            }
        });
    };
    assert_eq!(count(calls), 0);
}

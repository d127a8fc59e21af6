//! Equal inputs give equal bits: in any lane, and on any number of threads.

use crate::support::{Tolerance, boundary_lengths, narrow, on_every_backend, reference, uniform};
use losskit::loss::{SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit::{Backend, Grad, Labels, Logits, Loss, Outputs, Reduced, View, Weights, kernel};

fn run(
    loss: &dyn Loss<f32>,
    logits: Logits<'_, f32>,
    labels: Labels<'_, f32>,
) -> (Reduced<f32>, Vec<f32>, Vec<f32>) {
    let count = loss.compute(logits, labels, Weights::ONE, Outputs::new()).unwrap().count() as usize;
    let (mut each, mut grad) = (vec![0.0; count], vec![0.0; logits.shape().iter().product()]);
    let outputs = Outputs::new().losses(&mut each).grad(Grad::overwrite(&mut grad));
    (loss.compute(logits, labels, Weights::ONE, outputs).unwrap(), each, grad)
}

#[track_caller]
fn assert_periodic(values: &[f32], period: usize) {
    assert!(
        values.iter().zip(values.iter().skip(period)).all(|(a, b)| a.to_bits() == b.to_bits()),
        "{values:?}"
    );
}

#[test]
fn position_does_not_change_the_bits() {
    // Several values, because with and without FMA most round alike. The int8 path works in blocks.
    let pattern = [-18_i8, 7, 29, -3, 11];
    on_every_backend(|| {
        for len in boundary_lengths() {
            let quantized: Vec<i8> = pattern.iter().copied().cycle().take(len).collect();
            let (logits, mut out) = (Logits::int8(&quantized, 0.13, 0).unwrap(), vec![0.0; len]);
            kernel::sigmoid(logits, &mut out).unwrap();
            assert_periodic(&out, pattern.len());
            kernel::softmax(logits, &mut out).unwrap();
            assert_periodic(&out, pattern.len());
            let (_, each, grad) = run(&SigmoidCrossEntropy::new(), logits, Labels::constant(0.3));
            assert_periodic(&each, pattern.len());
            assert_periodic(&grad, pattern.len());
        }
        for (rows, classes) in [(15, 5), (33, 5), (257, 10), (35, 130)] {
            let logits = narrow::<f32>(&uniform(1, classes, -3.0, 3.0)).repeat(rows);
            let logits = View::new(&logits, &[rows, classes]).unwrap().into();
            let (_, each, grad) = run(&SoftmaxCrossEntropy::new(), logits, Labels::classes(&vec![2; rows]));
            assert_periodic(&each, 1);
            assert_periodic(&grad, classes);
        }
    });
}

/// A call large enough to be split into parts, with the same result on any pool.
#[test]
fn a_split_call_is_right_on_any_number_of_threads() {
    for (rows, classes) in [(27_001, 10), (7, 40_003)] {
        let x = uniform(2, rows * classes, -3.0, 3.0);
        let ids: Vec<usize> = (0..rows).map(|row| row * 7 % classes).collect();
        let logits = narrow::<f32>(&x);
        let logits = View::new(&logits, &[rows, classes]).unwrap().into();
        let call = || run(&SoftmaxCrossEntropy::new(), logits, Labels::classes(&ids));
        let (reduced, each, grad) = call();
        let expected = x
            .chunks(classes)
            .zip(&ids)
            .map(|(x, &id)| reference::softmax_cross_entropy(x, &reference::one_hot(id, classes), 0.0));
        let (losses, slopes): (Vec<f64>, Vec<Vec<f64>>) = expected.unzip();
        let tolerance = Tolerance::epsilons::<f32>(16.0);
        tolerance.check("value", reduced.value(), reference::sum(losses.iter().copied()) / rows as f64);
        tolerance.check_all("losses", &each, &losses);
        tolerance.check_all(
            "grad",
            &grad,
            &slopes.concat().iter().map(|slope| slope / rows as f64).collect::<Vec<_>>(),
        );

        #[cfg(feature = "rayon")]
        {
            // On a backend that is not the workers' default, which they must therefore inherit.
            let on = |threads| {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
                pool.install(|| Backend::Scalar.run(|| (call(), kernel::sum(&narrow::<f32>(&x)))))
            };
            assert!(on(1) == on(3));
        }
    }
}

#[test]
fn a_chosen_backend_lasts_for_its_task() {
    let default = Backend::current();
    assert_eq!(Backend::Scalar.run(Backend::current), Some(Backend::Scalar));
    assert_eq!(Backend::current(), default);
    let foreign = if cfg!(target_arch = "aarch64") { Backend::Avx2 } else { Backend::Neon };
    assert_eq!(foreign.run(|| ()), None);
}

#[test]
fn a_zero_gradient_has_the_same_sign_in_every_row() {
    let (logits, mut grad) = (View::matrix(&[[0.0, f32::NEG_INFINITY]; 37]), [1.0; 74]);
    on_every_backend(|| {
        let (labels, out) = (Labels::classes(&[0; 37]), Grad::overwrite(&mut grad).scale(-1.0));
        SoftmaxCrossEntropy::new().forward_backward(logits, labels, Weights::ONE, out).unwrap();
        assert!(grad.map(f32::to_bits).chunks(2).all(|row| row == [grad[0].to_bits(), grad[1].to_bits()]));
    });
}

#[test]
fn positive_weights_give_the_same_bits_however_they_are_given() {
    let [x, y] = [uniform(1, 120, -4.0, 4.0), uniform(2, 120, 0.0, 1.0)].map(|values| narrow::<f32>(&values));
    for (classes, weight) in [(1, 1.0), (3, 1.0), (1, 2.5), (3, 2.5)] {
        let [logits, labels] = [&x, &y].map(|values| View::new(values, &[120 / classes, classes]).unwrap());
        let (loss, each) = (SigmoidCrossEntropy::new(), vec![weight; classes]);
        on_every_backend(|| {
            let [scalar, listed] = [loss.positive_weight(weight), loss.positive_weights(&each)]
                .map(|loss| run(&loss, logits.into(), Labels::dense(labels)));
            assert!(scalar == listed, "{classes} classes of weight {weight}");
        });
    }
}

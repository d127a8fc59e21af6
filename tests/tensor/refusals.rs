//! Bad input is named, and nothing is written.

use losskit::density::{self, BatchNormalization, Categorical, ExpRelaxedCategorical, Normal};
use losskit::penalty::{self, Balance, Code, GaussianNll, GradientPenalty, L1L2, Reconstruction};
use losskit::{Grad, Labels, Loss, Outputs, Reduction, Result, View, Weights, tensor};

const X: View<'static, f32> = View::matrix(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);

/// `call` gets six elements to write to.
#[track_caller]
fn refused<R>(message: &str, call: impl FnOnce(&mut [f32]) -> Result<R>) {
    let mut out = [7.0; 6];
    let error = call(&mut out).err().expect("accepted").to_string();
    assert!(error.starts_with(message), "{error}");
    assert_eq!(out, [7.0; 6]);
}

#[test]
fn tensor() {
    refused("axis: is 2, expected a value in [-rank, rank)", |out| tensor::sum(X, &[2], out));
    refused("axis: is -3", |out| tensor::softmax(X, -3, out));
    refused("axis: is -", |out| tensor::log_softmax(X, isize::MIN, out));
    refused("axis: is -1, expected no axis to be named twice", |out| tensor::mean(X, &[1, -1], out));
    refused("out: length is 6, expected 3", |out| tensor::sum(X, &[0], out));
    refused("out: length is 6, expected 2", |out| tensor::log_sum_exp(X, &[1], out));
    refused("upstream: length is 1, expected 3", |out| {
        tensor::sum_backward(&[2, 3], &[0], &[1.0], Grad::overwrite(out))
    });
    refused("grad: length is 6, expected 4", |out| {
        tensor::mean_backward(&[4], &[0], &[1.0], Grad::overwrite(out))
    });
    refused("shape: the product", |out| {
        tensor::sum_backward(&[usize::MAX, 2], &[0], &[1.0; 2], Grad::overwrite(out))
    });
    refused("upstream: length is 2, expected 6", |out| {
        tensor::softmax_backward(X, 1, &[1.0; 2], Grad::overwrite(out))
    });
    refused("grad: length is 6, expected 1", |out| {
        tensor::log_sum_exp_backward(&[1.0], &[0], &[1.0], Grad::overwrite(out))
    });
    refused("values: shape is [2], expected one that broadcasts to [2, 3]", |out| {
        tensor::broadcast(&[1.0; 2], &[2, 3], Grad::overwrite(out))
    });
    refused("out: length is 6, expected 3", |out| tensor::broadcast(&[1.0], &[3], Grad::overwrite(out)));
    refused("shape: shape is [1, 2, 3]", |out| tensor::unbroadcast(X, &[1, 2, 3], Grad::overwrite(out)));
    refused("grad: length is 6, expected 3", |out| tensor::unbroadcast(X, &[3], Grad::overwrite(out)));
}

#[test]
fn density() {
    refused("scale: is 0 at index 1", |_| Normal::new(&[0.0], &[1.0, 0.0]));
    refused("loc: shape is [2]", |out| Normal::new(&[0.0; 2], &[1.0])?.log_prob(X, out));
    refused("grad: length is 6, expected 1", |out| {
        Normal::new(&[0.0], &[1.0])?.loc_grad(X, &[1.0; 6], Grad::overwrite(out))
    });
    refused("upstream: length is 1", |out| {
        Normal::new(&[0.0], &[1.0])?.value_grad(X, &[1.0], Grad::overwrite(out))
    });
    refused("labels: is 3 at row 1", |out| {
        Categorical::new(X).log_prob(Labels::classes(&[0, 3]), &mut out[..2])
    });
    refused("temperatures: is -1", |_| ExpRelaxedCategorical::new(X, &[-1.0]));
    refused("temperatures: length is 3, expected 2", |_| ExpRelaxedCategorical::new(X, &[1.0; 3]));
    refused("values: shape is [6]", |out| {
        ExpRelaxedCategorical::new(X, &[1.0])?.log_prob(&[0.0; 6], &mut out[..2])
    });
    refused("grad: length is 6, expected 1", |out| {
        ExpRelaxedCategorical::new(X, &[1.0])?.temperature_grad(X, &[1.0; 2], Grad::overwrite(out))
    });
    refused("values: is -2 at index 1", |out| density::lbeta(&[1.0, -2.0], &mut out[..1]));
    refused("out: length is 6, expected 2", |out| density::lbeta(X, out));
    refused("values: shape is []", |out| density::lbeta(View::new(&[1.0], &[])?, out));
    let layer = BatchNormalization::new(&[1.0; 3]);
    refused("gamma: length is 3, expected 2", |out| layer.axis(0).value_grad(X, Grad::overwrite(out)));
    refused("epsilon: is -1", |out| layer.epsilon(-1.0).value_grad(X, Grad::overwrite(out)));
    refused("moving_variance: is -1 at index 2", |_| {
        layer.moving_variance(&[1.0, 1.0, -1.0]).inverse_log_det_jacobian(X)
    });
    refused("momentum: length is 2, expected 6", |x| {
        density::leapfrog(x, &mut [1.0; 2], &mut [0.0; 6], 0.1, 1, |_, _| ())
    });
    refused("step_size: is", |x| density::leapfrog(x, &mut [1.0; 6], &mut [0.0; 6], f32::NAN, 1, |_, _| ()));
}

#[test]
fn penalty() {
    let run = |loss: &dyn Loss<f32>, labels, out: &mut [f32]| {
        loss.compute(X.into(), labels, Weights::ONE, Outputs::new().grad(Grad::overwrite(out)))
    };
    refused("target: is 0", |out| run(&GradientPenalty::new().target(0.0), Labels::NONE, out));
    refused("epsilon: is -1", |out| run(&GradientPenalty::new().epsilon(-1.0), Labels::NONE, out));
    refused("labels: this loss takes none", |out| run(&GradientPenalty::new(), Labels::dense(X), out));
    refused("gradients: shape is []", |_| {
        GradientPenalty::new().forward(View::new(&[1.0], &[])?, Labels::NONE, Weights::ONE)
    });
    refused("l2: is -1", |out| run(&L1L2::new().l2(-1.0), Labels::NONE, out));
    refused("scale: is 0", |out| run(&GaussianNll::new().scale(0.0), Labels::dense(X), out));
    refused("generated: shape is [6]", |out| penalty::interpolate(X, &[0.0; 6], &[0.5; 2], out));
    refused("alphas: length is 3, expected 2", |out| penalty::interpolate(X, X, &[0.5; 3], out));
    refused("reconstructed y: shape is [6]", |out| {
        penalty::cycle_consistency_loss(
            Reconstruction::new(X, X).grad(Grad::overwrite(out)),
            Reconstruction::new(&[0.0; 6], X),
        )
    });

    let combine = |out: &mut [f32], other: &[&[f32]], balance| {
        penalty::combine_adversarial_loss(0.0, &mut <[_; 2]>::from(out.split_at_mut(3)), 0.0, other, balance)
    };
    let three = &[1.0; 3][..];
    refused("adversarial_grads: length is 1, expected 2", |out| combine(out, &[three], Balance::weight(1.0)));
    refused("a tensor of adversarial_grads: length is 1", |out| {
        combine(out, &[three, &[1.0]], Balance::weight(1.0))
    });
    refused("gradient_ratio: is", |out| combine(out, &[three; 2], Balance::gradient_ratio(f32::INFINITY)));

    let digit = |ids| Code::categorical(Categorical::new(X), Labels::classes(View::vector(ids)));
    let information = |codes: &mut [Code<'_, f32>], weights| {
        penalty::mutual_information_penalty(codes, weights, Reduction::Sum, Outputs::new())
    };
    refused("labels: is 3 at row 0", |out| {
        let first =
            Code::categorical(Categorical::new(X), Labels::classes(&[0, 1])).grad(Grad::overwrite(out));
        information(&mut [first, digit(&[3, 1])], Weights::ONE)
    });
    refused("scale_grad: a categorical code has no scale", |out| {
        let code = Code::categorical(Categorical::new(X), Labels::classes(&[0, 1]));
        information(&mut [code.scale_grad(Grad::overwrite(out))], Weights::ONE)
    });
    refused("weights: shape is [2]", |_| information(&mut [digit(&[0, 1])], Weights::per_example(&[1.0; 2])));
    refused("the number of codes: is 33", |_| {
        information(&mut [(); 33].map(|()| digit(&[0, 1])), Weights::ONE)
    });
}

/// Would never end, if any of these took a step for each row.
#[test]
fn a_vast_shape_without_elements_takes_no_time() {
    use losskit::loss::{CosineDistance, PairwiseSquaredError, SquaredError};
    const VAST: usize = usize::MAX / 2;
    let hollow = |shape: [usize; 2]| View::<f32>::new(&[], &shape).unwrap();
    let zero = Labels::constant(0.0);
    for (loss, labels, shape) in [
        (&PairwiseSquaredError::new() as &dyn Loss<f32>, zero, [VAST, 0]),
        (&CosineDistance::new(), zero, [VAST, 0]),
        (&CosineDistance::new().axis(0), zero, [0, VAST]),
        (&GradientPenalty::new(), Labels::NONE, [VAST, 0]),
    ] {
        let result = loss.compute(hollow(shape).into(), labels, Weights::ONE, Outputs::new());
        assert!(result.unwrap_err().to_string().ends_with("or at most 65536 losses"));
    }
    assert_eq!(CosineDistance::new().forward(hollow([1 << 16, 0]), zero, Weights::ONE).unwrap().value(), 1.0);

    let none = || Grad::<f32>::overwrite(&mut []);
    for (x, vast) in [(hollow([VAST, 0]), 0), (hollow([0, VAST]), 1)] {
        assert_eq!(SquaredError::new().forward(x, zero, Weights::ONE).unwrap().count(), 0);
        for axis in [0, 1] {
            tensor::softmax(x, axis, &mut []).unwrap();
            tensor::log_softmax_backward(x, axis, &[], none()).unwrap();
        }
        tensor::mean(x, &[vast], &mut []).unwrap();
        tensor::mean_backward(x.shape(), &[vast], &[], none()).unwrap();
        tensor::log_sum_exp(x, &[vast], &mut []).unwrap();
        tensor::log_sum_exp_backward(x, &[vast], &[], none()).unwrap();
        tensor::broadcast(&[1.0], x.shape(), none()).unwrap();
        Normal::new(&[0.0], &[1.0]).unwrap().log_prob(x, &mut []).unwrap();
        let mut sum = [7.0];
        tensor::unbroadcast(x, &[], Grad::overwrite(&mut sum)).unwrap();
        assert_eq!(sum, [0.0]);
        let layer = BatchNormalization::new(&[]).axis(1 - vast);
        assert!(layer.inverse_log_det_jacobian(x).is_ok_and(|value| value == 0.0));
    }
}

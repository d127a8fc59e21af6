//! Bad input is named, and nothing is written.

use losskit::loss::{Precomputed, SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit::{ErrorKind, Grad, Labels, Logits, Loss, Outputs, Reduced, Reduction, View, Weights, kernel};

/// The message that a call on 2×3 logits is refused with.
#[track_caller]
fn refusal(loss: impl Loss<f32>, labels: Labels<'_, f32>, weights: Weights<'_, f32>) -> String {
    let mut grad = [7.0; 6];
    let error = loss
        .forward_backward(View::matrix(&[[0.5; 3]; 2]), labels, weights, Grad::overwrite(&mut grad))
        .unwrap_err();
    assert_eq!(grad, [7.0; 6]);
    error.to_string()
}

#[test]
fn messages_name_the_cause() {
    let (sigmoid, softmax) = (SigmoidCrossEntropy::new(), SoftmaxCrossEntropy::new());
    let (half, ids, one) = (Labels::constant(0.5), Labels::classes(&[0, 1]), Weights::ONE);
    let stray = Labels::dense(View::matrix(&[[0.0, 1.0, 1.0], [0.0, -0.25, 1.0]]));
    for (found, expected) in [
        (refusal(sigmoid, stray, one), "labels: is -0.25 at index 4, expected a value in [0, 1]"),
        (
            refusal(sigmoid, Labels::constant(f32::NAN), one),
            "labels: is NaN at index 0, expected a value in [0, 1]",
        ),
        (
            refusal(sigmoid, Labels::dense(&[0.0; 6]), one),
            "labels: shape is [6], expected that of the logits, [2, 3]",
        ),
        (refusal(sigmoid, Labels::NONE, one), "labels: are missing, and this loss needs them"),
        (refusal(Precomputed::new(), half, one), "labels: this loss takes none; pass Labels::NONE"),
        (
            refusal(softmax, Labels::classes(&[0, 3]), one),
            "labels: is 3 at row 1, expected a class id in [0, 3)",
        ),
        (
            refusal(softmax, Labels::classes(&[-1, 0]), one),
            "labels: is -1 at row 0, expected a class id in [0, 3)",
        ),
        (
            refusal(softmax, Labels::classes(&[0]), one),
            "labels: shape is [1], expected one class id per row, [2]",
        ),
        (
            refusal(sigmoid, half, Weights::broadcast(&[1.0; 2])),
            "weights: shape is [2], expected a scalar, or each size to be 1 or that of the losses, [2, 3]",
        ),
        (
            refusal(sigmoid, half, Weights::per_example(&[1.0; 3])),
            "weights: shape is [3], expected the leading axes of the losses, [2, 3]",
        ),
        (
            refusal(sigmoid.label_smoothing(1.5), half, one),
            "label_smoothing: is 1.5, expected a value in [0, 1]",
        ),
        (
            refusal(softmax.label_smoothing(-0.1), ids, one),
            "label_smoothing: is -0.1, expected a value in [0, 1]",
        ),
        (
            refusal(sigmoid.positive_weight(-1.0), half, one),
            "positive_weight: is -1, expected a finite number, 0 or more",
        ),
        (
            refusal(sigmoid.positive_weights(&[1.0; 2]), half, one),
            "positive_weights: length is 2, expected 3",
        ),
        (refusal(softmax.class_weights(&[1.0; 2]), ids, one), "class_weights: length is 2, expected 3"),
        (
            refusal(softmax.class_weights(&[1.0, f32::INFINITY, 1.0]), ids, one),
            "class_weights: is inf at index 1, expected a finite number, 0 or more",
        ),
        (refusal(softmax.ignore_label(0), half, one), "ignore_label: needs class ids, not dense labels"),
        (
            refusal(softmax.reduction(Reduction::DivideBy(f32::NAN)), ids, one),
            "divisor: is NaN, expected a finite number",
        ),
    ] {
        assert_eq!(found, expected);
    }
}

#[test]
fn a_bad_label_anywhere_is_found_before_anything_is_written() {
    let len = 140_000;
    let (logits, mut weights, mut grad) = (vec![0.5_f32; len], vec![1.0; len], vec![7.0; len]);
    for place in [0, 31, 70_000, len - 1] {
        let mut labels = vec![1.0; len];
        labels[place] = 1.000_000_1;
        let loss = SigmoidCrossEntropy::new();
        let error =
            loss.forward_backward(&logits, Labels::dense(&labels), Weights::ONE, Grad::overwrite(&mut grad));
        assert!(error.unwrap_err().to_string().contains(&format!("1.0000001 at index {place},")));
        assert!(kernel::sigmoid_cross_entropy_in_place(&mut grad, &labels, None).is_err());
        assert!(grad.iter().all(|&value| value == 7.0));
        weights[place] = 0.0;
        assert!(loss.forward(&logits, Labels::dense(&labels), Weights::per_example(&weights)).is_ok());
    }
}

#[test]
fn wrong_lengths_are_refused() {
    let (two, three) = (&[0.5_f32; 2], &mut [7.0; 3]);
    let run = |outputs: Outputs<'_, f32>| {
        Precomputed::new().compute(two.into(), Labels::NONE, Weights::ONE, outputs).map(drop)
    };
    for (result, operand) in [
        (run(Outputs::new().losses(three)), "losses"),
        (run(Outputs::new().upstream(three)), "upstream"),
        (run(Outputs::new().grad(Grad::overwrite(three))), "grad"),
        (run(Outputs::new().weight_grad(Grad::overwrite(three))), "weight_grad"),
        (kernel::exp(two, three), "out"),
        (kernel::softmax(two, three), "out"),
        (kernel::log_softmax(two, three), "out"),
        (kernel::top_k(two, &mut [0; 3]), "k"),
        (kernel::sigmoid_backward(two, two, Grad::overwrite(three)), "grad"),
        (kernel::softmax_backward(two, two, Grad::overwrite(three)), "grad"),
        (kernel::log_softmax_backward(two, two, Grad::overwrite(three)), "grad"),
        (kernel::sigmoid_backward(two, three, Grad::overwrite(&mut [0.0; 2])), "upstream"),
        (kernel::softmax_backward(two, three, Grad::overwrite(&mut [0.0; 2])), "upstream"),
        (kernel::log_softmax_backward(two, three, Grad::overwrite(&mut [0.0; 2])), "upstream"),
        (kernel::log_sum_exp_backward(two, Grad::overwrite(three)), "grad"),
        (kernel::sigmoid_cross_entropy(two, three, None).map(drop), "labels"),
        (kernel::sigmoid_cross_entropy(two, two, Some(three)).map(drop), "weights"),
        (kernel::sigmoid_cross_entropy_fused(two, two, None, Grad::overwrite(three)).map(drop), "grad"),
        (kernel::softmax_cross_entropy_in_place(three, two).map(drop), "labels"),
        (kernel::softmax_cross_entropy_fused(two, two, Grad::overwrite(three)).map(drop), "grad"),
        (kernel::sparse_softmax_cross_entropy_fused(two, 0, Grad::overwrite(three)).map(drop), "grad"),
    ] {
        assert_eq!(
            result.map_err(|error| (error.kind(), error.operand())),
            Err((ErrorKind::Length, operand))
        );
    }
    assert_eq!(kernel::sparse_softmax_cross_entropy_in_place(three, 3).unwrap_err().kind(), ErrorKind::Label);
    assert_eq!(three, &[7.0; 3]);
}

#[test]
fn limits_are_stated() {
    assert_eq!(View::new(&[0.0], &[1; 7]).unwrap_err().to_string(), "rank: is 7, expected at most 6");
    assert_eq!(View::<f32>::new(&[], &[0, usize::MAX, 2]).unwrap_err().kind(), ErrorKind::Overflow);
    assert_eq!(Logits::<f32>::int8(&[0], 0.0, 0).unwrap_err().operand(), "scale");
    let no_classes = View::<f32>::new(&[], &[usize::MAX, 0]).unwrap();
    let error =
        SoftmaxCrossEntropy::new().forward(no_classes, Labels::constant(0.0), Weights::ONE).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Shape);
    assert!(Reduced::<f32>::empty(Reduction::Sum).merge(Reduced::empty(Reduction::MeanByCount)).is_err());
}

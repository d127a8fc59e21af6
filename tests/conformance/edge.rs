//! The cases whose logits are int8 or f16.

use crate::case::{Answer, Case, Tensor, Verdict};
use crate::support::Tolerance;
use losskit::loss::SoftmaxCrossEntropy;
use losskit::{Labels, Logits, Loss, View, Weights, kernel};

pub(crate) fn check(case: &Case) -> Option<Verdict> {
    match (case.params["dtype"].as_str()?, case.op.as_str()) {
        ("int8", "softmax") => Some(int8_softmax(case)),
        ("f16", "sparse_softmax_cross_entropy") => Some(f16_cross_entropy(case)),
        _ => None,
    }
}

fn int8_softmax(case: &Case) -> Verdict {
    let [scale, zero_point, output_scale, output_zero_point] =
        ["input_scale", "input_zero_point", "output_scale", "output_zero_point"]
            .map(|name| case.param(name).unwrap());
    assert_eq!((output_scale, output_zero_point), (1.0 / 256.0, -128.0), "not TFLite's output");
    let logits = case.input("logits");
    let values: Vec<i8> = logits.exact.iter().map(|&value| value as i8).collect();
    let (classes, mut found) = (*logits.shape.last().unwrap(), vec![0; values.len()]);
    for (row, out) in values.chunks(classes).zip(found.chunks_mut(classes)) {
        kernel::softmax_to_int8(Logits::int8(row, scale, zero_point as i8).unwrap(), out).unwrap();
    }
    Tolerance::EXACT.check_all("loss", &found, &Tensor::parse(&case.expect["loss"]).exact);
    Verdict::Matched
}

fn f16_cross_entropy(case: &Case) -> Verdict {
    let (input, labels) = (case.input("logits"), case.input("labels"));
    let values: Vec<_> = input.data.iter().map(|&value| half::f16::from_f32(value)).collect();
    // Without the feature, the caller does the widening.
    #[cfg(not(feature = "half"))]
    let values: Vec<_> = values.iter().map(|value| value.to_f32()).collect();
    let view = View::new(&values, &input.shape).unwrap();
    #[cfg(feature = "half")]
    let logits = Logits::f16(view);
    #[cfg(not(feature = "half"))]
    let logits = Logits::from(view);

    let ids = labels.ids();
    let labels = Labels::classes(View::new(&ids, &labels.shape).unwrap());
    let loss = SoftmaxCrossEntropy::new().reduction(case.reduction()).forward(logits, labels, Weights::ONE);
    case.judge(loss.map(|loss| Answer { loss: vec![loss.value()], grads: Vec::new() }))
}

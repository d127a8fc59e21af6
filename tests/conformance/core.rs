//! `compute_weighted_loss` and the cross-entropies.

use crate::case::{Answer, Case, Verdict};
use crate::support::reference;
use losskit::loss::{Precomputed, SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit::{Labels, View};

pub(crate) fn check(case: &Case) -> Option<Verdict> {
    let (reduction, smoothing) = (|| case.reduction(), || case.param("label_smoothing").unwrap_or(0.0));
    let sigmoid = || SigmoidCrossEntropy::new().label_smoothing(smoothing()).reduction(reduction());
    let softmax = || SoftmaxCrossEntropy::new().label_smoothing(smoothing()).reduction(reduction());
    let answer = match case.op.as_str() {
        "compute_weighted_loss" => {
            case.run(&Precomputed::new().reduction(reduction()), "losses", Labels::NONE)
        }
        "sigmoid_cross_entropy" => {
            case.run(&sigmoid(), "logits", Labels::dense(case.input("multi_class_labels").view()))
        }
        "weighted_cross_entropy_with_logits" => {
            let weight = case.input("pos_weight");
            let loss = if weight.shape.is_empty() {
                sigmoid().positive_weight(weight.data[0])
            } else {
                sigmoid().positive_weights(&weight.data)
            };
            case.run(&loss, "logits", Labels::dense(case.input("labels").view()))
        }
        "softmax_cross_entropy" => {
            case.run(&softmax(), "logits", Labels::dense(case.input("onehot_labels").view()))
        }
        "sparse_softmax_cross_entropy" => {
            let labels = case.input("labels");
            case.run(&softmax(), "logits", Labels::classes(View::new(&labels.ids(), &labels.shape).unwrap()))
        }
        _ => return None,
    };
    Some(if case.quirk { true_derivative(case, &answer.unwrap()) } else { case.judge(answer) })
}

/// TensorFlow's loss is right in these cases, but its gradient is not that loss's derivative.
fn true_derivative(case: &Case, answer: &Answer) -> Verdict {
    case.compare("loss", &answer.loss, &case.expect["loss"]);
    let (logits, upstream) = (case.input("logits"), case.input("upstream").exact);
    let expected: Vec<f64> = if let Some(labels) = case.optional("onehot_labels") {
        let classes = *logits.shape.last().unwrap();
        let rows = logits.exact.chunks(classes).zip(labels.exact.chunks(classes)).zip(upstream);
        rows.flat_map(|((x, y), factor)| {
            reference::softmax_cross_entropy(x, y, 0.0).1.into_iter().map(move |slope| slope * factor)
        })
        .collect()
    } else {
        let (labels, weights) = (case.input("labels").exact, case.input("pos_weight").exact);
        let slope = |i: usize| {
            reference::sigmoid_cross_entropy(logits.exact[i], labels[i], 0.0, weights[i % weights.len()]).1
        };
        upstream.iter().enumerate().map(|(index, factor)| slope(index) * factor).collect()
    };
    case.tolerance.check_all("logits", answer.grad("logits"), &expected);
    Verdict::Differs("rule 4: a gradient is the derivative of the loss returned")
}

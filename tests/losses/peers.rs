//! The focal loss against optax and the KL divergence against PyTorch: `tools/peer_vectors.py`.

use crate::extremes::evaluate;
use crate::support::{Number, Tolerance, narrow, on_every_backend};
use losskit::loss::{KlDivergence, SigmoidFocal};
use losskit::{Labels, Loss, View};
use serde_json::Value;

/// Losses must hold `relative` each, and the gradient that much of its largest element.
fn check<T: Number>(case: &Value, relative: f64, absolute: f64) {
    let numbers = |name: &str| -> Vec<f64> {
        case[name].as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).collect()
    };
    let option = |name: &str| case["options"][name].as_f64().map(T::of);
    let loss: Box<dyn Loss<T>> = if case["op"] == "kl" {
        Box::new(KlDivergence::new().temperature(option("temperature").unwrap()))
    } else {
        let loss = option("alpha").map_or(SigmoidFocal::new(), |alpha| SigmoidFocal::new().alpha(alpha));
        Box::new(option("gamma").map_or(loss, |gamma| loss.gamma(gamma)))
    };
    let shape: Vec<usize> = numbers("shape").iter().map(|&size| size as usize).collect();
    let (logits, labels, expected) =
        (narrow::<T>(&numbers("logits")), narrow::<T>(&numbers("labels")), numbers("grad"));
    let [logits, labels] = [&logits, &labels].map(|values| View::new(values, &shape).unwrap());
    let (name, largest) =
        (case["options"].to_string(), expected.iter().fold(0.0, |max, slope| slope.abs().max(max)));
    on_every_backend(|| {
        let (losses, grad) = evaluate(&*loss, logits, Labels::dense(labels));
        Tolerance { relative, absolute }.check_all(&name, &losses, &numbers("losses"));
        Tolerance { relative: 0.0, absolute: relative * largest + absolute }
            .check_all(&name, &grad, &expected);
    });
}

#[test]
fn focal_and_divergence_match_their_peers() {
    let file: Value = serde_json::from_str(include_str!("peers.json")).unwrap();
    let cases = file["cases"].as_array().unwrap();
    assert!(["focal", "kl"].iter().all(|op| cases.iter().any(|case| case["op"] == *op)));
    for case in cases {
        check::<f32>(case, 1e-5, 0.0);
        // The peers' own sums are good to a few roundings of 1.
        check::<f64>(case, 1e-13, 2e-15);
    }
}

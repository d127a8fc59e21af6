//! The metrics of `misc.json` and `hard.json`.

use super::UNDEFINED;
use super::operands::shape_of;
use crate::case::{Case, Tensor, Verdict, list, number};
use crate::refusal;
use losskit::metric::{Accuracy, Auc, ClassDistribution, ExactAuc, Mean, Scored, Tally, TopKAccuracy};
use losskit::{Labels, View, Weights, kernel};

pub(super) fn check(case: &Case) -> Option<Verdict> {
    let (mut mean, mut accuracy) = (Mean::new(), Accuracy::new());
    let mut accuracy = |prefix: &str, weights: Weights<f32>| {
        let [predictions, labels] = ["predictions", "labels"]
            .map(|name| &case.inputs[format!("{prefix}{name}")])
            .map(|tensor| View::new(list(&tensor["data"]), &shape_of(tensor)).unwrap());
        accuracy.update(predictions, labels, weights).unwrap();
        accuracy.value()
    };
    let value = match case.op.as_str() {
        "streaming_mean" => {
            return Some(stream(case, |prefix, weights| {
                mean.update(case.input(&format!("{prefix}values")).view(), weights).unwrap();
                mean.value()
            }));
        }
        "streaming_accuracy" => return Some(stream(case, accuracy)),
        "estimate_data_distribution" => return Some(distribution(case)),
        "accuracy" => accuracy("", weights_of(&case.optional("weights"))),
        "mean" => {
            for update in list(&case.params["updates"]) {
                let values = case.input(update[0].as_str().unwrap());
                (0..number(&update[1]) as usize)
                    .for_each(|_| mean.update(values.view(), Weights::ONE).unwrap());
            }
            mean.value()
        }
        "top_k_accuracy" => {
            let mut metric = TopKAccuracy::new(case.param("k").unwrap() as usize).unwrap();
            metric
                .update(
                    case.input("logits").view(),
                    Labels::classes(&case.input("labels").ids()),
                    Weights::ONE,
                )
                .unwrap();
            metric.value()
        }
        "auc" => auc(case),
        _ => return None,
    };
    // These files write an undefined result as NaN.
    assert_eq!(value.is_none(), number(&case.expect["loss"]).is_nan(), "found {value:?}");
    case.compare("loss", &[value.unwrap_or(f32::NAN)], &case.expect["loss"]);
    Some(if value.is_none() && case.quirk { Verdict::Differs(UNDEFINED) } else { Verdict::Matched })
}

fn weights_of(tensor: &Option<Tensor>) -> Weights<'_, f32> {
    tensor.as_ref().map_or(Weights::ONE, |weights| Weights::broadcast(weights.view()))
}

/// `update` takes a batch's prefix and weights, and returns the result so far.
fn stream(case: &Case, mut update: impl FnMut(&str, Weights<f32>) -> Option<f32>) -> Verdict {
    let (mut verdict, mut weighted) = (Verdict::Matched, false);
    for (index, expected) in list(&case.expect["results"]).iter().enumerate() {
        let weights = case.optional(&format!("batch{index}/weights"));
        weighted |= weights.as_ref().is_none_or(|weights| weights.data.iter().any(|&weight| weight != 0.0));
        let value = update(&format!("batch{index}/"), weights_of(&weights));
        assert_eq!(value.is_some(), weighted);
        case.compare("result", &[value.unwrap_or(0.0)], expected);
        if value.is_none() {
            verdict = Verdict::Differs(UNDEFINED);
        }
    }
    verdict
}

fn auc(case: &Case) -> Option<f32> {
    let (logits, labels) = (case.input("logits").data, case.input("labels").data);
    let mut buffer = vec![Scored::EMPTY; logits.len()];
    let mut exact = ExactAuc::new(&mut buffer);
    exact.update(&logits, Labels::dense(&labels), Weights::ONE).unwrap();
    let is_roc = case.params["curve"] == "ROC";
    let value = if is_roc { exact.roc() } else { exact.precision_recall() };

    // Where every score ties, or the result is undefined, the histogram loses nothing.
    if value.is_none() || logits.iter().all(|&logit| logit == logits[0]) {
        let (mut bucketed, mut probabilities) = (Auc::new(), logits);
        kernel::sigmoid_in_place(&mut probabilities);
        bucketed.update(&probabilities, Labels::dense(&labels), Weights::ONE).unwrap();
        assert_eq!(if is_roc { bucketed.roc() } else { bucketed.precision_recall() }, value);
    }
    value
}

fn distribution(case: &Case) -> Verdict {
    let (classes, smoothing) =
        (case.param("num_classes").unwrap() as usize, case.param("smoothing_constant").unwrap());
    let mut metric = match ClassDistribution::new(vec![Tally::ZERO; classes], smoothing) {
        Ok(metric) => metric,
        Err(error) => return case.refused(error),
    };
    let (mut verdict, mut shares) = (Verdict::Matched, vec![f32::NAN; classes]);
    for (index, expected) in list(&case.expect["results"]).iter().enumerate() {
        let labels = case.input(&format!("batch{index}/labels")).ids();
        if let Err(error) = metric.update(&labels, Weights::ONE) {
            assert!(case.quirk, "refused: {error}");
            refusal::check("label out of range", error);
            verdict = Verdict::Differs("rule 8: a class id out of range is an error");
            // With the strays masked, the result is TensorFlow's.
            let mask: Vec<f32> = labels.iter().map(|id| (0..classes as i64).contains(id).into()).collect();
            metric.update(&labels, Weights::per_example(&mask)).unwrap();
        }
        metric.probabilities(&mut shares).unwrap();
        case.compare("probabilities", &shares, expected);
    }
    let counts: Vec<f32> = (0..classes).map(|class| metric.count(class).unwrap() + smoothing).collect();
    case.compare("counts", &counts, &case.expect["counts"]);
    verdict
}

//! State through `serde`.

use crate::problem::{HEADS, Problem, check_result};
use losskit::head::{Binary, Evaluation, Head, Metric, MultiClass, MultiHead, MultiLabel, Regression};
use losskit::metric::{
    Accuracy, Auc, ClassDistribution, ConfusionMatrix, MAX_TALLIES, Mean, Perplexity, PrecisionRecall, Tally,
    TopKAccuracy,
};
use losskit::{Labels, View, Weights};
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json, to_value};

type Tallies = Vec<Tally<f32>>;

/// One metric of the file written by version 1, which must load for good.
fn version_one(name: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("state-v1.json")).unwrap()[name].take()
}

macro_rules! load {
    ($name:literal, $kind:ty) => {
        from_value::<$kind>(version_one($name)).unwrap()
    };
}

#[test]
fn version_one_metrics_load() {
    assert_eq!(load!("mean", Mean<f32>).value(), Some(2.5));
    assert_eq!(load!("accuracy", Accuracy<f32>).value(), Some(0.75));
    assert_eq!(load!("top_k_accuracy", TopKAccuracy<f32>).value(), Some(0.5));
    check_result("perplexity", load!("perplexity", Perplexity<f32>).value(), Some(4.0));
    assert_eq!(load!("precision_recall", PrecisionRecall<f32>).counts(), [[1.0, 2.0], [4.0, 8.0]]);
    assert_eq!(load!("auc", Auc<f32>).roc(), Some(0.75));
    assert_eq!(load!("confusion_matrix", ConfusionMatrix<f32, [Tally<f32>; 4]>).get(1, 0), Some(2.0));
    assert_eq!(load!("class_distribution", ClassDistribution<f32, Tallies>).count(1), Some(2.0));
}

/// The multi-head of the file, and a batch for it.
fn with_every_head<R>(task: impl FnOnce(MultiHead<f32>, Evaluation<f32, Tallies>) -> R) -> R {
    let (a, b) = (
        Binary::new().named("a").thresholds(&[0.75]),
        MultiClass::new(2).named("b").top_k(&[2]).with_confusion_matrix(),
    );
    let (c, d) = (MultiLabel::new(1).named("c").class_metrics(&[0]), Regression::poisson(1).named("d"));
    let members: [&dyn Head<f32>; 4] = [&a, &b, &c, &d];
    let (head, labels) = (MultiHead::new(&members), [(Labels::classes(&[1, 0, 1]), None); 4]);
    let mut state = head.evaluation().unwrap();
    let logits =
        View::matrix(&[[2.0, 1.0, 0.0, -1.0, 0.5], [0.5, 1.0, 0.0, 0.5, -2.0], [-1.0, 0.0, 3.0, 2.0, 0.0]]);
    head.evaluate(logits, Labels::per_head(&labels), Weights::per_example(&[1.0, 2.0, 4.0]), &mut state)
        .unwrap();
    state.add_regularization(&[0.125]).unwrap();
    task(head, state)
}

#[test]
fn version_one_of_every_head_loads_and_merges() {
    with_every_head(|head, mut fresh| {
        let old = load!("heads", Evaluation<f32, Tallies>);
        crate::problem::check_same_results(&head, &old, &fresh);
        fresh.merge(&old).unwrap();
        assert_eq!(head.member_metric(&fresh, "a", Metric::Recall), Ok(Some(0.2)));
    });
}

#[test]
fn version_one_bytes_load() {
    // Version, kind, length, precision, no setting, then two sums: 10 + 0 and 4 + 0.
    let bytes = [1, 1, 2, 32, 0, 2, 1, 0, 0, 0x20, 0x41, 0, 0, 0, 0, 1, 0, 0, 0x80, 0x40, 0, 0, 0, 0];
    assert_eq!(postcard::from_bytes::<Mean<f32>>(&bytes), Ok(load!("mean", Mean<f32>)));
}

#[test]
fn state_travels_bit_for_bit() {
    for head in HEADS {
        let state = Evaluation::new(Problem::new(head, 1, 600).state(head));
        let mut buffer = [0; 8192];
        let bytes = postcard::to_slice(&state, &mut buffer).unwrap();
        assert_eq!(postcard::from_bytes(bytes).as_ref(), Ok(&state));
        assert_eq!(
            serde_json::from_str::<Evaluation<f32, Tallies>>(&serde_json::to_string(&state).unwrap())
                .unwrap(),
            state
        );
        assert!(postcard::from_bytes::<Evaluation<f32, Tallies>>(&bytes[..bytes.len() - 1]).is_err());
    }
}

#[test]
fn json_keeps_what_is_not_finite() {
    for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX] {
        let mut mean = Mean::new();
        mean.update(&[value; 4], Weights::ONE).unwrap();
        let loaded = from_value::<Mean<f32>>(to_value(mean).unwrap()).unwrap().value().unwrap();
        assert!(loaded == value || (loaded.is_nan() && value.is_nan()), "{value} became {loaded}");
    }
}

#[test]
fn loading_validates() {
    macro_rules! refused {
        ($name:literal, $kind:ty, $field:literal, $value:expr, $message:literal) => {
            let mut record = version_one($name);
            record[$field] = json!($value);
            assert_eq!(from_value::<$kind>(record).unwrap_err().to_string(), $message);
        };
    }
    refused!("mean", Mean<f32>, "format_version", 3, "format_version: is 3, expected 1 to 2");
    refused!("mean", Mean<f32>, "precision", 64, "precision: is f64, expected f32");
    refused!("mean", Mean<f32>, "kind", "accuracy", "kind: is Accuracy, expected Mean");
    refused!("mean", Mean<f32>, "length", 3, "tallies: length is 2, expected 3");
    refused!("mean", Mean<f32>, "tallies", ["zero"], "tallies: length is 1, expected 2");
    refused!("mean", Mean<f32>, "tallies", vec!["zero"; 3], "tallies: there are more than the 2 that fit");
    refused!(
        "mean",
        Mean<f32>,
        "tallies",
        json!(["zero", {"sum": [1.0, 5.0]}]),
        "tallies: the sum at index 1 is malformed"
    );
    refused!("top_k_accuracy", TopKAccuracy<f32>, "setting", 1.5, "k: is 1.5, expected a whole number");
    refused!(
        "precision_recall",
        PrecisionRecall<f32>,
        "setting",
        1,
        "threshold: is 1, expected a value in (0, 1)"
    );
    refused!("class_distribution", ClassDistribution<f32, Tallies>, "setting", 0, "smoothing: is 0, expected a positive, finite number");
    refused!("mean", ConfusionMatrix<f32, Tallies>, "kind", "confusion_matrix", "tallies: is 2, expected the square of the number of classes");
    refused!(
        "mean",
        Mean<f32>,
        "tallies",
        json!(["zero", {"sum_text": ["1", "five"]}]),
        "invalid value: string \"five\", expected a decimal number in a string"
    );
    refused!(
        "mean",
        Mean<f32>,
        "tallies",
        json!(["zero", {"sum_text": ["inf", "0"]}]),
        "tallies: the sum at index 1 is malformed"
    );
    refused!("mean", Mean<f32>, "shared_setting", (), "duplicate field `shared_setting`");
    refused!("auc", Auc<f32>, "axis", 1, "axis: is set, but Auc has no such option");
    refused!("mean", Mean<f32>, "ignore_label", 0, "ignore_label: is set, but Mean has no such option");
    let mut unsigned = version_one("heads");
    for first in [json!("zero"), json!({"sum": [1.5, 0.0]}), json!({"sum": [700249.0, 1e-9]})] {
        unsigned["tallies"][0] = first;
        let error = from_value::<Evaluation<f32, Tallies>>(unsigned.clone()).unwrap_err();
        assert_eq!(error.to_string(), "state: does not start with the signature of a head");
    }
}

#[test]
fn an_absurd_size_is_refused_before_any_tally_is_read() {
    // The text ends where the tallies would start, so any other error would be about that.
    let text = format!(r#"{{"format_version":1,"kind":"head","length":{},"#, MAX_TALLIES + 1);
    let error = serde_json::from_str::<Evaluation<f32, Tallies>>(&text).unwrap_err().to_string();
    assert!(error.starts_with("length: is 4194305, expected at most 4194304 tallies"), "{error}");

    // A small length, then a list that claims four billion entries and has none.
    let bytes = [1, 0, 8, 32, 0, 0xff, 0xff, 0xff, 0xff, 0x0f];
    let count = crate::allocations::count(|| {
        assert!(postcard::from_bytes::<Evaluation<f32, Tallies>>(&bytes).is_err())
    });
    assert_eq!(count, 0);
}

/// What version 1 wrote in `f64`, for options that it did not record.
fn version_one_f64<M: DeserializeOwned>(name: &str) -> [M; 2] {
    let file: Value = serde_json::from_str(include_str!("state-v1-f64.json")).unwrap();
    let bytes: Vec<u8> = from_value(file[format!("{name}_postcard")].clone()).unwrap();
    [from_value(file[name].clone()).unwrap(), postcard::from_bytes(&bytes).unwrap()]
}

/// Adds the batch of that file to `state`, with the head of that file if `ignored` is -1.
fn evaluate_with_options(ignored: i64, state: &mut [Tally<f64>]) -> losskit::Result<[Option<f64>; 2]> {
    let kind = MultiClass::new(2).named("kind").ignore_label(ignored);
    let count = Regression::poisson(1).named("count").full_loss(false);
    let size = Regression::new(1).named("size").inverse_link(|x| 2.0 * x);
    let members: [&dyn Head<f64>; 3] = [&kind, &count, &size];
    let head = MultiHead::new(&members).head_weights(&[1.0, 0.5, 0.25]);
    let ids = [[1, ignored, 0], [3, 0, 2], [1, 2, 3]];
    let labels = ids.each_ref().map(|ids| (Labels::classes(ids), None));
    let logits = View::matrix(&[[0.0, 1.0, 0.5, 1.0], [2.0, 0.0, -1.0, 2.0], [0.0, 3.0, 1.0, 6.0]]);
    head.evaluate(logits, Labels::per_head(&labels), Weights::ONE, state)?;
    Ok([
        head.member_metric(state, "kind", Metric::Accuracy)?,
        head.member_metric(state, "size", Metric::PredictionMean)?,
    ])
}

#[test]
fn version_one_of_a_head_with_options_goes_on_and_then_has_them() {
    for old in version_one_f64::<Evaluation<f64, Vec<Tally<f64>>>>("options") {
        let mut new = Evaluation::new(vec![Tally::ZERO; old.len()]);
        evaluate_with_options(-1, &mut new).unwrap();
        let [mut continued, mut took_new, mut twice] = [(); 3].map(|()| old.clone());
        evaluate_with_options(-1, &mut continued).unwrap();
        took_new.merge(&new).unwrap();
        twice.merge(&old).unwrap();
        assert_eq!(evaluate_with_options(-1, &mut twice), Ok([Some(0.5), Some(6.0)]));
        new.merge(&old).unwrap();
        for state in [continued, took_new, new] {
            let mut state: Evaluation<f64, Vec<_>> = from_value(to_value(state).unwrap()).unwrap();
            crate::refusals::refused(evaluate_with_options(-100, &mut state), crate::merging::FOREIGN);
            assert_eq!(evaluate_with_options(-1, &mut state), Ok([Some(0.5), Some(6.0)]));
        }
    }
}

#[test]
fn the_hash_of_the_options_never_changes() {
    let mut state = Evaluation::new([Tally::ZERO; 23]);
    evaluate_with_options(-1, &mut state).unwrap();
    assert_eq!(
        to_value(state).unwrap()["tallies"][0],
        json!({"sum_text": ["7340342.0", "9.320087979915666e-18"]})
    );
}

#[test]
fn a_version_one_threshold_merges_with_its_original() {
    for mut old in version_one_f64::<PrecisionRecall<f64>>("threshold") {
        old.merge(&PrecisionRecall::new(21.0 / 199.0).unwrap()).unwrap();
        assert_eq!(old.recall(), Some(0.5));
    }
}

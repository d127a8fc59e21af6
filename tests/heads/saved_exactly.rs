//! State through a JSON reader that rounds numbers, as `serde_json` does by default.

use crate::refusals::refused;
use crate::support::uniform;
use losskit::head::{Binary, Head};
use losskit::metric::{
    Accuracy, Auc, Calibration, ClassDistribution, ConfusionMatrix, Mean, ModelComparison, Perplexity,
    PrecisionRecall, Tally, TopKAccuracy,
};
use losskit::{Labels, View, Weights};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{from_str, to_string};
use std::fmt::Debug;

fn thresholds() -> impl Iterator<Item = f64> {
    (1..199).map(|index| f64::from(index) / 199.0)
}

fn through_json<M: Serialize + DeserializeOwned>(metric: &M) -> M {
    from_str(&to_string(metric).unwrap()).unwrap()
}

fn through_postcard<M: Serialize + DeserializeOwned>(metric: &M) -> M {
    postcard::from_bytes(postcard::to_slice(metric, &mut [0; 8192]).unwrap()).unwrap()
}

#[track_caller]
fn check_survives<M: Serialize + DeserializeOwned + PartialEq + Debug>(metric: M) {
    assert_eq!(through_json(&metric), metric);
    assert_eq!(through_postcard(&metric), metric);
}

/// Fails if any dependency switches `float_roundtrip` on, which would make this file prove nothing.
#[test]
fn the_reader_rounds_numbers() {
    assert_eq!(thresholds().filter(|threshold| through_json(threshold) != *threshold).count(), 21);
}

#[test]
fn settings_survive() {
    for threshold in thresholds().chain([5e-324, 1.0_f64.next_down()]) {
        let original = PrecisionRecall::new(threshold).unwrap();
        check_survives(original);
        through_json(&original).merge(&original).unwrap();
        check_survives(ClassDistribution::new([Tally::ZERO; 2], threshold).unwrap());
    }
    // Parsed as an `f64` and then narrowed, this would become its neighbour.
    check_survives(PrecisionRecall::new(7.038531e-26_f32).unwrap());

    let neighbour = PrecisionRecall::new(0.5_f64.next_up()).unwrap();
    let mut loaded = through_json(&PrecisionRecall::new(0.5).unwrap());
    refused(loaded.merge(&neighbour), "threshold: differs between the metrics to merge");
}

#[test]
fn axis_and_ignored_label_survive() {
    for (axis, label) in [(1, 255), (-3, -100), (0, 0), (isize::MIN, i64::MAX)] {
        check_survives(Accuracy::<f32>::new().ignore_label(label));
        check_survives(Auc::<f32>::new().ignore_label(label));
        check_survives(PrecisionRecall::new(0.5).unwrap().ignore_label(label));
        check_survives(ClassDistribution::new([Tally::ZERO; 2], 1.0).unwrap().ignore_label(label));
        check_survives(Perplexity::<f32>::new().axis(axis).ignore_label(label));
        check_survives(TopKAccuracy::<f32>::new(2).unwrap().axis(axis).ignore_label(label));
        check_survives(ConfusionMatrix::new([Tally::<f32>::ZERO; 4]).unwrap().axis(axis).ignore_label(label));
    }
}

#[test]
fn sums_survive() {
    let logits = uniform(1, 300, -4.0, 4.0);
    for scale in [5e-324, 1e-300, 1e-9, 1.0, 1e200, f64::MAX / 4.0] {
        let mut mean = Mean::new();
        for logit in &logits[..30] {
            mean.update(&[logit.abs() * scale], Weights::scalar(0.7)).unwrap();
            check_survives(mean);
        }
    }
    let mut single = Mean::new();
    single.update(&[7.038531e-26_f32], Weights::ONE).unwrap();
    check_survives(single);

    let (head, labels) = (Binary::new().thresholds(&[0.3]), uniform(2, 300, 0.0, 1.0));
    let mut state = head.evaluation().unwrap();
    head.evaluate(&logits, Labels::dense(&labels), Weights::ONE, &mut state).unwrap();
    check_survives(state);
}

#[test]
fn version_two_is_written_so_and_loads_in_any_order() {
    let mut metric = ClassDistribution::new([Tally::ZERO; 2], 0.1_f32).unwrap().ignore_label(255);
    metric.update(&[1], Weights::scalar(10.0)).unwrap();
    let fields = [
        r#""format_version":2,"kind":"class_distribution","length":2,"precision":32"#,
        r#""shared_setting":{"exact_text":"0.1"},"tallies":["zero",{"sum_text":["10.0","0.0"]}],"axis":-1,"ignore_label":255"#,
    ];
    assert_eq!(to_string(&metric).unwrap(), format!("{{{},{}}}", fields[0], fields[1]));
    assert_eq!(from_str(&format!("{{{},{}}}", fields[1], fields[0])).ok(), Some(metric));
    let bytes =
        [2, 8, 2, 32, 1, 0, 0xcd, 0xcc, 0xcc, 0x3d, 2, 0, 1, 0, 0, 0x20, 0x41, 0, 0, 0, 0, 1, 1, 0xfe, 3];
    assert_eq!(postcard::to_slice(&metric, &mut [0; 64]).unwrap(), bytes);
}

/// Both files hold these, in this order. Never write them again.
type Stored = (
    Calibration<f32, Vec<Tally<f32>>>,
    ModelComparison<f64>,
    ConfusionMatrix<f32, Vec<Tally<f32>>>,
    Mean<f64>,
);

#[test]
fn stored_files_of_version_two_load() {
    let text: Stored = from_str(include_str!("state-v2.json")).unwrap();
    assert_eq!(postcard::from_bytes(include_bytes!("state-v2.postcard")).as_ref(), Ok(&text));
    let (calibration, comparison, mut confusion, mean) = text;
    assert_eq!((calibration.value(), mean.value()), (Some(0.375), Some(0.1)));
    let perplexities = [comparison.base_perplexity(), comparison.perplexity()].map(|own| own.unwrap().value);
    assert!(
        (perplexities[0] - 2.0).abs() < 1e-14 && (perplexities[1] - 4.0).abs() < 1e-14,
        "{perplexities:?}"
    );
    // The class axis is 0, and the label 255 is ignored.
    confusion
        .update(
            View::matrix(&[[0.0, 0.0, 9.0], [1.0, 1.0, 0.0]]),
            Labels::classes(&[0, 255, 255]),
            Weights::ONE,
        )
        .unwrap();
    assert_eq!(
        [(0, 0), (0, 1), (1, 1)].map(|(label, found)| confusion.get(label, found)),
        [0.0, 1.0, 1.0].map(Some)
    );
}

/// With its version last, as a database may leave it.
fn version_one<M: DeserializeOwned>(kind: &str, setting: f64) -> M {
    let (setting, rest) = (to_string(&setting).unwrap(), r#""tallies":["zero","zero","zero","zero"]"#);
    from_str(&format!(
        r#"{{"kind":"{kind}","length":4,"precision":64,"setting":{setting},{rest},"format_version":1}}"#
    ))
    .unwrap()
}

#[test]
fn a_version_one_setting_merges_with_its_original_and_becomes_it() {
    for threshold in thresholds().flat_map(|threshold| [threshold, threshold * 1e-40, threshold * 1e-305]) {
        let original = PrecisionRecall::new(threshold).unwrap();
        let old: PrecisionRecall<f64> = version_one("precision_recall", threshold);
        for mut old in [old, through_json(&old), through_postcard(&old)] {
            refused(
                old.merge(&PrecisionRecall::new(threshold * (1.0 + 1e-13)).unwrap()),
                "threshold: differs between the metrics to merge",
            );
            let mut own = original;
            own.merge(&old).unwrap();
            old.merge(&original).unwrap();
            assert_eq!(
                [own, old].map(|metric| to_string(&metric).unwrap()),
                [(); 2].map(|()| to_string(&original).unwrap())
            );
        }
        let mut original = ClassDistribution::new([Tally::ZERO; 4], 1.0 / threshold.max(1e-300)).unwrap();
        let old: ClassDistribution<f64, [_; 4]> =
            version_one("class_distribution", 1.0 / threshold.max(1e-300));
        original.merge(&old).unwrap();
    }
}

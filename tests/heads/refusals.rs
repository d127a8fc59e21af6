//! Each mistake gets an error that names it.

use losskit::head::{
    Binary, Evaluation, Head, LabelLists, Metric, MultiClass, MultiHead, MultiLabel, Regression, Vocabulary,
};
use losskit::metric::Tally;
use losskit::{Labels, Logits, Loss, Result, Weights};
use std::fmt::Debug;

#[track_caller]
pub(crate) fn refused(result: Result<impl Debug>, message: &str) {
    assert_eq!(result.unwrap_err().to_string(), message);
}

/// One example, which must leave the state empty.
fn evaluate(head: impl Head<f32>, labels: Labels<f32>) -> Result<()> {
    let mut state = vec![Tally::ZERO; head.state_len()];
    let result = head.evaluate(&vec![0.0; head.logits_dimension()], labels, Weights::ONE, &mut state);
    assert!(state.iter().all(|tally| *tally == Tally::ZERO));
    result.map(drop)
}

#[test]
fn options() {
    let zero = Labels::classes(&[0]);
    refused(
        evaluate(Binary::new().thresholds(&[0.5, 1.0]), zero),
        "thresholds: is 1, expected a value in (0, 1)",
    );
    refused(
        evaluate(Binary::new().thresholds(&[f32::NAN]), zero),
        "thresholds: is NaN, expected a value in (0, 1)",
    );
    refused(evaluate(Binary::new().vocabulary(&["a"]), zero), "vocabulary: length is 1, expected 2");
    refused(evaluate(MultiClass::new(1), zero), "classes: is 1, expected 2 or more");
    refused(evaluate(MultiClass::new(2).top_k(&[0]), zero), "top_k: is 0, expected 1 or more");
    refused(evaluate(MultiLabel::new(0), zero), "classes: is 0, expected 1 or more");
    refused(evaluate(Regression::new(0), zero), "dimension: is 0, expected 1 or more");
    refused(evaluate(Regression::new(1).full_loss(true), zero), "full_loss: is only for a Poisson head");
    refused(evaluate(MultiHead::new(&[]), zero), "members: must be one or more heads");
    let twin = Binary::new().named("a");
    refused(evaluate(MultiHead::new(&[&twin, &twin]), zero), "members: \"a\" at index 1 is a repeated name");
    refused(Vocabulary::new(["a", "b", "a"]), "vocabulary: \"a\" at index 2 is repeated");
    assert_eq!(Logits::<f32>::int8(&[0], f32::MAX / 200.0, 0).unwrap_err().operand(), "scale");
    let huge = MultiClass::<f32>::new(usize::MAX).with_confusion_matrix();
    assert!(huge.evaluation().unwrap_err().to_string().ends_with("expected at most 2^22 tallies"));
}

#[test]
fn labels() {
    let (named, lists) = (Binary::new().vocabulary(&["a", "b"]), LabelLists::ids(&[0, 3], &[0, 2]).unwrap());
    refused(evaluate(named, Labels::names(&["yak"])), "labels: \"yak\" at index 0 is not in the vocabulary");
    let long = format!("a{}", "é".repeat(200));
    let cut = format!("labels: \"a{}...\" at index 0 is not in the vocabulary", "é".repeat(14));
    refused(evaluate(named, Labels::names(&[long.as_str()])), &cut);
    let repeated = Binary::new().vocabulary(&["a", "a"]);
    refused(
        evaluate(repeated, Labels::names(&["a"])),
        "labels: \"a\" at index 0 is in the vocabulary more than once",
    );
    refused(
        evaluate(Binary::new(), Labels::names(&["a"])),
        "labels: \"a\" at index 0 is a name, and the head has no vocabulary",
    );
    refused(
        evaluate(MultiClass::new(2), Labels::dense(&[0.0, 1.0])),
        "labels: must be one class per example, not dense",
    );
    refused(
        evaluate(MultiClass::new(2), Labels::lists(&lists)),
        "labels: are lists, which only a multi-label head takes",
    );
    refused(
        evaluate(MultiLabel::new(3), Labels::lists(&lists)),
        "labels: is 3 at row 0, expected a class id in [0, 3)",
    );
    refused(
        MultiLabel::new(1).forward(&[0.0; 2], Labels::lists(&lists), Weights::ONE),
        "label lists: length is 1, expected 2",
    );
    refused(
        evaluate(MultiHead::new(&[&named.named("a")]), Labels::NONE),
        "labels: must be `Labels::per_head` for a multi-head",
    );
    refused(
        evaluate(MultiLabel::new(1).vocabulary(&["a"]), Labels::names(&["a"])),
        "labels: are names, which only a binary or multi-class head takes",
    );
    refused(LabelLists::ids(&[0], &[]), "offsets: must start at 0");
    refused(LabelLists::ids(&[0], &[0, 2, 1]), "offsets: must not fall");
    refused(LabelLists::names(&["a"], &[0, 2]), "offsets: must end at the number of labels");
}

#[test]
fn predictions() {
    let head = MultiClass::<f32>::new(3);
    refused(
        head.predict(&[0.0; 4]),
        "logits: shape is [4], expected the head's dimension on the last axis, [3]",
    );
    let predictions = head.predict(&[0.0; 3]).unwrap();
    refused(predictions.probabilities(&mut [0.0; 2]), "out: length is 2, expected 3");
    refused(predictions.top_k(4, &mut [0; 4]), "k: is 4, expected at most the number of classes");
}

#[test]
fn state_of_another_head() {
    const FOREIGN: &str = "state: belongs to a head with other options";
    let heads = [Binary::new().thresholds(&[0.25]), Binary::new().thresholds(&[0.75])];
    let [mut low, high] = heads.map(|head| {
        let mut state = head.evaluation().unwrap();
        head.evaluate(&[0.0_f32], Labels::classes(&[1]), Weights::ONE, &mut state).unwrap();
        state
    });
    let before = low.clone();
    refused(low.merge(&high), FOREIGN);
    refused(heads[1].evaluate(&[0.0], Labels::classes(&[1]), Weights::ONE, &mut low), FOREIGN);
    refused(heads[1].report(&low), FOREIGN);
    refused(Binary::new().report(&low), "state: length is 416, expected 412");
    refused(heads[0].metric(&low, Metric::RecallAt(0.75)), "metric: is not one that this head keeps");
    assert_eq!(low, before);
    assert!(Evaluation::new([Tally::<f32>::ZERO; 2]).add_regularization(&[1.0]).is_err());
}

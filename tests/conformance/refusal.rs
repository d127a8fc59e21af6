//! The error that we must give for each cause that the vectors name.

use losskit::ErrorKind::{self, InvalidOption, Label, Length, Shape};

/// A part of "op: cause", and the kind and operand of our error. The first row that fits decides.
const ERRORS: &[(&str, ErrorKind, &str)] = &[
    ("generator_loss: weights rank is neither", Shape, "generated weights"),
    ("weights rank is neither", Shape, "weights"),
    ("a weights dimension is neither", Shape, "weights"),
    ("rank-1 weights do not broadcast", Shape, "weights"),
    ("weights of shape [1] are not a scalar", Shape, "weights"),
    ("weights have a higher rank", Shape, "weights"),
    ("losses never broadcast up to the weights", Shape, "weights"),
    ("weights are not squeezed", Shape, "weights"),
    ("weights must have size 1 along the reduced axis", Shape, "weights"),
    ("the extra weights axis must have size 1", Shape, "weights"),
    ("weights are per distribution", Shape, "weights"),
    ("weights must be a scalar or [batch]", Shape, "weights"),
    ("weights and logits differ in batch size", Shape, "weights"),
    ("per-class weights are not accepted", Shape, "weights"),
    ("labels do not match the predictions' shape", Shape, "labels"),
    ("labels and logits differ in batch size", Shape, "labels"),
    ("labels must be class ids", Shape, "labels"),
    ("wrong labels dimension", Shape, "labels"),
    ("both shapes", Shape, "labels"),
    ("label outside [0, classes)", Label, "labels"),
    ("label out of range", Label, "labels"),
    ("label not in the vocabulary", Label, "labels"),
    ("labels missing for a head", Label, "labels"),
    ("and the class count", Label, "labels"),
    ("and the range [0, 1]", Label, "labels"),
    ("wrong logits dimension", Shape, "logits"),
    ("logits dimension is not the sum", Shape, "logits"),
    ("rank 2 or more is needed", Shape, "logits"),
    ("real and generated outputs differ in shape", Shape, "generated scores"),
    ("generated and real data differ in shape", Shape, "generated data"),
    ("cyclegan_loss: negative auxiliary weight", InvalidOption, "cycle weight"),
    ("gan_loss: negative auxiliary weight", InvalidOption, "gradient penalty weight"),
    ("mutual information needs an InfoGAN", InvalidOption, "input"),
    ("the classification loss needs an ACGAN", InvalidOption, "input"),
    ("threshold outside (0, 1)", InvalidOption, "thresholds"),
    ("vocabulary size is not n_classes", Length, "vocabulary"),
    ("metric class out of range", InvalidOption, "class_metrics"),
    ("head_weights and heads differ in length", Length, "head_weights"),
    ("every head needs a name", InvalidOption, "members"),
    ("axis out of range", InvalidOption, "axis"),
    ("repeated axis", InvalidOption, "axis"),
    ("shapes do not broadcast", Shape, "values"),
    ("smoothing_constant must be positive", InvalidOption, "smoothing"),
];

/// Panics unless `error` is the one for `cause`.
#[track_caller]
pub(crate) fn check(cause: &str, error: losskit::Error) {
    let &(_, kind, operand) = (ERRORS.iter().find(|(part, ..)| cause.contains(part)))
        .unwrap_or_else(|| panic!("refused with {error:?}, but no error is listed for \"{cause}\""));
    assert!(
        (error.kind(), error.operand()) == (kind, operand),
        "refused with {error:?}, but \"{cause}\" is an error of kind {kind:?} about {operand}"
    );
}

#[test]
fn another_kind_operand_or_cause_does_not_pass() {
    let passes = |cause, kind, operand| {
        std::panic::catch_unwind(|| check(cause, losskit::Error::new(kind, operand, "is wrong"))).is_ok()
    };
    assert!(passes("wrong labels dimension", Shape, "labels"));
    assert!(!passes("wrong labels dimension", Label, "labels"));
    assert!(!passes("wrong labels dimension", Shape, "logits"));
    assert!(!passes("scalar weights are not accepted", Shape, "weights"));
}

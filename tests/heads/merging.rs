//! Which states may be added to which.

use crate::refusals::refused;
use losskit::head::{
    Binary, Classifier, Evaluation, Head, Metric, MultiClass, MultiHead, MultiLabel, Regression,
};
use losskit::loss::{AbsoluteDifference, SoftmaxCrossEntropy};
use losskit::metric::Tally;
use losskit::{Labels, Reduction, Result, View, Weights};

pub(crate) const FOREIGN: &str = "state: belongs to a head with other options";

/// One example. The multi-heads of this file have one member each, and no single head has a name.
fn evaluate(head: &dyn Head<f64>, state: &mut [Tally<f64>]) -> Result<()> {
    let (logits, one) = (vec![0.5; head.logits_dimension()], Labels::classes(&[1]));
    let (per_head, mut is_multi) = ([(one, None)], false);
    head.results(&vec![Tally::ZERO; state.len()], &mut |key, _| is_multi |= key.head().is_some())?;
    let labels = if is_multi { Labels::per_head(&per_head) } else { one };
    head.accumulate(View::new(&logits, &[1, logits.len()])?.into(), labels, Weights::ONE, state).map(drop)
}

fn state(head: &dyn Head<f64>) -> Evaluation<f64, Vec<Tally<f64>>> {
    let mut state = head.evaluation().unwrap();
    evaluate(head, &mut state).unwrap();
    state
}

/// No state of one of these heads takes a state or a batch of another.
#[track_caller]
fn all_differ(heads: &[&dyn Head<f64>]) {
    for (index, &head) in heads.iter().enumerate() {
        for &other in heads.iter().take(index).chain(heads.iter().skip(index + 1)) {
            let mut own = state(head);
            refused(own.merge(&state(other)), FOREIGN);
            refused(evaluate(other, &mut own), FOREIGN);
            assert_eq!(own, state(head));
        }
        all_agree(&[head, head]);
    }
}

#[track_caller]
fn all_agree(heads: &[&dyn Head<f64>]) {
    let mut all = heads[0].evaluation().unwrap();
    for &head in heads {
        all.merge(&state(head)).unwrap();
        evaluate(head, &mut all).unwrap();
    }
}

#[test]
fn options_that_change_what_is_gathered_keep_states_apart() {
    let classes = MultiClass::new(3);
    let ignoring = [0, 2, -1, 1 << 32].map(|id| classes.ignore_label(id));
    let smoothed = SoftmaxCrossEntropy::new().label_smoothing(0.1);
    all_differ(&[&classes, &ignoring[0], &ignoring[1], &ignoring[2], &ignoring[3], &classes.loss(&smoothed)]);
    all_differ(&[&Classifier::MultiClass(ignoring[0]), &Classifier::new(3)]);
    all_differ(&[&Regression::poisson(1), &Regression::poisson(1).full_loss(false)]);

    let (values, absolute) = (Regression::new(1), AbsoluteDifference::new());
    let links: [fn(f64) -> f64; 4] = [f64::exp, |x| x.max(0.0), |x| x.clamp(0.0, 6.0), f64::sqrt];
    let linked = links.map(|link| values.inverse_link(link));
    all_differ(&[&values, &linked[0], &linked[1], &linked[2], &linked[3], &values.loss(&absolute)]);

    // These are the same `f32`.
    let (low, high) = (&[0.3], &[0.3 + 1e-12]);
    let (binary, tags) = (Binary::new().thresholds(low), MultiLabel::new(1).thresholds(low));
    all_differ(&[&binary, &binary.thresholds(high), &binary.loss(&absolute)]);
    all_differ(&[&tags, &tags.thresholds(high), &tags.loss(&absolute)]);
    #[cfg(target_pointer_width = "64")]
    all_differ(&[&classes.top_k(&[2]), &classes.top_k(&[(1 << 32) + 2])]);
}

#[test]
fn so_do_the_weights_and_members_of_a_multi_head() {
    let member = MultiClass::new(3).named("a");
    let (ignoring, mean) = (member.ignore_label(0), member.reduction(Reduction::MeanByCount));
    let members: [[&dyn Head<f64>; 1]; 3] = [[&member], [&ignoring], [&mean]];
    let [plain, ignoring, mean] = members.each_ref().map(|members| MultiHead::new(members));
    all_differ(&[&plain, &ignoring, &mean, &plain.head_weights(&[0.5]), &plain.head_weights(&[0.0])]);
    all_agree(&[&plain, &plain.head_weights(&[1.0])]);
    all_agree(&[&plain.head_weights(&[0.0]), &plain.head_weights(&[-0.0])]);

    let [by_two, by_three] = [2.0, 3.0].map(|divisor| member.reduction(Reduction::DivideBy(divisor)));
    all_agree(&[&MultiHead::new(&[&by_two]), &MultiHead::new(&[&by_three])]);
}

#[test]
fn options_that_change_nothing_gathered_do_not() {
    let classes = MultiClass::new(3);
    let (named, mean) = (classes.vocabulary(&["a", "b", "c"]), classes.reduction(Reduction::MeanByCount));
    all_agree(&[&classes, &named, &mean, &Classifier::new(3)]);
    all_agree(&[&Regression::poisson(1), &Regression::poisson(1).full_loss(true)]);
    // One link, as two math libraries might compute it.
    let values = Regression::new(1);
    all_agree(&[&values.inverse_link(f64::exp), &values.inverse_link(|x| x.exp() * (1.0 + 2e-7))]);
}

#[test]
fn reading_a_state_needs_none_of_them() {
    let (host, absolute) = (Regression::new(1), AbsoluteDifference::new());
    let gathered = state(&host.inverse_link(|x| 4.0 * x).loss(&absolute));
    assert_eq!(host.metric(&gathered, Metric::PredictionMean), Ok(Some(2.0)));
    assert_eq!(host.metric(&gathered, Metric::AverageLoss), Ok(Some(0.5)));
}

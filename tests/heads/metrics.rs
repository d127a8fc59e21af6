//! The metrics alone.

use crate::allocations;
use crate::problem::{BINARY, CLASSES, Problem, check_result};
use crate::refusals::refused;
use crate::support::{Number, Tolerance, narrow, on_every_backend};
use losskit::head::{Head, Metric};
use losskit::metric::{
    Accuracy, Auc, ClassDistribution, ConfusionMatrix, ExactAuc, Mean, Perplexity, PrecisionRecall, Scored,
    Tally, TopKAccuracy,
};
use losskit::{Labels, View, Weights, kernel};
use serde_json::Value;

fn exact_auc_against_scikit_learn<T: Number>() {
    let file: Value = serde_json::from_str(include_str!("auc.json")).unwrap();
    let cases = file["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 12);
    for case in cases {
        let read = |name: &str| {
            Some(narrow::<T>(&case[name].as_array()?.iter().filter_map(Value::as_f64).collect::<Vec<_>>()))
        };
        let (scores, labels) = (read("scores").unwrap(), read("labels").unwrap());
        let weights = read("weights").unwrap_or(vec![T::of(1.0); scores.len()]);
        let mut buffers = [(); 2].map(|()| vec![Scored::EMPTY; scores.len()]);
        let [mut host, mut device] = buffers.each_mut().map(|buffer| ExactAuc::new(buffer));
        for (auc, part) in [(&mut host, 0..scores.len() / 3), (&mut device, scores.len() / 3..scores.len())] {
            auc.update(
                &scores[part.clone()],
                Labels::dense(&labels[part.clone()]),
                Weights::per_example(&weights[part]),
            )
            .unwrap();
        }
        let mut found = [None; 2];
        let count = allocations::count(|| {
            host.merge(&device).unwrap();
            found = [host.roc(), host.average_precision()];
        });
        assert_eq!(count, 0);
        for (name, found) in ["roc", "average_precision"].into_iter().zip(found) {
            Tolerance::epsilons::<T>(8.0).check(name, found.unwrap(), case[name].as_f64().unwrap());
        }
    }
}

#[test]
fn exact_auc_agrees_with_scikit_learn() {
    exact_auc_against_scikit_learn::<f32>();
    exact_auc_against_scikit_learn::<f64>();
}

#[test]
fn binary_shards_merge_to_what_the_head_reports() {
    let problem = Problem::new(&BINARY, 9, 1700);
    let (mut auc, mut counts, mut mean) = (Auc::new(), PrecisionRecall::new(0.25).unwrap(), Mean::new());
    let mut buffer = vec![Scored::EMPTY; 1700];
    let mut exact = ExactAuc::new(&mut buffer);
    for mut shard in [0..3, 3..1200, 1200..1700].map(|rows| problem.rows(rows)) {
        kernel::sigmoid_in_place(&mut shard.logits);
        let (scores, labels, weights) = (&shard.logits, Labels::dense(&shard.dense), shard.weights());
        let mut own = (Auc::new(), PrecisionRecall::new(0.25).unwrap(), Mean::new());
        own.0.update(scores, labels, weights).unwrap();
        own.1.update(scores, labels, weights).unwrap();
        own.2.update(scores, weights).unwrap();
        auc.merge(&own.0);
        counts.merge(&own.1).unwrap();
        mean.merge(&own.2);
        // With scores as coarse as the buckets, the exact areas are the histogram's.
        let buckets: Vec<f32> = scores.iter().map(|score| (score * 199.0).ceil()).collect();
        exact.update(&buckets, labels, weights).unwrap();
    }
    let state = problem.state(&BINARY);
    for (metric, found) in [
        (Metric::Auc, auc.roc()),
        (Metric::Auc, exact.roc()),
        (Metric::AucPrecisionRecall, auc.precision_recall()),
        (Metric::AucPrecisionRecall, exact.precision_recall()),
        (Metric::PrecisionAt(0.25), counts.precision()),
        (Metric::RecallAt(0.25), counts.recall()),
        (Metric::AccuracyAt(0.25), counts.accuracy()),
        (Metric::AccuracyBaseline, counts.accuracy_baseline()),
        (Metric::PredictionMean, mean.value()),
    ] {
        check_result(&format!("{metric:?}"), found, BINARY.metric(&state, metric).unwrap().map(f64::from));
    }
}

#[test]
fn class_shards_merge_to_what_the_head_reports() {
    let problem = Problem::new(&CLASSES, 9, 600);
    let empty = || {
        let (matrix, shares) =
            (ConfusionMatrix::new([Tally::ZERO; 25]), ClassDistribution::new([Tally::ZERO; 5], 1.0));
        (Accuracy::new(), TopKAccuracy::new(2).unwrap(), Perplexity::new(), matrix.unwrap(), shares.unwrap())
    };
    let (mut accuracy, mut top, mut perplexity, mut matrix, mut shares) = empty();
    for shard in [0..3, 3..400, 400..600].map(|rows| problem.rows(rows)) {
        let (logits, labels, weights, mut own) =
            (shard.logits(), shard.labels(&CLASSES), shard.weights(), empty());
        let predicted: Vec<i32> =
            shard.logits.chunks(5).map(|row| kernel::argmax(row).unwrap() as i32).collect();
        own.0.update(&predicted, &shard.ids, weights).unwrap();
        own.1.update(logits, labels, weights).unwrap();
        own.2.update(logits, labels, weights).unwrap();
        own.3.update_ids(&predicted, &shard.ids, weights).unwrap();
        own.4.update(&shard.ids, weights).unwrap();
        accuracy.merge(&own.0);
        top.merge(&own.1).unwrap();
        perplexity.merge(&own.2);
        matrix.merge(&own.3).unwrap();
        shares.merge(&own.4).unwrap();
    }
    let state = problem.state(&CLASSES);
    let expected = |metric| CLASSES.metric(&state, metric).unwrap().map(f64::from);
    check_result("accuracy", accuracy.value(), expected(Metric::Accuracy));
    check_result("top 2", top.value(), expected(Metric::TopKAccuracy(2)));
    check_result("perplexity", perplexity.value(), expected(Metric::AverageLoss).map(f64::exp));
    let whole = CLASSES.confusion_matrix(&state).unwrap();
    for label in 0..5 {
        let row = [0, 1, 2, 3, 4].map(|predicted| f64::from(whole.get(label, predicted).unwrap()));
        (0..5).for_each(|predicted| check_result("cell", matrix.get(label, predicted), Some(row[predicted])));
        check_result("count", shares.count(label), Some(row.iter().sum()));
    }
}

#[test]
fn a_probability_on_a_threshold_is_below_it() {
    let edge = 100.0_f32 / 199.0;
    assert_eq!(edge * 199.0, 100.0);
    for ([negative, positive], expected) in [
        ([edge, 0.503], 1.0),
        ([0.5, edge], 0.5),
        ([0.0, 0.005], 0.5),
        ([0.995, 1.0], 0.5),
        ([0.0, 1.0], 1.0),
    ] {
        on_every_backend(|| {
            for pairs in [1, 300] {
                let mut auc = Auc::new();
                auc.update(
                    &[negative, positive].repeat(pairs),
                    Labels::classes(&[0, 1].repeat(pairs)),
                    Weights::ONE,
                )
                .unwrap();
                assert_eq!(auc.roc(), Some(expected), "{negative} and {positive}");
            }
        });
    }
}

#[test]
fn a_long_batch_does_not_drift() {
    const LEN: usize = 100_000;
    let scores: Vec<f32> = (0..LEN).map(|index| if index % 4 == 0 { 0.9 } else { 0.1 }).collect();
    let labels: Vec<u8> = (0..LEN).map(|index| u8::from(index % 2 == 0)).collect();
    let mut auc = Auc::new();
    auc.update(&scores, Labels::classes(&labels), Weights::scalar(0.1)).unwrap();
    assert_eq!(auc.roc(), Some(0.75));
}

#[test]
fn sums_of_the_largest_numbers_stay_finite() {
    let (mut mean, mut auc) = (Mean::new(), Auc::new());
    mean.update(&[f32::MAX; 8], Weights::ONE).unwrap();
    mean.merge(&{ mean });
    auc.update(&[0.25, 0.75].repeat(300), Labels::classes(&[0, 1].repeat(300)), Weights::scalar(f64::MAX))
        .unwrap();
    assert_eq!((mean.value(), auc.roc()), (Some(f32::MAX), Some(1.0)));
}

#[test]
fn refusals_change_nothing() {
    let (ones, both) = (Labels::<f32>::constant(1.0), Weights::ONE);
    let mut auc = Auc::new();
    refused(
        auc.update(&[0.5, 1.5], ones, both),
        "probabilities: is 1.5 at index 1, expected a value in [0, 1]",
    );
    refused(
        auc.update(&[0.5, 0.5], Labels::classes(&[0, 2]), both),
        "labels: is 2 at index 1, expected a value in [0, 1]",
    );
    assert_eq!(auc, Auc::new());

    let mut buffer = [Scored::EMPTY; 2];
    let mut exact = ExactAuc::new(&mut buffer);
    refused(
        exact.update(&[1.0; 3], ones, both),
        "examples: is 3, expected no more than the buffer still has room for",
    );
    assert_eq!(exact.average_precision(), None);
    exact.update(&[1.0, f32::NAN, 2.0], ones, Weights::per_example(&[1.0, 0.0, 1.0])).unwrap();
    assert_eq!((exact.roc(), exact.average_precision()), (None, Some(1.0)));

    let empty = ConfusionMatrix::new([Tally::ZERO; 4]).unwrap();
    let mut matrix = empty;
    refused(
        matrix.update_ids(&[0, 2], &[0, 1], both),
        "predictions: is 2 at row 1, expected a class id in [0, 2)",
    );
    refused(
        matrix.update(View::matrix(&[[0.0; 3]]), Labels::classes(&[0]), both),
        "logits: shape is [1, 3], expected a last axis of [2]",
    );
    refused(
        matrix.merge(&ConfusionMatrix::new([Tally::ZERO; 9]).unwrap()),
        "classes: length is 3, expected 2",
    );
    assert_eq!(matrix, empty);

    refused(
        ConfusionMatrix::new([Tally::<f32>::ZERO; 5]),
        "tallies: is 5, expected the square of the number of classes",
    );
    refused(PrecisionRecall::new(0.0), "threshold: is 0, expected a value in (0, 1)");
    let [mut one, two] = [1, 2].map(|k| TopKAccuracy::<f32>::new(k).unwrap());
    refused(one.merge(&two), "k: differs between the metrics to merge");
    refused(
        Accuracy::new().update(&[1, 2][..], &[1][..], both),
        "labels: shape is [1], expected that of the predictions, [2]",
    );
}

#[test]
fn counts_read_back_whole() {
    for (bulk, expected) in [(2_f32.powi(24), Some((1 << 24) + 3)), (2_f32.powi(47), Some((1 << 47) + 3))]
        .into_iter()
        .chain([2_f32.powi(48), 0.5, -4.0, f32::NAN, f32::MAX].map(|bulk| (bulk, None)))
    {
        let mut matrix = ConfusionMatrix::new([Tally::ZERO; 4]).unwrap();
        let mut distribution = ClassDistribution::new([Tally::ZERO; 2], 1.0).unwrap();
        let mut outcomes = PrecisionRecall::new(0.5).unwrap();
        for weights in [bulk, 3.0].map(Weights::scalar) {
            matrix.update_ids(&[0], &[1], weights).unwrap();
            distribution.update(&[1], weights).unwrap();
            outcomes.update(&[0.25], Labels::classes(&[1]), weights).unwrap();
        }
        assert_eq!([matrix.exact_count(1, 0), distribution.exact_count(1)], [expected; 2]);
        assert_eq!(outcomes.exact_counts(), expected.map(|count| [[0, 0], [count, 0]]));
    }
}

#[test]
fn negative_weights_may_take_an_area_past_one() {
    let (scores, labels) = ([0.9_f32, 0.5, 0.1], Labels::classes(&[1, 0, 1]));
    let (weights, mut buffer) = (Weights::per_example(&[2.0, 1.0, -1.0]), [Scored::EMPTY; 3]);
    let (mut binned, mut exact) = (Auc::new(), ExactAuc::new(&mut buffer));
    binned.update(&scores, labels, weights).unwrap();
    exact.update(&scores, labels, weights).unwrap();
    assert_eq!([binned.roc(), exact.roc(), exact.average_precision()], [Some(2.0), Some(2.0), Some(1.5)]);
}

//! What holds for every head.

use crate::allocations;
use crate::problem::{BINARY, CLASSES, CLOSE, HEADS, Problem, TAGS, check_result, check_same_results};
use crate::reference::Scores;
use crate::support::{Tolerance, config, on_every_backend, reference, widen};
use losskit::head::{Binary, Evaluation, Head, Metric, MultiClass, MultiLabel};
use losskit::metric::Tally;
use losskit::{Grad, Labels, Logits, Loss, Outputs, View, Weights};
use proptest::prelude::*;

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn shards_merge_to_the_whole(seed in 0..1000_u64, rows in 0..1500_usize, cuts in prop::array::uniform3(0.0..1.0)) {
        let mut ends = cuts.map(|cut: f64| (cut * rows as f64) as usize).to_vec();
        ends.extend([0, rows]);
        ends.sort_unstable();
        for head in HEADS {
            let problem = Problem::new(head, seed, rows);
            let (mut merged, mut streamed) = (head.evaluation().unwrap(), head.evaluation().unwrap());
            for shard in ends.windows(2).map(|ends| problem.rows(ends[0]..ends[1])) {
                merged.merge(&shard.state(head)).unwrap();
                shard.evaluate(head, &mut streamed).unwrap();
            }
            let whole = problem.state(head);
            check_same_results(head, &merged, &whole);
            check_same_results(head, &streamed, &whole);
        }
    }

    #[test]
    fn an_example_of_weight_zero_is_absent(seed in 0..1000_u64, rows in 1..700_usize) {
        for head in HEADS {
            let clean = Problem::new(head, seed, rows);
            let mut dirty = clean.clone();
            for row in (0..rows).filter(|&row| clean.weights[row] == 0.0) {
                dirty.logits[row * clean.width] = f32::NAN;
                dirty.ids.iter_mut().skip(row).take(1).for_each(|id| *id = -7);
                dirty.dense.iter_mut().skip(row * clean.width).take(1).for_each(|label| *label = f32::NAN);
            }
            prop_assert_eq!(dirty.state(head), clean.state(head));
        }
    }

    #[test]
    fn a_bad_label_leaves_state_and_gradient_untouched(seed in 0..1000_u64, rows in 1..1500_usize, place in 0.0..1.0) {
        let row = (place * rows as f64) as usize;
        for head in [HEADS[0], HEADS[1], HEADS[2], HEADS[5]] {
            let mut problem = Problem::new(head, seed, rows);
            let used = problem.state(head);
            problem.weights[row] = 1.0;
            problem.ids.iter_mut().skip(row).take(1).for_each(|id| *id = 5);
            problem.dense.iter_mut().skip(row * problem.width).take(1).for_each(|label| *label = 1.5);
            for before in [vec![Tally::ZERO; used.len()], used] {
                let mut state = before.clone();
                let error = problem.evaluate(head, &mut state).unwrap_err().to_string();
                let position = if problem.ids.is_empty() { row * problem.width } else { row };
                prop_assert!(error.starts_with("labels") && error.contains(&format!(" {position},")), "{}", error);
                prop_assert_eq!(state, before);
            }
            let mut grad = vec![7.0; problem.logits.len()];
            let outputs = Outputs::new().grad(Grad::overwrite(&mut grad));
            prop_assert!(head.compute(problem.logits(), problem.labels(head), problem.weights(), outputs).is_err());
            prop_assert!(grad.iter().all(|&slope| slope == 7.0));
        }
    }
}

/// Both ways of filling the histogram, and their tails.
const LENGTHS: [usize; 9] = [0, 1, 5, 17, 100, 511, 513, 1030, 2051];

#[test]
fn sigmoid_heads_agree_with_the_definitions() {
    for (head, rows) in
        LENGTHS.into_iter().flat_map(|rows| [(&BINARY as &dyn Head<f32>, rows), (&TAGS, rows / 3)])
    {
        let problem = Problem::new(head, rows as u64, rows);
        let (mut all, mut last_class) = (Scores::default(), Scores::default());
        for (index, &logit) in problem.logits.iter().enumerate() {
            let probability = 1.0 / (1.0 + (-f64::from(logit)).exp());
            let (label, weight) =
                (problem.dense[index].into(), problem.weights[index / problem.width].into());
            all.push(probability, label, weight);
            if index % 3 == 2 {
                last_class.push(probability, label, weight);
            }
        }
        let mut expected = Vec::new();
        head.results(&head.evaluation().unwrap(), &mut |key, _| {
            let scores = if key.to_string().contains("class2") { &last_class } else { &all };
            expected.push((key.metric(), scores.metric(key.metric())));
        })
        .unwrap();
        on_every_backend(|| {
            let state = problem.state(head);
            for &(metric, value) in &expected {
                check_result(&format!("{metric:?} of {rows}"), head.metric(&state, metric).unwrap(), value);
            }
        });
    }
}

#[test]
fn class_metrics_agree_with_sorting() {
    for classes in [2, 5, 17, 70, 300] {
        let head = MultiClass::new(classes).named("classes").top_k(&[2, 9]).with_confusion_matrix();
        let problem = Problem::new(&head, 3, 40);
        let (mut hits, mut matrix) = ([0.0; 3], vec![0.0; classes * classes]);
        for ((logits, &label), &weight) in
            problem.logits.chunks(classes).zip(&problem.ids).zip(&problem.weights)
        {
            let mut order: Vec<usize> = (0..classes).collect();
            order.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
            let rank = order.iter().position(|&class| class == label as usize).unwrap();
            hits.iter_mut()
                .zip([1, 2, 9])
                .for_each(|(hits, k)| *hits += f64::from(weight) * f64::from(rank < k));
            matrix[label as usize * classes + order[0]] += f64::from(weight);
        }
        on_every_backend(|| {
            let state = problem.state(&head);
            for (metric, hits) in
                [Metric::Accuracy, Metric::TopKAccuracy(2), Metric::TopKAccuracy(9)].into_iter().zip(hits)
            {
                check_result(
                    "accuracy",
                    head.metric(&state, metric).unwrap(),
                    Some(hits / matrix.iter().sum::<f64>()),
                );
            }
            let found = head.confusion_matrix(&state).unwrap();
            let found: Vec<f32> =
                (0..matrix.len()).map(|cell| found.get(cell / classes, cell % classes).unwrap()).collect();
            CLOSE.check_all("confusion", &found, &matrix);
        });
    }
}

#[test]
fn multi_label_loss_is_the_mean_over_classes() {
    for (classes, rows) in [(1, 20), (3, 300), (7, 41), (300, 3)] {
        let head = MultiLabel::new(classes);
        let problem = Problem::new(&head, 5, rows);
        let (mut losses, mut slopes) = (vec![0.0; rows], Vec::new());
        for (index, (&x, &y)) in problem.logits.iter().zip(&problem.dense).enumerate() {
            let (loss, slope) = reference::sigmoid_cross_entropy(x.into(), y.into(), 0.0, 1.0);
            let share = f64::from(problem.weights[index / classes]) / classes as f64;
            losses[index / classes] += loss * share;
            slopes.push(slope * share);
        }
        on_every_backend(|| {
            let (mut each, mut grad) = (vec![f32::NAN; rows], vec![f32::NAN; slopes.len()]);
            let outputs = Outputs::new().losses(&mut each).grad(Grad::overwrite(&mut grad));
            let loss =
                head.compute(problem.logits(), problem.labels(&head), problem.weights(), outputs).unwrap();
            CLOSE.check("sum", loss.value(), losses.iter().sum());
            CLOSE.check("weight", loss.weight_sum(), widen(&problem.weights).iter().sum());
            CLOSE.check_all("losses", &each, &losses);
            CLOSE.check_all("grad", &grad, &slopes);
        });
    }
}

#[test]
fn narrow_logits_give_what_their_values_give() {
    for (head, rows) in HEADS.into_iter().flat_map(|head| [(head, 3), (head, 600)]) {
        let problem = Problem::new(head, 7, rows);
        let signed: Vec<i8> = problem.logits.iter().map(|logit| (logit * 8.0) as i8 - 5).collect();
        let unsigned: Vec<u8> = problem.logits.iter().map(|logit| (logit * 8.0 + 100.0) as u8).collect();
        #[cfg(feature = "half")]
        let (halves, brains): (Vec<_>, Vec<_>) =
            problem.logits.iter().map(|&x| (half::f16::from_f32(x), half::bf16::from_f32(x))).unzip();
        let gradient = |logits| {
            let mut grad = vec![f32::NAN; problem.logits.len()];
            head.compute(
                logits,
                problem.labels(head),
                problem.weights(),
                Outputs::new().grad(Grad::overwrite(&mut grad)),
            )
            .unwrap();
            grad
        };
        for logits in [
            Logits::int8(problem.matrix(&signed), 0.125, -5).unwrap(),
            Logits::uint8(problem.matrix(&unsigned), 0.125, 100).unwrap(),
            #[cfg(feature = "half")]
            Logits::f16(problem.matrix(&halves)),
            #[cfg(feature = "half")]
            Logits::bf16(problem.matrix(&brains)),
        ] {
            let mut state = head.evaluation().unwrap();
            head.accumulate(logits, problem.labels(head), problem.weights(), &mut state).unwrap();
            check_same_results(head, &state, &problem.state(head));
            CLOSE.check_all("grad", &gradient(logits), &widen(&gradient(problem.logits())));
            let [found, expected] = [logits, problem.logits()].map(|logits| predictions(head, logits, rows));
            Tolerance::epsilons::<f32>(4.0).check_all("probabilities", &found.0, &widen(&expected.0));
            assert_eq!(found.1, expected.1);
        }
    }
}

/// The probabilities and two likeliest classes, if the head has classes.
fn predictions(head: &dyn Head<f32>, logits: Logits<f32>, rows: usize) -> (Vec<f32>, Vec<usize>) {
    let (mut out, mut top) = (vec![0.0; rows * head.logits_dimension().max(2)], vec![0; rows * 2]);
    match head.name().unwrap() {
        "binary" => BINARY.predict(logits).and_then(|p| p.probabilities(&mut out).and(p.top_k(2, &mut top))),
        "classes" => {
            CLASSES.predict(logits).and_then(|p| p.probabilities(&mut out).and(p.top_k(2, &mut top)))
        }
        "tags" => TAGS.predict(logits).and_then(|p| p.probabilities(&mut out).and(p.top_k(2, &mut top))),
        _ => Ok(()),
    }
    .unwrap();
    (out, top)
}

#[test]
fn nothing_allocates() {
    for head in HEADS {
        let problem = Problem::new(head, 1, 1100);
        let (mut state, mut host) = (head.evaluation().unwrap(), head.evaluation().unwrap());
        let mut grad = vec![0.0; problem.logits.len()];
        let count = allocations::count(|| {
            problem.evaluate(head, &mut state).unwrap();
            host.merge(&state).unwrap();
            head.metric(&host, Metric::AverageLoss).unwrap().unwrap();
            let outputs = Outputs::new().grad(Grad::overwrite(&mut grad));
            head.compute(problem.logits(), problem.labels(head), problem.weights(), outputs).unwrap();
        });
        assert_eq!(count, 0, "{head:?}");
    }
    let head = MultiClass::new(2).vocabulary(&["no", "yes"]);
    let count = allocations::count(|| {
        head.forward(&[0.0_f32, 1.0], Labels::names(&["yes"]), Weights::ONE).unwrap();
        head.predict(&[0.0, 1.0]).unwrap().probabilities(&mut [0.0; 2]).unwrap();
    });
    assert_eq!(count, 0);
}

#[test]
fn counts_are_exact_past_two_to_the_24() {
    const HEAD: MultiClass<f32> = MultiClass::new(2).with_confusion_matrix();
    let add = |state: &mut [Tally<f32>], label: u8| {
        HEAD.evaluate(&[1.0, 0.0], Labels::classes(&[label]), Weights::ONE, state).unwrap()
    };
    let mut state = Evaluation::new([Tally::ZERO; HEAD.state_len()]);
    add(&mut state, 0);
    for _ in 0..26 {
        let twin = state.clone();
        state.merge(&twin).unwrap();
    }
    for label in (0..2001).map(|index| index % 2) {
        add(&mut state, label as u8);
    }
    let table = HEAD.confusion_matrix(&state).unwrap().to_string();
    assert!(table.contains(&((1 << 26) + 1001).to_string()), "{table}");
    let total = f64::from((1 << 26) + 2001);
    assert_eq!(HEAD.metric(&state, Metric::Accuracy), Ok(Some(((total - 1000.0) / total) as f32)));
}

#[test]
fn small_batches_still_move_large_binary_counts() {
    let head = Binary::new().thresholds(&[0.5]);
    let mut state = head.evaluation().unwrap();
    // Everything ties, with 2^25 positives and as many negatives; then 4,096 more positives arrive
    // in the same tallies one at a time, where a plain `f32` would drop each.
    head.evaluate(&[1.0_f32; 1024], Labels::constant(0.5), Weights::scalar(65_536.0), &mut state).unwrap();
    for _ in 0..4096 {
        head.evaluate(&[1.0], Labels::constant(1.0), Weights::ONE, &mut state).unwrap();
    }
    let share = f64::from((1 << 25) + 4096) / f64::from((1 << 26) + 4096);
    for metric in [Metric::Accuracy, Metric::PrecisionAt(0.5), Metric::LabelMean, Metric::AucPrecisionRecall]
    {
        let found = f64::from(head.metric(&state, metric).unwrap().unwrap());
        assert!((found - share).abs() < 1e-7, "{metric:?} is {found}, expected {share}");
    }
}

#[test]
fn huge_weights_do_not_overflow() {
    for rows in [40, 700] {
        let mut problem = Problem::new(&BINARY, 2, rows);
        problem.logits.iter_mut().for_each(|logit| *logit /= 4.0);
        let ordinary = problem.state(&BINARY);
        problem.weights.iter_mut().for_each(|weight| *weight *= 2.0_f32.powi(125));
        check_same_results(&BINARY, &problem.state(&BINARY), &ordinary);
    }
}

#[test]
fn nan_reaches_every_metric_of_the_logits() {
    for (head, rows) in HEADS.into_iter().flat_map(|head| [(head, 30), (head, 700)]) {
        let mut problem = Problem::new(head, 4, rows);
        (problem.logits[problem.width - 1], problem.weights[0]) = (f32::NAN, 1.0);
        head.results(&problem.state(head), &mut |key, value| {
            let of_labels = matches!(key.metric(), Metric::LabelMean | Metric::AccuracyBaseline);
            assert_eq!(value.unwrap().is_nan(), !of_labels, "{key}");
        })
        .unwrap();
    }
}

#[test]
fn double_precision_is_double() {
    let logits: Vec<f64> = (0..1200).map(|index| f64::from(index % 48 - 24) / 8.0).collect();
    let labels: Vec<f64> = (0..1200).map(|index| f64::from(index * index % 7 < 2)).collect();
    let (head, mut scores) = (Binary::new(), Scores::default());
    logits.iter().zip(&labels).for_each(|(x, &y)| scores.push(1.0 / (1.0 + (-x).exp()), y, 0.1));
    let expected = [Metric::AverageLoss, Metric::Auc, Metric::AucPrecisionRecall]
        .map(|metric| scores.metric(metric).unwrap());
    on_every_backend(|| {
        let mut state = head.evaluation().unwrap();
        head.evaluate(View::vector(&logits), Labels::dense(&labels), Weights::scalar(0.1), &mut state)
            .unwrap();
        for (metric, expected) in
            [Metric::AverageLoss, Metric::Auc, Metric::AucPrecisionRecall].into_iter().zip(expected)
        {
            assert!((head.metric(&state, metric).unwrap().unwrap() - expected).abs() < 1e-12, "{metric:?}");
        }
    });
}

//! What must hold for every adversarial loss, on every backend.

use crate::support::{Number, Tolerance, boundary_lengths, config, finite_differences, on_every_backend};
use crate::table::{Call, Half, UNTOUCHED, calls};
use losskit::adversarial::{Adversarial, Minimax, Modified, Scores};
use losskit::{ErrorKind, Grad, Logits, Reduction};
use proptest::prelude::*;

const REDUCTIONS: [Reduction<f64>; 5] = [
    Reduction::Sum,
    Reduction::MeanByWeight,
    Reduction::MeanByNonzero,
    Reduction::MeanByCount,
    Reduction::DivideBy(-2.5),
];

/// Each call under each reduction, and unreduced.
fn variants(seed: u64, rows: usize) -> impl Iterator<Item = Call> {
    calls(seed, rows).flat_map(|call| {
        let reduced = REDUCTIONS.map(|reduction| Call { reduction, ..call.clone() });
        reduced.into_iter().chain([Call { unreduced: true, ..call }])
    })
}

fn check_values<T: Number + 'static>(call: &Call, tolerance: Tolerance) {
    let outcome = call.run::<T>();
    assert_eq!(outcome.allocations, 0, "{}", call.name());
    let reduced = Call { unreduced: false, ..call.clone() };
    tolerance.check(&call.name(), outcome.result.unwrap().value(), reduced.plain_objective(call));
    for side in call.sides() {
        tolerance.check_all(&call.name(), &outcome.halves[side].each, &call.plain_losses(side));
    }
}

fn check_gradients(call: &Call) {
    let fields: [fn(&mut Half) -> &mut Vec<f64>; 2] = [|half| &mut half.scores, |half| &mut half.weights];
    for (side, field) in call.sides().into_iter().flat_map(|side| fields.map(|field| (side, field))) {
        let mut moved = call.clone();
        let expected = finite_differences(&field(&mut moved.halves[side]).clone(), |point| {
            field(&mut moved.halves[side]).copy_from_slice(point);
            moved.plain_objective(call)
        });
        let added: Vec<f64> = expected.iter().map(|slope| UNTOUCHED - 3.0 * slope).collect();
        on_every_backend(|| {
            Tolerance::mixed(1e-6).check_all(
                &call.name(),
                field(&mut call.run::<f64>().halves[side]),
                &expected,
            );
            let mut outcome = Call { scale: Some(-3.0), ..call.clone() }.run::<f32>();
            Tolerance::mixed(2e-5).check_all(&call.name(), field(&mut outcome.halves[side]), &added);
        });
    }
}

proptest! {
    #![proptest_config(config(4))]

    #[test]
    fn gradients_are_the_finite_differences_of_the_plain_formula(seed in 0..1000_u64, rows in 1..24_usize) {
        variants(seed, rows).for_each(|call| check_gradients(&call));
    }

    #[test]
    fn a_zero_weight_hides_anything(seed in 0..1000_u64, rows in 4..70_usize) {
        for (call, poison) in variants(seed, rows).zip([f64::NAN, f64::INFINITY, -f64::INFINITY, 1e30, f64::NAN].iter().cycle()) {
            let mut poisoned = call.clone();
            for half in &mut poisoned.halves {
                let rows = half.scores.chunks_mut(call.row.width()).zip(&half.weights);
                rows.filter(|(_, weight)| **weight == 0.0).for_each(|(row, _)| row.fill(*poison));
            }
            on_every_backend(|| {
                let (clean, found) = (call.run::<f64>(), poisoned.run::<f64>());
                let close = Tolerance::mixed(1e-13);
                close.check(&call.name(), found.result.unwrap().value(), clean.result.unwrap().value());
                for side in call.sides() {
                    let (clean, found) = (&clean.halves[side], &found.halves[side]);
                    close.check_all(&call.name(), &found.scores, &clean.scores);
                    close.check_all(&call.name(), &found.each, &clean.each);
                    assert!(found.weights.iter().all(|slope| slope.is_finite()), "{}", call.name());
                    let mut rows = found.scores.chunks(call.row.width()).zip(&call.halves[side].weights);
                    assert!(rows.all(|(row, &weight)| weight != 0.0 || row.iter().all(|&slope| slope == 0.0)));
                }
            });
        }
    }

    /// The relativistic loss is no sum over examples, and says so.
    #[test]
    fn shards_merge_into_the_whole(seed in 0..1000_u64, rows in 0..70_usize, share in 0.0..1.0) {
        let cut = (rows as f64 * share) as usize;
        for call in variants(seed, rows).filter(|call| call.row.name != "relativistic") {
            let shard = |range: std::ops::Range<usize>| {
                let halves = call.halves.clone().map(|half| Half {
                    scores: half.scores[range.start * call.row.width()..range.end * call.row.width()].to_vec(),
                    weights: half.weights[range.clone()].to_vec(),
                    each: half.each[range.clone()].to_vec(),
                });
                Call { halves, classes: call.classes[range].to_vec(), ..call.clone() }.run::<f64>().result.unwrap()
            };
            on_every_backend(|| {
                let merged = shard(0..cut).merge(shard(cut..rows)).unwrap();
                Tolerance::mixed(1e-13).check(&call.name(), merged.value(), shard(0..rows).value());
            });
        }
    }
}

#[test]
fn values_are_the_plain_formula_at_every_length_without_allocating() {
    for rows in boundary_lengths().filter(|&rows| rows < 600) {
        // A stride coprime to the six variants gives each of them to each loss at some length.
        for call in variants(rows as u64, rows).skip(rows % 7).step_by(7) {
            on_every_backend(|| {
                check_values::<f32>(&call, Tolerance::mixed(2e-5));
                check_values::<f64>(&call, Tolerance::mixed(1e-12));
            });
        }
    }
}

#[test]
fn a_nan_that_counts_spreads() {
    for (mut call, row) in calls(1, 40).zip([0, 3, 16, 39].into_iter().cycle()) {
        let index = row * call.row.width();
        call.halves[1].scores[index] = f64::NAN;
        let is_linear = call.row.name == "wasserstein" || (call.row.name == "hinge" && call.for_generator);
        on_every_backend(|| {
            let outcome = call.run::<f32>();
            assert!(outcome.result.unwrap().value().is_nan(), "{}", call.name());
            assert!(is_linear || outcome.halves[1].scores[index].is_nan(), "{}", call.name());
        });
    }
}

#[test]
fn all_zero_weights_give_zero() {
    for mut call in variants(2, 20) {
        call.halves.iter_mut().for_each(|half| half.weights.fill(0.0));
        let outcome = call.run::<f32>();
        assert_eq!(outcome.result.unwrap().value(), 0.0, "{}", call.name());
        assert!(
            call.sides()
                .into_iter()
                .all(|side| outcome.halves[side].scores.iter().all(|&slope| slope == 0.0))
        );
    }
}

#[track_caller]
fn check_refused(call: &Call, kind: ErrorKind) -> losskit::Error {
    let outcome = call.run::<f32>();
    let error = outcome.result.expect_err(&call.name());
    assert_eq!(error.kind(), kind, "{}: {error}", call.name());
    let mut outputs =
        outcome.halves.iter().flat_map(|half| [&half.scores, &half.weights, &half.each]).flatten();
    assert!(outputs.all(|&value| value == UNTOUCHED), "{}: wrote despite {error}", call.name());
    error
}

#[test]
fn a_fault_on_either_side_leaves_both_unwritten() {
    for call in calls(3, 6) {
        for side in call.sides() {
            for (buffer, name) in ["grad", "weight_grad", "losses"].into_iter().enumerate() {
                let error = check_refused(
                    &Call { too_long: Some((side, buffer)), ..call.clone() },
                    ErrorKind::Length,
                );
                assert_eq!(error.operand(), format!("{} {name}", ["real", "generated"][side]));
            }
            let mut wrong = Call { unreduced: true, ..call.clone() };
            wrong.halves[side].each.pop();
            check_refused(&Call { too_long: Some((side, 2)), ..wrong }, ErrorKind::Length);

            let mut wrong = call.clone();
            wrong.halves[side].weights.pop();
            assert_eq!(
                check_refused(&wrong, ErrorKind::Shape).operand(),
                ["real weights", "generated weights"][side]
            );
        }
    }
}

#[test]
fn a_class_out_of_range_is_refused_on_the_side_where_it_counts() {
    // Row 1 has no weight on the real side, and row 2 none on the generated one.
    for row in [1, 2] {
        let mut call = calls(4, 6).find(|call| call.row.name == "acgan").unwrap();
        call.classes[row] = 3;
        check_refused(&call, ErrorKind::Label);
    }
}

#[test]
fn bad_options_are_refused() {
    for call in calls(5, 6) {
        check_refused(
            &Call { reduction: Reduction::DivideBy(f64::NAN), ..call.clone() },
            ErrorKind::InvalidOption,
        );
        let (count, bad): (usize, &[f64]) = match call.row.name {
            "hinge" | "least squares" => (2, &[f64::NAN, f64::INFINITY]),
            "minimax" | "modified" => (2, &[f64::NAN, -0.1, 1.5]),
            "acgan" => (1, &[f64::NAN, -0.1, 1.5]),
            _ => (0, &[]),
        };
        for (index, &value) in (0..count).flat_map(|index| bad.iter().map(move |value| (index, value))) {
            let mut wrong = call.clone();
            wrong.options[index] = value;
            check_refused(&wrong, ErrorKind::InvalidOption);
        }
    }
}

#[test]
fn batches_of_two_sizes_are_taken_where_tf_gan_takes_them() {
    for (mut call, shorter) in calls(6, 6).zip(calls(6, 5)).filter(|(call, _)| !call.for_generator) {
        call.halves[1] = shorter.halves[1].clone();
        match call.row.name {
            "minimax" | "modified" | "relativistic" => check_gradients(&call),
            _ => _ = check_refused(&call, ErrorKind::Shape),
        }
    }
}

#[test]
fn a_confident_score_keeps_its_relative_accuracy() {
    let (tiny, close) = ((-40.0_f64).exp(), Tolerance::epsilons::<f32>(8.0));
    on_every_backend(|| {
        let mut grad = [0.0_f32; 32];
        let generated = Scores::new(&[40.0; 32]).grad(Grad::overwrite(&mut grad));
        close.check("modified", Modified::new().generator(None, generated).unwrap().value(), tiny);
        close.check_all("its gradient", &grad, &[-tiny / 32.0; 32]);
        let loss = Minimax::new().label_smoothing(0.0);
        let both = loss.discriminator(Scores::new(&[40.0_f32; 32]), Scores::new(&[-40.0; 32]));
        close.check("minimax", both.unwrap().value(), 2.0 * tiny);
    });
}

#[test]
fn quantized_scores_are_their_values() {
    let quantized = |values| Scores::new(Logits::<f32>::int8(values, 0.25, 2).unwrap());
    let loss = losskit::adversarial::Relativistic::new();
    let expected = loss.discriminator(Scores::new(&[1.0, -2.0]), Scores::new(&[0.0, 0.5]));
    assert_eq!(loss.discriminator(quantized(&[6, -6]), quantized(&[2, 4])), expected);
}

//! The promises of `properties`, for the losses of `subjects`.

use crate::allocations;
use crate::problem::{STALE, convert};
use crate::properties::reductions;
use crate::subjects::{Call, KINDS, Operands, Subject, Written, subject};
use crate::support::reference::divisor;
use crate::support::{
    Number, Tolerance, config, finite_differences, narrow, on_every_backend, uniform, widen,
};
use crate::table::dot;
use losskit::loss::*;
use losskit::tensor::Projection;
use losskit::{Grad, Labels, Logits, Outputs, Reduced, Reduction, View, Weights};
use proptest::prelude::*;

fn problem<T: Number>(
    kind: usize,
    sizes: [usize; 3],
    seed: u64,
    reduction: Reduction<f64>,
) -> (Subject<T>, Operands<T>) {
    let mut turn = seed;
    let subject = subject(kind, sizes, &mut |count| {
        turn = turn.wrapping_add(1);
        uniform(turn, 1, 0.0, count as f64)[0] as usize % count
    });
    let input = |(index, shape): (usize, &Vec<usize>)| {
        let values = uniform(seed ^ (index as u64 + 1) << 32, shape.iter().product(), -2.0, 2.0).into_iter();
        // Away from 0, where lengths and variances have steep gradients.
        let sign = |value: f64| if subject.positive == Some(index) { 1.0 } else { value.signum() };
        values.map(|value| T::of(f64::from(((value.abs() + 0.25) * sign(value)) as f32))).collect()
    };
    let inputs = subject.shapes.iter().enumerate().map(input).collect();
    let weights = uniform(!seed, subject.losses.iter().product(), 0.0, 4.0)
        .iter()
        .map(|w| T::of(w.floor() / 2.0))
        .collect();
    (subject, Operands { inputs, weights, reduction: convert(reduction), upstream: None, accumulate: None })
}

fn solve<T: Number>(subject: &Subject<T>, operands: &Operands<T>) -> (Reduced<T>, Written<T>) {
    let (mut written, mut result) = (subject.stale(), None);
    let allocated = subject
        .with_call(operands, &mut written, |call| allocations::count(|| result = Some((subject.run)(call))));
    assert!(
        allocated == 0 || (cfg!(feature = "rayon") && subject.scratch_len > 1 << 16),
        "{} allocates",
        subject.name
    );
    (result.unwrap().unwrap_or_else(|error| panic!("{}: {error}", subject.name)), written)
}

/// The losses by the definition, and the weights that count.
fn expected<T: Number>(subject: &Subject<T>, inputs: &[Vec<f64>], weights: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let present: Vec<bool> = weights.iter().map(|&weight| weight != 0.0).collect();
    let losses = (subject.definition)(inputs, &present).into_iter().zip(weights);
    losses.map(|(loss, &weight)| if loss.is_nan() { (0.0, 0.0) } else { (loss, weight) }).unzip()
}

fn follows_definition<T: Number>(
    kind: usize,
    sizes: [usize; 3],
    seed: u64,
    how: Reduction<f64>,
    upstream: bool,
    accumulate: bool,
) {
    let (subject, mut operands) = problem::<T>(kind, sizes, seed, how);
    let mut upstream = upstream.then(|| uniform(seed, operands.weights.len(), -1.0, 1.0));
    // A loss that is skipped for its factor of zero must still write its gradient.
    upstream.iter_mut().flatten().skip(1).step_by(3).for_each(|factor| *factor = 0.0);
    (operands.upstream, operands.accumulate) =
        (upstream.as_deref().map(narrow), accumulate.then_some(T::of(-1.5)));
    let (inputs, given): (Vec<_>, _) =
        (operands.inputs.iter().map(|input| widen(input)).collect(), widen(&operands.weights));
    let (losses, weights) = expected(&subject, &inputs, &given);
    let share = Some(1.0 / divisor(how, &weights)).filter(|share| share.is_finite()).unwrap_or(0.0);
    let outer = upstream.clone().unwrap_or(vec![share; weights.len()]);
    let factors: Vec<f64> = outer.iter().zip(&weights).map(|(outer, weight)| outer * weight).collect();
    let stored = |slope: f64| if accumulate { STALE - 1.5 * slope } else { slope };
    let grads = (0..inputs.len()).map(|index| {
        let mut moved = inputs.clone();
        let slopes = finite_differences(&inputs[index], |input| {
            moved[index] = input.to_vec();
            dot(&factors, &expected(&subject, &moved, &given).0)
        });
        slopes.into_iter().map(stored).collect::<Vec<_>>()
    });
    let (grads, value): (Vec<_>, _) = (grads.collect(), dot(&weights, &losses) * share);
    let mean = if how == Reduction::MeanByWeight && upstream.is_none() { value } else { 0.0 };

    let (rounding, differences) =
        (Tolerance::mixed(64.0 * T::EPSILON), Tolerance::mixed(1e-6 + 64.0 * T::EPSILON));
    on_every_backend(|| {
        let (reduced, written) = solve(&subject, &operands);
        rounding.check(subject.name, reduced.value(), value);
        for (index, weight) in weights.iter().enumerate() {
            rounding.check(subject.name, written.losses[index], weight * losses[index]);
            if *weight != 0.0 || subject.knows_absent_losses {
                rounding.check(
                    subject.name,
                    written.weight_grad[index],
                    stored(outer[index] * (losses[index] - mean)),
                );
            }
        }
        written
            .grads
            .iter()
            .zip(&grads)
            .for_each(|(found, grad)| differences.check_all(subject.name, found, grad));
        let alone = subject.with_call(&operands, &mut subject.stale(), |call| {
            (subject.run)(Call { outputs: Outputs::new(), grads: [None, None, None], ..call })
        });
        assert_eq!(alone, Ok(reduced), "{}: forward alone", subject.name);
    });
}

fn hides<T: Number>(kind: usize, sizes: [usize; 3], seed: u64) {
    let (subject, mut operands) = problem::<T>(kind, sizes, seed, Reduction::MeanByWeight);
    let per_example = operands.weights.len() / sizes[0];
    operands.weights[..per_example].fill(T::of(0.0));
    on_every_backend(|| {
        let (reduced, clean) = solve(&subject, &operands);
        let mut spoiled = Operands {
            inputs: operands.inputs.clone(),
            weights: operands.weights.clone(),
            upstream: None,
            ..operands
        };
        for input in &mut spoiled.inputs[..subject.batched] {
            let len = input.len() / sizes[0];
            input[..len].fill(T::of([f64::NAN, f64::INFINITY, -T::LARGEST][seed as usize % 3]));
        }
        let (found, written) = solve(&subject, &spoiled);
        assert_eq!(
            (found, &written.losses, &written.grads),
            (reduced, &clean.losses, &clean.grads),
            "{}",
            subject.name
        );
    });
}

fn sizes() -> impl Strategy<Value = [usize; 3]> {
    prop_oneof![(1..4_usize, 1..20_usize, 1..4_usize), (16..19_usize, 1..4_usize, 1..3_usize)]
        .prop_map(Into::into)
}

proptest! {
    #![proptest_config(config(8))]

    #[test]
    fn values_follow_the_definition_and_gradients_its_finite_differences(
        sizes in sizes(), seed: u64, how in reductions(), upstream: bool, accumulate: bool,
    ) {
        for kind in 0..KINDS {
            follows_definition::<f32>(kind, sizes, seed, how, upstream, accumulate);
            follows_definition::<f64>(kind, sizes, seed, how, upstream, accumulate);
        }
    }

    #[test]
    fn a_zero_weight_hides_anything(sizes in sizes(), seed: u64) {
        (0..KINDS).for_each(|kind| hides::<f32>(kind, sizes, seed));
    }
}

/// Past every tile, band, chunk and step. One slope along a random direction stands for the gradient.
#[test]
fn large_problems_follow_the_definition() {
    let cases = [
        (2, [2, 3000, 1]),
        (3, [2, 3000, 1]),
        (4, [2, 700, 5]),
        (4, [1, 19, 192]),
        (5, [2, 150, 6]),
        (6, [260, 3, 1]),
        (7, [300, 70, 5]),
    ];
    for (seed, (kind, sizes)) in cases.into_iter().flat_map(|case| [case; 2]).enumerate() {
        let (subject, mut operands) = problem::<f32>(kind, sizes, seed as u64, Reduction::Sum);
        operands.weights.iter_mut().take(2).for_each(|weight| *weight = 1.0);
        let (weights, (reduced, written)) = (widen(&operands.weights), solve(&subject, &operands));
        let directions: Vec<_> =
            operands.inputs.iter().map(|input| uniform(9, input.len(), -1.0, 1.0)).collect();
        let along = |step: &[f64]| {
            let moved = operands.inputs.iter().zip(&directions);
            let moved = moved.map(|(input, direction)| {
                input.iter().zip(direction).map(|(&x, d)| f64::from(x) + step[0] * d).collect()
            });
            let (losses, weights) = expected(&subject, &moved.collect::<Vec<_>>(), &weights);
            dot(&losses, &weights)
        };
        Tolerance::mixed(2e-5).check(subject.name, reduced.value(), along(&[0.0]));
        let slope: f64 =
            written.grads.iter().zip(&directions).map(|(grad, direction)| dot(&widen(grad), direction)).sum();
        Tolerance::mixed(1e-4).check(subject.name, slope, finite_differences(&[0.0], along)[0]);
    }
}

#[test]
fn nan_spoils_the_loss() {
    for kind in 0..KINDS {
        let spoils = |seed| {
            let (subject, mut operands) = problem::<f32>(kind, [4, 5, 3], seed, Reduction::Sum);
            operands.weights.fill(1.0);
            operands.inputs[0].fill(f32::NAN);
            let (reduced, written) = solve(&subject, &operands);
            reduced.value().is_nan() && written.grads[0].iter().any(|slope| slope.is_nan())
        };
        assert!((0..4).all(spoils), "kind {kind}");
    }
}

#[test]
fn a_wrong_length_is_refused_with_nothing_written() {
    for kind in 0..KINDS {
        let (subject, operands) = problem::<f32>(kind, [3, 5, 2], 1, Reduction::Sum);
        for wrong in 0..subject.shapes.len() + 2 {
            let [mut written, mut stale] = [subject.stale(), subject.stale()];
            for buffers in [&mut written, &mut stale] {
                [&mut buffers.losses, &mut buffers.weight_grad]
                    .into_iter()
                    .chain(&mut buffers.grads)
                    .nth(wrong)
                    .unwrap()
                    .pop();
            }
            assert!(subject.with_call(&operands, &mut written, &subject.run).is_err(), "{}", subject.name);
            assert_eq!(written, stale, "{}", subject.name);
        }
        let short = subject.with_call(&operands, &mut subject.stale(), |call| {
            (subject.run)(Call { scratch: &mut [], ..call })
        });
        assert_eq!(short.err().map(|error| error.operand()), (subject.scratch_len > 0).then_some("scratch"));
    }
}

#[test]
fn the_loss_alone_of_a_large_layer_fits_2_mib_and_agrees() {
    let (tokens, width, classes) = (70, 3, 9000);
    let [features, matrix] =
        [tokens, classes].map(|rows| narrow::<f32>(&uniform(rows as u64, rows * width, -2.0, 2.0)));
    let (mut bias, terms) =
        (narrow::<f32>(&uniform(1, classes, -1.0, 1.0)), narrow::<f32>(&uniform(2, classes, 0.0, 2.0)));
    let ids: Vec<usize> = (0..tokens).map(|token| classes - 1 - token * 16).collect();
    let plain = SoftmaxCrossEntropy::new().reduction(Reduction::MeanByWeight);
    let smoothed = plain.label_smoothing(0.25).term_weights(&terms);
    let (ordinary, masked) = (
        bias.clone(),
        ids.iter().fold(vec![f32::NEG_INFINITY; classes], |mut all, &id| {
            all[id] = 0.0;
            all
        }),
    );
    bias.iter_mut().for_each(|bias| *bias += 1e6);
    for (loss, bias) in [
        (smoothed.soft_cap(3.0).z_loss(0.01), ordinary),
        (smoothed, bias),
        (smoothed, vec![1e36; classes]),
        (plain.class_weights(&terms), masked),
    ] {
        let layer =
            Projection::linear(View::new(&matrix, &[classes, width]).unwrap()).unwrap().bias(&bias).unwrap();
        let mut logits = vec![0.0; tokens * classes];
        layer.forward(&features, &mut logits).unwrap();
        let whole = loss
            .forward(View::new(&logits, &[tokens, classes]).unwrap(), Labels::classes(&ids), Weights::ONE)
            .unwrap();
        let fused = LinearCrossEntropy::new(layer, loss);
        let mut scratch = vec![f32::NAN; fused.forward_scratch_len(tokens)];
        assert!(4 * scratch.len() <= 2 << 20 && scratch.len() < fused.scratch_len(tokens));
        let (features, ids) = (View::new(&features, &[tokens, width]).unwrap(), Labels::classes(&ids));
        let found =
            fused.compute(features, ids, Weights::ONE, Outputs::new(), [None, None], &mut scratch).unwrap();
        Tolerance::epsilons::<f32>(8.0).check("loss", found.value(), whole.value().into());
        assert_eq!(found.divisor(), whole.divisor());
    }
    let weights = vec![0_i8; 50_257 * 768];
    let layer = Projection::linear(
        Logits::<f32>::int8(View::new(&weights, &[50_257, 768]).unwrap(), 1.0, 0).unwrap(),
    )
    .unwrap();
    let fused = LinearCrossEntropy::new(layer, plain);
    assert!(4 * fused.scratch_len(1024) <= 32 << 20 && 4 * fused.forward_scratch_len(1024) <= 2 << 20);
    let small = Projection::linear(View::new(&[0.0_f32; 800], &[50, 16]).unwrap()).unwrap();
    for fused in [fused, LinearCrossEntropy::new(small, plain)] {
        assert!((0..3000).map(|tokens| fused.scratch_len(tokens)).is_sorted());
        assert!((0..3000).map(|tokens| fused.forward_scratch_len(tokens)).is_sorted());
    }
}

#[test]
fn dice_in_place_has_the_same_gradient() {
    let (mut logits, ids) = (narrow::<f32>(&uniform(1, 2 * 3 * 600, -2.0, 2.0)), [1_u8; 2 * 600]);
    let (loss, ids, mut grad) = (
        Dice::new().softmax(true).axis(1),
        Labels::classes(View::new(&ids, &[2, 600]).unwrap()),
        logits.clone(),
    );
    let apart = loss.forward_backward(
        View::new(&logits, &[2, 3, 600]).unwrap(),
        ids,
        Weights::ONE,
        Grad::overwrite(&mut grad),
    );
    assert_eq!(
        loss.compute_in_place(
            &[2, 3, 600],
            ids,
            Weights::ONE,
            Outputs::new().grad(Grad::overwrite(&mut logits))
        ),
        apart
    );
    assert_eq!(logits, grad);
}

#[test]
fn refusals_name_their_cause() {
    let (x, one, none) = (View::matrix(&[[0.5_f32, -1.0]]), Weights::ONE, Outputs::new);
    let (frames, scratch) = (View::new(&[0.5_f32, -1.0], &[1, 1, 2]).unwrap(), &mut [0.0; 400]);
    let mut ctc = |loss: Ctc<f32>, target: &[i32], [a, b]: [i32; 2]| {
        loss.compute(frames, Labels::classes(target), [&[a], &[b]], one, none(), scratch)
    };
    let (id, wide) = (Labels::classes(&[0]), View::matrix(&[[1.0_f32; 257]]));
    let cases = [
        (ctc(Ctc::new(), &[0], [1, 1]), "labels: is 0, expected a class other than the blank"),
        (ctc(Ctc::new(), &[2], [1, 1]), "labels: is 2 at row 0, expected a class id in [0, 2)"),
        (
            ctc(Ctc::new(), &[1], [2, 1]),
            "input_lengths: is 2, expected a length from 0 to that of its tensor",
        ),
        (
            ctc(Ctc::new(), &[1], [1, -1]),
            "target_lengths: is -1, expected a length from 0 to that of its tensor",
        ),
        (ctc(Ctc::new(), &[1, 1], [1, 1]), "labels: length is 2, expected 1"),
        (ctc(Ctc::new().blank(2), &[1], [1, 1]), "blank: is 2, expected one of the classes"),
        (
            ctc(Ctc::new().log_probabilities(true), &[1], [1, 1]),
            "log_probabilities: is 0.5 at index 0, expected 0 or less",
        ),
        (Poisson::new().forward(x, Labels::dense(x), one), "rates: is -1 at index 1, expected 0 or more"),
        (
            GaussianVarianceNll::new().forward([x, x], Labels::dense(x), one),
            "variance: is -1 at index 1, expected 0 or more",
        ),
        (CosineEmbedding::new().forward([x, x], id, one), "labels: is 0 at index 0, expected -1 or 1"),
        (
            TripletMargin::new().forward([x, x, wide], Labels::NONE, one),
            "negatives: shape is [1, 257], expected that of the first input, [1, 2]",
        ),
        (
            KlDivergence::new().teacher_probabilities(true).forward(x, Labels::dense(x), one),
            "labels: is -1 at index 1, expected a value in [0, 1]",
        ),
        (
            MultiLabelMargin::new().forward(x, Labels::dense(x), one),
            "labels: is 0.5 at index 0, expected 0 or 1",
        ),
        (
            MultiLabelMargin::new().forward(wide, Labels::dense(wide), one),
            "labels of 1: is 257, expected at most 256 in a row",
        ),
        (Dice::new().softmax(true).forward(wide, id, one), "classes: is 257, expected at most 192"),
        (
            Dice::new().softmax(true).forward(x, Labels::classes(&[2]), one),
            "labels: is 2 at row 0, expected a class id in [0, 2)",
        ),
        (
            Dice::new().forward(x, Labels::dense(x), one),
            "labels: is -1 at index 1, expected a value in [0, 1]",
        ),
        (
            Dice::new().probabilities(true).forward(x, Labels::constant(1.0), one),
            "probabilities: is -1 at index 1, expected a value in [0, 1]",
        ),
        (
            SoftmaxCrossEntropy::new().soft_cap(0.0).forward(x, id, one),
            "soft_cap: is 0, expected a positive, normal number",
        ),
        (
            SoftmaxCrossEntropy::new().term_weights(&[1.0]).forward(x, id, one),
            "term_weights: length is 1, expected 2",
        ),
        (
            InfoNce::new().compute(x, None, Labels::NONE, one, none(), &mut [0.0; 99]),
            "labels: are needed without keys",
        ),
    ];
    for (result, message) in cases {
        assert_eq!(result.unwrap_err().to_string(), message);
    }
}

/// From noise, through a model that is unsure, to one that is sure of the target.
#[test]
fn ctc_keeps_its_bounds_on_long_inputs() {
    fn solve<T: Number>(logits: &[f64], target: &[usize]) -> Vec<f64> {
        let (frames, mut found) = (logits.len() / 6, vec![T::of(0.0); logits.len() + 1]);
        let scratch = &mut vec![T::of(f64::NAN); Ctc::<T>::scratch_len(1, frames, 6, target.len())];
        let (logits, outputs) = (narrow::<T>(logits), Outputs::new().grad(Grad::overwrite(&mut found[1..])));
        let (logits, lengths) =
            (View::new(&logits, &[1, frames, 6]).unwrap(), [&[frames][..], &[target.len()]]);
        found[0] = Ctc::new()
            .compute(logits, Labels::classes(target), lengths, Weights::ONE, outputs, scratch)
            .unwrap()
            .value();
        widen(&found)
    }
    for (frames, lead) in
        [8, 600].into_iter().flat_map(|frames| [0.0, 4.0, 9.0, 14.0, 30.0].map(|lead| (frames, lead)))
    {
        let target: Vec<usize> = uniform(1, frames / 8, 1.0, 6.0).iter().map(|&id| id as usize).collect();
        let mut logits = uniform(2, frames * 6, -3.0, 3.0);
        (0..frames)
            .for_each(|frame| logits[6 * frame + if frame % 8 < 2 { target[frame / 8] } else { 0 }] = lead);
        let exact = solve::<f64>(&logits, &target);
        on_every_backend(|| {
            let (found, absolute) =
                (solve::<f32>(&logits, &target), f32::EPSILON as f64 * (frames as f64 + 8.0 * exact[0]));
            Tolerance { relative: 0.0, absolute }.check_all("loss and gradient", &found, &exact);
            if exact[0] < 0.25 {
                Tolerance::epsilons::<f32>(64.0).check("small loss", found[0], exact[0]);
            }
        });
    }
}

#[test]
fn an_upstream_of_zero_hides_a_query_of_nan() {
    for normalize in [false, true] {
        let gradients = |hidden: f32| {
            let (queries, keys) = ([[1.0, 2.0], [hidden, 1.0]], View::matrix(&[[0.5, -1.0], [2.0, 1.0]]));
            let ([mut of_queries, mut of_keys], mut scratch) =
                ([[9.0; 4]; 2], [0.0; InfoNce::<f32>::scratch_len(2, 2)]);
            let keys = Some((keys.into(), Some(Grad::overwrite(&mut of_keys))));
            let outputs = Outputs::new().grad(Grad::overwrite(&mut of_queries)).upstream(&[1.0, 0.0]);
            let loss = InfoNce::new().normalize(normalize);
            loss.compute(View::matrix(&queries), keys, Labels::NONE, Weights::ONE, outputs, &mut scratch)
                .unwrap();
            (of_queries, of_keys)
        };
        let found = gradients(f32::NAN);
        assert_eq!(found, gradients(3.0));
        assert!(found.0[2..] == [0.0; 2] && found.1[0] != 0.0);
    }
}

#[test]
fn ctc_clears_the_gradient_under_a_factor_of_zero() {
    let (logits, lengths) = (View::new(&[0.5_f32, 1.0, -1.0, 2.0], &[1, 2, 2]).unwrap(), [&[2_u8][..], &[1]]);
    for (reduction, upstream) in [(Reduction::Sum, Some(&[0.0])), (Reduction::DivideBy(0.0), None)] {
        let (mut grad, mut scratch) = ([9.0; 4], [0.0; Ctc::<f32>::scratch_len(1, 2, 2, 1)]);
        let outputs = upstream.map_or(Outputs::new(), |upstream| Outputs::new().upstream(upstream));
        let (loss, outputs) = (Ctc::new().reduction(reduction), outputs.grad(Grad::overwrite(&mut grad)));
        loss.compute(logits, Labels::classes(&[1]), lengths, Weights::ONE, outputs, &mut scratch).unwrap();
        assert_eq!(grad, [0.0; 4]);
    }
}

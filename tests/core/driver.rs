//! Broadcasting, reductions, weight gradients and merging, through sigmoid cross-entropy.

use crate::everywhere;
use crate::support::{Number, Tolerance, boundary_lengths, config, narrow, reference, uniform};
use losskit::loss::{Precomputed, SigmoidCrossEntropy};
use losskit::{Grad, Labels, Loss, Outputs, Reduced, Reduction, View, Weights};
use proptest::prelude::*;

pub(crate) fn reduction<T: Number>(choice: u64) -> Reduction<T> {
    use Reduction::{DivideBy, MeanByCount, MeanByNonzero, MeanByWeight, Sum};
    [Sum, MeanByWeight, MeanByNonzero, MeanByCount, DivideBy(T::of(-3.0))][choice as usize % 5]
}

/// A third of them are zero.
pub(crate) fn sparse_weights(seed: u64, len: usize) -> Vec<f64> {
    uniform(seed, len, 0.0, 3.0).into_iter().map(|weight| if weight < 1.0 { 0.0 } else { weight }).collect()
}

/// The choice of reduction, smoothing, and an upstream gradient.
type Options = (u64, bool, bool);

/// Any two options meet in every way, and every reduction also decides the gradient.
fn covering_options() -> impl Iterator<Item = Options> {
    (0..5).flat_map(|choice| [false, true].map(|upstream| (choice, (choice % 2 == 0) == upstream, upstream)))
}

/// `weight_shape` lines up with the first axes of `shape`.
fn against_reference<T: Number>(seed: u64, options: Options, shape: &[usize], weight_shape: &[usize]) {
    let (choice, smoothed, upstream) = options;
    let (len, classes) = (shape.iter().product(), shape.last().copied().unwrap_or(1));
    let given = sparse_weights(seed, weight_shape.iter().product());
    let owners = reference::broadcast_indices(weight_shape, shape);
    let w: Vec<f64> = owners.iter().map(|&owner| given[owner]).collect();
    let (mut x, y) = (uniform(seed + 1, len, -5.0, 5.0), uniform(seed + 2, len, 0.0, 1.0));
    (0..len).filter(|&i| w[i] == 0.0 && i % 2 == 0).for_each(|i| x[i] = f64::NAN);
    let (smoothing, positive) = (if smoothed { 0.25 } else { 0.0 }, uniform(seed + 3, classes, 0.5, 2.0));
    let upstream = upstream.then(|| uniform(seed + 4, len, -1.0, 1.0));

    let (losses, slopes): (Vec<f64>, Vec<f64>) = (0..len)
        .map(|i| reference::sigmoid_cross_entropy(x[i], y[i], smoothing, positive[i % classes]))
        .unzip();
    let terms: Vec<f64> = (0..len).map(|i| reference::weigh(w[i], losses[i])).collect();
    let divisor = reference::divisor(reduction(choice), &w);
    let inverse = if divisor == 0.0 { 0.0 } else { 1.0 / divisor };
    let value = reference::sum(terms.iter().copied()) * inverse;
    let chain = |i: usize| upstream.as_ref().map_or(inverse, |upstream| upstream[i]);
    let mean =
        if upstream.is_none() && reduction::<f64>(choice) == Reduction::MeanByWeight { value } else { 0.0 };
    let (mut weight_slopes, mut magnitude) = (vec![0.0; given.len()], 1.0);
    for i in 0..len {
        let term = if losses[i].is_finite() { chain(i) * (losses[i] - mean) } else { 0.0 };
        weight_slopes[owners[i]] += term;
        magnitude += term.abs() / given.len() as f64;
    }

    let (logits, labels, weights, positive) =
        (narrow::<T>(&x), narrow(&y), narrow(&given), narrow(&positive));
    let (mut each, mut grad, mut weight_grad) = (logits.clone(), vec![T::of(1.0); len], weights.clone());
    let factors = upstream.as_deref().map(narrow);
    let outputs = Outputs::new().losses(&mut each).grad(Grad::accumulate(&mut grad).scale(T::of(2.0)));
    let mut outputs = outputs.weight_grad(Grad::overwrite(&mut weight_grad));
    if let Some(factors) = &factors {
        outputs = outputs.upstream(factors);
    }
    let weights = View::new(&weights, weight_shape).unwrap();
    let weights = if weight_shape.len() < shape.len() {
        Weights::per_example(weights)
    } else {
        Weights::broadcast(weights)
    };
    let loss = SigmoidCrossEntropy::new().label_smoothing(T::of(smoothing)).positive_weights(&positive);
    let (logits, labels) =
        (View::new(&logits, shape).unwrap(), Labels::dense(View::new(&labels, shape).unwrap()));
    let reduced = loss.reduction(reduction(choice)).compute(logits.into(), labels, weights, outputs).unwrap();

    let (tolerance, mixed) = (Tolerance::epsilons::<T>(8.0), Tolerance::mixed(32.0 * T::EPSILON));
    tolerance.check("value", reduced.value(), value);
    tolerance.check("divisor", reduced.divisor(), divisor);
    tolerance.check("weight sum", reduced.weight_sum(), reference::sum(w.iter().copied()));
    assert_eq!(reduced.nonzero_count(), w.iter().filter(|&&w| w != 0.0).count() as u64);
    tolerance.check_all("losses", &each, &terms);
    let expected: Vec<f64> =
        (0..len).map(|i| 1.0 + 2.0 * chain(i) * reference::weigh(w[i], slopes[i])).collect();
    mixed.check_all("grad", &grad, &expected);
    Tolerance { absolute: mixed.absolute * magnitude, ..mixed }.check_all(
        "weight grad",
        &weight_grad,
        &weight_slopes,
    );
}

#[test]
fn every_boundary_length_matches() {
    for len in boundary_lengths() {
        for (seed, options) in (len as u64..).zip(covering_options()) {
            everywhere!(against_reference(seed, options, &[len], &[len]));
        }
    }
}

#[test]
fn long_broadcast_runs_match() {
    for weights in [[3, 1, 1], [1, 2, 1], [1, 1, 300], [3, 1, 300], [1, 1, 1]] {
        for (seed, options) in (11..).zip(covering_options()) {
            everywhere!(against_reference(seed, options, &[3, 2, 300], &weights));
        }
    }
}

proptest! {
    #![proptest_config(config(96))]

    #[test]
    fn any_broadcast_matches(
        seed in 0..1_u64 << 32,
        options in (0..5_u64, any::<bool>(), any::<bool>()),
        axes in prop::collection::vec((prop::sample::select(&[0, 1, 2, 2, 2, 3, 3, 3, 3, 5, 5, 9][..]), any::<bool>()), 0..=6),
        dropped in prop::sample::select(&[0, 0, 1, 2][..]),
    ) {
        let shape: Vec<usize> = axes.iter().map(|&(size, _)| size).collect();
        prop_assume!(shape.iter().product::<usize>() < 1500);
        let weights: Vec<usize> = axes.iter().map(|&(size, kept)| if kept { size } else { 1 }).collect();
        everywhere!(against_reference(seed, options, &shape, &weights[..weights.len().saturating_sub(dropped)]));
    }

    #[test]
    fn micro_batches_add_up_to_the_batch(seed in 0..1_u64 << 32, len in 0..200_usize, shard in 1..70_usize) {
        let (x, y, w) = (uniform(seed, len, -5.0, 5.0), uniform(seed + 1, len, 0.0, 1.0), sparse_weights(seed + 2, len));
        let run = |reduction, at: std::ops::Range<usize>, grad: &mut [f64]| {
            let (labels, weights) = (Labels::dense(&y[at.clone()]), Weights::per_example(&w[at.clone()]));
            let loss = SigmoidCrossEntropy::new().reduction(reduction);
            loss.forward_backward(&x[at.clone()], labels, weights, Grad::overwrite(&mut grad[at])).unwrap()
        };
        let (mut expected, mut grad) = (vec![0.0; len], vec![0.0; len]);
        let whole = run(reduction(seed), 0..len, &mut expected);
        for reduction in [reduction(seed), Reduction::DivideBy(whole.divisor())] {
            let parts = (0..len).step_by(shard).map(|start| run(reduction, start..len.min(start + shard), &mut grad));
            let merged = parts.fold(Reduced::empty(reduction), |sum, part| sum.merge(part).unwrap());
            Tolerance::mixed(1e-14).check("value", merged.value(), whole.value());
            prop_assert_eq!((merged.count(), merged.nonzero_count()), (whole.count(), whole.nonzero_count()));
        }
        Tolerance::mixed(1e-14).check_all("grad", &grad, &expected);
    }
}

#[test]
fn broadcast_weights_mask_a_bad_label_only_where_they_are_zero() {
    let (logits, mut labels) = ([0.0_f32; 600], [1.0; 600]);
    labels[301] = 2.0;
    let run = |weights: &[[f32; 3]; 1]| {
        let [logits, labels] = [&logits, &labels].map(|values| View::new(values, &[200, 3]).unwrap());
        SigmoidCrossEntropy::new().forward(
            logits,
            Labels::dense(labels),
            Weights::broadcast(View::matrix(weights)),
        )
    };
    let masked = run(&[[1.0, 0.0, 2.0]]).unwrap();
    assert_eq!((masked.nonzero_count(), masked.weight_sum()), (400, 600.0));
    assert!(run(&[[0.0, 1.0, 2.0]]).unwrap_err().to_string().contains("301"));
}

#[test]
fn the_last_positive_weight_given_replaces_those_before() {
    let loss = SigmoidCrossEntropy::new().positive_weights(&[5.0, 7.0]).positive_weight(2.0);
    let mean = loss.forward(&[0.0_f32; 2], Labels::constant(1.0), Weights::ONE).unwrap();
    Tolerance::epsilons::<f32>(4.0).check("mean", mean.value(), 2.0 * std::f64::consts::LN_2);
}

/// With so many losses even the survey of the weights is split.
#[test]
fn the_parts_of_a_large_call_add_their_weights_and_counts() {
    let weights = [0.0_f32, 2.0, 0.5].repeat(50_000);
    let mean = Precomputed::new().forward(&weights, Labels::NONE, Weights::per_example(&weights)).unwrap();
    assert_eq!((mean.nonzero_count(), mean.weight_sum(), mean.value()), (100_000, 125_000.0, 2.125));
}

#[test]
fn a_masked_bad_label_gives_its_weight_tensorflows_gradient() {
    for (label, expected) in [(f64::NAN, 0.0), (255.0, 2.0 - 510.0 + (-2.0_f64).exp().ln_1p())] {
        // The second has an option, and so another formula.
        for loss in [SigmoidCrossEntropy::new(), SigmoidCrossEntropy::new().positive_weights(&[1.0; 2])] {
            let (labels, mut grad) = ([1.0, label], [9.0; 2]);
            let outputs = Outputs::new().weight_grad(Grad::overwrite(&mut grad));
            let (logits, weights) = (View::vector(&[2.0; 2]).into(), Weights::per_example(&[1.0, 0.0]));
            loss.reduction(Reduction::Sum).compute(logits, Labels::dense(&labels), weights, outputs).unwrap();
            Tolerance::epsilons::<f64>(8.0).check("weight gradient", grad[1], expected);
        }
    }
}

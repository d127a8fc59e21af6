//! Each flat-slice function, at every length around a vector or block boundary.

use crate::everywhere;
use crate::support::{
    Number, Tolerance, boundary_lengths, config, finite_differences, narrow, reference, uniform,
};
use losskit::{Grad, Result, kernel};
use proptest::prelude::*;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    reference::sum(a.iter().zip(b).map(|(&a, &b)| reference::weigh(b, a)))
}

/// Checks a backward pass when it overwrites, and when it accumulates with a scale.
#[track_caller]
fn check_gradient<T: Number>(name: &str, expected: &[f64], backward: impl Fn(Grad<'_, T>) -> Result<()>) {
    let tolerance =
        Tolerance::mixed(16.0 * T::EPSILON * expected.iter().fold(1.0, |max, g| g.abs().max(max)));
    let mut out = vec![T::of(f64::NAN); expected.len()];
    backward(Grad::overwrite(&mut out)).unwrap();
    tolerance.check_all(name, &out, expected);
    backward(Grad::accumulate(&mut out).scale(T::of(0.5))).unwrap();
    tolerance.check_all(name, &out, &expected.iter().map(|slope| slope * 1.5).collect::<Vec<_>>());
}

fn sums<T: Number>(seed: u64, len: usize) {
    let (mut values, mut weights) = (uniform(seed, len, 0.0, 4.0), uniform(seed + 1, len, -1.0, 2.0));
    let tolerance = Tolerance::epsilons::<T>(4.0);
    let sum = reference::sum(values.iter().copied());
    tolerance.check("sum", kernel::sum::<T>(&narrow(&values)), sum);
    tolerance.check("mean", kernel::safe_mean::<T>(&narrow(&values), T::of(-4.0)), sum / -4.0);
    for (value, weight) in values.iter_mut().zip(&mut weights).filter(|(_, weight)| **weight < 0.0) {
        (*value, *weight) = (f64::NAN, 0.0);
    }
    tolerance.check(
        "weighted",
        kernel::weighted_sum::<T>(&narrow(&values), &narrow(&weights)).unwrap(),
        dot(&values, &weights),
    );
    assert_eq!(kernel::count_nonzero::<T>(&narrow(&weights)), weights.iter().filter(|&&w| w != 0.0).count());
}

fn activations<T: Number>(seed: u64, len: usize) {
    let (x, upstream) = (uniform(seed, len, -6.0, 6.0), uniform(seed + 1, len, -1.0, 1.0));
    let (logits, factors, mut out) = (narrow::<T>(&x), narrow::<T>(&upstream), vec![T::of(f64::NAN); len]);
    let (p, logs, tolerance) =
        (reference::softmax(&x), reference::log_softmax(&x), Tolerance::epsilons::<T>(16.0));
    let in_place = |function: fn(&mut [T])| {
        let mut values = logits.clone();
        function(&mut values);
        values
    };

    kernel::sigmoid(&logits, &mut out).unwrap();
    tolerance.check_all("sigmoid", &out, &x.iter().map(|&x| reference::sigmoid(x)).collect::<Vec<_>>());
    assert_eq!(in_place(kernel::sigmoid_in_place), out);
    kernel::softmax(&logits, &mut out).unwrap();
    tolerance.check_all("softmax", &out, &p);
    assert_eq!(in_place(kernel::softmax_in_place), out);
    kernel::log_softmax(&logits, &mut out).unwrap();
    tolerance.check_all("log_softmax", &out, &logs);
    assert_eq!(in_place(kernel::log_softmax_in_place), out);
    let log_sum = reference::sum(x.iter().map(|x| x.exp())).ln();
    Tolerance::mixed(4.0 * T::EPSILON).check("log_sum_exp", kernel::log_sum_exp(&logits), log_sum);

    let each = |slope: &dyn Fn(usize) -> f64| (0..len).map(slope).collect::<Vec<_>>();
    let (mean, total) = (dot(&p, &upstream), reference::sum(upstream.iter().copied()));
    let expected = each(&|i| upstream[i] * reference::sigmoid(x[i]) * reference::sigmoid(-x[i]));
    check_gradient("sigmoid", &expected, |grad| kernel::sigmoid_backward(&logits, &factors, grad));
    check_gradient("softmax", &each(&|i| p[i] * (upstream[i] - mean)), |grad| {
        kernel::softmax_backward(&logits, &factors, grad)
    });
    check_gradient("log_softmax", &each(&|i| upstream[i] - p[i] * total), |grad| {
        kernel::log_softmax_backward(&logits, &factors, grad)
    });
    check_gradient("log_sum_exp", &p, |grad| kernel::log_sum_exp_backward(&logits, grad));
}

/// Checks the three forms of a cross-entropy against its loss and gradient.
#[track_caller]
fn check_forms<T: Number>(
    logits: &[T],
    (loss, gradient): (f64, Vec<f64>),
    forward: Result<T>,
    fused: impl Fn(Grad<'_, T>) -> Result<T>,
    in_place: impl Fn(&mut [T]) -> Result<T>,
) {
    let tolerance = Tolerance::epsilons::<T>(16.0);
    tolerance.check("forward", forward.unwrap(), loss);
    check_gradient("fused", &gradient, |grad| fused(grad).map(|value| tolerance.check("fused", value, loss)));
    let (mut replaced, mut separate) = (logits.to_vec(), logits.to_vec());
    assert_eq!(in_place(&mut replaced), fused(Grad::overwrite(&mut separate)));
    assert_eq!(replaced, separate);
}

fn cross_entropies<T: Number>(seed: u64, len: usize) {
    let (x, y) = (uniform(seed, len, -6.0, 6.0), uniform(seed + 1, len, 0.0, 1.0));
    let w: Vec<f64> = uniform(seed + 2, len, -1.0, 2.0).iter().map(|w| w.max(0.0)).collect();
    let (logits, labels, weights) = (narrow::<T>(&x), narrow::<T>(&y), narrow::<T>(&w));
    for (w, weights) in [(w, Some(&weights[..])), (vec![1.0; len], None)] {
        let (losses, slopes): (Vec<f64>, Vec<f64>) =
            (0..len).map(|i| reference::sigmoid_cross_entropy(x[i], y[i], 0.0, 1.0)).unzip();
        check_forms(
            &logits,
            (dot(&losses, &w), slopes.iter().zip(&w).map(|(slope, w)| slope * w).collect()),
            kernel::sigmoid_cross_entropy(&logits, &labels, weights),
            |grad| kernel::sigmoid_cross_entropy_fused(&logits, &labels, weights, grad),
            |logits| kernel::sigmoid_cross_entropy_in_place(logits, &labels, weights),
        );
    }
    check_forms(
        &logits,
        reference::softmax_cross_entropy(&x, &y, 0.0),
        kernel::softmax_cross_entropy(&logits, &labels),
        |grad| kernel::softmax_cross_entropy_fused(&logits, &labels, grad),
        |logits| kernel::softmax_cross_entropy_in_place(logits, &labels),
    );
    if let Some(class) = (seed as usize).checked_rem(len) {
        check_forms(
            &logits,
            reference::softmax_cross_entropy(&x, &reference::one_hot(class, len), 0.0),
            kernel::sparse_softmax_cross_entropy(&logits, class),
            |grad| kernel::sparse_softmax_cross_entropy_fused(&logits, class, grad),
            |logits| kernel::sparse_softmax_cross_entropy_in_place(logits, class),
        );
    }
}

fn ranks<T: Number>(seed: u64, len: usize, levels: f64) {
    // Few distinct values, so that ties are common; some are NaN or -inf.
    let level = |x: f64| match x as i32 {
        0 => f64::NAN,
        1 => f64::NEG_INFINITY,
        level => level.into(),
    };
    let x: Vec<f64> = uniform(seed, len, 0.0, levels).into_iter().map(level).collect();
    let (logits, order) = (narrow::<T>(&x), reference::ranking(&x));
    assert_eq!(kernel::argmax(&logits), order.first().copied());
    for k in [0, 1, 2, 5, len.min(40)].into_iter().filter(|&k| k <= len) {
        let mut best = vec![usize::MAX; k];
        kernel::top_k(&logits, &mut best).unwrap();
        assert_eq!(best, order[..k]);
    }
}

proptest! {
    #![proptest_config(config(1))]

    #[test]
    fn sums_match(seed in 0..1_u64 << 32) {
        boundary_lengths().for_each(|len| everywhere!(sums(seed, len)));
    }

    #[test]
    fn activations_match(seed in 0..1_u64 << 32) {
        boundary_lengths().for_each(|len| everywhere!(activations(seed, len)));
    }

    #[test]
    fn cross_entropies_match(seed in 0..1_u64 << 32) {
        boundary_lengths().for_each(|len| everywhere!(cross_entropies(seed, len)));
    }

    #[test]
    fn ranks_match(seed in 0..1_u64 << 32) {
        for levels in [1.0, 2.0, 4.0, 41.0] {
            boundary_lengths().for_each(|len| everywhere!(ranks(seed, len, levels)));
        }
    }
}

proptest! {
    #![proptest_config(config(16))]

    #[test]
    fn gradients_match_finite_differences(seed in 0..1_u64 << 32, len in 1..20_usize) {
        let (x, y) = (uniform(seed, len, -4.0, 4.0), uniform(seed + 1, len, 0.0, 1.0));
        let check = |forward: &dyn Fn(&[f64]) -> f64, backward: &dyn Fn(Grad<'_, f64>) -> Result<()>| {
            let mut grad = vec![0.0; len];
            backward(Grad::overwrite(&mut grad)).unwrap();
            Tolerance::mixed(1e-7).check_all("gradient", &grad, &finite_differences(&x, forward));
        };
        let through = |function: fn(&mut [f64]), x: &[f64]| {
            let mut values = x.to_vec();
            function(&mut values);
            dot(&values, &y)
        };
        check(&|x| through(kernel::sigmoid_in_place, x), &|grad| kernel::sigmoid_backward(&x, &y, grad));
        check(&|x| through(kernel::softmax_in_place, x), &|grad| kernel::softmax_backward(&x, &y, grad));
        check(&|x| through(kernel::log_softmax_in_place, x), &|grad| kernel::log_softmax_backward(&x, &y, grad));
        check(&|x| kernel::log_sum_exp(x), &|grad| kernel::log_sum_exp_backward(&x, grad));
        check(&|x| kernel::sigmoid_cross_entropy(x, &y, Some(&y)).unwrap(),
              &|grad| kernel::sigmoid_cross_entropy_fused(&x, &y, Some(&y), grad).map(drop));
        check(&|x| kernel::softmax_cross_entropy(x, &y).unwrap(),
              &|grad| kernel::softmax_cross_entropy_fused(&x, &y, grad).map(drop));
        check(&|x| kernel::sparse_softmax_cross_entropy(x, len / 2).unwrap(),
              &|grad| kernel::sparse_softmax_cross_entropy_fused(&x, len / 2, grad).map(drop));
    }
}

fn short_softmax<T: Number>(x: &[f64]) {
    let mut out = narrow::<T>(x);
    kernel::softmax_in_place(&mut out);
    // These exponentials all fit in `f64`, and need no rounded shift.
    let sum = reference::sum(x.iter().map(|x| x.exp()));
    let expected: Vec<f64> = x.iter().map(|x| x.exp() / sum).collect();
    Tolerance::epsilons::<T>(8.0).check_all("softmax", &out, &expected);
}

#[test]
fn a_short_softmax_is_right_on_both_sides_of_needing_a_shift() {
    for (low, high) in [(-40.0, 40.0), (-40.5, 40.0), (-40.0, -39.0), (-100.0, -95.0), (85.0, 100.0)] {
        for len in [4, 12, 32] {
            let x: Vec<f64> = (0..len).map(|index| if index % 4 == 1 { low } else { high }).collect();
            everywhere!(short_softmax(&x));
        }
    }
}

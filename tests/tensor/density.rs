//! Log-densities, `lbeta`, batch normalization and the leapfrog integrator.

use crate::support::{
    Number, Tolerance, config, finite_differences, narrow, on_every_backend, reference, uniform,
};
use crate::{Layout, dot, gradient, pick, written};
use losskit::density::{self, BatchNormalization, Categorical, ExpRelaxedCategorical, Normal};
use losskit::{Labels, View};
use proptest::prelude::*;

/// For a result of `T` against central differences.
fn slope_tolerance<T: Number>() -> Tolerance {
    Tolerance::mixed(2e-6 + 100.0 * T::EPSILON)
}

pub(crate) fn normal_log_prob(x: f64, loc: f64, scale: f64) -> f64 {
    -((x - loc) / scale).powi(2) / 2.0 - (scale * std::f64::consts::TAU.sqrt()).ln()
}

/// `loc` is one per column and `scale` one per row.
fn normal<T: Number>(rows: usize, columns: usize, seed: u64) {
    let len = rows * columns;
    let (x, upstream) = (uniform(seed, len, -2.0, 2.0), uniform(seed + 1, len, -1.0, 1.0));
    let (loc, scale) = (uniform(seed + 2, columns, -1.0, 1.0), uniform(seed + 3, rows, 0.7, 2.0));
    let define = |x: &[f64], loc: &[f64], scale: &[f64]| -> Vec<f64> {
        (0..len).map(|i| normal_log_prob(x[i], loc[i % columns], scale[i / columns])).collect()
    };
    let expected = [
        finite_differences(&x, |x| dot(&define(x, &loc, &scale), &upstream)),
        finite_differences(&loc, |loc| dot(&define(&x, loc, &scale), &upstream)),
        finite_differences(&scale, |scale| dot(&define(&x, &loc, scale), &upstream)),
    ];
    let [values, locs, scales, u] = [&x, &loc, &scale, &upstream].map(|values| narrow::<T>(values));
    let normal = Normal::new(&locs[..], View::new(&scales, &[rows, 1]).unwrap()).unwrap();
    let values = View::new(&values, &[rows, columns]).unwrap();
    on_every_backend(|| {
        let found = written(len, |out| normal.log_prob(values, out));
        Tolerance::epsilons::<T>(8.0).check_all("log_prob", &found, &define(&x, &loc, &scale));
        let found = [
            gradient(len, |grad| normal.value_grad(values, &u, grad)),
            gradient(columns, |grad| normal.loc_grad(values, &u, grad)),
            gradient(rows, |grad| normal.scale_grad(values, &u, grad)),
        ];
        slope_tolerance::<T>().check_all("gradients", &found.concat(), &expected.concat());
    });
}

fn categorical<T: Number>(rows: usize, classes: usize, seed: u64) {
    let (logits, upstream) = (uniform(seed, rows * classes, -4.0, 4.0), uniform(seed + 1, rows, -1.0, 1.0));
    let ids: Vec<usize> = (0..rows).map(|row| (row + seed as usize) % classes).collect();
    let define = |logits: &[f64]| -> Vec<f64> {
        logits.chunks(classes).zip(&ids).map(|(row, &id)| reference::log_softmax(row)[id]).collect()
    };
    let slopes = finite_differences(&logits, |logits| dot(&define(logits), &upstream));
    let (data, u, values) = (narrow::<T>(&logits), narrow::<T>(&upstream), Labels::classes(&ids[..]));
    let density = Categorical::new(View::new(&data, &[rows, classes]).unwrap());
    on_every_backend(|| {
        let found = written(rows, |out| density.log_prob(values, out));
        Tolerance::epsilons::<T>(16.0).check_all("log_prob", &found, &define(&logits));
        let found = gradient(data.len(), |grad| density.logits_grad(values, &u, grad));
        slope_tolerance::<T>().check_all("logits", &found, &slopes);
    });
}

fn relaxed<T: Number>(rows: usize, classes: usize, seed: u64) {
    let (len, k) = (rows * classes, classes as f64);
    let (logits, x) = (uniform(seed, len, -1.0, 1.0), uniform(seed + 1, len, -1.0, 0.0));
    let (heat, upstream) =
        (uniform(seed + 2, [1, rows][seed as usize % 2], 0.3, 2.0), uniform(seed + 3, rows, -1.0, 1.0));
    let define = |logits: &[f64], x: &[f64], heat: &[f64]| -> Vec<f64> {
        let row = |(index, (logits, x)): (usize, (&[f64], &[f64]))| {
            let t = heat[index % heat.len()];
            let scores: Vec<f64> = logits.iter().zip(x).map(|(logit, x)| logit - t * x).collect();
            libm::lgamma(k) + (k - 1.0) * t.ln() + reference::sum(reference::log_softmax(&scores))
        };
        logits.chunks(classes).zip(x.chunks(classes)).enumerate().map(row).collect()
    };
    let expected = [
        finite_differences(&logits, |logits| dot(&define(logits, &x, &heat), &upstream)),
        finite_differences(&x, |x| dot(&define(&logits, x, &heat), &upstream)),
        finite_differences(&heat, |heat| dot(&define(&logits, &x, heat), &upstream)),
    ];
    let [data, values, heats, u] = [&logits, &x, &heat, &upstream].map(|values| narrow::<T>(values));
    let [data, values] = [&data, &values].map(|data| View::new(data, &[rows, classes]).unwrap());
    let density = ExpRelaxedCategorical::new(data, &heats).unwrap();
    on_every_backend(|| {
        let found = written(rows, |out| density.log_prob(values, out));
        Tolerance::mixed(8.0 * k * T::EPSILON).check_all("log_prob", &found, &define(&logits, &x, &heat));
        let found = [
            gradient(len, |grad| density.logits_grad(values, &u, grad)),
            gradient(len, |grad| density.value_grad(values, &u, grad)),
            gradient(heat.len(), |grad| density.temperature_grad(values, &u, grad)),
        ];
        slope_tolerance::<T>().check_all("gradients", &found.concat(), &expected.concat());
    });
}

fn lbeta_of<T: Number>(x: &[f64], width: usize) -> [Vec<f64>; 2] {
    let (data, rows) = (narrow::<T>(x), x.len() / width);
    let (view, twos) = (View::new(&data, &[rows, width]).unwrap(), vec![T::of(2.0); rows]);
    let slopes = gradient(x.len(), |grad| density::lbeta_backward(view, &twos, grad));
    [written(rows, |out| density::lbeta(view, out)), slopes.iter().map(|slope| slope / 2.0).collect()]
}

fn lbeta<T: Number>(rows: usize, width: usize, seed: u64) {
    let x = uniform(seed, rows * width, 0.05, 15.0);
    let define =
        |row: &[f64]| reference::sum(row.iter().map(|&x| libm::lgamma(x))) - libm::lgamma(row.iter().sum());
    let [found, slopes] = lbeta_of::<T>(&x, width);
    Tolerance::mixed(64.0 * T::EPSILON).check_all(
        "lbeta",
        &found,
        &x.chunks(width).map(define).collect::<Vec<_>>(),
    );
    let expected: Vec<f64> = x.chunks(width).flat_map(|row| finite_differences(row, define)).collect();
    slope_tolerance::<T>().check_all("lbeta_backward", &slopes, &expected);
}

proptest! {
    #![proptest_config(config(16))]

    #[test]
    fn densities_match_their_definitions(rows in 1..5_usize, columns in 1..40_usize, seed in 0..1000_u64) {
        for check in [normal::<f32>, normal::<f64>, categorical::<f32>, categorical::<f64>] {
            check(rows, columns, seed);
        }
        for check in [relaxed::<f32>, relaxed::<f64>, lbeta::<f32>, lbeta::<f64>] {
            check(rows, columns, seed);
        }
    }

    #[test]
    fn batch_normalization_matches_its_definition(layout in Layout::any(), seed in 0..1000_u64) {
        let y = uniform(seed, layout.len(), -2.0, 2.0);
        batch_normalization::<f32>(&layout.shape, seed as usize % layout.shape.len(), &y, 0.125);
        batch_normalization::<f64>(&layout.shape, seed as usize % layout.shape.len(), &y, 0.125);
    }
}

#[test]
fn a_common_offset_of_the_logits_changes_nothing() {
    let values = narrow::<f32>(&uniform(1, 37, -5.0, 0.0));
    let log_prob = |offset: f32| {
        let logits: Vec<f32> = (0..37_u8).map(|class| offset + f32::from(class % 5)).collect();
        written(1, |out| ExpRelaxedCategorical::new(&logits[..], &[0.7])?.log_prob(&values[..], out))
    };
    on_every_backend(|| assert_eq!(log_prob(1e7), log_prob(0.0)));
}

#[test]
fn lbeta_does_not_cancel() {
    // B(x, 1) = 1 / x, and ψ(x) - ψ(x + 1) = -1 / x.
    for x in [1e-30_f32, 1e-3, 3.5, 100.0, 1e6, 1e20, 1e37].map(f64::from) {
        let ([single, single_slopes], [double, double_slopes]) =
            (lbeta_of::<f32>(&[x, 1.0], 2), lbeta_of::<f64>(&[x, 1.0], 2));
        Tolerance::epsilons::<f32>(16.0).check_all(
            "f32",
            &[single[0], single_slopes[0]],
            &[-x.ln(), -1.0 / x],
        );
        Tolerance::epsilons::<f64>(64.0).check_all(
            "f64",
            &[double[0], double_slopes[0]],
            &[-x.ln(), -1.0 / x],
        );
    }
    // The sum overflows, and the result does not.
    let x = f64::from(2e38_f32);
    Tolerance::epsilons::<f32>(8.0).check("lbeta", lbeta_of::<f32>(&[x, x], 2)[0][0], -2.0 * x * 2_f64.ln());
}

fn batch_normalization<T: Number>(shape: &[usize], axis: usize, y: &[f64], epsilon: f64) {
    let others: Vec<isize> = (0..shape.len() as isize).filter(|&other| other != axis as isize).collect();
    let (layout, gamma) = (Layout::new(shape, &others), uniform(7, shape[axis], 0.5, 2.0));
    let mut terms = Vec::new();
    let slopes = layout.build(|channel, fibre| {
        let (values, count) = (pick(y, fibre), fibre.len() as f64);
        let moved: Vec<f64> = values.iter().map(|y| y - values[0]).collect();
        let mean = reference::sum(moved.iter().copied()) / count;
        let variance = reference::sum(moved.iter().map(|y| (y - mean).powi(2))) / count + epsilon;
        terms.extend([gamma[channel].ln(), -variance.ln() / 2.0]);
        moved.iter().map(|y| (mean - y) / count / variance).collect()
    });
    let (data, gammas) = (narrow::<T>(y), narrow::<T>(&gamma));
    let layer = BatchNormalization::new(&gammas).axis(axis as isize).epsilon(T::of(epsilon));
    let within = |size: f64| Tolerance { relative: 0.0, absolute: 8.0 * T::EPSILON * size };
    let y = View::new(&data, shape).unwrap();
    on_every_backend(|| {
        let found = written(1, |out| layer.inverse_log_det_jacobian(y).map(|value| out[0] = value));
        within(terms.iter().map(|term| term.abs()).sum()).check(
            "value",
            found[0],
            reference::sum(terms.clone()),
        );
        let found = gradient(data.len(), |grad| layer.value_grad(y, grad));
        within(slopes.iter().fold(0.0, |max, slope| slope.abs().max(max))).check_all("y", &found, &slopes);
    });
}

#[test]
fn batch_variance_survives_offsets_and_extreme_scales() {
    for (offset, scale) in [(1e6, 0.125), (0.0, 2_f64.powi(100)), (0.0, 2_f64.powi(-100))] {
        let y: Vec<f64> = uniform(1, 603, -4.0, 4.0).iter().map(|y| offset + y.round() * scale).collect();
        batch_normalization::<f32>(&[201, 3], 1, &y, 0.0);
    }
}

#[test]
fn batch_normalization_gradients_are_derivatives() {
    let (y, gamma) = (uniform(1, 24, -2.0, 2.0), [0.5, -2.0, 1.25]);
    let view = |y| View::new(y, &[2, 3, 4]).unwrap();
    let value = |y: &[f64], gamma: &[f64]| {
        BatchNormalization::new(gamma)
            .axis(-2)
            .inverse_log_det_jacobian(View::new(y, &[2, 3, 4]).unwrap())
            .unwrap()
    };
    let layer = BatchNormalization::new(&gamma).axis(1);
    let found =
        [gradient(24, |grad| layer.value_grad(view(&y), grad)), gradient(3, |grad| layer.gamma_grad(grad))];
    let expected =
        [finite_differences(&y, |y| value(y, &gamma)), finite_differences(&gamma, |gamma| value(&y, gamma))];
    Tolerance::mixed(1e-7).check_all("gradients", &found.concat(), &expected.concat());
}

#[test]
fn a_zero_upstream_hides_nan() {
    let (values, upstream) = (View::matrix(&[[f32::NAN; 2], [-1.0, -1.0]]), [0.0, 1.0]);
    let normal = Normal::new(&[0.0], &[1.0]).unwrap();
    assert_eq!(gradient(1, |grad| normal.loc_grad(values, &[0.0, 0.0, 1.0, 1.0], grad)), [-2.0]);
    let relaxed = ExpRelaxedCategorical::new(values, &[2.0]).unwrap();
    assert_eq!(gradient(1, |grad| relaxed.temperature_grad(values, &upstream, grad)), [0.5]);
    assert_eq!(gradient(4, |grad| relaxed.logits_grad(values, &upstream, grad)), [0.0; 4]);
    let ids = Labels::classes(&[0, 0]);
    assert_eq!(
        gradient(4, |grad| Categorical::new(values).logits_grad(ids, &upstream, grad)),
        [0.0, 0.0, 0.5, -0.5]
    );
    assert_eq!(gradient(2, |grad| density::lbeta_backward(&[f32::NAN, 1.0], &[0.0], grad)), [0.0; 2]);
}

/// The worst relative error in the energy over 1,000 steps, on the logarithm of a Gamma variable.
fn energy_error<T: Number>(step_size: f64) -> f64 {
    let (start, push) = (uniform(1, 37, -1.5, 0.0), uniform(2, 37, -1.5, 1.5));
    let (mut x, mut p, mut slope) = (narrow::<T>(&start), narrow::<T>(&push), vec![T::of(0.0); 37]);
    let potential = |x: &[T], slope: &mut [T]| {
        slope.iter_mut().zip(x).for_each(|(slope, &x)| *slope = T::of(10.0 * x.into().exp() - 5.0));
        reference::sum(x.iter().map(|&x| 10.0 * x.into().exp() - 5.0 * x.into()))
    };
    let mut energy = |step_size: f64, steps| {
        let potential =
            density::leapfrog(&mut x, &mut p, &mut slope, T::of(step_size), steps, potential).unwrap();
        potential + reference::sum(p.iter().map(|&p| p.into().powi(2) / 2.0))
    };
    let initial = energy(step_size, 0);
    let worst = (0..100).map(|_| (energy(step_size, 10) / initial - 1.0).abs()).fold(0.0, f64::max);
    assert_eq!(crate::allocations::count(|| _ = energy(-step_size, 1000)), 0);
    Tolerance::mixed(2000.0 * T::EPSILON).check_all(
        "back at the start",
        &[x, p].concat(),
        &[start, push].concat(),
    );
    worst
}

#[test]
fn leapfrog_conserves_energy_to_second_order_and_is_reversible() {
    on_every_backend(|| {
        let (coarse, fine) = (energy_error::<f64>(0.02), energy_error::<f64>(0.01));
        assert!(coarse < 1e-4 && (3.0..5.0).contains(&(coarse / fine)), "{coarse:e}, {fine:e}");
        assert!(energy_error::<f32>(0.02) < 1e-4);
    });
}

#[test]
fn the_slope_of_lbeta_beside_a_tiny_value_does_not_cancel() {
    // ψ(n) - ψ(n + gap) is -gap · (π²/6 - Σ 1/k² over k < n), to first order.
    for (n, gap) in [(1, 2_f64.powi(-60)), (3, 2_f64.powi(-55)), (13, 2_f64.powi(-100))] {
        let trigamma =
            std::f64::consts::PI.powi(2) / 6.0 - (1..n).map(|k| f64::from(k * k).recip()).sum::<f64>();
        let x = [n.into(), gap];
        Tolerance::epsilons::<f32>(8.0).check("f32", lbeta_of::<f32>(&x, 2)[1][0], -gap * trigamma);
        Tolerance::epsilons::<f64>(64.0).check("f64", lbeta_of::<f64>(&x, 2)[1][0], -gap * trigamma);
    }
    let slope = lbeta_of::<f32>(&[1.0, 1e-9], 2)[1][0];
    Tolerance::epsilons::<f32>(8.0).check("f32", slope, -1.644_934_065_646e-9);
}

//! Penalties and norms.

use crate::density::normal_log_prob;
use crate::support::{
    Number, Tolerance, boundary_lengths, config, finite_differences, narrow, on_every_backend, reference,
    uniform, widen,
};
use crate::{dot, gradient, written};
use losskit::density::{Categorical, Normal};
use losskit::penalty::{self, Balance, Code, GaussianNll, GradientPenalty, L1L2, Reconstruction};
use losskit::{Grad, Labels, Logits, Loss, Outputs, Reduction, View, Weights};
use proptest::prelude::*;

/// The weighted losses and the gradient of their sum.
fn evaluate<T: Number>(
    loss: &dyn Loss<T>,
    x: Logits<'_, T>,
    labels: Labels<'_, T>,
    weights: &[f64],
) -> [Vec<f64>; 2] {
    let (len, given) = (x.shape().iter().product(), narrow::<T>(weights));
    let run = |outputs: Outputs<'_, T>| {
        loss.compute(x, labels, Weights::per_example(&given[..]), outputs).map(drop)
    };
    [
        written(given.len(), |out| run(Outputs::new().losses(out))),
        gradient(len, |grad| run(Outputs::new().grad(grad))),
    ]
}

fn summed<T: Number>(epsilon: f64, target: f64) -> GradientPenalty<T> {
    GradientPenalty::new().epsilon(T::of(epsilon)).target(T::of(target)).reduction(Reduction::Sum)
}

fn penalize<T: Number>(penalty: GradientPenalty<T>, slopes: &[f64], weights: &[f64]) -> [Vec<f64>; 2] {
    let (data, shape) = (narrow::<T>(slopes), [weights.len(), 1, slopes.len() / weights.len()]);
    evaluate(&penalty, View::new(&data, &shape).unwrap().into(), Labels::NONE, weights)
}

/// Every third example is absent, and NaN.
fn gradient_penalty<T: Number>(rows: usize, width: usize, one_sided: bool, seed: u64) {
    let size = 2.5 / (width as f64).sqrt();
    let (mut slopes, mut weights) =
        (uniform(seed, rows * width, -size, size), uniform(seed + 1, rows, 0.5, 2.0));
    let define = |row: &[f64]| {
        let deviation = (dot(row, row) + 0.125).sqrt() / 1.5 - 1.0;
        if one_sided && deviation < 0.0 { 0.0 } else { deviation * deviation }
    };
    for row in (2..rows).step_by(3) {
        (weights[row], slopes[row * width]) = (0.0, f64::NAN);
    }
    let weighted = || slopes.chunks(width).zip(&weights);
    let losses: Vec<f64> = weighted().map(|(row, &weight)| reference::weigh(weight, define(row))).collect();
    let expected: Vec<f64> = weighted()
        .flat_map(|(row, &weight)| finite_differences(row, |row| reference::weigh(weight, define(row))))
        .collect();
    on_every_backend(|| {
        let [found, grad] = penalize(summed::<T>(0.125, 1.5).one_sided(one_sided), &slopes, &weights);
        Tolerance::mixed(8.0 * T::EPSILON).check_all("losses", &found, &losses);
        Tolerance::mixed(1e-7 + 8.0 * T::EPSILON).check_all("grad", &grad, &expected);
    });
}

fn elementwise<T: Number>(len: usize, seed: u64) {
    let (mut x, y, mut weights) =
        (uniform(seed, len, -3.0, 3.0), uniform(seed + 1, len, -1.0, 1.0), vec![1.5; len]);
    (x[len / 2], weights[len / 2]) = (f64::NAN, 0.0);
    let (data, labels) = (narrow::<T>(&x), narrow::<T>(&y));
    let check = |loss: &dyn Loss<T>, labels, define: fn(f64, f64) -> f64| {
        let term = |index: usize, x| reference::weigh(weights[index], define(x, y[index]));
        let losses: Vec<f64> = (0..len).map(|index| term(index, x[index])).collect();
        let slopes: Vec<f64> =
            (0..len).flat_map(|index| finite_differences(&[x[index]], |x| term(index, x[0]))).collect();
        on_every_backend(|| {
            let [found, grad] = evaluate(loss, data[..].into(), labels, &weights);
            Tolerance::epsilons::<T>(8.0).check_all("losses", &found, &losses);
            Tolerance::mixed(1e-7 + 8.0 * T::EPSILON).check_all("grad", &grad, &slopes);
        });
    };
    check(&L1L2::new().l1(T::of(0.5)).l2(T::of(0.25)), Labels::NONE, |x, _| 0.5 * x.abs() + 0.25 * x * x);
    let gaussian = GaussianNll::new().scale(T::of(0.75)).reduction(Reduction::Sum);
    check(&gaussian, Labels::dense(&labels[..]), |x, y| -normal_log_prob(y, x, 0.75));
}

fn interpolation<T: Number>(rows: usize, width: usize, seed: u64) {
    let [real, fake] = [seed, seed + 1].map(|seed| uniform(seed, rows * width, -1.0, 1.0));
    let alphas = uniform(seed + 2, rows, 0.0, 1.0);
    let expected: Vec<f64> =
        (0..real.len()).map(|i| real[i] + alphas[i / width] * (fake[i] - real[i])).collect();
    let [real, fake, alphas] = [real, fake, alphas].map(|values| narrow::<T>(&values));
    let [real, fake] = [&real, &fake].map(|data| View::new(data, &[rows, width]).unwrap());
    on_every_backend(|| {
        let found = written(expected.len(), |out| penalty::interpolate(real, fake, &alphas, out));
        Tolerance::mixed(2.0 * T::EPSILON).check_all("interpolate", &found, &expected);
    });
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn penalties_match_their_definitions(rows in 1..40_usize, width in 1..50_usize, seed in 0..1000_u64) {
        gradient_penalty::<f32>(rows, width, seed % 2 == 0, seed);
        gradient_penalty::<f64>(rows, width, seed % 2 == 0, seed);
        elementwise::<f32>(rows + width, seed);
        elementwise::<f64>(rows + width, seed);
        interpolation::<f32>(rows, width, seed);
        interpolation::<f64>(rows, width, seed);
    }
}

#[test]
fn the_gradient_penalty_spans_blocks() {
    gradient_penalty::<f32>(600, 2, false, 1);
    gradient_penalty::<f32>(2, 300, false, 1);
}

#[test]
fn the_gradient_penalty_survives_flat_and_steep_critics() {
    for width in [2, 7, 33, 70] {
        // Only the last two elements of each example are not 0, and their norm is 5 · size.
        let slopes = |size: f64| [vec![0.0; width - 2], vec![3.0 * size, -4.0 * size]].concat().repeat(35);
        let close = Tolerance::epsilons::<f32>(4.0);
        on_every_backend(|| {
            assert_eq!(
                penalize(summed::<f32>(0.0, 1.0), &slopes(0.0), &[1.0; 35]),
                [vec![1.0; 35], slopes(0.0)]
            );
            let [losses, grad] = penalize(summed::<f32>(0.0, 1.0), &slopes(2_f64.powi(-140)), &[1.0; 35]);
            assert_eq!(losses, [1.0; 35]);
            close.check_all("flat", &grad, &slopes(-0.4));
            let size = 2_f64.powi(100);
            let [losses, grad] = penalize(summed::<f32>(0.0, size), &slopes(size), &[1.0; 35]);
            assert_eq!(losses, [16.0; 35]);
            close.check_all("steep", &grad, &slopes(1.6 / size));
            let [losses, grad] =
                penalize(summed::<f32>(0.0, 1.0).one_sided(true), &slopes(f64::NAN), &[1.0; 35]);
            assert!(losses.iter().chain(&grad).all(|value| value.is_nan()));

            let [losses, grad] =
                penalize(summed::<f32>(0.0, 1.0), &uniform(1, width, -1.0, 1.0).repeat(270), &[1.0; 270]);
            assert_eq!((losses[..1].repeat(270), grad[..width].repeat(270)), (losses, grad));
        });
    }
}

#[test]
fn the_gradient_penalty_takes_narrow_and_empty_slopes() {
    for width in [3, 300] {
        let bytes: Vec<i8> = (0..40 * width).map(|index| (index % 23) as i8 - 11).collect();
        let slopes: Vec<f64> = bytes.iter().map(|&byte| f64::from(byte) / 8.0).collect();
        let quantized = Logits::int8(View::new(&bytes, &[40, width]).unwrap(), 0.125, 0).unwrap();
        let penalty = summed::<f32>(0.0, 1.0);
        assert_eq!(
            evaluate(&penalty, quantized, Labels::NONE, &[1.0; 40]),
            penalize(penalty, &slopes, &[1.0; 40])
        );
    }
    let mean = |shape| {
        GradientPenalty::<f32>::new().epsilon(0.0).forward(
            View::new(&[], shape).unwrap(),
            Labels::NONE,
            Weights::ONE,
        )
    };
    assert_eq!([mean(&[0, 3]).unwrap().value(), mean(&[3, 0]).unwrap().value()], [0.0, 1.0]);
}

fn global_norm<T: Number>() {
    let sizes = [0.0, T::TINY, T::TINY.sqrt() / 1024.0, 1.0, T::LARGEST.sqrt(), T::LARGEST / 64.0];
    for len in boundary_lengths() {
        let values = uniform(1, len, -1.0, 1.0);
        for size in sizes {
            let scaled = narrow::<T>(&values.iter().map(|value| value * size).collect::<Vec<_>>());
            let unscaled: Vec<f64> = widen(&scaled).iter().map(|value| value / size.max(T::TINY)).collect();
            let parts = [&scaled[..len / 3], &[], &scaled[len / 3..]];
            let close = Tolerance { relative: 4.0 * T::EPSILON, absolute: T::TINY * T::EPSILON };
            on_every_backend(|| {
                close.check("norm", penalty::global_norm(&parts), dot(&unscaled, &unscaled).sqrt() * size)
            });
        }
    }
    let norm = |value| penalty::global_norm(&[[T::of(1.0); 40], [T::of(value); 40]]).into();
    assert!(norm(f64::NAN).is_nan() && norm(f64::NEG_INFINITY) == f64::INFINITY);
}

#[test]
fn the_global_norm_is_accurate_at_every_magnitude() {
    global_norm::<f32>();
    global_norm::<f64>();
    let tenths = vec![[0.1_f32; 100]; 10_000];
    let found = written::<f32>(1, |out| {
        out[0] = penalty::global_norm(&tenths);
        Ok(())
    });
    Tolerance::epsilons::<f32>(4.0).check("many tensors", found[0], 1000.0 * f64::from(0.1_f32));
}

#[test]
fn nothing_overflows_before_its_result_does() {
    let decay = |loss: L1L2<f32>, x| loss.forward(&[x], Labels::NONE, Weights::ONE).unwrap().value();
    assert_eq!(decay(L1L2::new().l2(2_f32.powi(-20)), 2_f32.powi(70)), 2_f32.powi(120));
    assert_eq!(decay(L1L2::new().l1(1.0), f32::MAX), f32::MAX);
    assert_eq!(decay(L1L2::new(), f32::INFINITY), 0.0);
    assert!(decay(L1L2::new().l1(1.0), f32::NAN).is_nan());

    let between =
        written(3, |out| penalty::interpolate(&[f32::MAX; 3], &[f32::MIN; 3], &[0.0, 0.5, 1.0], out));
    assert_eq!(between, widen(&[f32::MAX, 0.0, f32::MIN]));
    let far = || Reconstruction::new(&[f32::MAX; 40], &[0.0; 40]);
    Tolerance::epsilons::<f32>(2.0).check(
        "cycle",
        penalty::cycle_consistency_loss(far(), far()).unwrap(),
        f32::MAX.into(),
    );

    // Both norms overflow, and the coefficient is 1/4.
    let (size, balance) = (2_f32.powi(126), Balance::gradient_ratio(4.0));
    let mut main = [[size; 100]];
    assert_eq!(penalty::combine_adversarial_loss(1.0, &mut main, 8.0, &[[-size; 100]], balance), Ok(3.0));
    assert_eq!(main, [[0.75 * size; 100]]);
}

#[test]
fn a_coefficient_of_zero_hides_the_adversarial_loss() {
    let cases = [
        (Balance::weight(0.0), f32::NAN),
        (Balance::gradient_ratio(0.0), f32::NAN),
        (Balance::gradient_ratio_with_epsilon(1.0, 0.0), 0.0),
    ];
    for (balance, slope) in cases {
        let mut main = [[3.0, 4.0]];
        assert_eq!(
            penalty::combine_adversarial_loss(1.0, &mut main, f32::NAN, &[[slope; 2]], balance),
            Ok(1.0)
        );
        assert_eq!(main, [[3.0, 4.0]]);
    }
}

/// Operands are six logits, six means and one scale. The third code is absent, and invalid.
fn information<T: Number>(operands: &[f64]) -> (f64, Vec<f64>) {
    let (operands, code) = (narrow::<T>(operands), narrow::<T>(&uniform(5, 6, -1.0, 1.0)));
    let (weights, mut value) = (narrow::<T>(&[0.5, 2.0, 0.0, 0.0]), 0.0);
    let (digit, nan) = (Categorical::new(View::new(&operands[..6], &[2, 3]).unwrap()), [T::of(f64::NAN)]);
    let grads = written(20, |out| {
        let (logits, out) = out.split_at_mut(6);
        let (loc, out) = out.split_at_mut(6);
        let (scale, out) = out.split_at_mut(1);
        let (absent, last) = out.split_at_mut(6);
        let normal = Normal::new(&operands[6..12], &operands[12..])?;
        let mut codes = [
            Code::categorical(digit, Labels::classes(&[2, 0])).grad(Grad::overwrite(logits)),
            Code::normal(normal, &code[..]).grad(Grad::overwrite(loc)).scale_grad(Grad::overwrite(scale)),
            Code::categorical(digit, Labels::classes(&[9, -1])).grad(Grad::overwrite(absent)),
            Code::normal(Normal::new(&nan, &nan)?, &nan).grad(Grad::overwrite(last)),
        ];
        let weights = Weights::per_example(&weights[..]);
        value =
            penalty::mutual_information_penalty(&mut codes, weights, Reduction::default(), Outputs::new())?
                .value()
                .into();
        Ok(())
    });
    (value, grads)
}

#[test]
fn mutual_information_matches_its_definition() {
    let (operands, code) = (uniform(4, 13, 0.5, 2.0), uniform(5, 6, -1.0, 1.0));
    let define = |x: &[f64]| {
        let digit = (reference::log_softmax(&x[..3])[2] + reference::log_softmax(&x[3..6])[0]) / 2.0;
        let normal = (0..6).map(|i| normal_log_prob(code[i], x[6 + i], x[12])).sum::<f64>() / 6.0;
        -(0.5 * digit + 2.0 * normal) / 2.0
    };
    let slopes = [finite_differences(&operands, define), vec![0.0; 7]].concat();
    on_every_backend(|| {
        for (value, grads) in [information::<f32>(&operands), information::<f64>(&operands)] {
            Tolerance::mixed(1e-6).check("penalty", value, define(&operands));
            Tolerance::mixed(1e-6).check_all("gradients", &grads, &slopes);
        }
    });
}

#[test]
fn combining_and_cycles_do_not_allocate() {
    let found = written(2, |out| {
        let x = Reconstruction::new(&[1.0, 5.0], &[2.0, 2.0]).grad(Grad::overwrite(out));
        assert_eq!(penalty::cycle_consistency_loss(x, Reconstruction::new(&[], &[]))?, 1.0);
        penalty::combine_adversarial_loss(
            0.0,
            &mut [out],
            0.0,
            &[[2.0, 2.0]],
            Balance::gradient_ratio_with_epsilon(0.5, 0.0),
        )
        .map(drop)
    });
    Tolerance::mixed(1e-15).check_all("grad", &found, &[0.25, 0.75]);
}

#[test]
fn a_gradient_ratio_hides_no_gradient_that_is_not_finite() {
    for value in [f32::INFINITY, f32::NEG_INFINITY, f32::NAN] {
        let combined = |ratio| {
            let (mut main, balance) = ([[3.0, 4.0]], Balance::gradient_ratio(ratio));
            let loss = penalty::combine_adversarial_loss(1.0, &mut main, 2.0, &[[value, 1.0]], balance);
            [loss.unwrap(), main[0][0], main[0][1]]
        };
        assert!(combined(0.5).iter().all(|value| value.is_nan()));
        assert_eq!(combined(0.0), [1.0, 3.0, 4.0]);
    }
}

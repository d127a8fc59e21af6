//! Optimizers on gradients at the ends of the float range, and on state that no run can reach.

use crate::support::{Number, Tolerance, narrow, on_every_backend, widen};
use losskit::model::{Optimizer, Random, clip_by_global_norm};

/// Longer than any backend's step, and no multiple of one.
const LEN: usize = 37;

fn first_step<T: Number>(optimizer: Optimizer<T>, gradient: &[f64]) -> Vec<T> {
    let mut parameters = vec![T::default(); gradient.len()];
    let mut state = vec![T::default(); optimizer.state_len(gradient.len())];
    optimizer.update(&mut parameters, &narrow(gradient), &mut state).unwrap();
    parameters
}

fn assert_relative<T: Number>(what: &str, found: &[T], expected: &[f64], bound: f64) {
    assert_eq!(found.len(), expected.len());
    for (found, expected) in widen(found).into_iter().zip(expected) {
        assert!((found - expected).abs() <= bound * expected.abs(), "{what}: {found} against {expected}");
    }
}

#[test]
fn first_steps_are_right_where_squares_and_norms_are_out_of_range() {
    let (adam, adagrad) = (Optimizer::adam(0.01_f32), Optimizer::adagrad(0.01));
    let cases = [
        (adam.epsilon(0.0), [0.0, 1.0], [0.0, -0.01]),
        (adam.epsilon(0.0).clip_norm(1e-25), [0.0, 1.0], [0.0, -0.01]),
        (adagrad.initial_accumulator(0.0), [0.0, 1.0], [0.0, -0.01]),
        (adam, [1e30, -0.5], [-0.01, 0.009_999_993]),
        (adam.epsilon(1e-20), [1e-16, -3e-15], [-0.009_968_476, 0.009_998_946]),
        (adam.epsilon(0.0), [0.0, 1e-30], [0.0, -0.01]),
        (adagrad, [2e19, -3.4e38], [-0.01, 0.01]),
        (adagrad.initial_accumulator(3e38), [4e19, 1e19], [-0.009_176_629, -0.005]),
        (adagrad.initial_accumulator(0.0), [0.0, -1e-30], [0.0, 0.01]),
        (Optimizer::sgd(1.0).clip_norm(5.0), [2.4e38, -3.2e38], [-3.0, 4.0]),
        (Optimizer::sgd(1.0).clip_norm(5e-9), [3e37, -4e37], [-3e-9, 4e-9]),
        (Optimizer::sgd(1.0).clip_norm(f32::INFINITY), [2.4e38, -3.2e38], [-2.4e38, 3.2e38]),
    ];
    on_every_backend(|| {
        for (optimizer, gradient, expected) in cases {
            let what = format!("{optimizer:?}");
            assert_relative(&what, &first_step(optimizer, &gradient), &expected, 1e-6);
            let long = |pair: [f64; 2]| [&[0.0; LEN][..], &pair].concat();
            assert_relative(&what, &first_step(optimizer, &long(gradient)), &long(expected), 1e-6);
        }
        let clipped = first_step(Optimizer::sgd(1.0_f64).clip_norm(5.0), &[1.2e308, -1.6e308]);
        assert_relative("f64", &clipped, &[-3.0, 4.0], 1e-15);
    });
}

#[test]
fn clipping_across_slices_survives_a_norm_that_overflows() {
    let (mut first, mut second) = ([2.4e38_f32], [0.0, -3.2e38]);
    assert_eq!(clip_by_global_norm(&mut [&mut first, &mut second], 5.0), Ok(f32::INFINITY));
    assert_relative("clipped", &[first[0], second[0], second[1]], &[3.0, 0.0, -4.0], 1e-6);
    for bad in [f32::INFINITY, f32::NAN] {
        let mut values = [3e38, 3e38, bad];
        assert!(clip_by_global_norm(&mut [&mut values], 5.0).is_err());
        assert_eq!(values[..2], [3e38; 2]);
    }
}

/// The reference keeps the root of each sum, which `hypot` can do over the whole range.
fn follows_the_formula<T: Number>(decades: f64) {
    let (mut random, beta1, beta2) = (Random::new(1), 0.5, 0.75_f64);
    for (adam, addend) in [(true, 0.0), (true, 1e-20), (true, 1e-8), (false, 0.0), (false, 0.1)] {
        let optimizer = match adam {
            true => Optimizer::adam(T::of(1.0)).betas(T::of(beta1), T::of(beta2)).epsilon(T::of(addend)),
            false => Optimizer::adagrad(T::of(1.0)).initial_accumulator(T::of(addend)),
        };
        let (mut state, mut moments) = (vec![T::default(); optimizer.state_len(LEN)], [(0.0, 0.0_f64); LEN]);
        for step in 1..=40 {
            // Each parameter has a size of its own, and now and then a gradient of 0 or of any size.
            let gradient = narrow::<T>(&Vec::from_iter((0..LEN).map(|index| {
                let size = match random.below(40) {
                    0 => 2.0 * random.uniform::<f64>() - 1.0,
                    1..5 => return 0.0,
                    _ => index as f64 / (LEN / 2) as f64 - 1.0,
                };
                10_f64.powf(size * decades) * random.normal::<f64>()
            })));
            let mut parameters = [T::default(); LEN];
            optimizer.update(&mut parameters, &gradient, &mut state).unwrap();
            let expected = moments.iter_mut().zip(widen(&gradient)).map(|((mean, root), g)| {
                let (above, below) = if adam {
                    *mean = beta1 * *mean + (1.0 - beta1) * g;
                    *root = (beta2.sqrt() * *root).hypot((1.0 - beta2).sqrt() * g);
                    (*mean * (1.0 - beta2.powi(step)).sqrt() / (1.0 - beta1.powi(step)), *root + addend)
                } else {
                    *root = root.hypot(g);
                    (g, root.hypot(addend.sqrt()))
                };
                if below == 0.0 { 0.0 } else { -above / below }
            });
            let what = format!("{optimizer:?}, step {step}");
            Tolerance::mixed(16.0 * T::EPSILON).check_all(&what, &parameters, &Vec::from_iter(expected));
        }
    }
}

#[test]
fn runs_follow_the_formula_at_every_size_of_gradient() {
    on_every_backend(|| {
        follows_the_formula::<f32>(3.0);
        follows_the_formula::<f32>(34.0);
        follows_the_formula::<f64>(300.0);
    });
}

#[test]
fn a_parameter_recovers_from_a_huge_gradient_whatever_its_neighbours_get() {
    let adam = Optimizer::adam(1.0_f32).betas(0.25, 0.25);
    let run = |spike: f32| {
        let (mut parameters, mut state) = ([0.0; LEN], [0.0; 2 * LEN + 2]);
        for step in 0..200 {
            let mut gradient = [0.7 + step as f32 / 100.0; LEN];
            gradient[3] = if step == 0 { spike } else { 0.5 };
            adam.update(&mut parameters, &gradient, &mut state).unwrap();
        }
        (parameters[4], [state[3], state[LEN + 3]])
    };
    let (neighbour, moments) = run(3e38);
    assert_eq!(neighbour, run(0.5).0);
    assert_relative("moments", &moments, &[0.5, 0.25], 1e-6);
}

#[test]
fn every_state_that_steps_reach_is_accepted() {
    let adam = |beta1, beta2| Optimizer::adam(0.0).betas(beta1, beta2);
    let families: [&[Optimizer<f32>]; 3] = [
        &[Optimizer::momentum(0.0, 0.99), Optimizer::nesterov(0.0, 0.99)],
        &[Optimizer::adagrad(0.0), Optimizer::adagrad(0.0).initial_accumulator(0.0)],
        &[adam(0.9, 0.999), adam(0.99, 0.0).epsilon(0.0), adam(0.0, 0.5).epsilon(1e-30)],
    ];
    let values = [0.0, 0.0, 1e-45, 1.2e-38, -1e-20, 2.220_446e-16, 1.0, -2.251_799_8e15, f32::MAX, f32::MAX];
    on_every_backend(|| {
        let mut random = Random::new(2);
        for family in families.iter().cycle().take(30) {
            let (mut parameters, mut state) = ([1.0; LEN], vec![0.0; family[0].state_len(LEN)]);
            for _ in 0..8 {
                let gradient = [(); LEN].map(|()| values[random.below(values.len())]);
                family[random.below(family.len())].update(&mut parameters, &gradient, &mut state).unwrap();
            }
            assert_eq!(parameters, [1.0; LEN]);
        }
    });
}

#[test]
fn the_least_and_greatest_squares_of_version_0_1_0_are_accepted() {
    let (mut parameters, floor) = ([0.0_f32; 2], f32::MIN_POSITIVE / f32::EPSILON);
    let mut state = [f32::MAX, floor];
    Optimizer::adagrad(1.0)
        .initial_accumulator(0.0)
        .update(&mut parameters, &[1e19, 1.0], &mut state)
        .unwrap();
    assert_relative("adagrad", &parameters, &[-0.476_578_3, -1.0], 1e-6);
    let mut state = [1e29, 0.0, f32::MAX, floor, 0.1, 0.001];
    Optimizer::adam(0.0).update(&mut parameters, &[1.0; 2], &mut state).unwrap();
}

fn refuses_unreachable_state<T: Number>(len: usize) {
    let (rate, gradient) = (T::of(0.1), vec![T::of(0.5); len]);
    let rules = [Optimizer::momentum(rate, rate), Optimizer::adagrad(rate), Optimizer::adam(rate)];
    let [momentum, adagrad, adam] = rules;
    let refused = |optimizer: Optimizer<T>, spoilt: std::ops::Range<usize>, value: f64, index: usize| {
        let (mut parameters, mut state) = (vec![rate; len], vec![T::default(); optimizer.state_len(len)]);
        optimizer.update(&mut parameters, &gradient, &mut state).unwrap();
        state[spoilt].fill(T::of(value));
        let before = format!("{parameters:?} {state:?}");
        let error = optimizer.update(&mut parameters, &gradient, &mut state).unwrap_err().to_string();
        assert!(error.starts_with("state: is") && error.contains(&format!(" at index {index},")), "{error}");
        assert_eq!(format!("{parameters:?} {state:?}"), before);
    };
    // Erased flash reads as NaN.
    for optimizer in rules {
        let end = optimizer.state_len(len);
        refused(optimizer, 0..end, f64::NAN, 0);
        refused(optimizer, end - 1..end, f64::NAN, end - 1);
    }
    for index in 0..len {
        refused(momentum, index..index + 1, f64::NEG_INFINITY, index);
        refused(adam, index..index + 1, f64::INFINITY, index);
        for square in [f64::INFINITY, f64::NEG_INFINITY, -1.0, -1e-12, -1e12] {
            refused(adagrad, index..index + 1, square, index);
            refused(adam, len + index..len + index + 1, square, len + index);
        }
        // A first save over zeros that was torn.
        refused(adam, len + index..2 * len + 2, 0.0, len + index);
        refused(adam, len + index..len + index + 1, 0.0, len + index);
    }
    refused(adam, 2 * len..2 * len + 2, 0.0, 2 * len);
    for correction in [0.0, -0.5, 1.5, 1e-30] {
        for index in [2 * len, 2 * len + 1] {
            refused(adam, index..index + 1, correction, index);
        }
    }
}

#[test]
fn state_that_no_run_can_reach_is_refused_and_nothing_changes() {
    on_every_backend(|| {
        for len in [1, LEN] {
            refuses_unreachable_state::<f32>(len);
            refuses_unreachable_state::<f64>(len);
        }
    });
}

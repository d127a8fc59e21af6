use crate::allocations;
use crate::support::{Number, Tolerance, narrow, on_every_backend};
use losskit::Grad;
use losskit::model::{Dense, Optimizer, clip_by_global_norm};
use serde_json::Value;

fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

fn optimizer_of<T: Number>(case: &Value, rate: T) -> Optimizer<T> {
    let option = |name: &str| case["options"][name].as_f64().map(T::of);
    let mut optimizer = match case["method"].as_str().unwrap() {
        "sgd" => Optimizer::sgd(rate),
        "momentum" if case["options"]["use_nesterov"] == true => {
            Optimizer::nesterov(rate, option("momentum").unwrap())
        }
        "momentum" => Optimizer::momentum(rate, option("momentum").unwrap()),
        "adagrad" => Optimizer::adagrad(rate),
        "adam" => Optimizer::adam(rate),
        other => panic!("unknown method {other}"),
    };
    if let Some(beta1) = option("beta1") {
        optimizer = optimizer.betas(beta1, option("beta2").unwrap_or(T::of(0.999)));
    }
    if let Some(epsilon) = option("epsilon") {
        optimizer = optimizer.epsilon(epsilon);
    }
    if let Some(value) = option("initial_accumulator_value") {
        optimizer = optimizer.initial_accumulator(value);
    }
    if let Some(limit) = case["clip_norm"].as_f64() {
        optimizer = optimizer.clip_norm(T::of(limit));
    }
    if let Some(bounds) = case.get("clamp").map(numbers) {
        optimizer = optimizer.clamp(T::of(bounds[0]), T::of(bounds[1]));
    }
    optimizer
}

fn matches_tensorflow<T: Number>(file: &Value) {
    for case in file["cases"].as_array().unwrap() {
        let optimizer = optimizer_of(case, T::of(file["learning_rate"].as_f64().unwrap()));
        let mut parameters = narrow::<T>(&numbers(&file["start"]));
        let mut state = vec![T::default(); optimizer.state_len(parameters.len())];
        for gradient in file["gradients"].as_array().unwrap() {
            optimizer.update(&mut parameters, &narrow::<T>(&numbers(gradient)), &mut state).unwrap();
        }
        let what = format!("{} {}", case["method"], case["options"]);
        // TensorFlow rounds β₂ᵗ before it takes 1 - β₂ᵗ, which can move its own first step by
        // η / 4(1 - β₂) = 31 epsilons of a double.
        let theirs = if case["method"] == "adam" { 31.0 * f64::EPSILON } else { 0.0 };
        Tolerance::mixed(8.0 * T::EPSILON + theirs).check_all(&what, &parameters, &numbers(&case["end"]));
    }
}

#[test]
fn every_rule_matches_tensorflow() {
    let file: Value = serde_json::from_str(include_str!("optimizers.json")).unwrap();
    assert_eq!(file["cases"].as_array().unwrap().len(), 9);
    on_every_backend(|| {
        matches_tensorflow::<f32>(&file);
        matches_tensorflow::<f64>(&file);
    });
}

fn with_state() -> [Optimizer<f32>; 4] {
    let adam = Optimizer::adam(0.1).betas(0.5, 0.6);
    [Optimizer::momentum(0.1, 0.6), Optimizer::nesterov(0.1, 0.6), Optimizer::adagrad(0.1), adam]
}

#[test]
fn equal_parameters_keep_equal_bits_across_steps_and_tails() {
    on_every_backend(|| {
        for (optimizer, len) in with_state().into_iter().flat_map(|o| [0, 5, 33, 1027, 2100].map(|n| (o, n)))
        {
            let (mut parameters, mut state) = (vec![0.3; len], vec![0.0; optimizer.state_len(len)]);
            for gradient in [0.7, -0.2, 1.3] {
                optimizer.update(&mut parameters, &vec![gradient; len], &mut state).unwrap();
            }
            assert!(parameters.iter().all(|&value| value == parameters[0] && value < 0.3));
        }
    });
}

#[test]
fn state_never_decays_into_subnormals() {
    for optimizer in with_state() {
        let (mut parameters, mut state) = ([0.0; 20], vec![0.0; optimizer.state_len(20)]);
        for step in 0..300 {
            optimizer.update(&mut parameters, &[f32::from(step == 0); 20], &mut state).unwrap();
            assert!(!state.iter().any(|value| value.is_subnormal()), "{optimizer:?} at {step}");
        }
    }
}

#[test]
fn adams_bias_corrections_reach_one() {
    let (mut parameter, mut state) = ([0.0_f32], [0.0; 4]);
    for _ in 0..12_000 {
        Optimizer::adam(0.0).update(&mut parameter, &[1.0], &mut state).unwrap();
    }
    assert_eq!(state[2..], [1.0, 1.0]);
}

#[test]
fn refusals_name_the_cause_and_change_nothing() {
    let (adam, sgd) = (Optimizer::adam(0.1_f32), Optimizer::sgd(0.1));
    let cases: [(Optimizer<f32>, &[f32], &str); 13] = [
        (adam, &[1.0], "gradient: length is 1, expected 2"),
        (sgd, &[1.0; 2], "state: length is 6, expected 0"),
        (adam, &[1.0, f32::NAN], "gradient: is NaN at index 1"),
        (adam, &[f32::INFINITY, f32::NEG_INFINITY], "gradient: is inf at index 0"),
        (adam.learning_rate(-1.0), &[1.0; 2], "learning_rate: is -1"),
        (adam.betas(0.9, 1.0), &[1.0; 2], "beta2: is 1"),
        (adam.epsilon(f32::NAN), &[1.0; 2], "epsilon: is NaN"),
        (adam.clip_norm(0.0), &[1.0; 2], "clip_norm: is 0"),
        (adam.clamp(1.0, -1.0), &[1.0; 2], "clamp: is -1"),
        (adam.clamp(f32::NAN, 1.0), &[1.0; 2], "clamp: is NaN"),
        (Optimizer::momentum(0.1, 1.5), &[1.0; 2], "momentum: is 1.5"),
        (sgd.betas(0.5, 0.5), &[1.0; 2], "betas: is an option of Adam only"),
        (adam.initial_accumulator(1.0), &[1.0; 2], "initial_accumulator: is an option of Adagrad only"),
    ];
    for (optimizer, gradient, message) in cases {
        let (mut parameters, mut state) = ([3.0; 2], [0.5; 6]);
        let error = optimizer.update(&mut parameters, gradient, &mut state).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
        assert_eq!((parameters, state), ([3.0; 2], [0.5; 6]));
    }
}

#[test]
fn clipping_survives_squares_that_overflow_and_refuses_nan() {
    let (mut first, mut second) = ([3e30_f32], [0.0, -4e30]);
    let norm = clip_by_global_norm(&mut [&mut first, &mut second], 10.0).unwrap();
    Tolerance::epsilons::<f32>(4.0).check_all("clipped", &[norm, first[0], second[1]], &[5e30, 6.0, -8.0]);
    let before = first;
    assert!(clip_by_global_norm(&mut [&mut first, &mut [f32::NAN]], 1.0).is_err());
    assert_eq!(first, before);
}

#[test]
fn a_step_allocates_nothing() {
    const LAYER: Dense = Dense::new(4, 20);
    const ADAM: Optimizer<f32> = Optimizer::adam(0.1).clip_norm(1.0);
    let (mut parameters, mut state) = ([0.5; 100], [0.0; ADAM.state_len(100)]);
    let (mut gradient, mut y) = ([0.0; LAYER.parameter_count()], [0.0; 20]);
    let count = allocations::count(|| {
        LAYER.forward(&parameters, &[1.0; 4], &mut y).unwrap();
        LAYER.backward(&[1.0; 4], &y, Grad::overwrite(&mut gradient)).unwrap();
        ADAM.update(&mut parameters, &gradient, &mut state).unwrap();
    });
    assert!(count == 0 && parameters[0] < 0.5);
}

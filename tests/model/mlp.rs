use crate::allocations;
use crate::support::{Number, Tolerance, finite_differences, narrow, on_every_backend, uniform, widen};
use losskit::model::{Activation, Backward, Mlp, Network, Optimizer, Random, State};
use losskit::{Grad, View};

const ROWS: usize = 3;
const PORTS: [usize; 2] = [1, 2];
const ACTIVATIONS: [Activation<f64>; 3] = [Activation::Relu, Activation::LeakyRelu(0.25), Activation::Tanh];

/// Every parameter or gradient, in the order of the names.
fn flat<T: Number>(mlp: &Mlp<T>, get: for<'a> fn(&'a Mlp<T>, &str) -> Option<View<'a, T>>) -> Vec<f64> {
    mlp.names().flat_map(|name| widen(get(mlp, &name).unwrap().as_slice())).collect()
}

fn with_parameters<T: Number>(mlp: &Mlp<T>, values: &[f64]) -> Mlp<T> {
    let (mut copy, mut values) = (mlp.clone(), values.iter());
    for name in mlp.names() {
        copy.parameter_mut(&name).unwrap().fill_with(|| T::of(*values.next().unwrap()));
    }
    copy
}

/// Two values of data and one of conditioning per example. Clones draw the same dropout masks.
fn networks() -> impl Iterator<Item = Mlp<f64>> {
    let plans: [(&[usize], &[usize], f64); 5] = [
        (&[], &PORTS, 0.0),
        (&[5], &PORTS, 0.0),
        (&[4, 1, 3], &[2, 1], 0.0),
        (&[6, 5], &PORTS, 0.25),
        (&[4, 3], &[1], 0.0),
    ];
    plans.into_iter().flat_map(|(hidden, ports, dropout)| {
        ACTIVATIONS.map(|activation| {
            let mlp = Mlp::builder(3, ports).hidden(hidden).activation(activation).dropout(dropout);
            let mut mlp = with_parameters(&mlp.build().unwrap(), &uniform(5, 100, -0.7, 1.0));
            // A layer of one unit must be active, or every gradient below it is 0.
            if let Some([bias]) = mlp.parameter_mut("1/bias") {
                *bias = 1.5;
            }
            mlp
        })
    })
}

fn data() -> Vec<f64> {
    uniform(1, ROWS * 2, -1.0, 1.0)
}

/// Runs slot 1, and returns every port.
fn run<T: Number>(mlp: &mut Mlp<T>, data: &[f64]) -> Vec<Vec<T>> {
    let (data, condition) = (narrow::<T>(data), narrow::<T>(&[0.5, -1.0, 0.25]));
    mlp.forward(1, &[View::new(&data, &[ROWS, 2, 1]).unwrap(), View::vector(&condition)], true).unwrap();
    (0..).map_while(|port| Some(mlp.output(1, port).ok()?.as_slice().to_vec())).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The gradient of `Σ port 0` in the data.
fn slopes<T: Number>(mlp: &mut Mlp<T>) -> Vec<T> {
    let (ones, mut slopes) = (vec![T::of(1.0); run(mlp, &data())[0].len()], vec![T::of(f64::NAN); ROWS * 2]);
    let ports = [Some(&ones[..])];
    mlp.backward(1, Backward::new(&ports).input(Grad::overwrite(&mut slopes)).parameters(false)).unwrap();
    slopes
}

#[test]
fn forward_joins_the_inputs_and_cuts_the_ports() {
    let mlp = Mlp::builder(3, &PORTS).hidden(&[2]).activation(Activation::LeakyRelu(0.5)).build().unwrap();
    let (first, second) = ([1., 0., 0., 1., 2., -2., 1., 0.], [1., 1., 0., 0., 1., 2., 0., 10., 20.]);
    let mut mlp = with_parameters::<f64>(&mlp, &[&first[..], &second].concat());
    // The hidden rows are (3, 1), (1, 6) and (-1.75, 5.5).
    let ports = run(&mut mlp, &[1.0, 2.0, 2.0, 4.0, -5.0, 6.0]);
    assert_eq!(ports, [vec![3.0, 1.0, -1.75], vec![14.0, 22.0, 17.0, 32.0, 13.75, 31.0]]);
}

#[test]
fn backward_matches_finite_differences() {
    let upstream = [uniform(2, ROWS * 2, -1.0, 1.0), uniform(3, ROWS * 2, -1.0, 1.0)];
    let objective = |mut mlp: Mlp<f64>, data: &[f64]| -> f64 {
        run(&mut mlp, data).iter().zip(&upstream).map(|(port, upstream)| dot(port, upstream)).sum()
    };
    for start in networks() {
        let (mut mlp, mut input) = (start.clone(), vec![1.0; ROWS * 2]);
        let outputs = run(&mut mlp, &data());
        let ports: Vec<_> =
            outputs.iter().zip(&upstream).map(|(port, all)| Some(&all[..port.len()])).collect();
        // Another slot must not disturb this one.
        mlp.forward(0, &[View::matrix(&[[9.0; 3]])], true).unwrap();
        mlp.backward(1, Backward::new(&ports).input(Grad::accumulate(&mut input).scale(2.0))).unwrap();

        let (what, close) = (format!("{start:?}"), Tolerance::mixed(1e-8));
        let by_parameter = finite_differences(&flat(&start, Mlp::parameter), |moved| {
            objective(with_parameters(&start, moved), &data())
        });
        close.check_all(&what, &flat(&mlp, Mlp::gradient), &by_parameter);
        let by_data = finite_differences(&data(), |moved| objective(start.clone(), moved));
        close.check_all(&what, &input, &by_data.iter().map(|slope| 1.0 + 2.0 * slope).collect::<Vec<_>>());
    }
}

#[test]
fn the_mixed_derivative_matches_finite_differences_whatever_ran_before() {
    let direction = uniform(4, ROWS * 2, -1.0, 1.0);
    let histories: [fn(&mut Mlp<f64>); 5] = [
        |mlp| _ = run(mlp, &data()),
        |mlp| _ = slopes(mlp),
        |mlp| {
            slopes(mlp);
            mlp.backward_input_gradient(1, &[1.0; ROWS * 2]).unwrap();
        },
        |mlp| {
            let twos = vec![2.0; run(mlp, &data())[0].len()];
            mlp.backward(1, Backward::new(&[Some(&twos)])).unwrap();
        },
        |mlp| {
            mlp.forward(1, &[View::matrix(&[[9.0; 3]; ROWS])], false).unwrap();
            mlp.backward_input_gradient(1, &[1.0; ROWS * 3]).unwrap();
            run(mlp, &data());
        },
    ];
    for start in networks() {
        let expected = finite_differences(&flat(&start, Mlp::parameter), |moved| {
            dot(&slopes(&mut with_parameters(&start, moved)), &direction)
        });
        assert!(expected.iter().any(|slope| slope.abs() > 1e-3), "{start:?}");
        for history in histories {
            let mut mlp = start.clone();
            history(&mut mlp);
            mlp.zero_gradient();
            mlp.backward_input_gradient(1, &direction).unwrap();
            Tolerance::mixed(1e-8).check_all(&format!("{start:?}"), &flat(&mlp, Mlp::gradient), &expected);
        }
    }
}

fn penalty_gradient<T: Number>() -> Vec<f64> {
    let mlp = Mlp::<T>::builder(3, &PORTS).hidden(&[37, 18]).activation(Activation::Tanh).build().unwrap();
    let mut mlp = with_parameters(&mlp, &uniform(6, 1000, -0.3, 0.3));
    let direction = slopes(&mut mlp);
    assert!(flat(&mlp, Mlp::gradient).iter().all(|&value| value == 0.0));
    mlp.backward_input_gradient(1, &direction).unwrap();
    flat(&mlp, Mlp::gradient)
}

#[test]
fn single_precision_agrees_with_double_on_every_backend() {
    let expected = penalty_gradient::<f64>();
    on_every_backend(|| Tolerance::mixed(1e-6).check_all("gradient", &penalty_gradient::<f32>(), &expected));
}

fn tanh_is_accurate<T: Number>() {
    let mlp = Mlp::<T>::builder(1, &[1]).hidden(&[1]).activation(Activation::Tanh).build().unwrap();
    let mut mlp = with_parameters(&mlp, &[1.0, 0.0, 1.0, 0.0]);
    let special = vec![0.0, 1e-30, -1e-9, 0.4375, 25.0, -1e30, f64::INFINITY, f64::NAN];
    let points = narrow::<T>(&[uniform(1, 300, -1.0, 1.0), uniform(2, 100, -9.0, 9.0), special].concat());
    mlp.forward(0, &[View::vector(&points)], false).unwrap();
    let expected: Vec<_> = widen(&points).into_iter().map(libm::tanh).collect();
    Tolerance::epsilons::<T>(3.0).check_all("tanh", mlp.output(0, 0).unwrap().as_slice(), &expected);
}

#[test]
fn tanh_keeps_its_relative_accuracy() {
    on_every_backend(|| {
        tanh_is_accurate::<f32>();
        tanh_is_accurate::<f64>();
    });
}

#[test]
fn dropout_zeroes_its_share_in_training_only() {
    let mlp = Mlp::<f64>::builder(1, &[1]).hidden(&[1]).dropout(0.75).build().unwrap();
    let mut mlp = with_parameters(&mlp, &[1.0, 0.0, 1.0, 0.0]);
    let mut count = |training, value| {
        mlp.forward(0, &[View::vector(&[1.0; 4000])], training).unwrap();
        let output = mlp.output(0, 0).unwrap().as_slice();
        assert!(output.iter().all(|&found| found == value || found == 0.0));
        output.iter().filter(|&&found| found == value).count()
    };
    assert!((900..1100).contains(&count(true, 4.0)));
    assert_eq!(count(false, 1.0), 4000);
}

#[test]
fn l2_weighs_kernels_and_not_biases() {
    let mut mlp = with_parameters::<f32>(&Mlp::builder(2, &[1]).l2(0.25).build().unwrap(), &[2.0, -4.0, 8.0]);
    assert_eq!(mlp.regularize().unwrap(), Some(5.0));
    assert_eq!(flat(&mlp, Mlp::gradient), [1.0, -2.0, 0.0]);
    assert_eq!(Mlp::<f32>::builder(2, &[1]).build().unwrap().regularize().unwrap(), None);
}

#[test]
fn relu_passes_nan_on_and_the_update_refuses_it() {
    let mut mlp = Mlp::<f32>::builder(1, &[1]).hidden(&[4]).build().unwrap();
    let before = flat(&mlp, Mlp::parameter);
    mlp.forward(0, &[View::vector(&[f32::NAN])], true).unwrap();
    assert!(mlp.output(0, 0).unwrap().as_slice()[0].is_nan());
    mlp.backward(0, Backward::new(&[Some(&[1.0])])).unwrap();
    assert!(!mlp.gradient_is_finite() && mlp.update().is_err());
    assert_eq!(flat(&mlp, Mlp::parameter), before);
}

#[test]
fn an_empty_batch_has_a_zero_gradient() {
    for mut mlp in networks() {
        mlp.forward(0, &[View::new(&[], &[0, 3]).unwrap()], true).unwrap();
        mlp.backward(0, Backward::new(&[Some(&[])]).input(Grad::overwrite(&mut []))).unwrap();
        mlp.backward_input_gradient(0, &[]).unwrap();
        assert!(flat(&mlp, Mlp::gradient).iter().all(|&value| value == 0.0));
    }
}

#[test]
fn bad_options_are_named() {
    let builder = || Mlp::<f32>::builder(2, &[1]);
    let cases = [
        (Mlp::builder(0, &[1]), "inputs"),
        (Mlp::builder(1, &[]), "ports"),
        (Mlp::builder(1, &[1, 0]), "ports"),
        (builder().hidden(&[3, 0]), "hidden"),
        (builder().hidden(&[usize::MAX, usize::MAX]), "parameter count"),
        (builder().dropout(1.0), "dropout"),
        (builder().l2(-1.0), "l2"),
        (builder().activation(Activation::LeakyRelu(f32::NAN)), "activation"),
        (builder().optimizer(Optimizer::sgd(-1.0)), "learning_rate"),
    ];
    for (builder, operand) in cases {
        assert_eq!(builder.build().unwrap_err().operand(), operand);
    }
}

#[test]
fn bad_calls_are_named_and_leave_the_gradient() {
    let mut mlp = Mlp::<f32>::builder(2, &[1]).build().unwrap();
    let row = View::matrix(&[[1.0, 2.0]]);
    mlp.forward(1, &[row], true).unwrap();
    let mut stale = mlp.clone();
    stale.update().unwrap();
    let cases = [
        (mlp.forward(64, &[row], true), "slot: is 64"),
        (mlp.forward(1, &[], true), "inputs of one example: length is 0, expected 2"),
        (mlp.forward(1, &[row, row], true), "inputs of one example: length is 4, expected 2"),
        (mlp.forward(1, &[View::vector(&[1.0]), View::vector(&[1.0; 2])], true), "inputs: shape is [2]"),
        (mlp.forward(1, &[View::new(&[1.0], &[]).unwrap()], true), "inputs: shape is []"),
        (mlp.output(0, 0).map(drop), "slot: is 0"),
        (mlp.output(1, 1).map(drop), "port: is 1, expected one below 1"),
        (mlp.backward(1, Backward::new(&[Some(&[1.0]), Some(&[1.0])])), "port: is 1"),
        (mlp.backward(1, Backward::new(&[Some(&[1.0; 2])])), "gradient of a port: length is 2"),
        (
            mlp.backward(1, Backward::new(&[Some(&[1.0])]).input(Grad::overwrite(&mut []))),
            "grad: length is 0",
        ),
        (mlp.backward_input_gradient(1, &[1.0]), "direction: length is 1, expected 2"),
        (
            stale.backward(1, Backward::new(&[Some(&[1.0])])),
            "slot: is 1, expected one whose forward pass ran",
        ),
    ];
    for (result, message) in cases {
        let error = result.unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
    assert_eq!(flat(&mlp, Mlp::gradient), [0.0; 3]);
    assert!(["1/kernel", "0/weight", "kernel", ""].iter().all(|name| mlp.parameter(name).is_none()));
}

#[test]
fn another_networks_state_is_refused_whole() {
    let builder = |ports| Mlp::<f32>::builder(2, ports).hidden(&[3]);
    let saved = |mlp: &Mlp<f32>| {
        let mut state = State::new();
        mlp.save("d/", &mut state).unwrap();
        state
    };
    let mut mlp = builder(&PORTS).seed(1).build().unwrap();
    let before = saved(&mlp);
    for (other, message) in [
        (builder(&[2, 2]), "d/1/kernel: shape is [3, 4], expected [3, 3]"),
        (builder(&[2, 1]), "d/layout: is that of another activation or other ports"),
        (
            builder(&PORTS).activation(Activation::Tanh),
            "d/layout: is that of another activation or other ports",
        ),
        (builder(&PORTS).optimizer(Optimizer::momentum(0.1, 0.9)), "d/optimizer/adagrad: is missing"),
    ] {
        assert_eq!(mlp.restore("d/", &saved(&other.build().unwrap())).unwrap_err().to_string(), message);
        assert_eq!(saved(&mlp), before);
    }
}

#[test]
fn another_slope_is_refused_but_other_options_of_training_are_not() {
    let builder = |slope| Mlp::<f32>::builder(2, &[1]).hidden(&[3]).activation(Activation::LeakyRelu(slope));
    let (saved, mut state) = (builder(0.1).dropout(0.5).l2(0.1).seed(1).build().unwrap(), State::new());
    saved.save("d/", &mut state).unwrap();
    let mut steeper = builder(0.9).build().unwrap();
    let before = flat(&steeper, Mlp::parameter);
    assert_eq!(steeper.restore("d/", &state).unwrap_err().to_string(), "d/leaky_slope: is 0.1, expected 0.9");
    assert_eq!(flat(&steeper, Mlp::parameter), before);

    let mut plain = builder(0.1).build().unwrap();
    plain.restore("d/", &state).unwrap();
    assert_eq!(flat(&plain, Mlp::parameter), flat(&saved, Mlp::parameter));
}

#[test]
fn a_warm_step_allocates_nothing() {
    let builder = Mlp::<f32>::builder(5, &[1]).hidden(&[16, 16]).dropout(0.1).l2(0.1);
    let mut mlp = builder.optimizer(Optimizer::adam(0.01)).build().unwrap();
    let (data, ones, mut input) = (View::matrix(&[[0.5; 5]; 16]), [Some(&[1.0; 16][..])], [0.0; 80]);
    let mut step = || {
        [
            allocations::count(|| mlp.forward(0, &[data], true).unwrap()),
            allocations::count(|| mlp.backward(0, Backward::new(&ones)).unwrap()),
            allocations::count(|| {
                let request = Backward::new(&ones).input(Grad::overwrite(&mut input));
                mlp.backward(0, request.parameters(false)).unwrap();
            }),
            allocations::count(|| mlp.backward_input_gradient(0, &input).unwrap()),
            allocations::count(|| {
                mlp.output(0, 0).unwrap();
                mlp.regularize().unwrap();
                assert!(mlp.gradient_is_finite());
                mlp.update().unwrap();
                mlp.zero_gradient();
            }),
        ]
    };
    step();
    assert_eq!(step(), [0; 5]);
}

#[test]
fn random_numbers_are_splitmix64_with_the_right_moments() {
    // The first output of the reference implementation for seed 0.
    assert_eq!(Random::new(0).bits(), 0xe220_a839_7b1d_cdaf);
    let mut random = Random::new(1);
    let mut mean =
        |draw: fn(&mut Random) -> f64| (0..20_000).map(|_| draw(&mut random)).sum::<f64>() / 20_000.0;
    let means = [
        mean(|random| random.uniform()),
        mean(|random| f64::from(random.below(4) == 3)),
        mean(|random| random.normal()),
        mean(|random| random.normal::<f64>().powi(2)),
    ];
    Tolerance::mixed(0.02).check_all("means", &means, &[0.5, 0.25, 0.0, 1.0]);
}

use crate::{allocator, directory, gan, state_of, train};
use losskit::gan::{Batch, NonFinite, Schedule};
use losskit::head::{Binary, Classifier, Head, Metric, MultiHead, Regression};
use losskit::loss::SoftmaxCrossEntropy;
use losskit::metric::Tally;
use losskit::model::{BoxError, Mlp, Network, Optimizer, Random, State};
use losskit::train::{Every, Examples, Loop, Progress, read_checkpoint};
use losskit::{Labels, Loss, Real, View, Weights};
use std::fs;

type Learn<'a> = &'a mut dyn FnMut(Examples<'_, f32>) -> Result<(), BoxError>;

fn saved(mlp: &Mlp<f32>) -> State {
    let mut state = State::new();
    mlp.save("", &mut state).unwrap();
    state
}

/// Points whose class is whether their signs differ.
fn quadrants<const N: usize>(random: &mut Random) -> ([[f32; 2]; N], [u8; N]) {
    let points = [(); N].map(|()| [random.normal::<f32>(), random.normal()]);
    (points, points.map(|[x, y]| u8::from(x * y < 0.0)))
}

fn lend_quadrants(_: u64, random: &mut Random, learn: Learn<'_>) -> Result<(), BoxError> {
    let (points, classes) = quadrants::<16>(random);
    learn(Examples::new(&[View::matrix(&points)], Labels::classes(&classes)))
}

fn classify(training: &Loop, mlp: &mut Mlp<f32>) -> Result<Progress, BoxError> {
    training.run(mlp, &SoftmaxCrossEntropy::new(), lend_quadrants, |_, _| Ok(()))
}

#[test]
fn a_step_is_adagrad_at_five_hundredths_on_the_weighted_and_regularized_loss() {
    let mut mlp = Mlp::<f32>::builder(1, &[2]).l2(0.25).build().unwrap();
    mlp.parameter_mut("0/kernel").unwrap().fill(1.0);
    let inputs = [View::vector(&[2.0, 5.0])];
    let batch = Examples::new(&inputs, Labels::classes(&[0, 1])).weights(Weights::per_example(&[1.0, 0.0]));
    let last =
        Loop::new(1).run(&mut mlp, &SoftmaxCrossEntropy::new(), |_, _, learn| learn(batch), |_, _| Ok(()));

    let (names, values): (Vec<_>, Vec<_>) = last.as_ref().unwrap().terms().unzip();
    assert_eq!(names, ["loss", "regularization", "total"]);
    let step = |gradient: f64| 1.0 - 0.05 * gradient / (0.1 + gradient * gradient).sqrt();
    let expected = [2_f64.ln(), 0.5, 2_f64.ln() + 0.5, step(-1.0 + 0.5), step(1.0 + 0.5)];
    let kernel = mlp.parameter("0/kernel").unwrap().as_slice().iter().map(|&value| f64::from(value));
    for (found, expected) in values.into_iter().chain(kernel).zip(expected) {
        assert!((found - expected).abs() < 2e-7, "{found} against {expected}");
    }
}

#[test]
fn a_classifier_and_a_regressor_learn_together_under_a_multi_head() {
    let (class, gap) = (Classifier::new(2).named("class"), Regression::new(1).named("gap"));
    let members: [&dyn Head<f32>; 2] = [&class, &gap];
    let head = MultiHead::new(&members);
    let gap_of = |[x, y]: [f32; 2]| (x - y).abs();
    let mut mlp = Mlp::builder(2, &[head.logits_dimension()]).hidden(&[12]).build().unwrap();
    let source = |_, random: &mut Random, learn: Learn<'_>| {
        let (points, classes) = quadrants::<16>(random);
        let gaps = points.map(gap_of);
        let labels = [(Labels::classes(&classes), None), (Labels::dense(&gaps), None)];
        learn(Examples::new(&[View::matrix(&points)], Labels::per_head(&labels)))
    };
    Loop::new(600).run(&mut mlp, &head, source, |_, _| Ok(())).unwrap();

    let (points, classes) = quadrants::<500>(&mut Random::new(99));
    let (gaps, mut state) = (points.map(gap_of), vec![Tally::ZERO; head.state_len()]);
    let labels = [(Labels::classes(&classes), None), (Labels::dense(&gaps), None)];
    mlp.forward(0, &[View::matrix(&points)], false).unwrap();
    head.evaluate(mlp.output(0, 0).unwrap(), Labels::per_head(&labels), Weights::ONE, &mut state).unwrap();
    let metric = |name, metric| head.member_metric(&state, name, metric).unwrap().unwrap();
    // A linear model gets an accuracy of 0.5 and a squared error of 0.73.
    let (accuracy, error) = (metric("class", Metric::Accuracy), metric("gap", Metric::AverageLoss));
    assert!(accuracy > 0.9 && error < 0.05, "{accuracy} {error}");
}

#[test]
fn a_warm_step_of_the_loop_allocates_nothing_of_its_own() {
    let allocations = |steps| {
        let mut mlp = Mlp::<f32>::builder(2, &[1]).l2(0.1).build().unwrap();
        allocator::count(|| {
            _ = Loop::new(steps).run(&mut mlp, &Binary::new(), lend_quadrants, |_, _| Ok(())).unwrap()
        })
    };
    assert_eq!(allocations(2), allocations(20));
}

fn resumes_exactly<T: Real>(name: &str) {
    let directory = directory(name);
    let training = |file: &str| Loop::new(8).seed(3).checkpoints(directory.join(file), Every::steps(3));
    let mut unbroken = gan::<T>(1, 3);
    let last = train(&training("unbroken"), &mut unbroken, |_| Ok(())).unwrap();

    // It fails in step 5, two steps past its last checkpoint.
    let failing =
        |progress: &mut Progress| if progress.step() == 5 { Err("power cut".into()) } else { Ok(()) };
    assert_eq!(
        train(&training("broken"), &mut gan::<T>(1, 3), failing).unwrap_err().to_string(),
        "power cut"
    );
    let (mut resumed, mut steps) = (gan::<T>(2, 3), Vec::new());
    let again = train(&training("broken").seed(4), &mut resumed, |progress| {
        steps.push(progress.step());
        Ok(())
    });
    assert_eq!(steps, [4, 5, 6, 7, 8]);
    assert!(again.unwrap().terms().eq(last.terms()));
    assert_eq!(state_of(&resumed), state_of(&unbroken));
    assert_eq!(fs::read(directory.join("broken")).unwrap(), fs::read(directory.join("unbroken")).unwrap());

    let mut finished = gan::<T>(2, 3);
    assert_eq!(train(&training("broken"), &mut finished, |_| panic!("no step is left")).unwrap().step(), 8);
    assert_eq!(state_of(&finished), state_of(&unbroken));
}

#[test]
fn a_resumed_gan_equals_an_unbroken_one() {
    resumes_exactly::<f32>("resume-f32");
    resumes_exactly::<f64>("resume-f64");
}

#[test]
fn a_resumed_classifier_equals_an_unbroken_one_and_the_seed_matters() {
    let path = directory("resume-classifier").join("new/directory/model.safetensors");
    let builder = Mlp::builder(2, &[2]).hidden(&[4]).dropout(0.5);
    let trained = |training: Loop| {
        let mut mlp = builder.clone().build().unwrap();
        classify(&training, &mut mlp).unwrap();
        saved(&mlp)
    };
    trained(Loop::new(2).checkpoints(&path, Every::steps(100)));
    assert_eq!(trained(Loop::new(5).seed(1).checkpoints(&path, Every::steps(100))), trained(Loop::new(5)));
    assert_ne!(trained(Loop::new(5).seed(1)), trained(Loop::new(5)));
}

#[test]
fn checkpoints_come_when_due_and_when_the_hook_stops() {
    for (every, expected) in [
        (Every::steps(2), [0, 0, 2, 2, 4]),
        (Every::seconds(0), [0, 1, 2, 3, 4]),
        (Every::seconds(u64::MAX), [0; 5]),
    ] {
        let (path, mut seen) = (directory("due").join("model"), Vec::new());
        let saved_step = || read_checkpoint(&path).unwrap().integer("step").unwrap();
        let last = train(&Loop::new(u64::MAX).checkpoints(&path, every), &mut gan::<f32>(1, 2), |progress| {
            seen.push(saved_step());
            if progress.step() == 5 {
                progress.stop();
            }
            Ok(())
        });
        assert_eq!((&seen[..], last.unwrap().step(), saved_step()), (&expected[..], 5, 5));
    }
}

#[test]
fn a_term_is_the_mean_of_one_steps_reports() {
    let mut seen = Vec::new();
    let hook = |progress: &mut Progress| {
        if progress.step() != 2 {
            progress.record("own", 1.0);
            progress.record("own", progress.step() as f64 * 2.0);
        }
        seen.push(progress.get("own"));
        Ok(())
    };
    train(&Loop::new(3), &mut gan::<f32>(1, 2), hook).unwrap();
    assert_eq!(seen, [Some(1.5), None, Some(3.5)]);
}

#[test]
fn what_is_not_finite_stops_the_run_before_its_update() {
    // In the last case the loss is 3e38·ln 2 and the kernel's gradient 1.5e39.
    for (input, kernel, weight, term) in
        [(f32::NAN, 1.0, 1.0, "loss"), (0.0, 1e30, 1.0, "regularization"), (10.0, 0.0, 3e38, "gradient")]
    {
        let path = directory("not-finite").join("model");
        let (mut mlp, mut before) = (Mlp::<f32>::builder(1, &[2]).l2(1.0).build().unwrap(), State::new());
        let result = Loop::new(9).checkpoints(&path, Every::steps(1)).run(
            &mut mlp,
            &SoftmaxCrossEntropy::new(),
            |step, _, learn| {
                let (input, weight) = if step == 3 { (input, weight) } else { (1.0, 1.0) };
                let labels = Labels::classes(&[0]);
                learn(Examples::new(&[View::vector(&[input])], labels).weights(Weights::scalar(weight)))
            },
            |mlp, progress| {
                if progress.step() == 2 {
                    mlp.parameter_mut("0/kernel").unwrap().fill(kernel);
                }
                before = saved(mlp);
                Ok(())
            },
        );
        assert_eq!(result.unwrap_err().downcast_ref(), Some(&NonFinite::new(3, term)));
        assert_eq!(saved(&mlp), before);
        assert_eq!(read_checkpoint(&path).unwrap().integer("step").unwrap(), 2);
    }
}

#[test]
fn a_gan_names_the_global_step_of_a_nan() {
    let path = directory("gan-not-finite").join("model");
    let training = |steps| Loop::new(steps).checkpoints(&path, Every::steps(1));
    let mut model = gan::<f32>(1, 2);
    train(&training(4), &mut model, |_| Ok(())).unwrap();
    let before = model.generator().parameter("0/kernel").unwrap().as_slice().to_vec();
    let noise = [View::matrix(&[[0.5]])];
    let mut poisoned = Batch::new(View::matrix(&[[f32::NAN]]), &noise);
    let error =
        training(9).run_gan(&mut model, Schedule::joint(1, 1), &mut poisoned, |_, _| Ok(())).unwrap_err();
    assert_eq!(error.to_string(), "step 5: discriminator/adversarial is not finite");
    assert_eq!(model.generator().parameter("0/kernel").unwrap().as_slice(), before);
}

#[test]
fn a_wrong_source_or_option_updates_nothing() {
    type Source = fn(u64, &mut Random, Learn<'_>) -> Result<(), BoxError>;
    let mut mlp = Mlp::builder(2, &[2]).optimizer(Optimizer::sgd(1.0)).build().unwrap();
    let (before, directory) = (saved(&mlp), directory("wrong"));
    let cases: [(Loop, Source, &str); 6] = [
        (Loop::new(1), |_, _, _| Ok(()), "source: lent 0 batches for one update, expected 1"),
        (
            Loop::new(1),
            |step, random, learn| (0..2).try_for_each(|_| lend_quadrants(step, random, learn)),
            "lent 2",
        ),
        (Loop::new(1), |_, _, learn| learn(Examples::new(&[], Labels::NONE)).or(Ok(())), "dropped the error"),
        (
            Loop::new(1).checkpoints(directory.join("model"), Every::steps(0)),
            lend_quadrants,
            "checkpoints: is 0",
        ),
        (Loop::new(1).summaries(&directory, Every::steps(0)), lend_quadrants, "summaries: is 0"),
        (Loop::new(1).checkpoints(&directory, Every::steps(1)), lend_quadrants, "wrong: "),
    ];
    for (training, source, message) in cases {
        let loss: &dyn Loss<f32> = &SoftmaxCrossEntropy::new();
        let error = training.run(&mut mlp, loss, source, |_, _| Ok(())).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert_eq!(saved(&mlp), before);
    }
    assert_eq!(fs::read_dir(directory).unwrap().count(), 0);
}

#[test]
fn a_model_that_cannot_go_on_is_neither_saved_nor_restored() {
    type Spoil = fn(&mut Mlp<f32>);
    let cases: [(Spoil, &str); 2] = [
        (|mlp| mlp.set_learning_rate(f32::NAN), "model/learning_rate: is NaN"),
        (
            |mlp| mlp.parameter_mut("0/bias").unwrap()[0] = f32::INFINITY,
            "model/parameters: is inf at index 4",
        ),
    ];
    let mlp = || Mlp::<f32>::builder(2, &[2]).build().unwrap();
    for (spoil, message) in cases {
        let path = directory("spoilt").join("model.safetensors");
        let training = Loop::new(5).checkpoints(&path, Every::steps(1));
        let result =
            training.run(&mut mlp(), &SoftmaxCrossEntropy::new(), lend_quadrants, |mlp, progress| {
                if progress.step() == 3 {
                    spoil(mlp);
                }
                Ok(())
            });
        let error = result.unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
        assert_eq!(read_checkpoint(&path).unwrap().integer("step").unwrap(), 2);
    }
    let nan = [("optimizer/learning_rate", 1), ("0/bias", 2), ("optimizer/adagrad", 6)]
        .map(|entry| (entry, f32::NAN));
    for ((name, len), value) in nan.into_iter().chain([(("optimizer/adagrad", 6), -1.0)]) {
        let (mut target, mut state) = (mlp(), saved(&mlp()));
        state.put(name, View::vector(&vec![value; len]));
        assert!(target.restore("", &state).unwrap_err().to_string().contains(&format!("is {value}")));
        assert_eq!(saved(&target), saved(&mlp()));
    }
}

#[test]
fn what_a_training_thread_needs_can_cross_to_it() {
    fn crosses<T: Send + Sync>() {}
    crosses::<(Examples<f32>, Loop, Progress, State, crate::Model<f32>)>();
    crosses::<(MultiHead<f32>, Classifier<f32>, losskit::Outputs<f32>, losskit::Logits<f32>)>();
}

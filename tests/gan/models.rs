//! The losses and gradients of whole models, and what they refuse.

use crate::plain_network::{Design, Plain};
use crate::support::{Tolerance, finite_differences, reference::one_hot, uniform};
use losskit::View;
use losskit::adversarial::Relativistic;
use losskit::gan::{Auxiliary, Batch, Code, CycleGan, Game, Gan, Pool, Side};
use losskit::loss::SquaredError;
use losskit::model::{Backward, BoxError, Network, Optimizer, State};
use losskit::penalty::GradientPenalty;

pub(crate) type Model = Gan<f64, Plain<f64>, Plain<f64>>;
pub(crate) const SIDES: [Side; 2] = [Side::Generator, Side::Discriminator];

fn network(seed: u64, inputs: usize, ports: &[usize]) -> Plain<f64> {
    let outputs = ports.iter().sum();
    Plain::new(Design {
        sizes: vec![inputs, 3, outputs],
        ports: ports.to_vec(),
        leaky: false,
        l2: 0.01,
        optimizer: Optimizer::adam(0.01),
        parameters: uniform(seed, (inputs + 1) * 3 + 4 * outputs, -1.0, 1.0),
    })
}

/// Real data of width 2; then as inputs noise of width 2, a one-hot code of 3 and a continuous one.
pub(crate) struct Data(pub(crate) [Vec<f64>; 4]);

impl Data {
    pub(crate) fn new(seed: u64, rows: usize) -> Self {
        let draw = |stream, width| uniform(seed * 4 + stream, rows * width, -1.0, 1.0);
        Self([
            draw(0, 2),
            draw(1, 2),
            (0..rows).flat_map(|row| one_hot((row + seed as usize) % 3, 3)).collect(),
            draw(2, 1),
        ])
    }

    pub(crate) fn lend<R>(&self, run: impl FnOnce(Batch<'_, f64>) -> R) -> R {
        let [real, inputs @ ..] = [0, 1, 2, 3].map(|index| {
            let width = [2, 2, 3, 1][index];
            View::new(&self.0[index], &[self.0[index].len() / width, width]).unwrap()
        });
        run(Batch::new(real, &inputs))
    }

    pub(crate) fn terms(&self, game: &mut dyn Game<f64>, side: Side) -> Result<Vec<(String, f64)>, BoxError> {
        let mut terms = Vec::new();
        let total = self.lend(|batch| {
            game.gradient(side, batch, &mut |name, value| terms.push((name.to_owned(), value)))
        })?;
        let (last, parts) = terms.split_last().unwrap();
        assert_eq!(*last, (format!("{}/total", side.name()), total));
        assert_eq!(parts.iter().map(|(_, value)| value).sum::<f64>(), total);
        Ok(terms)
    }

    pub(crate) fn loss(&self, game: &mut dyn Game<f64>, side: Side) -> f64 {
        self.terms(game, side).unwrap().pop().unwrap().1
    }
}

/// Conditional on the continuous code.
pub(crate) fn bare(seed: u64) -> Model {
    Gan::new(network(seed, 6, &[2]), network(seed + 1, 3, &[1, 3, 1])).conditional(&[2])
}

/// With every term at once.
pub(crate) fn full(seed: u64) -> Model {
    bare(seed)
        .loss(Relativistic::new())
        .gradient_penalty(2.0, GradientPenalty::new().target(0.5))
        .acgan(Code::categorical(1, 1), 0.5, 1.5)
        .infogan(&[Code::categorical(1, 1), Code::continuous(2, 2)], 0.75)
        .auxiliary(Auxiliary::new("drift", 2, 0, SquaredError::new()).discriminator_real(0.25))
}

pub(crate) fn snapshot(game: &dyn Game<f64>) -> State {
    let mut state = State::new();
    game.save("", &mut state).unwrap();
    state
}

/// Compares the gradient of the network under `scope` with finite differences of its side's loss.
fn check_gradient<M: Game<f64>>(game: &mut M, side: Side, scope: &str, network: impl Fn(&M) -> &Plain<f64>) {
    let (data, mut state) = (Data::new(1, 4), snapshot(game));
    // Twice, since the second gradient must replace the first.
    for _ in 0..2 {
        game.restore("", &state).unwrap();
        data.loss(game, side);
    }
    let found = network(game).clone();
    let expected = finite_differences(&found.design.parameters, |point| {
        state.put(&format!("{scope}{}/parameters", side.name()), View::vector(point));
        game.restore("", &state).unwrap();
        data.loss(game, side)
    });
    Tolerance::mixed(1e-7).check_all(scope, &found.gradient, &expected);
}

fn of(side: Side, gan: &Model) -> &Plain<f64> {
    if side == Side::Generator { gan.generator() } else { gan.discriminator() }
}

#[test]
fn gradients_of_all_terms_together_are_finite_differences() {
    for side in SIDES {
        check_gradient(&mut full(1), side, "", |gan| of(side, gan));
        let mut pooled = full(1).pool(Pool::new(1, 1.0));
        Data::new(2, 4).loss(&mut pooled, Side::Discriminator);
        check_gradient(&mut pooled, side, "", |gan| of(side, gan));
        for (half, scope) in ["x2y/", "y2x/"].into_iter().enumerate() {
            let mut cycle = CycleGan::new(full(1), full(3)).reconstruction_loss(SquaredError::new());
            check_gradient(&mut cycle, side, scope, |cycle| of(side, &cycle.halves()[half]));
        }
    }
}

#[test]
fn every_term_is_reported_by_name() {
    let names = |game: &mut dyn Game<f64>, side: Side| {
        let terms = Data::new(1, 4).terms(game, side).unwrap();
        let names: Vec<_> = terms.into_iter().map(|(name, _)| name.replace(side.name(), "*")).collect();
        names.join(" ")
    };
    assert_eq!(
        names(&mut full(1), Side::Generator),
        "*/adversarial */classification */mutual_information/0 */mutual_information/1 */regularization */total"
    );
    assert_eq!(
        names(&mut full(1), Side::Discriminator),
        "*/adversarial */classification/real */classification/generated */mutual_information/0/generated \
         */mutual_information/1/generated */drift/real */gradient_penalty */regularization */total"
    );
    assert_eq!(
        names(&mut CycleGan::new(bare(1), bare(3)), Side::Generator),
        "x2y/*/adversarial y2x/*/adversarial */cycle_consistency x2y/*/regularization y2x/*/regularization */total"
    );
}

#[test]
fn a_step_of_one_side_leaves_the_other_alone() {
    for (side, other) in [(SIDES[0], SIDES[1]), (SIDES[1], SIDES[0])] {
        let (mut cycle, data) = (CycleGan::new(full(1), full(3)), Data::new(1, 4));
        data.loss(&mut cycle, other);
        let read = |cycle: &CycleGan<_, _, _>, side| {
            cycle
                .halves()
                .each_ref()
                .map(|half| (of(side, half).design.parameters.clone(), of(side, half).gradient.clone()))
        };
        let (own, others) = (read(&cycle, side), read(&cycle, other));
        data.loss(&mut cycle, side);
        cycle.update(side).unwrap();
        assert_eq!(read(&cycle, other), others);
        assert!(read(&cycle, side).iter().zip(own).all(|(after, before)| after.0 != before.0));
    }
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    let (class, penalty) = (Code::categorical(1, 1), GradientPenalty::new());
    let cycle = CycleGan::new(bare(1), bare(3)).cycle_weight(-1.0);
    let mistakes: [(Box<dyn Game<f64>>, &str); 13] = [
        (Box::new(bare(1).gradient_penalty(-1.0, penalty)), "gradient penalty weight: is -1"),
        (Box::new(bare(1).gradient_penalty(f64::NAN, penalty)), "gradient penalty weight: is NaN"),
        (Box::new(bare(1).acgan(class, -1.0, 1.0)), "classification: weight: is -1"),
        (Box::new(bare(1).acgan(class, 1.0, -2.0)), "classification: weight: is -2"),
        (Box::new(bare(1).infogan(&[class], -1.0)), "mutual_information/0: weight: is -1"),
        (Box::new(bare(1).infogan(&[], 1.0)), "mutual_information: has a weight but no code"),
        (Box::new(bare(1).acgan(Code::categorical(3, 1), 0.0, 1.0)), "classification: input: is 3"),
        (
            Box::new(bare(1).acgan(Code::categorical(1, 3), 0.0, 1.0)),
            "classification: discriminator: has no port 3",
        ),
        (Box::new(bare(1).acgan(Code::categorical(1, 2), 1.0, 1.0)), "labels: shape is [4, 3]"),
        (Box::new(bare(1).conditional(&[3])), "conditional: is 3"),
        (Box::new(bare(1).pool(Pool::new(2, 1.5))), "pool probability: is 1.5"),
        (Box::new(Gan::new(network(1, 6, &[3]), network(2, 2, &[1]))), "generated data: shape is [4, 3]"),
        (Box::new(cycle), "cycle weight: is -1"),
    ];
    for (mut game, expected) in mistakes {
        for side in SIDES {
            let before = snapshot(&*game);
            let error = Data::new(1, 4).terms(&mut *game, side).expect_err(expected).to_string();
            assert!(error.contains(expected), "{error}");
            assert_eq!(snapshot(&*game), before, "{error}");
        }
    }
    let no_inputs = Batch::new(View::vector(&[1.0]), &[]);
    let error = CycleGan::new(bare(1), bare(3)).gradient(Side::Generator, no_inputs, &mut |_, _| {});
    assert_eq!(error.unwrap_err().to_string(), "number of inputs: is 0, expected 1 to 32");
}

#[cfg(feature = "train")]
#[test]
fn flat_generators_train_on_images_as_on_rows() {
    let (x, y) = (uniform(1, 12, -1.0, 1.0), uniform(2, 18, -1.0, 1.0));
    let train = |x_shape: &[usize], y_shape: &[usize]| {
        let mlp = |inputs, outputs| losskit::model::Mlp::builder(inputs, &[outputs]).build().unwrap();
        let half = |from, to| {
            let gan = Gan::new(mlp(from, to), mlp(to, 1)).pool(Pool::new(1, 1.0));
            gan.gradient_penalty(1.0, GradientPenalty::new())
        };
        let (mut cycle, inputs) = (CycleGan::new(half(4, 6), half(6, 4)), [View::new(&x, x_shape)?]);
        let batch = Batch::new(View::new(&y, y_shape)?, &inputs);
        let step = |side| {
            let loss = cycle.gradient(side, batch, &mut |_, _| {})?;
            cycle.update(side).map(|()| loss)
        };
        [SIDES; 3].concat().into_iter().map(step).collect::<Result<Vec<f64>, BoxError>>()
    };
    assert_eq!(train(&[3, 1, 2, 2], &[3, 2, 3]).unwrap(), train(&[3, 4], &[3, 6]).unwrap());
    let error = train(&[3, 4], &[2, 3, 3]).unwrap_err().to_string();
    assert!(error.starts_with("generated data: shape is [3, 6]"), "{error}");
}

/// The identity, with only the methods that a network must have.
#[derive(Default)]
struct Minimal([Vec<f64>; 3]);

impl Network<f64> for Minimal {
    fn forward(&mut self, slot: usize, inputs: &[View<'_, f64>], _: bool) -> Result<(), BoxError> {
        self.0[slot].clear();
        self.0[slot].extend(inputs[0].as_slice());
        Ok(())
    }
    fn output(&self, slot: usize, _: usize) -> Result<View<'_, f64>, BoxError> {
        Ok(View::new(&self.0[slot], &[self.0[slot].len() / 2, 2])?)
    }
    fn backward(&mut self, _: usize, mut request: Backward<'_, f64>) -> Result<(), BoxError> {
        Ok(request.write_input(request.output(0).unwrap())?)
    }
    fn zero_gradient(&mut self) {}
    fn gradient_is_finite(&self) -> bool {
        true
    }
    fn update(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

#[test]
fn a_penalty_needs_the_mixed_derivative() {
    let mut gan =
        Gan::new(Minimal::default(), Minimal::default()).gradient_penalty(1.0, GradientPenalty::new());
    let error = Data::new(1, 4).terms(&mut gan, Side::Discriminator).unwrap_err();
    assert!(
        error.to_string().starts_with("discriminator/gradient_penalty: network: does not implement"),
        "{error}"
    );
    assert!(error.source().unwrap().is::<losskit::Error>());
}

#[test]
fn a_warm_step_does_not_allocate() {
    let half = || {
        Gan::new(Minimal::default(), Minimal::default())
            .infogan(&[Code::continuous(0, 1)], 1.0)
            .pool(Pool::new(2, 0.5))
    };
    let (mut cycle, data) = (CycleGan::new(half(), half()), Data::new(1, 4));
    let mut trainer = losskit::gan::Trainer::new(losskit::gan::Schedule::joint(2, 3));
    let mut random = losskit::model::Random::new(0);
    let mut step =
        || data.lend(|mut batch| trainer.step(&mut cycle, &mut batch, &mut random, &mut |_, _| {})).unwrap();
    assert_ne!(crate::allocations::count(&mut step), 0);
    assert_eq!(crate::allocations::count(&mut step), 0);
}

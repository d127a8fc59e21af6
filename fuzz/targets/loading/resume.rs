//! A sound file with any contents either resumes, or leaves model and file as they were.

use crate::Scratch;
use crate::checkpoint::Entry;
use arbitrary::Arbitrary;
use losskit::View;
use losskit::gan::{Batch, Game, Gan, Pool, Schedule, from_fn};
use losskit::model::{Activation, BoxError, Mlp, Optimizer, State};
use losskit::penalty::GradientPenalty;
use losskit::train::{Every, Loop, read_checkpoint, write_checkpoint};
use losskit_fuzz::input::Values;
use losskit_fuzz::numbers::narrow;
use std::path::Path;
use std::sync::OnceLock;

#[derive(Arbitrary, Debug)]
pub struct Case(Vec<(u8, Change)>);

#[derive(Arbitrary, Debug)]
pub enum Change {
    Refill(Values),
    Replace(Entry),
    Add(String, Entry),
}

/// Each change names an entry by its index.
pub fn changed(good: &State, changes: &[(u8, Change)]) -> State {
    let mut state = good.clone();
    for (index, change) in changes {
        let name = good.names().nth(usize::from(*index) % good.names().count()).unwrap();
        match (change, good.get::<f32>(name)) {
            (Change::Refill(values), Ok(old)) => {
                let values = narrow::<f32>(&values.fill::<f32>(old.as_slice().len(), 0.0, 1.0));
                state.put(name, View::new(&values, old.shape()).unwrap());
            }
            (Change::Refill(values), Err(_)) => {
                let ids = values.ids(good.integers(name).map_or(1, <[u64]>::len), 4);
                state.put_integers(name, &ids.iter().map(|&id| id as u64).collect::<Vec<_>>());
            }
            (Change::Replace(entry), _) => entry.put(name, &mut state),
            (Change::Add(suffix, entry), _) => entry.put(&format!("{name}{suffix}"), &mut state),
        }
    }
    state
}

type Model = Gan<f32, Mlp<f32>, Mlp<f32>>;

/// A GAN with every kind of state: Adam, momentum, dropout, a penalty's random numbers and a pool.
fn model() -> Model {
    let network = |optimizer| {
        let builder = Mlp::builder(1, &[1]).hidden(&[9]).activation(Activation::Tanh);
        builder.dropout(0.25).optimizer(optimizer).build().unwrap()
    };
    Gan::new(network(Optimizer::adam(0.1)), network(Optimizer::momentum(0.1, 0.5)))
        .gradient_penalty(0.5, GradientPenalty::new())
        .pool(Pool::new(2, 0.5))
}

fn train(model: &mut Model, path: &Path, last_step: u64) -> Result<(), BoxError> {
    let mut source = from_fn(|random, run| {
        let [real, noise] = [(); 2].map(|()| [(); 9].map(|()| [random.normal::<f32>()]));
        run(Batch::new(View::matrix(&real), &[View::matrix(&noise)]))
    });
    let training = Loop::new(last_step).checkpoints(path, Every::steps(100));
    training.run_gan(model, Schedule::joint(1, 1), &mut source, |_, _| Ok(())).map(drop)
}

fn contents(model: &Model) -> String {
    let mut state = State::new();
    model.save("", &mut state).unwrap();
    format!("{state:?}")
}

impl Case {
    pub fn check(&self) {
        static TRAINED: OnceLock<State> = OnceLock::new();
        let Scratch(path) = &Scratch::new();
        let good = TRAINED.get_or_init(|| {
            train(&mut model(), path, 3).unwrap();
            read_checkpoint(path).unwrap()
        });
        let state = changed(good, &self.0);
        write_checkpoint(path, &state).unwrap();

        // With no step to take, the loop only resumes.
        let (mut resumed, bytes) = (model(), std::fs::read(path).unwrap());
        let outcome = train(&mut resumed, path, 0);
        assert_eq!(std::fs::read(path).unwrap(), bytes);
        if let Err(error) = outcome {
            assert!(!self.0.is_empty(), "a good file is refused: {error}");
            assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
            return assert_eq!(contents(&resumed), contents(&model()));
        }
        // The step may diverge and say so, but must leave a file that still resumes.
        _ = train(&mut resumed, path, state.integer("step").unwrap().saturating_add(1));
        train(&mut model(), path, 0).unwrap();
    }
}

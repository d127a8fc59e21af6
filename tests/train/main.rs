//! The training loop and its files.
#![cfg(feature = "train")]

mod allocator;
mod checkpoint;
mod events;
#[cfg(target_os = "linux")]
mod interrupted;
mod memory;
mod run;
#[cfg(unix)]
mod sharing;
mod weights;

use losskit::gan::{Batch, Game, Gan, Pool, Schedule, from_fn};
use losskit::model::{Activation, BoxError, Mlp, Optimizer, State};
use losskit::penalty::GradientPenalty;
use losskit::train::{Loop, Progress};
use losskit::{Real, View};
use std::path::{Path, PathBuf};

/// An empty directory that only the test of this name uses.
fn directory(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("train").join(name);
    _ = std::fs::remove_dir_all(&path);
    std::fs::create_dir_all(&path).unwrap();
    path
}

type Model<T> = Gan<T, Mlp<T>, Mlp<T>>;

/// A GAN with every kind of state: Adam, momentum, dropout, a penalty's random numbers and a pool.
fn gan<T: Real>(seed: u64, hidden: usize) -> Model<T> {
    let network = |optimizer| {
        let builder = Mlp::builder(1, &[1]).hidden(&[hidden]).activation(Activation::Tanh);
        builder.dropout(T::from(0.25)).optimizer(optimizer).seed(seed).build().unwrap()
    };
    let (rate, half) = (T::from(0.0625), T::from(0.5));
    Gan::new(network(Optimizer::adam(rate)), network(Optimizer::momentum(rate, half)))
        .gradient_penalty(half, GradientPenalty::new())
        .pool(Pool::new(2, half))
        .seed(seed)
}

/// Trains on random batches with a decaying learning rate, then calls `hook`.
fn train<T: Real>(
    training: &Loop,
    gan: &mut Model<T>,
    mut hook: impl FnMut(&mut Progress) -> Result<(), BoxError>,
) -> Result<Progress, BoxError> {
    let mut source = from_fn(|random, run| {
        let [real, noise] = [(); 2].map(|()| [(); 3].map(|()| [random.normal::<T>()]));
        run(Batch::new(View::matrix(&real), &[View::matrix(&noise)]))
    });
    training.run_gan(gan, Schedule::joint(1, 2), &mut source, |gan, progress| {
        let rate = gan.generator().learning_rate() * T::from(0.5);
        gan.generator_mut().set_learning_rate(rate);
        hook(progress)
    })
}

fn state_of<T: Real>(gan: &Model<T>) -> State {
    let mut state = State::new();
    gan.save("model/", &mut state).unwrap();
    state
}

//! What the GAN examples share: networks, a training loop with a progress bar, and pictures.
#![allow(dead_code, reason = "each example uses a part")]

pub(crate) mod picture;

use indicatif::{ProgressBar, ProgressStyle};
use losskit::View;
use losskit::gan::{Game, Gan, Schedule, Source, Trainer};
use losskit::model::{Activation, BoxError, Mlp, Optimizer, Random};

pub(crate) type Result<T> = std::result::Result<T, BoxError>;
pub(crate) type Model = Gan<f32, Mlp<f32>, Mlp<f32>>;

/// The first argument, or 1.
pub(crate) fn seeded() -> Result<Random> {
    let parse =
        |text: String| text.parse().map_err(|_| format!("seed: is {text:?}, expected a whole number"));
    Ok(Random::new(std::env::args().nth(1).map_or(Ok(1), parse)?))
}

/// Two hidden layers of `width`, trained by Adam with the short memory that GANs prefer.
pub(crate) fn network(inputs: usize, width: usize, ports: &[usize], random: &mut Random) -> Result<Mlp<f32>> {
    let layers = Mlp::builder(inputs, ports).hidden(&[width, width]).activation(Activation::LeakyRelu(0.2));
    Ok(layers.optimizer(Optimizer::adam(1e-3).betas(0.5, 0.9)).seed(random.bits()).build()?)
}

pub(crate) fn set_learning_rate(gan: &mut Model, rate: f32) {
    gan.generator_mut().set_learning_rate(rate);
    gan.discriminator_mut().set_learning_rate(rate);
}

/// Runs `steps` global steps. Before each, `decay` gets the share of them that is left.
pub(crate) fn train<G: Game<f32>>(
    game: &mut G,
    mut source: impl Source<f32>,
    random: &mut Random,
    (schedule, steps): (Schedule, u64),
    decay: impl Fn(&mut G, f32),
) -> Result<()> {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} steps, {eta} left  {msg}")?;
    let (bar, mut trainer) = (ProgressBar::new(steps).with_style(style), Trainer::new(schedule));
    let (mut generator, mut discriminator) = (0.0, 0.0);
    for step in 0..steps {
        decay(game, 1.0 - step as f32 / steps as f32);
        trainer.step(game, &mut source, random, &mut |name, value| match name {
            "generator/total" => generator = value,
            "discriminator/total" => discriminator = value,
            _ => {}
        })?;
        if step % 50 == 0 {
            bar.set_message(format!("generator {generator:.3}, discriminator {discriminator:.3}"));
        }
        bar.inc(1);
    }
    bar.finish();
    Ok(())
}

/// `count` rows, each made by `row`.
pub(crate) fn rows<const N: usize>(count: usize, row: impl FnMut() -> [f32; N]) -> Vec<[f32; N]> {
    std::iter::repeat_with(row).take(count).collect()
}

pub(crate) fn noise<const N: usize>(count: usize, random: &mut Random) -> Vec<[f32; N]> {
    rows(count, || [(); N].map(|()| random.normal()))
}

pub(crate) fn one_hot<const N: usize>(class: usize) -> [f32; N] {
    std::array::from_fn(|index| f32::from(index == class))
}

/// The generator's output, row by row.
pub(crate) fn generate<const N: usize>(gan: &mut Model, inputs: &[View<'_, f32>]) -> Result<Vec<[f32; N]>> {
    Ok(gan.generate(inputs)?.as_slice().as_chunks().0.to_vec())
}

/// The point at this radius, so many whole turns from the first axis.
pub(crate) fn polar(radius: f32, turns: f32) -> [f32; 2] {
    let (sin, cos) = (turns * std::f32::consts::TAU).sin_cos();
    [radius * cos, radius * sin]
}

pub(crate) fn blurred(point: [f32; 2], sigma: f32, random: &mut Random) -> [f32; 2] {
    point.map(|x| x + sigma * random.normal::<f32>())
}

pub(crate) fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// The index of the nearest of `others`, and how far it is.
pub(crate) fn nearest(point: [f32; 2], others: &[[f32; 2]]) -> (usize, f32) {
    let distances = others.iter().map(|&other| distance(point, other)).enumerate();
    distances.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, f32::INFINITY))
}

/// Fails the run unless training `reached` its target.
pub(crate) fn require(reached: bool, target: &str) -> Result<()> {
    if reached { Ok(()) } else { Err(format!("training fell short of {target}").into()) }
}

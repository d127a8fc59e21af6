//! What one step does, for each kind of model.

use super::{Progress, Result};
use crate::gan::{Game, Loans, NonFinite, Schedule, Source, Trainer};
use crate::loss::{Loss, Outputs};
use crate::model::memory::{BATCH, reserve};
use crate::model::{Backward, Network, Random, State};
use crate::operand::{Grad, Labels, Real, View, Weights};
use std::vec::Vec;

/// The prefix of the model's entries in a checkpoint.
const MODEL: &str = "model/";

/// A model with its data.
pub(super) trait Task {
    type Model: ?Sized;

    fn model(&mut self) -> &mut Self::Model;
    /// Takes the step that `progress` is at, and records its terms there.
    fn step(&mut self, random: &mut Random, progress: &mut Progress) -> Result<()>;
    fn save(&self, state: &mut State) -> Result<()>;
    fn restore(&mut self, state: &State) -> Result<()>;
}

pub(super) struct Adversarial<'a, T, G: ?Sized> {
    pub(super) game: &'a mut G,
    pub(super) schedule: Schedule,
    pub(super) source: &'a mut dyn Source<T>,
}

impl<T: Real, G: Game<T> + ?Sized> Task for Adversarial<'_, T, G> {
    type Model = G;

    fn model(&mut self) -> &mut G {
        self.game
    }

    fn step(&mut self, random: &mut Random, progress: &mut Progress) -> Result<()> {
        let mut trainer = Trainer::new(self.schedule).starting_at(progress.step - 1);
        trainer.step(self.game, self.source, random, &mut |name, value| progress.record(name, value.into()))
    }

    fn save(&self, state: &mut State) -> Result<()> {
        self.game.save(MODEL, state)
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        self.game.restore(MODEL, state)
    }
}

/// One batch of supervised data.
///
/// ```
/// use losskit::{Labels, View, Weights, train::Examples};
/// let features = [View::matrix(&[[0.5, 1.0], [2.0, 0.0]])];
/// let batch = Examples::new(&features, Labels::classes(&[1, 0])).weights(Weights::per_example(&[1.0, 3.0]));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Examples<'a, T> {
    inputs: &'a [View<'a, T>],
    labels: Labels<'a, T>,
    weights: Weights<'a, T>,
}

impl<'a, T: Real> Examples<'a, T> {
    /// The network's inputs, and the labels of its port 0.
    pub const fn new(inputs: &'a [View<'a, T>], labels: Labels<'a, T>) -> Self {
        Self { inputs, labels, weights: Weights::ONE }
    }

    /// How much each example counts; 1 by default.
    #[must_use]
    pub const fn weights(self, weights: Weights<'a, T>) -> Self {
        Self { weights, ..self }
    }
}

pub(super) struct Supervised<'a, T, N: ?Sized, S> {
    pub(super) network: &'a mut N,
    pub(super) loss: &'a dyn Loss<T>,
    pub(super) source: S,
    /// The gradient of the logits.
    pub(super) upstream: Vec<T>,
}

impl<T, N, S> Task for Supervised<'_, T, N, S>
where
    T: Real,
    N: Network<T> + ?Sized,
    S: FnMut(u64, &mut Random, &mut dyn FnMut(Examples<'_, T>) -> Result<()>) -> Result<()>,
{
    type Model = N;

    fn model(&mut self) -> &mut N {
        self.network
    }

    fn step(&mut self, random: &mut Random, progress: &mut Progress) -> Result<()> {
        let Self { network, loss, source, upstream } = self;
        let mut loans = Loans::default();
        source(progress.step, random, &mut |examples| {
            loans.record(gradient(*network, *loss, examples, upstream, progress))
        })?;
        loans.check()?;
        network.update()
    }

    fn save(&self, state: &mut State) -> Result<()> {
        self.network.save(MODEL, state)
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        self.network.restore(MODEL, state)
    }
}

/// Replaces the network's gradient, and refuses one that must not be applied.
fn gradient<T: Real>(
    network: &mut (impl Network<T> + ?Sized),
    loss: &dyn Loss<T>,
    Examples { inputs, labels, weights }: Examples<'_, T>,
    upstream: &mut Vec<T>,
    progress: &mut Progress,
) -> Result<()> {
    let step = progress.step;
    let mut report = |name, value: T| {
        progress.record(name, value.into());
        if value.is_finite() { Ok(value) } else { Err(NonFinite::new(step, name)) }
    };
    network.zero_gradient();
    network.forward(0, inputs, true)?;
    let logits = network.output(0, 0)?;
    reserve(BATCH, upstream, logits.data.len())?;
    upstream.resize(logits.data.len(), T::ZERO);
    let outputs = Outputs::new().grad(Grad::overwrite(upstream));
    let mut total = report("loss", loss.compute(logits.into(), labels, weights, outputs)?.value())?;
    network.backward(0, Backward::new(&[Some(upstream)]))?;
    if let Some(value) = network.regularize()? {
        total = total + report("regularization", value)?;
    }
    report("total", total)?;
    if network.gradient_is_finite() { Ok(()) } else { Err(NonFinite::new(step, "gradient").into()) }
}

//! The terms that depend on the discriminator, and their way back through it.

use super::batch::{LIMIT, Views};
use super::term_sum::{TermSum, within};
use super::{Auxiliary, Batch, Result};
use crate::adversarial::{Adversarial, Scores, Wasserstein};
use crate::error::{Error, ErrorKind};
use crate::loss::Loss;
use crate::model::memory::{BATCH, filled, reserve};
use crate::model::{Backward, Network, Random};
use crate::operand::{Grad, Labels, Real, View, Weights, check_factors};
use crate::penalty::{GradientPenalty, interpolate};
use std::boxed::Box;
use std::vec::Vec;

// The discriminator's slots.
const REAL: usize = 0;
const GENERATED: usize = 1;
const BETWEEN: usize = 2;

pub(super) struct Objective<T> {
    pub(super) loss: Box<dyn Adversarial<T> + Send + Sync>,
    /// Whether `loss` is the user's choice; a CycleGAN has another default.
    pub(super) loss_is_chosen: bool,
    pub(super) penalty: GradientPenalty<T>,
    pub(super) penalty_weight: T,
    pub(super) fixed_alphas: Option<Vec<T>>,
    pub(super) auxiliaries: Vec<Auxiliary<T>>,
    /// Whether mutual information was asked for, but of no code.
    pub(super) lacks_codes: bool,
    /// Which inputs the discriminator reads after the data.
    pub(super) conditioning: Vec<usize>,
}

/// Buffers that are kept between steps, so that a warm step does not allocate.
#[derive(Default)]
pub(super) struct Scratch<T> {
    real: Ports<T>,
    generated: Ports<T>,
    /// The gradient of the generator's loss with respect to the generated data.
    pub(super) sample: Vec<T>,
    alphas: Vec<T>,
    between: Vec<T>,
    ones: Vec<T>,
    slopes: Vec<T>,
    direction: Vec<T>,
}

impl<T: Real> Objective<T> {
    pub(super) fn new() -> Self {
        Self {
            loss: Box::new(Wasserstein::new()),
            loss_is_chosen: false,
            penalty: GradientPenalty::new(),
            penalty_weight: T::ZERO,
            fixed_alphas: None,
            auxiliaries: Vec::new(),
            lacks_codes: false,
            conditioning: Vec::new(),
        }
    }

    pub(super) fn check(&self, batch: Batch<'_, T>) -> Result<()> {
        batch.check()?;
        check_factors("gradient penalty weight", &[self.penalty_weight])?;
        if self.lacks_codes {
            return Err(Error::new(
                ErrorKind::InvalidOption,
                "mutual_information",
                "has a weight but no code",
            )
            .into());
        }
        let refuse =
            |found, needs| Err(Error::integer(ErrorKind::InvalidOption, "conditional", found, needs).into());
        if let Some(&input) = self.conditioning.iter().find(|&&input| input >= batch.inputs.len()) {
            return refuse(input, "the index of one of the batch's inputs");
        }
        if self.conditioning.len() > LIMIT {
            return refuse(self.conditioning.len(), "at most 32 inputs");
        }
        self.auxiliaries.iter().try_for_each(|term| term.check(batch.inputs.len()))
    }

    /// Adds the generator's terms, and leaves their gradient in `scratch.sample`.
    pub(super) fn generator(
        &self,
        discriminator: &mut dyn Network<T>,
        batch: Batch<'_, T>,
        generated: View<'_, T>,
        scratch: &mut Scratch<T>,
        sum: &mut TermSum<'_, T>,
    ) -> Result<()> {
        let reads_real = self.loss.generator_reads_real();
        if reads_real {
            self.forward(discriminator, REAL, batch.real, batch.inputs)?;
        }
        self.forward(discriminator, GENERATED, generated, batch.inputs)?;
        let ports = scratch.generated.cleared();
        sum.add(&["adversarial"], || {
            let real = reads_real.then(|| discriminator.output(REAL, 0).map(Scores::new)).transpose()?;
            Ok(self.loss.generator(real, ports.scores(discriminator.output(GENERATED, 0)?)?)?.value())
        })?;
        for term in self.auxiliaries.iter().filter(|term| term.generator_weight != T::ZERO) {
            sum.add(&[&term.name], || {
                let output = discriminator.output(GENERATED, term.port)?;
                term.evaluate(output, batch.inputs, term.generator_weight, ports.grad(term.port, output)?)
            })?;
        }
        let sample = Grad::overwrite(filled(BATCH, &mut scratch.sample, generated.data.len(), T::ZERO)?);
        ports.backward(discriminator, GENERATED, Some(sample))
    }

    /// Adds the discriminator's terms and their gradient. `generated` holds the generated data and
    /// then the inputs that made it.
    pub(super) fn discriminator(
        &self,
        discriminator: &mut dyn Network<T>,
        batch: Batch<'_, T>,
        generated: &[View<'_, T>],
        random: &mut Random,
        scratch: &mut Scratch<T>,
        sum: &mut TermSum<'_, T>,
    ) -> Result<()> {
        self.forward(discriminator, REAL, batch.real, batch.inputs)?;
        self.forward(discriminator, GENERATED, generated[0], &generated[1..])?;
        let (on_real, on_generated) = (scratch.real.cleared(), scratch.generated.cleared());
        sum.add(&["adversarial"], || {
            let real = on_real.scores(discriminator.output(REAL, 0)?)?;
            let generated = on_generated.scores(discriminator.output(GENERATED, 0)?)?;
            Ok(self.loss.discriminator(real, generated)?.value())
        })?;
        for term in &self.auxiliaries {
            let sides = [
                ("real", REAL, batch.inputs, term.real_weight, &mut *on_real),
                ("generated", GENERATED, &generated[1..], term.generated_weight, &mut *on_generated),
            ];
            for (name, slot, inputs, weight, ports) in sides {
                if weight != T::ZERO {
                    sum.add(&[&term.name, name], || {
                        let output = discriminator.output(slot, term.port)?;
                        term.evaluate(output, inputs, weight, ports.grad(term.port, output)?)
                    })?;
                }
            }
        }
        on_real.backward(discriminator, REAL, None)?;
        on_generated.backward(discriminator, GENERATED, None)?;
        if self.penalty_weight == T::ZERO {
            return Ok(());
        }
        sum.add(&["gradient_penalty"], || {
            self.penalize(discriminator, batch.real, generated, random, scratch)
        })
    }

    /// A backward pass gives the slopes `g`, the penalty gives `v = ∂P/∂g`, and the network adds
    /// `∂⟨v, g⟩/∂θ`.
    fn penalize(
        &self,
        discriminator: &mut dyn Network<T>,
        real: View<'_, T>,
        generated: &[View<'_, T>],
        random: &mut Random,
        Scratch { alphas, between, ones, slopes, direction, .. }: &mut Scratch<T>,
    ) -> Result<T> {
        let alphas = match &self.fixed_alphas {
            Some(fixed) => fixed,
            None => {
                let rows = real.shape().first().copied().unwrap_or(0);
                filled(BATCH, alphas, rows, T::ZERO)?.fill_with(|| random.uniform());
                &*alphas
            }
        };
        let sized = |buffer| filled(BATCH, buffer, real.data.len(), T::ZERO);
        let (between, slopes, direction) = (sized(between)?, sized(slopes)?, sized(direction)?);
        interpolate(real, generated[0], alphas, between)?;
        self.forward(discriminator, BETWEEN, View { data: between, ..real }, &generated[1..])?;

        let ones = [Some(&*filled(BATCH, ones, discriminator.output(BETWEEN, 0)?.data.len(), T::ONE)?)];
        discriminator
            .backward(BETWEEN, Backward::new(&ones).input(Grad::overwrite(slopes)).parameters(false))?;
        let (slopes, grad) =
            (View { data: slopes, ..real }, Grad::overwrite(direction).scale(self.penalty_weight));
        let penalty = self.penalty.forward_backward(slopes, Labels::NONE, Weights::ONE, grad)?;
        discriminator.backward_input_gradient(BETWEEN, direction)?;
        Ok(self.penalty_weight * penalty.value())
    }

    /// Also looks for every port in use, so that a missing one fails the first update of either side.
    fn forward(
        &self,
        discriminator: &mut dyn Network<T>,
        slot: usize,
        data: View<'_, T>,
        inputs: &[View<'_, T>],
    ) -> Result<()> {
        let inputs = Views::new(data, self.conditioning.iter().map(|&input| inputs[input]));
        discriminator.forward(slot, &inputs, true).map_err(|error| within("discriminator", error))?;
        for term in self.auxiliaries.iter().filter(|term| term.is_used()) {
            discriminator
                .output(slot, term.port)
                .map_err(|error| within(&term.name, within("discriminator", error)))?;
        }
        Ok(())
    }
}

/// The gradient with respect to each port of one pass; empty where it is zero.
#[derive(Default)]
struct Ports<T>([Vec<T>; LIMIT]);

impl<T: Real> Ports<T> {
    fn cleared(&mut self) -> &mut Self {
        self.0.iter_mut().for_each(Vec::clear);
        self
    }

    fn grad(&mut self, port: usize, output: View<'_, T>) -> Result<Grad<'_, T>> {
        reserve(BATCH, &mut self.0[port], output.data.len())?;
        self.0[port].resize(output.data.len(), T::ZERO);
        Ok(Grad::accumulate(&mut self.0[port]))
    }

    fn scores<'a>(&'a mut self, output: View<'a, T>) -> Result<Scores<'a, T>> {
        Ok(Scores::new(output).grad(self.grad(0, output)?))
    }

    /// To the data if `input` is given, and otherwise to the parameters.
    fn backward(&self, network: &mut dyn Network<T>, slot: usize, input: Option<Grad<'_, T>>) -> Result<()> {
        let mut ports = self.0.each_ref().map(|port| (!port.is_empty()).then_some(port.as_slice()));
        ports[0] = Some(&self.0[0]);
        let request = Backward::new(&ports[..=ports.iter().rposition(Option::is_some).unwrap_or(0)]);
        let request = match input {
            Some(grad) => request.input(grad).parameters(false),
            None => request,
        };
        network.backward(slot, request).map_err(|error| within("discriminator", error))
    }
}

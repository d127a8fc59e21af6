//! A generator and a discriminator.

use super::batch::{Views, unflattened};
use super::objective::{Objective, Scratch};
use super::pool::Tensor;
use super::term_sum::{TermSum, within};
use super::{Auxiliary, Batch, Code, Game, Pool, Result, Side};
use crate::adversarial::Adversarial;
use crate::error::Error;
use crate::model::{Backward, Network, Random, State};
use crate::operand::{Real, View};
use crate::penalty::GradientPenalty;
use core::fmt;
use std::boxed::Box;
use std::format;
use std::string::String;
use std::vec::Vec;

/// The generator's slot for its pass over the batch.
const FRESH: usize = 0;

/// The generator's output for the batch.
pub(super) fn generated<'a, T: Real>(
    generator: &'a impl Network<T>,
    batch: Batch<'_, T>,
) -> Result<View<'a, T>> {
    Ok(unflattened(generator.output(FRESH, 0)?, batch.real))
}

/// Where the fresh batch goes in the pool, and the random state after the discriminator's loss.
pub(super) struct Drawn {
    place: usize,
    random: Random,
}

/// A generator, a discriminator and what each minimises: TF-GAN's `gan_model` and `gan_loss`.
///
/// Options are checked at each step. Weights are finite and not negative, and a term whose weight
/// is 0 is left out. The generator uses slot 0, and the discriminator slots 0 to 2.
///
/// ```
/// # #[cfg(feature = "train")] {
/// use losskit::gan::{Batch, Game, Gan, Side};
/// use losskit::{View, model::Mlp, penalty::GradientPenalty};
/// let generator = Mlp::<f32>::builder(1, &[2]).hidden(&[8]).build()?;
/// let critic = Mlp::builder(2, &[1]).hidden(&[8]).build()?;
/// let mut gan = Gan::new(generator, critic).gradient_penalty(10.0, GradientPenalty::new());
///
/// let noise = [View::matrix(&[[0.3], [-1.1]])];
/// let batch = Batch::new(View::matrix(&[[2.0, 0.0], [0.0, 2.0]]), &noise);
/// let mut names = Vec::new();
/// gan.gradient(Side::Discriminator, batch, &mut |name, _| names.push(name.to_owned()))?;
/// gan.update(Side::Discriminator)?;
/// assert_eq!(names, ["discriminator/adversarial", "discriminator/gradient_penalty", "discriminator/total"]);
/// assert_eq!(gan.generate(&noise)?.shape(), [2, 2]);
/// # }
/// # Ok::<(), losskit::model::BoxError>(())
/// ```
#[doc(alias = "gan_model", alias = "gan_loss")]
pub struct Gan<T, G, D> {
    pub(super) generator: G,
    discriminator: D,
    pub(super) objective: Objective<T>,
    pool: Pool<T>,
    random: Random,
    pub(super) scratch: Scratch<T>,
    name: String,
}

impl<T: Real, G: Network<T>, D: Network<T>> Gan<T, G, D> {
    /// With the Wasserstein loss, each network's own regularization, and no other term.
    pub fn new(generator: G, discriminator: D) -> Self {
        Self {
            generator,
            discriminator,
            objective: Objective::new(),
            pool: Pool::new(0, T::ZERO),
            random: Random::new(0),
            scratch: Scratch::default(),
            name: String::new(),
        }
    }

    /// The adversarial loss, on port 0 of the discriminator.
    #[must_use]
    pub fn loss(mut self, loss: impl Adversarial<T> + Send + Sync + 'static) -> Self {
        (self.objective.loss, self.objective.loss_is_chosen) = (Box::new(loss), true);
        self
    }

    /// Gives the discriminator these of the batch's inputs, by index, after the data.
    #[must_use]
    pub fn conditional(mut self, inputs: &[usize]) -> Self {
        self.objective.conditioning = inputs.to_vec();
        self
    }

    /// Adds `weight` times the penalty to the discriminator's loss, at random points between real
    /// and generated examples. Needs [`Network::backward_input_gradient`].
    #[must_use]
    pub fn gradient_penalty(mut self, weight: T, penalty: GradientPenalty<T>) -> Self {
        (self.objective.penalty_weight, self.objective.penalty) = (weight, penalty);
        self
    }

    /// Takes the penalty at `real + alpha · (generated - real)` with these alphas, one per example,
    /// instead of random ones.
    #[must_use]
    pub fn interpolate_at(mut self, alphas: &[T]) -> Self {
        self.objective.fixed_alphas = Some(alphas.to_vec());
        self
    }

    /// Makes this an ACGAN: adds the loss of predicting `labels`, as the term `classification`. The
    /// discriminator pays it on real and on generated data, so the labels describe both.
    #[doc(
        alias = "acgan_model",
        alias = "aux_cond_generator_weight",
        alias = "aux_cond_discriminator_weight"
    )]
    #[must_use]
    pub fn acgan(self, labels: Code, generator_weight: T, discriminator_weight: T) -> Self {
        let term = labels.term("classification").generator(generator_weight);
        self.auxiliary(
            term.discriminator_real(discriminator_weight).discriminator_generated(discriminator_weight),
        )
    }

    /// Makes this an InfoGAN: both sides pay `weight` times the mean, over the codes, of their
    /// negative log-likelihood on generated data. Code `i` is the term `mutual_information/i`.
    #[doc(alias = "infogan_model", alias = "mutual_information_penalty_weight")]
    #[must_use]
    pub fn infogan(mut self, codes: &[Code], weight: T) -> Self {
        self.objective.lacks_codes |= codes.is_empty() && weight != T::ZERO;
        let share = weight / T::from_count(codes.len() as u64);
        codes.iter().enumerate().fold(self, |gan, (index, code)| {
            let term = code.term(&format!("mutual_information/{index}"));
            gan.auxiliary(term.generator(share).discriminator_generated(share))
        })
    }

    /// Adds a term on another port of the discriminator.
    #[must_use]
    pub fn auxiliary(mut self, term: Auxiliary<T>) -> Self {
        self.objective.auxiliaries.push(term);
        self
    }

    /// Takes the generated data of every term of the discriminator through this pool.
    #[must_use]
    pub fn pool(self, pool: Pool<T>) -> Self {
        Self { pool, ..self }
    }

    /// Seeds the pool's choices and the penalty's points; 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { random: Random::new(seed), ..self }
    }

    /// The generator's output for these inputs, without dropout.
    ///
    /// # Errors
    /// If the inputs do not fit the generator.
    pub fn generate(&mut self, inputs: &[View<'_, T>]) -> Result<View<'_, T>> {
        self.generator.forward(FRESH, inputs, false)?;
        self.generator.output(FRESH, 0)
    }

    /// The generator.
    pub const fn generator(&self) -> &G {
        &self.generator
    }

    /// The generator, to change its learning rate, say.
    pub const fn generator_mut(&mut self) -> &mut G {
        &mut self.generator
    }

    /// The discriminator.
    pub const fn discriminator(&self) -> &D {
        &self.discriminator
    }

    /// The discriminator, to change it.
    pub const fn discriminator_mut(&mut self) -> &mut D {
        &mut self.discriminator
    }

    /// The generator and the discriminator.
    pub fn into_networks(self) -> (G, D) {
        (self.generator, self.discriminator)
    }

    /// Which inputs the discriminator's weights were trained on, and in which order.
    fn conditioning(&self) -> Vec<u64> {
        self.objective.conditioning.iter().map(|&input| input as u64).collect()
    }

    /// Checks the options, and runs the generator into [`FRESH`].
    fn start(&mut self, batch: Batch<'_, T>) -> Result<()> {
        self.objective.check(batch)?;
        self.pool.check()?;
        self.generator.forward(FRESH, batch.inputs, true).map_err(|error| within("generator", error))?;
        let (found, expected) = (generated(&self.generator, batch)?.shape, batch.real.shape);
        if found != expected {
            let needs = "that of the real data,";
            return Err(Error::shape("generated data", found.sizes(), needs, Some(expected.sizes())).into());
        }
        Ok(())
    }

    /// The generator's loss as far back as the generated data, where a CycleGAN adds to it.
    pub(super) fn judge_generator(&mut self, batch: Batch<'_, T>, sum: &mut TermSum<'_, T>) -> Result<()> {
        self.start(batch)?;
        let generated = generated(&self.generator, batch)?;
        self.objective.generator(&mut self.discriminator, batch, generated, &mut self.scratch, sum)
    }

    pub(super) fn finish_generator(&mut self, sum: &mut TermSum<'_, T>) -> Result<()> {
        let ports = [Some(self.scratch.sample.as_slice())];
        self.generator.backward(FRESH, Backward::new(&ports)).map_err(|error| within("generator", error))?;
        sum.add_regularization(&mut self.generator)
    }

    pub(super) fn judge_discriminator(
        &mut self,
        batch: Batch<'_, T>,
        sum: &mut TermSum<'_, T>,
    ) -> Result<Drawn> {
        self.start(batch)?;
        let Self { generator, discriminator, objective, pool, scratch, .. } = self;
        let fresh = Views::new(generated(generator, batch)?, batch.inputs.iter().copied());
        let mut random = self.random.clone();
        let (place, pooled) = pool.draw(&fresh, &mut random);
        let pooled =
            pooled.map(|tensors| Views::new(tensors[0].view(), tensors[1..].iter().map(Tensor::view)));

        discriminator.zero_gradient();
        let generated = pooled.as_deref().unwrap_or(&fresh);
        objective.discriminator(discriminator, batch, generated, &mut random, scratch, sum)?;
        sum.add_regularization(discriminator)?;
        Ok(Drawn { place, random })
    }

    /// Moves the pool and the random state on, if the whole `loss` of the side is good.
    pub(super) fn commit(&mut self, batch: Batch<'_, T>, drawn: Drawn, loss: T) -> Result<()> {
        if loss.is_finite() {
            let fresh = Views::new(generated(&self.generator, batch)?, batch.inputs.iter().copied());
            self.pool.store(drawn.place, &fresh)?;
            self.random = drawn.random;
        }
        Ok(())
    }
}

impl<T: Real, G: Network<T>, D: Network<T>> Game<T> for Gan<T, G, D> {
    fn gradient(&mut self, side: Side, batch: Batch<'_, T>, report: &mut dyn FnMut(&str, T)) -> Result<T> {
        let mut name = core::mem::take(&mut self.name);
        let total = TermSum::collect(&mut name, side, report, |sum| match side {
            Side::Generator => {
                self.judge_generator(batch, sum)?;
                self.generator.zero_gradient();
                self.finish_generator(sum)
            }
            Side::Discriminator => {
                let drawn = self.judge_discriminator(batch, sum)?;
                self.commit(batch, drawn, sum.total)
            }
        });
        self.name = name;
        total
    }

    fn gradient_is_finite(&self, side: Side) -> bool {
        match side {
            Side::Generator => self.generator.gradient_is_finite(),
            Side::Discriminator => self.discriminator.gradient_is_finite(),
        }
    }

    fn check_update(&self, side: Side) -> Result<()> {
        match side {
            Side::Generator => self.generator.check_update(),
            Side::Discriminator => self.discriminator.check_update(),
        }
        .map_err(|error| within(side.name(), error))
    }

    fn update(&mut self, side: Side) -> Result<()> {
        match side {
            Side::Generator => self.generator.update(),
            Side::Discriminator => self.discriminator.update(),
        }
        .map_err(|error| within(side.name(), error))
    }

    fn save(&self, prefix: &str, state: &mut State) -> Result<()> {
        self.generator.save(&format!("{prefix}generator/"), state)?;
        self.discriminator.save(&format!("{prefix}discriminator/"), state)?;
        self.pool.save(prefix, state);
        state.put_integers(&format!("{prefix}gan/random"), &[self.random.state()]);
        if !self.objective.conditioning.is_empty() {
            state.put_integers(&format!("{prefix}gan/conditional"), &self.conditioning());
        }
        state.check_allocated()
    }

    fn restore(&mut self, prefix: &str, state: &State) -> Result<()> {
        // Files of version 0.1.0 lack the entry, and a GAN that only generates needs no conditioning.
        let (name, own) = (format!("{prefix}gan/conditional"), self.conditioning());
        if state.contains(&name) && !own.is_empty() && state.integers(&name)? != own {
            return Err(format!("{name}: is {:?}, expected {own:?}", state.integers(&name)?).into());
        }
        self.generator.restore(&format!("{prefix}generator/"), state)?;
        self.discriminator.restore(&format!("{prefix}discriminator/"), state)?;
        self.random = Random::new(state.integer(&format!("{prefix}gan/random"))?);
        self.pool.restore(prefix, state)
    }
}

impl<T: Real, G, D> fmt::Debug for Gan<T, G, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Objective { penalty, penalty_weight, auxiliaries, conditioning, .. } = &self.objective;
        let mut fields = f.debug_struct("Gan");
        fields.field("conditional", conditioning).field("gradient_penalty", &(penalty_weight, penalty));
        fields.field("auxiliaries", auxiliaries).field("pooled", &self.pool.len()).finish_non_exhaustive()
    }
}

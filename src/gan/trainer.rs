//! Whose turn it is.

use super::{Batch, Game, Loans, Result, Side, Source};
use crate::model::Random;
use crate::operand::Real;
use core::fmt;
use std::borrow::ToOwned;
use std::format;
use std::string::String;

/// The updates that make one global step. The default is one of each, the generator's first.
///
/// ```
/// use losskit::gan::Schedule;
/// assert_eq!(Schedule::default(), Schedule::sequential(1, 1));
/// // Nothing is left to do jointly.
/// assert_eq!(Schedule::joint(0, 5), Schedule::sequential(0, 5));
/// ```
#[doc(alias = "GANTrainSteps")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    joint: u32,
    generator: u32,
    discriminator: u32,
}

impl Schedule {
    /// So many updates of the generator, then so many of the discriminator.
    #[doc(alias = "get_sequential_train_hooks")]
    pub const fn sequential(generator: u32, discriminator: u32) -> Self {
        Self { joint: 0, generator, discriminator }
    }

    /// As many joint updates as both counts allow, then the rest: 3 and 5 are 3 joint updates and 2
    /// of the discriminator. A joint update takes both gradients on one batch before it applies either.
    #[doc(alias = "get_joint_train_hooks")]
    pub const fn joint(generator: u32, discriminator: u32) -> Self {
        let joint = if generator < discriminator { generator } else { discriminator };
        Self { joint, generator: generator - joint, discriminator: discriminator - joint }
    }
}

impl Default for Schedule {
    fn default() -> Self {
        Self::sequential(1, 1)
    }
}

/// Runs a [`Schedule`] on any [`Game`], and counts the global steps.
///
/// ```
/// use losskit::gan::{Batch, Game, Schedule, Side, Trainer};
/// use losskit::View;
/// use losskit::model::{BoxError, Random};
///
/// /// Records the order of the updates.
/// struct Turns(String);
///
/// impl Game<f32> for Turns {
///     fn gradient(&mut self, _: Side, _: Batch<f32>, _: &mut dyn FnMut(&str, f32)) -> Result<f32, BoxError> {
///         Ok(0.0)
///     }
///     fn gradient_is_finite(&self, _: Side) -> bool { true }
///     fn update(&mut self, side: Side) -> Result<(), BoxError> { Ok(self.0.push_str(&side.name()[..1])) }
/// }
///
/// let (mut game, mut trainer) = (Turns(String::new()), Trainer::new(Schedule::joint(3, 5)));
/// let mut data = Batch::new(View::vector(&[0.0]), &[]);
/// trainer.step(&mut game, &mut data, &mut Random::new(0), &mut |_, _| {})?;
/// assert_eq!((game.0.as_str(), trainer.global_step()), ("gdgdgddd", 1));
/// # Ok::<(), BoxError>(())
/// ```
#[doc(alias = "gan_train")]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trainer {
    schedule: Schedule,
    global_step: u64,
}

impl Trainer {
    /// At global step 0.
    pub const fn new(schedule: Schedule) -> Self {
        Self { schedule, global_step: 0 }
    }

    /// As if so many steps were done.
    #[must_use]
    pub const fn starting_at(self, global_step: u64) -> Self {
        Self { global_step, ..self }
    }

    /// How many steps are done.
    pub const fn global_step(&self) -> u64 {
        self.global_step
    }

    /// Runs one global step. Each update takes a fresh batch, and gives its terms to `report`.
    ///
    /// # Errors
    /// [`NonFinite`] if a term or a gradient is NaN or infinite, or the error of the game or the
    /// source. That update then changes no parameter, and the step is not counted; the updates
    /// before it stand.
    pub fn step<T: Real>(
        &mut self,
        game: &mut (impl Game<T> + ?Sized),
        source: &mut (impl Source<T> + ?Sized),
        random: &mut Random,
        report: &mut dyn FnMut(&str, T),
    ) -> Result<()> {
        let (Schedule { joint, generator, discriminator }, step) =
            (self.schedule, self.global_step.saturating_add(1));
        let phases: [(u32, &[Side]); 3] = [
            (joint, &[Side::Generator, Side::Discriminator]),
            (generator, &[Side::Generator]),
            (discriminator, &[Side::Discriminator]),
        ];
        for sides in phases.into_iter().flat_map(|(count, sides)| (0..count).map(move |_| sides)) {
            let mut loans = Loans::default();
            source.next_batch(random, &mut |batch| {
                loans.record(
                    sides.iter().try_for_each(|&side| checked_gradient(game, side, batch, step, report)),
                )
            })?;
            loans.check()?;
            // The first update checks itself before it changes anything.
            sides.iter().skip(1).try_for_each(|&side| game.check_update(side))?;
            sides.iter().try_for_each(|&side| game.update(side))?;
        }
        self.global_step = step;
        Ok(())
    }
}

fn checked_gradient<T: Real>(
    game: &mut (impl Game<T> + ?Sized),
    side: Side,
    batch: Batch<'_, T>,
    step: u64,
    report: &mut dyn FnMut(&str, T),
) -> Result<()> {
    let mut culprit = None;
    let total = game.gradient(side, batch, &mut |name, value| {
        if !value.is_finite() && culprit.is_none() {
            culprit = Some(name.to_owned());
        }
        report(name, value);
    })?;
    let term = match culprit {
        Some(term) => term,
        None if !total.is_finite() => format!("{}/total", side.name()),
        None if !game.gradient_is_finite(side) => format!("{}/gradient", side.name()),
        None => return Ok(()),
    };
    Err(NonFinite { step, term }.into())
}

/// Training stopped because a term or a gradient was NaN or infinite.
///
/// ```
/// let error = losskit::gan::NonFinite::new(12, "generator/adversarial");
/// assert_eq!((error.step(), error.term()), (12, "generator/adversarial"));
/// assert_eq!(error.to_string(), "step 12: generator/adversarial is not finite");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NonFinite {
    step: u64,
    term: String,
}

impl NonFinite {
    /// For a loop of your own.
    pub fn new(step: u64, term: &str) -> Self {
        Self { step, term: term.to_owned() }
    }

    /// The step that failed, counting from 1.
    pub const fn step(&self) -> u64 {
        self.step
    }

    /// The first term that was not finite; if all were, the gradient, as in `generator/gradient`.
    pub fn term(&self) -> &str {
        &self.term
    }
}

impl fmt::Display for NonFinite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {}: {} is not finite", self.step, self.term)
    }
}

impl core::error::Error for NonFinite {}

//! What a trainer asks of a model.

use super::{Batch, Result};
use crate::model::State;
use crate::operand::Real;

/// One of the two players.
///
/// ```
/// assert_eq!(losskit::gan::Side::Generator.name(), "generator");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Makes data.
    Generator,
    /// Scores data.
    Discriminator,
}

impl Side {
    /// As it appears in the names of terms and of checkpoint entries.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Generator => "generator",
            Self::Discriminator => "discriminator",
        }
    }
}

/// Two sides, each with a loss, parameters and an optimizer of its own. [`Gan`](super::Gan) and
/// [`CycleGan`](super::CycleGan) are games, and [`Trainer`](super::Trainer) shows one written by
/// hand.
pub trait Game<T: Real> {
    /// Returns the loss of `side` and replaces its gradient. Touches neither the other side's
    /// gradient nor any parameter. Each term goes to `report` by name, with its weight applied, and
    /// last their sum, as `generator/total` or `discriminator/total`.
    ///
    /// # Errors
    /// If an option is wrong, the batch does not fit, or a network cannot supply a term.
    fn gradient(&mut self, side: Side, batch: Batch<'_, T>, report: &mut dyn FnMut(&str, T)) -> Result<T>;

    /// Whether the gradient of `side` is free of NaN and infinities.
    fn gradient_is_finite(&self, side: Side) -> bool;

    /// Refuses what [`update`](Self::update) would, and changes nothing. A joint update asks this of
    /// both sides first.
    ///
    /// # Errors
    /// As `update`. Unless implemented, never.
    fn check_update(&self, side: Side) -> Result<()> {
        let _ = side;
        Ok(())
    }

    /// Takes one optimizer step for `side` along its gradient.
    ///
    /// # Errors
    /// If a network's optimizer fails.
    fn update(&mut self, side: Side) -> Result<()>;

    /// Records all that later steps depend on, under names that start with `prefix`.
    ///
    /// # Errors
    /// If a network cannot be saved. Unless implemented, always.
    fn save(&self, prefix: &str, state: &mut State) -> Result<()> {
        let _ = (prefix, state);
        Err("game: does not implement save, which a checkpoint needs".into())
    }

    /// The reverse of [`save`](Self::save). Like [`Network::restore`](crate::model::Network::restore),
    /// it may fail half way.
    ///
    /// # Errors
    /// If an entry is missing or does not fit. Unless implemented, always.
    fn restore(&mut self, prefix: &str, state: &State) -> Result<()> {
        let _ = (prefix, state);
        Err("game: does not implement restore, which a checkpoint needs".into())
    }
}

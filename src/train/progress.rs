//! What a hook is told, and what it can answer.

use std::borrow::ToOwned;
use std::string::String;
use std::vec::Vec;

/// The step that has just ended, and its loss terms by name. A term that several updates of the
/// step reported is their mean.
///
/// ```
/// use losskit::model::{BoxError, Mlp};
/// use losskit::train::Progress;
///
/// fn hook(mlp: &mut Mlp<f32>, progress: &mut Progress) -> Result<(), BoxError> {
///     mlp.set_learning_rate(1.0 / (10 + progress.step()) as f32);
///     progress.record("learning_rate", mlp.learning_rate().into());
///     if progress.get("loss").is_some_and(|loss| loss < 1e-3) {
///         progress.stop();
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Progress {
    pub(super) step: u64,
    pub(super) stopped: bool,
    /// Kept from step to step, so that a name is allocated once.
    terms: Vec<Term>,
}

#[derive(Clone, Debug)]
struct Term {
    name: String,
    sum: f64,
    count: u32,
}

impl Progress {
    pub(super) const fn new(step: u64) -> Self {
        Self { step, stopped: false, terms: Vec::new() }
    }

    pub(super) fn advance(&mut self) {
        self.step += 1;
        self.terms.iter_mut().for_each(|term| (term.sum, term.count) = (0.0, 0));
    }

    /// The global step: how many have been taken, those before a resume included.
    pub const fn step(&self) -> u64 {
        self.step
    }

    /// One term, if this step reported it.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.terms().find_map(|(own, value)| (own == name).then_some(value))
    }

    /// Every term of this step, in the order in which they first appeared.
    pub fn terms(&self) -> impl Iterator<Item = (&str, f64)> {
        let reported = self.terms.iter().filter(|term| term.count > 0);
        reported.map(|term| (term.name.as_str(), term.sum / f64::from(term.count)))
    }

    /// Adds a scalar of your own to this step's terms, and so to its summaries if they are due.
    pub fn record(&mut self, name: &str, value: f64) {
        match self.terms.iter_mut().find(|term| term.name == name) {
            Some(term) => (term.sum, term.count) = (term.sum + value, term.count.saturating_add(1)),
            None => self.terms.push(Term { name: name.to_owned(), sum: value, count: 1 }),
        }
    }

    /// Makes this step the last. Its checkpoint and summaries are still written.
    pub const fn stop(&mut self) {
        self.stopped = true;
    }
}

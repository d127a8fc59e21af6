//! The parts of one call.

use super::part::{Element, Load, Part, PartMut, Save};
use crate::head::Evaluation;
use crate::metric::Tally;

pub(super) trait List {
    fn count(&self) -> usize;
    /// `None` past the end.
    fn with<R>(&self, index: usize, task: impl FnOnce(Part<'_>) -> R) -> Option<R>;
}

pub(super) trait ListMut: List {
    fn with_mut(&mut self, index: usize, task: impl FnOnce(PartMut<'_>));
}

impl List for [&dyn Save] {
    fn count(&self) -> usize {
        self.len()
    }

    fn with<R>(&self, index: usize, task: impl FnOnce(Part<'_>) -> R) -> Option<R> {
        self.get(index).map(|part| task(part.part()))
    }
}

impl List for [&mut dyn Load] {
    fn count(&self) -> usize {
        self.len()
    }

    fn with<R>(&self, index: usize, task: impl FnOnce(Part<'_>) -> R) -> Option<R> {
        self.get(index).map(|part| task(part.part()))
    }
}

impl ListMut for [&mut dyn Load] {
    fn with_mut(&mut self, index: usize, task: impl FnOnce(PartMut<'_>)) {
        if let Some(part) = self.get_mut(index) {
            task(part.part_mut());
        }
    }
}

/// A part whose type is known only at run time.
#[derive(Debug)]
pub enum Untyped<B, S> {
    /// The memory of whole numbers.
    Numbers(Element, B),
    /// The tallies of a head.
    State(S),
}

/// Parts that are described one at a time, which takes no stack for a list of them.
pub trait UntypedList {
    /// How many there are.
    fn count(&self) -> usize;
    /// `None` past the end.
    fn get(&self, index: usize) -> Option<Untyped<&[u8], &[Tally<f32>]>>;
    /// The same part, to fill.
    fn get_mut(&mut self, index: usize) -> Option<Untyped<&mut [u8], &mut [Tally<f32>]>>;
}

impl<L: UntypedList> List for L {
    fn count(&self) -> usize {
        UntypedList::count(self)
    }

    #[inline(always)]
    fn with<R>(&self, index: usize, task: impl FnOnce(Part<'_>) -> R) -> Option<R> {
        Some(match self.get(index)? {
            Untyped::Numbers(element, bytes) => task(Part::Numbers(element, bytes)),
            Untyped::State(tallies) => task(Part::Metric(&Evaluation::new(tallies))),
        })
    }
}

impl<L: UntypedList> ListMut for L {
    #[inline(always)]
    fn with_mut(&mut self, index: usize, task: impl FnOnce(PartMut<'_>)) {
        match self.get_mut(index) {
            Some(Untyped::Numbers(element, bytes)) => task(PartMut::Numbers(element, bytes)),
            Some(Untyped::State(tallies)) => task(PartMut::Metric(&mut Evaluation::new(tallies))),
            None => {}
        }
    }
}

//! Lists of labels, read as a matrix of zeros and ones.

use super::names::Names;
use crate::error::{Error, Result};
use crate::loss::Call;
use crate::operand::{Items, LabelLists, Real};

#[derive(Clone, Copy)]
pub(super) struct MultiHot<'a> {
    pub(super) lists: &'a LabelLists<'a>,
    /// The index of the first list.
    pub(super) first: usize,
    pub(super) names: &'a Names<'a>,
    pub(super) classes: usize,
}

impl MultiHot<'_> {
    /// The classes of one example.
    fn of(self, example: usize) -> impl Iterator<Item = Result<usize>> {
        self.lists.of(self.first + example).map(move |index| match self.lists.items {
            Items::Ids(ids) => ids
                .class(index, self.classes)
                .ok_or_else(|| Error::class(ids.get(index), example, self.classes)),
            Items::Names(labels) => self.names.id_at(labels, index),
        })
    }

    /// Refuses a list that names no class, unless its weight is zero.
    #[inline(never)]
    pub(super) fn check<T: Real>(self, call: &Call<'_, T>) -> Result<()> {
        let examples = call.examples().count();
        Error::check_length("label lists", call.labels.shape.count(), examples)?;
        call.example_weights()?
            .try_each_present(examples, |example, _| self.of(example).try_for_each(|class| class.map(drop)))
    }

    pub(super) fn fill<T: Real>(self, start: usize, out: &mut [T]) {
        out.fill(T::ZERO);
        let end = start + out.len();
        let first = start.checked_div(self.classes).unwrap_or(0);
        for example in (first..).take_while(|example| example * self.classes < end) {
            for class in self.of(example).flatten() {
                if let Some(slot) = out.get_mut((example * self.classes + class).wrapping_sub(start)) {
                    *slot = T::ONE;
                }
            }
        }
    }
}

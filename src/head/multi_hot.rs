//! Lists of labels, read as a matrix of zeros and ones.

use super::memo::Notes;
use super::names::Names;
use crate::error::{Error, InRange, Result};
use crate::operand::{Items, LabelLists, Real};
use core::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct MultiHot<'a> {
    pub(super) lists: &'a LabelLists<'a>,
    pub(super) names: &'a Names<'a>,
    pub(super) classes: usize,
}

impl MultiHot<'_> {
    /// Where the items of one example are.
    fn of(self, example: usize) -> Range<usize> {
        self.lists.of(example)
    }

    /// The examples that these elements of the matrix belong to.
    fn examples(self, elements: Range<usize>) -> impl Iterator<Item = usize> {
        let first = elements.start.checked_div(self.classes).unwrap_or(0);
        (first..).take_while(move |example| example * self.classes < elements.end)
    }

    /// The class of an item.
    #[inline(never)]
    fn class(self, index: usize) -> Option<usize> {
        match &self.lists.items {
            Items::Ids(ids) => ids.class(index, self.classes),
            Items::Names(labels) => self.names.id(labels.element(index)).ok(),
        }
    }

    /// Refuses an item of this example that names no class. Those `known` to be classes need no look.
    pub(super) fn check(self, example: usize, known: &dyn Fn(usize) -> bool) -> Result<()> {
        let Some(index) = self.of(example).find(|&index| !known(index) && self.class(index).is_none()) else {
            return Ok(());
        };
        match &self.lists.items {
            Items::Ids(ids) => Err(Error::class(ids.get(index), example, self.classes)),
            Items::Names(labels) => self.names.id_at(labels, index).map(drop),
        }
    }

    /// Fills `out` with the elements from `start` on, without a memo.
    pub(super) fn fill<T: Real>(self, start: usize, out: &mut [T]) {
        out.fill(T::ZERO);
        let end = start + out.len();
        for example in self.examples(start..end) {
            let (origin, mut items) = (example * self.classes, self.of(example));
            let wanted = start.saturating_sub(origin)..self.classes.min(end - origin);
            let mut set = |class: usize| {
                if let Some(slot) = out.get_mut((origin + class).wrapping_sub(start)) {
                    *slot = T::ONE;
                }
            };
            match (&self.lists.items, self.names) {
                // Only the names of the wanted classes are compared, and not the whole vocabulary.
                (Items::Names(labels), Names::Listed(vocabulary)) => {
                    let list = labels.part(items);
                    wanted
                        .filter(|&class| vocabulary.get(class).is_some_and(|name| list.contains(name)))
                        .for_each(set);
                }
                _ => {
                    items = self.lists.narrow(items, wanted);
                    items.filter_map(|index| self.class(index)).for_each(&mut set);
                }
            }
        }
    }

    /// The class of an item, without reading a borrowed vocabulary for each name.
    pub(super) fn noted_class(self, notes: &Notes, index: usize) -> Option<usize> {
        match &self.lists.items {
            Items::Ids(ids) => ids.class(index, self.classes),
            Items::Names(labels) => self.names.noted_id(notes, labels, index),
        }
    }

    /// As [`fill`](Self::fill), for a matrix of `len` elements, without reading a list for each block.
    pub(super) fn fill_from_notes<T: Real>(self, notes: &Notes, len: usize, start: usize, out: &mut [T]) {
        out.fill(T::ZERO);
        notes.set_ones(start, out, len, |elements| {
            self.examples(elements).flat_map(|example| {
                let classes = self.of(example).filter_map(|index| self.noted_class(notes, index));
                classes.map(move |class| example * self.classes + class)
            })
        });
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;
    use crate::head::{Head, MultiLabel};
    use crate::loss::SquaredError;
    use crate::metric::Tally;
    use crate::operand::{Ids, Labels, View, Weights};
    use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    use std::{vec, vec::Vec};

    /// How often `task` reads each id of one list, on average.
    fn reads_per_id(ids: &[usize], task: impl FnOnce(&LabelLists<'_>)) -> usize {
        let (reads, offsets) = (AtomicUsize::new(0), [0, ids.len()]);
        let counted = |start: usize, out: &mut [i64]| {
            reads.fetch_add(out.len(), Relaxed);
            out.iter_mut().zip(&ids[start..]).for_each(|(slot, &id)| *slot = id as i64);
        };
        let mut lists = LabelLists::ids(ids, &offsets).unwrap();
        lists.items = Items::Ids(Ids::computed(&counted));
        task(&lists);
        reads.into_inner() / ids.len()
    }

    #[test]
    #[cfg(hosted)]
    fn an_evaluation_reads_a_list_a_few_times_however_many_classes_there_are() {
        const CLASSES: usize = 20_000;
        let ids: Vec<usize> = (0..500).map(|index| index * 7919 % CLASSES).collect();
        let (head, logits) = (MultiLabel::new(CLASSES).class_metrics(&ids[..50]), vec![0.0_f32; CLASSES]);
        for head in [head, head.loss(&SquaredError::new())] {
            let reads = reads_per_id(&ids, |lists| {
                let state = &mut vec![Tally::ZERO; head.state_len()];
                head.evaluate(View::vector(&logits), Labels::lists(lists), Weights::ONE, state).unwrap();
            });
            // Once to check the list, and once to read it.
            assert_eq!(reads, 2);
        }
    }

    #[test]
    fn without_a_memo_an_ascending_list_is_bisected() {
        let (ids, mut row): (Vec<usize>, _) = ((0..1024).map(|index| index * 2).collect(), [9.0_f32; 2048]);
        let reads = reads_per_id(&ids, |lists| {
            let matrix = MultiHot { lists, names: &Names::None, classes: 2048 };
            row.chunks_mut(4).enumerate().for_each(|(block, out)| matrix.fill(4 * block, out));
        });
        assert_eq!(row[..], [1.0, 0.0].repeat(1024));
        assert!(reads <= 12, "{reads}");
    }
}

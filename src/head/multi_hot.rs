//! Lists of labels, read as a matrix of zeros and ones.

use super::memo::{Memo, Notes};
use super::names::Names;
use crate::error::{Error, Result};
use crate::loss::Call;
use crate::operand::{ComputedValues, Given, Items, LabelLists, Labels, Real, Source};
use core::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct MultiHot<'a> {
    pub(super) lists: &'a LabelLists<'a>,
    /// The index of the first list.
    pub(super) first: usize,
    pub(super) names: &'a Names<'a>,
    pub(super) classes: usize,
}

impl MultiHot<'_> {
    /// Where the items of one example are.
    fn of(self, example: usize) -> Range<usize> {
        self.lists.of(self.first + example)
    }

    /// The examples that these elements of the matrix belong to.
    fn examples(self, elements: Range<usize>) -> impl Iterator<Item = usize> {
        let first = elements.start.checked_div(self.classes).unwrap_or(0);
        (first..).take_while(move |example| example * self.classes < elements.end)
    }

    /// The class of an item of this example.
    fn class(self, example: usize, index: usize) -> Result<usize> {
        match self.lists.items {
            Items::Ids(ids) => ids
                .class(index, self.classes)
                .ok_or_else(|| Error::class(ids.get(index), example, self.classes)),
            Items::Names(labels) => self.names.id_at(labels, index),
        }
    }

    /// Refuses a list that names no class, unless its weight is zero. Items that are `known` to be
    /// classes need no look.
    #[inline(never)]
    pub(super) fn check<T: Real>(self, call: &Call<'_, T>, known: impl Fn(usize) -> bool) -> Result<()> {
        let examples = call.examples().count();
        Error::check_length("label lists", call.labels.shape.count(), examples)?;
        call.example_weights()?.try_each_present(examples, |example, _| {
            let mut doubtful = self.of(example).filter(|&index| !known(index));
            doubtful.try_for_each(|index| self.class(example, index).map(drop))
        })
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
            match (self.lists.items, self.names) {
                // Only the names of the wanted classes are compared, and not the whole vocabulary.
                (Items::Names(labels), Names::Listed(vocabulary)) => {
                    let list = labels.get(items).unwrap_or_default();
                    wanted
                        .filter(|&class| vocabulary.get(class).is_some_and(|name| list.contains(name)))
                        .for_each(set);
                }
                _ => {
                    items = self.lists.narrow(items, wanted);
                    items.filter_map(|index| self.class(example, index).ok()).for_each(&mut set);
                }
            }
        }
    }

    /// Checks the lists, and runs `task` on the call with their matrix for labels.
    #[inline(never)]
    pub(super) fn with_memo<T: Real, R>(
        self,
        call: &Call<'_, T>,
        task: impl FnOnce(&Call<'_, T>) -> Result<R>,
    ) -> Result<R> {
        let (memo, len) = (Memo::new(), call.logits.shape.count());
        // A chunk of a multi-head's batch looks up no names but its own.
        let own = self.of(0).start..self.of(call.examples().count().saturating_sub(1)).end;
        let class = |notes: &Notes, index: usize| match self.lists.items {
            Items::Ids(ids) => ids.class(index, self.classes),
            Items::Names(labels) => self.names.noted_id(notes, labels.get(own.clone())?, index - own.start),
        };
        memo.with(|notes| self.check(call, |index| class(notes, index).is_some()))?;
        let fill = |start: usize, out: &mut [T]| {
            out.fill(T::ZERO);
            memo.with(|notes| {
                notes.set_ones(start, out, len, |elements| {
                    self.examples(elements).flat_map(|example| {
                        let classes = self.of(example).filter_map(|index| class(notes, index));
                        classes.map(move |class| example * self.classes + class)
                    })
                });
            });
        };
        let values = ComputedValues(&fill);
        let labels = &Labels { given: Given::Values(Source::Computed(&values, 0)), shape: call.logits.shape };
        task(&Call { labels, ..*call })
    }
}

#[cfg(test)]
mod tests {
    extern crate std;

    use super::*;
    use crate::head::{Head, MultiLabel};
    use crate::loss::SquaredError;
    use crate::metric::Tally;
    use crate::operand::{ComputedIds, Ids, View, Weights};
    use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    use std::{vec, vec::Vec};

    /// How often `task` reads each id of one list, on average.
    fn reads_per_id(ids: &[usize], task: impl FnOnce(&LabelLists<'_>)) -> usize {
        let (reads, offsets) = (AtomicUsize::new(0), [0, ids.len()]);
        let id_at = |index: usize| {
            reads.fetch_add(1, Relaxed);
            ids[index] as i64
        };
        let (counted, mut lists) = (ComputedIds(&id_at), LabelLists::ids(ids, &offsets).unwrap());
        lists.items = Items::Ids(Ids::Computed(&counted, 0));
        task(&lists);
        reads.into_inner() / ids.len()
    }

    #[test]
    #[cfg(any(simd, feature = "std"))]
    fn an_evaluation_reads_a_list_a_few_times_however_many_classes_there_are() {
        const CLASSES: usize = 20_000;
        let ids: Vec<usize> = (0..500).map(|index| index * 7919 % CLASSES).collect();
        let (head, logits) = (MultiLabel::new(CLASSES).class_metrics(&ids[..50]), vec![0.0_f32; CLASSES]);
        for head in [head, head.loss(&SquaredError::new())] {
            let reads = reads_per_id(&ids, |lists| {
                let state = &mut vec![Tally::ZERO; head.state_len()];
                head.evaluate(View::vector(&logits), Labels::lists(lists), Weights::ONE, state).unwrap();
            });
            // The loss and the metrics each check the list, and then read it.
            assert_eq!(reads, 4);
        }
    }

    #[test]
    fn without_a_memo_an_ascending_list_is_bisected() {
        let (ids, mut row): (Vec<usize>, _) = ((0..1024).map(|index| index * 2).collect(), [9.0_f32; 2048]);
        let reads = reads_per_id(&ids, |lists| {
            let matrix = MultiHot { lists, first: 0, names: &Names::None, classes: 2048 };
            row.chunks_mut(4).enumerate().for_each(|(block, out)| matrix.fill(4 * block, out));
        });
        assert_eq!(row[..], [1.0, 0.0].repeat(1024));
        assert!(reads <= 12, "{reads}");
    }
}

//! Any number of labels per example.

use super::{ClassId, Ids};
use crate::error::{Error, ErrorKind, Result, impossible};
use core::ops::Range;

/// The classes that each example has, for [`Labels::lists`](crate::Labels::lists).
///
/// The lists are stored end to end, and example `i` has the items `offsets[i]..offsets[i + 1]`. A
/// list may be empty, and a class that it repeats counts once.
///
/// ```
/// use losskit::{Labels, Loss, View, Weights, head::{LabelLists, MultiLabel}};
/// let logits = View::matrix(&[[1.0, -2.0, 0.5], [0.0, 3.0, -1.0]]);
/// let loss = |labels| MultiLabel::new(3).forward(logits, labels, Weights::ONE);
/// let lists = LabelLists::ids(&[2, 0, 1], &[0, 2, 3])?;
/// let dense = View::matrix(&[[1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]);
/// assert_eq!(loss(Labels::lists(&lists))?, loss(Labels::dense(dense))?);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "SparseTensor", alias = "RaggedTensor")]
#[derive(Clone, Copy, Debug)]
pub struct LabelLists<'a> {
    pub(crate) items: Items<'a>,
    offsets: &'a [usize],
    /// Whether every list is of ids that never fall.
    ascending: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Items<'a> {
    Ids(Ids<'a>),
    Names(&'a [&'a str]),
}

impl<'a> LabelLists<'a> {
    /// Lists of class ids.
    ///
    /// # Errors
    /// Unless the offsets start at 0, never fall, and end at the number of ids.
    pub fn ids<I: ClassId>(ids: &'a [I], offsets: &'a [usize]) -> Result<Self> {
        check_offsets(offsets, ids.len())?;
        let mut lists =
            offsets.iter().zip(offsets.iter().skip(1)).filter_map(|(&start, &end)| ids.get(start..end));
        let ascending = lists.all(|list| list.is_sorted_by_key(|id| id.widen()));
        Ok(Self { items: Items::Ids(Ids::of(ids)), offsets, ascending })
    }

    /// Lists of names from the head's vocabulary.
    ///
    /// # Errors
    /// Unless the offsets start at 0, never fall, and end at the number of names.
    pub fn names(names: &'a [&'a str], offsets: &'a [usize]) -> Result<Self> {
        check_offsets(offsets, names.len()).map(|()| Self {
            items: Items::Names(names),
            offsets,
            ascending: false,
        })
    }

    pub(crate) const fn examples(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// Where the items of one example are.
    pub(crate) fn of(&self, example: usize) -> Range<usize> {
        match self.offsets.get(example..) {
            Some(&[start, end, ..]) => start..end,
            _ => impossible(0..0),
        }
    }

    /// A part of one list that has all its items of these classes. If it ascends, it has no others.
    pub(crate) fn narrow(&self, list: Range<usize>, classes: Range<usize>) -> Range<usize> {
        let (Items::Ids(ids), true) = (&self.items, self.ascending) else { return list };
        let first_from = |class: usize| {
            let Range { start: mut low, end: mut high } = list;
            while low < high {
                let middle = low + (high - low) / 2;
                (low, high) = if ids.get(middle) < class as i64 { (middle + 1, high) } else { (low, middle) };
            }
            low
        };
        first_from(classes.start)..first_from(classes.end)
    }
}

fn check_offsets(offsets: &[usize], items: usize) -> Result<()> {
    let problem = if offsets.first() != Some(&0) {
        "must start at 0"
    } else if offsets.iter().zip(offsets.iter().skip(1)).any(|(before, after)| before > after) {
        "must not fall"
    } else if offsets.last() != Some(&items) {
        "must end at the number of labels"
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Length, "offsets", problem))
}

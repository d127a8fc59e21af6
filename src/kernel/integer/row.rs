//! What the softmax family does with every row.

use super::element::Quantized;
use super::logarithm::Factored;
use super::table::ExpTable;
use crate::error::{Error, ErrorKind, Result};

/// Keeps the shifts and the logarithm of a row's sum within 32 bits.
const MAX_CLASSES: usize = 1 << 24;

#[inline(always)]
pub(super) fn check_classes(classes: usize) -> Result<()> {
    if (1..=MAX_CLASSES).contains(&classes) {
        return Ok(());
    }
    Err(Error::integer(ErrorKind::Shape, "classes", classes, "1 to 16777216"))
}

/// A row of logits, which is not empty, and the largest of them.
#[derive(Clone, Copy)]
pub(super) struct Row<'a, Q> {
    pub(super) logits: &'a [Q],
    max: i32,
}

impl<'a, Q: Quantized> Row<'a, Q> {
    #[inline(always)]
    pub(super) fn new(logits: &'a [Q]) -> Self {
        debug_assert!(!logits.is_empty());
        let mut max = Q::MIN;
        for &logit in logits {
            max = max.max(logit.into());
        }
        Self { logits, max }
    }

    /// How many steps `logit` lies below the largest.
    #[inline(always)]
    pub(super) fn distance(self, logit: Q) -> u32 {
        (self.max - logit.into()) as u32
    }

    /// The sum of the exponentials, in Q31.
    #[inline(always)]
    pub(super) fn sum(self, table: &ExpTable<Q>) -> u64 {
        // The largest logit's entry falls short of 1 by a unit for each of its factors.
        let mut sum = if Q::BITS == 8 { 1 } else { 3 };
        for &logit in self.logits {
            sum += u64::from(table.exponential(self.distance(logit)));
        }
        sum
    }

    #[inline(always)]
    pub(super) fn factored_sum(self, table: &ExpTable<Q>) -> Factored {
        Factored::new(self.sum(table))
    }
}

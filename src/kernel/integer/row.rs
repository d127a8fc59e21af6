//! What the softmax family does with every row.

use super::element::Quantized;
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

#[inline(always)]
pub(super) fn largest<Q: Quantized>(logits: &[Q]) -> i32 {
    let mut max = Q::MIN;
    for &logit in logits {
        max = max.max(logit.into());
    }
    max
}

/// How many steps `logit` lies below `max`.
#[inline(always)]
pub(super) fn distance<Q: Quantized>(logit: Q, max: i32) -> u32 {
    (max - logit.into()) as u32
}

/// The largest logit's exponential falls short of 1 by a unit for each of its factors.
#[inline(always)]
pub(super) fn shortfall<Q: Quantized>() -> u64 {
    if Q::BITS == 8 { 1 } else { 3 }
}

/// The sum of a row's exponentials, in Q31.
#[inline(always)]
pub(super) fn sum<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], max: i32) -> u64 {
    let mut sum = shortfall::<Q>();
    for &logit in logits {
        sum += u64::from(table.exponential(distance(logit, max)));
    }
    sum
}

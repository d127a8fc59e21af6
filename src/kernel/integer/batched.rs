//! The softmax of many 8-bit logits on a CPU with vectors. It gives the bits of the plain loops.
//!
//! Only the look-ups stay scalar. The other loops are written so that the compiler vectorizes them.

use super::element::Quantized;
use super::levels::{Divisor, checked_sum, coarse};
use super::row::distance;
use super::table::ExpTable;
use crate::error::InRange;
use crate::math::copy;
use crate::simd::vectorized;

/// From this many classes on, a row repays a table of its own levels.
const LONG: usize = 128;

/// The logits of shorter rows that are taken at once, and the most rows.
const BLOCK: usize = 512;
const ROWS: usize = 64;

/// The levels that are computed at once.
const STEP: usize = 16;

#[inline(never)]
pub(super) fn softmax<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], classes: usize, out: &mut [Q]) {
    debug_assert!(Q::BITS == 8 && classes > 0 && logits.len() == out.len());
    vectorized(
        logits.len(),
        #[inline(always)]
        || {
            if classes >= LONG {
                long_rows(table, logits, classes, out);
            } else {
                short_rows(table, logits, classes.max(1), out);
            }
        },
    );
}

#[inline(always)]
fn largest<Q: Quantized>(logits: &[Q]) -> i32 {
    logits.iter().fold(Q::wrap(Q::MIN), |max, &logit| max.max(logit)).into()
}

/// A level depends only on the logit's distance from the top, so all 256 are computed, and looked up.
#[inline(always)]
fn long_rows<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], classes: usize, out: &mut [Q]) {
    let (mut terms, mut levels) = ([0; 256], [Q::wrap(0); 256]);
    for (distance, term) in terms.iter_mut().enumerate() {
        *term = coarse(table.exponential(distance as u32));
    }
    for (logits, out) in logits.chunks_exact(classes).zip(out.chunks_exact_mut(classes)) {
        let max = largest(logits);
        let index = |logit: Q| distance(logit, max) as u8 as usize;
        let mut sum = 0_u32;
        for &logit in logits {
            sum = sum.wrapping_add(terms[index(logit)]);
        }
        let divisor = Divisor::new(checked_sum(table, logits, max, sum));
        for (distance, level) in levels.iter_mut().enumerate() {
            *level = Q::wrap(divisor.level(table.exponential(distance as u32)) as i32 + Q::MIN);
        }
        for (slot, &logit) in out.iter_mut().zip(logits) {
            *slot = levels[index(logit)];
        }
    }
}

/// A reciprocal is a long chain of products, so those of a block of rows are taken side by side.
#[inline(always)]
fn short_rows<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], classes: usize, out: &mut [Q]) {
    let (mut exponentials, mut levels) = ([0; BLOCK + STEP], [Q::wrap(0); BLOCK + STEP]);
    let (mut sums, mut divisors) = ([0; ROWS], [Divisor::default(); ROWS]);
    let len = ((BLOCK / classes).min(ROWS) * classes).max(1);
    for (logits, out) in logits.chunks(len).zip(out.chunks_mut(len)) {
        let rows = logits.len() / classes;
        for ((logits, kept), sum) in
            logits.chunks_exact(classes).zip(exponentials.chunks_exact_mut(classes)).zip(&mut sums)
        {
            let (max, mut total) = (largest(logits), 0);
            for (slot, &logit) in kept.iter_mut().zip(logits) {
                *slot = table.exponential(distance(logit, max));
                total += coarse(*slot);
            }
            *sum = total;
        }
        for (divisor, &sum) in divisors.iter_mut().zip(sums.part(0..rows)) {
            *divisor = Divisor::new(sum);
        }
        for (row, divisor) in divisors.part(0..rows).iter().enumerate() {
            // The last step of a row runs on into the next, which then overwrites that.
            let steps = row * classes..row * classes + classes.next_multiple_of(STEP);
            let from = exponentials.part(steps.clone()).as_chunks::<STEP>().0;
            for (to, from) in levels.part_mut(steps).as_chunks_mut::<STEP>().0.iter_mut().zip(from) {
                for (level, &exponential) in to.iter_mut().zip(from) {
                    *level = Q::wrap(divisor.level(exponential) as i32 + Q::MIN);
                }
            }
        }
        copy(levels.part(0..out.len()), out);
    }
}

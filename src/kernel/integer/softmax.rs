//! Softmax and log-softmax.

use super::batched;
use super::element::Quantized;
use super::fixed_point::product;
use super::levels::{Divisor, checked_sum, coarse};
use super::logarithm::Factored;
use super::row::{check_classes, distance, largest, sum};
use super::table::ExpTable;
use crate::error::{Error, ErrorKind, Result};

/// Turns quantized logits into quantized probabilities.
///
/// It writes the softmax of each row of `classes` logits, quantized as [`Quantized`] says.
///
/// For `i8` these are the bits of TFLite Micro's `SOFTMAX`, unless that overflows or its sum is off by
/// more than a step of the output. The result is within one step of the rounded exact value; for `i16`,
/// one more for every 16,384 classes.
///
/// # Errors
/// If the lengths differ or are no multiple of `classes`, or if that is not from 1 to 2²⁴.
///
/// ```
/// use losskit::kernel::integer::{ExpTable, softmax};
/// let mut out = [0_i8; 3];
/// softmax(&ExpTable::new(1.0 / 128.0, 0)?, &[127, -128, 0], 3, &mut out)?;
/// assert_eq!(out, [42, -105, -65]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline(always)]
pub fn softmax<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], classes: usize, out: &mut [Q]) -> Result<()> {
    check_batch(logits.len(), classes, out.len())?;
    if const { cfg!(simd) && Q::BITS == 8 } && logits.len() >= 128 {
        batched::softmax(table, logits, classes, out);
        return Ok(());
    }
    each_row(
        logits,
        classes,
        out,
        #[inline(always)]
        |logits, out| softmax_row(table, logits, out),
    );
    Ok(())
}

/// Turns quantized logits into quantized log-probabilities.
///
/// It writes the logarithm of the softmax of each row of `classes` logits, quantized as [`Quantized`] says.
///
/// It saturates near -16. Above that it is within one step of the rounded exact value; for `i16`, one
/// more for every 262,144 classes.
///
/// # Errors
/// As for [`softmax`].
///
/// ```
/// use losskit::kernel::integer::{ExpTable, log_softmax};
/// let mut out = [0_i8; 3];
/// log_softmax(&ExpTable::new(0.125, 0)?, &[8, 8, -128], 3, &mut out)?;
/// assert_eq!(out, [116, 116, -128]); // (116 - 127) / 16 is about ln(1/2)
/// # Ok::<(), losskit::Error>(())
/// ```
#[inline(always)]
pub fn log_softmax<Q: Quantized>(
    table: &ExpTable<Q>,
    logits: &[Q],
    classes: usize,
    out: &mut [Q],
) -> Result<()> {
    check_batch(logits.len(), classes, out.len())?;
    each_row(
        logits,
        classes,
        out,
        #[inline(always)]
        |logits, out| {
            let max = largest(logits);
            write_logarithms(table, logits, max, Factored::new(sum(table, logits, max)).logarithm(), out);
        },
    );
    Ok(())
}

#[inline(always)]
fn check_batch(len: usize, classes: usize, out_len: usize) -> Result<()> {
    check_classes(classes)?;
    // One row is the usual call, and spares a Cortex-M0 its slow division.
    if len != classes && !len.is_multiple_of(classes) {
        return Err(Error::integer(
            ErrorKind::Length,
            "logits",
            len,
            "a length that is a multiple of classes",
        ));
    }
    Error::check_length("out", out_len, len)
}

#[inline(always)]
fn each_row<Q>(mut logits: &[Q], classes: usize, mut out: &mut [Q], kernel: impl Fn(&[Q], &mut [Q])) {
    while let Some((row, later_rows)) = logits.split_at_checked(classes)
        && let Some((row_out, later_out)) = out.split_at_mut_checked(classes)
    {
        kernel(row, row_out);
        (logits, out) = (later_rows, later_out);
    }
}

#[inline(always)]
fn softmax_row<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], out: &mut [Q]) {
    let max = largest(logits);
    if Q::BITS == 16 {
        return write_probabilities(
            table,
            logits,
            max,
            Factored::new(sum(table, logits, max)).reciprocal(),
            out,
        );
    }
    let total = checked_sum(table, logits, max, coarse_sum(table, logits, max));
    write_levels(table, logits, max, &Divisor::new(total), out);
}

/// Wraps if the row has 8,192 classes or more.
#[inline(always)]
fn coarse_sum<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], max: i32) -> u32 {
    let mut sum = 0_u32;
    for &logit in logits {
        sum = sum.wrapping_add(coarse(table.exponential(distance(logit, max))));
    }
    sum
}

#[inline(always)]
fn write_levels<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], max: i32, divisor: &Divisor, out: &mut [Q]) {
    for (slot, &logit) in out.iter_mut().zip(logits) {
        *slot = Q::wrap(divisor.level(table.exponential(distance(logit, max))) as i32 + Q::MIN);
    }
}

/// `inverse` is that of the sum, in Q28.
#[inline(always)]
fn write_probabilities<Q: Quantized>(
    table: &ExpTable<Q>,
    logits: &[Q],
    max: i32,
    inverse: u32,
    out: &mut [Q],
) {
    for (slot, &logit) in out.iter_mut().zip(logits) {
        let probability = product(inverse, table.exponential(distance(logit, max)));
        *slot = Q::wrap(((((probability >> 12) + 1) >> 1) as i32).min(Q::MAX));
    }
}

/// `log_sum` is in Q16.
#[inline(always)]
fn write_logarithms<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], max: i32, log_sum: u32, out: &mut [Q]) {
    // The bits of Q16 that are below a step of the output, and the output's zero point.
    let (shift, zero_point) = if Q::BITS == 8 { (12, Q::MAX) } else { (5, 0) };
    for (slot, &logit) in out.iter_mut().zip(logits) {
        let steps = table.nats(distance(logit, max)).saturating_add(log_sum + (1 << (shift - 1))) >> shift;
        *slot = Q::wrap((zero_point - steps as i32).max(Q::MIN));
    }
}

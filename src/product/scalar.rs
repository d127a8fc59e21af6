//! Matrix products without vectors.
//!
//! A microcontroller pays for every count, bounds check and branch, and a build for size unrolls
//! nothing. So each loop does four multiply-adds in a turn, written out.

use super::matrix::{RUN, rows, rows_mut};
use crate::error::Assured;
use crate::math::Values;
use crate::operand::{Real, Sink};
use core::num::NonZeroUsize;

/// `Σᵢ factors[i · stride] · matrix[i]`, over rows as long as the result.
#[inline(always)]
pub(super) fn combine_rows<T: Real>(matrix: &[T], factors: Values<'_, T>, stride: usize, grad: Sink<'_, T>) {
    let Sink { out, scale, accumulate } = grad;
    let Some(width) = NonZeroUsize::new(out.len()) else { return };
    let mut column = 0;
    while column < width.get() {
        let is_block = width.get() - column >= 4;
        let (mut rest, mut index, mut banked) = (matrix, 0_usize, [T::ZERO; 4]);
        while !rest.is_empty() {
            let run = rest.split_off(..rest.len().min(width.get().saturating_mul(RUN))).assured();
            let [mut a, mut b, mut c, mut d] = [T::ZERO; 4];
            if is_block {
                for row in rows(run, width) {
                    let Some(&[p, q, r, s, ..]) = row.get(column..) else { break };
                    let factor = factors.get(index);
                    [a, b, c, d] = [a + p * factor, b + q * factor, c + r * factor, d + s * factor];
                    index = index.wrapping_add(stride);
                }
            } else {
                for row in rows(run, width) {
                    let Some(&value) = row.get(column) else { break };
                    a = a + value * factors.get(index);
                    index = index.wrapping_add(stride);
                }
            }
            banked = [banked[0] + a, banked[1] + b, banked[2] + c, banked[3] + d];
        }
        let end = column + if is_block { 4 } else { 1 };
        for (slot, &sum) in out.get_mut(column..end).assured().iter_mut().zip(&banked) {
            *slot = if accumulate { sum * scale + *slot } else { sum * scale };
        }
        column = end;
    }
}

/// The dot product of each row with `vector`.
#[inline(always)]
pub(super) fn dot_rows<T: Real>(matrix: &[T], vector: &[T], grad: Sink<'_, T>) {
    let Some(width) = NonZeroUsize::new(vector.len()) else { return };
    for (row, slot) in rows(matrix, width).zip(grad.out) {
        let ((mut blocks, row_tail), (mut factors, vector_tail)) = (row.as_chunks(), vector.as_chunks());
        let mut dot = T::ZERO;
        while !blocks.is_empty() {
            let len = blocks.len().min(RUN / 4);
            let mut sum = T::ZERO;
            let run = blocks.split_off(..len).assured().iter().zip(factors.split_off(..len).assured());
            for (&[a, b, c, d], &[p, q, r, s]) in run {
                sum = sum + ((a * p + b * q) + (c * r + d * s));
            }
            dot = dot + sum;
        }
        for (&value, &factor) in row_tail.iter().zip(vector_tail) {
            dot = dot + value * factor;
        }
        *slot = if grad.accumulate { dot * grad.scale + *slot } else { dot * grad.scale };
    }
}

/// `column[i] · row[j]`: the gradient from one example, where there is nothing to sum.
#[inline(never)]
pub(super) fn outer<T: Real>(column: &[T], row: &[T], Sink { out, scale, accumulate }: Sink<'_, T>) {
    let Some(width) = NonZeroUsize::new(row.len()) else { return };
    let (blocks, tail) = row.as_chunks();
    for (out, &factor) in rows_mut(out, width).zip(column) {
        let (factor, (slots, tail_slots)) = (factor * scale, out.as_chunks_mut());
        if accumulate {
            for (slots, &[p, q, r, s]) in slots.iter_mut().zip(blocks) {
                let [a, b, c, d] = *slots;
                *slots = [a + p * factor, b + q * factor, c + r * factor, d + s * factor];
            }
        } else {
            for (slots, &[p, q, r, s]) in slots.iter_mut().zip(blocks) {
                *slots = [p * factor, q * factor, r * factor, s * factor];
            }
        }
        for (slot, &value) in tail_slots.iter_mut().zip(tail) {
            *slot = if accumulate { *slot + value * factor } else { value * factor };
        }
    }
}

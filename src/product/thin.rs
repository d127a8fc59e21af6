//! Products that visit each value of their larger operand once or twice, and so pack nothing. Without
//! vectors, every product of plain slices is taken this way.

use super::matrix::{Plain, RUN, rows, rows_mut};
use super::scalar;
use crate::error::InRange;
use crate::math::{Values, sweep};
use crate::operand::{Real, Sink};
use crate::simd::{Engine, Step, dispatch};
use core::num::NonZeroUsize;

/// For packed operands, of which at most one is transposed.
#[inline(always)]
pub(super) fn multiply<T: Real>(left: Plain<'_, T>, right: Plain<'_, T>, out: Sink<'_, T>) {
    debug_assert!(!(left.is_transposed && right.is_transposed));
    let Sink { out, scale, accumulate } = out;
    let Some(columns) = NonZeroUsize::new(right.columns) else { return };
    if left.is_transposed {
        if cfg!(simd) && right.columns == 1 {
            // A single column has no lanes across it. Transposed, it is a single row.
            return combine_rows(left.values, Values::each(right.values), 1, Sink { out, scale, accumulate });
        }
        if left.columns == 1 && matches!(Engine::fitting::<T>(right.columns), Engine::Scalar) {
            return scalar::outer(left.values, right.values, Sink { out, scale, accumulate });
        }
        for (index, out) in rows_mut(out, columns).enumerate() {
            let column = Values::each(left.values).slice(index..left.values.len());
            combine_rows(right.values, column, left.stride, Sink { out, scale, accumulate });
        }
    } else if cfg!(simd) && right.columns == 1 {
        dot_rows(left.values, right.values, Sink { out, scale, accumulate });
    } else if let Some(inner) = NonZeroUsize::new(left.columns) {
        for (row, out) in rows(left.values, inner).zip(rows_mut(out, columns)) {
            if right.is_transposed && inner.get() > 1 {
                dot_rows(right.values, row, Sink { out, scale, accumulate });
            } else {
                combine_rows(right.values, Values::each(row), 1, Sink { out, scale, accumulate });
            }
        }
    }
}

/// The sum of each column of a matrix whose rows are as long as the result.
#[inline(always)]
pub(crate) fn sum_rows<T: Real>(matrix: &[T], out: Sink<'_, T>) {
    combine_rows(matrix, Values::ONE, 1, out);
}

/// `Σᵢ factors[i · stride] · matrix[i]`, over rows as long as the result.
#[inline(never)]
fn combine_rows<T: Real>(matrix: &[T], factors: Values<'_, T>, stride: usize, grad: Sink<'_, T>) {
    if const { !cfg!(simd) } {
        return scalar::combine_rows(matrix, factors, stride, grad);
    }
    // The loop walks down all its rows for each step of the result. A CPU fetches ahead along only a few.
    let (width, mut grad) = (grad.out.len(), grad);
    let rows = matrix.len().checked_div(width).unwrap_or(0);
    let band = if width > 64 && matrix.len() > 1 << 14 { (rows / RUN).max(8) } else { rows.max(1) };
    for first in (0..rows.max(1)).step_by(band) {
        let matrix = matrix.part(first * width..rows.min(first + band) * width);
        let stored = factors.stored().len();
        let (factors, out) = (factors.slice((first * stride).min(stored)..stored), grad.slice(0..width));
        dispatch!(T, width, combine_rows_lanes(matrix, factors, stride, out));
        grad.accumulate = true;
    }
}

#[inline(always)]
fn combine_rows_lanes<T: Real, V: Step<T>>(
    zero: V,
    matrix: &[T],
    factors: Values<'_, T>,
    stride: usize,
    Sink { out, scale, accumulate }: Sink<'_, T>,
) {
    if const { V::LANES == 1 } {
        return scalar::combine_rows(matrix, factors, stride, Sink { out, scale, accumulate });
    }
    let Some(width) = NonZeroUsize::new(out.len()) else { return };
    sweep(
        zero,
        width.get(),
        out,
        #[inline(always)]
        |at, old| {
            // Two sums take turns, so that neither waits for the other's addition.
            let (mut banked, mut sum, mut other) = (zero, zero, zero);
            for (index, row) in rows(matrix, width).enumerate() {
                let factor = zero.splat(factors.get(index.wrapping_mul(stride)));
                (sum, other) = (other, at.load(row).mul_add(factor, sum));
                if index % RUN == RUN - 1 {
                    (banked, sum, other) = (banked + (sum + other), zero, zero);
                }
            }
            (Sink::combine(accumulate, at, old, (banked + (sum + other)) * zero.splat(scale)), [])
        },
    );
}

/// The dot product of each row with `vector`.
#[inline(never)]
fn dot_rows<T: Real>(matrix: &[T], vector: &[T], grad: Sink<'_, T>) {
    dispatch!(T, vector.len(), dot_rows_lanes(matrix, vector, grad));
}

#[inline(always)]
fn dot_rows_lanes<T: Real, V: Step<T>>(zero: V, matrix: &[T], vector: &[T], grad: Sink<'_, T>) {
    if const { V::LANES == 1 } {
        return scalar::dot_rows(matrix, vector, grad);
    }
    let Some(width) = NonZeroUsize::new(vector.len()) else { return };
    for (row, slot) in rows(matrix, width).zip(grad.out) {
        let [dot] = sweep(
            zero,
            width.get(),
            None,
            #[inline(always)]
            |at, _| (zero, [at.load(row) * at.load(vector)]),
        );
        *slot = dot.value() * grad.scale + slot.only_if(grad.accumulate);
    }
}

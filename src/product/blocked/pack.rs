//! Copies a block of the right operand into *panels*. Each is as wide as a tile, with consecutive rows of `T`.

use super::tile::dispatch_tile;
use super::{Plain, Stored, runs};
use crate::error::{Assured, InRange, impossible};
use crate::math::{Buffer, copy};
use crate::operand::Real;
use crate::simd::{Step, Window, dispatch};
use core::ops::Range;

/// The rows or columns that are widened at once, and the most of each.
const STAGED: [usize; 2] = [16, 128];

/// Part of the right operand.
#[derive(Clone)]
pub(super) struct Block {
    pub(super) rows: Range<usize>,
    pub(super) columns: Range<usize>,
}

pub(super) struct Panels<'a, T> {
    pub(super) values: &'a mut [T],
    /// The columns of each.
    pub(super) width: usize,
}

/// What the last panel holds beyond the block's columns is of no account.
#[inline(never)]
pub(super) fn pack<T: Real>(right: &Stored<'_, T>, block: &Block, panels: &mut Panels<'_, T>) {
    match right.values.as_slice() {
        Some(values) => place(
            right.over(values),
            block,
            block,
            right.index(block.rows.start, block.columns.start),
            panels,
        ),
        None => widen(right, block, panels),
    }
}

/// A decoder is fast only on long runs, so it fills a buffer with a few, in the operand's own layout.
#[inline(never)]
fn widen<T: Real>(right: &Stored<'_, T>, block: &Block, panels: &mut Panels<'_, T>) {
    let (mut buffer, by_rows) = (Buffer::<T, { STAGED[0] * STAGED[1] }, 0>::new(), !right.is_transposed);
    let [height, width] = if by_rows { STAGED } else { [STAGED[1], STAGED[0]] };
    for columns in runs(block.columns.clone(), width) {
        for rows in runs(block.rows.clone(), height) {
            let (start, len) =
                (right.index(rows.start, columns.start), if by_rows { &columns } else { &rows }.len());
            let staged = buffer.take(rows.len() * columns.len());
            for (index, run) in runs(0..staged.len(), len).enumerate() {
                right.values.copy_to(start + index * right.stride, staged.part_mut(run));
            }
            let from = Plain { stride: len, ..right.over(&*staged) };
            place(from, &Block { rows, columns: columns.clone() }, block, 0, panels);
        }
    }
}

/// Copies a `part` of the block, whose first element is number `start` of `from`.
#[inline(never)]
fn place<T: Real>(from: Plain<'_, T>, part: &Block, block: &Block, start: usize, panels: &mut Panels<'_, T>) {
    let (width, rows, mut column) = (panels.width, part.rows.len(), part.columns.start - block.columns.start);
    let (mut done, above) = (0, part.rows.start - block.rows.start);
    while done < part.columns.len() {
        let within = column % width.max(1);
        let len = (width - within).min(part.columns.len() - done);
        let values = from
            .values
            .part(start + done * if from.is_transposed { from.stride } else { 1 }..from.values.len());
        let first = (column - within) * block.rows.len() + above * width;
        let out = panels.values.part_mut(first + within..first + rows * width);
        if from.is_transposed {
            dispatch!(
                T,
                rows.min(len),
                registers = 2,
                transpose((values, from.stride), rows, len, (out, width))
            );
        } else {
            debug_assert_eq!(within, 0);
            dispatch_tile!(T, from.columns, copy_rows(values, from.stride, len, out));
        }
        (done, column) = (done + len, column + len);
    }
}

/// A row of `len` values starts every `stride` elements of `values`.
#[inline(always)]
fn copy_rows<T: Real, V: Step<T>>(zero: V, values: &[T], stride: usize, len: usize, panel: &mut [T]) {
    for (row, out) in panel.chunks_exact_mut(V::LANES).enumerate() {
        let Some(values) = values.get(row * stride..) else { return impossible(()) };
        // Where there are values beyond the panel, a whole step is faster than stopping at its edge.
        match zero.load(values, Window::Step(0)) {
            Some(whole) => whole.store(out, Window::Step(0)).assured(),
            None => copy(values.part(0..len), out.part_mut(0..len)),
        }
    }
}

/// Turns columns into rows. Each slice comes with the distance between them. The last strip along each
/// side overlaps its neighbour.
#[inline(always)]
fn transpose<T: Real, V: Step<T>>(
    zero: V,
    (values, stride): (&[T], usize),
    rows: usize,
    columns: usize,
    (out, width): (&mut [T], usize),
) {
    for column in 0..columns.div_ceil(V::MIN_LEN) {
        let column = (column * V::MIN_LEN).min(columns - V::MIN_LEN);
        for row in 0..rows.div_ceil(V::STRIP) {
            let row = (row * V::STRIP).min(rows - V::STRIP);
            let (from, to) = (column * stride + row..values.len(), row * width + column..out.len());
            zero.rows_to_columns((values.part(from), stride), (out.part_mut(to), width));
        }
    }
}

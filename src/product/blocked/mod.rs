//! The blocked product.
//!
//! The plain way takes the dot product of each row and column, and so fetches both operands many times
//! from far away. This departs from it in three steps:
//!
//! 1. A [tile](tile) of the result is summed in registers, so a loaded value serves several sums.
//! 2. A [block](pack) of the right operand is packed into the first cache, where many rows of
//!    tiles use it. Packing also widens and transposes, so one loop serves every storage.
//! 3. The left operand is taken in slabs that stay in the second cache while the blocks pass. It is not
//!    packed, because there is no stack for that.

mod pack;
mod tile;

use super::matrix::{Plain, RUN, Stored};
use crate::error::InRange;
use crate::operand::{Real, Sink};
use core::ops::Range;
use pack::{Block, Panels, pack};
use tile::{Ahead, GROUP, ROWS, STRIP_DEPTH, Spare, Tiles, multiply_tiles, tile_width};

/// The most rows in a slab. Each slab packs the right operand again.
const SLAB_ROWS: usize = 48 * ROWS;

/// Half of the smallest second cache of today's x86 CPUs.
const SLAB_BYTES: usize = 256 << 10;

/// Three quarters of most first caches.
const PACKED_BYTES: usize = 24 << 10;

#[repr(align(64))]
struct Aligned<A>(A);

pub(super) fn multiply<T: Real>(left: &Plain<'_, T>, right: &Stored<'_, T>, out: Sink<'_, T>) {
    #[cfg(feature = "rayon")]
    if left.rows >= 8 * ROWS && out.out.len().saturating_mul(left.columns) >= 1 << 24 {
        return on_threads(left, right, out, rayon::current_num_threads());
    }
    on_this_thread(left, right, out);
}

/// Each thread takes some rows of the result, which changes no sum.
#[cfg(feature = "rayon")]
fn on_threads<T: Real>(left: &Plain<'_, T>, right: &Stored<'_, T>, out: Sink<'_, T>, threads: usize) {
    if threads < 2 || left.rows < 8 * ROWS {
        return on_this_thread(left, right, out);
    }
    let (Sink { out, scale, accumulate }, few) = (out, threads / 2);
    let middle = (left.rows / threads * few).max(1).next_multiple_of(ROWS);
    let (first, second) = out.split_at_mut(middle * right.columns);
    let part = |rows: Range<usize>, out: &mut [T], threads: usize| {
        let left = left.transposed().columns(rows).transposed();
        on_threads(&left, right, Sink { out, scale, accumulate }, threads);
    };
    crate::simd::join(|| part(0..middle, first, few), || part(middle..left.rows, second, threads - few));
}

fn on_this_thread<T: Real>(left: &Plain<'_, T>, right: &Stored<'_, T>, out: Sink<'_, T>) {
    #[inline(never)]
    fn with_buffer<T: Real, const N: usize>(left: &Plain<'_, T>, right: &Stored<'_, T>, out: Sink<'_, T>) {
        multiply_blocks(*left, *right, out, &mut Aligned([T::ZERO; N]).0);
    }
    if const { size_of::<T>() == 4 } {
        with_buffer::<T, { PACKED_BYTES / 4 }>(left, right, out);
    } else {
        with_buffer::<T, { PACKED_BYTES / 8 }>(left, right, out);
    }
}

/// `range` in pieces of `len`, and what is left.
#[inline(always)]
fn runs(mut range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    core::iter::from_fn(
        #[inline(always)]
        move || {
            let run = range.start..range.end.min(range.start + len);
            range.start = run.end;
            (!run.is_empty()).then_some(run)
        },
    )
}

/// The length of the fewest equal parts of `len` that are at most `limit`, as a multiple of `unit`.
#[inline(always)]
fn even_part(len: usize, limit: usize, unit: usize) -> usize {
    len.div_ceil(len.div_ceil(limit.max(1)).max(1)).div_ceil(unit) * unit
}

#[inline(always)]
fn multiply_blocks<T: Real>(left: Plain<'_, T>, right: Stored<'_, T>, out: Sink<'_, T>, packed: &mut [T]) {
    let tile = tile_width::<T>(right.columns);
    // A deep block spreads the cost of storing a tile over many terms. A wide one spreads the cost of
    // copying a strip of the left operand.
    let deepest = if left.is_transposed { STRIP_DEPTH } else { RUN };
    let depth = even_part(right.rows, deepest.min(packed.len() / tile.max(1)), GROUP).max(1);
    let width = (packed.len() / (depth * tile).max(1)).max(1) * tile;
    let slab_rows = even_part(left.rows, SLAB_ROWS, ROWS);
    let slab_depth = (SLAB_BYTES / (slab_rows * depth * size_of::<T>()).max(1)).max(1) * depth;
    let mut spare = Spare::new();
    for rows in runs(0..left.rows, slab_rows) {
        let mut blocks = blocks(right.rows, right.columns, slab_depth, depth, width).peekable();
        while let Some(block) = blocks.next() {
            pack(&right, &block, &mut Panels { values: packed, width: tile });
            let values = left.values.part(left.index(rows.start, block.rows.start)..left.values.len());
            let tiles = Tiles {
                left: Plain { values, start: 0, rows: rows.len(), columns: block.rows.len(), ..left },
                packed,
                columns: block.columns.len(),
                out: Sink {
                    out: out.out.part_mut(rows.start * right.columns + block.columns.start..out.out.len()),
                    scale: out.scale,
                    accumulate: out.accumulate || block.rows.start > 0,
                },
                out_stride: right.columns,
                ahead: blocks.peek().map_or(Ahead::NOTHING, |next| ahead(&right, next)),
            };
            multiply_tiles(tiles, &mut spare);
        }
    }
}

/// Within a slab the blocks go down before they go across, so that they add to one part of the result
/// while that is in the cache.
#[inline(always)]
fn blocks(
    rows: usize,
    columns: usize,
    slab_depth: usize,
    depth: usize,
    width: usize,
) -> impl Iterator<Item = Block> {
    let (mut slab, mut row, mut column) = (0, 0, 0);
    let clipped = |start: usize, len: usize, end: usize| -> Range<usize> { start..end.min(start + len) };
    core::iter::from_fn(move || {
        let block = Block { rows: clipped(row, depth, rows), columns: clipped(column, width, columns) };
        row += depth;
        if row >= rows.min(slab + slab_depth) {
            column += width;
            if column >= columns {
                (slab, column) = (slab + slab_depth, 0);
            }
            row = slab;
        }
        (!block.rows.is_empty()).then_some(block)
    })
}

/// The memory that holds this block.
#[inline(always)]
fn ahead<T: Real>(right: &Stored<'_, T>, block: &Block) -> Ahead {
    let Some((first, size)) = right.values.memory() else { return Ahead::NOTHING };
    let (rows, columns, stride) = (block.rows.len(), block.columns.len(), right.stride);
    let (runs, len) = if right.is_transposed { (columns, rows) } else { (rows, columns) };
    let start = first.wrapping_add(right.index(block.rows.start, block.columns.start) * size);
    Ahead { start, runs, bytes: len * size, stride: stride * size }
}

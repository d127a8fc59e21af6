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
//!
//! A caller with scratch memory can lend *room*. The blocks are then deeper and wider, and lie in the second
//! cache. That stores each tile less often, and is about a tenth faster.

mod pack;
mod tile;

use super::matrix::{Plain, RUN, Stored};
use crate::error::{Assured, InRange};
use crate::operand::{Real, Sink};
use core::ops::Range;
use pack::{Block, Panels, pack};
use tile::{Ahead, GROUP, ROWS, STRIP, Spare, Tiles, multiply_tiles, tile_width};

/// The sizes that suit where the blocks lie.
struct Blocking {
    /// The most columns of a transposed left operand that are copied at once.
    strip_depth: usize,
    /// The most rows in a slab. Each slab packs the right operand again.
    slab_rows: usize,
    slab_bytes: usize,
}

/// A slab is half of the smallest second cache of today's x86 CPUs.
const ON_STACK: Blocking = Blocking { strip_depth: 96, slab_rows: 48 * ROWS, slab_bytes: 256 << 10 };

/// A wide block makes several tiles of each row that it fetches, so the slab may lie further away.
const IN_ROOM: Blocking = Blocking { strip_depth: RUN, slab_rows: 171 * ROWS, slab_bytes: 1 << 20 };

/// Three quarters of most first caches.
const PACKED_BYTES: usize = 24 << 10;

/// The bytes of a block when no strip is copied. More would only crowd the second cache.
const WIDE_ENOUGH: usize = 192 << 10;

/// One panel of the widest tile and the greatest depth.
#[cfg(feature = "rayon")]
const PANEL_BYTES: usize = RUN * 256;

#[repr(align(64))]
struct Aligned<A>(A);

/// `room` is empty or [`room_len`](super::room_len) long.
pub(super) fn multiply<T: Real>(
    left: &Plain<'_, T>,
    right: &Stored<'_, T>,
    out: Sink<'_, T>,
    room: &mut [T],
) {
    let blocking = if room.is_empty() { &ON_STACK } else { &IN_ROOM };
    #[cfg(feature = "rayon")]
    if left.rows >= 8 * ROWS
        && out.out.len().saturating_mul(left.columns) >= 1 << 24
        && let threads @ 2.. = rayon::current_num_threads()
    {
        return on_threads(left, right, out, blocking, threads);
    }
    if room.is_empty() {
        return in_first_cache(left, right, out);
    }
    // The same number of elements is left, wherever the room starts.
    let (start, len) = (room.as_ptr().align_offset(64).min(16), room.len() - 16);
    multiply_blocks(left, right, out, blocking, room.part_mut(start..start + len));
}

/// Each thread takes some rows of the result, which changes no sum. Nor does a narrower block, so the pool's
/// threads need no room: one panel on their stack gives the same bits.
#[cfg(feature = "rayon")]
fn on_threads<T: Real>(
    left: &Plain<'_, T>,
    right: &Stored<'_, T>,
    out: Sink<'_, T>,
    blocking: &Blocking,
    threads: usize,
) {
    if threads < 2 || left.rows < 8 * ROWS {
        return match blocking.strip_depth {
            RUN => on_stack::<T, { PANEL_BYTES / 4 + RUN * STRIP }, { PANEL_BYTES / 8 + RUN * STRIP }>(
                left, right, out, blocking,
            ),
            _ => in_first_cache(left, right, out),
        };
    }
    let (Sink { out, scale, accumulate }, few) = (out, threads / 2);
    let middle = (left.rows / threads * few).max(1).next_multiple_of(ROWS);
    let (first, second) = out.split_at_mut(middle * right.columns);
    let part = |rows: Range<usize>, out: &mut [T], threads: usize| {
        let left = left.transposed().columns(rows).transposed();
        on_threads(&left, right, Sink { out, scale, accumulate }, blocking, threads);
    };
    crate::simd::join(|| part(0..middle, first, few), || part(middle..left.rows, second, threads - few));
}

#[inline(always)]
fn in_first_cache<T: Real>(left: &Plain<'_, T>, right: &Stored<'_, T>, out: Sink<'_, T>) {
    const STRIP_LEN: usize = ON_STACK.strip_depth * STRIP;
    on_stack::<T, { PACKED_BYTES / 4 + STRIP_LEN }, { PACKED_BYTES / 8 + STRIP_LEN }>(
        left, right, out, &ON_STACK,
    );
}

/// With a buffer of so many elements of `f32`, or of `f64`.
#[inline(always)]
fn on_stack<T: Real, const SINGLE: usize, const DOUBLE: usize>(
    left: &Plain<'_, T>,
    right: &Stored<'_, T>,
    out: Sink<'_, T>,
    blocking: &Blocking,
) {
    #[inline(never)]
    fn with_buffer<T: Real, const N: usize>(
        left: &Plain<'_, T>,
        right: &Stored<'_, T>,
        out: Sink<'_, T>,
        blocking: &Blocking,
    ) {
        multiply_blocks(left, right, out, blocking, &mut Aligned([T::ZERO; N]).0);
    }
    if const { size_of::<T>() == 4 } {
        with_buffer::<T, SINGLE>(left, right, out, blocking);
    } else {
        with_buffer::<T, DOUBLE>(left, right, out, blocking);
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

#[inline(never)]
fn multiply_blocks<T: Real>(
    &left: &Plain<'_, T>,
    &right: &Stored<'_, T>,
    out: Sink<'_, T>,
    blocking: &Blocking,
    buffer: &mut [T],
) {
    let (strip, packed) = buffer.split_at_mut_checked(blocking.strip_depth * STRIP).assured();
    let tile = tile_width::<T>(right.columns);
    // A deep block spreads the cost of storing a tile over many terms. A wide one spreads the cost of
    // copying a strip of the left operand.
    let deepest = if left.is_transposed { blocking.strip_depth } else { RUN };
    let depth = even_part(right.rows, deepest.min(packed.len() / tile.max(1)), GROUP).max(1);
    let most = if left.is_transposed { packed.len() } else { packed.len().min(WIDE_ENOUGH / size_of::<T>()) };
    let width = (most / (depth * tile).max(1)).max(1) * tile;
    let slab_rows = even_part(left.rows, blocking.slab_rows, ROWS);
    let slab_depth = (blocking.slab_bytes / (slab_rows * depth * size_of::<T>()).max(1)).max(1) * depth;
    let mut spare = Spare::new(strip.as_chunks_mut().0);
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

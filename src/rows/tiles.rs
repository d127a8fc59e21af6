//! Moves a block of rows between its tensor and *tiles*. A tile has one lane for each of its rows, and
//! one step for each class.

use crate::error::{InRange, impossible};
use crate::math::{Place, copy};
use crate::operand::{Geometry, Grad, Real, Source, precompiled};
use crate::simd::{Cache, Step, WIDEST, dispatch};
use core::ops::Range;

/// Tiles by which fetching runs ahead. The runs of interleaved rows are too far apart for the CPU to
/// fetch ahead by itself.
const LEAD: usize = 2;

/// Some classes of as many rows as the tiles hold.
pub(super) struct Block<'a> {
    pub(super) geometry: &'a Geometry,
    pub(super) rows: Range<usize>,
    /// All of them, if the rows follow each other.
    pub(super) classes: Range<usize>,
    /// The elements of each tile, which has room for at least one strip.
    pub(super) tile_len: usize,
}

impl Block<'_> {
    /// Cuts interleaved rows into runs of neighbours. Yields the index of each run's first element,
    /// and which rows of the block it has.
    #[inline(always)]
    fn runs(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let (geometry, mut row) = (self.geometry, self.rows.start);
        core::iter::from_fn(move || {
            let left = self.rows.end.checked_sub(row).filter(|&left| left > 0)?;
            let (offset, len) = (row - self.rows.start, left.min(geometry.step() - row % geometry.inner));
            let start = geometry.start(row) + self.classes.start * geometry.step();
            row += len;
            Some((start, offset..offset + len))
        })
    }

    /// The indices from `start`, the first element of a run, to the last of its last class.
    #[inline(always)]
    fn reach(&self, start: usize, rows: usize) -> Range<usize> {
        start..start + (self.classes.len() - 1) * self.geometry.step() + rows
    }

    /// Where the first class of one of the block's rows is in the tiles.
    #[inline(always)]
    fn slot(&self, row: usize, lanes: usize) -> usize {
        row / lanes * self.tile_len + row % lanes
    }
}

precompiled!(
    /// Lanes beyond the rows get any values. Rows that are not plain pass through `spare`, which holds a
    /// register of whole rows and a strip, or one class of all interleaved rows.
    pub(super) fn gather(block: &Block<'_>, source: &Source<'_, T>, tiles: &mut [T], spare: &mut [T]) = gather_any
);

precompiled!(
    /// The reverse of [`gather`].
    pub(super) fn scatter(block: &Block<'_>, tiles: &[T], out: &mut Grad<'_, T>, spare: &mut [T]) = scatter_any
);

fn gather_any<T: Real>(block: &Block<'_>, source: &Source<'_, T>, tiles: &mut [T], spare: &mut [T]) {
    if block.geometry.step() == 1 {
        return dispatch!(T, WIDEST, registers = 2, gather_rows(block, source, tiles, spare));
    }
    let (classes, step) = (block.classes.len(), block.geometry.step());
    let mut place = |values: &[T], rows: Range<usize>, classes: Range<usize>| {
        dispatch!(T, WIDEST, registers = 2, copy_run(block, values, rows, classes, tiles));
    };
    for (start, rows) in block.runs() {
        if let Some(values) = source.contiguous(block.reach(start, rows.len())) {
            place(values, rows, 0..classes);
            continue;
        }
        let values = spare.part_mut(0..rows.len());
        for class in 0..classes {
            source.copy_to(start + class * step, values);
            place(values, rows.clone(), class..class + 1);
        }
    }
}

fn scatter_any<T: Real>(block: &Block<'_>, tiles: &[T], out: &mut Grad<'_, T>, spare: &mut [T]) {
    if block.geometry.step() == 1 {
        return dispatch!(T, WIDEST, registers = 2, scatter_rows(block, tiles, out, spare));
    }
    let (classes, step, accumulate) = (block.classes.len(), block.geometry.step(), out.accumulate);
    let store = |out: &mut [T], rows: Range<usize>, classes: Range<usize>, accumulate: bool| {
        dispatch!(T, WIDEST, registers = 2, store_run(block, tiles, rows, classes, (out, accumulate)));
    };
    for (start, rows) in block.runs() {
        if let Some(out) = out.contiguous(block.reach(start, rows.len())) {
            store(out, rows, 0..classes, accumulate);
            continue;
        }
        let values = spare.part_mut(0..rows.len());
        for class in 0..classes {
            store(values, rows.clone(), class..class + 1, false);
            out.scatter(start + class * step, 1, values);
        }
    }
}

/// The first column of each strip. The last overlaps its neighbour, or else passes the end of the row.
#[inline(always)]
fn strips(classes: usize, strip: usize) -> impl Iterator<Item = usize> {
    (0..classes.div_ceil(strip)).map(move |index| (index * strip).min(classes.saturating_sub(strip)))
}

#[inline(always)]
fn gather_rows<T: Real, V: Step<T>>(
    zero: V,
    block: &Block<'_>,
    source: &Source<'_, T>,
    tiles: &mut [T],
    spare: &mut [T],
) {
    let (classes, mut done) = (block.classes.len(), 0);
    while const { V::LANES > 1 } && done < block.rows.len() {
        let (start, left) = ((block.rows.start + done) * classes, block.rows.len() - done);
        let grid = source.grid(start, classes, left).map(|(values, grid)| {
            // The strip of a shorter row reads on into what follows it.
            let fits = values.len() >= (grid.rows - 1) * grid.stride + V::STRIP;
            (values, grid.stride, if fits { grid.rows } else { grid.rows.saturating_sub(V::STRIP) })
        });
        let (values, stride, rows) = match grid {
            Some((values, stride, rows)) if rows >= V::MIN_LEN => (values, stride, rows - rows % V::MIN_LEN),
            _ => {
                let rows = left.min(if grid.is_some() { V::MIN_LEN } else { room::<T, V>(spare, classes) });
                source.copy_to(start, spare.part_mut(0..rows * classes));
                (&*spare, classes, rows)
            }
        };
        for row in (0..rows.div_ceil(V::MIN_LEN)).map(|register| register * V::MIN_LEN) {
            let from = values.part(row * stride..values.len());
            let to = tiles.part_mut(block.slot(done + row, V::LANES)..tiles.len());
            if stride == classes && zero.whole_rows_to_columns(from, classes, (to, V::LANES)).is_some() {
                continue;
            }
            for class in strips(classes, V::STRIP) {
                let (Some(from), Some(to)) = (from.get(class..), to.get_mut(class * V::LANES..)) else {
                    return impossible(());
                };
                zero.rows_to_columns((from, stride), (to, V::LANES));
            }
        }
        done += rows;
    }
}

#[inline(always)]
fn scatter_rows<T: Real, V: Step<T>>(
    zero: V,
    block: &Block<'_>,
    tiles: &[T],
    out: &mut Grad<'_, T>,
    spare: &mut [T],
) {
    let (classes, accumulate, mut done) = (block.classes.len(), out.accumulate, 0);
    while const { V::LANES > 1 } && done < block.rows.len() {
        let (start, left) = ((block.rows.start + done) * classes, block.rows.len() - done);
        // The strip of a shorter row spills into the next rows, which must be written after it.
        let grid = out
            .grid(start, classes, left)
            .filter(|(_, grid)| !accumulate && (classes >= V::STRIP || grid.stride == classes));
        let held_back = if classes < V::STRIP { V::STRIP } else { 0 };
        let (values, stride, rows, is_direct) = match grid {
            Some((values, grid)) if grid.rows >= V::MIN_LEN + held_back => {
                (values, grid.stride, (grid.rows - held_back) / V::MIN_LEN * V::MIN_LEN, true)
            }
            grid => {
                let rows = left.min(if grid.is_some() { V::MIN_LEN } else { room::<T, V>(spare, classes) });
                (&mut *spare, classes, rows, false)
            }
        };
        for row in (0..rows.div_ceil(V::MIN_LEN)).map(|register| register * V::MIN_LEN) {
            let from = tiles.part(block.slot(done + row, V::LANES)..tiles.len());
            let to = values.part_mut(row * stride..values.len());
            if stride == classes && zero.columns_to_whole_rows((from, V::LANES), classes, to).is_some() {
                continue;
            }
            for class in strips(classes, V::STRIP) {
                let (Some(from), Some(to)) = (from.get(class * V::LANES..), to.get_mut(class..)) else {
                    return impossible(());
                };
                zero.columns_to_rows((from, V::LANES), (to, stride));
            }
        }
        if !is_direct {
            out.scatter(start, 1, spare.part(0..rows * classes));
        }
        done += rows;
    }
}

/// The rows that fit in `spare`, in whole registers.
#[inline(always)]
fn room<T: Real, V: Step<T>>(spare: &[T], classes: usize) -> usize {
    let registers = spare.len().saturating_sub(V::STRIP).checked_div(classes * V::MIN_LEN).unwrap_or(0);
    debug_assert!(registers > 0);
    registers.max(1) * V::MIN_LEN
}

/// The parts of a run of rows that lie in one tile each.
#[inline(always)]
fn pieces(rows: Range<usize>, lanes: usize) -> impl Iterator<Item = Range<usize>> {
    (rows.start / lanes..rows.end.div_ceil(lanes))
        .map(move |tile| rows.start.max(tile * lanes)..rows.end.min((tile + 1) * lanes))
}

/// Copies these classes of a run of interleaved rows, from the start of `values`.
#[inline(always)]
fn copy_run<T: Real, V: Step<T>>(
    zero: V,
    block: &Block<'_>,
    values: &[T],
    rows: Range<usize>,
    classes: Range<usize>,
    tiles: &mut [T],
) {
    let step = block.geometry.step();
    for piece in pieces(rows.clone(), V::LANES) {
        let (mut from, len) = (piece.start - rows.start, piece.len());
        let mut to = block.slot(piece.start, V::LANES) + classes.start * V::LANES;
        if len == V::LANES {
            for slots in tiles.part_mut(to..to + classes.len() * len).chunks_exact_mut(V::LANES) {
                let Some(run) = values.get(from..from.wrapping_add(V::LANES)) else { return impossible(()) };
                zero.prefetch(run, LEAD * V::LANES, Cache::Second);
                slots.copy_from_slice(run);
                from += step;
            }
            continue;
        }
        for _ in classes.clone() {
            if len >= V::MIN_LEN {
                Place::new(zero, to, len).store(tiles, Place::new(zero, from, len).load(values));
            } else {
                copy(values.part(from..from + len), tiles.part_mut(to..to + len));
            }
            (from, to) = (from + step, to + V::LANES);
        }
    }
}

/// The reverse of [`copy_run`].
#[inline(always)]
fn store_run<T: Real, V: Step<T>>(
    zero: V,
    block: &Block<'_>,
    tiles: &[T],
    rows: Range<usize>,
    classes: Range<usize>,
    (out, accumulate): (&mut [T], bool),
) {
    let step = block.geometry.step();
    for piece in pieces(rows.clone(), V::LANES) {
        let (mut to, len) = (piece.start - rows.start, piece.len());
        let mut from = block.slot(piece.start, V::LANES) + classes.start * V::LANES;
        if len == V::LANES && !accumulate {
            for slots in tiles.part(from..from + classes.len() * len).chunks_exact(V::LANES) {
                let Some(run) = out.get_mut(to..to.wrapping_add(V::LANES)) else { return impossible(()) };
                zero.prefetch(run, LEAD * V::LANES, Cache::Second);
                run.copy_from_slice(slots);
                to += step;
            }
            continue;
        }
        for _ in classes.clone() {
            if len >= V::MIN_LEN {
                let (place, value) = (Place::new(zero, to, len), Place::new(zero, from, len).load(tiles));
                place.store(out, if accumulate { value + place.load(out) } else { value });
            } else {
                for (slot, &value) in out.part_mut(to..to + len).iter_mut().zip(tiles.part(from..from + len))
                {
                    *slot = if accumulate { value + *slot } else { value };
                }
            }
            (from, to) = (from + V::LANES, to + step);
        }
    }
}

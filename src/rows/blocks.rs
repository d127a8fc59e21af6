//! Takes the rows of a call through the tiles of `by_lane`, a block at a time. None of
//! this depends on the formula or the backend.

use super::batch::{Batch, Work};
use super::page::{Page, with_stack};
use super::tiles::{Block, gather, scatter};
use crate::error::InRange;
use crate::math::{BLOCK, Buffer, Values, copy};
use crate::operand::{Geometry, Real, precompiled};
use crate::simd::{Step, WIDEST, dispatch, vectorized};
use core::ops::Range;

const TILE_BYTES: usize = 8 << 10;

/// The lanes of a tile, and the classes of a strip.
#[inline]
fn layout<T: Real>() -> (usize, usize) {
    #[inline(always)]
    fn of<T: Real, V: Step<T>>(_: V, _: T) -> (usize, usize) {
        (V::LANES, V::STRIP)
    }
    dispatch!(T, WIDEST, registers = 2, of(T::ZERO))
}

/// The most classes that a tile holds. Rows that follow each other can also have the room of absent targets.
#[inline]
pub(super) fn tile_classes<T: Real>(geometry: &Geometry, has_targets: bool) -> usize {
    let bytes = if has_targets || geometry.step() > 1 { TILE_BYTES } else { 2 * TILE_BYTES };
    (bytes / size_of::<T>()) >> layout::<T>().0.trailing_zeros()
}

/// Where an operand's next block lies. Its loads would wait on memory, so the passes over this block
/// start fetching it.
#[derive(Clone, Copy)]
pub(super) struct Ahead<T> {
    pub(super) address: *const T,
    /// The distance from one tile to the next, and from one step to the next.
    pub(super) strides: [usize; 2],
}

pub(super) struct Blocks<'a, 'w, 'g, T: Real> {
    batch: &'a Batch<'a, T>,
    work: &'a mut Work<'w, 'g, T>,
    lanes: usize,
    spare: &'a mut [T],
    pub(super) rows: Range<usize>,
    pub(super) classes: usize,
    /// If these are not all, a block is one tile. Each pass then fetches anew, and none keeps anything.
    pub(super) tile_classes: usize,
    pub(super) tile_len: usize,
    pub(super) logits: &'a mut [T],
    pub(super) targets: &'a mut [T],
    /// Each row's own class, which is negative if its id is out of range; and then its result.
    pub(super) own: &'a mut [T],
    pub(super) weights: &'a mut [T],
    pub(super) scale: T,
    pub(super) wants_output: bool,
    pub(super) ahead: [Ahead<T>; 2],
}

/// Computes the results of a block, and its outputs in the place of the logits.
type Evaluate<'e, T> = &'e dyn Fn(&mut Blocks<'_, '_, '_, T>);

precompiled!(
    pub(super) fn each_block(batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>, evaluate: Evaluate<'_, T>) = each
);

fn each<T: Real>(batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>, evaluate: Evaluate<'_, T>) {
    let ((lanes, strip), classes, is_interleaved) =
        (layout::<T>(), batch.geometry.classes, batch.geometry.step() > 1);
    let (most, lane_bits) = (TILE_BYTES / size_of::<T>(), lanes.trailing_zeros());
    let tile_classes = classes.min(tile_classes::<T>(&batch.geometry, batch.targets.is_some()));
    let tile_len = tile_classes.max(strip) * lanes;
    // Interleaved rows are read in runs, which should be long. Others only need to hide a call.
    let block_len = if is_interleaved { most } else { most / 2 };
    let rows_wanted = work.rows.len().min(BLOCK * 4 / size_of::<T>());
    let tiles =
        block_len.checked_div(tile_len).unwrap_or(0).min((rows_wanted + lanes - 1) >> lane_bits).max(1);
    let (rows, len) = (tiles * lanes, tiles * tile_len);
    let targets_len = if batch.targets.is_some() { len } else { 0 };
    let is_plain = batch.logits.as_slice().is_some()
        && work.out.as_ref().is_none_or(|out| out.is_plain() && !out.accumulate);
    let spare_len = match (is_interleaved, is_plain) {
        (true, _) => rows,
        (false, true) => classes * lanes / 2 + strip,
        (false, false) => (classes * lanes / 2).max(len.min(most / 2)) + strip,
    };
    with_stack(len + targets_len + 2 * rows + spare_len, &mut |room| {
        let (mut page, Range { start, end }) = (Page(room), work.rows.clone());
        let here = Ahead { address: page.0.as_ptr(), strides: [0; 2] };
        let blocks = &mut Blocks {
            batch,
            lanes,
            rows: start..start,
            classes,
            tile_classes,
            tile_len,
            logits: page.cut(len),
            targets: page.cut(targets_len),
            own: page.cut(rows),
            weights: page.cut(rows),
            spare: page.cut(spare_len),
            scale: work.scale,
            wants_output: work.out.is_some(),
            ahead: [here; 2],
            work: &mut *work,
        };
        let mut ids = Buffer::new();
        while blocks.rows.end < end {
            blocks.rows = blocks.rows.end..end.min(blocks.rows.end + rows);
            blocks.begin(here, &mut ids);
            evaluate(blocks);
            blocks.end();
        }
    });
}

impl<T: Real> Blocks<'_, '_, '_, T> {
    #[inline(always)]
    pub(super) fn is_one_tile(&self) -> bool {
        self.classes == self.tile_classes
    }

    #[inline(always)]
    fn offsets(&self) -> Range<usize> {
        self.rows.start - self.work.rows.start..self.rows.end - self.work.rows.start
    }

    #[inline(always)]
    fn begin(&mut self, here: Ahead<T>, ids: &mut Buffer<i64, BLOCK, 64>) {
        let (len, classes) = (self.rows.len(), self.classes as u64);
        match self.work.weights.slice(self.offsets()) {
            weights if weights.as_constant().is_some() && self.offsets().start > 0 => {}
            weights => weights.copy_to(self.weights.part_mut(0..len)),
        }
        match self.batch.ids {
            Some(source) => {
                let (ids, own) = (source.slice(self.rows.clone(), ids), self.own.part_mut(0..len));
                vectorized(
                    len,
                    #[inline(always)]
                    || {
                        for (slot, &id) in own.iter_mut().zip(ids) {
                            *slot = T::from_small_integer(if (id as u64) < classes { id as i32 } else { -1 });
                        }
                    },
                );
            }
            None => self.own.fill(T::ZERO),
        }
        if self.is_one_tile() {
            self.fetch(0..self.classes);
            self.look_ahead(here);
        }
    }

    #[inline(always)]
    fn look_ahead(&mut self, here: Ahead<T>) {
        let (geometry, lanes) = (&self.batch.geometry, self.lanes);
        let strides =
            if geometry.step() == 1 { [lanes * self.classes, lanes] } else { [lanes, geometry.step()] };
        let first = Some(self.rows.end).filter(|&row| row < geometry.rows).map(|row| geometry.start(row));
        let locate =
            |values: Option<&[T]>| values.map_or(here, |values| Ahead { address: values.as_ptr(), strides });
        self.ahead = [
            locate(first.and_then(|first| self.batch.logits.contiguous(first..first + 1))),
            locate(first.and_then(|first| Some(&*self.work.out.as_mut()?.contiguous(first..first + 1)?))),
        ];
    }

    #[inline(always)]
    fn end(&mut self) {
        if self.is_one_tile() {
            self.flush(0..self.classes);
        }
        let offsets = self.offsets();
        if let Some(results) = &mut self.work.results {
            copy(self.own.part(0..offsets.len()), results.part_mut(offsets));
        }
    }

    #[inline(never)]
    pub(super) fn fetch(&mut self, classes: Range<usize>) {
        let block = Block {
            geometry: &self.batch.geometry,
            rows: self.rows.clone(),
            classes,
            tile_len: self.tile_len,
        };
        match self.work.out.as_deref().filter(|_| self.batch.logits.is_in_grad()) {
            Some(out) => gather(&block, &out.contents(), self.logits, self.spare),
            None => gather(&block, self.batch.logits, self.logits, self.spare),
        }
        if let Some(source) = self.batch.targets {
            gather(&block, source, self.targets, self.spare);
        }
    }

    /// Sends what has replaced the logits to the output.
    #[inline(never)]
    pub(super) fn flush(&mut self, classes: Range<usize>) {
        let block = Block {
            geometry: &self.batch.geometry,
            rows: self.rows.clone(),
            classes,
            tile_len: self.tile_len,
        };
        if let Some(out) = &mut self.work.out {
            scatter(&block, self.logits, out, self.spare);
        }
    }

    /// The entries of a tile's rows in a list with one for each row of the batch, followed by any values.
    #[inline(never)]
    pub(super) fn entries(&self, values: Values<'_, T>, origin: usize, tile: usize) -> [T; 2 * WIDEST] {
        let (first, mut entries) = (self.rows.start + tile * self.lanes, [T::ZERO; 2 * WIDEST]);
        let rows = first..self.rows.end.min(first + self.lanes);
        values.slice(rows.start - origin..rows.end - origin).copy_to(entries.part_mut(0..rows.len()));
        entries
    }
}

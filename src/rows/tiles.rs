//! Moves a group of rows between its tensor and a *tile*, which has one step for each class and one
//! lane for each row.

use super::page::Page;
use crate::error::InRange;
use crate::math::{Place, Scratch};
use crate::operand::{Geometry, Grad, Real, Source, precompiled};
use crate::simd::{Cache, Step, WIDEST, dispatch};
use core::ops::Range;

/// The most classes of rows that follow each other. Beyond it, transposing costs more than it saves.
pub(super) const MAX_TRANSPOSED: usize = 64;

/// A backend's `LANES` and `STRIP`, for code that is not compiled for each.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) lanes: usize,
    pub(super) strip: usize,
}

/// Some classes of at most as many rows as there are lanes.
pub(super) struct Group<'a> {
    pub(super) geometry: &'a Geometry,
    pub(super) rows: Range<usize>,
    /// All of them, if the rows follow each other.
    pub(super) classes: Range<usize>,
}

impl Group<'_> {
    /// The elements of its tile, which has room for whole strips.
    #[inline(always)]
    pub(super) fn tile_len(&self, Layout { lanes, strip }: Layout) -> usize {
        self.classes.len().next_multiple_of(strip) * lanes
    }

    /// Cuts interleaved rows into runs of neighbours. Yields the index of each run's first element,
    /// and its lanes.
    #[inline(always)]
    fn runs(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let (geometry, mut row) = (self.geometry, self.rows.start);
        core::iter::from_fn(move || {
            let left = self.rows.end.checked_sub(row).filter(|&left| left > 0)?;
            let (lane, len) = (row - self.rows.start, left.min(geometry.step() - row % geometry.inner));
            let start = geometry.start(row) + self.classes.start * geometry.step();
            row += len;
            Some((start, lane..lane + len))
        })
    }

    /// The indices from `start`, the first element of a run, to the last of its last class.
    #[inline(always)]
    fn reach(&self, start: usize, lanes: usize) -> Range<usize> {
        start..start + (self.classes.len() - 1) * self.geometry.step() + lanes
    }
}

precompiled!(
    /// Lanes beyond the rows get any values. Rows that are not plain pass through `spare`.
    pub(super) fn gather(group: &Group<'_>, source: &Source<'_, T>, tile: &mut [T], spare: &mut Page<T>) = gather_any
);

precompiled!(
    /// May also overwrite the elements after the group, up to `spill_end`.
    pub(super) fn scatter(group: &Group<'_>, tile: &[T], out: &mut Grad<'_, T>, spill_end: usize, spare: &mut Page<T>) = scatter_any
);

fn gather_any<T: Real>(group: &Group<'_>, source: &Source<'_, T>, tile: &mut [T], spare: &mut Page<T>) {
    dispatch!(T, WIDEST, gather_lanes(group, source, tile, spare));
}

fn scatter_any<T: Real>(
    group: &Group<'_>,
    tile: &[T],
    out: &mut Grad<'_, T>,
    spill_end: usize,
    spare: &mut Page<T>,
) {
    dispatch!(T, WIDEST, scatter_lanes(group, tile, out, spill_end, spare));
}

/// Steps by which fetching runs ahead. Tiles are read and written in bursts that are too short, or
/// too far apart, for the CPU to fetch ahead by itself.
const LEAD: usize = 2;

#[inline(always)]
fn gather_lanes<T: Real, V: Step<T>>(
    zero: V,
    group: &Group<'_>,
    source: &Source<'_, T>,
    tile: &mut [T],
    spare: &mut Page<T>,
) {
    let (classes, step) = (group.classes.len(), group.geometry.step());
    if step > 1 {
        for (start, lanes) in group.runs() {
            let values = source.contiguous(group.reach(start, lanes.len()));
            match values.filter(|_| lanes.len() >= V::MIN_LEN) {
                Some(values) if lanes.len() == V::LANES => {
                    copy_columns(zero, values, step, tile, 0..V::LANES, classes)
                }
                Some(values) => copy_columns(zero, values, step, tile, lanes, classes),
                None => {
                    for (class, first) in (0..classes).map(|class| (class, class * V::LANES)) {
                        source.copy_to(
                            start + class * step,
                            tile.part_mut(first + lanes.start..first + lanes.end),
                        );
                    }
                }
            }
        }
        return;
    }
    // The last strip of a row reads on into the next.
    let (start, len) = (group.rows.start * classes, V::LANES * classes + V::STRIP);
    let rows = match source.contiguous(start..start + len) {
        Some(rows) => {
            (0..classes)
                .for_each(|class| zero.prefetch(rows, (LEAD * classes + class) * V::LANES, Cache::First));
            rows
        }
        None => {
            let rows = spare.take(len);
            source.copy_to(start, rows.part_mut(0..group.rows.len() * classes));
            rows
        }
    };
    for lane in (0..V::LANES / V::MIN_LEN).map(|register| register * V::MIN_LEN) {
        for class in (0..classes.div_ceil(V::STRIP)).map(|strip| strip * V::STRIP) {
            let to = tile.part_mut(class * V::LANES + lane..tile.len());
            zero.rows_to_columns((rows.part(lane * classes + class..len), classes), (to, V::LANES));
        }
    }
}

#[inline(always)]
fn scatter_lanes<T: Real, V: Step<T>>(
    zero: V,
    group: &Group<'_>,
    tile: &[T],
    out: &mut Grad<'_, T>,
    spill_end: usize,
    spare: &mut Page<T>,
) {
    let (classes, step, accumulate) = (group.classes.len(), group.geometry.step(), out.accumulate);
    if step > 1 {
        for (start, lanes) in group.runs() {
            let values = out.contiguous(group.reach(start, lanes.len()));
            match values.filter(|_| lanes.len() >= V::MIN_LEN) {
                Some(values) if lanes.len() == V::LANES => {
                    store_columns(zero, tile, 0..V::LANES, values, step, classes, accumulate)
                }
                Some(values) => store_columns(zero, tile, lanes, values, step, classes, accumulate),
                None => {
                    for (class, first) in (0..classes).map(|class| (class, class * V::LANES)) {
                        out.scatter(
                            start + class * step,
                            1,
                            tile.part(first + lanes.start..first + lanes.end),
                        );
                    }
                }
            }
        }
        return;
    }
    let (start, len) = (group.rows.start * classes, V::LANES * classes + V::STRIP);
    let direct = out.contiguous(start..start + len).filter(|_| !accumulate && start + len <= spill_end);
    let is_direct = direct.is_some();
    let rows = match direct {
        Some(rows) => {
            (0..classes)
                .for_each(|class| zero.prefetch(rows, (LEAD * classes + class) * V::LANES, Cache::First));
            rows
        }
        None => spare.take(len),
    };
    for lane in (0..V::LANES / V::MIN_LEN).map(|register| register * V::MIN_LEN) {
        // The last strip of a row spills into the next, so it is written first.
        for class in (0..classes.div_ceil(V::STRIP)).rev().map(|strip| strip * V::STRIP) {
            let from = tile.part(class * V::LANES + lane..tile.len());
            zero.columns_to_rows((from, V::LANES), (rows.part_mut(lane * classes + class..len), classes));
        }
    }
    if !is_direct {
        out.scatter(start, 1, spare.take(len).part(0..group.rows.len() * classes));
    }
}

/// Copies a run of each class, `step` apart in `values`, into these lanes of the tile.
#[inline(always)]
fn copy_columns<T: Real, V: Step<T>>(
    zero: V,
    values: &[T],
    step: usize,
    tile: &mut [T],
    lanes: Range<usize>,
    classes: usize,
) {
    for class in 0..classes {
        let place = Place::new(zero, class * step, lanes.len());
        place.prefetch(values, 2 * LEAD * V::LANES, Cache::Second);
        Place::new(zero, class * V::LANES + lanes.start, lanes.len()).store(tile, place.load(values));
    }
}

/// The reverse of [`copy_columns`].
#[inline(always)]
fn store_columns<T: Real, V: Step<T>>(
    zero: V,
    tile: &[T],
    lanes: Range<usize>,
    out: &mut [T],
    step: usize,
    classes: usize,
    accumulate: bool,
) {
    for class in 0..classes {
        let place = Place::new(zero, class * step, lanes.len());
        let value = Place::new(zero, class * V::LANES + lanes.start, lanes.len()).load(tile);
        place.prefetch(out, 2 * LEAD * V::LANES, Cache::Second);
        place.store(out, if accumulate { value + place.load(out) } else { value });
    }
}

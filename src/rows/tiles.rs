//! Moves a group of rows between its tensor and a *tile*, which has one step for each class and one
//! lane for each row.

use crate::error::InRange;
use crate::math::{Place, Scratch};
use crate::operand::{Geometry, Grad, Real, Source, precompiled};
use crate::simd::{Cache, Step, WIDEST, dispatch};
use core::ops::Range;

/// The most classes of rows that follow each other. Beyond it, transposing costs more than it saves.
pub(super) const MAX_TRANSPOSED: usize = 64;

/// Some classes of at most as many rows as there are lanes.
pub(super) struct Group<'a> {
    pub(super) geometry: &'a Geometry,
    pub(super) rows: Range<usize>,
    /// All of them, if the rows follow each other.
    pub(super) classes: Range<usize>,
}

impl Group<'_> {
    /// The elements of its tile, which has room for whole squares.
    #[inline(always)]
    pub(super) fn tile_len(&self, lanes: usize) -> usize {
        self.classes.len().next_multiple_of(WIDEST) * lanes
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

    /// The indices from `start`, the first element of a full run, to the last of its last class.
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

pub(super) type Page<T> = Scratch<<T as crate::math::Float>::Page>;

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
            let whole = source.contiguous(group.reach(start, V::LANES)).filter(|_| lanes.len() == V::LANES);
            for class in 0..classes {
                if let Some(values) = whole {
                    let place = Place::new(zero, class * step, V::LANES);
                    place.prefetch(values, 2 * LEAD * V::LANES, Cache::Second);
                    Place::step(zero, class).store(tile, place.load(values));
                } else {
                    let first = class * V::LANES;
                    source
                        .copy_to(start + class * step, tile.part_mut(first + lanes.start..first + lanes.end));
                }
            }
        }
        return;
    }
    // The last square of a row reads on into the next.
    let (start, len) = (group.rows.start * classes, V::LANES * classes + V::MIN_LEN);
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
        for class in (0..classes.div_ceil(V::MIN_LEN)).map(|square| square * V::MIN_LEN) {
            let to = tile.part_mut(class * V::LANES + lane..tile.len());
            zero.transpose_square((rows.part(lane * classes + class..len), classes), (to, V::LANES));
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
            if let Some(values) =
                out.contiguous(group.reach(start, V::LANES)).filter(|_| lanes.len() == V::LANES)
            {
                for class in 0..classes {
                    let (place, value) =
                        (Place::new(zero, class * step, V::LANES), Place::step(zero, class).load(tile));
                    place.prefetch(values, 2 * LEAD * V::LANES, Cache::Second);
                    place.store(values, if accumulate { value + place.load(values) } else { value });
                }
                continue;
            }
            for class in 0..classes {
                let first = class * V::LANES;
                out.scatter(start + class * step, 1, tile.part(first + lanes.start..first + lanes.end));
            }
        }
        return;
    }
    let (start, len) = (group.rows.start * classes, V::LANES * classes + V::MIN_LEN);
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
        // The last square of a row spills into the next, so it is written first.
        for class in (0..classes.div_ceil(V::MIN_LEN)).rev().map(|square| square * V::MIN_LEN) {
            let from = tile.part(class * V::LANES + lane..tile.len());
            zero.transpose_square((from, V::LANES), (rows.part_mut(lane * classes + class..len), classes));
        }
    }
    if !is_direct {
        out.scatter(start, 1, spare.take(len).part(0..group.rows.len() * classes));
    }
}

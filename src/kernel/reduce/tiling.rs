//! Cuts a reduction over any axes into contiguous pieces of at most [`TILE`] elements.
//!
//! A piece is the innermost axes that fit, whole, and a stretch of the next. All pieces
//! of one range of results lay their elements over those results in the same way. So work on them
//! is elementwise, one *slot* per element, however short the axes are, and slots are sorted into
//! results only once per range.

use crate::error::{InRange, MAX_RANK, impossible};
use crate::operand::{BLOCK, Broadcast, Real};
use core::ops::Range;

/// The longest piece. A microcontroller gains little from long ones, and has little stack for their slots.
pub(crate) const TILE: usize = if cfg!(hosted) { BLOCK } else { 4 };

/// How the results, or the repeats that each sums, are cut. Lengths differ by at most one `unit`,
/// so no piece is left too short for the backend that the others run on.
#[derive(Clone, Copy)]
struct Cuts {
    unit: usize,
    /// The length of a short stretch.
    short: usize,
    /// Of every `period` stretches, the first `long` are a unit longer.
    long: usize,
    period: usize,
}

impl Cuts {
    fn longest(&self) -> usize {
        self.short + if self.long > 0 { self.unit } else { 0 }
    }

    fn ranges(&self, end: usize) -> impl Iterator<Item = Range<usize>> {
        let (mut start, mut turn) = (0, 0);
        core::iter::from_fn(move || {
            let len = self.short + if turn < self.long { self.unit } else { 0 };
            turn = if turn + 1 < self.period { turn + 1 } else { 0 };
            (start < end).then(|| {
                start += len;
                start - len..start
            })
        })
    }
}

/// The pieces of a tensor that is not empty.
pub(crate) struct Tiling<'a> {
    layout: &'a Broadcast,
    results: Cuts,
    repeats: Cuts,
    /// For each slot, its result.
    owners: [u8; TILE],
    /// For each slot, its place in a `[repeats, results]` matrix.
    places: [u8; TILE],
    /// Whether every slot is in that place already.
    sorted: bool,
}

impl<'a> Tiling<'a> {
    #[inline(never)]
    pub(crate) fn new(layout: &'a Broadcast) -> Self {
        const { assert!(TILE <= 256, "slots are numbered in bytes") };
        let is_kept = |group: usize| group.is_multiple_of(2) == layout.inner_kept;
        let whole = Cuts { unit: 1, short: 1, long: 0, period: 1 };
        let (mut results, mut repeats, mut sizes) = (whole, whole, [1; MAX_RANK]);
        for (group, taken) in sizes.iter_mut().enumerate() {
            let (size, room) = (layout.group(group).get(), TILE / (results.short * repeats.short).max(1));
            let period = size.div_ceil(room.max(1)).max(1);
            let cuts = if is_kept(group) { &mut results } else { &mut repeats };
            *cuts =
                Cuts { unit: cuts.short, short: cuts.short * (size / period), long: size % period, period };
            *taken = size.div_ceil(period);
            if period > 1 {
                break;
            }
        }

        let mut tiling =
            Self { layout, results, repeats, owners: [0; TILE], places: [0; TILE], sorted: true };
        let (mut len, mut owner_step, mut repeat_step) = (1, 1, results.longest());
        for (group, &size) in sizes.iter().enumerate().filter(|&(_, &size)| size > 1) {
            let kept = is_kept(group);
            let step = if kept { &mut owner_step } else { &mut repeat_step };
            tiling.sorted &= *step == len;
            for slot in len..len * size {
                let (before, slot) = ((slot - len) % TILE, slot % TILE);
                tiling.owners[slot] = tiling.owners[before].wrapping_add(if kept { *step as u8 } else { 0 });
                tiling.places[slot] = tiling.places[before].wrapping_add(*step as u8);
            }
            (len, *step) = (len * size, *step * size);
        }
        tiling
    }

    /// The length of the longest piece.
    pub(crate) fn slots(&self) -> usize {
        self.results.longest() * self.repeats.longest()
    }

    /// How many elements each result has.
    pub(super) fn terms(&self) -> usize {
        self.layout.count(false)
    }

    /// The ranges of results that are worked on together.
    pub(crate) fn panels(&self) -> impl Iterator<Item = Range<usize>> {
        self.results.ranges(if self.layout.is_empty() { 0 } else { self.layout.count(true) })
    }

    /// The elements under one of the [`panels`](Self::panels). Each piece starts at slot 0.
    pub(crate) fn pieces(&self, panel: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let (base, results) = (self.layout.large_offset(true, panel.start), panel.len());
        self.repeats.ranges(self.terms()).map(move |repeats| {
            let start = base + self.layout.large_offset(false, repeats.start);
            start..start + results * repeats.len()
        })
    }

    /// Replaces the results at the front of `slots` by the result that each slot belongs to.
    pub(crate) fn spread<T: Real>(&self, slots: &mut [T; TILE]) {
        if self.results.longest() == 1 {
            let [only, others @ ..] = slots;
            others.iter_mut().take(self.slots()).for_each(|slot| *slot = *only);
        } else if self.repeats.longest() > 1 {
            // No owner is beyond its slot, so from the back none is overwritten before it is read.
            for slot in (0..self.slots().min(TILE)).rev() {
                slots[slot] = slots[usize::from(self.owners[slot]) % TILE];
            }
        }
    }

    /// Merges the slots of each result, pairwise, into the front of `slots`.
    #[inline]
    pub(super) fn collect<T: Real>(
        &self,
        slots: &mut [T; TILE],
        spare: &mut [T; TILE],
        merge: impl Fn(T, T) -> T,
    ) {
        let (width, mut rows) = (self.results.longest(), self.repeats.longest());
        let matrix = if self.sorted {
            &mut *slots
        } else {
            for (&value, &place) in slots.iter().zip(&self.places).take(self.slots()) {
                spare[usize::from(place) % TILE] = value;
            }
            &mut *spare
        };
        while rows > 1 {
            let half = rows / 2;
            rows -= half;
            let Some((front, back)) = matrix.split_at_mut_checked(rows * width) else {
                return impossible(());
            };
            for (slot, &other) in front.iter_mut().zip(back.part(0..half * width)) {
                *slot = merge(*slot, other);
            }
        }
        if !self.sorted {
            slots.iter_mut().zip(spare.part(0..width)).for_each(|(slot, &value)| *slot = value);
        }
    }
}

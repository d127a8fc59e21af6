//! Rows of any length and storage, a span at a time, with the passes of neighbours overlapped.

use super::batch::{Batch, Work};
use super::by_row::{Overlap, Piece, Storage};
use super::formula::{Inputs, Pass, Scaling};
use super::slices::scale_plainly;
use crate::error::{Assured, InRange};
use crate::math::{Array, Input, Output, RUN, Scratch, Values, sweep};
use crate::operand::{Real, Source, precompiled};
use crate::simd::{Step, dispatch};
use core::ops::Range;

/// Where a row's values are worked on. Logits that need widening or gathering are copied there, and
/// passes keep and write there.
#[derive(Clone, Copy, PartialEq)]
enum Room {
    /// The row's place in the output's buffer, from this position.
    Output(usize),
    /// A page of the stack, which holds the whole row.
    Page,
    /// The same page, which holds one span at a time. Each pass then copies anew, and none keeps.
    Spans,
}

#[derive(Clone, Copy)]
struct Located<'a, T> {
    index: usize,
    /// The index of its first element.
    start: usize,
    /// The logits, if they can be read where they are.
    logits: Option<&'a [T]>,
    room: Room,
    /// Known once the pass over the row before has seen the logits, and copied them if need be.
    top: Option<T>,
}

/// A row in the output whose last pass is left to the next row.
#[derive(Clone, Copy)]
struct Deferred<T> {
    position: usize,
    scaling: Scaling<T>,
    own: usize,
}

pub(super) struct Streams<'a, 'w, 'g, T: Real> {
    batch: &'a Batch<'a, T>,
    pub(super) work: &'a mut Work<'w, 'g, T>,
    row: Located<'a, T>,
    /// The next row that has a weight, if its logits can be read ahead.
    next: Option<Located<'a, T>>,
    deferred: Option<Deferred<T>>,
    /// For the logits, the targets and the extra operand.
    pages: [Scratch<T::Page>; 3],
}

impl<'a, 'w, 'g, T: Real> Streams<'a, 'w, 'g, T> {
    #[inline(always)]
    pub(super) fn new(batch: &'a Batch<'a, T>, work: &'a mut Work<'w, 'g, T>) -> Self {
        let row = Located { index: 0, start: 0, logits: None, room: Room::Spans, top: None };
        Self { batch, work, row, next: None, deferred: None, pages: [const { Scratch::new() }; 3] }
    }

    #[inline(always)]
    fn step(&self) -> usize {
        self.batch.geometry.step()
    }

    #[inline(always)]
    fn locate(&self, index: usize) -> Located<'a, T> {
        let start = self.batch.geometry.start(index);
        let (mut logits, mut output) = (None, None);
        if self.step() == 1 {
            logits = self.batch.logits.contiguous(start..start + self.len());
            let out = self.work.out.as_deref().filter(|out| !out.accumulate);
            output = out.and_then(|out| out.positions(start..start + self.len()));
        }
        let room = match output {
            Some(positions) => Room::Output(positions.start),
            None if self.len() <= T::Page::LEN => Room::Page,
            None => Room::Spans,
        };
        Located { index, start, logits, room, top: None }
    }

    /// Moves to a row, and returns its own class unless it is to be skipped.
    #[inline(never)]
    pub(super) fn begin(&mut self, index: usize) -> Option<usize> {
        let own = self.work.admit(self.batch, index)?;
        self.row = match self.next.filter(|next| cfg!(simd) && next.index == index) {
            Some(row) => row,
            None => self.locate(index),
        };
        if self.row.logits.is_none() && self.row.top.is_none() && self.row.room != Room::Spans {
            self.fetch(self.row, 0..self.len());
        }
        if cfg!(simd) {
            let next = (index + 1..self.work.rows.end).find(|&next| !self.work.weight(next).is_zero());
            let next = next.map(|next| self.locate(next));
            self.next = next.filter(|next| next.logits.is_some() || matches!(next.room, Room::Output(_)));
        }
        Some(own)
    }

    /// Writes what the last row has left to a next.
    #[inline(always)]
    pub(super) fn finish(&mut self) {
        if let Some(Deferred { position, scaling, own }) = self.deferred.take().filter(|_| cfg!(simd)) {
            let len = self.len();
            scale(self.output().part_mut(position..position + len), scaling, own);
        }
    }

    #[inline(always)]
    fn output(&mut self) -> &mut [T] {
        self.work.out.as_deref_mut().and_then(|out| out.native()).assured()
    }

    /// Copies a span of a row's logits into its room.
    #[inline(never)]
    fn fetch(&mut self, row: Located<'a, T>, span: Range<usize>) {
        let (batch, len, step) = (self.batch, self.len(), self.step());
        let start = row.start + span.start * step;
        match row.room {
            Room::Output(_) if batch.logits.is_in_grad() => {}
            Room::Output(position) => {
                batch
                    .logits
                    .copy_to(start, self.output().part_mut(position + span.start..position + span.end));
            }
            room => batch.gather_logits(
                self.work.out.as_deref(),
                start,
                step,
                page(&mut self.pages[0], room, len, span),
            ),
        }
    }

    /// With `ahead` and `behind`, also lends those parts of the output's buffer.
    #[inline(always)]
    fn lend(
        &mut self,
        span: Range<usize>,
        (pass, kept, inputs): (Pass, bool, Inputs),
        [behind, ahead]: [Option<Range<usize>>; 2],
    ) -> (Piece<'_, T>, [Option<&mut [T]>; 2]) {
        let (row, len, step) = (self.row, self.len(), self.step());
        let apart = row.logits.filter(|_| !kept).map(|logits| logits.part(span.clone()));
        if apart.is_none() && row.room == Room::Spans {
            self.fetch(row, span.clone());
        }
        let [logits_page, targets_page, extra_page] = &mut self.pages;
        let start = row.start + span.start * step;
        let read = |source: Option<&'a Source<'a, T>>, needed: Inputs, page| match source
            .filter(|_| inputs >= needed)
        {
            Some(source) => source.read_every(start, step, span.len(), page),
            None => Values::ZERO,
        };
        let targets = read(self.batch.targets, Inputs::Targets, targets_page);
        let extra = read(self.batch.extra, Inputs::Extra, extra_page);

        let own = match row.room {
            Room::Output(position) => Some(position + span.start..position + span.end),
            _ => None,
        };
        let buffer = self.work.out.as_deref_mut().and_then(|out| out.native()).unwrap_or_default();
        let [behind, own, ahead] = disjoint_parts(buffer, [behind, own, ahead]);
        let room = match own {
            None if apart.is_none() || pass != Pass::Read => Some(page(logits_page, row.room, len, span)),
            own => own,
        };
        let (logits, out) = match (apart, room) {
            (Some(logits), room) => (Input::apart(logits), room.filter(|_| pass != Pass::Read)),
            (None, Some(room)) if pass == Pass::Read => (Input::apart(room), None),
            (None, room) => (Input::IN_PLACE, room),
        };
        (Piece { logits, targets, extra, out: Output::new(out), accumulate: false }, [behind, ahead])
    }
}

/// A span's place in the page of a row of `len` whose room is not the output.
#[inline(always)]
fn page<T: Real>(page: &mut Scratch<T::Page>, room: Room, len: usize, span: Range<usize>) -> &mut [T] {
    if room == Room::Page { page.take(len).part_mut(span) } else { page.take(span.len()) }
}

/// Parts of a buffer that follow each other, though perhaps not closely.
#[inline(always)]
fn disjoint_parts<T>(
    buffer: &mut [T],
    [first, second, third]: [Option<Range<usize>>; 3],
) -> [Option<&mut [T]>; 3] {
    let (mut rest, mut taken) = (buffer, 0);
    let mut next = |range: Option<Range<usize>>| {
        let range = range?;
        let part = rest.split_off_mut(..range.end - taken).assured();
        Some(part.part_mut(range.start - core::mem::replace(&mut taken, range.end)..part.len()))
    };
    [next(first), next(second), next(third)]
}

impl<T: Real> Storage<T> for Streams<'_, '_, '_, T> {
    const STEPS: usize = if cfg!(hosted) { RUN } else { T::Page::LEN };

    #[inline(always)]
    fn len(&self) -> usize {
        self.batch.geometry.classes
    }

    #[inline(always)]
    fn wants_output(&self) -> bool {
        self.work.out.is_some()
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.wants_output() && self.row.room != Room::Spans
    }

    #[inline]
    fn logit(&mut self, class: usize) -> T {
        if let Some(logits) = self.row.logits {
            return logits.element(class);
        }
        self.open(class..class + 1, Pass::Read, false, Inputs::Logits).logits.get().assured().element(0)
    }

    #[inline]
    fn target(&mut self, class: usize) -> T {
        self.batch.targets.map(|targets| targets.get(self.row.start + class * self.step())).assured()
    }

    #[inline(never)]
    fn open(&mut self, span: Range<usize>, pass: Pass, kept: bool, inputs: Inputs) -> Piece<'_, T> {
        self.lend(span, (pass, kept, inputs), [None, None]).0
    }

    #[inline]
    fn close(&mut self, span: Range<usize>) {
        let (row, len, step) = (self.row, self.len(), self.step());
        if let (Room::Page | Room::Spans, Some(out)) = (row.room, &mut self.work.out) {
            out.scatter(row.start + span.start * step, step, page(&mut self.pages[0], row.room, len, span));
        }
    }

    #[inline(always)]
    fn known_top(&self) -> Option<T> {
        self.row.top.filter(|_| cfg!(simd))
    }

    #[inline(never)]
    fn open_overlapped(
        &mut self,
        span: Range<usize>,
        pass: Pass,
        inputs: Inputs,
    ) -> (Piece<'_, T>, Option<Overlap<'_, T>>) {
        let from = |position: usize| position + span.start..position + span.end;
        let (mut next, mut ahead) = (Values::ZERO, None);
        match self.next {
            Some(Located { logits: Some(logits), .. }) => next = Values::each(logits.part(span.clone())),
            Some(row @ Located { room: Room::Output(position), .. }) => {
                self.fetch(row, span.clone());
                ahead = Some(from(position));
            }
            _ => {}
        }
        let behind = self.deferred.map(|row| from(row.position));
        let (factor, offset) =
            self.deferred.map_or((T::ZERO, T::ZERO), |row| (row.scaling.factor, row.scaling.offset));
        let (piece, [previous, ahead]) = self.lend(span, (pass, false, inputs), [behind, ahead]);
        let next = ahead.map_or(next, |logits| Values::each(logits));
        (piece, Some(Overlap { next, previous: Output::new(previous), factor, offset }))
    }

    #[inline(always)]
    fn end_overlap(&mut self, next_top: T) {
        if let Some(next) = &mut self.next {
            next.top = Some(next_top);
        }
        if let Some(Deferred { position, scaling: Scaling { own: Some(value), .. }, own }) =
            self.deferred.take()
        {
            self.output().set(position + own, value);
        }
    }

    #[inline]
    fn scale_kept(&mut self, scaling: Scaling<T>, own: usize) -> bool {
        let len = self.len();
        if let Room::Output(position) = self.row.room {
            // With one lane no pass has taken over the row before.
            self.finish();
            if cfg!(simd) {
                self.deferred = Some(Deferred { position, scaling, own });
            } else {
                scale(self.output().part_mut(position..position + len), scaling, own);
            }
        } else {
            scale(self.pages[0].take(len), scaling, own);
            self.close(0..len);
        }
        true
    }
}

precompiled!(fn scale(kept: &mut [T], scaling: Scaling<T>, own: usize) = scale_row);

#[cfg_attr(not(hosted), inline(never))]
fn scale_row<T: Real>(kept: &mut [T], scaling: Scaling<T>, own: usize) {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(zero: V, kept: &mut [T], scaling: Scaling<T>, own: usize) {
        if V::LANES == 1 {
            return scale_plainly(kept, scaling, own);
        }
        sweep(
            zero,
            kept.len(),
            &mut *kept,
            #[inline(always)]
            |at, old| (at.load(old).mul_add(zero.splat(scaling.factor), zero.splat(scaling.offset)), []),
        );
        if let Some(value) = scaling.own {
            kept.set(own, value);
        }
    }
    dispatch!(T, kept.len(), registers = 4, lanes(kept, scaling, own));
}

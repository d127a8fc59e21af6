//! Rows of any length and storage, a span at a time, with the passes of neighbours overlapped.

use super::batch::{Batch, Work};
use super::by_row::{ByRow, Overlap, Piece, Storage};
use super::formula::{Inputs, Pass, RowFormula, Scaling};
use super::page::{Page, with_stack};
use crate::error::{Assured, InRange, impossible};
use crate::math::{Input, Output, Scratch, Values, sweep};
use crate::operand::{Real, Source, class_of, precompiled};
use crate::simd::{Step, WIDEST, dispatch};
use core::ops::Range;

/// Evaluates `formula` on the rows of `work`, on a backend with vectors.
#[inline(never)]
pub(super) fn run<T: Real, F: RowFormula<T>>(formula: &F, batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>) {
    /// Ids that are read at once.
    const IDS: usize = 32;

    #[inline(always)]
    fn rows<T: Real, V: Step<T>, F: RowFormula<T>>(
        zero: V,
        formula: &F,
        streams: &mut Streams<'_, '_, '_, T>,
    ) {
        if const { V::LANES == 1 } {
            return impossible(());
        }
        let (Range { start, end }, geometry) = (streams.work.rows.clone(), &streams.batch.geometry);
        let mut ids = [0; IDS];
        for index in start..end {
            if let (Some(source), 0) = (streams.batch.ids, (index - start) % IDS) {
                source.copy_to(index, ids.part_mut(0..IDS.min(end - index)));
            }
            let weight = streams.work.weight(index);
            let Some(own) =
                class_of(ids[(index - start) % IDS], geometry.classes).filter(|_| !weight.is_zero())
            else {
                streams.work.skip(geometry, index);
                continue;
            };
            streams.begin(index);
            let factor = weight * streams.work.scale;
            let result = formula.evaluate(&mut ByRow::new(zero, streams, F::INPUTS, index, own, factor));
            streams.work.set_result(index, result);
        }
        streams.finish();
    }

    // Only what cannot be used where it lies takes up stack.
    let (len, is_interleaved) = (batch.geometry.classes, batch.geometry.step() > 1);
    let is_plain = |source: &Source<'_, T>| source.as_slice().is_some();
    let is_plain = [
        work.out.as_ref().map_or(is_plain(batch.logits), |out| out.is_plain() && !out.accumulate),
        batch.targets.is_none_or(is_plain),
        batch.extra.is_none_or(|extra| is_plain(extra) || extra.as_constant().is_some()),
    ];
    let is_given = [true, batch.targets.is_some(), batch.extra.is_some()];
    let [logits, targets, extra] = core::array::from_fn(|operand| {
        let needs_page = is_given[operand] && (is_interleaved || !is_plain[operand]);
        if needs_page { len.next_multiple_of(WIDEST).min(page_len::<T>()) } else { 0 }
    });
    with_stack(logits + targets + extra, &mut |room| {
        let mut room = Page(room);
        let pages = Pages {
            logits: Page(room.cut(logits)),
            targets: Page(room.cut(targets)),
            extra: Page(room.cut(extra)),
        };
        let row = Located { index: 0, start: 0, logits: None, room: Room::Spans };
        let streams = &mut Streams {
            batch,
            work: &mut *work,
            row,
            top: None,
            next: None,
            next_top: None,
            deferred: None,
            pages,
        };
        dispatch!(T, len, rows(formula, streams));
    });
}

/// The elements of an operand that may be on the stack at once: at least the longest span.
const fn page_len<T>() -> usize {
    (8 << 10) / size_of::<T>()
}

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
}

/// A row in the output whose last pass is left to the next row.
#[derive(Clone, Copy)]
struct Deferred<T> {
    position: usize,
    scaling: Scaling<T>,
    own: usize,
}

struct Streams<'a, 'w, 'g, T: Real> {
    batch: &'a Batch<'a, T>,
    work: &'a mut Work<'w, 'g, T>,
    row: Located<'a, T>,
    /// The row's largest logit, if the pass over the row before has seen its logits, and copied them if
    /// need be.
    top: Option<T>,
    /// The next row that has a weight, if its logits can be read ahead.
    next: Option<Located<'a, T>>,
    next_top: Option<T>,
    deferred: Option<Deferred<T>>,
    pages: Pages<'a, T>,
}

struct Pages<'a, T: Real> {
    logits: Page<'a, T>,
    targets: Page<'a, T>,
    extra: Page<'a, T>,
}

impl<'a, T: Real> Streams<'a, '_, '_, T> {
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
            None if self.len() <= page_len::<T>() => Room::Page,
            None => Room::Spans,
        };
        Located { index, start, logits, room }
    }

    /// Moves to a row.
    #[inline(always)]
    fn begin(&mut self, index: usize) {
        self.top = self.next_top.take();
        match self.next {
            Some(row) if row.index == index => self.row = row,
            _ => self.locate_anew(index),
        }
        if self.row.logits.is_none() && self.top.is_none() && self.row.room != Room::Spans {
            self.fetch(self.row, 0..self.len());
        }
        let mut next = index + 1;
        while next < self.work.rows.end && self.work.weight(next).is_zero() {
            next += 1;
        }
        self.next = None;
        if next < self.work.rows.end {
            let next = self.locate(next);
            self.next = (next.logits.is_some() || matches!(next.room, Room::Output(_))).then_some(next);
        }
    }

    #[inline(never)]
    fn locate_anew(&mut self, index: usize) {
        (self.row, self.top) = (self.locate(index), None);
    }

    /// Writes what the last row has left to a next.
    #[inline(always)]
    fn finish(&mut self) {
        if let Some(Deferred { position, scaling, own }) = self.deferred.take() {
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
                page(&mut self.pages.logits, room, len, span),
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
        let (start, pages) = (row.start + span.start * step, &mut self.pages);
        let targets = match self.batch.targets {
            Some(source) if inputs >= Inputs::Targets => {
                source.slice_every(start, step, span.len(), &mut pages.targets)
            }
            _ => &[],
        };
        let extra = match inputs {
            Inputs::Extra => self.batch.extra(start, span.len(), &mut pages.extra),
            _ => Values::ZERO,
        };

        let own = match row.room {
            Room::Output(position) => Some(position + span.start..position + span.end),
            _ => None,
        };
        let buffer = self.work.out.as_deref_mut().and_then(|out| out.native()).unwrap_or_default();
        let [behind, own, ahead] = disjoint_parts(buffer, [behind, own, ahead]);
        let room = match own {
            None if apart.is_none() || pass != Pass::Read => {
                Some(page(&mut pages.logits, row.room, len, span))
            }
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
fn page<'a, T: Real>(page: &'a mut Page<'_, T>, room: Room, len: usize, span: Range<usize>) -> &'a mut [T] {
    if room == Room::Page { page.take(len).part_mut(span) } else { page.take(span.len()) }
}

/// Parts of a buffer that follow each other, though perhaps not closely.
#[inline(always)]
fn disjoint_parts<T>(
    buffer: &mut [T],
    [first, second, third]: [Option<Range<usize>>; 3],
) -> [Option<&mut [T]>; 3] {
    let Some((rest, third)) = split_off(buffer, third) else { return impossible([None, None, None]) };
    let Some((rest, second)) = split_off(rest, second) else { return impossible([None, None, None]) };
    [split_off(rest, first).assured().1, second, third]
}

/// What comes before a part of the buffer, and that part.
#[inline(always)]
fn split_off<T>(buffer: &mut [T], part: Option<Range<usize>>) -> Option<(&mut [T], Option<&mut [T]>)> {
    let Some(part) = part else { return Some((buffer, None)) };
    let (before, rest) = buffer.split_at_mut_checked(part.start)?;
    Some((before, Some(rest.get_mut(..part.end.wrapping_sub(part.start))?)))
}

impl<T: Real> Storage<T> for Streams<'_, '_, '_, T> {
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
            out.scatter(
                row.start + span.start * step,
                step,
                page(&mut self.pages.logits, row.room, len, span),
            );
        }
    }

    #[inline(always)]
    fn known_top(&self) -> Option<T> {
        self.top
    }

    #[inline(always)]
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
        self.next_top = self.next.is_some().then_some(next_top);
        if let Some(Deferred { position, scaling: Scaling { own: Some(value), .. }, own }) =
            self.deferred.take()
        {
            self.output().set(position + own, value);
        }
    }

    #[inline(always)]
    fn scale_kept(&mut self, scaling: Scaling<T>, own: usize) -> bool {
        let len = self.len();
        if let Room::Output(position) = self.row.room {
            debug_assert!(self.deferred.is_none());
            self.deferred = Some(Deferred { position, scaling, own });
        } else {
            scale(self.pages.logits.take(len), scaling, own);
            self.close(0..len);
        }
        true
    }
}

/// Takes the scaling apart, so that it can stay in registers.
#[inline(always)]
fn scale<T: Real>(kept: &mut [T], scaling: Scaling<T>, own: usize) {
    precompiled!(fn run(kept: &mut [T], factor: T, offset: T) = scale_row);
    run(kept, scaling.factor, scaling.offset);
    if let Some(value) = scaling.own {
        kept.set(own, value);
    }
}

fn scale_row<T: Real>(kept: &mut [T], factor: T, offset: T) {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(zero: V, kept: &mut [T], factor: T, offset: T) {
        sweep(
            zero,
            kept.len(),
            kept,
            #[inline(always)]
            |at, old| (at.load(old).mul_add(zero.splat(factor), zero.splat(offset)), []),
        );
    }
    dispatch!(T, kept.len(), registers = 4, lanes(kept, factor, offset));
}

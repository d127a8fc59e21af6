//! Rows of any length and storage, a span at a time.

use super::batch::{Batch, Work};
use super::by_row::{ByRow, Piece, Storage};
use super::formula::{Inputs, Pass, RowFormula};
use super::page::{Page, with_stack};
use crate::error::{Assured, InRange, impossible};
use crate::math::{Input, Output, RUN, Values};
use crate::operand::{Real, precompiled};
use crate::simd::{Step, WIDEST, dispatch};
use core::ops::Range;

/// The longest span of `f32`. One of `f64` has as many bytes.
const SPAN_BYTES: usize = (RUN + 1) * 2 * WIDEST * 4;

/// Evaluates `formula` on the rows of `work`, on a backend with vectors.
#[inline(never)]
pub(super) fn run<T: Real, F: RowFormula<T>>(formula: &F, batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>) {
    #[inline(always)]
    fn row<T: Real, V: Step<T>, F: RowFormula<T>>(
        zero: V,
        formula: &F,
        row: &mut Streams<'_, '_, '_, T>,
    ) -> T {
        if const { V::LANES == 1 } {
            return impossible(T::NAN);
        }
        let (index, own, factor) = (row.index, row.own, row.work.weight(row.index) * row.work.scale);
        formula.evaluate(&mut ByRow::new(zero, row, F::INPUTS, index, own, factor))
    }
    each_row(batch, work, &|streams| dispatch!(T, batch.geometry.classes, row(formula, streams)));
}

type Evaluate<'e, T> = &'e dyn Fn(&mut Streams<'_, '_, '_, T>) -> T;

precompiled!(fn each_row(batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>, evaluate: Evaluate<'_, T>) = each);

fn each<T: Real>(batch: &Batch<'_, T>, work: &mut Work<'_, '_, T>, evaluate: Evaluate<'_, T>) {
    let (classes, span) = (batch.geometry.classes, SPAN_BYTES / size_of::<T>());
    let room_len = if batch.needs_room(work) { classes.min(2 * span) } else { 0 };
    let [targets_len, extra_len] = [batch.targets, batch.extra].map(|source| match source {
        Some(source) if batch.geometry.step() > 1 || source.as_slice().is_none() => classes.min(span),
        _ => 0,
    });
    with_stack(room_len + targets_len + extra_len, &mut |stack| {
        let mut stack = Page(stack);
        let (page, targets, extra) =
            (stack.cut(room_len), Page(stack.cut(targets_len)), Page(stack.cut(extra_len)));
        let (rows, room) = (work.rows.clone(), Room::Spans);
        let row = &mut Streams {
            batch,
            work,
            index: 0,
            own: 0,
            start: 0,
            logits: None,
            room,
            page,
            targets,
            extra,
        };
        for index in rows {
            let Some(own) = row.work.admit(batch, index) else { continue };
            row.begin(index, own);
            let result = evaluate(row);
            row.work.set_result(index, result);
        }
    });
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

struct Streams<'a, 'w, 'g, T: Real> {
    batch: &'a Batch<'a, T>,
    work: &'a mut Work<'w, 'g, T>,
    index: usize,
    own: usize,
    /// The index of the row's first element.
    start: usize,
    /// The logits, if they can be read where they are.
    logits: Option<&'a [T]>,
    room: Room,
    page: &'a mut [T],
    targets: Page<'a, T>,
    extra: Page<'a, T>,
}

impl<T: Real> Streams<'_, '_, '_, T> {
    /// Moves to a row.
    #[inline(always)]
    fn begin(&mut self, index: usize, own: usize) {
        let (start, logits, output) = self.batch.locate(self.work, index);
        (self.index, self.own, self.start, self.logits) = (index, own, start, logits);
        self.room = match output {
            Some(position) => Room::Output(position),
            None if self.len() <= self.page.len() => Room::Page,
            None => Room::Spans,
        };
        if logits.is_none() && self.room != Room::Spans {
            self.fetch(0..self.len());
        }
    }

    /// Copies a span of the row's logits into its room.
    #[inline(never)]
    fn fetch(&mut self, span: Range<usize>) {
        let (batch, step) = (self.batch, self.batch.geometry.step());
        let start = self.start + span.start * step;
        match self.room {
            Room::Output(_) if batch.logits.is_in_grad() => {}
            Room::Output(_) => batch.logits.copy_to(start, room(self.room, self.work, self.page, span)),
            other => {
                batch.gather_logits(self.work.out.as_deref(), start, step, in_page(other, self.page, span))
            }
        }
    }
}

/// A span's place in the room of its row.
#[inline(always)]
fn room<'r, T: Real>(
    room: Room,
    work: &'r mut Work<'_, '_, T>,
    page: &'r mut [T],
    span: Range<usize>,
) -> &'r mut [T] {
    match room {
        Room::Output(position) => work.native().part_mut(position + span.start..position + span.end),
        other => in_page(other, page, span),
    }
}

#[inline(always)]
fn in_page<T>(room: Room, page: &mut [T], span: Range<usize>) -> &mut [T] {
    page.part_mut(if room == Room::Page { span } else { 0..span.len() })
}

impl<T: Real> Storage<T> for Streams<'_, '_, '_, T> {
    const HAS_NEIGHBOURS: bool = true;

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
        self.wants_output() && self.room != Room::Spans
    }

    #[inline]
    fn logit(&mut self, class: usize) -> T {
        if let Some(logits) = self.logits {
            return logits.element(class);
        }
        self.open(class..class + 1, Pass::Read, false, Inputs::Logits).logits.get().assured().element(0)
    }

    #[inline]
    fn target(&mut self, class: usize) -> T {
        self.batch
            .targets
            .map(|targets| targets.get(self.start + class * self.batch.geometry.step()))
            .assured()
    }

    #[inline(never)]
    fn open(&mut self, span: Range<usize>, pass: Pass, kept: bool, inputs: Inputs) -> Piece<'_, T> {
        let (batch, step) = (self.batch, self.batch.geometry.step());
        let apart = self.logits.filter(|_| !kept).map(|logits| logits.part(span.clone()));
        if apart.is_none() && self.room == Room::Spans {
            self.fetch(span.clone());
        }
        let start = self.start + span.start * step;
        let targets = match batch.targets {
            Some(source) if inputs >= Inputs::Targets => {
                source.slice_every(start, step, span.len(), &mut self.targets)
            }
            _ => &[],
        };
        let extra = if inputs >= Inputs::Extra {
            batch.extra(start, span.len(), &mut self.extra)
        } else {
            Values::ZERO
        };
        let (logits, out) = match (apart, pass) {
            (Some(logits), Pass::Read) => (Input::apart(logits), None),
            (None, Pass::Read) => (Input::apart(room(self.room, self.work, self.page, span)), None),
            (apart, _) => (
                apart.map_or(Input::IN_PLACE, Input::apart),
                Some(room(self.room, self.work, self.page, span)),
            ),
        };
        Piece { logits, targets, extra, out: Output::new(out), accumulate: false }
    }

    #[inline]
    fn close(&mut self, span: Range<usize>) {
        if let (Room::Page | Room::Spans, Some(out)) = (self.room, &mut self.work.out) {
            let step = self.batch.geometry.step();
            out.scatter(self.start + span.start * step, step, in_page(self.room, self.page, span));
        }
    }
}

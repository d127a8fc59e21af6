//! The long rows of a batch, in any storage.

use super::Fallback;
use super::loops::{self, Span};
use super::passes::{Exponentials, span_limit, spans_of, write};
use crate::error::{Assured, InRange};
use crate::math::{Input, Output};
use crate::operand::{Real, class_of};
use crate::rows::batch::{Batch, Work};
use crate::rows::formula::{RowFormula, Scaling};
use crate::rows::page::{MOST_BYTES, with_stack};
use core::ops::Range;

/// Ids that are read at once.
const IDS: usize = 32;

/// Evaluates `formula` on the rows of `work`, on a backend with vectors.
#[inline(never)]
pub(super) fn run<T: Real>(
    formula: &impl RowFormula<T>,
    batch: &Batch<'_, T>,
    work: &mut Work<'_, '_, T>,
    fallback: Fallback<'_, T>,
) {
    let len = batch.geometry.classes;
    let page_len = match len {
        _ if !batch.needs_room(work) => 0,
        _ if len <= MOST_BYTES / size_of::<T>() => len,
        _ => span_limit::<T>(),
    };
    with_stack(page_len, &mut |page| {
        let upcoming = work.rows.start;
        Pipeline { batch, work, len, page, upcoming, ids: [0; IDS], previous: None }.run(formula, fallback);
    });
}

#[derive(Clone, Copy)]
struct Located<'a, T> {
    index: usize,
    own: usize,
    /// The index of its first element.
    start: usize,
    /// The logits, if they can be read where they are.
    logits: Option<&'a [T]>,
    /// Its position in the output's buffer, if it can be worked on there.
    output: Option<usize>,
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

struct Pipeline<'a, 'w, 'g, T: Real> {
    batch: &'a Batch<'a, T>,
    work: &'a mut Work<'w, 'g, T>,
    len: usize,
    /// For a row that has no room in the output. It holds the whole row, or else one span at a time.
    page: &'a mut [T],
    upcoming: usize,
    ids: [i64; IDS],
    previous: Option<Deferred<T>>,
}

impl<'a, T: Real> Pipeline<'a, '_, '_, T> {
    #[inline(always)]
    fn run(&mut self, formula: &impl RowFormula<T>, fallback: Fallback<'_, T>) {
        let (summed, wants_output, mut next) = (formula.summed(), self.work.out.is_some(), self.admit_next());
        while let Some(row) = next {
            next = self.admit_next();
            let top = row.top.unwrap_or_else(|| self.find_top(&row));
            let Some(mut pass) = Exponentials::new(summed, top, row.own, wants_output) else {
                fallback(&mut self.work.part(row.index..row.index + 1));
                continue;
            };
            pass.stream_from_memory(self.batch.geometry.len() * size_of::<T>() > 2 << 20);
            let own_logit = row.logits.map_or_else(|| self.own_logit(&row), |logits| logits.element(row.own));
            let overlapped = next.as_mut().filter(|next| next.logits.is_some() || next.output.is_some());
            self.take_exponentials(&mut pass, &row, overlapped.as_deref());
            if let Some(next) = overlapped {
                next.top = Some(pass.next_top());
            }
            let (result, scaling) =
                pass.finish(formula, own_logit, self.work.weight(row.index) * self.work.scale);
            self.work.set_result(row.index, result);
            match row.output {
                Some(position) => self.previous = Some(Deferred { position, scaling, own: row.own }),
                None if wants_output => self.send(&pass, &row, &scaling),
                None => {}
            }
        }
        if let Some(Deferred { position, scaling, own }) = self.previous {
            write(self.work.native().part_mut(position..position + self.len), 0, &scaling, own);
        }
    }

    /// The next row that is to be evaluated. This records the outputs of those before it.
    #[inline(always)]
    fn admit_next(&mut self) -> Option<Located<'a, T>> {
        let Range { start: first, end } = self.work.rows;
        while self.upcoming < end {
            let (index, slot) = (self.upcoming, (self.upcoming - first) % IDS);
            self.upcoming += 1;
            if let (Some(source), 0) = (self.batch.ids, slot) {
                source.copy_to(index, self.ids.part_mut(0..IDS.min(end - index)));
            }
            if let Some(own) =
                class_of(self.ids[slot], self.len).filter(|_| !self.work.weight(index).is_zero())
            {
                let (start, logits, output) = self.batch.locate(self.work, index);
                return Some(Located { index, own, start, logits, output, top: None });
            }
            self.work.skip(&self.batch.geometry, index);
        }
        None
    }

    #[inline(always)]
    fn is_whole_in_page(&self) -> bool {
        self.len <= self.page.len()
    }

    /// Where a span is in the page.
    #[inline(always)]
    fn in_page(&self, span: Range<usize>) -> Range<usize> {
        if self.is_whole_in_page() { span } else { 0..span.len() }
    }

    /// Copies a span of logits that cannot be read where they are into the row's room, and returns it.
    #[inline(never)]
    fn fetch(&mut self, row: &Located<'_, T>, span: Range<usize>) -> &[T] {
        let (batch, step) = (self.batch, self.batch.geometry.step());
        let start = row.start + span.start * step;
        let Some(position) = row.output else {
            let span = self.in_page(span);
            let room = self.page.part_mut(span);
            batch.gather_logits(self.work.out.as_deref(), start, step, room);
            return room;
        };
        let room = self.work.native().part_mut(position + span.start..position + span.end);
        if !batch.logits.is_in_grad() {
            batch.logits.copy_to(start, room);
        }
        room
    }

    #[inline(never)]
    fn find_top(&mut self, row: &Located<'_, T>) -> T {
        match row.logits {
            Some(logits) => loops::top(logits, -T::INFINITY),
            None => {
                spans_of::<T>(self.len).fold(-T::INFINITY, |top, span| loops::top(self.fetch(row, span), top))
            }
        }
    }

    /// For logits that have been fetched.
    #[inline(always)]
    fn own_logit(&mut self, row: &Located<'_, T>) -> T {
        match row.output {
            Some(position) => self.work.native().element(position + row.own),
            None if self.is_whole_in_page() => self.page.element(row.own),
            None => self.fetch(row, row.own..row.own + 1).element(0),
        }
    }

    #[inline(always)]
    fn take_exponentials(
        &mut self,
        pass: &mut Exponentials<T>,
        row: &Located<'a, T>,
        next: Option<&Located<'a, T>>,
    ) {
        let (previous, wants_output) = (self.previous.take(), self.work.out.is_some());
        if let Some(previous) = &previous {
            pass.after(&previous.scaling);
        }
        for span in spans_of::<T>(self.len) {
            let mut ahead = None;
            if let Some(next @ Located { logits: None, .. }) = next {
                self.fetch(next, span.clone());
                ahead = next.output;
            }
            if row.logits.is_none() && row.output.is_none() && !self.is_whole_in_page() {
                self.fetch(row, span.clone());
            }
            let uses_page = row.logits.is_none() || wants_output && self.is_whole_in_page();
            let in_page = self.in_page(span.clone());
            let buffer = self.work.out.as_deref_mut().and_then(|out| out.native()).unwrap_or_default();
            let (buffer, ahead) = split_off(buffer, ahead, &span);
            let (buffer, room) = split_off(buffer, row.output, &span);
            let (_, behind) = split_off(buffer, previous.map(|row| row.position), &span);
            pass.add(
                span.start,
                Span {
                    logits: row
                        .logits
                        .map_or(Input::IN_PLACE, |logits| Input::apart(logits.part(span.clone()))),
                    room: Output::new(room.or_else(|| uses_page.then(|| self.page.part_mut(in_page)))),
                    next: next
                        .and_then(|next| next.logits)
                        .map(|logits| logits.part(span))
                        .or(ahead.as_deref()),
                    previous: Output::new(behind),
                },
            );
        }
        if let Some(Deferred { position, scaling: Scaling { own: Some(value), .. }, own }) = previous {
            self.work.native().set(position + own, value);
        }
    }

    /// Writes the output of a row that has no room there.
    #[inline(never)]
    fn send(&mut self, pass: &Exponentials<T>, row: &Located<'_, T>, scaling: &Scaling<T>) {
        let step = self.batch.geometry.step();
        for span in spans_of::<T>(self.len) {
            let in_page = self.in_page(span.clone());
            if !self.is_whole_in_page() {
                if row.logits.is_none() {
                    self.fetch(row, span.clone());
                }
                let logits =
                    row.logits.map_or(Input::IN_PLACE, |logits| Input::apart(logits.part(span.clone())));
                pass.repeat(logits, self.page.part_mut(in_page.clone()));
            }
            let values = self.page.part_mut(in_page);
            write(values, span.start, scaling, row.own);
            if let Some(out) = &mut self.work.out {
                out.scatter(row.start + span.start * step, step, values);
            }
        }
    }
}

/// What comes before a span of the row at this position, and that span.
#[inline(always)]
fn split_off<'b, T>(
    buffer: &'b mut [T],
    row: Option<usize>,
    span: &Range<usize>,
) -> (&'b mut [T], Option<&'b mut [T]>) {
    let Some(position) = row else { return (buffer, None) };
    let (before, rest) = buffer.split_at_mut_checked(position + span.start).assured();
    (before, Some(rest.part_mut(0..span.end - span.start)))
}

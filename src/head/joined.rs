//! Runs one member of a multi-head on its columns of the joined logits. A loss wants contiguous
//! rows, so they pass through a block on the stack, a few at a time.

use super::Head;
use crate::error::{Error, ErrorKind, Result};
use crate::loss::driver::split_classes;
use crate::loss::{Call, Outputs, Reduced};
use crate::math::Total;
use crate::metric::Tally;
use crate::operand::{BLOCK, Buffer, Grad, Labels, Logits, Real, Reduction, Shape, Source, View, Weights};
use core::ops::Range;

/// `width` columns from `first`, in rows of `stride`.
pub(super) struct Columns<'a, T> {
    pub(super) member: &'a dyn Head<T>,
    pub(super) logits: &'a Logits<'a, T>,
    pub(super) stride: usize,
    pub(super) first: usize,
    pub(super) width: usize,
}

/// Some rows, as a call of the member.
struct Chunk<'a, T> {
    call: Call<'a, T>,
    rows: Range<usize>,
    /// Leading rows that the chunk before had too, and that here weigh nothing.
    repeated: usize,
}

impl<T: Real> Columns<'_, T> {
    /// Where one row's columns are.
    fn place(&self, row: usize) -> Range<usize> {
        let start = row * self.stride + self.first;
        start..start + self.width
    }

    /// Fills `out` with the rows from `start` on.
    pub(super) fn gather(&self, start: usize, mut out: &mut [T]) {
        for row in start.. {
            let Some(part) = out.split_off_mut(..self.width) else { return };
            match self.logits.source {
                Source::Real(all) => part
                    .iter_mut()
                    .zip(all.iter().skip(self.place(row).start))
                    .for_each(|(slot, &x)| *slot = x),
                narrow => narrow.copy_to(self.place(row).start, part),
            }
        }
    }

    /// Checks the whole batch, so that an error gives a position in it and not in a chunk.
    #[inline(never)]
    pub(super) fn check(&self, labels: &Labels<'_, T>, weights: &Weights<'_, T>) -> Result<()> {
        if !self.member.takes_rows_alone(self.logits.shape().len()) {
            let problem = "spans more than the last axis, so its member needs logits that are apart";
            return Err(Error::new(ErrorKind::Unsupported, "loss", problem));
        }
        let logits =
            Logits { source: Source::Constant(T::ZERO), shape: self.logits.shape.with_last(self.width) };
        weights.expand(&split_classes(&logits.shape)?.0, false)?;
        self.member.check(&Call { logits: &logits, labels, weights })
    }

    /// All chunks are equally long, so that equal rows give equal bits; the last overlaps the one
    /// before. An empty batch is one empty chunk.
    fn each_chunk(
        &self,
        labels: &Labels<'_, T>,
        weights: &Weights<'_, T>,
        visit: &mut dyn FnMut(&Chunk<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let (examples, _) = split_classes(&self.logits.shape)?;
        let (count, weights) = (examples.count(), weights.expand(&examples, false)?);
        let len = BLOCK.checked_div(self.width).unwrap_or(0).max(1).min(count);
        let (mut gathered, mut expanded, mut done) = (Buffer::<T>::new(), Buffer::<T>::new(), 0_usize);
        loop {
            let end = done + len.min(count - done);
            let (rows, repeated) = (end - len..end, len - (end - done));
            let source = if self.width > BLOCK {
                self.logits.source.slice(self.place(rows.start))
            } else {
                let gathered = gathered.take(len * self.width);
                self.gather(rows.start, gathered);
                Source::Real(gathered)
            };
            let expanded = expanded.take(len);
            weights.copy_to(rows.start, expanded);
            expanded.iter_mut().take(repeated).for_each(|weight| *weight = T::ZERO);
            let call = Call {
                logits: &Logits { source, shape: Shape::matrix(len, self.width) },
                labels: &labels.rows(rows.clone(), &examples),
                weights: &Weights::per_example(View::vector(expanded)),
            };
            visit(&Chunk { call, rows, repeated })?;
            if end == count {
                return Ok(());
            }
            done = end;
        }
    }

    /// The member's loss; with a `body`, the batch is also folded into that.
    pub(super) fn forward(
        &self,
        labels: &Labels<'_, T>,
        weights: &Weights<'_, T>,
        mut body: Option<&mut [Tally<T>]>,
    ) -> Result<Reduced<T>> {
        let mut whole = None::<Reduced<T>>;
        self.each_chunk(labels, weights, &mut |chunk| {
            let mut loss = self.member.run(&chunk.call, &mut Outputs::new())?;
            let per_row = (loss.count as usize).checked_div(chunk.rows.len()).unwrap_or(0);
            loss.count -= (per_row * chunk.repeated) as u64;
            if let Some(body) = &mut body {
                self.member.fold(&chunk.call, &loss, body)?;
            }
            whole = Some(whole.map_or(Ok(loss), |whole| whole.merge(loss))?);
            Ok(())
        })?;
        Ok(whole.unwrap_or(Reduced::empty(Reduction::Sum)))
    }

    /// Records the gradient of `head_weight` times the member's loss in its columns of `grad`.
    pub(super) fn backward(
        &self,
        labels: &Labels<'_, T>,
        weights: &Weights<'_, T>,
        head_weight: T,
        grad: &mut Grad<'_, T>,
    ) -> Result<()> {
        let divisor = self.forward(labels, weights, None)?.divisor_total();
        let (factor, mut buffer) = (Total::of(head_weight).over(divisor), Buffer::<T>::new());
        self.each_chunk(labels, weights, &mut |Chunk { call, rows, repeated }| {
            let run = |grad: Grad<'_, T>| {
                let mut outputs =
                    Outputs { reduction: Some(Reduction::Sum), ..Outputs::new().grad(grad.scale(factor)) };
                self.member.run(call, &mut outputs).map(drop)
            };
            if factor.is_zero() {
                rows.clone().skip(*repeated).for_each(|row| grad.slice(self.place(row)).zero());
            } else if self.width > BLOCK {
                run(grad.slice(self.place(rows.start)))?;
            } else {
                let slopes = buffer.take(rows.len() * self.width);
                run(Grad::overwrite(slopes))?;
                for (offset, row) in rows.clone().enumerate().skip(*repeated) {
                    grad.slice(self.place(row)).put(0, slopes.get(offset * self.width..).unwrap_or_default());
                }
            }
            Ok(())
        })
    }
}

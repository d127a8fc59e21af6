//! What the engine reads, and what it is asked to write.

use crate::error::InRange;
use crate::math::{Scratch, Values};
use crate::operand::{Geometry, Grad, Ids, Real, Source, class_of};
use core::ops::Range;

/// The inputs of all rows. Their sizes are known to fit the geometry, which has one or more classes.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a, T> {
    pub(crate) geometry: Geometry,
    /// If they are [in the gradient](Source::IN_GRAD), the work has an output.
    pub(crate) logits: &'a Source<'a, T>,
    pub(crate) targets: Option<&'a Source<'a, T>>,
    pub(crate) extra: Option<&'a Source<'a, T>>,
    pub(crate) ids: Option<&'a Ids<'a>>,
}

/// Consecutive rows to evaluate, and where their outputs go.
pub(crate) struct Work<'a, 'g, T> {
    pub(crate) rows: Range<usize>,
    /// From the first of the rows, as `results` is.
    pub(crate) weights: Values<'a, T>,
    /// The result of a row is NaN for a class id out of range, and unspecified under a zero weight.
    pub(crate) results: Option<&'a mut [T]>,
    /// For the values of each class. Its own scale is ignored.
    pub(crate) out: Option<&'a mut Grad<'g, T>>,
    pub(crate) scale: T,
}

impl<'a, T: Real> Batch<'a, T> {
    #[inline(always)]
    pub(crate) fn new(geometry: Geometry, logits: &'a Source<'a, T>) -> Self {
        Self { geometry, logits, targets: None, extra: None, ids: None }
    }

    /// `None` if the row's id is out of range.
    #[inline(always)]
    pub(super) fn own_class(&self, row: usize) -> Option<usize> {
        self.ids.map_or(Some(0), |ids| class_of(ids.get(row), self.geometry.classes))
    }

    /// The extra operand for `len` classes of a row, from the element `start` on.
    #[inline(always)]
    pub(super) fn extra<'b>(&self, start: usize, len: usize, buffer: &'b mut impl Scratch<T>) -> Values<'b, T>
    where
        'a: 'b,
    {
        let Some(source) = self.extra else { return Values::ZERO };
        source.as_constant().map_or_else(
            || Values::each(source.slice_every(start, self.geometry.step(), len, buffer)),
            Values::all,
        )
    }

    /// The index of a row's first element; its logits, if they can be read where they are; and its
    /// position in [the output's buffer](Work::native), if it can be worked on there.
    #[cfg(simd)]
    #[inline(always)]
    pub(super) fn locate(
        &self,
        work: &Work<'_, '_, T>,
        row: usize,
    ) -> (usize, Option<&'a [T]>, Option<usize>) {
        let start = self.geometry.start(row);
        if self.geometry.step() > 1 {
            return (start, None, None);
        }
        let (indices, out) =
            (start..start + self.geometry.classes, work.out.as_deref().filter(|out| !out.accumulate));
        let output = out.and_then(|out| out.positions(indices.clone())).map(|positions| positions.start);
        (start, self.logits.contiguous(indices), output)
    }

    /// Whether some row may have to be worked on in a copy.
    #[cfg(simd)]
    #[inline(always)]
    pub(super) fn needs_room(&self, work: &Work<'_, '_, T>) -> bool {
        self.geometry.step() > 1
            || work
                .out
                .as_ref()
                .map_or(self.logits.as_slice().is_none(), |out| out.accumulate || !out.is_plain())
    }

    /// Fills `out` with the logits `start, start + step, ..`, wherever they are.
    #[inline(always)]
    pub(super) fn gather_logits(&self, grad: Option<&Grad<'_, T>>, start: usize, step: usize, out: &mut [T]) {
        match grad.filter(|_| self.logits.is_in_grad()) {
            Some(grad) => grad.contents().gather(start, step, out),
            None => self.logits.gather(start, step, out),
        }
    }
}

impl<'a, 'g, T: Real> Work<'a, 'g, T> {
    /// Every row under a weight of 1, with the scale of `out`.
    #[inline(always)]
    pub(crate) fn all(
        geometry: &Geometry,
        results: Option<&'a mut [T]>,
        out: Option<&'a mut Grad<'g, T>>,
    ) -> Self {
        let scale = out.as_ref().map_or(T::ONE, |out| out.scale);
        Self { rows: 0..geometry.rows, weights: Values::ONE, results, out, scale }
    }

    /// Some of the rows, with their outputs.
    #[inline(always)]
    pub(crate) fn part(&mut self, rows: Range<usize>) -> Work<'_, 'g, T> {
        let offsets = rows.start - self.rows.start..rows.end - self.rows.start;
        let results = self.results.as_deref_mut().map(|results| results.part_mut(offsets.clone()));
        Work {
            rows,
            weights: self.weights.slice(offsets),
            results,
            out: self.out.as_deref_mut(),
            scale: self.scale,
        }
    }

    /// The whole buffer of the output, which holds `T`.
    #[cfg(simd)]
    #[inline(always)]
    pub(super) fn native(&mut self) -> &mut [T] {
        crate::error::Assured::assured(self.out.as_deref_mut().and_then(|out| out.native()))
    }

    #[inline(always)]
    pub(super) fn weight(&self, row: usize) -> T {
        self.weights.get(row - self.rows.start)
    }

    #[inline(always)]
    pub(super) fn set_result(&mut self, row: usize, result: T) {
        if let Some(results) = &mut self.results {
            results.set(row - self.rows.start, result);
        }
    }

    /// The row's own class, if it is to be evaluated. Otherwise this records its outputs.
    #[inline(always)]
    pub(super) fn admit(&mut self, batch: &Batch<'_, T>, row: usize) -> Option<usize> {
        let class = if self.weight(row).is_zero() { None } else { batch.own_class(row) };
        if class.is_none() {
            self.skip(&batch.geometry, row);
        }
        class
    }

    /// Records the outputs of a row that has no weight, or no class.
    #[inline(never)]
    pub(super) fn skip(&mut self, geometry: &Geometry, row: usize) {
        self.set_result(row, T::NAN);
        if let Some(out) = &mut self.out {
            out.zero(geometry.start(row), geometry.step(), geometry.classes);
        }
    }
}

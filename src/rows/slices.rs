//! A row that lies in plain slices.

use super::by_row::{Piece, Storage};
use super::formula::{Inputs, Pass, Scaling};
use crate::error::InRange;
use crate::math::{Input, Output, RUN, Values};
use crate::operand::{Real, Sink};
use core::ops::Range;

/// The operands of one row. Logits that are in place need an `out` that they overwrite.
pub(crate) struct Slices<'a, T> {
    pub(crate) len: usize,
    pub(crate) logits: Input<'a, T>,
    pub(crate) targets: Values<'a, T>,
    pub(crate) extra: Values<'a, T>,
    /// The row's own class, which is in range.
    pub(crate) own: usize,
    /// The row's number in its batch.
    pub(crate) index: usize,
    /// Its scale includes the row's weight.
    pub(crate) out: Option<Sink<'a, T>>,
}

impl<'a, T: Real> Slices<'a, T> {
    #[inline(always)]
    pub(crate) fn new(logits: &'a [T], out: Option<Sink<'a, T>>) -> Self {
        let (len, logits) = (logits.len(), Input::apart(logits));
        Self { len, logits, targets: Values::ZERO, extra: Values::ZERO, own: 0, index: 0, out }
    }

    #[inline(always)]
    pub(crate) fn in_place(logits: &'a mut [T]) -> Self {
        Self { len: logits.len(), logits: Input::IN_PLACE, ..Self::new(&[], Some(Sink::overwrite(logits))) }
    }

    #[inline(always)]
    pub(super) fn factor(&self) -> T {
        self.out.as_ref().map_or(T::ONE, |out| out.scale)
    }

    /// A copy that the compiler can keep in registers, knowing that no store changes it.
    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Slices<'_, T> {
        let out = self.out.as_mut().map(|sink| Sink { out: &mut *sink.out, ..*sink });
        Slices { out, ..*self }
    }

    #[inline(always)]
    fn written(&self) -> &[T] {
        self.out.as_ref().map_or(&[], |sink| sink.out)
    }
}

impl<T: Real> Storage<T> for Slices<'_, T> {
    const STEPS: usize = RUN;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn wants_output(&self) -> bool {
        self.out.is_some()
    }

    #[inline(always)]
    fn has_room(&self) -> bool {
        self.out.as_ref().is_some_and(|sink| !sink.accumulate)
    }

    #[inline(always)]
    fn logit(&mut self, class: usize) -> T {
        self.logits.or(self.written()).element(class)
    }

    #[inline(always)]
    fn target(&mut self, class: usize) -> T {
        self.targets.get(class)
    }

    #[inline(always)]
    fn open(&mut self, span: Range<usize>, pass: Pass, kept: bool, _: Inputs) -> Piece<'_, T> {
        let (targets, extra) = (self.targets.slice(span.clone()), self.extra.slice(span.clone()));
        if pass == Pass::Read {
            let logits = Input::apart(self.logits.or(self.written()).part(span));
            return Piece { logits, targets, extra, out: Output::new(None), accumulate: false };
        }
        let logits = if kept { Input::IN_PLACE } else { self.logits.slice(span.clone()) };
        let accumulate = pass == Pass::Write && !self.has_room();
        let out = Output::new(self.out.as_mut().map(|sink| sink.out.part_mut(span)));
        Piece { logits, targets, extra, out, accumulate }
    }

    #[inline(always)]
    fn scale_kept(&mut self, scaling: Scaling<T>, own: usize) -> bool {
        // With vectors, the general pass is as fast.
        let (false, Some(Sink { out, .. })) = (cfg!(simd), &mut self.out) else { return false };
        scale_plainly(out, scaling, own);
        true
    }
}

/// As [`Row::scale_kept`](super::Row::scale_kept), one value at a time.
#[inline(always)]
pub(super) fn scale_plainly<T: Real>(
    kept: &mut [T],
    Scaling { factor, offset, own }: Scaling<T>,
    class: usize,
) {
    kept.iter_mut().for_each(|value| *value = value.mul_add(factor, offset));
    if let Some(value) = own {
        kept.set(class, value);
    }
}

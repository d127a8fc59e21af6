//! A row that lies in plain slices.

use crate::math::{Input, Values};
use crate::operand::{Real, Sink};

/// The operands of one row. Logits that are in place need an `out` that they overwrite.
pub(crate) struct Slices<'a, T> {
    pub(crate) len: usize,
    pub(crate) logits: Input<'a, T>,
    /// As many as the logits, or none for a formula that reads none.
    pub(crate) targets: &'a [T],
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
        Self { len, logits, targets: &[], extra: Values::ZERO, own: 0, index: 0, out }
    }

    #[inline(always)]
    pub(crate) fn in_place(logits: &'a mut [T]) -> Self {
        Self { len: logits.len(), logits: Input::IN_PLACE, ..Self::new(&[], Some(Sink::overwrite(logits))) }
    }

    #[inline(always)]
    pub(super) fn factor(&self) -> T {
        self.out.as_ref().map_or(T::ONE, |out| out.scale)
    }

    /// Wherever they are.
    #[inline(always)]
    pub(crate) fn logits(&self) -> &[T] {
        self.logits.or(self.out.as_ref().map_or(&[], |sink| sink.out))
    }

    /// A copy that the compiler can keep in registers, knowing that no store changes it.
    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Slices<'_, T> {
        let out = self.out.as_mut().map(|sink| Sink { out: &mut *sink.out, ..*sink });
        Slices { out, ..*self }
    }
}

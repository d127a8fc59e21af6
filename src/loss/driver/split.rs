//! Cuts a large call into parts at places that depend only on its shape, so that the result has
//! the same bits on any number of threads, and without the `rayon` feature.

use super::Layout;
use crate::operand::{Grad, Real};
use core::ops::Range;

/// Consecutive losses and the outputs that belong to them.
pub(super) struct Part<'a, T> {
    pub(super) range: Range<usize>,
    pub(super) losses: &'a mut [T],
    pub(super) grad: Grad<'a, T>,
}

impl<T: Real> Part<'_, T> {
    pub(super) fn slice(&mut self, layout: &Layout, range: Range<usize>) -> Part<'_, T> {
        let (origin, logits) = (self.range.start, layout.logits(&range));
        let losses = self.losses.get_mut(range.start - origin..range.end - origin).unwrap_or_default();
        let origin = origin * layout.width;
        Part { range, losses, grad: self.grad.slice(logits.start - origin..logits.end - origin) }
    }

    /// Runs `work`, which reads `cost` elements per loss, on each piece, and merges in order.
    #[cfg(hosted)]
    pub(super) fn reduce<R: Send>(
        self,
        layout: &Layout,
        cost: usize,
        work: &(impl Fn(Part<'_, T>) -> R + Sync),
        merge: fn(R, R) -> R,
    ) -> R {
        /// Less work than this is not worth another thread's waking.
        const LEAF: usize = 1 << 17;
        let Self { range, losses, grad: Grad { out, scale, accumulate } } = self;
        // Halves that start on a cache line share none, and leave the row groups whole.
        let half = if range.len() >= 128 { range.len() / 128 * 64 } else { range.len() / 2 };
        let half = half - half % layout.group;
        // Neighbouring long rows overlap their passes, so a few are kept together.
        let leaf = if range.len() < 16 { 8 * LEAF } else { LEAF };
        let cut = if range.len() * cost > leaf { half } else { 0 };
        let (first_losses, losses) = losses.split_at_mut(cut.min(losses.len()));
        let (first_out, out) = out.split_at_mut((cut * layout.width).min(out.len()));
        let middle = range.start + cut;
        let second = Part { range: middle..range.end, losses, grad: Grad { out, scale, accumulate } };
        if cut == 0 {
            return work(second);
        }
        let first = Part {
            range: range.start..middle,
            losses: first_losses,
            grad: Grad { out: first_out, scale, accumulate },
        };
        let (first, second) = crate::simd::join(
            || first.reduce(layout, cost, work, merge),
            || second.reduce(layout, cost, work, merge),
        );
        merge(first, second)
    }

    /// A microcontroller has no threads to prepare for, and no stack to spare for recursion.
    #[cfg(not(hosted))]
    #[inline(always)]
    pub(super) fn reduce<R>(
        self,
        _: &Layout,
        _: usize,
        work: &impl Fn(Part<'_, T>) -> R,
        _: fn(R, R) -> R,
    ) -> R {
        work(self)
    }
}

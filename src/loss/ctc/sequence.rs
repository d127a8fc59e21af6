//! One sequence: from its frames to its loss and gradient.

use super::lattice::Lattice;
use super::leak::leak;
use super::{Batch, Ctc};
use crate::error::InRange;
use crate::kernel::{log_softmax_in_place, softmax_in_place, sum};
use crate::math::{Total, log1p};
use crate::operand::{Grad, Real};
use core::ops::Range;

pub(super) struct Sequence<'a, T> {
    pub(super) batch: &'a Batch<'a, T>,
    pub(super) index: usize,
    pub(super) frames: usize,
    /// Where its ids are among the targets.
    pub(super) target: Range<usize>,
}

impl<T: Real> Sequence<'_, T> {
    /// The index of a frame's first logit.
    pub(super) fn start(&self, frame: usize) -> usize {
        self.batch.layout.row(self.index, frame) * self.batch.layout.classes
    }

    /// Returns the loss, and how many frames of the gradient it has written. `row` has room for a frame.
    #[inline(never)]
    pub(super) fn evaluate(
        &self,
        ctc: &Ctc<T>,
        factor: T,
        grad: Option<&mut Grad<'_, T>>,
        row: &mut [T],
        scratch: &mut [T],
    ) -> (T, usize) {
        let ids = self.target.clone().map(|position| self.batch.targets.get(position) as usize);
        let lattice =
            &mut Lattice::new(ids, ctc.blank, if grad.is_some() { self.frames } else { 0 }, scratch);
        let loss = self.forward(ctc, lattice, row);
        if loss == T::INFINITY && ctc.zero_infinity {
            return (T::ZERO, 0);
        }
        let divisor = T::from_len(if ctc.per_label { self.target.len().max(1) } else { 1 });
        let written = if grad.is_some() { self.frames } else { 0 };
        if let Some(grad) = grad {
            let factor = if loss.is_finite() { factor * grad.scale / divisor } else { T::NAN };
            self.backward(ctc, lattice, factor, row, grad);
        }
        // The recursion leaves an error of some `ε` for each frame, which would swamp a small loss.
        let is_small = loss < T::from(0.25) && !ctc.log_probabilities;
        let loss = if is_small { self.small_loss(lattice, row) } else { loss };
        (loss.at_least(T::ZERO) / divisor, written)
    }

    #[inline(never)]
    fn forward(&self, ctc: &Ctc<T>, lattice: &mut Lattice<'_, T>, row: &mut [T]) -> T {
        lattice.restart();
        for frame in 0..self.frames {
            self.batch.logits.copy_to(self.start(frame), row);
            if !ctc.log_probabilities {
                log_softmax_in_place(row);
            }
            lattice.advance(frame, row);
        }
        T::ZERO - lattice.log_probability()
    }

    #[inline(never)]
    fn backward(
        &self,
        ctc: &Ctc<T>,
        lattice: &mut Lattice<'_, T>,
        factor: T,
        row: &mut [T],
        grad: &mut Grad<'_, T>,
    ) {
        lattice.turn_back();
        for frame in (0..self.frames).rev() {
            if ctc.log_probabilities {
                row.fill(T::ZERO);
            } else {
                self.batch.logits.copy_to(self.start(frame), row);
                softmax_in_place(row);
            }
            let likeliest = row.iter().position(|&probability| probability > T::from(0.5));
            lattice.retreat(frame, row);
            if let Some(class) = likeliest {
                // Its own difference may cancel. The slopes of a frame sum to 0.
                row.set(class, T::ZERO);
                row.set(class, -sum(row));
            }
            row.iter_mut().for_each(|slope| *slope = *slope * factor);
            grad.scatter(self.start(frame), 1, row);
        }
    }

    /// The loss from the probability of missing the target, which is a sum of small, positive terms.
    #[inline(never)]
    fn small_loss(&self, lattice: &mut Lattice<'_, T>, row: &mut [T]) -> T {
        let mut missed = Total::ZERO;
        lattice.restart();
        for frame in 0..self.frames {
            self.batch.logits.copy_to(self.start(frame), row);
            softmax_in_place(row);
            missed = missed.add_unguarded(leak(lattice, row));
            self.batch.logits.copy_to(self.start(frame), row);
            log_softmax_in_place(row);
            lattice.advance(frame, row);
        }
        let (_, [blanks, labels]) = lattice.probabilities();
        let len = self.target.len();
        let unfinished = blanks.part(0..len).iter().chain(labels.part(0..len.saturating_sub(1)));
        -log1p(-unfinished.fold(missed, |sum, &mass| sum.add_unguarded(mass)).value())
    }
}

//! The log-sum-exp over axes that are apart, whose elements form no row.
//!
//! A *fibre* is the elements of one result. Each step is an elementwise [`Term`] over the pieces of a
//! [`Tiling`], and reads the maximum of each slot's fibre.

use crate::error::InRange;
use crate::kernel::reduce::{TILE, Tiling};
use crate::kernel::softmax::top::{gap, shift};
use crate::math::{exp_clamped, log1p, sweep};
use crate::operand::{Broadcast, Grad, Real, Source};
use crate::simd::{Step, WIDEST, dispatch};
use core::ops::Range;

/// A function of a logit `x`, and of `e = exp(x - max)`.
#[derive(Clone, Copy)]
enum Term {
    /// 1 at the maximum.
    Top,
    /// `e`, except at the maximum.
    BelowTop,
    Exponential,
}

/// Some fibres that are worked on together.
struct Panel<'a, T> {
    logits: &'a Source<'a, T>,
    tiling: &'a Tiling<'a>,
    results: Range<usize>,
    /// The maximum of each slot's fibre.
    maxima: [T; TILE],
}

pub(super) fn log_sum_exp<T: Real>(logits: &Source<'_, T>, layout: &Broadcast, out: &mut [T]) {
    let (tiling, [mut tops, mut excess]) = (Tiling::new(layout), [[T::ZERO; TILE]; 2]);
    for results in tiling.panels() {
        let out = out.part_mut(results.clone());
        // Unshifted, a fibre of -inf gives -inf.
        let panel = Panel::new(logits, &tiling, results, |index, max| {
            out.set(index, max);
            max
        });
        panel.sum(Term::Top, &mut tops);
        panel.sum(Term::BelowTop, &mut excess);
        excess.iter_mut().zip(tops).for_each(|(excess, tops)| *excess = tops - T::ONE + *excess);
        // Never fewer than a register's worth, so that every panel runs on the same backend.
        let excess = excess.part_mut(0..out.len().max(WIDEST));
        dispatch!(T, excess.len(), logarithms(excess));
        out.iter_mut().zip(excess).for_each(|(max, log_sum)| *max = *max + *log_sum);
    }
}

pub(super) fn log_sum_exp_backward<T: Real>(
    logits: &Source<'_, T>,
    layout: &Broadcast,
    upstream: &[T],
    grad: &mut Grad<'_, T>,
) {
    let (tiling, [mut shares, mut block]) = (Tiling::new(layout), [[T::ZERO; TILE]; 2]);
    for results in tiling.panels() {
        let panel = Panel::new(logits, &tiling, results.clone(), |_, max| shift(max));
        panel.sum(Term::Exponential, &mut shares);
        for (share, &upstream) in shares.iter_mut().zip(upstream.part(results.clone())) {
            *share = (grad.scale / *share).weighted(upstream);
        }
        tiling.spread(&mut shares);
        for piece in tiling.pieces(&results) {
            let block = block.part_mut(0..piece.len());
            panel.fill(Term::Exponential, piece.start, block);
            block.iter_mut().zip(shares).for_each(|(e, share)| *e = e.weighted(share));
            grad.scatter(piece.start, 1, block);
        }
    }
}

impl<'a, T: Real> Panel<'a, T> {
    /// `origin` turns the maximum of each fibre into what its logits are measured from.
    #[inline(always)]
    fn new(
        logits: &'a Source<'a, T>,
        tiling: &'a Tiling<'a>,
        results: Range<usize>,
        mut origin: impl FnMut(usize, T) -> T,
    ) -> Self {
        let mut maxima = [T::ZERO; TILE];
        tiling.max(&results, &mut |start, block| logits.copy_to(start, block), &mut maxima);
        maxima.iter_mut().take(results.len()).enumerate().for_each(|(index, max)| *max = origin(index, *max));
        tiling.spread(&mut maxima);
        Self { logits, tiling, results, maxima }
    }

    /// Leaves the sum over each fibre at the front of `sums`.
    fn sum(&self, term: Term, sums: &mut [T; TILE]) {
        self.tiling.scaled_sum(
            &self.results,
            &mut |start, block| self.fill(term, start, block),
            T::ONE,
            sums,
        );
    }

    /// The terms of the piece that starts at `start` and is as long as `out`.
    #[inline(never)]
    fn fill(&self, term: Term, start: usize, out: &mut [T]) {
        self.logits.copy_to(start, out);
        dispatch!(T, out.len(), terms(term, &self.maxima, out));
    }
}

/// Replaces each logit by its term.
#[inline(always)]
fn terms<T: Real, V: Step<T>>(zero: V, term: Term, maxima: &[T], logits: &mut [T]) {
    sweep(
        zero,
        logits.len(),
        logits,
        #[inline(always)]
        |at, old| {
            let (x, max) = (at.load(old), at.load(maxima));
            if let Term::Top = term {
                return (zero.constant(1.0).only_if(x.equal(max)), []);
            }
            let e = exp_clamped(gap(x, max));
            (if let Term::BelowTop = term { e.zero_if(x.equal(max)) } else { e }, [])
        },
    );
}

#[inline(always)]
fn logarithms<T: Real, V: Step<T>>(zero: V, excesses: &mut [T]) {
    sweep(
        zero,
        excesses.len(),
        excesses,
        #[inline(always)]
        |at, old| (log1p(at.load(old)), []),
    );
}

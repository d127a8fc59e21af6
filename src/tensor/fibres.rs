//! The softmax family over elements that lie in any pattern.
//!
//! A *fibre* is the elements that are normalized together. Each step is an elementwise [`Term`]
//! over the pieces of a [`Tiling`], reading what earlier steps found out about each slot's fibre.

use super::softmax::{Function, log_softmax_slope};
use crate::kernel::fold::{TILE, Tiling};
use crate::kernel::softmax::formula::{exponential, gap, shift};
use crate::math::{Operand, log1p, sweep};
use crate::operand::{Broadcast, Buffer, Grad, Real, Source};
use crate::simd::{Step, WIDEST, dispatch};
use core::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pass {
    Forward(Function),
    Backward(Function),
}

/// A function of a logit `x`, its `e = exp(x - max)`, its upstream `u` and the [`Known`] values.
#[derive(Clone, Copy)]
enum Term {
    /// 1 at the maximum.
    Top,
    /// `u` at the maximum, `-inf` elsewhere.
    TopUpstream,
    Upstream,
    /// `gap - offset`.
    LogShare,
    Exponential,
    /// `e`, except at the maximum.
    BelowTop,
    /// `e · (u - origin)`.
    Moment,
    /// `e · share`.
    Share,
    /// `e · (u - origin - offset) · share`.
    SoftmaxSlope,
    /// `(u - e · origin + u · offset) · share`, for the sum of `u` and the excess.
    LogSoftmaxSlope,
}

/// What is known of each slot's fibre.
struct Known<T> {
    max: [T; TILE],
    share: [T; TILE],
    origin: [T; TILE],
    offset: [T; TILE],
}

pub(super) struct Fibres<'a, T> {
    pub(super) logits: &'a Source<'a, T>,
    /// One for each result of the forward pass, or empty.
    pub(super) upstream: &'a [T],
}

impl<T: Real> Fibres<'_, T> {
    #[inline(never)]
    pub(super) fn run(&self, pass: Pass, layout: &Broadcast, mut out: Grad<'_, T>) {
        let (tiling, zeros) = (Tiling::new(layout), [T::ZERO; TILE]);
        let (mut known, mut found) =
            (Known { max: zeros, share: zeros, origin: zeros, offset: zeros }, zeros);
        for panel in tiling.panels() {
            let panel = Panel { fibres: self, tiling: &tiling, results: panel };
            if let Some(term) = panel.measure(pass, &mut known, &mut found) {
                for piece in tiling.pieces(&panel.results) {
                    self.evaluate(term, &known, piece.start, out.slice(piece));
                }
            } else {
                out.slice(panel.results).record(&found);
            }
        }
    }

    /// The terms of the piece that starts at `start` and is as long as `out`.
    #[inline(never)]
    fn evaluate(&self, term: Term, known: &Known<T>, start: usize, out: Grad<'_, T>) {
        let (range, mut buffer) = (start..start + out.out.len(), Buffer::<T, TILE>::new());
        let upstream = self.upstream.get(range.clone()).unwrap_or_default();
        let logits = self.logits.read(range, &mut buffer).values();
        dispatch!(T, logits.len(), terms(term, known, logits, upstream, out));
    }
}

struct Panel<'a, T> {
    fibres: &'a Fibres<'a, T>,
    tiling: &'a Tiling<'a>,
    results: Range<usize>,
}

impl<T: Real> Panel<'_, T> {
    /// Fills `known` and returns the term to write, or for a log-sum-exp leaves it in `found`.
    #[inline(always)]
    fn measure(&self, pass: Pass, known: &mut Known<T>, found: &mut [T; TILE]) -> Option<Term> {
        use Function::{LogSoftmax, LogSumExp, Softmax};
        let fill = &mut |start, block: &mut [T]| self.fibres.logits.copy_to(start, block);
        self.tiling.max(&self.results, fill, found);
        if pass == Pass::Forward(LogSumExp) {
            // Unshifted, a fibre of -inf gives -inf.
            known.share = *found;
            self.keep(found, &mut known.max, |_, max| max);
            self.excess(known, found);
            self.log1p(found);
            self.each(found, |index, log_sum| known.share[index % TILE] + log_sum);
            return None;
        }
        self.keep(found, &mut known.max, |_, max| shift(max));

        Some(match pass {
            Pass::Forward(LogSoftmax) => {
                self.excess(known, found);
                self.log1p(found);
                self.keep(found, &mut known.offset, |_, log_sum| log_sum);
                Term::LogShare
            }
            Pass::Backward(LogSoftmax) => {
                self.excess(known, found);
                self.keep(found, &mut known.offset, |_, excess| excess);
                self.keep(found, &mut known.share, |_, excess| T::ONE / (T::ONE + excess));
                self.sum(Term::Upstream, known, found);
                self.keep(found, &mut known.origin, |_, sum| sum);
                Term::LogSoftmaxSlope
            }
            Pass::Backward(Softmax) => {
                // Measured from the top class's upstream value, that class's gradient does not cancel.
                let fill = &mut |start, block: &mut [T]| {
                    self.fibres.evaluate(Term::TopUpstream, known, start, Grad::overwrite(block));
                };
                self.tiling.max(&self.results, fill, found);
                self.keep(found, &mut known.origin, |_, origin| origin);
                self.sum(Term::Exponential, known, found);
                self.keep(found, &mut known.share, |_, sum| T::ONE / sum);
                self.sum(Term::Moment, known, found);
                self.keep(found, &mut known.offset, |_, moment| moment);
                known
                    .offset
                    .iter_mut()
                    .zip(&known.share)
                    .for_each(|(moment, &share)| *moment = *moment * share);
                Term::SoftmaxSlope
            }
            Pass::Forward(_) | Pass::Backward(LogSumExp) => {
                let upstream = Operand::each(self.fibres.upstream).slice(self.results.clone());
                let factors = if pass == Pass::Forward(Softmax) { Operand::all(T::ONE) } else { upstream };
                self.sum(Term::Exponential, known, found);
                self.keep(found, &mut known.share, |index, sum| (T::ONE / sum).weighted(factors.get(index)));
                Term::Share
            }
        })
    }

    fn sum(&self, term: Term, known: &Known<T>, found: &mut [T; TILE]) {
        let fill =
            &mut |start, block: &mut [T]| self.fibres.evaluate(term, known, start, Grad::overwrite(block));
        self.tiling.scaled_sum(&self.results, fill, T::ONE, found);
    }

    /// `Σ e - 1`, without forming the sum. Overwrites `known.origin`.
    fn excess(&self, known: &mut Known<T>, found: &mut [T; TILE]) {
        self.sum(Term::Top, known, found);
        known.origin = *found;
        self.sum(Term::BelowTop, known, found);
        self.each(found, |index, below| known.origin[index % TILE] - T::ONE + below);
    }

    /// Never fewer than a register's worth, so that every panel runs on the same backend.
    fn log1p(&self, values: &mut [T; TILE]) {
        #[inline(always)]
        fn lanes<T: Real, V: Step<T>>(zero: V, values: &mut [T]) {
            sweep(
                zero,
                values.len(),
                values,
                #[inline(always)]
                |at, old| (log1p(at.load(old)), []),
            );
        }
        let values = values.get_mut(..self.results.len().max(WIDEST)).unwrap_or_default();
        dispatch!(T, values.len(), lanes(values));
    }

    /// Maps the results at the front of `values`.
    #[inline(always)]
    fn each(&self, values: &mut [T; TILE], map: impl Fn(usize, T) -> T) {
        for (index, value) in values.iter_mut().enumerate().take(self.results.len()) {
            *value = map(index, *value);
        }
    }

    /// Gives each of the `slots` a function of what was `found` for its fibre.
    #[inline(always)]
    fn keep(&self, found: &[T; TILE], slots: &mut [T; TILE], map: impl Fn(usize, T) -> T) {
        *slots = *found;
        self.each(slots, map);
        self.tiling.spread(slots);
    }
}

#[inline(always)]
fn terms<T: Real, V: Step<T>>(
    zero: V,
    term: Term,
    known: &Known<T>,
    logits: &[T],
    upstream: &[T],
    Grad { out, scale, accumulate }: Grad<'_, T>,
) {
    sweep(
        zero,
        logits.len(),
        out,
        #[inline(always)]
        |at, old| {
            let (x, u, max) = (at.load(logits), at.load(upstream), at.load(&known.max));
            let (share, origin, offset) =
                (at.load(&known.share), at.load(&known.origin), at.load(&known.offset));
            let value = match term {
                Term::Top => zero.constant(1.0).only_if(x.equal(max)),
                Term::TopUpstream => V::select(x.equal(max), u, zero.splat(-T::INFINITY)),
                Term::Upstream => u,
                Term::LogShare => gap(x, max) - offset,
                _ => {
                    let (e, [_, below]) = exponential(x, max);
                    match term {
                        Term::BelowTop => below,
                        Term::Moment => (u - origin).weighted(e),
                        Term::Share => e.weighted(share),
                        Term::SoftmaxSlope => (u - origin - offset).weighted(e) * share,
                        Term::LogSoftmaxSlope => log_softmax_slope(e, u, origin, offset) * share,
                        _ => e,
                    }
                }
            };
            (Grad::combine(accumulate, at, old, value * zero.splat(scale)), [])
        },
    );
}

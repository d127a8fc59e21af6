//! A sweep over logits of any storage type, with a second operand beside them.

use crate::math::{At, Operand, Total, spans, sweep};
use crate::operand::{Buffer, Logits, Real, Source};
use crate::simd::{Cache, Step};

/// `len` logits from `start`, and as many values beside them: labels or an upstream gradient.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a, T> {
    /// An empty `Real` to read the logits from the output, in place.
    pub(crate) source: Source<'a, T>,
    pub(crate) start: usize,
    pub(crate) len: usize,
    pub(crate) beside: Operand<'a, T>,
}

/// What a pass has loaded. The compiler drops the loads that a step does not use.
#[derive(Clone, Copy)]
pub(crate) struct Loaded<V> {
    pub(crate) logit: V,
    pub(crate) beside: V,
    /// What the output held.
    pub(crate) old: V,
}

impl<'a, T: Real> Row<'a, T> {
    #[inline(always)]
    pub(crate) fn of(logits: impl Into<Logits<'a, T>>) -> Self {
        let Logits { source, shape } = logits.into();
        Self { source, start: 0, len: shape.count(), beside: Operand::all(T::ZERO) }
    }

    #[inline(always)]
    pub(crate) fn in_place(len: usize) -> Self {
        Self { source: Source::Real(&[]), start: 0, len, beside: Operand::all(T::ZERO) }
    }

    #[inline(always)]
    pub(crate) fn beside(self, values: &'a [T]) -> Self {
        Self { beside: Operand::each(values), ..self }
    }

    /// One logit; `out` is the output.
    #[inline(always)]
    pub(crate) fn get(&self, index: usize, out: &[T]) -> T {
        match self.source {
            Source::Real([]) => Operand::each(out).get(index),
            Source::Real(values) => Operand::each(values).get(self.start + index),
            _ => self.source.get(self.start + index),
        }
    }

    /// As [`sweep`], widening the logits through `buffer` if they need it.
    #[inline(always)]
    pub(crate) fn pass<V: Step<T>, const SUMS: usize>(
        &self,
        zero: V,
        buffer: &mut Buffer<T>,
        out: &mut [T],
        mut step: impl FnMut(Loaded<V>) -> (V, [V; SUMS]),
    ) -> [Total<T>; SUMS] {
        let mut totals = [Total::ZERO; SUMS];
        for range in spans(0..self.len, self.source.span_limit()) {
            let logits = self.source.read(self.start + range.start..self.start + range.end, buffer).values();
            let (beside, first) = (self.beside.slice(range.clone()), range.start == 0);
            let (len, out) = (range.len(), out.get_mut(range).unwrap_or_default());
            let parts = sweep(
                zero,
                len,
                out,
                #[inline(always)]
                |at, old| {
                    if SUMS >= 2 {
                        // Softmax's costly pass hides the wait for the next row, and for its own output.
                        at.prefetch(logits, len, Cache::First);
                        at.prefetch(old, 256, Cache::First);
                    }
                    step(Loaded {
                        logit: at.load_either(logits, old),
                        beside: at.read(beside),
                        old: at.load(old),
                    })
                },
            );
            for k in 0..SUMS {
                totals[k] = if first { parts[k] } else { totals[k].add_unguarded(parts[k].value()) };
            }
        }
        totals
    }

    /// The largest logit, not counting NaN; `-inf` if there is none.
    #[inline(always)]
    pub(crate) fn max<V: Step<T>>(&self, zero: V, buffer: &mut Buffer<T>, out: &[T]) -> T {
        let mut max = [zero.splat(-T::INFINITY); 2];
        for range in spans(self.start..self.start + self.len, self.source.span_limit()) {
            let values = if let Source::Real([]) = self.source {
                out
            } else {
                self.source.read(range, buffer).values()
            };
            // Seeing a value twice does no harm, so the ends overlap instead of needing a mask.
            let ends = values.len().min(V::LANES);
            if ends >= V::MIN_LEN {
                max[0] = max[0].at_least(At::new(zero, values.len() - ends, ends).load(values));
            }
            let mut steps = values.chunks_exact(2 * V::LANES);
            for step in &mut steps {
                max[0] = max[0].at_least(At::new(zero, 0, V::LANES).load(step));
                max[1] = max[1].at_least(At::new(zero, V::LANES, V::LANES).load(step));
            }
            if V::LANES > 1 && steps.remainder().len() > V::LANES {
                max[1] = max[1].at_least(At::new(zero, 0, V::LANES).load(steps.remainder()));
            }
        }
        max[0].at_least(max[1]).max_lane()
    }
}

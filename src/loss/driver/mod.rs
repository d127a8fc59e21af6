//! Weights, validation, reduction and gradients, written once for every loss.
//!
//! A loss describes itself as [`Terms`]: a tensor of unreduced losses that it can evaluate a span
//! at a time. [`drive`] first surveys the weights and labels, which gives the divisor and finds
//! every error before anything is written, and then evaluates.

mod elementwise;
mod rows;
mod split;
mod weight_grad;

pub(crate) use elementwise::Elementwise;
pub(crate) use rows::{check_class_ids, split_classes};

use super::{Outputs, Reduced};
use crate::error::Result;
use crate::kernel::{tally, total};
use crate::math::{Operand, Total, spans};
use crate::operand::{BLOCK, Buffer, Expanded, Grad, Real, Reduction, Shape, Weights, check_option};
use core::ops::Range;
use split::Part;

/// The unreduced losses of one call.
pub(crate) trait Terms<T: Real>: Sync {
    /// Multiplies the weights from `start` on by what the labels make of them, keeping zeros zero.
    /// Called only if [`Layout::reweighs`].
    fn reweigh(&self, _start: usize, _weights: &mut [T]) {}

    /// Refuses bad labels in `range`, except under a zero weight.
    fn check(&self, _range: Range<usize>, _weights: Operand<'_, T>) -> Result<()> {
        Ok(())
    }

    /// Returns `Σ w·l`, which may overflow, and fills the span's outputs. Must not panic on
    /// labels that `check` would refuse.
    fn evaluate(&self, span: Span<'_, T>) -> Total<T>;
}

/// Consecutive losses to evaluate.
pub(crate) struct Span<'a, T> {
    pub(crate) range: Range<usize>,
    /// From the start of the range, as `losses` is.
    pub(crate) weights: Operand<'a, T>,
    /// For each `w·l`, or empty.
    pub(crate) losses: &'a mut [T],
    /// For the gradient of `Σ w·l`, or unwanted. Covers the whole groups that the range touches.
    pub(crate) grad: Grad<'a, T>,
}

/// How the losses of one call lie over its logits.
pub(crate) struct Layout {
    /// Of the unreduced losses.
    pub(crate) shape: Shape,
    /// Logits per loss.
    pub(crate) width: usize,
    /// Losses whose logits are interleaved, and contiguous only together.
    pub(crate) group: core::num::NonZeroUsize,
    /// The longest span that `Terms` takes; at least [`BLOCK`].
    pub(crate) span_limit: usize,
    pub(crate) reweighs: bool,
    /// Whether weights may have one more axis, of size 1.
    pub(crate) allow_trailing_one: bool,
}

impl Layout {
    /// One loss for each row of `width` logits.
    pub(crate) fn rows(shape: Shape, width: usize) -> Self {
        let group = core::num::NonZeroUsize::MIN;
        Self { shape, width, group, span_limit: BLOCK, reweighs: false, allow_trailing_one: false }
    }

    /// The logits of the whole groups that these losses touch.
    fn logits(&self, losses: &Range<usize>) -> Range<usize> {
        let start = losses.start - losses.start % self.group;
        let end = losses.end + (self.group.get() - losses.end % self.group) % self.group;
        start * self.width..end * self.width
    }
}

/// Runs one call of a loss.
pub(crate) fn drive<T: Real>(
    terms: &dyn Terms<T>,
    layout: &Layout,
    weights: &Weights<'_, T>,
    reduction: Reduction<T>,
    outputs: &mut Outputs<'_, T>,
) -> Result<Reduced<T>> {
    // The stages are functions of their own so that no two are on a small stack at once.
    let mut job = None;
    let mut result = prepare(&mut job, (terms, layout), weights, reduction, outputs);
    if let (Some(job), Ok(reduced)) = (&job, &mut result) {
        job.losses_and_gradient(reduced, outputs);
        if let Some(grad) = outputs.weight_grad.take() {
            job.weight_gradient(reduced, outputs.upstream, grad);
        }
    }
    result
}

/// Finds every error, fills in `job`, and returns the result but for its sum.
#[inline(never)]
fn prepare<'a, T: Real>(
    job: &mut Option<Job<'a, T>>,
    (terms, layout): (&'a dyn Terms<T>, &'a Layout),
    weights: &Weights<'a, T>,
    reduction: Reduction<T>,
    outputs: &Outputs<'_, T>,
) -> Result<Reduced<T>> {
    let reduction = outputs.reduction.unwrap_or(reduction);
    if let Reduction::DivideBy(divisor) = reduction {
        check_option("divisor", divisor, divisor.is_finite(), "a finite number")?;
    }
    let count = layout.shape.count();
    let job =
        job.insert(Job { terms, layout, weights: weights.expand(&layout.shape, layout.allow_trailing_one)? });
    outputs.check_lengths(count, count * layout.width, weights.shape.count())?;
    let (weight, nonzero) = job.survey()?;
    Ok(Reduced { weight, nonzero: nonzero as u64, count: count as u64, ..Reduced::empty(reduction) })
}

/// A factor of the gradient that cannot be one scale for the whole call.
#[derive(Clone, Copy)]
enum Chain<'a, T> {
    Upstream(&'a [T]),
    /// So large or small that its reciprocal is no normal number.
    Divisor(Total<T>),
}

impl<T: Real> Chain<'_, T> {
    #[inline]
    fn apply(self, index: usize, value: T) -> T {
        match self {
            Self::Upstream(upstream) => value.weighted(Operand::each(upstream).get(index)),
            Self::Divisor(divisor) => Total::of(value).over(divisor),
        }
    }
}

struct Job<'a, T> {
    terms: &'a dyn Terms<T>,
    layout: &'a Layout,
    weights: Expanded<'a, T>,
}

impl<T: Real> Job<'_, T> {
    fn span_limit(&self, chain: Option<Chain<'_, T>>) -> usize {
        if self.layout.reweighs || chain.is_some() {
            BLOCK
        } else {
            self.layout.span_limit.min(self.weights.span_limit())
        }
    }

    /// The weights of a span, times what the labels and `chain` make of them.
    fn weights<'b>(
        &'b self,
        range: Range<usize>,
        chain: Option<Chain<'_, T>>,
        buffer: &'b mut Buffer<T>,
    ) -> Operand<'b, T> {
        if !self.layout.reweighs && chain.is_none() {
            return self.weights.read(range, buffer);
        }
        let weights = buffer.take(range.len());
        self.weights.copy_to(range.start, weights);
        if self.layout.reweighs {
            self.terms.reweigh(range.start, weights);
        }
        if let Some(chain) = chain {
            for (index, weight) in range.zip(&mut *weights) {
                *weight = chain.apply(index, *weight).zero_if(weight.is_zero());
            }
        }
        Operand::each(weights)
    }

    /// Checks the labels. Returns the sum of the weights and how many are not zero.
    #[inline(always)]
    fn survey(&self) -> Result<(Total<T>, usize)> {
        // Broadcast weights need expanding only to see whether they mask a bad label.
        if cfg!(simd) && !self.layout.reweighs && self.weights.span_limit() == BLOCK {
            let unweighted = Job { weights: Weights::ONE.expand(&self.layout.shape, false)?, ..*self };
            if self.layout.shape.count() > BLOCK && unweighted.survey_each().is_ok() {
                let (kept, repeats) = (self.weights.layout.count(true), self.weights.layout.count(false));
                let (sum, nonzero) = tally(self.weights.values, kept);
                return Ok((sum.times(T::from_count(repeats as u64)), nonzero * repeats));
            }
        }
        self.survey_each()
    }

    #[cfg_attr(not(simd), inline(always))]
    fn survey_each(&self) -> Result<(Total<T>, usize)> {
        let whole = Part { range: 0..self.layout.shape.count(), losses: &mut [], grad: Grad::none() };
        let survey_part = |part: Part<'_, T>| {
            let (mut sum, mut nonzero, mut buffer) = (Total::ZERO, 0, Buffer::new());
            for range in spans(part.range, self.span_limit(None)) {
                let weights = self.weights(range.clone(), None, &mut buffer);
                self.terms.check(range.clone(), weights)?;
                let (span_sum, span_nonzero) = tally(weights, range.len());
                (sum, nonzero) = (sum.merge(span_sum), nonzero + span_nonzero);
            }
            Ok((sum, nonzero))
        };
        // A row's id and weight are surveyed in short spans, at the cost of several elements.
        whole.reduce(self.layout, self.layout.width.clamp(1, 4), &survey_part, |first, second| {
            let (first, second) = (first?, second?);
            Ok((first.0.merge(second.0), first.1 + second.1))
        })
    }

    /// One pass if the gradient has one scale for the whole call, and otherwise a second for it.
    #[inline(never)]
    fn losses_and_gradient(&self, reduced: &mut Reduced<T>, outputs: &mut Outputs<'_, T>) {
        let mut losses = outputs.losses.take().unwrap_or_default();
        let mut grad = outputs.grad.take().unwrap_or(Grad::none());
        let divisor = reduced.divisor_total();
        let factor = Total::of(grad.scale).over(divisor);
        let mut second_pass = None;
        if outputs.upstream.is_none() && factor.is_finite() && factor.abs() >= T::MIN_POSITIVE {
            grad.scale = factor;
        } else if outputs.upstream.is_none() && divisor.is_zero() {
            grad.zero();
            grad = Grad::none();
        } else if grad.is_wanted() {
            second_pass = Some(outputs.upstream.map_or(Chain::Divisor(divisor), Chain::Upstream));
        }
        let mut chain = None;
        loop {
            let (range, losses) = (0..self.layout.shape.count(), core::mem::take(&mut losses));
            let grad = grad.slice(0..if second_pass.is_none() { grad.out.len() } else { 0 });
            let sum = self.evaluate(chain, Part { range, losses, grad });
            if chain.is_none() {
                reduced.sum = sum;
            }
            chain = second_pass.take();
            if chain.is_none() {
                return;
            }
        }
    }

    #[inline(always)]
    fn evaluate(&self, chain: Option<Chain<'_, T>>, whole: Part<'_, T>) -> Total<T> {
        let evaluate_part = |mut part: Part<'_, T>| {
            let (mut sum, mut buffer) = (Total::ZERO, Buffer::new());
            for range in spans(part.range.clone(), self.span_limit(chain)) {
                let weights = self.weights(range.clone(), chain, &mut buffer);
                let Part { range, losses, grad } = part.slice(self.layout, range);
                let span_sum = self.terms.evaluate(Span { range: range.clone(), weights, losses, grad });
                sum = sum.merge(if span_sum.is_finite() {
                    span_sum
                } else {
                    self.sum_with_care(range, weights)
                });
            }
            sum
        };
        whole.reduce(self.layout, self.layout.width, &evaluate_part, Total::merge)
    }

    /// Sums a span again in a way that tells an overflow of the sum from an infinite term.
    #[cold]
    #[inline(never)]
    fn sum_with_care(&self, span: Range<usize>, weights: Operand<'_, T>) -> Total<T> {
        let (mut sum, mut buffer) = (Total::ZERO, Buffer::<T>::new());
        for range in spans(span.clone(), BLOCK) {
            let weights = weights.slice(range.start - span.start..range.end - span.start);
            let losses = buffer.take(range.len());
            self.terms.evaluate(Span { range, weights: Operand::all(T::ONE), losses, grad: Grad::none() });
            sum = sum.merge(total(losses, weights));
        }
        sum
    }
}

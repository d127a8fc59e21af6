//! Losses with one term per logit.

use super::{Layout, Span, Terms, drive};
use crate::error::Result;
use crate::kernel::{Elements, Formula, check_unit_labels, weighted_terms};
use crate::loss::{Call, Outputs, Reduced};
use crate::math::{Operand, Total};
use crate::operand::{Buffer, Expanded, Logits, Real, Reduction, Source, Weights};
use core::ops::Range;

/// A [`Formula`] over the operands of one call.
pub(crate) struct Elementwise<'a, T, F> {
    pub(crate) formula: F,
    pub(crate) logits: &'a Logits<'a, T>,
    pub(crate) weights: &'a Weights<'a, T>,
    pub(crate) labels: Source<'a, T>,
    /// The formula's third operand; 1 if there is none.
    pub(crate) extra: Option<&'a Expanded<'a, T>>,
}

impl<'a, T: Real, F: Formula<T>> Elementwise<'a, T, F> {
    /// For a formula that takes one label per logit.
    #[inline(always)]
    pub(crate) fn new(formula: F, &Call { logits, labels, weights }: &Call<'a, T>) -> Result<Self> {
        Ok(Self { formula, logits, weights, labels: labels.per_element(&logits.shape)?, extra: None })
    }

    /// For a formula that takes no labels.
    #[inline(always)]
    pub(crate) fn unlabelled(formula: F, &Call { logits, labels, weights }: &Call<'a, T>) -> Result<Self> {
        labels.check_none()?;
        Ok(Self { formula, logits, weights, labels: Source::Constant(T::ZERO), extra: None })
    }

    #[inline(always)]
    pub(crate) fn run(&self, reduction: Reduction<T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        let Self { logits, weights, .. } = self;
        let span_limit = logits.source.span_limit().min(self.labels.span_limit());
        let span_limit = self.extra.map_or(span_limit, |extra| span_limit.min(extra.span_limit()));
        drive(self, &Layout { span_limit, ..Layout::rows(logits.shape, 1) }, weights, reduction, outputs)
    }
}

impl<T: Real, F: Formula<T>> Terms<T> for Elementwise<'_, T, F> {
    fn check(&self, range: Range<usize>, weights: Operand<'_, T>) -> Result<()> {
        if !F::BINARY_LABELS {
            return Ok(());
        }
        check_unit_labels(range.start, range.len(), self.labels.read(range, &mut Buffer::<T>::new()), weights)
    }

    fn evaluate(&self, Span { range, weights, losses, grad }: Span<'_, T>) -> Total<T> {
        let (mut logits, mut labels, mut extra) = (Buffer::<T>::new(), Buffer::<T>::new(), Buffer::new());
        let logits = self.logits.source.read(range.clone(), &mut logits).values();
        let mut elements = Elements::new(logits, self.labels.read(range.clone(), &mut labels), weights);
        if let Some(values) = self.extra {
            elements.extra = values.read(range, &mut extra);
        }
        weighted_terms(self.formula, &elements, losses, grad)
    }
}

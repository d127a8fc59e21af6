//! Losses with one term per logit.

use super::{Layout, Span, Terms, drive};
use crate::error::Result;
use crate::kernel::{Elements, Formula, check_unit_labels, weighted_terms};
use crate::loss::{Call, Outputs, Reduced};
use crate::math::{Operand, Total};
use crate::operand::{Buffer, Expanded, Real, Reduction, Source};
use core::ops::Range;

/// A [`Formula`] over the operands of one call.
pub(crate) struct Elementwise<'a, T, F> {
    pub(crate) formula: F,
    pub(crate) call: &'a Call<'a, T>,
    pub(crate) labels: Source<'a, T>,
    /// The formula's third operand; 1 if there is none.
    pub(crate) extra: Option<Expanded<'a, T>>,
}

impl<'a, T: Real, F: Formula<T>> Elementwise<'a, T, F> {
    /// For a formula that takes one label per logit.
    pub(crate) fn new(formula: F, call: &'a Call<'a, T>) -> Result<Self> {
        Ok(Self { formula, call, labels: call.labels.per_element(&call.logits.shape)?, extra: None })
    }

    /// For a formula that takes no labels.
    pub(crate) fn unlabelled(formula: F, call: &'a Call<'a, T>) -> Result<Self> {
        call.labels.check_none().map(|()| Self {
            formula,
            call,
            labels: Source::Constant(T::ZERO),
            extra: None,
        })
    }

    pub(crate) fn run(&self, reduction: Reduction<T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        let Call { logits, weights, .. } = self.call;
        let span_limit = logits.source.span_limit().min(self.labels.span_limit());
        let span_limit = self.extra.as_ref().map_or(span_limit, |extra| span_limit.min(extra.span_limit()));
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
        let logits = self.call.logits.source.read(range.clone(), &mut logits).values();
        let mut elements = Elements::new(logits, self.labels.read(range.clone(), &mut labels), weights);
        if let Some(values) = &self.extra {
            elements.extra = values.read(range, &mut extra);
        }
        weighted_terms(self.formula, &elements, losses, grad)
    }
}

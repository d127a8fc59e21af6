//! The operands of one call, as they were given.

use crate::operand::{Given, LAST_AXIS, Labels, Logits, Real, Reduction, Shape, Source, Weights};

/// Everything is borrowed, and each shape apart from its values. A head can then change how an
/// operand is read without a copy of it, which a small stack has no room for.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a, T> {
    pub(crate) logits: &'a Source<'a, T>,
    pub(crate) shape: &'a Shape,
    pub(crate) labels: &'a Given<'a, T>,
    pub(crate) label_shape: &'a Shape,
    pub(crate) weights: &'a Source<'a, T>,
    pub(crate) weight_shape: &'a Shape,
    /// Whether the weights may lack trailing axes.
    pub(crate) leading_weights: bool,
    /// Set by a head: the class axis of a loss that names none itself. It is the last, or not negative.
    pub(crate) axis: isize,
    /// Set by a head, whose reduction replaces that of its loss.
    pub(crate) reduction: Option<&'a Reduction<T>>,
    /// Set by a head that has made zeros and ones of lists.
    pub(crate) labels_were_lists: bool,
    /// Finds every error and writes nothing. The loss that is returned lacks its sum.
    pub(crate) only_checks: bool,
}

impl<'a, T: Real> Call<'a, T> {
    #[inline(always)]
    pub(crate) fn new(
        logits: &'a Logits<'a, T>,
        labels: &'a Labels<'a, T>,
        weights: &'a Weights<'a, T>,
    ) -> Self {
        Self::unlabelled(logits, weights).labelled(labels)
    }

    #[inline(always)]
    pub(crate) fn unlabelled(logits: &'a Logits<'a, T>, weights: &'a Weights<'a, T>) -> Self {
        Self {
            weight_shape: &weights.shape,
            leading_weights: weights.leading,
            ..Self::uniform(logits, &weights.source)
        }
    }

    /// Without labels, and with a constant `weight`.
    #[inline(always)]
    pub(crate) fn uniform(logits: &'a Logits<'a, T>, weight: &'a Source<'a, T>) -> Self {
        Self {
            logits: &logits.source,
            shape: &logits.shape,
            labels: &Given::Nothing,
            label_shape: &Shape::SCALAR,
            weights: weight,
            weight_shape: &Shape::SCALAR,
            leading_weights: false,
            axis: LAST_AXIS,
            reduction: None,
            labels_were_lists: false,
            only_checks: false,
        }
    }

    #[inline(always)]
    pub(crate) fn labelled(self, labels: &'a Labels<'a, T>) -> Self {
        Self { labels: &labels.given, label_shape: &labels.shape, ..self }
    }

    /// The class axis of a loss whose own option is `axis`.
    #[inline(always)]
    pub(crate) fn axis_or_own(&self, axis: isize) -> isize {
        if axis == LAST_AXIS { self.axis } else { axis }
    }
}

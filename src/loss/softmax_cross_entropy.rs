//! Softmax cross-entropy.

use super::driver::{Layout, Span, Terms, check_class_ids, drive, split_classes};
use super::{Call, Compute, Outputs, Reduced};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::{SoftmaxRows, total};
use crate::math::{Operand, Total};
use crate::operand::{Real, Reduction, Targets, check_factors, check_fraction};
use core::ops::Range;

/// Cross-entropy over the classes of the last axis: `l = -Σⱼ yⱼ · log softmax(x)ⱼ`, one loss per
/// row. Labels are [class ids](crate::Labels::classes) or [dense](crate::Labels::dense), and
/// dense ones need not sum to 1.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::SoftmaxCrossEntropy};
/// let logits = View::matrix(&[[1.0, 1.0], [4.0, -3.0]]);
/// let loss = SoftmaxCrossEntropy::new().ignore_label(-100);
/// let mut grad = [0.0; 4];
/// let mean = loss.forward_backward(logits, Labels::classes(&[0, -100]), Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert!((mean.value() - std::f32::consts::LN_2).abs() < 1e-6);
/// assert_eq!(grad, [-0.5, 0.5, 0.0, 0.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "sparse_softmax_cross_entropy", alias = "CrossEntropyLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SoftmaxCrossEntropy<'a, T> {
    smoothing: T,
    class_weights: Option<&'a [T]>,
    ignored: Option<i64>,
    reduction: Reduction<T>,
}

loss_options!(SoftmaxCrossEntropy<'a>);

impl<'a, T: Real> SoftmaxCrossEntropy<'a, T> {
    /// No smoothing, class weights or ignored label, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { smoothing: T::ZERO, class_weights: None, ignored: None, reduction: Reduction::MeanByNonzero }
    }

    /// Moves labels towards uniform: `y·(1 - amount) + amount / classes`, for an amount in [0, 1].
    #[must_use]
    pub const fn label_smoothing(self, amount: T) -> Self {
        Self { smoothing: amount, ..self }
    }

    /// Multiplies each row's weight by that of its class, as Keras does; for dense labels, by
    /// `Σⱼ yⱼ · weightsⱼ` before smoothing. They are finite and not negative, and are part of the
    /// divisor: PyTorch's weighted mean is [`Reduction::MeanByWeight`].
    #[must_use]
    pub const fn class_weights(self, weights: &'a [T]) -> Self {
        Self { class_weights: Some(weights), ..self }
    }

    /// Gives rows with this class id a weight of zero. An error with dense labels.
    #[doc(alias = "ignore_index", alias = "ignore_class")]
    #[must_use]
    pub const fn ignore_label(self, id: i64) -> Self {
        Self { ignored: Some(id), ..self }
    }
}

impl<T: Real> Compute<T> for SoftmaxCrossEntropy<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        match self.terms(call) {
            // Borrowed where they lie: `?` would keep a second copy on the stack.
            Ok((ref terms, ref layout)) => drive(terms, layout, call.weights, self.reduction, outputs),
            Err(error) => Err(error),
        }
    }
}

impl<T: Real> SoftmaxCrossEntropy<'_, T> {
    #[cfg_attr(not(simd), inline(never))]
    fn terms<'a>(&'a self, call: &Call<'a, T>) -> Result<(SoftmaxTerms<'a, T>, Layout)> {
        check_fraction("label_smoothing", self.smoothing)?;
        let (shape, classes) = split_classes(&call.logits.shape)?;
        if let Some(weights) = self.class_weights {
            Error::check_length("class_weights", weights.len(), classes)?;
            check_factors("class_weights", weights)?;
        }
        let targets = call.labels.per_row(&call.logits.shape, &shape)?;
        let sparse = matches!(targets, Targets::Classes(_));
        if self.ignored.is_some() && !sparse {
            return Err(Error::new(
                ErrorKind::InvalidOption,
                "ignore_label",
                "needs class ids, not dense labels",
            ));
        }
        let reweighs = self.ignored.is_some() || self.class_weights.is_some();
        let layout = Layout { reweighs, allow_trailing_one: sparse, ..Layout::rows(shape, classes) };
        let batch = SoftmaxRows {
            logits: call.logits.source,
            targets,
            rows: shape.count(),
            classes,
            smoothing: self.smoothing,
        };
        Ok((SoftmaxTerms { options: self, batch }, layout))
    }
}

struct SoftmaxTerms<'a, T> {
    options: &'a SoftmaxCrossEntropy<'a, T>,
    batch: SoftmaxRows<'a, T>,
}

impl<T: Real> Terms<T> for SoftmaxTerms<'_, T> {
    fn reweigh(&self, start: usize, weights: &mut [T]) {
        let (class_weights, classes) = (self.options.class_weights.unwrap_or_default(), self.batch.classes);
        let times = |weight: T, factor: T| factor.weighted(weight).zero_if(factor.is_zero());
        match self.batch.targets {
            Targets::Classes(ids) => ids.slice(start..start + weights.len()).zip(weights, |id, weight| {
                // An id out of range keeps its weight, for `check` to refuse.
                let factor = usize::try_from(id).ok().and_then(|class| class_weights.get(class));
                *weight = times(
                    *weight,
                    factor.copied().unwrap_or(T::ONE).zero_if(Some(id) == self.options.ignored),
                );
            }),
            Targets::Dense(labels) => {
                for (row, weight) in (start..).zip(weights) {
                    *weight = times(
                        *weight,
                        total(class_weights, labels.slice(row * classes..(row + 1) * classes)).value(),
                    );
                }
            }
        }
    }

    fn check(&self, range: Range<usize>, weights: Operand<'_, T>) -> Result<()> {
        match self.batch.targets {
            Targets::Classes(ids) => check_class_ids(ids, self.batch.classes, range, weights),
            Targets::Dense(_) => Ok(()),
        }
    }

    fn evaluate(&self, span: Span<'_, T>) -> Total<T> {
        span.by_rows(|rows, weights, losses, grad| self.batch.cross_entropy(rows, weights, losses, grad))
    }
}

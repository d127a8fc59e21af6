//! A loss of the user's own.

use super::driver::{Layout, Span, Terms, check_class_ids, drive, split_classes};
use super::each_row::Rows;
use super::{Call, Compute, Loss, Outputs, Reduced};
use crate::error::{Error, ErrorKind, Result};
use crate::math::{Operand, Total};
use crate::operand::{Given, Real, Reduction, Source, Targets};
use core::fmt;
use core::ops::Range;

/// Your own loss for each row of the last axis, with this crate's weights, reductions and checks
/// around it.
///
/// `function(logits, labels, grad)` returns the loss of one row. If `grad` is `Some((out, scale))`,
/// it also **adds** `scale` times the derivative to `out`. `labels` is the row of
/// [dense](crate::Labels::dense) labels, or one element holding the row's
/// [class id](crate::Labels::classes), or empty for [`Labels::NONE`](crate::Labels::NONE).
///
/// The function must be pure: it may see a row more than once, on any thread, and may see a row of
/// weight zero, whose result is dropped. It gets borrowed slices, so narrow logits and constant
/// labels are refused.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::PerRow};
/// let quartic = PerRow::new(|x: &[f32], y: &[f32], grad| {
///     let errors = || x.iter().zip(y).map(|(x, y)| x - y);
///     if let Some((out, scale)) = grad {
///         out.iter_mut().zip(errors()).for_each(|(out, e)| *out += scale * 4.0 * e.powi(3));
///     }
///     errors().map(|e| e.powi(4)).sum()
/// });
/// let (x, y) = (View::matrix(&[[1.0, 2.0], [0.0, 1.0]]), View::matrix(&[[0.0; 2]; 2]));
/// let mut grad = [0.0; 4];
/// let mean = quartic.forward_backward(x, Labels::dense(y), Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (9.0, [2.0, 16.0, 0.0, 2.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "loss_fn", alias = "custom")]
#[derive(Clone, Copy)]
pub struct PerRow<T, F> {
    function: F,
    reduction: Reduction<T>,
}

impl<T: Real, F: Fn(&[T], &[T], Option<(&mut [T], T)>) -> T + Sync> PerRow<T, F> {
    /// The mean of `function` over the rows of nonzero weight.
    pub const fn new(function: F) -> Self {
        Self { function, reduction: Reduction::MeanByNonzero }
    }

    /// How the weighted losses become one number.
    #[must_use]
    pub const fn reduction(mut self, reduction: Reduction<T>) -> Self {
        self.reduction = reduction;
        self
    }
}

impl<T: fmt::Debug, F> fmt::Debug for PerRow<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerRow").field("reduction", &self.reduction).finish_non_exhaustive()
    }
}

impl<T: Real, F: Fn(&[T], &[T], Option<(&mut [T], T)>) -> T + Sync> Loss<T> for PerRow<T, F> {}

impl<T: Real, F: Fn(&[T], &[T], Option<(&mut [T], T)>) -> T + Sync> Compute<T> for PerRow<T, F> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        let (shape, width) = split_classes(&call.logits.shape)?;
        let Source::Real(logits) = call.logits.source else {
            return Err(Error::new(ErrorKind::Unsupported, "logits", "must be f32 or f64 for a closure"));
        };
        let targets = match call.labels.given {
            Given::Nothing => Targets::Dense(Operand::each(&[])),
            Given::Values(Source::Constant(_)) => {
                return Err(Error::new(ErrorKind::Label, "labels", "cannot be a constant for a closure"));
            }
            _ => call.labels.per_row(&call.logits.shape, &shape)?,
        };
        let allow_trailing_one = matches!(targets, Targets::Classes(_));
        let layout = Layout { allow_trailing_one, ..Layout::rows(shape, width) };
        let terms = ClosureTerms { function: &self.function, logits, targets, width };
        drive(&terms, &layout, &call.weights, self.reduction, outputs)
    }
}

struct ClosureTerms<'a, T, F> {
    function: &'a F,
    logits: &'a [T],
    targets: Targets<'a, T>,
    width: usize,
}

impl<T: Real, F: Fn(&[T], &[T], Option<(&mut [T], T)>) -> T + Sync> Terms<T> for ClosureTerms<'_, T, F> {
    fn check(&self, range: Range<usize>, weights: Operand<'_, T>) -> Result<()> {
        let Targets::Classes(ids) = self.targets else { return Ok(()) };
        check_class_ids(ids, self.width, range, weights)
    }

    fn evaluate(&self, span: Span<'_, T>) -> Total<T> {
        span.by_rows(|range, weights, losses, grad| {
            Rows { range, weights, losses, grad }.each(self.width, |index, mut grad| {
                let row = index * self.width..(index + 1) * self.width;
                let logits = self.logits.get(row.clone()).unwrap_or_default();
                grad.zero();
                let grad = grad.is_wanted().then_some((grad.out, grad.scale));
                match self.targets {
                    Targets::Dense(labels) => (self.function)(logits, labels.slice(row).values(), grad),
                    Targets::Classes(ids) => ids.class(index, self.width).map_or(T::NAN, |class| {
                        (self.function)(logits, &[T::from_count(class as u64)], grad)
                    }),
                }
            });
        })
    }
}

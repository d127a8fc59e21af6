//! A loss of the user's own.

use super::driver::{Layout, Span, Terms, check_class_ids, drive, split_classes};
use super::{Call, Compute, Loss, Outputs, Reduced};
use crate::error::{Error, Result};
use crate::math::{Operand, Total};
use crate::operand::{BLOCK, Buffer, Given, Grad, Ids, Real, Reduction, Source};
use core::fmt;
use core::ops::Range;

/// The longest row that is widened on the stack.
const WIDENED: usize = if BLOCK > 16 { BLOCK } else { 16 };

/// Your own loss for each row of the last axis, with this crate's weights, reductions and checks
/// around it.
///
/// `function(logits, labels, grad)` returns the loss of one row. If `grad` is `Some((out, scale))`,
/// it also **adds** `scale` times the derivative to `out`. `labels` is the row of
/// [dense](crate::Labels::dense) labels, or one element holding the row's
/// [class id](crate::Labels::classes), or empty for [`Labels::NONE`](crate::Labels::NONE).
///
/// The function must be pure: it may see a row more than once, on any thread, and may see a row of
/// weight zero, whose result is dropped. Narrow logits and labels that are not stored as `T` reach
/// it through a stack buffer, which limits their rows to 256 elements (on a microcontroller, to
/// the few that the error names).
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
        let (ids, labels) = match call.labels.given {
            Given::Nothing => (None, Source::Real(&[])),
            Given::Values(Source::Integers(_)) => {
                (Some(call.labels.class_ids(&call.logits.shape, &shape)?), Source::Real(&[]))
            }
            _ => (None, call.labels.per_element(&call.logits.shape)?),
        };
        let terms =
            ClosureTerms { function: &self.function, logits: &call.logits.source, labels, ids, width };
        for (name, source) in [("logits", terms.logits), ("labels", &terms.labels)] {
            if width > WIDENED && !matches!(source, Source::Real(_)) {
                let needs = "values stored as f32 or f64, or for a closure rows no longer than";
                return Err(Error::shape(name, call.logits.shape(), needs, Some(&[WIDENED])));
            }
        }
        let layout = Layout { allow_trailing_one: ids.is_some(), ..Layout::rows(shape, width) };
        drive(&terms, &layout, call.weights, self.reduction, outputs)
    }
}

struct ClosureTerms<'a, T, F> {
    function: &'a F,
    logits: &'a Source<'a, T>,
    /// Empty if there are none, or `ids`.
    labels: Source<'a, T>,
    ids: Option<Ids<'a>>,
    width: usize,
}

impl<T: Real, F: Fn(&[T], &[T], Option<(&mut [T], T)>) -> T + Sync> ClosureTerms<'_, T, F> {
    fn read<'b>(&self, source: &Source<'b, T>, row: usize, buffer: &'b mut Buffer<T, WIDENED>) -> &'b [T] {
        let start = row * self.width;
        if let Source::Real(values) = *source {
            return values.get(start..start + self.width).unwrap_or_default();
        }
        let values = buffer.take(self.width);
        source.copy_to(start, values);
        values
    }

    fn loss(&self, row: usize, [logits, labels]: &mut [Buffer<T, WIDENED>; 2], mut grad: Grad<'_, T>) -> T {
        let logits = self.read(self.logits, row, logits);
        grad.zero();
        let grad = grad.is_wanted().then_some((grad.out, grad.scale));
        match self.ids.map(|ids| ids.class(row, self.width)) {
            None => (self.function)(logits, self.read(&self.labels, row, labels), grad),
            Some(Some(class)) => (self.function)(logits, &[T::from_count(class as u64)], grad),
            Some(None) => T::NAN,
        }
    }
}

impl<T: Real, F: Fn(&[T], &[T], Option<(&mut [T], T)>) -> T + Sync> Terms<T> for ClosureTerms<'_, T, F> {
    fn check(&self, range: Range<usize>, weights: Operand<'_, T>) -> Result<()> {
        self.ids.map_or(Ok(()), |ids| check_class_ids(ids, self.width, range, weights))
    }

    fn evaluate(&self, span: Span<'_, T>) -> Total<T> {
        let mut buffers = [const { Buffer::<T, WIDENED>::new() }; 2];
        span.with_rows(|rows| rows.each(self.width, |row, grad| self.loss(row, &mut buffers, grad)))
    }
}

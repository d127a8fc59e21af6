//! The mean pairwise squared error.

use super::driver::{Layout, Span, Terms, drive};
use super::each_row::{Rows, check_hollow};
use super::{Call, Compute, Outputs, Reduced};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::tally;
use crate::math::{Operand, Total, spans, sweep, two_sum};
use crate::operand::{Buffer, Expanded, Grad, Real, Reduction, Shape, Source, Weights};
use crate::simd::{Step, dispatch};

/// One loss per example on the first axis: the mean of `(eᵢ - eⱼ)²` over all pairs of its distinct
/// elements, with `e = x - y`. That is twice the sample variance of `e`, so it takes linear time,
/// and an offset common to an example neither counts nor costs accuracy. Without a pair it is 0.
///
/// Predictions have two or more axes, and weights broadcast to *them*. Weights that are a scalar
/// or one per example weigh the losses. Any others are a mask of 0 and 1: an element under 0 is in
/// no pair, an example with none left has weight 0, and a mask has no gradient. As in TensorFlow,
/// the gradient of a zero weight is 0.
///
/// ```
/// use losskit::{Labels, Loss, View, Weights, loss::PairwiseSquaredError};
/// let (x, y) = (View::matrix(&[[101.0, 104.0, f32::NAN]]), View::matrix(&[[0.0, 1.0, 2.0]]));
/// let mask = Weights::broadcast(View::matrix(&[[1.0, 1.0, 0.0]]));
/// assert_eq!(PairwiseSquaredError::new().forward(x, Labels::dense(y), mask)?.value(), 4.0);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "mean_pairwise_squared_error")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PairwiseSquaredError<T> {
    reduction: Reduction<T>,
}

loss_options!(PairwiseSquaredError);

impl<T: Real> PairwiseSquaredError<T> {
    /// The **sum** over the examples, as in TensorFlow.
    pub const fn new() -> Self {
        Self { reduction: Reduction::Sum }
    }
}

impl<T: Real> Compute<T> for PairwiseSquaredError<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        let shape = &call.logits.shape;
        let Some((&examples, rest @ [_, ..])) = shape.sizes().split_first() else {
            return Err(Error::shape(
                "logits",
                shape.sizes(),
                "rank 2 or more: a batch axis and another",
                None,
            ));
        };
        check_hollow("logits", shape, examples)?;
        let terms = Examples {
            logits: &call.logits.source,
            labels: call.labels.per_element(shape)?,
            presence: call.weights.expand(shape, false)?,
            masked: call.weights.shape.sizes().iter().skip(1).any(|&size| size != 1),
            width: rest.iter().product(),
        };
        let weights = if terms.masked {
            check_mask(call.weights.values.values(), outputs)?;
            Weights::ONE
        } else {
            Weights { shape: Shape::vector(call.weights.shape.count()), ..*call.weights }
        };
        let layout = Layout { reweighs: terms.masked, ..Layout::rows(Shape::vector(examples), terms.width) };
        drive(&terms, &layout, &weights, self.reduction, outputs)
    }

    fn takes_rows_alone(&self, rank: usize) -> bool {
        rank == 2
    }
}

fn check_mask<T: Real>(mask: &[T], outputs: &Outputs<'_, T>) -> Result<()> {
    let is_bit = |weight: T| (weight == T::ZERO) | (weight == T::ONE);
    // The first scan has no early exit, so that it vectorizes.
    if !mask.iter().fold(true, |all, &weight| all & is_bit(weight))
        && let Some((index, &weight)) = mask.iter().enumerate().find(|&(_, &weight)| !is_bit(weight))
    {
        let needs = "0 or 1, since weights within an example are a mask";
        return Err(Error::value(ErrorKind::Unsupported, "weights", weight, Some(index), needs));
    }
    if outputs.weight_grad.is_some() || outputs.weight_grad_follows {
        return Err(Error::new(ErrorKind::Unsupported, "weight_grad", "a mask has no gradient"));
    }
    Ok(())
}

struct Examples<'a, T> {
    logits: &'a Source<'a, T>,
    labels: Source<'a, T>,
    /// The weights as given, over the logits. Only whether they are zero matters.
    presence: Expanded<'a, T>,
    /// Whether they can differ within an example.
    masked: bool,
    width: usize,
}

impl<T: Real> Examples<'_, T> {
    /// The index among all logits of the example's first element that counts.
    fn first_present(&self, example: usize) -> Option<usize> {
        let (start, Expanded { values, layout }) = (example * self.width, &self.presence);
        let candidates = if self.masked { self.width } else { self.width.min(1) };
        (start..start + candidates).find(|&index| !values.get(layout.small_index(index)).is_zero())
    }

    /// Sweeps one example. `step` gets each error less `origin`, an unrounded pair. Returns the
    /// `N` sums of its second results over the elements that count, and their number if `COUNTS`;
    /// its first results are their gradient.
    #[inline(always)]
    fn pass<V: Step<T>, const COUNTS: bool, const N: usize>(
        &self,
        zero: V,
        example: usize,
        origin: (T, T),
        [logits, labels, presence]: &mut [Buffer<T>; 3],
        mut grad: Grad<'_, T>,
        step: impl Fn(V) -> (V, [V; N]),
    ) -> ([Total<T>; N], usize) {
        let (start, mut totals, mut count) = (example * self.width, [Total::ZERO; N], 0);
        let limit = self.logits.span_limit().min(self.labels.span_limit());
        let limit = if self.masked { limit.min(self.presence.span_limit()) } else { limit };
        for range in spans(start..start + self.width, limit) {
            let (x, y) = (self.logits.read(range.clone(), logits), self.labels.read(range.clone(), labels));
            let mask =
                if self.masked { self.presence.read(range.clone(), presence) } else { Operand::all(T::ONE) };
            let Grad { out, accumulate, .. } = grad.slice(range.start - start..range.end - start);
            let parts = sweep(
                zero,
                range.len(),
                out,
                #[inline(always)]
                |at, old| {
                    let (error, lost) = two_sum(at.read(x), -at.read(y));
                    let (gradient, mut terms) =
                        step((error - zero.splat(origin.0)) + (lost - zero.splat(origin.1)));
                    let absent = at.read(mask).is_zero();
                    for term in &mut terms {
                        *term = term.zero_if(absent);
                    }
                    (Grad::combine(accumulate, at, old, gradient.zero_if(absent)), terms)
                },
            );
            for (total, part) in totals.iter_mut().zip(parts) {
                *total = total.add_unguarded(part.value());
            }
            if COUNTS {
                count += if self.masked { tally(mask, range.len()).1 } else { range.len() };
            }
        }
        (totals, count)
    }
}

impl<T: Real> Terms<T> for Examples<'_, T> {
    fn reweigh(&self, start: usize, weights: &mut [T]) {
        for (example, weight) in (start..).zip(weights) {
            *weight = weight.only_if(self.first_present(example).is_some());
        }
    }

    fn evaluate(&self, span: Span<'_, T>) -> Total<T> {
        span.with_rows(|rows| dispatch!(T, self.width, variances(self, rows)))
    }
}

/// Two passes, the mean and then the squares about it: one pass would subtract two large sums.
#[inline(always)]
fn variances<T: Real, V: Step<T>>(zero: V, batch: &Examples<'_, T>, rows: Rows<'_, T>) {
    let mut buffers = [const { Buffer::new() }; 3];
    rows.each(
        batch.width,
        #[inline(always)]
        |example, mut grad| {
            let Some(first) = batch.first_present(example) else {
                grad.zero();
                return T::ZERO;
            };
            let (mut origin, mut moved) = (two_sum(batch.logits.get(first), -batch.labels.get(first)), false);
            let (mean, count) = loop {
                let ([sum, distance], count) = batch.pass::<V, true, 2>(
                    zero,
                    example,
                    origin,
                    &mut buffers,
                    Grad::none(),
                    #[inline(always)]
                    |error| (zero, [error, error.abs()]),
                );
                let count = T::from_count(count as u64);
                let mean = sum.value() / count;
                // With nearly all errors on one side of the origin it may be an outlier, at whose
                // size they were rounded. The mean is then a better one.
                let lopsided = sum.value().abs() > distance.value() * T::from(0.875);
                if moved || !lopsided || count <= T::from(4.0) {
                    break (zero.splat(mean), count);
                }
                (origin, moved) = (two_sum(origin.0, mean + origin.1), true);
            };
            let share = zero.splat((T::from(2.0) / (count - T::ONE)).only_if(count > T::ONE));
            let factor = zero.splat(grad.scale);
            let ([loss], _) = batch.pass::<V, false, 1>(
                zero,
                example,
                origin,
                &mut buffers,
                grad,
                #[inline(always)]
                |error| {
                    // Dividing before squaring keeps the sum finite whenever the loss is.
                    let part = (error - mean) * share;
                    ((part + part) * factor, [part * (error - mean)])
                },
            );
            loss.value()
        },
    );
}

//! The mean pairwise squared error.

use super::driver::{Plan, Takes, Terms, check_empty_rows, drive, planned, weigh_rows};
use super::{Call, Compute, Reduced, Writes};
use crate::error::{Error, ErrorKind, Result};
use crate::math::{BLOCK, Buffer, Total, spans, two_sum};
use crate::operand::{Broadcast, Expanded, Geometry, Real, Reduction, Shape, Source};
use crate::rows::{Batch, Class, Inputs, Row, RowFormula, Work, inlined};
use crate::simd::Lanes;
use core::panic::AssertUnwindSafe;

/// A regression loss that ignores an offset common to a whole example, as in depth estimation.
///
/// There is one loss per example on the first axis: the mean of `(eᵢ - eⱼ)²` over all pairs of its distinct
/// elements, with `e = x - y`. That is twice the sample variance of `e`, so it takes linear time, and an
/// offset common to an example neither counts nor costs accuracy. Without a pair it is 0.
///
/// Predictions have two or more axes, and weights broadcast to *them*. Weights that are a scalar
/// or one per example weigh the losses. Any others are a mask of 0 and 1: an element under 0 is in
/// no pair, an example with none left has weight 0, and a mask has no gradient. As in TensorFlow,
/// the gradient of a zero weight is 0.
///
/// Labels have the shape of the predictions. This is TensorFlow's `mean_pairwise_squared_error`.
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
    /// Creates the loss with its default reduction, which as in TensorFlow is the **sum** over the examples.
    pub const fn new() -> Self {
        Self { reduction: Reduction::Sum }
    }
}

impl<T: Real> Compute<T> for PairwiseSquaredError<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        planned(plan(call, outputs), |plan| {
            let terms = &Examples::take_weights(plan);
            drive(plan, terms, self.reduction, outputs)
        })
    }
}

struct Examples<'a, T> {
    /// The weights as given, over the logits. Only whether they are zero matters.
    presence: Expanded<'a, T>,
    /// Whether they can differ within an example.
    masked: bool,
    geometry: Geometry,
}

/// A plan whose weights lie over the elements.
#[inline(never)]
fn plan<'a, T: Real>(call: &'a Call<'a, T>, outputs: &Writes<'_, '_, T>) -> Result<Plan<'a, T>> {
    let Some((&examples, rest @ [_, ..])) = call.shape.sizes().split_first() else {
        return Err(Error::shape(
            "logits",
            call.shape.sizes(),
            "rank 2 or more: a batch axis and another",
            None,
        ));
    };
    check_empty_rows("logits", call.shape, examples)?;
    let plan =
        Plan::new(call, Geometry::matrix(examples, rest.iter().product()), call.shape, None, Takes::Numbers)?;
    if is_mask(call.weight_shape) {
        check_mask(call.weights, call.weight_shape.count())?;
        if outputs.weight_grad.is_some() {
            return Err(Error::new(ErrorKind::Unsupported, "weight_grad", "a mask has no gradient"));
        }
    }
    Ok(plan)
}

fn is_mask(weights: &Shape) -> bool {
    weights.sizes().iter().skip(1).any(|&size| size != 1)
}

impl<'a, T: Real> Examples<'a, T> {
    /// Leaves the plan one weight for each example: the given one, or under a mask 1.
    #[inline(never)]
    fn take_weights(plan: &mut Plan<'a, T>) -> Self {
        let (presence, masked, geometry) = (plan.weights, is_mask(plan.call.weight_shape), plan.geometry);
        plan.weights = Expanded {
            source: if masked { Source::bits::<true>() } else { presence.source },
            layout: Broadcast::flat(geometry.rows, !masked && plan.call.weight_shape.count() > 1),
        };
        Self { presence, masked, geometry }
    }

    /// The first of the example's elements that counts.
    fn first_present(&self, example: usize) -> Option<usize> {
        let (width, Expanded { source, layout }) = (self.geometry.classes, &self.presence);
        let candidates = if self.masked { width } else { width.min(1) };
        (0..candidates).find(|offset| !source.get(layout.small_index(example * width + offset)).is_zero())
    }
}

fn check_mask<T: Real>(mask: &Source<'_, T>, len: usize) -> Result<()> {
    let (is_bit, mut buffer) = (|weight: T| (weight == T::ZERO) | (weight == T::ONE), Buffer::<T>::new());
    for span in spans(0..len, BLOCK) {
        let weights = mask.slice(span.clone(), &mut buffer);
        // The first scan has no early exit, so that it vectorizes.
        if !weights.iter().fold(true, |all, &weight| all & is_bit(weight))
            && let Some((index, &weight)) = span.zip(weights).find(|&(_, &weight)| !is_bit(weight))
        {
            let needs = "0 or 1, since weights within an example are a mask";
            return Err(Error::value(ErrorKind::Unsupported, "weights", weight, Some(index), needs));
        }
    }
    Ok(())
}

impl<T: Real> Terms<T> for Examples<'_, T> {
    fn reweighs(&self) -> bool {
        self.masked
    }

    fn reweigh(&self, _: &Plan<'_, T>, start: usize, weights: &mut [T]) {
        for (example, weight) in (start..).zip(weights).filter(|_| self.masked) {
            *weight = weight.only_if(self.first_present(example).is_some());
        }
    }

    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        let this = AssertUnwindSafe(self);
        let mask = |start: usize, out: &mut [T]| _ = this.presence.fetch(start, out);
        // An example's own element is its first that counts. Without one, its loss is not finite,
        // which leaves it out of the gradient of its zero weight.
        let first = |start: usize, out: &mut [i64]| {
            let none = if this.geometry.classes == 0 { 0 } else { -1 };
            (start..).zip(out).for_each(|(example, id)| {
                *id = this.first_present(example).map_or(none, |first| first as i64)
            });
        };
        let is_whole = self.presence.is_flat() && self.presence.layout.inner_kept;
        let (own, first) = (
            if self.masked { Source::computed(&mask) } else { Source::constant(T::ONE) },
            Source::computed(&first),
        );
        let mask = if self.masked && is_whole { self.presence.source } else { &own };
        weigh_rows(&Variance, Batch { extra: Some(mask), ids: Some(&first), ..plan.batch(logits) }, work)
    }
}

/// Twice the sample variance of the errors under a mask, which is the extra operand.
///
/// Two passes, the mean and then the squares about it: one pass would subtract two large sums.
struct Variance;

impl<T: Real> RowFormula<T> for Variance {
    const INPUTS: Inputs = Inputs::Extra;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let (mut origin, mut moved) = (two_sum(row.own_logit(), -row.own_target()), false);
        let (mean, count) = loop {
            let from = (row.spread(origin.0), row.spread(origin.1));
            let [sum, distance, count] = inlined!(row.sums(|class| {
                let error = error_from(class, from).zero_if(class.extra().is_zero());
                [error, error.abs(), class.extra()]
            }));
            // With nearly all errors on one side of the origin it may be an outlier, at whose size
            // they were rounded. The mean is then a better one.
            let lopsided =
                (distance * sum.constant(0.875)).less(sum.abs().only_if(count.constant(4.0).less(count)));
            if moved || !R::Stat::any(lopsided) {
                break (sum / count, count);
            }
            let better = two_sum(origin.0, sum / count + origin.1);
            origin =
                (Lanes::select(lopsided, better.0, origin.0), Lanes::select(lopsided, better.1, origin.1));
            moved = true;
        };
        let one = count.constant(1.0);
        let share = row.spread((count.constant(2.0) / (count - one)).only_if(one.less(count)));
        let (from, mean, factor) =
            ((row.spread(origin.0), row.spread(origin.1)), row.spread(mean), row.spread(row.factor()));
        let [loss] = inlined!(row.write_and_sum(|class| {
            // Dividing before squaring keeps the sum finite whenever the loss is.
            let (deviation, absent) = (error_from(class, from) - mean, class.extra().is_zero());
            let part = deviation * share;
            (((part + part) * factor).zero_if(absent), [(part * deviation).zero_if(absent)])
        }));
        loss
    }
}

/// The error less `origin`, which is an unrounded pair.
#[inline(always)]
fn error_from<T: Real, V: Lanes<T>>(class: impl Class<T, V>, origin: (V, V)) -> V {
    let (error, lost) = two_sum(class.logit(), -class.target());
    (error - origin.0) + (lost - origin.1)
}

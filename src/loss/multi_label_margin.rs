//! The hinge loss between the classes that a row has and those that it lacks.

use super::driver::{Domain, Plan, Takes, Terms, drive, misshapen_dense, planned, weigh_block};
use super::{Call, Compute, Reduced, Writes};
use crate::error::{Assured, Error, ErrorKind, InRange, Result};
use crate::math::{BLOCK, Buffer, Total, Values, spans, sweep};
use crate::operand::{Geometry, Given, LAST_AXIS, Real, Reduction, Source};
use crate::rows::Work;
use crate::simd::{Step, dispatch};
use core::ops::Range;

/// The most labels of 1 in a row.
const MOST_POSITIVES: usize = if cfg!(hosted) { 256 } else { 16 };

/// A multi-label loss, which asks every class that a row has to lead every class that it lacks.
///
/// `l = Σᵢ Σⱼ max(0, 1 - xᵢ + xⱼ) / C`, where `i` runs over the labels of 1 and `j` over those of 0, among
/// the `C` classes of one [axis](Self::axis).
///
/// Labels are 0 or 1, in the shape of the logits. A row may have 256 labels of 1, and 16 on a microcontroller,
/// and takes time in their number times `C`. With only one kind of label it has no terms, and so a loss of 0
/// even over NaN.
///
/// This is PyTorch's `MultiLabelMarginLoss`, which takes its labels as lists instead.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::MultiLabelMargin};
/// let (logits, labels) = (View::matrix(&[[1.0, 2.0, 0.5, -3.0]]), Labels::classes(View::matrix(&[[1, 1, 0, 0]])));
/// let (loss, mut grad) = (MultiLabelMargin::new(), [0.0_f32; 4]);
/// let mean = loss.forward_backward(logits, labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (0.125, [-0.25, 0.0, 0.25, 0.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "MultiLabelMarginLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MultiLabelMargin<T> {
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(MultiLabelMargin);
axis_option!(MultiLabelMargin);

impl<T: Real> MultiLabelMargin<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { axis: LAST_AXIS, reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Compute<T> for MultiLabelMargin<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        let labels = call.labels.numbers()?;
        if labels.as_constant().is_none() && call.label_shape != call.shape {
            return Err(misshapen_dense(call.label_shape.sizes(), call.shape.sizes()));
        }
        planned(
            Plan::classes(&Call { labels: &Given::Nothing, ..*call }, self.axis, Takes::Nothing),
            |plan| drive(plan, &Margins(&labels), self.reduction, outputs),
        )
    }
}

/// With the labels.
struct Margins<'a, T>(&'a Source<'a, T>);

/// A class that the row has.
#[derive(Clone, Copy, Default)]
struct Positive<T> {
    index: usize,
    logit: T,
    /// How many rivals are within the margin.
    rivals: T,
}

impl<T: Real> Margins<'_, T> {
    /// Calls `visit` with the index of each of the row's labels of 1.
    #[inline(always)]
    fn each_positive(
        &self,
        geometry: &Geometry,
        row: usize,
        buffer: &mut Buffer<T>,
        mut visit: impl FnMut(usize),
    ) {
        for span in spans(0..geometry.classes, BLOCK) {
            let start = geometry.start(row) + span.start * geometry.step();
            let labels = self.0.slice_every(start, geometry.step(), span.len(), buffer);
            for (offset, _) in labels.iter().enumerate().filter(|(_, label)| !label.is_zero()) {
                visit(start + offset * geometry.step());
            }
        }
    }

    fn evaluate_rows(&self, geometry: &Geometry, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) {
        let (own, labels, slopes) =
            (&mut Buffer::<T>::new(), &mut Buffer::<T>::new(), &mut Buffer::<T>::new());
        let mut all = [Positive::<T>::default(); MOST_POSITIVES];
        let (step, share) = (geometry.step(), T::ONE / T::from_len(geometry.classes));
        for (offset, row) in work.rows.clone().enumerate() {
            let (weight, first, mut count) = (work.weights.get(offset), geometry.start(row), 0);
            let held = work.out.as_deref().filter(|_| logits.is_in_grad());
            if !weight.is_zero() {
                self.each_positive(geometry, row, labels, |index| {
                    let logit = held.map_or_else(|| logits.get(index), |grad| grad.get(index));
                    if let Some(slot) = all.get_mut(count) {
                        (*slot, count) = (Positive { index, logit, rivals: T::ZERO }, count + 1);
                    }
                });
            }
            let (positives, factor, mut loss) =
                (all.part_mut(0..count), weight * work.scale * share, Total::ZERO);
            for span in spans(0..geometry.classes, BLOCK) {
                let (start, len) = (first + span.start * step, span.len());
                let held = work.out.as_deref().filter(|_| logits.is_in_grad()).map(|grad| grad.contents());
                let logits = held.as_ref().unwrap_or(logits).slice_every(start, step, len, own);
                let (labels, slopes) = (self.0.slice_every(start, step, len, labels), slopes.take(len));
                slopes.fill(T::ZERO);
                loss = loss.merge(dispatch!(
                    T,
                    len,
                    registers = 2,
                    compare([logits, labels], [share, factor], positives, slopes)
                ));
                if let Some(out) = &mut work.out {
                    out.scatter(start, step, slopes);
                }
            }
            if let Some(out) = &mut work.out {
                positives.iter().for_each(|positive| out.set(positive.index, -positive.rivals * factor));
            }
            work.results.as_deref_mut().assured().set(offset, loss.value());
        }
    }
}

/// Sets each positive against a span of classes. Returns the loss, and adds the rivals' gradient to `slopes`.
#[inline(always)]
fn compare<T: Real, V: Step<T>>(
    zero: V,
    [logits, labels]: [&[T]; 2],
    [share, factor]: [T; 2],
    positives: &mut [Positive<T>],
    slopes: &mut [T],
) -> Total<T> {
    let (one, mut loss) = (zero.constant(1.0), Total::ZERO);
    for positive in positives {
        let [sum, rivals] = sweep(
            zero,
            slopes.len(),
            &mut *slopes,
            #[inline(always)]
            |at, old| {
                let slack = (at.load(logits) - zero.splat(positive.logit) + one).at_least(zero);
                let slack = slack.only_if(at.load(labels).is_zero());
                // A slack that is not positive is 0 or NaN, and is its own slope.
                let slope = V::select(zero.less(slack), one, slack);
                (slope.mul_add(zero.splat(factor), at.load(old)), [slack * zero.splat(share), slope])
            },
        );
        (loss, positive.rivals) = (loss.add_unguarded(sum.value()), positive.rivals + rivals.value());
    }
    loss
}

impl<T: Real> Terms<T> for Margins<'_, T> {
    fn check(&self, plan: &Plan<'_, T>, rows: Range<usize>, weights: Values<'_, T>) -> Result<()> {
        Domain::Bits.check(self.0, &plan.geometry, rows.clone(), weights)?;
        let buffer = &mut Buffer::<T>::new();
        for (offset, row) in rows.enumerate().filter(|_| plan.geometry.classes > MOST_POSITIVES) {
            let mut count = 0_usize;
            self.each_positive(&plan.geometry, row, buffer, |_| count += 1);
            if count > MOST_POSITIVES && !weights.get(offset).is_zero() {
                let needs = if cfg!(hosted) { "at most 256 in a row" } else { "at most 16 in a row" };
                return Err(Error::integer(ErrorKind::Unsupported, "labels of 1", count, needs));
            }
        }
        Ok(())
    }

    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        weigh_block(work, |work| self.evaluate_rows(&plan.geometry, logits, work))
    }
}

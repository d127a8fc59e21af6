//! A loss of the user's own.

use super::driver::{Plan, Takes, Terms, drive, planned, weigh_block, weigh_one};
use super::{Call, Compute, Loss, Reduced, Writes};
use crate::error::{Assured, Error, Result};
use crate::math::Total;
use crate::operand::{Given, LAST_AXIS, Real, Reduction, Source};
use crate::rows::{LONGEST_STAGED, Slices, Work, each_staged, stage_one};
use core::fmt;

/// Your own loss for each row along one [axis](Self::axis), with this crate's weights, reductions and checks
/// around it.
///
/// `function(logits, labels, grad)` returns the loss of one row. If `grad` is `Some((out, scale))`,
/// it also **adds** `scale` times the derivative to `out`. `labels` is the row of
/// [dense](crate::Labels::dense) labels, or one element holding the row's
/// [class id](crate::Labels::classes), or empty for [`Labels::NONE`](crate::Labels::NONE).
///
/// The function must be pure: it may see a row more than once, on any thread, and may see a row of
/// weight zero, whose result is dropped. Rows that do not lie in memory as slices of `T` pass through
/// a stack buffer, which limits them to 256 elements, and to 16 on a microcontroller. That is so for
/// narrow operands, for another axis than the last, and in place.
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
    axis: isize,
    reduction: Reduction<T>,
}

impl<T: Real, F: Fn(&[T], &[T], Option<(&mut [T], T)>) -> T + Sync> PerRow<T, F> {
    /// Creates a loss from `function`. The default reduction is the mean over the rows of nonzero weight.
    pub const fn new(function: F) -> Self {
        Self { function, axis: LAST_AXIS, reduction: Reduction::MeanByNonzero }
    }

    /// The axis that the rows lie along. A negative one counts from the end, and the default is the last.
    #[must_use]
    pub const fn axis(mut self, axis: isize) -> Self {
        self.axis = axis;
        self
    }

    /// Sets how the weighted losses become one number.
    #[must_use]
    pub const fn reduction(mut self, reduction: Reduction<T>) -> Self {
        self.reduction = reduction;
        self
    }
}

impl<T: fmt::Debug, F> fmt::Debug for PerRow<T, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerRow")
            .field("axis", &self.axis)
            .field("reduction", &self.reduction)
            .finish_non_exhaustive()
    }
}

impl<T: Real, F: Fn(&[T], &[T], Option<(&mut [T], T)>) -> T + Sync> Loss<T> for PerRow<T, F> {}

impl<T: Real, F: Fn(&[T], &[T], Option<(&mut [T], T)>) -> T + Sync> Compute<T> for PerRow<T, F> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        planned(plan(call, self.axis, outputs), |plan| drive(plan, self, self.reduction, outputs))
    }
}

#[inline(never)]
fn plan<'a, T: Real>(call: &'a Call<'a, T>, axis: isize, outputs: &Writes<'_, '_, T>) -> Result<Plan<'a, T>> {
    let takes = if matches!(call.labels, Given::Nothing) { Takes::Nothing } else { Takes::IdsOrDense };
    let plan = Plan::classes(call, axis, takes)?;
    check_width(&plan, outputs).map(|()| plan)
}

/// Refuses rows that need a copy and are too long for one. All rows lie as the first does.
fn check_width<T: Real>(plan: &Plan<'_, T>, outputs: &Writes<'_, '_, T>) -> Result<()> {
    let (geometry, first) = (&plan.geometry, 0..plan.geometry.classes);
    let is_plain =
        |source: &Source<'_, T>| geometry.step() == 1 && source.contiguous(first.clone()).is_some();
    let name = if geometry.classes <= LONGEST_STAGED || geometry.rows == 0 {
        return Ok(());
    } else if !is_plain(plan.logits) {
        "logits"
    } else if !plan.dense().is_none_or(is_plain) {
        "labels"
    } else if outputs.grad.as_ref().is_some_and(|grad| grad.positions(first.clone()).is_none()) {
        "grad"
    } else {
        return Ok(());
    };
    let needs = "rows stored as slices of f32 or f64, or for a closure rows no longer than";
    Err(Error::shape(name, plan.call.shape.sizes(), needs, Some(&[LONGEST_STAGED])))
}

impl<T: Real, F: Fn(&[T], &[T], Option<(&mut [T], T)>) -> T + Sync> Terms<T> for PerRow<T, F> {
    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        let batch = &plan.batch(logits);
        if const { !cfg!(hosted) } {
            return weigh_one(stage_one(batch, work, &self.function), work);
        }
        let loss = |row: &mut Slices<'_, T>| {
            let class = [T::from_len(row.own)];
            let labels = if plan.ids().is_some() { &class } else { row.targets };
            let grad = row.out.as_mut().map(|sink| {
                sink.zero();
                (&mut *sink.out, sink.scale)
            });
            (self.function)(row.logits.get().assured(), labels, grad)
        };
        weigh_block(work, |work| each_staged(batch, work, &loss))
    }
}

//! Cosine distance along any axis.

use super::driver::{Plan, Takes, check_empty_rows, planned};
use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::operand::{Geometry, LAST_AXIS, Real, Reduction, no_such_axis};
use crate::rows::{Class, Inputs, Row, RowFormula, inlined};
use crate::simd::Lanes;

/// A loss that turns predicted embeddings towards their targets.
///
/// `l = 1 - Σⱼ xⱼ·yⱼ` along one axis, for predictions `x` and labels `y` that **already have unit
/// length**: as in TensorFlow, nothing is normalized here.
///
/// The losses keep that axis with size 1, and weights broadcast to that shape. The error is a few
/// roundings of 1, like that of the unit lengths, even for a much smaller distance.
///
/// Predictions and labels have the same shape. This is TensorFlow's `cosine_distance`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::CosineDistance};
/// let (x, y) = (View::matrix(&[[1.0, 0.0], [0.0, 1.0]]), View::matrix(&[[1.0, 1.0], [0.0, 0.0]]));
/// let (loss, mut grad) = (CosineDistance::new().axis(0), [0.0; 4]);
/// let mean = loss.forward_backward(x, Labels::dense(y), Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (0.5, [-0.5, -0.5, 0.0, 0.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "cosine_distance")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CosineDistance<T> {
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(CosineDistance);

impl<T: Real> CosineDistance<T> {
    /// Creates the loss with its defaults: along the last axis, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { axis: LAST_AXIS, reduction: Reduction::MeanByNonzero }
    }

    /// The axis that the vectors lie along. A negative one counts from the end.
    #[doc(alias = "dim")]
    #[must_use]
    pub const fn axis(self, axis: isize) -> Self {
        Self { axis, ..self }
    }

    #[inline(never)]
    fn plan<'a>(&self, call: &'a Call<'a, T>) -> Result<Plan<'a, T>> {
        let axis = call.axis_or_own(self.axis);
        let axis = call.shape.axis(axis).ok_or_else(|| no_such_axis(axis))?;
        let geometry = Geometry::along(call.shape, axis);
        check_empty_rows("logits", call.shape, geometry.rows)?;
        Plan::new(call, geometry, &call.shape.with_size(axis, 1), None, Takes::Dense)
    }
}

impl<T: Real> RowFormula<T> for CosineDistance<T> {
    const INPUTS: Inputs = Inputs::Targets;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let factor = row.spread(-row.factor());
        let [product] =
            inlined!(row.write_and_sum(|class| (class.target() * factor, [class.logit() * class.target()])));
        product.constant(1.0) - product
    }
}

impl<T: Real> Compute<T> for CosineDistance<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        planned(self.plan(call), |plan| plan.run_rows(self, self.reduction, outputs))
    }
}

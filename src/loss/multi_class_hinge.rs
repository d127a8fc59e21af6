//! The multiclass hinge loss.

use super::driver::{Plan, Takes, planned};
use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::math::two_sum;
use crate::operand::{LAST_AXIS, Real, Reduction};
use crate::rows::{Class, Row, RowFormula, inlined};
use crate::simd::Lanes;

/// A classification loss that asks the true class to lead its best rival by a margin of 1.
///
/// `l = max(0, 1 + maxⱼ xⱼ - x_c)` over the classes of one [axis](Self::axis), where `c` is the row's
/// [class id](crate::Labels::classes) and `j` runs over the other classes. The ids and the losses have the
/// shape of the logits without that axis.
///
/// Tied rivals share the gradient equally. At a margin of exactly 1 it is 0.
///
/// The loss is from Crammer and Singer (2001). It is TensorFlow's `sparse_multiclass_hinge_loss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::MultiClassHinge};
/// let (logits, labels) = (View::matrix(&[[0.0, 2.0, 2.0, 1.0]]), Labels::classes(&[0]));
/// let (loss, mut grad) = (MultiClassHinge::new(), [0.0; 4]);
/// let mean = loss.forward_backward(logits, labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (3.0, [-1.0, 0.5, 0.5, 0.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "sparse_multiclass_hinge_loss", alias = "crammer_singer")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MultiClassHinge<T> {
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(MultiClassHinge);
axis_option!(MultiClassHinge);

impl<T: Real> MultiClassHinge<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { axis: LAST_AXIS, reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> RowFormula<T> for MultiClassHinge<T> {
    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let own = row.own_logit();
        let (zero, one, lowest) = (own.constant(0.0), own.constant(1.0), row.spread(own.splat(-T::INFINITY)));
        let [rival] = inlined!(row.maxima(|class| [class.if_own(lowest, class.logit())]));
        let (best, none) = (row.spread(rival), row.spread(zero));
        let [ties] = inlined!(row.sums(|class| {
            // Clamping to [0, 0] leaves only NaN, which the count then carries.
            let x = class.logit();
            [class.if_own(none, x.constant(1.0).only_if(x.equal(best))) + x.at_least(none).at_most(none)]
        }));
        // Near a margin of 1, what the subtraction lost is much of the loss.
        let (lead, lost) = two_sum(rival, -own);
        let loss = (lead + one + lost.only_if(lost.equal(lost)) + ties * zero).at_least(zero);
        // A loss that is not positive is 0 or NaN, and is its own slope.
        let (active, idle) = (zero.less(loss), row.spread(loss.at_most(zero)));
        let (pull, share) =
            (row.spread((-row.factor()).only_if(active)), row.spread((row.factor() / ties).only_if(active)));
        inlined!(row.write(|class| class.if_own(pull, share.only_if(class.logit().equal(best))) + idle));
        loss
    }
}

impl<T: Real> Compute<T> for MultiClassHinge<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        planned(Plan::classes(call, self.axis, Takes::Ids), |plan| {
            plan.run_rows(self, self.reduction, outputs)
        })
    }
}

//! The hinge loss against every other class.

use super::class_options::{ClassOptions, class_options};
use super::driver::{Takes, weigh_classes};
use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::operand::{LAST_AXIS, Real, Reduction, check_finite};
use crate::rows::{Class, Row, RowFormula, inlined};
use crate::simd::Lanes;

/// A classification loss that asks the true class to lead every other class by a margin.
///
/// `l = Σⱼ max(0, m - x_c + xⱼ) / C` over the `C` classes of one [axis](Self::axis), where `c` is the row's
/// [class id](crate::Labels::classes) and `j` runs over the other classes. The ids and the losses have the
/// shape of the logits without that axis.
///
/// With class weights, PyTorch's mean is [`Reduction::MeanByCount`].
///
/// The loss is from Weston and Watkins (1999). It is PyTorch's `MultiMarginLoss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::MultiMargin};
/// let (logits, labels) = (View::matrix(&[[1.0, 2.0, 0.5, -3.0]]), Labels::classes(&[0]));
/// let (loss, mut grad) = (MultiMargin::new(), [0.0_f32; 4]);
/// let mean = loss.forward_backward(logits, labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (0.625, [-0.5, 0.25, 0.25, 0.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "MultiMarginLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MultiMargin<'a, T> {
    margin: T,
    squared: bool,
    classes: ClassOptions<'a, T>,
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(MultiMargin<'a>);
axis_option!(MultiMargin<'a>);
class_options!(MultiMargin);

impl<T: Real> MultiMargin<'_, T> {
    /// Creates the loss with its defaults: `m = 1`, not squared, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self {
            margin: T::ONE,
            squared: false,
            classes: ClassOptions::NONE,
            axis: LAST_AXIS,
            reduction: Reduction::MeanByNonzero,
        }
    }

    /// Sets the margin `m`, which is finite.
    #[must_use]
    pub const fn margin(self, margin: T) -> Self {
        Self { margin, ..self }
    }

    /// Squares each term: PyTorch's `p = 2`.
    #[must_use]
    pub const fn squared(self, squared: bool) -> Self {
        Self { squared, ..self }
    }
}

impl<T: Real> Compute<T> for MultiMargin<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        check_finite("margin", self.margin)?;
        self.classes.run(call, (self.axis, Takes::Ids), self.reduction, outputs, &|plan, logits, work| {
            weigh_classes(self, &plan.batch(logits), work)
        })
    }
}

impl<T: Real> MultiMargin<'_, T> {
    /// One class's term, and its derivative.
    #[inline(always)]
    fn term<V: Lanes<T>>(&self, class: impl Class<T, V>, own: V) -> [V; 2] {
        let zero = own.constant(0.0);
        let slack = class.if_own(zero, (class.logit() - own + own.splat(self.margin)).at_least(zero));
        // A slack that is not positive is 0 or NaN, and is its own slope.
        if self.squared {
            [slack * slack, slack + slack]
        } else {
            [slack, V::select(zero.less(slack), own.constant(1.0), slack)]
        }
    }
}

impl<T: Real> RowFormula<T> for MultiMargin<'_, T> {
    #[cfg(simd)]
    const TUNES_SMALL_CALLS: bool = false;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let own = row.own_logit();
        let (share, own) = (own.splat(T::ONE / T::from_len(row.classes())), row.spread(own));
        let each_share = row.spread(share);
        let [loss, pull] = inlined!(row.sums(|class| {
            let [term, slope] = self.term(class, own);
            [term * each_share, slope]
        }));
        let (pull, factor) = (row.spread(-pull), row.spread(row.factor() * share));
        inlined!(row.write(|class| class.if_own(pull, self.term(class, own)[1]) * factor));
        loss
    }
}

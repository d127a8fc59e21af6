//! The softmax focal loss.

use super::class_options::{ClassOptions, class_options};
use super::driver::{Takes, weigh_classes};
use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::softmax::formula::{ClassEntropy, top_of, write_scaled};
use crate::kernel::softmax::top::{Term, Top};
use crate::math::{exp_nonpositive, log};
use crate::operand::{LAST_AXIS, Real, Reduction, check_factors};
use crate::rows::{Class, Row, RowFormula, Scaling, inlined};
#[cfg(simd)]
use crate::rows::{Statistics, Summed};
use crate::simd::Lanes;

/// A softmax cross-entropy that plays down easy examples, for classes of very unequal frequency.
///
/// `l = -(1 - p)^γ · log p`, where `p` is the probability of the row's [class id](crate::Labels::classes)
/// along one [axis](Self::axis). The ids and the losses have the shape of the logits without that axis. This
/// is the focal loss of Lin et al. (2017), over a softmax.
///
/// The paper's `α` are the [class weights](Self::class_weights). They do not change `p`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::SoftmaxFocal};
/// let (logits, labels) = (View::matrix(&[[0.0, 0.0]]), Labels::classes(&[0]));
/// let (loss, mut grad) = (SoftmaxFocal::new(), [0.0_f32; 2]);
/// let mean = loss.forward_backward(logits, labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert!((mean.value() - std::f32::consts::LN_2 / 4.0).abs() < 1e-7 && grad[0] == -grad[1]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "CategoricalFocalCrossentropy")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SoftmaxFocal<'a, T> {
    gamma: Option<T>,
    classes: ClassOptions<'a, T>,
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(SoftmaxFocal<'a>);
axis_option!(SoftmaxFocal<'a>);
class_options!(SoftmaxFocal);

impl<T: Real> SoftmaxFocal<'_, T> {
    /// Creates the loss with its defaults: `γ = 2`, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self {
            gamma: None,
            classes: ClassOptions::NONE,
            axis: LAST_AXIS,
            reduction: Reduction::MeanByNonzero,
        }
    }

    /// Sets `γ`, which says how much easy examples are played down. It is finite and not negative, and at 0
    /// the loss is the cross-entropy.
    #[must_use]
    pub const fn gamma(self, gamma: T) -> Self {
        Self { gamma: Some(gamma), ..self }
    }
}

impl<T: Real> Compute<T> for SoftmaxFocal<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        check_factors("gamma", self.gamma.as_slice())?;
        self.classes.run(call, (self.axis, Takes::Ids), self.reduction, outputs, &|plan, logits, work| {
            weigh_classes(&Focal(self.gamma.unwrap_or(T::from(2.0))), &plan.batch(logits), work)
        })
    }
}

/// With its `γ`.
struct Focal<T>(T);

impl<T: Real> Focal<T> {
    /// The loss and its gradient, which is a multiple of the cross-entropy's. `others` is the sum of the
    /// exponentials of the other classes.
    #[inline(always)]
    fn conclude<S: Lanes<T>>(&self, top: Top<S>, own_logit: S, others: S, factor: S) -> (S, Scaling<S>) {
        let (zero, one, gamma) = (others.constant(0.0), others.constant(1.0), others.splat(self.0));
        let Term { e, half_cost, .. } = top.term(own_logit, one);
        let (entropy, miss) = (ClassEntropy::loss(others, e, half_cost), others / (others + e));
        let focus = if self.0 == T::from(2.0) {
            miss * miss
        } else {
            exp_nonpositive(log(miss).at_most(zero).weighted(gamma))
        };
        // `-log p · p / (1 - p)`, which tends to 1 as `p` does.
        let ratio = S::select(others.is_zero(), one, (entropy / others).weighted(e));
        (entropy * focus, ClassEntropy(None).scaling(factor * focus * ratio.mul_add(gamma, one), others, e))
    }
}

impl<T: Real> RowFormula<T> for Focal<T> {
    #[cfg(simd)]
    const TUNES_SMALL_CALLS: bool = false;
    #[cfg(simd)]
    const IS_PIPELINED: bool = true;

    #[inline(always)]
    fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
        let own_logit = row.own_logit();
        let (row_top, top) = top_of(row);
        let [others] = inlined!(row.keep(|class| {
            let e = top.exponential(class.logit());
            (e, [class.if_own(e.constant(0.0), e)])
        }));
        let (loss, scaling) = self.conclude(row_top, own_logit, others, row.factor());
        write_scaled(row, top, scaling);
        loss
    }

    #[cfg(simd)]
    #[inline(always)]
    fn summed(&self) -> Summed<T> {
        Summed::Others
    }

    #[cfg(simd)]
    #[inline(always)]
    fn finish<S: Lanes<T>>(&self, row: Statistics<S>) -> (S, Scaling<S>) {
        self.conclude(Top::new(row.max), row.own_logit, row.sums[0], row.factor)
    }
}

//! L1 and L2 regularization.

use crate::error::Result;
use crate::kernel::Formula;
use crate::loss::{Call, Compute, Reduced, Writes, loss_options};
use crate::operand::{Real, Reduction, check_factors};
use crate::simd::Lanes;

/// The regularizer that keeps parameters sparse (L1) or small (L2).
///
/// `l = l1 · |x| + l2 · x²` for each parameter, summed. As in Keras, there is no factor of one
/// half. Takes [`Labels::NONE`](crate::Labels::NONE). The gradient at 0 is 0.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Weights, penalty::L1L2};
/// let mut grad = [1.0; 3];
/// let decay = L1L2::new().l1(0.5).l2(0.25);
/// let sum = decay.forward_backward(&[-2.0, 0.0, 4.0], Labels::NONE, Weights::ONE, Grad::accumulate(&mut grad))?;
/// assert_eq!((sum.value(), grad), (8.0, [-0.5, 1.0, 3.5]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "l1_l2", alias = "weight_decay")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct L1L2<T> {
    l1: T,
    l2: T,
    reduction: Reduction<T>,
}

loss_options!(L1L2);

impl<T: Real> L1L2<T> {
    /// Creates the regularizer with its defaults: both factors are 0, and the reduction is the sum.
    pub const fn new() -> Self {
        Self { l1: T::ZERO, l2: T::ZERO, reduction: Reduction::Sum }
    }

    /// Sets the factor on `|x|`, which is finite and not negative.
    #[must_use]
    pub const fn l1(self, factor: T) -> Self {
        Self { l1: factor, ..self }
    }

    /// Sets the factor on `x²`, which is finite and not negative.
    #[must_use]
    pub const fn l2(self, factor: T) -> Self {
        Self { l2: factor, ..self }
    }
}

impl<T: Real> Formula<T> for L1L2<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, _: V, _: V) -> (V, V) {
        let (zero, l1, l2) = (x.constant(0.0), x.splat(self.l1), x.splat(self.l2));
        // Scaled before it is squared, so that it overflows only if the loss does.
        let decay = x.weighted(l2);
        let kink = V::select(x.less(zero), -l1, V::select(zero.less(x), l1, x.weighted(l1)));
        (x.abs().weighted(l1 + decay.abs()), kink + (decay + decay))
    }
}

impl<T: Real> Compute<T> for L1L2<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        check_factors("l1", &[self.l1])?;
        check_factors("l2", &[self.l2])?;
        call.run_unlabelled(*self, self.reduction, outputs)
    }
}

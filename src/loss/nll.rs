//! The negative log-likelihood from log-probabilities.

use super::class_options::{ClassOptions, class_options};
use super::driver::{Plan, Takes, weigh_block};
use super::{Call, Compute, Reduced, Writes};
use crate::error::{Assured, InRange, Result};
use crate::math::Buffer;
use crate::operand::{LAST_AXIS, Real, Reduction, Source, class_of};
use crate::rows::Work;

/// The cross-entropy of a model that already ends in a log-softmax.
///
/// `l = -x_c`, where `c` is the row's [class id](crate::Labels::classes) along one [axis](Self::axis). No
/// other class of the row is read. The ids and the losses have the shape of the input without that axis. This
/// is PyTorch's `NLLLoss`.
///
/// If you have logits, use [`SoftmaxCrossEntropy`](super::SoftmaxCrossEntropy).
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::Nll};
/// let (logits, labels) = (View::matrix(&[[-0.5, -1.0], [-0.25, -2.0]]), Labels::classes(&[0, 1]));
/// let (loss, mut grad) = (Nll::new(), [0.0_f32; 4]);
/// let mean = loss.forward_backward(logits, labels, Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (1.25, [-0.5, 0.0, 0.0, -0.5]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "NLLLoss", alias = "nll_loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Nll<'a, T> {
    classes: ClassOptions<'a, T>,
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(Nll<'a>);
axis_option!(Nll<'a>);
class_options!(Nll);

impl<T: Real> Nll<'_, T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { classes: ClassOptions::NONE, axis: LAST_AXIS, reduction: Reduction::MeanByNonzero }
    }
}

impl<T: Real> Compute<T> for Nll<'_, T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        self.classes.run(call, (self.axis, Takes::Ids), self.reduction, outputs, &|plan, logits, work| {
            weigh_block(work, |work| pick(plan, logits, work))
        })
    }
}

fn pick<T: Real>(plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) {
    let (geometry, buffer) = (&plan.geometry, &mut Buffer::<i64>::new());
    let ids = plan.ids().map(|ids| ids.slice(work.rows.clone(), buffer)).assured();
    let own = |offset: usize| {
        let class = class_of(ids.element(offset), geometry.classes)?;
        Some(geometry.start(work.rows.start + offset) + class * geometry.step())
    };
    let held = work.out.as_deref().filter(|_| logits.is_in_grad()).map(|out| out.contents());
    let logits = held.as_ref().unwrap_or(logits);
    for (offset, loss) in work.results.as_deref_mut().assured().iter_mut().enumerate() {
        *loss = own(offset).map_or(T::NAN, |index| -logits.get(index));
    }
    let Some(out) = &mut work.out else { return };
    geometry.each_strip(work.rows.clone(), &mut |strip| out.zero(strip.start, 1, strip.len()));
    for offset in (0..ids.len()).filter(|&offset| !work.weights.get(offset).is_zero()) {
        own(offset).map(|index| out.set(index, -work.weights.get(offset) * work.scale)).assured();
    }
}

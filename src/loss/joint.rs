//! The trait of the losses that have several inputs.

use super::driver::{Plan, Takes, Targets};
use super::{Call, Outputs, Reduced, Writes};
use crate::error::{Assured, Error, ErrorKind, Result};
use crate::operand::{Grad, Labels, Logits, Real, Source, Weights};

/// What such a loss implements.
pub(crate) trait Joint<T, const N: usize> {
    /// The names of the inputs.
    const NAMES: [&'static str; N];

    /// Runs the loss once, with the gradient for input number `wanted`. The logits of `call` are the first.
    fn run(
        &self,
        call: &Call<'_, T>,
        inputs: [&Source<'_, T>; N],
        wanted: usize,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>>;
}

/// The methods of a loss that compares `N` inputs of one shape, and has a gradient for each. Only this crate
/// implements the trait.
///
/// As in a [`Loss`](crate::Loss), every operand may be strided or of a narrow type, and on an error nothing is
/// written. Each gradient takes one pass over the inputs.
///
/// ```
/// use losskit::{Grad, JointLoss, Labels, Weights, loss::MarginRanking};
/// let (mut first, mut second) = ([0.0_f32; 2], [0.0; 2]);
/// let (scores, labels) = ([&[2.0, 3.0], &[1.0, -1.0]], Labels::classes(&[1, -1]));
/// let grads = [Grad::overwrite(&mut first), Grad::overwrite(&mut second)];
/// let mean = MarginRanking::new().margin(0.5).forward_backward(scores, labels, Weights::ONE, grads)?;
/// assert_eq!((mean.value(), first, second), (2.25, [0.0, 0.5], [0.0, -0.5]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[expect(private_bounds, reason = "a private supertrait seals the trait and hides its methods")]
pub trait JointLoss<T: Real, const N: usize>: Joint<T, N> {
    /// The reduced loss, the gradients that have a buffer in `grads`, and whatever else `outputs` asks for.
    ///
    /// # Errors
    /// If a shape, length, label or option is wrong, or `outputs` has a [`grad`](Outputs::grad).
    fn compute(
        &self,
        inputs: [Logits<'_, T>; N],
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        mut outputs: Outputs<'_, T>,
        mut grads: [Option<Grad<'_, T>>; N],
    ) -> Result<Reduced<T>> {
        let first = &inputs[0];
        if outputs.grad.is_some() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "grad",
                "goes in `grads`, with one for each input",
            ));
        }
        for ((input, grad), name) in inputs.iter().zip(&grads).zip(Self::NAMES) {
            if input.shape != first.shape {
                return Err(Error::shape(
                    name,
                    input.shape(),
                    "that of the first input,",
                    Some(first.shape()),
                ));
            }
            grad.as_ref()
                .map_or(Ok(()), |grad| Error::check_length("grads", grad.len, first.shape.count()))?;
        }
        let (call, sources) =
            (&Call::new(first, &labels, &weights), inputs.each_ref().map(|input| &input.source));
        let mut reduced = None;
        if !outputs.lend().is_only_grad() || grads.iter().all(Option::is_none) {
            reduced = Some(self.run(call, sources, 0, &mut outputs.lend())?);
        }
        for (wanted, grad) in grads.iter_mut().enumerate().filter(|(_, grad)| grad.is_some()) {
            let only = &mut Writes { upstream: outputs.upstream, ..Writes::only(grad.as_mut()) };
            reduced = reduced.or(Some(self.run(call, sources, wanted, only)?));
        }
        Ok(reduced.assured_or(Reduced::empty(crate::Reduction::Sum)))
    }

    /// The reduced loss.
    ///
    /// # Errors
    /// If a shape, label or option is wrong.
    fn forward<'a>(
        &self,
        inputs: [impl Into<Logits<'a, T>>; N],
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
    ) -> Result<Reduced<T>> {
        self.compute(inputs.map(Into::into), labels, weights, Outputs::new(), [const { None }; N])
    }

    /// The reduced loss, and its gradient with respect to each input.
    ///
    /// # Errors
    /// If a shape, length, label or option is wrong.
    fn forward_backward<'a>(
        &self,
        inputs: [impl Into<Logits<'a, T>>; N],
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        grads: [Grad<'_, T>; N],
    ) -> Result<Reduced<T>> {
        self.compute(inputs.map(Into::into), labels, weights, Outputs::new(), grads.map(Some))
    }
}

/// For one loss per row along `axis` of the logits of `call`, which is paired with that of `other`.
pub(super) fn plan_pairs<'a, T: Real>(
    call: &'a Call<'a, T>,
    axis: isize,
    other: &Source<'a, T>,
) -> Result<Plan<'a, T>> {
    Plan::classes(call, axis, Takes::Nothing).map(|plan| Plan { targets: Targets::Dense(*other), ..plan })
}

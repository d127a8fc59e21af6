//! What a call should write.

use super::driver::WeightGrad;
use crate::error::{Error, Result};
use crate::operand::{Grad, Real};

/// What [`Loss::compute`](crate::Loss::compute) writes besides returning the reduced loss.
///
/// ```
/// use losskit::{Grad, Labels, Loss, Outputs, Weights, loss::Precomputed};
/// let (mut losses, mut grad, mut weight_grad) = ([0.0; 2], [0.0; 2], [0.0; 2]);
/// let outputs = Outputs::new()
///     .losses(&mut losses)
///     .upstream(&[1.0, 10.0])
///     .grad(Grad::overwrite(&mut grad))
///     .weight_grad(Grad::overwrite(&mut weight_grad));
/// let weights = Weights::per_example(&[2.0, 3.0]);
/// Precomputed::new().compute((&[5.0, 7.0]).into(), Labels::NONE, weights, outputs)?;
/// assert_eq!((losses, grad, weight_grad), ([10.0, 21.0], [2.0, 30.0], [5.0, 70.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Debug, Default)]
#[must_use]
pub struct Outputs<'a, T> {
    pub(crate) losses: Option<&'a mut [T]>,
    pub(crate) grad: Option<Grad<'a, T>>,
    pub(crate) weight_grad: Option<WeightGrad<'a, T>>,
    pub(crate) upstream: Option<&'a [T]>,
}

impl<'a, T: Real> Outputs<'a, T> {
    /// Asks for nothing but the reduced loss.
    pub const fn new() -> Self {
        Self { losses: None, grad: None, weight_grad: None, upstream: None }
    }

    /// Asks for each weighted loss, `wᵢ·lᵢ`.
    pub const fn losses(mut self, losses: &'a mut [T]) -> Self {
        self.losses = Some(losses);
        self
    }

    /// Asks for the gradient with respect to the logits.
    pub const fn grad(mut self, grad: Grad<'a, T>) -> Self {
        self.grad = Some(grad);
        self
    }

    /// Asks for the gradient with respect to the weights as they were given, one element for a scalar. As in
    /// TensorFlow a zero weight has one too; a loss under it that is not finite adds 0. The buffer is packed,
    /// and not of half precision.
    pub const fn weight_grad(mut self, grad: Grad<'a, T>) -> Self {
        self.weight_grad = Some(WeightGrad::new(grad));
        self
    }

    /// Makes the gradients those of `Σ upstreamᵢ·wᵢ·lᵢ` instead of the reduced loss: the backward
    /// pass of the unreduced losses. Under an upstream of 0 both gradients are 0, even over NaN.
    pub const fn upstream(mut self, upstream: &'a [T]) -> Self {
        self.upstream = Some(upstream);
        self
    }

    #[inline(always)]
    pub(crate) fn lend(&mut self) -> Writes<'_, 'a, T> {
        Writes {
            losses: self.losses.as_deref_mut(),
            grad: self.grad.as_mut(),
            weight_grad: self.weight_grad.as_mut(),
            upstream: self.upstream,
        }
    }

    /// The same buffers, for a caller that changes how they are written.
    pub(crate) fn reborrow(&mut self) -> Outputs<'_, T> {
        Outputs {
            losses: self.losses.as_deref_mut(),
            grad: self.grad.as_mut().map(Grad::reborrow),
            weight_grad: self.weight_grad.as_mut().map(WeightGrad::reborrow),
            upstream: self.upstream,
        }
    }

    /// As [`Writes::check`].
    #[inline]
    pub(crate) fn check(&self, losses: usize, logits: usize, weights: usize) -> Result<()> {
        let (each, grads) =
            ([self.losses.as_deref(), self.upstream], (self.grad.as_ref(), self.weight_grad.as_ref()));
        check_lengths(each, grads, [losses, logits, weights])
    }
}

/// Borrowed [`Outputs`], in a fifth of their stack.
pub(crate) struct Writes<'a, 'g, T> {
    pub(crate) losses: Option<&'a mut [T]>,
    pub(crate) grad: Option<&'a mut Grad<'g, T>>,
    pub(crate) weight_grad: Option<&'a mut WeightGrad<'g, T>>,
    pub(crate) upstream: Option<&'a [T]>,
}

impl<'a, 'g, T: Real> Writes<'a, 'g, T> {
    #[inline(always)]
    pub(crate) fn none() -> Self {
        Self::only(None)
    }

    #[inline(always)]
    pub(crate) fn only(grad: Option<&'a mut Grad<'g, T>>) -> Self {
        Self { losses: None, grad, weight_grad: None, upstream: None }
    }

    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> Writes<'_, 'g, T> {
        Writes {
            losses: self.losses.as_deref_mut(),
            grad: self.grad.as_deref_mut(),
            weight_grad: self.weight_grad.as_deref_mut(),
            upstream: self.upstream,
        }
    }

    /// Whether nothing but the gradient of the logits is asked for.
    #[inline(always)]
    pub(crate) fn is_only_grad(&self) -> bool {
        self.losses.is_none() && self.upstream.is_none() && self.weight_grad.is_none()
    }

    /// The gradients that are asked for.
    pub(crate) fn grads(&mut self) -> impl Iterator<Item = &mut Grad<'g, T>> {
        let of_weights = self.weight_grad.as_deref_mut().map(|weights| &mut weights.grad);
        self.grad.as_deref_mut().into_iter().chain(of_weights)
    }

    /// Refuses buffers that do not fit these numbers of elements.
    #[inline(always)]
    pub(crate) fn check(&self, losses: usize, logits: usize, weights: usize) -> Result<()> {
        let (each, grads) =
            ([self.losses.as_deref(), self.upstream], (self.grad.as_deref(), self.weight_grad.as_deref()));
        check_lengths(each, grads, [losses, logits, weights])
    }
}

#[inline(always)]
fn check_lengths<T: Real>(
    each: [Option<&[T]>; 2],
    grads: (Option<&Grad<'_, T>>, Option<&WeightGrad<'_, T>>),
    [losses, logits, weights]: [usize; 3],
) -> Result<()> {
    let (name, found, expected) = match (each, grads) {
        ([Some(own), _], _) if own.len() != losses => ("losses", own.len(), losses),
        ([_, Some(own)], _) if own.len() != losses => ("upstream", own.len(), losses),
        (_, (Some(own), _)) if own.len != logits => ("grad", own.len, logits),
        (_, (_, Some(own))) => return own.grad.check_plain("weight_grad", weights),
        _ => return Ok(()),
    };
    Error::check_length(name, found, expected)
}

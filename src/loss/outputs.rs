//! What a call should write.

use crate::error::{Error, Result};
use crate::operand::{Grad, Real, Reduction};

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
    pub(crate) weight_grad: Option<Grad<'a, T>>,
    pub(crate) upstream: Option<&'a [T]>,
    /// Set by a head, whose reduction replaces that of its loss.
    pub(crate) reduction: Option<Reduction<T>>,
    /// Set in a trial run, so that a loss which will refuse the weight gradient does so now.
    pub(crate) weight_grad_follows: bool,
}

impl<'a, T: Real> Outputs<'a, T> {
    /// Nothing.
    pub const fn new() -> Self {
        Self {
            losses: None,
            grad: None,
            weight_grad: None,
            upstream: None,
            reduction: None,
            weight_grad_follows: false,
        }
    }

    /// Each weighted loss, `wᵢ·lᵢ`.
    pub const fn losses(mut self, losses: &'a mut [T]) -> Self {
        self.losses = Some(losses);
        self
    }

    /// The gradient with respect to the logits.
    pub const fn grad(mut self, grad: Grad<'a, T>) -> Self {
        self.grad = Some(grad);
        self
    }

    /// The gradient with respect to the weights as they were given, one element for a scalar.
    /// As in TensorFlow a zero weight has one too; a loss under it that is not finite adds 0.
    pub const fn weight_grad(mut self, grad: Grad<'a, T>) -> Self {
        self.weight_grad = Some(grad);
        self
    }

    /// Makes the gradients those of `Σ upstreamᵢ·wᵢ·lᵢ` instead of the reduced loss: the backward
    /// pass of the unreduced losses. Under an upstream of 0 both gradients are 0, even over NaN.
    pub const fn upstream(mut self, upstream: &'a [T]) -> Self {
        self.upstream = Some(upstream);
        self
    }

    /// The same buffers, for a call that uses its `Outputs` up.
    pub(crate) fn reborrow(&mut self) -> Outputs<'_, T> {
        let [grad, weight_grad] = [&mut self.grad, &mut self.weight_grad]
            .map(|slot| slot.as_mut().map(|grad| grad.slice(0..grad.out.len())));
        Outputs {
            losses: self.losses.as_deref_mut(),
            grad,
            weight_grad,
            upstream: self.upstream,
            ..Outputs::new()
        }
    }

    pub(crate) fn check_lengths(&self, losses: usize, logits: usize, weights: usize) -> Result<()> {
        let lengths = [
            ("losses", self.losses.as_deref().map(<[T]>::len), losses),
            ("upstream", self.upstream.map(<[T]>::len), losses),
            ("grad", self.grad.as_ref().map(|grad| grad.out.len()), logits),
            ("weight_grad", self.weight_grad.as_ref().map(|grad| grad.out.len()), weights),
        ];
        for (name, found, expected) in lengths {
            Error::check_length(name, found.unwrap_or(expected), expected)?;
        }
        Ok(())
    }
}

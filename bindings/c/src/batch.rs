//! What every loss and head takes and gives.

use crate::memory::{Growable, Memory, Name, is_given};
use crate::status::*;
use crate::tensor::Tensor;
use losskit::{Grad, Labels, Logits, Loss, Outputs, Reduced, Reduction, Weights};

/// The reduction that the loss or head has unless told otherwise. For unreduced losses, see
/// `losskit_outputs.losses`.
pub const LOSSKIT_REDUCTION_DEFAULT: u32 = 0;
/// The weighted sum.
pub const LOSSKIT_REDUCTION_SUM: u32 = 1;
/// Divides the weighted sum by the sum of the weights.
pub const LOSSKIT_REDUCTION_MEAN_BY_WEIGHT: u32 = 2;
/// Divides the weighted sum by the number of losses whose weight is not zero.
pub const LOSSKIT_REDUCTION_MEAN_BY_NONZERO: u32 = 3;
/// Divides the weighted sum by the number of losses.
pub const LOSSKIT_REDUCTION_MEAN_BY_COUNT: u32 = 4;
/// Divides the weighted sum by the option `divisor`.
pub const LOSSKIT_REDUCTION_DIVIDE_BY: u32 = 5;

/// A model's outputs, what they should have been, and how much each loss counts.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Batch {
    /// `sizeof(losskit_batch)`.
    pub size: usize,
    /// Logits or predictions.
    pub logits: Tensor,
    /// Dense labels in the logits' shape, or integers: for a loss over classes, one id per row.
    pub labels: Tensor,
    /// Optional. A scalar, or the rank of the unreduced losses with each size equal or 1.
    pub weights: Tensor,
    /// In place of `weights`: weights along the leading axes, such as one per example.
    pub example_weights: Tensor,
}

impl Growable for Batch {}

/// Where the results of a loss go. All are optional. An array that is NULL has length 0.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct LossOutputs {
    /// `sizeof(losskit_outputs)`.
    pub size: usize,
    /// The reduced loss.
    pub loss: *mut f32,
    /// What the reduction divided by, for averaging over batches.
    pub divisor: *mut f32,
    /// The gradient with respect to the logits, or to the real values of quantized ones.
    pub grad: *mut f32,
    /// The number of logits.
    pub grad_len: usize,
    /// Each weighted loss, unreduced.
    pub losses: *mut f32,
    /// The number of losses.
    pub losses_len: usize,
    /// The gradient with respect to the weights.
    pub weight_grad: *mut f32,
    /// The number of weights.
    pub weight_grad_len: usize,
    /// Makes the gradients those of the sum of `upstream[i] * losses[i]`.
    pub upstream: *const f32,
    /// The number of losses.
    pub upstream_len: usize,
    /// Points to a factor on the gradients. NULL is 1.
    pub grad_scale: *const f32,
    /// 1 adds to the gradients; 0 overwrites them.
    pub accumulate: u32,
}

impl Growable for LossOutputs {}

/// `None` for the default.
pub(crate) fn reduction(code: u32, divisor: f32) -> Result<Option<Reduction<f32>>> {
    Ok(Some(match code {
        LOSSKIT_REDUCTION_DIVIDE_BY => Reduction::DivideBy(divisor),
        _ if divisor != 0.0 => {
            return Err(Fault::text(LOSSKIT_ERROR_OPTION, "divisor", "needs LOSSKIT_REDUCTION_DIVIDE_BY"));
        }
        LOSSKIT_REDUCTION_DEFAULT => return Ok(None),
        LOSSKIT_REDUCTION_SUM => Reduction::Sum,
        LOSSKIT_REDUCTION_MEAN_BY_WEIGHT => Reduction::MeanByWeight,
        LOSSKIT_REDUCTION_MEAN_BY_NONZERO => Reduction::MeanByNonzero,
        LOSSKIT_REDUCTION_MEAN_BY_COUNT => Reduction::MeanByCount,
        _ => return Err(Fault::option("reduction", code, "one of the reductions, 0 to 5")),
    }))
}

/// What stands in for the logits after a refusal.
pub(crate) fn no_logits<'a>() -> Logits<'a, f32> {
    Logits::from(&[])
}

impl Batch {
    pub(crate) fn read_logits<'a>(&self, memory: &'a Memory, refusal: &mut Deferred) -> Logits<'a, f32> {
        refusal.read(|| self.logits.logits(memory), no_logits)
    }

    pub(crate) fn read_labels<'a>(&self, memory: &'a Memory, refusal: &mut Deferred) -> Labels<'a, f32> {
        refusal.read(|| self.labels.labels(memory), || Labels::NONE)
    }

    pub(crate) fn read_weights<'a>(&self, memory: &'a Memory, refusal: &mut Deferred) -> Weights<'a, f32> {
        refusal.read(|| self.weights(memory), Weights::default)
    }

    pub(crate) fn weights<'a>(&self, memory: &'a Memory) -> Result<Weights<'a, f32>> {
        match (self.weights.is_absent(), self.example_weights.is_absent()) {
            (true, true) => Ok(Weights::ONE),
            (false, true) => self.weights.floats(memory, &"weights").map(Weights::broadcast),
            (true, false) => {
                self.example_weights.floats(memory, &"example_weights").map(Weights::per_example)
            }
            (false, false) => {
                Err(Fault::text(LOSSKIT_ERROR_OPTION, "example_weights", "cannot be given with weights"))
            }
        }
    }
}

#[inline(never)]
pub(crate) fn compute(
    memory: &Memory,
    loss: &dyn Loss<f32>,
    batch: *const Batch,
    outputs: *const LossOutputs,
) -> Result<()> {
    let (batch, to) = (memory.borrowed(&"batch", batch)?, memory.borrowed(&"outputs", outputs)?);
    let (mut totals, refusal) = (to.totals(memory)?, &mut Deferred::new());
    totals.fill(&loss.compute(
        batch.read_logits(memory, refusal),
        batch.read_labels(memory, refusal),
        batch.read_weights(memory, refusal),
        {
            let arrays = refusal.read(|| to.arrays(memory, to.grad(memory)?), Outputs::new);
            refusal.check()?;
            arrays
        },
    ))
}

/// Where the reduced loss and its divisor go. Each is empty unless it is wanted.
pub(crate) struct Totals<'a> {
    loss: &'a mut [f32],
    divisor: &'a mut [f32],
}

impl Totals<'_> {
    pub(crate) fn fill(&mut self, reduced: &losskit::Result<Reduced<f32>>) -> Result<()> {
        let reduced = reduced.as_ref().map_err(|error| *error)?;
        self.loss.fill(reduced.value());
        self.divisor.fill(reduced.divisor());
        Ok(())
    }
}

impl LossOutputs {
    #[inline(never)]
    pub(crate) fn totals<'a>(&self, memory: &'a Memory) -> Result<Totals<'a>> {
        Ok(Totals {
            loss: memory.optional_output(&"loss", self.loss, 1)?.unwrap_or_default(),
            divisor: memory.optional_output(&"divisor", self.divisor, 1)?.unwrap_or_default(),
        })
    }

    pub(crate) fn grad<'a>(&self, memory: &'a Memory) -> Result<Option<Grad<'a, f32>>> {
        let is_wanted = is_given(self.grad, self.grad_len);
        is_wanted.then(|| self.gradient(memory, &"grad", self.grad, self.grad_len)).transpose()
    }

    /// `grad`, and the other arrays.
    pub(crate) fn arrays<'a>(
        &self,
        memory: &'a Memory,
        grad: Option<Grad<'a, f32>>,
    ) -> Result<Outputs<'a, f32>> {
        let mut outputs = Outputs::new();
        if let Some(grad) = grad {
            outputs = outputs.grad(grad);
        }
        if is_given(self.weight_grad, self.weight_grad_len) {
            outputs = outputs.weight_grad(self.gradient(
                memory,
                &"weight_grad",
                self.weight_grad,
                self.weight_grad_len,
            )?);
        }
        if is_given(self.losses, self.losses_len) {
            outputs = outputs.losses(memory.output(&"losses", self.losses, self.losses_len)?);
        }
        if is_given(self.upstream, self.upstream_len) {
            outputs = outputs.upstream(memory.input(&"upstream", self.upstream, self.upstream_len)?);
        }
        Ok(outputs)
    }

    pub(crate) fn gradient<'a>(
        &self,
        memory: &'a Memory,
        name: Name,
        data: *mut f32,
        len: usize,
    ) -> Result<Grad<'a, f32>> {
        self.configure(memory, Grad::overwrite(memory.output(name, data, len)?))
    }

    /// Applies `grad_scale` and `accumulate`.
    #[inline(always)]
    pub(crate) fn configure<'a>(&self, memory: &Memory, grad: Grad<'a, f32>) -> Result<Grad<'a, f32>> {
        let grad = grad.scale(memory.option(&"grad_scale", self.grad_scale)?.unwrap_or(1.0));
        Ok(if flag("accumulate", self.accumulate)? { grad.accumulating() } else { grad })
    }
}

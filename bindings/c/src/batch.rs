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
    /// `float` labels in the logits' shape, or integers: for a loss over classes, one id per row.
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

pub(crate) struct Operands<'a> {
    pub(crate) logits: Logits<'a, f32>,
    pub(crate) labels: Labels<'a, f32>,
    pub(crate) weights: Weights<'a, f32>,
}

impl Batch {
    #[inline(never)]
    pub(crate) fn read<'a>(memory: &'a Memory, batch: *const Self) -> Result<Operands<'a>> {
        let batch = memory.growable(&"batch", batch)?;
        let (logits, labels) = (batch.logits.logits(memory)?, batch.labels.labels(memory)?);
        Ok(Operands { logits, labels, weights: batch.weights(memory)? })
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
    // Borrowed where they lie: `?` would keep two more copies of each on the stack.
    let batch = Batch::read(memory, batch);
    let batch = batch.as_ref().map_err(|fault| *fault)?;
    match LossOutputs::read(memory, outputs) {
        Ok(ref mut to) => to.fill(|outputs| loss.compute(batch.logits, batch.labels, batch.weights, outputs)),
        Err(fault) => Err(fault),
    }
}

/// Every output of a call, claimed before any is written.
pub(crate) struct Destinations<'a> {
    loss: &'a mut [f32],
    divisor: &'a mut [f32],
    arrays: Outputs<'a, f32>,
}

impl Destinations<'_> {
    pub(crate) fn fill(
        &mut self,
        compute: impl FnOnce(Outputs<'_, f32>) -> losskit::Result<Reduced<f32>>,
    ) -> Result<()> {
        match compute(core::mem::take(&mut self.arrays)) {
            Ok(ref reduced) => {
                self.loss.fill(reduced.value());
                self.divisor.fill(reduced.divisor());
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl LossOutputs {
    #[inline(never)]
    fn read(memory: &Memory, outputs: *const Self) -> Result<Destinations<'_>> {
        memory.growable(&"outputs", outputs)?.claim(memory)
    }

    pub(crate) fn claim<'a>(&self, memory: &'a Memory) -> Result<Destinations<'a>> {
        Ok(Destinations {
            loss: memory.optional_output(&"loss", self.loss, 1)?.unwrap_or_default(),
            divisor: memory.optional_output(&"divisor", self.divisor, 1)?.unwrap_or_default(),
            arrays: self.arrays(memory)?,
        })
    }

    #[inline(never)]
    fn arrays<'a>(&self, memory: &'a Memory) -> Result<Outputs<'a, f32>> {
        let mut outputs = Outputs::new();
        if is_given(self.grad, self.grad_len) {
            outputs = outputs.grad(self.gradient(memory, &"grad", self.grad, self.grad_len)?);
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
        let scale = memory.option(&"grad_scale", self.grad_scale)?.unwrap_or(1.0);
        Ok(memory.gradient(name, data, len, self.accumulate)?.scale(scale))
    }
}

//! What every loss and head takes and gives.

use crate::loss_options::With;
use crate::memory::{Growable, Name, Reader, is_given};
use crate::status::*;
use crate::tensor::Tensor;
use losskit::{Grad, Loss, Outputs, Reduced, Reduction, Weights};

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

impl<'a> Reader<'a> {
    /// `None` for the default.
    #[inline(never)]
    pub(crate) fn reduction(&mut self, code: u32, divisor: f32) -> Option<Reduction<f32>> {
        match code {
            LOSSKIT_REDUCTION_DIVIDE_BY => return Some(Reduction::DivideBy(divisor)),
            _ if divisor != 0.0 => self.refuse_option(&"divisor", "needs LOSSKIT_REDUCTION_DIVIDE_BY"),
            LOSSKIT_REDUCTION_DEFAULT => {}
            LOSSKIT_REDUCTION_SUM => return Some(Reduction::Sum),
            LOSSKIT_REDUCTION_MEAN_BY_WEIGHT => return Some(Reduction::MeanByWeight),
            LOSSKIT_REDUCTION_MEAN_BY_NONZERO => return Some(Reduction::MeanByNonzero),
            LOSSKIT_REDUCTION_MEAN_BY_COUNT => return Some(Reduction::MeanByCount),
            _ => self.refuse_value(&"reduction", code.into(), "one of the reductions, 0 to 5"),
        }
        None
    }

    #[inline(never)]
    pub(crate) fn weights(&mut self, batch: &Batch) -> Weights<'a, f32> {
        match (batch.weights.is_absent(), batch.example_weights.is_absent()) {
            (false, true) => return Weights::broadcast(self.floats(&batch.weights, &"weights")),
            (true, false) => {
                return Weights::per_example(self.floats(&batch.example_weights, &"example_weights"));
            }
            (false, false) => self.refuse_option(&"example_weights", "cannot be given with weights"),
            (true, true) => {}
        }
        Weights::ONE
    }

    #[inline(always)]
    pub(crate) fn totals(&mut self, to: &LossOutputs) -> Totals<'a> {
        Totals { loss: self.slot(&"loss", to.loss), divisor: self.slot(&"divisor", to.divisor) }
    }

    #[inline(always)]
    pub(crate) fn grad(&mut self, to: &LossOutputs) -> Option<Grad<'a, f32>> {
        is_given(to.grad, to.grad_len).then(|| self.gradient(to, &"grad", to.grad, to.grad_len))
    }

    /// The gradient that `grad` reads, and the other arrays.
    #[inline(never)]
    pub(crate) fn arrays(
        &mut self,
        to: &LossOutputs,
        grad: impl FnOnce(&mut Self) -> Option<Grad<'a, f32>>,
    ) -> Outputs<'a, f32> {
        let grad = grad(self);
        let weight_grad = is_given(to.weight_grad, to.weight_grad_len)
            .then(|| self.gradient(to, &"weight_grad", to.weight_grad, to.weight_grad_len));
        let losses = self.output(&"losses", to.losses, to.losses_len);
        Outputs::new()
            .with(grad, Outputs::grad)
            .with(weight_grad, Outputs::weight_grad)
            .with(is_given(to.losses, to.losses_len).then_some(losses), Outputs::losses)
            .with(self.list(&"upstream", to.upstream, to.upstream_len), Outputs::upstream)
    }

    /// A further gradient; `None` for NULL.
    pub(crate) fn optional_gradient(
        &mut self,
        to: &LossOutputs,
        name: Name,
        data: *mut f32,
        len: usize,
    ) -> Option<Grad<'a, f32>> {
        (!data.is_null()).then(|| self.gradient(to, name, data, len))
    }

    /// The batch, and where its results go.
    pub(crate) fn both(
        &mut self,
        batch: *const Batch,
        outputs: *const LossOutputs,
    ) -> Result<(&'a Batch, &'a LossOutputs)> {
        let both = self.borrowed(&"batch", batch).zip(self.borrowed(&"outputs", outputs));
        self.check()?;
        both.ok_or(Fault::text(LOSSKIT_ERROR_NULL, "batch", "is NULL"))
    }

    #[inline(never)]
    pub(crate) fn gradient(
        &mut self,
        to: &LossOutputs,
        name: Name,
        data: *mut f32,
        len: usize,
    ) -> Grad<'a, f32> {
        let grad = Grad::overwrite(self.output(name, data, len));
        self.configure(to, grad)
    }

    /// Applies `grad_scale` and `accumulate`.
    #[inline(always)]
    pub(crate) fn configure(&mut self, to: &LossOutputs, grad: Grad<'a, f32>) -> Grad<'a, f32> {
        let grad = grad.scale(self.option(&"grad_scale", to.grad_scale).unwrap_or(1.0));
        if self.flag(&"accumulate", to.accumulate) { grad.accumulating() } else { grad }
    }
}

#[inline(never)]
pub(crate) fn compute(
    reader: &mut Reader<'_>,
    loss: &dyn Loss<f32>,
    batch: *const Batch,
    outputs: *const LossOutputs,
) -> Result<()> {
    let (Some(batch), Some(to)) = (reader.borrowed(&"batch", batch), reader.borrowed(&"outputs", outputs))
    else {
        return reader.check();
    };
    let mut totals = reader.totals(to);
    totals.fill(&loss.compute(
        reader.logits(&batch.logits),
        reader.labels(&batch.labels),
        reader.weights(batch),
        {
            let arrays = reader.arrays(to, |reader| reader.grad(to));
            reader.check()?;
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
        if let [loss] = self.loss {
            *loss = reduced.value();
        }
        if let [divisor] = self.divisor {
            *divisor = reduced.divisor();
        }
        Ok(())
    }
}

//! The node in candle's graph of a loss that is already evaluated.

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor, WithDType};

/// A function of logits and weights. It holds results, so the loss's options may be borrowed.
pub(crate) struct Evaluated<T> {
    pub(crate) value: T,
    pub(crate) logit_grad: Option<Tensor>,
    pub(crate) weight_grad: Option<Tensor>,
}

impl<T: WithDType> CustomOp2 for Evaluated<T> {
    fn name(&self) -> &'static str {
        "losskit"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok((T::to_cpu_storage(&[self.value]), Shape::from(())))
    }

    fn bwd(
        &self,
        logits: &Tensor,
        weights: &Tensor,
        _: &Tensor,
        upstream: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let factor = upstream.to_scalar::<T>()?.to_f64();
        let chain = |grad: &Option<Tensor>, input: &Tensor| {
            let Some(grad) = grad else { return Ok(None) };
            // Scaled before it is narrowed, so that a loss scale keeps an f16 gradient from vanishing.
            let scaled = if factor == 1.0 { grad.clone() } else { grad.affine(factor, 0.0)? };
            scaled.to_dtype(input.dtype()).map(Some)
        };
        Ok((chain(&self.logit_grad, logits)?, chain(&self.weight_grad, weights)?))
    }
}

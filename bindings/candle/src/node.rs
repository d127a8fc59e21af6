//! The node in candle's graph of a loss that is already evaluated.

use crate::gradient::Gradient;
use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor, WithDType};

/// A function of logits and weights. It holds results, so the loss's options may be borrowed.
pub(crate) struct Evaluated<T> {
    pub(crate) value: T,
    pub(crate) logit_grad: Option<Gradient>,
    pub(crate) weight_grad: Option<Gradient>,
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
        _: &Tensor,
        _: &Tensor,
        upstream: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let factor = upstream.to_scalar::<T>()?.to_f64();
        let chain = |grad: &Option<Gradient>| grad.as_ref().map(|grad| grad.times(factor)).transpose();
        Ok((
            chain(&self.logit_grad)?.map(|grad| grad.to_dtype(logits.dtype())).transpose()?,
            chain(&self.weight_grad)?,
        ))
    }
}

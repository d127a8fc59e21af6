//! The nodes in candle's graph of unreduced losses. Their gradients wait for the upstream one.

use crate::call::{Each, Formula, Operands};
use candle_core::{CpuStorage, CustomOp3, Device, Layout, Result, Shape, Tensor, WithDType};
use losskit::Real;
use std::ops::Range;
use std::sync::Arc;

struct Losses<T, F> {
    operands: Operands,
    formula: F,
    values: Vec<T>,
    shape: Shape,
}

/// An operation has three operands at most, so the inputs have one node, and the weights another.
struct Node<T, F> {
    losses: Arc<Losses<T, F>>,
    /// Which of the tensors are the first operands of this node.
    own: Range<usize>,
    /// Whether its last operand is the node of the inputs.
    follows: bool,
}

pub(crate) fn evaluate<T: Real + WithDType>(
    operands: Operands,
    formula: impl Formula<T> + Send + Sync + 'static,
    shape: Shape,
) -> Result<Tensor> {
    let mut values = vec![T::default(); shape.elem_count()];
    operands.compute(&formula, 0..0, Each::Losses(&mut values))?;
    let losses = Arc::new(Losses { operands, formula, values, shape });
    let node = |own, follows| Node { losses: losses.clone(), own, follows };

    let (tensors, unused) = (&losses.operands.tensors, &Tensor::zeros((), T::DTYPE, &Device::Cpu)?);
    let (inputs, weights) = (&tensors[..tensors.len() - 1], &tensors[tensors.len() - 1]);
    debug_assert!(inputs.len() <= 3);
    let [first, second, third] = [0, 1, 2].map(|index| inputs.get(index).unwrap_or(unused));
    let of_inputs = first.apply_op3(second, third, node(0..inputs.len(), false))?;
    if !weights.track_op() {
        return Ok(of_inputs);
    }
    weights.apply_op3(unused, &of_inputs, node(inputs.len()..tensors.len(), true))
}

impl<T: Real + WithDType, F: Formula<T>> CustomOp3 for Node<T, F> {
    fn name(&self) -> &'static str {
        "losskit-unreduced"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        Ok((T::to_cpu_storage(&self.losses.values), self.losses.shape.clone()))
    }

    fn bwd(
        &self,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        upstream: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let Losses { operands, formula, .. } = &*self.losses;
        let factors = upstream.flatten_all()?.to_vec1::<T>()?;
        let (_, grads) = operands.compute(formula, self.own.clone(), Each::Upstream(&factors))?;
        let mut own = grads.into_iter().zip(&operands.tensors).skip(self.own.start).map(|(grad, of)| {
            grad.map(|grad| Tensor::from_vec(grad, of.shape(), &Device::Cpu)?.to_dtype(of.dtype()))
        });
        let mut next = || own.next().flatten().transpose();
        Ok((next()?, next()?, if self.follows { Some(upstream.clone()) } else { next()? }))
    }
}

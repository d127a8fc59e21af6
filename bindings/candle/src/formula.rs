//! How each kind of loss takes a [`Call`], and the scratch memory that it needs.

use crate::call::{Call, Formula};
use candle_core::{DType, Result, Tensor};
use losskit::loss::{Ctc, InfoNce, LinearCrossEntropy, SoftmaxCrossEntropy};
use losskit::tensor::Projection;
use losskit::{JointLoss, Reduced};

pub(crate) fn joint<const N: usize>(
    loss: &impl JointLoss<f32, N>,
    Call { mut inputs, labels, weights, outputs }: Call<'_, f32>,
) -> losskit::Result<Reduced<f32>> {
    let logits = std::array::from_fn(|index| inputs[index].0);
    loss.compute(logits, labels, weights, outputs, std::array::from_fn(|index| inputs[index].1.take()))
}

pub(crate) fn ctc(
    loss: Ctc<f32>,
    logits: &Tensor,
    targets: &Tensor,
    lengths: [&[usize]; 2],
) -> Result<impl Formula<f32> + use<>> {
    let ((outer, middle, classes), sequences) = (logits.dims3()?, lengths[0].len());
    let frames = if outer == sequences { middle } else { outer };
    let longest = lengths[1].iter().copied().max().unwrap_or(0).min(targets.elem_count());
    let lengths = lengths.map(<[usize]>::to_vec);
    Ok(move |call: Call<'_, f32>| {
        let Call { inputs, labels, weights, outputs } = call.with_first_grad();
        let scratch = &mut vec![0.0; Ctc::<f32>::scratch_len(sequences, frames, classes, longest)];
        loss.compute(inputs[0].0, labels, [&lengths[0], &lengths[1]], weights, outputs, scratch)
    })
}

/// Its inputs are the queries, and the keys if there are any.
pub(crate) fn info_nce(loss: InfoNce<f32>, queries: &Tensor) -> Result<impl Formula<f32> + use<>> {
    let (examples, width) = queries.dims2()?;
    Ok(move |call: Call<'_, f32>| {
        let Call { mut inputs, labels, weights, outputs } = call.with_first_grad();
        let keys = inputs.drain(1..).next();
        let scratch = &mut vec![0.0; InfoNce::<f32>::scratch_len(examples, width)];
        loss.compute(inputs[0].0, keys, labels, weights, outputs, scratch)
    })
}

/// Its inputs are the features, the matrix, and the bias if there is one.
pub(crate) fn linear_cross_entropy<'a>(
    loss: SoftmaxCrossEntropy<'a, f32>,
    bias: Option<&Tensor>,
    tokens: usize,
) -> Result<impl Formula<f32> + use<'a>> {
    let bias = bias.map(|bias| bias.to_dtype(DType::F32)?.to_vec1::<f32>()).transpose()?;
    Ok(move |call: Call<'_, f32>| {
        let Call { mut inputs, labels, weights, outputs } = call.with_first_grad();
        let layer = Projection::linear(inputs[1].0)?;
        let fused = LinearCrossEntropy::new(bias.as_ref().map_or(Ok(layer), |bias| layer.bias(bias))?, loss);
        let grads = [1, 2].map(|index| inputs.get_mut(index)?.1.take());
        let scratch = &mut vec![0.0; fused.scratch_len(tokens)];
        fused.compute(inputs[0].0, labels, weights, outputs, grads, scratch)
    })
}

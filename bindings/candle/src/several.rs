//! The losses that have several inputs, or scratch memory.

use crate::gradient::Gradient;
use crate::node::Evaluated;
use crate::operand::{Elements, readable_labels, readable_logits, readable_weights};
use candle_core::{DType, Device, Error, Result, Tensor};
use losskit::loss::{Ctc, InfoNce, LinearCrossEntropy, SoftmaxCrossEntropy};
use losskit::tensor::Projection;
use losskit::{Grad, JointLoss, Labels, Logits, Outputs, Reduced, Weights};

/// The operands of a call, with a buffer for the gradient of each input that needs one.
struct Call<'a> {
    inputs: Vec<(Logits<'a, f32>, Option<Grad<'a, f32>>)>,
    labels: Labels<'a, f32>,
    weights: Weights<'a, f32>,
    outputs: Outputs<'a, f32>,
}

impl Call<'_> {
    /// Moves the gradient of the first input to the outputs.
    fn with_first_grad(mut self) -> Self {
        Self { outputs: self.inputs[0].1.take().into_iter().fold(self.outputs, Outputs::grad), ..self }
    }
}

fn evaluate(
    inputs: &[&Tensor],
    labels: Option<&Tensor>,
    weights: Option<&Tensor>,
    compute: impl FnOnce(Call<'_>) -> losskit::Result<Reduced<f32>>,
) -> Result<Tensor> {
    let one = Tensor::ones((), DType::F32, &Device::Cpu)?;
    let mut tensors = inputs.iter().map(|input| readable_logits::<f32>(input)).collect::<Result<Vec<_>>>()?;
    tensors.push(weights.map_or(Ok(one.clone()), readable_weights::<f32>)?);
    let mut grads: Vec<_> =
        tensors.iter().map(|tensor| tensor.track_op().then(|| vec![0.0; tensor.elem_count()])).collect();
    let value = {
        let labels = labels.map(readable_labels::<f32>).transpose()?;
        let locked: Vec<_> = tensors.iter().chain(&labels).map(Tensor::storage_and_layout).collect();
        let elements = locked
            .iter()
            .map(|(storage, layout)| Elements::new(storage, layout))
            .collect::<Result<Vec<_>>>()?;
        let mut grads = grads.iter_mut().map(|grad| grad.as_deref_mut().map(Grad::overwrite));
        let own = elements[..inputs.len()].iter().map(|input| Ok((input.logits()?, grads.next().flatten())));
        let call = Call {
            inputs: own.collect::<Result<_>>()?,
            labels: elements.get(tensors.len()).map_or(Ok(Labels::NONE), Elements::labels)?,
            weights: elements[inputs.len()].weights()?,
            outputs: grads.flatten().fold(Outputs::new(), Outputs::weight_grad),
        };
        compute(call).map_err(Error::wrap)?.value()
    };
    // An operation has few operands, so each tensor gets a node that hands the upstream gradient on.
    tensors.iter().zip(grads).try_fold(one, |earlier, (tensor, grad)| {
        let logit_grad = grad.map(|grad| Gradient::new(grad, tensor.shape(), 1.0)).transpose()?;
        let weight_grad = Some(Gradient::new(vec![1.0_f32], earlier.shape(), 1.0)?);
        tensor.apply_op2(&earlier, Evaluated { value, logit_grad, weight_grad })
    })
}

/// As [`loss`](crate::loss), for a loss of several inputs. Each of them gets a gradient.
///
/// # Errors
/// As `loss`.
pub fn joint_loss<const N: usize>(
    loss: &impl JointLoss<f32, N>,
    inputs: [&Tensor; N],
    labels: Option<&Tensor>,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    evaluate(&inputs, labels, weights, |Call { mut inputs, labels, weights, outputs }| {
        let logits = std::array::from_fn(|index| inputs[index].0);
        loss.compute(logits, labels, weights, outputs, std::array::from_fn(|index| inputs[index].1.take()))
    })
}

/// As [`loss`](crate::loss), for [`Ctc`]. `lengths` are `[input_lengths, target_lengths]`.
///
/// # Errors
/// As `loss`.
pub fn ctc(
    loss: &Ctc<f32>,
    logits: &Tensor,
    targets: &Tensor,
    lengths: [&[usize]; 2],
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    let (outer, middle, classes) = logits.dims3()?;
    let frames = if outer == lengths[0].len() { middle } else { outer };
    let longest = lengths[1].iter().copied().max().unwrap_or(0).min(targets.elem_count());
    let scratch = &mut vec![0.0; Ctc::<f32>::scratch_len(lengths[0].len(), frames, classes, longest)];
    evaluate(&[logits], Some(targets), weights, |call| {
        let Call { inputs, labels, weights, outputs } = call.with_first_grad();
        loss.compute(inputs[0].0, labels, lengths, weights, outputs, scratch)
    })
}

/// As [`loss`](crate::loss), for [`InfoNce`]. Queries and keys get gradients.
///
/// # Errors
/// As `loss`.
pub fn info_nce(
    loss: &InfoNce<f32>,
    queries: &Tensor,
    keys: Option<&Tensor>,
    ids: Option<&Tensor>,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    let (examples, width) = queries.dims2()?;
    let scratch = &mut vec![0.0; InfoNce::<f32>::scratch_len(examples, width)];
    evaluate(&Vec::from_iter([queries].into_iter().chain(keys)), ids, weights, |call| {
        let Call { mut inputs, labels, weights, outputs } = call.with_first_grad();
        let keys = inputs.drain(1..).next();
        loss.compute(inputs[0].0, keys, labels, weights, outputs, scratch)
    })
}

/// The `loss` of `features · matrixᵀ + bias`, without all the logits in memory: see [`LinearCrossEntropy`]. `matrix`
/// is `[classes, width]`, as in candle's `Linear`. The features, the matrix and the bias get gradients.
///
/// # Errors
/// As [`loss`](crate::loss).
pub fn linear_cross_entropy(
    loss: &SoftmaxCrossEntropy<'_, f32>,
    features: &Tensor,
    (matrix, bias): (&Tensor, Option<&Tensor>),
    ids: &Tensor,
    weights: Option<&Tensor>,
) -> Result<Tensor> {
    let offsets = bias.map(|bias| bias.to_dtype(DType::F32)?.to_vec1::<f32>()).transpose()?;
    evaluate(&Vec::from_iter([features, matrix].into_iter().chain(bias)), Some(ids), weights, |call| {
        let Call { mut inputs, labels, weights, outputs } = call.with_first_grad();
        let layer = Projection::linear(inputs[1].0)?;
        let layer = offsets.as_ref().map_or(Ok(layer), |bias| layer.bias(bias))?;
        let (fused, grads) =
            (LinearCrossEntropy::new(layer, *loss), [1, 2].map(|index| inputs.get_mut(index)?.1.take()));
        let scratch = &mut vec![0.0; fused.scratch_len(features.elem_count() / layer.inputs())];
        fused.compute(inputs[0].0, labels, weights, outputs, grads, scratch)
    })
}

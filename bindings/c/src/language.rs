//! A language model's output layer, and the further options of its loss.

use crate::batch::{Batch, LossOutputs};
use crate::layout::Layout;
use crate::loss::softmax_cross_entropy;
use crate::loss_options::{LossOptions, With};
use crate::memory::{Growable, Reader, call_reading, call_reading_many};
use crate::status::*;
use crate::tensor::Tensor;
use losskit::loss::{LinearCrossEntropy, SoftmaxCrossEntropy};
use losskit::tensor;

/// Further options of softmax cross-entropy; NULL means none.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct CrossEntropyOptions {
    /// `sizeof(losskit_cross_entropy_options)`.
    pub size: usize,
    /// A factor on each class's term after smoothing, as PyTorch's `weight` is. Its mean is
    /// `LOSSKIT_REDUCTION_MEAN_BY_WEIGHT`.
    pub term_weights: *const f32,
    /// The number of `term_weights`.
    pub term_weights_len: usize,
    /// Unless 0, each logit becomes `soft_cap * tanh(x / soft_cap)`. A mask of -inf stays one.
    pub soft_cap: f32,
    /// The factor on the squared log-sum-exp, which is added to each loss.
    pub z_loss: f32,
}

impl Growable for CrossEntropyOptions {}

fn extended<'a>(
    reader: &mut Reader<'a>,
    further: *const CrossEntropyOptions,
    options: *const LossOptions,
) -> SoftmaxCrossEntropy<'a, f32> {
    let given = (!further.is_null())
        .then(|| reader.borrowed(&"entropy", further))
        .flatten()
        .copied()
        .unwrap_or_default();
    let unless_zero = |value: f32| Some(value).filter(|&value| value != 0.0);
    softmax_cross_entropy(reader, options)
        .with(
            reader.list(&"term_weights", given.term_weights, given.term_weights_len),
            SoftmaxCrossEntropy::term_weights,
        )
        .with(unless_zero(given.soft_cap), SoftmaxCrossEntropy::soft_cap)
        .with(unless_zero(given.z_loss), SoftmaxCrossEntropy::z_loss)
}

/// A fully connected layer, on weights where they lie.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Projection {
    /// `sizeof(losskit_projection)`.
    pub size: usize,
    /// `[outputs, inputs]` as PyTorch and TFLite store them, in any type of logits.
    pub weights: Tensor,
    /// Optional. One for each output.
    pub bias: *const f32,
    /// 1 if the weights are `[inputs, outputs]`, as Keras and Flax store them.
    pub transposed: u32,
}

impl Growable for Projection {}

fn projection<'a>(reader: &mut Reader<'a>, layer: *const Projection) -> Result<tensor::Projection<'a, f32>> {
    let given = reader.borrowed(&"layer", layer).copied().unwrap_or_default();
    let (weights, is_transposed) =
        (reader.logits(&given.weights), reader.flag(&"transposed", given.transposed));
    reader.check()?;
    let layer =
        if is_transposed { tensor::Projection::dense(weights) } else { tensor::Projection::linear(weights) }?;
    Ok(match reader.memory.optional_input(&"bias", given.bias, layer.outputs())? {
        Some(bias) => layer.bias(bias)?,
        None => layer,
    })
}

/// The outputs `y` of the layer for `rows` rows of inputs `x`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_projection_forward(
    layer: *const Projection,
    rows: usize,
    x: *const f32,
    y: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let (layer, memory) = (projection(reader, layer)?, reader.memory);
            let x = memory.input(&"x", x, rows.saturating_mul(layer.inputs()))?;
            Ok(layer.forward(x, memory.output(&"y", y, rows.saturating_mul(layer.outputs()))?)?)
        })
    }
}

/// The gradient `dx` of the inputs, from that of the outputs. If `accumulate` is 1 it is added to `dx`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_projection_backward_input(
    layer: *const Projection,
    rows: usize,
    dy: *const f32,
    dx: *mut f32,
    accumulate: u32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let (layer, memory) = (projection(reader, layer)?, reader.memory);
            let dy = memory.input(&"dy", dy, rows.saturating_mul(layer.outputs()))?;
            Ok(layer.backward_input(
                dy,
                memory.gradient(&"dx", dx, rows.saturating_mul(layer.inputs()), accumulate)?,
            )?)
        })
    }
}

/// `losskit_loss_softmax_cross_entropy_ex` with further options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_extended_cross_entropy_ex(
    batch: *const Batch,
    layout: *const Layout,
    axis: i32,
    entropy: *const CrossEntropyOptions,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading_many(error, |reader| {
            let loss = extended(reader, entropy, options).axis(axis as isize);
            Layout::compute(reader, &loss, batch, layout, outputs)
        })
    }
}

/// The least `len` of the scratch memory of `losskit_loss_linear_cross_entropy`, which also serves fewer tokens. If
/// `with_gradient` is 1, it is within 32 MiB where that holds one token's logits. If it is 0, it is within 2 MiB up
/// to 100,000 tokens and a width of 50,000.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_linear_cross_entropy_scratch_len(
    layer: *const Projection,
    tokens: usize,
    with_gradient: u32,
    len: *mut usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = LinearCrossEntropy::new(projection(reader, layer)?, SoftmaxCrossEntropy::new());
            let needed = if flag("with_gradient", with_gradient)? {
                loss.scratch_len(tokens)
            } else {
                loss.forward_scratch_len(tokens)
            };
            reader.memory.one_output(&"len", len).map(|len| *len = needed)
        })
    }
}

/// Softmax cross-entropy of the layer's outputs, a few tokens at a time. The logits of the batch are its inputs,
/// with a class id for each token. `layer_grad`, in the layout of the weights, and `bias_grad` are optional.
/// Options: `label_smoothing`, `class_weights`, `ignore_label`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_linear_cross_entropy(
    batch: *const Batch,
    layer: *const Projection,
    entropy: *const CrossEntropyOptions,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    layer_grad: *mut f32,
    bias_grad: *mut f32,
    scratch: *mut f32,
    scratch_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading_many(error, |reader| {
            let (batch, to) = reader.both(batch, outputs)?;
            let layer = projection(reader, layer)?;
            let loss = LinearCrossEntropy::new(layer, extended(reader, entropy, options));
            let grads = [
                reader.optional_gradient(to, &"layer_grad", layer_grad, layer.inputs() * layer.outputs()),
                reader.optional_gradient(to, &"bias_grad", bias_grad, layer.outputs()),
            ];
            let (features, ids, weights) =
                (reader.logits(&batch.logits), reader.labels(&batch.labels), reader.weights(batch));
            let scratch = reader.output(&"scratch", scratch, scratch_len);
            let (mut totals, outputs) = (reader.totals(to), reader.arrays(to, |reader| reader.grad(to)));
            reader.check()?;
            totals.fill(&loss.compute(features, ids, weights, outputs, grads, scratch))
        })
    }
}

//! The losses that have several inputs. The first is the logits of the batch.

use crate::batch::{Batch, LossOutputs};
use crate::loss_options::{LossOptions, With, configure};
use crate::memory::{Name, Reader, call_reading_many};
use crate::status::*;
use crate::tensor::Tensor;
use losskit::loss::*;

/// An input after the first, and its optional gradient, each with its name.
type Further = (Name, *const Tensor, Name, *mut f32);

#[inline(always)]
fn compute<const N: usize>(
    reader: &mut Reader<'_>,
    loss: &impl JointLoss<f32, N>,
    batch: *const Batch,
    outputs: *const LossOutputs,
    further: &[Further],
) -> Result<()> {
    let (batch, to) = reader.both(batch, outputs)?;
    let (mut inputs, mut grads) = ([reader.logits(&batch.logits); N], [const { None }; N]);
    let len = batch.logits.count(&"logits")?;
    grads[0] = reader.grad(to);
    for ((input, grad), &(name, tensor, grad_name, out)) in
        inputs.iter_mut().zip(&mut grads).skip(1).zip(further)
    {
        (*input, *grad) =
            (reader.further_logits(name, tensor), reader.optional_gradient(to, grad_name, out, len));
    }
    let (labels, weights) = (reader.labels(&batch.labels), reader.weights(batch));
    let (mut totals, outputs) = (reader.totals(to), reader.arrays(to, |_| None));
    reader.check()?;
    totals.fill(&loss.compute(inputs, labels, weights, outputs, grads))
}

/// `max(0, margin - y (x - second))` for each logit `x` and label `y` of -1 or 1. Here and in the other losses
/// of several inputs, all have the shape of the logits, and so has each optional gradient.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_margin_ranking(
    batch: *const Batch,
    second: *const Tensor,
    margin: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    second_grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading_many(error, |reader| {
            let loss = configure!(MarginRanking::new().margin(margin), reader, options);
            compute(reader, &loss, batch, outputs, &[(&"second", second, &"second_grad", second_grad)])
        })
    }
}

/// `(log v + (x - y)^2 / v) / 2` for each mean `x` and label `y`, with `v = max(variance, epsilon)`. `epsilon` is
/// usually 1e-6. If `full` is 1, plus `log(2 pi) / 2`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_gaussian_variance_nll(
    batch: *const Batch,
    variance: *const Tensor,
    epsilon: f32,
    full: u32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    variance_grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading_many(error, |reader| {
            let loss = configure!(
                GaussianVarianceNll::new().epsilon(epsilon).full(reader.flag(&"full", full)),
                reader,
                options
            );
            compute(
                reader,
                &loss,
                batch,
                outputs,
                &[(&"variance", variance, &"variance_grad", variance_grad)],
            )
        })
    }
}

/// For the cosine `c` of each pair along `axis`: `1 - c` under a label of 1, and `max(0, c - margin)` under -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_cosine_embedding(
    batch: *const Batch,
    second: *const Tensor,
    axis: i32,
    margin: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    second_grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading_many(error, |reader| {
            let loss = configure!(CosineEmbedding::new().axis(axis as isize).margin(margin), reader, options);
            compute(reader, &loss, batch, outputs, &[(&"second", second, &"second_grad", second_grad)])
        })
    }
}

/// `max(0, |a - p| - |a - n| + margin)` along `axis`, where the logits are the anchors. If `swap` is 1, `|p - n|`
/// replaces a larger `|a - n|`. It takes no labels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_triplet_margin(
    batch: *const Batch,
    positives: *const Tensor,
    negatives: *const Tensor,
    axis: i32,
    margin: f32,
    swap: u32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    positives_grad: *mut f32,
    negatives_grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading_many(error, |reader| {
            let loss = configure!(
                TripletMargin::new().axis(axis as isize).margin(margin).swap(reader.flag(&"swap", swap)),
                reader,
                options
            );
            compute(
                reader,
                &loss,
                batch,
                outputs,
                &[
                    (&"positives", positives, &"positives_grad", positives_grad),
                    (&"negatives", negatives, &"negatives_grad", negatives_grad),
                ],
            )
        })
    }
}

/// The least length of the scratch memory of `losskit_loss_info_nce`.
#[unsafe(no_mangle)]
pub extern "C" fn losskit_info_nce_scratch_len(examples: usize, width: usize) -> usize {
    InfoNce::<f32>::scratch_len(examples, width)
}

/// The contrastive loss of the queries, which are the logits, `[examples, width]`. Examples with the same integer
/// label are positives. With `keys`, labels are optional; with NULL, the keys are the other queries. If `normalize`
/// is 1, similarities are cosines. Even a refused call may write `scratch`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_info_nce(
    batch: *const Batch,
    keys: *const Tensor,
    temperature: f32,
    normalize: u32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    keys_grad: *mut f32,
    scratch: *mut f32,
    scratch_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading_many(error, |reader| {
            let loss =
                InfoNce::new().temperature(temperature).normalize(reader.flag(&"normalize", normalize));
            let loss = configure!(loss, reader, options);
            let (batch, to) = reader.both(batch, outputs)?;
            refuse_any(&[("keys_grad", keys.is_null() && !keys_grad.is_null())], "needs keys")?;
            let (queries, len) = (reader.logits(&batch.logits), batch.logits.count(&"logits")?);
            let keys = (!keys.is_null()).then(|| {
                (
                    reader.further_logits(&"keys", keys),
                    reader.optional_gradient(to, &"keys_grad", keys_grad, len),
                )
            });
            let (labels, weights) = (reader.labels(&batch.labels), reader.weights(batch));
            let scratch = reader.output(&"scratch", scratch, scratch_len);
            let (mut totals, outputs) = (reader.totals(to), reader.arrays(to, |reader| reader.grad(to)));
            reader.check()?;
            totals.fill(&loss.compute(queries, keys, labels, weights, outputs, scratch))
        })
    }
}

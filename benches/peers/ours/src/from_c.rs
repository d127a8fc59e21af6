//! The calls of a C program: the exported functions, with their structures filled in anew each time.
//!
//! # Safety
//! Every pointer given to them is null, or that of a live buffer of the length given with it.

use crate::operands::{self, LayerOperands, LossOperands, PairOperands, Stored, Targets};
use losskit_c::*;
use race_worker::{Entry, Job, Result};
use std::ptr::{null, null_mut};

fn checked(status: Status) -> Result<()> {
    if status == LOSSKIT_OK { Ok(()) } else { Err(format!("the C interface gave status {status}").into()) }
}

fn tensor<E>(values: &[E], dtype: u32, shape: &[usize]) -> Tensor {
    let mut tensor =
        Tensor { data: values.as_ptr().cast(), dtype, rank: shape.len() as u32, ..Tensor::default() };
    tensor.shape.iter_mut().zip(shape).for_each(|(slot, &size)| *slot = size);
    tensor
}

fn floats(values: &[f32], shape: &[usize]) -> Tensor {
    tensor(values, LOSSKIT_DTYPE_F32, shape)
}

fn batch(logits: Tensor, labels: Tensor) -> Batch {
    Batch { size: size_of::<Batch>(), logits, labels, ..Batch::default() }
}

fn outputs(loss: &mut f32, grad: Option<&mut [f32]>) -> LossOutputs {
    let (grad, grad_len) = grad.map_or((null_mut(), 0), |grad| (grad.as_mut_ptr(), grad.len()));
    LossOutputs { size: size_of::<LossOutputs>(), loss, grad, grad_len, ..LossOutputs::default() }
}

fn loss(name: &str, job: &Job) -> Result<Entry> {
    let (is_sigmoid, label_smoothing) = (job.operation.ends_with("sigmoid"), job.smoothing as f32);
    LossOperands::<f32>::entry(name, job, move |operands| {
        let LossOperands { shape, ids_shape, strides, logits, targets, weights, grad } = operands;
        let logits = match logits {
            Stored::Real(values) => floats(values, shape),
            Stored::Bf16(values) => tensor(values, LOSSKIT_DTYPE_BF16, shape),
            Stored::Int8(values, scale) => {
                Tensor { scale: *scale, ..tensor(values, LOSSKIT_DTYPE_I8, shape) }
            }
        };
        let labels = match targets {
            Targets::Classes(ids) => tensor(ids, LOSSKIT_DTYPE_I64, ids_shape),
            Targets::Dense(values) => floats(values, shape),
        };
        let weights = weights.as_ref().map_or(Tensor::default(), |values| floats(values, shape));
        let (batch, mut value) = (&Batch { weights, ..batch(logits, labels) }, 0.0);
        let options =
            &LossOptions { size: size_of::<LossOptions>(), label_smoothing, ..LossOptions::default() };
        let to = outputs(&mut value, grad.as_deref_mut());
        checked(unsafe {
            if let Some(strides) = strides {
                let layout = &Layout {
                    size: size_of::<Layout>(),
                    logits_strides: strides.as_ptr(),
                    grad: to.grad.cast(),
                    grad_strides: strides.as_ptr(),
                    grad_dtype: LOSSKIT_DTYPE_F32,
                    ..Layout::default()
                };
                let to = &LossOutputs { grad: null_mut(), grad_len: 0, ..to };
                losskit_loss_softmax_cross_entropy_ex(batch, layout, 1, options, to, null_mut())
            } else if is_sigmoid {
                losskit_loss_sigmoid_cross_entropy(batch, options, &to, null_mut())
            } else if shape.len() > 2 {
                losskit_loss_softmax_cross_entropy_ex(batch, null(), 1, options, &to, null_mut())
            } else {
                losskit_loss_softmax_cross_entropy(batch, options, &to, null_mut())
            }
        })?;
        Ok(value)
    })
}

type Mapping = unsafe extern "C" fn(*const Tensor, *mut f32, usize, *mut ErrorDetail) -> Status;

fn mapping(name: &str, job: &Job, function: Mapping) -> Result<Entry> {
    let shape = job.shape();
    Entry::probabilities(name, job, move |logits, out| {
        checked(unsafe { function(&floats(logits, &shape), out.as_mut_ptr(), out.len(), null_mut()) })
    })
}

/// In C a softmax over another axis than the last is a head's prediction.
fn channels_first(name: &str, job: &Job) -> Result<Entry> {
    let (shape, dimension) = (job.shape(), job.columns);
    Entry::probabilities(name, job, move |logits, out| {
        let head = &HeadOptions {
            size: size_of::<HeadOptions>(),
            kind: LOSSKIT_HEAD_MULTI_CLASS,
            dimension,
            ..HeadOptions::default()
        };
        let logits = &floats(logits, &shape);
        checked(unsafe {
            losskit_head_predict_ex(head, logits, null(), 1, out.as_mut_ptr(), out.len(), null_mut())
        })
    })
}

fn quantized(name: &str, job: &Job) -> Result<Entry> {
    let (rows, classes, mut table) = (job.rows, job.columns, std::mem::MaybeUninit::zeroed());
    checked(unsafe {
        losskit_exp_table_init(table.as_mut_ptr(), LOSSKIT_DTYPE_I8, job.scale, 0, null_mut())
    })?;
    operands::quantized(name, job, move |logits, out| {
        let (logits, out) = (logits.as_ptr(), out.as_mut_ptr());
        checked(unsafe { losskit_softmax_int8(table.as_ptr(), logits, rows, classes, out, null_mut()) })
    })
}

fn weighted_sum(values: &[f32], weights: &[f32]) -> Result<f32> {
    let mut sum = 0.0;
    checked(unsafe {
        losskit_weighted_sum(values.as_ptr(), weights.as_ptr(), values.len(), &mut sum, null_mut())
    })?;
    Ok(sum)
}

fn layer(name: &str, job: &Job) -> Result<Entry> {
    let (rows, inputs, outputs, is_backward) = (job.rows, job.width, job.columns, job.gradient);
    LayerOperands::entry(name, job, move |operands| {
        let [parameters, x, dy] =
            [&operands.parameters, &operands.x, &operands.dy].map(|input| input.as_ptr());
        let [y, grad, dx] =
            [&mut operands.y, &mut operands.grad, &mut operands.dx].map(|out| out.as_mut_ptr());
        if !is_backward {
            return checked(unsafe {
                losskit_dense_forward(rows, inputs, outputs, parameters, x, y, null_mut())
            });
        }
        checked(unsafe { losskit_dense_backward(rows, inputs, outputs, x, dy, grad, 0, null_mut()) })?;
        checked(unsafe {
            losskit_dense_backward_input(rows, inputs, outputs, parameters, dy, dx, 0, null_mut())
        })
    })
}

fn n_pairs(operands: &mut PairOperands) -> Result<f32> {
    let PairOperands { shape, embeddings: [anchors, positives], ids, grads: [first, second], scratch } =
        operands;
    let (batch, mut value) =
        (&batch(floats(anchors, shape), tensor(ids, LOSSKIT_DTYPE_I64, &shape[..1])), 0.0);
    let (to, second) = (&outputs(&mut value, Some(first)), second.as_mut_ptr());
    let (len, scratch) = (scratch.len(), scratch.as_mut_ptr());
    checked(unsafe {
        losskit_loss_n_pairs(batch, positives.as_ptr(), 0.002, null(), to, second, scratch, len, null_mut())
    })?;
    Ok(value)
}

/// `None` if the C interface cannot do the job.
pub fn entry(name: &str, job: &Job) -> Result<Option<Entry>> {
    let entry = match job.operation.as_str() {
        operation if operation == "gan" || job.format == "f64" => return Ok(None),
        "sigmoid" | "unweighted-sigmoid" | "softmax" | "smoothed" | "dense" => loss(name, job),
        "probabilities" if job.pixels > 1 => channels_first(name, job),
        "probabilities" => mapping(name, job, losskit_softmax),
        "log-probabilities" => mapping(name, job, losskit_log_softmax),
        "logistic" => mapping(name, job, losskit_sigmoid),
        "quantized" => quantized(name, job),
        "weighted-sum" => operands::weighted_sum(name, job, weighted_sum),
        "layer" => layer(name, job),
        "n-pairs" => PairOperands::entry(name, job, n_pairs),
        other => Err(format!("unknown operation {other:?}").into()),
    };
    entry.map(Some)
}

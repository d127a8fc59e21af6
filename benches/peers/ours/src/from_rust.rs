//! The calls of a Rust program.

use crate::operands::{self, Float, LayerOperands, LossOperands, PairOperands, Stored, Targets};
use losskit::loss::{NPairs, SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit::model::Dense;
use losskit::{Grad, Labels, Logits, Loss, View, Weights, kernel, tensor};
use race_worker::{Entry, Job, Result};

fn compute<T: Float>(loss: &impl Loss<T>, operands: &mut LossOperands<T>) -> Result<T> {
    let LossOperands { shape, ids_shape, strides, logits, targets, weights, grad } = operands;
    let labels = match targets {
        Targets::Classes(ids) => Labels::classes(View::new(ids, ids_shape)?),
        Targets::Dense(values) => Labels::dense(View::new(values, shape)?),
    };
    let weights = match weights {
        Some(values) => Weights::broadcast(View::new(values, shape)?),
        None => Weights::ONE,
    };
    let grad = grad.as_deref_mut().map(Grad::overwrite);
    let (logits, grad) = match (&*logits, strides) {
        #[cfg(feature = "strides")]
        (Stored::Real(values), Some(strides)) => (
            Logits::from(&values[..]).strided(shape, strides)?,
            grad.map(|grad| grad.strided(shape, strides)).transpose()?,
        ),
        (Stored::Real(values), _) => (View::new(values, shape)?.into(), grad),
        (Stored::Bf16(values), _) => (Logits::bf16(View::new(values, shape)?), grad),
        (Stored::Int8(values, scale), _) => (Logits::int8(View::new(values, shape)?, *scale, 0)?, grad),
    };
    let reduced = match grad {
        Some(grad) => loss.forward_backward(logits, labels, weights, grad)?,
        None => loss.forward(logits, labels, weights)?,
    };
    Ok(reduced.value())
}

pub fn loss<T: Float>(name: &str, job: &Job) -> Result<Entry> {
    if job.operation.ends_with("sigmoid") {
        return LossOperands::<T>::entry(name, job, |operands| {
            compute(&SigmoidCrossEntropy::new(), operands)
        });
    }
    let loss = SoftmaxCrossEntropy::new().label_smoothing(T::nearest(job.smoothing));
    #[cfg(feature = "axis")]
    let loss = if job.pixels > 1 { loss.axis(1) } else { loss };
    LossOperands::entry(name, job, move |operands| compute(&loss, operands))
}

#[cfg(feature = "integer")]
fn quantized(name: &str, job: &Job) -> Result<Entry> {
    use kernel::integer::{ExpTable, softmax};
    let (table, classes) = (ExpTable::<i8>::new(job.scale, 0)?, job.columns);
    operands::quantized(name, job, move |logits, out| Ok(softmax(&table, logits, classes, out)?))
}

#[cfg(not(feature = "integer"))]
fn quantized(name: &str, job: &Job) -> Result<Entry> {
    let (scale, classes) = (job.scale, job.columns);
    operands::quantized(name, job, move |logits, out| {
        for (row, out) in logits.chunks(classes).zip(out.chunks_mut(classes)) {
            kernel::softmax_to_int8(Logits::int8(row, scale, 0)?, out)?;
        }
        Ok(())
    })
}

fn layer(name: &str, job: &Job) -> Result<Entry> {
    let (layer, is_backward) = (Dense::new(job.width, job.columns), job.gradient);
    LayerOperands::entry(name, job, move |LayerOperands { parameters, x, y, dy, grad, dx }| {
        if !is_backward {
            return Ok(layer.forward(parameters, x, y)?);
        }
        layer.backward(x, dy, Grad::overwrite(grad))?;
        Ok(layer.backward_input(parameters, dy, Grad::overwrite(dx))?)
    })
}

fn n_pairs(PairOperands { shape, embeddings, ids, grads, scratch }: &mut PairOperands) -> Result<f32> {
    let embeddings = [View::new(&embeddings[0], shape)?, View::new(&embeddings[1], shape)?];
    let (ids, grads) = (Labels::classes(&ids[..]), grads.each_mut().map(|grad| Grad::overwrite(grad)));
    Ok(NPairs::new().forward_backward(embeddings, ids, Weights::ONE, grads, scratch)?.value())
}

/// `None` if this commit cannot do the job.
pub fn entry(name: &str, job: &Job) -> Result<Option<Entry>> {
    let shape = job.shape();
    let entry = match job.operation.as_str() {
        "softmax" if job.pixels > 1 && !cfg!(feature = "axis") => return Ok(None),
        _ if job.layout == "strided" && !cfg!(feature = "strides") => return Ok(None),
        "sigmoid" | "unweighted-sigmoid" | "softmax" | "smoothed" | "dense" => loss::<f32>(name, job),
        "probabilities" if job.rows == 1 => {
            Entry::probabilities(name, job, |logits, out| Ok(kernel::softmax(logits, out)?))
        }
        "probabilities" => Entry::probabilities(name, job, move |logits, out| {
            Ok(tensor::softmax(View::new(logits, &shape)?, 1, out)?)
        }),
        "log-probabilities" => Entry::probabilities(name, job, move |logits, out| {
            Ok(tensor::log_softmax(View::new(logits, &shape)?, 1, out)?)
        }),
        "logistic" => Entry::probabilities(name, job, |logits, out| Ok(kernel::sigmoid(logits, out)?)),
        "quantized" => quantized(name, job),
        "weighted-sum" => {
            operands::weighted_sum(name, job, |values, weights| Ok(kernel::weighted_sum(values, weights)?))
        }
        "layer" => layer(name, job),
        "n-pairs" => PairOperands::entry(name, job, n_pairs),
        other => Err(format!("unknown operation {other:?}").into()),
    };
    entry.map(Some)
}

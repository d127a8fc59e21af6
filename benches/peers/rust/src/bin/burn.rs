//! burn on Flex, its SIMD backend for CPUs.

use burn::nn::loss::CrossEntropyLossConfig;
use burn::tensor::activation::{log_sigmoid, log_softmax, softmax};
use burn::tensor::{DType, Device, FloatDType, Int, Tensor, TensorData};
use race_worker::{Entry, Job, Result};

type Function = Box<dyn Fn(Tensor<2>) -> Tensor<1>>;

fn matrix(job: &Job, input: &str, dtype: DType) -> Result<TensorData> {
    Ok(TensorData::from_bytes_vec(job.bytes(input)?, [job.rows, job.columns], dtype))
}

/// The job as a function of the logits.
fn function(job: &Job, device: &Device) -> Result<Option<Function>> {
    let real = if job.format == "f64" { DType::F64 } else { DType::F32 };
    let read = |input| matrix(job, input, real).map(|data| Tensor::<2>::from_data(data, (device, real)));
    Ok(Some(match job.operation.as_str() {
        // The formula of `BinaryCrossEntropyLoss`, which takes weights only per class.
        "sigmoid" => {
            let (labels, weights) = (read("labels")?, read("weights")?);
            Box::new(move |x| {
                (((labels.clone().neg() + 1.0) * x.clone() - log_sigmoid(x)) * weights.clone()).mean()
            })
        }
        "softmax" => {
            let classes = TensorData::from_bytes_vec(job.bytes("classes")?, [job.rows], DType::I64);
            let classes = Tensor::<1, Int>::from_data(classes, device);
            let loss = CrossEntropyLossConfig::new().init(device);
            Box::new(move |x| loss.forward(x, classes.clone()))
        }
        "dense" => {
            let (labels, smoothing) = (read("labels")?, job.smoothing);
            let (rows, columns) = (job.rows as f64, job.columns as f64);
            Box::new(move |x| {
                let smoothed = labels.clone() * (1.0 - smoothing) + smoothing / columns;
                (log_softmax(x, 1) * smoothed).sum() / -rows
            })
        }
        "probabilities" => Box::new(|x| softmax(x, 1).flatten(0, 1)),
        "weighted-sum" => {
            let weights = read("weights")?.flatten::<1>(0, 1);
            Box::new(move |x| x.flatten::<1>(0, 1).dot(weights.clone()))
        }
        _ => return Ok(None),
    }))
}

/// Gives the logits in the type that the loss is computed in.
fn logits(job: &Job, device: &Device) -> Result<Box<dyn Fn() -> Tensor<2>>> {
    let read = |dtype| matrix(job, "logits", dtype).map(|data| Tensor::<2>::from_data(data, (device, dtype)));
    Ok(match job.format.as_str() {
        "int8" => {
            let stored = Tensor::<2, Int>::from_data(matrix(job, "logits", DType::I8)?, (device, DType::I8));
            let scale = job.scale;
            Box::new(move || stored.clone().float() * scale)
        }
        "bf16" => {
            let stored = read(DType::BF16)?;
            Box::new(move || stored.clone().cast(FloatDType::F32))
        }
        format => {
            let stored = read(if format == "f64" { DType::F64 } else { DType::F32 })?;
            Box::new(move || stored.clone())
        }
    })
}

fn values<const D: usize>(tensor: Tensor<D>) -> Vec<f64> {
    tensor.into_data().iter::<f64>().collect()
}

fn enter(job: &Job) -> Result<Vec<Entry>> {
    let device = if job.gradient { Device::flex().autodiff() } else { Device::flex() };
    let Some(function) = function(job, &device)? else { return Ok(vec![]) };
    let logits = logits(job, &device)?;
    if !job.gradient {
        let call = move |(): &mut ()| Ok(function(logits()));
        return Ok(vec![Entry::new("burn", (), call, |(), result| {
            let result = values(result);
            Ok(if let [value] = result[..] { (value, vec![]) } else { (0.0, result) })
        })]);
    }
    let call = move |(): &mut ()| {
        let x = logits().detach().require_grad();
        let loss = function(x.clone());
        let gradient = x.grad_remove(&mut loss.backward()).ok_or("no gradient")?;
        Ok((loss, gradient))
    };
    Ok(vec![Entry::new("burn", (), call, |(), (loss, gradient)| Ok((values(loss)[0], values(gradient))))])
}

fn main() -> Result<()> {
    race_worker::serve(enter)
}

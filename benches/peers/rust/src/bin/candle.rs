//! candle on the CPU. It has no int8 tensors.

use candle_core::{DType, Device, Tensor, Var};
use candle_nn::{loss, ops};
use race_worker::{Entry, Job, Result};

type Function = Box<dyn Fn(&Tensor) -> candle_core::Result<Tensor>>;

fn read(job: &Job, input: &str, dtype: DType, shape: &[usize]) -> Result<Tensor> {
    Ok(Tensor::from_raw_buffer(&job.bytes(input)?, dtype, shape, &Device::Cpu)?)
}

/// The job as a function of the logits.
fn function(job: &Job, real: DType) -> Result<Option<Function>> {
    let matrix = |input| read(job, input, real, &[job.rows, job.columns]);
    Ok(Some(match job.operation.as_str() {
        // `binary_cross_entropy_with_logit` takes no weights, and is infinite for large logits.
        "sigmoid" => {
            let (labels, weights) = (matrix("labels")?, matrix("weights")?);
            Box::new(move |x| {
                let softplus = (x.relu()? + (x.abs()?.neg()?.exp()? + 1.0)?.log()?)?;
                ((softplus - (x * &labels)?)? * &weights)?.mean_all()
            })
        }
        "softmax" => {
            let classes = read(job, "classes", DType::I64, &[job.rows])?;
            Box::new(move |x| loss::cross_entropy(x, &classes))
        }
        "dense" => {
            let (labels, smoothing) = (matrix("labels")?, job.smoothing);
            let (rows, columns) = (job.rows as f64, job.columns as f64);
            Box::new(move |x| {
                let smoothed = labels.affine(1.0 - smoothing, smoothing / columns)?;
                (ops::log_softmax(x, 1)? * smoothed)?.sum_all()? / -rows
            })
        }
        "probabilities" => Box::new(ops::softmax_last_dim),
        "weighted-sum" => {
            let weights = matrix("weights")?.t()?;
            Box::new(move |x| x.matmul(&weights)?.reshape(()))
        }
        _ => return Ok(None),
    }))
}

fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    Ok(tensor.flatten_all()?.to_dtype(DType::F64)?.to_vec1()?)
}

fn enter(job: &Job) -> Result<Vec<Entry>> {
    let (stored, real) = match job.format.as_str() {
        "f32" => (DType::F32, DType::F32),
        "f64" => (DType::F64, DType::F64),
        "bf16" => (DType::BF16, DType::F32),
        _ => return Ok(vec![]),
    };
    let Some(function) = function(job, real)? else { return Ok(vec![]) };
    let mut logits = read(job, "logits", stored, &[job.rows, job.columns])?;
    if !job.gradient {
        let call = move |x: &mut Tensor| Ok(function(&x.to_dtype(real)?)?);
        return Ok(vec![Entry::new("candle", logits, call, |_, result| {
            Ok(if result.rank() == 0 { (values(&result)?[0], vec![]) } else { (0.0, values(&result)?) })
        })]);
    }
    // Making a variable copies, so it is done once where the logits need no conversion.
    if stored == real {
        logits = Var::from_tensor(&logits)?.into_inner();
    }
    let call = move |logits: &mut Tensor| {
        let x = Var::from_tensor(&logits.to_dtype(real)?)?;
        let loss = function(&x)?;
        let gradient = loss.backward()?.remove(&x).ok_or("no gradient")?;
        Ok((loss, gradient))
    };
    Ok(vec![Entry::new("candle", logits, call, |_, (loss, gradient)| {
        Ok((values(&loss)?[0], values(&gradient)?))
    })])
}

fn main() -> Result<()> {
    race_worker::serve(enter)
}

//! Each operation's buffers, and its entry for any call on them. Rust and C differ only in the call.

use half::bf16;
use losskit::Real;
use losskit::loss::NPairs;
use race_worker::{Buffer, Entry, Job, Result, widen};

pub trait Float: Real + Default + Into<f64> + 'static {
    fn read(job: &Job, input: &str) -> Result<Buffer<Self>>;
    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    fn read(job: &Job, input: &str) -> Result<Buffer<Self>> {
        job.read(input, Self::from_ne_bytes)
    }
    fn nearest(value: f64) -> Self {
        value as Self
    }
}

impl Float for f64 {
    fn read(job: &Job, input: &str) -> Result<Buffer<Self>> {
        job.read(input, Self::from_ne_bytes)
    }
    fn nearest(value: f64) -> Self {
        value
    }
}

/// Logits as they are stored. Their checked view is made anew in every timed call.
pub enum Stored<T> {
    Real(Buffer<T>),
    Bf16(Buffer<bf16>),
    Int8(Buffer<i8>, f32),
}

pub enum Targets<T> {
    Classes(Buffer<i64>),
    Dense(Buffer<T>),
}

pub struct LossOperands<T> {
    pub shape: Vec<usize>,
    /// The shape without its class axis.
    pub ids_shape: Vec<usize>,
    /// Of both the logits and their gradient, if their rows have gaps.
    pub strides: Option<[usize; 2]>,
    pub logits: Stored<T>,
    pub targets: Targets<T>,
    pub weights: Option<Buffer<T>>,
    pub grad: Option<Buffer<T>>,
}

impl<T: Float> LossOperands<T> {
    pub fn entry(name: &str, job: &Job, call: impl FnMut(&mut Self) -> Result<T> + 'static) -> Result<Entry> {
        // A vocabulary is often padded to a multiple of 64.
        let is_strided = job.layout == "strided";
        let (columns, stride) = (job.columns, job.columns.next_multiple_of(if is_strided { 64 } else { 1 }));
        let len = job.rows * stride * job.pixels;
        let logits = match job.format.as_str() {
            "bf16" => Stored::Bf16(job.read("logits", bf16::from_ne_bytes)?),
            "int8" => Stored::Int8(job.read("logits", i8::from_ne_bytes)?, job.scale),
            _ => {
                let mut padded = job.zeros(len);
                for (row, values) in padded.chunks_mut(stride).zip(T::read(job, "logits")?.chunks(columns)) {
                    row[..columns].copy_from_slice(values);
                }
                Stored::Real(padded)
            }
        };
        let mut ids_shape = job.shape();
        ids_shape.remove(1);
        let operands = Self {
            shape: job.shape(),
            ids_shape,
            strides: is_strided.then_some([stride, 1]),
            logits,
            targets: match job.operation.as_str() {
                "softmax" | "smoothed" => Targets::Classes(job.read("classes", i64::from_ne_bytes)?),
                _ => Targets::Dense(T::read(job, "labels")?),
            },
            weights: (job.operation == "sigmoid").then(|| T::read(job, "weights")).transpose()?,
            grad: job.gradient.then(|| job.zeros(len)),
        };
        Ok(Entry::new(name, operands, call, move |operands, value| {
            let rows = operands.grad.as_deref().unwrap_or_default().chunks(stride);
            Ok((value.into(), rows.flat_map(|row| &row[..columns]).map(|&slope| slope.into()).collect()))
        }))
    }
}

/// For `call(values, weights)`.
pub fn weighted_sum(
    name: &str,
    job: &Job,
    call: impl Fn(&[f32], &[f32]) -> Result<f32> + 'static,
) -> Result<Entry> {
    let inputs = [f32::read(job, "logits")?, f32::read(job, "weights")?];
    Ok(Entry::new(
        name,
        inputs,
        move |[values, weights]| call(values, weights),
        |_, sum| Ok((sum.into(), vec![])),
    ))
}

/// For `call(logits, out)`.
pub fn quantized(
    name: &str,
    job: &Job,
    call: impl Fn(&[i8], &mut [i8]) -> Result<()> + 'static,
) -> Result<Entry> {
    let logits = job.read("logits", i8::from_ne_bytes)?;
    Ok(Entry::new(
        name,
        job.zeros(job.elements()),
        move |out| call(&logits, out),
        |out, ()| Ok((0.0, widen(out))),
    ))
}

/// A forward pass writes `y`. A backward pass reads `dy`, and writes `grad` and `dx`.
pub struct LayerOperands {
    pub parameters: Buffer<f32>,
    pub x: Buffer<f32>,
    pub y: Buffer<f32>,
    pub dy: Buffer<f32>,
    pub grad: Buffer<f32>,
    pub dx: Buffer<f32>,
}

impl LayerOperands {
    pub fn entry(
        name: &str,
        job: &Job,
        call: impl FnMut(&mut Self) -> Result<()> + 'static,
    ) -> Result<Entry> {
        let (parameters, x) = (f32::read(job, "parameters")?, f32::read(job, "x")?);
        let [y, grad, dx] =
            if job.gradient { [0, parameters.len(), x.len()] } else { [job.elements(), 0, 0] }
                .map(|len| job.zeros(len));
        let operands = Self { parameters, x, y, dy: f32::read(job, "dy")?, grad, dx };
        Ok(Entry::new(name, operands, call, |Self { y, grad, dx, .. }, ()| {
            Ok((0.0, [widen(y), widen(grad), widen(dx)].concat()))
        }))
    }
}

pub struct PairOperands {
    pub shape: [usize; 2],
    /// The anchors and the positives.
    pub embeddings: [Buffer<f32>; 2],
    pub ids: Buffer<i64>,
    pub grads: [Buffer<f32>; 2],
    pub scratch: Buffer<f32>,
}

impl PairOperands {
    pub fn entry(
        name: &str,
        job: &Job,
        call: impl FnMut(&mut Self) -> Result<f32> + 'static,
    ) -> Result<Entry> {
        let operands = Self {
            shape: [job.rows, job.width],
            embeddings: [f32::read(job, "anchors")?, f32::read(job, "positives")?],
            ids: job.read("classes", i64::from_ne_bytes)?,
            grads: [(); 2].map(|()| job.zeros(job.rows * job.width)),
            scratch: job.zeros(NPairs::<f32>::scratch_len(job.rows)),
        };
        Ok(Entry::new(name, operands, call, |Self { grads: [anchors, positives], .. }, value| {
            Ok((value.into(), [widen(anchors), widen(positives)].concat()))
        }))
    }
}

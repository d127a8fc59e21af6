//! losskit's entry, and the plain copy. The one argument, if any, names the backend; the first
//! line of output names the one in use.

mod gan;

use half::bf16;
use losskit::loss::{SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit::{Backend, Grad, Labels, Logits, Loss, Real, View, Weights, kernel, tensor};
use race_worker::{Aligned, Entry, Job, Result, widen};

const NAME: &str = "losskit";

trait Float: Real + Default + Into<f64> + 'static {
    fn read(job: &Job, input: &str) -> Result<Aligned<Self>>;
    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    fn read(job: &Job, input: &str) -> Result<Aligned<Self>> {
        job.read(input, Self::from_ne_bytes)
    }
    fn nearest(value: f64) -> Self {
        value as Self
    }
}

impl Float for f64 {
    fn read(job: &Job, input: &str) -> Result<Aligned<Self>> {
        job.read(input, Self::from_ne_bytes)
    }
    fn nearest(value: f64) -> Self {
        value
    }
}

/// Logits as they are stored. Their checked view is made anew in every timed call.
enum Stored<T> {
    Real(Aligned<T>),
    Bf16(Aligned<bf16>),
    Int8(Aligned<i8>, f32),
}

impl<T: Float> Stored<T> {
    fn read(job: &Job) -> Result<Self> {
        Ok(match job.format.as_str() {
            "bf16" => Self::Bf16(job.read("logits", bf16::from_ne_bytes)?),
            "int8" => Self::Int8(job.read("logits", i8::from_ne_bytes)?, job.scale),
            _ => Self::Real(T::read(job, "logits")?),
        })
    }

    fn logits(&self, shape: &[usize]) -> losskit::Result<Logits<'_, T>> {
        match self {
            Self::Real(values) => Ok(View::new(values, shape)?.into()),
            Self::Bf16(values) => Ok(Logits::bf16(View::new(values, shape)?)),
            Self::Int8(values, scale) => Logits::int8(View::new(values, shape)?, *scale, 0),
        }
    }
}

enum Targets<T> {
    Classes(Aligned<i64>),
    Dense(Aligned<T>),
}

fn loss_entry<T: Float>(
    job: &Job,
    loss: impl Loss<T> + 'static,
    targets: Targets<T>,
    weights: Option<Aligned<T>>,
) -> Result<Entry> {
    let (stored, shape, gradient) = (Stored::read(job)?, [job.rows, job.columns], job.gradient);
    let call = move |grad: &mut Aligned<T>| {
        let logits = stored.logits(&shape)?;
        let labels = match &targets {
            Targets::Classes(ids) => Labels::classes(&ids[..]),
            Targets::Dense(values) => Labels::dense(View::new(values, &shape)?),
        };
        let weights = match &weights {
            Some(values) => Weights::broadcast(View::new(values, &shape)?),
            None => Weights::ONE,
        };
        let reduced = if gradient {
            loss.forward_backward(logits, labels, weights, Grad::overwrite(grad))?
        } else {
            loss.forward(logits, labels, weights)?
        };
        Ok(reduced.value())
    };
    let grad = Aligned::zeros(if gradient { job.elements() } else { 0 });
    Ok(Entry::new(NAME, grad, call, |grad, value| Ok((value.into(), widen(grad)))))
}

fn entry<T: Float>(job: &Job) -> Result<Entry> {
    match job.operation.as_str() {
        "sigmoid" => {
            let labels = Targets::Dense(T::read(job, "labels")?);
            loss_entry(job, SigmoidCrossEntropy::new(), labels, Some(T::read(job, "weights")?))
        }
        "softmax" => {
            let classes = Targets::Classes(job.read("classes", i64::from_ne_bytes)?);
            loss_entry::<T>(job, SoftmaxCrossEntropy::new(), classes, None)
        }
        "dense" => {
            let loss = SoftmaxCrossEntropy::new().label_smoothing(T::nearest(job.smoothing));
            loss_entry(job, loss, Targets::Dense(T::read(job, "labels")?), None)
        }
        "probabilities" if job.rows == 1 => {
            Entry::probabilities(NAME, job, |logits, out| Ok(kernel::softmax(logits, out)?))
        }
        "probabilities" => {
            let shape = [job.rows, job.columns];
            Entry::probabilities(NAME, job, move |logits, out| {
                Ok(tensor::softmax(View::new(logits, &shape)?, -1, out)?)
            })
        }
        "weighted-sum" => {
            let inputs = [T::read(job, "logits")?, T::read(job, "weights")?];
            let call = |[values, weights]: &mut [Aligned<T>; 2]| Ok(kernel::weighted_sum(values, weights)?);
            Ok(Entry::new(NAME, inputs, call, |_, sum| Ok((sum.into(), vec![]))))
        }
        "gan" => gan::entry(NAME, job),
        other => Err(format!("unknown operation {other:?}").into()),
    }
}

/// Copies as many reals as the job has elements: one read and one write each.
fn copy<T: Float>(job: &Job) -> Entry {
    let mut buffers = [Aligned::zeros(job.elements()), Aligned::zeros(job.elements())];
    // Untouched pages would all be the kernel's one page of zeros, which stays in cache.
    buffers[0].fill(T::nearest(1.0));
    let call = |[from, to]: &mut [Aligned<T>; 2]| {
        to.copy_from_slice(from);
        Ok(())
    };
    Entry::new("copy", buffers, call, |_, ()| Ok((0.0, vec![])))
}

fn enter(job: &Job) -> Result<Vec<Entry>> {
    Ok(match job.format.as_str() {
        "f64" => vec![entry::<f64>(job)?, copy::<f64>(job)],
        _ => vec![entry::<f32>(job)?, copy::<f32>(job)],
    })
}

fn main() -> Result<()> {
    let name = std::env::args().nth(1).unwrap_or_else(|| Backend::current().to_string());
    let available: Vec<_> = Backend::available().map(Backend::name).collect();
    let serve = || {
        println!("{}", Backend::current());
        race_worker::serve(enter)
    };
    let served =
        Backend::available().find(|backend| backend.name() == name).and_then(|backend| backend.run(serve));
    served.ok_or_else(|| format!("this CPU has no backend {name}; it has {}", available.join(", ")))?
}

//! What quantizing has cost a language model, from logits in safetensors files.
//!
//! `cargo run --release --features train --example compare_models BASE MODEL`
//!
//! Both files hold `logits`, `[.., tokens, vocabulary]` in F32, F16 or BF16. The first also holds `labels`,
//! `[.., tokens]` in I64: the token that each row predicts, or -100 to leave it out. `tools/check_comparison.py`
//! writes such files for a real model.

use half::{bf16, f16};
use losskit::metric::ModelComparison;
use losskit::{Labels, Logits, View, Weights};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use std::error::Error;
use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A file's bytes need not be aligned for their numbers, so these are copied.
enum Stored {
    Single(Vec<f32>),
    Half(Vec<f16>),
    Brain(Vec<bf16>),
}

fn numbers<N, const SIZE: usize>(tensor: &TensorView<'_>, decode: fn([u8; SIZE]) -> N) -> Vec<N> {
    tensor.data().as_chunks().0.iter().map(|&bytes| decode(bytes)).collect()
}

impl Stored {
    fn new(tensor: &TensorView<'_>) -> Result<Self> {
        Ok(match tensor.dtype() {
            Dtype::F32 => Self::Single(numbers(tensor, f32::from_le_bytes)),
            Dtype::F16 => Self::Half(numbers(tensor, f16::from_le_bytes)),
            Dtype::BF16 => Self::Brain(numbers(tensor, bf16::from_le_bytes)),
            other => return Err(format!("logits: are {other}, expected F32, F16 or BF16").into()),
        })
    }

    fn logits(&self, shape: &[usize]) -> Result<Logits<'_, f32>> {
        Ok(match self {
            Self::Single(values) => View::new(values, shape)?.into(),
            Self::Half(values) => Logits::f16(View::new(values, shape)?),
            Self::Brain(values) => Logits::bf16(View::new(values, shape)?),
        })
    }
}

fn compare() -> Result<()> {
    let [_, base, model] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: compare_models BASE MODEL".into());
    };
    let read = |path: &String| std::fs::read(path).map_err(|error| format!("{path}: {error}"));
    let (base, model) = (read(base)?, read(model)?);
    let (base, model) = (SafeTensors::deserialize(&base)?, SafeTensors::deserialize(&model)?);
    let (labels, base, model) = (base.tensor("labels")?, base.tensor("logits")?, model.tensor("logits")?);
    if labels.dtype() != Dtype::I64 {
        return Err(format!("labels: are {}, expected I64", labels.dtype()).into());
    }

    let mut comparison = ModelComparison::new().ignore_label(-100);
    comparison.update(
        Stored::new(&model)?.logits(model.shape())?,
        Stored::new(&base)?.logits(base.shape())?,
        Labels::classes(View::new(&numbers(&labels, i64::from_le_bytes), labels.shape())?),
        Weights::ONE,
    )?;
    for (name, estimate) in [
        ("base perplexity", comparison.base_perplexity()),
        ("perplexity", comparison.perplexity()),
        ("KL divergence", comparison.kl_divergence()),
    ] {
        let estimate = estimate.ok_or("no token has a label")?;
        println!("{name}: {} ± {}", estimate.value, estimate.standard_error.unwrap_or(f32::NAN));
    }
    println!("top-1 agreement: {}", comparison.top1_agreement().unwrap_or(f32::NAN));
    Ok(())
}

fn main() -> ExitCode {
    compare().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

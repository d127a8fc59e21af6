//! Times forward and backward of both cross-entropies beside candle's own, in alternating rounds.

use candle_core::{DType, Device, Result, Tensor, Var, bail};
use candle_nn::loss::{binary_cross_entropy_with_logit, cross_entropy};
use losskit::loss::{SigmoidCrossEntropy, SoftmaxCrossEntropy};
use std::hint::black_box;
use std::time::{Duration, Instant};

const ROUNDS: usize = 15;
const ROUND: Duration = Duration::from_millis(10);

type Forward<'a> = &'a dyn Fn() -> Result<Tensor>;

fn gradient(forward: Forward<'_>, logits: &Var) -> Result<Tensor> {
    let Some(gradient) = forward()?.backward()?.remove(logits) else { bail!("the logits got no gradient") };
    Ok(gradient)
}

fn microseconds_per_call(forward: Forward<'_>, logits: &Var) -> Result<f64> {
    let (start, mut calls) = (Instant::now(), 0.0);
    while start.elapsed() < ROUND {
        black_box(gradient(forward, logits)?);
        calls += 1.0;
    }
    Ok(start.elapsed().as_secs_f64() * 1e6 / calls)
}

fn race(name: &str, logits: &Var, theirs: Forward<'_>, ours: Forward<'_>) -> Result<()> {
    let (expected, found) = (gradient(theirs, logits)?, gradient(ours, logits)?);
    let largest = |values: &Tensor| values.abs()?.max_all()?.to_scalar::<f32>();
    let agree = largest(&(&expected - found)?)? <= 1e-3 * largest(&expected)?;
    if !agree {
        bail!("{name}: the gradients differ");
    }
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (times, forward) in times.iter_mut().zip([theirs, ours]) {
            times.push(microseconds_per_call(forward, logits)?);
        }
    }
    let [theirs, ours] = times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    println!("| {name} | {:?} | {theirs:.1} | {ours:.1} | {:.1}× |", logits.dims(), theirs / ours);
    Ok(())
}

fn main() -> Result<()> {
    println!("Forward and backward in f32, the median of {ROUNDS} rounds.\n");
    println!("| cross-entropy | logits | candle, µs | losskit, µs | speed-up |\n|---|---|---|---|---|");
    for (rows, classes) in [(256, 10), (256, 1000), (64, 50_000)] {
        let logits = Var::randn(0.0_f32, 1.0, (rows, classes), &Device::Cpu)?;
        let ids = Tensor::from_iter((0..rows).map(|row| (row * 7919 % classes) as u32), &Device::Cpu)?;
        race("softmax", &logits, &|| cross_entropy(&logits, &ids), &|| {
            losskit_candle::loss(&SoftmaxCrossEntropy::new(), &logits, &ids, None)
        })?;
    }
    for shape in [(256, 10), (256, 1000)] {
        let logits = Var::randn(0.0_f32, 1.0, shape, &Device::Cpu)?;
        let labels = Tensor::randn(0.0_f32, 1.0, shape, &Device::Cpu)?.gt(0.0)?.to_dtype(DType::F32)?;
        race("sigmoid", &logits, &|| binary_cross_entropy_with_logit(&logits, &labels), &|| {
            losskit_candle::loss(&SigmoidCrossEntropy::new(), &logits, &labels, None)
        })?;
    }
    Ok(())
}

//! The softmax that one writes without a library.

use race_worker::{Entry, Result};

fn softmax(logits: &[f32], out: &mut [f32]) {
    let max = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let mut sum = 0.0;
    for (out, logit) in out.iter_mut().zip(logits) {
        *out = (logit - max).exp();
        sum += *out;
    }
    let scale = sum.recip();
    out.iter_mut().for_each(|out| *out *= scale);
}

fn main() -> Result<()> {
    race_worker::serve(|job| {
        if job.operation != "probabilities" {
            return Ok(vec![]);
        }
        Ok(vec![Entry::softmax_by_row("scalar", job, |logits, out| {
            softmax(logits, out);
            Ok(())
        })?])
    })
}

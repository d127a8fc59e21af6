//! tract-linalg: the three in-place kernels behind tract's softmax operator. It has no loss.

use race_worker::{Entry, Result};
use tract_linalg::routines::Func;

fn main() -> Result<()> {
    race_worker::serve(|job| {
        if job.operation != "probabilities" {
            return Ok(vec![]);
        }
        let largest = Func::ReduceMax.reduce_f32()?;
        let exponentiate = Func::Softmax2.map_reduce_f32()?;
        let multiply = Func::MulByScalar.ew_f32_param()?;
        Ok(vec![Entry::softmax_by_row("tract-linalg", job, move |logits, out| {
            out.copy_from_slice(logits);
            let sum = exponentiate.run_with_params(out, largest.run(logits)?)?;
            Ok(multiply.run_with_params(out, sum.recip())?)
        })?])
    })
}

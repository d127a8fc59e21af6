//! rten-vecmath, which has a softmax but no loss.

use std::mem::MaybeUninit;

use race_worker::{Entry, Result};
use rten_simd::SimdOp;
use rten_vecmath::Softmax;

fn main() -> Result<()> {
    race_worker::serve(|job| {
        if job.operation != "probabilities" {
            return Ok(vec![]);
        }
        Ok(vec![Entry::softmax_by_row("rten-vecmath", job, |logits, out| {
            // SAFETY: the layouts are equal, and `Softmax` writes only initialized values.
            let out = unsafe { &mut *(std::ptr::from_mut(out) as *mut [MaybeUninit<f32>]) };
            Softmax::new(logits, out).dispatch();
            Ok(())
        })?])
    })
}

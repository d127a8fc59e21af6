//! The kernels and the weighted-loss driver against the plain reference, on every backend.

#[path = "../support/allocations.rs"]
mod allocations;
#[path = "../support/quantized.rs"]
mod quantized;
#[path = "../support/mod.rs"]
mod support;

mod accuracy;
mod driver;
mod errors;
mod integer;
mod kernels;
mod no_allocation;
mod repeatable;
mod softmax_loss;
mod stack;

/// Runs `check::<f32>(..)` and `check::<f64>(..)` on every backend.
macro_rules! everywhere {
    ($check:ident($($argument:expr),*)) => {
        crate::support::on_every_backend(|| {
            $check::<f32>($($argument),*);
            $check::<f64>($($argument),*);
        })
    };
}
use everywhere;

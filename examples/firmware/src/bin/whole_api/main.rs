//! Calls every function of the core's public API, on inputs that the optimizer cannot see.
//!
//! Linking it with the `no-panic` feature proves that none of them can panic. Running it
//! measures their stack. `.ci/cross coverage` checks its calls against the API snapshot.
//! Built with `EVERY_CALL=1` in the environment, it prints the stack of each call.
#![no_std]
#![no_main]

mod adversarial;
mod density;
mod frames;
mod heads;
mod integer;
mod kernels;
mod losses;
mod meter;
mod metrics;
mod model;
mod operands;
mod saved;
mod several;
mod tensor;

use core::hint::black_box;
use meter::{Calls, Meter};

firmware::program!(main);

#[cfg(not(feature = "double"))]
type T = f32;
#[cfg(feature = "double")]
type T = f64;

fn main() -> losskit::Result<bool> {
    // With the most stack that a call may take.
    let parts: &[(_, _, Calls)] = &[
        ("operands", 640, operands::call_all),
        ("kernel", 512, kernels::call_all),
        ("integer", 160, integer::call_kernels),
        ("its tables", 1200, integer::call_constructors),
        ("model", 512, model::call_all),
        ("its learners", 512, model::call_learners),
        ("saved", 560, saved::call_all),
        ("tensor", 860, tensor::call_all),
        ("density", 1180, density::call_all),
        ("metric", 1220, metrics::call_all),
        ("loss, penalty", 1740, losses::call_all),
        ("large losses", 3900, several::call_all),
        ("adversarial", 1460, adversarial::call_all),
        ("head", 2200, heads::call_all),
    ];
    let (mut meter, mut within) = (Meter::default(), true);
    for &(title, ceiling, call_all) in black_box(parts) {
        within &= meter.report(title, ceiling, call_all)?;
    }
    Ok(meter.is_sound() && within)
}

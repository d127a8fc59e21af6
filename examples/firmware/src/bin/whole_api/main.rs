//! Calls every function of the core's public API, on inputs that the optimizer cannot see.
//!
//! Linking it with the `no-panic` feature proves that none of them can panic. Running it
//! measures their stack. `.ci/cross` checks that no public function is missing here.
//! Built with `EVERY_CALL=1` in the environment, it prints the stack of each call.
#![no_std]
#![no_main]

mod adversarial;
mod density;
mod heads;
mod kernels;
mod losses;
mod meter;
mod metrics;
mod model;
mod operands;
mod tensor;

use core::hint::black_box;
use meter::Meter;

firmware::program!(main);

#[cfg(not(feature = "double"))]
type T = f32;
#[cfg(feature = "double")]
type T = f64;

fn main() -> losskit::Result<bool> {
    type CallAll = fn(&mut Meter) -> losskit::Result<()>;
    // With the bytes of stack that each call may take.
    let parts: &[(_, _, CallAll)] = &[
        ("operands", 1024, operands::call_all),
        ("kernel", 1024, kernels::call_all),
        ("model", 1024, model::call_all),
        ("tensor", 1024, tensor::call_all),
        ("density", 1024, density::call_all),
        ("metric", 1024, metrics::call_all),
        ("loss, penalty", 1024, losses::call_all),
        ("adversarial", 1024, adversarial::call_all),
        ("head", 1024, heads::call_all),
    ];
    let (mut meter, mut within_budget) = (Meter::default(), true);
    for &(title, budget, call_all) in black_box(parts) {
        call_all(&mut meter)?;
        within_budget &= meter.report(title, budget);
    }
    Ok(meter.is_sound() && within_budget)
}

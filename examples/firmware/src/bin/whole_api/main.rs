//! Calls every function of the core's public API, on inputs that the optimizer cannot see.
//!
//! Linking it with the `no-panic` feature proves that none of them can panic. Running it
//! measures their stack. `.ci/cross` checks that no public function is missing here.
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
    let parts: &[(_, CallAll)] = &[
        ("operands", operands::call_all),
        ("kernel", kernels::call_all),
        ("model", model::call_all),
        ("tensor", tensor::call_all),
        ("density", density::call_all),
        ("metric", metrics::call_all),
        ("loss, penalty", losses::call_all),
        ("adversarial", adversarial::call_all),
        ("head", heads::call_all),
    ];
    let mut meter = Meter::default();
    for (title, call_all) in black_box(parts) {
        call_all(&mut meter)?;
        meter.report(title);
    }
    Ok(meter.passed())
}

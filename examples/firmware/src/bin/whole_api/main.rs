//! Calls every function of the core's public API, on inputs that the optimizer cannot see.
//!
//! Linking it with the `no-panic` feature proves that none of them can panic. Running it
//! measures their stack. `.ci/cross` checks that no public function is missing here.
#![no_std]
#![no_main]

mod adversarial;
mod kernels;
mod losses;
mod meter;
mod model;
mod operands;

use firmware::println;
use meter::Meter;

firmware::program!(main);

#[cfg(not(feature = "double"))]
type T = f32;
#[cfg(feature = "double")]
type T = f64;

fn main() -> losskit::Result<bool> {
    let mut meter = Meter::new();
    operands::call_all(&mut meter)?;
    kernels::call_all(&mut meter)?;
    losses::call_all(&mut meter)?;
    adversarial::call_all(&mut meter)?;
    model::call_all(&mut meter)?;
    if cfg!(feature = "planted-panic") {
        println!("{}", operands::VALUES[core::hint::black_box(3)].to_bits());
    }
    Ok(meter.report())
}

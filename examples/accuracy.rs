//! Measures the error of the `f32` elementary functions against `f64`, on every backend.
//!
//! With no argument it tries all 2^32 inputs; `accuracy 1001` tries every 1001st. It fails if a
//! limit is exceeded.

use losskit::{Backend, Result, kernel};
use std::process::ExitCode;

const BLOCK: usize = 4096;

struct Function {
    name: &'static str,
    /// In units in the last place of the exact result.
    limit: f64,
    ours: fn(&[f32], &mut [f32]) -> Result<()>,
    exact: fn(f64) -> f64,
}

const FUNCTIONS: [Function; 5] = [
    Function { name: "exp", limit: 2.0, ours: kernel::exp, exact: f64::exp },
    Function { name: "log", limit: 2.0, ours: kernel::log, exact: f64::ln },
    Function { name: "log1p", limit: 3.0, ours: kernel::log1p, exact: f64::ln_1p },
    Function {
        name: "sigmoid",
        limit: 3.0,
        ours: |x, out| kernel::sigmoid(x, out),
        exact: |x| 1.0 / (1.0 + (-x).exp()),
    },
    Function {
        name: "softplus",
        limit: 3.0,
        ours: kernel::softplus,
        exact: |x| if x > 40.0 { x } else { x.exp().ln_1p() },
    },
];

/// The error in ULP of a normal result. Any other must be the same infinity or NaN, or within the
/// least normal number; its error is 0 if so, and infinite if not.
fn error(found: f32, exact: f64) -> f64 {
    let (rounded, distance) = (exact as f32, (f64::from(found) - exact).abs());
    if rounded.is_normal() && found.is_finite() {
        let power_of_two = f64::from_bits(exact.to_bits() & 0x7ff << 52);
        return distance / (power_of_two * f64::from(f32::EPSILON));
    }
    let agrees =
        found == rounded || (found.is_nan() && exact.is_nan()) || distance <= f32::MIN_POSITIVE.into();
    if agrees { 0.0 } else { f64::INFINITY }
}

/// For each backend, the worst error and its input.
fn sweep(function: &Function, backends: &[Backend], stride: usize) -> Result<Vec<(f64, f32)>> {
    let mut worst = vec![(0.0, 0.0); backends.len()];
    let mut inputs = (0..=u32::MAX).step_by(stride).map(f32::from_bits).peekable();
    let mut out = [0.0; BLOCK];
    while inputs.peek().is_some() {
        let x: [f32; BLOCK] = std::array::from_fn(|_| inputs.next().unwrap_or(0.0));
        let exact = x.map(|x| (function.exact)(x.into()));
        for (backend, worst) in backends.iter().zip(&mut worst) {
            backend.run(|| (function.ours)(&x, &mut out)).transpose()?;
            for ((&x, &found), &exact) in x.iter().zip(&out).zip(&exact) {
                if error(found, exact) > worst.0 {
                    *worst = (error(found, exact), x);
                }
            }
        }
    }
    Ok(worst)
}

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let stride =
        std::env::args().nth(1).map_or(Ok(1), |text| text.parse().map(std::num::NonZeroUsize::get))?;
    let backends: Vec<Backend> = Backend::available().collect();
    let results = std::thread::scope(|scope| {
        FUNCTIONS
            .each_ref()
            .map(|function| scope.spawn(|| sweep(function, &backends, stride)))
            .map(|task| task.join())
    });

    let names: Vec<&str> = backends.iter().map(|backend| backend.name()).collect();
    println!("| function | limit | {} |\n|{}", names.join(" | "), "---|".repeat(names.len() + 2));
    let mut passed = true;
    for (function, result) in FUNCTIONS.iter().zip(results) {
        let worst = result.map_err(|_| "a sweep panicked")??;
        passed &= worst.iter().all(|&(error, _)| error <= function.limit);
        let cells: Vec<String> =
            worst.iter().map(|(error, input)| format!("{error:.2} at {input:?}")).collect();
        println!("| `{}` | {} | {} |", function.name, function.limit, cells.join(" | "));
    }
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

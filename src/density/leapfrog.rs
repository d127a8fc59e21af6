//! The integrator of Hamiltonian Monte Carlo.

use crate::error::{Error, Result};
use crate::operand::{Real, Sink, check_option};

/// The integrator of Hamiltonian Monte Carlo, which proposes the next sample.
///
/// It moves `position` and `momentum` through `steps` leapfrog steps, with unit mass. Each step is
/// `p -= ε/2 · ∇U(x)`, `x += ε · p`, `p -= ε/2 · ∇U(x)`. The energy `U(x) + Σ p² / 2` is kept to within
/// `O(ε²)`, and a negative step size runs backwards.
///
/// `potential(x, gradient)` writes `∇U(x)`, and is called `steps + 1` times. What it returns last,
/// usually `U(x)`, is returned, and `gradient` is left holding the final `∇U(x)`.
///
/// # Errors
/// If the lengths differ, or the step size is not finite.
///
/// ```
/// let (mut x, mut p) = ([1.0_f64], [0.0]);
/// let spring = |x: &[f64], gradient: &mut [f64]| {
///     gradient[0] = x[0];
///     x[0] * x[0] / 2.0
/// };
/// let potential = losskit::density::leapfrog(&mut x, &mut p, &mut [0.0], 0.01, 1000, spring)?;
/// assert!((potential + p[0] * p[0] / 2.0 - 0.5).abs() < 1e-4);
/// assert!((x[0] - 10.0_f64.cos()).abs() < 1e-4);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn leapfrog<T: Real, U>(
    position: &mut [T],
    momentum: &mut [T],
    gradient: &mut [T],
    step_size: T,
    steps: usize,
    mut potential: impl FnMut(&[T], &mut [T]) -> U,
) -> Result<U> {
    Error::check_length("momentum", momentum.len(), position.len())?;
    Error::check_length("gradient", gradient.len(), position.len())?;
    check_option("step_size", step_size, step_size.is_finite(), "a finite number")?;
    let (half_kick, mut energy) = (step_size * T::from(-0.5), potential(position, gradient));
    for step in 0..steps {
        // The half kicks between two drifts are one whole.
        Sink::accumulate(momentum).scale(if step == 0 { half_kick } else { -step_size }).record(gradient);
        Sink::accumulate(position).scale(step_size).record(momentum);
        energy = potential(position, gradient);
    }
    if steps > 0 {
        Sink::accumulate(momentum).scale(half_kick).record(gradient);
    }
    Ok(energy)
}

//! The logarithm of the multivariate beta function.
//!
//! `Σ log Γ(xᵢ) - log Γ(Σ xᵢ)` cancels when one `x` is large. With Stirling's form,
//! `log Γ(x) = (x - ½) log x - x + log √(2π) + remainder(x)`, the large parts cancel on paper.

use super::{HALF_LOG_TAU, check_positive};
use crate::error::{Error, InRange, Result};
use crate::kernel::{argmax, total};
use crate::math::{Total, Values, log, log1p};
use crate::operand::{Grad, Real, View};

/// `2n / B₂ₙ` for the Bernoulli numbers `B`. The one inexact term is too small for its rounding to show.
const STIRLING: [f32; 7] = [12.0, -120.0, 252.0, -240.0, 132.0, -32_760.0 / 691.0, 12.0];

/// The logarithm of the beta function, which normalizes a Beta or Dirichlet density.
///
/// `Σ log Γ(xᵢ) - log Γ(Σ xᵢ)` over the last axis, accurate also for large `x`. As in TensorFlow,
/// an empty axis gives `-inf`.
///
/// # Errors
/// If there is no axis, a value is 0, negative or infinite, or `out` has the wrong length.
///
/// ```
/// let mut out = [0.0_f32];
/// losskit::density::lbeta(&[1e9, 1.0], &mut out)?;
/// assert!((out[0] + 1e9_f32.ln()).abs() < 1e-5);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "betaln")]
pub fn lbeta<'a, T: Real>(values: impl Into<View<'a, T>>, out: &mut [T]) -> Result<()> {
    let (values, half) = (values.into(), T::from(0.5));
    let rows = rows(&values, "out", out.len())?;
    for (out, row) in out.iter_mut().zip(rows) {
        let sum = Sum::of(row);
        let others = T::from_count(row.len() as u64) - T::ONE;
        let shared = others * (T::nearest(HALF_LOG_TAU) - half * (log(sum.top) + sum.log_over_top));
        let terms = row.iter().map(|&x| Total::of((x - half) * sum.log_share(x) + remainder(x)));
        let result = terms.fold(Total::of(shared - remainder(sum.value)), Total::merge).value();
        *out = if row.is_empty() { -T::INFINITY } else { result };
    }
    Ok(())
}

/// The gradient through [`lbeta`]: `upstream · (ψ(xᵢ) - ψ(Σ xⱼ))`, with `ψ` the digamma function.
///
/// # Errors
/// If there is no axis, a value is 0, negative or infinite, or a length is wrong.
///
/// ```
/// let mut grad = [0.0_f64; 2];
/// losskit::density::lbeta_backward(&[1.0, 1.0], &[1.0], losskit::Grad::overwrite(&mut grad))?;
/// assert!((grad[0] + 1.0).abs() < 1e-14);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn lbeta_backward<'a, T: Real>(
    values: impl Into<View<'a, T>>,
    upstream: &[T],
    grad: Grad<'_, T>,
) -> Result<()> {
    let values = values.into();
    let rows = rows(&values, "upstream", upstream.len())?;
    let mut grad = grad.into_sink("grad", values.data.len())?;
    for (index, (&upstream, row)) in upstream.iter().zip(rows).enumerate() {
        let sum = Sum::of(row);
        let whole = digamma_less_log(sum.value);
        for (index, &x) in (index * row.len()..).zip(row) {
            let slope = if x > sum.rest {
                -digamma_rise(x, sum.rest)
            } else {
                sum.log_share(x) + (digamma_less_log(x) - whole)
            };
            grad.put(index, &[slope.weighted(upstream)]);
        }
    }
    Ok(())
}

/// The rows, once they and the length of the slice `name`, one element per row, are checked.
fn rows<'a, T: Real>(
    values: &View<'a, T>,
    name: &'static str,
    len: usize,
) -> Result<impl Iterator<Item = &'a [T]> + use<'a, T>> {
    let (rows, width) =
        values.shape.split_last().ok_or(Error::shape("values", &[], "at least one axis", None))?;
    Error::check_length(name, len, rows.count())?;
    check_positive("values", values.data)?;
    let data = values.data;
    Ok((0..len).map(move |row| data.part(row * width..(row + 1) * width)))
}

/// The sum of a row, measured from its largest value.
struct Sum<T> {
    value: T,
    top: T,
    /// The sum of the others.
    rest: T,
    /// `log(value / top)`.
    log_over_top: T,
}

impl<T: Real> Sum<T> {
    fn of(row: &[T]) -> Self {
        let index = argmax(row).unwrap_or(0);
        let part = |range| total(row.part(range), Values::ONE);
        let (top, rest) =
            (Values::each(row).get(index), part(0..index).merge(part(row.len().min(index + 1)..row.len())));
        Self {
            value: top + rest.value(),
            top,
            rest: rest.value(),
            log_over_top: log1p(rest.over(Total::of(top))),
        }
    }

    /// `log(x / value)`.
    fn log_share(&self, x: T) -> T {
        let ratio = x / self.top;
        (if ratio < T::MIN_POSITIVE { log(x) - log(self.top) } else { log(ratio) }) - self.log_over_top
    }
}

/// From here on, the series have the precision of `T`.
fn series_start<T: Real>() -> T {
    T::from(if size_of::<T>() == size_of::<f32>() { 4.0 } else { 12.0 })
}

/// `Σ B₂ₙ / (2n · divisor(n) · x²ⁿ⁻²)`.
fn series<T: Real>(x: T, divisor: impl Fn(T) -> T) -> T {
    let inverse_square = T::ONE / x / x;
    STIRLING.iter().enumerate().rev().fold(T::ZERO, |sum, (index, &reciprocal)| {
        sum * inverse_square + T::ONE / (T::from(reciprocal) * divisor(T::from_count(index as u64 + 1)))
    })
}

/// `log Γ(x)` for positive `x`. That of `libm` would link double precision into an `f32` program.
pub(super) fn log_gamma<T: Real>(x: T) -> T {
    (x - T::from(0.5)) * log(x) - x + T::nearest(HALF_LOG_TAU) + remainder(x)
}

fn remainder<T: Real>(mut x: T) -> T {
    // From Γ(x + 1) = x · Γ(x).
    let mut steps = T::ZERO;
    while x < series_start() {
        let log_ratio = if x < T::ONE { log1p(x) - log(x) } else { log1p(T::ONE / x) };
        (steps, x) = (steps + ((x + T::from(0.5)) * log_ratio - T::ONE), x + T::ONE);
    }
    steps + series(x, |n| n + n - T::ONE) / x
}

/// `ψ(x) - log x`.
fn digamma_less_log<T: Real>(x: T) -> T {
    // ψ(x) = ψ(x + 1) - 1 / x.
    let (mut moved, mut steps, mut reciprocals) = (x, T::ZERO, T::ZERO);
    while moved < series_start() {
        (reciprocals, steps) = (reciprocals + T::ONE / moved, steps + T::ONE);
        moved = x + steps;
    }
    let tail = (T::from(0.5) + series(moved, |_| T::ONE) / moved) / moved;
    log1p((steps / x).at_most(T::MAX)) - reciprocals - tail
}

/// `ψ(x + gap) - ψ(x)` for a gap below `x`, with the differences taken on paper.
fn digamma_rise<T: Real>(x: T, gap: T) -> T {
    // 1 / y - 1 / (y + gap).
    let fall = |y: T| gap / y / (T::ONE + gap / y) / y;
    let (mut moved, mut steps, mut reciprocals) = (x, T::ZERO, T::ZERO);
    while moved < series_start() {
        (reciprocals, steps) = (reciprocals + fall(moved), steps + T::ONE);
        moved = x + steps;
    }
    // Horner's rule for the series at `near²`, and for its divided difference from there to `far²`.
    let (near, far) = (T::ONE / moved, T::ONE / (moved + gap));
    let (mut value, mut slope) = (T::ZERO, T::ZERO);
    for &reciprocal in STIRLING.iter().rev() {
        value = value * near * near + T::ONE / T::from(reciprocal);
        slope = slope * far * far + value;
    }
    reciprocals + log1p(gap / moved) + fall(moved) * (T::from(0.5) + (near + far) * slope)
}

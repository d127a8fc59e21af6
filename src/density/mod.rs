//! Log-densities with their gradients, and what samplers and flows need beside them.
//!
//! Each `_grad` method is the backward pass for one operand: the gradient of `Σ upstreamᵢ · log pᵢ`.
//! An upstream of 0 makes its term absent, even if that is NaN.

mod batch_normalization;
mod beta;
mod categorical;
mod leapfrog;
mod normal;
mod relaxed;

pub use batch_normalization::BatchNormalization;
pub use beta::{lbeta, lbeta_backward};
pub use categorical::Categorical;
pub use leapfrog::leapfrog;
pub use normal::Normal;
pub use relaxed::ExpRelaxedCategorical;

pub(crate) use normal::{HALF_LOG_TAU, Part};

use crate::error::{Error, ErrorKind, Result};
use crate::operand::Real;

/// Refuses a parameter that is 0, negative or infinite. NaN is left to propagate.
fn check_positive<T: Real>(name: &'static str, values: &[T]) -> Result<()> {
    let is_bad = |value: T| (value <= T::ZERO) | (value == T::INFINITY);
    // Without an early exit, the search that finds nothing vectorizes.
    if !values.iter().fold(false, |any, &value| any | is_bad(value)) {
        return Ok(());
    }
    let needs = "a positive, finite number";
    values.iter().enumerate().find(|&(_, &value)| is_bad(value)).map_or(Ok(()), |(index, &value)| {
        Err(Error::value(ErrorKind::InvalidOption, name, value, Some(index), needs))
    })
}

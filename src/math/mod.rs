//! Elementary functions and drift-free sums, written once for every backend.

mod buffer;
mod coefficients;
mod elementary;
mod float;
mod sweep;
mod total;
mod values;

pub(crate) use buffer::{BLOCK, Buffer, Scratch};
#[cfg(simd)]
pub(crate) use buffer::{LINE, from_cache_line};
pub(crate) use elementary::{
    exp, exp_and_less_one, exp_clamped, exp_nonpositive, exp_ordinary, exp_quick, is_ordinary, log, log1p,
    log1p_finite, log1p_unit, rarely, sigmoid, softplus, surprise, tanh_and_slope,
};
pub(crate) use float::Float;
pub(crate) use sweep::{Output, Place, RUN, UNLIMITED, spans, sweep};
pub(crate) use total::{SHRINK, Total, two_sum};
pub(crate) use values::{Input, Values, copy};

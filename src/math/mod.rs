//! Elementary functions and drift-free sums, written once for every backend.

mod coefficients;
mod elementary;
mod float;
mod sweep;
mod total;

pub(crate) use elementary::{
    exp, exp_clamped, exp_nonpositive, exp_normal, log, log1p, log1p_unit, sigmoid, softplus,
};
pub(crate) use float::Float;
pub(crate) use sweep::{At, Operand, spans, sweep};
pub(crate) use total::{Total, two_sum};

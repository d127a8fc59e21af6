//! Softmax and its cross-entropy.
//!
//! `formula` is the mathematics. `along` applies it with vectors along one row, `across` with one
//! row per lane, `relay` along overlapping rows, and `batch` picks between them. `one_lane` and
//! `one_lane_batch` are `along` for CPUs without vectors. The other modules are the public functions.

#[cfg(simd)]
mod across;
mod along;
pub(super) mod batch;
pub(super) mod cross_entropy;
pub(crate) mod formula;
pub(super) mod normalize;
mod one_lane;
mod one_lane_batch;
pub(super) mod quantized;
#[cfg(simd)]
pub(crate) mod relay;

//! Softmax and its cross-entropy.
//!
//! `top` and `formula` are the mathematics, which every layer shares. The other modules are the
//! public functions on one row.

mod compact;
pub(super) mod cross_entropy;
pub(crate) mod formula;
pub(super) mod normalize;
pub(super) mod quantized;
pub(crate) mod top;

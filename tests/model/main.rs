//! The dense layer, the optimizers and the built-in network.

#[path = "../support/allocations.rs"]
mod allocations;
mod dense;
mod extremes;
#[cfg(feature = "train")]
mod mlp;
mod optimizer;
#[path = "../support/mod.rs"]
mod support;

//! The layers, the learners, the optimizers and the built-in network.

#[path = "../support/allocations.rs"]
mod allocations;
mod dense;
mod extremes;
#[cfg(feature = "train")]
mod gradient_check;
mod int8_layer;
mod learner;
#[cfg(feature = "train")]
mod mlp;
mod optimizer;
#[path = "../support/mod.rs"]
mod support;

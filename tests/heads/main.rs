//! Heads and metrics, through the public API.

#[path = "../support/allocations.rs"]
mod allocations;
#[path = "../support/mod.rs"]
mod support;

mod calibration;
mod copies;
mod layouts;
mod lists;
mod merging;
mod metric_options;
mod metrics;
mod multi_head;
mod options;
mod problem;
mod properties;
mod reference;
mod refusals;
#[cfg(feature = "serde")]
mod saved;
#[cfg(feature = "serde")]
mod saved_exactly;

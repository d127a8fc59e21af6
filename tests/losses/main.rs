//! What every loss promises, checked for each row of `table`, and what only some do.

#[path = "../support/allocations.rs"]
mod allocations;
#[path = "../support/mod.rs"]
mod support;

mod extremes;
mod n_pairs;
mod pairwise;
mod peers;
mod problem;
mod properties;
mod refusals;
mod table;

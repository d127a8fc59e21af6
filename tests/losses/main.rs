//! What every loss promises, checked for each row of `table`, and what only some do.

#[path = "../support/allocations.rs"]
mod allocations;
#[path = "../support/mod.rs"]
mod support;

mod element_types;
mod extremes;
mod hard_cases;
mod large_products;
#[cfg(feature = "half")]
mod layouts;
mod n_pairs;
mod pairwise;
mod peers;
mod problem;
mod properties;
mod refusals;
mod several;
mod short_cut;
#[cfg(feature = "half")]
mod stored;
#[path = "../support/subjects.rs"]
mod subjects;
mod table;

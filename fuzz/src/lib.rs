//! What the fuzz targets share.

// Linked into every target, which then reuses its `f32` code instead of compiling its own.
extern crate losskit_c;

#[path = "../../tests/support/allocations.rs"]
pub mod allocations;
#[path = "../../tests/support/numbers.rs"]
pub mod numbers;
#[path = "../../tests/support/reference.rs"]
pub mod reference;

pub mod bound;
pub mod input;
pub mod oracle;

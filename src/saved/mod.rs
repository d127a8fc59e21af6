//! Keeps weights, optimizer state and metric state in flash, an EEPROM or files, safe from a power cut.
//!
//! [`save`] writes a list of arrays and metrics to one of the two slots of a [`Storage`], and [`load`] reads
//! the newest intact copy back. Neither needs an allocator, a second buffer or float arithmetic.
//! [The manual](crate::manual::saving) has an example, the errors and the format.

mod checksum;
mod copy;
mod list;
mod metric;
mod part;
mod refusal;
mod storage;
mod stream;
pub(crate) mod untyped;

pub use copy::{len, load, save};
pub use part::{Load, Save};
pub use storage::Storage;

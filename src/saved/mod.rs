#![doc = include_str!("../../docs/saving.md")]

mod checksum;
mod copy;
mod metric;
mod part;
mod storage;
mod stream;

pub use copy::{len, load, save};
#[doc(hidden)]
pub use part::{Element, Untyped};
pub use part::{Load, Save};
pub use storage::Storage;

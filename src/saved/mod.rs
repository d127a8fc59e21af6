#![doc = include_str!("../../docs/saving.md")]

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

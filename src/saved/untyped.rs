//! The calls of [`saved`](super) for the C interface.

pub use super::list::{Untyped, UntypedList};
pub use super::part::Element;
use super::{Storage, copy};
use crate::error::Result;

/// As [`saved::len`](super::len).
pub fn len(parts: &impl UntypedList) -> usize {
    copy::len_of(parts)
}

/// As [`saved::save`](super::save).
pub fn save(storage: &mut dyn Storage, tag: u32, parts: &impl UntypedList) -> Result<()> {
    copy::save_list(storage, tag, parts)
}

/// As [`saved::load`](super::load).
pub fn load(storage: &mut dyn Storage, tag: u32, parts: &mut impl UntypedList) -> Result<()> {
    copy::load_list(storage, tag, parts)
}

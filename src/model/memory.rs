//! Memory whose size the user decides: too much is an error, where `Vec` would abort.

use crate::error::{Error, ErrorKind, Result};
use std::vec::Vec;

/// Makes room for `len` values in all, so that growing `buffer` that far allocates nothing more.
pub(crate) fn reserve<T>(operand: &'static str, buffer: &mut Vec<T>, len: usize) -> Result<()> {
    let refused = |_| Error::integer(ErrorKind::Overflow, operand, len, "one that fits in memory");
    buffer.try_reserve_exact(len.saturating_sub(buffer.len())).map_err(refused)
}

/// `buffer` as `len` copies of `value`.
pub(crate) fn filled<'a, T: Copy>(
    operand: &'static str,
    buffer: &'a mut Vec<T>,
    len: usize,
    value: T,
) -> Result<&'a mut [T]> {
    reserve(operand, buffer, len)?;
    buffer.clear();
    buffer.resize(len, value);
    Ok(buffer)
}

/// What errors call the length of a buffer that grows with the batch.
pub(crate) const BATCH: &str = "value count of the batch";

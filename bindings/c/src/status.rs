//! Why a call was refused.

use core::fmt;
use losskit::{Error, ErrorKind};

/// `LOSSKIT_OK`, or the reason for a refusal. Later versions may add reasons.
pub type Status = i32;

/// Success.
pub const LOSSKIT_OK: Status = 0;
/// A required pointer is NULL.
pub const LOSSKIT_ERROR_NULL: Status = 1;
/// A pointer is not aligned for its type.
pub const LOSSKIT_ERROR_MISALIGNED: Status = 2;
/// An output overlaps another argument.
pub const LOSSKIT_ERROR_OVERLAP: Status = 3;
/// A size does not fit in the address space.
pub const LOSSKIT_ERROR_OVERFLOW: Status = 4;
/// A buffer has the wrong length.
pub const LOSSKIT_ERROR_LENGTH: Status = 5;
/// A tensor has the wrong shape.
pub const LOSSKIT_ERROR_SHAPE: Status = 6;
/// A label is out of range, missing or of the wrong kind.
pub const LOSSKIT_ERROR_LABEL: Status = 7;
/// An option, a constant or the `size` of a struct has a value that it cannot take.
pub const LOSSKIT_ERROR_OPTION: Status = 8;
/// The arguments are valid, but this function or this version cannot work on them.
pub const LOSSKIT_ERROR_UNSUPPORTED: Status = 9;
/// A state or a `losskit_error` holds something that the library did not put there.
pub const LOSSKIT_ERROR_STATE: Status = 10;
/// A metric has no value yet, such as the AUC of one class.
pub const LOSSKIT_ERROR_UNDEFINED: Status = 11;
/// No slot holds an intact copy: they are erased, torn or damaged.
pub const LOSSKIT_ERROR_NOT_SAVED: Status = 12;
/// The saved copy is intact, but has another version, tag or parts.
pub const LOSSKIT_ERROR_MISMATCH: Status = 13;
/// The storage failed, or did not keep what was written.
pub const LOSSKIT_ERROR_STORAGE: Status = 14;

/// The particulars of a refusal, for `losskit_error_message`. Written only by a refused call.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ErrorDetail {
    opaque: [u64; 20],
}

pub(crate) type Result<T> = core::result::Result<T, Fault>;

/// A refusal. It stays unformatted, so that only a program that asks for text links formatting.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    Core(Error),
    Text { status: Status, operand: &'static str, problem: &'static str },
    Overlap { operand: &'static str, other: &'static str },
    Length { operand: &'static str, found: usize, expected: usize },
    Integer { status: Status, operand: &'static str, found: i64, needs: &'static str },
}

impl Fault {
    pub(crate) fn text(status: Status, operand: &'static str, problem: &'static str) -> Self {
        Self::Text { status, operand, problem }
    }

    pub(crate) fn option(operand: &'static str, found: impl TryInto<i64>, needs: &'static str) -> Self {
        let found = found.try_into().unwrap_or(i64::MAX);
        Self::Integer { status: LOSSKIT_ERROR_OPTION, operand, found, needs }
    }

    pub(crate) fn status(&self) -> Status {
        match *self {
            Self::Core(ref error) => match error.kind() {
                ErrorKind::Length => LOSSKIT_ERROR_LENGTH,
                ErrorKind::Shape => LOSSKIT_ERROR_SHAPE,
                ErrorKind::Label => LOSSKIT_ERROR_LABEL,
                ErrorKind::InvalidOption => LOSSKIT_ERROR_OPTION,
                ErrorKind::Overflow => LOSSKIT_ERROR_OVERFLOW,
                ErrorKind::NotSaved => LOSSKIT_ERROR_NOT_SAVED,
                ErrorKind::Mismatch => LOSSKIT_ERROR_MISMATCH,
                ErrorKind::Storage => LOSSKIT_ERROR_STORAGE,
                _ => LOSSKIT_ERROR_UNSUPPORTED,
            },
            Self::Text { status, .. } | Self::Integer { status, .. } => status,
            Self::Overlap { .. } => LOSSKIT_ERROR_OVERLAP,
            Self::Length { .. } => LOSSKIT_ERROR_LENGTH,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Core(error)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(error) => error.fmt(f),
            Self::Text { operand, problem, .. } => write!(f, "{operand}: {problem}"),
            Self::Overlap { operand, other } => write!(f, "{operand}: overlaps {other}"),
            Self::Length { operand, found, expected } => {
                write!(f, "{operand}: length is {found}, expected {expected}")
            }
            Self::Integer { operand, found, needs, .. } => {
                write!(f, "{operand}: is {found}, expected {needs}")
            }
        }
    }
}

pub(crate) fn check_length(operand: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Fault::Length { operand, found, expected }) }
}

/// The number of elements of a tensor with these sizes.
pub(crate) fn product(operand: &'static str, sizes: &[usize]) -> Result<usize> {
    let count = sizes.iter().try_fold(1_usize, |count, &size| count.checked_mul(size));
    count.ok_or(Fault::text(LOSSKIT_ERROR_OVERFLOW, operand, "the product of the sizes overflows size_t"))
}

pub(crate) fn flag(operand: &'static str, value: u32) -> Result<bool> {
    if value <= 1 { Ok(value == 1) } else { Err(Fault::option(operand, value, "0 or 1")) }
}

/// Refuses the first of these options that is set.
pub(crate) fn refuse_any(options: &[(&'static str, bool)], problem: &'static str) -> Result<()> {
    match options.iter().find(|(_, is_set)| *is_set) {
        Some((name, _)) => Err(Fault::text(LOSSKIT_ERROR_OPTION, name, problem)),
        None => Ok(()),
    }
}

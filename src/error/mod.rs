//! The crate's one error type.

mod assured;
mod decimal;
mod found;
#[cfg(feature = "defmt")]
mod logging;

pub(crate) use assured::{Assured, InRange, impossible};
use core::fmt;
pub(crate) use decimal::Decimal;
use found::Found;
pub(crate) use found::Reportable;

/// The most axes that a tensor may have.
pub(crate) const MAX_RANK: usize = 6;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why a call was refused. Outputs and accumulated state are then untouched.
///
/// It names the operand, what was found and what was expected. It is `Copy`, and printing it
/// links no float formatting.
///
/// ```
/// use losskit::{ErrorKind, kernel};
/// let error = kernel::weighted_sum(&[1.0, 2.0], &[1.0]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Length);
/// assert_eq!(error.to_string(), "weights: length is 1, expected 2");
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Error {
    start: Start,
    kind: ErrorKind,
    operand: &'static str,
    detail: Detail,
}

/// Where a `Result` keeps its tag. If that were narrower than a word, each `?` would move the rest of the
/// error in unaligned pieces, through copies on the stack.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
enum Start {
    Word,
}

/// The class of an [`Error`].
///
/// ```
/// use losskit::{ErrorKind, View};
/// assert_eq!(View::new(&[0.0; 5], &[2, 3]).unwrap_err().kind(), ErrorKind::Length);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ErrorKind {
    /// A slice has the wrong number of elements.
    Length,
    /// A tensor has the wrong shape or number of axes, or does not broadcast.
    Shape,
    /// A label is out of range, or of a kind that the loss does not take.
    Label,
    /// An option has a value that it cannot take.
    InvalidOption,
    /// A size does not fit in `usize`.
    Overflow,
    /// The operands are valid, but this operation cannot work on them.
    Unsupported,
    /// No slot holds an intact copy: they are erased, torn or damaged.
    NotSaved,
    /// The saved copy is intact, but has another version, tag or parts.
    Mismatch,
    /// The storage failed, or did not keep what was written.
    Storage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Text(&'static str),
    Length { found: usize, expected: usize },
    Integer { found: i64, needs: &'static str },
    Value { found: Found, index: Option<usize>, needs: &'static str },
    Class { found: i64, index: usize, classes: usize },
    Name { found: Excerpt, index: usize, problem: &'static str },
    Shape { found: Dims, needs: &'static str, other: Option<Dims> },
}

impl Error {
    /// An error of your own, for closures and trait implementations that this crate calls.
    ///
    /// ```
    /// use losskit::{Error, ErrorKind};
    /// let error = Error::new(ErrorKind::Unsupported, "scores", "must be a column");
    /// assert_eq!(error.to_string(), "scores: must be a column");
    /// ```
    pub const fn new(kind: ErrorKind, operand: &'static str, problem: &'static str) -> Self {
        Self { start: Start::Word, kind, operand, detail: Detail::Text(problem) }
    }

    /// The class of the error.
    pub const fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The name of the argument or option at fault, such as `"labels"`.
    pub const fn operand(&self) -> &'static str {
        self.operand
    }

    /// The same error about an operand of another name.
    pub(crate) const fn named(self, operand: &'static str) -> Self {
        Self { operand, ..self }
    }

    #[inline]
    pub(crate) const fn check_length(operand: &'static str, found: usize, expected: usize) -> Result<()> {
        if found == expected {
            return Ok(());
        }
        Err(Self {
            start: Start::Word,
            kind: ErrorKind::Length,
            operand,
            detail: Detail::Length { found, expected },
        })
    }

    /// "`operand`: is `found`, expected `needs`".
    pub(crate) fn integer(
        kind: ErrorKind,
        operand: &'static str,
        found: impl TryInto<i64>,
        needs: &'static str,
    ) -> Self {
        Self {
            start: Start::Word,
            kind,
            operand,
            detail: Detail::Integer { found: found.try_into().unwrap_or(i64::MAX), needs },
        }
    }

    /// "`operand`: is `found` at index `index`, expected `needs`".
    #[inline]
    pub(crate) fn value(
        kind: ErrorKind,
        operand: &'static str,
        found: impl Reportable,
        index: Option<usize>,
        needs: &'static str,
    ) -> Self {
        Self {
            start: Start::Word,
            kind,
            operand,
            detail: Detail::Value { found: found.found(), index, needs },
        }
    }

    #[inline]
    pub(crate) const fn class(found: i64, index: usize, classes: usize) -> Self {
        Self {
            start: Start::Word,
            kind: ErrorKind::Label,
            operand: "labels",
            detail: Detail::Class { found, index, classes },
        }
    }

    /// "`operand`: "`found`" at index `index` `problem`".
    #[cold]
    #[inline(never)]
    pub(crate) fn name(
        kind: ErrorKind,
        operand: &'static str,
        found: &str,
        index: usize,
        problem: &'static str,
    ) -> Self {
        Self {
            start: Start::Word,
            kind,
            operand,
            detail: Detail::Name { found: Excerpt::new(found), index, problem },
        }
    }

    /// "`operand`: shape is `found`, expected `needs` `other`".
    #[cold]
    #[inline(never)]
    pub(crate) fn shape(
        operand: &'static str,
        found: &[usize],
        needs: &'static str,
        other: Option<&[usize]>,
    ) -> Self {
        let detail = Detail::Shape { found: Dims::new(found), needs, other: other.map(Dims::new) };
        Self { start: Start::Word, kind: ErrorKind::Shape, operand, detail }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.operand)?;
        match self.detail {
            Detail::Text(problem) => f.write_str(problem),
            Detail::Length { found, expected } => write!(f, "length is {found}, expected {expected}"),
            Detail::Integer { found, needs } => write!(f, "is {found}, expected {needs}"),
            Detail::Value { found, index, needs } => {
                let (side, value) = found.parts();
                write!(f, "is {side}{}", Decimal(value))?;
                if let Some(index) = index {
                    write!(f, " at index {index}")?;
                }
                write!(f, ", expected {needs}")
            }
            Detail::Class { found, index, classes } => {
                write!(f, "is {found} at row {index}, expected a class id in [0, {classes})")
            }
            Detail::Name { found, index, problem } => write!(f, "\"{found}\" at index {index} {problem}"),
            Detail::Shape { found, needs, other } => {
                write!(f, "shape is {found}, expected {needs}")?;
                other.map_or(Ok(()), |other| write!(f, " {other}"))
            }
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Error({:?}, \"{self}\")", self.kind)
    }
}

impl core::error::Error for Error {}

/// A microcontroller has little stack, and no tensor that large.
#[cfg(not(hosted))]
type Size = u16;
#[cfg(hosted)]
type Size = u32;

/// A shape in half the space, to keep `Result`s small. Larger sizes saturate.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Dims {
    sizes: [Size; MAX_RANK],
    rank: u8,
}

impl Dims {
    fn new(shape: &[usize]) -> Self {
        let size = |axis| shape.get(axis).map_or(0, |&size: &usize| size.try_into().unwrap_or(Size::MAX));
        // An array that a loop fills is then moved, for which firmware would link an unaligned `memcpy`.
        let sizes = [size(0), size(1), size(2), size(3), size(4), size(5)];
        Self { sizes, rank: shape.len().min(MAX_RANK) as u8 }
    }
}

impl fmt::Display for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[")?;
        for (axis, &size) in self.sizes.iter().take(self.rank.into()).enumerate() {
            let comma = if axis == 0 { "" } else { ", " };
            write!(f, "{comma}{size}{}", if size == Size::MAX { " or more" } else { "" })?;
        }
        f.write_str("]")
    }
}

/// Bytes of a name that an error keeps: no more than its shapes take.
const EXCERPT: usize = if cfg!(hosted) { 30 } else { 18 };

/// The start of a string that the error cannot borrow.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Excerpt {
    bytes: [u8; EXCERPT],
    /// Of the whole string, saturated.
    len: u8,
}

impl Excerpt {
    fn new(text: &str) -> Self {
        let mut bytes = [0; EXCERPT];
        bytes.iter_mut().zip(text.bytes()).for_each(|(slot, byte)| *slot = byte);
        Self { bytes, len: text.len().try_into().unwrap_or(u8::MAX) }
    }

    /// The text that was kept, and the mark of a cut.
    fn parts(&self) -> [&str; 2] {
        let whole = self.bytes.get(..self.len.into());
        // The cut may have split a character.
        let text = whole.unwrap_or(&self.bytes).utf8_chunks().next().map_or("", |chunk| chunk.valid());
        [text, if whole.is_some() { "" } else { "..." }]
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts().into_iter().try_for_each(|part| f.write_str(part))
    }
}

//! Errors for `defmt`: the words of `Display`, with the numbers left for the host to print.

use super::{Detail, Dims, Error, Size};
use defmt::{Format, Formatter, write};

/// Logs the message of `Display`, and leaves its numbers for the host to print.
///
/// ```
/// fn report(error: losskit::Error) {
///     defmt::error!("{}: {}", error.kind(), error);
/// }
/// ```
impl Format for Error {
    fn format(&self, f: Formatter<'_>) {
        write!(f, "{=str}: ", self.operand);
        // Sizes go as `u64`, because defmt's `usize` has 32 bits on every target.
        match self.detail {
            Detail::Text(problem) => write!(f, "{=str}", problem),
            Detail::Length { found, expected } => {
                write!(f, "length is {=u64}, expected {=u64}", found as u64, expected as u64);
            }
            Detail::Integer { found, needs } => write!(f, "is {=i64}, expected {=str}", found, needs),
            Detail::Value { found, index, needs } => {
                let (side, value) = found.parts();
                write!(f, "is {=str}{=f32}", side, value);
                if let Some(index) = index {
                    write!(f, " at index {=u64}", index as u64);
                }
                write!(f, ", expected {=str}", needs);
            }
            Detail::Class { found, index, classes } => {
                let (index, classes) = (index as u64, classes as u64);
                write!(
                    f,
                    "is {=i64} at row {=u64}, expected a class id in [0, {=u64})",
                    found, index, classes
                );
            }
            Detail::Name { found, index, problem } => {
                let [text, cut] = found.parts();
                write!(f, "\"{=str}{=str}\" at index {=u64} {=str}", text, cut, index as u64, problem);
            }
            Detail::Shape { found, needs, other } => {
                write!(f, "shape is {}, expected {=str}", found, needs);
                if let Some(other) = other {
                    write!(f, " {}", other);
                }
            }
        }
    }
}

impl Format for Dims {
    fn format(&self, f: Formatter<'_>) {
        write!(f, "[");
        for (axis, &size) in self.sizes.iter().take(self.rank.into()).enumerate() {
            let comma = if axis == 0 { "" } else { ", " };
            write!(f, "{=str}{}{=str}", comma, size, if size == Size::MAX { " or more" } else { "" });
        }
        write!(f, "]");
    }
}

//! A number that an error reports.

use core::cmp::Ordering;

/// A float, kept as the nearest `f32` so that printing it links no `f64` code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Found {
    bits: u32,
    /// Of the float against that `f32`, where the rounding could hide what is wrong with it.
    side: Ordering,
}

/// A float that an error can report.
pub(crate) trait Reportable {
    fn found(self) -> Found;
}

impl Reportable for f32 {
    #[inline]
    fn found(self) -> Found {
        Found { bits: self.to_bits(), side: Ordering::Equal }
    }
}

impl Reportable for f64 {
    fn found(self) -> Found {
        // Every limit is a small whole number, or the end of the range.
        let single = self as f32;
        let is_limit = single.is_infinite() || single == f32::from(single as i16);
        let shown = if self.is_finite() { single.clamp(f32::MIN, f32::MAX) } else { single };
        let side = self.partial_cmp(&shown.into()).filter(|_| is_limit).unwrap_or(Ordering::Equal);
        Found { bits: shown.to_bits(), side }
    }
}

impl Found {
    /// A word for the side, if it matters, and the number.
    pub(super) fn parts(self) -> (&'static str, f32) {
        let side = match self.side {
            Ordering::Less => "below ",
            Ordering::Equal => "",
            Ordering::Greater => "above ",
        };
        (side, f32::from_bits(self.bits))
    }
}

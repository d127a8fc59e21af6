//! A number that two metrics must share to merge.

use super::tally::check_same;
use crate::error::Result;
use crate::operand::Real;

/// Plain `serde_json` rounds at most five times on the way to a float, each time by half a unit in
/// the last place or less.
const SLACK: f32 = 4.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Setting<T> {
    pub(crate) value: T,
    /// Whether it came from the text of format version 1, whose reader may have changed its last bits.
    pub(super) rounded: bool,
}

impl<T: Real> Setting<T> {
    pub(super) const fn exact(value: T) -> Self {
        Self { value, rounded: false }
    }

    /// The setting of two metrics together, which is the exact one if there is one.
    pub(super) fn join(self, name: &'static str, other: Self) -> Result<Self> {
        let gap = (self.value - other.value).abs() * (T::INTEGERS / T::from(SLACK));
        if !((self.rounded || other.rounded) && gap <= self.value.abs().at_least(T::MIN_POSITIVE)) {
            check_same(name, self.value, other.value)?;
        }
        Ok(if other.rounded { self } else { other })
    }
}

impl<T: PartialEq> PartialEq for Setting<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

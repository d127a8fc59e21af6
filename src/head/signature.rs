//! What a state remembers of the head that filled it, in its first tally.
//!
//! The tally's sum is a hash of the *layout*: which metrics there are, and where. Reading a state
//! needs no more. Its error is a hash of the *options* that change what is gathered, which must
//! agree too before anything is added. State of format version 1 has zero there, for "unknown", and
//! takes on the options of whatever is first added to it.
//!
//! Both hashes are saved, so neither may change for options that exist today.

use crate::error::{Error, ErrorKind, Result};
use crate::math::Total;
use crate::metric::Tally;
use crate::operand::Real;

pub(super) const FOREIGN: Error =
    Error::new(ErrorKind::InvalidOption, "state", "belongs to a head with other options");

/// Hashes run from 1 to this, so that `f32` holds them and 0 can mean "none".
const LARGEST: u32 = (1 << 24) - 1;
/// 2⁻⁸⁰, which makes the hash of the options as small as the error of any other tally.
const OPTIONS_UNIT: f32 = 1.0 / (1_u128 << 80) as f32;

/// A hash (FNV-1a) in the making.
pub(crate) struct Signature(u32);

impl Signature {
    pub(super) const fn new() -> Self {
        Self(0x811c_9dc5)
    }

    /// Adds the low 32 bits, which every target has.
    #[cfg_attr(not(hosted), inline(never))]
    pub(super) fn add(&mut self, number: usize) {
        for byte in (number as u32).to_le_bytes() {
            self.0 = (self.0 ^ u32::from(byte)).wrapping_mul(0x0100_0193);
        }
    }

    pub(super) fn add_all(&mut self, numbers: impl ExactSizeIterator<Item = usize>) {
        self.add(numbers.len());
        numbers.for_each(|number| self.add(number));
    }

    pub(super) fn add_wide(&mut self, number: u64) {
        self.add(number as usize);
        self.add((number >> 32) as usize);
    }

    /// Adds every bit, but for the sign of a zero.
    pub(super) fn add_real<T: Real>(&mut self, value: T) {
        let value = value + T::ZERO;
        if size_of::<T>() == size_of::<f32>() {
            self.add(value.to_single().to_bits() as usize);
        } else {
            self.add_wide(Into::<f64>::into(value).to_bits());
        }
    }

    fn finish<T: Real>(self) -> T {
        T::from_small_integer((self.0 % LARGEST + 1) as i32)
    }

    /// The first tally of a state with this layout, and unknown options.
    pub(super) fn into_layout<T: Real>(self) -> Tally<T> {
        Tally::of(self.finish())
    }

    /// The first tally of a state with that layout, and these options.
    pub(super) fn into_options<T: Real>(self, layout: Tally<T>) -> Tally<T> {
        Tally(Total { error: self.finish::<T>() * T::from(OPTIONS_UNIT), ..layout.0 })
    }
}

/// The first tally of two states together, if they agree in all that both know.
pub(super) fn join<T: Real>(Tally(own): Tally<T>, Tally(other): Tally<T>) -> Result<Tally<T>> {
    let agreed = |own: T, other: T| match (own.is_zero(), other.is_zero() || own == other) {
        (true, _) => Ok(other),
        (false, true) => Ok(own),
        (false, false) => Err(FOREIGN),
    };
    Ok(Tally(Total { error: agreed(own.error, other.error)?, ..Total::of(agreed(own.sum, other.sum)?) }))
}

/// Whether both parts are hashes or zero.
#[cfg(feature = "serde")]
pub(super) fn is_well_formed<T: Real>(Tally(Total { sum, error, shrunk }): Tally<T>) -> bool {
    let is_hash = |value: T| value == T::from_count(value.to_index().min(LARGEST as usize) as u64);
    !shrunk && is_hash(sum) && is_hash(error / T::from(OPTIONS_UNIT))
}

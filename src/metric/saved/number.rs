//! The saved forms of a tally and of a setting.
//!
//! A text format's reader may round a number: `serde_json` does, unless its `float_roundtrip`
//! feature is on. So there a float is saved as a string, which this module parses itself. Each form
//! is a variant of its own, since not every format can be asked which type comes next. Binary
//! formats number the variants, so new ones go last.

use crate::metric::case::Case;
use crate::metric::{Setting, Tally};
use crate::operand::Real;
use core::fmt;
use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A float as the shortest decimal string that gives it back.
pub(super) struct Text<T>(T);

impl<T: Real> Serialize for Text<T> {
    fn serialize<Z: Serializer>(&self, output: Z) -> Result<Z::Ok, Z::Error> {
        output.collect_str(&format_args!("{:?}", self.0))
    }
}

impl<'de, T: Real> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // This also keeps the parser out of firmware that reads only a binary format.
        if !input.is_human_readable() {
            return Err(de::Error::custom("a number is text, which a binary format never holds"));
        }
        input.deserialize_str(Self(T::ZERO))
    }
}

impl<T: Real> Visitor<'_> for Text<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a decimal number in a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        // By way of `f64`, an `f32` would be rounded twice.
        let value = if size_of::<T>() == size_of::<f32>() {
            text.parse::<f32>().map(T::from)
        } else {
            text.parse().map(T::nearest)
        };
        value.map(Self).map_err(|_| E::invalid_value(Unexpected::Str(text), &self))
    }
}

/// A tally, by cases: an empty one takes a byte, and JSON, which has no NaN, loses nothing.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry<T: Real> {
    Zero,
    Sum(T, T),
    Scaled(T, T),
    Infinity,
    NegativeInfinity,
    Nan,
    SumText(Text<T>, Text<T>),
    ScaledText(Text<T>, Text<T>),
}

impl<T: Real> Entry<T> {
    #[inline(always)]
    pub(super) fn new(tally: Tally<T>, as_text: bool) -> Self {
        let (case, sum, error) = tally.to_case();
        match (case, as_text) {
            (Case::Zero, _) => Self::Zero,
            (Case::Nan, _) => Self::Nan,
            (Case::Infinity, _) => Self::Infinity,
            (Case::NegativeInfinity, _) => Self::NegativeInfinity,
            (Case::Sum, false) => Self::Sum(sum, error),
            (Case::Scaled, false) => Self::Scaled(sum, error),
            (Case::Sum, true) => Self::SumText(Text(sum), Text(error)),
            (Case::Scaled, true) => Self::ScaledText(Text(sum), Text(error)),
        }
    }

    /// `None` unless the second float is only what rounding the first lost.
    pub(super) fn tally(self) -> Option<Tally<T>> {
        let (case, sum, error) = match self {
            Self::Zero => (Case::Zero, T::ZERO, T::ZERO),
            Self::Infinity => (Case::Infinity, T::ZERO, T::ZERO),
            Self::NegativeInfinity => (Case::NegativeInfinity, T::ZERO, T::ZERO),
            Self::Nan => (Case::Nan, T::ZERO, T::ZERO),
            Self::Sum(sum, error) | Self::SumText(Text(sum), Text(error)) => (Case::Sum, sum, error),
            Self::Scaled(sum, error) | Self::ScaledText(Text(sum), Text(error)) => (Case::Scaled, sum, error),
        };
        Tally::from_case(case, sum, error)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SavedSetting<T: Real> {
    Exact(T),
    Rounded(T),
    ExactText(Text<T>),
    RoundedText(Text<T>),
}

impl<T: Real> SavedSetting<T> {
    #[inline(always)]
    pub(super) fn new(Setting { value, rounded }: Setting<T>, as_text: bool) -> Self {
        match (rounded, as_text) {
            (false, false) => Self::Exact(value),
            (true, false) => Self::Rounded(value),
            (false, true) => Self::ExactText(Text(value)),
            (true, true) => Self::RoundedText(Text(value)),
        }
    }

    pub(super) fn setting(self) -> Setting<T> {
        match self {
            Self::Exact(value) | Self::ExactText(Text(value)) => Setting::exact(value),
            Self::Rounded(value) | Self::RoundedText(Text(value)) => Setting { value, rounded: true },
        }
    }
}

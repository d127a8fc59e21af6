//! The one form in which all state travels. Changing it, or the order of any state's tallies,
//! needs a new `VERSION`.

use super::{
    Accuracy, Auc, ClassDistribution, ConfusionMatrix, MAX_TALLIES, Mean, Perplexity, PrecisionRecall, Tally,
    TopKAccuracy,
};
use crate::math::Total;
use crate::operand::Real;
use core::fmt;
use core::marker::PhantomData;
use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const VERSION: u32 = 1;

/// What a record is the state of.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    Head,
    Mean,
    Perplexity,
    Accuracy,
    TopKAccuracy,
    PrecisionRecall,
    Auc,
    ConfusionMatrix,
    ClassDistribution,
}

/// The fields are in alphabetical order, so that even a format which sorts them has the version
/// and the length checked before the tallies are read.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, bound(deserialize = "T: Real + Deserialize<'de>, L: Deserialize<'de>"))]
struct Record<T, L> {
    #[serde(deserialize_with = "known_version")]
    format_version: u32,
    kind: Kind,
    #[serde(deserialize_with = "allowed_length")]
    length: u64,
    /// Bits in a float.
    #[serde(deserialize_with = "same_precision::<T, _>")]
    precision: u8,
    setting: Option<T>,
    tallies: L,
}

fn known_version<'de, D: Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    match u32::deserialize(input)? {
        VERSION => Ok(VERSION),
        other => Err(D::Error::custom(format_args!("format_version: is {other}, expected {VERSION}"))),
    }
}

fn allowed_length<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    let length = u64::deserialize(input)?;
    if length > MAX_TALLIES as u64 { Err(D::Error::custom(TooLong(length))) } else { Ok(length) }
}

fn same_precision<'de, T, D: Deserializer<'de>>(input: D) -> Result<u8, D::Error> {
    match u8::deserialize(input)? {
        bits if bits == precision::<T>() => Ok(bits),
        bits => Err(D::Error::custom(format_args!("precision: is f{bits}, expected f{}", precision::<T>()))),
    }
}

const fn precision<T>() -> u8 {
    8 * size_of::<T>() as u8
}

struct TooLong(u64);

impl fmt::Display for TooLong {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "length: is {}, expected at most {MAX_TALLIES} tallies", self.0)
    }
}

/// A tally, by cases: an empty one takes a byte, and JSON, which has no NaN, loses nothing.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry<T> {
    Zero,
    Sum(T, T),
    Scaled(T, T),
    Infinity,
    NegativeInfinity,
    Nan,
}

impl<T: Real> Entry<T> {
    fn new(Tally(total): Tally<T>) -> Self {
        match total {
            _ if total.is_zero() => Self::Zero,
            Total { sum, error, shrunk: false } if total.is_finite() => Self::Sum(sum, error),
            Total { sum, error, .. } if total.is_finite() => Self::Scaled(sum, error),
            _ if total.value().is_nan() => Self::Nan,
            _ if total.value() > T::ZERO => Self::Infinity,
            _ => Self::NegativeInfinity,
        }
    }

    /// `None` unless the second float is only what rounding the first lost.
    fn tally(self) -> Option<Tally<T>> {
        let checked = |sum: T, error: T, shrunk| {
            (sum.is_finite() && error.abs() <= sum.abs() / T::INTEGERS).then_some(Tally(Total {
                sum,
                error,
                shrunk,
            }))
        };
        match self {
            Self::Zero => Some(Tally::ZERO),
            Self::Sum(sum, error) => checked(sum, error, false),
            Self::Scaled(sum, error) => checked(sum, error, true),
            Self::Infinity => Some(Tally::of(T::INFINITY)),
            Self::NegativeInfinity => Some(Tally::of(-T::INFINITY)),
            Self::Nan => Some(Tally::of(T::NAN)),
        }
    }
}

/// Memory that can be loaded into.
pub(crate) trait Storage<T>: AsRef<[Tally<T>]> {
    const CAPACITY: usize;
    fn empty() -> Self;
    /// The indices count up from 0, and stay below the capacity.
    fn put(&mut self, index: usize, tally: Tally<T>);
}

impl<T: Real, const N: usize> Storage<T> for [Tally<T>; N] {
    const CAPACITY: usize = N;
    fn empty() -> Self {
        [Tally::ZERO; N]
    }
    fn put(&mut self, index: usize, tally: Tally<T>) {
        if let Some(slot) = self.get_mut(index) {
            *slot = tally;
        }
    }
}

/// Grows with the tallies that are really there, whatever length the input claims.
#[cfg(feature = "std")]
impl<T: Real> Storage<T> for std::vec::Vec<Tally<T>> {
    const CAPACITY: usize = MAX_TALLIES;
    fn empty() -> Self {
        Self::new()
    }
    fn put(&mut self, _: usize, tally: Tally<T>) {
        self.push(tally);
    }
}

struct Saving<'a, T>(&'a [Tally<T>]);

impl<T: Real + Serialize> Serialize for Saving<'_, T> {
    fn serialize<Z: Serializer>(&self, output: Z) -> Result<Z::Ok, Z::Error> {
        output.collect_seq(self.0.iter().map(|&tally| Entry::new(tally)))
    }
}

struct Loading<T, S>(S, PhantomData<T>);

impl<'de, T: Real + Deserialize<'de>, S: Storage<T>> Deserialize<'de> for Loading<T, S> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_seq(Self(S::empty(), PhantomData))
    }
}

impl<'de, T: Real + Deserialize<'de>, S: Storage<T>> Visitor<'de> for Loading<T, S> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of tallies")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        let mut len = 0;
        while let Some(entry) = entries.next_element::<Entry<T>>()? {
            if len == S::CAPACITY {
                return Err(A::Error::custom(format_args!(
                    "tallies: there are more than the {len} that fit"
                )));
            }
            let malformed = || A::Error::custom(format_args!("tallies: the sum at index {len} is malformed"));
            self.0.put(len, entry.tally().ok_or_else(malformed)?);
            len += 1;
        }
        crate::Error::check_length("tallies", len, self.0.as_ref().len()).map_err(A::Error::custom)?;
        Ok(self)
    }
}

pub(crate) fn save<T: Real + Serialize, Z: Serializer>(
    kind: Kind,
    setting: Option<T>,
    tallies: &[Tally<T>],
    output: Z,
) -> Result<Z::Ok, Z::Error> {
    let length = tallies.len() as u64;
    if tallies.len() > MAX_TALLIES {
        return Err(serde::ser::Error::custom(TooLong(length)));
    }
    Record {
        format_version: VERSION,
        kind,
        length,
        precision: precision::<T>(),
        setting,
        tallies: Saving(tallies),
    }
    .serialize(output)
}

/// `build` validates the setting, which is NaN if there is none, and makes the metric.
pub(crate) fn load<'de, T: Real + Deserialize<'de>, S: Storage<T>, M, D: Deserializer<'de>>(
    kind: Kind,
    input: D,
    build: impl FnOnce(T, S) -> crate::Result<M>,
) -> Result<M, D::Error> {
    let Record { kind: found, length, setting, tallies: Loading(tallies, _), .. } =
        Record::<T, Loading<T, S>>::deserialize(input)?;
    if found != kind {
        return Err(D::Error::custom(format_args!("kind: is {found:?}, expected {kind:?}")));
    }
    crate::Error::check_length("tallies", tallies.as_ref().len(), length as usize)
        .and_then(|()| build(setting.unwrap_or(T::NAN), tallies))
        .map_err(D::Error::custom)
}

/// Implements both traits for a type with a field `tallies`. One that is generic in its memory
/// loads into an array or, with `std`, a `Vec`.
macro_rules! travels {
    ($name:ident $(<$memory:ident>)?, $kind:ident, $setting:expr, $build:expr) => {
        impl<T: $crate::Real + serde::Serialize $(, $memory: AsRef<[Tally<T>]>)?> serde::Serialize for $name<T $(, $memory)?> {
            fn serialize<Z: serde::Serializer>(&self, output: Z) -> core::result::Result<Z::Ok, Z::Error> {
                use $crate::metric::saved::{Kind, save};
                let setting: fn(&Self) -> Option<T> = $setting;
                save(Kind::$kind, setting(self), self.tallies.as_ref(), output)
            }
        }

        impl<'de, T: $crate::Real + serde::Deserialize<'de> $(, $memory: $crate::metric::saved::Storage<T>)?>
            serde::Deserialize<'de> for $name<T $(, $memory)?>
        {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> core::result::Result<Self, D::Error> {
                use $crate::metric::saved::{Kind, load};
                load(Kind::$kind, input, $build)
            }
        }
    };
}
pub(crate) use travels;

travels!(Mean, Mean, |_| None, |_: T, tallies| Ok(Self { tallies }));
travels!(Perplexity, Perplexity, |_| None, |_: T, tallies| Ok(Self { tallies }));
travels!(Accuracy, Accuracy, |_| None, |_: T, tallies| Ok(Self { tallies }));
travels!(Auc, Auc, |_| None, |_: T, tallies| Ok(Self { tallies }));
travels!(TopKAccuracy, TopKAccuracy, |metric| Some(T::from_count(metric.k as u64)), |k: T, tallies| {
    crate::operand::check_option("k", k, T::from_count(k.to_index() as u64) == k, "a whole number")?;
    Ok(Self { tallies, ..Self::new(k.to_index())? })
});
travels!(PrecisionRecall, PrecisionRecall, |metric| Some(metric.threshold), |threshold: T, tallies| {
    Ok(Self { tallies, ..Self::new(threshold)? })
});
travels!(ConfusionMatrix<S>, ConfusionMatrix, |_| None, |_: T, tallies: S| Self::new(tallies));
travels!(
    ClassDistribution<S>,
    ClassDistribution,
    |metric| Some(metric.smoothing),
    |smoothing: T, tallies: S| { Self::new(tallies, smoothing) }
);

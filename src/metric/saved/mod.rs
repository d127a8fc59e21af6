//! The form in which state travels through `serde`. Changing it, or the order of any state's tallies,
//! needs a new `VERSION`.

mod number;
mod record;

use super::state::{Kind, Options, State};
use super::{
    Accuracy, Auc, Calibration, ClassDistribution, ConfusionMatrix, MAX_TALLIES, Mean, ModelComparison,
    Perplexity, PrecisionRecall, Setting, Tally, TopKAccuracy,
};
use crate::operand::Real;
use core::fmt;
use core::marker::PhantomData;
use number::{Entry, SavedSetting};
use record::{Record, TooLong, VERSION, precision};
use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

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
        let as_text = output.is_human_readable();
        output.collect_seq(self.0.iter().map(|&tally| Entry::new(tally, as_text)))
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

pub(crate) fn save<M: State<Number: Serialize>, Z: Serializer>(
    metric: &M,
    output: Z,
) -> Result<Z::Ok, Z::Error> {
    save_record(M::KIND, metric.setting(), metric.options(), metric.tallies(), output)
}

fn save_record<T: Real + Serialize, Z: Serializer>(
    kind: Kind,
    setting: Option<Setting<T>>,
    options: Options,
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
        shared_setting: setting.map(|setting| SavedSetting::new(setting, output.is_human_readable())),
        tallies: Saving(tallies),
        axis: options.axis,
        ignore_label: options.ignored,
    }
    .serialize(output)
}

/// `build` validates the setting, which is NaN if there is none, and makes the metric. `configure`
/// gives it the options that it has.
pub(crate) fn load<'de, T: Real + Deserialize<'de>, S: Storage<T>, M: State, D: Deserializer<'de>>(
    input: D,
    build: impl FnOnce(Setting<T>, S) -> crate::Result<M>,
    configure: impl FnOnce(&mut M, Options),
) -> Result<M, D::Error> {
    let kind = M::KIND;
    let Record {
        kind: found, length, shared_setting, tallies: Loading(tallies, _), axis, ignore_label, ..
    } = Record::<T, Loading<T, S>>::deserialize(input)?;
    if found != kind {
        return Err(D::Error::custom(format_args!("kind: is {found:?}, expected {kind:?}")));
    }
    let mut metric = crate::Error::check_length("tallies", tallies.as_ref().len(), length as usize)
        .and_then(|()| build(shared_setting.map_or(Setting::exact(T::NAN), SavedSetting::setting), tallies))
        .map_err(D::Error::custom)?;
    configure(&mut metric, Options { axis, ignored: ignore_label });
    let taken = metric.options();
    if taken.axis == axis && taken.ignored == ignore_label {
        return Ok(metric);
    }
    let name = if taken.axis == axis { "ignore_label" } else { "axis" };
    Err(D::Error::custom(format_args!("{name}: is set, but {kind:?} has no such option")))
}

/// Implements both traits for a [`State`] with the fields of [`Options`] that are
/// listed last. One that is generic in its memory loads into an array or, with `std`, a `Vec`.
macro_rules! travels {
    ($name:ident $(<$memory:ident>)?, $build:expr $(, $option:ident)*) => {
        impl<T: $crate::Real + serde::Serialize $(, $memory: AsRef<[Tally<T>]>)?> serde::Serialize for $name<T $(, $memory)?> {
            fn serialize<Z: serde::Serializer>(&self, output: Z) -> core::result::Result<Z::Ok, Z::Error> {
                $crate::metric::saved::save(self, output)
            }
        }

        impl<'de, T: $crate::Real + serde::Deserialize<'de> $(, $memory: $crate::metric::saved::Storage<T>)?>
            serde::Deserialize<'de> for $name<T $(, $memory)?>
        {
            fn deserialize<D: serde::Deserializer<'de>>(input: D) -> core::result::Result<Self, D::Error> {
                $crate::metric::saved::load(input, $build, |_metric: &mut Self, _saved| {
                    $(_metric.$option = _saved.$option;)*
                })
            }
        }
    };
}
pub(crate) use travels;

travels!(Mean, |_: Setting<T>, tallies| Ok(Self { tallies }));
travels!(Perplexity, |_: Setting<T>, tallies| Ok(Self { tallies, ..Self::new() }), axis, ignored);
travels!(Accuracy, |_: Setting<T>, tallies| Ok(Self { tallies, ignored: None }), ignored);
travels!(Auc, |_: Setting<T>, tallies| Ok(Self { tallies, ignored: None }), ignored);
travels!(
    TopKAccuracy,
    |k: Setting<T>, tallies| {
        let k = k.value;
        crate::operand::check_option("k", k, T::from_count(k.to_index() as u64) == k, "a whole number")?;
        Ok(Self { tallies, ..Self::new(k.to_index())? })
    },
    axis,
    ignored
);
travels!(
    PrecisionRecall,
    |threshold: Setting<T>, tallies| {
        Self::new(threshold.value).map(|_| Self { threshold, tallies, ignored: None })
    },
    ignored
);
travels!(ConfusionMatrix<S>, |_: Setting<T>, tallies: S| Self::new(tallies), axis, ignored);
travels!(
    ClassDistribution<S>,
    |smoothing: Setting<T>, tallies: S| Ok(Self { smoothing, ..Self::new(tallies, smoothing.value)? }),
    ignored
);
travels!(Calibration<S>, |_: Setting<T>, tallies: S| Self::new(tallies), axis, ignored);
travels!(ModelComparison, |_: Setting<T>, tallies| Ok(Self { tallies, ..Self::new() }), axis, ignored);

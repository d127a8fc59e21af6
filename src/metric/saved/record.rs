//! The fields around the tallies, in both versions of the format.

use super::number::SavedSetting;
use crate::metric::state::Kind;
use crate::metric::{MAX_TALLIES, Setting};
use crate::operand::{LAST_AXIS, Real};
use core::fmt;
use core::marker::PhantomData;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

pub(super) const VERSION: u32 = 2;

/// The fields up to the tallies are in alphabetical order, so that even a format which sorts them has
/// the version and the length checked before the tallies are read. Those that version 1 lacks follow,
/// which leaves the others their numbers.
#[derive(Serialize)]
pub(super) struct Record<T: Real, L> {
    pub(super) format_version: u32,
    pub(super) kind: Kind,
    pub(super) length: u64,
    /// Bits in a float.
    pub(super) precision: u8,
    /// Version 1 has `setting` here, a bare number. The names differ so that a map can be read
    /// before its version is known.
    pub(super) shared_setting: Option<SavedSetting<T>>,
    pub(super) tallies: L,
    pub(super) axis: isize,
    pub(super) ignore_label: Option<i64>,
}

const FIELDS: &[&str] =
    &["format_version", "kind", "length", "precision", "shared_setting", "tallies", "axis", "ignore_label"];

/// A format that numbers its fields has `Setting` for both names.
#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum Field {
    FormatVersion,
    Kind,
    Length,
    Precision,
    Setting,
    Tallies,
    Axis,
    IgnoreLabel,
    SharedSetting,
}

pub(super) const fn precision<T>() -> u8 {
    8 * size_of::<T>() as u8
}

pub(super) struct TooLong(pub(super) u64);

impl fmt::Display for TooLong {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "length: is {}, expected at most {MAX_TALLIES} tallies", self.0)
    }
}

fn known_version<E: Error>(version: u32) -> Result<u32, E> {
    match version {
        1..=VERSION => Ok(version),
        _ => Err(E::custom(format_args!("format_version: is {version}, expected 1 to {VERSION}"))),
    }
}

fn allowed_length<E: Error>(length: u64) -> Result<u64, E> {
    if length > MAX_TALLIES as u64 { Err(E::custom(TooLong(length))) } else { Ok(length) }
}

fn same_precision<T, E: Error>(bits: u8) -> Result<u8, E> {
    if bits == precision::<T>() {
        Ok(bits)
    } else {
        Err(E::custom(format_args!("precision: is f{bits}, expected f{}", precision::<T>())))
    }
}

fn present<V, E: Error>(name: &'static str, value: Option<V>) -> Result<V, E> {
    value.ok_or_else(|| E::missing_field(name))
}

fn once<V, E: Error>(name: &'static str, slot: &mut Option<V>, value: V) -> Result<(), E> {
    slot.replace(value).map_or(Ok(()), |_| Err(E::duplicate_field(name)))
}

impl<'de, T: Real + Deserialize<'de>, L: Deserialize<'de>> Deserialize<'de> for Record<T, L> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let reader = Reader { is_text: input.is_human_readable(), record: PhantomData };
        input.deserialize_struct("Record", FIELDS, reader)
    }
}

struct Reader<T, L> {
    is_text: bool,
    record: PhantomData<(T, L)>,
}

impl<T: Real, L> Reader<T, L> {
    fn migrate(&self, setting: Option<T>) -> Option<SavedSetting<T>> {
        setting.map(|value| SavedSetting::new(Setting { value, rounded: self.is_text }, false))
    }
}

impl<'de, T: Real + Deserialize<'de>, L: Deserialize<'de>> Visitor<'de> for Reader<T, L> {
    type Value = Record<T, L>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the state of a metric")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let format_version = known_version(present("format_version", fields.next_element()?)?)?;
        Ok(Record {
            format_version,
            kind: present("kind", fields.next_element()?)?,
            length: allowed_length(present("length", fields.next_element()?)?)?,
            precision: same_precision::<T, _>(present("precision", fields.next_element()?)?)?,
            shared_setting: match format_version {
                1 => self.migrate(present("setting", fields.next_element()?)?),
                _ => present("shared_setting", fields.next_element()?)?,
            },
            tallies: present("tallies", fields.next_element()?)?,
            axis: if format_version == 1 { LAST_AXIS } else { present("axis", fields.next_element()?)? },
            ignore_label: if format_version == 1 {
                None
            } else {
                present("ignore_label", fields.next_element()?)?
            },
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let (mut version, mut kind, mut length, mut precision) = (None, None, None, None);
        let (mut setting, mut tallies, mut axis, mut ignored) = (None, None, None, None);
        while let Some(field) = fields.next_key()? {
            match field {
                Field::FormatVersion => {
                    once("format_version", &mut version, known_version(fields.next_value()?)?)
                }
                Field::Kind => once("kind", &mut kind, fields.next_value()?),
                Field::Length => once("length", &mut length, allowed_length(fields.next_value()?)?),
                Field::Precision => {
                    once("precision", &mut precision, same_precision::<T, _>(fields.next_value()?)?)
                }
                Field::Setting if version.is_none_or(|version| version == 1) => {
                    once("setting", &mut setting, self.migrate(fields.next_value()?))
                }
                Field::Setting | Field::SharedSetting => {
                    once("shared_setting", &mut setting, fields.next_value()?)
                }
                Field::Tallies => once("tallies", &mut tallies, fields.next_value()?),
                Field::Axis => once("axis", &mut axis, fields.next_value()?),
                Field::IgnoreLabel => once("ignore_label", &mut ignored, fields.next_value()?),
            }?;
        }
        Ok(Record {
            format_version: present("format_version", version)?,
            kind: present("kind", kind)?,
            length: present("length", length)?,
            precision: present("precision", precision)?,
            shared_setting: setting.flatten(),
            tallies: present("tallies", tallies)?,
            axis: if version == Some(1) { axis.unwrap_or(LAST_AXIS) } else { present("axis", axis)? },
            ignore_label: ignored.flatten(),
        })
    }
}

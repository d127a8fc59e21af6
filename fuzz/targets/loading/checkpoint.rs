//! A file is either refused or read as it was written, whatever its header claims.

use crate::{Damage, Scratch, capped, damage};
use arbitrary::Arbitrary;
use losskit::View;
use losskit::model::State;
use losskit::train::{read_checkpoint, write_checkpoint};
use losskit_fuzz::input::{Shape, Values};
use losskit_fuzz::numbers::narrow;
use serde_json::{Value, json};
use std::{fs, io};

#[derive(Arbitrary, Debug)]
pub struct Case {
    claims: Vec<(u8, Claim)>,
    damage: Vec<Damage>,
    entries: Vec<(String, Entry)>,
}

#[derive(Arbitrary, Debug)]
pub enum Entry {
    Single(Shape, Values),
    Double(Shape, Values),
    Integers(Vec<u64>),
}

impl Entry {
    pub fn put(&self, name: &str, state: &mut State) {
        match self {
            Self::Single(shape, values) | Self::Double(shape, values) => {
                let shape = shape.get();
                let values = values.fill::<f64>(shape.iter().product(), -1.0, 1.0);
                match self {
                    Self::Single(..) => state.put(name, View::new(&narrow::<f32>(&values), &shape).unwrap()),
                    _ => state.put(name, View::new(&values, &shape).unwrap()),
                }
            }
            Self::Integers(values) => state.put_integers(name, values),
        }
    }
}

/// A change to one tensor that leaves the header well-formed JSON.
#[derive(Arbitrary, Debug)]
pub enum Claim {
    Shape(Vec<u64>),
    Offsets(u64, u64),
    Type(u8),
    /// A further tensor of 2ⁿ bytes, consistent in all but the file's length.
    Huge(u8),
}

pub fn rewrite(file: &[u8], claims: &[(u8, Claim)]) -> Vec<u8> {
    let (size, rest) = file.split_first_chunk().unwrap();
    let (header, data) = rest.split_at(u64::from_le_bytes(*size) as usize);
    let mut header: Value = serde_json::from_slice(header).unwrap();
    for (index, claim) in claims {
        let tensors = header.as_object_mut().unwrap();
        let index = usize::from(*index) % tensors.len();
        let tensor = tensors.values_mut().nth(index).unwrap();
        match claim {
            Claim::Shape(sizes) => tensor["shape"] = json!(sizes),
            Claim::Offsets(start, end) => tensor["data_offsets"] = json!([start, end]),
            Claim::Type(code) => {
                let types = ["F32", "F64", "U64", "I64", "I32", "F16", "BOOL", "F4"];
                tensor["dtype"] = json!(types[usize::from(*code) % types.len()]);
            }
            Claim::Huge(power) => {
                let (start, bytes) = (data.len() as u64, 4_u64 << (power % 62));
                header["huge"] =
                    json!({"dtype": "F32", "shape": [bytes / 4], "data_offsets": [start, start + bytes]});
            }
        }
    }
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat()
}

impl Case {
    pub fn check(&self) {
        let (mut state, Scratch(path)) = (State::new(), &Scratch::new());
        self.entries.iter().take(4).for_each(|(name, entry)| entry.put(name, &mut state));
        let reserved = state.names().any(|name| name == "__checksum__" || name == "__metadata__");
        assert_eq!(write_checkpoint(path, &state).is_err(), reserved);
        if reserved {
            return;
        }
        let good = fs::read(path).unwrap();
        let bytes = damage(
            if self.claims.is_empty() { good.clone() } else { rewrite(&good, &self.claims) },
            &self.damage,
        );
        fs::write(path, &bytes).unwrap();
        match capped(bytes.len(), || read_checkpoint(path)) {
            Ok(read) => assert_eq!(format!("{read:?}"), format!("{state:?}"), "damage went unnoticed"),
            Err(error) => {
                assert!(bytes != good, "a good file is refused: {error}");
                assert_eq!(error.kind(), io::ErrorKind::InvalidData, "{error}");
                assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
            }
        }
    }
}

//! A `State` as a safetensors file.

use super::events::CRC32C;
use super::{at, atomic};
use crate::model::{State, Values};
use crate::operand::Shape;
use core::fmt::Display;
use safetensors::tensor::{Dtype, Metadata, TensorView};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::string::ToString;
use std::vec::Vec;
use std::{format, vec};

const VERSION_KEY: &str = "losskit.checkpoint";
const VERSION: &str = "1";
const CHECKSUM: &str = "__checksum__";
const HEADER_LIMIT: u64 = 16 << 20;
const DATA_LIMIT: u64 = 4 << 30;

/// Writes `state` as a safetensors file, creating its directory if need be.
///
/// The file is replaced whole: after a kill or a full disk, `path` still holds the last one. Only
/// one process at a time may write to a path.
///
/// ```
/// use losskit::model::{Mlp, Network, State};
/// use losskit::train::{read_checkpoint, write_checkpoint};
/// # let path = std::env::temp_dir().join(format!("losskit-{}.safetensors", std::process::id()));
///
/// let mut state = State::new();
/// Mlp::<f32>::builder(4, &[2]).build()?.save("", &mut state)?;
/// write_checkpoint(&path, &state)?;
/// assert_eq!(read_checkpoint(&path)?, state);
/// # std::fs::remove_file(path)?;
/// # Ok::<(), losskit::model::BoxError>(())
/// ```
///
/// # Errors
/// If the system refuses, the tensors exceed 4 GiB or their header 16 MiB, or one is named
/// `__metadata__` or `__checksum__`.
pub fn write_checkpoint(path: impl AsRef<Path>, state: &State) -> io::Result<()> {
    let path = path.as_ref();
    encode(state).and_then(|bytes| atomic::replace(path, &bytes)).map_err(|error| at(path, &error))
}

/// Reads what [`write_checkpoint`] wrote. Sizes are checked against the limits and the file's length
/// before memory is taken for them.
///
/// ```
/// let error = losskit::train::read_checkpoint("Cargo.toml").unwrap_err();
/// assert!(error.to_string().starts_with("Cargo.toml: is not a safetensors file"));
/// ```
///
/// # Errors
/// If the system refuses; or, of kind `InvalidData`, if the file is truncated, damaged, of another
/// program or format version, or declares more than the limits.
pub fn read_checkpoint(path: impl AsRef<Path>) -> io::Result<State> {
    let path = path.as_ref();
    File::open(path).and_then(decode).map_err(|error| at(path, &error))
}

fn invalid(problem: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}

fn check_limit(what: &str, bytes: u64, limit: u64) -> io::Result<()> {
    if bytes > limit {
        return Err(invalid(format!("{what} of {bytes} bytes, above the limit of {limit}")));
    }
    Ok(())
}

fn to_bytes(values: &Values) -> (Dtype, Vec<u8>) {
    match values {
        Values::F32(values) => (Dtype::F32, values.iter().flat_map(|value| value.to_le_bytes()).collect()),
        Values::F64(values) => (Dtype::F64, values.iter().flat_map(|value| value.to_le_bytes()).collect()),
        Values::U64(values) => (Dtype::U64, values.iter().flat_map(|value| value.to_le_bytes()).collect()),
    }
}

fn from_bytes(dtype: Dtype, bytes: &[u8]) -> Option<Values> {
    fn each<T, const N: usize>(bytes: &[u8], convert: fn([u8; N]) -> T) -> Vec<T> {
        bytes.as_chunks().0.iter().map(|&chunk| convert(chunk)).collect()
    }
    match dtype {
        Dtype::F32 => Some(Values::F32(each(bytes, f32::from_le_bytes))),
        Dtype::F64 => Some(Values::F64(each(bytes, f64::from_le_bytes))),
        Dtype::U64 => Some(Values::U64(each(bytes, u64::from_le_bytes))),
        _ => None,
    }
}

/// One tensor's share of the checksum. Shares are added, so their order does not matter.
fn fingerprint(name: &str, dtype: Dtype, shape: &[usize], bytes: &[u8]) -> u64 {
    let mut digest = CRC32C.digest();
    digest.update(name.as_bytes());
    digest.update(dtype.to_string().as_bytes());
    shape.iter().for_each(|&size| digest.update(&(size as u64).to_le_bytes()));
    digest.update(bytes);
    digest.finalize().into()
}

fn encode(state: &State) -> io::Result<Vec<u8>> {
    let mut tensors = Vec::new();
    for (name, (shape, values)) in &state.entries {
        if name == CHECKSUM || name == "__metadata__" {
            return Err(invalid(format!("the name {name} is reserved")));
        }
        tensors.push((name.as_str(), shape.sizes(), to_bytes(values)));
    }
    let checksum =
        tensors.iter().map(|(name, shape, (dtype, bytes))| fingerprint(name, *dtype, shape, bytes)).sum();
    tensors.push((CHECKSUM, &[1], to_bytes(&Values::U64(vec![checksum]))));
    let data = tensors.iter().map(|(.., (_, bytes))| bytes.len() as u64).sum();
    check_limit("would hold tensors", data, DATA_LIMIT)?;

    let views = tensors.iter().map(|(name, shape, (dtype, bytes))| {
        TensorView::new(*dtype, shape.to_vec(), bytes).map(|view| (name, view))
    });
    let version = [(VERSION_KEY.to_string(), VERSION.to_string())].into_iter().collect();
    let file = safetensors::serialize(views.collect::<Result<Vec<_>, _>>().map_err(invalid)?, Some(version));
    let file = file.map_err(invalid)?;
    check_limit("would have a header", file.len() as u64 - data - 8, HEADER_LIMIT)?;
    Ok(file)
}

fn decode(mut file: File) -> io::Result<State> {
    let header = read_header(&mut file)?;
    let (mut state, mut checksum) = (State::new(), 0);
    for name in header.offset_keys() {
        let info = header.info(&name).ok_or_else(|| invalid(format!("{name}: is not in the header")))?;
        let shape = Shape::new(&info.shape).map_err(|error| invalid(format!("{name}: {error}")))?;
        let bytes = read_bytes(&mut file, info.data_offsets.1 - info.data_offsets.0)?;
        let values = from_bytes(info.dtype, &bytes)
            .ok_or_else(|| invalid(format!("{name}: holds {}, expected F32, F64 or U64", info.dtype)))?;
        checksum += if name == CHECKSUM { 0 } else { fingerprint(&name, info.dtype, &info.shape, &bytes) };
        state.entries.insert(name, (shape, values));
    }
    if state.integer(CHECKSUM).map_err(invalid)? != checksum {
        return Err(invalid("is damaged: its checksum does not match its tensors"));
    }
    state.entries.remove(CHECKSUM);
    Ok(state)
}

/// A header of ours, whose tensors fill the rest of the file exactly.
fn read_header(file: &mut File) -> io::Result<Metadata> {
    let length = file.metadata()?.len();
    let check_length = |needed: u64| match length < needed {
        true => Err(invalid(format!("is truncated: it has {length} bytes, and needs at least {needed}"))),
        false => Ok(()),
    };
    check_length(9)?;
    let mut start = [0; 9];
    file.read_exact(&mut start)?;
    let [size @ .., b'{'] = start else {
        return Err(invalid("is not a safetensors file: it has no JSON header"));
    };
    let size = u64::from_le_bytes(size);
    check_limit("declares a header", size, HEADER_LIMIT)?;
    check_length(8 + size)?;
    let text = [&b"{"[..], &read_bytes(file, size.saturating_sub(1) as usize)?].concat();
    let header: Metadata =
        serde_json::from_slice(&text).map_err(|error| invalid(format!("has a damaged header: {error}")))?;

    match header.metadata().as_ref().and_then(|metadata| metadata.get(VERSION_KEY)) {
        None => {
            return Err(invalid(format!("is not a losskit checkpoint: its metadata has no {VERSION_KEY}")));
        }
        Some(version) if version != VERSION => {
            return Err(invalid(format!(
                "has format version {version:.20}, and this release reads {VERSION}"
            )));
        }
        Some(_) => {}
    }
    let data = header.data_len() as u64;
    check_limit("declares tensors", data, DATA_LIMIT)?;
    check_length(8 + size + data)?;
    match length - (8 + size + data) {
        0 => Ok(header),
        extra => Err(invalid(format!("is damaged: {extra} bytes follow its last tensor"))),
    }
}

fn read_bytes(file: &mut File, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len)?;
    bytes.resize(len, 0);
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

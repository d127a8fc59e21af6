//! A `State` as a safetensors file.

use super::at;
use super::destination::Destination;
use super::header::{HEADER_LIMIT, Header, check_limit, invalid, with_capacity, zeros};
use super::records::CRC32C;
use crate::model::{State, Values};
use crate::operand::Shape;
use core::cmp::Reverse;
use crc::{Digest, Table};
use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::string::ToString;
use std::vec::Vec;
use std::{format, vec};

const VERSION_KEY: &str = "losskit.checkpoint";
const VERSION: &str = "1";
const CHECKSUM: &str = "__checksum__";
const DATA_LIMIT: u64 = 4 << 30;
/// Tensors pass to and from the file in pieces of this many bytes, a multiple of every value's size.
const PIECE: usize = 1 << 18;

/// Writes `state` as a safetensors file, creating its directory if need be.
///
/// The file is replaced whole: after a kill or a full disk, `path` still holds the last one.
/// Writers of one file take turns. A symbolic link is followed, and the file keeps its permissions.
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
/// If the system refuses, the tensors exceed 4 GiB or their header 16 MiB, one is named
/// `__metadata__` or `__checksum__`, or one did not fit in memory when it was put.
pub fn write_checkpoint(path: impl AsRef<Path>, state: &State) -> io::Result<()> {
    let path = path.as_ref();
    encode(state, path).map_err(|error| at(path, &error))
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
/// If the system refuses, memory included; or, of kind `InvalidData`, if the file is truncated,
/// damaged, of another program or format version, or declares more than the limits.
pub fn read_checkpoint(path: impl AsRef<Path>) -> io::Result<State> {
    let path = path.as_ref();
    File::open(path).and_then(decode).map_err(|error| at(path, &error))
}

/// One tensor's share of the checksum, before its data. Shares are added, so their order does not matter.
fn start_digest(name: &str, info: &TensorInfo) -> Digest<'static, u32, Table<16>> {
    let mut digest = CRC32C.digest();
    digest.update(name.as_bytes());
    digest.update(info.dtype.to_string().as_bytes());
    info.shape.iter().for_each(|&size| digest.update(&(size as u64).to_le_bytes()));
    digest
}

/// The type of the values, and their size in bytes.
fn describe(values: &Values) -> (Dtype, usize) {
    match values {
        Values::F32(values) => (Dtype::F32, size_of_val(&values[..])),
        Values::F64(values) => (Dtype::F64, size_of_val(&values[..])),
        Values::U64(values) => (Dtype::U64, size_of_val(&values[..])),
        Values::Unallocated => unreachable!("the state has been checked"),
    }
}

type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> io::Result<()>;

fn write_values(values: &Values, buffer: &mut [u8], sink: Sink<'_>) -> io::Result<()> {
    fn each<T: Copy, const N: usize>(
        values: &[T],
        convert: impl Fn(T) -> [u8; N],
        buffer: &mut [u8],
        sink: Sink<'_>,
    ) -> io::Result<()> {
        values.chunks(PIECE / N).try_for_each(|piece| {
            buffer
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(piece)
                .for_each(|(bytes, &value)| *bytes = convert(value));
            sink(&buffer[..piece.len() * N])
        })
    }
    match values {
        Values::F32(values) => each(values, f32::to_le_bytes, buffer, sink),
        Values::F64(values) => each(values, f64::to_le_bytes, buffer, sink),
        Values::U64(values) => each(values, u64::to_le_bytes, buffer, sink),
        Values::Unallocated => unreachable!("the state has been checked"),
    }
}

fn encode(state: &State, path: &Path) -> io::Result<()> {
    state.check_allocated().map_err(|error| io::Error::new(io::ErrorKind::OutOfMemory, error))?;
    if let Some(name) = state.names().find(|&name| name == CHECKSUM || name == "__metadata__") {
        return Err(invalid(format!("the name {name} is reserved")));
    }
    let placeholder = (Shape::vector(1), Values::U64(vec![0]));
    let entries = state.entries.iter().map(|(name, entry)| (name.as_str(), entry));
    let mut entries: Vec<_> = entries.chain([(CHECKSUM, &placeholder)]).collect();
    // The widest types come first, so that every tensor is aligned for readers that map the file.
    entries.sort_by_key(|&(name, (_, values))| (Reverse(describe(values).0), name));

    let (mut tensors, mut end) = (Vec::new(), 0);
    for &(name, (shape, values)) in &entries {
        let (dtype, size) = describe(values);
        let info = TensorInfo { dtype, shape: shape.sizes().to_vec(), data_offsets: (end, end + size) };
        tensors.push((name.to_string(), info));
        end += size;
    }
    check_limit("would hold tensors", end as u64, DATA_LIMIT)?;
    let version = [(VERSION_KEY.to_string(), VERSION.to_string())].into_iter().collect();
    let header = Metadata::new(Some(version), tensors.clone()).map_err(invalid)?;
    let mut header = serde_json::to_vec(&header).map_err(invalid)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    check_limit("would have a header", header.len() as u64, HEADER_LIMIT)?;

    let (mut buffer, mut checksum) = (zeros(end.min(PIECE))?, 0);
    for ((name, (_, values)), (_, info)) in entries.iter().zip(&tensors).filter(|(own, _)| own.0 != CHECKSUM)
    {
        let mut digest = start_digest(name, info);
        write_values(values, &mut buffer, &mut |bytes| {
            digest.update(bytes);
            Ok(())
        })?;
        checksum += u64::from(digest.finalize());
    }
    let checksum = Values::U64(vec![checksum]);
    Destination::of(path)?.replace(|file| {
        file.write_all(&(header.len() as u64).to_le_bytes())?;
        file.write_all(&header)?;
        entries.iter().try_for_each(|&(name, (_, values))| {
            let values = if name == CHECKSUM { &checksum } else { values };
            write_values(values, &mut buffer, &mut |bytes| file.write_all(bytes))
        })
    })
}

/// Reads one tensor, and digests it on the way.
struct Reader<'a> {
    file: &'a mut File,
    buffer: &'a mut [u8],
    digest: Digest<'static, u32, Table<16>>,
}

impl Reader<'_> {
    fn values<T, const N: usize>(
        &mut self,
        size: usize,
        convert: impl Fn([u8; N]) -> T,
    ) -> io::Result<Vec<T>> {
        let mut values = with_capacity(size / N)?;
        for start in (0..size).step_by(PIECE) {
            let piece = &mut self.buffer[..PIECE.min(size - start)];
            self.file.read_exact(piece)?;
            self.digest.update(piece);
            values.extend(piece.as_chunks().0.iter().map(|&bytes| convert(bytes)));
        }
        Ok(values)
    }
}

fn decode(mut file: File) -> io::Result<State> {
    let header = read_header(&mut file)?;
    let (mut state, mut checksum, mut buffer) = (State::new(), 0, zeros(header.data_len().min(PIECE))?);
    for name in header.offset_keys() {
        let info = header.info(&name).ok_or_else(|| invalid(format!("{name}: is not in the header")))?;
        let shape = Shape::new(&info.shape).map_err(|error| invalid(format!("{name}: {error}")))?;
        let mut reader = Reader { file: &mut file, buffer: &mut buffer, digest: start_digest(&name, info) };
        let size = info.data_offsets.1 - info.data_offsets.0;
        let values = match info.dtype {
            Dtype::F32 => Values::F32(reader.values(size, f32::from_le_bytes)?),
            Dtype::F64 => Values::F64(reader.values(size, f64::from_le_bytes)?),
            Dtype::U64 => Values::U64(reader.values(size, u64::from_le_bytes)?),
            other => return Err(invalid(format!("{name}: holds {other}, expected F32, F64 or U64"))),
        };
        checksum += if name == CHECKSUM { 0 } else { reader.digest.finalize().into() };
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
    let header = Header::read(file)?;
    match header.tensors.metadata().as_ref().and_then(|metadata| metadata.get(VERSION_KEY)) {
        None => {
            let way = "Mlp::from_pytorch reads PyTorch's layers";
            return Err(invalid(format!(
                "is not a losskit checkpoint: its metadata has no {VERSION_KEY}; {way}"
            )));
        }
        Some(version) if version != VERSION => {
            return Err(invalid(format!(
                "has format version {version:.20}, and this release reads {VERSION}"
            )));
        }
        Some(_) => {}
    }
    check_limit("declares tensors", header.tensors.data_len() as u64, DATA_LIMIT)?;
    header.check_length()?;
    Ok(header.tensors)
}

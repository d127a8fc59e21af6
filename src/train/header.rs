//! The header of a safetensors file, ours or another program's, and refusing what it declares.

use core::fmt::Display;
use safetensors::tensor::Metadata;
use std::format;
use std::fs::File;
use std::io::{self, Read};
use std::string::ToString;
use std::vec::Vec;

pub(super) const HEADER_LIMIT: u64 = 16 << 20;

pub(super) struct Header {
    pub(super) tensors: Metadata,
    /// Where in the file the tensors' offsets count from.
    pub(super) data_start: u64,
    file_length: u64,
}

impl Header {
    /// Leaves the file at its first tensor.
    pub(super) fn read(file: &mut File) -> io::Result<Self> {
        let file_length = file.metadata()?.len();
        check_reaches(file_length, 9)?;
        let mut start = [0; 9];
        file.read_exact(&mut start)?;
        let [size @ .., b'{'] = start else {
            return Err(invalid("is not a safetensors file: it has no JSON header"));
        };
        let size = u64::from_le_bytes(size);
        check_limit("declares a header", size, HEADER_LIMIT)?;
        check_reaches(file_length, 8 + size)?;
        let mut text = zeros(size.max(1) as usize)?;
        text[0] = b'{';
        file.read_exact(&mut text[1..])?;
        let tensors = serde_json::from_slice(&text)
            .map_err(|error| invalid(format!("has a damaged header: {error}")))?;
        Ok(Self { tensors, data_start: 8 + size, file_length })
    }

    /// Refuses a file that its tensors do not fill exactly.
    pub(super) fn check_length(&self) -> io::Result<()> {
        let needed = self.data_start.saturating_add(self.tensors.data_len() as u64);
        check_reaches(self.file_length, needed)?;
        match self.file_length - needed {
            0 => Ok(()),
            extra => Err(invalid(format!("is damaged: {extra} bytes follow its last tensor"))),
        }
    }
}

fn check_reaches(length: u64, needed: u64) -> io::Result<()> {
    if length < needed {
        return Err(invalid(format!("is truncated: it has {length} bytes, and needs at least {needed}")));
    }
    Ok(())
}

pub(super) fn invalid(problem: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}

pub(super) fn check_limit(what: &str, bytes: u64, limit: u64) -> io::Result<()> {
    if bytes > limit {
        return Err(invalid(format!("{what} of {bytes} bytes, above the limit of {limit}")));
    }
    Ok(())
}

pub(super) fn with_capacity<T>(len: usize) -> io::Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| {
        let problem = format!("needs {} more bytes, which do not fit in memory", len * size_of::<T>());
        io::Error::new(io::ErrorKind::OutOfMemory, problem)
    })?;
    Ok(values)
}

pub(super) fn zeros(len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = with_capacity(len)?;
    bytes.resize(len, 0);
    Ok(bytes)
}

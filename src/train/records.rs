//! The two encodings under an event file: TFRecord frames, and the fields of protocol buffers.

use crc::{CRC_32_ISCSI, Crc, Table};
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::vec::Vec;

pub(super) static CRC32C: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISCSI);

// How a field's value is written.
pub(super) const VARINT: u8 = 0;
pub(super) const DOUBLE: u8 = 1;
pub(super) const BYTES: u8 = 2;
pub(super) const FLOAT: u8 = 5;

/// A longer record is another program's graph or video, and is passed over.
const RECORD_LIMIT: u64 = 16 << 20;

fn masked_crc(bytes: &[u8]) -> [u8; 4] {
    CRC32C.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

pub(super) fn frame(content: &[u8]) -> Vec<u8> {
    let length = (content.len() as u64).to_le_bytes();
    [&length[..], &masked_crc(&length), content, &masked_crc(content)].concat()
}

/// Visits the sound records of a file, until it ends or a length is damaged.
pub(super) fn read_each(path: &Path, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    let (mut file, mut content) = (BufReader::new(File::open(path)?), Vec::new());
    let (mut length, mut crc) = ([0; 8], [0; 4]);
    loop {
        file.read_exact(&mut length)?;
        file.read_exact(&mut crc)?;
        if crc != masked_crc(&length) {
            return Ok(());
        }
        let mut record = file.by_ref().take(u64::from_le_bytes(length));
        content.clear();
        if record.limit() > RECORD_LIMIT {
            io::copy(&mut record, &mut io::sink())?;
        }
        record.read_to_end(&mut content)?;
        file.read_exact(&mut crc)?;
        if crc == masked_crc(&content) {
            visit(&content);
        }
    }
}

pub(super) fn push_varint(message: &mut Vec<u8>, key: u8, mut value: u64) {
    message.push(key);
    while value >= 0x80 {
        message.push(value as u8 | 0x80);
        value >>= 7;
    }
    message.push(value as u8);
}

pub(super) fn push_bytes(message: &mut Vec<u8>, key: u8, bytes: &[u8]) {
    push_varint(message, key, bytes.len() as u64);
    message.extend_from_slice(bytes);
}

pub(super) enum Field<'a> {
    Integer(u64),
    Bytes(&'a [u8]),
}

impl<'a> Field<'a> {
    pub(super) fn integer(self) -> Option<u64> {
        if let Self::Integer(value) = self { Some(value) } else { None }
    }

    pub(super) fn bytes(self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

/// The fields of `message` that have this key, as far as it is well formed.
pub(super) fn fields(mut message: &[u8], key: u8) -> impl Iterator<Item = Field<'_>> {
    let all = core::iter::from_fn(move || {
        let own = take_varint(&mut message)?;
        let len = match own as u8 % 8 {
            VARINT => return Some((own, Field::Integer(take_varint(&mut message)?))),
            DOUBLE => 8,
            BYTES => take_varint(&mut message)?.try_into().ok()?,
            FLOAT => 4,
            _ => return None,
        };
        Some((own, Field::Bytes(message.split_off(..len)?)))
    });
    all.filter_map(move |(own, field)| (own == u64::from(key)).then_some(field))
}

fn take_varint(message: &mut &[u8]) -> Option<u64> {
    let len = 1 + message.iter().take(10).position(|&byte| byte < 0x80)?;
    Some(message.split_off(..len)?.iter().rev().fold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f)))
}

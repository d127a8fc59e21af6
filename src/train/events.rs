//! TensorBoard event files: TFRecords that hold `tensorflow.Event` protocol buffers.

use super::at;
use core::time::Duration;
use crc::{CRC_32_ISCSI, Crc, Table};
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::vec::Vec;
use std::{format, process};

pub(super) static CRC32C: Crc<u32, Table<16>> = Crc::<u32, Table<16>>::new(&CRC_32_ISCSI);

// A protocol buffer's key is its field number times 8, plus how the value is written.
const VARINT: u8 = 0;
const DOUBLE: u8 = 1;
const BYTES: u8 = 2;
const FLOAT: u8 = 5;
const EVENT_WALL_TIME: u8 = 8 + DOUBLE;
const EVENT_STEP: u8 = 2 * 8 + VARINT;
const EVENT_FILE_VERSION: u8 = 3 * 8 + BYTES;
const EVENT_SUMMARY: u8 = 5 * 8 + BYTES;
const EVENT_SESSION_LOG: u8 = 7 * 8 + BYTES;
const SESSION_STARTED: [u8; 2] = [8 + VARINT, 1];
const SUMMARY_VALUE: u8 = 8 + BYTES;
const VALUE_TAG: u8 = 8 + BYTES;
const VALUE_SIMPLE: u8 = 2 * 8 + FLOAT;

/// Writes scalars for `tensorboard --logdir`. Each call reaches the file at once.
///
/// ```
/// # let directory = std::env::temp_dir().join(format!("losskit-events-{}", std::process::id()));
/// let mut events = losskit::train::EventWriter::create(&directory, 1)?;
/// events.scalars(1, [("loss", 0.7), ("accuracy", 0.5)])?;
/// assert!(events.path().to_string_lossy().contains("events.out.tfevents."));
/// # drop(events);
/// # std::fs::remove_dir_all(directory)?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
#[doc(alias = "SummaryWriter", alias = "FileWriter")]
pub struct EventWriter {
    file: File,
    path: PathBuf,
    /// Where the last whole record ends.
    end: u64,
}

impl EventWriter {
    /// Starts a new file in `directory`, creating that if need be. TensorBoard hides what earlier
    /// files there hold from `first_step` on: the steps that a resumed run takes again.
    ///
    /// # Errors
    /// If the system refuses.
    pub fn create(directory: impl AsRef<Path>, first_step: u64) -> io::Result<Self> {
        let (directory, time) = (directory.as_ref(), now());
        fs::create_dir_all(directory).map_err(|error| at(directory, &error))?;
        // TensorBoard reads the files in the order of their names.
        let (seconds, nanoseconds, process) = (time.as_secs(), time.subsec_nanos(), process::id());
        let path = directory.join(format!("events.out.tfevents.{seconds:010}.{nanoseconds:09}.{process}"));
        let file = File::create_new(&path).map_err(|error| at(&path, &error))?;
        let mut writer = Self { file, path, end: 0 };
        writer.event(0, EVENT_FILE_VERSION, b"brain.Event:2")?;
        writer.event(first_step, EVENT_SESSION_LOG, &SESSION_STARTED)?;
        Ok(writer)
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Records values by name at one step. The format holds them in single precision.
    ///
    /// # Errors
    /// If `step` is above `i64::MAX`, or the system refuses. The file then ends with the last
    /// whole record.
    pub fn scalars<'a>(
        &mut self,
        step: u64,
        values: impl IntoIterator<Item = (&'a str, f64)>,
    ) -> io::Result<()> {
        let (mut summary, mut value) = (Vec::new(), Vec::new());
        for (name, number) in values {
            value.clear();
            push_bytes(&mut value, VALUE_TAG, name.as_bytes());
            value.push(VALUE_SIMPLE);
            value.extend((number as f32).to_le_bytes());
            push_bytes(&mut summary, SUMMARY_VALUE, &value);
        }
        self.event(step, EVENT_SUMMARY, &summary)
    }

    fn event(&mut self, step: u64, key: u8, content: &[u8]) -> io::Result<()> {
        if i64::try_from(step).is_err() {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("step: is {step}, expected less than 2^63"),
            ));
        }
        let mut event = Vec::from([EVENT_WALL_TIME]);
        event.extend(now().as_secs_f64().to_le_bytes());
        push_varint(&mut event, EVENT_STEP, step);
        push_bytes(&mut event, key, content);

        let length = (event.len() as u64).to_le_bytes();
        let record = [&length[..], &masked_crc(&length), &event, &masked_crc(&event)].concat();
        if let Err(error) = self.file.write_all(&record) {
            // Readers stop at half a record, and would miss all that follows it.
            _ = self.file.set_len(self.end).and_then(|()| self.file.seek(io::SeekFrom::Start(self.end)));
            return Err(at(&self.path, &error));
        }
        self.end += record.len() as u64;
        Ok(())
    }
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn masked_crc(bytes: &[u8]) -> [u8; 4] {
    CRC32C.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

fn push_varint(message: &mut Vec<u8>, key: u8, mut value: u64) {
    message.push(key);
    while value >= 0x80 {
        message.push(value as u8 | 0x80);
        value >>= 7;
    }
    message.push(value as u8);
}

fn push_bytes(message: &mut Vec<u8>, key: u8, bytes: &[u8]) {
    push_varint(message, key, bytes.len() as u64);
    message.extend_from_slice(bytes);
}

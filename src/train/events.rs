//! TensorBoard event files: TFRecords that hold `tensorflow.Event` protocol buffers.

use super::at;
use super::records::{self, BYTES, DOUBLE, FLOAT, Field, VARINT, fields, push_bytes, push_varint};
use core::time::Duration;
use std::collections::BTreeSet;
use std::format;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::vec::Vec;

const FILE_PREFIX: &str = "events.out.tfevents.";

// A protocol buffer's key is its field number times 8, plus how the value is written.
const EVENT_WALL_TIME: u8 = 8 + DOUBLE;
const EVENT_STEP: u8 = 2 * 8 + VARINT;
const EVENT_FILE_VERSION: u8 = 3 * 8 + BYTES;
const EVENT_SUMMARY: u8 = 5 * 8 + BYTES;
const EVENT_SESSION_LOG: u8 = 7 * 8 + BYTES;
const SESSION_STARTED: [u8; 2] = [8 + VARINT, 1];
const SUMMARY_VALUE: u8 = 8 + BYTES;
const VALUE_TAG: u8 = 8 + BYTES;
const VALUE_SIMPLE: u8 = 2 * 8 + FLOAT;
const VALUE_OBSOLETE_HISTOGRAM: u8 = 3 * 8 + BYTES;
const VALUE_METADATA: u8 = 9 * 8 + BYTES;
/// `plugin_data { plugin_name: "scalars" }` and `data_class: DATA_CLASS_SCALAR`.
const SCALAR_METADATA: &[u8] = b"\x0a\x09\x0a\x07scalars\x20\x01";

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
    /// files there hold from `first_step` on: the steps that a resumed run takes again. Those files
    /// are read for their tags, and stay as they are.
    ///
    /// # Errors
    /// If the system refuses.
    pub fn create(directory: impl AsRef<Path>, first_step: u64) -> io::Result<Self> {
        let directory = directory.as_ref();
        // This comes before the clock is read, which panics on the platform that has no files either.
        let repeated = fs::create_dir_all(directory).and_then(|()| tags_from(directory, first_step));
        let repeated = repeated.map_err(|error| at(directory, &error))?;
        let (file, path) = create_latest(directory)?;
        let mut writer = Self { file, path, end: 0 };
        writer.event(0, EVENT_FILE_VERSION, b"brain.Event:2")?;
        // TensorBoard has two loaders. The default one needs the blanks, and the other the start mark.
        if !repeated.is_empty() {
            writer.event(first_step, EVENT_SUMMARY, &blanks(&repeated))?;
        }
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

        let record = records::frame(&event);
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

/// TensorBoard reads the files in the order of their names, so each is named by its time.
fn create_latest(directory: &Path) -> io::Result<(File, PathBuf)> {
    let (time, mut rivals) = (now(), 0_u64);
    loop {
        let (seconds, nanoseconds) = (time.as_secs(), time.subsec_nanos());
        let path = directory.join(format!("{FILE_PREFIX}{seconds:010}.{nanoseconds:09}.{rivals:03}"));
        match File::create_new(&path) {
            Ok(file) => return Ok((file, path)),
            // A coarse clock gives two writers the same time.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => rivals += 1,
            Err(error) => return Err(at(&path, &error)),
        }
    }
}

/// The tags of the scalars that the directory's files hold at `first_step` or later.
fn tags_from(directory: &Path, first_step: u64) -> io::Result<BTreeSet<Vec<u8>>> {
    let mut tags = BTreeSet::new();
    // An empty path is the current directory to `join`, but not to `read_dir`.
    for entry in fs::read_dir(directory.join("."))? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(FILE_PREFIX) && entry.path().is_file() {
            // A killed run leaves half a record. TensorBoard too reads a file only as far as it can.
            _ = records::read_each(&entry.path(), |event| add_tags(event, first_step, &mut tags));
        }
    }
    Ok(tags)
}

fn add_tags(event: &[u8], first_step: u64, tags: &mut BTreeSet<Vec<u8>>) {
    let step = fields(event, EVENT_STEP).find_map(Field::integer).unwrap_or(0);
    if step < first_step {
        return;
    }
    let summaries = fields(event, EVENT_SUMMARY).filter_map(Field::bytes);
    for value in summaries.flat_map(|summary| fields(summary, SUMMARY_VALUE).filter_map(Field::bytes)) {
        if fields(value, VALUE_SIMPLE).next().is_some() {
            tags.extend(fields(value, VALUE_TAG).find_map(Field::bytes).map(<[u8]>::to_vec));
        }
    }
}

/// A summary that ends each tag's series without adding to it. The default loader drops a tag's
/// points from the step of any new value on, and then leaves out a value that holds no number.
fn blanks(tags: &BTreeSet<Vec<u8>>) -> Vec<u8> {
    let mut summary = Vec::new();
    for tag in tags {
        let mut value = Vec::new();
        push_bytes(&mut value, VALUE_TAG, tag);
        push_bytes(&mut value, VALUE_OBSOLETE_HISTOGRAM, &[]);
        // If the earlier files are deleted, this is the tag's first value, and decides its kind.
        push_bytes(&mut value, VALUE_METADATA, SCALAR_METADATA);
        push_bytes(&mut summary, SUMMARY_VALUE, &value);
    }
    summary
}

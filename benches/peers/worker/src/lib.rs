//! The Rust end of the line protocol that `worker.py` describes.

use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::time::Instant;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A workload whose inputs lie in a directory; the fields are those of `Job` in `workloads.py`.
pub struct Job {
    pub operation: String,
    pub format: String,
    pub gradient: bool,
    pub rows: usize,
    pub columns: usize,
    pub smoothing: f64,
    pub scale: f32,
    pub layout: String,
    pub pixels: usize,
    pub width: usize,
    directory: PathBuf,
}

impl Job {
    fn parse(fields: &[&str]) -> Result<Self> {
        let [operation, format, gradient, rows, columns, smoothing, scale, layout, pixels, width, directory] =
            fields
        else {
            return Err(format!("a job has 11 fields, found {fields:?}").into());
        };
        Ok(Self {
            operation: operation.to_string(),
            format: format.to_string(),
            gradient: *gradient == "True",
            rows: rows.parse()?,
            columns: columns.parse()?,
            smoothing: smoothing.parse()?,
            scale: scale.parse()?,
            layout: layout.to_string(),
            pixels: pixels.parse()?,
            width: width.parse()?,
            directory: directory.into(),
        })
    }

    pub fn elements(&self) -> usize {
        self.rows * self.columns * self.pixels
    }

    /// That of the logits. The classes are on axis 1.
    pub fn shape(&self) -> Vec<usize> {
        [self.rows, self.columns].into_iter().chain((self.pixels > 1).then_some(self.pixels)).collect()
    }

    /// A buffer that starts on a cache line, or one element after it if the job is unaligned.
    pub fn zeros<T: Copy + Default>(&self, len: usize) -> Buffer<T> {
        const CACHE_LINE: usize = 64;
        let mut storage = vec![T::default(); len + CACHE_LINE];
        let start = storage.as_ptr().align_offset(CACHE_LINE) + usize::from(self.layout == "unaligned");
        storage.truncate(start + len);
        Buffer { storage, start }
    }

    pub fn bytes(&self, input: &str) -> Result<Vec<u8>> {
        Ok(std::fs::read(self.directory.join(input))?)
    }

    /// An input, decoded by a function such as `f32::from_ne_bytes`.
    pub fn read<T: Copy + Default, const N: usize>(
        &self,
        input: &str,
        decode: impl Fn([u8; N]) -> T,
    ) -> Result<Buffer<T>> {
        let bytes = self.bytes(input)?;
        let mut values = self.zeros(bytes.len() / N);
        for (value, encoded) in values.iter_mut().zip(bytes.as_chunks().0) {
            *value = decode(*encoded);
        }
        Ok(values)
    }
}

/// A slice with a chosen alignment.
pub struct Buffer<T> {
    storage: Vec<T>,
    start: usize,
}

impl<T> Deref for Buffer<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.storage[self.start..]
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..]
    }
}

/// What one call computed: a loss or sum (else 0), and a gradient or probabilities (else nothing).
pub type Outcome = (f64, Vec<f64>);

pub fn widen<T: Copy + Into<f64>>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

enum Request<'a> {
    Check { file: &'a Path },
    Time { calls: u64 },
}

type Answer = Box<dyn FnMut(Request) -> Result<String>>;

/// One way of doing a job.
pub struct Entry {
    name: String,
    answer: Answer,
}

impl Entry {
    /// Only `call` is timed; `outcome` converts what it returned or left in `state` for the check.
    pub fn new<S: 'static, R>(
        name: &str,
        mut state: S,
        mut call: impl FnMut(&mut S) -> Result<R> + 'static,
        outcome: impl Fn(&mut S, R) -> Result<Outcome> + 'static,
    ) -> Self {
        let answer = move |request: Request| {
            let calls = match request {
                Request::Check { .. } => 1,
                Request::Time { calls } => calls,
            };
            let mut last = None;
            let start = Instant::now();
            for _ in 0..calls {
                // Freed first, so that the call can reuse the memory.
                drop(last.take());
                last = Some(black_box(call(black_box(&mut state))?));
            }
            let elapsed = start.elapsed();
            let (Request::Check { file }, Some(result)) = (request, last) else {
                return Ok(elapsed.as_nanos().to_string());
            };
            let (value, array) = outcome(&mut state, result)?;
            let mut file = BufWriter::with_capacity(1 << 20, std::fs::File::create(file)?);
            array.iter().try_for_each(|element| file.write_all(&element.to_ne_bytes()))?;
            file.flush()?;
            Ok(value.to_string())
        };
        Self { name: name.into(), answer: Box::new(answer) }
    }

    /// An entry for `softmax(logits, out)`, or a like function, into a reused buffer. Each call's input
    /// address depends on the last result, so the CPU cannot overlap calls and a short one shows its
    /// latency.
    pub fn probabilities(
        name: &str,
        job: &Job,
        mut softmax: impl FnMut(&[f32], &mut [f32]) -> Result<()> + 'static,
    ) -> Result<Self> {
        let logits = job.read("logits", f32::from_ne_bytes)?;
        let call = move |out: &mut Buffer<f32>| {
            let always_zero = out.last().map_or(0, |result| usize::from(result.is_nan()));
            softmax(&logits[always_zero..], out)
        };
        Ok(Self::new(name, job.zeros(job.elements()), call, |out, ()| Ok((0.0, widen(out)))))
    }

    /// [`Self::probabilities`] for a `softmax` of one row.
    pub fn softmax_by_row(
        name: &str,
        job: &Job,
        mut softmax: impl FnMut(&[f32], &mut [f32]) -> Result<()> + 'static,
    ) -> Result<Self> {
        let columns = job.columns;
        if job.rows == 1 {
            return Self::probabilities(name, job, softmax);
        }
        Self::probabilities(name, job, move |logits, out| {
            logits.chunks(columns).zip(out.chunks_mut(columns)).try_for_each(|(row, out)| softmax(row, out))
        })
    }
}

/// Answers requests until standard input closes. `enter` gives a job's entries, perhaps none.
pub fn serve(mut enter: impl FnMut(&Job) -> Result<Vec<Entry>>) -> Result<()> {
    let mut entries = Vec::new();
    for line in std::io::stdin().lines() {
        let line = line?;
        let reply = match line.split('\t').collect::<Vec<_>>()[..] {
            ["load", ref job @ ..] => {
                entries.clear();
                entries = enter(&Job::parse(job)?)?;
                entries.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>().join("\t")
            }
            ["check", index, file] => {
                (entries[index.parse::<usize>()?].answer)(Request::Check { file: file.as_ref() })?
            }
            ["time", index, calls] => {
                (entries[index.parse::<usize>()?].answer)(Request::Time { calls: calls.parse()? })?
            }
            _ => return Err(format!("unknown request {line:?}").into()),
        };
        println!("{reply}");
    }
    Ok(())
}

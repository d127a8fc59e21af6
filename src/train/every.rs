//! How often a file is written.

use crate::error::{Error, ErrorKind, Result};
use core::time::Duration;
use std::time::Instant;

/// How often a [`Loop`](super::Loop) writes a checkpoint or summaries. It also does after the last
/// step.
///
/// ```
/// use losskit::train::{Every, Loop};
/// let training = Loop::new(10_000)
///     .checkpoints("run/model.safetensors", Every::seconds(600))
///     .summaries("run", Every::steps(100));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Every(Period);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Period {
    Steps(u64),
    Time(Duration),
}

impl Every {
    /// After each step that is a multiple of `count`, which is 1 or more.
    pub const fn steps(count: u64) -> Self {
        Self(Period::Steps(count))
    }

    /// After the first step that ends this long after the last write.
    pub const fn seconds(count: u64) -> Self {
        Self(Period::Time(Duration::from_secs(count)))
    }

    pub(super) fn check(self, name: &'static str) -> Result<()> {
        match self.0 {
            Period::Steps(0) => {
                Err(Error::integer(ErrorKind::InvalidOption, name, 0, "a period of 1 step or more"))
            }
            _ => Ok(()),
        }
    }

    /// Starts the first period. Only a period of time reads the clock, which not every platform has.
    pub(super) fn start(self) -> Timer {
        match self.0 {
            Period::Steps(count) => Timer::Steps(count),
            Period::Time(period) => Timer::Time(period, Instant::now()),
        }
    }
}

/// A period under way.
pub(super) enum Timer {
    Steps(u64),
    Time(Duration, Instant),
}

impl Timer {
    pub(super) fn is_due(&self, step: u64) -> bool {
        match self {
            Self::Steps(count) => step.is_multiple_of(*count),
            Self::Time(period, start) => start.elapsed() >= *period,
        }
    }

    pub(super) fn restart(&mut self) {
        if let Self::Time(_, start) = self {
            *start = Instant::now();
        }
    }
}

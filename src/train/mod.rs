//! The training loop, with its checkpoints and TensorBoard summaries.
//!
//! [`Loop`] trains a GAN, or any [`Network`](crate::model::Network) under a head or a loss. The
//! files can also be written and read without it. [The manual](crate::manual::training) shows both.

mod checkpoint;
mod destination;
mod events;
mod every;
mod header;
mod lock;
mod progress;
mod records;
mod run;
mod task;
mod weights;

pub use checkpoint::{read_checkpoint, write_checkpoint};
pub use events::EventWriter;
pub use every::Every;
pub use progress::Progress;
pub use run::Loop;
pub use task::Examples;

use std::path::Path;
use std::{format, io};

type Result<T> = core::result::Result<T, crate::model::BoxError>;

/// The same kind of error, saying which file it is about.
fn at(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

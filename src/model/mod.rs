//! Layers, optimizers and networks.
//!
//! [`Dense`] and [`Optimizer`] work on the caller's memory, so firmware can fine-tune a last layer.
//! With `std`, `Network` is what GAN training asks of a model; with `train`, `Mlp` is one.

mod clip;
mod dense;
#[cfg(feature = "std")]
pub(crate) mod memory;
#[cfg(feature = "train")]
mod mlp;
mod moments;
#[cfg(feature = "std")]
mod network;
mod optimizer;
#[cfg(feature = "std")]
mod random;
mod rule;
mod squares;
#[cfg(feature = "std")]
mod state;
mod survey;

pub use clip::clip_by_global_norm;
pub use dense::Dense;
#[cfg(feature = "train")]
pub use mlp::{Activation, Mlp, MlpBuilder};
#[cfg(feature = "std")]
pub use network::{Backward, BoxError, Network};
pub use optimizer::Optimizer;
#[cfg(feature = "std")]
pub use random::Random;
#[cfg(feature = "std")]
pub use state::State;

#[cfg(feature = "train")]
pub(crate) use state::Values;

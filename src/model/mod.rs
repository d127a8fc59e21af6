//! Layers, optimizers and networks.
//!
//! [`Dense`], [`Linear`] and [`Optimizer`] work on the caller's memory, so firmware can fine-tune a last layer.
//! [`Learner`] and [`IntegerLearner`] do that in one call for each example, from and to int8.
//! With `std`, `Network` is what GAN training asks of a model; with `train`, `Mlp` is one.

mod bits;
mod clip;
mod dense;
#[cfg(feature = "std")]
mod gradient_check;
mod learner;
mod linear;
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
#[cfg(feature = "std")]
pub use gradient_check::GradientCheck;
pub use learner::{IntegerLearner, Learner};
pub use linear::Linear;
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

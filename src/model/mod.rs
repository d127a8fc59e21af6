//! Layers, optimizers and networks.

#[cfg(feature = "std")]
mod network;
#[cfg(feature = "std")]
mod random;
#[cfg(feature = "std")]
mod state;

#[cfg(feature = "std")]
pub use network::{Backward, BoxError, Network};
#[cfg(feature = "std")]
pub use random::Random;
#[cfg(feature = "std")]
pub use state::State;

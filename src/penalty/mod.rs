//! Terms that are added to a loss: regularizers, and the penalties of adversarial training.

mod combine;
mod cycle;
mod gaussian;
mod gradient;
mod information;
mod interpolate;
mod norm;
mod regularizer;

pub use combine::{Balance, combine_adversarial_loss};
pub use cycle::{Reconstruction, cycle_consistency_loss};
pub use gaussian::GaussianNll;
pub use gradient::GradientPenalty;
pub use information::{Code, mutual_information_penalty};
pub use interpolate::interpolate;
pub use norm::global_norm;
pub use regularizer::L1L2;

//! Terms that are added to a loss: regularizers, and the penalties of adversarial training.

mod combine;
mod gaussian;
mod gradient;
mod interpolate;
mod norm;
mod regularizer;

pub use combine::{Balance, combine_adversarial_loss};
pub use gaussian::GaussianNll;
pub use gradient::GradientPenalty;
pub use interpolate::interpolate;
pub use norm::global_norm;
pub use regularizer::L1L2;

//! GAN training over any [`Network`](crate::model::Network): TF-GAN's models, losses and schedules.
//!
//! A [`Gan`] is two networks and the terms that each minimises. ACGAN and InfoGAN are [`Auxiliary`]
//! terms on it, and a [`CycleGan`] is two of them with a reconstruction loss. Both are a [`Game`],
//! and a [`Trainer`] decides whose turn it is.
//!
//! [The manual](crate::manual::gan) shows each model and how to plug in a network of your own.

mod auxiliary;
mod batch;
mod cycle;
mod game;
mod objective;
mod pair;
mod pool;
mod term_sum;
mod trainer;

pub use auxiliary::{Auxiliary, Code};
pub use batch::{Batch, Source, from_fn};
pub use cycle::CycleGan;
pub use game::{Game, Side};
pub use pair::Gan;
pub use pool::Pool;
pub use trainer::{NonFinite, Schedule, Trainer};

pub(crate) use batch::Loans;

type Result<T> = core::result::Result<T, crate::model::BoxError>;

//! Reductions and softmax over any axes, broadcasting and a matrix product, each with its backward pass.
//!
//! Results are flat and row-major, so a reduction is the same with and without TensorFlow's
//! `keepdims`. A backward function takes its forward function's input, not its output.

mod axes;
mod broadcast;
mod fibres;
mod projection;
mod repeats;
mod softmax;
mod sum;

pub use axes::Axes;
pub use broadcast::{broadcast, unbroadcast};
pub use projection::Projection;
pub use softmax::{
    log_softmax, log_softmax_backward, log_sum_exp, log_sum_exp_backward, softmax, softmax_backward,
};
pub use sum::{mean, mean_backward, sum, sum_backward};

pub(crate) use axes::Reduce;
pub(crate) use broadcast::align;

//! A classifier's last layer that learns from one example at a time, in floats or in integers.

mod float;
mod int8_layer;
mod integer;
mod layer;
mod scale;

pub use float::Learner;
pub use integer::IntegerLearner;

//! Weights, validation, reduction and gradients, written once for every loss.
//!
//! A [`Call`] is validated once, into a [`Plan`]. A loss adds its formula, as [`Terms`]. [`drive`] then
//! surveys the weights and labels, which gives the divisor and finds every error before anything is
//! written, and evaluates.

mod call;
mod domain;
mod elements_one_by_one;
mod elementwise;
mod job;
mod matrix;
mod plan;
mod reducer;
mod rows;
mod run;
mod split;
mod weight_grad;

pub(crate) use call::Call;
pub(crate) use domain::Domain;
pub(crate) use job::Terms;
pub(crate) use plan::{
    Plan, Takes, Targets, check_class_ids, check_empty_rows, misshapen_dense, misshapen_ids, planned,
};
pub(crate) use reducer::Reducer;
pub(crate) use rows::{weigh_block, weigh_classes, weigh_one, weigh_rows};
pub(crate) use run::drive;
pub(crate) use weight_grad::WeightGrad;

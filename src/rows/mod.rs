//! The row engine: runs a formula over the rows of a tensor, however those are stored.
//!
//! A [`RowFormula`] is mathematics alone: a few passes over the classes of a [`Row`]. The engine owns
//! addressing, widening, the store, and the choice between these layouts:
//!
//! | layout | the lanes of a vector hold | for |
//! |---|---|---|
//! | `by_lane` | one class of neighbouring rows | many short rows, and rows that are interleaved |
//! | `by_row` | neighbouring classes | other long rows, which `streams` lends it, and the flat kernels |
//! | `pipeline` | neighbouring classes | long rows of the softmax and its loss over class ids |
//! | `one_step` | all classes of a row | a few very short rows |
//! | `scalar` | one class | every row, on a CPU without vectors |
//!
//! The choice depends on the shape alone, and no layout lets the storage or the outputs change its
//! arithmetic. So equal rows give equal bits.

/// `inlined!(row.sums(|class| ..))` is that call with its closure forced inline, as all code that
/// touches a vector must be.
macro_rules! inlined {
    ($row:ident.$pass:ident(|$class:pat_param| $body:expr $(,)?)) => {
        $row.$pass(
            #[inline(always)]
            |$class| $body,
        )
    };
}
pub(crate) use inlined;

mod batch;
#[cfg(simd)]
mod blocks;
#[cfg(simd)]
mod by_lane;
#[cfg(simd)]
mod by_row;
mod engine;
mod formula;
#[cfg(simd)]
mod one_step;
#[cfg(simd)]
mod page;
#[cfg(simd)]
mod pipeline;
mod scalar;
mod slices;
mod staged;
mod staged_one;
#[cfg(simd)]
mod streams;
#[cfg(simd)]
mod tiles;

pub(crate) use batch::{Batch, Work};
pub(crate) use engine::{run, run_one, runs_one_by_one};
pub(crate) use formula::{Class, Inputs, Row, RowFormula, Scaling};
pub(crate) use scalar::run_row;
pub(crate) use slices::Slices;
pub(crate) use staged::{LONGEST_STAGED, each_staged};
pub(crate) use staged_one::stage_one;
#[cfg(simd)]
pub(crate) use {
    by_lane::run as run_by_lane,
    engine::{run_into, runs_by_lane},
    formula::{Statistics, Summed},
};

//! The C interface of losskit. `docs/c.md` is its manual.
//!
//! # Safety
//! Every function has one contract: a pointer that is not null, is aligned and spans no more than
//! the address space must be valid for the length given with it, and no other thread may write
//! that memory, or read an output, during the call. All else is checked, in `memory`.

#![no_std]
#![expect(clippy::missing_safety_doc, reason = "all functions share the contract above")]

#[cfg(any(feature = "std", test))]
extern crate std;

// The layers, lowest first.

/// cbindgen:ignore
#[cfg(all(feature = "panic-handler", not(feature = "std"), not(test)))]
mod panic;
mod status;

mod memory;

mod lent;
mod message;
mod tensor;

mod integer_table;

mod batch;
mod integer_job;
mod kernel;
mod rows;
mod strided;

mod integer;
mod layout;
mod loss_options;

mod ctc;
mod flat;
mod head;
mod joint;
mod learner;
mod loss;
mod metric;
mod model;
mod quality;
mod saved;
mod torch_losses;

mod language;

pub use {
    batch::*,
    ctc::*,
    flat::*,
    head::*,
    integer::*,
    integer_table::{ExpTable, SigmoidTable, losskit_exp_table_init, losskit_sigmoid_table_init},
    joint::*,
    kernel::*,
    language::*,
    layout::*,
    learner::*,
    loss::*,
    loss_options::*,
    memory::StateCell,
    message::*,
    metric::*,
    model::*,
    quality::*,
    rows::*,
    saved::*,
    status::*,
    tensor::*,
    torch_losses::*,
};

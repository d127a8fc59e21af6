//! Kernels and losses in both precisions, against the `f64` reference on every backend.
#![no_main]

mod call;
mod integer;
mod kernels;
mod kind;
mod pairs;
mod shared;

#[path = "../../../tests/losses/problem.rs"]
#[expect(dead_code, reason = "the tests use more of it")]
mod problem;
#[path = "../../../tests/support/quantized.rs"]
mod quantized;
#[path = "../../../tests/support/subjects.rs"]
#[expect(dead_code, reason = "the tests use more of it")]
mod subjects;
#[path = "../../../tests/losses/table.rs"]
mod table;

use losskit_fuzz::allocations;

mod support {
    pub(crate) use losskit_fuzz::{numbers::*, reference};
}

use arbitrary::Arbitrary;

#[derive(Arbitrary, Debug)]
struct Input {
    double: bool,
    case: Case,
}

#[derive(Arbitrary, Debug)]
enum Case {
    Loss(Box<call::Case>),
    Kernel(kernels::Case),
    Pairs(pairs::Case),
    Shared(Box<shared::Case>),
    Integer(integer::Case),
}

libfuzzer_sys::fuzz_target!(|input: Input| match (input.case, input.double) {
    (Case::Loss(case), false) => case.check::<f32>(),
    (Case::Loss(case), true) => case.check::<f64>(),
    (Case::Kernel(case), false) => case.check::<f32>(),
    (Case::Kernel(case), true) => case.check::<f64>(),
    (Case::Shared(case), _) => case.check(),
    (Case::Integer(case), _) => case.check(),
    (Case::Pairs(case), false) => case.check::<f32>(),
    (Case::Pairs(case), true) => case.check::<f64>(),
});

fn on_every_backend(mut check: impl FnMut()) {
    losskit::Backend::available().for_each(|backend| backend.run(&mut check).unwrap());
}

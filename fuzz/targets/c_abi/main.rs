//! The C functions of losses, heads, kernels and layers, on exact-size heap buffers so that ASan sees any stray access, and with the
//! mistakes that the interface promises to refuse.
#![no_main]

mod arena;
mod ctc;
mod head;
mod kernel;
mod language;
mod layout;
mod loss;
mod model;
mod operands;
mod outputs;
mod quality;
mod several;

use arbitrary::Arbitrary;
use arena::{Arena, Mistake};
use losskit_fuzz::input::AnyBackend;

#[derive(Arbitrary, Debug)]
struct Input {
    backend: AnyBackend,
    mistakes: [Option<(u8, Mistake)>; 2],
    call: Call,
}

#[derive(Arbitrary, Debug)]
enum Call {
    Loss(loss::Case),
    Head(head::Case),
    Layout(layout::Case),
    Flat(kernel::Flat),
    Rows(kernel::Rows),
    Dense(model::Dense),
    Update(model::Update),
    Several(several::Case),
    Ctc(ctc::Case),
    Language(language::Case),
    Quality(quality::Case),
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let arena = &Arena::new(input.mistakes.into_iter().flatten().collect());
    input.backend.run(|| match &input.call {
        Call::Loss(case) => case.check(arena),
        Call::Head(case) => case.check(arena),
        Call::Layout(case) => case.check(arena),
        Call::Flat(case) => case.check(arena),
        Call::Rows(case) => case.check(arena),
        Call::Dense(case) => case.check(arena),
        Call::Update(case) => case.check(arena),
        Call::Several(case) => case.check(arena),
        Call::Ctc(case) => case.check(arena),
        Call::Language(case) => case.check(arena),
        Call::Quality(case) => case.check(arena),
    });
});

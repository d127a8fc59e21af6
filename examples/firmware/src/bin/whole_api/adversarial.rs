//! `losskit::adversarial`.

use crate::T;
use crate::meter::{Meter, build, call, each};
use crate::operands::{IDS, LEN, PER_ROW, every_logits};
use core::hint::black_box;
use losskit::adversarial::*;
use losskit::{Grad, Labels, Loss, Outputs, Reduction, Result, Weights, loss::SquaredError};

pub fn call_all(meter: &mut Meter) -> Result<()> {
    macro_rules! loss {
        ($name:ident $(.$option:ident($value:expr))*) => {{
            each!(meter, $name<T>: default(), reduction($name::new(), Reduction::Sum));
            let loss = build!(meter, $name<T>: new()$(.$option($value))*);
            every_method(meter, stringify!($name), &loss)?;
        }};
    }
    loss!(Hinge.real_hinge(0.5).generated_hinge(0.5));
    loss!(LeastSquares.real_label(0.9).fake_label(0.1));
    loss!(Minimax.label_smoothing(0.2).generator_label_smoothing(0.1));
    loss!(Modified.label_smoothing(0.2).generator_label_smoothing(0.1));
    loss!(Relativistic);
    loss!(Wasserstein);
    let acgan =
        build!(meter, Acgan<T>: new(Labels::classes(&IDS)).label_smoothing(0.1).reduction(Reduction::Sum));
    every_method(meter, "Acgan", &acgan)?;

    let [logits, ..] = every_logits()?;
    let (loss, labels) = (SquaredError::new(), Labels::constant(1.0));
    let side = || (Scores::new(logits), &loss as &dyn Loss<T>, labels);
    call!(meter, ReducedPair::compute(side(), side()));
    let out = &mut [0.0 as T; LEN][..];
    each!(meter, Scores<T>:
        new(logits),
        weights(Scores::new(logits), Weights::ONE),
        grad(Scores::new(logits), Grad::overwrite(out)),
        outputs(Scores::new(logits), Outputs::new()),
        into_parts(Scores::new(logits))
    );
    call!(meter, Scores::compute(Scores::new(logits), &loss as &dyn Loss<T>, labels));
    let reduced = black_box(Scores::new(logits)).compute(&loss, labels)?;
    let pair = ReducedPair::new(reduced, reduced);
    call!(meter, Ok ReducedPair::new(reduced, reduced));
    call!(meter, Ok ReducedPair::generated_only(reduced));
    call!(meter, Ok ReducedPair::value(&pair));
    call!(meter, Ok ReducedPair::real(&pair));
    call!(meter, Ok ReducedPair::generated(&pair));
    call!(meter, ReducedPair::merge(pair, pair));
    Ok(())
}

#[inline(never)]
fn every_method<A: Adversarial<T>>(meter: &mut Meter, name: &'static str, loss: &A) -> Result<()> {
    let [mut first, mut second] = [[0.0 as T; LEN]; 2];
    call!(meter, Ok A::generator_reads_real(loss));
    for logits in every_logits()? {
        let scores = || Scores::new(logits).weights(Weights::per_example(&PER_ROW));
        let real = scores().grad(Grad::overwrite(&mut first));
        let generated = scores().outputs(Outputs::new().grad(Grad::overwrite(&mut second)));
        call!(meter, name => A::discriminator(loss, real, generated));
        let real = loss.generator_reads_real().then(scores);
        call!(meter, name => A::generator(loss, real, scores().grad(Grad::overwrite(&mut first))));
    }
    Ok(())
}

//! `losskit::adversarial`.

use crate::T;
use crate::meter::{Meter, call};
use crate::operands::{IDS, LEN, PER_ROW, every_logits};
use core::hint::black_box;
use losskit::adversarial::*;
use losskit::{Grad, Labels, Loss, Outputs, Result, Weights, loss::SquaredError};

pub fn call_all(meter: &mut Meter) -> Result<()> {
    let losses: &[(_, &dyn Adversarial<T>)] = &[
        ("Acgan", &Acgan::new(Labels::classes(&IDS)).label_smoothing(0.1)),
        ("adversarial::Hinge", &Hinge::new().real_hinge(0.5).generated_hinge(0.5)),
        ("LeastSquares", &LeastSquares::new().real_label(0.9).fake_label(0.1)),
        ("Minimax", &Minimax::new().generator_label_smoothing(0.1)),
        ("Modified", &Modified::new()),
        ("Relativistic", &Relativistic::new()),
        ("Wasserstein", &Wasserstein::new()),
    ];
    let [mut first, mut second] = [[0.0 as T; LEN]; 2];
    for &(name, loss) in black_box(losses) {
        for logits in every_logits()? {
            let scores = || Scores::new(logits).weights(Weights::per_example(&PER_ROW));
            let real = scores().grad(Grad::overwrite(&mut first));
            let generated = scores().outputs(Outputs::new().grad(Grad::overwrite(&mut second)));
            call!(meter, name => Adversarial::discriminator(loss, real, generated));
            let real = loss.generator_reads_real().then(scores);
            call!(meter, name => Adversarial::generator(loss, real, scores().grad(Grad::overwrite(&mut first))));
        }
    }

    let [logits, ..] = every_logits()?;
    let (loss, labels) = (SquaredError::new(), Labels::constant(1.0));
    let side = || (Scores::new(logits), &loss as &dyn Loss<T>, labels);
    call!(meter, ReducedPair::compute(side(), side()));
    call!(meter, Ok Scores::into_parts(Scores::new(logits)));
    let reduced = black_box(Scores::new(logits)).compute(&loss, labels)?;
    let pair = ReducedPair::new(reduced, reduced);
    call!(meter, Ok ReducedPair::generated_only(reduced));
    call!(meter, Ok ReducedPair::value(&pair));
    call!(meter, Ok ReducedPair::real(&pair));
    call!(meter, Ok ReducedPair::generated(&pair));
    call!(meter, ReducedPair::merge(pair, pair));
    Ok(())
}

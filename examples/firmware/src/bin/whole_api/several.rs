//! The losses that have several inputs, or need more memory than the others.

use crate::meter::{Meter, build, call, each};
use crate::operands::{
    CLASSES, IDS, LEN, PER_CLASS, PER_ROW, ROWS, VALUES, channels_first, every_logits, matrix,
};
use crate::{T, losses};
use losskit::loss::*;
use losskit::tensor::Projection;
use losskit::{Grad, Labels, Logits, Reduction, Result, View, Weights};

const SUM: Reduction<T> = Reduction::Sum;

pub fn call_all(meter: &mut Meter) -> Result<()> {
    macro_rules! joint {
        ($name:ident $(.$option:ident($value:expr))*, $labels:expr) => {{
            each!(meter, $name<T>: default(), reduction($name::new(), SUM));
            let loss = build!(meter, $name<T>: new()$(.$option($value))*);
            every_method(meter, stringify!($name), &loss, $labels)?;
        }};
    }
    let ones = Labels::constant(1.0);
    joint!(CosineEmbedding.margin(0.5).axis(1), ones);
    joint!(GaussianVarianceNll.epsilon(0.1).full(true), ones);
    joint!(MarginRanking.margin(0.5), ones);
    joint!(TripletMargin.margin(0.5).swap(true).axis(1), Labels::NONE);
    extended_entropy(meter)?;
    dice(meter)?;
    ctc(meter)?;
    contrast(meter)?;
    linear(meter)
}

#[inline(never)]
fn every_method<const N: usize, L: JointLoss<T, N>>(
    meter: &mut Meter,
    name: &'static str,
    loss: &L,
    labels: Labels<'_, T>,
) -> Result<()> {
    let (weights, mut grads) = (Weights::per_example(&PER_ROW), [[0.0 as T; LEN]; N]);
    for first in every_logits()? {
        let mut inputs = [Logits::from(matrix(&VALUES)?); N];
        inputs[0] = first;
        call!(meter, name => L::forward(loss, inputs, labels, weights));
        call!(meter, name => L::forward_backward(loss, inputs, labels, weights, grads.each_mut().map(|grad| Grad::overwrite(grad))));
        let mut of_weights = [0.0; ROWS];
        let outputs = Outputs::new().weight_grad(Grad::overwrite(&mut of_weights));
        call!(meter, name => L::compute(loss, inputs, labels, weights, outputs, [const { None }; N]));
    }
    Ok(())
}

#[inline(never)]
fn extended_entropy(meter: &mut Meter) -> Result<()> {
    let loss =
        build!(meter, SoftmaxCrossEntropy<T>: new().soft_cap(2.0).z_loss(0.1).term_weights(&PER_CLASS));
    for logits in every_logits()? {
        losses::every_method(meter, "with a soft cap", &loss, logits, Labels::classes(&IDS))?;
    }
    Ok(())
}

#[inline(never)]
fn dice(meter: &mut Meter) -> Result<()> {
    each!(meter, Dice<T>: default(), reduction(Dice::new(), SUM), probabilities(Dice::new(), true));
    let loss = build!(meter, Dice<T>: new().tversky(0.25, 0.75).smoothing(1.0).ignore_label(255));
    for logits in every_logits()? {
        losses::every_method(meter, "Dice", &loss, logits, Labels::classes(matrix(&[1_u8; LEN])?))?;
    }
    let (logits, ids, _) = channels_first()?;
    let loss = build!(meter, Dice<T>: new().softmax(true).per_batch(false).axis(1));
    losses::every_method(meter, "Dice", &loss, logits, ids)
}

#[inline(never)]
fn ctc(meter: &mut Meter) -> Result<()> {
    each!(meter, Ctc<T>: default(), reduction(Ctc::new(), SUM), scratch_len(1, 2, 3, 4), log_probabilities(Ctc::new(), true));
    let loss = build!(meter, Ctc<T>: new().blank(0).zero_infinity(true).time_major(false).per_label(true));
    let (mut grad, mut scratch) = ([0.0 as T; LEN], [0.0 as T; Ctc::<T>::scratch_len(2, 3, CLASSES, 1)]);
    // The second is so sure of its target that the loss is small.
    for values in [VALUES, core::array::from_fn(|index| if index % CLASSES == 1 { 9.0 } else { 0.0 })] {
        let (logits, lengths) = (View::new(&values, &[2, 3, CLASSES])?, [&[3_u8, 2][..], &[1, 1]]);
        let outputs = Outputs::new().grad(Grad::overwrite(&mut grad));
        call!(
            meter,
            Ctc::compute(
                &loss,
                logits,
                Labels::classes(&[1_u8, 2]),
                lengths,
                Weights::ONE,
                outputs,
                &mut scratch[..]
            )
        );
        call!(meter, Ctc::decode(&loss, logits, lengths[0], &mut [0; ROWS][..], &mut [0; 2][..]));
    }
    Ok(())
}

#[inline(never)]
fn contrast(meter: &mut Meter) -> Result<()> {
    each!(meter, InfoNce<T>: default(), reduction(InfoNce::new(), SUM), scratch_len(1, 2));
    let (loss, ids) =
        (build!(meter, InfoNce<T>: new().temperature(0.5).normalize(true)), Labels::classes(&IDS));
    let (mut grad, mut scratch) = ([0.0 as T; LEN], [0.0 as T; InfoNce::<T>::scratch_len(ROWS, CLASSES)]);
    for queries in every_logits()? {
        let outputs = Outputs::new().grad(Grad::overwrite(&mut grad));
        call!(meter, InfoNce::compute(&loss, queries, None, ids, Weights::ONE, outputs, &mut scratch[..]));
    }
    Ok(())
}

#[inline(never)]
fn linear(meter: &mut Meter) -> Result<()> {
    type Layer<'a> = Projection<'a, T>;
    let matrix = View::new(&VALUES[..9], &[CLASSES, CLASSES])?;
    let layer = Layer::linear(matrix)?.bias(&PER_CLASS)?;
    let [mut grad, mut of_layer, mut scratch] = [[0.0 as T; LEN]; 3];
    call!(meter, Layer::linear(matrix));
    call!(meter, Layer::dense(matrix));
    call!(meter, Layer::bias(layer, &PER_CLASS[..]));
    each!(meter, Layer: inputs(&layer), outputs(&layer));
    call!(meter, Layer::forward(&layer, &VALUES[..], &mut grad[..]));
    call!(meter, Layer::backward_input(&layer, &VALUES[..], Grad::overwrite(&mut grad)));

    let (entropy, ids) = (SoftmaxCrossEntropy::new().soft_cap(2.0), Labels::classes(&IDS));
    let loss = build!(meter, LinearCrossEntropy<T>: new(layer, entropy));
    each!(meter, LinearCrossEntropy<T>: scratch_len(&loss, ROWS), forward_scratch_len(&loss, ROWS));
    for features in every_logits()? {
        let (outputs, grads) = (
            Outputs::new().grad(Grad::overwrite(&mut grad)),
            [Some(Grad::overwrite(&mut of_layer[..9])), None],
        );
        call!(
            meter,
            LinearCrossEntropy::compute(&loss, features, ids, Weights::ONE, outputs, grads, &mut scratch[..])
        );
    }
    Ok(())
}

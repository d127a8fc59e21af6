//! `losskit::loss` and `losskit::penalty`.

use crate::T;
use crate::meter::{Meter, call};
use crate::operands::{HUGE, IDS, LEN, PER_CLASS, PER_ROW, ROWS, VALUES, every_logits, matrix};
use core::hint::black_box;
use losskit::density::{Categorical, Normal};
use losskit::loss::*;
use losskit::penalty::*;
use losskit::{Grad, Labels, Logits, Reduction, Result, Weights};

pub fn call_all(meter: &mut Meter) -> Result<()> {
    let (dense, ids, none) = (Labels::dense(matrix(&VALUES)?), Labels::classes(&IDS), Labels::NONE);
    let bits = Labels::classes(matrix(&[1_u8; LEN])?);
    let sigmoid = SigmoidCrossEntropy::new().positive_weight(2.0).positive_weights(&PER_CLASS);
    let softmax = SoftmaxCrossEntropy::new().label_smoothing(0.1).class_weights(&PER_CLASS);
    let losses: &[(_, &dyn Loss<T>, _)] = &[
        ("AbsoluteDifference", &AbsoluteDifference::new(), &dense),
        ("CosineDistance", &CosineDistance::new(), &dense),
        ("CosineDistance across", &CosineDistance::new().axis(0), &dense),
        ("GaussianNll", &GaussianNll::new().scale(2.0), &dense),
        ("GradientPenalty", &GradientPenalty::new().epsilon(0.1).target(2.0).one_sided(true), &none),
        ("Hinge", &Hinge::new(), &bits),
        ("Huber", &Huber::new().delta(0.5), &dense),
        ("KlDivergence", &KlDivergence::new().temperature(2.0), &dense),
        ("L1L2", &L1L2::new().l1(0.1).l2(0.1), &none),
        ("LogLoss", &LogLoss::new().epsilon(0.1), &dense),
        ("LogPoisson", &LogPoisson::new().full(true), &dense),
        ("MultiClassHinge", &MultiClassHinge::new(), &ids),
        ("PairwiseSquaredError", &PairwiseSquaredError::new(), &dense),
        ("Precomputed", &Precomputed::new().reduction(Reduction::MeanByWeight), &none),
        ("SigmoidCrossEntropy", &sigmoid, &bits),
        ("SigmoidFocal", &SigmoidFocal::new().alpha(0.25).gamma(1.5), &dense),
        ("SoftmaxCrossEntropy", &softmax, &dense),
        ("SoftmaxCrossEntropy", &softmax.ignore_label(2), &ids),
        ("SquaredError", &SquaredError::new(), &dense),
    ];
    for &(name, loss, &labels) in losses {
        for logits in every_logits()? {
            every_output(meter, name, black_box(loss), logits, labels)?;
        }
    }
    let per_row = PerRow::new(|_: &[T], _: &[T], _| black_box(1.0));
    every_output(meter, "PerRow", black_box(&per_row), matrix(&VALUES)?.into(), dense)?;

    let (logits, out) = (matrix(&VALUES)?, &mut [0.0 as T; LEN][..]);
    let (loss, weights) = (SquaredError::new(), Weights::ONE);
    call!(meter, Loss::forward(&loss, logits, dense, weights));
    call!(meter, Loss::unreduced(&loss, logits, dense, weights, &mut *out));
    call!(meter, Loss::forward_backward(&softmax, logits, ids, weights, Grad::overwrite(out)));

    let reduced = loss.forward(logits, dense, weights)?;
    call!(meter, Reduced::merge(reduced, Reduced::empty(Reduction::default())));
    call!(meter, Ok Reduced::value(&reduced));
    call!(meter, Ok Reduced::weighted_sum(&reduced));
    call!(meter, Ok Reduced::divisor(&reduced));
    call!(meter, Ok Reduced::weight_sum(&reduced));
    call!(meter, Ok Reduced::nonzero_count(&reduced));
    call!(meter, Ok Reduced::count(&reduced));
    n_pairs(meter)?;
    penalties(meter)
}

/// Every output at once, with and without an upstream gradient and broadcast weights.
#[inline(never)]
pub fn every_output(
    meter: &mut Meter,
    name: &'static str,
    loss: &dyn Loss<T>,
    logits: Logits<'_, T>,
    labels: Labels<'_, T>,
) -> Result<()> {
    let count = loss.compute(logits, labels, Weights::ONE, Outputs::new())?.count() as usize;
    let len = logits.shape().iter().product();
    let [mut losses, mut grad, mut weight_grad] = [[0.0 as T; LEN]; 3];
    let by_row = count.is_multiple_of(ROWS).then_some((Weights::per_example(&PER_ROW), ROWS));
    for (weights, weight_count) in by_row.into_iter().chain([(Weights::scalar(2.0), 1)]) {
        for upstream in [None, VALUES.get(..count)] {
            let outputs = Outputs::new()
                .losses(losses.get_mut(..count).unwrap_or_default())
                .grad(Grad::overwrite(grad.get_mut(..len).unwrap_or_default()))
                .weight_grad(Grad::overwrite(weight_grad.get_mut(..weight_count).unwrap_or_default()));
            let outputs = match upstream {
                Some(upstream) => outputs.upstream(upstream),
                None => outputs,
            };
            call!(meter, name => Loss::compute(loss, logits, labels, weights, outputs));
        }
    }
    Ok(())
}

fn n_pairs(meter: &mut Meter) -> Result<()> {
    let (loss, labels) = (NPairs::<T>::new().regularization(0.1), Labels::classes(&IDS));
    let [mut first, mut second, mut scratch] = [[0.0 as T; 2 * LEN]; 3];
    let scratch = scratch.get_mut(..NPairs::<T>::scratch_len(black_box(ROWS))).unwrap_or_default();
    let weights = Weights::per_example(&PER_ROW);
    for pair in [[matrix(&VALUES)?; 2], [matrix(&HUGE)?; 2]] {
        call!(meter, NPairs::forward(&loss, pair, labels, weights, &mut *scratch));
        let grads = [Grad::overwrite(&mut first[..LEN]), Grad::overwrite(&mut second[..LEN])];
        call!(meter, NPairs::forward_backward(&loss, pair, labels, weights, grads, &mut *scratch));
        let outputs = Outputs::new().weight_grad(Grad::overwrite(&mut first[..ROWS]));
        call!(meter, NPairs::compute(&loss, pair, labels, weights, outputs, None, &mut *scratch));
    }
    Ok(())
}

fn penalties(meter: &mut Meter) -> Result<()> {
    let (view, out) = (matrix(&VALUES)?, &mut [0.0 as T; LEN][..]);
    call!(meter, interpolate(view, view, &VALUES[..ROWS], &mut *out));
    let cycle = || Reconstruction::new(view, view);
    call!(meter, cycle_consistency_loss(cycle().grad(Grad::overwrite(out)), cycle()));
    let (normal, rows) = (Normal::new(view, view)?, &mut [0.0; LEN][..]);
    let codes = &mut [
        Code::categorical(Categorical::new(view), Labels::classes(&IDS)).grad(Grad::overwrite(rows)),
        Code::normal(normal, view).scale_grad(Grad::overwrite(out)),
    ];
    for code in codes.chunks_mut(1) {
        call!(meter, mutual_information_penalty(code, Weights::ONE, Reduction::Sum, Outputs::new()));
    }
    let ratio = Balance::<T>::gradient_ratio_with_epsilon(2.0, 0.1);
    for balance in [Balance::weight(0.5), Balance::gradient_ratio(2.0), ratio] {
        for values in [&[&VALUES[..]][..], &[&HUGE[..]]] {
            call!(meter, Ok global_norm(values));
            call!(meter, combine_adversarial_loss(1.0, &mut [&mut *out][..], 2.0, values, balance));
        }
    }
    Ok(())
}

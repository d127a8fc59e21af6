//! `losskit::loss` and `losskit::penalty`.

use crate::T;
use crate::meter::{Meter, build, call, each};
use crate::operands::{HUGE, IDS, LEN, PER_CLASS, PER_ROW, ROWS, VALUES};
use crate::operands::{channels_first, every_logits, matrix, per_example, with_gaps};
use core::hint::black_box;
use half::bf16;
use losskit::density::{Categorical, Normal};
use losskit::loss::*;
use losskit::penalty::*;
use losskit::{Grad, Labels, Logits, Reduction, Result, Weights};

const SUM: Reduction<T> = Reduction::Sum;

pub fn call_all(meter: &mut Meter) -> Result<()> {
    let (dense, ids, none) = (Labels::dense(matrix(&VALUES)?), Labels::classes(&IDS), Labels::NONE);
    let bits = Labels::classes(matrix(&[1_u8; LEN])?);
    /// Builds a loss with these options and with none, and runs the first on every kind of logits.
    macro_rules! loss {
        ($name:ident $(.$option:ident($($value:expr),*))*, $labels:expr) => {{
            each!(meter, $name<T>: default(), reduction($name::new(), SUM));
            let loss = build!(meter, $name<T>: new()$(.$option($($value),*))*);
            for logits in every_logits()? {
                every_method(meter, stringify!($name), &loss, logits, $labels)?;
            }
        }};
    }
    loss!(AbsoluteDifference, dense);
    loss!(CosineDistance, dense);
    loss!(CosineDistance.axis(0), dense);
    loss!(GaussianNll.scale(2.0), dense);
    loss!(GradientPenalty.epsilon(0.1).target(2.0).one_sided(true), none);
    loss!(Hinge, bits);
    loss!(Huber.delta(0.5), dense);
    loss!(KlDivergence.temperature(2.0), dense);
    loss!(L1L2.l1(0.1).l2(0.1), none);
    loss!(LogLoss.epsilon(0.1), dense);
    loss!(LogPoisson.full(true), dense);
    loss!(MultiClassHinge, ids);
    loss!(PairwiseSquaredError, dense);
    loss!(Precomputed.reduction(Reduction::MeanByWeight), none);
    loss!(SigmoidCrossEntropy.label_smoothing(0.1).positive_weight(2.0).positive_weights(&PER_CLASS), bits);
    loss!(SigmoidFocal.alpha(0.25).gamma(1.5), dense);
    loss!(SoftmaxCrossEntropy.label_smoothing(0.1).class_weights(&PER_CLASS), dense);
    loss!(SoftmaxCrossEntropy.label_smoothing(0.1).class_weights(&PER_CLASS).ignore_label(2), ids);
    loss!(SquaredError, dense);
    let (signs, rates) = (Labels::constant(-1.0), matrix(&VALUES)?.into());
    loss!(HingeEmbedding.margin(2.0), signs);
    loss!(JensenShannon.temperature(2.0).teacher_probabilities(true).axis(1), dense);
    loss!(KlDivergence.reverse(true).teacher_probabilities(true), dense);
    loss!(LogCosh, dense);
    loss!(MultiLabelMargin.axis(1), bits);
    loss!(MultiMargin.margin(2.0).squared(true).class_weights(&PER_CLASS).ignore_label(2).axis(1), ids);
    loss!(Nll.class_weights(&PER_CLASS).ignore_label(2).axis(1), ids);
    loss!(SoftMargin, signs);
    loss!(SoftmaxFocal.gamma(1.5).class_weights(&PER_CLASS).ignore_label(2).axis(1), ids);
    loss!(SquaredHinge, bits);
    each!(meter, Poisson<T>: default(), reduction(Poisson::new(), SUM));
    let poisson = build!(meter, Poisson<T>: new().epsilon(0.1).full(true));
    every_method(meter, "Poisson", &poisson, rates, dense)?;
    along_an_axis(meter)?;

    let (logits, loss, weights) = (matrix(&VALUES)?, SquaredError::new(), Weights::ONE);
    let per_row = build!(meter, PerRow<T, _>: new(row).reduction(SUM));
    every_method(meter, "PerRow", &per_row, logits.into(), dense)?;

    each!(meter, Reduced<T>: empty(SUM));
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

#[inline(never)]
fn along_an_axis(meter: &mut Meter) -> Result<()> {
    let (logits, ids, dense) = channels_first()?;
    macro_rules! loss {
        ($name:ident $(.$option:ident($value:expr))*, $labels:expr) => {{
            let loss = build!(meter, $name<T>: new()$(.$option($value))*);
            every_method(meter, stringify!($name), &loss, logits, $labels)?;
        }};
    }
    loss!(KlDivergence.axis(1), dense);
    loss!(MultiClassHinge.axis(1), ids);
    loss!(SigmoidCrossEntropy.axis(1).positive_weights(&PER_CLASS).ignore_label(255), dense);
    loss!(SigmoidFocal.ignore_label(255), dense);
    loss!(SoftmaxCrossEntropy.axis(1).class_weights(&PER_CLASS), dense);
    loss!(SoftmaxCrossEntropy.axis(1).ignore_label(2), ids);
    let per_row = build!(meter, PerRow<T, _>: new(row).axis(1));
    every_method(meter, "PerRow", &per_row, logits, dense)
}

fn row(_: &[T], _: &[T], _: Option<(&mut [T], T)>) -> T {
    black_box(1.0)
}

/// The methods of `Loss`, as this type has them.
#[inline(never)]
pub fn every_method<L: Loss<T>>(
    meter: &mut Meter,
    name: &'static str,
    loss: &L,
    logits: Logits<'_, T>,
    labels: Labels<'_, T>,
) -> Result<()> {
    let (weights, mut out) = (Weights::ONE, [0.0 as T; LEN]);
    let count = black_box(loss as &dyn Loss<T>).compute(logits, labels, weights, Outputs::new())?.count();
    call!(meter, name => L::compute(loss, logits, labels, weights, Outputs::new()));
    call!(meter, name => L::forward(loss, logits, labels, weights));
    let grad = out.get_mut(..logits.shape().iter().product()).unwrap_or_default();
    call!(meter, name => L::forward_backward(loss, logits, labels, weights, Grad::overwrite(grad)));
    let losses = out.get_mut(..count as usize).unwrap_or_default();
    call!(meter, name => L::unreduced(loss, logits, labels, weights, losses));
    let narrow = &mut [bf16::ONE; 4 * LEN];
    let outputs = Outputs::new().grad(with_gaps(narrow, logits.shape())?);
    call!(meter, name => L::compute_in_place(loss, logits.shape(), labels, weights, outputs));
    every_output(meter, name, black_box(loss), logits, labels)
}

/// Every output at once, with and without an upstream gradient, broadcast weights and a narrow gradient.
#[inline(never)]
fn every_output(
    meter: &mut Meter,
    name: &'static str,
    loss: &dyn Loss<T>,
    logits: Logits<'_, T>,
    labels: Labels<'_, T>,
) -> Result<()> {
    let count = loss.compute(logits, labels, Weights::ONE, Outputs::new())?.count() as usize;
    let (len, rows, mut narrow) =
        (logits.shape().iter().product(), per_example(&logits), [bf16::ONE; 4 * LEN]);
    let [mut losses, mut grad, mut weight_grad] = [[0.0 as T; LEN]; 3];
    let by_row = count.is_multiple_of(rows.len()).then_some((Weights::per_example(rows), rows.len()));
    for (weights, weight_count) in
        by_row.into_iter().chain([(Weights::scalar(2.0), 1), (Weights::mask(&[true]), 1)])
    {
        for (upstream, is_narrow) in
            [(None, false), (None, true), (VALUES.get(..count), false), (VALUES.get(..count), true)]
        {
            let grad = match is_narrow {
                true => with_gaps(&mut narrow, logits.shape())?.accumulating(),
                false => Grad::overwrite(grad.get_mut(..len).unwrap_or_default()),
            };
            let outputs = Outputs::new()
                .losses(losses.get_mut(..count).unwrap_or_default())
                .grad(grad)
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
    each!(meter, NPairs<T>: default(), reduction(NPairs::new(), SUM), scratch_len(ROWS));
    let (loss, labels) = (build!(meter, NPairs<T>: new().regularization(0.1)), Labels::classes(&IDS));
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
    each!(meter, Reconstruction<T>: new(view, view), grad(cycle(), Grad::overwrite(out)));
    call!(meter, cycle_consistency_loss(cycle().grad(Grad::overwrite(out)), cycle()));
    let (normal, rows) = (Normal::new(view, view)?, &mut [0.0; LEN][..]);
    each!(meter, Code<T>:
        categorical(Categorical::new(view), Labels::classes(&IDS)),
        normal(normal, view),
        grad(Code::normal(normal, view), Grad::overwrite(out)),
        scale_grad(Code::normal(normal, view), Grad::overwrite(out))
    );
    let codes = &mut [
        Code::categorical(Categorical::new(view), Labels::classes(&IDS)).grad(Grad::overwrite(rows)),
        Code::normal(normal, view).scale_grad(Grad::overwrite(out)),
    ];
    for code in codes.chunks_mut(1) {
        call!(meter, mutual_information_penalty(code, Weights::ONE, Reduction::Sum, Outputs::new()));
    }
    each!(meter, Balance<T>: weight(0.5), gradient_ratio(2.0), gradient_ratio_with_epsilon(2.0, 0.1));
    let ratio = Balance::<T>::gradient_ratio_with_epsilon(2.0, 0.1);
    for balance in [Balance::weight(0.5), Balance::gradient_ratio(2.0), ratio] {
        for values in [&[&VALUES[..]][..], &[&HUGE[..]]] {
            call!(meter, Ok global_norm(values));
            call!(meter, combine_adversarial_loss(1.0, &mut [&mut *out][..], 2.0, values, balance));
        }
    }
    Ok(())
}

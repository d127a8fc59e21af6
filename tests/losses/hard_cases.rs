//! Inputs on which these losses are often wrong. The right values are from mpmath.

use crate::support::{Tolerance, on_every_backend};
use losskit::loss::*;
use losskit::tensor::Projection;
use losskit::{Grad, Labels, Logits, Outputs, Reduction, View, Weights};

const INF: f32 = f32::INFINITY;

#[track_caller]
fn near(found: &[f32], expected: &[f64]) {
    Tolerance { relative: 2e-5, absolute: 0.0 }.check_all("value", found, expected);
}

/// Checks the loss, and as much of its gradient as is given.
#[track_caller]
fn check<'a>(
    loss: impl Loss<f32>,
    logits: impl Into<Logits<'a, f32>>,
    labels: Labels<'_, f32>,
    expected: &[f64],
) {
    let logits = logits.into();
    on_every_backend(|| {
        let mut found = vec![f32::NAN; 1 + logits.shape().iter().product::<usize>()];
        found[0] = loss
            .forward_backward(logits, labels, Weights::ONE, Grad::overwrite(&mut found[1..]))
            .unwrap()
            .value();
        near(&found[..expected.len()], expected);
    });
}

/// The loss of one sequence over three classes, and its gradient.
fn ctc(loss: Ctc<f32>, frames: &[[f32; 3]], target: &[u8]) -> Vec<f32> {
    let (mut found, logits) = (
        vec![f32::NAN; 1 + 3 * frames.len()],
        View::new(frames.as_flattened(), &[1, frames.len(), 3]).unwrap(),
    );
    let (outputs, lengths) =
        (Outputs::new().grad(Grad::overwrite(&mut found[1..])), [&[frames.len()][..], &[target.len()]]);
    found[0] = loss
        .compute(logits, Labels::classes(target), lengths, Weights::ONE, outputs, &mut [f32::NAN; 999])
        .unwrap()
        .value();
    found
}

const A: [[f32; 3]; 3] = [[0.5, 1.0, -1.0], [0.0, 2.0, 0.25], [-0.5, 1.5, 1.0]];

#[test]
fn ctc_needs_a_blank_between_repeats() {
    on_every_backend(|| {
        let grad = [
            0.3482074, -0.425903, 0.07769558, -0.8966203, 0.7638782, 0.1327421, 0.07769558, -0.425903,
            0.3482074,
        ];
        near(&ctc(Ctc::new(), &A, &[1, 1]), &[&[3.379261], &grad[..]].concat());
        assert_eq!(ctc(Ctc::new(), &A[..2], &[1, 1])[0], INF);
        assert_eq!(ctc(Ctc::new().zero_infinity(true), &A[..2], &[1, 1]), [0.0; 7]);
    });
}

#[test]
fn ctc_takes_empty_targets_and_inputs() {
    let expected = [3.324304, -0.6517926, 0.574097, 0.07769558, -0.8966203, 0.7638782, 0.1327421];
    near(&ctc(Ctc::new(), &A[..2], &[]), &expected);
    assert_eq!(ctc(Ctc::new().per_label(true), &[], &[]), [0.0]);
    for (per_label, mean) in [(false, 2.266737), (true, 1.964445)] {
        let (both, targets) = ([A, A], Labels::classes(&[1, 2]));
        let (logits, loss) = (
            View::new(both.as_flattened().as_flattened(), &[2, 3, 3]).unwrap(),
            Ctc::new().per_label(per_label),
        );
        near(
            &[loss
                .compute(logits, targets, [&[2, 3], &[0, 2]], Weights::ONE, Outputs::new(), &mut [0.0; 999])
                .unwrap()
                .value()],
            &[mean],
        );
    }
}

#[test]
fn ctc_has_a_gradient_for_log_probabilities() {
    let logs = [[0.5, 0.25, 0.25], [0.125, 0.75, 0.125]].map(|frame| frame.map(f32::ln));
    let found = ctc(Ctc::new().log_probabilities(true), &logs, &[1]);
    near(&found, &[0.5212969, -0.6315789, -0.3684211, 0.0, -0.05263158, -0.9473684, 0.0]);
    near(
        &ctc(Ctc::new(), &logs, &[1]),
        &[0.5212969, -0.1315789, -0.1184211, 0.25, 0.07236842, -0.1973684, 0.125],
    );
}

#[test]
fn ctc_keeps_a_small_loss() {
    let frames = [[0.0, 20.0, -1.0], [9.0, 9.5, -12.0], [21.0, 0.0, 1.0]];
    on_every_backend(|| near(&ctc(Ctc::new(), &frames, &[1])[..1], &[4.170124e-9]));
}

#[test]
fn ctc_keeps_a_small_gradient() {
    let (frames, e) = ([[0.0, 20.0, 0.0], [20.0, 0.0, 0.0]], (-20.0_f64).exp());
    let found = ctc(Ctc::new(), &frames, &[1]);
    Tolerance { relative: 0.0, absolute: 2e-5 * e }.check_all(
        "slope",
        &found[1..],
        &[e, -2.0 * e, e, -e, 0.0, e],
    );
}

#[test]
fn the_mask_of_one_class_holds_no_ids() {
    let (logits, mask) = (View::new(&[0.0; 2], &[1, 1, 2]).unwrap(), View::matrix(&[[0, 0]]));
    check(Dice::new().axis(1).smoothing(1.0), logits, Labels::classes(mask), &[0.5]);
}

#[test]
fn a_weight_of_nan_spoils_the_mean_by_term_weights() {
    let loss = SoftmaxCrossEntropy::new().term_weights(&[1.0, 2.0]).reduction(Reduction::MeanByWeight);
    assert!(
        loss.forward(&[0.0, 0.0], Labels::classes(&[1]), Weights::scalar(f32::NAN)).unwrap().value().is_nan()
    );
}

#[test]
fn an_unused_distance_may_overflow() {
    let found = joint(TripletMargin::new(), [[0.0, 0.0], [3e38, 0.0], [-2e38, 0.0]], Labels::NONE);
    near(&found, &[1e38, -2.0, 0.0, 1.0, 0.0, 1.0, 0.0]);
}

#[test]
fn greedy_decoding_merges_repeats_unless_a_blank_parts_them() {
    let frames = [1, 1, 0, 1, 2, 2, 1].map(|top| [0, 1, 2].map(|class| f32::from(class == top)));
    let (logits, mut ids, mut lengths) = (View::new(frames.as_flattened(), &[7, 1, 3]).unwrap(), [9; 7], [9]);
    Ctc::new().time_major(true).decode(logits, &[6], &mut ids, &mut lengths).unwrap();
    assert_eq!((ids, lengths), ([1, 1, 2, 9, 9, 9, 9], [3]));
}

#[test]
fn dice_leaves_ignored_pixels_out() {
    let (loss, logits, labels) =
        (Dice::new().ignore_label(255), &[2.0, -1.0, 0.5, 6.0], Labels::classes(&[1, 0, 1, 255]));
    for loss in [loss, loss.tversky(0.5, 0.5)] {
        check(loss, logits, labels, &[0.2029811, -0.03348321, 0.04154168, -0.07494438, 0.0]);
    }
    check(loss.tversky(0.25, 0.75), logits, labels, &[0.2263417]);
    check(loss, logits, Labels::classes(&[255; 4]), &[0.0; 5]);
}

#[test]
fn dice_takes_soft_and_empty_masks() {
    check(Dice::new().probabilities(true), &[0.25, 0.75], Labels::dense(&[0.25, 0.75]), &[0.0; 3]);
    check(
        Dice::new().smoothing(1.0),
        &[-20.0, -25.0],
        Labels::constant(0.0),
        &[2.075042e-9, 2.061154e-9, 1.388794e-11],
    );
}

fn joint<const N: usize>(
    loss: impl JointLoss<f32, N>,
    inputs: [[f32; 2]; N],
    labels: Labels<'_, f32>,
) -> Vec<f32> {
    let mut grads = [[f32::NAN; 2]; N];
    let mean = loss.forward_backward(
        inputs.each_ref(),
        labels,
        Weights::ONE,
        grads.each_mut().map(|grad| Grad::overwrite(grad)),
    );
    [&[mean.unwrap().value()], grads.as_flattened()].concat()
}

#[test]
fn a_distance_of_zero_has_no_gradient() {
    for size in [1.0, 2_f32.powi(-80), 2_f32.powi(80)] {
        let inputs = [[1.0, 2.0], [1.0, 2.0], [1.375, 2.5]].map(|vector| vector.map(|x| x * size));
        let found = joint(TripletMargin::new().margin(size), inputs, Labels::NONE);
        near(&found, &[0.375 * f64::from(size), 0.6, 0.8, 0.0, 0.0, -0.6, -0.8]);
    }
}

#[test]
fn a_cosine_takes_any_length() {
    let cosine = |inputs| joint(CosineEmbedding::new(), inputs, Labels::constant(1.0));
    near(&cosine([[3e-25, 4e-25], [4e-25, 3e-25]])[..3], &[0.04, -4.48e23, 3.36e23]);
    near(&cosine([[3e25, 4e25], [4.0, 3.0]])[..3], &[0.04, -4.48e-27, 3.36e-27]);
    near(&cosine([[0.0, 0.0], [4.0, 3.0]]), &[1.0, 0.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_pair_label_of_zero_is_refused() {
    let result =
        MarginRanking::new().forward([&[2.0_f32, 3.0], &[1.0, -1.0]], Labels::classes(&[1, 0]), Weights::ONE);
    assert_eq!(result.unwrap_err().to_string(), "labels: is 0 at index 1, expected -1 or 1");
}

#[test]
fn a_lone_anchor_is_only_a_rival() {
    for size in [1.0, 2_f32.powi(-80), 2_f32.powi(80)] {
        let (embeddings, mut grad) = ([[size, 0.0], [0.0, 2.0 * size], [-3.0 * size, 0.0]], [f32::NAN; 6]);
        let (loss, outputs) =
            (InfoNce::new().temperature(1.0 / 256.0), Outputs::new().grad(Grad::overwrite(&mut grad)));
        let mean = loss.compute(
            View::matrix(&embeddings),
            None,
            Labels::classes(&[7, 7, 3]),
            Weights::ONE,
            outputs,
            &mut [0.0; 99],
        );
        near(&[mean.unwrap().value()], &[0.3465736]);
        near(&grad.map(|slope| slope * size), &[0.0, -64.0, -64.0, 0.0, 0.0, 21.33333]);
    }
}

#[test]
fn a_class_weight_does_not_change_the_focus() {
    let loss = SoftmaxFocal::new().class_weights(&[1.0, 5.0, 1.0]).reduction(Reduction::Sum);
    check(loss, &[1.0, 0.5, -2.0], Labels::classes(&[1]), &[2.017795, 2.620382, -2.750843, 0.1304611]);
}

#[test]
fn divergences_neither_cancel_nor_overflow() {
    let expected = [1.324498e-9, 1.085064e-5, -8.871207e-6, -1.979434e-6];
    check(
        JensenShannon::new(),
        &[1.0 + 2_f32.powi(-12), 2.0, 0.5],
        Labels::dense(&[1.0, 2.0, 0.5]),
        &expected,
    );
    let reverse = KlDivergence::new().reverse(true).temperature(0.0625);
    check(
        reverse,
        &[1.0, -9.0, 0.75],
        Labels::dense(&[0.5, 0.0, 0.625]),
        &[2.000901, 1.69562, 0.0, -1.69562],
    );
    check(
        reverse,
        &[1.0, -INF, -INF],
        Labels::dense(&[0.0, 0.0, -INF]),
        &[std::f64::consts::LN_2, 0.0, 0.0, 0.0],
    );
}

#[test]
fn a_soft_cap_keeps_masks_and_comes_before_the_z_loss() {
    let (loss, id) = (SoftmaxCrossEntropy::new().soft_cap(5.0), Labels::classes(&[1]));
    check(
        loss,
        &[-20.0, -8.0, -INF, -30.0, -INF],
        id,
        &[0.856194, 0.0003863085, -0.08658683, 0.0, 7.056879e-6, 0.0],
    );
    check(loss, &[-20.0, -8.0, -30.0], id, &[0.856194, 0.0003863085, -0.08658683, 7.056879e-6]);
    let expected = [0.8958304, -0.03781113, 0.06672919, 2.261167e-16];
    check(loss.soft_cap(30.0).z_loss(1.0 / 1024.0), &[40.0, 35.0, -10.0], Labels::classes(&[0]), &expected);
}

#[test]
fn the_factor_of_a_token_comes_before_the_sum_over_tokens() {
    let layer = Projection::dense(View::matrix(&[[0.5, -1.0, 0.25], [1.0, 0.5, -0.5]]))
        .unwrap()
        .bias(&[0.0, 2.0, -1.0])
        .unwrap();
    let loss = LinearCrossEntropy::new(layer, SoftmaxCrossEntropy::new().reduction(Reduction::Sum));
    let (mut features, mut kernel, mut bias) = ([f32::NAN; 4], [f32::NAN; 6], [f32::NAN; 3]);
    let sum = loss.compute(
        View::matrix(&[[1.0, -2.0], [0.5, 1.0]]),
        Labels::classes(&[2, 0]),
        Weights::per_example(&[0.5, 3.0]),
        Outputs::new().grad(Grad::overwrite(&mut features)),
        [Some(Grad::overwrite(&mut kernel)), Some(Grad::overwrite(&mut bias))],
        &mut [f32::NAN; 12],
    );
    near(&[sum.unwrap().value()], &[3.81411]);
    near(&features, &[-0.2381618, 0.2661772, -3.003922, -1.097835]);
    near(&kernel, &[-0.9851993, 1.195059, -0.2098593, -2.148393, 1.5924, 0.5559928]);
    near(&bias, &[-2.014897, 2.190688, -0.1757907]);
}

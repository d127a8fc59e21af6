//! `SoftmaxCrossEntropy` with every option, on both vector layouts.

use crate::driver::{reduction, sparse_weights};
use crate::everywhere;
use crate::support::{Number, Tolerance, config, finite_differences, narrow, reference, uniform};
use losskit::loss::SoftmaxCrossEntropy;
use losskit::{ClassId, Grad, Labels, Loss, Outputs, Reduction, View, Weights};
use proptest::prelude::*;

const IGNORED: i64 = -100;

/// Dense labels, smoothing, class weights and accumulation.
type Options = [bool; 4];

/// Half of the sixteen, chosen so that any three options meet in every way.
fn covering_options() -> impl Iterator<Item = Options> {
    let even = (0..16_u8).filter(|bits| bits.count_ones() % 2 == 0);
    even.map(|bits| [0, 1, 2, 3].map(|bit| bits >> bit & 1 == 1))
}

/// The seed also picks the reduction.
fn against_reference<T: Number>(seed: u64, options: Options, rows: usize, classes: usize) {
    let [dense, smoothed, class_weighted, accumulate] = options;
    let (smoothing, given) = (if smoothed { 0.125 } else { 0.0 }, sparse_weights(seed, rows));
    let by_class = if class_weighted { sparse_weights(seed + 1, classes) } else { vec![1.0; classes] };
    let (mut x, mut y) =
        (uniform(seed + 2, rows * classes, -5.0, 5.0), uniform(seed + 3, rows * classes, 0.0, 1.0));
    let mut ids: Vec<i64> =
        uniform(seed + 4, rows, 0.0, classes as f64).iter().map(|&id| id as i64).collect();
    let (mut w, mut terms, mut slopes) = (Vec::new(), Vec::new(), Vec::new());
    for (row, (x, y)) in x.chunks_mut(classes).zip(y.chunks_mut(classes)).enumerate() {
        if !dense {
            y.copy_from_slice(&reference::one_hot(ids[row] as usize, classes));
        }
        let factor =
            if class_weighted { reference::sum(y.iter().zip(&by_class).map(|(y, w)| y * w)) } else { 1.0 };
        let mut weight = given[row] * factor;
        if !dense && row % 7 == 3 {
            (weight, ids[row]) = (0.0, IGNORED);
        } else if given[row] == 0.0 {
            (x[0], y[0], ids[row]) = (f64::NAN, f64::NAN, classes as i64);
        }
        let (loss, gradient) = reference::softmax_cross_entropy(x, y, smoothing);
        w.push(weight);
        terms.push(reference::weigh(weight, loss));
        slopes.extend(gradient.into_iter().map(|slope| reference::weigh(weight, slope)));
    }
    let divisor = reference::divisor(reduction(seed), &w);
    let inverse = if divisor == 0.0 { 0.0 } else { 1.0 / divisor };

    let (logits, labels, weights, by_class) =
        (narrow::<T>(&x), narrow(&y), narrow(&given), narrow(&by_class));
    let mut loss = SoftmaxCrossEntropy::new().label_smoothing(T::of(smoothing)).reduction(reduction(seed));
    if class_weighted {
        loss = loss.class_weights(&by_class);
    }
    let (loss, labels) = match dense {
        true => (loss, Labels::dense(View::new(&labels, &[rows, classes]).unwrap())),
        false => (loss.ignore_label(IGNORED), Labels::classes(&ids)),
    };
    let (logits, weights) = (View::new(&logits, &[rows, classes]).unwrap(), Weights::per_example(&weights));
    let (mut each, mut out) = (vec![T::of(9.0); rows], vec![T::of(1.0); x.len()]);
    let grad = if accumulate { Grad::accumulate(&mut out) } else { Grad::overwrite(&mut out) };
    let reduced =
        loss.compute(logits.into(), labels, weights, Outputs::new().losses(&mut each).grad(grad)).unwrap();
    assert_eq!(loss.forward(logits, labels, weights), Ok(reduced));

    let tolerance = Tolerance::epsilons::<T>(16.0);
    tolerance.check("value", reduced.value(), reference::sum(terms.iter().copied()) * inverse);
    tolerance.check_all("losses", &each, &terms);
    let expected: Vec<f64> = slopes.iter().map(|slope| slope * inverse + f64::from(accumulate)).collect();
    let largest = w.iter().fold(1.0, |max, weight| (weight * inverse).abs().max(max));
    Tolerance::mixed(16.0 * T::EPSILON * largest).check_all("grad", &out, &expected);
}

#[test]
fn every_class_count_matches() {
    for classes in (1..=67).chain([127, 128, 129, 257]) {
        for (seed, options) in (classes as u64 * 8..).zip(covering_options()) {
            // Few rows go along the row, and many go one to a lane.
            for rows in [3, 16 + seed as usize % 19] {
                everywhere!(against_reference(seed, options, rows, classes));
            }
        }
    }
}

#[test]
fn batches_around_a_block_match() {
    for rows in [0, 255, 256, 257, 273, 530] {
        for (seed, options) in (rows as u64..).zip(covering_options()) {
            everywhere!(against_reference(seed, options, rows, 3));
        }
    }
}

/// Rows that break naive code keep their relative accuracy wherever they stand.
fn hard_rows<T: Number>(rows: usize, classes: usize) {
    let (infinity, large) = (f64::INFINITY, T::LARGEST);
    let kinds = [
        (-3.0, 18.0),
        (-infinity, 1.0),
        (0.0, infinity),
        (0.0, -infinity),
        (-large, 2.0),
        (0.0, f64::NAN),
        (-infinity, -infinity),
        (7.0, 7.0),
    ];
    let ids: Vec<usize> = (0..rows).map(|row| row * 5 % classes).collect();
    let y: Vec<f64> = ids.iter().flat_map(|&id| reference::one_hot(id, classes)).collect();
    let pick = |(index, &label): (usize, &f64)| {
        <[f64; 2]>::from(kinds[index / classes % kinds.len()])[label as usize]
    };
    let x: Vec<f64> = y.iter().enumerate().map(pick).collect();
    let (logits, one_hot) = (narrow::<T>(&x), narrow::<T>(&y));
    for smoothing in [0.0, 0.125] {
        let expected = x
            .chunks(classes)
            .zip(y.chunks(classes))
            .map(|(x, y)| reference::softmax_cross_entropy(x, y, smoothing));
        let (losses, slopes): (Vec<f64>, Vec<Vec<f64>>) = expected.unzip();
        for labels in [Labels::classes(&ids), Labels::dense(View::new(&one_hot, &[rows, classes]).unwrap())] {
            let (mut each, mut grad) = (vec![T::of(0.0); rows], logits.clone());
            let outputs = Outputs::new().losses(&mut each).grad(Grad::overwrite(&mut grad));
            let loss = SoftmaxCrossEntropy::new().label_smoothing(T::of(smoothing)).reduction(Reduction::Sum);
            loss.compute(View::new(&logits, &[rows, classes]).unwrap().into(), labels, Weights::ONE, outputs)
                .unwrap();
            Tolerance::epsilons::<T>(32.0).check_all("losses", &each, &losses);
            Tolerance::epsilons::<T>(32.0).check_all("grad", &grad, &slopes.concat());
        }
    }
}

#[test]
fn hard_rows_match_in_any_lane() {
    for (rows, classes) in [(8, 3), (8, 19), (40, 3), (40, 19), (17, 130)] {
        everywhere!(hard_rows(rows, classes));
    }
}

/// Row `i` is sure of class `i`, so its loss and gradient show whether that class alone was left
/// out of the sum. Every third row is masked and NaN, which must not reach its neighbours.
fn confident_long_rows<T: Number>(classes: usize, accumulate: bool) {
    let mut x = uniform(7, classes * classes, -1.0, 1.0);
    let ids: Vec<usize> = (0..classes).collect();
    let w: Vec<f64> = ids.iter().map(|row| f64::from((row + usize::from(accumulate)) % 3 != 0)).collect();
    let (mut losses, mut slopes) = (Vec::new(), Vec::new());
    for (row, x) in x.chunks_mut(classes).enumerate() {
        x.iter_mut().for_each(|x| *x = (*x * 64.0).round() / 64.0);
        x[row] = if w[row] == 0.0 { f64::NAN } else { 30.0 };
        let (loss, gradient) = reference::softmax_cross_entropy(x, &reference::one_hot(row, classes), 0.0);
        losses.push(reference::weigh(w[row], loss));
        slopes.extend(gradient.into_iter().map(|slope| reference::weigh(w[row], slope)));
    }
    let (logits, weights) = (narrow::<T>(&x), narrow::<T>(&w));
    let (mut each, mut out) = (weights.clone(), vec![T::of(f64::from(!accumulate)); x.len()]);
    let grad = if accumulate { Grad::accumulate(&mut out) } else { Grad::overwrite(&mut out) };
    let (logits, outputs) =
        (View::new(&logits, &[classes; 2]).unwrap().into(), Outputs::new().losses(&mut each).grad(grad));
    let loss = SoftmaxCrossEntropy::new().reduction(Reduction::Sum);
    loss.compute(logits, Labels::classes(&ids), Weights::per_example(&weights), outputs).unwrap();
    Tolerance::epsilons::<T>(16.0).check_all("losses", &each, &losses);
    Tolerance::epsilons::<T>(16.0).check_all("grad", &out, &slopes);
}

#[test]
fn a_confident_class_keeps_its_accuracy_at_every_place_of_a_long_row() {
    for classes in [131, 171] {
        for accumulate in [false, true] {
            everywhere!(confident_long_rows(classes, accumulate));
        }
    }
}

#[test]
fn every_id_type_gives_the_same_loss() {
    fn loss<I: ClassId>(ids: &[I; 2]) -> losskit::Result<f32> {
        let logits = View::matrix(&[[1.0, 2.0, 0.5], [0.0, -1.0, 3.0]]);
        Ok(SoftmaxCrossEntropy::new().forward(logits, Labels::classes(ids), Weights::ONE)?.value())
    }
    let others = [loss(&[2_i32, 1]), loss(&[2_u32, 1]), loss(&[2_u8, 1]), loss(&[2_usize, 1])];
    assert_eq!(others, [Ok(loss(&[2_i64, 1]).unwrap()); 4]);
    assert!(loss(&[usize::MAX, 1]).is_err() && loss(&[1_i64 << 32, 1]).is_err());
}

proptest! {
    #![proptest_config(config(32))]

    #[test]
    fn any_options_match(seed in 0..1_u64 << 32, options: Options, rows in 0..70_usize, classes in 1..24_usize) {
        everywhere!(against_reference(seed, options, rows, classes));
    }

    #[test]
    fn gradients_match_finite_differences(seed in 0..1_u64 << 32, rows in 2..20_usize, classes in 1..4_usize) {
        let (x, w) = (uniform(seed, rows * classes, -3.0, 3.0), uniform(seed + 1, rows, 0.5, 2.0));
        let by_class = uniform(seed + 2, classes, 0.5, 2.0);
        let ids: Vec<i64> = (0..rows).map(|row| if row == 1 { IGNORED } else { (row % classes) as i64 }).collect();
        let loss = SoftmaxCrossEntropy::new().label_smoothing(0.1).class_weights(&by_class).ignore_label(IGNORED);
        let run = |x: &[f64], w: &[f64], outputs: Outputs<'_, f64>| {
            let logits = View::new(x, &[rows, classes]).unwrap().into();
            loss.reduction(reduction(seed)).compute(logits, Labels::classes(&ids), Weights::per_example(w), outputs).unwrap().value()
        };
        let (mut grad, mut weight_grad) = (x.clone(), w.clone());
        run(&x, &w, Outputs::new().grad(Grad::overwrite(&mut grad)).weight_grad(Grad::overwrite(&mut weight_grad)));
        Tolerance::mixed(1e-7).check_all("logits", &grad, &finite_differences(&x, |x| run(x, &w, Outputs::new())));
        Tolerance::mixed(1e-7).check_all("weights", &weight_grad, &finite_differences(&w, |w| run(&x, w, Outputs::new())));
    }
}

#[test]
fn an_ignored_row_hides_its_upstream_from_the_weight_gradient() {
    let (logits, mut weight_grad) = (View::matrix(&[[0.0_f32; 2]; 3]), [9.0]);
    let outputs = Outputs::new().weight_grad(Grad::overwrite(&mut weight_grad));
    let outputs = outputs.upstream(&[f32::NAN, f32::INFINITY, 1.0]);
    let loss = SoftmaxCrossEntropy::new().ignore_label(-1).class_weights(&[0.0, 1.0]);
    loss.compute(logits.into(), Labels::classes(&[-1, 0, 1]), Weights::ONE, outputs).unwrap();
    Tolerance::epsilons::<f32>(4.0).check_all("weight_grad", &weight_grad, &[std::f64::consts::LN_2]);
}

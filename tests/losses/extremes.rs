//! Inputs on which the textbook formulas overflow, cancel or give NaN, in every lane.

use crate::support::reference::sigmoid;
use crate::support::{Number, Tolerance, narrow, on_every_backend, uniform};
use crate::table::{focal, full_poisson};
use losskit::loss::{
    AbsoluteDifference, CosineDistance, Hinge, Huber, KlDivergence, LogLoss, LogPoisson, MultiClassHinge,
    PerRow, Precomputed, SigmoidFocal, SquaredError,
};
use losskit::metric::Mean;
use losskit::{Grad, Labels, Loss, Outputs, Reduction, View, Weights};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const LENGTHS: [usize; 7] = [2, 3, 5, 9, 17, 37, 259];

/// Each unreduced loss, and the gradient of their sum.
pub(crate) fn evaluate<T: Number>(
    loss: &dyn Loss<T>,
    logits: View<'_, T>,
    labels: Labels<'_, T>,
) -> (Vec<T>, Vec<T>) {
    let count = loss.compute(logits.into(), labels, Weights::ONE, Outputs::new()).unwrap().count() as usize;
    let [mut losses, mut grad] = [count, logits.as_slice().len()].map(|len| vec![T::of(7.0); len]);
    let ones = vec![T::of(1.0); count];
    let outputs = Outputs::new().losses(&mut losses).grad(Grad::overwrite(&mut grad)).upstream(&ones);
    loss.compute(logits.into(), labels, Weights::ONE, outputs).unwrap();
    (losses, grad)
}

/// Each case is `[x, y, loss, derivative]`.
#[track_caller]
fn elementwise<T: Number>(loss: impl Loss<T> + std::fmt::Debug, epsilons: f64, cases: &[[f64; 4]]) {
    let (tolerance, name) = (Tolerance::epsilons::<T>(epsilons), format!("{loss:?}"));
    for len in LENGTHS {
        for shift in 0..cases.len() {
            let [x, y, losses, grad] = [0, 1, 2, 3].map(|column| {
                (0..len).map(|index| cases[(index + shift) % cases.len()][column]).collect::<Vec<_>>()
            });
            on_every_backend(|| {
                let found = evaluate(&loss, View::vector(&narrow(&x)), Labels::dense(&narrow(&y)));
                tolerance.check_all(&name, &found.0, &losses);
                tolerance.check_all(&name, &found.1, &grad);
            });
        }
    }
}

fn elementwise_limits<T: Number>() {
    let (big, tiny) = (T::LARGEST / 4.0, 2_f64.powi(-40));
    let missing = [1.0, NAN, NAN, NAN];
    elementwise::<T>(
        AbsoluteDifference::new(),
        0.0,
        &[[-INF, 0.0, INF, -1.0], [tiny, 0.0, tiny, 1.0], missing],
    );
    elementwise::<T>(SquaredError::new(), 0.0, &[[big, 0.0, INF, 2.0 * big], [big, big, 0.0, 0.0], missing]);
    let huber =
        [[-big, 0.0, 2.0 * big, -2.0], [INF, 0.0, INF, 2.0], [tiny, 0.0, tiny * tiny / 2.0, tiny], missing];
    elementwise(Huber::new().delta(T::of(2.0)), 1.0, &huber);
    let hinge = [
        [INF, 1.0, 0.0, 0.0],
        [-INF, 0.0, 0.0, 0.0],
        [INF, 0.0, INF, 1.0],
        [1.0 - T::EPSILON, 1.0, T::EPSILON, -1.0],
    ];
    elementwise::<T>(Hinge::new(), 0.0, &hinge);

    let unpadded = [
        [0.0, 0.0, 0.0, 1.0],
        [1.0, 1.0, 0.0, -1.0],
        [0.0, 1.0, INF, -INF],
        [1.0, 0.0, INF, INF],
        [tiny, 0.0, -(-tiny).ln_1p(), 1.0 / (1.0 - tiny)],
    ];
    elementwise(LogLoss::new().epsilon(T::of(0.0)), 4.0, &unpadded);
    let padded = [
        [1.0, 1.0, -tiny.ln_1p(), -1.0 / (1.0 + tiny)],
        [3.0 * tiny, 0.0, -(-2.0 * tiny).ln_1p(), 1.0 / (1.0 - 2.0 * tiny)],
    ];
    elementwise(LogLoss::new().epsilon(T::of(tiny)), 4.0, &padded);

    let poisson = [
        [-INF, 0.0, 0.0, 0.0],
        [-INF, 2.0, INF, -2.0],
        [INF, 0.0, INF, INF],
        [INF, 2.0, INF, INF],
        [big, 8.0, INF, INF],
        missing,
    ];
    for full in [false, true] {
        elementwise::<T>(LogPoisson::new().full(full), 0.0, &poisson);
    }

    for gamma in [0.0, 0.5, 2.0, 3.0] {
        let confident = |x: f64, y: f64| {
            let (miss, sign) = (sigmoid(-x.abs()), x.signum());
            let slope = miss.powf(gamma) * miss + gamma * (1.0 - miss) * focal(x, y, gamma);
            [x, y, focal(x, y, gamma), -sign * slope]
        };
        let cases = [
            [INF, 1.0, 0.0, 0.0],
            [-INF, 0.0, 0.0, 0.0],
            [-INF, 1.0, INF, -1.0],
            [big, 0.0, big, 1.0],
            confident(19.0, 1.0),
            confident(-19.0, 0.0),
        ];
        // A power through exp and log errs by up to its exponent, here 57, in roundings.
        elementwise(SigmoidFocal::new().gamma(T::of(gamma)), 64.0, &cases);
    }
    elementwise(SigmoidFocal::new().alpha(T::of(0.0)), 0.0, &[[-INF, 1.0, 0.0, 0.0], [NAN, 1.0, NAN, NAN]]);
}

#[test]
fn elementwise_losses_keep_their_limits() {
    elementwise_limits::<f32>();
    elementwise_limits::<f64>();
}

#[test]
fn log_loss_of_what_is_no_probability_is_nan() {
    let (losses, _) = evaluate(&LogLoss::new(), View::vector(&[2.0_f32, -1.0]), Labels::dense(&[1.0, 0.0]));
    assert!(losses.iter().all(|loss| loss.is_nan()));
}

#[test]
fn the_full_poisson_loss_of_a_large_count_does_not_cancel() {
    let counts: Vec<f32> = (0..37).map(|step| 1000.0 * 1.25_f32.powi(step)).collect();
    let logits: Vec<f32> = counts.iter().map(|count| (count + count.sqrt()).ln()).collect();
    let expected: Vec<f64> =
        logits.iter().zip(&counts).map(|(&x, &y)| full_poisson(x.into(), y.into())).collect();
    on_every_backend(|| {
        let (losses, _) =
            evaluate(&LogPoisson::new().full(true), View::vector(&logits), Labels::dense(&counts));
        // One rounding of a rate of 3e6 moves the loss by 2e-4; the textbook formula is off by 4.
        Tolerance { relative: 1e-4, absolute: 0.0 }.check_all("loss", &losses, &expected);
    });
}

/// Puts two classes, each `[x, y, derivative]`, at both ends and in the middle of rows whose other
/// classes are masked with `-inf`. For class ids the first of them is the right one.
#[track_caller]
fn two_classes<T: Number>(loss: &dyn Loss<T>, ids: bool, expected: f64, classes: [[f64; 3]; 2]) {
    for len in LENGTHS {
        for first in [0, len / 2, len - 1] {
            let [x, y, grad] = [(0, -INF), (1, -INF), (2, 0.0)].map(|(column, padding)| {
                let mut row = vec![padding; len];
                (row[first], row[(first + 1) % len]) = (classes[0][column], classes[1][column]);
                row
            });
            let (x, y, class) = (narrow::<T>(&x), narrow::<T>(&y), [first]);
            let labels =
                if ids { Labels::classes(View::new(&class, &[]).unwrap()) } else { Labels::dense(&y) };
            on_every_backend(|| {
                let found = evaluate(loss, View::vector(&x), labels);
                Tolerance::epsilons::<T>(16.0).check_all("loss", &found.0, &[expected]);
                Tolerance::epsilons::<T>(16.0).check_all("grad", &found.1, &grad);
            });
        }
    }
}

fn row_limits<T: Number>() {
    let (hinge, divergence, max) = (MultiClassHinge::<T>::new(), KlDivergence::<T>::new(), T::LARGEST);
    let margin = |expected, own, rival, slope: f64| {
        two_classes(&hinge, true, expected, [[own, 0.0, -slope], [rival, 0.0, slope]]);
    };
    margin(0.0, INF, 3.0, 0.0);
    margin(0.0, max, -max, 0.0);
    margin(0.0, -max, -INF, 0.0);
    margin(INF, -INF, 3.0, 1.0);
    margin(1.0, max, max, 1.0);
    margin(2_f64.powi(-60), 1.0, 2_f64.powi(-60), 1.0);

    let diverge = |expected, x: [f64; 2], y: [f64; 2], slope: f64| {
        two_classes(&divergence, false, expected, [[x[0], y[0], -slope], [x[1], y[1], slope]]);
    };
    diverge(0.0, [INF, 3.0], [INF, 0.0], 0.0);
    diverge(0.0, [max, -max], [max, -max], 0.0);
    diverge(0.0, [1025.0, 1026.5], [1.0, 2.5], 0.0);
    diverge(INF, [-INF, 0.0], [0.0, 0.0], 0.5);
    diverge(INF, [0.0, -INF], [0.0, -90.0], -(-90_f64).exp());
    diverge(INF, [INF, 0.0], [0.0, -800.0], 0.0);
    diverge(max, [-max, max], [0.0, 0.0], 0.5);
    diverge((-19_f64).exp().ln_1p(), [19.0, 0.0], [0.0, -INF], sigmoid(-19.0));
    // Against a uniform teacher the loss is log cosh(d / 2), for logits d apart.
    for apart in [2_f64.powi(-30), 2_f64.powi(-10), 0.5, 1.875, 2.125, 8.0] {
        let expected = (2.0 * (apart / 4.0).sinh().powi(2)).ln_1p();
        diverge(expected, [0.0, apart], [5.0, 5.0], (apart / 2.0).tanh() / 2.0);
    }
}

#[test]
fn row_losses_keep_their_limits() {
    row_limits::<f32>();
    row_limits::<f64>();
}

#[test]
fn a_row_without_a_softmax_has_no_divergence() {
    let (masked, plain) = ([f32::NEG_INFINITY; 5], [0.0; 5]);
    for (x, y) in [(masked, plain), (plain, masked), (plain, [0.0, 0.0, f32::NAN, 0.0, 0.0])] {
        let (losses, grad) = evaluate(&KlDivergence::new(), View::vector(&x), Labels::dense(&y));
        assert!(losses.iter().chain(&grad).all(|value| value.is_nan()));
    }
}

#[test]
fn rivals_that_tie_with_the_right_class_share_the_gradient() {
    for len in LENGTHS {
        let mut expected = vec![1.0 / (len - 1) as f64; len];
        expected[1] = -1.0;
        on_every_backend(|| {
            let labels = Labels::classes(View::new(&[1], &[]).unwrap());
            let (losses, grad) = evaluate(&MultiClassHinge::new(), View::vector(&vec![2.0; len]), labels);
            assert_eq!((losses, grad), (vec![1.0], expected.clone()));
        });
    }
}

#[test]
fn cosine_distance_takes_any_axis() {
    for shape in [[2, 3, 4, 5], [3, 2, 270, 1], [2, 0, 3, 2]] {
        let [x, y] = [1, 2].map(|seed| uniform(seed, shape.iter().product(), -1.0, 1.0));
        for axis in 0..4 {
            let (outer, width, inner): (usize, _, usize) =
                (shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product());
            let distance = |index: usize| {
                let members = (0..width).map(|step| (index / inner * width + step) * inner + index % inner);
                1.0 - members.map(|member| x[member] * y[member]).sum::<f64>()
            };
            let (loss, labels) = (CosineDistance::new().axis(axis as isize), View::new(&y, &shape).unwrap());
            let (losses, grad) = evaluate(&loss, View::new(&x, &shape).unwrap(), Labels::dense(labels));
            Tolerance::mixed(1e-13).check_all(
                "losses",
                &losses,
                &(0..outer * inner).map(distance).collect::<Vec<_>>(),
            );
            assert!(grad.iter().zip(&y).all(|(slope, y)| *slope == -y));
        }
    }
}

#[test]
fn a_closure_gets_whole_rows_of_labels() {
    let loss = PerRow::new(|x: &[f32], y, _| x[0] + y.iter().sum::<f32>()).reduction(Reduction::Sum);
    let x = View::matrix(&[[1.0, 9.0], [2.0, 9.0]]);
    for (labels, expected) in [(Labels::NONE, 3.0), (Labels::constant(0.5), 5.0), (Labels::dense(x), 24.0)] {
        assert_eq!(loss.forward(x, labels, Weights::ONE).unwrap().value(), expected);
    }
}

fn largest_means<T: Number>() {
    let mean = |losses: &[T], weight, reduction| {
        let weights = Weights::scalar(T::of(weight));
        Precomputed::new().reduction(reduction).forward(losses, Labels::NONE, weights).unwrap().value()
    };
    for (len, largest) in [(1, T::LARGEST), (5, T::LARGEST), (37, -T::LARGEST), (259, T::LARGEST)] {
        let losses = vec![T::of(largest); len];
        on_every_backend(|| {
            for weight in [0.1, 0.3, 0.7, 1.3, 11.0] {
                let mut metric = Mean::new();
                metric.update(&losses, Weights::scalar(T::of(weight))).unwrap();
                let found = [mean(&losses, weight, Reduction::MeanByWeight), metric.value().unwrap()];
                Tolerance::epsilons::<T>(16.0).check_all("mean", &found, &[largest; 2]);
            }
            assert_eq!(mean(&losses, 1.001, Reduction::MeanByCount).into(), largest * INF);
        });
    }
}

#[test]
fn a_weighted_mean_of_the_largest_numbers_is_finite() {
    largest_means::<f32>();
    largest_means::<f64>();
}

#[test]
fn an_upstream_of_zero_hides_nan_from_both_gradients() {
    let (mut grad, mut weight_grad) = ([7.0; 3], [7.0; 3]);
    let outputs =
        Outputs::new().grad(Grad::overwrite(&mut grad)).weight_grad(Grad::overwrite(&mut weight_grad));
    let (logits, weights) = (View::vector(&[NAN, INF, 3.0]), Weights::per_example(&[1.0, 1.0, 0.5]));
    let outputs = outputs.upstream(&[0.0, 0.0, 2.0]);
    SquaredError::new().compute(logits.into(), Labels::constant(0.0), weights, outputs).unwrap();
    assert_eq!((grad, weight_grad), ([0.0, 0.0, 6.0], [0.0, 0.0, 18.0]));
}

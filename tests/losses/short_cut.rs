//! Small plain softmax cross-entropies take a short cut, which must change no bit and no error.
//! Asking for each loss too makes the same call go through the general driver.

use crate::problem::STALE;
use crate::support::{Number, narrow, on_every_backend, uniform};
use losskit::loss::SoftmaxCrossEntropy;
use losskit::{Grad, Labels, Logits, Loss, Outputs, Reduction, View, Weights};

/// The length of a gradient, its scale, and whether it accumulates.
type Wanted = Option<(usize, f64, bool)>;

/// Returns whether both calls succeeded.
fn agree<T: Number>(
    loss: SoftmaxCrossEntropy<T>,
    logits: Logits<T>,
    labels: Labels<T>,
    weights: Weights<T>,
    wanted: Wanted,
) -> bool {
    let [short, general] = [false, true].map(|is_general| {
        let mut losses = vec![T::of(0.0); logits.shape()[0]];
        let mut out = vec![T::of(STALE); wanted.map_or(0, |(len, ..)| len)];
        let mut outputs = if is_general { Outputs::new().losses(&mut losses) } else { Outputs::new() };
        if let Some((_, scale, accumulates)) = wanted {
            let grad = Grad::overwrite(&mut out).scale(T::of(scale));
            outputs = outputs.grad(if accumulates { grad.accumulating() } else { grad });
        }
        let result = loss.compute(logits, labels, weights, outputs);
        assert!(result.is_ok() || out.iter().all(|&slope| slope == T::of(STALE)));
        // The sign and payload of NaN are not promised.
        let bits = |value: T| Some(value.into()).filter(|value: &f64| !value.is_nan()).map(f64::to_bits);
        let parts = result.map(|sum| {
            let numbers = [sum.value(), sum.weighted_sum(), sum.divisor(), sum.weight_sum()];
            (numbers.map(bits), sum.nonzero_count(), sum.count())
        });
        (parts, out.into_iter().map(bits).collect::<Vec<_>>())
    });
    assert_eq!(short, general, "{loss:?}, {:?}, {labels:?}, {weights:?}, {wanted:?}", logits.shape());
    short.0.is_ok()
}

fn check_bits<T: Number>() {
    let sizes =
        [0, 1, 2, 7, 15].into_iter().flat_map(|rows| [1, 3, 8, 9, 17, 64].map(|classes| (rows, classes)));
    for (seed, (rows, classes)) in (0..).zip(sizes.cycle().take(30 * 4)) {
        let mut draws = uniform(seed, 8, 0.0, 840.0).into_iter();
        let mut below = |count: usize| draws.next().unwrap() as usize % count;
        let (len, shape) = (rows * classes, [rows, classes]);
        let mut values = uniform(seed + 1000, len, -9.0, 9.0);
        if let (Some(last), Some(&odd)) =
            (values.last_mut(), [f64::NAN, f64::INFINITY, -f64::INFINITY].get(below(12)))
        {
            *last = odd;
        }
        let (values, dense) = (narrow::<T>(&values), narrow::<T>(&uniform(seed + 2000, len, 0.0, 1.0)));
        let ids: Vec<u8> =
            uniform(seed + 3000, rows, 0.0, classes as f64).iter().map(|&id| id as u8).collect();
        let size = [1.0, 1.0, -1.0, T::TINY / 8.0, T::LARGEST / 2.0][below(5)];
        let each: Vec<T> =
            uniform(seed + 4000, rows, -0.5, 2.0).iter().map(|w| T::of(w.max(0.0) * size)).collect();
        let one = [T::of(0.3 * size)];
        let weights = [
            Weights::ONE,
            Weights::scalar(one[0]),
            Weights::scalar(T::of(0.0)),
            Weights::broadcast(&one),
            Weights::per_example(&each),
            Weights::broadcast(&each),
        ][below(6)];
        let reduction = [
            Reduction::Sum,
            Reduction::MeanByWeight,
            Reduction::MeanByNonzero,
            Reduction::MeanByCount,
            Reduction::DivideBy(T::of(0.7)),
        ][below(5)];
        let loss =
            SoftmaxCrossEntropy::new().reduction(reduction).label_smoothing(T::of([0.0, 0.1][below(2)]));
        let labels = [Labels::classes(&ids), Labels::dense(View::new(&dense, &shape).unwrap())][below(2)];
        let scale = [1.0, 1.0, -0.3, 0.0, T::TINY][below(5)];
        let wanted =
            [None, Some((len, scale, false)), Some((len, scale, false)), Some((len, scale, true))][below(4)];
        assert!(agree(loss, View::new(&values, &shape).unwrap().into(), labels, weights, wanted));
    }
}

#[test]
fn it_gives_the_same_bits() {
    on_every_backend(|| {
        check_bits::<f32>();
        check_bits::<f64>();
    });
}

/// Every combination of good and bad operands, so that the order of the checks is compared too.
#[test]
fn it_gives_the_same_errors() {
    let (values, plain) = ([0.25_f32, 0.5, 1.0, 0.0, 0.75, 0.125], SoftmaxCrossEntropy::new());
    let matrix = |shape: [usize; 2]| View::new(&values[..shape[0] * shape[1]], &shape).unwrap();
    let losses = [plain, plain.label_smoothing(2.0), plain.reduction(Reduction::DivideBy(f32::NAN))];
    let labels = [
        Labels::classes(&[0, 2]),
        Labels::classes(&[0, 3]),
        Labels::classes(&[-1, 9]),
        Labels::classes(&[0]),
        Labels::classes(&[0_u8; 0]),
        Labels::dense(matrix([2, 3])),
        Labels::dense(matrix([3, 2])),
        Labels::dense(matrix([2, 0])),
        Labels::dense(&values),
    ];
    let weights = [
        Weights::ONE,
        Weights::per_example(&[1.0, 0.0]),
        Weights::per_example(&[f32::NAN]),
        Weights::per_example(&[1.0; 3]),
        Weights::broadcast(&[0.0; 0]),
    ];
    let mut counts = [0; 2];
    for logits in [[2, 3], [2, 0], [0, 3], [1, 6]].map(matrix) {
        for (loss, labels) in losses.iter().flat_map(|&loss| labels.map(|labels| (loss, labels))) {
            for (weights, len) in weights.iter().flat_map(|&weights| [0, 6].map(|len| (weights, len))) {
                counts[usize::from(agree(loss, logits.into(), labels, weights, Some((len, 1.0, false))))] +=
                    1;
            }
        }
    }
    assert!(counts[0] > 0 && counts[1] > 0);
}

/// Strides that leave no gap make an operand packed, though its buffer is longer than it is.
#[test]
fn it_reads_only_the_front_of_a_longer_buffer() -> losskit::Result<()> {
    let values = narrow::<f32>(&uniform(1, 12, 0.25, 2.0));
    let logits = Logits::from(&values).strided(&[2, 3], &[3, 1])?;
    for labels in
        [Labels::classes(&[2, 0, 9]).strided(&[2], &[1])?, Labels::dense(&values).strided(&[2, 3], &[3, 1])?]
    {
        for (buffer, len) in [(2, 1), (3, 1), (3, 2), (2, 0), (1, 0), (4, 3)] {
            let weights = Weights::per_example(&values[..buffer]).strided(&[len], &[1])?;
            let fits = agree(SoftmaxCrossEntropy::new(), logits, labels, weights, Some((6, 1.0, false)));
            assert_eq!(fits, len == 1 || len == 2);
        }
    }
    Ok(())
}

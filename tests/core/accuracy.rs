//! Small results, long sums and special values.

use crate::everywhere;
use crate::support::{Number, Tolerance, narrow, on_every_backend, reference, uniform, widen};
use losskit::loss::{Precomputed, SigmoidCrossEntropy};
use losskit::{Grad, Labels, Loss, Outputs, Reduction, Result, Weights, kernel};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

fn elementary<T: Number>() {
    let mut x =
        [uniform(1, 300, -2.0, 2.0), uniform(2, 300, T::TINY.ln() - 5.0, T::LARGEST.ln() + 5.0)].concat();
    x.extend(uniform(3, 300, T::TINY.ln() - 10.0, T::LARGEST.ln()).into_iter().map(f64::exp));
    x.extend([
        0.0,
        -0.0,
        1.0,
        -1.0,
        INF,
        -INF,
        NAN,
        T::TINY,
        T::LARGEST,
        -T::LARGEST,
        T::LARGEST.ln() - 1e-4,
    ]);
    let x = narrow::<T>(&x);
    type Kernel<'a, T> = &'a dyn Fn(&[T], &mut [T]) -> Result<()>;
    let check = |name, ours: Kernel<'_, T>, exact: fn(f64) -> f64| {
        let mut out = x.clone();
        ours(&x, &mut out).unwrap();
        let expected: Vec<T> = widen(&x).into_iter().map(|x| T::of(exact(x))).collect();
        Tolerance::epsilons::<T>(2.5).check_all(name, &out, &widen(&expected));
    };
    check("exp", &kernel::exp, f64::exp);
    check("log", &kernel::log, f64::ln);
    check("log1p", &kernel::log1p, f64::ln_1p);
    check("sigmoid", &|x, out| kernel::sigmoid(x, out), reference::sigmoid);
    check("softplus", &kernel::softplus, reference::softplus);
}

#[test]
fn elementary_functions_hold_over_the_whole_range() {
    everywhere!(elementary());
}

#[test]
fn the_mean_of_twenty_million_terms_does_not_drift() {
    let terms = vec![0.7_f32; 20_000_000];
    let tolerance = Tolerance { relative: 1e-6, absolute: 0.0 };
    on_every_backend(|| tolerance.check("mean", kernel::safe_mean(&terms, 2e7), 0.7_f32.into()));
    assert_eq!(kernel::count_nonzero(&terms[..(1 << 24) + 1]), (1 << 24) + 1);
}

#[test]
fn a_confident_class_keeps_its_tiny_loss() {
    on_every_backend(|| {
        let loss = kernel::sparse_softmax_cross_entropy(&[-3.0_f32, 18.0, -1.5], 1).unwrap();
        Tolerance { relative: 1e-6, absolute: 0.0 }.check("loss", loss, 4.156_523_853_647_917e-9);
    });
}

fn confident_backward<T: Number>(len: usize) {
    let (mut x, top) = (uniform(4, len, -2.0, 0.0), len / 2);
    x[top] = 30.0;
    let (logits, label) = (narrow::<T>(&x), narrow::<T>(&reference::one_hot(top, len)));
    let (p, tolerance, mut grad) = (reference::softmax(&x), Tolerance::epsilons::<T>(40.0), logits.clone());
    let rest = -reference::log_softmax(&x)[top].exp_m1();
    kernel::softmax_backward(&logits, &label, Grad::overwrite(&mut grad)).unwrap();
    tolerance.check("softmax", grad[top], p[top] * rest);
    kernel::log_softmax_backward(&logits, &label, Grad::overwrite(&mut grad)).unwrap();
    tolerance.check("log_softmax", grad[top], rest);
    kernel::sigmoid_backward(&logits, &label, Grad::overwrite(&mut grad)).unwrap();
    tolerance.check("sigmoid", grad[top], reference::sigmoid(30.0) * reference::sigmoid(-30.0));
}

#[test]
fn backward_passes_keep_tiny_gradients() {
    [2, 9, 40].into_iter().for_each(|len| everywhere!(confident_backward(len)));
}

fn special_rows<T: Number>(len: usize) {
    for (filler, special) in
        [(-INF, -INF), (-INF, NAN), (-INF, 1.0), (0.5, NAN), (0.5, INF), (0.5, -INF), (NAN, INF)]
    {
        for place in [0, len / 2, len - 1] {
            let mut x = vec![filler; len];
            x[place] = special;
            let (logits, tolerance) = (narrow::<T>(&x), Tolerance::epsilons::<T>(8.0));
            let (p, mut out) = (reference::softmax(&x), logits.clone());
            kernel::softmax(&logits, &mut out).unwrap();
            tolerance.check_all("softmax", &out, &p);
            kernel::log_softmax(&logits, &mut out).unwrap();
            tolerance.check_all("log_softmax", &out, &reference::log_softmax(&x));
            kernel::log_sum_exp_backward(&logits, Grad::overwrite(&mut out)).unwrap();
            tolerance.check_all("log_sum_exp_backward", &out, &p);
            let log_sum = reference::sum(x.iter().map(|x| x.exp())).ln();
            tolerance.check("log_sum_exp", kernel::log_sum_exp(&logits), log_sum);
            kernel::softmax_backward(&logits, &vec![T::of(1.0); len], Grad::overwrite(&mut out)).unwrap();
            tolerance.check_all("softmax_backward", &out, &p.iter().map(|p| p * 0.0).collect::<Vec<_>>());
        }
    }
}

#[test]
fn rows_with_nan_or_infinity_follow_the_limit() {
    [2, 5, 12, 32, 70].into_iter().for_each(|len| everywhere!(special_rows(len)));
}

fn special_binary<T: Number>() {
    let logits = [-INF, INF, NAN, 0.0, 19.0, -19.0, 80.0, -80.0, T::LARGEST, -T::LARGEST];
    let (x, y): (Vec<f64>, Vec<f64>) = logits.iter().flat_map(|&x| [(x, 0.0), (x, 0.25), (x, 1.0)]).unzip();
    let (losses, slopes): (Vec<f64>, Vec<f64>) =
        x.iter().zip(&y).map(|(&x, &y)| reference::sigmoid_cross_entropy(x, y, 0.0, 1.0)).unzip();
    let (mut each, mut grad) = (narrow::<T>(&x), narrow::<T>(&x));
    let outputs = Outputs::new().losses(&mut each).grad(Grad::overwrite(&mut grad));
    let loss = SigmoidCrossEntropy::new().reduction(Reduction::Sum);
    let sum = loss.compute((&narrow(&x)).into(), Labels::dense(&narrow(&y)), Weights::ONE, outputs).unwrap();
    assert!(sum.value().into().is_nan());
    Tolerance::epsilons::<T>(4.0).check_all("losses", &each, &losses);
    Tolerance::epsilons::<T>(4.0).check_all("grad", &grad, &slopes);
}

#[test]
fn extreme_binary_logits_keep_their_relative_accuracy() {
    everywhere!(special_binary());
}

fn huge<T: Number>(len: usize) {
    let (large, ones, tolerance) =
        (vec![T::of(T::LARGEST / 2.0); len], vec![T::of(1.0); len], Tolerance::epsilons::<T>(8.0));
    tolerance.check("kernel", kernel::safe_mean(&large, T::of(len as f64)), T::LARGEST / 2.0);
    tolerance.check("sum", kernel::sum(&large), INF);
    let loss = Precomputed::new().reduction(Reduction::MeanByWeight);
    let mean = loss.forward(&large, Labels::NONE, Weights::ONE).unwrap();
    tolerance.check("loss", mean.merge(mean).unwrap().value(), T::LARGEST / 2.0);
    // The weights' sum overflows, or its reciprocal does.
    for weights in [large, vec![T::of(T::TINY / 65536.0); len]] {
        for weights in [Weights::per_example(&weights), Weights::scalar(weights[0])] {
            let mut grad = ones.clone();
            let mean =
                loss.forward_backward(&ones, Labels::NONE, weights, Grad::overwrite(&mut grad)).unwrap();
            tolerance.check("extreme weights", mean.value(), 1.0);
            tolerance.check_all("their gradient", &grad, &vec![1.0 / len as f64; len]);
        }
    }
}

#[test]
fn a_mean_of_finite_terms_is_finite() {
    [3, 40, 1500].into_iter().for_each(|len| everywhere!(huge(len)));
}

#[test]
fn a_zero_divisor_gives_zero_even_over_nan() {
    let (weights, mut grad, mut weight_grad) = (Weights::per_example(&[1.0, -1.0]), [1.0_f32; 2], [1.0; 2]);
    let outputs =
        Outputs::new().grad(Grad::overwrite(&mut grad)).weight_grad(Grad::overwrite(&mut weight_grad));
    let loss = SigmoidCrossEntropy::new().reduction(Reduction::MeanByWeight);
    let mean = loss.compute((&[f32::NAN, 1.0]).into(), Labels::constant(1.0), weights, outputs).unwrap();
    assert_eq!((mean.value(), grad, weight_grad), (0.0, [0.0; 2], [0.0; 2]));
    assert_eq!(kernel::safe_divide(f32::NAN, 0.0), 0.0);
}

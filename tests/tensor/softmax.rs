//! Softmax, log-softmax and log-sum-exp.

use crate::support::{
    Number, Tolerance, config, finite_differences, narrow, on_every_backend, reference, uniform, widen,
};
use crate::{Layout, dot, gradient, pick, written};
use losskit::{Logits, View, tensor};
use proptest::prelude::*;

const NAMES: [&str; 6] = [
    "log_sum_exp",
    "log_sum_exp_backward",
    "softmax",
    "softmax_backward",
    "log_softmax",
    "log_softmax_backward",
];

/// The results by [`NAMES`]; the last four only for one axis. `upstream` is as long as the logits.
fn ours<T: Number>(layout: &Layout, logits: Logits<'_, T>, upstream: &[f64]) -> Vec<Vec<f64>> {
    let (len, results, axes) = (layout.len(), layout.kept().iter().product(), &layout.axes[..]);
    let (upstream, twos) = (narrow::<T>(upstream), vec![T::of(2.0); results]);
    let mut found = vec![
        written(results, |out| tensor::log_sum_exp(logits, axes, out)),
        gradient(len, |grad| tensor::log_sum_exp_backward(logits, axes, &twos, grad)),
    ];
    if let &[axis] = axes {
        found.extend([
            written(len, |out| tensor::softmax(logits, axis, out)),
            gradient(len, |grad| tensor::softmax_backward(logits, axis, &upstream, grad)),
            written(len, |out| tensor::log_softmax(logits, axis, out)),
            gradient(len, |grad| tensor::log_softmax_backward(logits, axis, &upstream, grad)),
        ]);
    }
    found
}

fn plain<T: Number>(layout: &Layout, logits: &[f64], upstream: &[f64]) -> Vec<Vec<f64>> {
    ours(layout, View::new(&narrow::<T>(logits), &layout.shape).unwrap().into(), upstream)
}

fn log_sum_exp(x: &[f64]) -> f64 {
    let top = reference::ranking(x)[0];
    if x[top] == f64::NEG_INFINITY { x.iter().sum() } else { x[top] - reference::log_softmax(x)[top] }
}

fn softmax_backward(x: &[f64], upstream: &[f64]) -> Vec<f64> {
    let (p, origin) = (reference::softmax(x), upstream[reference::ranking(x)[0]]);
    let moved: Vec<f64> = upstream.iter().map(|u| u - origin).collect();
    let mean = dot(&p, &moved);
    p.iter().zip(moved).map(|(p, u)| p * (u - mean)).collect()
}

fn definition(layout: &Layout, logits: &[f64], upstream: &[f64]) -> [Vec<f64>; 6] {
    let each = |map: fn(&[f64], &[f64]) -> Vec<f64>| {
        layout.build(|_, at| map(&pick(logits, at), &pick(upstream, at)))
    };
    [
        layout.fibres().iter().map(|fibre| log_sum_exp(&pick(logits, fibre))).collect(),
        each(|x, _| reference::softmax(x).iter().map(|p| 2.0 * p).collect()),
        each(|x, _| reference::softmax(x)),
        each(softmax_backward),
        each(|x, _| reference::log_softmax(x)),
        each(|x, u| reference::softmax_cross_entropy(x, u, 0.0).1.iter().map(|slope| -slope).collect()),
    ]
}

fn check<T: Number>(layout: &Layout, logits: &[f64], upstream: &[f64], tolerance: Tolerance) {
    let expected = definition(layout, logits, upstream);
    on_every_backend(|| {
        for ((found, expected), name) in plain::<T>(layout, logits, upstream).iter().zip(&expected).zip(NAMES)
        {
            tolerance.check_all(&format!("{name} of {layout:?}"), found, expected);
        }
    });
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn any_axes_match_the_definition(layout in Layout::any(), one in any::<bool>(), seed in 0..1000_u64) {
        let layout = if one { Layout::new(&layout.shape, &[(seed as usize % layout.shape.len()) as isize]) } else { layout };
        let (logits, upstream) = (uniform(seed, layout.len(), -6.0, 6.0), uniform(seed + 1, layout.len(), -1.0, 1.0));
        check::<f32>(&layout, &logits, &upstream, Tolerance::mixed(16.0 * f32::EPSILON as f64));
        check::<f64>(&layout, &logits, &upstream, Tolerance::mixed(16.0 * f64::EPSILON));
    }
}

#[test]
fn gradients_are_derivatives() {
    let (layout, logits) = (Layout::new(&[2, 4, 3], &[1]), uniform(1, 24, -3.0, 3.0));
    let upstream = uniform(2, 24, -1.0, 1.0);
    let found = plain::<f64>(&layout, &logits, &upstream);
    for (index, factors) in [(0, &[2.0; 6][..]), (2, &upstream), (4, &upstream)] {
        let slopes =
            finite_differences(&logits, |x| dot(&plain::<f64>(&layout, x, &upstream)[index], factors));
        Tolerance::mixed(1e-7).check_all(NAMES[index + 1], &found[index + 1], &slopes);
    }
}

#[test]
fn hard_fibres_keep_their_relative_accuracy() {
    const INFINITY: f64 = f64::INFINITY;
    // One logit and all the others: confident, shifted far, masked, at the edge of the range, tied.
    let kinds =
        [(0.0, -30.0), (1e6, 1e6 - 20.0), (5.0, -INFINITY), (1e38_f32.into(), 0.0), (-1000.0, -1000.0)];
    let undefined = [(-INFINITY, -INFINITY), (f64::NAN, 1.0), (f64::NAN, -INFINITY)];
    for layout in Layout::typical() {
        let top = |number: usize, fibre: &[usize]| reference::one_hot(number % fibre.len(), fibre.len());
        let upstream = layout.build(top);
        for kinds in [&kinds[..], &[&kinds[..2], &undefined].concat()] {
            for turn in [0, 2] {
                let logits = layout.build(|number, fibre| {
                    let (one, others) = kinds[(number + turn) % kinds.len()];
                    top(number, fibre)
                        .iter()
                        .map(|&is_top| if is_top == 1.0 { one } else { others })
                        .collect()
                });
                check::<f32>(&layout, &logits, &upstream, Tolerance::epsilons::<f32>(16.0));
            }
        }
    }
}

#[test]
fn equal_fibres_give_equal_bits() {
    for layout in Layout::typical() {
        let [logits, upstream] =
            [1, 2].map(|seed| layout.build(|_, fibre| uniform(seed, fibre.len(), -4.0, 4.0)));
        let fibres = layout.fibres();
        on_every_backend(|| {
            let found = plain::<f32>(&layout, &logits, &upstream);
            assert_eq!(found[0], vec![found[0][0]; fibres.len()]);
            for values in &found[1..] {
                assert!(
                    fibres.iter().all(|fibre| pick(values, fibre) == pick(values, &fibres[0])),
                    "{layout:?}"
                );
            }
        });
    }
}

#[test]
fn narrow_logits_are_widened() {
    for layout in Layout::typical() {
        let bytes: Vec<i8> = uniform(3, layout.len(), -128.0, 127.0).iter().map(|&x| x as i8).collect();
        let logits: Vec<f64> = bytes.iter().map(|&byte| (f64::from(byte) - 3.0) / 16.0).collect();
        let upstream = uniform(4, layout.len(), -1.0, 1.0);
        let quantized = Logits::int8(View::new(&bytes, &layout.shape).unwrap(), 0.0625, 3).unwrap();
        let expected = definition(&layout, &logits, &upstream);
        on_every_backend(|| {
            for ((found, expected), name) in
                ours::<f32>(&layout, quantized, &upstream).iter().zip(&expected).zip(NAMES)
            {
                Tolerance::mixed(2e-6).check_all(name, found, expected);
            }
        });
    }
}

#[test]
fn a_zero_upstream_hides_a_masked_fibre() {
    for layout in Layout::typical() {
        let (logits, zeros) = (vec![f32::NEG_INFINITY; layout.len()], vec![0.0; layout.fibres().len()]);
        let view = View::new(&logits, &layout.shape).unwrap();
        let slopes =
            gradient(logits.len(), |grad| tensor::log_sum_exp_backward(view, &layout.axes[..], &zeros, grad));
        assert_eq!(slopes, vec![0.0; logits.len()]);
    }
}

#[test]
fn no_terms_give_minus_infinity() {
    let found = plain::<f32>(&Layout::new(&[2, 0], &[1]), &[], &[]);
    assert_eq!(found.concat(), widen(&[f32::NEG_INFINITY; 2]));
}

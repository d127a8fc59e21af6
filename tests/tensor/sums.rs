//! Sums, means and broadcasting.

use crate::support::{Number, Tolerance, config, narrow, on_every_backend, reference, uniform};
use crate::{Layout, gradient, pick, written};
use losskit::View;
use losskit::tensor::{self, Axes};
use proptest::prelude::*;

fn sums_and_means<T: Number>(layout: &Layout, values: &[f64]) -> [Vec<f64>; 2] {
    let (data, axes) = (narrow::<T>(values), &layout.axes[..]);
    let (view, len) =
        (View::new(&data, &layout.shape).unwrap(), Axes::from(axes).output_len(&layout.shape).unwrap());
    [written(len, |out| tensor::sum(view, axes, out)), written(len, |out| tensor::mean(view, axes, out))]
}

fn matches_the_definition<T: Number>(layout: &Layout, seed: u64) {
    let (Layout { shape, axes }, fibres) = (layout, layout.fibres());
    let (values, count) = (uniform(seed, layout.len(), 0.5, 4.0), fibres[0].len() as f64);
    let sums: Vec<f64> = fibres.iter().map(|fibre| reference::sum(pick(&values, fibre))).collect();
    let divided = |values: &[f64]| values.iter().map(|value| value / count).collect::<Vec<_>>();
    let upstream = uniform(seed + 1, sums.len(), -2.0, 2.0);
    let repeated = layout.build(|number, fibre| vec![upstream[number]; fibre.len()]);
    let (large, small, close) = (narrow::<T>(&values), narrow::<T>(&upstream), Tolerance::epsilons::<T>(4.0));
    // Leading axes of size 1 may be left out of a shape that broadcasts.
    let short: Vec<usize> = layout.kept().into_iter().skip_while(|&size| size == 1).collect();
    on_every_backend(|| {
        let [found, means] = sums_and_means::<T>(layout, &values);
        close.check_all("sum", &found, &sums);
        close.check_all("mean", &means, &divided(&sums));
        assert_eq!(
            found,
            gradient(sums.len(), |grad| tensor::unbroadcast(View::new(&large, shape)?, &short, grad))
        );
        assert_eq!(
            repeated,
            gradient(large.len(), |out| tensor::broadcast(View::new(&small, &short)?, shape, out))
        );
        assert_eq!(
            repeated,
            gradient(large.len(), |grad| tensor::sum_backward(shape, &axes[..], &small, grad))
        );
        let slopes = gradient(large.len(), |grad| tensor::mean_backward(shape, &axes[..], &small, grad));
        close.check_all("mean_backward", &slopes, &divided(&repeated));
    });
}

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn any_axes_match_the_definition(layout in Layout::any(), seed in 0..1000_u64) {
        matches_the_definition::<f32>(&layout, seed);
        matches_the_definition::<f64>(&layout, seed);
    }
}

#[test]
fn long_sums_do_not_drift() {
    for (shape, axes) in [([400_000, 3, 1], &[0][..]), ([200_000, 2, 3], &[0, 2]), ([1, 2, 600_000], &[2])] {
        let tenths = vec![0.1_f32; shape.iter().product()];
        let mut means = vec![f32::NAN; Axes::from(axes).output_len(&shape).unwrap()];
        tensor::mean(View::new(&tenths, &shape).unwrap(), axes, &mut means).unwrap();
        Tolerance::epsilons::<f32>(4.0).check_all("mean", &means, &vec![0.1_f32.into(); means.len()]);
    }
}

/// Neighbouring results hold the largest number, the least normal one, an infinity and a NaN.
fn extremes_stay_in_their_own_result<T: Number>(turn: usize) {
    let mut kinds = [T::LARGEST, T::TINY, f64::INFINITY, -T::LARGEST, f64::NAN];
    kinds.rotate_left(turn);
    for layout in Layout::typical() {
        let values = layout.build(|number, fibre| match kinds[number % 5] {
            value if value.is_finite() => vec![value; fibre.len()],
            value => [vec![1.0; fibre.len() - 1], vec![value]].concat(),
        });
        on_every_backend(|| {
            let [sums, means] = sums_and_means::<T>(&layout, &values);
            let expected: Vec<f64> = (0..means.len()).map(|number| kinds[number % 5]).collect();
            Tolerance { absolute: 0.0, ..Tolerance::epsilons::<T>(4.0) }.check_all("mean", &means, &expected);
            for (sum, mean) in sums.into_iter().zip(expected).filter(|(_, mean)| mean.abs() == T::LARGEST) {
                assert_eq!(sum, mean * f64::INFINITY);
            }
        });
    }
}

#[test]
fn a_mean_of_finite_terms_is_finite() {
    // Some layouts have only three results.
    for turn in [0, 2] {
        extremes_stay_in_their_own_result::<f32>(turn);
        extremes_stay_in_their_own_result::<f64>(turn);
    }
    for len in (1..400).step_by(7) {
        for layout in [Layout::new(&[2, len], &[1]), Layout::new(&[len, 90], &[0])] {
            let [_, means] = sums_and_means::<f32>(&layout, &vec![f32::MIN.into(); layout.len()]);
            Tolerance::epsilons::<f32>(4.0).check("mean", means[0], f32::MIN.into());
        }
    }
}

#[test]
fn equal_fibres_give_equal_bits() {
    for layout in Layout::typical() {
        let values =
            layout.build(|_, fibre| uniform(1, fibre.len(), -1.0, 1.0).iter().map(|x| x.exp()).collect());
        on_every_backend(|| {
            for results in sums_and_means::<f32>(&layout, &values) {
                assert_eq!(results, vec![results[0]; results.len()], "{layout:?}");
            }
        });
    }
}

#[test]
fn nothing_sums_to_zero() {
    assert_eq!(sums_and_means::<f32>(&Layout::new(&[2, 0], &[1]), &[]), [[0.0; 2]; 2]);
    assert_eq!(sums_and_means::<f32>(&Layout::new(&[0, 70], &[1]), &[]), [[0.0; 0]; 2]);
    assert_eq!(sums_and_means::<f32>(&Layout::new(&[], &[]), &[3.0]), [[3.0]; 2]);
    assert_eq!(gradient::<f32>(0, |grad| tensor::mean_backward(&[0, 2], &[0], &[1.0; 2], grad)), [0.0; 0]);
}

//! Logits in the types that edge models give: int8, uint8, f16 and bf16.

#[path = "support/mod.rs"]
mod support;

use losskit::loss::{SigmoidCrossEntropy, SoftmaxCrossEntropy};
use losskit::{ErrorKind, Grad, Labels, Logits, Loss, Reduction, View, Weights, kernel};
use proptest::prelude::*;
use support::{Number, Tolerance, boundary_lengths, narrow, on_every_backend, reference, uniform};

/// Calls `check` with logits of this shape in each narrow type, and with what they stand for.
fn in_every_type<T: Number>(shape: &[usize], mut check: impl FnMut(Logits<'_, T>, &[f64])) {
    let random = uniform(7, shape.iter().product(), 0.0, 256.0);
    let unsigned: Vec<u8> = random.iter().map(|&value| value as u8).collect();
    let signed: Vec<i8> = unsigned.iter().map(|&value| (i16::from(value) - 128) as i8).collect();
    // Sixteenths of at most 8 bits are exact in all four.
    let exact: Vec<f64> = unsigned.iter().map(|&value| (f64::from(value) - 200.0) / 16.0).collect();
    check(Logits::uint8(View::new(&unsigned, shape).unwrap(), 0.0625, 200).unwrap(), &exact);
    check(Logits::int8(View::new(&signed, shape).unwrap(), 0.0625, 72).unwrap(), &exact);
    #[cfg(feature = "half")]
    {
        let halves: Vec<_> = exact.iter().map(|&value| half::f16::from_f64(value)).collect();
        check(Logits::f16(View::new(&halves, shape).unwrap()), &exact);
        let brains: Vec<_> = exact.iter().map(|&value| half::bf16::from_f64(value)).collect();
        check(Logits::bf16(View::new(&brains, shape).unwrap()), &exact);
    }
}

fn kernels_match<T: Number>(len: usize) {
    let (close, mut out) = (Tolerance::epsilons::<T>(16.0), vec![T::of(0.0); len]);
    in_every_type::<T>(&[len], |logits, exact| {
        kernel::softmax(logits, &mut out).unwrap();
        close.check_all("softmax", &out, &reference::softmax(exact));
        kernel::log_softmax(logits, &mut out).unwrap();
        close.check_all("log_softmax", &out, &reference::log_softmax(exact));
        kernel::sigmoid(logits, &mut out).unwrap();
        close.check_all("sigmoid", &out, &exact.iter().map(|&x| reference::sigmoid(x)).collect::<Vec<_>>());
        let mut best = vec![0; len.min(5)];
        kernel::top_k(logits, &mut best).unwrap();
        assert_eq!(best, reference::ranking(exact)[..best.len()]);
        assert_eq!(kernel::argmax(logits), best.first().copied());
    });
}

#[test]
fn kernels_take_every_narrow_type() {
    on_every_backend(|| {
        boundary_lengths().skip(1).for_each(kernels_match::<f32>);
        [1, 9, 300].into_iter().for_each(kernels_match::<f64>);
    });
}

fn cross_entropies_match(rows: usize, classes: usize) {
    let (shape, close) = ([rows, classes], Tolerance::epsilons::<f32>(32.0));
    let ids: Vec<usize> = (0..rows).map(|row| row * 7 % classes).collect();
    let one_hot: Vec<f64> = ids.iter().flat_map(|&id| reference::one_hot(id, classes)).collect();
    let dense = narrow::<f32>(&one_hot);
    let dense = Labels::dense(View::new(&dense, &shape).unwrap());
    let softmax = SoftmaxCrossEntropy::new().reduction(Reduction::Sum);
    let sigmoid = SigmoidCrossEntropy::new().reduction(Reduction::Sum);
    in_every_type::<f32>(&shape, |logits, exact| {
        let by_row = exact.chunks(classes).zip(one_hot.chunks(classes));
        let (row_losses, row_slopes): (Vec<_>, Vec<_>) =
            by_row.map(|(x, y)| reference::softmax_cross_entropy(x, y, 0.0)).unzip();
        let mut grad = vec![f32::NAN; exact.len()];
        for labels in [Labels::classes(&ids), dense] {
            let loss = softmax.forward_backward(logits, labels, Weights::ONE, Grad::overwrite(&mut grad));
            close.check("softmax loss", loss.unwrap().value(), reference::sum(row_losses.clone()));
            close.check_all("softmax gradient", &grad, &row_slopes.concat());
        }
        let (losses, slopes): (Vec<_>, Vec<_>) = exact
            .iter()
            .zip(&one_hot)
            .map(|(&x, &y)| reference::sigmoid_cross_entropy(x, y, 0.0, 1.0))
            .unzip();
        let loss = sigmoid.forward_backward(logits, dense, Weights::ONE, Grad::overwrite(&mut grad));
        close.check("sigmoid loss", loss.unwrap().value(), reference::sum(losses));
        close.check_all("sigmoid gradient", &grad, &slopes);
    });
}

#[test]
fn cross_entropies_take_every_narrow_type() {
    for (rows, classes) in
        [(1, 1), (3, 2), (1, 12), (37, 10), (17, 64), (2, 65), (2, 300), (260, 3), (9, 1000), (2, 4097)]
    {
        on_every_backend(|| cross_entropies_match(rows, classes));
    }
}

#[cfg(feature = "half")]
#[test]
fn every_half_precision_pattern_widens_exactly() {
    fn check(logits: Logits<'_, f32>, expected: &[f64]) {
        on_every_backend(|| {
            let (identity, mut found) = (losskit::loss::Precomputed::new(), vec![0.0; expected.len()]);
            identity.unreduced(logits, Labels::NONE, Weights::ONE, &mut found).unwrap();
            Tolerance::EXACT.check_all("widened", &found, expected);
        });
    }
    let halves: Vec<_> = (0..=u16::MAX).map(half::f16::from_bits).collect();
    check(Logits::f16(&halves), &halves.iter().map(|value| value.to_f64()).collect::<Vec<_>>());
    let brains: Vec<_> = (0..=u16::MAX).map(half::bf16::from_bits).collect();
    check(Logits::bf16(&brains), &brains.iter().map(|value| value.to_f64()).collect::<Vec<_>>());
}

/// Correctly rounded but for a thousandth of a step, which is well within the one step promised.
fn check_int8_output(logits: Logits<'_, f32>, exact: &[f64]) {
    let mut out = vec![0; exact.len()];
    kernel::softmax_to_int8(logits, &mut out).unwrap();
    let levels: Vec<f64> = reference::softmax(exact).iter().map(|p| (256.0 * p - 128.0).min(127.0)).collect();
    Tolerance { relative: 0.0, absolute: 0.501 }.check_all("int8 softmax", &out, &levels);
}

#[test]
fn int8_output_comes_from_every_narrow_type() {
    on_every_backend(|| boundary_lengths().skip(1).for_each(|len| in_every_type(&[len], check_int8_output)));
}

proptest! {
    #![proptest_config(support::config(200))]

    #[test]
    fn int8_output_is_within_one_step(
        values in prop::collection::vec(any::<i8>(), 1..40),
        log_scale in -12.0_f32..12.0,
        zero_point: i8,
    ) {
        let scale = log_scale.exp2();
        let exact: Vec<f64> =
            values.iter().map(|&value| (f64::from(value) - f64::from(zero_point)) * f64::from(scale)).collect();
        on_every_backend(|| check_int8_output(Logits::int8(&values, scale, zero_point).unwrap(), &exact));
    }
}

#[test]
fn int8_output_saturates_and_refuses_what_it_cannot_hold() {
    on_every_backend(|| {
        assert_eq!(kernel::softmax_to_int8(&[], &mut []), Ok(()));
        for len in [2, 16, 17, 300] {
            let (mut logits, mut out) = (vec![f32::NEG_INFINITY; len], vec![5; len]);
            assert_eq!(kernel::softmax_to_int8(&logits, &mut out).unwrap_err().operand(), "logits");
            logits[..2].copy_from_slice(&[0.0, f32::NAN]);
            assert_eq!(kernel::softmax_to_int8(&logits, &mut out).unwrap_err().operand(), "logits");
            assert_eq!(
                kernel::softmax_to_int8(&logits, &mut out[1..]).unwrap_err().kind(),
                ErrorKind::Length
            );
            assert_eq!(out, vec![5; len]);

            logits[1] = f32::INFINITY;
            kernel::softmax_to_int8(&logits, &mut out).unwrap();
            assert!(
                out.iter().enumerate().all(|(index, &level)| level == if index == 1 { 127 } else { -128 })
            );
        }
    });
}

/// The one-lane cross-entropy has its own way of bounding the error of a long row.
#[test]
fn one_lane_rows_do_not_drift() {
    const LEN: usize = 1 << 20;
    let (mut logits, labels) = (vec![-0.1_f32; LEN], vec![0.1_f32; LEN]);
    logits[LEN / 2] = 0.0;
    let (gap, label) = (f64::from(0.1_f32), f64::from(0.1_f32));
    let log_sum = ((LEN - 1) as f64 * (-gap).exp()).ln_1p();
    let close = Tolerance::epsilons::<f32>(8.0);
    losskit::Backend::Scalar
        .run(|| {
            close.check("sparse", kernel::sparse_softmax_cross_entropy(&logits, 0).unwrap(), log_sum + gap);
            let expected = label * (LEN as f64 * log_sum + (LEN - 1) as f64 * gap);
            close.check("dense", kernel::softmax_cross_entropy(&logits, &labels).unwrap(), expected);
        })
        .unwrap();
}

/// `.ci/cross` names the backend that each emulated CPU must get.
#[test]
fn the_default_backend_has_vectors() {
    let current = losskit::Backend::current();
    match std::env::var("EXPECTED_BACKEND") {
        Ok(expected) => assert_eq!(current.name(), expected),
        Err(_) => assert_eq!(
            current != losskit::Backend::Scalar,
            cfg!(any(target_feature = "sse2", all(target_arch = "aarch64", target_feature = "neon")))
        ),
    }
}

//! Ids and masks of every integer type, ignored labels, and narrow operands with known answers.

use crate::support::{Tolerance, narrow, uniform, widen};
use losskit::loss::{MultiClassHinge, SigmoidCrossEntropy, SigmoidFocal, SoftmaxCrossEntropy};
use losskit::{Grad, Labels, Logits, Loss, Outputs, Result, View, Weights};

/// The gradient, then the loss and the sum of the weights.
fn solve(
    loss: &dyn Loss<f32>,
    logits: Logits<f32>,
    labels: Labels<f32>,
    weights: Weights<f32>,
) -> Result<Vec<f64>> {
    let mut out = vec![9.0; logits.shape().iter().product()];
    let reduced = loss
        .compute(logits, labels, weights, Outputs::new().grad(Grad::overwrite(&mut out)))
        .inspect_err(|error| assert!(out.iter().all(|&slope| slope == 9.0), "wrote before {error}"))?;
    out.extend([reduced.value(), reduced.weight_sum()]);
    Ok(widen(&out))
}

/// Calls `check` with the same numbers as ids and as a mask, in each integer type.
fn in_every_type(ids: &[u8], mask: &[u8], check: impl Fn(&str, Labels<f32>, Weights<f32>)) {
    macro_rules! each {
        ($($type:ty),*) => {$(
            // Only the highest bit is set, which a narrowing cast would lose.
            let marks: Vec<$type> = mask.iter().map(|&bit| (bit as $type) << (<$type>::BITS - 1)).collect();
            let own: Vec<$type> = ids.iter().map(|&id| id as $type).collect();
            check(stringify!($type), Labels::classes(&own), Weights::mask(&marks));
        )*};
    }
    each!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
    if ids.iter().all(|&id| id < 2) {
        let [ids, mask] = [ids, mask].map(|bits| bits.iter().map(|&bit| bit == 1).collect::<Vec<_>>());
        check("bool", Labels::classes(&ids), Weights::mask(&mask));
    }
}

fn below(seed: u64, len: usize, count: usize) -> Vec<u8> {
    uniform(seed, len, 0.0, count as f64).iter().map(|&value| value as u8).collect()
}

#[test]
fn ids_and_masks_of_every_type_are_read_alike() {
    let (softmax, hinge, sigmoid) =
        (SoftmaxCrossEntropy::new(), MultiClassHinge::new(), SigmoidCrossEntropy::new());
    let cases: [(&dyn Loss<f32>, &[usize]); 7] = [
        (&softmax, &[15, 9]),
        (&softmax, &[17, 65]),
        (&softmax, &[300, 2]),
        (&hinge, &[15, 2]),
        (&hinge, &[40, 8]),
        (&sigmoid, &[17]),
        (&sigmoid, &[300]),
    ];
    for (loss, shape) in cases {
        let values = narrow::<f32>(&uniform(1, shape.iter().product(), -3.0, 3.0));
        let logits = View::new(&values, shape).unwrap().into();
        let (ids, mask) = (below(2, shape[0], *shape.get(1).unwrap_or(&2)), below(3, shape[0], 2));
        let [dense, weights] = [&ids, &mask].map(|own| own.iter().map(|&n| n.into()).collect::<Vec<f32>>());
        let labels = if shape.len() == 1 { Labels::dense(&dense) } else { Labels::classes(&ids) };
        let expected = solve(loss, logits, labels, Weights::per_example(&weights)).unwrap();
        in_every_type(&ids, &mask, |name, labels, mask| {
            let found = solve(loss, logits, labels, mask).unwrap();
            Tolerance::epsilons::<f32>(4.0).check_all(&format!("{name}, {shape:?}"), &found, &expected);
        });
    }
}

#[test]
fn a_wide_id_does_not_wrap_into_range() {
    let logits = View::matrix(&[[0.0_f32; 300]]).into();
    for labels in [
        Labels::classes(&[-1_i8]),
        Labels::classes(&[u16::MAX]),
        Labels::classes(&[(1_u64 << 32) + 1]),
        Labels::classes(&[u64::MAX]),
        Labels::classes(&[(1_u128 << 64) + 1]),
        Labels::classes(&[i128::MIN + 1]),
    ] {
        for loss in
            [&SoftmaxCrossEntropy::new().ignore_label(-100) as &dyn Loss<f32>, &MultiClassHinge::new()]
        {
            assert_eq!(solve(loss, logits, labels, Weights::ONE).unwrap_err().operand(), "labels");
        }
    }
}

#[test]
fn an_ignored_label_is_a_weight_of_zero() -> Result<()> {
    let (sigmoid, focal) = (SigmoidCrossEntropy::new(), SigmoidFocal::new());
    let (smoothed, softmax) = (sigmoid.label_smoothing(0.25), SoftmaxCrossEntropy::new());
    let pairs: [(&dyn Loss<f32>, &dyn Loss<f32>, usize); 4] = [
        (&sigmoid, &sigmoid.ignore_label(255), 1),
        (&smoothed, &smoothed.ignore_label(255), 1),
        (&focal, &focal.ignore_label(255), 1),
        (&softmax, &softmax.ignore_label(255), 3),
    ];
    for (plain, ignoring, width) in pairs {
        for rows in [1, 15, 16, 17, 257, 1100] {
            let mut ids = below(4, rows, 2);
            let mut values = narrow::<f32>(&uniform(5, rows * width, -3.0, 3.0));
            let weights = narrow::<f32>(&uniform(6, rows, 0.5, 2.0));
            let (mut zeroed, mut mask) = (weights.clone(), vec![true; rows]);
            for row in (0..rows).step_by(3) {
                (ids[row], values[row * width], zeroed[row], mask[row]) = (255, f32::NAN, 0.0, false);
            }
            let logits = View::new(&values, &[rows, width][..width.min(2)])?.into();
            let dense: Vec<f32> = ids.iter().map(|&id| id.into()).collect();
            let forms = [Labels::classes(&ids), Labels::dense(&dense)];
            for &labels in &forms[..if width == 1 { 2 } else { 1 }] {
                for (given, meant) in [
                    (Weights::ONE, Weights::mask(&mask)),
                    (Weights::per_example(&weights), Weights::per_example(&zeroed)),
                ] {
                    let expected = solve(plain, logits, labels, meant)?;
                    assert!(expected.iter().all(|value| value.is_finite()));
                    let found = solve(ignoring, logits, labels, given)?;
                    Tolerance::epsilons::<f32>(4.0).check_all(&format!("{rows} rows"), &found, &expected);
                }
                assert_eq!(solve(plain, logits, labels, Weights::ONE).unwrap_err().operand(), "labels");
            }
        }
    }
    Ok(())
}

/// The known answers have seven digits.
const DIGITS: Tolerance = Tolerance { relative: 2e-6, absolute: 0.0 };

#[test]
fn the_largest_16_bit_id_can_be_ignored() -> Result<()> {
    let logits = View::matrix(&[[0.5, 2.0, -1.0], [1.0, 1.0, 4.0]]).into();
    let loss = SoftmaxCrossEntropy::new().ignore_label(65535);
    let found = solve(&loss, logits, Labels::classes(&[1_u16, 65535]), Weights::ONE)?;
    DIGITS.check_all("u16", &found, &[0.1752904, -0.214403, 0.03911257, 0.0, 0.0, 0.0, 0.2413113, 1.0]);
    Ok(())
}

#[cfg(feature = "half")]
#[test]
fn a_bf16_teacher_close_to_its_student_loses_no_digits() -> Result<()> {
    let [student, teacher] = [57.25, 57.5].map(|last| [[58.0, 60.5, last].map(half::bf16::from_f32)]);
    let (logits, labels) = (Logits::bf16(View::matrix(&student)), Labels::bf16(View::matrix(&teacher)));
    let found = solve(&losskit::loss::KlDivergence::new(), logits, labels, Weights::ONE)?;
    DIGITS.check_all("bf16", &found, &[0.0007125503, 0.00868064, -0.00939319, 0.001219202, 1.0]);
    Ok(())
}

#[test]
fn int16_logits_span_their_whole_range() -> Result<()> {
    let logits = Logits::int16(View::matrix(&[[32767, -32768, 30000]]), 1.0 / 4096.0, 0)?;
    let found = solve(&SoftmaxCrossEntropy::new(), logits, Labels::classes(&[2]), Weights::ONE)?;
    DIGITS.check_all("int16", &found, &[0.6627419, 7.459998e-8, -0.6627419, 1.086907, 1.0]);
    for scale in [0.0, -1.0, f32::NAN, 1e35] {
        assert_eq!(Logits::<f32>::int16(&[0], scale, 0).unwrap_err().operand(), "scale");
    }
    Ok(())
}

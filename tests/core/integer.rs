//! The integer kernels against `f64`, held to their stated errors.

use crate::allocations::count;
use crate::quantized::Type;
use crate::support::{config, on_every_backend};
use losskit::kernel::integer::*;
use losskit::{ErrorKind, Result};
use proptest::prelude::*;
use std::fmt::Debug;

fn clamped<Q: Type>(value: i32) -> Q {
    value.clamp(Q::RANGE[0], Q::RANGE[1]).try_into().unwrap()
}

#[track_caller]
fn check_steps<Q: Type>(found: Q, exact: f64, [steps, zero_point]: [f64; 2], limit: usize) {
    let rounded: Q = clamped((exact * steps + zero_point).round() as i32);
    assert!(found.into().abs_diff(rounded.into()) as usize <= limit, "found {found:?}, expected {rounded:?}");
}

#[track_caller]
fn check_units(found: f64, exact: f64, limit: f64) {
    assert!((found - exact).abs() <= limit, "found {found}, expected {exact} within {limit}");
}

/// Checks the softmax, its logarithm and its cross-entropy for one row.
fn check_row<Q: Type>(scale: f32, logits: &[Q], label: usize) {
    let (table, classes) = (ExpTable::new(scale, 0).unwrap(), logits.len());
    let max: i32 = logits.iter().map(|&logit| logit.into()).max().unwrap();
    let shifted = |logit: Q| f64::from(scale) * f64::from(logit.into() - max);
    let log_sum = logits.iter().map(|&logit| shifted(logit).exp()).sum::<f64>().ln();

    let (mut probabilities, mut logarithms, mut grad) = (logits.to_vec(), logits.to_vec(), vec![0; classes]);
    softmax(&table, logits, classes, &mut probabilities).unwrap();
    log_softmax(&table, logits, classes, &mut logarithms).unwrap();
    let loss = sparse_softmax_cross_entropy(&table, logits, classes, &[label], Some(&mut grad)).unwrap();
    assert_eq!(sparse_softmax_cross_entropy(&table, logits, classes, &[label], None), Ok(loss));

    let (units, steps) = (2.0 + classes as f64 / 16_384.0, Q::CLASSES_PER_STEP.map(|per| 1 + classes / per));
    check_units(loss as f64, 65_536.0 * (log_sum - shifted(logits[label])), units);
    for (class, &logit) in logits.iter().enumerate() {
        let exact = shifted(logit) - log_sum;
        check_steps(probabilities[class], exact.exp(), Q::PROBABILITY, steps[0]);
        check_steps(logarithms[class], exact, Q::LOGARITHM, steps[1]);
        check_units(grad[class].into(), 32_768.0 * (exact.exp() - f64::from(class == label)), units);
    }
}

/// Checks the sigmoid and its cross-entropy against both labels.
fn check_elements<Q: Type>(scale: f32, zero_point: i32, logits: &[Q]) {
    let (table, mut out) = (ExpTable::new(scale, zero_point).unwrap(), logits.to_vec());
    Q::sigmoid(scale, zero_point, logits, &mut out).unwrap();
    for (&logit, found) in logits.iter().zip(out) {
        let x = f64::from(scale) * f64::from(logit.into() - zero_point);
        let probability = 1.0 / (1.0 + (-x).exp());
        check_steps(found, probability, Q::PROBABILITY, 1);
        for label in [0_u8, 1] {
            let (y, mut grad) = (f64::from(label), [0]);
            let loss = sigmoid_cross_entropy(&table, &[logit], &[label], Some(&mut grad)).unwrap();
            check_units(loss as f64, 65_536.0 * (x.max(0.0) - x * y + (-x.abs()).exp().ln_1p()), 2.0);
            check_units(grad[0].into(), 32_768.0 * (probability - y), 1.0);
        }
    }
}

/// `reach` is the distance between the ends of the type, in nats. The other floats are shares of it.
fn check_type<Q: Type>(reach: f64, spread: f64, shape: &[f64], zero_point: f64, label: usize) {
    let steps = f64::from(Q::RANGE[1] - Q::RANGE[0] + 1);
    let at = |place: f64| Q::RANGE[0] + (place * steps) as i32;
    let logits: Vec<Q> = shape.iter().map(|place| clamped(at(zero_point + place * spread))).collect();
    check_row((reach / steps) as f32, &logits, label % logits.len());
    check_elements((reach / steps) as f32, at(zero_point), &logits);
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn errors_are_as_stated(
        reach in prop_oneof![4 => 0.0..8_f64, 1 => -30.0..15.99_f64].prop_map(f64::exp2),
        spread in (-7.0..1_f64).prop_map(f64::exp2),
        shape in prop_oneof![9 => 1..20_usize, 1 => 20..700_usize]
            .prop_flat_map(|classes| prop::collection::vec(-1.0..1_f64, classes)),
        zero_point in 0.0..1_f64,
        label: usize,
    ) {
        check_type::<i8>(reach, spread, &shape, zero_point, label);
        check_type::<u8>(reach, spread, &shape, zero_point, label);
        check_type::<i16>(reach, spread, &shape, zero_point, label);
    }
}

#[test]
fn errors_are_as_stated_at_the_limits_of_scale_and_logits() {
    for scale in [f32::from_bits(1), 1e-9, 1_f32.next_down()] {
        for label in 0..3 {
            check_row(scale * 256.0, &[i8::MIN, i8::MAX, i8::MAX], label);
            check_row(scale, &[i16::MIN, i16::MAX, i16::MAX], label);
        }
        check_elements(scale * 256.0, 255, &[0_u8, 254, 255]);
        check_elements(scale, -32_768, &[i16::MIN, -32_767, i16::MAX]);
    }
}

/// Equal terms have equal rounding errors, which add up.
#[test]
fn errors_are_as_stated_for_long_rows_of_equal_logits() {
    for (classes, distance) in
        [(4096, 222), (4097, 222), (9000, 0), (20_000, 222), (20_000, 205), (40_000, 255)]
    {
        let row = |top: i32, step: i32| (0..classes).map(move |class| top - step * distance * class.min(1));
        check_row(0.0625, &row(127, 1).map(clamped).collect::<Vec<i8>>(), 0);
        check_row(0.0004, &row(32_767, 213).map(clamped).collect::<Vec<i16>>(), 1);
    }
}

fn softmax_of(scale: f32, logits: &[i8]) -> Vec<i8> {
    let mut out = vec![0; logits.len()];
    softmax(&ExpTable::new(scale, 0).unwrap(), logits, logits.len(), &mut out).unwrap();
    out
}

#[test]
fn a_large_sum_overflows_neither_accumulator_nor_shift() {
    for classes in [513, 600, 4096, 5000, 8192, 8193] {
        assert_eq!(softmax_of(0.0625, &vec![127; classes]), vec![-128; classes]);
    }
    assert_eq!(softmax_of(0.0625, &[127; 511]), [-127; 511]);
}

#[test]
fn a_distance_from_the_maximum_need_not_fit_int8() {
    assert_eq!(softmax_of(1.0 / 128.0, &[127, -128, 0]), [42, -105, -65]);
}

#[test]
fn small_terms_that_matter_together_are_kept() {
    let (mut logits, mut expected) = (vec![-17; 5000], vec![-128; 5000]);
    (logits[0], expected[0]) = (127, 30);
    assert_eq!(softmax_of(0.0625, &logits), expected);
}

#[test]
fn a_large_scale_does_not_saturate_the_sigmoid() {
    let mut out = [0; 5];
    i8::sigmoid(4.0, -100, &[-128, -101, -100, -99, 127], &mut out).unwrap();
    assert_eq!(out, [-128, -123, 0, 123, 127]);
    i8::sigmoid(100.0, -100, &[-128, -101, -100, -99, 127], &mut out).unwrap();
    assert_eq!(out, [-128, -128, 0, 127, 127]);
}

#[test]
fn a_certain_and_right_prediction_has_no_loss_and_no_gradient() {
    let (table, mut grad) = (ExpTable::<i8>::new(0.5, 0).unwrap(), [1; 2]);
    assert_eq!(sparse_softmax_cross_entropy(&table, &[-100, 100], 2, &[1], Some(&mut grad)), Ok(0));
    assert_eq!(grad, [0, 0]);
    assert_eq!(sigmoid_cross_entropy(&table, &[-100, 100], &[0, 1], Some(&mut grad)), Ok(0));
    assert_eq!(grad, [0, 0]);
}

fn scattered<Q: Type>(len: usize) -> Vec<Q> {
    let steps = (Q::RANGE[1] - Q::RANGE[0] + 1) as u32;
    let scatter = |index: u32| (index * index).wrapping_mul(0x9e37_79b9) >> 13;
    (0..len as u32).map(|index| clamped(Q::RANGE[0] + (scatter(index) % steps) as i32)).collect()
}

fn check_batch<Q: Type>(scale: f32, rows: usize, classes: usize) {
    let (table, logits) = (ExpTable::new(scale, 3).unwrap(), scattered::<Q>(rows * classes));
    for kernel in [softmax::<Q>, log_softmax::<Q>] {
        let (mut whole, mut by_row) = (logits.clone(), logits.clone());
        for (row, out) in logits.chunks(classes).zip(by_row.chunks_mut(classes)) {
            kernel(&table, row, classes, out).unwrap();
        }
        on_every_backend(|| {
            whole.fill(Q::default());
            assert_eq!(count(|| kernel(&table, &logits, classes, &mut whole).unwrap()), 0);
            assert_eq!(whole, by_row, "{rows} rows of {classes}");
        });
    }

    let labels: Vec<usize> = (0..rows).map(|row| row * 7 % classes).collect();
    let (mut whole, mut by_row) = (vec![0; logits.len()], vec![0; logits.len()]);
    let each = logits.chunks(classes).zip(&labels).zip(by_row.chunks_mut(classes));
    let sum = each
        .map(|((row, &label), grad)| sparse_softmax_cross_entropy(&table, row, classes, &[label], Some(grad)))
        .sum();
    assert_eq!(sparse_softmax_cross_entropy(&table, &logits, classes, &labels, Some(&mut whole)), sum);
    assert_eq!(whole, by_row);

    let labels: Vec<bool> = (0..logits.len()).map(|index| index % 3 == 0).collect();
    let each = logits.iter().zip(&labels).zip(by_row.chunks_mut(1));
    let sum = each
        .map(|((&logit, &label), grad)| sigmoid_cross_entropy(&table, &[logit], &[label], Some(grad)))
        .sum();
    assert_eq!(sigmoid_cross_entropy(&table, &logits, &labels, Some(&mut whole)), sum);
    assert_eq!(whole, by_row);
}

#[test]
fn a_batch_gives_the_bits_of_its_rows() {
    for classes in 1..=18 {
        for rows in [0, 2, 16, 17, 32, 33, 50] {
            check_batch::<i8>(if rows % 2 == 0 { 0.02 } else { 0.3 }, rows, classes);
        }
        check_batch::<u8>(0.001, 49, classes);
        check_batch::<i16>(0.0001, 3, classes);
    }
}

#[test]
fn uint8_has_the_bits_of_int8_plus_128() {
    let signed = scattered::<i8>(240);
    let shifted = |values: &[i8]| values.iter().map(|&value| value as u8 ^ 128).collect::<Vec<_>>();
    let (unsigned, mut expected, mut found) = (shifted(&signed), signed.clone(), vec![0; 240]);
    softmax(&ExpTable::new(0.03, -7).unwrap(), &signed, 6, &mut expected).unwrap();
    softmax(&ExpTable::new(0.03, 121).unwrap(), &unsigned, 6, &mut found).unwrap();
    assert_eq!(found, shifted(&expected));
    i8::sigmoid(0.03, -7, &signed, &mut expected).unwrap();
    u8::sigmoid(0.03, 121, &unsigned, &mut found).unwrap();
    assert_eq!(found, shifted(&expected));
}

#[track_caller]
fn check_refusal<T: Debug>(result: Result<T>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.to_string().as_str()), (kind, message));
}

#[test]
fn a_refused_scale_or_zero_point_leaves_the_table_as_it_was() {
    let (mut exps, mut sigmoids) =
        (ExpTable::<i8>::new(0.1, 0).unwrap(), SigmoidTable::<u8>::new(0.1, 0).unwrap());
    let (before, kind) = ((exps.clone(), sigmoids.clone()), ErrorKind::InvalidOption);
    for scale in [0.0, -0.0, -1.0, 256.0, f32::INFINITY, f32::NAN, -f32::NAN] {
        check_refusal(exps.rebuild(scale, 0), kind, "scale: must be above 0 and below 256");
        check_refusal(sigmoids.rebuild(scale, 0), kind, "scale: must be above 0 and below 256");
    }
    check_refusal(ExpTable::<i16>::new(1.0, 0), kind, "scale: must be above 0 and below 1");
    let message = "zero_point: must be a value of the logits' type";
    check_refusal(exps.rebuild(0.2, 128), kind, message);
    check_refusal(sigmoids.rebuild(0.2, -1), kind, message);
    assert_eq!((exps, sigmoids), before);
}

#[test]
fn a_refused_call_names_the_cause_and_writes_nothing() {
    use ErrorKind::{Label, Length, Shape};
    let (table, logits, mut out, mut grad) = (&ExpTable::new(0.1, 0).unwrap(), &[1_i8; 6], [9; 6], [9; 6]);
    for kernel in [softmax::<i8>, log_softmax::<i8>] {
        check_refusal(kernel(table, logits, 0, &mut out), Shape, "classes: is 0, expected 1 to 16777216");
        let message = "classes: is 16777217, expected 1 to 16777216";
        check_refusal(kernel(table, &[], 16_777_217, &mut []), Shape, message);
        let message = "logits: is 6, expected a length that is a multiple of classes";
        check_refusal(kernel(table, logits, 4, &mut out), Length, message);
        check_refusal(kernel(table, logits, 3, &mut out[..3]), Length, "out: length is 3, expected 6");
    }
    check_refusal(i8::sigmoid(0.1, 0, logits, &mut out[..5]), Length, "out: length is 5, expected 6");

    let mut sparse = |classes, labels: &[i64], len| {
        sparse_softmax_cross_entropy(table, logits, classes, labels, Some(&mut grad[..len]))
    };
    check_refusal(sparse(0, &[], 6), Shape, "classes: is 0, expected 1 to 16777216");
    check_refusal(sparse(3, &[0], 6), Length, "logits: length is 6, expected 3");
    check_refusal(sparse(3, &[0, 0], 3), Length, "grad: length is 3, expected 6");
    check_refusal(sparse(3, &[0, 3], 6), Label, "labels: is 3 at row 1, expected a class id in [0, 3)");
    check_refusal(sparse(3, &[0, -1], 6), Label, "labels: is -1 at row 1, expected a class id in [0, 3)");

    let mut binary =
        |labels: &[i8], len| sigmoid_cross_entropy(table, logits, labels, Some(&mut grad[..len]));
    check_refusal(binary(&[0; 5], 6), Length, "labels: length is 5, expected 6");
    check_refusal(binary(&[0; 6], 5), Length, "grad: length is 5, expected 6");
    check_refusal(
        binary(&[0, 1, 0, 1, 0, 2], 6),
        Label,
        "labels: is 2 at row 5, expected a class id in [0, 2)",
    );
    assert_eq!((out, grad), ([9; 6], [9; 6]));
}

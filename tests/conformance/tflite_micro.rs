//! TFLite Micro's int8 operators, bit for bit.

use crate::case::{Case, Tensor, Verdict};
use losskit::kernel::integer::{self, ExpTable, SigmoidTable};

pub(crate) fn check(case: &Case) -> Option<Verdict> {
    let op = case.op.strip_prefix("tflite_micro_")?;
    let [scale, zero_point, output_scale, output_zero_point] =
        ["input_scale", "input_zero_point", "output_scale", "output_zero_point"]
            .map(|name| case.param(name).unwrap());
    assert_eq!((output_scale, output_zero_point), (1.0 / 256.0, -128.0), "not TFLite's output");
    let (input, zero_point) = (case.input("logits"), zero_point as i32);
    let (logits, expected) = (bytes(&input), bytes(&Tensor::parse(&case.expect["loss"])));
    let mut found = vec![0; logits.len()];
    match op {
        "softmax" => {
            let (table, classes) = (ExpTable::new(scale, zero_point).unwrap(), *input.shape.last().unwrap());
            integer::softmax(&table, &logits, classes, &mut found).unwrap();
            assert_eq!(found, expected);
            // A batch may take another path than one row.
            for (row, expected) in logits.chunks(classes).zip(expected.chunks(classes)) {
                integer::softmax(&table, row, classes, &mut found[..classes]).unwrap();
                assert_eq!(&found[..classes], expected);
            }
        }
        "sigmoid" => {
            integer::sigmoid(&SigmoidTable::new(scale, zero_point).unwrap(), &logits, &mut found).unwrap();
            if scale >= 4.0 && found != expected {
                for ((&logit, found), expected) in logits.iter().zip(found).zip(expected) {
                    let right = sigmoid(f64::from(scale) * f64::from(i32::from(logit) - zero_point));
                    assert_eq!(
                        found,
                        if expected.abs_diff(right) > 1 { right } else { expected },
                        "of {logit}"
                    );
                }
                return Some(Verdict::Differs("TFLite Micro saturates too early from a scale of 4 on"));
            }
            assert_eq!(found, expected);
        }
        _ => return None,
    }
    Some(Verdict::Matched)
}

fn bytes(tensor: &Tensor) -> Vec<i8> {
    tensor.ids().into_iter().map(|value| value.try_into().unwrap()).collect()
}

fn sigmoid(logit: f64) -> i8 {
    ((256.0 / (1.0 + (-logit).exp())).round() - 128.0) as i8
}

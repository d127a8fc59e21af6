//! The integer kernels against `f64`, within the errors of `docs/integer.md`.

use crate::on_every_backend;
use crate::quantized::Type;
use arbitrary::Arbitrary;
use losskit::Result;
use losskit::kernel::integer::*;
use losskit_fuzz::allocations;
use losskit_fuzz::input::{Float, Length, Values};
use losskit_fuzz::reference;
use std::fmt::Debug;

/// What the buffers hold before a call.
const STALE: i32 = 9;

#[derive(Arbitrary, Debug)]
pub struct Case {
    element: u8,
    by_row: bool,
    scale: Scale,
    zero_point: i32,
    rows: Length,
    classes: Length,
    /// Stretches a row to where its errors may grow, and its sum leaves 32 bits, if it is below 8.
    stretch: u8,
    /// Makes the logits, the outputs or the labels too long, if it is 0 to 2.
    too_long: Option<u8>,
    logits: Values,
    labels: Values,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Scale {
    /// The distance between the ends of the type, from 2⁻⁴ to 2¹⁶ nats.
    Reach(u16),
    Any(Float),
}

fn nearest<Q: Type>(value: f64) -> Q {
    (value.round() as i32).clamp(Q::RANGE[0], Q::RANGE[1]).try_into().unwrap()
}

/// Calls `kernel` on a buffer of `len`. It must refuse, and write nothing, exactly unless `is_valid`.
#[track_caller]
fn call<Q: Type, R: Debug>(
    len: usize,
    is_valid: bool,
    kernel: impl FnOnce(&mut [Q]) -> Result<R>,
) -> Option<(R, Vec<Q>)> {
    let (mut out, mut result) = (vec![nearest::<Q>(STALE.into()); len], None);
    assert_eq!(allocations::count(|| result = Some(kernel(&mut out))), 0);
    let result = result.unwrap();
    assert_eq!(result.is_ok(), is_valid, "{result:?}");
    assert!(is_valid || out.iter().all(|&value| value.into() == STALE), "wrote before {result:?}");
    Some((result.ok()?, out))
}

#[track_caller]
fn check_steps<Q: Type>(found: Q, exact: f64, [steps, zero_point]: [f64; 2], limit: usize) {
    let rounded = nearest::<Q>(exact * steps + zero_point);
    assert!(found.into().abs_diff(rounded.into()) as usize <= limit, "found {found:?}, expected {rounded:?}");
}

#[track_caller]
fn check_units(found: f64, exact: f64, limit: f64) {
    assert!((found - exact).abs() <= limit, "found {found}, expected {exact} within {limit}");
}

impl Case {
    pub fn check(&self) {
        match self.element % 3 {
            0 => self.check_as::<i8>(),
            1 => self.check_as::<u8>(),
            _ => self.check_as::<i16>(),
        }
    }

    fn extra(&self, operand: u8) -> usize {
        usize::from(self.too_long == Some(operand))
    }

    fn check_as<Q: Type>(&self) {
        let ([low, high], steps) = (Q::RANGE, Q::RANGE[1] - Q::RANGE[0] + 1);
        let scale = match self.scale {
            Scale::Reach(code) => {
                ((f64::from(code) / 65_536.0 * 20.0 - 4.0).exp2() / f64::from(steps)) as f32
            }
            Scale::Any(scale) => scale.get::<f32>() as f32,
        };
        // One in each direction is out of range.
        let zero_point = low - 1 + self.zero_point.wrapping_sub(low - 1).rem_euclid(steps + 2);
        let is_valid = scale > 0.0 && scale < (65_536 / steps) as f32 && (low..=high).contains(&zero_point);
        let table = ExpTable::<Q>::new(scale, zero_point);
        assert_eq!(table.is_ok(), is_valid, "{scale} and {zero_point}");
        let Ok(table) = table else { return assert!(Q::sigmoid(scale, zero_point, &[], &mut []).is_err()) };

        let classes = self.classes.get() * if self.by_row && self.stretch < 8 { 33 } else { 1 };
        let rows = self.rows.get().min((2200 / classes.max(1)).max(1));
        let logits = self.logits.fill::<f64>(rows * classes + self.extra(0), low.into(), high.into());
        let logits: Vec<Q> = logits.into_iter().map(nearest::<Q>).collect();
        let real = |&logit: &Q| f64::from(scale) * f64::from(logit.into() - zero_point);
        let reals: Vec<f64> = logits.iter().map(real).collect();
        if self.by_row {
            return self.check_rows(&table, (&logits, &reals), rows, classes);
        }
        let fits = self.extra(1) == 0;
        let written =
            call(logits.len() + self.extra(1), fits, |out| Q::sigmoid(scale, zero_point, &logits, out));
        for (found, &x) in written.into_iter().flat_map(|((), out)| out).zip(&reals) {
            check_steps(found, reference::sigmoid(x), Q::PROBABILITY, 1);
        }
        self.check_binary(&table, &logits, &reals);
    }

    fn check_rows<Q: Type>(
        &self,
        table: &ExpTable<Q>,
        (logits, reals): (&[Q], &[f64]),
        rows: usize,
        classes: usize,
    ) {
        let (len, labels) = (logits.len() + self.extra(1), self.labels.ids(rows + self.extra(2), classes));
        let logs: Vec<f64> = reals.chunks(classes.max(1)).flat_map(reference::log_softmax).collect();
        let fits = classes > 0 && logits.len().is_multiple_of(classes) && len == logits.len();
        let steps = Q::CLASSES_PER_STEP.map(|per| 1 + classes / per);

        let probabilities = call(len, fits, |out| softmax(table, logits, classes, out));
        on_every_backend(|| {
            assert_eq!(call(len, fits, |out| softmax(table, logits, classes, out)), probabilities)
        });
        let logarithms = call(len, fits, |out| log_softmax(table, logits, classes, out));
        if let (Some(((), probabilities)), Some(((), logarithms))) = (probabilities, logarithms) {
            for (index, &log) in logs.iter().enumerate() {
                check_steps(probabilities[index], log.exp(), Q::PROBABILITY, steps[0]);
                check_steps(logarithms[index], log, Q::LOGARITHM, steps[1]);
            }
            // A large batch takes other loops than a row alone.
            let mut alone = logits[..classes.min(len)].to_vec();
            softmax(table, &logits[len - alone.len()..], classes, &mut alone).unwrap();
            assert!(probabilities.ends_with(&alone), "the last row has other bits than alone");
        }

        let fits =
            fits && labels.len() * classes == len && labels.iter().all(|id| (0..classes as i64).contains(id));
        let entropy =
            |grad: Option<&mut [i16]>| sparse_softmax_cross_entropy(table, logits, classes, &labels, grad);
        let Some((loss, grad)) = call(len, fits, |grad| entropy(Some(grad))) else { return };
        assert_eq!(entropy(None), Ok(loss));
        let units = (2 + classes / 16_384) as f64;
        let exact: f64 = logs.chunks(classes).zip(&labels).map(|(row, &id)| -row[id as usize]).sum();
        check_units(loss as f64, 65_536.0 * exact, units * labels.len() as f64);
        for (index, log) in logs.iter().enumerate() {
            let label = f64::from(labels[index / classes] as usize == index % classes);
            check_units(grad[index].into(), 32_768.0 * (log.exp() - label), units);
        }
    }

    fn check_binary<Q: Type>(&self, table: &ExpTable<Q>, logits: &[Q], reals: &[f64]) {
        let (len, labels) = (logits.len() + self.extra(1), self.labels.ids(logits.len() + self.extra(2), 2));
        let fits = [len, labels.len()] == [logits.len(); 2] && labels.iter().all(|id| (0..2).contains(id));
        let written = call(len, fits, |grad| sigmoid_cross_entropy(table, logits, &labels, Some(grad)));
        let Some((loss, grad)) = written else { return };
        let mut sum = 0;
        for (index, (&x, &label)) in reals.iter().zip(&labels).enumerate() {
            let (exact, slope) = reference::sigmoid_cross_entropy(x, label as f64, 0.0, 1.0);
            let own = sigmoid_cross_entropy(table, &[logits[index]], &[label], None).unwrap();
            check_units(own as f64, 65_536.0 * exact, 2.0);
            check_units(grad[index].into(), 32_768.0 * slope, 1.0);
            sum += own;
        }
        assert_eq!(loss, sum);
    }
}

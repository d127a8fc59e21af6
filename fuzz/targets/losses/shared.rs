//! Every loss of the tests' two tables, in `f32`. On any bits a call must not panic, nor write if it refuses.
//! On numbers of ordinary size it must follow the definition.

use crate::problem::Problem;
use crate::subjects::{KINDS, Operands, subject};
use crate::table::table;
use arbitrary::Arbitrary;
use losskit_fuzz::input::{AnyBackend, Float, Length, Mean, Values};
use losskit_fuzz::numbers::{narrow, widen};

#[derive(Arbitrary, Debug)]
pub struct Case {
    backend: AnyBackend,
    kind: u8,
    sizes: [Length; 3],
    mean: Mean,
    seed: u8,
    /// Replace some logits, labels and weights of a row of `table`.
    spots: Vec<(u8, u16, Float)>,
    /// The inputs and weights of a subject.
    values: [Values; 4],
}

fn check_losses(name: &str, found: &[f64], expected: impl Iterator<Item = f64>) {
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= 1e-4 * (1.0 + expected.abs()), "{name}: {found} for {expected}");
    }
}

impl Case {
    pub fn check(&self) {
        let kind = usize::from(self.kind / 2);
        self.backend.run(|| {
            if self.kind.is_multiple_of(2) { self.check_row(kind) } else { self.check_subject(kind % KINDS) }
        });
    }

    fn check_row(&self, kind: usize) {
        let table = table::<f32>();
        let (entry, batch) = (&table[kind % table.len()], self.sizes[0].get().min(20));
        let mut problem = Problem::new(entry, self.seed.into(), batch, self.sizes[1].get().clamp(1, 300));
        for &(which, place, value) in &self.spots {
            let operands = [&mut problem.logits, &mut problem.labels, &mut problem.weights];
            let values = operands.into_iter().nth(usize::from(which % 3)).unwrap();
            if let Some(place) = usize::from(place).checked_rem(values.len()) {
                values[place] = value.get::<f32>();
            }
        }
        let answer = problem.with_call(|call| problem.answer(entry, call));
        if self.spots.is_empty() {
            let each = problem.weights.iter().enumerate().map(|(index, weight)| {
                let (x, y) = problem.operands(index);
                weight * (entry.definition)(&x, &y)
            });
            check_losses(entry.name, &answer.unwrap().losses, each);
        }
    }

    fn check_subject(&self, kind: usize) {
        let (sizes, mut turn) =
            ([0, 1, 2].map(|k| self.sizes[k].get().clamp(1, [20, 70, 6][k])), usize::from(self.seed));
        let subject = subject::<f32>(kind, sizes, &mut |count| {
            turn = turn * 75 % 65_537 + 1;
            turn % count
        });
        let low = |index| if subject.positive == Some(index) { 0.25 } else { -2.0 };
        let fill = |(index, shape): (usize, &Vec<usize>)| {
            self.values[index].fill::<f32>(shape.iter().product(), low(index), 2.0)
        };
        let inputs: Vec<_> = subject.shapes.iter().enumerate().map(fill).collect();
        let weights = self.values[3].fill::<f32>(subject.losses.iter().product(), 0.0, 2.0);
        let operands = Operands {
            inputs: inputs.iter().map(|input| narrow(input)).collect(),
            weights: narrow(&weights),
            reduction: self.mean.get(),
            upstream: None,
            accumulate: None,
        };
        let mut written = subject.stale();
        if subject.with_call(&operands, &mut written, &subject.run).is_err() {
            return assert_eq!(written, subject.stale(), "{}", subject.name);
        }
        let is_ordinary = |value: &f64| (1e-4..=4.0).contains(&value.abs());
        if inputs.iter().flatten().chain(weights.iter().filter(|weight| **weight != 0.0)).all(is_ordinary) {
            let present: Vec<bool> = weights.iter().map(|&weight| weight != 0.0).collect();
            let each = (subject.definition)(&inputs, &present).into_iter().zip(&weights);
            check_losses(
                subject.name,
                &widen(&written.losses),
                each.map(|(loss, weight)| if loss.is_nan() { 0.0 } else { loss * weight }),
            );
        }
    }
}

//! Every kind of head, with random batches for each.

use crate::support::{Tolerance, narrow, uniform};
use losskit::head::{Binary, Head, MultiClass, MultiLabel, Regression};
use losskit::metric::Tally;
use losskit::{Labels, Logits, Reduced, Result, View, Weights};
use std::ops::Range;

pub(crate) const BINARY: Binary<f32> = Binary::new().named("binary").thresholds(&[0.25, 0.75]);
pub(crate) const CLASSES: MultiClass<f32> =
    MultiClass::new(5).named("classes").top_k(&[2]).with_confusion_matrix();
pub(crate) const TAGS: MultiLabel<f32> =
    MultiLabel::new(3).named("tags").thresholds(&[0.3]).class_metrics(&[2]);
pub(crate) const HEADS: [&dyn Head<f32>; 6] = [
    &BINARY,
    &CLASSES,
    &TAGS,
    &Regression::new(2).named("values"),
    &Regression::poisson(3).named("counts"),
    &Regression::logistic().named("fraction"),
];

#[derive(Clone)]
pub(crate) struct Problem {
    pub(crate) width: usize,
    pub(crate) logits: Vec<f32>,
    /// Empty if the labels are ids.
    pub(crate) dense: Vec<f32>,
    pub(crate) ids: Vec<i32>,
    pub(crate) weights: Vec<f32>,
}

impl Problem {
    /// Logits are eighths, whose sigmoids are clear of every threshold. A fifth of the weights are 0.
    pub(crate) fn new(head: &dyn Head<f32>, seed: u64, rows: usize) -> Self {
        let width = head.logits_dimension();
        let grid = |salt: u64, len, low, high, steps: f64| -> Vec<f32> {
            narrow(
                &uniform(seed * 4 + salt, len, low, high)
                    .iter()
                    .map(|x| (x * steps).floor() / steps)
                    .collect::<Vec<_>>(),
            )
        };
        let (dense, ids) = if head.name() == Some("classes") {
            (Vec::new(), grid(1, rows, 0.0, width as f64, 1.0).iter().map(|&id| id as i32).collect())
        } else {
            (grid(1, rows * width, 0.0, 1.25, 4.0), Vec::new())
        };
        let weights =
            uniform(seed * 4 + 2, rows, -0.5, 2.0).iter().map(|weight| weight.max(0.0) as f32).collect();
        Self { width, logits: grid(0, rows * width, -4.0, 4.0, 8.0), dense, ids, weights }
    }

    pub(crate) fn rows(&self, rows: Range<usize>) -> Self {
        let elements = rows.start * self.width..rows.end * self.width;
        Self {
            width: self.width,
            logits: self.logits[elements.clone()].to_vec(),
            dense: self.dense.get(elements).unwrap_or_default().to_vec(),
            ids: self.ids.get(rows.clone()).unwrap_or_default().to_vec(),
            weights: self.weights[rows].to_vec(),
        }
    }

    pub(crate) fn matrix<'a, T>(&self, values: &'a [T]) -> View<'a, T> {
        View::new(values, &[self.weights.len(), self.width]).unwrap()
    }

    pub(crate) fn logits(&self) -> Logits<'_, f32> {
        self.matrix(&self.logits).into()
    }

    pub(crate) fn labels(&self, head: &dyn Head<f32>) -> Labels<'_, f32> {
        if head.name() == Some("classes") {
            Labels::classes(&self.ids)
        } else {
            Labels::dense(self.matrix(&self.dense))
        }
    }

    pub(crate) fn weights(&self) -> Weights<'_, f32> {
        Weights::per_example(&self.weights)
    }

    pub(crate) fn evaluate(&self, head: &dyn Head<f32>, state: &mut [Tally<f32>]) -> Result<Reduced<f32>> {
        head.accumulate(self.logits(), self.labels(head), self.weights(), state)
    }

    /// The state after this batch alone.
    pub(crate) fn state(&self, head: &dyn Head<f32>) -> Vec<Tally<f32>> {
        let mut state = vec![Tally::ZERO; head.state_len()];
        self.evaluate(head, &mut state).unwrap();
        state
    }
}

pub(crate) const CLOSE: Tolerance = Tolerance::mixed(2e-6);

#[track_caller]
pub(crate) fn check_result(what: &str, found: Option<f32>, expected: Option<f64>) {
    assert_eq!(found.is_some(), expected.is_some(), "{what}: found {found:?}, expected {expected:?}");
    CLOSE.check(what, found.unwrap_or(0.0), expected.unwrap_or(0.0));
}

#[track_caller]
pub(crate) fn check_same_results(head: &dyn Head<f32>, found: &[Tally<f32>], expected: &[Tally<f32>]) {
    let (found, expected) = (head.report(found).unwrap(), head.report(expected).unwrap());
    for (key, value) in expected.iter() {
        check_result(key, found.get(key), value.map(f64::from));
    }
}

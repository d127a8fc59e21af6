//! One head with its options, a batch for it, and what it must make of that.

use crate::definitions::{Scores, hit, mean};
use arbitrary::Arbitrary;
use losskit::head::{Binary, Head, Metric, MultiClass, MultiLabel, Regression};
use losskit::{Labels, Logits, View, Weights};
use losskit_fuzz::bound::Bound;
use losskit_fuzz::input::{Float, Length, Values};
use losskit_fuzz::numbers::narrow;
use losskit_fuzz::oracle::{self, Term};
use losskit_fuzz::reference::{one_hot, sigmoid};
use std::ops::Range;

#[derive(Arbitrary, Debug)]
pub struct Member {
    pub kind: Kind,
    width: Length,
    logits: Values,
    labels: Values,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Kind {
    Binary { threshold: Option<Float> },
    MultiClass { k: u8, ignored: Option<i8> },
    MultiLabel { threshold: Option<Float>, class: Option<u8> },
    Regression,
    Poisson,
    Logistic,
}

pub struct Batch {
    pub width: usize,
    pub logits: Vec<f64>,
    /// One per example if they are `ids`, and otherwise one per logit.
    pub labels: Vec<f64>,
    pub ids: bool,
    pub weights: Vec<f64>,
}

impl Batch {
    pub fn row(&self, example: usize) -> &[f64] {
        &self.logits[example * self.width..][..self.width]
    }

    pub fn rows(&self, rows: Range<usize>) -> Self {
        let part = |values: &[f64], width: usize| values[rows.start * width..rows.end * width].to_vec();
        let labels = part(&self.labels, if self.ids { 1 } else { self.width });
        Self { logits: part(&self.logits, self.width), labels, weights: part(&self.weights, 1), ..*self }
    }

    /// Each logit with its dense label and its weight.
    pub fn elements(&self) -> impl Iterator<Item = [f64; 3]> + Clone {
        (0..self.logits.len())
            .map(|index| [self.logits[index], self.labels[index], self.weights[index / self.width]])
    }

    pub fn with_operands<R>(
        &self,
        task: impl FnOnce(Logits<'_, f32>, Labels<'_, f32>, Weights<'_, f32>) -> R,
    ) -> R {
        let [logits, dense, weights] =
            [&self.logits, &self.labels, &self.weights].map(|values| narrow::<f32>(values));
        let ids: Vec<i64> = self.labels.iter().map(|&id| id as i64).collect();
        let matrix = |values| View::new(values, &[weights.len(), self.width]).unwrap();
        let labels = if self.ids { Labels::classes(&ids) } else { Labels::dense(matrix(&dense)) };
        task(matrix(&logits).into(), labels, Weights::per_example(&weights))
    }
}

impl Member {
    pub fn batch(&self, weights: &[f64]) -> Batch {
        let width = match self.kind {
            Kind::Binary { .. } | Kind::Logistic => 1,
            _ => self.width.get().min((1100 / weights.len().max(1)).max(2)),
        };
        let (len, ids) = (weights.len() * width, matches!(self.kind, Kind::MultiClass { .. }));
        let labels = match self.kind {
            _ if ids => self.labels.ids(weights.len(), width).into_iter().map(|id| id as f64).collect(),
            Kind::Regression | Kind::Poisson => self.labels.fill::<f32>(len, 0.0, 5.0),
            _ => self.labels.fill::<f32>(len, 0.0, 1.0),
        };
        Batch {
            width,
            logits: self.logits.fill::<f32>(len, -4.0, 4.0),
            labels,
            ids,
            weights: weights.to_vec(),
        }
    }

    pub fn threshold(&self) -> Option<f32> {
        let (Kind::Binary { threshold } | Kind::MultiLabel { threshold, .. }) = self.kind else {
            return None;
        };
        threshold.map(|threshold| threshold.get::<f32>() as f32)
    }

    pub fn with_head(&self, name: &str, &Batch { width, .. }: &Batch, task: impl FnOnce(&dyn Head<f32>)) {
        let threshold = self.threshold();
        match self.kind {
            Kind::Binary { .. } => task(&Binary::new().named(name).thresholds(threshold.as_slice())),
            Kind::MultiClass { k, ignored } => {
                let ks = [usize::from(k) + 1];
                let head = MultiClass::new(width).named(name).top_k(&ks);
                task(&ignored.map_or(head, |id| head.ignore_label(id.into())));
            }
            Kind::MultiLabel { class, .. } => {
                let class = class.map(usize::from);
                task(
                    &MultiLabel::new(width)
                        .named(name)
                        .thresholds(threshold.as_slice())
                        .class_metrics(class.as_slice()),
                );
            }
            Kind::Regression => task(&Regression::new(width).named(name)),
            Kind::Poisson => task(&Regression::poisson(width).named(name)),
            Kind::Logistic => task(&Regression::logistic().named(name)),
        }
    }

    /// Whether its options are.
    pub fn is_valid(&self, &Batch { width, .. }: &Batch) -> bool {
        let least = match self.kind {
            Kind::MultiClass { .. } => 2,
            Kind::MultiLabel { class: Some(class), .. } => usize::from(class) + 1,
            _ => 1,
        };
        width >= least && self.threshold().is_none_or(|threshold| threshold > 0.0 && threshold < 1.0)
    }

    /// The weight of each example, which is 0 under the ignored label.
    fn weights(&self, batch: &Batch) -> Vec<f64> {
        let Kind::MultiClass { ignored: Some(id), .. } = self.kind else { return batch.weights.clone() };
        batch
            .weights
            .iter()
            .zip(&batch.labels)
            .map(|(&weight, &label)| if label == f64::from(id) { 0.0 } else { weight })
            .collect()
    }

    pub fn accepts(&self, batch: &Batch) -> bool {
        match self.kind {
            Kind::Regression | Kind::Poisson => true,
            Kind::MultiClass { .. } => (self.weights(batch).iter().zip(&batch.labels))
                .all(|(&weight, id)| weight == 0.0 || (0.0..batch.width as f64).contains(id)),
            _ => batch.elements().all(|[_, label, weight]| weight == 0.0 || (0.0..=1.0).contains(&label)),
        }
    }

    /// Each weighted loss, and the gradient of their sum.
    pub fn terms(&self, batch: &Batch) -> (Vec<Bound>, Vec<Bound>) {
        let (mut losses, mut slopes) = (Vec::new(), Vec::new());
        let mut add = |weight: f64, share: f64, width: usize, term: &dyn Fn() -> Term| {
            if weight == 0.0 {
                return slopes.extend(vec![Bound::ZERO; width]);
            }
            let Term { loss, slopes: own } = term();
            losses.push(loss.times::<f32>(&[weight, share]));
            slopes.extend(own.iter().map(|slope| slope.times::<f32>(&[weight, share])));
        };
        if batch.ids {
            for (example, weight) in self.weights(batch).into_iter().enumerate() {
                let label = one_hot(batch.labels[example] as usize, batch.width);
                add(weight, 1.0, batch.width, &|| {
                    oracle::softmax_cross_entropy(batch.row(example), &label, 0.0)
                });
            }
        } else {
            let share = if let Kind::MultiLabel { .. } = self.kind { 1.0 / batch.width as f64 } else { 1.0 };
            for [x, y, weight] in batch.elements() {
                add(weight, share, 1, &|| match self.kind {
                    Kind::Regression => oracle::squared_error(x, y),
                    Kind::Poisson => oracle::log_poisson(x, y, true),
                    _ => oracle::sigmoid_cross_entropy(x, y, 0.0, 1.0),
                });
            }
        }
        (losses, slopes)
    }

    /// The value of each metric after this batch.
    pub fn metrics<'a>(&'a self, batch: &'a Batch) -> impl Fn(Metric<f32>) -> Option<Bound> + 'a {
        let (loss, weights) = (Bound::total(&self.terms(batch).0), self.weights(batch));
        let repeats = if let Kind::Regression | Kind::Poisson = self.kind { batch.width as f64 } else { 1.0 };
        let weight =
            Bound::total(&weights.iter().map(|&weight| Bound::exact(weight * repeats)).collect::<Vec<_>>());
        let column = move |class: Option<usize>| {
            let elements =
                batch.elements().skip(class.unwrap_or(0)).step_by(class.map_or(1, |_| batch.width));
            elements.map(|[x, y, w]| [sigmoid(x), y, w])
        };
        let at = move |threshold: f32, metric: fn(&Scores, f64) -> Option<Bound>| {
            let scores = Scores::new(column(None));
            if scores.is_near(|_| threshold.into()) {
                Some(Bound::ANY)
            } else {
                metric(&scores, threshold.into())
            }
        };
        let prediction = move |x: f64| match self.kind {
            _ if x.is_nan() => Bound::NAN,
            Kind::Regression => Bound::exact(x),
            Kind::Poisson => Bound::relative(x.exp(), 2.0),
            _ => Bound::relative(sigmoid(x), 3.0),
        };
        move |metric| {
            let top = |k| {
                mean(
                    weights
                        .iter()
                        .enumerate()
                        .map(|(row, &weight)| (hit(batch.row(row), batch.labels[row] as usize, k), weight)),
                )
            };
            match metric {
                Metric::Loss => Some(loss.reaching(loss.value)),
                Metric::AverageLoss => loss.over::<f32>(Bound { peak: 0.0, ..weight }),
                Metric::Accuracy if batch.ids => top(1),
                Metric::TopKAccuracy(k) => top(k),
                Metric::Accuracy => Scores::new(batch.elements()).accuracy(0.0),
                Metric::Precision => Scores::new(batch.elements()).precision(0.0),
                Metric::Recall => Scores::new(batch.elements()).recall(0.0),
                Metric::AccuracyBaseline => Scores::new(batch.elements()).baseline(),
                Metric::AccuracyAt(threshold) => at(threshold, Scores::accuracy),
                Metric::PrecisionAt(threshold) => at(threshold, Scores::precision),
                Metric::RecallAt(threshold) => at(threshold, Scores::recall),
                Metric::Auc => Scores::new(column(None)).bucketed_areas()[0],
                Metric::AucPrecisionRecall => Scores::new(column(None)).bucketed_areas()[1],
                Metric::ClassAuc(class) => Scores::new(column(Some(class))).bucketed_areas()[0],
                Metric::ClassAucPrecisionRecall(class) => {
                    Scores::new(column(Some(class))).bucketed_areas()[1]
                }
                Metric::LabelMean => mean(batch.elements().map(|[_, y, w]| (Bound::exact(y), w))),
                Metric::PredictionMean => mean(batch.elements().map(|[x, _, w]| (prediction(x), w))),
                Metric::ClassProbabilityMean(class) => mean(
                    batch.elements().skip(class).step_by(batch.width).map(|[x, _, w]| (prediction(x), w)),
                ),
                other => panic!("{other:?} has no definition"),
            }
        }
    }
}

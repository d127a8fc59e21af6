//! The metrics of probabilities in plain `f64`, straight from their definitions.

use losskit::head::Metric;

/// The probability, label and weight of each example.
#[derive(Default)]
pub(crate) struct Scores(Vec<[f64; 3]>);

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole != 0.0).then(|| part / whole)
}

impl Scores {
    pub(crate) fn push(&mut self, probability: f64, label: f64, weight: f64) {
        self.0.push([probability, label, weight]);
    }

    fn sum(&self, term: impl Fn(f64, f64) -> f64) -> f64 {
        self.0.iter().map(|&[probability, label, weight]| weight * term(probability, label)).sum()
    }

    /// The true and false positives above a threshold.
    fn above(&self, threshold: f64) -> [f64; 2] {
        [self.sum(|p, y| y * f64::from(p > threshold)), self.sum(|p, y| (1.0 - y) * f64::from(p > threshold))]
    }

    /// Adds `term` over each two neighbours among the 200 thresholds, the lower first.
    fn integrate(&self, term: impl Fn([f64; 2], [f64; 2]) -> f64) -> f64 {
        let points: Vec<_> =
            (0..200).map(|i| self.above(if i == 0 { -1.0 } else { f64::from(i) / 199.0 })).collect();
        points.windows(2).map(|pair| term(pair[0], pair[1])).sum()
    }

    /// `None` if it is undefined.
    pub(crate) fn metric(&self, metric: Metric<f32>) -> Option<f64> {
        let [positives, negatives] = self.above(-1.0);
        let mean = |term: fn(f64, f64) -> f64| ratio(self.sum(term), positives + negatives);
        match metric {
            Metric::Accuracy => self.metric(Metric::AccuracyAt(0.5)),
            Metric::Precision => self.metric(Metric::PrecisionAt(0.5)),
            Metric::Recall => self.metric(Metric::RecallAt(0.5)),
            Metric::AccuracyAt(threshold) => {
                let [found, mistaken] = self.above(threshold.into());
                ratio(found + negatives - mistaken, positives + negatives)
            }
            Metric::PrecisionAt(threshold) => {
                let [found, mistaken] = self.above(threshold.into());
                ratio(found, found + mistaken)
            }
            Metric::RecallAt(threshold) => ratio(self.above(threshold.into())[0], positives),
            Metric::AccuracyBaseline => ratio(positives.max(negatives), positives + negatives),
            Metric::LabelMean => mean(|_, y| y),
            Metric::PredictionMean | Metric::ClassProbabilityMean(_) => mean(|p, _| p),
            Metric::AverageLoss => mean(|p, y| -y * p.ln() - (1.0 - y) * (-p).ln_1p()),
            Metric::Auc | Metric::ClassAuc(_) => ratio(
                self.integrate(|low, high| (low[1] - high[1]) * (low[0] + high[0]) / 2.0),
                positives * negatives,
            ),
            Metric::AucPrecisionRecall | Metric::ClassAucPrecisionRecall(_) => {
                let area = self.integrate(|low, high| {
                    let (more, fewer) = (low[0] + low[1], high[0] + high[1]);
                    let slope = ratio(low[0] - high[0], more - fewer).unwrap_or(0.0);
                    slope
                        * (low[0] - high[0]
                            + (high[0] - slope * fewer) * ratio(more, fewer).map_or(0.0, f64::ln))
                });
                ratio(area, positives)
            }
            other => panic!("no reference for {other:?}"),
        }
    }
}

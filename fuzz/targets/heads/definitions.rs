//! The metrics straight from their definitions. `None` is "undefined".

use losskit_fuzz::bound::Bound;
use losskit_fuzz::reference::ranking;
use std::fmt::Display;

/// Epsilons by which an area may be off.
const AREA: f64 = 64.0;

#[track_caller]
pub fn check(what: impl Display, found: Option<f32>, expected: Option<Bound>) {
    match (found, expected) {
        (Some(found), Some(expected)) => expected.check(&what.to_string(), found),
        (None, None) => {}
        // With NaN about, a divisor may or may not have met it.
        (_, Some(expected)) if expected.is_any() || expected.value.is_nan() => {}
        _ => panic!("{what}: found {found:?}, expected {expected:?}"),
    }
}

/// `Σ weight · value` over the pairs whose weight is not zero.
pub fn total(pairs: impl Iterator<Item = (Bound, f64)>) -> Bound {
    let term = |(value, weight): (Bound, f64)| match value.value {
        _ if value.rounding != 0.0 || !weight.is_finite() => value.times::<f32>(&[weight]),
        factor @ (0.0 | 1.0) => Bound::exact(factor * weight),
        _ => value.times::<f32>(&[weight]),
    };
    Bound::total(&pairs.filter(|&(_, weight)| weight != 0.0).map(term).collect::<Vec<_>>())
}

pub fn mean(pairs: impl Iterator<Item = (Bound, f64)> + Clone) -> Option<Bound> {
    total(pairs.clone()).over::<f32>(total(pairs.map(|(_, weight)| (Bound::exact(1.0), weight))))
}

/// 1 if the class is among the `k` first of the row, and NaN if a logit is.
pub fn hit(row: &[f64], class: usize, k: usize) -> Bound {
    if row.iter().any(|x| x.is_nan()) {
        return Bound::NAN;
    }
    Bound::exact(ranking(row).iter().take(k).any(|&other| other == class).into())
}

/// The score, label and weight of each example that counts.
pub struct Scores(Vec<[f64; 3]>);

impl Scores {
    pub fn new(examples: impl Iterator<Item = [f64; 3]>) -> Self {
        Self(examples.filter(|&[.., weight]| weight != 0.0).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether a score is so near an edge that rounding decides its side.
    pub fn is_near(&self, nearest_edge: impl Fn(f64) -> f64) -> bool {
        let near =
            |score: f64, edge: f64| (score - edge).abs() <= 8.0 * f64::from(f32::EPSILON) * edge + 1e-37;
        self.0.iter().any(|&[score, ..]| near(score, nearest_edge(score)))
    }

    /// The weighted sum of `share(predicted, label)`.
    fn count(&self, threshold: f64, share: fn(f64, f64) -> f64) -> Bound {
        let predicted = |score: f64| if score.is_nan() { score } else { (score > threshold).into() };
        total(
            self.0
                .iter()
                .map(|&[score, label, weight]| (Bound::exact(share(predicted(score), label)), weight)),
        )
    }

    fn all(&self) -> Bound {
        self.count(0.0, |_, label| label).plus(self.count(0.0, |_, label| 1.0 - label))
    }

    pub fn accuracy(&self, threshold: f64) -> Option<Bound> {
        self.count(threshold, |yes, label| yes * label + (1.0 - yes) * (1.0 - label)).over::<f32>(self.all())
    }

    pub fn precision(&self, threshold: f64) -> Option<Bound> {
        let found = self.count(threshold, |yes, label| yes * label);
        found.over::<f32>(found.plus(self.count(threshold, |yes, label| yes * (1.0 - label))))
    }

    pub fn recall(&self, threshold: f64) -> Option<Bound> {
        let found = self.count(threshold, |yes, label| yes * label);
        found.over::<f32>(found.plus(self.count(threshold, |yes, label| (1.0 - yes) * label)))
    }

    pub fn baseline(&self) -> Option<Bound> {
        let mean = self.count(0.0, |_, label| label).over::<f32>(self.all())?;
        let other = Bound::sum(&[Bound::exact(1.0), mean.times::<f32>(&[-1.0])], 1.0);
        Some(Bound { value: mean.value.max(1.0 - mean.value), ..other })
    }

    /// As [`areas`](Self::areas), with probabilities tied between TensorFlow's 200 thresholds.
    pub fn bucketed_areas(&self) -> [Option<Bound>; 3] {
        if self.is_near(|p| (p * 199.0).round().clamp(1.0, 198.0) / 199.0) {
            return [Some(Bound::ANY); 3];
        }
        Self(self.0.iter().map(|&[p, y, w]| [((p * 199.0).ceil() - 1.0).clamp(0.0, 198.0), y, w]).collect())
            .areas()
    }

    /// ROC, interpolated precision-recall and average precision.
    pub fn areas(&self) -> [Option<Bound>; 3] {
        let parts = |&[_, y, w]: &[f64; 3]| [y * w, (1.0 - y) * w];
        let ordinary =
            |part: f64| part == 0.0 || (f64::from(f32::MIN_POSITIVE)..f64::INFINITY).contains(&part);
        if !self.0.iter().flat_map(parts).all(ordinary) {
            return [Some(Bound::ANY); 3];
        } else if self.0.iter().any(|[score, ..]| score.is_nan()) {
            return [Some(Bound::NAN); 3];
        }
        let mut sorted = self.0.clone();
        sorted.sort_by(|a, b| b[0].partial_cmp(&a[0]).unwrap());
        let [mut found, mut mistaken, mut roc, mut interpolated, mut stepped] = [0.0; 5];
        for group in sorted.chunk_by(|a, b| a[0] == b[0]) {
            let [positive, negative] =
                [0, 1].map(|side| group.iter().map(|example| parts(example)[side]).sum::<f64>());
            let (slope, flagged) = (positive / (positive + negative), found + mistaken);
            let log_growth = if flagged == 0.0 { 0.0 } else { ((positive + negative) / flagged).ln_1p() };
            roc += negative * (found + positive / 2.0);
            interpolated += slope * (positive + (found - slope * flagged) * log_growth);
            (found, mistaken) = (found + positive, mistaken + negative);
            stepped += positive * found / (found + mistaken);
        }
        [(roc, found * mistaken), (interpolated, found), (stepped, found)]
            .map(|(area, whole)| (whole != 0.0).then(|| Bound::new(area / whole, AREA, 1.0)))
    }
}

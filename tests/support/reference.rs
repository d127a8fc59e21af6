//! The definitions in plain `f64`: slow, and as near to the formulas as accuracy allows.

/// Neumaier's compensated sum, so that the reference is better than what it judges.
pub fn sum(values: impl IntoIterator<Item = f64>) -> f64 {
    let (mut total, mut lost) = (0.0_f64, 0.0);
    for value in values {
        let next = total + value;
        lost += if total.abs() >= value.abs() { total - next + value } else { value - next + total };
        total = next;
    }
    if total.is_finite() { total + lost } else { total }
}

/// `weight * value`, where a zero weight wins over NaN and infinity.
pub fn weigh(weight: f64, value: f64) -> f64 {
    if weight == 0.0 { 0.0 } else { weight * value }
}

pub fn sigmoid(x: f64) -> f64 {
    if x < 0.0 { x.exp() / (1.0 + x.exp()) } else { 1.0 / (1.0 + (-x).exp()) }
}

pub fn softplus(x: f64) -> f64 {
    if x < 0.0 { x.exp().ln_1p() } else { x + (-x).exp().ln_1p() }
}

/// The loss and its derivative.
pub fn sigmoid_cross_entropy(x: f64, label: f64, smoothing: f64, positive_weight: f64) -> (f64, f64) {
    if x.is_nan() {
        return (x, x);
    }
    let positive = (label * (1.0 - smoothing) + smoothing / 2.0) * positive_weight;
    let negative = (1.0 - label) * (1.0 - smoothing) + smoothing / 2.0;
    (
        weigh(positive, softplus(-x)) + weigh(negative, softplus(x)),
        negative * sigmoid(x) - positive * sigmoid(-x),
    )
}

/// Indices from the largest value down; ties by index, NaN as `-inf`.
pub fn ranking(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    let key = |index: usize| values[index].max(f64::NEG_INFINITY);
    order.sort_by(|&a, &b| key(b).partial_cmp(&key(a)).unwrap());
    order
}

pub fn log_softmax(logits: &[f64]) -> Vec<f64> {
    let Some(&top) = ranking(logits).first() else { return Vec::new() };
    let max = logits[top];
    let gap = |x: f64| if x == max && max > f64::NEG_INFINITY { 0.0 } else { x - max };
    let others =
        sum(logits.iter().enumerate().filter(|&(index, _)| index != top).map(|(_, &x)| gap(x).exp()));
    logits.iter().map(|&x| gap(x) - others.ln_1p()).collect()
}

pub fn softmax(logits: &[f64]) -> Vec<f64> {
    log_softmax(logits).into_iter().map(f64::exp).collect()
}

/// The loss of one row and its gradient.
pub fn softmax_cross_entropy(logits: &[f64], labels: &[f64], smoothing: f64) -> (f64, Vec<f64>) {
    let labels: Vec<f64> =
        labels.iter().map(|y| y * (1.0 - smoothing) + smoothing / logits.len() as f64).collect();
    let (logs, mass) = (log_softmax(logits), sum(labels.iter().copied()));
    let cost = |(&y, &log): (&f64, &f64)| if log.is_nan() { log } else { weigh(y, -log) };
    // Near p = 1, p·mass - y is written through p - 1 so that it does not cancel.
    let slope = |(&y, &log): (&f64, &f64)| {
        if log > -0.5 { log.exp_m1() * mass + (mass - y) } else { log.exp() * mass - y }
    };
    (sum(labels.iter().zip(&logs).map(cost)), labels.iter().zip(&logs).map(slope).collect())
}

pub fn one_hot(class: usize, classes: usize) -> Vec<f64> {
    (0..classes).map(|index| f64::from(index == class)).collect()
}

/// For each element of `large`, its element in `small`, whose axes line up with the first ones.
pub fn broadcast_indices(small: &[usize], large: &[usize]) -> Vec<usize> {
    let mut indices = vec![0];
    for (axis, &size) in large.iter().enumerate() {
        let own = small.get(axis).copied().unwrap_or(1);
        indices = indices.iter().flat_map(|&index| (0..size).map(move |at| index * own + at % own)).collect();
    }
    indices
}

/// What a reduction divides by, given the broadcast weights.
pub fn divisor(reduction: losskit::Reduction<f64>, weights: &[f64]) -> f64 {
    use losskit::Reduction::{DivideBy, MeanByCount, MeanByNonzero, MeanByWeight, Sum};
    match reduction {
        Sum => 1.0,
        MeanByWeight => sum(weights.iter().copied()),
        MeanByNonzero => weights.iter().filter(|&&weight| weight != 0.0).count() as f64,
        MeanByCount => weights.len() as f64,
        DivideBy(divisor) => divisor,
        _ => unreachable!("{reduction:?} has no reference"),
    }
}

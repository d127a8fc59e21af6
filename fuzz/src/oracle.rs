//! Each loss of one element or row, in `f64`, with the bounds of `docs/accuracy.md`.

use crate::bound::{Bound, gain};
use crate::reference::{self, sigmoid, sum, weigh};
use std::f64::consts::TAU;

/// Epsilons for a formula of one element, and for one that sums over a row.
const ELEMENT: f64 = 8.0;
pub const ROW: f64 = 32.0;

/// One loss, and its derivative by each of its logits.
#[derive(Clone, Debug)]
pub struct Term {
    pub loss: Bound,
    pub slopes: Vec<Bound>,
}

impl Term {
    pub fn all(bound: Bound, width: usize) -> Self {
        Self { loss: bound, slopes: vec![bound; width] }
    }

    fn one(loss: Bound, slope: Bound) -> Self {
        Self { loss, slopes: vec![slope] }
    }

    fn magnified(self, factor: f64) -> Self {
        let slopes = self.slopes.iter().map(|slope| slope.magnified(factor)).collect();
        Self { loss: self.loss.magnified(factor), slopes }
    }
}

/// An infinity is exact if an operand is infinite; otherwise the reference has overflowed.
fn limit(value: f64, operands: &[f64], otherwise: Bound) -> Bound {
    let exact = value.is_infinite() && operands.iter().any(|operand| operand.is_infinite());
    if exact { Bound::exact(value) } else { otherwise }
}

fn has_nan(x: &[f64], y: &[f64]) -> bool {
    x.iter().chain(y).any(|value| value.is_nan())
}

fn largest(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(gain).fold(1.0, f64::max)
}

pub fn precomputed(x: f64) -> Term {
    Term::one(Bound::exact(x), Bound::exact(1.0))
}

/// A loss of the difference alone.
pub fn of_error(x: f64, y: f64, formula: impl Fn(f64) -> [f64; 2]) -> Term {
    if (x - y).is_nan() {
        return Term::all(Bound::NAN, 1);
    }
    let [loss, slope] = formula(x - y).map(|value| limit(value, &[x, y], Bound::relative(value, ELEMENT)));
    Term::one(loss.reaching(x - y), slope)
}

pub fn squared_error(x: f64, y: f64) -> Term {
    of_error(x, y, |error| [error * error, 2.0 * error])
}

pub fn hinge(x: f64, y: f64) -> Term {
    let slope = 1.0 - 2.0 * y;
    let margin = 1.0 + slope * x;
    if margin.is_nan() {
        return Term::all(Bound::NAN, 1);
    }
    let size = if y == 0.0 || y == 1.0 { margin.max(0.0) } else { 1.0 + (slope * x).abs() };
    let on_kink = y != 0.0 && y != 1.0 && margin.abs() < 1e-5;
    Term::one(
        limit(margin.max(0.0), &[x], Bound::new(margin.max(0.0), ELEMENT, size)),
        if on_kink { Bound::ANY } else { Bound::relative(if margin > 0.0 { slope } else { 0.0 }, ELEMENT) },
    )
}

pub fn log_loss(p: f64, y: f64, epsilon: f64) -> Term {
    let sides = [(y, [p, epsilon, 0.0]), (1.0 - y, [1.0, -p, epsilon])];
    if p.is_nan() || sides.iter().any(|&(_, parts)| sum(parts) < -1e-6 * (1.0 + epsilon)) {
        return Term::one(Bound::NAN, Bound::ANY);
    } else if !(0.0..=1.0).contains(&p) {
        return Term::all(Bound::ANY, 1);
    }
    let [(a, slope_a), (b, slope_b)] = sides.map(|(mass, parts)| {
        let excess = if parts[0] == 1.0 { parts[1] + parts[2] } else { sum([p, -1.0, epsilon]) };
        let log = if excess > -0.5 { excess.ln_1p() } else { sum(parts).ln() };
        (weigh(mass, -log), if mass == 0.0 { 0.0 } else { mass / sum(parts) })
    });
    let loss = if (a + b).is_infinite() {
        Bound::exact(a + b)
    } else {
        Bound::new(a + b, ELEMENT, a.abs() + b.abs())
    };
    Term::one(loss, Bound::new(slope_b - slope_a, ELEMENT, slope_a + slope_b))
}

pub fn log_poisson(x: f64, y: f64, full: bool) -> Term {
    if has_nan(&[x], &[y]) {
        return Term::all(Bound::NAN, 1);
    }
    let mut terms = vec![x.exp(), -weigh(y, x)];
    if full && y > 1.0 {
        terms.extend([y * y.ln(), -y, (TAU.ln() + y.ln()) / 2.0]);
    }
    let loss = match sum(terms.iter().copied()) {
        _ if full && y < 0.0 => Bound::NAN,
        _ if x == f64::INFINITY && y.is_finite() => Bound::exact(x).reaching(y * 1e3),
        loss => Bound::new(loss, ELEMENT, terms.iter().map(|term| term.abs()).sum()),
    };
    Term::one(loss, Bound::new(x.exp() - y, ELEMENT, x.exp() + y.abs()))
}

pub fn sigmoid_cross_entropy(x: f64, y: f64, smoothing: f64, positive_weight: f64) -> Term {
    if x.is_nan() {
        return Term::all(Bound::NAN, 1);
    }
    let (loss, slope) = reference::sigmoid_cross_entropy(x, y, smoothing, positive_weight);
    let positive = (y * (1.0 - smoothing) + smoothing / 2.0) * positive_weight;
    // Whether a mass that underflows still meets an infinite logit is open.
    let faint = [y, smoothing, positive_weight].iter().any(|&factor| factor > 0.0 && factor < 1e-12);
    let loss =
        if x.is_infinite() && faint { Bound::ANY } else { limit(loss, &[x], Bound::relative(loss, ELEMENT)) };
    let slope = Bound::new(slope, ELEMENT, slope + 2.0 * positive * sigmoid(-x));
    Term::one(loss.magnified(x), slope).magnified(1.0 + positive_weight)
}

pub fn sigmoid_focal(x: f64, y: f64, alpha: Option<f64>, gamma: f64) -> Term {
    if x.is_nan() {
        return Term::all(Bound::NAN, 1);
    }
    let (entropy, entropy_slope) = reference::sigmoid_cross_entropy(x, y, 0.0, 1.0);
    let miss = y * sigmoid(-x) + (1.0 - y) * sigmoid(x);
    let factor = alpha.map_or(1.0, |alpha| alpha * y + (1.0 - alpha) * (1.0 - y)) * miss.powf(gamma);
    let growth = weigh(sigmoid(x) * sigmoid(-x), (1.0 - 2.0 * y) * gamma * entropy / miss);
    let epsilons = ELEMENT * (1.0 + gamma * (1.0 - miss.max(f64::MIN_POSITIVE).ln()));
    // Under so large a power, one rounding of the base is no longer a small change.
    if epsilons > 1e6 {
        return Term::all(Bound::ANY, 1);
    }
    let slope = Bound::new(factor * (entropy_slope + growth), 2.0 * epsilons, factor * (miss + growth.abs()));
    Term::one(Bound::relative(factor * entropy, epsilons), slope.reaching(growth))
        .magnified(gain(x) * (2.0 + gamma))
}

/// A row's softmax, with how far the rounding of each `x - max` moves it.
pub struct Softmax {
    pub logs: Vec<f64>,
    /// Of each probability, relative and in epsilons.
    pub conditions: Vec<f64>,
    /// `Σ p · condition` over all classes but the top one.
    pub rest: f64,
    pub top: usize,
}

impl Softmax {
    /// `None` if it is NaN.
    pub fn new(x: &[f64]) -> Option<Self> {
        let (logs, top) = (reference::log_softmax(x), *reference::ranking(x).first()?);
        let conditions: Vec<f64> = logs.iter().map(|&log| 1.0 + gain(log).min(1e3) / ROW).collect();
        let rest = sum((0..x.len()).filter(|&j| j != top).map(|j| logs[j].exp() * conditions[j]));
        (!has_nan(x, &logs)).then_some(Self { logs, conditions, rest, top })
    }

    pub fn probability(&self, class: usize) -> Bound {
        Bound::relative(self.logs[class].exp(), ROW * self.conditions[class])
    }

    /// The size that the error of a log-probability is relative to.
    pub fn log_size(&self, class: usize) -> f64 {
        self.rest - self.logs[class]
    }
}

pub fn softmax_cross_entropy(x: &[f64], y: &[f64], smoothing: f64) -> Term {
    let Some(softmax) = Softmax::new(x).filter(|_| !has_nan(x, y)) else {
        return Term::all(Bound::NAN, x.len());
    };
    let sizes: Vec<f64> =
        y.iter().map(|y| y.abs() * (1.0 - smoothing) + smoothing / x.len() as f64).collect();
    let (mass, raw_mass) = (sum(sizes.iter().copied()), sum(y.iter().map(|y| y.abs())));
    if raw_mass.is_infinite() {
        return Term::all(Bound::ANY, x.len());
    }
    let (loss, slopes) = reference::softmax_cross_entropy(x, y, smoothing);
    let size = sum((0..x.len()).map(|j| weigh(sizes[j], softmax.log_size(j))));
    // Whether a mass that underflows still meets an infinite gap is open.
    let faint = y.iter().chain([&smoothing]).any(|&factor| factor != 0.0 && factor.abs() < 1e-12);
    let loss = if faint && softmax.logs.iter().any(|log| log.is_infinite()) {
        Bound::ANY
    } else {
        let infinite = |j: usize| sizes[j] > 0.0 && (x[j].is_infinite() || x[softmax.top].is_infinite());
        let exact = (0..x.len()).any(|j| infinite(j) && softmax.logs[j].is_infinite());
        if exact && y.iter().all(|&y| y >= 0.0) { Bound::exact(loss) } else { Bound::new(loss, ROW, size) }
    };
    let one_hot = smoothing == 0.0 && y.iter().filter(|&&y| y != 0.0).count() == 1;
    let slope = |j: usize| {
        let size = match one_hot && j == softmax.top && y[j] != 0.0 {
            true => mass * softmax.rest,
            false => mass * softmax.logs[j].exp() * softmax.conditions[j] + sizes[j],
        };
        Bound::new(slopes[j], ROW, size).reaching(raw_mass * x.len() as f64)
    };
    let loss = loss.magnified(2.0 * largest(x.iter().copied())).reaching(raw_mass);
    Term { loss, slopes: (0..x.len()).map(slope).collect() }.magnified(x.len() as f64 * (1.0 + mass))
}

pub fn kl_divergence(x: &[f64], y: &[f64], temperature: f64) -> Term {
    let cooled = |row: &[f64]| -> Vec<f64> {
        let max = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let gap = |x: f64| if x == max && max > f64::NEG_INFINITY { 0.0 } else { x / 2.0 - max / 2.0 };
        row.iter().map(|&x| gap(x) / temperature * 2.0).collect()
    };
    let (Some(student), Some(teacher)) = (Softmax::new(&cooled(x)), Softmax::new(&cooled(y))) else {
        return Term::all(Bound::NAN, x.len());
    };
    let (mut terms, mut size, mut slopes) = (Vec::new(), 0.0, Vec::new());
    for (j, (&log_q, &log_p)) in student.logs.iter().zip(&teacher.logs).enumerate() {
        let (q, p) = (log_q.exp(), log_p.exp());
        let (rough_q, rough_p) = (q * student.conditions[j], p * teacher.conditions[j]);
        terms.push(if log_p.is_infinite() { 0.0 } else { p * (log_p - log_q) });
        size +=
            weigh(rough_p, teacher.log_size(j) + student.log_size(j)) + weigh(rough_q, student.log_size(j));
        slopes.push(Bound::new((q - p) / temperature, 2.0 * ROW, (rough_q + rough_p) / temperature));
    }
    let farthest = student.logs.iter().chain(&teacher.logs).copied().filter(|log| log.is_finite());
    // A class that only the student masks.
    let missed =
        y[teacher.top].is_finite() && x.iter().zip(y).any(|(&x, y)| x == f64::NEG_INFINITY && y.is_finite());
    let loss = if missed { Bound::exact(f64::INFINITY) } else { Bound::new(sum(terms), 2.0 * ROW, size) };
    let loss = loss.magnified(largest(farthest));
    let slopes = slopes.into_iter().map(|slope| slope.reaching(1.0 / temperature)).collect();
    Term { loss, slopes }.magnified(x.len() as f64 * (4.0 + 4.0 / temperature))
}

pub fn multi_class_hinge(x: &[f64], class: usize) -> Term {
    let rivals = || (0..x.len()).filter(|&j| j != class);
    let best = rivals().map(|j| x[j]).fold(f64::NEG_INFINITY, f64::max);
    let margin = sum([best, -x[class], 1.0]);
    if has_nan(x, &[margin]) {
        return Term::all(Bound::NAN, x.len());
    } else if margin <= 0.0 {
        return Term::all(Bound::ZERO, x.len());
    }
    let share = 1.0 / rivals().filter(|&j| x[j] == best).count() as f64;
    let slope =
        |j: usize| Bound::relative(if j == class { -1.0 } else { share * f64::from(x[j] == best) }, 2.0);
    let loss = limit(margin, &[best, x[class]], Bound::relative(margin, ELEMENT));
    Term { loss, slopes: (0..x.len()).map(slope).collect() }
}

pub fn cosine_distance(x: &[f64], y: &[f64]) -> Term {
    let products = || x.iter().zip(y).map(|(x, y)| x * y);
    let loss = Bound::new(1.0 - sum(products()), ROW, 1.0 + sum(products().map(f64::abs)));
    Term {
        loss: if has_nan(x, y) { Bound::NAN } else { loss },
        slopes: y.iter().map(|y| Bound::exact(-y)).collect(),
    }
}

/// `epsilon` is that of the type under test: a common offset costs only its square.
pub fn pairwise_squared_error(x: &[f64], y: &[f64], epsilon: f64) -> Term {
    if has_nan(x, y) {
        return Term::all(Bound::NAN, x.len());
    }
    let count = x.len() as f64;
    let about = |centre: f64| x.iter().zip(y).map(move |(&x, &y)| sum([x, -y, -centre]));
    let rough_mean = sum(about(0.0)) / count;
    let correction = sum(about(rough_mean)) / count;
    let errors: Vec<f64> = about(rough_mean).map(|error| error - correction).collect();
    let (share, reach) = (if count > 1.0 { 2.0 / (count - 1.0) } else { 0.0 }, sum(about(0.0).map(f64::abs)));
    let spread = (sum(errors.iter().map(|error| error.abs())) + epsilon * reach) / count;
    let size =
        sum(errors.iter().map(|error| share * (error.abs() + spread) * (error.abs() + epsilon * spread)));
    let loss = Bound::new(sum(errors.iter().map(|error| share * error * error)), ROW, size);
    let slope = |error: &f64| Bound::new(2.0 * share * error, ROW, 2.0 * share * (error.abs() + spread));
    let slopes = errors.iter().map(|error| slope(error).reaching(reach * count)).collect();
    Term { loss: loss.reaching(reach * count), slopes }.magnified(4.0 * count)
}

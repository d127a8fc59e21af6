//! Every `Loss`, with its definition in plain `f64`. A new loss needs one row here.

use crate::support::Number;
use crate::support::reference::{self, one_hot, sigmoid, sum};
use losskit::Reduction;
use losskit::loss::*;
use losskit::penalty::{GaussianNll, GradientPenalty, L1L2};
use std::f64::consts::TAU;

/// Which logits make one loss.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    /// `[batch, width]` gives `[batch, width]`.
    Elements,
    /// `[batch, width]` gives `[batch]`.
    Rows,
    /// `[batch, width, inner]` gives `[batch, 1, inner]`.
    Middle(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Target {
    Nothing,
    Values,
    Counts,
    /// Refused outside [0, 1].
    Fractions,
    /// Refused unless -1 or 1.
    Signs,
    /// Refused unless 0 or 1.
    Bits,
    Classes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trait {
    /// Takes probabilities, not logits.
    Probabilities,
    /// Its gradient does not depend on the logits.
    Linear,
    /// The loss under a zero weight counts as 0 in that weight's gradient.
    FlatAtZeroWeight,
    /// Takes narrow logits only in rows that fit a buffer.
    ShortNarrowRows,
    /// Reads no logit but that of the row's class.
    OwnClassOnly,
    /// Is 0 for a single class, whatever its logit.
    NeedsRival,
}

pub(crate) struct Entry<T> {
    pub(crate) name: &'static str,
    pub(crate) make: fn(Reduction<T>) -> Box<dyn Loss<T>>,
    pub(crate) layout: Layout,
    pub(crate) target: Target,
    /// One loss from its logits and labels; a class id is a single label.
    pub(crate) definition: fn(&[f64], &[f64]) -> f64,
    pub(crate) traits: &'static [Trait],
}

macro_rules! entry {
    ($loss:expr, $layout:expr, $target:expr, $definition:expr $(, $traits:expr)*) => {
        Entry {
            name: stringify!($loss),
            make: |reduction| Box::new($loss.reduction(reduction)),
            layout: $layout,
            target: $target,
            definition: $definition,
            traits: &[$($traits),*],
        }
    };
}

#[rustfmt::skip]
pub(crate) fn table<T: Number>() -> Vec<Entry<T>> {
    use {Layout::*, Target::*, Trait::*};
    vec![
        entry!(Precomputed::new(), Elements, Nothing, |x, _| x[0], Linear),
        entry!(AbsoluteDifference::new(), Elements, Values, |x, y| (x[0] - y[0]).abs()),
        entry!(SquaredError::new(), Elements, Values, |x, y| (x[0] - y[0]).powi(2)),
        entry!(Huber::new().delta(T::of(1.5)), Elements, Values, |x, y| huber((x[0] - y[0]).abs(), 1.5)),
        entry!(Hinge::new(), Elements, Fractions, |x, y| hinge(x[0], y[0])),
        entry!(LogLoss::new().epsilon(T::of(0.125)), Elements, Fractions, |x, y| log_loss(x[0], y[0], 0.125), Probabilities),
        entry!(LogPoisson::new(), Elements, Counts, |x, y| x[0].exp() - y[0] * x[0]),
        entry!(LogPoisson::new().full(true), Elements, Counts, |x, y| full_poisson(x[0], y[0])),
        entry!(SigmoidCrossEntropy::new().label_smoothing(T::of(0.25)).positive_weight(T::of(2.0)), Elements, Fractions,
            |x, y| reference::sigmoid_cross_entropy(x[0], y[0], 0.25, 2.0).0),
        entry!(SigmoidFocal::new(), Elements, Fractions, |x, y| focal(x[0], y[0], 2.0)),
        entry!(SigmoidFocal::new().alpha(T::of(0.25)).gamma(T::of(0.5)), Elements, Fractions,
            |x, y| (0.75 - 0.5 * y[0]) * focal(x[0], y[0], 0.5)),
        entry!(GaussianNll::new(), Elements, Values, |x, y| ((x[0] - y[0]).powi(2) + TAU.ln()) / 2.0),
        entry!(L1L2::new().l1(T::of(0.5)).l2(T::of(0.25)), Elements, Nothing, |x, _| 0.5 * x[0].abs() + 0.25 * x[0] * x[0]),
        entry!(SoftmaxCrossEntropy::new(), Rows, Classes, |x, y| cross_entropy(x, &one_hot(y[0] as usize, x.len()), 0.0)),
        entry!(SoftmaxCrossEntropy::new().label_smoothing(T::of(0.25)), Rows, Counts, |x, y| cross_entropy(x, y, 0.25)),
        entry!(KlDivergence::new().temperature(T::of(1.5)), Rows, Values, |x, y| divergence(x, y, 1.5)),
        entry!(MultiClassHinge::new(), Rows, Classes, |x, y| multi_class_hinge(x, y[0] as usize)),
        entry!(LogCosh::new(), Elements, Values, |x, y| (x[0] - y[0]).cosh().ln()),
        entry!(SquaredHinge::new(), Elements, Fractions, |x, y| hinge(x[0], y[0]).powi(2)),
        entry!(SoftMargin::new(), Elements, Signs, |x, y| (-x[0] * y[0]).exp().ln_1p()),
        entry!(HingeEmbedding::new().margin(T::of(0.5)), Elements, Signs, |x, y| if y[0] > 0.0 { x[0] } else { (0.5 - x[0]).max(0.0) }),
        entry!(Poisson::new().epsilon(T::of(0.125)).full(true), Elements, Counts,
            |x, y| full_poisson((x[0] + 0.125).ln(), y[0]) - 0.125, Probabilities),
        entry!(Nll::new(), Rows, Classes, |x, y| -x[y[0] as usize], Linear, OwnClassOnly),
        entry!(MultiMargin::new(), Rows, Classes, |x, y| margins(x, &one_hot(y[0] as usize, x.len()), 1), NeedsRival),
        entry!(MultiMargin::new().squared(true), Rows, Classes, |x, y| margins(x, &one_hot(y[0] as usize, x.len()), 2), NeedsRival),
        entry!(MultiLabelMargin::new(), Rows, Bits, |x, y| margins(x, y, 1), NeedsRival),
        entry!(SoftmaxFocal::new().gamma(T::of(1.5)), Rows, Classes, |x, y| {
            let log = log_softmax(x, 1.0)[y[0] as usize];
            -(-log.exp_m1()).max(0.0).powf(1.5) * log
        }),
        entry!(SoftmaxCrossEntropy::new().soft_cap(T::of(2.0)).z_loss(T::of(0.125)), Rows, Classes,
            |x, y| capped_entropy(x, &one_hot(y[0] as usize, x.len()), 0.0)),
        entry!(SoftmaxCrossEntropy::new().soft_cap(T::of(2.0)).z_loss(T::of(0.125)).label_smoothing(T::of(0.25)), Rows, Counts,
            |x, y| capped_entropy(x, y, 0.25)),
        entry!(KlDivergence::new().temperature(T::of(1.5)).reverse(true), Rows, Values, |x, y| divergence(y, x, 1.5)),
        entry!(JensenShannon::new().temperature(T::of(0.5)), Rows, Values, |x, y| jensen_shannon(x, y, 0.5)),
        entry!(PairwiseSquaredError::new(), Rows, Values, pairwise, FlatAtZeroWeight),
        entry!(GradientPenalty::new().epsilon(T::of(0.25)).target(T::of(2.0)), Rows, Nothing,
            |x, _| ((dot(x, x) + 0.25).sqrt() / 2.0 - 1.0).powi(2)),
        entry!(PerRow::new(squared_own_logit), Rows, Classes, |x, y| x[y[0] as usize].powi(2) + 0.0 * dot(x, x), ShortNarrowRows),
        entry!(CosineDistance::new().axis(1), Middle(1), Values, |x, y| 1.0 - dot(x, y), Linear),
        entry!(CosineDistance::new().axis(-2), Middle(19), Values, |x, y| 1.0 - dot(x, y), Linear),
    ]
}

/// A user's loss. It passes NaN on from the whole row, as the built-in ones do.
fn squared_own_logit<T: Number>(x: &[T], id: &[T], grad: Option<(&mut [T], T)>) -> T {
    let class = id[0].into() as usize;
    let own = x.iter().copied().find(|&x| x.into().is_nan()).unwrap_or(x[class]);
    if let Some((out, scale)) = grad {
        out[class] = out[class] + scale * (own + own);
    }
    own * own
}

pub(crate) fn dot(x: &[f64], y: &[f64]) -> f64 {
    sum(x.iter().zip(y).map(|(x, y)| x * y))
}

fn huber(size: f64, delta: f64) -> f64 {
    if size <= delta { size * size / 2.0 } else { delta * (size - delta / 2.0) }
}

fn hinge(x: f64, y: f64) -> f64 {
    (1.0 - (2.0 * y - 1.0) * x).max(0.0)
}

fn log_loss(p: f64, y: f64, epsilon: f64) -> f64 {
    -y * (p + epsilon).ln() - (1.0 - y) * (1.0 - p + epsilon).ln()
}

pub(crate) fn full_poisson(x: f64, y: f64) -> f64 {
    x.exp() - y * x + if y > 1.0 { y * y.ln() - y + (TAU * y).ln() / 2.0 } else { 0.0 }
}

pub(crate) fn focal(x: f64, y: f64, gamma: f64) -> f64 {
    (y * sigmoid(-x) + (1.0 - y) * sigmoid(x)).powf(gamma)
        * reference::sigmoid_cross_entropy(x, y, 0.0, 1.0).0
}

fn cross_entropy(x: &[f64], y: &[f64], smoothing: f64) -> f64 {
    let labels: Vec<f64> = y.iter().map(|y| y * (1.0 - smoothing) + smoothing / x.len() as f64).collect();
    -dot(&labels, &log_softmax(x, 1.0))
}

/// For logits of ordinary size.
fn log_softmax(x: &[f64], temperature: f64) -> Vec<f64> {
    let total = sum(x.iter().map(|x| (x / temperature).exp())).ln();
    x.iter().map(|x| x / temperature - total).collect()
}

fn divergence(x: &[f64], y: &[f64], temperature: f64) -> f64 {
    let (student, teacher) = (log_softmax(x, temperature), log_softmax(y, temperature));
    sum(student.iter().zip(teacher).map(|(q, p)| p.exp() * (p - q)))
}

fn jensen_shannon(x: &[f64], y: &[f64], temperature: f64) -> f64 {
    let both = log_softmax(x, temperature).into_iter().zip(log_softmax(y, temperature));
    sum(both.map(|(q, p)| {
        let mixture = ((q.exp() + p.exp()) / 2.0).ln();
        (q.exp() * (q - mixture) + p.exp() * (p - mixture)) / 2.0
    }))
}

/// Under a cap of 2 and a z-loss of 1/8.
fn capped_entropy(x: &[f64], y: &[f64], smoothing: f64) -> f64 {
    let capped: Vec<f64> = x.iter().map(|x| 2.0 * (x / 2.0).tanh()).collect();
    cross_entropy(&capped, y, smoothing) + sum(capped.iter().map(|x| x.exp())).ln().powi(2) / 8.0
}

fn margins(x: &[f64], y: &[f64], power: i32) -> f64 {
    let side = |label: f64| x.iter().zip(y).filter(move |(_, y)| **y == label).map(|(x, _)| x);
    sum(side(1.0).flat_map(|own| side(0.0).map(move |rival| (1.0 - own + rival).max(0.0).powi(power))))
        / x.len() as f64
}

fn multi_class_hinge(x: &[f64], class: usize) -> f64 {
    (0..x.len()).filter(|&rival| rival != class).map(|rival| 1.0 + x[rival] - x[class]).fold(0.0, f64::max)
}

pub(crate) fn pairwise(x: &[f64], y: &[f64]) -> f64 {
    let (errors, len) = (|| x.iter().zip(y).map(|(x, y)| x - y), x.len() as f64);
    let mean = sum(errors()) / len;
    2.0 * sum(errors().map(|error| (error - mean).powi(2))) / (len - 1.0).max(1.0)
}

//! Every adversarial loss with its plain formula, and one way to call them all.

use crate::support::reference::{divisor, log_softmax, softplus, sum, weigh};
use crate::support::{Number, narrow, uniform, widen};
use losskit::adversarial::{
    Acgan, Adversarial, Hinge, LeastSquares, Minimax, Modified, ReducedPair, Relativistic, Scores,
    Wasserstein,
};
use losskit::{Grad, Labels, Outputs, Reduction, View, Weights};

pub(crate) const CLASSES: usize = 3;

/// The loss of one row of scores, given its class and the mean of the other side.
type Term = fn(&[f64], usize, f64) -> f64;

pub(crate) struct Row {
    pub(crate) name: &'static str,
    /// On real and on generated scores.
    pub(crate) discriminator: [Option<Term>; 2],
    pub(crate) generator: [Option<Term>; 2],
}

fn smoothed(x: f64, label: f64) -> f64 {
    label * softplus(-x) + (1.0 - label) * softplus(x)
}

const SIGMOID: [Option<Term>; 2] = [Some(|x, _, _| smoothed(x[0], 0.75)), Some(|x, _, _| softplus(x[0]))];
const ABOVE: Option<Term> = Some(|x, _, mean| softplus(mean - x[0]));
const BELOW: Option<Term> = Some(|x, _, mean| softplus(x[0] - mean));
const MINUS: Option<Term> = Some(|x, _, _| -x[0]);
const NEAR_REAL: Option<Term> = Some(|x, _, _| (x[0] - 0.5).powi(2) / 2.0);
const CLASSIFY: Option<Term> = Some(|x, class, _| -log_softmax(x)[class]);

pub(crate) const TABLE: [Row; 7] = [
    Row { name: "wasserstein", discriminator: [MINUS, Some(|x, _, _| x[0])], generator: [None, MINUS] },
    Row {
        name: "hinge",
        discriminator: [Some(|x, _, _| (0.5 - x[0]).max(0.0)), Some(|x, _, _| (0.25 + x[0]).max(0.0))],
        generator: [None, MINUS],
    },
    Row {
        name: "minimax",
        discriminator: SIGMOID,
        generator: [None, Some(|x, _, _| -softplus(x[0]) - smoothed(1.0, 0.875))],
    },
    Row {
        name: "modified",
        discriminator: SIGMOID,
        generator: [None, Some(|x, _, _| smoothed(x[0], 0.875))],
    },
    Row {
        name: "least squares",
        discriminator: [NEAR_REAL, Some(|x, _, _| (x[0] - 0.25).powi(2) / 2.0)],
        generator: [None, NEAR_REAL],
    },
    Row { name: "relativistic", discriminator: [ABOVE, BELOW], generator: [BELOW, ABOVE] },
    Row {
        name: "acgan",
        discriminator: [
            Some(|x, class, _| -0.5 * (log_softmax(x)[class] + sum(log_softmax(x)) / 3.0)),
            CLASSIFY,
        ],
        generator: [None, CLASSIFY],
    },
];

/// Scores, weights and upstream gradient; or, as a result, their gradients and the unreduced losses.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Half {
    pub(crate) scores: Vec<f64>,
    pub(crate) weights: Vec<f64>,
    pub(crate) each: Vec<f64>,
}

/// One call of one side's loss.
#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) row: &'static Row,
    pub(crate) for_generator: bool,
    pub(crate) halves: [Half; 2],
    pub(crate) classes: Vec<u32>,
    pub(crate) reduction: Reduction<f64>,
    pub(crate) unreduced: bool,
    /// The loss's options, in the order of its builder; the table's formulas assume 0.5 and 0.25.
    pub(crate) options: [f64; 2],
    /// Accumulates into outputs of [`UNTOUCHED`], scaled by this, instead of overwriting them.
    pub(crate) scale: Option<f64>,
    /// The side, and which of its grad, weight_grad and losses, that gets a buffer too long.
    pub(crate) too_long: Option<(usize, usize)>,
}

pub(crate) const UNTOUCHED: f64 = 7.0;

pub(crate) struct Outcome<T> {
    pub(crate) result: losskit::Result<ReducedPair<T>>,
    pub(crate) halves: [Half; 2],
    pub(crate) allocations: usize,
}

/// Each loss for each side, on `rows` random rows with every fourth weight zero.
pub(crate) fn calls(seed: u64, rows: usize) -> impl Iterator<Item = Call> {
    TABLE.iter().flat_map(move |row| {
        let half = |side: u64| {
            let draw = |stream: u64, len, low, high| uniform(seed * 8 + side * 4 + stream, len, low, high);
            let mut weights = draw(1, rows, 0.25, 2.0);
            weights.iter_mut().skip(1 + side as usize).step_by(4).for_each(|weight| *weight = 0.0);
            // Odd multiples of 2⁻¹⁰, which are clear of the hinges.
            let scores = draw(0, rows * row.width(), -3.0, 3.0)
                .iter()
                .map(|x| ((x * 512.0).floor() + 0.5) / 512.0)
                .collect();
            Half { scores, weights, each: draw(2, rows, -2.0, 2.0) }
        };
        [false, true].map(|for_generator| Call {
            row,
            for_generator,
            halves: [half(0), half(1)],
            classes: (0..rows).map(|index| (index % CLASSES) as u32).collect(),
            reduction: Reduction::default(),
            unreduced: false,
            options: [0.5, 0.25],
            scale: None,
            too_long: None,
        })
    })
}

impl Row {
    pub(crate) fn width(&self) -> usize {
        if self.name == "acgan" { CLASSES } else { 1 }
    }
}

impl Call {
    pub(crate) fn name(&self) -> String {
        format!(
            "{}, generator {}, {:?}, unreduced {}",
            self.row.name, self.for_generator, self.reduction, self.unreduced
        )
    }

    fn terms(&self) -> [Option<Term>; 2] {
        if self.for_generator { self.row.generator } else { self.row.discriminator }
    }

    /// The sides that the loss reads.
    pub(crate) fn sides(&self) -> Vec<usize> {
        (0..2).filter(|&side| self.terms()[side].is_some()).collect()
    }

    /// The weighted losses of one side, by the plain formula.
    pub(crate) fn plain_losses(&self, side: usize) -> Vec<f64> {
        let (own, other) = (&self.halves[side], &self.halves[1 - side]);
        let total = sum(other.weights.iter().zip(&other.scores).map(|(&weight, &x)| weigh(weight, x)));
        let (mean, term) = (over(total, sum(other.weights.clone())), self.terms()[side].unwrap());
        let rows = own.scores.chunks(self.row.width()).zip(&own.weights).zip(&self.classes);
        rows.map(|((x, &weight), &class)| weigh(weight, term(x, class as usize, mean))).collect()
    }

    /// What the gradients are of. As in TensorFlow, the count of nonzero weights is a constant, that
    /// of `counted`.
    pub(crate) fn plain_objective(&self, counted: &Self) -> f64 {
        let term = |side: usize| {
            let (losses, half) = (self.plain_losses(side), &self.halves[side]);
            if self.unreduced {
                return sum(losses.iter().zip(&half.each).map(|(loss, upstream)| loss * upstream));
            }
            let source = if self.reduction == Reduction::MeanByNonzero { counted } else { self };
            over(sum(losses), divisor(self.reduction, &source.halves[side].weights))
        };
        self.sides().into_iter().map(term).sum()
    }

    fn loss<T: Number + 'static>(&self) -> Box<dyn Adversarial<T> + '_> {
        let ([a, b], reduction) = (
            self.options.map(T::of),
            match self.reduction {
                Reduction::Sum => Reduction::Sum,
                Reduction::MeanByWeight => Reduction::MeanByWeight,
                Reduction::MeanByCount => Reduction::MeanByCount,
                Reduction::DivideBy(divisor) => Reduction::DivideBy(T::of(divisor)),
                _ => Reduction::MeanByNonzero,
            },
        );
        match self.row.name {
            "wasserstein" => Box::new(Wasserstein::new().reduction(reduction)),
            "hinge" => Box::new(Hinge::new().real_hinge(a).generated_hinge(b).reduction(reduction)),
            "minimax" => {
                Box::new(Minimax::new().label_smoothing(a).generator_label_smoothing(b).reduction(reduction))
            }
            "modified" => {
                Box::new(Modified::new().label_smoothing(a).generator_label_smoothing(b).reduction(reduction))
            }
            "least squares" => Box::new(LeastSquares::new().real_label(a).fake_label(b).reduction(reduction)),
            "relativistic" => Box::new(Relativistic::new().reduction(reduction)),
            _ => Box::new(Acgan::new(Labels::classes(&self.classes)).label_smoothing(a).reduction(reduction)),
        }
    }

    pub(crate) fn run<T: Number + 'static>(&self) -> Outcome<T> {
        let inputs = self
            .halves
            .each_ref()
            .map(|half| [&half.scores, &half.weights, &half.each].map(|x| narrow::<T>(x)));
        let buffer = |side: usize, index: usize| {
            vec![
                T::of(UNTOUCHED);
                inputs[side][index].len() + usize::from(self.too_long == Some((side, index)))
            ]
        };
        let mut buffers = [0, 1].map(|side| [0, 1, 2].map(|index| buffer(side, index)));
        let mut sides = inputs.iter().zip(&mut buffers).map(
            |([scores, weights, upstream], [grad, weight_grad, losses])| {
                let [grad, weight_grad] = [grad, weight_grad].map(|out| match self.scale {
                    Some(scale) => Grad::accumulate(out).scale(T::of(scale)),
                    None => Grad::overwrite(out),
                });
                let outputs = Outputs::new().grad(grad).weight_grad(weight_grad).losses(losses);
                let scores = View::new(scores, &[scores.len() / self.row.width(), self.row.width()]).unwrap();
                let outputs = if self.unreduced { outputs.upstream(upstream) } else { outputs };
                Scores::new(scores).weights(Weights::per_example(weights)).outputs(outputs)
            },
        );
        let (real, generated, loss) = (sides.next().unwrap(), sides.next().unwrap(), self.loss::<T>());
        let mut result = None;
        let allocations = crate::allocations::count(|| {
            result = Some(match self.for_generator {
                true => loss.generator(Some(real), generated),
                false => loss.discriminator(real, generated),
            });
        });
        let halves = buffers.map(|buffers| {
            let [scores, weights, each] = buffers.map(|values| widen(&values));
            Half { scores, weights, each }
        });
        Outcome { result: result.unwrap(), halves, allocations }
    }
}

fn over(sum: f64, divisor: f64) -> f64 {
    if divisor == 0.0 { 0.0 } else { sum / divisor }
}

//! Operands for any row of the table, and a call that asks for every output.

use crate::allocations;
use crate::support::{Number, narrow, uniform, widen};
use crate::table::{Entry, Layout, Target, Trait};
use losskit::{Grad, Labels, Logits, Outputs, Reduced, Reduction, View, Weights};
use std::ops::Range;

/// What the buffers hold before a call.
pub(crate) const STALE: f64 = 0.75;

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) layout: Layout,
    pub(crate) target: Target,
    pub(crate) shape: Vec<usize>,
    pub(crate) logits: Vec<f64>,
    pub(crate) labels: Vec<f64>,
    /// One per loss.
    pub(crate) weights: Vec<f64>,
    pub(crate) reduction: Reduction<f64>,
    pub(crate) upstream: Option<Vec<f64>>,
    /// Adds this multiple of each gradient to its buffer, instead of overwriting it.
    pub(crate) accumulate: Option<f64>,
}

pub(crate) struct Answer<T> {
    pub(crate) reduced: Reduced<T>,
    pub(crate) value: f64,
    pub(crate) losses: Vec<f64>,
    pub(crate) grad: Vec<f64>,
    pub(crate) weight_grad: Vec<f64>,
}

/// A call's operands and buffers, for a test to spoil.
pub(crate) struct Call<'a, T> {
    pub(crate) logits: Logits<'a, T>,
    pub(crate) labels: Labels<'a, T>,
    pub(crate) weights: Weights<'a, T>,
    pub(crate) upstream: Option<&'a [T]>,
    /// For the losses, the gradient and the weights' gradient.
    pub(crate) buffers: [Vec<T>; 3],
}

impl Problem {
    pub(crate) fn new<T>(entry: &Entry<T>, seed: u64, batch: usize, width: usize) -> Self {
        let mut shape = vec![batch, width];
        if let Layout::Middle(inner) = entry.layout {
            shape.push(inner);
        }
        let len: usize = shape.iter().product();
        let grid = |salt: u64, len, (low, high): (f64, f64), steps: f64| -> Vec<f64> {
            uniform(seed ^ salt, len, low, high).iter().map(|value| (value * steps).floor() / steps).collect()
        };
        // Off the labels' grid and off each other's, no logit is within a finite difference of a kink.
        let range = if entry.traits.contains(&Trait::Probabilities) { (0.0, 1.0) } else { (-3.0, 3.0) };
        let nudge = |(index, value): (usize, f64)| value + (512 + index % width % 512) as f64 / 131_072.0;
        let logits = grid(1, len, range, 64.0).into_iter().enumerate().map(nudge).collect();
        let labels = match entry.target {
            Target::Nothing => Vec::new(),
            Target::Values => grid(2, len, (-2.0, 2.0), 64.0),
            Target::Counts => grid(2, len, (0.0, 4.0), 2.0),
            Target::Fractions => grid(2, len, (0.0, 1.25), 4.0),
            Target::Signs => grid(2, len, (0.0, 2.0), 1.0).iter().map(|bit| 2.0 * bit - 1.0).collect(),
            // The first of a row is 1, and about three more.
            Target::Bits => (grid(2, len, (0.0, width as f64), 1.0).iter().enumerate())
                .map(|(index, &draw)| f64::from(index % width == 0 || (index % width > 1 && draw < 3.0)))
                .collect(),
            Target::Classes => grid(2, batch, (0.0, width as f64), 1.0),
        };
        let count = if entry.layout == Layout::Elements { len } else { len / width };
        Self {
            layout: entry.layout,
            target: entry.target,
            shape,
            logits,
            labels,
            weights: grid(3, count, (0.0, 2.0), 2.0),
            reduction: Reduction::MeanByNonzero,
            upstream: None,
            accumulate: None,
        }
    }

    pub(crate) fn unweighted(self) -> Self {
        Self { weights: vec![1.0; self.weights.len()], ..self }
    }

    pub(crate) fn loss_shape(&self) -> Vec<usize> {
        match self.layout {
            Layout::Elements => self.shape.clone(),
            Layout::Rows => vec![self.shape[0]],
            Layout::Middle(inner) => vec![self.shape[0], 1, inner],
        }
    }

    /// The indices of the logits of one loss.
    pub(crate) fn members(&self, loss: usize) -> Vec<usize> {
        let (width, inner) = match self.layout {
            Layout::Elements => (1, 1),
            Layout::Rows => (self.shape[1], 1),
            Layout::Middle(inner) => (self.shape[1], inner),
        };
        (0..width).map(|step| (loss / inner * width + step) * inner + loss % inner).collect()
    }

    /// The indices of its labels.
    pub(crate) fn label_members(&self, loss: usize) -> Vec<usize> {
        match self.target {
            Target::Nothing => Vec::new(),
            Target::Classes => vec![loss],
            _ => self.members(loss),
        }
    }

    /// Its logits and labels.
    pub(crate) fn operands(&self, loss: usize) -> (Vec<f64>, Vec<f64>) {
        (pick(&self.logits, &self.members(loss)), pick(&self.labels, &self.label_members(loss)))
    }

    /// Gives every loss the logits and labels of the first, and a weight of 1.
    pub(crate) fn repeating_first(mut self) -> Self {
        let (logits, labels) = self.operands(0);
        for loss in 0..self.weights.len() {
            self.members(loss).into_iter().zip(&logits).for_each(|(index, &x)| self.logits[index] = x);
            self.label_members(loss).into_iter().zip(&labels).for_each(|(index, &y)| self.labels[index] = y);
        }
        self.unweighted()
    }

    pub(crate) fn shard(&self, examples: Range<usize>) -> Self {
        let cut = |values: &[f64]| {
            let each = values.len() / self.shape[0];
            values[examples.start * each..examples.end * each].to_vec()
        };
        let shape = [&[examples.len()], &self.shape[1..]].concat();
        Self {
            shape,
            logits: cut(&self.logits),
            labels: cut(&self.labels),
            weights: cut(&self.weights),
            ..self.clone()
        }
    }

    pub(crate) fn with_call<T: Number, R>(&self, task: impl FnOnce(Call<'_, T>) -> R) -> R {
        let [logits, labels, weights] =
            [&self.logits, &self.labels, &self.weights].map(|values| narrow::<T>(values));
        let ids: Vec<i64> = self.labels.iter().map(|&id| id as i64).collect();
        let upstream = self.upstream.as_deref().map(narrow::<T>);
        task(Call {
            logits: View::new(&logits, &self.shape).unwrap().into(),
            labels: match self.target {
                Target::Nothing => Labels::NONE,
                Target::Classes => Labels::classes(&ids),
                _ => Labels::dense(View::new(&labels, &self.shape).unwrap()),
            },
            weights: Weights::per_example(View::new(&weights, &self.loss_shape()).unwrap()),
            upstream: upstream.as_deref(),
            buffers: [weights.len(), logits.len(), weights.len()].map(|len| vec![T::of(STALE); len]),
        })
    }

    pub(crate) fn solve<T: Number>(&self, entry: &Entry<T>) -> Answer<T> {
        self.with_call(|call| self.answer(entry, call))
            .unwrap_or_else(|error| panic!("{}: {error}", entry.name))
    }

    /// Also checks what holds of every call: it allocates nothing, and if it fails writes nothing.
    pub(crate) fn answer<T: Number>(
        &self,
        entry: &Entry<T>,
        mut call: Call<'_, T>,
    ) -> losskit::Result<Answer<T>> {
        let loss = (entry.make)(convert(self.reduction));
        let [losses, grad, weight_grad] = &mut call.buffers;
        let [grad, weight_grad] = [grad, weight_grad].map(|out| match self.accumulate {
            Some(scale) => Grad::accumulate(out).scale(T::of(scale)),
            None => Grad::overwrite(out),
        });
        let mut outputs = Outputs::new().losses(losses).grad(grad).weight_grad(weight_grad);
        if let Some(upstream) = call.upstream {
            outputs = outputs.upstream(upstream);
        }
        let mut result = None;
        let allocated = allocations::count(|| {
            result = Some(loss.compute(call.logits, call.labels, call.weights, outputs))
        });
        // A call large enough for threads may be the one that starts rayon's pool.
        let threaded = cfg!(feature = "rayon") && self.logits.len() > 1 << 16;
        assert!(allocated == 0 || threaded, "{} allocates", entry.name);

        let [losses, grad, weight_grad] = call.buffers.each_ref().map(|buffer| widen(buffer));
        let reduced = result.unwrap().inspect_err(|error| {
            let untouched = losses.iter().chain(&grad).chain(&weight_grad).all(|&value| value == STALE);
            assert!(untouched, "{} wrote before {error}", entry.name);
        })?;
        Ok(Answer { reduced, value: reduced.value().into(), losses, grad, weight_grad })
    }
}

pub(crate) fn pick(values: &[f64], indices: &[usize]) -> Vec<f64> {
    indices.iter().map(|&index| values[index]).collect()
}

pub(crate) fn convert<T: Number>(reduction: Reduction<f64>) -> Reduction<T> {
    match reduction {
        Reduction::Sum => Reduction::Sum,
        Reduction::MeanByWeight => Reduction::MeanByWeight,
        Reduction::MeanByNonzero => Reduction::MeanByNonzero,
        Reduction::MeanByCount => Reduction::MeanByCount,
        Reduction::DivideBy(divisor) => Reduction::DivideBy(T::of(divisor)),
        _ => unreachable!(),
    }
}

//! One call of a loss, with any operands and outputs, held to the behaviour rules.

use crate::kind::{Kind, Layout, Target};
use crate::on_every_backend;
use arbitrary::Arbitrary;
use half::bf16;
use losskit::{Grad, Labels, Logits, Outputs, Reduced, Result, View, Weights};
use losskit_fuzz::allocations;
use losskit_fuzz::bound::{Bound, SUM, check_all};
use losskit_fuzz::input::{Float, Mean, Shape, Values, bits};
use losskit_fuzz::numbers::{Number, narrow};
use losskit_fuzz::oracle::Term;
use losskit_fuzz::reference::broadcast_indices;
use std::collections::BTreeMap;

/// What the buffers hold before a call.
const STALE: f64 = 0.75;

#[derive(Arbitrary, Debug)]
pub struct Case {
    kind: Kind,
    shape: Shape,
    mean: Mean,
    /// The losses, the gradient and the weights' gradient.
    unwanted: [bool; 3],
    accumulate: bool,
    logit_type: LogitType,
    weight_axes: Option<(u8, u8)>,
    scale: Option<Float>,
    /// Makes one of the buffers too long, if it is 0 to 2.
    too_long: Option<u8>,
    logits: Values,
    labels: Values,
    weights: Values,
    upstream: Option<Values>,
    class_weights: Option<Values>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum LogitType {
    Real,
    AlsoReal,
    Bf16,
    Int8,
}

/// The operands, each exact in the type under test.
struct Problem {
    shape: Vec<usize>,
    layout: Layout,
    logits: Vec<f64>,
    labels: Vec<f64>,
    weight_shape: Vec<usize>,
    weights: Vec<f64>,
    /// The weight of each loss.
    weight_indices: Vec<usize>,
    class_weights: Option<Vec<f64>>,
    upstream: Option<Vec<f64>>,
}

/// One loss of a call.
struct Entry {
    x: Vec<f64>,
    y: Vec<f64>,
    weight: f64,
    /// What the labels multiply the weight by.
    factor: f64,
    /// `None` if its labels are refused.
    term: Option<Term>,
}

impl Entry {
    fn is_absent(&self) -> bool {
        self.weight == 0.0 || self.factor == 0.0
    }
}

struct Answer<T> {
    result: Result<Reduced<T>>,
    /// As `Case::unwanted`.
    buffers: [Vec<T>; 3],
}

impl Case {
    pub fn check<T: Number>(&self) {
        let (problem, fits) = self.problem::<T>();
        let entries =
            if fits && self.kind.is_valid::<T>() { self.entries::<T>(&problem) } else { Vec::new() };
        let valid = fits
            && self.kind.is_valid::<T>()
            && self.mean.is_valid::<T>()
            && self.too_long.is_none_or(|index| self.unwanted.get(usize::from(index)) != Some(&false))
            && problem.class_weights.iter().flatten().all(|weight| (0.0..f64::INFINITY).contains(weight))
            && entries.iter().all(|entry| entry.is_absent() || entry.term.is_some());
        // A weight that a class weight makes subnormal or infinite is beyond the bounds.
        let in_range = |entry: &Entry| {
            entry.factor == 1.0
                || entry.is_absent()
                || (T::TINY..T::LARGEST).contains(&(entry.weight * entry.factor).abs())
        };
        on_every_backend(|| {
            let answer = self.solve::<T>(&problem);
            assert_eq!(answer.result.is_ok(), valid, "{:?}", answer.result);
            match answer.result {
                Ok(reduced) => {
                    self.check_positions(&problem, &entries, &answer);
                    if entries.iter().all(in_range) {
                        self.check_values(&problem, &entries, reduced, &answer.buffers);
                    }
                }
                Err(error) => {
                    assert!(
                        answer.buffers.iter().flatten().all(|&value| value.into() == STALE),
                        "wrote before {error}"
                    );
                    assert!(error.to_string().contains(": "), "{error} names no operand");
                }
            }
        });
        let [first, second] = [(); 2].map(|()| self.solve::<T>(&problem));
        assert_eq!(format!("{:?}", first.result), format!("{:?}", second.result));
        assert_eq!(bits(&first.buffers.concat()), bits(&second.buffers.concat()));
    }

    /// Also whether the loss takes its shape.
    fn problem<T: Number>(&self) -> (Problem, bool) {
        let shape = self.shape.get();
        let (len, layout) = (shape.iter().product(), self.kind.layout(&shape));
        let fits = layout.is_some();
        let layout = layout.unwrap_or(Layout { losses: Vec::new(), width: 1, stride: 1 });
        let count = layout.losses.iter().product();
        let (low, high) = if let Kind::LogLoss(_) = self.kind { (0.0, 1.0) } else { (-8.0, 8.0) };
        let round = |x: f64| match self.logit_type {
            LogitType::Bf16 => bf16::from_f64(x).to_f64(),
            LogitType::Int8 => f64::from((x * 8.0) as i8) / 8.0,
            _ => x,
        };
        let labels = match self.kind.target() {
            Target::Nothing => Vec::new(),
            Target::Values => self.labels.fill::<T>(len, 0.0, 3.0),
            Target::Fractions => self.labels.fill::<T>(len, 0.0, 1.0),
            Target::Classes => self.labels.ids(count, layout.width).into_iter().map(|id| id as f64).collect(),
        };
        let (dropped, collapsed) = self.weight_axes.unwrap_or((u8::MAX, 0));
        let rank = layout.losses.len().saturating_sub(dropped.into());
        let weight_shape: Vec<usize> =
            (0..rank).map(|axis| if collapsed >> axis & 1 == 1 { 1 } else { layout.losses[axis] }).collect();
        let class_weights =
            self.class_weights.as_ref().filter(|_| matches!(self.kind, Kind::SparseSoftmax { .. }));
        let problem = Problem {
            logits: self.logits.fill::<T>(len, low, high).into_iter().map(round).collect(),
            labels,
            weights: self.weights.fill::<T>(weight_shape.iter().product(), 0.0, 2.0),
            weight_indices: broadcast_indices(&weight_shape, &layout.losses),
            class_weights: class_weights.map(|values| values.fill::<T>(layout.width, 0.0, 2.0)),
            upstream: self.upstream.as_ref().map(|values| values.fill::<T>(count, -1.0, 1.0)),
            weight_shape,
            shape,
            layout,
        };
        (problem, fits)
    }

    fn entries<T: Number>(&self, problem: &Problem) -> Vec<Entry> {
        let entry = |(index, &weight): (usize, &usize)| {
            let pick = |values: &[f64]| {
                problem.layout.members(index).map(|member| values[member]).collect::<Vec<_>>()
            };
            let (y, valid) = match self.kind.target() {
                Target::Nothing => (Vec::new(), true),
                Target::Values => (pick(&problem.labels), true),
                Target::Fractions => (pick(&problem.labels), (0.0..=1.0).contains(&problem.labels[index])),
                Target::Classes => (
                    vec![problem.labels[index]],
                    (0.0..problem.layout.width as f64).contains(&problem.labels[index]),
                ),
            };
            let factor = match (self.kind, &problem.class_weights) {
                (Kind::SparseSoftmax { ignored: Some(id), .. }, _) if y[0] == f64::from(id) => 0.0,
                (_, Some(weights)) if valid => weights[y[0] as usize],
                _ => 1.0,
            };
            let x = pick(&problem.logits);
            Entry {
                term: valid.then(|| self.kind.term::<T>(&x, &y)),
                x,
                y,
                weight: problem.weights[weight],
                factor,
            }
        };
        problem.weight_indices.iter().enumerate().map(entry).collect()
    }

    fn solve<T: Number>(&self, problem: &Problem) -> Answer<T> {
        let Problem { shape, layout, .. } = problem;
        let [reals, dense, weights] =
            [&problem.logits, &problem.labels, &problem.weights].map(|values| narrow::<T>(values));
        let [upstream, class_weights] =
            [&problem.upstream, &problem.class_weights].map(|values| values.as_deref().map(narrow::<T>));
        let halves: Vec<bf16> = problem.logits.iter().map(|&x| bf16::from_f64(x)).collect();
        let bytes: Vec<i8> = problem.logits.iter().map(|&x| (x * 8.0) as i8).collect();
        let ids: Vec<i64> = problem.labels.iter().map(|&id| id as i64).collect();
        let logits = match self.logit_type {
            LogitType::Bf16 => Logits::bf16(View::new(&halves, shape).unwrap()),
            LogitType::Int8 => Logits::int8(View::new(&bytes, shape).unwrap(), 0.125, 0).unwrap(),
            _ => View::new(&reals, shape).unwrap().into(),
        };
        let labels = match self.kind.target() {
            Target::Nothing => Labels::NONE,
            Target::Classes => Labels::classes(View::new(&ids, &layout.losses).unwrap()),
            _ => Labels::dense(View::new(&dense, shape).unwrap()),
        };
        let lens = [problem.weight_indices.len(), reals.len(), weights.len()];
        let weights = match self.weight_axes {
            Some(_) => Weights::per_example(View::new(&weights, &problem.weight_shape).unwrap()),
            None => Weights::scalar(weights[0]),
        };

        let mut buffers = [0, 1, 2].map(|index: u8| {
            vec![T::of(STALE); lens[usize::from(index)] + usize::from(self.too_long == Some(index))]
        });
        let [losses, grad, weight_grad] = &mut buffers;
        let [grad, weight_grad] = [grad, weight_grad].map(|out| {
            if self.accumulate { Grad::accumulate(out) } else { Grad::overwrite(out) }
                .scale(T::of(self.scale::<T>()))
        });
        let mut outputs =
            upstream.as_ref().map_or(Outputs::new(), |upstream| Outputs::new().upstream(upstream));
        if !self.unwanted[0] {
            outputs = outputs.losses(losses);
        }
        if !self.unwanted[1] {
            outputs = outputs.grad(grad);
        }
        if !self.unwanted[2] {
            outputs = outputs.weight_grad(weight_grad);
        }
        let (loss, mut result) = (self.kind.build(self.mean.get(), class_weights.as_deref()), None);
        assert_eq!(allocations::count(|| result = Some(loss.compute(logits, labels, weights, outputs))), 0);
        Answer { result: result.unwrap(), buffers }
    }

    fn scale<T: Number>(&self) -> f64 {
        self.scale.map_or(1.0, Float::get::<T>)
    }

    /// Rules 1 and 6: what is absent is zero, and equal inputs give equal bits.
    fn check_positions<T: Number>(&self, problem: &Problem, entries: &[Entry], answer: &Answer<T>) {
        let ([losses, grad, _], mut seen) = (&answer.buffers, BTreeMap::new());
        for (index, entry) in entries.iter().enumerate() {
            let grad: Vec<T> = problem.layout.members(index).map(|member| grad[member]).collect();
            if entry.is_absent() {
                let idle = if self.accumulate || self.unwanted[1] { STALE } else { 0.0 };
                assert!(
                    self.unwanted[0] || losses[index].into() == 0.0,
                    "absent loss {index} is {:?}",
                    losses[index]
                );
                assert!(
                    grad.iter().all(|&slope| slope.into() == idle),
                    "absent gradient {index} is {grad:?}"
                );
            } else if self.kind.is_never_negative() && !self.unwanted[0] {
                let finite =
                    entry.x.iter().chain(&entry.y).chain([&entry.weight]).all(|value| value.is_finite());
                let ordinary = finite && (entry.weight * entry.factor).abs() <= T::LARGEST;
                let loss = losses[index].into() * entry.weight.signum();
                assert!(!ordinary || loss >= 0.0, "loss {index} of finite operands is {loss:e}");
            }
            let upstream = problem.upstream.as_ref().map_or(1.0, |upstream| upstream[index]);
            let inputs = bits(&[&entry.x[..], &entry.y, &[entry.weight, upstream]].concat());
            let results = bits(&[&grad[..], &[losses[index]]].concat());
            assert_eq!(
                *seen.entry(inputs).or_insert(results.clone()),
                results,
                "loss {index} differs from its equal"
            );
        }
    }

    /// Rules 2 to 5, within the error bounds.
    fn check_values<T: Number>(
        &self,
        problem: &Problem,
        entries: &[Entry],
        reduced: Reduced<T>,
        buffers: &[Vec<T>; 3],
    ) {
        let each = |value: &dyn Fn(&Entry) -> Bound| -> Vec<Bound> {
            entries.iter().map(|entry| if entry.is_absent() { Bound::ZERO } else { value(entry) }).collect()
        };
        let losses =
            each(&|entry| entry.term.as_ref().unwrap().loss.times::<T>(&[entry.weight * entry.factor]));
        let present = entries.iter().filter(|entry| !entry.is_absent()).count();
        assert_eq!((reduced.count(), reduced.nonzero_count()), (entries.len() as u64, present as u64));
        let divisor = match self.mean {
            Mean::Sum => Bound::exact(1.0),
            Mean::ByWeight => Bound::total(&each(&|entry| Bound::exact(entry.weight * entry.factor))),
            Mean::ByNonzero => Bound::exact(present as f64),
            Mean::ByCount => Bound::exact(entries.len() as f64),
            Mean::By(divisor) => Bound::exact(divisor.get::<T>()),
        };
        let mean = Bound::total(&losses).over::<T>(divisor);
        let mean = if reduced.divisor().into() == 0.0 && mean.is_some_and(|mean| mean.value.is_nan()) {
            None
        } else {
            mean
        };
        mean.unwrap_or(Bound::ZERO).check("value", reduced.value());
        if !self.unwanted[0] {
            check_all("losses", &buffers[0], &losses);
            let found: Vec<_> = buffers[0].iter().map(|&loss| Bound::relative(loss.into(), 1.0)).collect();
            if let Some(mean) = Bound::total(&found).over::<T>(divisor) {
                // Rule 5: only the quotient itself may overflow.
                let peak = mean.value.abs() + mean.tolerance::<T>();
                Bound { peak, ..mean }.check("mean of the losses", reduced.value());
            }
        }

        let share = Bound::exact(1.0).over::<T>(divisor);
        // `bound` times the scale and the upstream factor or reciprocal divisor, and these factors.
        let chain = |index: usize, bound: Bound, factor: f64| match (&problem.upstream, share) {
            (Some(upstream), _) if upstream[index] == 0.0 => Bound::ZERO,
            (Some(upstream), _) => bound.times::<T>(&[upstream[index], self.scale::<T>(), factor]),
            (None, None) => Bound::ZERO,
            (None, Some(share)) if share.is_any() => Bound::ANY,
            (None, Some(share)) => {
                let rounding = bound.rounding + (bound.value * share.rounding / share.value).abs();
                let bound = if bound.value.is_finite() && share.value.is_finite() {
                    Bound { rounding, ..bound }
                } else {
                    bound
                };
                bound.times::<T>(&[share.value, self.scale::<T>(), factor])
            }
        };
        let stored = |terms: &[Bound]| {
            let sum = Bound::sum(terms, if terms.len() > 1 { SUM } else { 0.0 });
            if self.accumulate { Bound::sum(&[sum, Bound::exact(STALE)], 1.0) } else { sum }
        };
        if !self.unwanted[1] {
            let mut grad = vec![stored(&[]); problem.logits.len()];
            for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| !entry.is_absent()) {
                for (member, &slope) in
                    problem.layout.members(index).zip(&entry.term.as_ref().unwrap().slopes)
                {
                    let flat = matches!(self.kind, Kind::MultiClassHinge) && slope.value == 0.0;
                    let slope = chain(index, slope, entry.weight * entry.factor);
                    // It selects its slopes instead of multiplying them, so a NaN factor may leave a 0.
                    grad[member] = stored(&[if flat && slope.value.is_nan() { Bound::ANY } else { slope }]);
                }
            }
            check_all("grad", &buffers[1], &grad);
        }
        if !self.unwanted[2] && self.scale::<T>().is_finite() {
            let mut terms = vec![Vec::new(); problem.weights.len()];
            for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.factor != 0.0) {
                let loss = entry.term.as_ref().map_or(Bound::ANY, |term| term.loss);
                let lead = match (self.mean, &problem.upstream, mean) {
                    (Mean::ByWeight, None, Some(mean)) => Bound::sum(&[loss, mean.times::<T>(&[-1.0])], 1.0),
                    _ => loss,
                };
                terms[problem.weight_indices[index]].push(match entry.weight == 0.0 {
                    true if !loss.value.is_finite() => Bound::ZERO,
                    // As its documentation says, whatever the upstream factor or the mean.
                    true if matches!(self.kind, Kind::Pairwise) && !entry.x.is_empty() => Bound::ZERO,
                    true if loss.is_any() || loss.times::<T>(&[entry.factor]).may_overflow::<T>() => {
                        Bound::ANY
                    }
                    _ => chain(index, lead, entry.factor),
                });
            }
            check_all(
                "weight_grad",
                &buffers[2],
                &terms.iter().map(|terms| stored(terms)).collect::<Vec<_>>(),
            );
        }
    }
}

//! The n-pairs loss, which couples its rows and has two gradients.

use crate::on_every_backend;
use arbitrary::Arbitrary;
use losskit::loss::NPairs;
use losskit::{Grad, Labels, Outputs, Reduction, View, Weights};
use losskit_fuzz::allocations;
use losskit_fuzz::bound::{Bound, SUM, check_all};
use losskit_fuzz::input::{Float, Length, Values};
use losskit_fuzz::numbers::{Number, narrow};
use losskit_fuzz::oracle::softmax_cross_entropy;

#[derive(Arbitrary, Debug)]
pub struct Case {
    pairs: Length,
    width: Length,
    lambda: Float,
    /// Leaves any bits in the pairs that count, whose results then have no bound.
    wild: bool,
    embeddings: [Values; 2],
    ids: Values,
    weights: Values,
}

struct Problem {
    width: usize,
    lambda: f64,
    /// The anchors and the positives.
    embeddings: [Vec<f64>; 2],
    ids: Vec<i64>,
    weights: Vec<f64>,
}

impl Case {
    pub fn check<T: Number>(&self) {
        let problem = self.problem::<T>();
        let (pairs, width) = (problem.ids.len(), problem.width);
        let valid = (0.0..=T::LARGEST).contains(&problem.lambda);
        let expected = if valid { problem.bounds::<T>(self.wild) } else { Default::default() };
        let (embeddings, weights) =
            (problem.embeddings.each_ref().map(|values| narrow::<T>(values)), narrow::<T>(&problem.weights));
        let views = embeddings.each_ref().map(|values| View::new(values, &[pairs, width]).unwrap());
        let loss = NPairs::new().regularization(T::of(problem.lambda)).reduction(Reduction::Sum);
        on_every_backend(|| {
            let mut scratch = vec![T::of(f64::NAN); NPairs::<T>::scratch_len(pairs)];
            let mut buffers = [1, width, width].map(|len| vec![T::of(0.75); pairs * len]);
            let [losses, anchor_grad, positive_grad] = &mut buffers;
            let outputs = Outputs::new().losses(losses).grad(Grad::overwrite(anchor_grad));
            let (ids, weights) = (Labels::classes(&problem.ids[..]), Weights::per_example(&weights[..]));
            let (second, mut result) = (Some(Grad::overwrite(positive_grad)), None);
            let call = || result = Some(loss.compute(views, ids, weights, outputs, second, &mut scratch));
            assert_eq!(allocations::count(call), 0);
            assert_eq!(result.unwrap().is_ok(), valid, "{result:?}");
            if let Some(Ok(reduced)) = result {
                Bound::total(&expected[0]).check("value", reduced.value());
                for (index, name) in ["losses", "anchor grad", "positive grad"].into_iter().enumerate() {
                    check_all(name, &buffers[index], &expected[index]);
                }
            } else {
                assert!(buffers.iter().flatten().all(|&value| value.into() == 0.75), "wrote before an error");
            }
        });
    }

    fn problem<T: Number>(&self) -> Problem {
        let pairs = self.pairs.get().min(36);
        let width = self.width.get().min(2200 / (pairs * pairs).max(1) + 1);
        let weights = self.weights.fill::<T>(pairs, 0.0, 2.0);
        // In eighths every similarity is exact, so the bounds of softmax hold for what follows.
        let tame = |(index, value): (usize, f64)| match self.wild || weights[index / width] == 0.0 {
            true => value,
            false => f64::from((value * 8.0) as i8) / 8.0,
        };
        let embeddings = self.embeddings.each_ref().map(|values| {
            values.fill::<T>(pairs * width, -2.0, 2.0).into_iter().enumerate().map(tame).collect()
        });
        Problem { width, lambda: self.lambda.get::<T>(), embeddings, ids: self.ids.ids(pairs, 4), weights }
    }
}

impl Problem {
    fn row(&self, side: usize, pair: usize) -> &[f64] {
        &self.embeddings[side][pair * self.width..][..self.width]
    }

    /// Of the weighted losses, the anchors' gradient and the positives'. An absent pair has zeros.
    fn bounds<T: Number>(&self, wild: bool) -> [Vec<Bound>; 3] {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let present: Vec<usize> = (0..self.ids.len()).filter(|&pair| self.weights[pair] != 0.0).collect();
        let mut terms = [1, self.width, self.width].map(|len| vec![Vec::new(); self.ids.len() * len]);
        let mut add_row = |side: usize, pair: usize, slope: Bound, factor: f64, row: &[f64]| {
            for (terms, &value) in terms[1 + side][pair * self.width..].iter_mut().zip(row) {
                terms.push(slope.times::<T>(&[factor, value]));
            }
        };
        let mut losses = Vec::new();
        for &pair in &present {
            let (weight, own) = (self.weights[pair], [self.row(0, pair), self.row(1, pair)]);
            let similarities: Vec<f64> =
                present.iter().map(|&other| dot(own[0], self.row(1, other))).collect();
            let matches = present.iter().map(|&other| f64::from(self.ids[other] == self.ids[pair]));
            let share: f64 = T::of(1.0 / matches.clone().sum::<f64>()).into();
            let targets: Vec<f64> = matches.map(|matched| matched * share).collect();
            let term = softmax_cross_entropy(&similarities, &targets, 0.0);
            let [first, second] = own.map(|row| Bound::exact(dot(row, row)).times::<T>(&[self.lambda, 0.25]));
            losses.push((pair, Bound::sum(&[term.loss, first, second], SUM).times::<T>(&[weight])));
            for (side, row) in own.into_iter().enumerate() {
                add_row(side, pair, Bound::exact(0.5).times::<T>(&[self.lambda]), weight, row);
            }
            for (&other, &slope) in present.iter().zip(&term.slopes) {
                add_row(0, pair, slope, weight, self.row(1, other));
                add_row(1, other, slope, weight, own[0]);
            }
        }
        for (pair, loss) in losses {
            terms[0][pair].push(loss);
        }
        // The gradients are plain sums over the pairs.
        let sum = |terms: &Vec<Bound>| match wild && !terms.is_empty() {
            true => Bound::ANY,
            false => Bound::sum(terms, terms.len() as f64),
        };
        terms.map(|terms| terms.iter().map(sum).collect())
    }
}

//! The table's promises for the one loss that has two inputs.

use crate::allocations;
use crate::problem::convert;
use crate::properties::reductions;
use crate::support::reference::{divisor, softmax_cross_entropy};
use crate::support::{
    Number, Tolerance, config, finite_differences, narrow, on_every_backend, uniform, widen,
};
use crate::table::dot;
use losskit::loss::NPairs;
use losskit::{Grad, Labels, Outputs, Reduction, View, Weights};
use proptest::prelude::*;

#[derive(Clone, Debug)]
struct Batch {
    /// The anchors, then the positives.
    embeddings: Vec<f64>,
    ids: Vec<i64>,
    weights: Vec<f64>,
    reduction: Reduction<f64>,
    lambda: f64,
}

impl Batch {
    fn definition(&self, embeddings: &[f64]) -> Vec<f64> {
        let pairs = self.ids.len();
        let rows: Vec<&[f64]> = embeddings.chunks(embeddings.len() / pairs / 2).collect();
        let present: Vec<usize> = (0..pairs).filter(|&pair| self.weights[pair] != 0.0).collect();
        let mut losses = vec![0.0; pairs];
        for &i in &present {
            let similarities: Vec<f64> = present.iter().map(|&j| dot(rows[i], rows[pairs + j])).collect();
            let same: Vec<f64> = present.iter().map(|&j| f64::from(self.ids[i] == self.ids[j])).collect();
            let entropy = softmax_cross_entropy(&similarities, &same, 0.0).0 / same.iter().sum::<f64>();
            losses[i] =
                entropy + self.lambda / 4.0 * (dot(rows[i], rows[i]) + dot(rows[pairs + i], rows[pairs + i]));
        }
        losses
    }

    fn reduce(&self, losses: &[f64]) -> f64 {
        let by = divisor(self.reduction, &self.weights);
        if by == 0.0 { 0.0 } else { dot(losses, &self.weights) / by }
    }

    /// The result, the weighted losses and both gradients. That of the positives is doubled and
    /// added to ones on the way.
    fn solve<T: Number>(&self) -> (f64, Vec<f64>, Vec<f64>) {
        let (pairs, half) = (self.ids.len(), self.embeddings.len() / 2);
        let (embeddings, weights) = (narrow::<T>(&self.embeddings), narrow::<T>(&self.weights));
        let views = [&embeddings[..half], &embeddings[half..]]
            .map(|data| View::new(data, &[pairs, half / pairs]).unwrap());
        let [mut losses, mut anchors, mut positives] = [pairs, half, half].map(|len| vec![T::of(1.0); len]);
        let mut scratch = vec![T::of(f64::NAN); NPairs::<T>::scratch_len(pairs)];
        let loss = NPairs::new().regularization(T::of(self.lambda)).reduction(convert(self.reduction));
        let mut value = f64::NAN;
        let allocated = allocations::count(|| {
            let outputs = Outputs::new().losses(&mut losses).grad(Grad::overwrite(&mut anchors));
            let (ids, weights) = (Labels::classes(&self.ids), Weights::per_example(&weights));
            let second = Some(Grad::accumulate(&mut positives).scale(T::of(2.0)));
            value = loss.compute(views, ids, weights, outputs, second, &mut scratch).unwrap().value().into();
        });
        assert_eq!(allocated, 0);
        let positives = widen(&positives).into_iter().map(|slope| (slope - 1.0) / 2.0);
        (value, widen(&losses), widen(&anchors).into_iter().chain(positives).collect())
    }
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn follows_its_definition_whatever_absent_pairs_hold(
        seed: u64,
        pairs in prop::collection::vec((-1..3_i64, 0..4_u8), 1..7),
        width in 1..36_usize,
        reduction in reductions(),
    ) {
        let (ids, weights) = pairs.iter().map(|&(id, weight)| (id, f64::from(weight) / 2.0)).unzip();
        let embeddings = uniform(seed, 2 * pairs.len() * width, -1.0, 1.0);
        let mut batch = Batch { embeddings, ids, weights, reduction, lambda: 0.25 };
        let losses = batch.definition(&batch.embeddings);
        let weighted: Vec<f64> = losses.iter().zip(&batch.weights).map(|(loss, weight)| loss * weight).collect();
        let grad = finite_differences(&batch.embeddings, |moved| batch.reduce(&batch.definition(moved)));
        for (row, values) in batch.embeddings.chunks_mut(width).enumerate() {
            if batch.weights[row % pairs.len()] == 0.0 {
                values.fill(f64::NAN);
            }
        }
        on_every_backend(|| {
            for (found, limit) in [(batch.solve::<f32>(), 1e-5), (batch.solve::<f64>(), 1e-7)] {
                Tolerance::mixed(limit).check("loss", found.0, batch.reduce(&losses));
                Tolerance::mixed(limit).check_all("losses", &found.1, &weighted);
                Tolerance::mixed(limit).check_all("grad", &found.2, &grad);
            }
        });
    }
}

fn plain(embeddings: Vec<f64>, ids: Vec<i64>) -> Batch {
    Batch { embeddings, weights: vec![1.0; ids.len()], ids, reduction: Reduction::MeanByCount, lambda: 0.0 }
}

#[test]
fn a_confident_match_keeps_its_small_loss_and_nan_spreads() {
    let mut batch = plain(vec![3.0, -3.0, 3.0, -3.0], vec![0, 1]);
    Tolerance::epsilons::<f32>(8.0).check("loss", batch.solve::<f32>().0, (-18_f64).exp().ln_1p());
    batch.embeddings[3] = f64::NAN;
    let (value, _, grad) = batch.solve::<f32>();
    assert!(value.is_nan() && grad.iter().all(|slope| slope.is_nan()));
}

#[test]
fn equal_pairs_give_equal_bits() {
    let (pairs, width) = (19, 21);
    let embeddings = [1, 2].map(|seed| uniform(seed, width, -1.0, 1.0).repeat(pairs)).concat();
    let batch = Batch { lambda: 0.25, ..plain(embeddings, vec![5; pairs]) };
    on_every_backend(|| {
        let (_, losses, grad) = batch.solve::<f32>();
        assert_eq!(losses, losses[..1].repeat(pairs));
        assert!(grad.chunks(pairs * width).all(|half| half == half[..width].repeat(pairs)));
    });
}

#[test]
fn the_gradients_of_weights_and_of_unreduced_losses_follow_the_chain_rule() {
    let batch = Batch { weights: vec![0.5, 2.0], ..plain(uniform(1, 12, -1.0, 1.0), vec![0, 1]) };
    let (upstream, mut weight_grad, mut grad) = ([3.0, -1.0], [7.0; 2], [7.0; 6]);
    let views = [0, 6].map(|start| View::new(&batch.embeddings[start..start + 6], &[2, 3]).unwrap());
    let outputs = Outputs::new()
        .upstream(&upstream)
        .weight_grad(Grad::overwrite(&mut weight_grad))
        .grad(Grad::overwrite(&mut grad));
    let (ids, weights) = (Labels::classes(&batch.ids), Weights::per_example(&batch.weights));
    NPairs::new().regularization(0.0).compute(views, ids, weights, outputs, None, &mut [0.0; 11]).unwrap();
    let losses = batch.definition(&batch.embeddings);
    Tolerance::mixed(1e-13).check_all("weights", &weight_grad, &[3.0 * losses[0], -losses[1]]);
    let expected = finite_differences(&batch.embeddings, |moved| dot(&batch.definition(moved), &[1.5, -2.0]));
    Tolerance::mixed(1e-8).check_all("anchors", &grad, &expected[..6]);
}

#[test]
fn bad_input_is_named_and_writes_nothing() {
    let (good, ids, loss) = (View::matrix(&[[1.0], [2.0]]), Labels::classes(&[0, 1]), NPairs::new());
    let (flat, one) = (View::vector(&[1.0, 2.0]), Weights::ONE);
    for (name, loss, embeddings, labels, weights, lengths) in [
        ("regularization", loss.regularization(-1.0), [good; 2], ids, one, [2, 2, 10]),
        ("divisor", loss.reduction(Reduction::DivideBy(f32::NAN)), [good; 2], ids, one, [2, 2, 10]),
        ("anchors", loss, [flat; 2], ids, one, [2, 2, 10]),
        ("positives", loss, [good, flat], ids, one, [2, 2, 10]),
        ("labels", loss, [good; 2], Labels::classes(&[0]), one, [2, 2, 10]),
        ("labels", loss, [good; 2], Labels::dense(flat), one, [2, 2, 10]),
        ("weights", loss, [good; 2], ids, Weights::per_example(&[1.0; 3]), [2, 2, 10]),
        ("grad", loss, [good; 2], ids, one, [3, 2, 10]),
        ("positive_grad", loss, [good; 2], ids, one, [2, 1, 10]),
        ("scratch", loss, [good; 2], ids, one, [2, 2, 9]),
    ] {
        let [mut anchors, mut positives, mut scratch] = lengths.map(|len| vec![7.0; len]);
        let grads = [Grad::overwrite(&mut anchors), Grad::overwrite(&mut positives)];
        assert_eq!(
            loss.forward_backward(embeddings, labels, weights, grads, &mut scratch).unwrap_err().operand(),
            name
        );
        assert!(anchors.iter().chain(&positives).all(|&value| value == 7.0), "{name}");
    }
    let empty = [View::new(&[], &[0, 3]).unwrap(); 2];
    assert_eq!(loss.forward(empty, Labels::classes(&[0; 0]), one, &mut []).unwrap().value(), 0.0);
}

#[test]
fn a_zero_upstream_keeps_a_nan_anchor_out_of_both_gradients() {
    let gradients = |first_anchor: f32| {
        let (anchors, mut grads) = ([[first_anchor], [0.5]], [[9.0; 2]; 2]);
        let [own, other] = grads.each_mut().map(|out| Grad::overwrite(out));
        let views = [View::matrix(&anchors), View::matrix(&[[1.0], [-2.0]])];
        let (ids, outputs) = (Labels::classes(&[0, 1]), Outputs::new().grad(own).upstream(&[0.0, 1.0]));
        NPairs::new().compute(views, ids, Weights::ONE, outputs, Some(other), &mut [0.0; 10]).unwrap();
        grads
    };
    assert_eq!(gradients(f32::NAN), gradients(3.0));
}

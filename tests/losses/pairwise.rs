//! What sets the pairwise error apart: masks, and offsets that must not cancel.

use crate::extremes::evaluate;
use crate::problem::pick;
use crate::support::reference::broadcast_indices;
use crate::support::{Tolerance, finite_differences, narrow, on_every_backend, uniform, widen};
use crate::table::pairwise;
use losskit::loss::PairwiseSquaredError;
use losskit::{ErrorKind, Grad, Labels, Loss, Outputs, Reduction, View, Weights};

#[test]
fn offsets_and_large_spreads_cost_no_accuracy() {
    for len in [2, 3, 9, 37, 1025] {
        let [noise, other] = [1, 2].map(|seed| uniform(seed, len, -1.0, 1.0));
        let mix = |a: &[f64], scale: f64, offset: f64| -> Vec<f64> {
            widen(&narrow::<f32>(
                &a.iter().zip(&noise).map(|(a, noise)| a * scale + noise + offset).collect::<Vec<_>>(),
            ))
        };
        let spread = widen(&narrow::<f32>(&other.iter().map(|value| value * 1e4).collect::<Vec<_>>()));
        let huge: Vec<f64> = other.iter().map(|value| value * 2_f64.powi(62)).collect();
        // A far offset; predictions that follow widely spread labels; squares whose sum overflows.
        for (x, y) in [(mix(&other, 0.0, 1e6), &other), (mix(&spread, 1.0, 3.0), &spread), (huge, &noise)] {
            let [narrow_x, narrow_y] = [&x, y].map(|values| narrow::<f32>(values));
            let [logits, labels] = [&narrow_x, &narrow_y].map(|values| View::new(values, &[1, len]).unwrap());
            on_every_backend(|| {
                let (losses, _) = evaluate(&PairwiseSquaredError::new(), logits, Labels::dense(labels));
                Tolerance::epsilons::<f32>(8.0).check_all("loss", &losses, &[pairwise(&x, y)]);
            });
        }
    }
}

#[test]
fn a_masked_element_is_in_no_pair() {
    for (shape, mask_shape) in
        [([4, 1, 3], [4, 1, 3]), ([3, 5, 7], [3, 5, 1]), ([2, 3, 91], [1, 1, 91]), ([2, 3, 91], [2, 3, 91])]
    {
        let (len, width) = (shape.iter().product(), shape[1] * shape[2]);
        let [mut x, y] = [1, 2].map(|seed| uniform(seed, len, -2.0, 2.0));
        let mut mask: Vec<f64> =
            uniform(3, mask_shape.iter().product(), 0.2, 1.5).iter().map(|value| value.round()).collect();
        // The first example starts masked, and where each has its own mask it is so throughout.
        mask[..if mask_shape[0] == 1 { 2 } else { mask_shape[1] * mask_shape[2] }].fill(0.0);
        let counts: Vec<bool> =
            broadcast_indices(&mask_shape, &shape).iter().map(|&index| mask[index] == 1.0).collect();

        let (mut losses, mut grad, mut examples) = (Vec::new(), vec![0.0; len], 0);
        for start in (0..len).step_by(width) {
            let present: Vec<usize> = (start..start + width).filter(|&index| counts[index]).collect();
            let (x, y) = (pick(&x, &present), pick(&y, &present));
            losses.push(pairwise(&x, &y));
            examples += u32::from(!present.is_empty());
            present
                .iter()
                .zip(finite_differences(&x, |x| pairwise(x, &y)))
                .for_each(|(&index, slope)| grad[index] = slope);
        }
        grad.iter_mut().for_each(|slope| *slope /= f64::from(examples));
        (0..len).filter(|&index| !counts[index]).for_each(|index| x[index] = f64::NAN);

        let loss = PairwiseSquaredError::new().reduction(Reduction::MeanByNonzero);
        let [x, y] = [&x, &y].map(|values| View::new(values, &shape).unwrap());
        let mask = Weights::broadcast(View::new(&mask, &mask_shape).unwrap());
        on_every_backend(|| {
            let (mut found_losses, mut found_grad) = (vec![7.0; shape[0]], vec![7.0; len]);
            let outputs = Outputs::new().losses(&mut found_losses).grad(Grad::overwrite(&mut found_grad));
            let reduced = loss.compute(x.into(), Labels::dense(y), mask, outputs).unwrap();
            assert_eq!(reduced.nonzero_count(), u64::from(examples));
            Tolerance::mixed(1e-13).check_all("losses", &found_losses, &losses);
            Tolerance::mixed(1e-8).check_all("grad", &found_grad, &grad);
        });
    }
}

#[test]
fn only_a_mask_may_vary_within_an_example() {
    let (loss, x) = (PairwiseSquaredError::new(), View::matrix(&[[1.0, 2.0]]));
    let uneven = Weights::broadcast(View::matrix(&[[1.0, 0.5]]));
    let mut grad = [7.0; 2];
    let error = loss.forward_backward(x, Labels::dense(x), uneven, Grad::overwrite(&mut grad)).unwrap_err();
    assert!(error.to_string().contains("at index 1, expected 0 or 1"), "{error}");

    let mask = Weights::broadcast(View::matrix(&[[1.0, 0.0]]));
    let error = loss.compute(
        x.into(),
        Labels::dense(x),
        mask,
        Outputs::new().weight_grad(Grad::overwrite(&mut grad)),
    );
    assert_eq!((error.unwrap_err().kind(), grad), (ErrorKind::Unsupported, [7.0; 2]));
}

#[test]
fn an_outlier_costs_the_gradient_no_accuracy_wherever_it_stands() {
    for len in [5, 37, 1025] {
        for place in [0, 1, len - 1] {
            let mut x = uniform(1, len, -1.0, 1.0);
            x[place] = 1e6;
            let mean = x.iter().sum::<f64>() / len as f64;
            let expected: Vec<f64> = x.iter().map(|x| 4.0 * (x - mean) / (len - 1) as f64).collect();
            let x = narrow::<f32>(&x);
            on_every_backend(|| {
                let logits = View::new(&x, &[1, len]).unwrap();
                let (_, grad) = evaluate(&PairwiseSquaredError::new(), logits, Labels::constant(0.0));
                Tolerance::epsilons::<f32>(16.0).check_all("grad", &grad, &expected);
            });
        }
    }
}

#[test]
fn weights_per_example_may_have_the_rank_of_the_predictions() {
    let logits = View::matrix(&[[1.0, 2.0], [0.0, 3.0]]);
    let weights = Weights::broadcast(View::matrix(&[[2.0], [0.5]]));
    let sum = PairwiseSquaredError::new().forward(logits, Labels::constant(0.0), weights).unwrap();
    assert_eq!(sum.value(), 2.0 * 1.0 + 0.5 * 9.0);
}

//! Calibration, temperatures, class scores and the comparison of two models.

use crate::support::{Tolerance, narrow, on_every_backend, uniform};
use losskit::loss::SoftmaxCrossEntropy;
use losskit::metric::*;
use losskit::{Labels, Loss, View, Weights};

const CLOSE: Tolerance = Tolerance { relative: 2e-5, absolute: 0.0 };

#[test]
fn the_end_bins_hold_0_and_1() {
    let mut halves = [Calibration::new([Tally::ZERO; 12]).unwrap(); 2];
    halves[0].update(&[1.0_f32, 0.875], Labels::classes(&[0, 1]), Weights::ONE).unwrap();
    halves[1]
        .update(&[0.8125, 0.0, 0.125, f32::NAN], Labels::classes(&[1, 1, 0, 9]), Weights::mask(&[1, 1, 1, 0]))
        .unwrap();
    let [mut whole, second] = halves;
    whole.merge(&second).unwrap();
    assert_eq!((whole.value(), whole.bin(1)), (Some(0.3125), None));
    assert!(whole.update(&[1.5], Labels::classes(&[1]), Weights::ONE).is_err());
    assert!(whole.merge(&Calibration::new([Tally::ZERO; 9]).unwrap()).is_err());
}

#[test]
fn the_top_class_is_calibrated_by_its_probability() {
    let mut calibration = Calibration::new([Tally::ZERO; 3]).unwrap().axis(0).ignore_label(9);
    let logits = [[3_f32.ln(), 0.0, f32::NAN], [0.0, 3_f32.ln(), 0.0]];
    calibration.update_top_class(View::matrix(&logits), Labels::classes(&[0, 0, 9]), Weights::ONE).unwrap();
    let bin = calibration.bin(0).unwrap();
    CLOSE.check_all("bin", &[bin.probability, bin.label, bin.weight], &[0.75, 0.5, 2.0]);
}

#[test]
fn a_temperature_is_fitted_or_said_not_to_exist() {
    let logits = [[8.0_f32, 0.0, -2.0], [0.0, 6.0, 1.0], [5.0, -1.0, 4.0], [-3.0, 7.0, 2.0]];
    let fit =
        |ids: &[u8]| fit_temperature(View::matrix(&logits[..ids.len()]), Labels::classes(ids), Weights::ONE);
    on_every_backend(|| CLOSE.check("temperature", fit(&[0, 1, 2, 0]).unwrap(), 8.177426));
    for (temperature, expected) in [(1.0, 2.832847), (fit(&[0, 1, 2, 0]).unwrap(), 1.007876)] {
        let (cooled, ids) = (logits.map(|row| row.map(|x| x / temperature)), Labels::classes(&[0, 1, 2, 0]));
        let loss = SoftmaxCrossEntropy::new().forward(View::matrix(&cooled), ids, Weights::ONE).unwrap();
        CLOSE.check("loss", loss.value(), expected);
    }
    assert!(fit(&[0, 1]).unwrap_err().to_string().ends_with("the loss falls as it goes to 0"));
    assert!(fit(&[2, 0]).unwrap_err().to_string().ends_with("the loss does not rise as it grows"));

    // Three in four are right, so the best probability is 3/4.
    let binary =
        fit_binary_temperature(&[2.0_f32, 2.0, -2.0, -2.0], Labels::classes(&[1, 1, 0, 1]), Weights::ONE);
    CLOSE.check("binary", binary.unwrap(), 2.0 / 3_f64.ln());
    assert!(fit_binary_temperature(&[f32::NAN], Labels::classes(&[1]), Weights::ONE).is_err());
}

#[test]
fn macro_f1_leaves_out_a_class_that_never_occurs() {
    let mut matrix = ConfusionMatrix::new([Tally::<f32>::ZERO; 36]).unwrap();
    assert_eq!(matrix.macro_f1(), None);
    matrix.update_ids(&[0, 0, 1, 3, 3, 1], &[0, 1, 1, 3, 3, 4], Weights::ONE).unwrap();
    CLOSE.check("f1", matrix.macro_f1().unwrap(), 0.5416667);
}

#[test]
fn merged_comparisons_follow_the_definitions() {
    let (tokens, classes) = (300, 7);
    let base = uniform(1, tokens * classes, -3.0, 3.0);
    let model: Vec<f64> = base
        .iter()
        .zip(uniform(2, base.len(), -1.0, 1.0))
        .map(|(x, noise)| f64::from((x + noise) as f32))
        .collect();
    let ids: Vec<usize> = (0..tokens).map(|token| token % (classes + 1)).collect();
    let mut whole = ModelComparison::<f32>::new();
    for part in [0..280, 280..tokens] {
        let [model, base] = [&model, &base].map(|all| narrow(&all[part.start * classes..part.end * classes]));
        let [model, base] = [&model, &base].map(|logits| View::new(logits, &[part.len(), classes]).unwrap());
        let mut shard = ModelComparison::new().ignore_label(classes as i64);
        shard.update(model, base, Labels::classes(&ids[part]), Weights::ONE).unwrap();
        whole.merge(&shard);
    }

    let logs = |row: &[f64]| {
        row.iter().map(|x| x - row.iter().map(|x| x.exp()).sum::<f64>().ln()).collect::<Vec<_>>()
    };
    let top = |row: &[f64]| (0..classes).max_by(|&a, &b| row[a].total_cmp(&row[b]));
    let rows = model.chunks(classes).zip(base.chunks(classes)).zip(ids).filter(|(_, id)| *id < classes);
    let each = rows.map(|((model, base), id)| {
        let (q, p) = (logs(model), logs(base));
        [
            -q[id],
            -p[id],
            p.iter().zip(&q).map(|(p, q)| p.exp() * (p - q)).sum(),
            f64::from(top(&q) == top(&p)),
        ]
    });
    let each: Vec<[f64; 4]> = each.collect();
    let mean = |k: usize| each.iter().map(|token| token[k]).sum::<f64>() / each.len() as f64;
    for (k, found) in
        [whole.perplexity(), whole.base_perplexity(), whole.kl_divergence()].into_iter().enumerate()
    {
        let squares: f64 = each.iter().map(|token| (token[k] - mean(k)).powi(2)).sum();
        let (error, found) = ((squares / (each.len() * (each.len() - 1)) as f64).sqrt(), found.unwrap());
        let expected = if k < 2 { [mean(k).exp(), mean(k).exp() * error] } else { [mean(k), error] };
        CLOSE.check_all("estimate", &[found.value, found.standard_error.unwrap()], &expected);
    }
    CLOSE.check("agreement", whole.top1_agreement().unwrap(), mean(3));

    let mut spoiled = ModelComparison::new();
    spoiled.update(&[f32::NAN, 0.0], &[f32::NAN, 0.0], Labels::classes(&[0]), Weights::ONE).unwrap();
    assert!(spoiled.top1_agreement().unwrap().is_nan());

    #[cfg(feature = "serde")]
    {
        let state = (whole, Calibration::new([Tally::<f32>::ZERO; 6]).unwrap().axis(1));
        assert_eq!(serde_json::from_str(&serde_json::to_string(&state).unwrap()).ok(), Some(state));
    }
}

//! What is said of a classifier's quality: perplexity, calibration, temperature and class scores.

use crate::alone::{halves, merged};
use crate::definitions::{check as compare, hit, mean, total};
use crate::member::Batch;
use losskit::View;
use losskit::metric::{
    Calibration, ConfusionMatrix, ModelComparison, Perplexity, Tally, fit_binary_temperature, fit_temperature,
};
use losskit_fuzz::bound::Bound;
use losskit_fuzz::numbers::narrow;
use losskit_fuzz::oracle::{self, Softmax};
use losskit_fuzz::reference::{log_softmax, one_hot, ranking, sigmoid};

const BINS: usize = 4;

fn fresh_bins() -> Calibration<f32, [Tally<f32>; 3 * BINS]> {
    Calibration::new([Tally::ZERO; 3 * BINS]).unwrap()
}

/// Some results have no stated bound, and are checked only on such numbers.
fn is_ordinary(batch: &Batch) -> bool {
    batch.logits.iter().all(|x| x.abs() <= 16.0)
        && batch.weights.iter().all(|w| *w == 0.0 || (1e-4..=4.0).contains(w))
}

/// The probability, label and weight of each example.
fn calibration_error(examples: &[[f64; 3]]) -> Option<Bound> {
    let place = |p: f64| p * BINS as f64;
    if examples
        .iter()
        .any(|&[p, ..]| (place(p) - place(p).round().clamp(1.0, BINS as f64 - 1.0)).abs() < 1e-4)
    {
        return Some(Bound::ANY);
    }
    let mut gaps = [0.0; BINS];
    examples.iter().for_each(|&[p, y, w]| gaps[(place(p) as usize).min(BINS - 1)] += w * (p - y));
    let weight: f64 = examples.iter().map(|[.., w]| w).sum();
    (weight != 0.0).then(|| Bound::new(gaps.iter().map(|gap| gap.abs()).sum::<f64>() / weight, 64.0, 1.0))
}

/// `slope(β)` is that of the loss of `β · logits`, and must change its sign at the inverse of the temperature.
fn check_temperature(found: losskit::Result<f32>, batch: &Batch, slope: impl Fn(f64) -> f64) {
    assert!(found.is_err() || found.is_ok_and(|found| found > 0.0 && found.is_finite()), "{found:?}");
    if is_ordinary(batch) {
        let noise = 1e-4 * batch.weights.iter().sum::<f64>() * batch.width as f64;
        match found.map(|found| 1.0 / f64::from(found)) {
            Ok(beta) => assert!(slope(beta * 0.999) <= noise && slope(beta * 1.001) >= -noise, "{found:?}"),
            Err(error) => assert!(slope(1e-9) >= -noise || slope(1e9) <= noise, "{error}"),
        }
    }
}

/// The logits of `batch` are probabilities, or else not `valid`.
pub fn scores(batch: &Batch, cut: usize, valid: impl Fn(&Batch) -> bool) {
    let parts = halves(batch, cut);
    let bins = merged!(parts, fresh_bins(), valid, |metric, _, x, y, w| metric.update(x, y, w));
    let Some(bins) = bins else { return };
    let (error, examples) = (bins.error(), Vec::from_iter(batch.elements().filter(|&[.., w]| w != 0.0)));
    if is_ordinary(batch) {
        compare("calibration", error, calibration_error(&examples));
    }
    // A fit takes dozens of passes.
    if batch.logits.len() <= 64 {
        let batch = &Batch {
            logits: batch.logits.iter().map(|p| (p - 0.5) as f32 as f64).collect(),
            ..batch.rows(0..batch.weights.len())
        };
        let slope = |beta: f64| {
            batch
                .elements()
                .filter(|&[.., w]| w != 0.0)
                .map(|[x, y, w]| w * x * (sigmoid(beta * x) - y))
                .sum()
        };
        check_temperature(batch.with_operands(|x, y, w| fit_binary_temperature(x, y, w)), batch, slope);
    }
}

/// The rows that count, each with its class and weight.
fn examples(batch: &Batch) -> impl Iterator<Item = (&[f64], usize, f64)> + Clone {
    let example = |row| (batch.row(row), batch.labels[row] as usize, batch.weights[row]);
    (0..batch.weights.len()).map(example).filter(|&(.., weight)| weight != 0.0)
}

/// The base model of a comparison has each row reversed.
fn base(rows: &[f64], width: usize) -> Vec<f64> {
    rows.chunks(width).flat_map(|row| row.iter().rev().copied()).collect()
}

pub fn classes(batch: &Batch, cut: usize, valid: impl Fn(&Batch) -> bool) {
    let (parts, width) = (halves(batch, cut), batch.width);
    let perplexity = merged!(parts, Perplexity::new(), valid, |metric, _, x, y, w| metric.update(x, y, w));
    let bins = merged!(parts, fresh_bins(), valid, |metric, _, x, y, w| metric.update_top_class(x, y, w));
    let comparison = merged!(parts, ModelComparison::new(), valid, |metric, part, x, y, w| {
        metric.update(x, View::new(&narrow::<f32>(&base(&part.logits, width)), x.shape()).unwrap(), y, w)
    });
    let (Some(perplexity), Some(bins), Some(comparison)) = (perplexity, bins, comparison) else { return };
    let over_rows = |each: &dyn Fn(&[f64], usize) -> Bound| {
        mean(Vec::from_iter(examples(batch).map(|(x, id, weight)| (each(x, id), weight))).into_iter())
    };
    let divergence = over_rows(&|x, _| oracle::kl_divergence(x, &base(x, width), 1.0).loss);
    compare("divergence", comparison.kl_divergence().map(|mean| mean.value), divergence);
    if batch.logits.len() <= 64 {
        let each = |x: &[f64], id: usize, beta: f64| {
            let logs = log_softmax(&x.iter().map(|x| beta * x).collect::<Vec<_>>());
            logs.iter().zip(x).map(|(log, x)| log.exp() * x).sum::<f64>() - x[id]
        };
        let slope = |beta| examples(batch).map(|(x, id, weight)| weight * each(x, id, beta)).sum();
        check_temperature(batch.with_operands(|x, y, w| fit_temperature(x, y, w)), batch, slope);
    }

    let [own, of_base] =
        [comparison.perplexity(), comparison.base_perplexity()].map(|of| of.map(|of| of.value));
    let found = [perplexity.value(), own, of_base, comparison.top1_agreement(), bins.error()];
    if !is_ordinary(batch) {
        return;
    }
    let entropy = |x: &[f64], id| oracle::softmax_cross_entropy(x, &one_hot(id, width), 0.0).loss;
    let exponential = |mean: Bound| Bound::relative(mean.value.exp(), mean.rounding + 2.0);
    let own = over_rows(&entropy).map(exponential);
    let top_class = |(x, id, weight): (&[f64], usize, f64)| {
        let row = Softmax::new(x).unwrap();
        [row.logs[row.top].exp(), (row.top == id).into(), weight]
    };
    let expected = [
        ("perplexity", own),
        ("compared perplexity", own),
        ("base perplexity", over_rows(&|x, id| entropy(&base(x, width), id)).map(exponential)),
        ("agreement", over_rows(&|x, _| hit(x, ranking(&base(x, width))[0], 1))),
        ("calibration", calibration_error(&Vec::from_iter(examples(batch).map(top_class)))),
    ];
    found.into_iter().zip(expected).for_each(|(found, (name, expected))| compare(name, found, expected));
}

pub fn class_scores(matrix: &ConfusionMatrix<f32, Vec<Tally<f32>>>, batch: &Batch) {
    let (each, averages) = (
        (0..batch.width).map(|class| matrix.scores(class)),
        [matrix.macro_scores(), matrix.weighted_scores()],
    );
    let found: Vec<_> =
        each.chain(averages).map(|of| of.map(|of| [of.precision, of.recall, of.f1, of.iou])).collect();
    if !is_ordinary(batch) {
        return;
    }
    let pairs: Vec<_> = examples(batch).map(|(x, id, weight)| (id, ranking(x)[0], weight)).collect();
    let of_class = |class: usize| {
        let [right, mistaken, missed] = [(true, true), (false, true), (true, false)].map(|case| {
            total(
                pairs
                    .iter()
                    .map(|&(id, top, w)| (Bound::exact(((id == class, top == class) == case).into()), w)),
            )
            .value
        });
        let wrongs = [mistaken, missed, (mistaken + missed) / 2.0, mistaken + missed];
        let scores = wrongs.map(|wrong| if right == 0.0 { 0.0 } else { right / (right + wrong) });
        (right + mistaken + missed > 0.0).then_some((scores, right + missed))
    };
    let classes: Vec<_> = (0..batch.width).map(of_class).collect();
    let average = |weight: fn(f64) -> f64| {
        let sum = |of: &dyn Fn(&[f64; 4]) -> f64| -> f64 {
            classes.iter().flatten().map(|(scores, support)| weight(*support) * of(scores)).sum()
        };
        (!pairs.is_empty()).then(|| [0, 1, 2, 3].map(|index| sum(&|scores| scores[index]) / sum(&|_| 1.0)))
    };
    let expected =
        classes.iter().map(|of| of.map(|of| of.0)).chain([average(|_| 1.0), average(|support| support)]);
    for (found, expected) in found.into_iter().zip(expected) {
        for index in 0..4 {
            compare(
                "class score",
                found.map(|of| of[index]),
                expected.map(|of| Bound::relative(of[index], 64.0)),
            );
        }
    }
}

//! The metrics outside a head, each fed two parts of a batch and merged.

use crate::definitions::{Scores, check as compare, hit, mean, total};
use crate::member::{Batch, Kind, Member};
use crate::quality;
use losskit::metric::{
    Accuracy, Auc, ClassDistribution, ConfusionMatrix, ExactAuc, Mean, PrecisionRecall, Scored, Tally,
    TopKAccuracy,
};
use losskit_fuzz::bound::Bound;
use losskit_fuzz::reference::{ranking, sigmoid};

pub fn check(member: &Member, batch: &Batch, cut: usize) {
    match member.kind {
        Kind::MultiClass { k, .. } if (1..=40).contains(&batch.width) => {
            classes(batch, cut, usize::from(k) + 1)
        }
        Kind::MultiClass { .. } => {}
        // Logits as they are try the refusal of what is no probability.
        Kind::Regression => scores(batch, cut, 0.5),
        _ => {
            let logits = batch.logits.iter().map(|&x| f64::from(sigmoid(x) as f32)).collect();
            scores(
                &Batch { logits, ..batch.rows(0..batch.weights.len()) },
                cut,
                member.threshold().unwrap_or(0.5),
            );
        }
    }
}

/// Updates one metric with each part, and merges them; `None` if a part is refused, as it must be
/// exactly when it is not `$valid`, leaving no trace.
macro_rules! merged {
    ($parts:expr, $new:expr, $valid:expr, |$metric:ident, $part:pat_param, $x:pat_param, $y:pat_param, $w:ident| $update:expr) => {{
        let [first, second] = $parts.each_ref().map(|part| {
            let (mut $metric, $part) = ($new, part);
            let result = part.with_operands(|$x, $y, $w| $update);
            assert_eq!(result.is_ok(), $valid(part), "{result:?}");
            assert!(result.is_ok() || $metric == $new, "a refusal wrote");
            result.ok().map(|()| $metric)
        });
        first.zip(second).map(|(mut first, second)| {
            _ = first.merge(&second);
            first
        })
    }};
}

pub(crate) use merged;

pub fn halves(batch: &Batch, cut: usize) -> [Batch; 2] {
    [batch.rows(0..cut), batch.rows(cut..batch.weights.len())]
}

fn scores(batch: &Batch, cut: usize, threshold: f32) {
    let (parts, scores) = (halves(batch, cut), Scores::new(batch.elements()));
    let labelled = |part: &Batch| part.elements().all(|[_, y, w]| w == 0.0 || (0.0..=1.0).contains(&y));
    let valid = |part: &Batch| {
        labelled(part) && part.elements().all(|[p, _, w]| w == 0.0 || p.is_nan() || (0.0..=1.0).contains(&p))
    };

    let average = merged!(parts, Mean::new(), |_| true, |metric, _, x, _, w| metric.update(x, w));
    compare("mean", average.unwrap().value(), mean(batch.elements().map(|[x, _, w]| (Bound::exact(x), w))));
    if let Some(auc) = merged!(parts, Auc::new(), valid, |metric, _, x, y, w| metric.update(x, y, w)) {
        let [roc, precision_recall, _] = scores.bucketed_areas();
        compare("roc", auc.roc(), roc);
        compare("precision_recall", auc.precision_recall(), precision_recall);
    }
    quality::scores(batch, cut, valid);
    let fresh = PrecisionRecall::new(threshold);
    assert_eq!(fresh.is_ok(), threshold > 0.0 && threshold < 1.0);
    if let Some(counts) =
        fresh.ok().and_then(|fresh| merged!(parts, fresh, valid, |metric, _, x, y, w| metric.update(x, y, w)))
    {
        compare("accuracy", counts.accuracy(), scores.accuracy(threshold.into()));
        compare("precision", counts.precision(), scores.precision(threshold.into()));
        compare("recall", counts.recall(), scores.recall(threshold.into()));
    }

    let mut buffer = vec![Scored::EMPTY; scores.len()];
    let mut exact = ExactAuc::new(&mut buffer);
    for part in &parts {
        assert_eq!(part.with_operands(|x, y, w| exact.update(x, y, w)).is_ok(), labelled(part));
    }
    if labelled(batch) {
        let found = [exact.roc(), exact.precision_recall(), exact.average_precision()];
        found
            .into_iter()
            .zip(scores.areas())
            .for_each(|(found, expected)| compare("exact area", found, expected));
    }
}

fn classes(batch: &Batch, cut: usize, k: usize) {
    let (parts, width) = (halves(batch, cut), batch.width);
    let valid = |part: &Batch| {
        part.labels.iter().zip(&part.weights).all(|(id, &w)| w == 0.0 || (0.0..width as f64).contains(id))
    };
    let ids = |part: &Batch| part.labels.iter().map(|&id| id as i64).collect::<Vec<_>>();
    let guesses = |part: &Batch| {
        (0..part.weights.len()).map(|row| ranking(part.row(row))[0] as i64).collect::<Vec<_>>()
    };
    let (labels, predicted) = (ids(batch), guesses(batch));
    let rows = || batch.weights.iter().copied().enumerate();
    let weight_of = |chosen: &dyn Fn(usize) -> bool| {
        let sum =
            total(rows().filter(|&(row, _)| chosen(row)).map(|(_, weight)| (Bound::exact(1.0), weight)));
        Some(sum.reaching(sum.value))
    };

    quality::classes(batch, cut, valid);
    let equal = merged!(parts, Accuracy::new(), |_| true, |metric, part, _, _, w| metric.update(
        &guesses(part),
        &ids(part),
        w
    ));
    let hits = rows().map(|(row, weight)| (Bound::exact((labels[row] == predicted[row]).into()), weight));
    compare("accuracy", equal.unwrap().value(), mean(hits));
    let top =
        merged!(parts, TopKAccuracy::new(k).unwrap(), valid, |metric, _, x, y, w| metric.update(x, y, w));
    let fresh = || ConfusionMatrix::new(vec![Tally::ZERO; width * width]).unwrap();
    let matrix = merged!(parts, fresh(), valid, |metric, _, x, y, w| metric.update(x, y, w));
    let fresh = || ClassDistribution::new(vec![Tally::ZERO; width], 1.0).unwrap();
    let shares = merged!(parts, fresh(), valid, |metric, part, _, _, w| metric.update(&ids(part), w));
    let (Some(top), Some(matrix), Some(shares)) = (top, matrix, shares) else { return };
    quality::class_scores(&matrix, batch);

    compare(
        "top_k",
        top.value(),
        mean(rows().map(|(row, weight)| (hit(batch.row(row), labels[row] as usize, k), weight))),
    );
    assert_eq!(matrix.to_string().lines().count(), width + 1);
    for (label, guess) in (0..width).flat_map(|label| [(label, label), (label, (label + k) % width)]) {
        let is_label = |row: usize| labels[row] == label as i64;
        compare("count", shares.count(label), weight_of(&is_label));
        compare(
            "cell",
            matrix.get(label, guess),
            weight_of(&|row| is_label(row) && predicted[row] == guess as i64),
        );
    }
}

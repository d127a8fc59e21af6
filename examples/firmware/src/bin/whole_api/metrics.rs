//! `losskit::metric`.

use crate::T;
use crate::meter::{Meter, build, call, each};
use crate::operands::{CLASSES, IDS, LEN, PER_ROW, VALUES, channels_first, every_logits, matrix};
use losskit::metric::*;
use losskit::{Labels, Logits, Reduced, Reduction, Result, Weights};

pub fn call_all(meter: &mut Meter) -> Result<()> {
    each!(meter, Tally<T>: default());
    each!(meter, Scored<T>: default());
    each!(meter, Mean<T>: new(), default());
    each!(meter, Perplexity<T>: new(), default());
    each!(meter, Accuracy<T>: new(), default());
    each!(meter, Auc<T>: new(), default());
    each!(meter, TopKAccuracy<T>: new(2));
    means(meter)?;
    over_classes(meter)?;
    along_an_axis(meter)?;
    quality(meter)?;
    binary(meter)
}

fn quality(meter: &mut Meter) -> Result<()> {
    let (weights, ids, cells) =
        (Weights::per_example(&PER_ROW), Labels::classes(&IDS), [Tally::<T>::ZERO; 6]);
    let (mut bins, other, scores) = (Calibration::new(cells)?, Calibration::new(cells)?, matrix(&VALUES)?);
    let mut comparison = build!(meter, ModelComparison<T>: new().axis(1).ignore_label(2));
    call!(meter, Calibration::new(&cells[..]));
    call!(meter, Calibration::update(&mut bins, scores, Labels::dense(scores), weights));
    for logits in every_logits()? {
        call!(meter, Calibration::update_top_class(&mut bins, logits, ids, weights));
        call!(meter, ModelComparison::update(&mut comparison, logits, logits, ids, weights));
    }
    call!(meter, Calibration::merge(&mut bins, &other));
    each!(meter, Calibration<T, _>: axis(bins, 1), ignore_label(bins, 2), value(&bins), bin(&bins, 0));
    each!(meter, ModelComparison<T>:
        default(),
        merge(&mut ModelComparison::new(), &comparison),
        perplexity(&comparison),
        base_perplexity(&comparison),
        kl_divergence(&comparison),
        top1_agreement(&comparison)
    );
    call!(meter, fit_temperature(scores, Labels::classes(&[1_u8, 0, 2, 0, 2, 1]), weights));
    call!(meter, fit_binary_temperature(scores, Labels::constant(0.75), weights));
    Ok(())
}

fn along_an_axis(meter: &mut Meter) -> Result<()> {
    let ((logits, ids, _), weights) = (channels_first()?, Weights::mask(&[true, false]));
    let (top_k, cells) = (TopKAccuracy::new(2)?, [Tally::<T>::ZERO; CLASSES * CLASSES]);
    each!(meter, TopKAccuracy<T>: axis(top_k, 1), ignore_label(top_k, 2));
    call!(meter, TopKAccuracy::update(&mut top_k.axis(1).ignore_label(2), logits, ids, weights));
    let confusion = ConfusionMatrix::new(cells)?;
    each!(meter, ConfusionMatrix<T, _>: axis(confusion, 1), ignore_label(confusion, 2));
    call!(meter, ConfusionMatrix::update(&mut confusion.axis(1).ignore_label(2), logits, ids, weights));
    let mut perplexity = build!(meter, Perplexity<T>: new().axis(1).ignore_label(2));
    call!(meter, Perplexity::update(&mut perplexity, logits, ids, weights));
    Ok(())
}

fn means(meter: &mut Meter) -> Result<()> {
    let (weights, ids) = (Weights::per_example(&PER_ROW), Labels::classes(&IDS));
    let (mut mean, mut perplexity, mut accuracy) = (Mean::<T>::new(), Perplexity::new(), Accuracy::new());
    let (mut top_k, other) = (TopKAccuracy::new(2)?, TopKAccuracy::new(2)?);
    for logits in every_logits()? {
        call!(meter, Mean::update(&mut mean, logits, weights));
        call!(meter, Perplexity::update(&mut perplexity, logits, ids, weights));
        call!(meter, TopKAccuracy::update(&mut top_k, logits, ids, weights));
    }
    call!(meter, Ok Mean::merge(&mut Mean::new(), &mean));
    call!(meter, Ok Mean::value(&mean));
    call!(meter, Ok Mean::weighted_sum(&mean));
    call!(meter, Ok Mean::weight_sum(&mean));
    let reduced = Reduced::empty(Reduction::Sum);
    call!(meter, Ok Perplexity::add(&mut perplexity, &reduced));
    call!(meter, Ok Perplexity::merge(&mut Perplexity::new(), &perplexity));
    call!(meter, Ok Perplexity::value(&perplexity));
    call!(meter, Accuracy::update(&mut accuracy, &IDS[..], &IDS[..], weights));
    let mut partial = build!(meter, Accuracy<T>: new().ignore_label(2));
    call!(meter, Accuracy::update_ids(&mut partial, &IDS[..], &IDS[..], weights));
    call!(meter, Ok Accuracy::merge(&mut Accuracy::new(), &accuracy));
    call!(meter, Ok Accuracy::value(&accuracy));
    call!(meter, TopKAccuracy::merge(&mut top_k, &other));
    call!(meter, Ok TopKAccuracy::value(&top_k));
    Ok(())
}

fn over_classes(meter: &mut Meter) -> Result<()> {
    let (weights, ids) = (Weights::per_example(&PER_ROW), Labels::classes(&IDS));
    let (cells, counts) = ([Tally::<T>::ZERO; CLASSES * CLASSES], [Tally::<T>::ZERO; CLASSES]);
    let (mut confusion, other) = (ConfusionMatrix::new(cells)?, ConfusionMatrix::new(cells)?);
    call!(meter, ConfusionMatrix::new(&cells[..]));
    for logits in every_logits()? {
        call!(meter, ConfusionMatrix::update(&mut confusion, logits, ids, weights));
    }
    call!(meter, ConfusionMatrix::update_ids(&mut confusion, &IDS[..], &IDS[..], weights));
    call!(meter, ConfusionMatrix::merge(&mut confusion, &other));
    each!(meter, ConfusionMatrix<T, _>: scores(&confusion, 0), macro_scores(&confusion), weighted_scores(&confusion), macro_f1(&confusion));
    call!(meter, Ok ConfusionMatrix::classes(&confusion));
    call!(meter, Ok ConfusionMatrix::get(&confusion, 0, 1));
    call!(meter, Ok ConfusionMatrix::exact_count(&confusion, 0, 1));

    let (mut seen, other) = (ClassDistribution::new(counts, 1.0)?, ClassDistribution::new(counts, 1.0)?);
    call!(meter, ClassDistribution::new(&counts[..], 1.0));
    call!(meter, Ok ClassDistribution::ignore_label(seen, 2));
    call!(meter, ClassDistribution::update(&mut seen, &IDS[..], weights));
    call!(meter, ClassDistribution::merge(&mut seen, &other));
    call!(meter, Ok ClassDistribution::count(&seen, 1));
    call!(meter, Ok ClassDistribution::exact_count(&seen, 1));
    call!(meter, ClassDistribution::probabilities(&seen, &mut [0.0; CLASSES][..]));
    Ok(())
}

fn binary(meter: &mut Meter) -> Result<()> {
    let (scores, weights) = (Logits::from(matrix(&VALUES)?), Weights::per_example(&PER_ROW));
    let bits = VALUES.map(|value| u8::from(value > 0.35));
    let labels = Labels::classes(matrix(&bits)?);

    let (mut auc, mut other) = (build!(meter, Auc<T>: new().ignore_label(255)), Auc::new());
    call!(meter, Auc::update(&mut auc, scores, labels, weights));
    call!(meter, Ok Auc::merge(&mut other, &auc));
    call!(meter, Ok Auc::roc(&auc));
    call!(meter, Ok Auc::precision_recall(&auc));

    let [mut first, mut second] = [[Scored::EMPTY; LEN]; 2];
    each!(meter, ExactAuc<T>: new(&mut first[..]), ignore_label(ExactAuc::new(&mut first), 255));
    let (mut exact, mut other) = (ExactAuc::new(&mut first), ExactAuc::new(&mut second));
    call!(meter, ExactAuc::update(&mut exact, scores, labels, weights));
    call!(meter, ExactAuc::merge(&mut other, &exact));
    call!(meter, Ok ExactAuc::roc(&mut exact));
    call!(meter, Ok ExactAuc::precision_recall(&mut exact));
    call!(meter, Ok ExactAuc::average_precision(&mut other));

    let (mut counts, other) = (PrecisionRecall::new(0.5)?, PrecisionRecall::new(0.5)?);
    call!(meter, PrecisionRecall::new(0.5 as T));
    call!(meter, Ok PrecisionRecall::ignore_label(counts, 255));
    call!(meter, PrecisionRecall::update(&mut counts, scores, labels, weights));
    call!(meter, PrecisionRecall::merge(&mut counts, &other));
    call!(meter, Ok PrecisionRecall::precision(&counts));
    call!(meter, Ok PrecisionRecall::recall(&counts));
    call!(meter, Ok PrecisionRecall::accuracy(&counts));
    call!(meter, Ok PrecisionRecall::accuracy_baseline(&counts));
    call!(meter, Ok PrecisionRecall::counts(&counts));
    call!(meter, Ok PrecisionRecall::exact_counts(&counts));
    Ok(())
}

//! `axis` and `ignore_label` on the metrics that stand alone.

use crate::problem::check_result;
use crate::refusals::refused;
use losskit::metric::{
    Accuracy, Auc, ClassDistribution, ConfusionMatrix, ExactAuc, Perplexity, PrecisionRecall, Scored, Tally,
    TopKAccuracy,
};
use losskit::{Labels, Result, View, Weights};

/// Each batch below is repeated this often, so that it fills several blocks.
const COPIES: usize = 301;
const NAN: f32 = f32::NAN;

fn counts<S: AsRef<[Tally<f32>]>>(matrix: &ConfusionMatrix<f32, S>) -> [[u64; 3]; 3] {
    [0, 1, 2].map(|label| [0, 1, 2].map(|guess| matrix.exact_count(label, guess).unwrap() / COPIES as u64))
}

#[test]
fn images_have_their_classes_on_axis_one_and_void_pixels() -> Result<()> {
    // The probabilities of four pixels, in eighths: a plane for each class.
    let planes = [[5.0, 1.0, NAN, 2.0], [2.0, 2.0, NAN, 5.0], [1.0, 5.0, NAN, 1.0]];
    let logits = planes.map(|plane| plane.map(f32::ln)).as_flattened().repeat(COPIES);
    let (ids, weights) = ([0_u8, 1, 255, 2].repeat(COPIES), [1.0, 2.0, 8.0, 4.0].repeat(COPIES));
    let logits = View::new(&logits, &[COPIES, 3, 2, 2])?;
    let labels = Labels::classes(View::new(&ids, &[COPIES, 2, 2])?);
    let weights = Weights::per_example(View::new(&weights, &[COPIES, 2, 2])?);
    for axis in [1, -3] {
        for (k, expected) in [(1, 1.0 / 7.0), (2, 3.0 / 7.0), (3, 1.0)] {
            let mut top = TopKAccuracy::new(k)?.axis(axis).ignore_label(255);
            top.update(logits, labels, weights)?;
            check_result("top_k", top.value(), Some(expected));
        }
        let mut matrix = ConfusionMatrix::new([Tally::ZERO; 9])?.axis(axis).ignore_label(255);
        matrix.update(logits, labels, weights)?;
        assert_eq!(counts(&matrix), [[1, 0, 0], [0, 0, 2], [0, 4, 0]]);
        let mut perplexity = Perplexity::new().axis(axis).ignore_label(255);
        perplexity.update(logits, labels, weights)?;
        check_result("perplexity", perplexity.value(), Some((1.6_f64 * 16.0 * 4096.0).powf(1.0 / 7.0)));
    }
    refused(
        TopKAccuracy::new(1)?.axis(1).ignore_label(254).update(logits, labels, weights),
        "labels: is 255 at row 2, expected a class id in [0, 3)",
    );
    refused(
        ConfusionMatrix::new([Tally::ZERO; 9])?.axis(2).update(logits, labels, weights),
        "logits: shape is [301, 3, 2, 2], expected a class axis of [3]",
    );
    refused(
        TopKAccuracy::new(1)?.axis(4).update(logits, labels, weights),
        "axis: is 4, expected an axis of the logits, in [-rank, rank)",
    );
    Ok(())
}

#[test]
fn scores_with_the_ignored_label_are_absent() -> Result<()> {
    let (scores, ids) =
        ([0.1, 0.6, NAN, 0.35, 7.0, 0.8].repeat(COPIES), [0_u8, 0, 255, 1, 255, 1].repeat(COPIES));
    let dense: Vec<f32> = ids.iter().map(|&id| id.into()).collect();
    for labels in [Labels::classes(&ids), Labels::dense(&dense)] {
        let mut auc = const { Auc::new().ignore_label(255) };
        auc.update(&scores, labels, Weights::ONE)?;
        check_result("roc", auc.roc(), Some(0.75));

        // What is ignored takes no room.
        let mut buffer = vec![Scored::EMPTY; 4 * COPIES];
        let mut exact = ExactAuc::new(&mut buffer).ignore_label(255);
        exact.update(&scores, labels, Weights::ONE)?;
        check_result("average precision", exact.average_precision(), Some(5.0 / 6.0));

        let mut outcomes = PrecisionRecall::new(0.3)?.ignore_label(255);
        outcomes.update(&scores, labels, Weights::ONE)?;
        assert_eq!(outcomes.exact_counts(), Some([[301, 301], [0, 602]]));
        assert_eq!(Auc::new().update(&scores, labels, Weights::ONE).unwrap_err().operand(), "labels");
    }
    Ok(())
}

#[test]
fn ids_with_the_ignored_label_are_absent() -> Result<()> {
    let (guesses, ids) = ([0_i16, 2, 99, 1, -100].repeat(COPIES), [0_i16, 1, -100, 1, -100].repeat(COPIES));
    let each = [1.0, 2.0, 8.0, 4.0, 16.0].repeat(COPIES);
    for (weights, [first, second, third]) in
        [(Weights::per_example(&each), [1, 2, 4]), (Weights::ONE, [1; 3])]
    {
        let mut matrix = ConfusionMatrix::new([Tally::ZERO; 9])?.ignore_label(-100);
        matrix.update_ids(&guesses, &ids, weights)?;
        assert_eq!(counts(&matrix), [[first, 0, 0], [0, third, second], [0; 3]]);

        let mut shares = ClassDistribution::new([Tally::ZERO; 2], 1.0)?.ignore_label(-100);
        shares.update(&ids, weights)?;
        assert_eq!(
            [0, 1].map(|class| shares.exact_count(class)),
            [first, second + third].map(|count| Some(count * 301))
        );

        let mut accuracy = Accuracy::new().ignore_label(-100);
        accuracy.update_ids(&guesses, &ids, weights)?;
        check_result(
            "accuracy",
            accuracy.value(),
            Some((first + third) as f64 / (first + second + third) as f64),
        );
        refused(accuracy.update(&guesses, &ids, weights), "ignore_label: needs class ids; call `update_ids`");
    }

    // Only a label is ignored, whether or not it is a class, and never a prediction.
    let mut matrix = ConfusionMatrix::new([Tally::<f32>::ZERO; 4])?.ignore_label(0);
    matrix.update_ids(&[0, 1], &[1, 0], Weights::ONE)?;
    assert_eq!((matrix.get(1, 0), matrix.get(0, 1)), (Some(1.0), Some(0.0)));
    refused(
        matrix.ignore_label(255).update_ids(&[255], &[1], Weights::ONE),
        "predictions: is 255 at row 0, expected a class id in [0, 2)",
    );
    Ok(())
}

#[test]
fn a_merge_that_can_fail_refuses_another_ignored_label() -> Result<()> {
    const DIFFERS: &str = "ignore_label: differs between the metrics to merge";
    macro_rules! check {
        ($new:expr) => {
            refused($new.merge(&$new.ignore_label(255)), DIFFERS);
            refused($new.ignore_label(0).merge(&$new.ignore_label(255)), DIFFERS);
            $new.ignore_label(255).merge(&$new.ignore_label(255))?;
        };
    }
    check!(TopKAccuracy::<f32>::new(1)?);
    check!(PrecisionRecall::new(0.5)?);
    check!(ConfusionMatrix::new([Tally::<f32>::ZERO; 4])?);
    check!(ClassDistribution::new([Tally::ZERO; 2], 1.0)?);
    check!(ExactAuc::<f32>::new(&mut []));
    Ok(())
}

#[test]
fn any_other_merge_adds_the_sums_and_keeps_its_options() -> Result<()> {
    let (mut columns, mut rows) = (TopKAccuracy::new(1)?.axis(0), TopKAccuracy::new(1)?);
    rows.update(&[1.0_f32, 0.0], Labels::classes(&[1]), Weights::ONE)?;
    columns.merge(&rows)?;
    columns.update(View::matrix(&[[1.0], [2.0]]), Labels::classes(&[1]), Weights::ONE)?;
    assert_eq!(columns.value(), Some(0.5));

    let (mut masked, mut plain) = (Accuracy::<f32>::new().ignore_label(9), Accuracy::new());
    plain.update_ids(&[9], &[9], Weights::ONE)?;
    masked.merge(&plain);
    masked.update_ids(&[9, 0], &[9, 1], Weights::ONE)?;
    assert_eq!(masked.value(), Some(0.5));
    Ok(())
}

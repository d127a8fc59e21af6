//! The scores of a confusion matrix, and reliability diagrams.

use crate::case::{Case, Verdict};
use losskit::metric::{Calibration, ClassScores, ConfusionMatrix, Tally};
use losskit::{Labels, Weights};

pub(crate) fn check(case: &Case) -> Option<Verdict> {
    let op = case.op.strip_prefix("sklearn.")?;
    let labels = case.input("labels").ids();
    if op == "calibration_curve" {
        let bins = case.param("bins")? as usize;
        let mut calibration = Calibration::new(vec![Tally::ZERO; 3 * bins]).unwrap();
        calibration
            .update(&case.input("probabilities").data, Labels::classes(&labels), Weights::ONE)
            .unwrap();
        let points: Vec<f32> = (0..bins)
            .filter_map(|bin| calibration.bin(bin))
            .flat_map(|bin| [bin.probability, bin.label])
            .collect();
        case.compare("points", &points, &case.expect["points"]);
        return Some(Verdict::Matched);
    }
    let (classes, weights) = (case.param("classes")? as usize, case.input("weights"));
    let mut matrix = ConfusionMatrix::new(vec![Tally::ZERO; classes * classes]).unwrap();
    matrix
        .update_ids(&case.input("predictions").ids(), &labels, Weights::per_example(&weights.data))
        .unwrap();
    let list = |scores: ClassScores<f32>| [scores.precision, scores.recall, scores.f1, scores.iou];
    let each: Vec<f32> = (0..classes).filter_map(|class| matrix.scores(class)).flat_map(list).collect();
    case.compare("each", &each, &case.expect["each"]);
    case.compare("macro", &list(matrix.macro_scores()?), &case.expect["macro"]);
    case.compare("weighted", &list(matrix.weighted_scores()?), &case.expect["weighted"]);
    Some(Verdict::Matched)
}

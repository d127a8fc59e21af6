//! Custom losses, links, vocabularies and the rest of what a head can be told.

use crate::problem::CLOSE;
use losskit::head::{
    Binary, Classifier, Head, LabelLists, Metric, MultiClass, MultiLabel, Regression, Vocabulary,
};
use losskit::loss::{Huber, PerRow, SoftmaxCrossEntropy};
use losskit::{Grad, Labels, Loss, Reduction, View, Weights};

fn squares(logits: &[f32], labels: &[f32], grad: Option<(&mut [f32], f32)>) -> f32 {
    let errors = || logits.iter().zip(labels).map(|(x, y)| x - y);
    if let Some((out, scale)) = grad {
        out.iter_mut().zip(errors()).for_each(|(out, error)| *out += scale * 2.0 * error);
    }
    errors().map(|error| error * error).sum()
}

#[test]
fn a_custom_loss_takes_the_reduction_of_its_head() {
    let (huber, mut grad) = (Huber::new(), [0.0; 2]);
    for (reduction, factor) in [(Reduction::Sum, 1.0), (Reduction::DivideBy(4.0), 0.25)] {
        let head = Regression::new(1).loss(&huber).reduction(reduction);
        let loss = head.forward_backward(
            &[3.0, 0.5],
            Labels::constant(0.0),
            Weights::ONE,
            Grad::overwrite(&mut grad),
        );
        assert_eq!((loss.unwrap().value(), grad), (2.625 * factor, [factor, 0.5 * factor]));
    }
}

#[test]
fn a_closure_sees_every_kind_of_label_as_numbers() {
    let closure = PerRow::new(squares);
    let head = Binary::new().vocabulary(&["no", "yes"]).loss(&closure);
    for labels in [Labels::dense(&[1.0, 0.0]), Labels::classes(&[1, 0]), Labels::names(&["yes", "no"])] {
        let mut state = head.evaluation().unwrap();
        assert_eq!(head.evaluate(&[3.0, -1.0], labels, Weights::ONE, &mut state).unwrap().value(), 5.0);
        assert_eq!(head.metric(&state, Metric::AverageLoss), Ok(Some(2.5)));
    }
    assert_eq!(head.forward(&[0.0], Labels::dense(&[2.0]), Weights::ONE).unwrap_err().operand(), "labels");

    let lists = LabelLists::ids(&[1], &[0, 1]).unwrap();
    let loss = MultiLabel::new(2).loss(&closure).forward(&[3.0, -1.0], Labels::lists(&lists), Weights::ONE);
    assert_eq!(loss.unwrap().value(), 13.0);
}

#[test]
fn an_inverse_link_changes_predictions_and_their_mean() {
    let head = Regression::new(2).inverse_link(|x: f32| x * x);
    let (mut values, mut state) = ([0.0; 2], head.evaluation().unwrap());
    head.predict(&[2.0, -4.0]).unwrap().values(&mut values).unwrap();
    head.evaluate(&[2.0, -4.0], Labels::constant(0.0), Weights::ONE, &mut state).unwrap();
    assert_eq!((values, head.metric(&state, Metric::PredictionMean)), ([4.0, 16.0], Ok(Some(10.0))));
}

#[test]
fn an_ignored_label_is_left_out_of_the_metrics() {
    let logits = View::matrix(&[[0.0, 1.0], [5.0, 0.0], [1.0, 0.0]]);
    for ignored in [-100, 0] {
        let custom = SoftmaxCrossEntropy::new().ignore_label(ignored);
        let standard = MultiClass::new(2).ignore_label(ignored);
        for head in [standard, standard.loss(&custom)] {
            let mut state = head.evaluation().unwrap();
            head.evaluate(logits, Labels::classes(&[1, ignored, 1]), Weights::ONE, &mut state).unwrap();
            let report = head.report(&state).unwrap();
            assert_eq!(report.get("accuracy"), Some(0.5_f32));
            CLOSE.check("loss", report.get("average_loss").unwrap(), 1.0_f64.exp().ln_1p() - 0.5);
        }
    }
}

#[test]
fn names_are_ids_in_either_vocabulary() {
    let words = ["ant", "bee", "cat"];
    let owned = Vocabulary::new(words).unwrap();
    let ids: Vec<usize> = (0..600).map(|row| row % 7 % 3).collect();
    let names: Vec<&str> = ids.iter().map(|&id| words[id]).collect();
    let logits: Vec<f32> = (0..1800).map(|index| (index % 13) as f32 / 4.0).collect();
    for head in [Classifier::new(3).vocabulary(&words), Classifier::new(3).owned_vocabulary(&owned)] {
        let [by_id, by_name] = [
            Labels::classes(View::new(&ids, &[20, 30]).unwrap()),
            Labels::names(View::new(&names, &[20, 30, 1]).unwrap()),
        ]
        .map(|labels| {
            let mut state = head.evaluation().unwrap();
            head.evaluate(View::new(&logits, &[20, 30, 3]).unwrap(), labels, Weights::ONE, &mut state)
                .unwrap();
            state
        });
        assert_eq!(by_id, by_name);
        let masked = head.forward(&[0.0; 3], Labels::names(&["yak"]), Weights::scalar(0.0));
        assert_eq!(masked.unwrap().value(), 0.0);
    }
}

#[test]
fn a_confident_binary_head_keeps_its_small_probability() {
    let (predictions, mut probabilities, mut top) =
        (Binary::new().predict(&[40.0_f32, 1e-20]).unwrap(), [0.0; 4], [9; 4]);
    predictions.probabilities(&mut probabilities).unwrap();
    predictions.top_k(2, &mut top).unwrap();
    assert!((f64::from(probabilities[0]) / (-40.0_f64).exp() - 1.0).abs() < 1e-6);
    assert_eq!((top, predictions.class_id(2)), ([1, 0, 1, 0], None));
}

#[test]
fn a_report_says_what_is_undefined() {
    let head = Regression::<f32>::new(1);
    let report = head.report(&head.evaluation().unwrap()).unwrap();
    assert_eq!(
        report.to_string(),
        "average_loss     undefined\nlabel/mean       undefined\nprediction/mean  undefined\n"
    );
}

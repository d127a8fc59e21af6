//! TensorFlow's prediction keys.

use super::build::Built;
use super::operands::strings;
use crate::case::{Case, Tensor};
use crate::support::widen;
use losskit::Result;
use losskit::head::{ClassName, ClassPredictions};
use serde_json::Value;

enum Prediction {
    Numbers(Vec<f64>),
    Names(Vec<String>),
}

fn written(len: usize, write: impl FnOnce(&mut [f32]) -> Result<()>) -> Prediction {
    let mut out = vec![f32::NAN; len];
    write(&mut out).unwrap();
    Prediction::Numbers(widen(&out))
}

fn names<'a>(classes: impl Iterator<Item = ClassName<'a>>) -> Prediction {
    Prediction::Names(classes.map(|class| class.to_string()).collect())
}

pub(super) fn check(case: &Case, built: &Built, logits: &Tensor, key: &str, expected: &Value) {
    let (view, len) = (logits.view(), logits.data.len());
    let found = match (built, key) {
        (Built::Binary(head), "logistic") => written(len, |out| head.predict(view)?.logistic(out)),
        (Built::Binary(head), _) => of_classes(&head.predict(view).unwrap(), logits, key),
        (Built::MultiClass(head), _) => of_classes(&head.predict(view).unwrap(), logits, key),
        (Built::MultiLabel(head), "logits") => written(len, |out| head.predict(view)?.logits(out)),
        (Built::MultiLabel(head), "probabilities") => {
            written(len, |out| head.predict(view)?.probabilities(out))
        }
        (Built::MultiLabel(head), "classes") => {
            names((0..logits.shape[0]).flat_map(|_| head.predict(view).unwrap().classes()))
        }
        (Built::Regression(head), "logits") => written(len, |out| head.predict(view)?.logits(out)),
        (Built::Regression(head), "predictions") => written(len, |out| head.predict(view)?.values(out)),
        _ => panic!("unknown prediction {key}"),
    };
    match found {
        Prediction::Numbers(numbers) => case.compare(key, &numbers, expected),
        Prediction::Names(names) => assert_eq!(names, strings(expected), "{key}"),
    }
}

fn of_classes(predictions: &ClassPredictions<f32>, logits: &Tensor, key: &str) -> Prediction {
    // TensorFlow repeats the list of classes along the first axis.
    let (examples, all) = (predictions.examples(), (0..logits.shape[0]).flat_map(|_| predictions.classes()));
    match key {
        "logits" => written(logits.data.len(), |out| predictions.logits(out)),
        "probabilities" => {
            written(examples * predictions.classes().len(), |out| predictions.probabilities(out))
        }
        "class_ids" => {
            let mut ids = vec![usize::MAX; examples];
            predictions.class_ids(&mut ids).unwrap();
            Prediction::Numbers(ids.into_iter().map(|id| id as f64).collect())
        }
        "classes" => names((0..examples).map(|example| predictions.class_name(example).unwrap())),
        "all_class_ids" => Prediction::Numbers(all.map(|class| class.id() as f64).collect()),
        "all_classes" => names(all),
        _ => panic!("unknown prediction {key}"),
    }
}

//! The heads, and the metrics alone.

mod build;
mod metrics;
mod operands;
mod predictions;
#[path = "../heads/reference.rs"]
mod reference;

use crate::case::{Case, Tensor, Verdict, list, number};

use build::{Built, Spec};
use losskit::head::{Batch, Head, Key, Metric, MultiHead};
use losskit::{Grad, Outputs, Reduced, Result, Weights};
use operands::{Operands, Stored};
use reference::Scores;
use serde_json::Value;
use std::collections::BTreeMap;

const UNDEFINED: &str = "rule 9: an undefined metric is None";

pub(crate) fn check(case: &Case) -> Option<Verdict> {
    if !case.op.ends_with("Head") {
        return metrics::check(case);
    }
    let is_multi = case.op == "MultiHead";
    let specs: Vec<Spec> = if is_multi {
        list(&case.params["heads"])
            .iter()
            .map(|params| Spec::new(params["type"].as_str().unwrap(), params))
            .collect()
    } else {
        vec![Spec::new(&case.op, &case.params)]
    };
    let built: Vec<Built> = specs.iter().map(Spec::build).collect();
    let members: Vec<&dyn Head<f32>> = built.iter().map(Built::head).collect();
    let head_weights: Vec<f32> =
        list(&case.params["head_weights"]).iter().map(|w| number(w) as f32).collect();
    let multi = MultiHead::new(&members);
    let multi =
        is_multi.then_some(if head_weights.is_empty() { multi } else { multi.head_weights(&head_weights) });
    let model = Model { case, built: &built, multi };
    Some(if case.params["mode"] == "eval" { model.evaluate() } else { model.train() })
}

/// For one head's logits and weights.
type Gradients = [Vec<f32>; 2];

struct Model<'a> {
    case: &'a Case,
    built: &'a [Built<'a>],
    multi: Option<MultiHead<'a, f32>>,
}

impl Model<'_> {
    fn head(&self) -> &dyn Head<f32> {
        self.multi.as_ref().map_or(self.built[0].head(), |multi| multi)
    }

    /// What ends the names of a head's inputs.
    fn suffix(&self, built: &Built) -> String {
        if self.multi.is_some() { format!("/{}", built.head().name().unwrap_or("")) } else { String::new() }
    }

    /// Each head's operands, with joined logits split by the multi-head.
    fn stored(&self, prefix: &str) -> Result<Vec<Stored<'_>>> {
        let read = |built: &Built| {
            let (head, input) =
                (built.head(), |name| &self.case.inputs[format!("{prefix}{name}{}", self.suffix(built))]);
            let logits = match (self.multi, self.case.optional(&format!("{prefix}logits"))) {
                (Some(multi), Some(joined)) => {
                    let examples = joined.data.len() / joined.shape.last().unwrap();
                    let mut data = vec![f32::NAN; examples * head.logits_dimension()];
                    let shape =
                        multi.split(joined.view(), head.name().unwrap_or(""), &mut data)?.shape().to_vec();
                    Tensor { shape, exact: data.iter().map(|&x| x.into()).collect(), data }
                }
                _ => Tensor::parse(input("logits")),
            };
            Ok(Stored::new(logits, input))
        };
        self.built.iter().map(read).collect()
    }

    fn regularization(&self, prefix: &str) -> Vec<f32> {
        self.case.optional(&format!("{prefix}regularization_losses")).map_or(Vec::new(), |losses| losses.data)
    }

    /// The loss, and each head's gradients.
    fn differentiate(&self, stored: &[Stored]) -> Result<(Reduced<f32>, Vec<Gradients>)> {
        let operands: Vec<Operands> = stored.iter().map(Stored::operands).collect();
        let lengths =
            |own: &Stored| [own.logits.data.len(), own.weights.as_ref().map_or(1, |w| w.data.len())];
        let mut grads: Vec<_> =
            stored.iter().map(|own| lengths(own).map(|len| vec![f32::NAN; len])).collect();
        let mut outputs: Vec<_> = (grads.iter_mut())
            .map(|[logits, weights]| {
                Outputs::new().grad(Grad::overwrite(logits)).weight_grad(Grad::overwrite(weights))
            })
            .collect();
        let loss = match (self.multi, &operands[0]) {
            (Some(multi), _) => {
                multi.compute_each(&operands.iter().map(Operands::batch).collect::<Vec<_>>(), &mut outputs)
            }
            (None, own) => self.head().compute(own.logits(), own.labels(), own.weights(), outputs.remove(0)),
        };
        Ok((loss?, grads))
    }

    fn train(&self) -> Verdict {
        let case = self.case;
        let outcome = self.stored("").and_then(|stored| Ok((self.differentiate(&stored)?, stored)));
        let ((loss, grads), stored) = match outcome {
            Err(error) => return case.refused(error),
            Ok(((loss, _), stored)) if case.expects_error() => return self.accepted(&loss, &stored[0]),
            Ok(outcome) => outcome,
        };
        assert_eq!(
            case.expect.as_object().unwrap().keys().collect::<Vec<_>>(),
            ["grad", "loss", "predictions"]
        );
        case.compare("loss", &[loss.regularized(&self.regularization(""))], &case.expect["loss"]);

        let mut found = BTreeMap::new();
        for (built, [logits, weights]) in self.built.iter().zip(grads) {
            found.extend(
                [("logits", logits), ("weights", weights)]
                    .map(|(name, grad)| (format!("{name}{}", self.suffix(built)), grad)),
            );
        }
        if let (Some(_), Some(joined)) = (self.multi, case.optional("logits")) {
            let mut grad = vec![f32::NAN; joined.data.len()];
            let outputs = Outputs::new().grad(Grad::overwrite(&mut grad));
            let loss = operands::per_head(&stored, |labels| {
                self.head().compute(joined.view().into(), labels, Weights::ONE, outputs)
            });
            case.compare(
                "joined loss",
                &[loss.unwrap().regularized(&self.regularization(""))],
                &case.expect["loss"],
            );
            found.insert("logits".into(), grad);
        }
        for (name, expected) in case.expect["grad"].as_object().unwrap() {
            case.compare(name, &found[name], expected);
        }

        for (key, expected) in case.expect["predictions"].as_object().unwrap() {
            let (name, key) =
                key.split_once('/').map_or((None, key.as_str()), |(name, key)| (Some(name), key));
            let index =
                self.built.iter().position(|built| name.is_none() || built.head().name() == name).unwrap();
            predictions::check(case, &self.built[index], &stored[index].logits, key, expected);
        }
        Verdict::Matched
    }

    /// TensorFlow refuses the case and we do not: its meaning must be clear, and our loss right.
    fn accepted(&self, loss: &Reduced<f32>, stored: &Stored) -> Verdict {
        let (built, logits) = (&self.built[0], &stored.logits);
        let reason = match self.case.expect["error"].as_str().unwrap() {
            "scalar weights are not accepted" | "weights do not broadcast over the batch" => {
                "rule 7: weights broadcast"
            }
            "logits need rank 2 or more" => "a vector is one logit per example",
            "n_classes must be at least 3" => "a multi-class head may have two classes",
            "n_classes must be at least 2" => "a multi-label head may have one class",
            "reduction NONE is not allowed" => "a head gives its unreduced losses like any other loss",
            cause => panic!("accepted, expected the error \"{cause}\""),
        };
        let rows = logits.exact.chunks(built.head().logits_dimension());
        let losses = rows.zip(&stored.values.as_ref().unwrap().exact).map(|(x, &y)| match *x {
            [x] => x.exp().ln_1p() - y * x,
            _ => x.iter().map(|x| x.exp()).sum::<f64>().ln() - x[y as usize],
        });
        let width = built.head().logits_dimension();
        let expected: Vec<f64> =
            losses.enumerate().map(|(row, loss)| loss * stored.weight_of(row * width)).collect();
        let (own, mut each) = (stored.operands(), vec![f32::NAN; expected.len()]);
        let outputs = Outputs::new().losses(&mut each);
        self.head().compute(own.logits(), own.labels(), own.weights(), outputs).unwrap();
        self.case.tolerance.check_all("losses", &each, &expected);
        self.case.tolerance.check("loss", loss.value(), expected.iter().sum::<f64>() / expected.len() as f64);
        Verdict::Differs(reason)
    }

    fn evaluate(&self) -> Verdict {
        let (case, head) = (self.case, self.head());
        let (mut state, mut verdict) = (head.evaluation().unwrap(), Verdict::Matched);
        let mut seen: Vec<Vec<Stored>> = Vec::new();
        for (index, expected) in list(&case.expect["metrics"]).iter().enumerate() {
            let prefix = format!("batch{index}/");
            seen.push(self.stored(&prefix).unwrap());
            let (stored, regularization) = (&seen[index], self.regularization(&prefix));
            let operands: Vec<Operands> = stored.iter().map(Stored::operands).collect();
            let loss = match (self.multi, case.optional(&format!("{prefix}logits")), &operands[0]) {
                (None, _, own) => head.accumulate(own.logits(), own.labels(), own.weights(), &mut state),
                (Some(_), Some(joined), _) => operands::per_head(stored, |labels| {
                    head.accumulate(joined.view().into(), labels, Weights::ONE, &mut state)
                }),
                (Some(multi), None, _) => multi.evaluate_each(
                    &operands.iter().map(Operands::batch).collect::<Vec<Batch<f32>>>(),
                    &mut state,
                ),
            };
            case.compare(
                "batch loss",
                &[loss.unwrap().regularized(&regularization)],
                &case.expect["batch_losses"][index],
            );
            if !regularization.is_empty() {
                state.add_regularization(&regularization).unwrap();
            }

            let mut results = Vec::new();
            head.results(&state, &mut |key, value| results.push((key, value))).unwrap();
            results.sort_by_key(|(key, _)| key.to_string());
            let keys: Vec<String> = results.iter().map(|(key, _)| key.to_string()).collect();
            assert!(keys.iter().eq(expected.as_object().unwrap().keys()), "keys are {keys:?}");
            for (key, value) in results {
                if let Verdict::Differs(reason) =
                    self.judge_metric(&key, value, &expected[key.to_string()], &seen)
                {
                    verdict = Verdict::Differs(reason);
                }
            }
        }
        verdict
    }

    fn judge_metric(
        &self,
        key: &Key<f32>,
        value: Option<f32>,
        expected: &Value,
        seen: &[Vec<Stored>],
    ) -> Verdict {
        let (what, tolerance) = (key.to_string(), self.case.tolerance);
        if value.is_some_and(|value| tolerance.accepts(value.into(), number(expected))) {
            return Verdict::Matched;
        }
        let index = self.built.iter().position(|built| built.head().name() == key.head()).unwrap();
        let (head, mut scores) = (self.built[index].head(), Scores::default());
        for stored in seen.iter().map(|batch| &batch[index]) {
            let (width, labels) = (head.logits_dimension(), stored.dense_labels(&self.built[index]));
            for (position, &logit) in stored.logits.exact.iter().enumerate() {
                let other = |class| position % width != class;
                if !matches!(key.metric(), Metric::ClassAuc(class) | Metric::ClassAucPrecisionRecall(class) if other(class))
                {
                    scores.push(1.0 / (1.0 + (-logit).exp()), labels[position], stored.weight_of(position));
                }
            }
        }
        match (value, scores.metric(key.metric())) {
            (None, None) if number(expected) == 0.0 => Verdict::Differs(UNDEFINED),
            (Some(value), Some(reference)) if self.case.quirk => {
                tolerance.check(&what, value, reference);
                Verdict::Differs("quirk: a soft label is partly positive and partly negative")
            }
            _ => panic!("{what}: found {value:?}, expected {expected}"),
        }
    }
}

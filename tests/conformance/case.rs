//! One case of a vector file, and the comparison with what it expects.

use crate::refusal;
use crate::support::{Tolerance, narrow};
use losskit::{Grad, Labels, Loss, Outputs, Reduction, View, Weights};
use serde_json::Value;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    Matched,
    /// With the rule that decides it.
    Differs(&'static str),
}

pub(crate) struct Case {
    pub(crate) id: String,
    pub(crate) op: String,
    pub(crate) quirk: bool,
    /// Whether an expected error lists what our message must name.
    hard: bool,
    pub(crate) inputs: Value,
    pub(crate) params: Value,
    pub(crate) expect: Value,
    pub(crate) tolerance: Tolerance,
}

/// A numeric tensor of a case. `data` is rounded to `f32`, as TensorFlow had it; `exact` is not.
#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub(crate) shape: Vec<usize>,
    pub(crate) data: Vec<f32>,
    pub(crate) exact: Vec<f64>,
}

impl Tensor {
    /// From `{shape, data}`, `{shape, fill}` or a bare number.
    pub(crate) fn parse(value: &Value) -> Self {
        let shape: Vec<usize> = list(&value["shape"]).iter().map(|size| number(size) as usize).collect();
        let (exact, data) = match (value.get("data"), value.get("fill")) {
            (Some(data), _) => {
                let exact: Vec<f64> = list(data).iter().map(number).collect();
                (exact.clone(), narrow(&exact))
            }
            (None, fill) => {
                let (fill, len) = (number(fill.unwrap_or(value)), shape.iter().product());
                (vec![fill; len], vec![fill as f32; len])
            }
        };
        Self { shape, data, exact }
    }

    pub(crate) fn view(&self) -> View<'_, f32> {
        View::new(&self.data, &self.shape).unwrap()
    }

    pub(crate) fn ids(&self) -> Vec<i64> {
        self.exact.iter().map(|&id| id as i64).collect()
    }
}

/// A number, a boolean, or `"nan"`, `"inf"` or `"-inf"`.
pub(crate) fn number(value: &Value) -> f64 {
    let parsed = value.as_f64().or(value.as_bool().map(f64::from)).or_else(|| value.as_str()?.parse().ok());
    parsed.unwrap_or_else(|| panic!("{value} is not a number"))
}

/// Empty if `value` is no array.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Whether `message` has each bracketed list of `wanted`, and each of its numbers as often.
fn names_all(message: &str, wanted: &str) -> bool {
    let count = |text: &str, value: f64| numbers(text).filter(|&other| other == value).count();
    let mut lists = wanted.split_inclusive(']').filter_map(|part| Some(&part[part.find('[')?..]));
    lists.all(|list| message.contains(list))
        && numbers(wanted).all(|value| count(message, value) >= count(wanted, value))
}

fn numbers(text: &str) -> impl Iterator<Item = f64> {
    text.split(|c: char| !c.is_ascii_digit() && !"-.".contains(c)).filter_map(|word| word.parse().ok())
}

#[test]
fn a_message_that_lacks_a_number_or_shape_does_not_pass() {
    let wanted = "label 3 at row 0, and the class count 3";
    assert!(names_all("is 3 at row 0, expected [0, 3)", wanted));
    assert!(!names_all("is 3 at row 0", wanted) && !names_all("is -3 at row 0 of 3", wanted));
    assert!(!names_all("[3] against [1, 3]", "both shapes, [3] and [3, 1]"));
}

impl Case {
    pub(crate) fn load(path: &Path) -> Vec<Self> {
        let text =
            std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let file: Value = serde_json::from_str(&text).unwrap();
        let hard = path.ends_with("hard.json");
        let tolerance = if hard {
            Tolerance { relative: 1e-5, absolute: f32::MIN_POSITIVE.into() }
        } else {
            Tolerance::mixed(1e-5)
        };
        let read = |case: &Value| Self {
            id: case["id"].as_str().unwrap().into(),
            op: case["op"].as_str().unwrap().into(),
            quirk: case["quirk"] == true,
            hard,
            inputs: case["inputs"].clone(),
            params: case["params"].clone(),
            expect: case["expect"].clone(),
            tolerance,
        };
        list(&file["cases"]).iter().map(read).collect()
    }

    pub(crate) fn is_long(&self) -> bool {
        let len = |input: &Value| list(&input["shape"]).iter().map(number).product::<f64>();
        self.inputs.as_object().is_some_and(|inputs| inputs.values().any(|input| len(input) > 1e6))
    }

    pub(crate) fn input(&self, name: &str) -> Tensor {
        self.optional(name).unwrap_or_else(|| panic!("no input {name}"))
    }

    pub(crate) fn optional(&self, name: &str) -> Option<Tensor> {
        self.inputs.get(name).map(Tensor::parse)
    }

    pub(crate) fn param(&self, name: &str) -> Option<f32> {
        self.params.get(name).filter(|value| !value.is_null()).map(|value| number(value) as f32)
    }

    pub(crate) fn is_unreduced(&self) -> bool {
        self.params["reduction"] == "NONE"
    }

    /// The param `reduction`. `NONE` and none at all give the default.
    pub(crate) fn reduction(&self) -> Reduction<f32> {
        match self.params["reduction"].as_str() {
            Some("SUM") => Reduction::Sum,
            Some("MEAN") => Reduction::MeanByWeight,
            Some("SUM_OVER_BATCH_SIZE") => Reduction::MeanByCount,
            Some("SUM_BY_NONZERO_WEIGHTS" | "NONE") | None => Reduction::default(),
            Some(other) => panic!("unknown reduction {other}"),
        }
    }

    pub(crate) fn expects_error(&self) -> bool {
        self.expect.get("error").is_some()
    }

    /// Compares with a number or tensor under `expect`.
    #[track_caller]
    pub(crate) fn compare<T: Copy + Into<f64>>(&self, what: &str, found: &[T], expected: &Value) {
        assert!(!expected.is_null(), "{what}: nothing is expected");
        self.tolerance.check_all(what, found, &Tensor::parse(expected).exact);
    }

    /// The verdict on our refusal: the case must expect one, for the same cause.
    #[track_caller]
    pub(crate) fn refused(&self, error: losskit::Error) -> Verdict {
        let cause = self.expect["error"].as_str().unwrap_or_else(|| panic!("refused: {error}"));
        refusal::check(&format!("{}: {cause}", self.op), error);
        assert!(!self.hard || names_all(&error.to_string(), cause), "\"{error}\" does not name {cause}");
        Verdict::Matched
    }

    /// The verdict on our answer: every field of `expect` must be one that it covers.
    #[track_caller]
    pub(crate) fn judge(&self, answer: losskit::Result<Answer>) -> Verdict {
        match answer {
            Err(error) => return self.refused(error),
            Ok(answer) => {
                for (field, expected) in self.expect.as_object().unwrap() {
                    match field.as_str() {
                        "loss" => self.compare("loss", &answer.loss, expected),
                        "grad" => expected.as_object().unwrap().iter().for_each(|(name, expected)| {
                            self.compare(name, answer.grad(name), expected);
                        }),
                        "tf1" => {}
                        _ => panic!("expected {field}: {expected}"),
                    }
                }
            }
        }
        Verdict::Matched
    }

    /// Runs a loss on the inputs `logits` (by that name), `weights` and `upstream`. The result is
    /// unreduced if there is an `upstream`, or if the reduction is `NONE`.
    pub(crate) fn run(
        &self,
        loss: &dyn Loss<f32>,
        logits: &str,
        labels: Labels<'_, f32>,
    ) -> losskit::Result<Answer> {
        let (input, given) = (self.input(logits), self.optional("weights"));
        let weights = given.as_ref().map_or(Weights::ONE, |weights| Weights::broadcast(weights.view()));
        let forward = loss.compute(input.view().into(), labels, weights, Outputs::new())?;

        let mut grad = vec![f32::NAN; input.data.len()];
        let mut weight_grad = vec![f32::NAN; given.as_ref().map_or(1, |weights| weights.data.len())];
        let mut outputs = Outputs::new().grad(Grad::overwrite(&mut grad));
        if given.is_some() {
            outputs = outputs.weight_grad(Grad::overwrite(&mut weight_grad));
        }
        let upstream = self.optional("upstream").map(|upstream| upstream.data);
        let upstream = upstream.or(self.is_unreduced().then(|| vec![1.0; forward.count() as usize]));
        let mut values = vec![forward.value()];
        if let Some(upstream) = &upstream {
            values = vec![f32::NAN; forward.count() as usize];
            outputs = outputs.losses(&mut values).upstream(upstream);
        }
        let fused = loss.compute(input.view().into(), labels, weights, outputs)?;
        Tolerance::EXACT.check("fused against forward", fused.value(), forward.value().into());
        Ok(Answer { loss: values, grads: vec![(logits.into(), grad), ("weights".into(), weight_grad)] })
    }
}

/// Our `loss`, and our gradients by the name of their input.
#[derive(Clone, Debug, Default)]
pub(crate) struct Answer {
    pub(crate) loss: Vec<f32>,
    pub(crate) grads: Vec<(String, Vec<f32>)>,
}

impl Answer {
    pub(crate) fn grad(&self, name: &str) -> &[f32] {
        &self.grads.iter().find(|(own, _)| own == name).unwrap_or_else(|| panic!("no gradient for {name}")).1
    }
}

//! From a case's params to a head.

use crate::case::{list, number};
use losskit::Reduction;
use losskit::head::{Binary, Head, MultiClass, MultiLabel, Regression};
use serde_json::Value;

/// What a head borrows.
pub(super) struct Spec<'a> {
    op: &'a str,
    params: &'a Value,
    vocabulary: Vec<&'a str>,
    thresholds: Vec<f32>,
    watched: Vec<usize>,
}

pub(super) enum Built<'a> {
    Binary(Binary<'a, f32>),
    MultiClass(MultiClass<'a, f32>),
    MultiLabel(MultiLabel<'a, f32>),
    Regression(Regression<'a, f32>),
}

impl<'a> Spec<'a> {
    pub(super) fn new(op: &'a str, params: &'a Value) -> Self {
        let vocabulary: Vec<&str> =
            list(&params["label_vocabulary"]).iter().filter_map(Value::as_str).collect();
        let class = |class: &Value| {
            vocabulary.iter().position(|name| class == name).unwrap_or_else(|| number(class) as usize)
        };
        let watched = list(&params["classes_for_class_based_metrics"]).iter().map(class).collect();
        let thresholds = list(&params["thresholds"]).iter().map(|value| number(value) as f32).collect();
        Self { op, params, vocabulary, thresholds, watched }
    }

    pub(super) fn build(&self) -> Built<'_> {
        let params = self.params;
        let size =
            params.get("n_classes").or(params.get("label_dimension")).map_or(1, |size| number(size) as usize);
        let reduction =
            if params["loss_reduction"] == "SUM" { Reduction::Sum } else { Reduction::MeanByCount };
        macro_rules! common {
            ($head:expr) => {{
                let head = $head.reduction(reduction);
                params["name"].as_str().map_or(head, |name| head.named(name))
            }};
        }
        macro_rules! with_classes {
            ($head:expr) => {
                common!(if self.vocabulary.is_empty() { $head } else { $head.vocabulary(&self.vocabulary) })
            };
        }
        match self.op {
            "BinaryClassHead" => Built::Binary(with_classes!(Binary::new()).thresholds(&self.thresholds)),
            "MultiClassHead" => Built::MultiClass(with_classes!(MultiClass::new(size))),
            "MultiLabelHead" => Built::MultiLabel(
                with_classes!(MultiLabel::new(size))
                    .thresholds(&self.thresholds)
                    .class_metrics(&self.watched),
            ),
            "RegressionHead" => Built::Regression(common!(Regression::new(size))),
            "LogisticRegressionHead" => Built::Regression(common!(Regression::logistic())),
            "PoissonRegressionHead" => {
                let head = common!(Regression::poisson(size));
                Built::Regression(
                    params["compute_full_loss"].as_bool().map_or(head, |full| head.full_loss(full)),
                )
            }
            other => panic!("unknown head {other}"),
        }
    }
}

impl Built<'_> {
    pub(super) fn head(&self) -> &dyn Head<f32> {
        match self {
            Self::Binary(head) => head,
            Self::MultiClass(head) => head,
            Self::MultiLabel(head) => head,
            Self::Regression(head) => head,
        }
    }

    pub(super) fn class_id(&self, name: &str) -> Option<usize> {
        match self {
            Self::Binary(head) => head.class_id(name),
            Self::MultiClass(head) => head.class_id(name),
            Self::MultiLabel(head) => head.class_id(name),
            Self::Regression(_) => None,
        }
    }
}

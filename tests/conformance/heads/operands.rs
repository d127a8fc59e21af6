//! From a case's inputs to the operands of a head.

use super::build::Built;
use crate::case::{Tensor, list, number};
use losskit::head::{Batch, LabelLists};
use losskit::{Labels, Logits, View, Weights};
use serde_json::Value;

/// One head's inputs in one batch.
pub(super) struct Stored<'a> {
    pub(super) logits: Tensor,
    pub(super) weights: Option<Tensor>,
    /// The labels, if they are numbers.
    pub(super) values: Option<Tensor>,
    ids: Option<Vec<i64>>,
    names: Option<Vec<&'a str>>,
    shape: Vec<usize>,
    /// Only for lists.
    offsets: Option<Vec<usize>>,
}

pub(super) struct Operands<'a> {
    stored: &'a Stored<'a>,
    lists: Option<LabelLists<'a>>,
}

pub(super) fn shape_of(tensor: &Value) -> Vec<usize> {
    list(&tensor["shape"]).iter().map(|size| number(size) as usize).collect()
}

pub(super) fn strings(tensor: &Value) -> Vec<&str> {
    list(&tensor["data"]).iter().map(|name| name.as_str().unwrap()).collect()
}

impl<'a> Stored<'a> {
    pub(super) fn new(logits: Tensor, input: impl Fn(&'static str) -> &'a Value) -> Self {
        let parse = |value: &Value| (!value.is_null()).then(|| Tensor::parse(value));
        let labels = if input("label_values").is_null() { input("labels") } else { input("label_values") };
        let names = (labels["dtype"] == "string").then(|| strings(labels));
        let values = if names.is_some() { None } else { parse(labels) };
        let ids = values.as_ref().filter(|_| labels["dtype"] == "int").map(Tensor::ids);
        let offsets = parse(input("label_counts")).map(|Tensor { exact: counts, .. }| {
            (0..=counts.len()).map(|end| counts[..end].iter().sum::<f64>() as usize).collect()
        });
        Self {
            logits,
            weights: parse(input("weights")),
            values,
            ids,
            names,
            shape: shape_of(labels),
            offsets,
        }
    }

    pub(super) fn operands(&self) -> Operands<'_> {
        let lists = self.offsets.as_ref().map(|offsets| match &self.names {
            Some(names) => LabelLists::names(names, offsets).unwrap(),
            None => LabelLists::ids(self.ids.as_ref().unwrap(), offsets).unwrap(),
        });
        Operands { stored: self, lists }
    }

    /// One label per logit.
    pub(super) fn dense_labels(&self, built: &Built) -> Vec<f64> {
        let given: Vec<f64> = match &self.names {
            Some(names) => names.iter().map(|name| built.class_id(name).unwrap() as f64).collect(),
            None => self.values.clone().unwrap().exact,
        };
        let width = built.head().logits_dimension();
        let label = |position: usize| {
            let (example, class) = (position / width, (position % width) as f64);
            match (&self.offsets, built) {
                (Some(offsets), _) => given[offsets[example]..offsets[example + 1]].contains(&class).into(),
                (None, Built::MultiClass(_)) => (given[example] == class).into(),
                _ => given[position],
            }
        };
        (0..self.logits.data.len()).map(label).collect()
    }

    /// The weight of one logit.
    pub(super) fn weight_of(&self, position: usize) -> f64 {
        self.weights
            .as_ref()
            .map_or(1.0, |weights| weights.exact[position * weights.exact.len() / self.logits.data.len()])
    }
}

impl Operands<'_> {
    pub(super) fn logits(&self) -> Logits<'_, f32> {
        self.stored.logits.view().into()
    }

    pub(super) fn labels(&self) -> Labels<'_, f32> {
        let Stored { names, ids, values, shape, .. } = self.stored;
        match (&self.lists, names, ids, values) {
            (Some(lists), ..) => Labels::lists(lists),
            (_, Some(names), ..) => Labels::names(View::new(names, shape).unwrap()),
            (_, _, Some(ids), _) => Labels::classes(View::new(ids, shape).unwrap()),
            (.., values) => values.as_ref().map_or(Labels::NONE, |values| Labels::dense(values.view())),
        }
    }

    pub(super) fn weights(&self) -> Weights<'_, f32> {
        self.stored.weights.as_ref().map_or(Weights::ONE, |weights| Weights::broadcast(weights.view()))
    }

    pub(super) fn batch(&self) -> Batch<'_, f32> {
        Batch::new(self.logits(), self.labels(), self.weights())
    }
}

/// Runs `task` on the labels for joined logits.
pub(super) fn per_head<R>(stored: &[Stored], task: impl FnOnce(Labels<'_, f32>) -> R) -> R {
    let operands: Vec<Operands> = stored.iter().map(Stored::operands).collect();
    let labels: Vec<_> = operands.iter().map(|own| (own.labels(), Some(own.weights()))).collect();
    task(Labels::per_head(&labels))
}

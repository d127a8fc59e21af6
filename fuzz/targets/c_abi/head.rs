//! The `losskit_head_*` functions, beside the Rust heads that they stand for.

use crate::arena::{Arena, Role};
use crate::operands::{BatchPlan, OwnedBatch, Type, reduction, single};
use crate::outputs::OutputsPlan;
use arbitrary::Arbitrary;
use losskit::head::{Binary, Head, Metric, MultiClass, MultiLabel, Regression};
use losskit_c::*;
use losskit_fuzz::input::{Float, Mean, bits};

#[derive(Arbitrary, Debug)]
pub struct Case {
    kind: Kind,
    mean: Mean,
    action: Action,
    batch: BatchPlan,
}

#[derive(Arbitrary, Debug)]
enum Kind {
    Binary { threshold: Option<Float> },
    MultiClass { k: Option<u8>, ignored: Option<i8>, confusion: bool },
    MultiLabel { threshold: Option<Float>, class: Option<u8> },
    Regression,
    Poisson,
    Logistic,
}

#[derive(Arbitrary, Debug)]
enum Action {
    /// A `stray` byte in the fresh state must be noticed.
    Evaluate {
        metric: u8,
        index: bool,
        stray: Option<u16>,
    },
    Train(OutputsPlan),
    Predict,
    TopK(u8),
}

impl Case {
    pub fn check(&self, arena: &Arena) {
        let shape = self.batch.shape.get();
        let dimension = match self.kind {
            Kind::Binary { .. } | Kind::Logistic => 1,
            _ => shape.last().copied().unwrap_or(1),
        };
        let (thresholds, indices, ignored): (Vec<f32>, Vec<usize>, _) = match self.kind {
            Kind::Binary { threshold } => (threshold.into_iter().map(single).collect(), Vec::new(), None),
            Kind::MultiClass { k, ignored, .. } => {
                (Vec::new(), k.into_iter().map(usize::from).collect(), ignored)
            }
            Kind::MultiLabel { threshold, class } => (
                threshold.into_iter().map(single).collect(),
                class.into_iter().map(usize::from).collect(),
                None,
            ),
            _ => Default::default(),
        };
        let ((code, divisor), how) = (reduction(self.mean), self.mean.get());
        let mut options =
            HeadOptions { reduction: arena.code(code), divisor, dimension, ..HeadOptions::default() };
        if !thresholds.is_empty() {
            (options.thresholds, options.thresholds_len) = (arena.input(&thresholds), arena.len(1));
        }
        let list =
            (arena.optional(Some(&indices[..]).filter(|list| !list.is_empty())), arena.len(indices.len()));
        let (kind, twin): (_, Box<dyn Head<f32>>) = match self.kind {
            Kind::Binary { .. } => {
                (LOSSKIT_HEAD_BINARY, Box::new(Binary::new().thresholds(&thresholds).reduction(how)))
            }
            Kind::MultiClass { confusion, .. } => {
                let (mut head, confusion) =
                    (MultiClass::new(dimension).top_k(&indices), confusion && dimension < 20);
                (options.top_k, options.top_k_len, options.confusion_matrix) =
                    (list.0, list.1, confusion.into());
                if let Some(id) = ignored.map(i64::from) {
                    (head, options.ignore_label) = (head.ignore_label(id), arena.input(&[id]));
                }
                let head = if confusion { head.with_confusion_matrix() } else { head };
                (LOSSKIT_HEAD_MULTI_CLASS, Box::new(head.reduction(how)))
            }
            Kind::MultiLabel { .. } => {
                (options.class_metrics, options.class_metrics_len) = list;
                let head = MultiLabel::new(dimension).thresholds(&thresholds).class_metrics(&indices);
                (LOSSKIT_HEAD_MULTI_LABEL, Box::new(head.reduction(how)))
            }
            Kind::Regression => {
                (LOSSKIT_HEAD_REGRESSION, Box::new(Regression::new(dimension).reduction(how)))
            }
            Kind::Poisson => (LOSSKIT_HEAD_POISSON, Box::new(Regression::poisson(dimension).reduction(how))),
            Kind::Logistic => (LOSSKIT_HEAD_LOGISTIC, Box::new(Regression::logistic().reduction(how))),
        };
        let head = arena
            .record(HeadOptions { kind: arena.code(kind), dimension: arena.len(dimension), ..options }, true);
        let per_row = matches!(kind, LOSSKIT_HEAD_MULTI_CLASS | LOSSKIT_HEAD_MULTI_LABEL);
        let batch =
            self.batch.build(if kind == LOSSKIT_HEAD_MULTI_CLASS { Type::I64 } else { Type::F32 }, per_row);
        let (all, examples) = (batch.logits.len(), batch.logits.len() / dimension.max(1));

        // SAFETY, of every call in this file: the arena keeps the contract.
        match self.action {
            Action::Evaluate { metric, index, stray } => {
                evaluate(arena, head, &*twin, &batch, (metric, index), stray)
            }
            Action::Train(ref outputs) => {
                let count = if per_row { examples } else { all };
                outputs.check(arena, (&batch, count), Some(&*twin), |batch, outputs, error| unsafe {
                    losskit_head_loss(head, batch, outputs, error)
                });
            }
            Action::Predict => {
                let len = if kind == LOSSKIT_HEAD_BINARY { 2 * all } else { all };
                let (logits, out, len) =
                    (arena.record(batch.logits.lend(arena), false), arena.output(len), arena.len(len));
                arena.call(|error| unsafe { losskit_head_predict(head, logits, out, len, error) });
            }
            Action::TopK(k) => {
                let (logits, k) = (arena.record(batch.logits.lend(arena), false), usize::from(k % 8));
                let out = arena.array(&vec![usize::MAX; examples * k], Role::Output);
                let (given_k, len) = (arena.len(k), arena.len(examples * k));
                let status =
                    arena.call(|error| unsafe { losskit_head_top_k(head, logits, given_k, out, len, error) });
                if status == LOSSKIT_OK && arena.is_sound() {
                    assert!(arena.read(out, len).iter().all(|&class| class < dimension.max(2)));
                }
            }
        }
    }
}

/// Evaluates into one state, merges it into another, and reads that.
fn evaluate(
    arena: &Arena,
    head: *const HeadOptions,
    twin: &dyn Head<f32>,
    batch: &OwnedBatch,
    (metric, index): (u8, bool),
    stray: Option<u16>,
) {
    let (reported, len) = (arena.array(&[0_usize], Role::Output), twin.state_len() + 1);
    if arena.call(|error| unsafe { losskit_head_state_len(head, reported, error) }) == LOSSKIT_OK
        && arena.is_sound()
    {
        assert_eq!(arena.read(reported, 1), [len]);
    }
    let (given, loss, value) = (batch.lend(arena), arena.output(1), arena.output(1));
    let side = twin.logits_dimension().min(20);
    let (matrix, matrix_len) = (arena.output(side * side), arena.len(side * side));
    let mut words = vec![0_u32; 3 * len];
    let merged = arena.array(&words, Role::Output).cast::<StateCell>();
    stray.into_iter().for_each(|place| words[usize::from(place) % (3 * len)] = 1);
    let (state, len) = (arena.array(&words, Role::Output).cast::<StateCell>(), arena.len(len));

    let status = arena.call(|error| unsafe { losskit_head_evaluate(head, given, state, len, loss, error) });
    // Later calls would write through the alias into a state, which only the library may do.
    if arena.is_aliased() {
        return;
    }
    arena.call(|error| unsafe { losskit_head_merge(merged, state, len, error) });
    arena
        .call(|error| unsafe { losskit_head_confusion_matrix(head, merged, len, matrix, matrix_len, error) });
    let read = |metric: u8, index: usize| {
        arena.call(|error| unsafe {
            losskit_head_metric(head, merged, len, metric.into(), index, value, error)
        })
    };
    read(metric % 17, index.into());
    if !arena.is_sound() {
        return;
    }
    let expected = batch.operands().filter(|_| stray.is_none()).and_then(|(logits, labels, weights)| {
        let mut state = twin.evaluation().ok()?;
        let loss = twin.accumulate(logits, labels, weights, &mut state).ok()?;
        Some((loss.value(), twin.metric(&state, Metric::AverageLoss).unwrap()))
    });
    assert_eq!(status == LOSSKIT_OK, expected.is_some(), "status {status}");
    if let Some((expected, average)) = expected {
        assert_eq!(bits(&arena.read(loss, 1)), bits(&[expected]));
        assert_eq!(read(0, 0), average.map_or(LOSSKIT_ERROR_UNDEFINED, |_| LOSSKIT_OK));
        average.into_iter().for_each(|average| assert_eq!(bits(&arena.read(value, 1)), bits(&[average])));
    }
}

//! The metrics of a head, on the caller's state.

use crate::batch::Batch;
use crate::head::{AnyHead, HeadOptions, Lists, on_head};
use crate::layout::Layout;
use crate::memory::{StateCell, call, call_reading};
use crate::status::*;
use losskit::head::{Evaluation, Head, Metric};
use losskit::{Labels, Logits, Reduced, Weights, metric::Tally};

/// The weighted mean of the losses. All heads.
pub const LOSSKIT_METRIC_AVERAGE_LOSS: u32 = 0;
/// Binary and multi-class.
pub const LOSSKIT_METRIC_ACCURACY: u32 = 1;
/// The accuracy of always predicting the commoner label. Binary.
pub const LOSSKIT_METRIC_ACCURACY_BASELINE: u32 = 2;
/// Where a positive logit predicts class 1. Binary.
pub const LOSSKIT_METRIC_PRECISION: u32 = 3;
/// Likewise.
pub const LOSSKIT_METRIC_RECALL: u32 = 4;
/// The area under the ROC curve. Binary and multi-label.
pub const LOSSKIT_METRIC_AUC: u32 = 5;
/// The area under the precision-recall curve. Binary and multi-label.
pub const LOSSKIT_METRIC_AUC_PRECISION_RECALL: u32 = 6;
/// Binary and the regressions.
pub const LOSSKIT_METRIC_LABEL_MEAN: u32 = 7;
/// Binary and the regressions.
pub const LOSSKIT_METRIC_PREDICTION_MEAN: u32 = 8;
/// For `top_k[index]`.
pub const LOSSKIT_METRIC_TOP_K_ACCURACY: u32 = 9;
/// At `thresholds[index]`.
pub const LOSSKIT_METRIC_ACCURACY_AT: u32 = 10;
/// At `thresholds[index]`.
pub const LOSSKIT_METRIC_PRECISION_AT: u32 = 11;
/// At `thresholds[index]`.
pub const LOSSKIT_METRIC_RECALL_AT: u32 = 12;
/// Of the class `class_metrics[index]`.
pub const LOSSKIT_METRIC_CLASS_PROBABILITY_MEAN: u32 = 13;
/// Of the class `class_metrics[index]`.
pub const LOSSKIT_METRIC_CLASS_AUC: u32 = 14;
/// Of the class `class_metrics[index]`.
pub const LOSSKIT_METRIC_CLASS_AUC_PRECISION_RECALL: u32 = 15;

fn named(
    code: u32,
    index: usize,
    Lists { thresholds, top_k: ks, class_metrics: classes }: Lists<'_>,
) -> Result<Metric<f32>> {
    fn entry<T: Copy>(list: &[T], index: usize) -> Result<T> {
        list.get(index).copied().ok_or(Fault::option(
            "index",
            index,
            "an index into the head's list for this metric",
        ))
    }
    Ok(match code {
        LOSSKIT_METRIC_TOP_K_ACCURACY => Metric::TopKAccuracy(entry(ks, index)?),
        LOSSKIT_METRIC_ACCURACY_AT => Metric::AccuracyAt(entry(thresholds, index)?),
        LOSSKIT_METRIC_PRECISION_AT => Metric::PrecisionAt(entry(thresholds, index)?),
        LOSSKIT_METRIC_RECALL_AT => Metric::RecallAt(entry(thresholds, index)?),
        LOSSKIT_METRIC_CLASS_PROBABILITY_MEAN => Metric::ClassProbabilityMean(entry(classes, index)?),
        LOSSKIT_METRIC_CLASS_AUC => Metric::ClassAuc(entry(classes, index)?),
        LOSSKIT_METRIC_CLASS_AUC_PRECISION_RECALL => Metric::ClassAucPrecisionRecall(entry(classes, index)?),
        _ if index != 0 => return Err(Fault::option("index", index, "0 for this metric")),
        LOSSKIT_METRIC_AVERAGE_LOSS => Metric::AverageLoss,
        LOSSKIT_METRIC_ACCURACY => Metric::Accuracy,
        LOSSKIT_METRIC_ACCURACY_BASELINE => Metric::AccuracyBaseline,
        LOSSKIT_METRIC_PRECISION => Metric::Precision,
        LOSSKIT_METRIC_RECALL => Metric::Recall,
        LOSSKIT_METRIC_AUC => Metric::Auc,
        LOSSKIT_METRIC_AUC_PRECISION_RECALL => Metric::AucPrecisionRecall,
        LOSSKIT_METRIC_LABEL_MEAN => Metric::LabelMean,
        LOSSKIT_METRIC_PREDICTION_MEAN => Metric::PredictionMean,
        _ => return Err(Fault::option("metric", code, "one of the metrics, 0 to 15")),
    })
}

/// The one method of `Head` that an evaluation needs, so that its table links no other.
trait Accumulate {
    fn add(
        &self,
        logits: Logits<'_, f32>,
        labels: Labels<'_, f32>,
        weights: Weights<'_, f32>,
        state: &mut [Tally<f32>],
    ) -> losskit::Result<Reduced<f32>>;
}

impl<H: Head<f32>> Accumulate for H {
    fn add(
        &self,
        logits: Logits<'_, f32>,
        labels: Labels<'_, f32>,
        weights: Weights<'_, f32>,
        state: &mut [Tally<f32>],
    ) -> losskit::Result<Reduced<f32>> {
        self.accumulate(logits, labels, weights, state)
    }
}

impl AnyHead<'_> {
    fn accumulator(&self) -> &dyn Accumulate {
        on_head!(self, head => head)
    }

    /// The tallies, and the mark before them.
    fn state_len(&self) -> usize {
        on_head!(self, head => head.state_len()).saturating_add(1)
    }
}

/// The length of the head's state. For static memory, with `t` thresholds: binary `413 + 4 t`;
/// multi-label `406 + 4 t + 402 class_metrics_len`; multi-class `8 + 2 top_k_len`, plus
/// `dimension^2` for a confusion matrix; the regressions 9.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_state_len(
    head: *const HeadOptions,
    len: *mut usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let cells = AnyHead::read(memory, head)?.0.state_len();
            product("state", &[cells, size_of::<StateCell>()])?;
            *memory.one_output(&"len", len)? = cells;
            Ok(())
        })
    }
}

/// Folds a batch into `state`. `loss` is optional, and gets the loss of this batch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_evaluate(
    head: *const HeadOptions,
    batch: *const Batch,
    state: *mut StateCell,
    state_len: usize,
    loss: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let any = AnyHead::read_plain(reader, head);
            reader.accept(check_length("state", state_len, any.state_len()));
            let (batch, loss) = (reader.borrowed(&"batch", batch), reader.slot(&"loss", loss));
            let (Some(batch), Ok(())) = (batch, reader.check()) else { return reader.check() };
            reader.memory.update_tallies(&"state", state, state_len, |state| {
                let reduced = any.accumulator().add(
                    reader.logits(&batch.logits),
                    reader.labels(&batch.labels),
                    reader.weights(batch),
                    reader.check().map(|()| state)?,
                );
                loss.fill(reduced?.value());
                Ok(())
            })
        })
    }
}

/// `losskit_head_evaluate` with a layout that has no gradient, and the head's dimension on `axis`.
/// Batches of any layout may share a state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_evaluate_ex(
    head: *const HeadOptions,
    batch: *const Batch,
    layout: *const Layout,
    axis: i32,
    state: *mut StateCell,
    state_len: usize,
    loss: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let any = AnyHead::read_along(reader, head, axis);
            reader.accept(check_length("state", state_len, any.state_len()));
            let loss = reader.slot(&"loss", loss);
            reader.check()?;
            reader.memory.update_tallies(&"state", state, state_len, |state| {
                let Some(batch) = reader.borrowed(&"batch", batch) else { return reader.check() };
                let layout = Layout::read(reader, layout);
                if layout.has_grad() {
                    reader.refuse_option(&"layout.grad", "is not an output of this function");
                }
                let reduced = any.accumulator().add(
                    layout.read_logits(reader, batch),
                    layout.read_labels(reader, batch),
                    layout.read_weights(reader, batch),
                    reader.check().map(|()| state)?,
                );
                loss.fill(reduced?.value());
                Ok(())
            })
        })
    }
}

/// One of `LOSSKIT_METRIC_*`, over all batches so far. `index` is 0 unless the metric says
/// otherwise. While the metric has no value the status is `LOSSKIT_ERROR_UNDEFINED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_metric(
    head: *const HeadOptions,
    state: *const StateCell,
    state_len: usize,
    metric: u32,
    index: usize,
    value: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let (any, lists) = AnyHead::read(memory, head)?;
            check_length("state", state_len, any.state_len())?;
            let (state, value) =
                (memory.tallies(&"state", state, state_len)?, memory.one_output(&"value", value)?);
            let metric = named(metric, index, lists)?;
            let undefined =
                Fault::text(LOSSKIT_ERROR_UNDEFINED, "metric", "is undefined for the examples so far");
            *value = on_head!(&any, head => head.metric(state, metric))?.ok_or(undefined)?;
            Ok(())
        })
    }
}

/// The confusion matrix of a multi-class head that keeps one: `out[label * dimension + predicted]`
/// is the weight of such examples.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_confusion_matrix(
    head: *const HeadOptions,
    state: *const StateCell,
    state_len: usize,
    out: *mut f32,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let (any, _) = AnyHead::read(memory, head)?;
            check_length("state", state_len, any.state_len())?;
            let AnyHead::MultiClass(head) = any else {
                return Err(Fault::text(LOSSKIT_ERROR_UNSUPPORTED, "head", "keeps no confusion matrix"));
            };
            let matrix = head.confusion_matrix(memory.tallies(&"state", state, state_len)?)?;
            let classes = matrix.classes();
            check_length("out", out_len, classes.saturating_mul(classes))?;
            let cells = (0..classes).flat_map(|label| (0..classes).map(move |predicted| (label, predicted)));
            for (slot, (label, predicted)) in memory.output(&"out", out, out_len)?.iter_mut().zip(cells) {
                *slot = matrix.get(label, predicted).unwrap_or_default();
            }
            Ok(())
        })
    }
}

/// In place of a class: the plain mean over the classes that occur.
pub const LOSSKIT_AVERAGE_MACRO: i64 = -1;
/// In place of a class: the mean weighted by each class's share of the labels.
pub const LOSSKIT_AVERAGE_WEIGHTED: i64 = -2;

/// Precision, recall, F1 and IoU, in the four floats of `out`, from the confusion matrix of a multi-class head. `which`
/// is a class or one of `LOSSKIT_AVERAGE_*`. For a class that never occurs the status is `LOSSKIT_ERROR_UNDEFINED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_class_scores(
    head: *const HeadOptions,
    state: *const StateCell,
    state_len: usize,
    which: i64,
    out: *mut f32,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let (any, _) = AnyHead::read(memory, head)?;
            check_length("state", state_len, any.state_len())?;
            let AnyHead::MultiClass(head) = any else {
                return Err(Fault::text(LOSSKIT_ERROR_UNSUPPORTED, "head", "keeps no confusion matrix"));
            };
            let matrix = head.confusion_matrix(memory.tallies(&"state", state, state_len)?)?;
            let scores = match (which, usize::try_from(which)) {
                (LOSSKIT_AVERAGE_MACRO, _) => matrix.macro_scores(),
                (LOSSKIT_AVERAGE_WEIGHTED, _) => matrix.weighted_scores(),
                (_, Ok(class)) if class < matrix.classes() => matrix.scores(class),
                _ => return Err(Fault::option("which", which, "a class, -1 or -2")),
            };
            let scores =
                scores.ok_or(Fault::text(LOSSKIT_ERROR_UNDEFINED, "which", "has no examples so far"))?;
            check_length("out", out_len, 4)?;
            *memory.one_output(&"out", out.cast())? =
                [scores.precision, scores.recall, scores.f1, scores.iou];
            Ok(())
        })
    }
}

/// Adds what `other` has seen to `state`. Both belong to heads with the same options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_merge(
    state: *mut StateCell,
    other: *const StateCell,
    state_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let other = memory.tallies(&"other", other, state_len)?;
            memory.update_tallies(
                &"state",
                state,
                state_len,
                |state| Ok(Evaluation::new(state).merge(other)?),
            )
        })
    }
}

//! Heads: predictions and a training loss for one kind of problem each.

use crate::batch::{Batch, LossOutputs, compute};
use crate::layout::Layout;
use crate::loss_options::With;
use crate::memory::{Growable, Memory, Name, Reader, call, call_reading};
use crate::status::*;
use crate::tensor::Tensor;
use losskit::head::{Binary, MultiClass, MultiLabel, Regression};
use losskit::{Logits, Reduction};

/// Two classes from one logit, with labels in [0, 1]. Option: `thresholds`.
pub const LOSSKIT_HEAD_BINARY: u32 = 1;
/// One class id per example. Options: `top_k`, `ignore_label`, `confusion_matrix`.
pub const LOSSKIT_HEAD_MULTI_CLASS: u32 = 2;
/// One label in [0, 1] per class. Options: `thresholds`, `class_metrics`.
pub const LOSSKIT_HEAD_MULTI_LABEL: u32 = 3;
/// Least squares.
pub const LOSSKIT_HEAD_REGRESSION: u32 = 4;
/// Counts; a logit is the logarithm of a rate.
pub const LOSSKIT_HEAD_POISSON: u32 = 5;
/// One label in [0, 1], predicted as the sigmoid of one logit.
pub const LOSSKIT_HEAD_LOGISTIC: u32 = 6;

/// A kind of problem. Each kind refuses the options of the others.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct HeadOptions {
    /// `sizeof(losskit_head)`.
    pub size: usize,
    /// One of `LOSSKIT_HEAD_*`.
    pub kind: u32,
    /// `LOSSKIT_REDUCTION_MEAN_BY_COUNT` or another reduction. The default is `LOSSKIT_REDUCTION_SUM`.
    pub reduction: u32,
    /// For `LOSSKIT_REDUCTION_DIVIDE_BY`.
    pub divisor: f32,
    /// 1 keeps a confusion matrix.
    pub confusion_matrix: u32,
    /// The number of logits per example, which is 1 for the binary and logistic heads.
    pub dimension: usize,
    /// Probabilities in (0, 1) at which to keep accuracy, precision and recall.
    pub thresholds: *const f32,
    /// The number of `thresholds`.
    pub thresholds_len: usize,
    /// Each `k` for which to keep the top-k accuracy.
    pub top_k: *const usize,
    /// The number of `top_k`.
    pub top_k_len: usize,
    /// Classes that get metrics of their own.
    pub class_metrics: *const usize,
    /// The number of `class_metrics`.
    pub class_metrics_len: usize,
    /// Points to a class id whose examples are left out.
    pub ignore_label: *const i64,
}

impl Growable for HeadOptions {}

impl HeadOptions {
    /// The first option that is set and that its kind lacks. A list with a length is known not to be NULL.
    fn foreign_option(&self) -> Option<Name> {
        let (is_multi_class, is_multi_label) =
            (self.kind == LOSSKIT_HEAD_MULTI_CLASS, self.kind == LOSSKIT_HEAD_MULTI_LABEL);
        Some(match self {
            _ if !self.thresholds.is_null() && !is_multi_label && self.kind != LOSSKIT_HEAD_BINARY => {
                &"thresholds"
            }
            _ if !self.top_k.is_null() && !is_multi_class => &"top_k",
            _ if !self.class_metrics.is_null() && !is_multi_label => &"class_metrics",
            _ if !self.ignore_label.is_null() && !is_multi_class => &"ignore_label",
            _ if self.confusion_matrix != 0 && !is_multi_class => &"confusion_matrix",
            _ => return None,
        })
    }
}

/// Not a `dyn Head`, whose table would link float formatting for `Debug`.
pub(crate) enum AnyHead<'a> {
    Binary(Binary<'a, f32>),
    MultiClass(MultiClass<'a, f32>),
    MultiLabel(MultiLabel<'a, f32>),
    Regression(Regression<'a, f32>),
}

/// The options that metrics are indexed by.
#[derive(Default)]
pub(crate) struct Lists<'a> {
    pub(crate) thresholds: &'a [f32],
    pub(crate) top_k: &'a [usize],
    pub(crate) class_metrics: &'a [usize],
}

/// Evaluates `$body` with `$head` as whichever head `$any` holds.
macro_rules! on_head {
    ($any:expr, $head:ident => $body:expr) => {
        match $any {
            AnyHead::Binary($head) => $body,
            AnyHead::MultiClass($head) => $body,
            AnyHead::MultiLabel($head) => $body,
            AnyHead::Regression($head) => $body,
        }
    };
}

pub(crate) use on_head;

impl<'a> AnyHead<'a> {
    pub(crate) fn read(memory: &'a Memory, head: *const HeadOptions) -> Result<(Self, Lists<'a>)> {
        memory.read(|reader| {
            let mut lists = Lists::default();
            (Self::read_with_lists(reader, head, &mut lists), lists)
        })
    }

    /// The head with its dimension on the last axis of the logits.
    #[inline(always)]
    pub(crate) fn read_plain(reader: &mut Reader<'a>, head: *const HeadOptions) -> Self {
        Self::read_with_lists(reader, head, &mut Lists::default())
    }

    /// The head with its dimension on `axis` of the logits.
    #[inline(never)]
    pub(crate) fn read_along(reader: &mut Reader<'a>, head: *const HeadOptions, axis: i32) -> Self {
        let mut any = Self::read_plain(reader, head);
        on_head!(&mut any, head => *head = head.axis(axis as isize));
        any
    }

    /// After a refusal, any head.
    #[inline(never)]
    fn read_with_lists(reader: &mut Reader<'a>, head: *const HeadOptions, lists: &mut Lists<'a>) -> Self {
        let Some(given) = reader.borrowed(&"head", head) else { return Self::Regression(Regression::new(1)) };
        lists.thresholds = reader.input(&"thresholds", given.thresholds, given.thresholds_len);
        lists.top_k = reader.input(&"top_k", given.top_k, given.top_k_len);
        lists.class_metrics = reader.input(&"class_metrics", given.class_metrics, given.class_metrics_len);
        let ignore_label = reader.option(&"ignore_label", given.ignore_label);
        let confusion_matrix = reader.flag(&"confusion_matrix", given.confusion_matrix).then_some(());
        let HeadOptions { kind, dimension, .. } = *given;
        if matches!(kind, LOSSKIT_HEAD_BINARY | LOSSKIT_HEAD_LOGISTIC) && dimension != 1 {
            reader.refuse_value(
                &"dimension",
                dimension.try_into().unwrap_or(i64::MAX),
                "1 for this kind of head",
            );
        } else if !(LOSSKIT_HEAD_BINARY..=LOSSKIT_HEAD_LOGISTIC).contains(&kind) {
            reader.refuse_value(&"kind", kind.into(), "one of the kinds of head, 1 to 6");
        }
        let how = reader.reduction(given.reduction, given.divisor).unwrap_or(Reduction::Sum);
        if let Some(name) = given.foreign_option() {
            reader.refuse_option(name, "is not an option of this kind of head");
        }
        match kind {
            LOSSKIT_HEAD_BINARY => Self::Binary(Binary::new().thresholds(lists.thresholds).reduction(how)),
            LOSSKIT_HEAD_MULTI_CLASS => Self::MultiClass(
                MultiClass::new(dimension)
                    .top_k(lists.top_k)
                    .with(ignore_label, MultiClass::ignore_label)
                    .with(confusion_matrix, |head, ()| head.with_confusion_matrix())
                    .reduction(how),
            ),
            LOSSKIT_HEAD_MULTI_LABEL => Self::MultiLabel(
                MultiLabel::new(dimension)
                    .thresholds(lists.thresholds)
                    .class_metrics(lists.class_metrics)
                    .reduction(how),
            ),
            LOSSKIT_HEAD_POISSON => Self::Regression(Regression::poisson(dimension).reduction(how)),
            LOSSKIT_HEAD_LOGISTIC => Self::Regression(Regression::logistic().reduction(how)),
            _ => Self::Regression(Regression::new(dimension).reduction(how)),
        }
    }

    fn predict(&self, logits: Logits<'_, f32>, out: &mut [f32]) -> Result<()> {
        Ok(match self {
            Self::Binary(head) => head.predict(logits)?.probabilities(out),
            Self::MultiClass(head) => head.predict(logits)?.probabilities(out),
            Self::MultiLabel(head) => head.predict(logits)?.probabilities(out),
            Self::Regression(head) => head.predict(logits)?.values(out),
        }?)
    }

    fn top_k(&self, logits: Logits<'_, f32>, k: usize, out: &mut [usize]) -> Result<()> {
        match self {
            Self::Binary(head) => Ok(head.predict(logits)?.top_k(k, out)?),
            Self::MultiClass(head) => Ok(head.predict(logits)?.top_k(k, out)?),
            Self::MultiLabel(head) => Ok(head.predict(logits)?.top_k(k, out)?),
            Self::Regression(_) => Err(Fault::text(LOSSKIT_ERROR_UNSUPPORTED, "head", "has no classes")),
        }
    }
}

/// The training loss. Logits have the head's dimension on their last axis, and weights of either
/// kind line up with the leading axes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_loss(
    head: *const HeadOptions,
    batch: *const Batch,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let any = AnyHead::read_plain(reader, head);
            compute(reader, on_head!(&any, head => head), batch, outputs)
        })
    }
}

/// `losskit_head_loss` with a layout, and the head's dimension on `axis`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_loss_ex(
    head: *const HeadOptions,
    batch: *const Batch,
    layout: *const Layout,
    axis: i32,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let any = AnyHead::read_along(reader, head, axis);
            Layout::compute(reader, on_head!(&any, head => head), batch, layout, outputs)
        })
    }
}

/// The probability of each class, or a regression's predicted values. `out` has one element per
/// logit; for the binary head two, those of classes 0 and 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_predict(
    head: *const HeadOptions,
    logits: *const Tensor,
    out: *mut f32,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let logits = memory.one_input(&"logits", logits)?.logits(memory)?;
            let out = memory.output(&"out", out, out_len)?;
            AnyHead::read(memory, head)?.0.predict(logits, out)
        })
    }
}

/// `losskit_head_predict` with optional strides, as in `losskit_layout`, and the head's dimension
/// on `axis`. `out` is contiguous, in the shape of the logits; the binary head
/// writes its two for each example side by side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_predict_ex(
    head: *const HeadOptions,
    logits: *const Tensor,
    logits_strides: *const usize,
    axis: i32,
    out: *mut f32,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let out = memory.output(&"out", out, out_len)?;
            let logits = memory.one_input(&"logits", logits)?.strided_logits(memory, logits_strides)?;
            memory.read(|reader| AnyHead::read_along(reader, head, axis))?.predict(logits, out)
        })
    }
}

/// The `k` likeliest classes of each example, the likeliest first. A regression has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_top_k(
    head: *const HeadOptions,
    logits: *const Tensor,
    k: usize,
    out: *mut usize,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let logits = memory.one_input(&"logits", logits)?.logits(memory)?;
            let out = memory.output(&"out", out, out_len)?;
            AnyHead::read(memory, head)?.0.top_k(logits, k, out)
        })
    }
}

/// `losskit_head_top_k` with optional strides, as in `losskit_layout`, and the head's dimension
/// on `axis`. `out` is contiguous, with the `k` classes of an example side by side.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_head_top_k_ex(
    head: *const HeadOptions,
    logits: *const Tensor,
    logits_strides: *const usize,
    axis: i32,
    k: usize,
    out: *mut usize,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let out = memory.output(&"out", out, out_len)?;
            let logits = memory.one_input(&"logits", logits)?.strided_logits(memory, logits_strides)?;
            memory.read(|reader| AnyHead::read_along(reader, head, axis))?.top_k(logits, k, out)
        })
    }
}

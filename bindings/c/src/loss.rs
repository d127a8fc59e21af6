//! Losses with weights and reductions. Each is its own symbol, so a program links only its own.

use crate::batch::{Batch, LossOutputs, compute, is_given, reduction};
use crate::memory::{Growable, Memory, call};
use crate::status::*;
use core::mem::take;
use losskit::{Loss, Reduction, loss};

/// The options of a loss; NULL means all defaults. A loss refuses options that it does not have.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct LossOptions {
    /// `sizeof(losskit_loss_options)`.
    pub size: usize,
    /// `LOSSKIT_MEAN_BY_NONZERO` or another reduction.
    pub reduction: u32,
    /// For `LOSSKIT_DIVIDE_BY`.
    pub divisor: f32,
    /// One factor for each class on the last axis.
    pub class_weights: *const f32,
    /// The number of `class_weights`.
    pub class_weights_len: usize,
    /// Points to a class id whose rows are left out.
    pub ignore_label: *const i64,
    /// In [0, 1].
    pub label_smoothing: f32,
}

impl Growable for LossOptions {}

/// The options that a loss has not yet taken.
struct Options<'a> {
    reduction: Reduction<f32>,
    class_weights: Option<&'a [f32]>,
    ignore_label: Option<i64>,
    label_smoothing: f32,
}

impl<'a> Options<'a> {
    #[inline(never)]
    fn new(memory: &'a Memory, options: *const LossOptions) -> Result<Self> {
        let given =
            if options.is_null() { LossOptions::default() } else { memory.growable(&"options", options)? };
        let (weights, len) = (given.class_weights, given.class_weights_len);
        Ok(Self {
            reduction: reduction(given.reduction, given.divisor)?,
            class_weights: is_given(weights, len)
                .then(|| memory.input(&"class_weights", weights, len))
                .transpose()?,
            ignore_label: memory
                .optional_input(&"ignore_label", given.ignore_label, 1)?
                .and_then(<[_]>::first)
                .copied(),
            label_smoothing: given.label_smoothing,
        })
    }

    fn check_all_taken(&self) -> Result<()> {
        let left = [
            ("class_weights", self.class_weights.is_some()),
            ("ignore_label", self.ignore_label.is_some()),
            ("label_smoothing", self.label_smoothing != 0.0),
        ];
        match left.iter().find(|(_, is_left)| *is_left) {
            Some((name, _)) => Err(Fault::text(LOSSKIT_ERROR_OPTION, name, "is not an option of this loss")),
            None => Ok(()),
        }
    }
}

fn run<'a, L: Loss<f32>>(
    memory: &'a Memory,
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    build: impl FnOnce(&mut Options<'a>) -> L,
) -> Result<()> {
    let mut options = Options::new(memory, options)?;
    let loss = build(&mut options);
    options.check_all_taken()?;
    compute(memory, &loss, batch, outputs)
}

/// Weighs and reduces losses that are given as the logits. It takes no labels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_precomputed(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            run(memory, batch, options, outputs, |o| loss::Precomputed::new().reduction(o.reduction))
        })
    }
}

/// Cross-entropy over the classes of the last axis, one loss per row. Options: `label_smoothing`,
/// `class_weights`, `ignore_label`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_softmax_cross_entropy(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            run(memory, batch, options, outputs, |o| {
                let loss = loss::SoftmaxCrossEntropy::new().label_smoothing(take(&mut o.label_smoothing));
                let loss = o.class_weights.take().map_or(loss, |weights| loss.class_weights(weights));
                o.ignore_label.take().map_or(loss, |id| loss.ignore_label(id)).reduction(o.reduction)
            })
        })
    }
}

/// Binary cross-entropy, one loss per logit. Options: `label_smoothing`, and `class_weights` as
/// the weight of positive labels, one for all classes or one for each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_sigmoid_cross_entropy(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            run(memory, batch, options, outputs, |o| {
                let loss = loss::SigmoidCrossEntropy::new().label_smoothing(take(&mut o.label_smoothing));
                let loss = match o.class_weights.take() {
                    Some(&[weight]) => loss.positive_weight(weight),
                    Some(weights) => loss.positive_weights(weights),
                    None => loss,
                };
                loss.reduction(o.reduction)
            })
        })
    }
}

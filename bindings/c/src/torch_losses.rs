//! The losses of PyTorch and Keras that TensorFlow lacks, as far as they take one input.

use crate::batch::{Batch, LossOutputs, compute};
use crate::loss_options::{LossOptions, With, configure};
use crate::memory::{Growable, call_reading};
use crate::status::*;
use losskit::loss::*;

/// `log cosh(x - y)` for each prediction `x` and label `y`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_log_cosh(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = configure!(LogCosh::new(), reader, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// The square of `losskit_loss_hinge`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_squared_hinge(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = configure!(SquaredHinge::new(), reader, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// `log(1 + exp(-y x))` for each logit `x` and label `y` of -1 or 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_soft_margin(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = configure!(SoftMargin::new(), reader, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// For each distance `x`: `x` under a label of 1, and `max(0, margin - x)` under -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_hinge_embedding(
    batch: *const Batch,
    margin: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = configure!(HingeEmbedding::new().margin(margin), reader, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// `x - y log(x + epsilon)` for each rate `x` and count `y`. `epsilon` is usually 1e-8. If `full` is 1, plus
/// Stirling's `log y!`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_poisson(
    batch: *const Batch,
    epsilon: f32,
    full: u32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss =
                configure!(Poisson::new().epsilon(epsilon).full(reader.flag(&"full", full)), reader, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// Minus the log-probability of each row's class on `axis`. Options: `class_weights`, `ignore_label`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_nll(
    batch: *const Batch,
    axis: i32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = configure!(Nll::new().axis(axis as isize), reader, options, class_weights => Nll::class_weights, ignore_label => Nll::ignore_label);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// Softmax cross-entropy along `axis` times `(1 - p)^gamma`, for class ids. `gamma` is usually 2. Options:
/// `class_weights`, `ignore_label`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_softmax_focal(
    batch: *const Batch,
    axis: i32,
    gamma: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = configure!(SoftmaxFocal::new().axis(axis as isize).gamma(gamma), reader, options, class_weights => SoftmaxFocal::class_weights, ignore_label => SoftmaxFocal::ignore_label);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// The sum of `max(0, margin - x[id] + x[j])` over the other classes on `axis`, divided by all. If `squared` is 1,
/// of their squares. Options: `class_weights`, `ignore_label`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_multi_margin(
    batch: *const Batch,
    axis: i32,
    margin: f32,
    squared: u32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = configure!(MultiMargin::new().axis(axis as isize).margin(margin).squared(reader.flag(&"squared", squared)), reader, options, class_weights => MultiMargin::class_weights, ignore_label => MultiMargin::ignore_label);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// The sum of `max(0, 1 - x[i] + x[j])` over the labels of 1 and of 0 on `axis`, divided by the classes. A row
/// may have 256 labels of 1, and 16 on a microcontroller.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_multi_label_margin(
    batch: *const Batch,
    axis: i32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = configure!(MultiLabelMargin::new().axis(axis as isize), reader, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// The Kullback-Leibler divergence of the student from the teacher, as in `losskit_loss_kl_divergence`.
pub const LOSSKIT_DIVERGENCE_KL: u32 = 0;
/// The same with the two swapped. The gradient is still the student's.
pub const LOSSKIT_DIVERGENCE_REVERSE_KL: u32 = 1;
/// The Jensen-Shannon divergence, in nats.
pub const LOSSKIT_DIVERGENCE_JENSEN_SHANNON: u32 = 2;

/// Distillation along `axis` by one of `LOSSKIT_DIVERGENCE_*`. Labels are the teacher's logits or, if
/// `teacher_probabilities` is 1, its probabilities, to which the `temperature` does not apply.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_divergence(
    batch: *const Batch,
    axis: i32,
    kind: u32,
    temperature: f32,
    teacher_probabilities: u32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let (axis, are_given) =
                (axis as isize, reader.flag(&"teacher_probabilities", teacher_probabilities));
            if kind == LOSSKIT_DIVERGENCE_JENSEN_SHANNON {
                let loss =
                    JensenShannon::new().axis(axis).temperature(temperature).teacher_probabilities(are_given);
                let loss = configure!(loss, reader, options);
                return compute(reader, &loss, batch, outputs);
            } else if kind > LOSSKIT_DIVERGENCE_REVERSE_KL {
                reader.refuse_value(&"kind", kind.into(), "one of the divergences, 0 to 2");
            }
            let loss =
                KlDivergence::new().axis(axis).temperature(temperature).teacher_probabilities(are_given);
            let loss = configure!(loss.reverse(kind == LOSSKIT_DIVERGENCE_REVERSE_KL), reader, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// The predictions are logits, each with a sigmoid of its own.
pub const LOSSKIT_DICE_SIGMOID: u32 = 0;
/// They are logits, with a softmax over the classes.
pub const LOSSKIT_DICE_SOFTMAX: u32 = 1;
/// They are probabilities.
pub const LOSSKIT_DICE_PROBABILITIES: u32 = 2;

/// The options of `losskit_loss_dice`; NULL means all defaults.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct DiceOptions {
    /// `sizeof(losskit_dice_options)`.
    pub size: usize,
    /// Points to the class axis. NULL is one class or, under a softmax, the last axis.
    pub axis: *const i32,
    /// Points to Tversky's prices of a false positive and of a false negative. NULL is Dice's 0.5 and 0.5.
    pub tversky: *const f32,
    /// `LOSSKIT_DICE_SIGMOID` or another kind of prediction.
    pub predictions: u32,
    /// 1 sums over the whole batch; 0 over each image.
    pub per_batch: u32,
    /// Is added above and below the ratio.
    pub smoothing: f32,
}

impl Growable for DiceOptions {}

/// One less the overlap of predictions and labels, for each image and class. There may be 192 classes, and 16 on
/// a microcontroller. Options: `ignore_label`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_dice(
    batch: *const Batch,
    dice: *const DiceOptions,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let given = (!dice.is_null())
                .then(|| reader.borrowed(&"dice", dice))
                .flatten()
                .copied()
                .unwrap_or_default();
            let loss = Dice::new()
                .smoothing(given.smoothing)
                .per_batch(reader.flag(&"per_batch", given.per_batch))
                .with(reader.option(&"axis", given.axis), |loss, axis| loss.axis(axis as isize))
                .with(reader.option(&"tversky", given.tversky.cast::<[f32; 2]>()), |loss, [above, below]| {
                    loss.tversky(above, below)
                });
            let loss = match given.predictions {
                LOSSKIT_DICE_SIGMOID => loss,
                LOSSKIT_DICE_SOFTMAX => loss.softmax(true),
                LOSSKIT_DICE_PROBABILITIES => loss.probabilities(true),
                other => return Err(Fault::option("predictions", other, "one of the kinds, 0 to 2")),
            };
            let loss = configure!(loss, reader, options, ignore_label => Dice::ignore_label);
            compute(reader, &loss, batch, outputs)
        })
    }
}

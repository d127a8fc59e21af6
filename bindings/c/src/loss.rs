//! Losses with weights and reductions. Each is its own symbol, so a program links only its own.

use crate::batch::{Batch, LossOutputs, compute};
use crate::layout::Layout;
use crate::loss_options::{LossOptions, Options, With, configure};
use crate::memory::{Reader, call_reading};
use crate::status::*;
use losskit::loss::*;
use losskit::{View, penalty::L1L2};

/// The body of the function of a loss whose only option is the reduction.
macro_rules! run {
    ($loss:expr, $batch:ident, $options:ident, $outputs:ident, $error:ident) => {
        call_reading($error, |reader| {
            let loss = configure!($loss, reader, $options);
            compute(reader, &loss, $batch, $outputs)
        })
    };
    ($loss:expr, $batch:ident, $layout:ident, $options:ident, $outputs:ident, $error:ident) => {
        call_reading($error, |reader| {
            let loss = configure!($loss, reader, $options);
            Layout::compute(reader, &loss, $batch, $layout, $outputs)
        })
    };
}

#[inline(always)]
pub(crate) fn softmax_cross_entropy<'a>(
    reader: &mut Reader<'a>,
    options: *const LossOptions,
) -> SoftmaxCrossEntropy<'a, f32> {
    configure!(
        SoftmaxCrossEntropy::new(), reader, options,
        label_smoothing => SoftmaxCrossEntropy::label_smoothing,
        class_weights => SoftmaxCrossEntropy::class_weights,
        ignore_label => SoftmaxCrossEntropy::ignore_label
    )
}

#[inline(always)]
fn sigmoid_cross_entropy<'a>(
    reader: &mut Reader<'a>,
    options: *const LossOptions,
) -> SigmoidCrossEntropy<'a, f32> {
    configure!(
        SigmoidCrossEntropy::new(), reader, options,
        label_smoothing => SigmoidCrossEntropy::label_smoothing,
        class_weights => |loss, weights| match *weights {
            [weight] => loss.positive_weight(weight),
            _ => loss.positive_weights(weights),
        },
        ignore_label => SigmoidCrossEntropy::ignore_label
    )
}

#[inline(always)]
fn sigmoid_focal(reader: &mut Reader<'_>, gamma: f32, options: *const LossOptions) -> SigmoidFocal<f32> {
    configure!(
        SigmoidFocal::new().gamma(gamma), reader, options,
        alpha => SigmoidFocal::alpha,
        ignore_label => SigmoidFocal::ignore_label
    )
}

/// Weighs and reduces losses that are given as the logits. It takes no labels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_precomputed(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(Precomputed::new(), batch, options, outputs, error) }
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
        call_reading(error, |reader| {
            let loss = softmax_cross_entropy(reader, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// `losskit_loss_softmax_cross_entropy` with a layout, and the classes on `axis`. Class ids
/// have the shape of the logits without that axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_softmax_cross_entropy_ex(
    batch: *const Batch,
    layout: *const Layout,
    axis: i32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = softmax_cross_entropy(reader, options).axis(axis as isize);
            Layout::compute(reader, &loss, batch, layout, outputs)
        })
    }
}

/// Binary cross-entropy, one loss per logit. Options: `label_smoothing`, `ignore_label`, and
/// `class_weights` as the weight of positive labels, one for all classes or one for each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_sigmoid_cross_entropy(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = sigmoid_cross_entropy(reader, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// `losskit_loss_sigmoid_cross_entropy` with a layout, and `class_weights` along `axis`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_sigmoid_cross_entropy_ex(
    batch: *const Batch,
    layout: *const Layout,
    axis: i32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = sigmoid_cross_entropy(reader, options).axis(axis as isize);
            Layout::compute(reader, &loss, batch, layout, outputs)
        })
    }
}

/// Binary cross-entropy times `(1 - p)^gamma`, where `p` is the probability of the label. `gamma` is
/// usually 2. Options: `alpha`, `ignore_label`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_sigmoid_focal(
    batch: *const Batch,
    gamma: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = sigmoid_focal(reader, gamma, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// `losskit_loss_sigmoid_focal` with a layout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_sigmoid_focal_ex(
    batch: *const Batch,
    layout: *const Layout,
    gamma: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = sigmoid_focal(reader, gamma, options);
            Layout::compute(reader, &loss, batch, layout, outputs)
        })
    }
}

/// `(x - y)^2` for each prediction `x` and label `y`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_squared_error(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(SquaredError::new(), batch, options, outputs, error) }
}

/// `|x - y|` for each prediction `x` and label `y`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_absolute_difference(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(AbsoluteDifference::new(), batch, options, outputs, error) }
}

/// `(x - y)^2 / 2` up to an error of `delta`, usually 1, and linear beyond.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_huber(
    batch: *const Batch,
    delta: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(Huber::new().delta(delta), batch, options, outputs, error) }
}

/// `max(0, 1 - (2y - 1) x)` for each logit `x` and label `y` in [0, 1].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_hinge(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(Hinge::new(), batch, options, outputs, error) }
}

/// `-y log(p + epsilon) - (1 - y) log(1 - p + epsilon)` for each probability `p`. `epsilon` is
/// usually 1e-7.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_log_loss(
    batch: *const Batch,
    epsilon: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(LogLoss::new().epsilon(epsilon), batch, options, outputs, error) }
}

/// `exp(x) - y x` for each log rate `x` and count `y`. If `full` is 1, plus Stirling's `log y!`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_log_poisson(
    batch: *const Batch,
    full: u32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = configure!(LogPoisson::new().full(reader.flag(&"full", full)), reader, options);
            compute(reader, &loss, batch, outputs)
        })
    }
}

/// `1 - x . y` along `axis`, for vectors of unit length. An `axis` of -1 is the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_cosine_distance(
    batch: *const Batch,
    axis: i32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(CosineDistance::new().axis(axis as isize), batch, options, outputs, error) }
}

/// `losskit_loss_cosine_distance` with a layout. Weights have a size of 1 on `axis`, as the losses do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_cosine_distance_ex(
    batch: *const Batch,
    layout: *const Layout,
    axis: i32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(CosineDistance::new().axis(axis as isize), batch, layout, options, outputs, error) }
}

/// Crammer and Singer's hinge over the classes of the last axis. Labels are class ids.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_multi_class_hinge(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(MultiClassHinge::new(), batch, options, outputs, error) }
}

/// `losskit_loss_multi_class_hinge` with a layout, and the classes on `axis`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_multi_class_hinge_ex(
    batch: *const Batch,
    layout: *const Layout,
    axis: i32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(MultiClassHinge::new().axis(axis as isize), batch, layout, options, outputs, error) }
}

/// Distillation over the classes of the last axis. Labels are the teacher's logits; `temperature`,
/// usually 1, divides both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_kl_divergence(
    batch: *const Batch,
    temperature: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(KlDivergence::new().temperature(temperature), batch, options, outputs, error) }
}

/// `losskit_loss_kl_divergence` with a layout, and the classes on `axis`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_kl_divergence_ex(
    batch: *const Batch,
    layout: *const Layout,
    axis: i32,
    temperature: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        run!(
            KlDivergence::new().temperature(temperature).axis(axis as isize),
            batch,
            layout,
            options,
            outputs,
            error
        )
    }
}

/// For each example on the first axis, the mean squared difference between the errors of two of its
/// elements. The default reduction is `LOSSKIT_REDUCTION_SUM`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_pairwise_squared_error(
    batch: *const Batch,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(PairwiseSquaredError::new(), batch, options, outputs, error) }
}

/// `losskit_loss_pairwise_squared_error` with a layout.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_pairwise_squared_error_ex(
    batch: *const Batch,
    layout: *const Layout,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(PairwiseSquaredError::new(), batch, layout, options, outputs, error) }
}

/// `l1 |x| + l2 x^2` for parameters that are given as the logits. It takes no labels. The default
/// reduction is `LOSSKIT_REDUCTION_SUM`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_l1_l2(
    batch: *const Batch,
    l1: f32,
    l2: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { run!(L1L2::new().l1(l1).l2(l2), batch, options, outputs, error) }
}

/// Sohn's n-pairs loss. The logits are the `float` anchors, `[pairs, width]`, with one integer label
/// per pair. `positives` and the optional `positives_grad` have that shape too. `regularization` is
/// usually 0.002. `scratch` has at least `5 * pairs` elements, and `100 * pairs` for full speed.
/// Even a refused call may write it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_n_pairs(
    batch: *const Batch,
    positives: *const f32,
    regularization: f32,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    positives_grad: *mut f32,
    scratch: *mut f32,
    scratch_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let loss = Options::apply(reader, options, |options| {
                NPairs::new().regularization(regularization).with(options.reduction, NPairs::reduction)
            });
            let (Some(batch), Some(to)) =
                (reader.borrowed(&"batch", batch), reader.borrowed(&"outputs", outputs))
            else {
                return reader.check();
            };
            let anchors = reader.floats(&batch.logits, &"logits");
            let len = anchors.as_slice().len();
            let positives = reader.input(&"positives", positives, len);
            let (labels, weights) = (reader.labels(&batch.labels), reader.weights(batch));
            let grad = (!positives_grad.is_null())
                .then(|| reader.gradient(to, &"positives_grad", positives_grad, len));
            let scratch = reader.output(&"scratch", scratch, scratch_len);
            let (mut totals, outputs) = (reader.totals(to), reader.arrays(to, |reader| reader.grad(to)));
            reader.check()?;
            let positives = View::new(positives, anchors.shape())?;
            totals.fill(&loss.compute([anchors, positives], labels, weights, outputs, grad, scratch))
        })
    }
}

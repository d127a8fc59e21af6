//! The `losskit_loss_*` functions, beside the Rust losses that they stand for.

use crate::arena::{Arena, Role};
use crate::operands::{BatchPlan, Type, floats, reduction, single};
use crate::outputs::OutputsPlan;
use arbitrary::Arbitrary;
use losskit::loss::*;
use losskit::penalty::L1L2;
use losskit_c::*;
use losskit_fuzz::input::{Float, Mean, Values};

#[derive(Arbitrary, Debug)]
pub struct Case {
    kind: Kind,
    mean: Mean,
    /// Sets every option that is given, also those that the loss lacks.
    all_options: bool,
    fraction: Option<Float>,
    ignored: Option<i8>,
    class_weights: Option<Values>,
    outputs: OutputsPlan,
    batch: BatchPlan,
}

#[derive(Arbitrary, Debug)]
enum Kind {
    Softmax,
    Sigmoid,
    Focal(Float),
    Precomputed,
    Squared,
    Absolute,
    Huber(Float),
    Hinge,
    LogLoss(Float),
    Poisson(bool),
    Cosine(i8),
    MultiClassHinge,
    Divergence(Float),
    Pairwise,
    L1L2(Float, Float),
    NPairs(Float, Values),
    LogCosh,
    SquaredHinge,
    SoftMargin,
    HingeEmbedding(Float),
    Rates(Float, bool),
    Nll,
    SoftmaxFocal(Float),
    MultiMargin(Float, bool),
    MultiLabelMargin,
    JensenShannon(Float, bool),
    Distillation { heat: Float, are_given: bool, reverse: bool },
}

impl Case {
    pub fn check(&self, arena: &Arena) {
        let shape = self.batch.shape.get();
        let (all, classes) = (shape.iter().product::<usize>(), shape.last().copied().unwrap_or(1));
        let without =
            |axis: usize| (0..shape.len()).filter(|&other| other != axis).map(|other| shape[other]).product();
        let (rows, examples) = (without(shape.len().wrapping_sub(1)), shape.first().copied().unwrap_or(1));
        let by_class = matches!(self.kind, Kind::Nll | Kind::SoftmaxFocal(_) | Kind::MultiMargin(..));
        let (labels, count) = match self.kind {
            Kind::Softmax | Kind::MultiClassHinge | Kind::NPairs(..) => (Type::I64, rows),
            _ if by_class => (Type::I64, rows),
            Kind::Divergence(_)
            | Kind::MultiLabelMargin
            | Kind::JensenShannon(..)
            | Kind::Distillation { .. } => (Type::F32, rows),
            Kind::Pairwise => (Type::F32, examples),
            Kind::Cosine(axis) => (Type::F32, without(axis.rem_euclid(shape.len().max(1) as i8) as usize)),
            Kind::Precomputed | Kind::L1L2(..) => (Type::Absent, all),
            _ => (Type::F32, all),
        };
        let batch = self.batch.build(labels, count != all);

        let (softmax, focal) = (matches!(self.kind, Kind::Softmax), matches!(self.kind, Kind::Focal(_)));
        let entropy = softmax || matches!(self.kind, Kind::Sigmoid);
        let smoothing = self.fraction.filter(|_| entropy || self.all_options).map_or(0.0, single);
        let alpha = self.fraction.filter(|_| focal || self.all_options).map(|alpha| [single(alpha)]);
        let ignored = self
            .ignored
            .filter(|_| entropy || focal || by_class || self.all_options)
            .map(|id| [i64::from(id)]);
        let weights = self.class_weights.as_ref().filter(|_| entropy || by_class || self.all_options);
        let weights = weights.map(|values| floats(values, classes, 0.0, 2.0));
        let foreign = (!entropy && (smoothing != 0.0 || (!by_class && weights.is_some())))
            || (!focal && alpha.is_some())
            || (!entropy && !focal && !by_class && ignored.is_some());
        let (code, divisor) = reduction(self.mean);
        let options = LossOptions {
            size: 0,
            reduction: arena.code(code),
            divisor,
            class_weights: arena.optional(weights.as_deref()),
            class_weights_len: arena.len(weights.as_ref().map_or(0, Vec::len)),
            ignore_label: arena.optional(ignored.as_ref().map(|one| &one[..])),
            alpha: arena.optional(alpha.as_ref().map(|one| &one[..])),
            label_smoothing: smoothing,
        };
        let options = arena.record(options, true);

        macro_rules! check {
            ($twin:expr, $function:ident $(, $argument:expr)*) => {{
                let twin = $twin.reduction(self.mean.get());
                // SAFETY: the arena keeps the contract.
                self.outputs.check(arena, (&batch, count), (!foreign).then_some(&twin), |batch, outputs, error| unsafe {
                    $function(batch, $($argument,)* options, outputs, error)
                })
            }};
        }
        macro_rules! by_class {
            ($loss:expr) => {{
                let loss = ignored.map_or($loss, |[id]| $loss.ignore_label(id));
                weights.as_ref().map_or(loss, |weights| loss.class_weights(weights))
            }};
        }
        let status = match self.kind {
            Kind::LogCosh => check!(LogCosh::new(), losskit_loss_log_cosh),
            Kind::SquaredHinge => check!(SquaredHinge::new(), losskit_loss_squared_hinge),
            Kind::SoftMargin => check!(SoftMargin::new(), losskit_loss_soft_margin),
            Kind::HingeEmbedding(margin) => check!(
                HingeEmbedding::new().margin(single(margin)),
                losskit_loss_hinge_embedding,
                single(margin)
            ),
            Kind::Rates(shift, full) => check!(
                Poisson::new().epsilon(single(shift)).full(full),
                losskit_loss_poisson,
                single(shift),
                full.into()
            ),
            Kind::Nll => check!(by_class!(Nll::new()), losskit_loss_nll, -1),
            Kind::SoftmaxFocal(gamma) => check!(
                by_class!(SoftmaxFocal::new()).gamma(single(gamma)),
                losskit_loss_softmax_focal,
                -1,
                single(gamma)
            ),
            Kind::MultiMargin(margin, squared) => {
                let loss = by_class!(MultiMargin::new()).margin(single(margin)).squared(squared);
                check!(loss, losskit_loss_multi_margin, -1, single(margin), squared.into())
            }
            Kind::MultiLabelMargin => check!(MultiLabelMargin::new(), losskit_loss_multi_label_margin, -1),
            Kind::JensenShannon(heat, are_given) => {
                let (loss, kind) =
                    (JensenShannon::new().temperature(single(heat)), LOSSKIT_DIVERGENCE_JENSEN_SHANNON);
                check!(
                    loss.teacher_probabilities(are_given),
                    losskit_loss_divergence,
                    -1,
                    kind,
                    single(heat),
                    are_given.into()
                )
            }
            Kind::Distillation { heat, are_given, reverse } => {
                let loss = KlDivergence::new().temperature(single(heat)).teacher_probabilities(are_given);
                let kind = if reverse { LOSSKIT_DIVERGENCE_REVERSE_KL } else { LOSSKIT_DIVERGENCE_KL };
                let kind = arena.code(kind);
                check!(
                    loss.reverse(reverse),
                    losskit_loss_divergence,
                    -1,
                    kind,
                    single(heat),
                    are_given.into()
                )
            }
            Kind::Softmax => {
                let loss = SoftmaxCrossEntropy::new().label_smoothing(smoothing);
                let loss = ignored.map_or(loss, |[id]| loss.ignore_label(id));
                let loss = weights.as_ref().map_or(loss, |weights| loss.class_weights(weights));
                check!(loss, losskit_loss_softmax_cross_entropy)
            }
            Kind::Sigmoid => {
                let loss = SigmoidCrossEntropy::new().label_smoothing(smoothing);
                let loss = ignored.map_or(loss, |[id]| loss.ignore_label(id));
                let loss = weights.as_ref().map_or(loss, |weights| loss.positive_weights(weights));
                check!(loss, losskit_loss_sigmoid_cross_entropy)
            }
            Kind::Focal(gamma) => {
                let loss = SigmoidFocal::new().gamma(single(gamma));
                let loss = ignored.map_or(loss, |[id]| loss.ignore_label(id));
                check!(
                    alpha.map_or(loss, |[alpha]| loss.alpha(alpha)),
                    losskit_loss_sigmoid_focal,
                    single(gamma)
                )
            }
            Kind::Precomputed => check!(Precomputed::new(), losskit_loss_precomputed),
            Kind::Squared => check!(SquaredError::new(), losskit_loss_squared_error),
            Kind::Absolute => check!(AbsoluteDifference::new(), losskit_loss_absolute_difference),
            Kind::Huber(delta) => {
                check!(Huber::new().delta(single(delta)), losskit_loss_huber, single(delta))
            }
            Kind::Hinge => check!(Hinge::new(), losskit_loss_hinge),
            Kind::LogLoss(shift) => {
                check!(LogLoss::new().epsilon(single(shift)), losskit_loss_log_loss, single(shift))
            }
            Kind::Poisson(full) => {
                check!(LogPoisson::new().full(full), losskit_loss_log_poisson, full.into())
            }
            Kind::Cosine(axis) => {
                check!(CosineDistance::new().axis(axis.into()), losskit_loss_cosine_distance, axis.into())
            }
            Kind::MultiClassHinge => check!(MultiClassHinge::new(), losskit_loss_multi_class_hinge),
            Kind::Divergence(heat) => {
                check!(
                    KlDivergence::new().temperature(single(heat)),
                    losskit_loss_kl_divergence,
                    single(heat)
                )
            }
            Kind::Pairwise => check!(PairwiseSquaredError::new(), losskit_loss_pairwise_squared_error),
            Kind::L1L2(l1, l2) => {
                check!(L1L2::new().l1(single(l1)).l2(single(l2)), losskit_loss_l1_l2, single(l1), single(l2))
            }
            // Its time is quadratic in the pairs.
            Kind::NPairs(..) if examples > 80 => return,
            Kind::NPairs(factor, ref positives) => {
                let (positives, grad) = (arena.input(&floats(positives, all, -2.0, 2.0)), arena.output(all));
                let (scratch, len) =
                    (arena.array(&vec![0.0; 5 * examples], Role::Scratch), arena.len(5 * examples));
                // SAFETY: the arena keeps the contract.
                self.outputs.check(arena, (&batch, count), None, |batch, outputs, error| unsafe {
                    losskit_loss_n_pairs(
                        batch,
                        positives,
                        single(factor),
                        options,
                        outputs,
                        grad,
                        scratch,
                        len,
                        error,
                    )
                })
            }
        };
        assert!(
            !(foreign && arena.is_sound()) || status == LOSSKIT_ERROR_OPTION,
            "a foreign option gave {status}"
        );
    }
}

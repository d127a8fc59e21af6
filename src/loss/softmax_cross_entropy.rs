//! Softmax cross-entropy.

use super::class_options::ClassOptions;
use super::driver::{Plan, Takes, Terms, drive, planned, weigh_classes};
use super::extended_entropy::Extension;
use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::kernel::softmax::formula::{ClassEntropy, DenseEntropy, Smoothing};
use crate::math::Total;
use crate::operand::{Given, LAST_AXIS, Real, Reduction, Source, check_fraction, precompiled};
use crate::rows::{RowFormula, Work, run_one};

/// The usual loss for picking one class of many, in classifiers, language models and segmentation.
///
/// `l = -Σⱼ yⱼ · log softmax(x)ⱼ` over the classes of one [axis](Self::axis), with one loss for each row.
/// Labels are [class ids](crate::Labels::classes), in the shape of the logits without that axis, or
/// [dense](crate::Labels::dense), in the shape of the logits. Dense labels need not sum to 1.
///
/// This is TensorFlow's `softmax_cross_entropy` and `sparse_softmax_cross_entropy`, and PyTorch's
/// `CrossEntropyLoss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::SoftmaxCrossEntropy};
/// let logits = View::matrix(&[[1.0, 1.0], [4.0, -3.0]]);
/// let loss = SoftmaxCrossEntropy::new().ignore_label(-100);
/// let mut grad = [0.0; 4];
/// let mean = loss.forward_backward(logits, Labels::classes(&[0, -100]), Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert!((mean.value() - std::f32::consts::LN_2).abs() < 1e-6);
/// assert_eq!(grad, [-0.5, 0.5, 0.0, 0.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "sparse_softmax_cross_entropy", alias = "CrossEntropyLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SoftmaxCrossEntropy<'a, T> {
    pub(super) smoothing: T,
    pub(super) classes: ClassOptions<'a, T>,
    pub(super) extension: Option<Extension<'a, T>>,
    pub(super) axis: isize,
    pub(super) reduction: Reduction<T>,
}

loss_options!(SoftmaxCrossEntropy<'a>);
axis_option!(SoftmaxCrossEntropy<'a>);

impl<'a, T: Real> SoftmaxCrossEntropy<'a, T> {
    /// Creates the loss with its defaults: no smoothing, class weights or ignored label, and the mean over
    /// the nonzero weights.
    #[inline(always)]
    pub const fn new() -> Self {
        Self {
            smoothing: T::ZERO,
            classes: ClassOptions::NONE,
            extension: None,
            axis: LAST_AXIS,
            reduction: Reduction::MeanByNonzero,
        }
    }

    /// Moves labels towards uniform: `y·(1 - amount) + amount / classes`, for an amount in [0, 1].
    #[must_use]
    #[inline(always)]
    pub const fn label_smoothing(self, amount: T) -> Self {
        Self { smoothing: amount, ..self }
    }

    /// Multiplies each row's weight by that of its class; for dense labels, by `Σⱼ yⱼ · weightsⱼ`
    /// before smoothing. They are finite and not negative, and are part of the divisor.
    ///
    /// For class ids, [`Reduction::MeanByCount`] gives Keras's result, and without smoothing
    /// [`Reduction::MeanByWeight`] gives PyTorch's. With smoothing or soft labels, PyTorch's are
    /// [`term_weights`](Self::term_weights).
    #[must_use]
    #[inline(always)]
    pub const fn class_weights(mut self, weights: &'a [T]) -> Self {
        self.classes.weights = Some(weights);
        self
    }

    /// Gives rows with this class id a weight of zero. An error with dense labels.
    #[doc(alias = "ignore_index", alias = "ignore_class")]
    #[must_use]
    #[inline(always)]
    pub const fn ignore_label(mut self, id: i64) -> Self {
        self.classes.ignored = Some(id);
        self
    }
}

impl<T: Real> Compute<T> for SoftmaxCrossEntropy<'_, T> {
    #[inline(always)]
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        precompiled!(
            fn run(loss: &SoftmaxCrossEntropy<'_, T>, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> =
                SoftmaxCrossEntropy::check_and_run
        );
        if const { cfg!(hosted) } { run(self, call, outputs) } else { self.run_any(call, outputs) }
    }

    #[inline(always)]
    fn run_in_sight(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        if const { cfg!(hosted) } { self.run(call, outputs) } else { self.check_and_run(call, outputs) }
    }
}

impl<T: Real> SoftmaxCrossEntropy<'_, T> {
    #[inline(always)]
    fn check_and_run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        let has_options = self.classes.weights.is_some()
            || self.classes.ignored.is_some()
            || self.extension.is_some()
            || self.axis != LAST_AXIS;
        if has_options || !call.is_plain_matrix(outputs) {
            // If the options' own address left this function, a compiler for firmware would lose sight of them.
            if const { cfg!(hosted) } {
                self.run_any(call, outputs)
            } else {
                { *self }.run_any(call, outputs)
            }
        } else if matches!(call.labels, Given::Integers(..)) {
            self.run_matrix(call, outputs, ClassEntropy)
        } else {
            self.run_matrix(call, outputs, DenseEntropy)
        }
    }

    #[inline(always)]
    fn run_matrix<F: RowFormula<T>>(
        &self,
        call: &Call<'_, T>,
        outputs: &mut Writes<'_, '_, T>,
        formula: impl Fn(Option<Smoothing<T>>) -> F,
    ) -> Result<Reduced<T>> {
        check_fraction("label_smoothing", self.smoothing)?;
        let formula = formula(Smoothing::new(self.smoothing, call.shape.size(1)));
        call.run_matrix(self.reduction, outputs.grad.as_deref_mut(), &|row| run_one(&formula, row))
    }

    #[inline(never)]
    fn run_any(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        check_fraction("label_smoothing", self.smoothing)?;
        if let Some(extension) = &self.extension {
            return extension.run(self, call, outputs);
        }
        planned(Plan::classes(call, self.axis, Takes::IdsOrDense), |plan| {
            self.classes.apply_to(plan)?;
            self.run_planned(plan, outputs)
        })
    }

    /// For a plan that fits the options.
    #[inline(always)]
    pub(crate) fn run_planned(
        &self,
        plan: &Plan<'_, T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        precompiled!(
            fn run(loss: &SoftmaxCrossEntropy<'_, T>, plan: &Plan<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> =
                |loss: &SoftmaxCrossEntropy<'_, T>, plan, outputs| drive(plan, loss, loss.reduction, outputs)
        );
        run(self, plan, outputs)
    }
}

impl<T: Real> Terms<T> for SoftmaxCrossEntropy<'_, T> {
    fn reweighs(&self) -> bool {
        self.classes.weights.is_some()
    }

    fn reweigh(&self, plan: &Plan<'_, T>, start: usize, weights: &mut [T]) {
        self.classes.reweigh(plan, start, weights);
    }

    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        let smoothing = Smoothing::new(self.smoothing, plan.geometry.classes);
        let batch = &plan.batch(logits);
        match batch.ids {
            Some(_) => weigh_classes(&ClassEntropy(smoothing), batch, work),
            None => weigh_classes(&DenseEntropy(smoothing), batch, work),
        }
    }
}

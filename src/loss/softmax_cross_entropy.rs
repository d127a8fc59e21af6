//! Softmax cross-entropy.

use super::driver::{Plan, Takes, Terms, drive, planned, weigh_classes};
use super::{Call, Compute, Reduced, Writes};
use crate::error::{Error, ErrorKind, InRange, Result};
use crate::kernel::one_by_one::sum_terms;
use crate::kernel::softmax::formula::{ClassEntropy, DenseEntropy, Smoothing};
use crate::kernel::total;
use crate::math::{BLOCK, Buffer, Total, Values, spans};
use crate::operand::{
    Given, LAST_AXIS, Real, Reduction, Source, check_factors, check_fraction, class_of, precompiled,
};
use crate::rows::{RowFormula, Work, run_one};

/// Cross-entropy over the classes of one [axis](Self::axis): `l = -Σⱼ yⱼ · log softmax(x)ⱼ`, one loss per
/// row. Labels are [class ids](crate::Labels::classes) or [dense](crate::Labels::dense), and
/// dense ones need not sum to 1.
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
    smoothing: T,
    class_weights: Option<&'a [T]>,
    ignored: Option<i64>,
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(SoftmaxCrossEntropy<'a>);
axis_option!(SoftmaxCrossEntropy<'a>);

impl<'a, T: Real> SoftmaxCrossEntropy<'a, T> {
    /// No smoothing, class weights or ignored label, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self {
            smoothing: T::ZERO,
            class_weights: None,
            ignored: None,
            axis: LAST_AXIS,
            reduction: Reduction::MeanByNonzero,
        }
    }

    /// Moves labels towards uniform: `y·(1 - amount) + amount / classes`, for an amount in [0, 1].
    #[must_use]
    pub const fn label_smoothing(self, amount: T) -> Self {
        Self { smoothing: amount, ..self }
    }

    /// Multiplies each row's weight by that of its class; for dense labels, by `Σⱼ yⱼ · weightsⱼ`
    /// before smoothing. They are finite and not negative, and are part of the divisor.
    ///
    /// For class ids, [`Reduction::MeanByCount`] gives Keras's result, and without smoothing
    /// [`Reduction::MeanByWeight`] gives PyTorch's. Both libraries weigh soft labels differently.
    #[must_use]
    pub const fn class_weights(self, weights: &'a [T]) -> Self {
        Self { class_weights: Some(weights), ..self }
    }

    /// Gives rows with this class id a weight of zero. An error with dense labels.
    #[doc(alias = "ignore_index", alias = "ignore_class")]
    #[must_use]
    pub const fn ignore_label(self, id: i64) -> Self {
        Self { ignored: Some(id), ..self }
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
        let has_options = self.class_weights.is_some() || self.ignored.is_some() || self.axis != LAST_AXIS;
        if has_options || !call.is_plain_matrix(outputs) {
            self.run_any(call, outputs)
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
        planned(Plan::classes(call, self.axis, Takes::IdsOrDense), |plan| {
            if let Some(weights) = self.class_weights {
                Error::check_length("class_weights", weights.len(), plan.geometry.classes)?;
                check_factors("class_weights", weights)?;
            }
            if self.ignored.is_some() && plan.ids().is_none() {
                return Err(Error::new(
                    ErrorKind::InvalidOption,
                    "ignore_label",
                    "needs class ids, not dense labels",
                ));
            }
            plan.ignored = self.ignored;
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
        self.class_weights.is_some()
    }

    fn reweigh(&self, plan: &Plan<'_, T>, start: usize, weights: &mut [T]) {
        let Some(class_weights) = self.class_weights else { return };
        let (geometry, mut ids, mut buffer) = (&plan.geometry, Buffer::<i64>::new(), Buffer::<T>::new());
        let ids = plan
            .ids()
            .filter(|_| cfg!(hosted))
            .map(|source| source.slice(start..start + weights.len(), &mut ids));
        for (offset, weight) in weights.iter_mut().enumerate() {
            let factor = match plan.dense() {
                Some(labels) if const { !cfg!(hosted) } => {
                    let (first, step) = (geometry.start(start + offset), geometry.step());
                    let term = |class| (class_weights.element(class), labels.get(first + class * step));
                    sum_terms(geometry.classes, term).value()
                }
                Some(labels) => {
                    let (first, step) = (geometry.start(start + offset), geometry.step());
                    let parts = spans(0..geometry.classes, BLOCK).map(|classes| {
                        let labels = labels.slice_every(
                            first + classes.start * step,
                            step,
                            classes.len(),
                            &mut buffer,
                        );
                        total(class_weights.part(classes), Values::each(labels))
                    });
                    parts.fold(Total::ZERO, Total::merge).value()
                }
                // An id out of range keeps its weight, for `check` to refuse.
                None => ids
                    .map(|ids| ids.element(offset))
                    .or_else(|| plan.ids().map(|ids| ids.get(start + offset)))
                    .and_then(|id| class_of(id, geometry.classes))
                    .map_or(T::ONE, |class| class_weights.element(class)),
            };
            *weight = factor.weighted(*weight).zero_if(factor.is_zero());
        }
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

//! Class weights and the ignored label, for every loss over classes that has them.

use super::driver::{Plan, Takes, Terms, drive, planned};
use super::{Call, Reduced, Writes};
use crate::error::{Error, ErrorKind, InRange, Result};
use crate::kernel::one_by_one::sum_terms;
use crate::kernel::total;
use crate::math::{BLOCK, Buffer, Total, Values, spans};
use crate::operand::{Real, Reduction, Source, check_factors, class_of};
use crate::rows::Work;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ClassOptions<'a, T> {
    pub(super) weights: Option<&'a [T]>,
    pub(super) ignored: Option<i64>,
}

/// As [`Terms::evaluate`].
type Evaluate<'e, T> = &'e (dyn Fn(&Plan<'_, T>, &Source<'_, T>, &mut Work<'_, '_, T>) -> Total<T> + Sync);

impl<T: Real> ClassOptions<'_, T> {
    pub(super) const NONE: Self = Self { weights: None, ignored: None };

    /// Checks them, and has the plan ignore the label.
    #[inline(always)]
    pub(super) fn apply_to(&self, plan: &mut Plan<'_, T>) -> Result<()> {
        if let Some(weights) = self.weights {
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
        Ok(())
    }

    /// As [`Terms::reweigh`].
    #[inline(always)]
    pub(super) fn reweigh(&self, plan: &Plan<'_, T>, start: usize, weights: &mut [T]) {
        let Some(class_weights) = self.weights else { return };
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

    /// What they multiply the weight of a row with this id by.
    pub(super) fn multiplier(&self, id: i64) -> T {
        let weight = self.weights.and_then(|weights| weights.get(class_of(id, weights.len())?));
        weight.copied().unwrap_or(T::ONE).zero_if(self.ignored == Some(id))
    }

    /// Runs a loss under them.
    #[inline(never)]
    pub(super) fn run(
        &self,
        call: &Call<'_, T>,
        (axis, takes): (isize, Takes),
        reduction: Reduction<T>,
        outputs: &mut Writes<'_, '_, T>,
        evaluate: Evaluate<'_, T>,
    ) -> Result<Reduced<T>> {
        planned(Plan::classes(call, axis, takes), |plan| {
            self.apply_to(plan)?;
            drive(plan, &Weighed { options: self, evaluate }, reduction, outputs)
        })
    }
}

struct Weighed<'a, T> {
    options: &'a ClassOptions<'a, T>,
    evaluate: Evaluate<'a, T>,
}

impl<T: Real> Terms<T> for Weighed<'_, T> {
    fn reweighs(&self) -> bool {
        self.options.weights.is_some()
    }

    fn reweigh(&self, plan: &Plan<'_, T>, start: usize, weights: &mut [T]) {
        self.options.reweigh(plan, start, weights);
    }

    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        (self.evaluate)(plan, logits, work)
    }
}

/// Adds their builders to a loss over class ids that has a field `classes`.
macro_rules! class_options {
    ($name:ident) => {
        impl<'a, T: $crate::Real> $name<'a, T> {
            /// Multiplies each row's weight by that of its class. They are finite and not negative, and are
            /// part of the divisor.
            #[must_use]
            pub const fn class_weights(mut self, weights: &'a [T]) -> Self {
                self.classes.weights = Some(weights);
                self
            }

            /// Gives rows with this class id a weight of zero.
            #[doc(alias = "ignore_index")]
            #[must_use]
            pub const fn ignore_label(mut self, id: i64) -> Self {
                self.classes.ignored = Some(id);
                self
            }
        }
    };
}
pub(super) use class_options;

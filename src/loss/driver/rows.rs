//! Losses with one term per row of logits.

use super::job::Terms;
use super::plan::Plan;
use super::run::drive;
use crate::error::Result;
use crate::kernel::total;
use crate::loss::outputs::Writes;
use crate::loss::reduced::Reduced;
use crate::math::{Buffer, Total};
use crate::operand::{Real, Reduction, Source};
use crate::rows::{self, Batch, RowFormula, Work};

impl<T: Real> Plan<'_, T> {
    /// Runs a loss that is nothing but a row formula.
    #[inline(always)]
    pub(crate) fn run_rows(
        &self,
        formula: &impl RowFormula<T>,
        reduction: Reduction<T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> {
        drive(self, &RowTerms(formula), reduction, outputs)
    }
}

struct RowTerms<'a, F>(&'a F);

impl<T: Real, F: RowFormula<T>> Terms<T> for RowTerms<'_, F> {
    fn evaluate(&self, plan: &Plan<'_, T>, logits: &Source<'_, T>, work: &mut Work<'_, '_, T>) -> Total<T> {
        weigh_rows(plan, logits, work, |batch, work| rows::run(self.0, batch, work))
    }
}

/// [`Terms::evaluate`] for at most a block of rows, given what runs the engine on them.
#[inline(always)]
pub(crate) fn weigh_rows<T: Real>(
    plan: &Plan<'_, T>,
    logits: &Source<'_, T>,
    work: &mut Work<'_, '_, T>,
    run: impl FnOnce(&Batch<'_, T>, &mut Work<'_, '_, T>),
) -> Total<T> {
    weigh_classes(plan, logits, work, |batch, work| {
        let (mut batch, nothing) = (*batch, Source::constant(T::ZERO));
        if batch.geometry.classes == 0 {
            // Of the losses that take empty rows, each gives them the loss of a single 0.
            (batch.geometry.classes, batch.logits, batch.targets, work.out) =
                (1, &nothing, Some(&nothing), None);
        }
        run(&batch, work);
    })
}

/// As [`weigh_rows`], for rows that are never empty.
#[inline(always)]
pub(crate) fn weigh_classes<T: Real>(
    plan: &Plan<'_, T>,
    logits: &Source<'_, T>,
    work: &mut Work<'_, '_, T>,
    run: impl FnOnce(&Batch<'_, T>, &mut Work<'_, '_, T>),
) -> Total<T> {
    let mut buffer = Buffer::<T>::new();
    let (losses, out) = (buffer.take(work.rows.len()), work.out.as_deref_mut());
    let batch = Batch { targets: plan.dense(), ids: plan.ids(), ..Batch::new(plan.geometry, logits) };
    run(&batch, &mut Work { rows: work.rows.clone(), results: Some(losses), out, ..*work });
    if let Some(results) = &mut work.results {
        for (offset, (slot, &loss)) in results.iter_mut().zip(&*losses).enumerate() {
            *slot = loss.weighted(work.weights.get(offset));
        }
    }
    total(losses, work.weights)
}

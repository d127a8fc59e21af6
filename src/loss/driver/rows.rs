//! Losses with one term per row of logits.

use super::job::Terms;
use super::plan::Plan;
use super::run::drive;
use crate::error::{InRange, Result};
use crate::kernel::one_by_one::weighed;
use crate::kernel::total;
use crate::loss::outputs::Writes;
use crate::loss::reduced::Reduced;
use crate::math::{Buffer, Total};
use crate::operand::{Real, Reduction, Source};
use crate::rows::{self, Batch, RowFormula, Work};

impl<T: Real> Plan<'_, T> {
    /// Its operands, for the row engine.
    #[inline(always)]
    pub(crate) fn batch<'b>(&'b self, logits: &'b Source<'b, T>) -> Batch<'b, T> {
        Batch { targets: self.dense(), ids: self.ids(), ..Batch::new(self.geometry, logits) }
    }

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
        weigh_rows(self.0, plan.batch(logits), work)
    }
}

/// [`Terms::evaluate`] for a row formula.
#[inline(always)]
pub(crate) fn weigh_rows<T: Real>(
    formula: &impl RowFormula<T>,
    mut batch: Batch<'_, T>,
    work: &mut Work<'_, '_, T>,
) -> Total<T> {
    if batch.geometry.classes == 0 {
        // Of the losses that take empty rows, each gives them the loss of a single 0.
        let zeros = Source::bits::<false>();
        (batch.geometry.classes, batch.logits, batch.targets, work.out) = (1, zeros, Some(zeros), None);
    }
    weigh_classes(formula, &batch, work)
}

/// As [`weigh_rows`], for rows that are never empty.
#[inline(always)]
pub(crate) fn weigh_classes<T: Real>(
    formula: &impl RowFormula<T>,
    batch: &Batch<'_, T>,
    work: &mut Work<'_, '_, T>,
) -> Total<T> {
    if const { cfg!(hosted) } {
        weigh_block(work, |work| rows::run(formula, batch, work))
    } else {
        weigh_one(rows::run_row(formula, batch, work, work.rows.start), work)
    }
}

/// Weighs and sums at most a block of rows, given what stores their losses.
#[inline(always)]
pub(crate) fn weigh_block<T: Real>(
    work: &mut Work<'_, '_, T>,
    run: impl FnOnce(&mut Work<'_, '_, T>),
) -> Total<T> {
    let mut buffer = Buffer::<T>::new();
    let (losses, out) = (buffer.take(work.rows.len()), work.out.as_deref_mut());
    run(&mut Work { rows: work.rows.clone(), results: Some(losses), out, ..*work });
    if let Some(results) = &mut work.results {
        for (offset, (slot, &loss)) in results.iter_mut().zip(&*losses).enumerate() {
            *slot = loss.weighted(work.weights.get(offset));
        }
    }
    total(losses, work.weights)
}

/// As [`weigh_block`], for the single row that a microcontroller's span has.
#[inline(never)]
pub(crate) fn weigh_one<T: Real>(loss: T, work: &mut Work<'_, '_, T>) -> Total<T> {
    debug_assert_eq!(work.rows.len(), 1);
    let weight = work.weights.get(0);
    if let Some(results) = &mut work.results {
        results.set(0, loss.weighted(weight));
    }
    weighed(loss, weight)
}

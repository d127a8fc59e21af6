//! The order of the passes of one call.

use super::job::{Chain, Job, Terms};
use super::plan::Plan;
use crate::error::Result;
use crate::loss::outputs::Writes;
use crate::loss::reduced::Reduced;
use crate::operand::{Real, Reduction, precompiled};

precompiled!(
    /// Runs one call of a loss.
    pub(crate) fn drive(
        plan: &Plan<'_, T>,
        terms: &dyn Terms<T>,
        reduction: Reduction<T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<Reduced<T>> = run
);

#[cfg_attr(hosted, inline(always))]
#[cfg_attr(not(hosted), inline(never))]
fn run<T: Real>(
    plan: &Plan<'_, T>,
    terms: &dyn Terms<T>,
    reduction: Reduction<T>,
    outputs: &mut Writes<'_, '_, T>,
) -> Result<Reduced<T>> {
    // The stages are functions of their own so that no two are on a small stack at once.
    let job = &Job::new(plan, terms);
    let mut reduced = Reduced::empty(plan.call.reduction.copied().unwrap_or(reduction));
    prepare(job, &mut reduced, outputs)?;
    if !plan.call.only_checks {
        write(job, &mut reduced, outputs);
    }
    Ok(reduced)
}

/// Finds every error, and fills in all of `reduced` but its sum.
#[inline(never)]
fn prepare<T: Real>(job: &Job<'_, T>, reduced: &mut Reduced<T>, outputs: &Writes<'_, '_, T>) -> Result<()> {
    reduced.reduction.check()?;
    let Plan { geometry, call, .. } = job.plan;
    outputs.check(geometry.rows, geometry.len(), call.weight_shape.count())?;
    reduced.count = geometry.rows as u64;
    job.survey().map(|(weight, nonzero)| (reduced.weight, reduced.nonzero) = (weight, nonzero as u64))
}

/// Completes `reduced`, and writes every output.
#[inline(always)]
fn write<T: Real>(job: &Job<'_, T>, reduced: &mut Reduced<T>, outputs: &mut Writes<'_, '_, T>) {
    let Writes { losses, grad, weight_grad, upstream } = outputs;
    let (source, chain) = (job.plan.logits, &Chain::new(reduced, *upstream));
    let one_scale = grad.as_ref().and_then(|grad| chain.one_scale(grad.scale));
    // The gradient shares the pass of the losses if it has one scale for the whole call, and does
    // not overwrite logits that the gradient of the weights has yet to read.
    let is_fused = one_scale.is_some() && !(source.is_in_grad() && weight_grad.is_some());
    let (fused, later) = if is_fused { (grad.as_deref_mut(), None) } else { (None, grad.as_deref_mut()) };

    let held = later.as_deref().filter(|_| source.is_in_grad()).map(|grad| grad.contents());
    let logits = held.as_ref().unwrap_or(source);
    reduced.sum = job.evaluate(logits, None, losses.as_deref_mut(), fused, one_scale.unwrap_or(T::ONE));
    if let Some(weight_grad) = weight_grad {
        weight_grad.write(job, logits, reduced, chain);
    }
    if let Some(grad) = later {
        let (chain, scale) = one_scale.map_or((Some(chain), grad.scale), |scale| (None, scale));
        job.evaluate(source, chain, None, Some(grad), scale);
    }
}

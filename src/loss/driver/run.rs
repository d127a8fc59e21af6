//! The order of the passes of one call.

use super::job::{Chain, Job, Terms};
use super::plan::Plan;
use crate::error::Result;
use crate::loss::outputs::Writes;
use crate::loss::reduced::Reduced;
use crate::operand::{Real, Reduction, precompiled};
use crate::rows::Work;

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
    let job = Job::new(plan, terms);
    let mut result = prepare(&job, plan.call.reduction.copied().unwrap_or(reduction), outputs);
    if let (Ok(reduced), false) = (&mut result, plan.call.only_checks) {
        write(&job, reduced, outputs);
    }
    result
}

/// Finds every error, and returns the result but for its sum.
#[inline(never)]
fn prepare<T: Real>(
    job: &Job<'_, T>,
    reduction: Reduction<T>,
    outputs: &mut Writes<'_, '_, T>,
) -> Result<Reduced<T>> {
    reduction.check()?;
    let Plan { geometry, call, .. } = job.plan;
    outputs.check(geometry.rows, geometry.len(), call.weight_shape.count())?;
    let (weight, nonzero) = job.survey()?;
    Ok(Reduced { weight, nonzero: nonzero as u64, count: geometry.rows as u64, ..Reduced::empty(reduction) })
}

/// Completes `reduced`, and writes every output.
#[inline(always)]
fn write<T: Real>(job: &Job<'_, T>, reduced: &mut Reduced<T>, outputs: &mut Writes<'_, '_, T>) {
    let Writes { losses, grad, weight_grad, upstream } = outputs;
    let (&Plan { ref geometry, logits: source, .. }, divisor) = (job.plan, reduced.divisor_total());
    let one_scale =
        grad.as_ref().and_then(|grad| divisor.normal_quotient(grad.scale)).filter(|_| upstream.is_none());
    // The gradient shares the pass of the losses if it has one scale for the whole call, and does
    // not overwrite logits that the gradient of the weights has yet to read.
    let (is_fused, scale) =
        (one_scale.is_some() && !(source.is_in_grad() && weight_grad.is_some()), one_scale.unwrap_or(T::ONE));
    let (fused, later) = if is_fused { (grad.as_deref_mut(), None) } else { (None, grad.as_deref_mut()) };

    let held = later.as_deref().filter(|_| source.is_in_grad()).map(|grad| grad.contents());
    let logits = held.as_ref().unwrap_or(source);
    reduced.sum =
        job.evaluate(logits, None, &mut Work { scale, ..Work::all(geometry, losses.as_deref_mut(), fused) });
    let chain = upstream.map_or(Chain::Divisor(divisor), Chain::Upstream);
    if let Some(weight_grad) = weight_grad {
        weight_grad.write(job, logits, reduced, &chain);
    }
    if let Some(grad) = later {
        let (chain, scale) = if one_scale.is_some() { (None, scale) } else { (Some(&chain), grad.scale) };
        job.evaluate(source, chain, &mut Work { scale, ..Work::all(geometry, None, Some(grad)) });
    }
}

//! The relativistic average loss, in which each side is judged against the other's mean.

use super::minimax::Verdict;
use super::scores::{check_both, run_formula};
use super::{Adversarial, ReducedPair, Scores};
use crate::error::{Assured, Error, ErrorKind, Result};
use crate::kernel::{Formula, Identity};
use crate::loss::{Reduced, Writes};
use crate::operand::{Real, Reduction, Source};
use crate::simd::Lanes;

/// A GAN loss that asks whether real data looks more real than the average generated sample.
///
/// With `H` the sigmoid cross-entropy, the discriminator minimises `H(r - mean(g), 1)` plus
/// `H(g - mean(r), 0)`, and the generator the same with the labels swapped. The two sides may
/// differ in shape.
///
/// Each mean is weighted by its own side's weights, and gradients flow through it. The means are
/// those of one call, so shards do not merge into the loss of the whole batch.
///
/// This is the relativistic average loss of Jolicoeur-Martineau (2018).
///
/// ```
/// use losskit::adversarial::{Adversarial, Relativistic, Scores};
/// let loss = Relativistic::new();
/// let value = |real, generated| loss.generator(Some(Scores::new(real)), Scores::new(generated));
/// // Only differences count.
/// assert_eq!(value(&[1.0, 3.0], &[0.0, 1.0])?, value(&[11.0, 13.0], &[10.0, 11.0])?);
/// assert!(loss.generator(None, Scores::new(&[0.0])).is_err());
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "relativistic_discriminator_loss", alias = "relativistic_generator_loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relativistic<T> {
    reduction: Reduction<T>,
}

adversarial_options!(Relativistic);

impl<T: Real> Relativistic<T> {
    /// Creates the loss with its default reduction, the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { reduction: Reduction::MeanByNonzero }
    }

    #[inline(always)]
    fn run(
        &self,
        real: &mut Scores<'_, T>,
        generated: &mut Scores<'_, T>,
        [on_real, on_generated]: [Verdict<T>; 2],
    ) -> Result<ReducedPair<T>> {
        check_both(real, generated)?;
        self.reduction.check()?;
        // Nothing fails from here on, which spares a small stack the room for errors.
        let (on_real, on_generated) =
            (on_real.relative_to(mean(generated)), on_generated.relative_to(mean(real)));
        // Each side's gradients also get what flows from the other term, through the mean.
        let into_real = real.has_outputs().then(|| -self.total_slope(generated, on_generated));
        let into_generated = generated.has_outputs().then(|| -self.total_slope(real, on_real));
        Ok(ReducedPair::new(
            self.side(real, on_real, into_real),
            self.side(generated, on_generated, into_generated),
        ))
    }

    /// The term over `scores`, whose gradients also get `slope` times those of their mean.
    #[inline(never)]
    fn side(&self, scores: &mut Scores<'_, T>, formula: Verdict<T>, slope: Option<T>) -> Reduced<T> {
        let term = scores.run(formula, self.reduction).ok().assured_or(Reduced::empty(self.reduction));
        if let Some(slope) = slope {
            (scores.outputs.losses, scores.outputs.upstream) = (None, None);
            scores
                .outputs
                .lend()
                .grads()
                .for_each(|grad| (grad.scale, grad.accumulate) = (grad.scale * slope, true));
            value(scores.run(Identity, Reduction::MeanByWeight));
        }
        term
    }

    /// The derivative of a term in a shift of all its scores.
    #[inline(never)]
    fn total_slope(&self, scores: &Scores<'_, T>, formula: Verdict<T>) -> T {
        let (upstream, reduction) = match scores.outputs.upstream {
            Some(upstream) => (Source::native(upstream), Reduction::Sum),
            None => (Source::constant(T::ONE), self.reduction),
        };
        let operands = (&scores.logits, &scores.weights);
        value(run_formula(Slope(formula), operands, upstream, reduction, &mut Writes::none()))
    }
}

impl<T: Real> Adversarial<T> for Relativistic<T> {
    fn discriminator(&self, mut real: Scores<'_, T>, mut generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        self.run(&mut real, &mut generated, [Verdict::real(T::ZERO), Verdict::fake()])
    }

    fn generator(
        &self,
        mut real: Option<Scores<'_, T>>,
        mut generated: Scores<'_, T>,
    ) -> Result<ReducedPair<T>> {
        let Some(real) = &mut real else {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "real scores",
                "are missing, and this loss needs them",
            ));
        };
        self.run(real, &mut generated, [Verdict::fake(), Verdict::real(T::ZERO)])
    }

    fn generator_reads_real(&self) -> bool {
        true
    }
}

#[inline(never)]
fn mean<T: Real>(scores: &Scores<'_, T>) -> T {
    let (operands, zero) = ((&scores.logits, &scores.weights), Source::constant(T::ZERO));
    value(run_formula(Identity, operands, zero, Reduction::MeanByWeight, &mut Writes::none()))
}

/// For a call whose operands have been checked.
#[inline(always)]
fn value<T: Real>(loss: Result<Reduced<T>>) -> T {
    loss.as_ref().ok().map(Reduced::value).assured_or(T::NAN)
}

/// A formula's derivative times the label, as a value to sum. Its own derivative is never used.
#[derive(Clone, Copy)]
struct Slope<T>(Verdict<T>);

impl<T: Real> Formula<T> for Slope<T> {
    #[inline(always)]
    fn evaluate<V: Lanes<T>>(self, x: V, upstream: V, extra: V) -> (V, V) {
        (self.0.evaluate(x, upstream, extra).1.weighted(upstream), x.constant(0.0))
    }
}

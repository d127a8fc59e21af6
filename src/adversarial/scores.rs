//! One side's operands, and how they reach the drivers.

use super::ReducedPair;
use crate::error::{Error, Result};
use crate::kernel::Formula;
use crate::loss::{Call, Loss, Outputs, Reduced, Writes};
use crate::operand::{Given, Grad, Labels, Logits, Real, Reduction, Source, Weights, check_option};

/// What a discriminator made of one batch, real or generated, with its weights and the outputs
/// wanted for it.
///
/// TF-GAN's reduction `NONE` is the sum of the two sides' [`Outputs::losses`]:
///
/// ```
/// use losskit::adversarial::{Adversarial, Scores, Wasserstein};
/// use losskit::{Grad, Outputs, Weights};
/// let (mut real_losses, mut generated_losses, mut grad) = ([0.0; 2], [0.0; 2], [0.0; 2]);
/// let outputs = Outputs::new().losses(&mut real_losses).upstream(&[1.0, 10.0]);
/// let real = Scores::new(&[1.0, 2.0]).weights(Weights::scalar(2.0)).outputs(outputs);
/// let generated = Scores::new(&[3.0, 4.0]).outputs(Outputs::new().losses(&mut generated_losses));
/// Wasserstein::new().discriminator(real.grad(Grad::overwrite(&mut grad)), generated)?;
/// assert_eq!((real_losses, generated_losses, grad), ([-2.0, -4.0], [3.0, 4.0], [-2.0, -20.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[must_use]
pub struct Scores<'a, T> {
    pub(super) logits: Logits<'a, T>,
    pub(super) weights: Weights<'a, T>,
    pub(super) outputs: Outputs<'a, T>,
}

impl<'a, T: Real> Scores<'a, T> {
    /// Scores or logits of any shape, unweighted and with no outputs.
    pub fn new(scores: impl Into<Logits<'a, T>>) -> Self {
        Self { logits: scores.into(), weights: Weights::ONE, outputs: Outputs::new() }
    }

    /// The weights of this side's losses.
    #[doc(alias = "real_weights", alias = "generated_weights")]
    pub const fn weights(mut self, weights: Weights<'a, T>) -> Self {
        self.weights = weights;
        self
    }

    /// Replaces what is to be written for this side.
    pub const fn outputs(mut self, outputs: Outputs<'a, T>) -> Self {
        self.outputs = outputs;
        self
    }

    /// Adds the gradient with respect to these scores to the outputs.
    pub const fn grad(mut self, grad: Grad<'a, T>) -> Self {
        self.outputs.grad = Some(grad);
        self
    }

    /// Runs `loss` on these scores, with their weights and outputs.
    ///
    /// # Errors
    /// If the loss refuses its operands.
    pub fn compute(mut self, loss: &dyn Loss<T>, labels: Labels<'_, T>) -> Result<Reduced<T>> {
        self.run_loss(loss, &labels)
    }

    /// The scores, their weights and their outputs.
    pub fn into_parts(self) -> (Logits<'a, T>, Weights<'a, T>, Outputs<'a, T>) {
        (self.logits, self.weights, self.outputs)
    }

    pub(super) fn has_outputs(&self) -> bool {
        self.outputs.losses.is_some() || self.outputs.grad.is_some() || self.outputs.weight_grad.is_some()
    }

    pub(super) fn run_loss(&mut self, loss: &dyn Loss<T>, labels: &Labels<'_, T>) -> Result<Reduced<T>> {
        loss.run(&Call::new(&self.logits, labels, &self.weights), &mut self.outputs.lend())
    }

    /// Finds every error of `run_loss`, and writes nothing.
    #[inline(never)]
    pub(super) fn rehearse(&self, loss: &dyn Loss<T>, labels: &Labels<'_, T>) -> Result<()> {
        let call = Call { only_checks: true, ..Call::new(&self.logits, labels, &self.weights) };
        let reduced = loss.run(&call, &mut Writes::none())?;
        self.check_outputs(reduced.count() as usize)
    }

    fn check_outputs(&self, losses: usize) -> Result<()> {
        self.outputs.check(losses, self.logits.shape.count(), self.weights.shape.count())
    }

    /// Finds every error that an elementwise term can have in these operands.
    fn check(&self) -> Result<()> {
        let shape = &self.logits.shape;
        self.weights.expand(shape)?;
        self.check_outputs(shape.count())
    }

    /// A generator's loss of one term, over these generated scores.
    #[inline(always)]
    pub(super) fn run_alone(
        &mut self,
        formula: impl Formula<T>,
        reduction: Reduction<T>,
    ) -> Result<ReducedPair<T>> {
        self.run(formula, reduction).map(ReducedPair::generated_only).map_err(of_generated)
    }

    #[inline(never)]
    pub(super) fn run(&mut self, formula: impl Formula<T>, reduction: Reduction<T>) -> Result<Reduced<T>> {
        let (operands, zero) = ((&self.logits, &self.weights), Source::constant(T::ZERO));
        run_formula(formula, operands, zero, reduction, &mut self.outputs.lend())
    }
}

impl<T: Real> core::fmt::Debug for Scores<'_, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let Self { logits, weights, outputs } = self;
        f.debug_tuple("Scores").field(logits).field(weights).field(outputs).finish()
    }
}

#[inline(always)]
pub(super) fn run_formula<T: Real>(
    formula: impl Formula<T>,
    (logits, weights): (&Logits<'_, T>, &Weights<'_, T>),
    labels: Source<'_, T>,
    reduction: Reduction<T>,
    outputs: &mut Writes<'_, '_, T>,
) -> Result<Reduced<T>> {
    Call { labels: &Given::Dense(labels), label_shape: &logits.shape, ..Call::unlabelled(logits, weights) }
        .run_elementwise(formula, reduction, outputs)
}

/// Checks the operands of two elementwise terms, so that neither can fail after the other wrote.
#[inline(never)]
pub(super) fn check_both<T: Real>(real: &Scores<'_, T>, generated: &Scores<'_, T>) -> Result<()> {
    real.check().map_err(of_real)?;
    generated.check().map_err(of_generated)
}

/// Says which side an error about one side's operand is about.
#[inline(always)]
pub(super) fn of_real(error: Error) -> Error {
    renamed(
        error,
        &["real scores", "real weights", "real grad", "real weight_grad", "real losses", "real upstream"],
    )
}

#[inline(always)]
pub(super) fn of_generated(error: Error) -> Error {
    renamed(
        error,
        &[
            "generated scores",
            "generated weights",
            "generated grad",
            "generated weight_grad",
            "generated losses",
            "generated upstream",
        ],
    )
}

#[inline(always)]
fn renamed(error: Error, names: &[&'static str; 6]) -> Error {
    #[cold]
    #[inline(never)]
    fn name(operand: &'static str, names: &[&'static str; 6]) -> &'static str {
        const OPERANDS: [&str; 6] = ["logits", "weights", "grad", "weight_grad", "losses", "upstream"];
        OPERANDS.iter().zip(names).find(|&(&plain, _)| plain == operand).map_or(operand, |(_, name)| name)
    }
    error.named(name(error.operand(), names))
}

/// One formula on the real scores and another on the generated ones.
#[inline(always)]
pub(super) fn run_both<T: Real, F: Formula<T>>(
    real: &mut Scores<'_, T>,
    generated: &mut Scores<'_, T>,
    [on_real, on_generated]: [F; 2],
    reduction: Reduction<T>,
) -> Result<ReducedPair<T>> {
    check_both(real, generated)?;
    match real.run(on_real, reduction) {
        // Borrowed where it lies: `?` would keep a second copy on the stack.
        Ok(ref real) => {
            generated.run(on_generated, reduction).map(|generated| ReducedPair::new(*real, generated))
        }
        Err(error) => Err(error),
    }
}

pub(super) fn check_same_shape<T: Real>(real: &Scores<'_, T>, generated: &Scores<'_, T>) -> Result<()> {
    let (expected, found) = (real.logits.shape(), generated.logits.shape());
    if found == expected {
        return Ok(());
    }
    Err(Error::shape("generated scores", found, "that of the real scores,", Some(expected)))
}

pub(super) fn check_finite<T: Real>(name: &'static str, value: T) -> Result<()> {
    check_option(name, value, value.is_finite(), "a finite number")
}

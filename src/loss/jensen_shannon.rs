//! The Jensen-Shannon divergence between two softmaxes.

use super::divergence::{Centred, Comparison};
use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::operand::{LAST_AXIS, Real, Reduction};

/// A distillation loss that is symmetric, and never exceeds `log 2`.
///
/// `l = (KL(p ‖ m) + KL(q ‖ m)) / 2` in nats, with `m = (p + q) / 2`. The student's `q`, the teacher's `p`
/// and the shapes are as in [`KlDivergence`](super::KlDivergence). This is the Jensen-Shannon divergence of
/// Lin (1991).
///
/// ```
/// use losskit::{Labels, Loss, View, Weights, loss::JensenShannon};
/// let (student, teacher) = (View::matrix(&[[0.0, f32::NEG_INFINITY]]), View::matrix(&[[0.0, 1.0]]));
/// let loss = JensenShannon::new().teacher_probabilities(true);
/// let mean = loss.forward(student, Labels::dense(teacher), Weights::ONE)?;
/// assert!((mean.value() - std::f32::consts::LN_2).abs() < 1e-6);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "JSD")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JensenShannon<T> {
    comparison: Comparison<T>,
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(JensenShannon);
axis_option!(JensenShannon);

impl<T: Real> JensenShannon<T> {
    /// Creates the loss with its defaults: `τ = 1`, and the mean over the rows of nonzero weight.
    pub const fn new() -> Self {
        Self { comparison: Comparison::PLAIN, axis: LAST_AXIS, reduction: Reduction::MeanByNonzero }
    }

    /// Sets the temperature `τ`, which divides both sets of logits. It is positive, finite and not subnormal.
    #[must_use]
    pub const fn temperature(mut self, temperature: T) -> Self {
        self.comparison.temperature = temperature;
        self
    }

    /// Takes the labels as the teacher's probabilities `p`, to which the temperature does not apply. A label
    /// outside [0, 1] is then an error, and each row is scaled to sum to 1.
    #[must_use]
    pub const fn teacher_probabilities(mut self, are_given: bool) -> Self {
        self.comparison.has_probabilities = are_given;
        self
    }
}

impl<T: Real> Compute<T> for JensenShannon<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        let formula = &Centred { temperature: self.comparison.temperature, is_symmetric: true };
        self.comparison.run(call, self.axis, &mut |plan| plan.run_rows(formula, self.reduction, outputs))
    }
}

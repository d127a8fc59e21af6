//! The Kullback-Leibler divergence between two softmaxes.

use super::divergence::{Centred, Comparison, Forward};
use super::{Call, Compute, Reduced, Writes};
use crate::error::Result;
use crate::operand::{LAST_AXIS, Real, Reduction};

/// The distillation loss, which teaches a student model the distribution of a teacher.
///
/// `l = Σⱼ pⱼ·log(pⱼ / qⱼ)` over the classes of one [axis](Self::axis), with `q = softmax(x / τ)` from the
/// student's logits and `p = softmax(y / τ)` from the teacher's. The teacher's logits are the
/// [dense](crate::Labels::dense) labels, in the shape of the student's, and there is one loss for each row.
/// For a teacher that gives probabilities, as PyTorch's does by default, set
/// [`teacher_probabilities`](Self::teacher_probabilities).
///
/// There is no factor of `τ²`; for one, use it as a [scalar weight](crate::Weights::scalar). A
/// class that the teacher masks with `-inf` needs no mass from the student.
///
/// Distillation with a temperature is from Hinton et al. (2015). PyTorch's counterpart is `KLDivLoss`.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::KlDivergence};
/// let (student, teacher) = (View::matrix(&[[3.0, 3.0]]), View::matrix(&[[0.0, f32::NEG_INFINITY]]));
/// let (loss, mut grad) = (KlDivergence::new().temperature(2.0), [0.0; 2]);
/// let mean = loss.forward_backward(student, Labels::dense(teacher), Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert!((mean.value() - std::f32::consts::LN_2).abs() < 1e-6);
/// assert!((grad[0] + 0.25).abs() < 1e-6 && grad[1] == 0.25);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "kl_div", alias = "KLDivLoss", alias = "KLDivergence", alias = "distillation")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KlDivergence<T> {
    comparison: Comparison<T>,
    reverse: bool,
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(KlDivergence);
axis_option!(KlDivergence);

impl<T: Real> KlDivergence<T> {
    /// Creates the loss with its defaults: `τ = 1`, and the mean over the rows of nonzero weight. PyTorch's
    /// `batchmean` is [`Reduction::DivideBy`] the size of the first axis, which is the number of rows only in
    /// a matrix.
    pub const fn new() -> Self {
        Self {
            comparison: Comparison::PLAIN,
            reverse: false,
            axis: LAST_AXIS,
            reduction: Reduction::MeanByNonzero,
        }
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

    /// Swaps the two in the formula, `l = Σⱼ qⱼ·log(qⱼ / pⱼ)`, which makes the student seek the teacher's modes.
    /// The gradient is still the student's. A class that only the teacher masks then costs infinity.
    #[must_use]
    pub const fn reverse(self, reverse: bool) -> Self {
        Self { reverse, ..self }
    }
}

impl<T: Real> Compute<T> for KlDivergence<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        let temperature = self.comparison.temperature;
        self.comparison.run(call, self.axis, &mut |plan| match self.reverse {
            false => plan.run_rows(&Forward { temperature }, self.reduction, outputs),
            true => plan.run_rows(&Centred { temperature, is_symmetric: false }, self.reduction, outputs),
        })
    }
}

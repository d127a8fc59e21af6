//! The categorical distribution.

use crate::error::Result;
use crate::loss::{Call, Compute, SoftmaxCrossEntropy, Writes};
use crate::operand::{Grad, LAST_AXIS, Labels, Logits, Real, Source};

/// The distribution of a choice among classes, for scoring a sampled action or code.
///
/// There is one distribution per row, over the classes of one [axis](Self::axis):
/// `log p(k) = log softmax(logits)ₖ`.
///
/// It follows TensorFlow Probability's `Categorical`.
///
/// ```
/// use losskit::{Grad, Labels, View, density::Categorical};
/// let (coin, heads) = (Categorical::new(View::matrix(&[[3.0, 3.0]])), Labels::classes(&[0]));
/// let (mut log_prob, mut grad) = ([0.0], [0.0; 2]);
/// coin.log_prob(heads, &mut log_prob)?;
/// assert!((log_prob[0] - 0.5_f32.ln()).abs() < 1e-6);
/// coin.logits_grad(heads, &[1.0], Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.5, -0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Categorical<'a, T> {
    pub(crate) logits: Logits<'a, T>,
    pub(crate) axis: isize,
}

impl<'a, T: Real> Categorical<'a, T> {
    /// Creates the distributions from unnormalized log-probabilities.
    pub fn new(logits: impl Into<Logits<'a, T>>) -> Self {
        Self { logits: logits.into(), axis: LAST_AXIS }
    }

    /// The axis that holds the classes. A negative one counts from the end, and the default is the last.
    #[must_use]
    pub const fn axis(self, axis: isize) -> Self {
        Self { axis, ..self }
    }

    /// The log-probability of each row's value, a class id or a one-hot row.
    ///
    /// # Errors
    /// If a shape or length is wrong, or an id is out of range.
    pub fn log_prob(&self, values: Labels<'_, T>, out: &mut [T]) -> Result<()> {
        self.compute(&values, &mut Writes { losses: Some(out), ..Writes::none() })
    }

    /// The gradient with respect to the logits: `upstream · (one_hot - softmax(logits))`.
    ///
    /// # Errors
    /// If a shape or length is wrong, or an id is out of range.
    pub fn logits_grad(&self, values: Labels<'_, T>, upstream: &[T], mut grad: Grad<'_, T>) -> Result<()> {
        self.compute(&values, &mut Writes { upstream: Some(upstream), ..Writes::only(Some(&mut grad)) })
    }

    #[inline(always)]
    fn compute(&self, labels: &Labels<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<()> {
        let weight = &Source::constant(-T::ONE);
        let call = &Call::uniform(&self.logits, weight).labelled(labels);
        SoftmaxCrossEntropy::new().axis(self.axis).run(call, outputs).map(drop)
    }
}

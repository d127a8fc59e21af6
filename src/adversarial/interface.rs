//! The trait that every adversarial loss is used through, and its result.

use super::Scores;
use super::scores::{of_generated, of_real};
use crate::error::Result;
use crate::loss::{Loss, Reduced};
use crate::operand::{Labels, Real};

/// A pair of losses over a discriminator's scores. The built-in ones check both sides first, and on
/// an error write to neither.
///
/// Implement it for a loss of your own. Any [`Loss`] can serve as a term, and brings its weights,
/// reductions and gradients along:
///
/// ```
/// use losskit::adversarial::{Adversarial, ReducedPair, Scores};
/// use losskit::{Labels, Result, loss::SigmoidCrossEntropy};
///
/// /// Smooths the labels of both sides.
/// struct TwoSided;
///
/// impl Adversarial<f32> for TwoSided {
///     fn discriminator(&self, real: Scores<f32>, generated: Scores<f32>) -> Result<ReducedPair<f32>> {
///         let loss = SigmoidCrossEntropy::new();
///         ReducedPair::compute((real, &loss, Labels::constant(0.9)), (generated, &loss, Labels::constant(0.1)))
///     }
///
///     fn generator(&self, _: Option<Scores<f32>>, generated: Scores<f32>) -> Result<ReducedPair<f32>> {
///         let term = generated.compute(&SigmoidCrossEntropy::new(), Labels::constant(0.9))?;
///         Ok(ReducedPair::generated_only(term))
///     }
/// }
///
/// let loss = TwoSided.discriminator(Scores::new(&[0.0]), Scores::new(&[0.0]))?;
/// assert!((loss.value() - 4.0_f32.ln()).abs() < 1e-6);
/// # Ok::<(), losskit::Error>(())
/// ```
pub trait Adversarial<T: Real> {
    /// The discriminator's loss, and whatever outputs the scores ask for.
    ///
    /// # Errors
    /// If a shape, length or option is wrong.
    fn discriminator(&self, real: Scores<'_, T>, generated: Scores<'_, T>) -> Result<ReducedPair<T>>;

    /// The generator's loss. Unless [`generator_reads_real`](Self::generator_reads_real), `real`
    /// is ignored, and so are its outputs.
    ///
    /// # Errors
    /// If a shape, length or option is wrong, or `real` is needed and missing.
    fn generator(&self, real: Option<Scores<'_, T>>, generated: Scores<'_, T>) -> Result<ReducedPair<T>>;

    /// Whether the generator's loss depends on the real scores. If not, training saves a pass.
    fn generator_reads_real(&self) -> bool {
        false
    }
}

#[cfg(feature = "std")]
impl<T: Real, A: Adversarial<T> + ?Sized> Adversarial<T> for std::boxed::Box<A> {
    fn discriminator(&self, real: Scores<'_, T>, generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        A::discriminator(self, real, generated)
    }

    fn generator(&self, real: Option<Scores<'_, T>>, generated: Scores<'_, T>) -> Result<ReducedPair<T>> {
        A::generator(self, real, generated)
    }

    fn generator_reads_real(&self) -> bool {
        A::generator_reads_real(self)
    }
}

/// An adversarial loss: a term over the real scores plus a term over the generated ones. They stay
/// apart because each has its own divisor.
///
/// ```
/// use losskit::adversarial::{Adversarial, Scores, Wasserstein};
/// let loss = Wasserstein::new();
/// let first = loss.discriminator(Scores::new(&[1.0, 2.0]), Scores::new(&[0.0, 1.0]))?;
/// let whole = first.merge(loss.discriminator(Scores::new(&[6.0]), Scores::new(&[2.0]))?)?;
/// assert_eq!((whole.real().value(), whole.generated().value(), whole.value()), (-3.0, 1.0, -2.0));
/// assert_eq!(whole.to_string(), "-2");
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReducedPair<T> {
    real: Reduced<T>,
    generated: Reduced<T>,
}

/// Shows the [`value`](ReducedPair::value).
impl<T: Real + core::fmt::Display> core::fmt::Display for ReducedPair<T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        core::fmt::Display::fmt(&self.value(), f)
    }
}

impl<T: Real> ReducedPair<T> {
    /// The sum of two terms.
    pub const fn new(real: Reduced<T>, generated: Reduced<T>) -> Self {
        Self { real, generated }
    }

    /// A loss whose real term is empty.
    pub const fn generated_only(generated: Reduced<T>) -> Self {
        Self { real: Reduced::empty(generated.reduction), generated }
    }

    /// Runs a loss against labels on each side, and writes to neither unless both are accepted.
    /// That costs one more forward pass over the generated side if the real one has outputs.
    ///
    /// # Errors
    /// If either loss refuses its operands.
    pub fn compute(
        mut real: (Scores<'_, T>, &dyn Loss<T>, Labels<'_, T>),
        mut generated: (Scores<'_, T>, &dyn Loss<T>, Labels<'_, T>),
    ) -> Result<Self> {
        Self::of_losses((&mut real.0, real.1, &real.2), (&mut generated.0, generated.1, &generated.2))
    }

    /// [`compute`](Self::compute) without a copy of the operands on the stack.
    #[inline(always)]
    pub(super) fn of_losses(
        (real, real_loss, real_labels): (&mut Scores<'_, T>, &dyn Loss<T>, &Labels<'_, T>),
        (generated, loss, labels): (&mut Scores<'_, T>, &dyn Loss<T>, &Labels<'_, T>),
    ) -> Result<Self> {
        if real.has_outputs() {
            generated.rehearse(loss, labels).map_err(of_generated)?;
        }
        Ok(Self {
            real: real.run_loss(real_loss, real_labels).map_err(of_real)?,
            generated: generated.run_loss(loss, labels).map_err(of_generated)?,
        })
    }

    /// The loss.
    pub fn value(&self) -> T {
        self.real.value() + self.generated.value()
    }

    /// The term over the real scores, with its sign.
    pub const fn real(&self) -> Reduced<T> {
        self.real
    }

    /// The term over the generated scores, with its sign.
    pub const fn generated(&self) -> Reduced<T> {
        self.generated
    }

    /// The loss of both batches together.
    ///
    /// # Errors
    /// If their reductions differ.
    pub fn merge(self, other: Self) -> Result<Self> {
        Ok(Self { real: self.real.merge(other.real)?, generated: self.generated.merge(other.generated)? })
    }
}

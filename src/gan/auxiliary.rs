//! Losses on a discriminator's further outputs: the mechanism of ACGAN and InfoGAN.

use super::Result;
use super::batch::LIMIT;
use super::term_sum::within;
use crate::error::{Error, ErrorKind};
use crate::loss::{Loss, Outputs, SoftmaxCrossEntropy};
use crate::operand::{Grad, Labels, Real, View, Weights, check_factors};
use crate::penalty::GaussianNll;
use core::fmt;
use std::boxed::Box;
use std::string::String;

/// A loss between one port of the discriminator and one input of the generator, which serves as its
/// dense labels. It has three weights, all 0 at first: for the discriminator on real data, for the
/// discriminator on generated data, and for the generator.
///
/// [`Gan::acgan`](super::Gan::acgan) and [`Gan::infogan`](super::Gan::infogan) make the usual ones.
///
/// ```
/// use losskit::{gan::Auxiliary, loss::SoftmaxCrossEntropy};
/// // A classifier that learns from real data alone: port 1 predicts input 2.
/// let term = Auxiliary::new("class", 2, 1, SoftmaxCrossEntropy::new().label_smoothing(0.1));
/// let term = term.discriminator_real(1.0).generator(0.5);
/// ```
pub struct Auxiliary<T> {
    pub(super) name: String,
    pub(super) input: usize,
    pub(super) port: usize,
    loss: Box<dyn Loss<T> + Send + Sync>,
    pub(super) real_weight: T,
    pub(super) generated_weight: T,
    pub(super) generator_weight: T,
}

impl<T: Real> Auxiliary<T> {
    /// Compares the discriminator's `port`, below 32, with the batch's `input`. It is reported as
    /// `generator/{name}`, `discriminator/{name}/real` and `discriminator/{name}/generated`.
    pub fn new(name: &str, input: usize, port: usize, loss: impl Loss<T> + Send + Sync + 'static) -> Self {
        Self {
            name: name.into(),
            input,
            port,
            loss: Box::new(loss),
            real_weight: T::ZERO,
            generated_weight: T::ZERO,
            generator_weight: T::ZERO,
        }
    }

    /// The weight in the discriminator's loss on real data, which the input must then describe.
    #[must_use]
    pub fn discriminator_real(self, weight: T) -> Self {
        Self { real_weight: weight, ..self }
    }

    /// The weight in the discriminator's loss on generated data.
    #[must_use]
    pub fn discriminator_generated(self, weight: T) -> Self {
        Self { generated_weight: weight, ..self }
    }

    /// The weight in the generator's loss.
    #[must_use]
    pub fn generator(self, weight: T) -> Self {
        Self { generator_weight: weight, ..self }
    }

    fn weights(&self) -> [T; 3] {
        [self.real_weight, self.generated_weight, self.generator_weight]
    }

    pub(super) fn is_used(&self) -> bool {
        self.weights() != [T::ZERO; 3]
    }

    pub(super) fn check(&self, inputs: usize) -> Result<()> {
        let refuse = |name, found, needs| {
            Err(within(&self.name, Error::integer(ErrorKind::InvalidOption, name, found, needs)))
        };
        for weight in self.weights() {
            check_factors("weight", &[weight]).map_err(|error| within(&self.name, error))?;
        }
        if self.is_used() && self.input >= inputs {
            return refuse("input", self.input, "the index of one of the batch's inputs");
        }
        if self.port >= LIMIT {
            return refuse("port", self.port, "less than 32");
        }
        Ok(())
    }

    /// The loss times `weight`, and the gradient of that.
    pub(super) fn evaluate(
        &self,
        output: View<'_, T>,
        inputs: &[View<'_, T>],
        weight: T,
        grad: Grad<'_, T>,
    ) -> Result<T> {
        let (labels, outputs) = (Labels::dense(inputs[self.input]), Outputs::new().grad(grad.scale(weight)));
        Ok(weight * self.loss.compute(output.into(), labels, Weights::ONE, outputs)?.value())
    }
}

impl<T: Real> fmt::Debug for Auxiliary<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Auxiliary");
        fields.field("name", &self.name).field("input", &self.input).field("port", &self.port);
        fields.field("weights", &self.weights()).finish_non_exhaustive()
    }
}

/// One of the generator's inputs, and the port of the discriminator that predicts it.
///
/// ```
/// use losskit::gan::Code;
/// // After the noise come a one-hot code and a continuous one; after the score, their predictions.
/// let codes = [Code::categorical(1, 1), Code::continuous(2, 2)];
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    input: usize,
    port: usize,
    categorical: bool,
}

impl Code {
    /// A one-hot input, `[batch, classes]`, and a port of as many logits.
    pub const fn categorical(input: usize, port: usize) -> Self {
        Self { input, port, categorical: true }
    }

    /// A real input, and a port of its shape that holds the mean of a Normal of scale 1.
    pub const fn continuous(input: usize, port: usize) -> Self {
        Self { input, port, categorical: false }
    }

    /// The mean negative log-likelihood of the code.
    pub(super) fn term<T: Real>(self, name: &str) -> Auxiliary<T> {
        if self.categorical {
            Auxiliary::new(name, self.input, self.port, SoftmaxCrossEntropy::new())
        } else {
            Auxiliary::new(name, self.input, self.port, GaussianNll::new())
        }
    }
}

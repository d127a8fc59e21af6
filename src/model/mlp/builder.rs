//! The options of an `Mlp`, and its first parameters.

use super::{Activation, Layer, Mlp, Scratch, Stack};
use crate::error::{Error, ErrorKind, Result};
use crate::model::memory::filled;
use crate::model::{Dense, Optimizer, Random};
use crate::operand::{Real, check_factors, check_fraction, check_option};
use std::vec::Vec;

/// The options of an [`Mlp`]. The defaults are those of `tf.compat.v1.estimator.DNNClassifier`.
///
/// ```
/// use losskit::model::{Activation, Mlp, Optimizer};
/// let critic = Mlp::<f32>::builder(2, &[1, 10])
///     .hidden(&[64, 64])
///     .activation(Activation::Tanh)
///     .dropout(0.1)
///     .l2(1e-4)
///     .optimizer(Optimizer::adam(1e-3))
///     .seed(7)
///     .build()?;
/// assert_eq!(critic.parameter("2/kernel").unwrap().shape(), [64, 11]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct MlpBuilder<T> {
    inputs: usize,
    hidden: Vec<usize>,
    ports: Vec<usize>,
    activation: Activation<T>,
    dropout: T,
    l2: T,
    optimizer: Optimizer<T>,
    seed: u64,
}

impl<T: Real> Mlp<T> {
    /// Starts a network with `inputs` values per example, all inputs together, and one port of each
    /// of these widths.
    pub fn builder(inputs: usize, ports: &[usize]) -> MlpBuilder<T> {
        MlpBuilder {
            inputs,
            hidden: Vec::new(),
            ports: ports.to_vec(),
            activation: Activation::Relu,
            dropout: T::ZERO,
            l2: T::ZERO,
            optimizer: Optimizer::adagrad(T::nearest(0.05)),
            seed: 0,
        }
    }
}

impl<T: Real> MlpBuilder<T> {
    /// The width of each hidden layer. With none, the default, the model is linear.
    #[doc(alias = "hidden_units")]
    pub fn hidden(self, widths: &[usize]) -> Self {
        Self { hidden: widths.to_vec(), ..self }
    }

    /// ReLU by default. The last layer has none.
    pub fn activation(self, activation: Activation<T>) -> Self {
        Self { activation, ..self }
    }

    /// In training, zeroes each hidden unit with this probability, in [0, 1), and divides the
    /// others by the probability of staying.
    pub fn dropout(self, probability: T) -> Self {
        Self { dropout: probability, ..self }
    }

    /// Adds `factor · Σ K²` over every kernel, but no bias, as the regularization loss.
    pub fn l2(self, factor: T) -> Self {
        Self { l2: factor, ..self }
    }

    /// Adagrad at 0.05 by default. Its clipping and constraint see all parameters as one slice.
    pub fn optimizer(self, optimizer: Optimizer<T>) -> Self {
        Self { optimizer, ..self }
    }

    /// Decides the first parameters and the dropout masks; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The network, with biases of 0 and kernels uniform in `±√(6 / (inputs + outputs))` (Glorot).
    ///
    /// # Errors
    /// If a width is 0, an option is out of range, or the parameters do not fit in memory.
    pub fn build(self) -> Result<Mlp<T>> {
        let Self { inputs, hidden, ports, activation, dropout, l2, optimizer, seed } = self;
        let outputs = ports.iter().fold(0_usize, |sum, &width| sum.saturating_add(width));
        for (name, widths) in [("inputs", &[inputs][..]), ("hidden", &hidden), ("ports", &ports)] {
            if widths.contains(&0) {
                return Err(Error::integer(ErrorKind::InvalidOption, name, 0, "a width of 1 or more"));
            }
        }
        if ports.is_empty() {
            return Err(Error::new(ErrorKind::InvalidOption, "ports", "is empty, expected at least one"));
        }
        check_fraction("activation", activation.leak().unwrap_or(T::ZERO))?;
        check_option("dropout", dropout, dropout >= T::ZERO && dropout < T::ONE, "a value in [0, 1)")?;
        check_factors("l2", &[l2])?;
        optimizer.rule()?;

        let (mut layers, mut count, mut width) = (Vec::new(), 0_usize, inputs);
        for next in hidden.into_iter().chain([outputs]) {
            let dense = Dense::new(width, next);
            layers.push(Layer { dense, start: count });
            (count, width) = (count.saturating_add(dense.parameter_count()), next);
        }
        let (mut parameters, gradient) = (zeros(count)?, zeros(count)?);
        let moments = zeros(optimizer.state_len(count))?;

        let mut random = Random::new(seed);
        for layer in &layers {
            let fans = T::from_count((layer.dense.inputs() + layer.dense.outputs()) as u64);
            let limit = (T::from(6.0) / fans).sqrt();
            parameters[layer.kernel()].fill_with(|| (T::from(2.0) * random.uniform() - T::ONE) * limit);
        }
        Ok(Mlp {
            scratch: Scratch::new(layers.len()),
            stack: Stack { layers, ports, activation, dropout, parameters },
            l2,
            gradient,
            optimizer,
            moments,
            random,
            passes: Vec::new(),
        })
    }
}

fn zeros<T: Real>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    filled("parameter count", &mut values, len, T::ZERO)?;
    Ok(values)
}

//! What training asks of a network.

use super::State;
use crate::error::{Error, ErrorKind};
use crate::operand::{Grad, Real, View};
use std::boxed::Box;

/// An error of training: this crate's or a framework's. Downcast it to tell them apart.
///
/// ```
/// let error: losskit::model::BoxError = losskit::View::new(&[0.0], &[2]).unwrap_err().into();
/// assert!(error.is::<losskit::Error>());
/// ```
///
/// `?` turns other errors into this one, so it is the simplest error type for `main`. But Rust's `?` does not
/// turn it into a `Box<dyn Error>`. That takes a cast:
///
/// ```
/// use losskit::model::State;
/// use std::error::Error;
///
/// fn step(state: &State) -> Result<u64, Box<dyn Error>> {
///     let step = state.integer("step").map_err(|error| error as Box<dyn Error>)?;
///     Ok(step + 1)
/// }
/// assert_eq!(step(&State::new()).unwrap_err().to_string(), "step: is missing");
/// ```
pub type BoxError = Box<dyn core::error::Error + Send + Sync>;

/// A differentiable function that owns its parameters, their gradient and their optimizer.
/// Implement it to train a network of any framework, and test that with
/// a [`GradientCheck`](super::GradientCheck).
///
/// A *slot* holds one saved forward pass, because a network can run several times in a step before
/// any backward pass. Slots are small numbers from 0, and stay valid until reused, or until the
/// parameters change. A *port* is one output: 0 is the sample, score or logits, and the rest are
/// auxiliary.
///
/// ```
/// use losskit::View;
/// use losskit::model::{Backward, BoxError, Network};
///
/// /// `y = x + shift`, trained by gradient descent.
/// #[derive(Default)]
/// struct Shift { shift: f32, gradient: f32, outputs: [Vec<f32>; 4] }
///
/// impl Network<f32> for Shift {
///     fn forward(&mut self, slot: usize, inputs: &[View<f32>], _: bool) -> Result<(), BoxError> {
///         self.outputs[slot] = inputs[0].as_slice().iter().map(|x| x + self.shift).collect();
///         Ok(())
///     }
///     fn output(&self, slot: usize, _: usize) -> Result<View<'_, f32>, BoxError> {
///         Ok(View::vector(&self.outputs[slot]))
///     }
///     fn backward(&mut self, _: usize, mut request: Backward<f32>) -> Result<(), BoxError> {
///         let upstream = request.output(0).ok_or("no gradient for port 0")?;
///         if request.wants_parameters() {
///             self.gradient += upstream.iter().sum::<f32>();
///         }
///         Ok(request.write_input(upstream)?)
///     }
///     fn zero_gradient(&mut self) { self.gradient = 0.0 }
///     fn gradient_is_finite(&self) -> bool { self.gradient.is_finite() }
///     fn update(&mut self) -> Result<(), BoxError> {
///         self.shift -= 0.5 * self.gradient;
///         Ok(())
///     }
/// }
///
/// let mut network = Shift::default();
/// network.forward(0, &[View::vector(&[1.0, 2.0])], true)?;
/// network.backward(0, Backward::new(&[Some(&[1.0, 1.0])]))?;
/// network.update()?;
/// assert_eq!(network.shift, -1.0);
/// # Ok::<(), BoxError>(())
/// ```
pub trait Network<T: Real> {
    /// Runs the network and saves the pass in `slot`. Input 0 is the data and the others are
    /// conditioning; all have the batch as their first axis. `training` switches dropout on.
    ///
    /// # Errors
    /// If the inputs do not fit the network, or the pass does not fit in memory.
    fn forward(&mut self, slot: usize, inputs: &[View<'_, T>], training: bool) -> Result<(), BoxError>;

    /// One output of the pass in `slot`.
    ///
    /// # Errors
    /// If the slot holds no pass, or there is no such port.
    fn output(&self, slot: usize, port: usize) -> Result<View<'_, T>, BoxError>;

    /// Takes gradients of the outputs back through the pass in `slot`, which stays valid.
    ///
    /// # Errors
    /// If the slot holds no pass, or a length is wrong.
    fn backward(&mut self, slot: usize, request: Backward<'_, T>) -> Result<(), BoxError>;

    /// The mixed derivative that a gradient penalty needs. With `g = ∂(Σ port 0)/∂(input 0)`, adds
    /// `∂⟨direction, g⟩/∂θ` to the parameter gradient, holding `direction` constant.
    ///
    /// # Errors
    /// Unless implemented, always: finite differences are too inexact to stand in for it.
    fn backward_input_gradient(&mut self, slot: usize, direction: &[T]) -> Result<(), BoxError> {
        let _ = (slot, direction);
        unsupported("does not implement backward_input_gradient, which a gradient penalty needs")
    }

    /// Returns the regularization loss and adds its gradient to the parameter gradient. `None` if
    /// the network has none.
    ///
    /// # Errors
    /// If the framework fails.
    fn regularize(&mut self) -> Result<Option<T>, BoxError> {
        Ok(None)
    }

    /// Clears the parameter gradient, which every other method only adds to.
    fn zero_gradient(&mut self);

    /// Whether the parameter gradient is free of NaN and infinities. Training asks every network of
    /// a step before it updates any.
    fn gradient_is_finite(&self) -> bool;

    /// Refuses what [`update`](Self::update) would, and changes nothing. Where several networks are
    /// updated together, training asks them all first.
    ///
    /// # Errors
    /// As `update`. Unless implemented, never.
    fn check_update(&self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Takes one optimizer step along the parameter gradient.
    ///
    /// # Errors
    /// If an option of the optimizer is wrong.
    fn update(&mut self) -> Result<(), BoxError>;

    /// Records all that later steps depend on, under names that start with `prefix`: parameters,
    /// optimizer state and random state. It should refuse a state that training cannot go on from,
    /// which would otherwise replace the last good checkpoint.
    ///
    /// # Errors
    /// Unless implemented, always.
    fn save(&self, prefix: &str, state: &mut State) -> Result<(), BoxError> {
        let _ = (prefix, state);
        unsupported("does not implement save, which a checkpoint needs")
    }

    /// The reverse of [`save`](Self::save). It may fail half way: a checkpoint's reader then
    /// restores what it saved beforehand.
    ///
    /// # Errors
    /// If an entry is missing or has another shape. Unless implemented, always.
    fn restore(&mut self, prefix: &str, state: &State) -> Result<(), BoxError> {
        let _ = (prefix, state);
        unsupported("does not implement restore, which a checkpoint needs")
    }
}

macro_rules! behind_pointer {
    ($($pointer:ty),*) => {$(
        impl<T: Real, N: Network<T> + ?Sized> Network<T> for $pointer {
            fn forward(&mut self, slot: usize, inputs: &[View<'_, T>], training: bool) -> Result<(), BoxError> {
                N::forward(self, slot, inputs, training)
            }
            fn output(&self, slot: usize, port: usize) -> Result<View<'_, T>, BoxError> {
                N::output(self, slot, port)
            }
            fn backward(&mut self, slot: usize, request: Backward<'_, T>) -> Result<(), BoxError> {
                N::backward(self, slot, request)
            }
            fn backward_input_gradient(&mut self, slot: usize, direction: &[T]) -> Result<(), BoxError> {
                N::backward_input_gradient(self, slot, direction)
            }
            fn regularize(&mut self) -> Result<Option<T>, BoxError> {
                N::regularize(self)
            }
            fn zero_gradient(&mut self) {
                N::zero_gradient(self);
            }
            fn gradient_is_finite(&self) -> bool {
                N::gradient_is_finite(self)
            }
            fn check_update(&self) -> Result<(), BoxError> {
                N::check_update(self)
            }
            fn update(&mut self) -> Result<(), BoxError> {
                N::update(self)
            }
            fn save(&self, prefix: &str, state: &mut State) -> Result<(), BoxError> {
                N::save(self, prefix, state)
            }
            fn restore(&mut self, prefix: &str, state: &State) -> Result<(), BoxError> {
                N::restore(self, prefix, state)
            }
        }
    )*};
}

behind_pointer!(Box<N>, &mut N);

fn unsupported(problem: &'static str) -> Result<(), BoxError> {
    Err(Error::new(ErrorKind::Unsupported, "network", problem).into())
}

/// What a backward pass starts from, and which gradients it is to produce.
///
/// ```
/// use losskit::{Grad, model::Backward};
/// let (ports, mut input) = ([None, Some(&[1.0, 2.0][..])], [0.0; 2]);
/// let mut request = Backward::new(&ports).input(Grad::overwrite(&mut input)).parameters(false);
/// assert!(request.wants_input() && !request.wants_parameters());
/// assert_eq!((request.ports(), request.output(0)), (2, None));
/// request.write_input(&[3.0, 4.0])?;
/// assert_eq!(input, [3.0, 4.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Debug)]
pub struct Backward<'a, T> {
    outputs: &'a [Option<&'a [T]>],
    pub(crate) input: Option<Grad<'a, T>>,
    parameters: bool,
}

impl<'a, T: Real> Backward<'a, T> {
    /// From the gradient of each port, laid out as its output; `None` or absent means zero. Asks for
    /// the parameter gradient only.
    pub const fn new(outputs: &'a [Option<&'a [T]>]) -> Self {
        Self { outputs, input: None, parameters: true }
    }

    /// Also asks for the gradient of input 0. The scale of `grad` applies to it alone.
    #[must_use]
    pub fn input(self, grad: Grad<'a, T>) -> Self {
        Self { input: Some(grad), ..self }
    }

    /// Whether to add to the parameter gradient.
    #[must_use]
    pub fn parameters(self, wanted: bool) -> Self {
        Self { parameters: wanted, ..self }
    }

    /// How many ports the request lists.
    pub const fn ports(&self) -> usize {
        self.outputs.len()
    }

    /// The gradient of one port, unless it is zero.
    pub fn output(&self, port: usize) -> Option<&'a [T]> {
        self.outputs.get(port).copied().flatten()
    }

    /// Whether the parameter gradient is to be added to. If not, it must stay as it is.
    pub const fn wants_parameters(&self) -> bool {
        self.parameters
    }

    /// Whether the gradient of input 0 is wanted.
    pub const fn wants_input(&self) -> bool {
        self.input.is_some()
    }

    /// Delivers the gradient of input 0; does nothing if it is not wanted.
    ///
    /// # Errors
    /// If the caller's buffer has another length.
    pub fn write_input(&mut self, gradient: &[T]) -> Result<(), Error> {
        if let Some(grad) = &mut self.input {
            grad.reborrow().into_sink("grad", gradient.len())?.put(0, gradient);
        }
        Ok(())
    }
}

//! The built-in network: its interface and its checks.

mod activation;
mod builder;
mod room;
mod saved;
mod stack;

pub use activation::Activation;
pub use builder::MlpBuilder;

use super::clip::check_finite;
use super::memory::filled;
use super::{Backward, BoxError, Network, Optimizer, Random, State};
use crate::error::{Error, ErrorKind};
use crate::loss::Loss;
use crate::math::Values;
use crate::operand::{Grad, Labels, Real, Shape, View, Weights};
use crate::penalty::L1L2;
use core::fmt;
use core::ops::Range;
use stack::{Layer, Pass, Scratch, Stack, row_width};
use std::format;
use std::string::String;
use std::vec::Vec;

const SLOTS: usize = 64;

/// A multilayer perceptron: dense layers, with an activation and dropout between them.
///
/// Each input is flattened to one row per example, and the rows are joined. The last layer's
/// columns are cut into ports, each `[batch, width]`. Layer `l`, from 0, has the parameters
/// `"l/kernel"`, `[inputs, outputs]`, and `"l/bias"`. There are 64 slots. A batch whose pass does
/// not fit in memory is an error, and the slot keeps its last pass.
///
/// ```
/// use losskit::model::{Backward, BoxError, Mlp, Network, Optimizer};
/// use losskit::View;
///
/// let mut mlp = Mlp::builder(2, &[1]).optimizer(Optimizer::sgd(0.5)).build()?;
/// mlp.parameter_mut("0/kernel").unwrap().copy_from_slice(&[1.0, 2.0]);
/// mlp.forward(0, &[View::matrix(&[[3.0, 4.0]])], true)?;
/// assert_eq!(mlp.output(0, 0)?, View::matrix(&[[11.0]]));
///
/// mlp.backward(0, Backward::new(&[Some(&[1.0])]))?;
/// assert_eq!(mlp.gradient("0/kernel").unwrap().as_slice(), [3.0, 4.0]);
/// mlp.update()?;
/// assert_eq!(mlp.parameter("0/kernel").unwrap().as_slice(), [-0.5, 0.0]);
/// assert_eq!(mlp.names().collect::<Vec<_>>(), ["0/kernel", "0/bias"]);
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone)]
#[doc(alias = "DNNClassifier", alias = "DNNRegressor")]
pub struct Mlp<T> {
    stack: Stack<T>,
    l2: T,
    gradient: Vec<T>,
    optimizer: Optimizer<T>,
    moments: Vec<T>,
    random: Random,
    passes: Vec<Pass<T>>,
    scratch: Scratch<T>,
}

impl<T: Real> Mlp<T> {
    /// The names of the parameters, first layer first.
    pub fn names(&self) -> impl Iterator<Item = String> + use<T> {
        self.tensors().map(|(name, ..)| name).collect::<Vec<_>>().into_iter()
    }

    /// The parameter of that name, if there is one.
    pub fn parameter(&self, name: &str) -> Option<View<'_, T>> {
        self.find(name).map(|(range, shape)| View { data: &self.stack.parameters[range], shape })
    }

    /// The parameter of that name, to set. Saved passes can no longer be differentiated.
    pub fn parameter_mut(&mut self, name: &str) -> Option<&mut [T]> {
        let (range, _) = self.find(name)?;
        self.outdate_passes();
        Some(&mut self.stack.parameters[range])
    }

    /// The gradient gathered for the parameter of that name.
    pub fn gradient(&self, name: &str) -> Option<View<'_, T>> {
        self.find(name).map(|(range, shape)| View { data: &self.gradient[range], shape })
    }

    /// That gradient, to change before an update.
    pub fn gradient_mut(&mut self, name: &str) -> Option<&mut [T]> {
        self.find(name).map(|(range, _)| &mut self.gradient[range])
    }

    /// The optimizer's learning rate.
    pub const fn learning_rate(&self) -> T {
        self.optimizer.rate
    }

    /// Changes the learning rate, and keeps the optimizer's state. The next update or save checks it.
    ///
    /// ```
    /// let mut mlp = losskit::model::Mlp::<f32>::builder(2, &[1]).build()?;
    /// mlp.set_learning_rate(mlp.learning_rate() / 2.0);
    /// assert_eq!(mlp.learning_rate(), 0.025);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    pub const fn set_learning_rate(&mut self, rate: T) {
        self.optimizer.rate = rate;
    }

    /// Trains on with another optimizer, from a fresh state. This is how to fine-tune a network from a file.
    ///
    /// ```
    /// use losskit::model::{Mlp, Optimizer};
    /// let mut mlp = Mlp::<f32>::builder(2, &[1]).build()?;
    /// mlp.set_optimizer(Optimizer::adam(0.001))?;
    /// assert_eq!(mlp.learning_rate(), 0.001);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an option is out of range, or the state does not fit in memory. The old optimizer then stays.
    pub fn set_optimizer(&mut self, optimizer: Optimizer<T>) -> Result<(), Error> {
        optimizer.rule()?;
        filled("parameter count", &mut self.moments, optimizer.state_len(self.gradient.len()), T::ZERO)?;
        self.optimizer = optimizer;
        Ok(())
    }

    fn tensors(&self) -> impl Iterator<Item = (String, Range<usize>, Shape)> {
        let layers = self.stack.layers.iter().enumerate();
        layers.flat_map(|(index, layer)| {
            parts(layer).map(|(part, range, shape)| (format!("{index}/{part}"), range, shape))
        })
    }

    fn find(&self, name: &str) -> Option<(Range<usize>, Shape)> {
        let (index, wanted) = name.split_once('/')?;
        let layer = self.stack.layers.get(index.parse::<usize>().ok()?)?;
        parts(layer).into_iter().find_map(|(part, range, shape)| (part == wanted).then_some((range, shape)))
    }

    fn outdate_passes(&mut self) {
        self.passes.iter_mut().for_each(|pass| pass.current = false);
    }

    fn pass(&self, slot: usize) -> Result<&Pass<T>, Error> {
        let pass = self.passes.get(slot).filter(|pass| pass.used);
        pass.ok_or_else(|| {
            Error::integer(ErrorKind::InvalidOption, "slot", slot, "one that holds a forward pass")
        })
    }

    /// The rows and the width of input 0, for a pass that can be differentiated.
    fn differentiable(&self, slot: usize) -> Result<(usize, usize), Error> {
        let pass = self.pass(slot)?;
        if !pass.current {
            let needs = "one whose forward pass ran after the parameters last changed";
            return Err(Error::integer(ErrorKind::InvalidOption, "slot", slot, needs));
        }
        Ok((pass.rows, pass.data_width))
    }

    fn port(&self, port: usize) -> Result<Range<usize>, BoxError> {
        let count = self.stack.ports.len();
        let missing = || format!("port: is {port}, expected one below {count}").into();
        self.stack.columns().nth(port).ok_or_else(missing)
    }
}

fn parts(layer: &Layer) -> [(&'static str, Range<usize>, Shape); 2] {
    let (inputs, outputs) = (layer.dense.inputs(), layer.dense.outputs());
    let matrix = Shape::new(&[inputs, outputs]).expect("the kernel is in memory");
    [("kernel", layer.kernel(), matrix), ("bias", layer.bias(), Shape::vector(outputs))]
}

impl<T: Real> Network<T> for Mlp<T> {
    fn forward(&mut self, slot: usize, inputs: &[View<'_, T>], training: bool) -> Result<(), BoxError> {
        if slot >= SLOTS {
            return Err(Error::integer(ErrorKind::InvalidOption, "slot", slot, "one below 64").into());
        }
        let mut width = 0_usize;
        for input in inputs {
            if input.shape().is_empty() || row_width(input) == 0 {
                let needs = "a batch axis and at least one value per example";
                return Err(Error::shape("inputs", input.shape(), needs, None).into());
            }
            if input.shape()[0] != inputs[0].shape()[0] {
                let (needs, first) = ("the batch size of input 0,", inputs[0].shape());
                return Err(Error::shape("inputs", input.shape(), needs, Some(first)).into());
            }
            width = width.saturating_add(row_width(input));
        }
        Error::check_length("inputs of one example", width, self.stack.inputs())?;

        if self.passes.len() <= slot {
            self.passes.resize_with(slot + 1, Pass::default);
        }
        self.stack.room_for_forward(&mut self.passes[slot], inputs[0].shape()[0])?;
        self.scratch.unit_slot.take_if(|&mut cached| cached == slot);
        let random = training.then_some(&mut self.random);
        self.stack.forward(&mut self.passes[slot], inputs, random);
        Ok(())
    }

    fn output(&self, slot: usize, port: usize) -> Result<View<'_, T>, BoxError> {
        let (pass, columns) = (self.pass(slot)?, self.port(port)?);
        let values = &pass.ports[pass.rows * columns.start..pass.rows * columns.end];
        Ok(View::new(values, &[pass.rows, columns.len()])?)
    }

    fn backward(&mut self, slot: usize, mut request: Backward<'_, T>) -> Result<(), BoxError> {
        let (rows, data_width) = self.differentiable(slot)?;
        let mut unit = request.output(0).is_some();
        for (port, values) in (0..request.ports()).filter_map(|port| Some((port, request.output(port)?))) {
            Error::check_length("gradient of a port", values.len(), rows * self.port(port)?.len())?;
            unit = unit && port == 0 && values.iter().all(|&value| value == T::ONE);
        }
        request.input.as_ref().map_or(Ok(()), |grad| grad.check_plain("grad", rows * data_width))?;
        if !request.wants_input() && !request.wants_parameters() {
            return Ok(());
        }

        self.stack.room_for_backward(&mut self.scratch, rows)?;
        let pass = &self.passes[slot];
        self.stack.propagate(pass, |port| request.output(port).map(Values::each), &mut self.scratch);
        self.scratch.unit_slot = unit.then_some(slot);
        if request.wants_parameters() {
            for ((layer, values), delta) in
                self.stack.layers.iter().zip(&pass.values).zip(&self.scratch.deltas)
            {
                layer.add_gradient(values, delta, &mut self.gradient);
            }
        }
        if let Some(grad) = request.input.take().as_mut().and_then(Grad::sink) {
            self.stack.input_gradient(pass, &self.scratch, grad);
        }
        Ok(())
    }

    fn backward_input_gradient(&mut self, slot: usize, direction: &[T]) -> Result<(), BoxError> {
        let (rows, data_width) = self.differentiable(slot)?;
        Error::check_length("direction", direction.len(), rows * data_width)?;
        self.stack.room_for_mixed(&mut self.scratch, rows)?;
        let pass = &self.passes[slot];
        if self.scratch.unit_slot.replace(slot) != Some(slot) {
            let ones = |port| (port == 0).then_some(Values::all(T::ONE));
            self.stack.propagate(pass, ones, &mut self.scratch);
        }
        self.stack.mixed(pass, direction, &mut self.scratch, &mut self.gradient);
        Ok(())
    }

    fn regularize(&mut self) -> Result<Option<T>, BoxError> {
        if self.l2 == T::ZERO {
            return Ok(None);
        }
        let (decay, mut sum) = (L1L2::new().l2(self.l2), T::ZERO);
        for layer in &self.stack.layers {
            let kernel = &self.stack.parameters[layer.kernel()];
            let grad = Grad::accumulate(&mut self.gradient[layer.kernel()]);
            sum = sum + decay.forward_backward(kernel, Labels::NONE, Weights::ONE, grad)?.value();
        }
        Ok(Some(sum))
    }

    fn zero_gradient(&mut self) {
        self.gradient.fill(T::ZERO);
    }

    fn gradient_is_finite(&self) -> bool {
        check_finite("gradient", &self.gradient).is_ok()
    }

    fn check_update(&self) -> Result<(), BoxError> {
        Ok(self.optimizer.check(&self.gradient)?)
    }

    fn update(&mut self) -> Result<(), BoxError> {
        self.optimizer.update(&mut self.stack.parameters, &self.gradient, &mut self.moments)?;
        self.outdate_passes();
        Ok(())
    }

    fn save(&self, prefix: &str, state: &mut State) -> Result<(), BoxError> {
        self.copy_to(prefix, state)
    }

    fn restore(&mut self, prefix: &str, state: &State) -> Result<(), BoxError> {
        self.copy_from(prefix, state)
    }
}

impl<T: Real> fmt::Debug for Mlp<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layers: Vec<_> = self.stack.layers.iter().map(|layer| layer.dense).collect();
        f.debug_struct("Mlp")
            .field("layers", &layers)
            .field("ports", &self.stack.ports)
            .field("activation", &self.stack.activation)
            .field("optimizer", &self.optimizer)
            .finish_non_exhaustive()
    }
}

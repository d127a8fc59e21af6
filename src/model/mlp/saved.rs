//! An `Mlp`'s entries in a `State`.

use super::{Activation, Mlp};
use crate::error::Error;
use crate::model::clip::check_finite;
use crate::model::{BoxError, Random, State};
use crate::operand::{Real, View};
use core::ops::Range;
use std::format;
use std::vec::Vec;

/// Parameters, and where they go among the network's.
type Placed<'a, T> = (Range<usize>, &'a [T]);

impl<T: Real> Mlp<T> {
    pub(super) fn copy_to(&self, prefix: &str, state: &mut State) -> Result<(), BoxError> {
        self.check_trainable(self.optimizer.rate, &self.moments)
            .and(check_finite("parameters", &self.stack.parameters))
            .map_err(|error| format!("{prefix}{error}"))?;
        for (name, range, shape) in self.tensors() {
            state.put(&format!("{prefix}{name}"), View { data: &self.stack.parameters[range], shape });
        }
        state.put(&format!("{prefix}optimizer/{}", self.optimizer.name()), View::vector(&self.moments));
        state.put(&format!("{prefix}optimizer/learning_rate"), View::vector(&[self.optimizer.rate]));
        state.put_integers(&format!("{prefix}layout"), &self.layout());
        if let Activation::LeakyRelu(slope) = self.stack.activation {
            state.put(&format!("{prefix}leaky_slope"), View::vector(&[slope]));
        }
        state.put_integers(&format!("{prefix}random"), &[self.random.state()]);
        state.check_allocated()
    }

    /// Checks every entry before it takes any, so that a refusal changes nothing.
    pub(super) fn copy_from(&mut self, prefix: &str, state: &State) -> Result<(), BoxError> {
        let entry = |name: &str, shape: &[usize]| state.shaped::<T>(&format!("{prefix}{name}"), shape);
        let parameters = self.saved_parameters(prefix, state)?;
        let moments = entry(&format!("optimizer/{}", self.optimizer.name()), &[self.moments.len()])?;
        let rate = entry("optimizer/learning_rate", &[1])?[0];
        self.check_function(prefix, state)?;
        self.check_trainable(rate, moments).map_err(|error| format!("{prefix}{error}"))?;
        self.random = Random::new(state.integer(&format!("{prefix}random"))?);

        for (range, values) in parameters {
            self.stack.parameters[range].copy_from_slice(values);
        }
        self.moments.copy_from_slice(moments);
        self.optimizer.rate = rate;
        self.outdate_passes();
        Ok(())
    }

    /// The function that was saved, whatever trained it.
    pub(crate) fn from_weights(prefix: &str, state: &State) -> Result<Self, BoxError> {
        let name = format!("{prefix}layout");
        if !state.contains(&name) {
            let known: Vec<_> =
                state.names().filter_map(|name| name.strip_suffix("layout")).take(8).collect();
            return Err(
                format!("has no Mlp under the prefix {prefix:?}; those that it has are {known:?}").into()
            );
        }
        let (activation, ports) = match state.integers(&name)? {
            [0, ports @ ..] => (Activation::Relu, ports),
            [1, ports @ ..] => (Activation::LeakyRelu(saved_slope(prefix, state)?), ports),
            [2, ports @ ..] => (Activation::Tanh, ports),
            _ => return Err(format!("{name}: does not start with a known activation").into()),
        };
        let ports: Vec<_> = ports.iter().map(|&width| usize::try_from(width).unwrap_or(usize::MAX)).collect();

        // Every shape is checked before memory is taken for it.
        let (kernel, mut widths) = (|layer: usize| format!("{prefix}{layer}/kernel"), Vec::new());
        widths.push(state.get::<T>(&kernel(0))?.shape.size(0));
        for layer in (0..).take_while(|&layer| state.contains(&kernel(layer))) {
            widths.push(state.get::<T>(&kernel(layer))?.shape.size(1));
            state.shaped::<T>(&kernel(layer), &widths[layer..])?;
        }
        let outputs = widths.pop().unwrap_or_default();
        if ports.iter().try_fold(0_usize, |sum, &width| sum.checked_add(width)) != Some(outputs) {
            return Err(format!(
                "{name}: its ports do not add up to the {outputs} outputs of the last layer"
            )
            .into());
        }
        let mut mlp = Self::builder(widths[0], &ports).hidden(&widths[1..]).activation(activation).build()?;
        for (range, values) in mlp.saved_parameters(prefix, state)? {
            mlp.stack.parameters[range].copy_from_slice(values);
        }
        Ok(mlp)
    }

    fn saved_parameters<'a>(&self, prefix: &str, state: &'a State) -> Result<Vec<Placed<'a, T>>, BoxError> {
        let checked = self.tensors().map(|(name, range, shape)| {
            let values = state.shaped(&format!("{prefix}{name}"), shape.sizes())?;
            check_finite("values", values).map_err(|error| format!("{prefix}{name}: {error}"))?;
            Ok((range, values))
        });
        checked.collect()
    }

    /// What the shapes of the parameters do not tell apart.
    fn layout(&self) -> Vec<u64> {
        let activation = match self.stack.activation {
            Activation::Relu => 0,
            Activation::LeakyRelu(_) => 1,
            Activation::Tanh => 2,
        };
        [activation].into_iter().chain(self.stack.ports.iter().map(|&width| width as u64)).collect()
    }

    /// Refuses parameters that stood for another function where they were saved.
    fn check_function(&self, prefix: &str, state: &State) -> Result<(), BoxError> {
        if state.integers(&format!("{prefix}layout"))? != self.layout() {
            return Err(format!("{prefix}layout: is that of another activation or other ports").into());
        }
        // Files of version 0.1.0 lack the slope.
        let name = format!("{prefix}leaky_slope");
        if let Activation::LeakyRelu(slope) = self.stack.activation
            && state.contains(&name)
        {
            let saved = state.shaped::<T>(&name, &[1])?[0];
            if saved != slope {
                return Err(format!("{name}: is {saved:?}, expected {slope:?}").into());
            }
        }
        Ok(())
    }

    /// Refuses what the next update would.
    fn check_trainable(&self, rate: T, moments: &[T]) -> Result<(), Error> {
        let rule = self.optimizer.learning_rate(rate).rule()?;
        let moments = rule.split(moments, self.stack.parameters.len());
        moments.check_pairs("optimizer").and(moments.check_corrections("optimizer"))
    }
}

fn saved_slope<T: Real>(prefix: &str, state: &State) -> Result<T, BoxError> {
    let name = format!("{prefix}leaky_slope");
    if !state.contains(&name) {
        let way = "build the Mlp with its slope, restore it and save it again";
        return Err(format!("{name}: is missing, as in files of version 0.1.0; {way}").into());
    }
    Ok(state.shaped(&name, &[1])?[0])
}

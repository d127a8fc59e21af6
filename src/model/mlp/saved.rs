//! An `Mlp`'s entries in a `State`.

use super::{Activation, Mlp};
use crate::error::Error;
use crate::model::clip::check_finite;
use crate::model::{BoxError, Random, State};
use crate::operand::{Real, View};
use std::format;
use std::vec::Vec;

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
        let mut parameters = Vec::new();
        for (name, range, shape) in self.tensors() {
            let values = entry(&name, shape.sizes())?;
            check_finite("values", values).map_err(|error| format!("{prefix}{name}: {error}"))?;
            parameters.push((range, values));
        }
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

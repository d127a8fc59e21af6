//! Compares a network's derivatives with finite differences.

use super::{Backward, BoxError, Network, Random};
use crate::error::{Error, ErrorKind};
use crate::operand::{Grad, Real, View};
use std::vec::Vec;
use std::{format, vec};

type Result<T> = core::result::Result<T, BoxError>;

/// Tests your implementation of [`Network`]: compares each of its derivatives with central differences.
///
/// It checks `backward` for input 0 and the parameters, from random gradients of the ports; then
/// `backward_input_gradient` and `regularize`, if they are implemented. It also checks that they add to the
/// parameter gradient, and only when asked to.
///
/// The tolerance is 1% in `f32` and 0.001% in `f64`, of the derivative plus a sixteenth of the largest one, beside the
/// rounding of the outputs. Each number costs a few passes, without dropout, so keep the network small. Choose random
/// values of about 1: on a kink, such as ReLU's at 0, a difference says nothing.
///
/// ```
/// # #[cfg(feature = "train")] {
/// use losskit::View;
/// use losskit::model::{Activation, GradientCheck, Mlp};
/// let mut mlp = Mlp::<f64>::builder(2, &[1]).hidden(&[2]).activation(Activation::Tanh).build()?;
/// GradientCheck::new(&[View::matrix(&[[0.3, -1.2], [0.8, 0.5]])]).slots(3).run(
///     &mut mlp,
///     &[0.5, -0.7, 0.9, 0.2],
///     |mlp, values| mlp.parameter_mut("0/kernel").unwrap().copy_from_slice(values),
///     |mlp| mlp.gradient("0/kernel").unwrap().as_slice().to_vec(),
/// )?;
/// # }
/// # Ok::<(), losskit::model::BoxError>(())
/// ```
#[doc(alias = "gradcheck")]
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct GradientCheck<'a, T> {
    inputs: &'a [View<'a, T>],
    ports: usize,
    slots: usize,
    input_gradient: bool,
}

impl<'a, T: Real> GradientCheck<'a, T> {
    /// At these inputs, for a network with one port and one slot.
    pub const fn new(inputs: &'a [View<'a, T>]) -> Self {
        Self { inputs, ports: 1, slots: 1, input_gradient: true }
    }

    /// How many ports the network has.
    pub const fn ports(self, ports: usize) -> Self {
        Self { ports, ..self }
    }

    /// How many slots it must keep apart; a GAN needs 3. The others get passes on other data before `backward`.
    pub const fn slots(self, slots: usize) -> Self {
        Self { slots, ..self }
    }

    /// Whether input 0 has a gradient. Token ids have none.
    pub const fn input_gradient(self, input_gradient: bool) -> Self {
        Self { input_gradient, ..self }
    }

    /// The trait does not show parameters, so the caller gives those to check at, a way to set them, and a way to read
    /// their gradient in the same order. They may be all of the network's, or some. Afterwards the network has these
    /// parameters and a gradient of 0.
    ///
    /// # Errors
    /// For the first derivative that is wrong, such as `backward: the gradient of parameter 3 is 0.5, but finite
    /// differences give 1`; if there is no input, port, slot or parameter; or if the network fails.
    pub fn run<N: Network<T> + ?Sized>(
        &self,
        network: &mut N,
        parameters: &[T],
        mut set_parameters: impl FnMut(&mut N, &[T]),
        gradient: impl Fn(&N) -> Vec<T>,
    ) -> Result<()> {
        let counts = [self.inputs.len(), self.ports, self.slots, parameters.len()];
        for (name, count) in ["inputs", "ports", "slots", "parameters"].into_iter().zip(counts) {
            if count == 0 {
                return Err(Error::new(ErrorKind::Length, name, "has none, expected at least one").into());
            }
        }
        let mut probe =
            Probe { check: *self, network, parameters, set: &mut set_parameters, gradient: &gradient };
        let outcome =
            probe.check_backward().and_then(|()| probe.check_mixed()).and_then(|()| probe.check_regularize());
        set_parameters(network, parameters);
        network.zero_gradient();
        outcome
    }
}

/// The terms of a sum, which tell how far it may have been rounded.
type Terms = Vec<f64>;

struct Probe<'a, T, N: ?Sized> {
    check: GradientCheck<'a, T>,
    network: &'a mut N,
    parameters: &'a [T],
    set: &'a mut dyn FnMut(&mut N, &[T]),
    gradient: &'a dyn Fn(&N) -> Vec<T>,
}

impl<T: Real, N: Network<T> + ?Sized> Probe<'_, T, N> {
    fn check_backward(&mut self) -> Result<()> {
        let (parameters, data, mut random) = (self.parameters, self.check.inputs[0].data, Random::new(0));
        let slot = self.fill_slots()?;
        let upstream = (0..self.check.ports)
            .map(|port| Ok(direction(self.network.output(slot, port)?.data.len(), &mut random)));
        let upstream: Vec<Vec<T>> = upstream.collect::<Result<_>>()?;
        let given: Vec<_> = upstream.iter().map(|port| Some(&port[..])).collect();

        let of_parameters =
            self.added_by("backward", |network| network.backward(slot, Backward::new(&given)))?;
        let mut of_input = Vec::new();
        if self.check.input_gradient {
            self.network.zero_gradient();
            of_input = self.input_gradient(slot, &given, false)?;
            if (self.gradient)(self.network).iter().any(|value| !value.is_zero()) {
                return Err("backward: changed the parameter gradient, which was not wanted".into());
            }
            let together = self.input_gradient(slot, &given, true)?;
            if !is_multiple(&together, 1.0, &of_input)
                || !is_multiple(&(self.gradient)(self.network), 1.0, &of_parameters)
            {
                return Err("backward: gives other gradients when both are wanted at once".into());
            }
        }
        let mut value = |parameters: &[T], data: &[T]| {
            (self.set)(self.network, parameters);
            self.forward(0, data)?;
            let ports = upstream
                .iter()
                .enumerate()
                .map(|(port, own)| Ok(products(self.network.output(0, port)?.data, own)));
            Ok(ports.collect::<Result<Vec<_>>>()?.concat())
        };
        compare("backward: the gradient of input element", &of_input, data, |data| value(parameters, data))?;
        compare("backward: the gradient of parameter", &of_parameters, parameters, |moved| value(moved, data))
    }

    fn check_mixed(&mut self) -> Result<()> {
        const METHOD: &str = "backward_input_gradient";
        let (slot, data) = (self.fill_slots()?, self.check.inputs[0].data);
        let ones = vec![T::ONE; self.network.output(slot, 0)?.data.len()];
        let direction = direction(data.len(), &mut Random::new(1));
        let is_default =
            |error: &Error| (error.kind(), error.operand()) == (ErrorKind::Unsupported, "network");
        let found = match self.added_by(METHOD, |network| network.backward_input_gradient(slot, &direction)) {
            Err(error) if error.downcast_ref().is_some_and(is_default) => return Ok(()),
            found => found?,
        };
        compare(&format!("{METHOD}: the gradient of parameter"), &found, self.parameters, |moved| {
            (self.set)(self.network, moved);
            self.forward(0, data)?;
            Ok(products(&self.input_gradient(0, &[Some(&ones)], false)?, &direction))
        })
    }

    fn check_regularize(&mut self) -> Result<()> {
        (self.set)(self.network, self.parameters);
        let found = self.added_by("regularize", |network| network.regularize().map(drop))?;
        compare("regularize: the gradient of parameter", &found, self.parameters, |moved| {
            (self.set)(self.network, moved);
            Ok(self.network.regularize()?.into_iter().map(T::into).collect())
        })
    }

    /// Runs the inputs in the last slot, which it returns, and then other data in the others.
    fn fill_slots(&mut self) -> Result<usize> {
        let (data, last) = (self.check.inputs[0].data, self.check.slots - 1);
        // Token ids are still valid in another order.
        let shift = if self.check.input_gradient { T::from(0.25) } else { T::ZERO };
        let other: Vec<T> = data.iter().rev().map(|&value| value + shift).collect();
        (self.set)(self.network, self.parameters);
        self.forward(last, data)?;
        (0..last).try_for_each(|slot| self.forward(slot, &other)).map(|()| last)
    }

    fn forward(&mut self, slot: usize, data: &[T]) -> Result<()> {
        let mut inputs = self.check.inputs.to_vec();
        inputs[0].data = data;
        self.network.forward(slot, &inputs, false)
    }

    fn input_gradient(
        &mut self,
        slot: usize,
        upstream: &[Option<&[T]>],
        with_parameters: bool,
    ) -> Result<Vec<T>> {
        let mut values = vec![T::ZERO; self.check.inputs[0].data.len()];
        let request = Backward::new(upstream).input(Grad::overwrite(&mut values)).parameters(with_parameters);
        self.network.backward(slot, request).map(|()| values)
    }

    /// What a method adds to the parameter gradient, which a second call must add again.
    fn added_by(&mut self, method: &str, call: impl Fn(&mut N) -> Result<()>) -> Result<Vec<T>> {
        self.network.zero_gradient();
        call(self.network)?;
        let once = (self.gradient)(self.network);
        Error::check_length("gradient", once.len(), self.parameters.len())?;
        call(self.network)?;
        match is_multiple(&(self.gradient)(self.network), 2.0, &once) {
            true => Ok(once),
            false => {
                Err(format!("{method}: a second call does not add as much to the parameter gradient again")
                    .into())
            }
        }
    }
}

/// Values of either sign that are not near 0, so that each output counts.
fn direction<T: Real>(len: usize, random: &mut Random) -> Vec<T> {
    let mut draw = || (T::from(0.5) + random.uniform()) * if random.below(2) == 0 { T::ONE } else { -T::ONE };
    (0..len).map(|_| draw()).collect()
}

fn products<T: Real>(a: &[T], b: &[T]) -> Terms {
    a.iter().zip(b).map(|(&a, &b)| a.into() * b.into()).collect()
}

fn largest<T: Real>(values: &[T]) -> f64 {
    values.iter().filter(|value| value.is_finite()).fold(0.0, |most, &value| most.max(value.abs().into()))
}

/// The tolerance, the machine epsilon and the usual step.
const fn precision<T>() -> (f64, f64, f32) {
    if size_of::<T>() == 4 {
        (1e-2, f32::EPSILON as f64, 1.0 / 128.0)
    } else {
        (1e-5, f64::EPSILON, 1.0 / 131_072.0)
    }
}

/// Leaves what is not finite for [`compare`] to name.
fn is_multiple<T: Real>(found: &[T], factor: f64, of: &[T]) -> bool {
    let (tolerance, epsilon, _) = precision::<T>();
    let slack = tolerance * largest(of) + 64.0 * epsilon;
    found
        .iter()
        .zip(of)
        .all(|(&found, &own)| !own.is_finite() || (found.into() / factor - own.into()).abs() <= slack)
}

/// One step suits most derivatives. A shorter one stays clear of a kink, and a longer one of rounding.
fn compare<T: Real>(
    what: &str,
    found: &[T],
    at: &[T],
    mut value: impl FnMut(&[T]) -> Result<Terms>,
) -> Result<()> {
    let (tolerance, epsilon, usual) = precision::<T>();
    let rounding = 2.0 * epsilon * value(at)?.iter().map(|term| term.abs()).sum::<f64>();
    let (mut moved, scale) = (at.to_vec(), largest(found) / 16.0);
    'next: for (index, (&found, &x)) in found.iter().zip(at).enumerate() {
        let (usual, mut first) = (T::from(usual) * x.abs().at_least(T::ONE), None);
        for step in [1.0, 0.125, 1.0 / 64.0, 8.0].map(|factor| usual * T::from(factor)) {
            let mut value_at = |point: T| {
                moved[index] = point;
                value(&moved).map(|terms| terms.iter().sum::<f64>())
            };
            let difference = (value_at(x + step)? - value_at(x - step)?) / ((x + step) - (x - step)).into();
            moved[index] = x;
            // The shorter steps get no more allowance for rounding, which would then excuse real mistakes.
            let slack = tolerance * (difference.abs() + scale) + rounding / usual.into();
            if slack.is_finite() && (found.into() - difference).abs() <= slack {
                continue 'next;
            }
            first.get_or_insert(difference);
        }
        let expected = first.unwrap_or_default() as f32;
        return Err(format!("{what} {index} is {found:?}, but finite differences give {expected}").into());
    }
    Ok(())
}

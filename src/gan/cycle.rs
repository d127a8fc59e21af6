//! Two GANs that undo each other.

use super::batch::{Views, unflattened};
use super::pair::generated;
use super::term_sum::TermSum;
use super::{Batch, Game, Gan, Result, Side};
use crate::adversarial::LeastSquares;
use crate::loss::{AbsoluteDifference, Loss};
use crate::model::memory::{BATCH, filled};
use crate::model::{Backward, Network, State};
use crate::operand::{Grad, Labels, Real, Weights, check_factors};
use core::fmt;
use std::boxed::Box;
use std::format;
use std::string::String;
use std::vec::Vec;

/// A generator's slot for its pass over the other's output.
const RETURN: usize = 1;
const PREFIXES: [&str; 2] = ["x2y/", "y2x/"];

/// A [`Gan`] from domain X to Y and one back. Beside their own terms, reported under `x2y/` and
/// `y2x/`, the generators share `generator/cycle_consistency`: the weight times
/// `(mean |x - G⁻(G(x))| + mean |y - G(G⁻(y))|) / 2`.
///
/// In a [`Batch`], input 0 is X and the real data is Y, with as many examples. Further inputs go to
/// both generators, which use slots 0 and 1. A step of one side updates both of its networks, from
/// gradients taken before either.
///
/// ```
/// # #[cfg(feature = "train")] {
/// use losskit::gan::{Batch, CycleGan, Game, Gan, Side};
/// use losskit::{View, model::Mlp};
/// let network = |inputs, outputs| Mlp::<f32>::builder(inputs, &[outputs]).hidden(&[8]).build();
/// let (there, back) = (Gan::new(network(1, 2)?, network(2, 1)?), Gan::new(network(2, 1)?, network(1, 1)?));
/// let mut cycle = CycleGan::new(there, back).cycle_weight(5.0);
///
/// let x = [View::matrix(&[[0.3], [-1.1]])];
/// let batch = Batch::new(View::matrix(&[[2.0, 0.0], [0.0, 2.0]]), &x);
/// assert!(cycle.gradient(Side::Generator, batch, &mut |_, _| {})? > 0.0);
/// assert_eq!(cycle.halves_mut()[0].generate(&x)?.shape(), [2, 2]);
/// # }
/// # Ok::<(), losskit::model::BoxError>(())
/// ```
#[doc(alias = "cyclegan_model", alias = "cyclegan_loss")]
pub struct CycleGan<T, G, D> {
    halves: [Gan<T, G, D>; 2],
    weight: T,
    reconstruction: Box<dyn Loss<T> + Send + Sync>,
    reconstruction_grad: Vec<T>,
    name: String,
}

impl<T: Real, G: Network<T>, D: Network<T>> CycleGan<T, G, D> {
    /// With a cycle weight of 10. A half whose [`loss`](Gan::loss) was not set gets least squares.
    pub fn new(x_to_y: Gan<T, G, D>, y_to_x: Gan<T, G, D>) -> Self {
        let or_default = |gan: Gan<T, G, D>| {
            if gan.objective.loss_is_chosen { gan } else { gan.loss(LeastSquares::new()) }
        };
        Self {
            halves: [x_to_y, y_to_x].map(or_default),
            weight: T::from(10.0),
            reconstruction: Box::new(AbsoluteDifference::new()),
            reconstruction_grad: Vec::new(),
            name: String::new(),
        }
    }

    /// The weight of the cycle consistency: finite and not negative.
    #[doc(alias = "cycle_consistency_loss_weight")]
    #[must_use]
    pub fn cycle_weight(self, weight: T) -> Self {
        Self { weight, ..self }
    }

    /// Replaces the mean absolute difference. The loss gets the original data as dense labels.
    #[must_use]
    pub fn reconstruction_loss(self, loss: impl Loss<T> + Send + Sync + 'static) -> Self {
        Self { reconstruction: Box::new(loss), ..self }
    }

    /// The GAN from X to Y, and the one back.
    pub const fn halves(&self) -> &[Gan<T, G, D>; 2] {
        &self.halves
    }

    /// The halves, to change or run them.
    pub const fn halves_mut(&mut self) -> &mut [Gan<T, G, D>; 2] {
        &mut self.halves
    }

    /// The halves, by value.
    pub fn into_halves(self) -> [Gan<T, G, D>; 2] {
        self.halves
    }

    fn add_terms(&mut self, batch: Batch<'_, T>, sum: &mut TermSum<'_, T>) -> Result<()> {
        check_factors("cycle weight", &[self.weight])?;
        batch.check()?;
        let reversed = Views::new(batch.real, batch.inputs[1..].iter().copied());
        let batches = [batch, Batch::new(batch.inputs[0], &reversed)];
        if sum.side == Side::Discriminator {
            let [there, back] = &mut self.halves;
            sum.prefix = PREFIXES[0];
            let first = there.judge_discriminator(batches[0], sum)?;
            sum.prefix = PREFIXES[1];
            let second = back.judge_discriminator(batches[1], sum)?;
            there.commit(batches[0], first, sum.total)?;
            return back.commit(batches[1], second, sum.total);
        }
        for ((half, batch), prefix) in self.halves.iter_mut().zip(batches).zip(PREFIXES) {
            sum.prefix = prefix;
            half.judge_generator(batch, sum)?;
        }
        self.halves.iter_mut().for_each(|half| half.generator.zero_gradient());
        if self.weight != T::ZERO {
            sum.prefix = "";
            sum.add(&["cycle_consistency"], || {
                Ok(self.round_trip(0, batches[0])? + self.round_trip(1, batches[1])?)
            })?;
        }
        for (half, prefix) in self.halves.iter_mut().zip(PREFIXES) {
            sum.prefix = prefix;
            half.finish_generator(sum)?;
        }
        Ok(())
    }

    /// Takes the output of half `from` back through the other, and adds the gradient of the
    /// reconstruction's loss to the other's parameters and to that output.
    fn round_trip(&mut self, from: usize, batch: Batch<'_, T>) -> Result<T> {
        let [first, second] = &mut self.halves;
        let (there, back) = if from == 0 { (first, second) } else { (second, first) };
        let inputs = Views::new(generated(&there.generator, batch)?, batch.inputs[1..].iter().copied());
        back.generator.forward(RETURN, &inputs, true)?;

        let returned = unflattened(back.generator.output(RETURN, 0)?, batch.inputs[0]);
        let weight = self.weight * T::from(0.5);
        let upstream = filled(BATCH, &mut self.reconstruction_grad, returned.data.len(), T::ZERO)?;
        let (original, grad) = (Labels::dense(batch.inputs[0]), Grad::overwrite(upstream).scale(weight));
        let loss = self.reconstruction.forward_backward(returned, original, Weights::ONE, grad)?;
        let ports = [Some(&*upstream)];
        back.generator
            .backward(RETURN, Backward::new(&ports).input(Grad::accumulate(&mut there.scratch.sample)))?;
        Ok(weight * loss.value())
    }
}

impl<T: Real, G: Network<T>, D: Network<T>> Game<T> for CycleGan<T, G, D> {
    fn gradient(&mut self, side: Side, batch: Batch<'_, T>, report: &mut dyn FnMut(&str, T)) -> Result<T> {
        let mut name = core::mem::take(&mut self.name);
        let total = TermSum::collect(&mut name, side, report, |sum| self.add_terms(batch, sum));
        self.name = name;
        total
    }

    fn gradient_is_finite(&self, side: Side) -> bool {
        self.halves.iter().all(|half| half.gradient_is_finite(side))
    }

    fn check_update(&self, side: Side) -> Result<()> {
        self.halves.iter().try_for_each(|half| half.check_update(side))
    }

    fn update(&mut self, side: Side) -> Result<()> {
        self.halves[1].check_update(side)?;
        self.halves.iter_mut().try_for_each(|half| half.update(side))
    }

    fn save(&self, prefix: &str, state: &mut State) -> Result<()> {
        self.halves
            .iter()
            .zip(PREFIXES)
            .try_for_each(|(half, own)| half.save(&format!("{prefix}{own}"), state))
    }

    fn restore(&mut self, prefix: &str, state: &State) -> Result<()> {
        let mut halves = self.halves.iter_mut().zip(PREFIXES);
        halves.try_for_each(|(half, own)| half.restore(&format!("{prefix}{own}"), state))
    }
}

impl<T: Real, G, D> fmt::Debug for CycleGan<T, G, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CycleGan")
            .field("halves", &self.halves)
            .field("weight", &self.weight)
            .finish_non_exhaustive()
    }
}

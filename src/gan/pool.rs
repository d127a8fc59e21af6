//! Earlier generated data, for the discriminator not to forget.

use super::Result;
use crate::model::memory::{BATCH, reserve};
use crate::model::{Random, State};
use crate::operand::{Real, Shape, View, check_fraction};
use std::format;
use std::vec::Vec;

/// Whole batches of generated data, with the inputs that made them, for the discriminator's loss.
///
/// Until the pool is full, each fresh batch is stored and used. After that it replaces a random
/// one, which with the given probability is used in its stead, if their shapes agree. The generator
/// always sees fresh data.
///
/// ```
/// let pool = losskit::gan::Pool::<f32>::new(50, 0.5);
/// assert!(pool.is_empty() && pool.len() == 0);
/// ```
#[doc(alias = "tensor_pool")]
#[derive(Clone, Debug, PartialEq)]
pub struct Pool<T> {
    capacity: usize,
    probability: T,
    /// In each, the generated data and then the inputs.
    batches: Vec<Vec<Tensor<T>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Tensor<T> {
    data: Vec<T>,
    shape: Shape,
}

impl<T> Tensor<T> {
    pub(super) fn view(&self) -> View<'_, T> {
        View { data: &self.data, shape: self.shape }
    }
}

fn is_finite<T: Real>(tensor: &View<'_, T>) -> bool {
    tensor.data.iter().all(|value| value.is_finite())
}

impl<T: Real> Pool<T> {
    /// Holds up to `capacity` batches; 0 switches it off. `probability` is in [0, 1]. TF-GAN's
    /// defaults are 50 and 0.5.
    pub const fn new(capacity: usize, probability: T) -> Self {
        Self { capacity, probability, batches: Vec::new() }
    }

    /// The number of batches held.
    pub const fn len(&self) -> usize {
        self.batches.len()
    }

    /// Whether it holds no batch.
    pub const fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub(super) fn check(&self) -> Result<()> {
        Ok(check_fraction("pool probability", self.probability)?)
    }

    /// Where `fresh` is to be stored, and the batch to use instead of it, if any.
    pub(super) fn draw(&self, fresh: &[View<'_, T>], random: &mut Random) -> (usize, Option<&[Tensor<T>]>) {
        if self.len() < self.capacity || self.is_empty() {
            return (self.len(), None);
        }
        let place = random.below(self.len());
        let old = &self.batches[place];
        let fits = old.iter().map(|tensor| tensor.shape).eq(fresh.iter().map(|view| view.shape));
        (place, (random.uniform::<T>() < self.probability && fits).then_some(old))
    }

    /// Leaves out a batch that is not finite, which would fail a later step.
    pub(super) fn store(&mut self, place: usize, fresh: &[View<'_, T>]) -> Result<()> {
        if place >= self.capacity || !fresh.iter().all(is_finite) {
            return Ok(());
        }
        let mut added = Vec::new();
        self.batches.try_reserve(usize::from(place == self.len()))?;
        let tensors = self.batches.get_mut(place).unwrap_or(&mut added);
        // Room for all comes first, so that a refusal leaves the old batch whole.
        let count = tensors.len();
        tensors.resize(count.max(fresh.len()), Tensor { data: Vec::new(), shape: Shape::SCALAR });
        let mut pairs = tensors.iter_mut().zip(fresh);
        let reserved = pairs.try_for_each(|(tensor, view)| reserve(BATCH, &mut tensor.data, view.data.len()));
        tensors.truncate(if reserved.is_ok() { fresh.len() } else { count });
        reserved?;
        for (tensor, view) in tensors.iter_mut().zip(fresh) {
            tensor.data.clear();
            tensor.data.extend_from_slice(view.data);
            tensor.shape = view.shape;
        }
        if place == self.len() {
            self.batches.push(added);
        }
        Ok(())
    }

    pub(super) fn save(&self, prefix: &str, state: &mut State) {
        let counts: Vec<u64> = self.batches.iter().map(|tensors| tensors.len() as u64).collect();
        state.put_integers(&format!("{prefix}pool/tensors"), &counts);
        for (place, tensors) in self.batches.iter().enumerate() {
            for (index, tensor) in tensors.iter().enumerate() {
                state.put(&format!("{prefix}pool/{place}/{index}"), tensor.view());
            }
        }
    }

    pub(super) fn restore(&mut self, prefix: &str, state: &State) -> Result<()> {
        let counts = state.integers(&format!("{prefix}pool/tensors"))?;
        if counts.len() > self.capacity {
            let (found, capacity) = (counts.len(), self.capacity);
            return Err(format!("{prefix}pool: holds {found} batches, expected at most {capacity}").into());
        }
        let read = |place, index| {
            let name = format!("{prefix}pool/{place}/{index}");
            let view = state.get(&name)?;
            if !is_finite(&view) {
                return Err(format!("{name}: is not finite").into());
            }
            let mut data = Vec::new();
            reserve(BATCH, &mut data, view.data.len())?;
            data.extend_from_slice(view.data);
            Ok(Tensor { data, shape: view.shape })
        };
        let batch = |(place, &count)| (0..count).map(|index: u64| read(place, index)).collect();
        self.batches = counts.iter().enumerate().map(batch).collect::<Result<_>>()?;
        Ok(())
    }
}

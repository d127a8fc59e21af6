//! The data of one update, and where it comes from.

use super::Result;
use crate::error::{Error, ErrorKind};
use crate::model::Random;
use crate::operand::{Real, View};
use std::format;

/// The most inputs in a batch, and the most ports of a discriminator. A bound lets their lists live
/// on the stack.
pub(super) const LIMIT: usize = 32;

/// Real data and the generator's inputs, each with the examples along its first axis.
///
/// The inputs, 1 to 32 of them, are the noise and then any labels or codes. For a
/// [`CycleGan`](super::CycleGan), input 0 is domain X and the real data is domain Y.
///
/// ```
/// use losskit::{View, gan::Batch};
/// let inputs = [View::matrix(&[[0.3], [-1.2]]), View::matrix(&[[1.0, 0.0], [0.0, 1.0]])];
/// let batch = Batch::new(View::matrix(&[[2.0, 0.0], [0.0, 2.0]]), &inputs);
/// assert_eq!((batch.real().shape(), batch.inputs().len()), (&[2, 2][..], 2));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a, T> {
    pub(super) real: View<'a, T>,
    pub(super) inputs: &'a [View<'a, T>],
}

impl<'a, T: Real> Batch<'a, T> {
    /// The generator is to turn `inputs` into data of the shape of `real`. It may also give one flat row for
    /// each example, such as `[16, 64]` for images of `[16, 1, 8, 8]`.
    pub const fn new(real: View<'a, T>, inputs: &'a [View<'a, T>]) -> Self {
        Self { real, inputs }
    }

    /// The real data.
    pub const fn real(&self) -> View<'a, T> {
        self.real
    }

    /// The generator's inputs.
    pub const fn inputs(&self) -> &'a [View<'a, T>] {
        self.inputs
    }

    pub(super) fn check(&self) -> Result<()> {
        if !(1..=LIMIT).contains(&self.inputs.len()) {
            return Err(
                Error::integer(ErrorKind::Length, "number of inputs", self.inputs.len(), "1 to 32").into()
            );
        }
        Ok(())
    }
}

/// Gives a generator's output the shape of the data that it imitates, if it is that data with each example
/// flattened. Any other shape stays, since its axes may be in another order.
pub(super) fn unflattened<'a, T>(output: View<'a, T>, data: View<'_, T>) -> View<'a, T> {
    let is_flat = output.shape.rank() == 2 && data.shape.rank() > 2;
    let fits = output.shape.size(0) == data.shape.size(0) && output.data.len() == data.data.len();
    if is_flat && fits { View { shape: data.shape, ..output } } else { output }
}

/// A list of tensors that needs no allocation.
pub(super) struct Views<'a, T> {
    views: [View<'a, T>; LIMIT + 1],
    len: usize,
}

impl<'a, T> Views<'a, T> {
    /// `first`, then at most [`LIMIT`] others.
    pub(super) fn new(first: View<'a, T>, others: impl IntoIterator<Item = View<'a, T>>) -> Self {
        let (mut views, mut len) = ([first; LIMIT + 1], 1);
        for (slot, view) in views[1..].iter_mut().zip(others) {
            *slot = view;
            len += 1;
        }
        Self { views, len }
    }
}

impl<'a, T> core::ops::Deref for Views<'a, T> {
    type Target = [View<'a, T>];

    fn deref(&self) -> &Self::Target {
        &self.views[..self.len]
    }
}

/// Lends a batch for each update. A [`Batch`] is a source of itself, and [`from_fn`] makes one of a
/// closure.
///
/// ```
/// use losskit::gan::{Batch, Source};
/// use losskit::{View, model::Random};
/// let inputs = [View::vector(&[0.5])];
/// let mut fixed = Batch::new(View::vector(&[2.0]), &inputs);
/// fixed.next_batch(&mut Random::new(0), &mut |batch| Ok(assert_eq!(batch.real().as_slice(), [2.0])))?;
/// # Ok::<(), losskit::model::BoxError>(())
/// ```
pub trait Source<T: Real> {
    /// Calls `run` once with the next batch, and returns its result. A source that draws only from
    /// `random` resumes from a checkpoint where it stopped.
    ///
    /// # Errors
    /// If the data cannot be read, or `run` fails.
    fn next_batch(
        &mut self,
        random: &mut Random,
        run: &mut dyn FnMut(Batch<'_, T>) -> Result<()>,
    ) -> Result<()>;
}

impl<T: Real> Source<T> for Batch<'_, T> {
    fn next_batch(&mut self, _: &mut Random, run: &mut dyn FnMut(Batch<'_, T>) -> Result<()>) -> Result<()> {
        run(*self)
    }
}

/// Watches that a source lends one batch for an update, and passes that batch's error on.
#[derive(Default)]
pub(crate) struct Loans {
    count: u64,
    failed: bool,
}

impl Loans {
    pub(crate) fn record(&mut self, outcome: Result<()>) -> Result<()> {
        self.count += 1;
        self.failed |= outcome.is_err();
        outcome
    }

    /// For after the source has returned without an error.
    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self { failed: true, .. } => Err("source: dropped the error of the batch that it lent".into()),
            Self { count: 1, .. } => Ok(()),
            Self { count, .. } => {
                Err(format!("source: lent {count} batches for one update, expected 1").into())
            }
        }
    }
}

/// A [`Source`] whose [`next_batch`](Source::next_batch) is this closure.
///
/// ```
/// use losskit::gan::{self, Batch, Source};
/// use losskit::{View, model::Random};
/// let mut source = gan::from_fn(|random, run| {
///     let (real, noise) = ([3.0 + random.normal::<f32>()], [random.normal()]);
///     run(Batch::new(View::vector(&real), &[View::vector(&noise)]))
/// });
/// source.next_batch(&mut Random::new(0), &mut |batch| Ok(assert_eq!(batch.inputs().len(), 1)))?;
/// # Ok::<(), losskit::model::BoxError>(())
/// ```
pub fn from_fn<T: Real, F>(next_batch: F) -> impl Source<T>
where
    F: FnMut(&mut Random, &mut dyn FnMut(Batch<'_, T>) -> Result<()>) -> Result<()>,
{
    FromFn(next_batch)
}

struct FromFn<F>(F);

impl<T: Real, F> Source<T> for FromFn<F>
where
    F: FnMut(&mut Random, &mut dyn FnMut(Batch<'_, T>) -> Result<()>) -> Result<()>,
{
    fn next_batch(
        &mut self,
        random: &mut Random,
        run: &mut dyn FnMut(Batch<'_, T>) -> Result<()>,
    ) -> Result<()> {
        self.0(random, run)
    }
}

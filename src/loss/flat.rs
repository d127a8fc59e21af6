//! Softmax cross-entropy on plain slices, for the small calls of the C interface.
//!
//! It takes the steps of a microcontroller's driver in the same order, and so gives the same bits. It has
//! no operand types, reductions or choices of output, which are most of the driver's code.

use super::{Loss, Outputs, SoftmaxCrossEntropy, weighted_mean};
use crate::error::{Error, ErrorKind, Result};
use crate::kernel::softmax::formula::{ClassEntropy, Smoothing};
use crate::math::{SHRINK, Total};
use crate::operand::{Grad, Labels, Real, View, Weights, check_fraction};
use crate::simd::Backend;

/// Whether the flat calls leave their work to the general ones, which are faster with vectors.
#[inline(always)]
pub(crate) fn has_vectors() -> bool {
    cfg!(simd) && Backend::current() != Backend::Scalar
}

/// The rows that a microcontroller's driver sums plainly.
const BLOCK_ROWS: usize = 4;

/// The part of a weighted sum that is not yet in its total: that of at most [`BLOCK_ROWS`] rows.
pub(crate) struct Pending<T> {
    plain: T,
    /// Stands in for `plain` if that overflows.
    shrunk: T,
}

impl<T: Real> Pending<T> {
    pub(crate) const NONE: Self = Self { plain: T::ZERO, shrunk: T::ZERO };

    /// Takes the term of an example. At the end of a block or of the batch, `total` gets those so far.
    #[inline(never)]
    pub(crate) fn add(&mut self, example: &Example<'_, T>, value: T, total: &mut Total<T>) {
        debug_assert!(value.is_finite() || !example.weight.is_zero());
        self.plain = self.plain + value * example.weight;
        self.shrunk = self.shrunk + value * T::from(SHRINK) * example.weight;
        if !example.ends_block {
            return;
        }
        let Self { plain, shrunk } = core::mem::replace(self, Self::NONE);
        let part =
            if plain.is_finite() { Total::of(plain) } else { Total { shrunk: true, ..Total::of(shrunk) } };
        if total.sum.is_zero() {
            *total = part;
        } else if !part.sum.is_zero() {
            *total = total.merge(part);
        }
    }
}

/// A packed batch of rows, each with a class id.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a, T> {
    /// The length of a row.
    pub classes: usize,
    /// As many as the labels times the classes.
    pub logits: &'a [T],
    /// One for each row.
    pub labels: &'a [i32],
    /// One for each row, or none for weights of 1.
    pub weights: &'a [T],
}

/// One of the [`Rows`]. Its class means nothing if its weight is zero.
pub(crate) struct Example<'a, T> {
    pub(crate) logits: &'a [T],
    pub(crate) class: usize,
    pub(crate) weight: T,
    ends_block: bool,
}

impl<T: Real> Rows<'_, T> {
    pub(crate) fn operands(&self) -> Result<(View<'_, T>, Labels<'_, T>, Weights<'_, T>)> {
        let logits = View::new(self.logits, &[self.labels.len(), self.classes])?;
        let weights = if self.weights.is_empty() { Weights::ONE } else { Weights::per_example(self.weights) };
        Ok((logits, Labels::classes(self.labels), weights))
    }

    #[inline(always)]
    fn weight(&self, index: usize) -> T {
        self.weights.get(index).copied().unwrap_or(T::ONE)
    }

    #[inline(always)]
    pub(crate) fn examples(&self) -> impl Iterator<Item = Example<'_, T>> {
        let mut rest = self.logits;
        self.labels.iter().enumerate().map_while(move |(index, &label)| {
            let (logits, weight) = (rest.split_off(..self.classes)?, self.weight(index));
            let ends_block = (index + 1).is_multiple_of(BLOCK_ROWS) || rest.is_empty();
            Some(Example { logits, class: label as usize, weight, ends_block })
        })
    }

    /// Counts the rows whose weight is not zero, and refuses one whose label is out of range.
    #[inline(always)]
    pub(crate) fn count_present(&self) -> Result<usize> {
        debug_assert_eq!(self.logits.len(), self.labels.len() * self.classes);
        debug_assert!(self.weights.is_empty() || self.weights.len() == self.labels.len());
        let mut present = 0;
        for (index, &label) in self.labels.iter().enumerate() {
            if !self.weight(index).is_zero() {
                if !usize::try_from(label).is_ok_and(|class| class < self.classes) {
                    return Err(Error::class(label.into(), index, self.classes));
                }
                present += 1;
            }
        }
        Ok(present)
    }

    /// The value of [`SoftmaxCrossEntropy`] with this smoothing. `grad` is as long as the logits, or empty.
    ///
    /// # Errors
    /// As that loss.
    #[inline(always)]
    pub fn cross_entropy(&self, smoothing: T, mut grad: &mut [T]) -> Result<T> {
        debug_assert!(grad.is_empty() || grad.len() == self.logits.len());
        check_fraction("label_smoothing", smoothing)?;
        if self.classes == 0 {
            return Err(Error::new(ErrorKind::Shape, "classes", "is 0"));
        }
        if has_vectors() {
            return self.general_cross_entropy(smoothing, grad);
        }
        let present = T::from_len(self.count_present()?);
        let (formula, scale) = (ClassEntropy(Smoothing::new(smoothing, self.classes)), T::ONE / present);
        let (mut losses, mut total) = (Pending::NONE, Total::ZERO);
        for example in self.examples() {
            let Example { logits, class, weight, .. } = example;
            let out = grad.split_off_mut(..self.classes).unwrap_or_default();
            let loss = if weight.is_zero() {
                out.fill(T::ZERO);
                T::ZERO
            } else {
                formula.evaluate_compactly(logits, class, weight * scale, out)
            };
            losses.add(&example, loss, &mut total);
        }
        Ok(weighted_mean(total, Total::of(present)))
    }

    fn general_cross_entropy(&self, smoothing: T, grad: &mut [T]) -> Result<T> {
        let (logits, labels, weights) = self.operands()?;
        let outputs =
            if grad.is_empty() { Outputs::new() } else { Outputs::new().grad(Grad::overwrite(grad)) };
        let loss = SoftmaxCrossEntropy::new().label_smoothing(smoothing);
        Ok(loss.compute(logits.into(), labels, weights, outputs)?.value())
    }
}

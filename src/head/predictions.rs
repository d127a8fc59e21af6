//! Checked logits that compute a prediction when it is asked for.

use super::ClassName;
use super::names::Names;
use super::options::Options;
use super::regression::Link;
use super::single::shaped;
use crate::error::{Assured, Error, ErrorKind, InRange, Result};
use crate::kernel::{Line, argmax_each, sigmoid, sigmoid_in_place};
use crate::math::spans;
use crate::operand::{BLOCK, Buffer, Geometry, Logits, Real};
use crate::tensor;
use core::ops::Deref;

#[derive(Clone, Copy, Debug)]
pub(super) struct Checked<'a, T> {
    logits: Logits<'a, T>,
    axis: usize,
    /// A row is an example.
    geometry: Geometry,
    names: Names<'a>,
}

impl<'a, T: Real> Checked<'a, T> {
    pub(super) fn new(options: &Options<'a, T>, logits: Logits<'a, T>) -> Result<Self> {
        let (shape, axis) = shaped(&logits.shape, options.axis, options.dimension)?;
        Ok(Self {
            logits: Logits { shape, ..logits },
            axis,
            geometry: Geometry::along(&shape, axis),
            names: options.names,
        })
    }

    fn row(&self, example: usize) -> Line<'_, T> {
        Line::new(&self.logits.source, &self.geometry, example)
    }

    fn check_out<O>(&self, out: &[O], width: usize) -> Result<()> {
        Error::check_length("out", out.len(), self.geometry.rows.saturating_mul(width))
    }

    /// Has `fill(example, part)` write `width` elements for each example.
    fn fill<O>(&self, mut out: &mut [O], width: usize, mut fill: impl FnMut(usize, &mut [O])) -> Result<()> {
        self.check_out(out, width)?;
        (0..self.geometry.rows).for_each(|example| fill(example, out.split_off_mut(..width).assured()));
        Ok(())
    }

    fn copy_to(&self, out: &mut [T]) -> Result<()> {
        self.check_out(out, self.geometry.classes).map(|()| self.logits.source.copy_to(0, out))
    }
}

fn check_k(k: usize, classes: usize) -> Result<()> {
    if k > classes {
        Err(Error::integer(ErrorKind::InvalidOption, "k", k, "at most the number of classes"))
    } else {
        Ok(())
    }
}

macro_rules! raw_outputs {
    ($($name:ident),*) => {$(
        impl<T: Real> $name<'_, T> {
            /// The number of examples: the product of all axes but the head's.
            pub const fn examples(&self) -> usize {
                self.0.geometry.rows
            }

            /// Writes the logits, widened if they are narrow.
            ///
            /// # Errors
            /// If `out` has another length.
            pub fn logits(&self, out: &mut [T]) -> Result<()> {
                self.0.copy_to(out)
            }
        }
    )*};
}

raw_outputs!(ClassPredictions, LabelPredictions, RegressionPredictions);

/// The predictions of a head that picks one class. Ties go to the lowest id, and NaN ranks as `-inf`.
///
/// ```
/// use losskit::{View, head::MultiClass};
/// let head = MultiClass::new(3).vocabulary(&["ant", "bee", "cat"]);
/// let predictions = head.predict(View::matrix(&[[0.0, 2.0, 1.0], [0.0, 0.0, f32::NEG_INFINITY]]))?;
/// assert_eq!(predictions.class_name(0).unwrap().as_str(), Some("bee"));
/// let (mut best, mut probabilities) = ([0; 4], [0.0; 6]);
/// predictions.top_k(2, &mut best)?;
/// predictions.probabilities(&mut probabilities)?;
/// assert_eq!((best, &probabilities[3..]), ([1, 2, 0, 1], &[0.5, 0.5, 0.0][..]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ClassPredictions<'a, T>(pub(super) Checked<'a, T>);

impl<'a, T: Real> ClassPredictions<'a, T> {
    /// Every class, in the order of the probabilities.
    #[doc(alias = "all_classes", alias = "all_class_ids")]
    pub fn classes(&self) -> impl ExactSizeIterator<Item = ClassName<'a>> + use<'a, T> {
        let names = self.0.names;
        (0..self.class_count()).map(move |id| names.name(id))
    }

    /// The likeliest class of one example; `None` past the last.
    pub fn class_id(&self, example: usize) -> Option<usize> {
        (example < self.0.geometry.rows).then(|| self.best(example))
    }

    /// As [`class_id`](Self::class_id), with its name.
    pub fn class_name(&self, example: usize) -> Option<ClassName<'a>> {
        self.class_id(example).map(|id| self.0.names.name(id))
    }

    /// Writes the likeliest class of each example.
    ///
    /// # Errors
    /// If `out` has another length.
    pub fn class_ids(&self, out: &mut [usize]) -> Result<()> {
        if self.is_binary() {
            return self.0.fill(out, 1, |example, id| id.fill(self.best(example)));
        }
        self.0.check_out(out, 1)?;
        argmax_each(&self.0.logits.source, &self.0.geometry, 0..out.len(), &mut |example, id| {
            out.set(example, id)
        });
        Ok(())
    }

    /// Writes the `k` likeliest classes of each example, the likeliest first.
    ///
    /// # Errors
    /// If `k` is more than the number of classes, or `out` has another length.
    pub fn top_k(&self, k: usize, out: &mut [usize]) -> Result<()> {
        check_k(k, self.class_count())?;
        self.0.fill(out, k, |example, ids| {
            if self.is_binary() {
                let best = self.best(example);
                ids.iter_mut().zip([best, best ^ 1]).for_each(|(slot, id)| *slot = id);
            } else {
                self.0.row(example).top_k(ids);
            }
        })
    }

    /// Writes the probability of each class, in the shape of the logits. A binary head writes two
    /// for each example, side by side.
    ///
    /// # Errors
    /// If `out` has another length.
    pub fn probabilities(&self, out: &mut [T]) -> Result<()> {
        if !self.is_binary() {
            return tensor::softmax(self.0.logits, self.0.axis.cast_signed(), out);
        }
        self.0.check_out(out, 2)?;
        // Each side has its own sigmoid, since 1 - p would lose a small probability.
        let (mut buffer, mut pairs) = (Buffer::<T>::new(), out.as_chunks_mut().0.iter_mut());
        for range in spans(0..self.0.geometry.rows, BLOCK) {
            let logits = self.0.logits.source.slice(range, &mut buffer);
            logits.iter().zip(&mut pairs).for_each(|(&logit, pair)| *pair = [-logit, logit]);
        }
        sigmoid_in_place(out);
        Ok(())
    }

    fn is_binary(&self) -> bool {
        self.0.geometry.classes == 1
    }

    fn class_count(&self) -> usize {
        self.0.geometry.classes.max(2)
    }

    fn best(&self, example: usize) -> usize {
        if self.is_binary() {
            usize::from(self.0.logits.source.get(example) > T::ZERO)
        } else {
            self.0.row(example).argmax()
        }
    }
}

/// The predictions of a [`Binary`](super::Binary) head: [`ClassPredictions`] of two classes, in
/// which a positive logit picks class 1, and the logistic.
///
/// ```
/// let predictions = losskit::head::Binary::new().predict(&[0.0, 100.0])?;
/// let mut logistic = [0.0; 2];
/// predictions.logistic(&mut logistic)?;
/// assert_eq!((logistic, predictions.class_id(0), predictions.class_id(1)), ([0.5, 1.0], Some(0), Some(1)));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct BinaryPredictions<'a, T>(pub(super) ClassPredictions<'a, T>);

impl<T: Real> BinaryPredictions<'_, T> {
    /// Writes the probability of class 1 for each example.
    ///
    /// # Errors
    /// If `out` has another length.
    pub fn logistic(&self, out: &mut [T]) -> Result<()> {
        sigmoid(self.0.0.logits, out)
    }
}

impl<'a, T> Deref for BinaryPredictions<'a, T> {
    type Target = ClassPredictions<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// The predictions of a [`MultiLabel`](super::MultiLabel) head.
///
/// ```
/// let predictions = losskit::head::MultiLabel::new(3).predict(&[0.0, 100.0, -200.0])?;
/// let (mut probabilities, mut best) = ([0.0_f32; 3], [0; 2]);
/// predictions.probabilities(&mut probabilities)?;
/// predictions.top_k(2, &mut best)?;
/// assert_eq!((probabilities, best), ([0.5, 1.0, 0.0], [1, 0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct LabelPredictions<'a, T>(pub(super) Checked<'a, T>);

impl<'a, T: Real> LabelPredictions<'a, T> {
    /// Every class, in the order of the probabilities.
    pub fn classes(&self) -> impl ExactSizeIterator<Item = ClassName<'a>> + use<'a, T> {
        let names = self.0.names;
        (0..self.0.geometry.classes).map(move |id| names.name(id))
    }

    /// Writes the sigmoid of each logit.
    ///
    /// # Errors
    /// If `out` has another length.
    pub fn probabilities(&self, out: &mut [T]) -> Result<()> {
        sigmoid(self.0.logits, out)
    }

    /// Writes the `k` likeliest classes of each example, the likeliest first.
    ///
    /// # Errors
    /// If `k` is more than the number of classes, or `out` has another length.
    pub fn top_k(&self, k: usize, out: &mut [usize]) -> Result<()> {
        check_k(k, self.0.geometry.classes)?;
        self.0.fill(out, k, |example, ids| self.0.row(example).top_k(ids))
    }
}

/// The predictions of a [`Regression`](super::Regression) head.
///
/// ```
/// let mut rates = [9.0; 2];
/// losskit::head::Regression::poisson(1).predict(&[0.0, f32::NEG_INFINITY])?.values(&mut rates)?;
/// assert_eq!(rates, [1.0, 0.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RegressionPredictions<'a, T>(pub(super) Checked<'a, T>, pub(super) Link<T>);

impl<T: Real> RegressionPredictions<'_, T> {
    /// Writes the inverse link of each logit.
    ///
    /// # Errors
    /// If `out` has another length.
    #[doc(alias = "predictions")]
    pub fn values(&self, out: &mut [T]) -> Result<()> {
        self.0.check_out(out, self.0.geometry.classes)?;
        let (source, mut buffer) = (&self.0.logits.source, Buffer::<T>::new());
        for range in spans(0..out.len(), source.span_limit()) {
            let logits = source.slice(range.clone(), &mut buffer);
            self.1.invert(logits, out.part_mut(range));
        }
        Ok(())
    }
}

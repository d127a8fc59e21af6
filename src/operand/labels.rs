//! What the outputs should have been.

use super::{ClassId, Ids, LabelLists, Real, Shape, Source, View, Weights};
use crate::error::{Error, ErrorKind, Result};
use core::ops::Range;

/// The targets of a loss. A type of their own, so that swapping them with the logits does not
/// compile. They never broadcast.
///
/// ```
/// use losskit::{Labels, Loss, View, Weights, loss::SoftmaxCrossEntropy};
/// let logits = View::matrix(&[[0.5, 2.0], [1.0, -1.0]]);
/// let loss = |labels| SoftmaxCrossEntropy::new().forward(logits, labels, Weights::ONE);
/// let one_hot = View::matrix(&[[0.0, 1.0], [1.0, 0.0]]);
/// assert_eq!(loss(Labels::classes(&[1, 0]))?.value(), loss(Labels::dense(one_hot))?.value());
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Labels<'a, T> {
    pub(crate) given: Given<'a, T>,
    pub(crate) shape: Shape,
}

/// The forms that labels come in. A head turns the last three into values before a loss sees them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Given<'a, T> {
    Nothing,
    Values(Source<'a, T>),
    Names(&'a [&'a str]),
    /// With the index of the first list.
    Lists(&'a LabelLists<'a>, usize),
    PerHead(&'a [(Labels<'a, T>, Option<Weights<'a, T>>)]),
}

/// The labels of a loss over the classes of the last axis.
#[derive(Clone, Copy)]
pub(crate) enum Targets<'a, T> {
    Classes(Ids<'a>),
    Dense(crate::math::Operand<'a, T>),
}

const NOT_CLASSES: Error = Error::new(ErrorKind::Label, "labels", "must be one class per example, not dense");

impl<'a, T: Real> Labels<'a, T> {
    /// No labels, for the losses that take none.
    pub const NONE: Self = Self { given: Given::Nothing, shape: Shape::SCALAR };

    /// One value per logit, in the logits' shape.
    pub fn dense(values: impl Into<View<'a, T>>) -> Self {
        let View { data, shape } = values.into();
        Self { given: Given::Values(Source::Real(data)), shape }
    }

    /// Integer labels. For a loss over classes, one id per row: the logits' shape without its
    /// last axis, or with a last axis of 1. For an elementwise loss, one per logit.
    pub fn classes<I: ClassId + 'a>(ids: impl Into<View<'a, I>>) -> Self {
        let View { data, shape } = ids.into();
        Self { given: Given::Values(Source::Integers(I::erase(data))), shape }
    }

    /// The same dense label for every logit.
    pub const fn constant(value: T) -> Self {
        Self { given: Given::Values(Source::Constant(value)), shape: Shape::SCALAR }
    }

    /// One class name per example, for a [head](crate::head) with a vocabulary.
    ///
    /// ```
    /// use losskit::{Labels, Loss, Weights, head::Binary};
    /// let head = Binary::new().vocabulary(&["ham", "spam"]);
    /// let loss = |labels| head.forward(&[2.0, -1.0], labels, Weights::ONE);
    /// assert_eq!(loss(Labels::names(&["spam", "ham"]))?, loss(Labels::classes(&[1, 0]))?);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    pub fn names(names: impl Into<View<'a, &'a str>>) -> Self {
        let View { data, shape } = names.into();
        Self { given: Given::Names(data), shape }
    }

    /// One [list of classes](LabelLists) per example, for a [`MultiLabel`](crate::head::MultiLabel) head.
    pub const fn lists(lists: &'a LabelLists<'a>) -> Self {
        Self { given: Given::Lists(lists, 0), shape: Shape::vector(lists.examples()) }
    }

    /// The labels of each member of a [`MultiHead`](crate::head::MultiHead), in order, each with
    /// example weights of its own or `None` for those of the call.
    pub const fn per_head(labels: &'a [(Self, Option<Weights<'a, T>>)]) -> Self {
        Self { given: Given::PerHead(labels), shape: Shape::SCALAR }
    }

    /// The labels of some of these examples, as a matrix. Their shape is known to fit.
    #[cfg_attr(not(simd), inline(never))]
    pub(crate) fn rows(&self, rows: Range<usize>, examples: &Shape) -> Self {
        let last = self.shape.split_last().filter(|(leading, _)| leading == examples);
        let width = last.map_or(1, |(_, last)| last);
        let range = rows.start * width..rows.end * width;
        let given = match self.given {
            Given::Values(source) => Given::Values(source.slice(range)),
            Given::Names(names) => Given::Names(names.get(range).unwrap_or_default()),
            Given::Lists(lists, first) => Given::Lists(lists, first + rows.start),
            other => other,
        };
        Self { given, shape: Shape::matrix(rows.len(), width) }
    }

    /// One label for each element of `shape`.
    #[cfg_attr(not(simd), inline(never))]
    pub(crate) fn per_element(&self, shape: &Shape) -> Result<Source<'a, T>> {
        let problem = match self.given {
            Given::Values(constant @ Source::Constant(_)) => return Ok(constant),
            Given::Values(source) if self.shape == *shape => return Ok(source),
            Given::Values(_) => {
                return Err(Error::shape("labels", self.shape(), "that of the logits,", Some(shape.sizes())));
            }
            Given::Nothing => "are missing, and this loss needs them",
            Given::Names(_) => "are names, which only a binary or multi-class head takes",
            Given::Lists(..) => "are lists, which only a multi-label head takes",
            Given::PerHead(_) => "are per head, which only a multi-head takes",
        };
        Err(Error::new(ErrorKind::Label, "labels", problem))
    }

    /// Labels for logits of this shape, whose leading axes are `rows`.
    pub(crate) fn per_row(&self, shape: &Shape, rows: &Shape) -> Result<Targets<'a, T>> {
        match self.given {
            Given::Values(Source::Integers(ids)) if self.shape.squeezed_to(rows) == *rows => {
                Ok(Targets::Classes(ids))
            }
            Given::Values(Source::Integers(_)) => {
                Err(Error::shape("labels", self.shape(), "one class id per row,", Some(rows.sizes())))
            }
            _ => {
                let dense = self.per_element(shape)?.native().map(Targets::Dense);
                dense.ok_or(Error::new(ErrorKind::Label, "labels", "must be dense or class ids"))
            }
        }
    }

    /// As `per_row`, where dense labels will not do.
    pub(crate) fn class_ids(&self, shape: &Shape, rows: &Shape) -> Result<Ids<'a>> {
        if let Given::Values(Source::Real(_) | Source::Constant(_)) = self.given {
            return Err(NOT_CLASSES);
        }
        match self.per_row(shape, rows)? {
            Targets::Classes(ids) => Ok(ids),
            Targets::Dense(_) => Err(NOT_CLASSES),
        }
    }

    pub(crate) fn check_none(&self) -> Result<()> {
        match self.given {
            Given::Nothing => Ok(()),
            _ => Err(Error::new(ErrorKind::Label, "labels", "this loss takes none; pass Labels::NONE")),
        }
    }

    fn shape(&self) -> &[usize] {
        self.shape.sizes()
    }
}

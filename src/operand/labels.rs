//! What the outputs should have been.

use super::{ClassId, Ids, Real, Shape, Source, View};
use crate::error::{Error, ErrorKind, Result};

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
    /// `None` for a loss that takes no labels.
    pub(crate) source: Option<Source<'a, T>>,
    pub(crate) shape: Shape,
}

/// The labels of a loss over the classes of the last axis.
#[derive(Clone, Copy)]
pub(crate) enum Targets<'a, T> {
    Classes(Ids<'a>),
    Dense(crate::math::Operand<'a, T>),
}

impl<'a, T: Real> Labels<'a, T> {
    /// No labels, for the losses that take none.
    pub const NONE: Self = Self { source: None, shape: Shape::SCALAR };

    /// One value per logit, in the logits' shape.
    pub fn dense(values: impl Into<View<'a, T>>) -> Self {
        let View { data, shape } = values.into();
        Self { source: Some(Source::Real(data)), shape }
    }

    /// Integer labels. For a loss over classes, one id per row: the logits' shape without its
    /// last axis, or with a last axis of 1. For an elementwise loss, one per logit.
    pub fn classes<I: ClassId + 'a>(ids: impl Into<View<'a, I>>) -> Self {
        let View { data, shape } = ids.into();
        Self { source: Some(Source::Integers(I::erase(data))), shape }
    }

    /// The same dense label for every logit.
    pub const fn constant(value: T) -> Self {
        Self { source: Some(Source::Constant(value)), shape: Shape::SCALAR }
    }

    /// One label for each element of `shape`.
    pub(crate) fn per_element(&self, shape: &Shape) -> Result<Source<'a, T>> {
        match self.source {
            None => Err(Error::new(ErrorKind::Label, "labels", "are missing, and this loss needs them")),
            Some(constant @ Source::Constant(_)) => Ok(constant),
            Some(source) if self.shape == *shape => Ok(source),
            Some(_) => Err(Error::shape("labels", self.shape(), "that of the logits,", Some(shape.sizes()))),
        }
    }

    /// Labels for logits of this shape, whose leading axes are `rows`.
    pub(crate) fn per_row(&self, shape: &Shape, rows: &Shape) -> Result<Targets<'a, T>> {
        match self.source {
            Some(Source::Integers(ids)) if self.shape.squeezed_to(rows) == *rows => Ok(Targets::Classes(ids)),
            Some(Source::Integers(_)) => {
                Err(Error::shape("labels", self.shape(), "one class id per row,", Some(rows.sizes())))
            }
            _ => {
                let dense = self.per_element(shape)?.native().map(Targets::Dense);
                dense.ok_or(Error::new(ErrorKind::Label, "labels", "must be dense or class ids"))
            }
        }
    }

    pub(crate) fn check_none(&self) -> Result<()> {
        match self.source {
            None => Ok(()),
            Some(_) => Err(Error::new(ErrorKind::Label, "labels", "this loss takes none; pass Labels::NONE")),
        }
    }

    fn shape(&self) -> &[usize] {
        self.shape.sizes()
    }
}

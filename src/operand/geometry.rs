//! How the rows of a tensor lie among its elements.

use super::Shape;
use crate::error::{Error, ErrorKind, Result};
use core::num::NonZeroUsize;
use core::ops::Range;

/// The axis that holds the classes unless an option says otherwise.
pub(crate) const LAST_AXIS: isize = -1;

/// A tensor seen as `[outer, classes, inner]`. A *row* is the elements that differ only in their
/// class, and rows are numbered in the order of the other two indices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub(crate) rows: usize,
    pub(crate) classes: usize,
    /// The distance from one class to the next, which is also how many rows are interleaved.
    pub(crate) inner: NonZeroUsize,
}

impl Geometry {
    /// Rows that follow each other.
    #[inline(always)]
    pub(crate) const fn matrix(rows: usize, classes: usize) -> Self {
        Self { rows, classes, inner: NonZeroUsize::MIN }
    }

    /// Rows along one axis of a shape.
    #[inline]
    pub(crate) fn along(shape: &Shape, axis: usize) -> Self {
        let (mut outer, mut inner) = (1, 1);
        for (index, &size) in shape.sizes().iter().enumerate() {
            if index != axis {
                *(if index < axis { &mut outer } else { &mut inner }) *= size;
            }
        }
        // Without rows the distance means nothing.
        let step = NonZeroUsize::new(inner).unwrap_or(NonZeroUsize::MIN);
        Self { rows: outer * inner, classes: shape.size(axis), inner: step }
    }

    /// The number of elements.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.rows * self.classes
    }

    #[inline(always)]
    pub(crate) fn step(&self) -> usize {
        self.inner.get()
    }

    /// The index of a row's first element.
    #[inline(always)]
    pub(crate) fn start(&self, row: usize) -> usize {
        let within = if self.step() == 1 { 0 } else { row % self.inner };
        (row - within) * self.classes + within
    }

    /// The row that an element belongs to.
    #[inline]
    pub(crate) fn row_of(&self, index: usize) -> usize {
        (index / self.inner).checked_div(self.classes).unwrap_or(0) * self.step() + index % self.inner
    }

    /// Calls `visit` on ranges of elements that together are those of `rows`.
    pub(crate) fn each_strip(&self, rows: Range<usize>, visit: &mut dyn FnMut(Range<usize>)) {
        if self.step() == 1 {
            return visit(rows.start * self.classes..rows.end * self.classes);
        }
        let mut row = rows.start;
        while row < rows.end {
            let (first, len) = (self.start(row), (rows.end - row).min(self.step() - row % self.inner));
            (0..self.classes)
                .map(|class| first + class * self.step())
                .for_each(|start| visit(start..start + len));
            row += len;
        }
    }
}

impl Shape {
    /// The index of the axis of these logits that holds their classes, of which there must be some.
    #[inline]
    pub(crate) fn class_axis(&self, axis: isize) -> Result<usize> {
        match self.axis(axis) {
            Some(index) if self.size(index) > 0 => Ok(index),
            _ => Err(self.without_classes(axis)),
        }
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn without_classes(&self, axis: isize) -> Error {
        let needs = match self.axis(axis) {
            _ if axis == LAST_AXIS => "a last axis of one or more classes",
            Some(_) => "one or more classes on the class axis",
            None => return no_such_axis(axis),
        };
        Error::shape("logits", self.sizes(), needs, None)
    }
}

#[inline]
pub(crate) fn no_such_axis(axis: isize) -> Error {
    Error::integer(ErrorKind::InvalidOption, "axis", axis, "an axis of the logits, in [-rank, rank)")
}

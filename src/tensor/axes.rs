//! Which axes an operation spans.

use crate::error::{Assured, Error, ErrorKind, Result};
use crate::operand::{Broadcast, Geometry, Shape};
use core::num::NonZeroUsize;

/// The axes to reduce. A slice or array of `isize` converts into this.
///
/// Negative axes count from the last. Their order does not matter, and none reduces nothing.
///
/// ```
/// use losskit::tensor::Axes;
/// assert_eq!(Axes::from(&[0, -1]).output_len(&[2, 3, 4])?, 3);
/// assert_eq!(Axes::ALL.output_len(&[2, 3, 4])?, 1);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axes<'a>(Option<&'a [isize]>);

impl Axes<'_> {
    /// Every axis.
    pub const ALL: Self = Self(None);

    /// How many results a reduction of this shape has.
    ///
    /// # Errors
    /// If the shape is invalid, or an axis is out of range or named twice.
    pub fn output_len(self, shape: &[usize]) -> Result<usize> {
        Ok(Reduce::over(&Shape::new(shape)?, self)?.results)
    }
}

impl<'a> From<&'a [isize]> for Axes<'a> {
    fn from(axes: &'a [isize]) -> Self {
        Self(Some(axes))
    }
}

impl<'a, const N: usize> From<&'a [isize; N]> for Axes<'a> {
    fn from(axes: &'a [isize; N]) -> Self {
        Self(Some(axes))
    }
}

/// A checked reduction of `results · repeats` elements.
pub(crate) struct Reduce {
    pub(crate) layout: Broadcast,
    pub(crate) results: usize,
    pub(crate) repeats: usize,
}

impl Reduce {
    pub(crate) fn over(shape: &Shape, axes: Axes<'_>) -> Result<Self> {
        let mut reduced = if axes.0.is_none() { u8::MAX } else { 0 };
        for &axis in axes.0.into_iter().flatten() {
            let bit = 1 << axis_index(shape, axis)?;
            if reduced & bit != 0 {
                return Err(Error::integer(
                    ErrorKind::InvalidOption,
                    "axis",
                    axis,
                    "no axis to be named twice",
                ));
            }
            reduced |= bit;
        }
        Ok(Self::of(shape, reduced))
    }

    /// Over every axis but one.
    pub(crate) fn keeping(shape: &Shape, axis: isize) -> Result<Self> {
        Ok(Self::of(shape, !(1 << axis_index(shape, axis)?)))
    }

    fn of(shape: &Shape, reduced: u8) -> Self {
        let (mut kept, mut repeats) = (*shape, 1);
        for (axis, &size) in shape.sizes().iter().enumerate().filter(|(axis, _)| reduced >> axis & 1 == 1) {
            (kept, repeats) = (kept.with_size(axis, 1), repeats * size);
        }
        let layout = Broadcast::new(&kept, 0, shape).assured_or(Broadcast::flat(0, true));
        Self { layout, results: kept.count(), repeats }
    }

    /// The elements of each result as a row, unless they lie along axes that are apart.
    pub(super) fn geometry(&self) -> Option<Geometry> {
        let inner = if self.layout.inner_kept { self.layout.group(0) } else { NonZeroUsize::MIN };
        let is_one_group = self.layout.group(self.layout.inner_kept.into()).get() == self.repeats;
        is_one_group.then_some(Geometry { rows: self.results, classes: self.repeats, inner })
    }

    pub(super) fn len(&self) -> usize {
        self.results * self.repeats
    }
}

pub(super) fn axis_index(shape: &Shape, axis: isize) -> Result<usize> {
    shape
        .axis(axis)
        .ok_or_else(|| Error::integer(ErrorKind::InvalidOption, "axis", axis, "a value in [-rank, rank)"))
}

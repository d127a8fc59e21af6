//! Which axes an operation spans.

use crate::error::{Error, ErrorKind, MAX_RANK, Result};
use crate::operand::{Broadcast, Shape};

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
        for &axis in axes.0.unwrap_or_default() {
            let bit = axis_bit(shape, axis)?;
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
        Self::of(shape, reduced)
    }

    /// Over every axis but one.
    pub(crate) fn keeping(shape: &Shape, axis: isize) -> Result<Self> {
        Self::of(shape, !axis_bit(shape, axis)?)
    }

    fn of(shape: &Shape, reduced: u8) -> Result<Self> {
        let (mut kept, mut repeats) = ([1; MAX_RANK], 1);
        for (axis, (slot, &size)) in kept.iter_mut().zip(shape.sizes()).enumerate() {
            if reduced >> axis & 1 == 0 {
                *slot = size;
            } else {
                repeats *= size;
            }
        }
        let layout =
            Broadcast::new(&kept, shape).ok_or(Error::shape("shape", shape.sizes(), "fewer axes", None))?;
        Ok(Self { layout, results: kept.iter().product(), repeats })
    }

    /// Whether the elements of each result are neighbours, and there are some.
    pub(super) fn is_by_rows(&self) -> bool {
        !self.layout.is_empty() && !self.layout.inner_kept && self.layout.group(0).get() == self.repeats
    }

    pub(super) fn len(&self) -> usize {
        self.results * self.repeats
    }
}

fn axis_bit(shape: &Shape, axis: isize) -> Result<u8> {
    let rank = shape.sizes().len();
    let index = if axis < 0 { rank.wrapping_add_signed(axis) } else { axis.unsigned_abs() };
    if index >= rank {
        return Err(Error::integer(ErrorKind::InvalidOption, "axis", axis, "a value in [-rank, rank)"));
    }
    Ok(1 << index)
}

//! A slice with a shape.

use crate::error::{Error, ErrorKind, MAX_RANK, Result};
use core::fmt;

/// Sizes whose product, leaving out zeros, fits in `usize`; so does that of any subset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shape {
    /// 1 beyond the rank.
    sizes: [usize; MAX_RANK],
    rank: u8,
}

impl Shape {
    pub(crate) const SCALAR: Self = Self { sizes: [1; MAX_RANK], rank: 0 };

    pub(crate) fn new(sizes: &[usize]) -> Result<Self> {
        if sizes.len() > MAX_RANK {
            return Err(Error::integer(ErrorKind::Shape, "rank", sizes.len(), "at most 6"));
        }
        let (mut shape, mut product) = (Self { rank: sizes.len() as u8, ..Self::SCALAR }, 1_usize);
        for (slot, &size) in shape.sizes.iter_mut().zip(sizes) {
            *slot = size;
            product = product.checked_mul(size.max(1)).ok_or(Error::new(
                ErrorKind::Overflow,
                "shape",
                "the product of the sizes overflows usize",
            ))?;
        }
        Ok(shape)
    }

    #[inline]
    pub(crate) const fn vector(len: usize) -> Self {
        Self { sizes: [len, 1, 1, 1, 1, 1], rank: 1 }
    }

    #[inline]
    pub(crate) fn sizes(&self) -> &[usize] {
        self.sizes.get(..self.rank.into()).unwrap_or_default()
    }

    /// The number of elements.
    #[inline]
    pub(crate) fn count(&self) -> usize {
        self.sizes.iter().product()
    }

    /// The leading axes and the size of the last, unless this is a scalar.
    #[inline]
    pub(crate) fn split_last(mut self) -> Option<(Self, usize)> {
        self.rank = self.rank.checked_sub(1)?;
        let last = core::mem::replace(self.sizes.get_mut(usize::from(self.rank))?, 1);
        Some((self, last))
    }

    /// Shape `[rows, columns]`, for sizes whose product is known to fit.
    pub(crate) const fn matrix(rows: usize, columns: usize) -> Self {
        Self { sizes: [rows, columns, 1, 1, 1, 1], rank: 2 }
    }

    /// With a last axis of another size, which is known to fit.
    pub(crate) fn with_last(mut self, size: usize) -> Self {
        if let Some(last) = self.sizes.get_mut(usize::from(self.rank).wrapping_sub(1)) {
            *last = size;
        }
        self
    }

    /// Without a last axis of size 1 that makes it one axis longer than `other`.
    #[inline]
    pub(crate) fn squeezed_to(self, other: &Self) -> Self {
        match self.split_last() {
            Some((leading, 1)) if leading.rank == other.rank => leading,
            _ => self,
        }
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sizes().fmt(f)
    }
}

/// A borrowed tensor: contiguous, row-major, of at most six axes.
///
/// A slice, array or `Vec` converts into a vector, so most calls take those directly.
///
/// ```
/// use losskit::View;
/// let data = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
/// assert_eq!(View::new(&data, &[2, 3])?, View::matrix(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]));
/// assert_eq!(View::vector(&data).shape(), [6]);
/// assert_eq!(View::vector(&data).as_slice(), data);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Debug, PartialEq)]
pub struct View<'a, T> {
    pub(crate) data: &'a [T],
    pub(crate) shape: Shape,
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T> View<'a, T> {
    /// `data` with this shape; `&[]` is a scalar.
    ///
    /// # Errors
    /// If the shape has too many axes, or another number of elements than `data`.
    pub fn new(data: &'a [T], shape: &[usize]) -> Result<Self> {
        let shape = Shape::new(shape)?;
        Error::check_length("data", data.len(), shape.count())?;
        Ok(Self { data, shape })
    }

    /// Shape `[data.len()]`.
    pub const fn vector(data: &'a [T]) -> Self {
        Self { data, shape: Shape::vector(data.len()) }
    }

    /// Shape `[rows.len(), N]`.
    pub const fn matrix<const N: usize>(rows: &'a [[T; N]]) -> Self {
        Self { data: rows.as_flattened(), shape: Shape::matrix(rows.len(), N) }
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        self.shape.sizes()
    }

    /// The elements, in row-major order.
    pub const fn as_slice(&self) -> &'a [T] {
        self.data
    }
}

impl<'a, T> From<&'a [T]> for View<'a, T> {
    fn from(data: &'a [T]) -> Self {
        Self::vector(data)
    }
}

impl<'a, T, const N: usize> From<&'a [T; N]> for View<'a, T> {
    fn from(data: &'a [T; N]) -> Self {
        Self::vector(data)
    }
}

#[cfg(feature = "std")]
impl<'a, T> From<&'a std::vec::Vec<T>> for View<'a, T> {
    fn from(data: &'a std::vec::Vec<T>) -> Self {
        Self::vector(data)
    }
}

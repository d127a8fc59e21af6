//! A slice with a shape.

use crate::error::{Error, ErrorKind, InRange, MAX_RANK, Result};
use core::fmt;

/// Sizes whose product, leaving out zeros, fits in `usize`; so does that of any subset.
#[derive(Clone, Copy, Eq)]
pub(crate) struct Shape {
    /// 1 beyond the rank.
    sizes: [usize; MAX_RANK],
    rank: u8,
}

impl Shape {
    pub(crate) const SCALAR: Self = Self { sizes: [1; MAX_RANK], rank: 0 };

    // The rank stays in sight of the compiler, which links less of the driver if it knows it.
    #[inline(always)]
    pub(crate) fn new(sizes: &[usize]) -> Result<Self> {
        let mut padded = [1; MAX_RANK];
        Self::check_and_copy(sizes, &mut padded)?;
        Ok(Self { sizes: padded, rank: sizes.len() as u8 })
    }

    #[cfg_attr(hosted, inline)]
    #[cfg_attr(not(hosted), inline(never))]
    fn check_and_copy(sizes: &[usize], padded: &mut [usize; MAX_RANK]) -> Result<()> {
        if sizes.len() > MAX_RANK {
            return Err(Error::integer(ErrorKind::Shape, "rank", sizes.len(), "at most 6"));
        }
        let mut product = 1_usize;
        for (slot, &size) in padded.iter_mut().zip(sizes) {
            *slot = size;
            let Some(next) = product.checked_mul(size.max(1)) else {
                return Err(Error::new(
                    ErrorKind::Overflow,
                    "shape",
                    "the product of the sizes overflows usize",
                ));
            };
            product = next;
        }
        Ok(())
    }

    #[inline]
    pub(crate) const fn vector(len: usize) -> Self {
        Self { sizes: [len, 1, 1, 1, 1, 1], rank: 1 }
    }

    #[inline]
    pub(crate) fn sizes(&self) -> &[usize] {
        self.sizes.part(0..self.rank())
    }

    #[inline]
    pub(crate) fn rank(&self) -> usize {
        self.rank.into()
    }

    /// The number of elements.
    #[inline]
    pub(crate) const fn count(&self) -> usize {
        // Written out, since a build for size would not unroll it.
        let [a, b, c, d, e, f] = self.sizes;
        a * b * c * d * e * f
    }

    /// The index of an axis, which counts from the end if it is negative.
    #[inline]
    pub(crate) fn axis(&self, axis: isize) -> Option<usize> {
        let index = if axis < 0 { self.rank().wrapping_add_signed(axis) } else { axis.unsigned_abs() };
        (index < self.rank()).then_some(index)
    }

    /// The size of an axis; 1 beyond the rank.
    #[inline]
    pub(crate) fn size(&self, axis: usize) -> usize {
        self.sizes.get(axis).copied().unwrap_or(1)
    }

    /// The leading axes and the size of the last, unless this is a scalar.
    #[inline]
    pub(crate) fn split_last(&self) -> Option<(Self, usize)> {
        self.axis(-1).map(|last| (self.without(last), self.size(last)))
    }

    /// Shape `[rows, columns]`, for sizes whose product is known to fit.
    pub(crate) const fn matrix(rows: usize, columns: usize) -> Self {
        Self { sizes: [rows, columns, 1, 1, 1, 1], rank: 2 }
    }

    /// With another size, which is known to fit, on one of its axes.
    #[inline]
    pub(crate) fn with_size(mut self, axis: usize, size: usize) -> Self {
        debug_assert!(axis < self.rank());
        self.sizes.set(axis, size);
        self
    }

    /// Without one of its axes.
    #[inline]
    pub(crate) fn without(&self, axis: usize) -> Self {
        debug_assert!(axis < self.rank());
        let mut shape = Self { rank: self.rank.wrapping_sub(1), ..*self };
        for index in axis..self.rank() {
            shape.sizes.set(index, self.size(index + 1));
        }
        shape
    }

    /// With a new axis of size 1 at this index, for which there is room.
    pub(crate) fn with_unit_axis(&self, axis: usize) -> Self {
        debug_assert!(axis <= self.rank() && self.rank() < MAX_RANK);
        let mut shape = Self { rank: self.rank + 1, ..*self };
        for index in axis..self.rank() {
            shape.sizes.set(index + 1, self.size(index));
        }
        shape.with_size(axis, 1)
    }

    /// Whether it has one axis more than `other`, and a size of 1 at this index.
    #[inline]
    pub(crate) fn has_spare_axis(&self, axis: usize, other: &Self) -> bool {
        self.rank() == other.rank() + 1 && self.size(axis) == 1
    }

    /// Whether it is `rows`, with or without a class axis of size 1 at this index.
    #[inline]
    pub(crate) fn is_one_per_row(&self, axis: usize, rows: &Self) -> bool {
        self == rows || (self.has_spare_axis(axis, rows) && self.without(axis) == *rows)
    }
}

impl PartialEq for Shape {
    // A derived comparison would call `memcmp`, which firmware runs byte by byte.
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank && self.sizes().iter().zip(&other.sizes).all(|(own, other)| own == other)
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
    #[inline(always)]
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

impl<'a, T> From<&'a mut [T]> for View<'a, T> {
    fn from(data: &'a mut [T]) -> Self {
        Self::vector(data)
    }
}

#[cfg(feature = "std")]
impl<'a, T> From<&'a std::vec::Vec<T>> for View<'a, T> {
    fn from(data: &'a std::vec::Vec<T>) -> Self {
        Self::vector(data)
    }
}

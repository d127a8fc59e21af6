//! The operands of a product, and walking their rows.

use crate::error::{Error, ErrorKind, InRange, Result};
use crate::operand::{Real, Source};
use core::num::NonZeroUsize;
use core::ops::Range;

/// Element `[i, j]` is number `start + i·stride + j` of `values`; if it is transposed, `start + i + j·stride`.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<V> {
    pub(crate) values: V,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(super) start: usize,
    pub(super) stride: usize,
    pub(crate) is_transposed: bool,
}

/// One that is read where it lies.
pub(crate) type Plain<'a, T> = Matrix<&'a [T]>;

/// One that is read a block at a time, and so may be stored in any type.
pub(crate) type Stored<'a, T> = Matrix<&'a Source<'a, T>>;

impl<V> Matrix<V> {
    /// `rows · columns` values, row-major.
    #[inline(always)]
    pub(crate) fn new(values: V, rows: usize, columns: usize) -> Self {
        Self { values, rows, columns, start: 0, stride: columns, is_transposed: false }
    }

    #[inline(always)]
    pub(crate) fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, is_transposed: !self.is_transposed, ..self }
    }

    /// Some of its columns. Only [`multiply_stored`](super::multiply_stored) takes such a part.
    #[inline(always)]
    pub(crate) fn columns(self, columns: Range<usize>) -> Self {
        debug_assert!(columns.end <= self.columns);
        Self { start: self.index(0, columns.start), columns: columns.len(), ..self }
    }

    #[inline(always)]
    pub(super) fn index(&self, row: usize, column: usize) -> usize {
        let (line, within) = if self.is_transposed { (column, row) } else { (row, column) };
        self.start + line * self.stride + within
    }

    /// The same shape over other values.
    #[inline(always)]
    pub(crate) fn over<W>(&self, values: W) -> Matrix<W> {
        let Self { rows, columns, start, stride, is_transposed, .. } = *self;
        Matrix { values, rows, columns, start, stride, is_transposed }
    }
}

impl<T: Real> Plain<'_, T> {
    #[inline(always)]
    pub(crate) fn get(&self, row: usize, column: usize) -> T {
        self.values.element(self.index(row, column))
    }
}

/// Terms that are summed apart, as a blocked product does, to curb the drift of a long sum.
pub(super) const RUN: usize = 256;

// Unlike `chunks_exact`, these neither divide nor hold a panic path in a build for size.
#[inline(always)]
pub(crate) fn rows<T>(mut matrix: &[T], width: NonZeroUsize) -> impl Iterator<Item = &[T]> {
    core::iter::from_fn(
        #[inline(always)]
        move || matrix.split_off(..width.get()),
    )
}

#[inline(always)]
pub(crate) fn rows_mut<T>(mut matrix: &mut [T], width: NonZeroUsize) -> impl Iterator<Item = &mut [T]> {
    core::iter::from_fn(
        #[inline(always)]
        move || matrix.split_off_mut(..width.get()),
    )
}

/// Makes each row of `matrix` a copy of `row`, unless that is empty.
#[inline(always)]
pub(crate) fn fill_rows<T: Real>(row: &[T], matrix: &mut [T]) {
    if let Some(width) = NonZeroUsize::new(row.len()) {
        rows_mut(matrix, width).for_each(|out| crate::math::copy(row, out));
    }
}

/// The number of rows, if buffers of these names and lengths hold equally many of a layer's inputs and outputs.
#[inline]
pub(crate) fn batch_rows(
    [inputs, outputs]: [usize; 2],
    input: (&'static str, usize),
    output: (&'static str, usize),
) -> Result<usize> {
    let widths = NonZeroUsize::new(inputs).zip(NonZeroUsize::new(outputs));
    let (inputs, outputs) =
        widths.ok_or(Error::new(ErrorKind::InvalidOption, "layer", "has no inputs or no outputs"))?;
    if input.1 % inputs != 0 {
        let needs = "a length that is a multiple of the layer's inputs";
        return Err(Error::integer(ErrorKind::Length, input.0, input.1, needs));
    }
    Error::check_length(output.0, output.1, (input.1 / inputs).saturating_mul(outputs.get()))?;
    Ok(input.1 / inputs)
}

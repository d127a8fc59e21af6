//! Walking the rows of a layer's matrices.

use crate::error::{Error, ErrorKind, Result};
use core::num::NonZeroUsize;

/// Terms that are summed apart, as a blocked product does, to curb the drift of a long sum.
pub(super) const RUN: usize = 256;

// Unlike `chunks_exact`, these neither divide nor hold a panic path in a build for size.
#[inline(always)]
pub(super) fn rows<T>(mut matrix: &[T], width: NonZeroUsize) -> impl Iterator<Item = &[T]> {
    core::iter::from_fn(
        #[inline(always)]
        move || matrix.split_off(..width.get()),
    )
}

#[inline(always)]
pub(super) fn rows_mut<T>(mut matrix: &mut [T], width: NonZeroUsize) -> impl Iterator<Item = &mut [T]> {
    core::iter::from_fn(
        #[inline(always)]
        move || matrix.split_off_mut(..width.get()),
    )
}

/// A layer's inputs and outputs, if buffers of these names and lengths hold equally many rows of each.
#[inline]
pub(super) fn widths(
    [inputs, outputs]: [usize; 2],
    input: (&'static str, usize),
    output: (&'static str, usize),
) -> Result<(NonZeroUsize, NonZeroUsize)> {
    let widths = NonZeroUsize::new(inputs).zip(NonZeroUsize::new(outputs));
    let (inputs, outputs) =
        widths.ok_or(Error::new(ErrorKind::InvalidOption, "layer", "has no inputs or no outputs"))?;
    if input.1 % inputs != 0 {
        let needs = "a length that is a multiple of the layer's inputs";
        return Err(Error::integer(ErrorKind::Length, input.0, input.1, needs));
    }
    Error::check_length(output.0, output.1, (input.1 / inputs).saturating_mul(outputs.get()))?;
    Ok((inputs, outputs))
}

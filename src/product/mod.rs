//! The matrix product, without allocation.
//!
//! Within a call every element of the result is summed in the same order, which is rule 6. That order
//! depends on the shapes, the layouts and the backend, but not on the number of threads.

#[cfg(simd)]
mod blocked;
mod matrix;
mod plain;
mod scalar;
mod thin;

pub(crate) use matrix::{Matrix, Plain, Stored, batch_rows, fill_rows, rows, rows_mut};
pub(crate) use thin::sum_rows;

use crate::operand::{Real, Sink, precompiled};
#[cfg(simd)]
use crate::{operand::Source, simd::Engine};

/// Records `left · right`, row-major, in `out`. Both are whole, and at most one is transposed.
#[inline(always)]
pub(crate) fn multiply<T: Real>(left: Plain<'_, T>, right: Plain<'_, T>, out: Sink<'_, T>) {
    debug_assert!(left.columns == right.rows && out.out.len() == left.rows * right.columns);
    #[cfg(simd)]
    {
        precompiled!(fn run(left: &Plain<'_, T>, right: &Plain<'_, T>, out: Sink<'_, T>) = choose);
        run(&left, &right, out);
    }
    #[cfg(not(simd))]
    thin::multiply(left, right, out);
}

#[cfg(simd)]
fn choose<T: Real>(left: &Plain<'_, T>, right: &Plain<'_, T>, mut out: Sink<'_, T>) {
    /// With no more rows or columns than this, a tile would be mostly empty.
    const THIN: usize = 2;
    let has_few_rows = left.rows <= THIN;
    let has_few_columns = right.columns <= if right.is_transposed && left.columns > 16 { THIN } else { 1 };
    let is_small = (left.rows * right.columns).saturating_mul(left.columns) <= 2048;
    if left.columns == 0 {
        out.zero();
    } else if has_few_rows || has_few_columns || is_small || matches!(Engine::current(), Engine::Scalar) {
        thin::multiply(*left, *right, out);
    } else {
        multiply_stored(left, &right.over(&Source::native(right.values)), out);
    }
}

/// As [`multiply`], for any layouts and any storage of `right`. The storage does not change the bits.
#[inline(always)]
pub(crate) fn multiply_stored<T: Real>(left: &Plain<'_, T>, right: &Stored<'_, T>, out: Sink<'_, T>) {
    multiply_in(&mut [], left, right, out);
}

/// The scratch memory that makes products of about so many multiplications faster. For small ones it is none.
pub(crate) const fn room_len<T>(multiplications: usize) -> usize {
    if cfg!(simd) && multiplications >= 1 << 24 { (512 << 10) / size_of::<T>() } else { 0 }
}

precompiled!(
    /// As [`multiply_stored`], with [`room_len`] elements of scratch memory.
    pub(crate) fn multiply_in(room: &mut [T], left: &Plain<'_, T>, right: &Stored<'_, T>, out: Sink<'_, T>) = run_stored
);

#[inline(always)]
fn run_stored<T: Real>(room: &mut [T], left: &Plain<'_, T>, right: &Stored<'_, T>, out: Sink<'_, T>) {
    debug_assert!(left.columns == right.rows && out.out.len() == left.rows * right.columns);
    debug_assert!(room.is_empty() || room.len() == room_len::<T>(usize::MAX));
    #[cfg(simd)]
    if left.columns > 0 && !out.out.is_empty() && !matches!(Engine::current(), Engine::Scalar) {
        return blocked::multiply(left, right, out, room);
    }
    plain::multiply(left, right, out);
}

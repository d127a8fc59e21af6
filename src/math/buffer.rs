//! Stack memory that costs nothing until it is used.

use crate::error::InRange;

/// Elements in a stack buffer: enough to hide the cost of a call, and little on a microcontroller.
pub(crate) const BLOCK: usize = if cfg!(hosted) { 256 } else { 4 };

/// Room for `N` elements. Safe code must clear an array before it uses any of it, so a short call
/// gets a second one, of `FEW`.
///
/// Make each with its own call of `new`. An array of constants would be filled with zeros.
pub(crate) struct Buffer<E, const N: usize = BLOCK, const FEW: usize = { BLOCK / 16 }> {
    few: Option<[E; FEW]>,
    all: Option<[E; N]>,
}

/// Lends a slice of any length up to its capacity.
#[cfg_attr(not(simd), expect(dead_code, reason = "only the vector layouts use all of it"))]
pub(crate) trait Scratch<E> {
    const CAPACITY: usize;

    fn new() -> Self;

    /// The first `len` elements. They hold what they last held, unless `len` is longer than ever before.
    fn take(&mut self, len: usize) -> &mut [E];
}

impl<E: Copy + Default, const N: usize, const FEW: usize> Buffer<E, N, FEW> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self { few: None, all: None }
    }

    /// As [`Scratch::take`].
    #[inline(always)]
    // Clearing an array must wait until it is needed.
    pub(crate) fn take(&mut self, len: usize) -> &mut [E] {
        if FEW > 0 && len <= FEW && self.all.is_none() {
            return self.few.get_or_insert_with(|| [E::default(); FEW]).part_mut(0..len);
        }
        self.all.get_or_insert_with(|| [E::default(); N]).part_mut(0..len)
    }
}

impl<E: Copy + Default, const N: usize, const FEW: usize> Scratch<E> for Buffer<E, N, FEW> {
    const CAPACITY: usize = N;

    #[inline(always)]
    fn new() -> Self {
        Self::new()
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> &mut [E] {
        self.take(len)
    }
}

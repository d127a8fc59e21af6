//! Stack memory that costs nothing until it is used.

use crate::error::{InRange, impossible};

/// Elements in a stack buffer: enough to hide the cost of a call, and little on a microcontroller.
pub(crate) const BLOCK: usize = if cfg!(hosted) { 256 } else { 4 };

const SHORT_BLOCK: usize = BLOCK / 16;

/// Room for `N` elements. Safe code must clear an array before it uses any of it, so a short call
/// gets a shorter one, of `FEW`, in the same place.
///
/// Make each with its own call of `new`. An array of constants would be filled with zeros.
pub(crate) enum Buffer<E, const N: usize = BLOCK, const FEW: usize = SHORT_BLOCK> {
    Unused,
    Few([E; FEW]),
    All([E; N]),
}

/// Bytes in a cache line.
#[cfg(simd)]
pub(crate) const LINE: usize = 64;

/// Skips less than a line, so that no vector straddles two.
#[cfg(simd)]
#[inline(always)]
pub(crate) fn from_cache_line<E>(room: &mut [E]) -> &mut [E] {
    let skipped = room.as_ptr().addr().wrapping_neg() % LINE / size_of::<E>();
    room.part_mut(skipped..room.len())
}

/// Lends a slice of any length up to its capacity.
pub(crate) trait Scratch<E> {
    /// The first `len` elements. They hold what they last held, unless `len` is longer than ever before.
    fn take(&mut self, len: usize) -> &mut [E];
}

impl<E: Copy + Default, const N: usize, const FEW: usize> Buffer<E, N, FEW> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self::Unused
    }

    /// As [`Scratch::take`].
    #[inline(always)]
    pub(crate) fn take(&mut self, len: usize) -> &mut [E] {
        match self {
            Self::All(_) => {}
            Self::Few(_) if len <= FEW => {}
            Self::Unused if FEW > 0 && len <= FEW => self.clear_few(),
            _ => self.clear_all(),
        }
        match self {
            Self::Unused => impossible(&mut []),
            Self::Few(few) => few.part_mut(0..len),
            Self::All(all) => all.part_mut(0..len),
        }
    }

    // Inlined without optimization, these would leave a copy of the array in the caller's frame.
    #[inline]
    fn clear_few(&mut self) {
        *self = Self::Few([E::default(); FEW]);
    }

    #[inline]
    fn clear_all(&mut self) {
        *self = Self::All([E::default(); N]);
    }
}

impl<E: Copy + Default, const N: usize, const FEW: usize> Scratch<E> for Buffer<E, N, FEW> {
    #[inline(always)]
    fn take(&mut self, len: usize) -> &mut [E] {
        self.take(len)
    }
}

//! The stack memory of the vector layouts.

use crate::error::InRange;
use crate::math::{Float, Scratch};

/// Bytes in a cache line.
const LINE: usize = 64;

/// A buffer of 8 KB and a little, whose slices start on a cache line so that no vector straddles two.
pub(super) struct Page<T: Float>(T::Page);

impl<T: Float> Scratch<T> for Page<T> {
    const CAPACITY: usize = T::Page::CAPACITY - LINE / size_of::<T>();

    // Inlined without optimization, each layer of this would leave a copy of the page in the caller's frame.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn new() -> Self {
        Self(Scratch::new())
    }

    #[inline(always)]
    fn take(&mut self, len: usize) -> &mut [T] {
        let room = self.0.take(len + LINE / size_of::<T>());
        let skipped = room.as_ptr().addr().wrapping_neg() % LINE / size_of::<T>();
        room.part_mut(skipped..skipped + len)
    }
}

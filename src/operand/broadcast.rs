//! Index arithmetic between a tensor and a smaller one that broadcasts to it.

use super::{BLOCK, Buffer, Real, Shape};
use crate::error::MAX_RANK;
use crate::math::Operand;
use core::num::NonZeroUsize;
use core::ops::Range;

/// The large tensor's axes with like neighbours merged, so that groups which the small one has
/// (*kept*) alternate with groups that it is *repeated* along.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Broadcast {
    /// Innermost first, padded with 1.
    groups: [NonZeroUsize; MAX_RANK],
    pub(crate) inner_kept: bool,
    empty: bool,
}

impl Broadcast {
    /// `small` lines up with the first axes of `large`. `None` unless each size is equal or 1.
    pub(crate) fn new(small: &[usize], large: &Shape) -> Option<Self> {
        let mut layout =
            Self { groups: [NonZeroUsize::MIN; MAX_RANK], inner_kept: true, empty: large.count() == 0 };
        let (mut group, mut previous) = (0, None);
        for (&own, &size) in small.iter().zip(large.sizes()).rev() {
            if own != size && own != 1 {
                return None;
            }
            let Some(size) = NonZeroUsize::new(size).filter(|size| size.get() > 1) else { continue };
            let kept = own != 1;
            match previous.replace(kept) {
                None => layout.inner_kept = kept,
                Some(previous) => group += usize::from(previous != kept),
            }
            let slot = layout.groups.get_mut(group)?;
            *slot = slot.saturating_mul(size);
        }
        Some(layout)
    }

    /// The size of group `index`, counted from the innermost.
    #[inline]
    pub(crate) fn group(&self, index: usize) -> NonZeroUsize {
        self.groups.get(index).copied().unwrap_or(NonZeroUsize::MIN)
    }

    /// Whether the large tensor has no elements; the group sizes then leave its zeros out.
    pub(crate) fn is_empty(&self) -> bool {
        self.empty
    }

    fn is_kept(&self, group: usize) -> bool {
        group.is_multiple_of(2) == self.inner_kept
    }

    /// The product of the kept or of the repeated groups.
    pub(crate) fn count(&self, kept: bool) -> usize {
        (0..MAX_RANK)
            .filter(|&group| self.is_kept(group) == kept)
            .map(|group| self.group(group).get())
            .product()
    }

    /// What position `index` among the kept, or among the repeated, adds to a large index.
    pub(crate) fn large_offset(&self, kept: bool, mut index: usize) -> usize {
        let (mut offset, mut stride) = (0, 1);
        for (group, &size) in self.groups.iter().enumerate() {
            if self.is_kept(group) == kept && index > 0 {
                offset += index % size * stride;
                index /= size;
            }
            stride *= size.get();
        }
        offset
    }

    /// The element of the small tensor under element `index` of the large.
    pub(crate) fn small_index(&self, mut index: usize) -> usize {
        let (mut offset, mut stride) = (0, 1);
        for (group, &size) in self.groups.iter().enumerate() {
            if index == 0 {
                break;
            }
            if self.is_kept(group) {
                offset += index % size * stride;
                stride *= size.get();
            }
            index /= size;
        }
        offset
    }
}

/// A small tensor read as if it were the large one.
#[derive(Clone, Copy)]
pub(crate) struct Expanded<'a, T> {
    pub(crate) values: Operand<'a, T>,
    pub(crate) layout: Broadcast,
}

impl<'a, T: Real> Expanded<'a, T> {
    /// The longest range that `read` takes.
    pub(crate) fn span_limit(&self) -> usize {
        if self.layout.group(1).get() == 1 { usize::MAX } else { BLOCK }
    }

    pub(crate) fn read<'b>(&self, range: Range<usize>, buffer: &'b mut Buffer<T>) -> Operand<'b, T>
    where
        'a: 'b,
    {
        self.read_through(range, buffer)
    }

    /// As `read`, for a range of at most `N`.
    #[inline(always)]
    pub(crate) fn read_through<'b, const N: usize>(
        &self,
        range: Range<usize>,
        buffer: &'b mut Buffer<T, N>,
    ) -> Operand<'b, T>
    where
        'a: 'b,
    {
        let inner = self.layout.group(0);
        if range.start % inner + range.len() > inner.get() {
            let out = buffer.take(range.len());
            self.copy_to(range.start, out);
            return Operand::each(out);
        }
        self.run(self.layout.small_index(range.start), range.len())
    }

    /// The values along the innermost group, from element `first` of the small tensor.
    #[inline]
    fn run(&self, first: usize, len: usize) -> Operand<'a, T> {
        if self.layout.inner_kept {
            self.values.slice(first..first + len)
        } else {
            Operand::all(self.values.get(first))
        }
    }

    /// Fills `out` with the values from `start` on.
    pub(crate) fn copy_to(&self, start: usize, mut out: &mut [T]) {
        /// A short run is written this wide, and the next one overwrites the surplus.
        const SHORT: usize = 8;
        let Broadcast { groups: [inner, outer @ ..], inner_kept, .. } = self.layout;
        let mut skip = start % inner;
        let mut first = self.layout.small_index(start - skip);
        // An odometer over the outer groups, so that no run pays for a division.
        let (mut rest, mut digits) = (start / inner, [0; MAX_RANK - 1]);
        for (digit, size) in digits.iter_mut().zip(outer) {
            (*digit, rest) = if rest < size.get() { (rest, 0) } else { (rest % size, rest / size) };
        }
        while !out.is_empty() {
            let wide_run = |first: usize| match self.values.values().get(first..).and_then(<[T]>::first_chunk)
            {
                _ if !inner_kept => [self.values.get(first); SHORT],
                Some(&values) => values,
                None => core::array::from_fn(|offset| self.values.get(first + offset)),
            };
            if cfg!(simd) && skip == 0 && inner.get() <= SHORT {
                // All runs but the last along the next group, which need no odometer.
                let repeated = inner_kept.then(|| wide_run(first));
                while digits[0] + 1 < outer[0].get()
                    && let Some(wide) = out.first_chunk_mut()
                {
                    *wide = repeated.unwrap_or_else(|| [self.values.get(first); SHORT]);
                    (out, digits[0]) = (&mut out[inner.get()..], digits[0] + 1);
                    first += usize::from(!inner_kept);
                }
            }
            let len = out.len().min(inner.get() - skip);
            let from = first + if inner_kept { skip } else { 0 };
            match out.first_chunk_mut::<SHORT>().filter(|_| cfg!(simd) && len <= SHORT) {
                Some(wide) => *wide = wide_run(from),
                None => self.run(from, len).copy_to(&mut out[..len]),
            }
            (out, skip) = (&mut out[len..], 0);

            let (mut stride, mut kept) = (if inner_kept { inner.get() } else { 1 }, !inner_kept);
            for (digit, size) in digits.iter_mut().zip(outer) {
                let step = if kept { stride } else { 0 };
                if *digit + 1 < size.get() {
                    (*digit, first) = (*digit + 1, first + step);
                    break;
                }
                (*digit, first) = (0, first - *digit * step);
                (stride, kept) = (if kept { stride * size.get() } else { stride }, !kept);
            }
        }
    }
}

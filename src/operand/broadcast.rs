//! Index arithmetic between a tensor and a smaller one that broadcasts to it.

use super::{Real, Shape, Source};
use crate::error::{InRange, MAX_RANK};
use crate::math::{BLOCK, Scratch, Values};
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
    /// For `count` elements, each with a value of its own or all with the same.
    #[inline]
    pub(crate) fn flat(count: usize, kept: bool) -> Self {
        let mut groups = [NonZeroUsize::MIN; MAX_RANK];
        groups[0] = NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN);
        Self { groups, inner_kept: kept || count <= 1, empty: count == 0 }
    }

    /// `small` lines up with the axes of `large` from `first` on. `None` unless each size is equal or 1.
    #[inline(never)]
    pub(crate) fn new(small: &Shape, first: usize, large: &Shape) -> Option<Self> {
        let mut layout =
            Self { groups: [NonZeroUsize::MIN; MAX_RANK], inner_kept: true, empty: large.count() == 0 };
        let (mut group, mut previous) = (0, None);
        for (axis, &size) in large.sizes().iter().enumerate().rev() {
            let own = axis.checked_sub(first).map_or(1, |axis| small.size(axis));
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

    /// How many elements of the large tensor lie over each of the small.
    #[inline(never)]
    pub(crate) fn repeats(&self) -> usize {
        if self.empty { 0 } else { self.count(false) }
    }

    /// What position `index` among the kept, or among the repeated, adds to a large index.
    #[cfg_attr(not(hosted), inline(never))]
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
    #[cfg_attr(not(hosted), inline(never))]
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
    pub(crate) source: &'a Source<'a, T>,
    pub(crate) layout: Broadcast,
}

impl<'a, T: Real> Expanded<'a, T> {
    /// Whether all of the large tensor is one group.
    #[inline(always)]
    pub(crate) fn is_flat(&self) -> bool {
        self.layout.group(1).get() == 1
    }

    /// The longest range that `read` takes with a buffer of one block.
    #[inline(always)]
    pub(crate) fn span_limit(&self) -> usize {
        if self.is_flat() { self.source.span_limit() } else { BLOCK }
    }

    #[cfg_attr(hosted, inline)]
    #[cfg_attr(not(hosted), inline(never))]
    pub(crate) fn read<'b>(&self, range: Range<usize>, buffer: &'b mut impl Scratch<T>) -> Values<'b, T>
    where
        'a: 'b,
    {
        if let Some(value) = self.source.as_constant() {
            return Values::all(value);
        }
        let (inner, len) = (self.layout.group(0), range.len());
        let first = if self.is_flat() {
            if self.layout.inner_kept { range.start } else { 0 }
        } else if cfg!(hosted) && range.start % inner + len <= inner.get() {
            self.layout.small_index(range.start)
        } else {
            return Values::each(self.fetch(range.start, buffer.take(len)));
        };
        if !self.layout.inner_kept {
            Values::all(self.source.get(first))
        } else if const { cfg!(hosted) } {
            Values::each(self.source.slice(first..first + len, buffer))
        } else {
            Values::each(match self.source.contiguous(range) {
                Some(values) => values,
                None => self.fetch(first, buffer.take(len)),
            })
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> T {
        self.source.get(self.layout.small_index(index))
    }

    /// [`copy_to`](Self::copy_to) for at most a block. A microcontroller takes each value on its own,
    /// in a fraction of the flash and stack.
    #[cfg_attr(hosted, inline(always))]
    #[cfg_attr(not(hosted), inline(never))]
    pub(crate) fn fetch<'b>(&self, start: usize, out: &'b mut [T]) -> &'b mut [T] {
        if const { cfg!(hosted) } {
            self.copy_to(start, out);
        } else {
            out.iter_mut().zip(start..).for_each(|(slot, index)| *slot = self.get(index));
        }
        out
    }

    /// Fills `out` with the values from `start` on.
    #[inline(never)]
    pub(crate) fn copy_to(&self, start: usize, out: &mut [T]) {
        let (inner, inner_kept) = (self.layout.group(0), self.layout.inner_kept);
        #[cfg(hosted)]
        if !self.is_flat()
            && let Some(values) = self.source.contiguous(0..self.layout.count(true))
        {
            return self.layout.expand(values, start, out);
        }
        let mut done = 0;
        while done < out.len() {
            let (index, left) = (start + done, out.len() - done);
            let len = left.min(inner.get() - index % inner);
            let (first, run) = (self.layout.small_index(index), out.part_mut(done..done + len));
            if inner_kept || cfg!(not(hosted)) {
                // A step of 0 repeats one element.
                self.source.gather(first, inner_kept.into(), run);
            } else {
                run.fill(self.source.get(first));
            }
            done += len;
        }
    }
}

#[cfg(hosted)]
impl Broadcast {
    /// As [`Expanded::copy_to`], without the division and the call that would dominate short runs.
    fn expand<T: Real>(&self, values: &[T], start: usize, mut out: &mut [T]) {
        /// A short run is written this wide, and the next one overwrites the surplus.
        const SHORT: usize = 8;
        let Self { groups: [inner, outer @ ..], inner_kept, .. } = *self;
        let mut skip = start % inner;
        let mut first = self.small_index(start - skip);
        // An odometer over the outer groups.
        let (mut rest, mut digits) = (start / inner, [0; MAX_RANK - 1]);
        for (digit, size) in digits.iter_mut().zip(outer) {
            (*digit, rest) = if rest < size.get() { (rest, 0) } else { (rest % size, rest / size) };
        }
        let wide_run = |first: usize| match values.get(first..).and_then(<[T]>::first_chunk) {
            _ if !inner_kept => [values.element(first); SHORT],
            Some(&values) => values,
            // The surplus may lie beyond the values.
            None => core::array::from_fn(|offset| values.get(first + offset).copied().unwrap_or(T::ZERO)),
        };
        while !out.is_empty() {
            if skip == 0 && inner.get() <= SHORT {
                // All runs but the last along the next group, which need no odometer.
                let repeated = inner_kept.then(|| wide_run(first));
                while digits[0] + 1 < outer[0].get()
                    && let Some(wide) = out.first_chunk_mut()
                {
                    *wide = repeated.unwrap_or_else(|| [values.element(first); SHORT]);
                    (out, digits[0]) = (&mut out[inner.get()..], digits[0] + 1);
                    first += usize::from(!inner_kept);
                }
            }
            let len = out.len().min(inner.get() - skip);
            let from = first + if inner_kept { skip } else { 0 };
            match out.first_chunk_mut::<SHORT>().filter(|_| len <= SHORT) {
                Some(wide) => *wide = wide_run(from),
                None if inner_kept => crate::math::copy(values.part(from..from + len), &mut out[..len]),
                None => out[..len].fill(values.element(from)),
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

//! The largest logits. Ties go to the lowest index, and NaN ranks as `-inf`.

use super::pass::Row;
use crate::error::{Error, ErrorKind, Result};
use crate::math::{At, spans};
use crate::operand::{Buffer, Logits, Real};
use crate::simd::{Step, dispatch};

/// The index of the largest logit, the lowest of a tie; `None` if there are none. NaN ranks as
/// `-inf`.
///
/// ```
/// assert_eq!(losskit::kernel::argmax(&[1.0, 7.0, f32::NAN, 7.0]), Some(1));
/// ```
pub fn argmax<'a, T: Real>(logits: impl Into<Logits<'a, T>>) -> Option<usize> {
    let row = Row::of(logits);
    (row.len > 0).then(|| row.argmax())
}

/// Fills `indices` with those of the `k = indices.len()` largest logits, largest first, ranked as
/// by [`argmax`]. One pass and `O(n log k)` at worst; only those `k` are sorted.
///
/// # Errors
/// If `k` is more than the number of logits.
///
/// ```
/// let mut best = [0; 3];
/// losskit::kernel::top_k(&[0.1, 0.9, 0.4, 0.9, 0.0], &mut best)?;
/// assert_eq!(best, [1, 3, 2]);
/// # Ok::<(), losskit::Error>(())
/// ```
pub fn top_k<'a, T: Real>(logits: impl Into<Logits<'a, T>>, indices: &mut [usize]) -> Result<()> {
    let row = Row::of(logits);
    if indices.len() > row.len {
        return Err(Error::integer(ErrorKind::Length, "k", indices.len(), "at most the number of logits"));
    }
    row.top_k(indices);
    Ok(())
}

impl<T: Real> Row<'_, T> {
    /// 0 for an empty row.
    pub(crate) fn argmax(&self) -> usize {
        dispatch!(T, self.len, argmax_lanes(self))
    }

    /// `indices` is no longer than the row.
    pub(crate) fn top_k(&self, indices: &mut [usize]) {
        // The candidates form a heap with the worst on top, which each better logit replaces.
        let heap = &mut *indices;
        heap.iter_mut()
            .enumerate()
            .for_each(|(index, slot)| *slot = self.candidate(index, self.value(index)));
        let has_rivals = heap.len() < self.len;
        if has_rivals || cfg!(not(hosted)) {
            (0..heap.len() / 2).rev().for_each(|node| self.sift_down(heap, node));
            dispatch!(T, self.len, admit_better(self, heap));
        }
        self.sort(heap);
        indices.iter_mut().for_each(|slot| *slot = self.index_of(*slot));
    }

    /// Whether a candidate holds its logit's rank above its index. Comparing two is then one
    /// instruction, and reads no logit.
    fn packs(&self) -> bool {
        size_of::<usize>() == 8 && size_of::<T>() == 4 && u32::try_from(self.len).is_ok()
    }

    fn candidate(&self, index: usize, value: T) -> usize {
        if !self.packs() {
            return index;
        }
        // Flipping all but the sign of a positive number makes larger floats smaller integers.
        let bits = (value + T::ZERO).to_single().to_bits();
        let rank = if bits >> 31 == 0 { bits ^ (u32::MAX >> 1) } else { bits };
        (u64::from(rank) << 32) as usize | index
    }

    fn index_of(&self, candidate: usize) -> usize {
        if self.packs() { candidate as u32 as usize } else { candidate }
    }

    /// With `-inf` for NaN.
    #[inline]
    fn value(&self, index: usize) -> T {
        (-T::INFINITY).at_least(self.get(index, &[]))
    }

    #[inline]
    fn is_worse(&self, a: usize, b: usize) -> bool {
        if self.packs() {
            return a > b;
        }
        let (first, second) = (self.value(a), self.value(b));
        first < second || (first == second && a > b)
    }

    /// The best first.
    #[cfg(hosted)]
    fn sort(&self, candidates: &mut [usize]) {
        if self.packs() {
            return candidates.sort_unstable();
        }
        // Without NaN the order is total, so the sort cannot panic.
        candidates.sort_unstable_by(|&a, &b| {
            self.value(b).partial_cmp(&self.value(a)).unwrap_or(core::cmp::Ordering::Equal).then(a.cmp(&b))
        });
    }

    /// The best first, from a heap. The library's sort would link a panic, and kilobytes.
    #[cfg(not(hosted))]
    fn sort(&self, mut heap: &mut [usize]) {
        while let [worst, .., last] = heap {
            core::mem::swap(worst, last);
            heap.split_off_last_mut();
            self.sift_down(heap, 0);
        }
    }

    fn sift_down(&self, heap: &mut [usize], mut node: usize) {
        loop {
            let left = 2 * node + 1;
            let child = match heap.get(left..) {
                Some(&[a, b, ..]) => left + usize::from(self.is_worse(b, a)),
                _ => left,
            };
            match heap.get_disjoint_mut([node, child]) {
                Ok([above, below]) if self.is_worse(*below, *above) => core::mem::swap(above, below),
                _ => return,
            }
            node = child;
        }
    }

    /// Offers `visit` each logit from `first` on that is at least `floor`, in order, and perhaps
    /// some others. `visit` returns the next floor, or `None` to stop.
    #[inline(always)]
    fn scan<V: Step<T>>(
        &self,
        zero: V,
        first: usize,
        mut floor: T,
        mut visit: impl FnMut(usize, T) -> Option<T>,
    ) {
        let mut buffer = Buffer::<T>::new();
        for range in spans(first..self.len, self.source.span_limit()) {
            let values =
                self.source.read(self.start + range.start..self.start + range.end, &mut buffer).values();
            for (step, chunk) in values.chunks(V::LANES).enumerate() {
                let whole = V::LANES > 1 && chunk.len() == V::LANES;
                if whole && !V::any(zero.splat(floor).less_equal(At::new(zero, 0, V::LANES).load(chunk))) {
                    continue;
                }
                for (lane, &value) in chunk.iter().enumerate() {
                    if value >= floor {
                        let Some(next) = visit(range.start + step * V::LANES + lane, value) else { return };
                        floor = next;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn argmax_lanes<T: Real, V: Step<T>>(zero: V, row: &Row<'_, T>) -> usize {
    let (max, mut found) = (row.max(zero, &mut Buffer::new(), &[]), 0);
    if max > -T::INFINITY {
        row.scan(zero, 0, max, |index, _| {
            found = index;
            None
        });
    }
    found
}

#[inline(always)]
fn admit_better<T: Real, V: Step<T>>(zero: V, row: &Row<'_, T>, heap: &mut [usize]) {
    let Some(&worst) = heap.first() else { return };
    let mut floor = row.value(row.index_of(worst));
    row.scan(zero, heap.len(), floor, |index, value| {
        if value > floor {
            *heap.first_mut()? = row.candidate(index, value);
            row.sift_down(heap, 0);
            floor = row.value(row.index_of(*heap.first()?));
        }
        Some(floor)
    });
}

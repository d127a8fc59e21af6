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
/// by [`argmax`]. One pass and `O(n log k)` at worst; the logits are not sorted.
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

    /// `indices` is no longer than the row. It serves as a heap with the worst candidate on top.
    pub(crate) fn top_k(&self, indices: &mut [usize]) {
        indices.iter_mut().enumerate().for_each(|(index, slot)| *slot = index);
        for node in (0..indices.len() / 2).rev() {
            self.sift_down(indices, node);
        }
        dispatch!(T, self.len, admit_better(self, indices));
        let mut heap = indices;
        while let [worst, .., last] = heap {
            core::mem::swap(worst, last);
            heap.split_off_last_mut();
            self.sift_down(heap, 0);
        }
    }

    #[inline]
    fn rank_value(&self, index: usize) -> T {
        (-T::INFINITY).at_least(self.get(index, &[]))
    }

    fn is_worse(&self, a: usize, b: usize) -> bool {
        let (first, second) = (self.rank_value(a), self.rank_value(b));
        first < second || (first == second && a > b)
    }

    fn sift_down(&self, heap: &mut [usize], mut node: usize) {
        loop {
            let left = 2 * node + 1;
            let child = match heap.get(left..) {
                Some(&[a, b, ..]) if self.is_worse(b, a) => left + 1,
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
    let mut floor = row.rank_value(worst);
    row.scan(zero, heap.len(), floor, |index, value| {
        if value > floor {
            *heap.first_mut()? = index;
            row.sift_down(heap, 0);
            floor = row.rank_value(*heap.first()?);
        }
        Some(floor)
    });
}

//! The largest logits. Ties go to the lowest index, and NaN ranks as `-inf`.

use crate::error::{Error, ErrorKind, InRange, Result};
use crate::math::{BLOCK, Buffer, Place, UNLIMITED, spans};
use crate::operand::{Geometry, Logits, Real, Source};
use crate::simd::{Step, dispatch};
use core::ops::Range;

/// Picks the likeliest class: the index of the largest logit, or `None` if there are none. A tie goes to the
/// lowest index, and NaN ranks as `-inf`.
///
/// ```
/// assert_eq!(losskit::kernel::argmax(&[1.0, 7.0, f32::NAN, 7.0]), Some(1));
/// ```
pub fn argmax<'a, T: Real>(logits: impl Into<Logits<'a, T>>) -> Option<usize> {
    let logits = logits.into();
    let line = Line::whole(&logits);
    (line.len > 0).then(|| line.argmax())
}

/// Picks the `k` likeliest classes.
///
/// It fills `indices` with those of the `k = indices.len()` largest logits, largest first, ranked as by
/// [`argmax`]. That takes one pass and `O(n log k)` at worst, since only those `k` are sorted.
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
    let logits = logits.into();
    let row = Line::whole(&logits);
    if indices.len() > row.len {
        return Err(Error::integer(ErrorKind::Length, "k", indices.len(), "at most the number of logits"));
    }
    row.top_k(indices);
    Ok(())
}

/// Calls `visit` with the number and the [`argmax`] of each of these rows.
pub(crate) fn argmax_each<T: Real>(
    logits: &Source<'_, T>,
    geometry: &Geometry,
    rows: Range<usize>,
    visit: &mut dyn FnMut(usize, usize),
) {
    #[cfg(simd)]
    if crate::rows::runs_by_lane::<T>(geometry, false) {
        return by_lane::argmax_each(logits, geometry, rows, visit);
    }
    rows.for_each(|row| visit(row, Line::new(logits, geometry, row).argmax()));
}

#[cfg(simd)]
mod by_lane {
    use super::{BLOCK, Buffer, Geometry, Range, Real, Source, spans};
    use crate::rows::{self, Batch, Class, Row, RowFormula, Work, inlined};
    use crate::simd::Lanes;

    /// The result is the class as a float, which is exact for rows that have a lane each.
    struct Argmax;

    impl<T: Real> RowFormula<T> for Argmax {
        #[inline(always)]
        fn evaluate<R: Row<T>>(&self, row: &mut R) -> R::Stat {
            let top = row.top();
            let top = row.spread(top);
            let lowest = top.splat(-T::INFINITY);
            let [first] = inlined!(row.maxima(|class| {
                [Lanes::select(lowest.at_least(class.logit()).equal(top), -class.past_own(), lowest)]
            }));
            -first
        }
    }

    pub(super) fn argmax_each<T: Real>(
        logits: &Source<'_, T>,
        geometry: &Geometry,
        rows: Range<usize>,
        visit: &mut dyn FnMut(usize, usize),
    ) {
        let mut buffer = Buffer::<T>::new();
        for rows in spans(rows, BLOCK) {
            let classes = buffer.take(rows.len());
            let work = &mut Work { rows: rows.clone(), ..Work::all(geometry, Some(classes), None) };
            rows::run_by_lane(&Argmax, &Batch::new(*geometry, logits), work);
            rows.zip(classes).for_each(|(row, class)| visit(row, class.to_index()));
        }
    }
}

/// One row whose logits are to be ranked. Unlike a row formula, that needs their indices, and stops early.
pub(crate) struct Line<'a, T> {
    source: &'a Source<'a, T>,
    start: usize,
    step: usize,
    len: usize,
    /// The logits, if they can be read where they are.
    native: Option<&'a [T]>,
}

impl<'a, T: Real> Line<'a, T> {
    #[inline(always)]
    pub(crate) fn new(source: &'a Source<'a, T>, geometry: &Geometry, row: usize) -> Self {
        let (start, step, len) = (geometry.start(row), geometry.step(), geometry.classes);
        Self { source, start, step, len, native: source.contiguous(start..start + len).filter(|_| step == 1) }
    }

    #[inline(always)]
    fn whole(logits: &'a Logits<'a, T>) -> Self {
        Self::new(&logits.source, &Geometry::matrix(1, logits.shape.count()), 0)
    }

    #[inline(always)]
    fn spans(&self, first: usize) -> impl Iterator<Item = Range<usize>> + use<T> {
        spans(first..self.len, if self.native.is_some() { UNLIMITED } else { BLOCK })
    }

    #[inline(always)]
    fn read<'b>(&'b self, span: Range<usize>, buffer: &'b mut Buffer<T>) -> &'b [T] {
        if let Some(logits) = self.native {
            return logits.part(span);
        }
        let out = buffer.take(span.len());
        self.source.gather(self.start + span.start * self.step, self.step, out);
        out
    }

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
        let logit = match self.native {
            Some(logits) => logits.element(index),
            None => self.source.get(self.start + index * self.step),
        };
        (-T::INFINITY).at_least(logit)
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
        for range in self.spans(first) {
            let values = self.read(range.clone(), &mut buffer);
            for (step, chunk) in values.chunks(V::LANES).enumerate() {
                let whole = V::LANES > 1 && chunk.len() == V::LANES;
                if whole && !V::any(zero.splat(floor).less_equal(Place::step(zero, 0).load(chunk))) {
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

/// The largest value, not counting NaN; `-inf` if there is none.
pub(super) fn largest<T: Real>(values: &[T]) -> T {
    dispatch!(T, values.len(), largest_lanes(values))
}

#[inline(always)]
fn largest_lanes<T: Real, V: Step<T>>(zero: V, values: &[T]) -> T {
    let mut max = zero.splat(-T::INFINITY);
    // Seeing a value twice does no harm, so the tail needs no mask.
    if !values.len().is_multiple_of(V::LANES) {
        max = max.at_least(Place::tail(zero, values.len()).load(values));
    }
    for index in 0..values.len() / V::LANES {
        max = max.at_least(Place::step(zero, index).load(values));
    }
    max.max_lane()
}

#[inline(always)]
fn argmax_lanes<T: Real, V: Step<T>>(zero: V, row: &Line<'_, T>) -> usize {
    let (mut max, mut buffer, mut found) = (-T::INFINITY, Buffer::new(), 0);
    for span in row.spans(0) {
        max = max.at_least(largest_lanes(zero, row.read(span, &mut buffer)));
    }
    if max > -T::INFINITY {
        row.scan(zero, 0, max, |index, _| {
            found = index;
            None
        });
    }
    found
}

#[inline(always)]
fn admit_better<T: Real, V: Step<T>>(zero: V, row: &Line<'_, T>, heap: &mut [usize]) {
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

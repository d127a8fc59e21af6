//! The one vector loop: tails, stores and sums are handled here and nowhere else.

use super::{Float, Total};
use crate::simd::{Cache, Step, WIDEST, Window};
use core::ops::Range;

/// Steps summed plainly before their sum joins the compensated total. This bounds the error of a
/// sum whatever its length.
const RUN: usize = 32;

/// Values by position, or one value for every position.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand<'a, T> {
    /// Empty for a constant, so that the bounds check of a load also tells the two apart.
    values: &'a [T],
    constant: T,
}

impl<'a, T: Float> Operand<'a, T> {
    #[inline(always)]
    pub(crate) const fn each(values: &'a [T]) -> Self {
        Self { values, constant: T::ZERO }
    }

    #[inline(always)]
    pub(crate) const fn all(constant: T) -> Self {
        Self { values: &[], constant }
    }

    /// Empty for a constant.
    #[inline(always)]
    pub(crate) fn values(self) -> &'a [T] {
        self.values
    }

    #[inline(always)]
    pub(crate) fn as_constant(self) -> Option<T> {
        self.values.is_empty().then_some(self.constant)
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> T {
        self.values.get(index).copied().unwrap_or(self.constant)
    }

    #[inline(always)]
    pub(crate) fn slice(self, range: Range<usize>) -> Self {
        Self { values: self.values.get(range).unwrap_or_default(), ..self }
    }

    #[inline]
    pub(crate) fn copy_to(self, out: &mut [T]) {
        match self.as_constant() {
            Some(value) => out.fill(value),
            None => out.iter_mut().zip(self.values).for_each(|(slot, &value)| *slot = value),
        }
    }
}

/// Where a sweep is.
#[derive(Clone, Copy)]
pub(crate) struct At<V> {
    zero: V,
    window: Window,
}

impl<V: Copy> At<V> {
    /// The step over the `len` elements from `start`, with `MIN_LEN <= len <= LANES`.
    #[inline(always)]
    pub(crate) fn new(zero: V, start: usize, len: usize) -> Self {
        Self { zero, window: Window { start, len } }
    }

    /// The step that ends a slice of `len`, and covers what whole steps leave of it.
    #[inline(always)]
    pub(crate) fn tail<T: Float>(zero: V, len: usize) -> Self
    where
        V: Step<T>,
    {
        let tail_len = (len % V::LANES).max(V::MIN_LEN);
        Self::new(zero, len.wrapping_sub(tail_len), tail_len)
    }

    /// Zeros if `values` is empty.
    #[inline(always)]
    pub(crate) fn load<T: Float>(self, values: &[T]) -> V
    where
        V: Step<T>,
    {
        self.zero.load(values, self.window).unwrap_or(self.zero)
    }

    /// `None` if `values` do not reach this far.
    #[cfg(simd)]
    #[inline(always)]
    pub(crate) fn get<T: Float>(self, values: &[T]) -> Option<V>
    where
        V: Step<T>,
    {
        self.zero.load(values, self.window)
    }

    /// From `values`, or from `fallback` if that is empty: how one body also serves in place.
    #[inline(always)]
    pub(crate) fn load_either<T: Float>(self, values: &[T], fallback: &[T]) -> V
    where
        V: Step<T>,
    {
        match self.zero.load(values, self.window) {
            Some(loaded) => loaded,
            None => self.load(fallback),
        }
    }

    #[inline(always)]
    pub(crate) fn read<T: Float>(self, operand: Operand<'_, T>) -> V
    where
        V: Step<T>,
    {
        self.zero.load(operand.values, self.window).unwrap_or(self.zero.splat(operand.constant))
    }

    /// The step after this one, which may be beyond the slice. `None` for a tail.
    #[inline(always)]
    pub(crate) fn following<T: Float>(self) -> Option<Self>
    where
        V: Step<T>,
    {
        let Window { start, len } = self.window;
        (len == V::LANES).then_some(Self::new(self.zero, start.wrapping_add(len), len))
    }

    /// Starts fetching the elements `distance` ahead of this position.
    #[inline(always)]
    pub(crate) fn prefetch<T: Float>(self, values: &[T], distance: usize, into: Cache)
    where
        V: Step<T>,
    {
        self.zero.prefetch(values, self.window.start.wrapping_add(distance), into);
    }

    /// For a second output, which must not also be an input: some positions are visited twice.
    #[inline(always)]
    pub(crate) fn store<T: Float>(self, out: &mut [T], value: V)
    where
        V: Step<T>,
    {
        value.store(out, self.window);
    }

    /// `value` with a zero for element `index`, if this step covers it.
    #[cfg(simd)]
    #[inline(always)]
    pub(crate) fn without<T: Float>(self, value: V, index: usize) -> V
    where
        V: Step<T>,
    {
        const LONGEST_STEP: usize = 4 * WIDEST;
        let Window { start, len } = self.window;
        let offset = index.wrapping_sub(start);
        if offset >= len {
            return value;
        }
        let ones_around_zero: &[T; 2 * LONGEST_STEP] = &const {
            let mut factors = [T::ONE; 2 * LONGEST_STEP];
            factors[LONGEST_STEP] = T::ZERO;
            factors
        };
        value * Self::new(self.zero, LONGEST_STEP - offset, len).load(ones_around_zero)
    }

    /// Changes `values` in place, if they reach this far.
    #[cfg(simd)]
    #[inline(always)]
    pub(crate) fn update<T: Float>(self, values: &mut [T], change: impl FnOnce(V) -> V)
    where
        V: Step<T>,
    {
        if let Some(old) = self.get(values) {
            self.store(values, change(old));
        }
    }
}

/// Visits `0..len`, where `len` is 0 or at least `V::MIN_LEN`. `step` gets the position and the
/// old contents of `out`, and returns the value to store (none is if `out` is empty) and terms to
/// sum. Each position counts once in the sums, which may overflow.
///
/// The tail is a step that overlaps its neighbour. It is computed first and stored last, so it
/// sees untouched memory and writes the same bits again, even in place.
#[inline(always)]
pub(crate) fn sweep<T: Float, V: Step<T>, const SUMS: usize>(
    zero: V,
    len: usize,
    out: &mut [T],
    mut step: impl FnMut(At<V>, &[T]) -> (V, [V; SUMS]),
) -> [Total<T>; SUMS] {
    let (steps, rest) = (len / V::LANES, len % V::LANES);
    let tail_at = At::tail(zero, len);
    let (mut tail, mut sums) = (zero, [zero; SUMS]);
    if V::LANES > 1 && rest > 0 {
        (tail, sums) = step(tail_at, out);
        for sum in &mut sums {
            *sum = sum.keep_last(rest);
        }
    }

    let mut totals = [Total::ZERO; SUMS];
    let mut done = 0;
    loop {
        let end = if SUMS == 0 { steps } else { steps.min(done + RUN) };
        for index in done..end {
            let at = At::new(zero, index * V::LANES, V::LANES);
            let (value, terms) = step(at, out);
            at.store(out, value);
            for k in 0..SUMS {
                sums[k] = sums[k] + terms[k];
            }
        }
        for k in 0..SUMS {
            let run = core::mem::replace(&mut sums[k], zero).sum_lanes();
            totals[k] = if done == 0 { Total::of(run) } else { totals[k].add_unguarded(run) };
        }
        done = end;
        if done == steps {
            break;
        }
    }

    if V::LANES > 1 && rest > 0 {
        tail_at.store(out, tail);
    }
    totals
}

/// Cuts `range` into spans of at most `limit`, which is at least `2 * WIDEST`. None is shorter
/// than the widest register unless the whole is, so all run on one backend and agree to the bit.
#[inline(always)]
pub(crate) fn spans(range: Range<usize>, limit: usize) -> impl Iterator<Item = Range<usize>> {
    let Range { mut start, end } = range;
    core::iter::from_fn(
        #[inline(always)]
        move || {
            let left = end.checked_sub(start).filter(|&left| left > 0)?;
            let len = if left <= limit { left } else { limit.min(left - WIDEST) };
            start += len;
            Some(start - len..start)
        },
    )
}

//! The vector loop over flat slices, and the position within one.

use super::{Float, Input, Total, Values};
use crate::error::Assured;
use crate::simd::{Cache, Step, WIDEST, Window};
use core::ops::Range;

/// Steps summed plainly before their sum joins the compensated total. This bounds the error of a
/// sum whatever its length.
pub(crate) const RUN: usize = 32;

/// The elements that a loop is at. It loads them from, and stores them to, any of the loop's slices.
#[derive(Clone, Copy)]
pub(crate) struct Place<V> {
    zero: V,
    pub(crate) window: Window,
}

impl<V: Copy> Place<V> {
    /// Whole step number `index`.
    #[inline(always)]
    pub(crate) fn step(zero: V, index: usize) -> Self {
        Self { zero, window: Window::Step(index) }
    }

    /// The `len` elements from `start`, with `MIN_LEN <= len <= LANES`.
    #[inline(always)]
    pub(crate) fn new(zero: V, start: usize, len: usize) -> Self {
        Self { zero, window: Window::Span { start, len } }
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

    /// `None` if `values` do not reach this far.
    #[inline(always)]
    pub(crate) fn get<T: Float>(self, values: &[T]) -> Option<V>
    where
        V: Step<T>,
    {
        self.zero.load(values, self.window)
    }

    #[inline(always)]
    pub(crate) fn load<T: Float>(self, values: &[T]) -> V
    where
        V: Step<T>,
    {
        self.get(values).assured_or(self.zero)
    }

    /// Loads the input of a loop whose output is `out`.
    #[inline(always)]
    pub(crate) fn input<T: Float>(self, input: Input<'_, T>, out: &[T]) -> V
    where
        V: Step<T>,
    {
        match self.get(input.0) {
            Some(loaded) => loaded,
            None => {
                debug_assert!(input.get().is_none());
                self.load(out)
            }
        }
    }

    #[inline(always)]
    pub(crate) fn read<T: Float>(self, values: Values<'_, T>) -> V
    where
        V: Step<T>,
    {
        match self.get(values.each) {
            Some(loaded) => loaded,
            None => {
                debug_assert!(values.as_constant().is_some());
                self.zero.splat(values.constant)
            }
        }
    }

    /// `there` for the element with this index, if the place has it, and `elsewhere` for the others.
    #[cfg(simd)]
    #[inline(always)]
    pub(crate) fn select_at<T: Float>(self, index: usize, there: V, elsewhere: V) -> V
    where
        V: Step<T>,
    {
        // Only one step has the element, so a branch is cheaper than a mask in each.
        let offset = index.wrapping_sub(self.window.start(V::LANES));
        if offset >= self.window.len(V::LANES) {
            return elsewhere;
        }
        V::select(there.offsets(self.window).equal(there.constant(f32::from(offset as u8))), there, elsewhere)
    }

    /// Starts fetching the elements `distance` ahead of this place.
    #[inline(always)]
    pub(crate) fn prefetch<T: Float>(self, values: &[T], distance: usize, into: Cache)
    where
        V: Step<T>,
    {
        self.zero.prefetch(values, self.window.start(V::LANES).wrapping_add(distance), into);
    }

    /// A tail overlaps its neighbour, so storing a function of what `out` holds needs care.
    #[inline(always)]
    pub(crate) fn store<T: Float>(self, out: &mut [T], value: V)
    where
        V: Step<T>,
    {
        value.store(out, self.window).assured();
    }

    #[inline(always)]
    pub(crate) fn output<T: Float>(self, out: &mut Output<'_, T>, value: V)
    where
        V: Step<T>,
    {
        let stored = value.store(out.0, self.window);
        debug_assert!(stored.is_some() || !out.is_wanted());
    }
}

/// An output of a loop, which may be unwanted. It is then empty, for the reason that [`Values`] gives.
pub(crate) struct Output<'a, T>(&'a mut [T]);

impl<'a, T> Output<'a, T> {
    #[inline(always)]
    pub(crate) fn new(out: Option<&'a mut [T]>) -> Self {
        Self(out.unwrap_or_default())
    }

    #[cfg(simd)]
    #[inline(always)]
    pub(crate) fn contents_mut(&mut self) -> &mut [T] {
        self.0
    }

    #[inline(always)]
    pub(crate) fn is_wanted(&self) -> bool {
        !self.0.is_empty()
    }

    /// Nothing, if it is unwanted.
    #[inline(always)]
    pub(crate) fn contents(&self) -> &[T] {
        self.0
    }
}

/// Visits `0..len`, where `len` is 0 or at least `V::MIN_LEN`. `step` gets the place and the old
/// contents of `out`, and returns the value to store there and terms to sum. Each position counts
/// once in the sums, which may overflow.
///
/// The tail is a step that overlaps its neighbour. It is computed first and stored last, so it
/// sees untouched memory and writes the same bits again, even in place.
#[inline(always)]
pub(crate) fn sweep<'a, T: Float, V: Step<T>, const SUMS: usize>(
    zero: V,
    len: usize,
    out: impl Into<Option<&'a mut [T]>>,
    mut step: impl FnMut(Place<V>, &[T]) -> (V, [V; SUMS]),
) -> [Total<T>; SUMS] {
    let mut out = Output::new(out.into());
    debug_assert!(len == 0 || len >= V::MIN_LEN);
    debug_assert!(!out.is_wanted() || out.contents().len() >= len);
    let (steps, rest) = (len / V::LANES, len % V::LANES);
    let tail_at = Place::tail(zero, len);
    let (mut tail, mut sums) = (zero, [zero; SUMS]);
    if V::LANES > 1 && rest > 0 {
        (tail, sums) = take(&mut step, tail_at, out.contents());
        for sum in &mut sums {
            *sum = sum.keep_last(rest);
        }
    }
    let mut totals = [Total::ZERO; SUMS];
    let mut done = 0;
    loop {
        let end = if SUMS == 0 { steps } else { steps.min(done + RUN) };
        for index in done..end {
            let at = Place::step(zero, index);
            let (value, terms) = take(&mut step, at, out.contents());
            at.output(&mut out, value);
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
        tail_at.output(&mut out, tail);
    }
    totals
}

/// Unoptimized, the tail and the body would each add a slot for every temporary to one frame.
#[inline(always)]
fn take<T: Float, V: Step<T>, R>(step: &mut impl FnMut(Place<V>, &[T]) -> R, at: Place<V>, out: &[T]) -> R {
    if const { cfg!(all(simd, unoptimized)) } {
        return at.zero.apart(
            #[inline(always)]
            || step(at, out),
        );
    }
    step(at, out)
}

/// The limit under which [`spans`] leaves any range whole.
pub(crate) const UNLIMITED: usize = usize::MAX;

/// Cuts `range` into spans of at most `limit`, which with vectors is at least `2 * WIDEST`. None is
/// shorter than the widest register unless the whole is, so all run on one backend and agree to the bit.
#[inline(always)]
pub(crate) fn spans(range: Range<usize>, limit: usize) -> impl Iterator<Item = Range<usize>> {
    debug_assert!(limit >= if cfg!(simd) { 2 * WIDEST } else { 1 });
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

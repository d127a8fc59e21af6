//! The vector loops of long rows. Each takes a span of at least one register.

use super::terms::{Excess, Others, OthersAndCost, Terms, add, tail_sums};
use crate::error::{Assured, InRange, impossible};
use crate::math::{Input, Output, Place, RUN, sweep};
use crate::operand::{Real, precompiled};
use crate::rows::formula::Summed;
use crate::simd::{Cache, Lanes, Step, dispatch};
use core::ops::Range;

/// Bytes by which fetching runs ahead: into the first cache, and from memory into the second.
const NEAR: usize = 1 << 10;
const FAR: usize = 8 << 10;

precompiled!(
    /// The largest of `floor` and the values. A NaN among them makes that any number, or NaN.
    pub(super) fn top(values: &[T], floor: T) -> T = largest
);

precompiled!(
    /// Replaces each value by `value · factor + offset`.
    pub(super) fn scale(values: &mut [T], factor: T, offset: T) = scale_each
);

fn largest<T: Real>(values: &[T], floor: T) -> T {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(zero: V, values: &[T], floor: T) -> T {
        let mut top = zero.splat(floor);
        if const { V::LANES == 1 } {
            return impossible(floor);
        }
        // Seeing a value twice does no harm, so the tail needs no mask.
        top = top.quick_max(Place::tail(zero, values.len()).load(values));
        for index in 0..values.len() / V::LANES {
            top = top.quick_max(Place::step(zero, index).load(values));
        }
        top.max_lane()
    }
    dispatch!(T, values.len(), registers = 4, lanes(values, floor))
}

fn scale_each<T: Real>(values: &mut [T], factor: T, offset: T) {
    #[inline(always)]
    fn lanes<T: Real, V: Step<T>>(zero: V, values: &mut [T], factor: T, offset: T) {
        if const { V::LANES == 1 } {
            return impossible(());
        }
        sweep(
            zero,
            values.len(),
            values,
            #[inline(always)]
            |at, old| (at.load(old).mul_add(zero.splat(factor), zero.splat(offset)), []),
        );
    }
    dispatch!(T, values.len(), lanes(values, factor, offset));
}

/// One span of a row, and the same span of its neighbours.
pub(super) struct Span<'a, T> {
    pub(super) logits: Input<'a, T>,
    /// For what the pass keeps.
    pub(super) room: Output<'a, T>,
    /// The logits of the next row, if there is one.
    pub(super) next: Option<&'a [T]>,
    /// What the row before has kept.
    pub(super) previous: Output<'a, T>,
}

/// What the spans of a row share.
#[derive(Clone, Copy)]
pub(super) struct Shared<T> {
    pub(super) summed: Summed<T>,
    /// The row's maximum, which is finite or NaN.
    pub(super) max: T,
    /// The row's own class, counted from the start of the span. It wraps if it comes before.
    pub(super) own: usize,
    /// What the row before has kept is to become `kept · factor + offset`.
    pub(super) factor: T,
    pub(super) offset: T,
    /// Whether the batch is too large for the caches.
    pub(super) is_in_memory: bool,
    /// The largest logit of the next row so far.
    pub(super) next_top: T,
}

/// Keeps and sums what [`Shared::summed`] says, and does the neighbours' work.
#[inline(always)]
pub(super) fn exponentials<T: Real>(span: &mut Span<'_, T>, shared: &mut Shared<T>) -> (T, T) {
    #[inline(always)]
    fn run<T: Real>(span: &mut Span<'_, T>, shared: &mut Shared<T>, terms: impl Terms<T>) -> (T, T) {
        let len = span.logits.or(span.room.contents()).len();
        dispatch!(T, len, overlapped(span, shared, terms))
    }
    precompiled!(fn others(span: &mut Span<'_, T>, shared: &mut Shared<T>) -> (T, T) = |span, shared| run(span, shared, Others));
    precompiled!(fn excess(span: &mut Span<'_, T>, shared: &mut Shared<T>) -> (T, T) = |span, shared| run(span, shared, Excess));
    precompiled!(
        fn with_cost(span: &mut Span<'_, T>, shared: &mut Shared<T>, mass: T) -> (T, T) =
            |span, shared, mass| run(span, shared, OthersAndCost(mass))
    );
    match shared.summed {
        Summed::All | Summed::Others => others(span, shared),
        Summed::OthersAndCost(mass) => with_cost(span, shared, mass),
        Summed::Excess => excess(span, shared),
    }
}

/// The slices of a span, and the numbers that all its steps share. Copies can stay in registers, since no
/// store changes them.
struct Steps<'a, T, V> {
    logits: Input<'a, T>,
    room: Output<'a, T>,
    next: &'a [T],
    previous: Output<'a, T>,
    own: usize,
    is_in_memory: bool,
    max: V,
    factor: V,
    offset: V,
}

#[inline(always)]
fn overlapped<T: Real, V: Step<T>, S: Terms<T>>(
    zero: V,
    span: &mut Span<'_, T>,
    shared: &mut Shared<T>,
    terms: S,
) -> (T, T) {
    if const { V::LANES == 1 } {
        return impossible((T::NAN, T::NAN));
    }
    let mut all = Steps {
        logits: span.logits,
        room: Output::new(Some(span.room.contents_mut())),
        next: span.next.unwrap_or_default(),
        previous: Output::new(Some(span.previous.contents_mut())),
        own: shared.own,
        is_in_memory: shared.is_in_memory,
        max: zero.splat(shared.max),
        factor: zero.splat(shared.factor),
        offset: zero.splat(shared.offset),
    };
    let (len, nothing) = (all.logits.or(all.room.contents()).len(), zero.narrow_sum());
    let (steps, rest) = (len / V::LANES, len % V::LANES);
    let (mut next_top, mut totals) = (nothing.splat(shared.next_top), [nothing; 2]);

    // The tail overlaps its neighbour. It is computed first and stored last, so that it sees untouched
    // memory and writes the same bits again, even in place.
    let (tail, mut tail_values) = (Place::tail(zero, len), (zero, zero));
    if rest > 0 {
        let (kept, summands) = terms.of(tail.input(all.logits, all.room.contents()), all.max);
        totals = tail_sums::<T, V, S>(tail, summands, all.own, rest);
        if let Some(next) = tail.get(all.next) {
            next_top = next.narrow_quick_max(next_top);
        }
        let previous = tail.get(all.previous.contents()).unwrap_or(zero);
        tail_values = (kept, previous.mul_add(all.factor, all.offset));
    }
    let has_neighbours = !all.next.is_empty() && all.previous.is_wanted() && all.room.is_wanted();
    let mut done = 0;
    while done < steps {
        let run = done..steps.min(done + RUN);
        done = run.end;
        let sums = match all.logits.get() {
            Some(_) if has_neighbours => run_between::<T, V, S, false>(&mut all, run, terms, &mut next_top),
            None if has_neighbours => run_between::<T, V, S, true>(&mut all, run, terms, &mut next_top),
            _ => run_any(&mut all, run, terms, &mut next_top),
        };
        for k in 0..S::SUMS {
            totals[k] = totals[k] + sums[k];
        }
    }
    if rest > 0 {
        tail.output(&mut all.room, tail_values.0);
        tail.output(&mut all.previous, tail_values.1);
    }
    shared.next_top = V::max_of(next_top);
    (V::sum_of(totals[0]), if S::SUMS > 1 { V::sum_of(totals[1]) } else { -T::ZERO })
}

/// Some steps of a row that lacks a neighbour, or keeps nothing. Returns their sums.
#[inline(always)]
fn run_any<T: Real, V: Step<T>, S: Terms<T>>(
    all: &mut Steps<'_, T, V>,
    run: Range<usize>,
    terms: S,
    next_top: &mut V::Narrow,
) -> [V::Narrow; 2] {
    let zero = all.max.constant(0.0);
    let mut sums = [zero.narrow_sum(); 2];
    for index in run {
        let place = Place::step(zero, index);
        if let Some(logits) = place.get(all.next) {
            fetch(place, all.next, all.is_in_memory);
            *next_top = logits.narrow_quick_max(*next_top);
        }
        if let Some(kept) = place.get(all.previous.contents()) {
            place.output(&mut all.previous, kept.mul_add(all.factor, all.offset));
        }
        let (kept, summands) = terms.of(place.input(all.logits, all.room.contents()), all.max);
        if place.get(all.room.contents()).is_some() {
            fetch(place, all.room.contents(), all.is_in_memory);
        }
        place.output(&mut all.room, kept);
        add::<T, V, S>(&mut sums, summands, all.own.wrapping_sub(index * V::LANES));
    }
    sums
}

/// [`run_any`] for a row between two others, which is most. It tests nothing but where the own class is.
#[inline(always)]
fn run_between<T: Real, V: Step<T>, S: Terms<T>, const IN_PLACE: bool>(
    all: &mut Steps<'_, T, V>,
    run: Range<usize>,
    terms: S,
    next_top: &mut V::Narrow,
) -> [V::Narrow; 2] {
    let (zero, part) = (all.max.constant(0.0), run.start * V::LANES..run.end * V::LANES);
    let (place, mut own) = (Place::step(zero, 0), all.own.wrapping_sub(part.start));
    let inputs = [if IN_PLACE { all.next } else { all.logits.get().assured() }, all.next];
    let [logits, next] = inputs.map(|values| values.part(part.clone()).chunks_exact(V::LANES));
    let room = all.room.contents_mut().part_mut(part.clone()).chunks_exact_mut(V::LANES);
    let previous = all.previous.contents_mut().part_mut(part).chunks_exact_mut(V::LANES);
    let mut sums = [zero.narrow_sum(); 2];
    for (((logits, next), room), previous) in logits.zip(next).zip(room).zip(previous) {
        fetch(place, next, all.is_in_memory);
        if !IN_PLACE {
            fetch(place, room, all.is_in_memory);
        }
        *next_top = place.load(next).narrow_quick_max(*next_top);
        let scaled = place.load(previous).mul_add(all.factor, all.offset);
        let (kept, summands) = terms.of(place.load(if IN_PLACE { room } else { logits }), all.max);
        place.store(previous, scaled);
        place.store(room, kept);
        add::<T, V, S>(&mut sums, summands, own);
        own = own.wrapping_sub(V::LANES);
    }
    sums
}

#[inline(always)]
fn fetch<T: Real, V: Step<T>>(place: Place<V>, values: &[T], is_in_memory: bool) {
    place.prefetch(values, NEAR / size_of::<T>(), Cache::First);
    if is_in_memory {
        place.prefetch(values, FAR / size_of::<T>(), Cache::Second);
    }
}

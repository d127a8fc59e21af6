//! The recursion over the states of one target: a blank before each label and after the last, and the labels.
//!
//! Forward, it works on logarithms, measured from the likeliest state. Each state merges two others, and the
//! share of each is kept. Backward, those shares hand each state's posterior to the frame before, so that pass
//! needs no exponential.

use crate::error::{Assured, InRange};
use crate::math::{Place, Total, exp, exp_nonpositive, log1p_unit};
use crate::operand::Real;
use crate::simd::{Lanes, Step, WIDEST, dispatch};

/// Lists are padded to whole steps.
const STEP: usize = if cfg!(simd) { 2 * WIDEST } else { 1 };

/// The lists with one element for each state, apart from the shares.
const LISTS: usize = 7;

pub(super) struct Lattice<'a, T> {
    pub(super) blank: usize,
    /// The number of blanks, and of labels, with the padding.
    width: usize,
    ids: &'a [T],
    /// 1 for a label that differs from the one before, and so needs no blank between them.
    skips: &'a [T],
    /// `[blanks, labels]`, each with one more element. Forward, the labels start at index 1.
    now: [&'a mut [T]; 2],
    next: [&'a mut [T]; 2],
    /// Forward, each label's log-probability in this frame.
    spare: &'a mut [T],
    /// For each frame that is kept, how much of each blank and each label stayed where it was.
    shares: &'a mut [T],
    /// What has been taken off the logarithms, and the largest of them.
    offset: Total<T>,
    top: T,
}

impl<'a, T: Real> Lattice<'a, T> {
    const fn width(labels: usize) -> usize {
        (labels / STEP).saturating_add(1).saturating_mul(STEP)
    }

    pub(super) const fn scratch_len(frames: usize, labels: usize) -> usize {
        let lists = frames.saturating_mul(2).saturating_add(LISTS);
        Self::width(labels).saturating_mul(lists).saturating_add(LISTS)
    }

    /// Keeps the shares of this many `frames`.
    pub(super) fn new(
        target: impl ExactSizeIterator<Item = usize>,
        blank: usize,
        frames: usize,
        mut scratch: &'a mut [T],
    ) -> Self {
        let (len, width) = (target.len(), Self::width(target.len()));
        let mut list = || scratch.split_off_mut(..width + 1).assured();
        let (ids, skips, now, next, spare) = (list(), list(), [list(), list()], [list(), list()], list());
        let mut previous = blank;
        skips.fill(T::ZERO);
        for ((id, skip), class) in ids.iter_mut().zip(&mut *skips).zip(target) {
            (*id, *skip, previous) = (T::from_len(class), T::ONE.only_if(class != previous), class);
        }
        let (ids, shares) = (ids.part(0..len), scratch.part_mut(0..2 * frames * width));
        Self { blank, width, ids, skips, now, next, spare, shares, offset: Total::ZERO, top: T::ZERO }
    }

    /// Goes to before the first frame.
    pub(super) fn restart(&mut self) {
        self.now.iter_mut().chain(&mut self.next).for_each(|list| list.fill(-T::INFINITY));
        self.now[0].set(0, T::ZERO);
        (self.offset, self.top) = (Total::ZERO, T::ZERO);
    }

    #[inline(never)]
    pub(super) fn advance(&mut self, frame: usize, log_probabilities: &[T]) {
        // A frame without any path leaves nothing to measure from.
        let top = self.top.only_if(self.top.is_finite());
        self.offset = self.offset.merge(Total::of(top));
        let (emissions, padding) = self.spare.split_at_mut_checked(self.ids.len()).assured();
        emissions
            .iter_mut()
            .zip(self.ids)
            .for_each(|(slot, id)| *slot = log_probabilities.element(id.to_index()));
        padding.fill(-T::INFINITY);
        let blank = log_probabilities.element(self.blank);
        self.top = dispatch!(T, STEP, registers = 2, step_forward(self, frame, [blank, top]));
        core::mem::swap(&mut self.now, &mut self.next);
    }

    /// [`log_add`] of the last blank and the last label.
    fn ending(&self) -> (T, T) {
        log_add(self.now[0].element(self.ids.len()), self.now[1].element(self.ids.len()))
    }

    /// That of the target, after the last frame.
    pub(super) fn log_probability(&self) -> T {
        self.offset.merge(Total::of(self.ending().0)).value()
    }

    /// The ids, and the probability of each blank and each label. They hold until it advances.
    pub(super) fn probabilities(&mut self) -> (&[T], [&[T]; 2]) {
        let offset = self.offset.value();
        dispatch!(T, STEP, registers = 2, exponentiate(self, offset));
        (self.ids, [self.next[0], self.next[1].part(1..self.width + 1)])
    }

    /// After the last frame, replaces the logarithms by the posteriors.
    pub(super) fn turn_back(&mut self) {
        let (len, [on_blank, on_label]) = (self.ids.len(), divide(T::ONE, self.ending().1));
        self.now.iter_mut().for_each(|list| list.fill(T::ZERO));
        self.spare.fill(T::ZERO);
        self.now[0].set(len, on_blank);
        if let Some(last) = len.checked_sub(1) {
            self.now[1].set(last, on_label);
        }
    }

    /// Subtracts the posterior of each class in this frame from `row`, and goes to the frame before.
    #[inline(never)]
    pub(super) fn retreat(&mut self, frame: usize, row: &mut [T]) {
        for (id, &posterior) in
            self.ids.iter().zip(&*self.now[1]).filter(|(_, posterior)| !posterior.is_zero())
        {
            row.set(id.to_index(), row.element(id.to_index()) - posterior);
        }
        let on_blanks = dispatch!(T, STEP, registers = 2, step_back(self, frame));
        row.set(self.blank, row.element(self.blank) - on_blanks);
    }
}

/// Below this, a probability is too small to matter, and its products would be subnormal and slow.
#[inline(always)]
fn negligible<T: Real>() -> T {
    T::ONE / (T::INTEGERS * T::INTEGERS)
}

/// `log(eᵃ + eᵇ)`, and the smaller of the two's shares in that sum, which is negative if it is that of `b`. The
/// larger one would round it away.
#[inline(always)]
fn log_add<T: Real, V: Lanes<T>>(a: V, b: V) -> (V, V) {
    let small = exp_nonpositive(-(a - b).abs().zero_if(a.equal(b)));
    let share = (small / (a.constant(1.0) + small)).at_least(a.splat(negligible::<T>() * T::from(0.5)));
    (a.at_least(b) + log1p_unit(small), V::select(a.less(b), share, -share))
}

/// Divides a posterior between `a` and `b`, given the share from [`log_add`].
#[inline(always)]
fn divide<T: Real, V: Lanes<T>>(posterior: V, share: V) -> [V; 2] {
    let (smaller, is_of_b) = (posterior * share.abs(), share.less(share.constant(0.0)));
    let (larger, smaller) = (posterior - smaller, smaller.zero_if(smaller.less(share.splat(negligible()))));
    [V::select(is_of_b, larger, smaller), V::select(is_of_b, smaller, larger)]
}

/// Returns the largest of the new logarithms.
#[inline(always)]
fn step_forward<T: Real, V: Step<T>>(
    zero: V,
    lattice: &mut Lattice<'_, T>,
    frame: usize,
    [blank, top]: [T; 2],
) -> T {
    let Lattice {
        width, skips, now: [blanks, labels], next: [next_blanks, next_labels], spare, shares, ..
    } = lattice;
    let (own, next_labels) = (labels.part(1..*width + 1), next_labels.part_mut(1..*width + 1));
    let kept = shares.get_mut(2 * frame * *width..2 * (frame + 1) * *width);
    let (mut kept, mut largest) =
        (kept.and_then(|kept| kept.split_at_mut_checked(*width)), zero.splat(-T::INFINITY));
    for at in (0..*width / V::LANES).map(|index| Place::step(zero, index)) {
        let top = zero.splat(top);
        let (before, on_blank, on_label) = (at.load(labels) - top, at.load(blanks) - top, at.load(own) - top);
        let (to_blank, blank_share) = log_add(on_blank, before);
        let (to_label, label_share) =
            log_add(on_label, V::select(at.load(skips).is_zero(), on_blank, to_blank));
        let (new_blank, new_label) = (to_blank + zero.splat(blank), to_label + at.load(spare));
        at.store(next_blanks, new_blank);
        at.store(next_labels, new_label);
        largest = largest.at_least(new_blank).at_least(new_label);
        if let Some((of_blanks, of_labels)) = &mut kept {
            at.store(of_blanks, blank_share);
            at.store(of_labels, label_share);
        }
    }
    largest.max_lane()
}

#[inline(always)]
fn exponentiate<T: Real, V: Step<T>>(zero: V, lattice: &mut Lattice<'_, T>, offset: T) {
    for (first, (logs, out)) in lattice.now.iter().zip(&mut lattice.next).enumerate() {
        let (logs, out) =
            (logs.part(first..first + lattice.width), out.part_mut(first..first + lattice.width));
        for at in (0..lattice.width / V::LANES).map(|index| Place::step(zero, index)) {
            at.store(out, exp(at.load(logs) + zero.splat(offset)));
        }
    }
}

/// Returns the sum of the blanks' posteriors before the step.
#[inline(always)]
fn step_back<T: Real, V: Step<T>>(zero: V, lattice: &mut Lattice<'_, T>, frame: usize) -> T {
    let Lattice { width, skips, now: [blanks, labels], spare: handed_back, shares, .. } = lattice;
    let kept = shares.part(2 * frame * *width..2 * (frame + 1) * *width);
    let (of_labels, mut on_blanks) = (kept.part(*width..2 * *width), zero);
    let places = (0..*width / V::LANES).map(|index| Place::step(zero, index));
    for at in places.clone() {
        let (on_blank, on_label, skips) = (at.load(blanks), at.load(labels), at.load(skips));
        let [stayed, entered] = divide(on_label, at.load(of_labels));
        let [waited, left] = divide(entered.mul_add(skips, on_blank), at.load(kept));
        at.store(blanks, entered.only_if(skips.is_zero()) + waited);
        at.store(labels, stayed);
        at.store(handed_back, left);
        on_blanks = on_blanks + on_blank;
    }
    for at in places {
        let on_label = at.load(labels) + at.load(handed_back.part(1..*width + 1));
        at.store(labels, on_label);
    }
    on_blanks.sum_lanes()
}

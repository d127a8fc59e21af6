//! The probability that a frame leads off every path to the target.

use super::lattice::Lattice;
use crate::error::InRange;
use crate::kernel::sum;
use crate::operand::Real;

/// A state has at most this many classes that continue its path.
const WAYS: usize = 3;

/// `Σ P(state) · P(a class that does not continue from it)`. It spoils the `probabilities` of the frame.
#[inline(never)]
pub(super) fn leak<T: Real>(lattice: &mut Lattice<'_, T>, probabilities: &mut [T]) -> T {
    // The likeliest classes are kept apart, so that none is ever subtracted.
    let mut likeliest = [(usize::MAX, T::ZERO); WAYS];
    for (class, &probability) in probabilities.iter().enumerate() {
        let mut entry = (class, probability);
        for slot in likeliest.iter_mut().filter(|slot| probability > slot.1 || slot.0 == usize::MAX) {
            entry = core::mem::replace(slot, entry);
        }
    }
    likeliest.iter().filter(|top| top.0 != usize::MAX).for_each(|top| probabilities.set(top.0, T::ZERO));
    let (rest, blank) = (sum(probabilities), lattice.blank);
    let lost = |ways: [usize; WAYS]| {
        let mut lost = rest;
        for (index, way) in ways.into_iter().enumerate() {
            if !ways.part(0..index).contains(&way) {
                lost = lost - probabilities.element(way);
            }
        }
        likeliest
            .iter()
            .filter(|top| !ways.contains(&top.0))
            .fold(lost.at_least(T::ZERO), |sum, top| sum + top.1)
    };

    let (ids, [blanks, labels]) = lattice.probabilities();
    let id = |position: usize| ids.get(position).map_or(blank, |id| id.to_index());
    let mut leak = T::ZERO;
    for position in 0..=ids.len() {
        let (on_blank, on_label) = (blanks.element(position), labels.element(position));
        if !on_blank.is_zero() {
            leak = leak + on_blank * lost([blank, id(position), blank]);
        }
        if !on_label.is_zero() {
            leak = leak + on_label * lost([blank, id(position), id(position + 1)]);
        }
    }
    leak
}

//! The targets of the losses that contrast each example with the rest of its batch.

use crate::error::InRange;
use crate::math::{BLOCK, Buffer, spans};
use crate::operand::{Ids, Real};

/// Makes `targets` uniform over the examples that have the id `own` and a weight.
pub(super) fn share_among_matches<T: Real>(ids: &Ids<'_>, own: i64, weights: &[T], targets: &mut [T]) {
    let (mut matches, mut buffer) = (0, Buffer::<i64>::new());
    for span in spans(0..targets.len(), BLOCK) {
        let ids = ids.slice(span.clone(), &mut buffer);
        targets
            .part_mut(span)
            .iter_mut()
            .zip(ids)
            .for_each(|(target, &id)| *target = T::ONE.only_if(id == own));
    }
    for (target, weight) in targets.iter_mut().zip(weights) {
        *target = target.zero_if(weight.is_zero());
        matches += usize::from(!target.is_zero());
    }
    let share = T::ONE / T::from_len(matches);
    targets.iter_mut().for_each(|target| *target = *target * share);
}

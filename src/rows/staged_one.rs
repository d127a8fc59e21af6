//! Presents one row to a user's function as plain slices, in the least stack.

use super::batch::{Batch, Work};
use super::staged::LONGEST_STAGED;
use crate::error::InRange;
use crate::operand::{Real, Source};

/// Takes logits, labels and, if it is wanted, a gradient to add to with its scale.
type Function<'a, T> = &'a dyn Fn(&[T], &[T], Option<(&mut [T], T)>) -> T;

/// [`each_staged`](super::each_staged) for the first row of `work`, whose result it returns. A class id
/// is the row's one label.
#[inline(never)]
pub(crate) fn stage_one<T: Real>(
    batch: &Batch<'_, T>,
    work: &mut Work<'_, '_, T>,
    function: Function<'_, T>,
) -> T {
    let (geometry, row) = (&batch.geometry, work.rows.start);
    let Some(own) = work.admit(batch, row) else { return T::NAN };
    let (start, step, len) = (geometry.start(row), geometry.step(), geometry.classes);
    let (mut logits, mut labels) = ([T::ZERO; LONGEST_STAGED], [T::ZERO; LONGEST_STAGED]);
    let (logits, labels) = (
        read(batch.logits, batch, work, &mut logits),
        match batch.targets {
            Some(targets) => read(targets, batch, work, &mut labels),
            None => {
                labels[0] = T::from_len(own);
                labels.part(0..batch.ids.is_some().into())
            }
        },
    );
    let scale = work.weight(row) * work.scale;
    let Some(out) = &mut work.out else { return function(logits, labels, None) };
    let overwrites = !out.accumulate;
    if let Some(out) = out.contiguous(start..start + len).filter(|_| step == 1) {
        if overwrites {
            out.fill(T::ZERO);
        }
        return function(logits, labels, Some((out, scale)));
    }
    let mut written = [T::ZERO; LONGEST_STAGED];
    let written = written.part_mut(0..len);
    let loss = function(logits, labels, Some((written, scale)));
    written.iter().enumerate().for_each(|(class, &value)| out.set(start + class * step, value));
    loss
}

/// The first row of `work` in `source`, through `stage` if need be.
#[inline(never)]
fn read<'a, T: Real>(
    source: &Source<'a, T>,
    Batch { geometry, .. }: &Batch<'_, T>,
    work: &Work<'_, '_, T>,
    stage: &'a mut [T; LONGEST_STAGED],
) -> &'a [T] {
    let (start, step, len) = (geometry.start(work.rows.start), geometry.step(), geometry.classes);
    if let Some(values) = source.contiguous(start..start + len).filter(|_| step == 1) {
        return values;
    }
    let (stage, holder) = (stage.part_mut(0..len), work.out.as_deref().filter(|_| source.is_in_grad()));
    for (class, slot) in stage.iter_mut().enumerate() {
        let index = start + class * step;
        *slot = holder.map_or_else(|| source.get(index), |grad| grad.get(index));
    }
    stage
}

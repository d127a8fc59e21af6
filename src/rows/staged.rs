//! Presents each row of a batch as plain slices, copying those that are not.

use super::batch::{Batch, Work};
use super::slices::Slices;
use crate::math::{Buffer, Input};
use crate::operand::{Real, Sink};

/// The longest row that can be copied.
pub(crate) const LONGEST_STAGED: usize = if cfg!(hosted) { 256 } else { 16 };

type Stage<T> = Buffer<T, LONGEST_STAGED>;

/// Stores what `evaluate` returns for each row. Its logits are never in place. Rows that are longer
/// than [`LONGEST_STAGED`] must lie in memory as `T`, apart from their output.
#[inline(never)]
pub(crate) fn each_staged<T: Real>(
    batch: &Batch<'_, T>,
    work: &mut Work<'_, '_, T>,
    evaluate: &dyn Fn(&mut Slices<'_, T>) -> T,
) {
    let (len, step) = (batch.geometry.classes, batch.geometry.step());
    let (logits, targets, extra, written) =
        (&mut Stage::<T>::new(), &mut Stage::<T>::new(), &mut Stage::<T>::new(), &mut Stage::<T>::new());
    for index in work.rows.clone() {
        let Some(own) = work.admit(batch, index) else { continue };
        let (start, scale) = (batch.geometry.start(index), work.weight(index) * work.scale);
        let logits = match batch.logits.contiguous(start..start + len).filter(|_| step == 1) {
            Some(logits) => logits,
            None => {
                let logits = logits.take(len);
                batch.gather_logits(work.out.as_deref(), start, step, logits);
                logits
            }
        };
        let mut row = Slices {
            len,
            logits: Input::apart(logits),
            targets: batch.targets.map_or(&[], |source| source.slice_every(start, step, len, targets)),
            extra: batch.extra(start, len, extra),
            own,
            index,
            out: None,
        };
        let mut scattered = false;
        if let Some(out) = &mut work.out {
            let accumulate = out.accumulate;
            row.out = Some(match out.contiguous(start..start + len).filter(|_| step == 1) {
                Some(out) => Sink { out, scale, accumulate },
                None => {
                    scattered = true;
                    Sink { out: written.take(len), scale, accumulate: false }
                }
            });
        }
        let result = evaluate(&mut row);
        if let (true, Some(out)) = (scattered, &mut work.out) {
            out.scatter(start, step, written.take(len));
        }
        work.set_result(index, result);
    }
}

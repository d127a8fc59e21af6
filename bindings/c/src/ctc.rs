//! Connectionist temporal classification.

use crate::batch::{Batch, LossOutputs};
use crate::loss_options::{LossOptions, With, configure};
use crate::memory::{Growable, Reader, call_reading, call_reading_many};
use crate::status::*;
use crate::tensor::Tensor;
use losskit::loss::Ctc;

/// The options of `losskit_loss_ctc`; NULL means all defaults. Each but the blank is 0 or 1.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct CtcOptions {
    /// `sizeof(losskit_ctc_options)`.
    pub size: usize,
    /// The class of the blank.
    pub blank: usize,
    /// Gives a target without a path a loss and a gradient of 0, in place of infinity and NaN.
    pub zero_infinity: u32,
    /// Takes the inputs as log-probabilities, and gives the gradient for those.
    pub log_probabilities: u32,
    /// Takes them as `[frames, sequences, classes]`.
    pub time_major: u32,
    /// Divides each loss by the length of its target, or by 1 if that is empty.
    pub per_label: u32,
}

impl Growable for CtcOptions {}

/// The loss, and the number of sequences in these logits.
fn read(reader: &mut Reader<'_>, ctc: *const CtcOptions, logits: &Tensor) -> (Ctc<f32>, usize) {
    let given = (!ctc.is_null()).then(|| reader.borrowed(&"ctc", ctc)).flatten().copied().unwrap_or_default();
    let loss = Ctc::new()
        .blank(given.blank)
        .zero_infinity(reader.flag(&"zero_infinity", given.zero_infinity))
        .log_probabilities(reader.flag(&"log_probabilities", given.log_probabilities))
        .time_major(reader.flag(&"time_major", given.time_major))
        .per_label(reader.flag(&"per_label", given.per_label));
    (loss, if logits.rank == 3 { logits.shape[usize::from(given.time_major == 1)] } else { 0 })
}

/// The least length of the scratch memory of `losskit_loss_ctc`. Without a gradient, `frames` may be 0.
#[unsafe(no_mangle)]
pub extern "C" fn losskit_ctc_scratch_len(
    sequences: usize,
    frames: usize,
    classes: usize,
    longest_target: usize,
) -> usize {
    Ctc::<f32>::scratch_len(sequences, frames, classes, longest_target)
}

/// The CTC loss of each sequence of the logits, `[sequences, frames, classes]`. Labels are the integer targets,
/// padded to `[sequences, longest]` or one after the other. Both lists of lengths have one for each sequence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_loss_ctc(
    batch: *const Batch,
    input_lengths: *const usize,
    target_lengths: *const usize,
    ctc: *const CtcOptions,
    options: *const LossOptions,
    outputs: *const LossOutputs,
    scratch: *mut f32,
    scratch_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading_many(error, |reader| {
            let (batch, to) = reader.both(batch, outputs)?;
            let (loss, sequences) = read(reader, ctc, &batch.logits);
            let loss = configure!(loss, reader, options);
            let lengths = [
                reader.input(&"input_lengths", input_lengths, sequences),
                reader.input(&"target_lengths", target_lengths, sequences),
            ];
            let (logits, targets, weights) =
                (reader.logits(&batch.logits), reader.labels(&batch.labels), reader.weights(batch));
            let scratch = reader.output(&"scratch", scratch, scratch_len);
            let (mut totals, outputs) = (reader.totals(to), reader.arrays(to, |reader| reader.grad(to)));
            reader.check()?;
            totals.fill(&loss.compute(logits, targets, lengths, weights, outputs, scratch))
        })
    }
}

/// The top class of each frame, with repeats merged and blanks dropped. `ids` is `[sequences, frames]`, and the
/// first `lengths[i]` of its row `i` are written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_ctc_decode(
    logits: *const Tensor,
    input_lengths: *const usize,
    ctc: *const CtcOptions,
    ids: *mut usize,
    ids_len: usize,
    lengths: *mut usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let Some(tensor) = reader.input(&"logits", logits, 1).first() else { return reader.check() };
            let ((loss, sequences), logits) = (read(reader, ctc, tensor), reader.logits(tensor));
            let input_lengths = reader.input(&"input_lengths", input_lengths, sequences);
            let (ids, lengths) =
                (reader.output(&"ids", ids, ids_len), reader.output(&"lengths", lengths, sequences));
            reader.check()?;
            Ok(loss.decode(logits, input_lengths, ids, lengths)?)
        })
    }
}

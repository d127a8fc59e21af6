//! The CTC loss and its decoder, beside the Rust ones.

use crate::arena::{Arena, Role};
use crate::operands::{BatchPlan, Owned, Type, with_reduction};
use crate::outputs::{Further, OutputsPlan, Twin};
use arbitrary::Arbitrary;
use losskit::loss::Ctc;
use losskit_c::*;
use losskit_fuzz::input::{Length, Mean, Values};

#[derive(Arbitrary, Debug)]
pub struct Case {
    decode: bool,
    sizes: [Length; 4],
    /// `zero_infinity`, `log_probabilities`, `time_major` and `per_label`.
    flags: [bool; 4],
    /// Whether the targets lie one after the other.
    is_flat: bool,
    /// Otherwise it is the last class, which the targets usually lack.
    blank: Option<u8>,
    mean: Mean,
    outputs: OutputsPlan,
    lengths: [Values; 2],
    batch: BatchPlan,
}

impl Case {
    pub fn check(&self, arena: &Arena) {
        let [sequences, frames, classes, longest] =
            [0, 1, 2, 3].map(|at| self.sizes[at].get().min([4, 20, 20, 8][at]));
        let [zero_infinity, log_probabilities, time_major, per_label] = self.flags;
        let blank = self.blank.map_or(classes.saturating_sub(1), usize::from);
        let lengths = [(0, frames), (1, longest)].map(|(at, most)| {
            Vec::from_iter(self.lengths[at].ids(sequences, most + 1).iter().map(|&len| len as usize))
        });
        let all = lengths[1].iter().map(|&len| len.min(longest)).sum();
        let targets = if self.is_flat { vec![all] } else { vec![sequences, longest] };
        let shape = if time_major { [frames, sequences, classes] } else { [sequences, frames, classes] };
        let mut batch = self.batch.build_for(Type::I64, [&targets, &[sequences]], classes.saturating_sub(1));
        batch.logits = self.batch.logits(shape.to_vec(), [-8.0, if log_probabilities { 0.0 } else { 8.0 }]);

        let twin = Ctc::new().blank(blank).zero_infinity(zero_infinity).log_probabilities(log_probabilities);
        let twin = twin.time_major(time_major).per_label(per_label).reduction(self.mean.get());
        // The lists have a length for each sequence, so the axis of those must stay.
        let flag = |flag: bool| Some(arena.code(flag.into())).filter(|&code| code > 1).unwrap_or(flag.into());
        let [zero_infinity, log_probabilities, time_major, per_label] = self.flags.map(flag);
        let ctc = CtcOptions {
            size: 0,
            blank: arena.len(blank),
            zero_infinity,
            log_probabilities,
            time_major,
            per_label,
        };
        let ctc = arena.record(ctc, true);
        // Without its options, a call takes the first axis for that of the sequences.
        if ctc.is_null() && frames > sequences {
            return;
        }
        let [inputs, outputs] = lengths.each_ref().map(|lengths| arena.input(lengths));
        if self.decode {
            return decode(arena, (&twin, ctc), &batch.logits, (&lengths[0], inputs), frames);
        }

        let options = arena.record(with_reduction(arena, self.mean), true);
        let needed = losskit_ctc_scratch_len(sequences, frames, classes, targets[targets.len() - 1]);
        let (scratch, len) = (arena.array(&vec![f32::NAN; needed], Role::Scratch), arena.len(needed));
        let twin = |call: Twin<'_>| {
            let Twin { logits, labels, weights, outputs, .. } = call.with_first_grad();
            twin.compute(logits, labels, [&lengths[0], &lengths[1]], weights, outputs, &mut vec![0.0; needed])
                .ok()
        };
        // SAFETY, of every call in this file: the arena keeps the contract.
        self.outputs.check_several(
            arena,
            (&batch, sequences),
            Further::NONE,
            Some(&twin),
            |batch, to, error| unsafe {
                losskit_loss_ctc(batch, inputs, outputs, ctc, options, to, scratch, len, error)
            },
        );
    }
}

fn decode(
    arena: &Arena,
    (twin, ctc): (&Ctc<f32>, *const CtcOptions),
    logits: &Owned,
    (lengths, given): (&[usize], *const usize),
    frames: usize,
) {
    let mut expected = [lengths.len() * frames, lengths.len()].map(|len| vec![usize::MAX; len]);
    let [ids, counts] = expected.each_ref().map(|stale| arena.array(stale, Role::Output));
    let (tensor, len) = (arena.record(logits.lend(arena), false), arena.len(expected[0].len()));
    let status =
        arena.call(|error| unsafe { losskit_ctc_decode(tensor, given, ctc, ids, len, counts, error) });
    if arena.is_sound() {
        let [own_ids, own_counts] = &mut expected;
        let is_taken =
            logits.logits().is_some_and(|logits| twin.decode(logits, lengths, own_ids, own_counts).is_ok());
        assert_eq!(status == LOSSKIT_OK, is_taken, "status {status}");
        assert_eq!([arena.read(ids, len), arena.read(counts, lengths.len())], expected);
    }
}

//! Copies in flash: `load` fills the parts from the newest intact one, or refuses and changes nothing.

use crate::flash::{Cut, Flash, SLOT};
use crate::{Damage, damage};
use arbitrary::Arbitrary;
use losskit::head::{Evaluation, Head, Metric, MultiClass};
use losskit::metric::{Calibration, Mean, ModelComparison, Tally};
use losskit::saved::{self, Storage};
use losskit::{ErrorKind, Labels, Result, View, Weights};
use losskit_fuzz::allocations;
use losskit_fuzz::input::{Values, bits};
use losskit_fuzz::numbers::narrow;

const TAG: u32 = 7;
const HEAD: MultiClass<f32> = MultiClass::new(2);

#[derive(Arbitrary, Debug)]
pub struct Case {
    len: u8,
    /// That of a copy which is there at the start.
    sequence: Option<u32>,
    saves: Vec<(Values, Option<Cut>)>,
    /// Makes the checksum of the damaged slot fit again.
    reseal: bool,
    damage: Vec<Damage>,
    slot: bool,
    load_cut: Option<Cut>,
}

/// Gives a slot the checksum that `docs/saving.md` describes, if its length leaves room for one.
fn reseal(slot: &mut [u8]) {
    let len = u32::from_le_bytes(slot[4..8].try_into().unwrap()) as usize;
    let Some((body, seal)) = slot.get_mut(..len).and_then(<[u8]>::split_last_chunk_mut::<8>) else { return };
    let step = |remainder: u32, _| (remainder >> 1) ^ ((remainder & 1) * 0xedb8_8320);
    let checksum =
        !body.iter().fold(u32::MAX, |remainder, &byte| (0..8).fold(remainder ^ u32::from(byte), step));
    *seal = (u64::from(!checksum) << 32 | u64::from(checksum)).to_le_bytes();
}

/// Numbers of two widths, and tallies in both precisions.
#[derive(Clone, Debug)]
struct Parts {
    floats: Vec<f32>,
    bytes: Vec<i8>,
    mean: Mean<f64>,
    bins: Calibration<f32, [Tally<f32>; 3]>,
    comparison: ModelComparison<f32>,
    state: Evaluation<f32, Vec<Tally<f32>>>,
}

impl Parts {
    fn empty(len: usize) -> Self {
        Self {
            floats: vec![0.75; len],
            bytes: vec![9; len],
            mean: Mean::new(),
            bins: Calibration::new([Tally::ZERO; 3]).unwrap().axis(1),
            comparison: ModelComparison::new().ignore_label(-100),
            state: HEAD.evaluation().unwrap(),
        }
    }

    /// Folds in a batch, which must work whatever has been loaded. Only another head's state is refused.
    fn update(&mut self, values: &[f64]) -> Result<()> {
        let floats = narrow::<f32>(values);
        let (logits, ids) = (View::new(&floats[..4], &[2, 2])?, Labels::classes(&[0, 1]));
        let weights = Weights::per_example(&floats[4..6]);
        self.mean.update(values, Weights::ONE).unwrap();
        self.bins.update_top_class(logits, ids, weights).unwrap();
        self.comparison.update(logits, View::new(&floats[2..6], &[2, 2])?, ids, weights).unwrap();
        HEAD.accumulate(logits.into(), ids, weights, &mut self.state).map(drop)
    }

    fn filled(len: usize, values: &Values) -> Self {
        let (values, mut parts) = (values.fill::<f64>(len + 6, -8.0, 8.0), Self::empty(len));
        (parts.floats, parts.bytes) = (narrow(&values[6..]), values[6..].iter().map(|&x| x as i8).collect());
        parts.update(&values).unwrap();
        parts
    }

    fn save(&self, storage: &mut dyn Storage) -> Result<()> {
        let Self { floats, bytes, mean, bins, comparison, state } = self;
        without_allocating(|| saved::save(storage, TAG, &[floats, bytes, mean, bins, comparison, state]))
    }

    fn load(&mut self, storage: &mut dyn Storage) -> Result<()> {
        let Self { floats, bytes, mean, bins, comparison, state } = self;
        without_allocating(|| saved::load(storage, TAG, &mut [floats, bytes, mean, bins, comparison, state]))
    }

    /// What a user sees of the parts, which does not go through the saved form.
    fn readings(&self) -> Vec<u64> {
        let perplexity = self.comparison.perplexity().map(|estimate| estimate.value);
        let loss = HEAD.metric(&self.state, Metric::AverageLoss).ok().flatten();
        let singles =
            self.floats.iter().copied().chain([self.bins.error(), perplexity, loss].into_iter().flatten());
        let all =
            singles.map(f64::from).chain(self.bytes.iter().map(|&byte| byte.into())).chain(self.mean.value());
        // Adding 0 drops the sign of a zero, which a tally does not keep.
        bits(&all.map(|value| value + 0.0).collect::<Vec<_>>())
    }

    /// Equal values give equal bytes, so these stand for them.
    fn copy(&self) -> Vec<u8> {
        let mut slots = [[0xff; SLOT]; 2];
        self.save(&mut slots).unwrap();
        slots[0].to_vec()
    }
}

fn without_allocating(call: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut result = Ok(());
    assert_eq!(allocations::count(|| result = call()), 0);
    result
}

impl Case {
    pub fn check(&self) {
        let empty = Parts::empty(usize::from(self.len % 12));
        let (mut flash, copies) = self.history(&empty);
        let slot = &mut flash.slots[usize::from(self.slot)];
        *slot = damage(slot.clone(), &self.damage);
        slot.resize(SLOT, 0xff);
        if self.reseal {
            reseal(slot);
        }

        let mut parts = empty.clone();
        let result = parts.load(flash.restart(self.load_cut));
        assert_eq!(result.is_err_and(|error| error.kind() == ErrorKind::Storage), flash.has_failed);
        let copy = parts.copy();
        match result {
            Ok(()) => assert!(self.reseal || copies.contains(&copy), "damage went unnoticed"),
            Err(error) if error.kind() == ErrorKind::Storage && error.operand() == "parts" => {}
            Err(error) => {
                assert!(self.reseal || error.kind() != ErrorKind::Mismatch, "{error}");
                assert!(copy == empty.copy(), "wrote before {error}");
            }
        }
        // Whatever the flash holds and the parts have become, they work, and a new copy wins.
        let is_own = parts.update(&[1.0; 6]).is_ok();
        assert!(is_own || self.reseal || flash.has_failed, "the head refuses its own state");
        let mut again = empty;
        parts.save(flash.restart(None)).unwrap();
        again.load(&mut flash).unwrap();
        assert!(
            again.copy() == parts.copy() && again.readings() == parts.readings(),
            "{again:?} is not {parts:?}"
        );
    }

    /// Saves in turn. After each, the flash must give that copy or, if the power went, the one before.
    fn history(&self, empty: &Parts) -> (Flash, Vec<Vec<u8>>) {
        let mut flash = Flash::erased();
        let mut copies = Vec::new();
        if let Some(sequence) = self.sequence {
            copies.push(empty.copy());
            flash.slots[1] = empty.copy();
            flash.slots[1][8..12].copy_from_slice(&sequence.to_le_bytes());
            reseal(&mut flash.slots[1]);
        }
        for (values, cut) in self.saves.iter().take(3) {
            let (parts, mut found) = (Parts::filled(empty.floats.len(), values), empty.clone());
            let is_saved = parts.save(flash.restart(*cut)).is_ok();
            assert_eq!(is_saved, !flash.has_failed);
            let found = found.load(flash.restart(None)).map(|()| found).ok();
            let copy = found.as_ref().map(Parts::copy);
            if copy == Some(parts.copy()) {
                assert_eq!(found.unwrap().readings(), parts.readings());
                copies.extend(copy);
            } else {
                assert!(!is_saved && copy.as_ref() == copies.last(), "a copy is lost");
            }
        }
        (flash, copies)
    }
}

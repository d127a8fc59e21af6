//! `losskit::saved`: its format, what it refuses, and power cuts.

mod flash;
mod sample;

use flash::{Flash, NO_POWER, SLOT, Tear};
use losskit::head::{Evaluation, Head, MultiClass};
use losskit::metric::{Accuracy, Auc, Mean, Perplexity, PrecisionRecall, Tally, TopKAccuracy};
use losskit::saved::{self, Load, Save, Storage};
use losskit::{Error, ErrorKind, Labels, Result, View, Weights};
use sample::{STORED, Sample};

/// Puts the right checksum on changed bytes, a bit at a time.
fn seal(copy: &mut [u8]) {
    let (body, seal) = copy.split_at_mut(copy.len() - 8);
    let bit = |crc: u32, _| (crc >> 1) ^ if crc & 1 == 1 { 0xedb8_8320 } else { 0 };
    let crc = !body.iter().fold(u32::MAX, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), bit));
    seal.copy_from_slice([crc.to_le_bytes(), (!crc).to_le_bytes()].as_flattened());
}

/// Loads a sample that must be refused, and then be unchanged.
fn refusal(storage: &mut dyn Storage) -> Error {
    let mut sample = Sample::empty().unwrap();
    let error = sample.load(storage).unwrap_err();
    assert_eq!(sample, Sample::empty().unwrap());
    error
}

#[test]
fn version_1_is_written_and_opens_whole() -> Result<()> {
    assert_eq!(sample::has_the_stored_bytes()?, [true; 2]);
    let mut sample = Sample::empty()?;
    sample.load(&mut [*STORED; 2])?;
    assert_eq!((sample.accuracy, sample.shares.exact_count(0)), (Sample::filled()?.accuracy, Some(3)));
    assert!(sample.matrix.get(0, 1).unwrap().is_nan());
    assert_eq!(sample.matrix.get(1, 0), Some(f32::NEG_INFINITY));
    Ok(())
}

#[test]
fn erased_cut_and_damaged_bytes_are_refused() {
    let is_refused =
        |bytes: &[u8]| refusal(&mut [bytes.to_vec(), bytes.to_vec()]).kind() == ErrorKind::NotSaved;
    for index in 0..STORED.len() {
        let mut damaged = *STORED;
        damaged[index] ^= 1 << (index % 8);
        assert!(is_refused(&damaged) && is_refused(&STORED[..index]), "{index}");
        for erased in [0, 0xff] {
            damaged = *STORED;
            damaged[index..].fill(erased);
            assert!(is_refused(&damaged), "{index}");
        }
    }
}

#[test]
fn intact_copies_of_something_else_are_refused_by_name() {
    for (index, byte, message) in [
        (12, 2, "saved version: is 2, expected 1"),
        (19, 0, "saved tag: is 197121, expected that of the call"),
        (20, 7, "saved part count: is 7, expected that of the call"),
        (24, b'i', "parts: \"type\" at index 0 differs in the saved copy"),
        (48, 2, "parts: \"length\" at index 1 differs in the saved copy"),
        (101, 1, "parts: \"type\" at index 5 differs in the saved copy"),
        (111, 1, "parts: \"options\" at index 5 differs in the saved copy"),
        (131, 6, "parts: \"encoding\" at index 5 differs in the saved copy"),
        (139, 0x4f, "parts: \"encoding\" at index 5 differs in the saved copy"),
        (157, 2, "parts: \"options\" at index 6 differs in the saved copy"),
        (241, 0, "parts: \"options\" at index 7 differs in the saved copy"),
        (279, 1, "saved length: is not that of its parts"),
    ] {
        // It is the newer one, and the older would fit.
        let mut other = *STORED;
        (other[8], other[index]) = (1, byte);
        seal(&mut other);
        let error = refusal(&mut [*STORED, other]);
        assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Mismatch, message));
    }
    for len in [STORED.len() - 32, STORED.len() + 32] {
        let mut other = STORED[..STORED.len() - 8].to_vec();
        other.resize(len, 0);
        other[4..8].copy_from_slice(&(len as u32).to_le_bytes());
        seal(&mut other);
        assert_eq!(refusal(&mut [other.clone(), other]).kind(), ErrorKind::Mismatch);
    }
}

/// Weights and a metric that tell which save they are from. A copy of them fills a slot.
fn generation(number: i16) -> ([i16; 19], Mean<f32>) {
    let mut mean = Mean::new();
    mean.update(&[f32::from(number)], Weights::ONE).unwrap();
    (std::array::from_fn(|index| number * 257 - index as i16), mean)
}

fn save_generation(storage: &mut dyn Storage, number: i16) -> Result<()> {
    let (weights, mean) = generation(number);
    assert_eq!(saved::len(&[&weights, &mean]), SLOT);
    saved::save(storage, 0, &[&weights, &mean])
}

fn load_generation(storage: &mut dyn Storage) -> Option<i16> {
    let (mut weights, mut mean) = generation(-1);
    let result = saved::load(storage, 0, &mut [&mut weights, &mut mean]).map_err(|error| error.kind());
    let number = weights[0] / 257;
    assert_eq!((weights, mean), generation(number));
    assert_eq!(result, if number == -1 { Err(ErrorKind::NotSaved) } else { Ok(()) });
    result.ok().map(|()| number)
}

/// Saves until the power goes, and returns what the device then starts with.
fn cut_short(flash: &mut Flash, number: i16, cut: (usize, Tear)) -> Option<i16> {
    let (before, mut whole) = (load_generation(flash), flash.clone());
    save_generation(&mut whole, number).unwrap();
    flash.cut = Some(cut);
    assert_eq!(save_generation(flash, number), Err(NO_POWER));
    flash.restart();
    // The bits that a cut leaves unwritten may happen to be ones anyway.
    let after = load_generation(flash);
    assert_eq!(after, if flash.slots == whole.slots { Some(number) } else { before }, "{cut:?}");
    after
}

#[test]
fn a_power_cut_at_any_byte_leaves_the_last_good_copy() -> Result<()> {
    let mut good = Flash::erased();
    for number in 0..4 {
        // A save erases every byte of a slot, and then writes it.
        for bytes in 0..2 * SLOT {
            for tear in [Tear::Untouched, Tear::Bits(0x5a), Tear::AllAtOnce(0xef)] {
                let mut flash = good.clone();
                cut_short(&mut flash, number, (bytes, tear));
                // The power fails again in the next attempt, and the third succeeds.
                cut_short(&mut flash, 10, (bytes * 37 % (2 * SLOT), tear));
                save_generation(&mut flash, 20)?;
                assert_eq!(load_generation(&mut flash), Some(20));
            }
        }
        good.cut = Some((2 * SLOT, Tear::Untouched));
        save_generation(&mut good, number)?;
        good.restart();
        assert_eq!(load_generation(&mut good), Some(number));
    }
    assert_eq!(good.erasures, [2, 2]);
    Ok(())
}

#[test]
fn the_sequence_wraps_and_damage_brings_back_the_copy_before() -> Result<()> {
    let mut slots = [[0; SLOT]; 2];
    save_generation(&mut slots, 1)?;
    slots[0][8..12].fill(0xff);
    seal(&mut slots[0]);
    save_generation(&mut slots, 2)?;
    assert_eq!((load_generation(&mut slots), &slots[1][8..12]), (Some(2), &[0; 4][..]));
    slots[1][40] ^= 1;
    assert_eq!(load_generation(&mut slots), Some(1));
    Ok(())
}

/// Storage whose read of that number goes wrong, and whose writes may be lost.
struct Faulty {
    slots: [[u8; SLOT]; 2],
    reads_left: usize,
    is_silent: bool,
    is_worn: bool,
}

impl Storage for Faulty {
    fn slot_len(&mut self) -> usize {
        SLOT
    }

    fn read(&mut self, slot: usize, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.slots.read(slot, offset, bytes)?;
        self.reads_left = self.reads_left.wrapping_sub(1);
        if self.reads_left != usize::MAX {
            return Ok(());
        }
        bytes[5] ^= 1;
        if self.is_silent { Ok(()) } else { Err(NO_POWER) }
    }

    fn erase(&mut self, slot: usize) -> Result<()> {
        self.slots.erase(slot)
    }

    fn write(&mut self, slot: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        if self.is_worn && offset == 32 { Ok(()) } else { self.slots.write(slot, offset, bytes) }
    }
}

#[test]
fn storage_that_fails_is_reported_and_loses_no_copy() -> Result<()> {
    const PIECES: usize = SLOT / 32;
    let mut slots = [[0; SLOT]; 2];
    save_generation(&mut slots, 1)?;
    save_generation(&mut slots, 2)?;
    let faulty = |reads_left, is_silent| Faulty { slots, reads_left, is_silent, is_worn: false };
    // A load inspects both slots, compares one with the parts, and then fills them.
    for reads in 0..3 * PIECES {
        let (mut weights, mut mean) = generation(0);
        assert_eq!(saved::load(&mut faulty(reads, false), 0, &mut [&mut weights, &mut mean]), Err(NO_POWER));
        assert_eq!((weights, mean), generation(0));
        let mut storage = faulty(reads, false);
        assert_eq!(save_generation(&mut storage, 3), Err(NO_POWER));
        assert_eq!(storage.slots[1], slots[1]);
    }
    for (reads, is_silent) in (3 * PIECES..4 * PIECES).flat_map(|reads| [(reads, false), (reads, true)]) {
        let (mut weights, mut mean) = generation(0);
        let error =
            saved::load(&mut faulty(reads, is_silent), 0, &mut [&mut weights, &mut mean]).unwrap_err();
        assert_eq!((error.kind(), error.operand()), (ErrorKind::Storage, "parts"));
    }
    let mut worn = Faulty { is_worn: true, ..faulty(usize::MAX - 1, false) };
    assert_eq!(
        save_generation(&mut worn, 3).unwrap_err().to_string(),
        "storage: did not keep what was written"
    );
    assert_eq!(load_generation(&mut worn), Some(2));

    let mut short = [slots[0], slots[1]];
    assert_eq!(saved::save(&mut short, 0, &[&[0_u8; SLOT - 39]]).unwrap_err().kind(), ErrorKind::Length);
    assert_eq!(short, slots);
    Ok(())
}

fn copy(from: &dyn Save, into: &mut dyn Load) -> Result<()> {
    let mut slots = [vec![0; saved::len(&[from])], vec![0; saved::len(&[from])]];
    saved::save(&mut slots, 0, &[from])?;
    saved::load(&mut slots, 0, &mut [into])
}

#[test]
fn every_metric_comes_back_equal_and_only_as_itself() -> Result<()> {
    let (logits, ids) = (View::matrix(&[[0.3_f32, 0.1], [0.2, 0.9]]), Labels::classes(&[0, 0]));
    let (scores, truths) = (&[0.3_f32, 0.8], Labels::classes(&[0, 1]));
    macro_rules! check {
        ($new:expr, $other:expr, $($batch:expr),*) => {{
            let (mut used, mut loaded) = ($new, $new);
            used.update($($batch),*, Weights::per_example(&[0.1, 3e7]))?;
            copy(&used, &mut loaded)?;
            assert!(loaded == used && loaded != $new);
            assert_eq!(copy(&used, &mut $other).unwrap_err().kind(), ErrorKind::Mismatch);
        }};
    }
    check!(Mean::new(), Accuracy::<f32>::new(), scores);
    check!(Perplexity::new(), Perplexity::<f32>::new().ignore_label(0), logits, ids);
    check!(TopKAccuracy::new(1)?, TopKAccuracy::<f32>::new(2)?, logits, ids);
    check!(PrecisionRecall::new(0.5)?, PrecisionRecall::new(0.25_f32)?, scores, truths);
    check!(Auc::new(), Auc::<f64>::new(), scores, truths);

    let (head, other) = (MultiClass::new(2), MultiClass::new(2).ignore_label(1));
    let [mut used, mut loaded, mut foreign] = [(); 3].map(|()| Evaluation::new([Tally::ZERO; 7]));
    head.evaluate(logits, ids, Weights::ONE, &mut used)?;
    other.evaluate(logits, ids, Weights::ONE, &mut foreign)?;
    copy(&used, &mut loaded)?;
    assert_eq!(loaded, used);
    assert_eq!(copy(&foreign, &mut loaded).unwrap_err().kind(), ErrorKind::Mismatch);
    assert_eq!(loaded, used);
    Ok(())
}

/// The loader checks a tally in integers, which must agree with the floats for subnormal ones too.
#[test]
fn a_tally_is_taken_only_if_its_error_is_within_the_last_place() -> Result<()> {
    let mut slots = [[0; 96]; 2];
    saved::save(&mut slots, 0, &[&Mean::<f32>::new()])?;
    for exponent in (0..27).chain([127, 254, 255]) {
        for fraction in [0, 1, 0x20_0000, 0x40_0000, 0x40_0001, 0x7f_ffff] {
            let sum = f32::from_bits(exponent << 23 | fraction);
            let limit = sum * f32::EPSILON;
            for error in [0.0, limit.next_down(), limit, limit.next_up(), f32::NAN] {
                let is_sound =
                    sum.is_finite() && f64::from(error.abs()) <= f64::from(sum) * f64::from(f32::EPSILON);
                slots[0][56] = 1;
                slots[0][57..65].copy_from_slice([(-sum).to_le_bytes(), error.to_le_bytes()].as_flattened());
                seal(&mut slots[0]);
                let result = saved::load(&mut slots, 0, &mut [&mut Mean::<f32>::new()]);
                assert_eq!(result.is_ok(), is_sound, "{sum:e} and {error:e}");
            }
        }
    }
    Ok(())
}

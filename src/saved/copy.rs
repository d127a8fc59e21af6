//! A whole copy, and the turns that the two slots take.

use super::checksum::Checksum;
use super::list::{List, ListMut};
use super::part::{Load, Save};
use super::refusal::Refusal;
use super::storage::Storage;
use super::stream::{PIECE, Stream};
use crate::error::Result;
#[cfg(doc)]
use crate::error::{Error, ErrorKind};

const MAGIC: u32 = u32::from_le_bytes(*b"LKSV");
const VERSION: u32 = 1;
/// The magic number, the length, the sequence number, the version, the tag and the number of parts.
const HEADER: usize = 6 * 4;
/// The checksum and its complement.
const SEAL: usize = 2 * 4;

/// A copy that is intact. Every version of the format keeps what this is read from.
#[derive(Clone, Copy, PartialEq)]
struct Intact {
    slot: usize,
    len: usize,
    sequence: u32,
    checksum: Checksum,
}

#[inline(never)]
fn inspect(stream: &mut Stream<'_>, slot: usize) -> Option<Intact> {
    stream.rewind(slot);
    let (magic, len, sequence) = (stream.read_word(), stream.read_word() as usize, stream.read_word());
    if magic != MAGIC || !len.is_multiple_of(PIECE) || !(PIECE..=stream.capacity).contains(&len) {
        return None;
    }
    stream.skip_to(len - SEAL);
    let checksum = stream.checksum;
    stream.read_matches(&checksum.seal()).then_some(Intact { slot, len, sequence, checksum })
}

#[inline(never)]
fn newest(stream: &mut Stream<'_>) -> Option<Intact> {
    match (inspect(stream, 0), inspect(stream, 1)) {
        // Sequence numbers wrap around.
        (Some(first), Some(second)) if second.sequence.wrapping_sub(first.sequence).cast_signed() > 0 => {
            Some(second)
        }
        (first, second) => first.or(second),
    }
}

/// The number of bytes that a copy of these parts takes in a slot, saturating.
///
/// ```
/// assert_eq!(losskit::saved::len(&[&[0.0_f32; 65 * 12]]), 3168);
/// ```
pub fn len(parts: &[&dyn Save]) -> usize {
    len_of(parts)
}

#[inline(always)]
pub(super) fn len_of(parts: &(impl List + ?Sized)) -> usize {
    let lens = (0..).map_while(|index| parts.with(index, |part| part.saved_len()));
    let len = lens.fold(HEADER + SEAL, usize::saturating_add);
    len.checked_next_multiple_of(PIECE).unwrap_or(usize::MAX)
}

/// Saves the parts as one copy, in the slot that does not hold the newest intact one, and reads it back.
/// `tag` is any number that names the model; [`load`] asks for the same.
///
/// ```
/// use losskit::{ErrorKind, saved::save};
/// let mut slots = [[0xff; 64]; 2];
/// save(&mut slots, 7, &[&[0.5_f32; 6]])?;
/// assert_eq!(save(&mut slots, 7, &[&[0.5_f32; 7]]).unwrap_err().kind(), ErrorKind::Length);
/// # Ok::<(), losskit::Error>(())
/// ```
///
/// # Errors
/// If a slot is shorter than [`len`], or the storage fails or does not keep what is written. The copy
/// that was the newest is then still there.
pub fn save(storage: &mut dyn Storage, tag: u32, parts: &[&dyn Save]) -> Result<()> {
    save_list(storage, tag, parts)
}

#[inline(always)]
pub(super) fn save_list(storage: &mut dyn Storage, tag: u32, parts: &(impl List + ?Sized)) -> Result<()> {
    let (stream, len) = (&mut Stream::new(storage), len_of(parts));
    if len > stream.capacity {
        return stream.finish(Some((Refusal::TooLong, len)));
    }
    let (slot, sequence) =
        newest(stream).map_or((0, 0), |last| (1 - last.slot, last.sequence.wrapping_add(1)));
    stream.erase(slot);
    stream.write_words(&[MAGIC, len as u32, sequence, VERSION, tag, parts.count() as u32]);
    for index in 0..parts.count() {
        parts.with(index, |part| part.write(stream));
    }
    (stream.position..len - SEAL).for_each(|_| stream.write_byte(0));
    let checksum = stream.checksum;
    stream.write_words(&checksum.seal());

    let is_kept = inspect(stream, slot) == Some(Intact { slot, len, sequence, checksum });
    stream.finish((!is_kept).then_some((Refusal::NotKept, 0)))
}

/// Fills the parts from the newest intact copy, which it first checks whole.
///
/// ```
/// use losskit::{ErrorKind, saved::{load, save}};
/// let (mut slots, mut weights) = ([[0xff; 64]; 2], [0_i16; 2]);
/// assert_eq!(load(&mut slots, 7, &mut [&mut weights]).unwrap_err().kind(), ErrorKind::NotSaved);
/// save(&mut slots, 7, &[&[3_i16, -4]])?;
/// assert_eq!(load(&mut slots, 8, &mut [&mut weights]).unwrap_err().kind(), ErrorKind::Mismatch);
/// load(&mut slots, 7, &mut [&mut weights])?;
/// assert_eq!(weights, [3, -4]);
/// # Ok::<(), losskit::Error>(())
/// ```
///
/// # Errors
/// [`NotSaved`](ErrorKind::NotSaved) if no slot holds an intact copy, [`Mismatch`](ErrorKind::Mismatch) if the
/// newest has another version, tag or parts, and any error of the storage. The parts are then unchanged, with
/// one exception: if the storage fails or changes while they are being filled, the error's
/// [operand](Error::operand) is `"parts"` and its kind [`Storage`](ErrorKind::Storage).
pub fn load(storage: &mut dyn Storage, tag: u32, parts: &mut [&mut dyn Load]) -> Result<()> {
    load_list(storage, tag, parts)
}

#[inline(always)]
pub(super) fn load_list(
    storage: &mut dyn Storage,
    tag: u32,
    parts: &mut (impl ListMut + ?Sized),
) -> Result<()> {
    let stream = &mut Stream::new(storage);
    let refusal = match newest(stream) {
        Some(copy) => compare(stream, copy, tag, parts).or_else(|| fill(stream, copy, parts)),
        None => Some((Refusal::NotSaved, 0)),
    };
    stream.finish(refusal)
}

/// Refuses a copy that the parts cannot take.
#[inline(always)]
fn compare(
    stream: &mut Stream<'_>,
    copy: Intact,
    tag: u32,
    parts: &(impl List + ?Sized),
) -> Option<(Refusal, usize)> {
    stream.rewind(copy.slot);
    stream.skip_to(HEADER / 2);
    for (refusal, expected) in
        [(Refusal::Version, VERSION), (Refusal::Tag, tag), (Refusal::PartCount, parts.count() as u32)]
    {
        let found = stream.read_word();
        if found != expected {
            return Some((refusal, found as usize));
        }
    }
    for index in 0..parts.count() {
        if let Some(refusal) = parts.with(index, |part| part.compare(stream)).flatten() {
            return Some((refusal, index));
        }
    }
    let padding = (copy.len - SEAL).wrapping_sub(stream.position);
    (padding >= PIECE || !stream.skip_to(copy.len - SEAL)).then_some((Refusal::Padding, 0))
}

/// Fills the parts from a copy that has been compared, unless the storage has failed meanwhile.
#[inline(always)]
fn fill(
    stream: &mut Stream<'_>,
    copy: Intact,
    parts: &mut (impl ListMut + ?Sized),
) -> Option<(Refusal, usize)> {
    stream.status.as_ref().ok()?;
    stream.rewind(copy.slot);
    stream.skip_to(HEADER);
    (0..parts.count()).for_each(|index| parts.with_mut(index, |part| part.read(stream)));
    stream.skip_to(copy.len - SEAL);
    (stream.checksum != copy.checksum || stream.status.is_err()).then_some((Refusal::HalfLoaded, 0))
}

//! The bytes of one slot in order, through a buffer of one piece.

use super::checksum::Checksum;
use super::refusal::Refusal;
use super::storage::Storage;
use crate::error::Result;

/// Bytes in a read or write. Flash with error correction takes each of its words only once, and those
/// have up to this many bytes.
pub(super) const PIECE: usize = 32;

/// Drivers often program flash from a pointer to words.
#[repr(align(8))]
struct Piece([u8; PIECE]);

/// Reads or writes. After the storage's first error it leaves the storage alone, so a caller need ask
/// for the `status` only before it trusts what it has read.
pub(super) struct Stream<'a> {
    storage: &'a mut dyn Storage,
    /// The bytes of a slot that lie in whole pieces.
    pub(super) capacity: usize,
    slot: usize,
    pub(super) position: usize,
    pub(super) checksum: Checksum,
    piece: Piece,
    pub(super) status: Result<()>,
}

impl<'a> Stream<'a> {
    #[inline(always)]
    pub(super) fn new(storage: &'a mut dyn Storage) -> Self {
        // A copy states its length in 32 bits.
        let capacity = storage.slot_len().min(u32::MAX as usize) / PIECE * PIECE;
        let (checksum, piece) = (Checksum::EMPTY, Piece([0; PIECE]));
        Self { storage, capacity, slot: 0, position: 0, checksum, piece, status: Ok(()) }
    }

    /// The result of the call. The storage's own error comes first, since what a failed read has left says
    /// nothing about the copy; only the news that the parts have changed matters more.
    #[inline(never)]
    pub(super) fn finish(&self, refusal: Option<(Refusal, usize)>) -> Result<()> {
        match refusal {
            Some((refusal, number)) if self.status.is_ok() || matches!(refusal, Refusal::HalfLoaded) => {
                Err(refusal.into_error(number))
            }
            _ => self.status,
        }
    }

    pub(super) fn rewind(&mut self, slot: usize) {
        (self.slot, self.position, self.checksum) = (slot, 0, Checksum::EMPTY);
    }

    pub(super) fn erase(&mut self, slot: usize) {
        self.rewind(slot);
        if self.status.is_ok() {
            self.status = self.storage.erase(slot);
        }
    }

    /// Past the slot's end it gives any byte.
    #[inline(never)]
    pub(super) fn read_byte(&mut self) -> u8 {
        let index = self.position % PIECE;
        if index == 0 && self.position < self.capacity && self.status.is_ok() {
            self.status = self.storage.read(self.slot, self.position, &mut self.piece.0);
        }
        let byte = self.piece.0[index];
        self.advance(byte);
        byte
    }

    #[inline(never)]
    pub(super) fn write_byte(&mut self, byte: u8) {
        debug_assert!(self.position < self.capacity);
        let index = self.position % PIECE;
        self.piece.0[index] = byte;
        if index == PIECE - 1 && self.status.is_ok() {
            self.status = self.storage.write(self.slot, self.position - index, &self.piece.0);
        }
        self.advance(byte);
    }

    #[inline(always)]
    fn advance(&mut self, byte: u8) {
        self.checksum.add(byte);
        self.position = self.position.wrapping_add(1);
    }

    #[inline(never)]
    pub(super) fn read_word(&mut self) -> u32 {
        (0..4).fold(0, |word, _| word >> 8 | u32::from(self.read_byte()) << 24)
    }

    #[inline(never)]
    pub(super) fn write_word(&mut self, word: u32) {
        (0..4).for_each(|index| self.write_byte((word >> (8 * index)) as u8));
    }

    /// Reads as many words, and tells whether they are these.
    #[inline(never)]
    pub(super) fn read_matches(&mut self, words: &[u32]) -> bool {
        words.iter().all(|&word| self.read_word() == word)
    }

    #[inline(never)]
    pub(super) fn write_words(&mut self, words: &[u32]) {
        words.iter().for_each(|&word| self.write_word(word));
    }

    /// Reads up to `end`, and tells whether all of that was zero.
    #[inline(never)]
    pub(super) fn skip_to(&mut self, end: usize) -> bool {
        (self.position..end).fold(0, |bits, _| bits | self.read_byte()) == 0
    }
}

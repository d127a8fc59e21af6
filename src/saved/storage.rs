//! Where copies are kept.

use crate::error::{Error, ErrorKind, Result};

/// Two slots, numbered 0 and 1, of which each can be erased without the other: two sectors of flash,
/// two halves of an EEPROM, or two files. An array of two byte buffers is one too.
///
/// Every read and write is of 32 bytes, at an offset that is a multiple of 32, in a buffer that is aligned
/// to 8. After an erase, the writes come in rising order and each offset only once. An error that a method
/// returns, usually of [`ErrorKind::Storage`], ends the call.
///
/// ```
/// use losskit::saved::Storage;
/// let mut slots = [[0_u8; 64]; 2];
/// slots.erase(1)?;
/// assert_eq!((slots.slot_len(), slots[1]), (64, [0xff; 64]));
/// # Ok::<(), losskit::Error>(())
/// ```
pub trait Storage {
    /// The number of bytes in each slot.
    fn slot_len(&mut self) -> usize;

    /// Fills `bytes` from a slot. What was never written, or was torn, may read as anything, but
    /// must not be an error.
    fn read(&mut self, slot: usize, offset: usize, bytes: &mut [u8]) -> Result<()>;

    /// Makes a slot ready for writing. Where bytes can be overwritten, it need do nothing.
    fn erase(&mut self, slot: usize) -> Result<()>;

    /// Stores `bytes` in a slot.
    fn write(&mut self, slot: usize, offset: usize, bytes: &[u8]) -> Result<()>;
}

const OUTSIDE: Error = Error::new(ErrorKind::Storage, "storage", "has no such slot or offset");

fn span(slots: &mut [impl AsMut<[u8]>], slot: usize, offset: usize, len: usize) -> Result<&mut [u8]> {
    slots.get_mut(slot).and_then(|slot| slot.as_mut().get_mut(offset..)?.get_mut(..len)).ok_or(OUTSIDE)
}

/// Two slots in memory, as long as the shorter.
impl<S: AsMut<[u8]>> Storage for [S; 2] {
    fn slot_len(&mut self) -> usize {
        let [first, second] = self;
        first.as_mut().len().min(second.as_mut().len())
    }

    fn read(&mut self, slot: usize, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let stored = span(self, slot, offset, bytes.len())?;
        bytes.iter_mut().zip(stored).for_each(|(byte, stored)| *byte = *stored);
        Ok(())
    }

    fn erase(&mut self, slot: usize) -> Result<()> {
        self.get_mut(slot).ok_or(OUTSIDE)?.as_mut().fill(0xff);
        Ok(())
    }

    fn write(&mut self, slot: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        let stored = span(self, slot, offset, bytes.len())?;
        stored.iter_mut().zip(bytes).for_each(|(stored, byte)| *stored = *byte);
        Ok(())
    }
}

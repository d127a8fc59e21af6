//! Two sectors of NOR flash that can lose their power.

use arbitrary::Arbitrary;
use losskit::saved::Storage;
use losskit::{Error, ErrorKind, Result};

pub const SLOT: usize = 544;

/// The number of accesses until the power goes, and the bits of each byte that the last one still changes.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Cut(u8, u8);

/// Erasing sets bits, and writing can only clear them.
pub struct Flash {
    pub slots: [Vec<u8>; 2],
    cut: Option<Cut>,
    pub has_failed: bool,
}

impl Flash {
    pub fn erased() -> Self {
        Self { slots: [vec![0xff; SLOT], vec![0xff; SLOT]], cut: None, has_failed: false }
    }

    /// Moves some bytes of a slot toward their `goal`.
    fn access(
        &mut self,
        slot: usize,
        offset: usize,
        len: usize,
        goal: impl Fn(usize, u8) -> u8,
    ) -> Result<()> {
        assert!(!self.has_failed, "the storage is used after it has failed");
        assert!(offset.is_multiple_of(32) && (len == 32 || len == SLOT));
        let mut bits = 0xff;
        match &mut self.cut {
            Some(Cut(0, torn)) => (self.has_failed, bits) = (true, *torn),
            Some(Cut(left, _)) => *left -= 1,
            None => {}
        }
        for (index, byte) in self.slots[slot][offset..offset + len].iter_mut().enumerate() {
            *byte = *byte & !bits | goal(index, *byte) & bits;
        }
        if self.has_failed { Err(Error::new(ErrorKind::Storage, "flash", "has no power")) } else { Ok(()) }
    }

    pub fn restart(&mut self, cut: Option<Cut>) -> &mut Self {
        (self.cut, self.has_failed) = (cut, false);
        self
    }
}

impl Storage for Flash {
    fn slot_len(&mut self) -> usize {
        SLOT
    }

    fn read(&mut self, slot: usize, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.access(slot, offset, bytes.len(), |_, byte| byte)?;
        bytes.copy_from_slice(&self.slots[slot][offset..offset + 32]);
        Ok(())
    }

    fn erase(&mut self, slot: usize) -> Result<()> {
        self.access(slot, 0, SLOT, |_, _| 0xff)
    }

    fn write(&mut self, slot: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        self.access(slot, offset, bytes.len(), |index, byte| byte & bytes[index])
    }
}

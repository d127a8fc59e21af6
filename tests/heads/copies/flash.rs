//! NOR flash that can lose its power.

use losskit::saved::Storage;
use losskit::{Error, ErrorKind, Result};

pub(super) const SLOT: usize = 128;
pub(super) const NO_POWER: Error = Error::new(ErrorKind::Storage, "flash", "has no power");

/// What becomes of the byte that is changing when the power goes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Tear {
    Untouched,
    /// Only these of its bits change.
    Bits(u8),
    /// As `Bits`, for all the rest of the sector or piece at once.
    AllAtOnce(u8),
}

/// Erasing sets bits, and writing can only clear them.
#[derive(Clone)]
pub(super) struct Flash {
    pub slots: [[u8; SLOT]; 2],
    pub erasures: [usize; 2],
    /// How many more bytes can change, and what happens to the next.
    pub cut: Option<(usize, Tear)>,
    has_power: bool,
    /// Where the next write must be.
    next: Option<(usize, usize)>,
}

impl Flash {
    pub(super) fn erased() -> Self {
        Self { slots: [[0xff; SLOT]; 2], erasures: [0; 2], cut: None, has_power: true, next: None }
    }

    pub(super) fn restart(&mut self) {
        (self.cut, self.has_power, self.next) = (None, true, None);
    }

    fn change(&mut self, slot: usize, offset: usize, goals: &[u8]) -> Result<()> {
        assert!(self.has_power, "the storage is used after it has failed");
        let mut bits = 0xff;
        for (byte, goal) in self.slots[slot][offset..].iter_mut().zip(goals) {
            match &mut self.cut {
                Some((0, tear)) => {
                    bits = match *tear {
                        Tear::Bits(bits) if self.has_power => bits,
                        Tear::AllAtOnce(bits) => bits,
                        _ => 0,
                    };
                    self.has_power = false;
                }
                Some((left, _)) => *left -= 1,
                None => {}
            }
            *byte = *byte & !bits | goal & bits;
        }
        if self.has_power { Ok(()) } else { Err(NO_POWER) }
    }
}

fn check_piece(offset: usize, bytes: &[u8]) {
    assert_eq!((offset % 32, bytes.len(), bytes.as_ptr().addr() % 8), (0, 32, 0));
}

impl Storage for Flash {
    fn slot_len(&mut self) -> usize {
        SLOT
    }

    fn read(&mut self, slot: usize, offset: usize, bytes: &mut [u8]) -> Result<()> {
        assert!(self.has_power, "the storage is used after it has failed");
        check_piece(offset, bytes);
        bytes.copy_from_slice(&self.slots[slot][offset..offset + 32]);
        Ok(())
    }

    fn erase(&mut self, slot: usize) -> Result<()> {
        self.erasures[slot] += 1;
        self.next = Some((slot, 0));
        self.change(slot, 0, &[0xff; SLOT])
    }

    fn write(&mut self, slot: usize, offset: usize, bytes: &[u8]) -> Result<()> {
        check_piece(offset, bytes);
        assert_eq!(self.next.replace((slot, offset + 32)), Some((slot, offset)));
        let goals: Vec<u8> =
            self.slots[slot][offset..].iter().zip(bytes).map(|(old, new)| old & new).collect();
        self.change(slot, offset, &goals)
    }
}

//! The CRC-32 of zlib and Ethernet, four bits at a time: its table takes 64 bytes of flash.

const POLYNOMIAL: u32 = 0xedb8_8320;

const TABLE: [u32; 16] = {
    let (mut table, mut step) = ([0; 16], 0);
    while step < 4 * 16 {
        let nibble = step / 4;
        let remainder = if step % 4 == 0 { nibble as u32 } else { table[nibble] };
        table[nibble] = (remainder >> 1) ^ ((remainder & 1) * POLYNOMIAL);
        step += 1;
    }
    table
};

/// The checksum of the bytes so far.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Checksum(u32);

impl Checksum {
    pub(super) const EMPTY: Self = Self(u32::MAX);

    #[inline(always)]
    pub(super) fn add(&mut self, byte: u8) {
        let step = |remainder: u32| (remainder >> 4) ^ TABLE[(remainder & 15) as usize];
        self.0 = step(step(self.0 ^ u32::from(byte)));
    }

    /// The checksum, then its complement. Erased bytes never look like that.
    pub(super) const fn seal(self) -> [u32; 2] {
        [!self.0, self.0]
    }
}

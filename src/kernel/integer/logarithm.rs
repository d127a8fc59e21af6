//! The logarithm and the reciprocal of a sum of exponentials, from 32-bit products alone.

/// `ln 2` in Q20.
const LN_2: u32 = 726_817;

/// For each 32nd of the range from 1 to 2: in the low 9 bits a factor in Q8 that brings it to just
/// above 1, and in the rest minus that factor's logarithm in Q20.
static SEGMENTS: [u32; 32] = {
    let (mut segments, mut index) = ([0; 32], 0);
    while index < 32 {
        let factor = (256 * 32_u32).div_ceil(32 + index as u32);
        // The series of 2 · atanh(ratio). The compiler evaluates it, so no float reaches the program.
        let ratio = (256 - factor) as f64 / (256 + factor) as f64;
        let (mut logarithm, mut power, mut degree) = (0.0, 2.0 * ratio, 1.0);
        while degree < 20.0 {
            logarithm += power / degree;
            (power, degree) = (power * ratio * ratio, degree + 2.0);
        }
        segments[index] = ((logarithm * 1_048_576.0 + 0.5) as u32) << 9 | factor;
        index += 1;
    }
    segments
};

/// A number of at least 1, as `2^exponent · (1 + excess) / factor` with an excess below 0.04.
#[derive(Clone, Copy)]
pub(super) struct Factored {
    exponent: u32,
    segment: u32,
    /// The excess, its square and its cube, in Q20.
    powers: [u32; 3],
}

impl Factored {
    /// `number` is in Q31.
    #[inline(always)]
    pub(super) fn new(mut number: u64) -> Self {
        debug_assert!(number >= 1 << 31);
        // The small cores cannot count leading zeros, and this takes at most log2(classes) rounds.
        let mut exponent = 0;
        while number >> 32 != 0 {
            (number, exponent) = (number >> 1, exponent + 1);
        }
        let mantissa = number as u32;
        let segment = SEGMENTS[(mantissa >> 26) as usize % 32];
        let excess = ((mantissa >> 8) * (segment & 511) - (1 << 31) + (1 << 10)) >> 11;
        let square = (excess * excess) >> 20;
        Self { exponent, segment, powers: [excess, square, (square * excess) >> 20] }
    }

    /// In Q16.
    #[inline(always)]
    pub(super) fn logarithm(self) -> u32 {
        let [excess, square, cube] = self.powers;
        (self.exponent * LN_2 + (self.segment >> 9) + excess - square / 2 + ((cube * 85) >> 8) + 8) >> 4
    }

    /// The reciprocal in Q28.
    #[inline(always)]
    pub(super) fn reciprocal(self) -> u32 {
        let [excess, square, cube] = self.powers;
        ((self.segment & 511) * ((1 << 20) - excess + square - cube)) >> self.exponent
    }
}

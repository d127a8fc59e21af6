//! From a row's exponentials to the 256 levels of its softmax, as TFLite Micro rounds them.

use super::element::Quantized;
use super::fixed_point::{product, reciprocal};
use super::row::sum;
use super::table::ExpTable;

/// Up to this many classes, TFLite Micro's sum fits its 32 bits and costs less than one step.
const MAX_COARSE_CLASSES: usize = 4096;

/// An exponential as TFLite Micro adds it to its sum, in Q19.
#[inline(always)]
pub(super) fn coarse(exponential: u32) -> u32 {
    ((exponential >> 11) + 1) >> 1
}

/// The sum of a row's [`coarse`] exponentials, or a better one where that is off by 1/257 or more.
#[inline(always)]
pub(super) fn checked_sum<Q: Quantized>(table: &ExpTable<Q>, logits: &[Q], max: i32, total: u32) -> u32 {
    if logits.len() > MAX_COARSE_CLASSES {
        let right = u32::try_from(sum(table, logits, max) >> 12).unwrap_or(u32::MAX);
        if total.abs_diff(right) >= (right >> 8) - (right >> 16) {
            return right;
        }
    }
    total
}

/// Divides exponentials by their sum.
#[derive(Clone, Copy, Default)]
pub(super) struct Divisor {
    /// In Q31, of the sum's mantissa.
    reciprocal: u32,
    /// From Q31 to steps of 1/256, and by the sum's exponent.
    shift: u32,
    /// An exponential below this has less than half a step. At most 513 of a row are not below it.
    least: u32,
}

impl Divisor {
    /// `sum` is in Q19.
    #[inline(always)]
    pub(super) fn new(sum: u32) -> Self {
        debug_assert!(sum >= 1 << 19);
        if cfg!(simd) {
            // The same without a branch, so that a loop over rows vectorizes.
            let zeros = sum.leading_zeros();
            let reciprocal = if zeros < 4 { 0 } else { reciprocal(sum << (zeros % 32)) };
            return Self { reciprocal, shift: 35 - zeros.max(4), least: 0 };
        }
        // From a sum of 512 on, no class has over half a step. TFLite Micro's shift overflows there.
        if sum >= 512 << 19 {
            return Self { reciprocal: 0, shift: 31, least: u32::MAX };
        }
        let (mut mantissa, mut shift) = (sum << 4, 31);
        // Not every core can count leading zeros, and most sums are below 16.
        if mantissa < 1 << 27 {
            (mantissa, shift) = (mantissa << 5, 26);
        }
        while mantissa < 1 << 31 {
            (mantissa, shift) = (mantissa << 1, shift - 1);
        }
        Self { reciprocal: reciprocal(mantissa), shift, least: (sum << 3) - (sum >> 8) }
    }

    /// `256 · exponential / sum`, from 0 to 255.
    #[inline(always)]
    pub(super) fn level(&self, exponential: u32) -> u32 {
        if cfg!(narrow_multiply) && exponential < self.least {
            return 0;
        }
        let level = (product(self.reciprocal, exponential) + (1 << (self.shift - 1))) >> self.shift;
        // It is at most 256, and this saturates it without a branch.
        level - (level >> 8)
    }
}

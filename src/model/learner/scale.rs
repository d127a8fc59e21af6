//! Arithmetic on scales without an FPU or its emulation.

/// `mantissa · 2^exponent`, where the mantissa is 0 or has its top bit set. Products and quotients
/// are within 2⁻³¹, and those of a few `f32` cannot overflow.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    mantissa: u32,
    exponent: i32,
}

impl Scale {
    /// The magnitude of a finite number.
    #[inline]
    pub(super) fn of(value: f32) -> Self {
        let (biased, fraction) = (value.to_bits() << 1 >> 24, value.to_bits() & 0x7F_FFFF);
        Self::new((fraction | u32::from(biased > 0) << 23).into(), biased.max(1) as i32 - 150)
    }

    /// `whole · 2^exponent`.
    #[inline(never)]
    pub(super) fn new(whole: u64, exponent: i32) -> Self {
        let zeros = whole.leading_zeros();
        Self { mantissa: (whole.wrapping_shl(zeros) >> 32) as u32, exponent: exponent + 32 - zeros as i32 }
    }

    #[inline]
    pub(super) fn times(self, other: Self) -> Self {
        Self::new(u64::from(self.mantissa) * u64::from(other.mantissa), self.exponent + other.exponent)
    }

    /// 0 for a divisor of 0.
    #[inline(never)]
    pub(super) fn over(self, other: Self) -> Self {
        // Bit by bit, since a small core's 64-bit division takes over a kilobyte of flash.
        let (mut rest, divisor, mut quotient) = (u64::from(self.mantissa), u64::from(other.mantissa), 0);
        for _ in 0..=32 {
            let fits = divisor != 0 && rest >= divisor;
            (quotient, rest) =
                (2 * quotient + u64::from(fits), (if fits { rest - divisor } else { rest }) << 1);
        }
        Self::new(quotient, self.exponent - 32 - other.exponent)
    }

    /// This times `2^bits`.
    #[inline(always)]
    pub(super) fn shifted(self, bits: i32) -> Self {
        Self { exponent: self.exponent + bits, ..self }
    }

    /// The least `n` for which this is below `2ⁿ`; very small for 0.
    #[inline(always)]
    pub(super) fn bits(self) -> i32 {
        if self.mantissa == 0 { i32::MIN / 2 } else { self.exponent + 32 }
    }

    #[inline(always)]
    pub(super) fn max(self, other: Self) -> Self {
        if (self.bits(), self.mantissa) < (other.bits(), other.mantissa) { other } else { self }
    }

    /// The integer nearest to this times `value`, if it fits.
    #[inline(never)]
    pub(super) fn apply(self, value: i32) -> Option<i32> {
        let product = u64::from(self.mantissa) * u64::from(value.unsigned_abs());
        let Ok(shift) = u32::try_from(-1 - self.exponent) else { return (product == 0).then_some(0) };
        let magnitude = i32::try_from((product.checked_shr(shift).unwrap_or(0) + 1) >> 1).ok()?;
        Some(if value < 0 { -magnitude } else { magnitude })
    }

    /// The nearest `f32`, if that is a normal number.
    #[inline]
    pub(super) fn to_single(self) -> Option<f32> {
        let biased = u32::try_from(self.bits() + 126).ok().filter(|biased| (1..255).contains(biased))?;
        // The mantissa's leading 1, and any carry from rounding, are added to the exponent.
        let bits = ((biased - 1) << 23) + (((self.mantissa >> 7) + 1) >> 1);
        (bits <= f32::MAX.to_bits()).then_some(f32::from_bits(bits))
    }
}

//! Prints an `f32` in a few hundred bytes of code; `core`'s formatter takes 10 KB of flash.

use core::fmt;

/// Shortest form that identifies the value between 1e-4 and 1e7; six digits or so beyond.
pub(crate) struct Decimal(pub(crate) f32);

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_nan() {
            return f.write_str("NaN");
        }
        f.write_str(if self.0 < 0.0 { "-" } else { "" })?;
        let mut size = self.0.abs();
        if size == 0.0 || size.is_infinite() {
            return f.write_str(if size == 0.0 { "0" } else { "inf" });
        }
        if (1e-4..1e7).contains(&size) {
            return write_plain(f, size, 1);
        }
        let mut exponent = 0;
        while size >= 10.0 {
            (size, exponent) = (size / 10.0, exponent + 1);
        }
        while size < 0.999_99 {
            (size, exponent) = (size * 10.0, exponent - 1);
        }
        write_plain(f, size, 32)?;
        write!(f, "e{exponent}")
    }
}

/// Writes the fewest decimals that come within `slack` half-units in the last place.
fn write_plain(f: &mut fmt::Formatter<'_>, size: f32, slack: u64) -> fmt::Result {
    // size = scaled / 2^shift, in half-units in the last place.
    let mut scaled = u64::from(size.to_bits() & 0x7f_ffff | 0x80_0000) << 1;
    let shift = 151_u32.wrapping_sub(size.to_bits() >> 23).clamp(1, 40);
    let (mut margin, mut decimals, mut unit) = (slack, 0, core::num::NonZeroU64::MIN);
    loop {
        let digits = (scaled + (1 << (shift - 1))) >> shift;
        if (digits << shift).abs_diff(scaled) < margin || scaled > u64::MAX / 16 {
            write!(f, "{}", digits / unit)?;
            return if decimals == 0 {
                Ok(())
            } else {
                write!(f, ".{:01$}", digits % unit, usize::from(decimals))
            };
        }
        (scaled, margin, decimals) = (scaled * 10, margin * 10, decimals + 1_u8);
        unit = unit.saturating_mul(core::num::NonZeroU64::MIN.saturating_add(9));
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use super::Decimal;
    use std::string::ToString;

    #[test]
    fn prints_what_one_would_type() {
        for text in
            ["0", "-1", "255", "1.5", "-0.25", "0.1", "1.0000001", "0.0003", "1e20", "-2.5e-9", "inf", "NaN"]
        {
            assert_eq!(Decimal(text.parse().unwrap()).to_string(), text);
        }
    }

    #[test]
    fn every_magnitude_reads_back() {
        for bits in (0x0080_0000..0x7f80_0000).step_by(99_991) {
            let value = f32::from_bits(bits);
            let read: f64 = Decimal(value).to_string().parse().unwrap();
            assert!((read / f64::from(value) - 1.0).abs() < 1e-5, "{value} printed as {read}");
        }
    }
}

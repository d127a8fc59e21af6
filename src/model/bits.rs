//! Tests on the bit patterns of `f32` values, for CPUs without vectors.
//!
//! Comparing integers takes half the instructions of comparing floats, and needs no library call
//! where there is no FPU. NaN is beyond every limit.

use crate::operand::Real;

/// Whether each magnitude is below `limit`.
#[inline(never)]
pub(super) fn all_below<T: Real>(values: &[T], limit: f32) -> bool {
    all(values, |bits| bits << 1 < limit.to_bits() << 1)
}

/// Whether each value is in `low..high`, where neither is negative.
#[inline(never)]
pub(super) fn all_between<T: Real>(values: &[T], low: f32, high: f32) -> bool {
    let (low, span) = (low.to_bits(), high.to_bits().saturating_sub(low.to_bits()));
    all(values, |bits| bits.wrapping_sub(low) < span)
}

#[inline(always)]
fn all<T: Real>(values: &[T], test: impl Fn(u32) -> bool) -> bool {
    debug_assert_eq!(size_of::<T>(), size_of::<f32>());
    let holds = |value: T| test(value.to_single().to_bits());
    let (blocks, tail) = values.as_chunks();
    blocks.iter().all(|&[a, b, c, d]| holds(a) && holds(b) && holds(c) && holds(d))
        && tail.iter().all(|&value| holds(value))
}

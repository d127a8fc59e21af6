//! Both float types under one name, and repeatable values of them.

use losskit::Real;

/// `f32` or `f64`, for tests that are written once for both.
pub trait Number: Real {
    const EPSILON: f64;
    /// The least normal number.
    const TINY: f64;
    const LARGEST: f64;
    fn of(value: f64) -> Self;
}

impl Number for f32 {
    const EPSILON: f64 = f32::EPSILON as f64;
    const TINY: f64 = f32::MIN_POSITIVE as f64;
    const LARGEST: f64 = f32::MAX as f64;
    fn of(value: f64) -> f32 {
        value as f32
    }
}

impl Number for f64 {
    const EPSILON: f64 = f64::EPSILON;
    const TINY: f64 = f64::MIN_POSITIVE;
    const LARGEST: f64 = f64::MAX;
    fn of(value: f64) -> f64 {
        value
    }
}

pub fn narrow<T: Number>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::of(value)).collect()
}

pub fn widen<T: Real>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

/// Repeatable values in `[low, high)` that `f32` holds exactly.
pub fn uniform(seed: u64, len: usize, low: f64, high: f64) -> Vec<f64> {
    let mut state = seed.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        f64::from((low + (high - low) * (state >> 42) as f64 / f64::from(1 << 22)) as f32)
    };
    (0..len).map(|_| next()).collect()
}

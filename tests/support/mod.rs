//! Shared by the test binaries: `#[path = "../support/mod.rs"] mod support;`.
#![allow(dead_code, unreachable_pub, reason = "each binary uses a part")]

pub mod reference;

use losskit::{Backend, Real};
use proptest::test_runner::{Config, RngSeed};

/// A seeded property test of this many cases; `PROPTEST_CASES` asks for more.
pub fn config(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |text| text.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Runs `check` once on each backend that this CPU has.
pub fn on_every_backend(mut check: impl FnMut()) {
    for backend in Backend::available() {
        backend.run(&mut check).unwrap();
    }
}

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

/// `|found - expected| <= relative * |expected| + absolute`. NaN and infinities must match.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    pub const EXACT: Self = Self { relative: 0.0, absolute: 0.0 };

    /// `limit * (1 + |expected|)`.
    pub const fn mixed(limit: f64) -> Self {
        Self { relative: limit, absolute: limit }
    }

    /// Relative to the result, down to the least normal number.
    pub fn epsilons<T: Number>(count: f64) -> Self {
        Self { relative: count * T::EPSILON, absolute: T::TINY }
    }

    pub fn accepts(self, found: f64, expected: f64) -> bool {
        found == expected
            || (found.is_nan() && expected.is_nan())
            || (expected.is_finite()
                && (found - expected).abs() <= self.relative * expected.abs() + self.absolute)
    }

    #[track_caller]
    pub fn check(self, what: &str, found: impl Into<f64>, expected: f64) {
        self.check_all(what, &[found.into()], &[expected]);
    }

    #[track_caller]
    pub fn check_all<T: Copy + Into<f64>>(self, what: &str, found: &[T], expected: &[f64]) {
        assert_eq!(found.len(), expected.len(), "{what}: lengths");
        for (index, (&found, &expected)) in found.iter().zip(expected).enumerate() {
            let found: f64 = found.into();
            assert!(
                self.accepts(found, expected),
                "{what}[{index}] on {}: found {found:e}, expected {expected:e}",
                Backend::current()
            );
        }
    }
}

/// The gradient of `function` at `point`, by central differences.
pub fn finite_differences(point: &[f64], mut function: impl FnMut(&[f64]) -> f64) -> Vec<f64> {
    const STEP: f64 = 1e-6;
    let mut moved = point.to_vec();
    let mut slope = |index: usize| {
        let [above, below] = [STEP, -STEP].map(|step| {
            moved[index] = point[index] + step;
            function(&moved)
        });
        moved[index] = point[index];
        (above - below) / (2.0 * STEP)
    };
    (0..point.len()).map(&mut slope).collect()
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

/// Every length up to past two of the widest steps, and those around each block boundary.
pub fn boundary_lengths() -> impl Iterator<Item = usize> {
    (0..=67).chain([127, 128, 129, 255, 256, 257, 271, 272, 273, 511, 512, 513, 1023, 1024, 1025, 2049])
}

//! Shared by the test binaries: `#[path = "../support/mod.rs"] mod support;`.
#![allow(dead_code, unreachable_pub, reason = "each binary uses a part")]

mod numbers;
pub mod reference;

pub use numbers::*;

use losskit::Backend;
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

/// Every length up to past two of the widest steps, and those around each block boundary.
pub fn boundary_lengths() -> impl Iterator<Item = usize> {
    (0..=67).chain([127, 128, 129, 255, 256, 257, 271, 272, 273, 511, 512, 513, 1023, 1024, 1025, 2049])
}

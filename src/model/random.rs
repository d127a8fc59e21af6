//! Random numbers whose whole state is one integer.

use crate::operand::Real;

/// The SplitMix64 generator. Its state is one integer, so a checkpoint can hold it, and its stream
/// is the same on every platform and in every release. Not for cryptography.
///
/// ```
/// use losskit::model::Random;
/// let mut random = Random::new(7);
/// assert!((0.0..1.0).contains(&random.uniform::<f32>()));
/// assert!(random.below(10) < 10);
///
/// let mut resumed = Random::new(random.state());
/// assert_eq!(resumed.normal::<f64>(), random.normal::<f64>());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Random(u64);

impl Random {
    /// Starts from a seed, or resumes from a [`state`](Self::state).
    pub const fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// The seed from which the rest of this stream follows.
    pub const fn state(&self) -> u64 {
        self.0
    }

    /// 64 random bits.
    #[inline]
    pub const fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    /// Uniform in [0, 1), in steps of 2⁻²⁴ for either type.
    #[inline]
    pub fn uniform<T: Real>(&mut self) -> T {
        T::from((self.bits() >> 40) as f32 / 16_777_216.0)
    }

    /// Uniform in `0..count`; 0 if that is empty.
    #[inline]
    pub const fn below(&mut self, count: usize) -> usize {
        ((self.bits() as u128 * count as u128) >> 64) as usize
    }

    /// Standard normal, by Marsaglia's polar method in single precision.
    pub fn normal<T: Real>(&mut self) -> T {
        loop {
            let [x, y] = [(); 2].map(|()| 2.0 * self.uniform::<f32>() - 1.0);
            let square = x * x + y * y;
            if square > 0.0 && square < 1.0 {
                return T::from(x * (-2.0 * libm::logf(square) / square).sqrt());
            }
        }
    }
}

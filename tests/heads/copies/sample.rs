//! The values in `version-1.bin`. The firmware `known_values` includes this too, so it is `no_std`.

use losskit::metric::{Accuracy, ClassDistribution, ConfusionMatrix, Tally};
use losskit::saved::{self, Storage};
use losskit::{Result, Weights};

pub(super) const STORED: &[u8; 288] = include_bytes!("version-1.bin");
const TAG: u32 = 0x0403_0201;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sample {
    singles: [f32; 3],
    doubles: [f64; 1],
    bytes: [i8; 3],
    shorts: [i16; 2],
    words: [i32; 2],
    pub accuracy: Accuracy<f32>,
    pub matrix: ConfusionMatrix<f32, [Tally<f32>; 4]>,
    pub shares: ClassDistribution<f64, [Tally<f64>; 1]>,
}

impl Sample {
    pub(super) fn empty() -> Result<Self> {
        Ok(Self {
            singles: [0.0; 3],
            doubles: [0.0],
            bytes: [0; 3],
            shorts: [0; 2],
            words: [0; 2],
            accuracy: Accuracy::new(),
            matrix: ConfusionMatrix::new([Tally::ZERO; 4])?.axis(1).ignore_label(-100),
            shares: ClassDistribution::new([Tally::ZERO], 0.1)?,
        })
    }

    /// The tallies have a sum in two floats, a scaled one, and the NaN that this CPU makes.
    pub(super) fn filled() -> Result<Self> {
        let mut sample = Self {
            singles: [1.5, -0.0, f32::MIN_POSITIVE / 2.0],
            doubles: [0.1],
            bytes: [-128, 1, 127],
            shorts: [-2, 0x0102],
            words: [i32::MIN, 0x0102_0304],
            ..Self::empty()?
        };
        for (found, weight) in [(0, 16_777_216.0), (0, 1.0), (1, 2.0)] {
            sample.accuracy.update(&[found], &[0], Weights::scalar(weight))?;
        }
        let (huge, infinity) = core::hint::black_box((f32::from_bits(254 << 23), f32::INFINITY));
        let weights = [huge, huge, infinity, -infinity, -infinity];
        sample.matrix.update_ids(&[0, 0, 1, 1, 0], &[0, 0, 0, 0, 1], Weights::per_example(&weights))?;
        sample.shares.update(&[0, 0, 0], Weights::ONE)?;
        Ok(sample)
    }

    pub(super) fn save(&self, storage: &mut dyn Storage) -> Result<()> {
        let Self { singles, doubles, bytes, shorts, words, accuracy, matrix, shares } = self;
        saved::save(storage, TAG, &[singles, doubles, bytes, shorts, words, accuracy, matrix, shares])
    }

    pub(super) fn load(&mut self, storage: &mut dyn Storage) -> Result<()> {
        let Self { singles, doubles, bytes, shorts, words, accuracy, matrix, shares } = self;
        saved::load(storage, TAG, &mut [singles, doubles, bytes, shorts, words, accuracy, matrix, shares])
    }
}

/// Whether this target writes the stored bytes, and writes them again from what it loads of them.
pub(super) fn has_the_stored_bytes() -> Result<[bool; 2]> {
    let saves_them = |sample: &Sample| {
        let mut slots = [[0xff; STORED.len()]; 2];
        sample.save(&mut slots).map(|()| slots[0].iter().eq(STORED))
    };
    let mut loaded = Sample::empty()?;
    loaded.load(&mut [[0xff; STORED.len()], *STORED])?;
    Ok([saves_them(&Sample::filled()?)?, saves_them(&loaded)?])
}

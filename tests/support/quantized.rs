//! What the tests and the fuzzer expect of each type of integer logits.

use losskit::Result;
use losskit::kernel::integer::{ExpTable, Quantized, SigmoidTable, sigmoid};
use std::fmt::Debug;

/// A type of logits, with how its outputs are quantized.
pub(crate) trait Type:
    Quantized + Debug + Default + PartialEq + Into<i32> + TryFrom<i32, Error: Debug>
{
    const RANGE: [i32; 2];
    /// Steps per unit and zero point.
    const PROBABILITY: [f64; 2];
    const LOGARITHM: [f64; 2];
    /// The classes that may cost a further step, of the softmax and of its logarithm.
    const CLASSES_PER_STEP: [usize; 2] = [usize::MAX; 2];

    fn sigmoid(scale: f32, zero_point: i32, logits: &[Self], out: &mut [Self]) -> Result<()> {
        sigmoid(&SigmoidTable::new(scale, zero_point)?, logits, out)
    }
}

impl Type for i8 {
    const RANGE: [i32; 2] = [-128, 127];
    const PROBABILITY: [f64; 2] = [256.0, -128.0];
    const LOGARITHM: [f64; 2] = [16.0, 127.0];
}

impl Type for u8 {
    const RANGE: [i32; 2] = [0, 255];
    const PROBABILITY: [f64; 2] = [256.0, 0.0];
    const LOGARITHM: [f64; 2] = [16.0, 255.0];
}

impl Type for i16 {
    const RANGE: [i32; 2] = [-32_768, 32_767];
    const PROBABILITY: [f64; 2] = [32_768.0, 0.0];
    const LOGARITHM: [f64; 2] = [2048.0, 0.0];
    const CLASSES_PER_STEP: [usize; 2] = [16_384, 262_144];

    fn sigmoid(scale: f32, zero_point: i32, logits: &[Self], out: &mut [Self]) -> Result<()> {
        sigmoid(&ExpTable::new(scale, zero_point)?, logits, out)
    }
}

//! A last layer that learns from one example at a time, in floats or in integers.

use crate::memory::{Growable, Memory, Plain, call_with_room};
use crate::status::*;
use losskit::model;

/// The error, the learner with its two arrays, and three arguments.
const POINTERS: usize = 7;

/// A classifier's last layer that learns from one example at a time, with no gradient buffer. The
/// struct only points to the layer, so it may be `const`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Learner {
    /// `sizeof(losskit_learner)`.
    pub size: usize,
    /// The number of features.
    pub inputs: usize,
    /// The number of classes.
    pub outputs: usize,
    /// Row-major `[outputs, inputs]`, as for `losskit_linear_forward`.
    pub weights: *mut f32,
    /// One for each class.
    pub bias: *mut f32,
    /// An int8 feature `q` stands for `feature_scale * (q - feature_zero_point)`. Only the functions
    /// that end in `_int8` read these two.
    pub feature_scale: f32,
    /// From -128 to 127.
    pub feature_zero_point: i32,
}

/// The twin of `losskit_learner` that links no float arithmetic: it only reads the bits of scales and
/// learning rates. Weights, biases and logits stop at the ends of their ranges.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct IntegerLearner {
    /// `sizeof(losskit_integer_learner)`.
    pub size: usize,
    /// The number of features.
    pub inputs: usize,
    /// The number of classes.
    pub outputs: usize,
    /// Row-major `[outputs, inputs]`: each real weight times `feature_scale`, in units of 2^-30.
    pub weights: *mut i32,
    /// One for each class, in units of 2^-20.
    pub bias: *mut i32,
    /// A feature `q` stands for `feature_scale * (q - feature_zero_point)`.
    pub feature_scale: f32,
    /// From -128 to 127.
    pub feature_zero_point: i32,
}

// SAFETY: `repr(C)` structs of numbers and raw pointers.
unsafe impl Plain for Learner {}
unsafe impl Plain for IntegerLearner {}
impl Growable for Learner {}
impl Growable for IntegerLearner {}

/// Claims a layer's weights and bias.
#[inline(always)]
fn layer<W: Plain>(
    memory: &Memory,
    [inputs, outputs]: [usize; 2],
    [weights, bias]: [*mut W; 2],
) -> Result<[&mut [W]; 2]> {
    let weights = memory.output(&"learner.weights", weights, outputs.saturating_mul(inputs))?;
    Ok([weights, memory.output(&"learner.bias", bias, outputs)?])
}

fn zero_point(value: i32) -> Result<i8> {
    value.try_into().map_err(|_| Fault::option("feature_zero_point", value, "a value from -128 to 127"))
}

impl Learner {
    #[inline(always)]
    fn open<'a>(&self, memory: &'a Memory) -> Result<model::Learner<'a, f32>> {
        let [weights, bias] = layer(memory, [self.inputs, self.outputs], [self.weights, self.bias])?;
        Ok(model::Learner::new(weights, bias)?)
    }

    #[inline(never)]
    fn open_int8<'a>(&self, memory: &'a Memory) -> Result<model::Learner<'a, f32>> {
        Ok(self.open(memory)?.int8_features(self.feature_scale, zero_point(self.feature_zero_point)?)?)
    }
}

impl IntegerLearner {
    #[inline(never)]
    fn open<'a>(&self, memory: &'a Memory) -> Result<model::IntegerLearner<'a>> {
        let [weights, bias] = layer(memory, [self.inputs, self.outputs], [self.weights, self.bias])?;
        Ok(model::IntegerLearner::new(
            weights,
            bias,
            self.feature_scale,
            zero_point(self.feature_zero_point)?,
        )?)
    }
}

fn report<T: Copy>(slot: Option<&mut [T]>, loss: T) {
    if let Some([slot]) = slot {
        *slot = loss;
    }
}

/// One step of gradient descent on the softmax cross-entropy of one example. `loss` is optional, and
/// receives the loss before the step. `scratch` has an element for each class, and even a refused call
/// may write it. A feature or logit that is not finite is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_learner_step(
    learner: *const Learner,
    features: *const f32,
    label: i32,
    learning_rate: f32,
    scratch: *mut f32,
    loss: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_with_room::<POINTERS>(error, |memory| {
            let learner = memory.borrowed(&"learner", learner)?;
            let mut layer = learner.open(memory)?;
            let features = memory.input(&"features", features, learner.inputs)?;
            let scratch = memory.output(&"scratch", scratch, learner.outputs)?;
            let slot = memory.optional_output(&"loss", loss, 1)?;
            report(slot, layer.step(features, label, learning_rate, scratch)?);
            Ok(())
        })
    }
}

/// `losskit_learner_step` on int8 features.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_learner_step_int8(
    learner: *const Learner,
    features: *const i8,
    label: i32,
    learning_rate: f32,
    scratch: *mut f32,
    loss: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_with_room::<POINTERS>(error, |memory| {
            let learner = memory.borrowed(&"learner", learner)?;
            let mut layer = learner.open_int8(memory)?;
            let features = memory.input(&"features", features, learner.inputs)?;
            let scratch = memory.output(&"scratch", scratch, learner.outputs)?;
            let slot = memory.optional_output(&"loss", loss, 1)?;
            report(slot, layer.step_int8(features, label, learning_rate, scratch)?);
            Ok(())
        })
    }
}

/// The logits of one example's int8 features.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_learner_forward_int8(
    learner: *const Learner,
    features: *const i8,
    logits: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_with_room::<POINTERS>(error, |memory| {
            let learner = memory.borrowed(&"learner", learner)?;
            let layer = learner.open_int8(memory)?;
            let features = memory.input(&"features", features, learner.inputs)?;
            Ok(layer.forward_int8(features, memory.output(&"logits", logits, learner.outputs)?)?)
        })
    }
}

/// Replaces the layer with an int8 one, as TFLite stores it. `weights` is `[outputs, inputs]` with a
/// zero point of 0. `scales` has their scale for each class, or one for all. `bias` is optional, and
/// is in units of that scale times `feature_scale`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_learner_import_int8(
    learner: *const Learner,
    weights: *const i8,
    scales: *const f32,
    scales_len: usize,
    bias: *const i32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_with_room::<POINTERS>(error, |memory| {
            let learner = memory.borrowed(&"learner", learner)?;
            let mut layer = learner.open_int8(memory)?;
            let weights = memory.input(&"weights", weights, learner.outputs * learner.inputs)?;
            let scales = memory.input(&"scales", scales, scales_len)?;
            Ok(layer.import_int8(weights, scales, memory.optional_input(&"bias", bias, learner.outputs)?)?)
        })
    }
}

/// Writes the layer in the form that `losskit_learner_import_int8` takes, with `scales_len` new
/// scales: one for each class, or one for all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_learner_export_int8(
    learner: *const Learner,
    weights: *mut i8,
    scales: *mut f32,
    scales_len: usize,
    bias: *mut i32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_with_room::<POINTERS>(error, |memory| {
            let learner = memory.borrowed(&"learner", learner)?;
            let layer = learner.open_int8(memory)?;
            let weights = memory.output(&"weights", weights, learner.outputs * learner.inputs)?;
            let scales = memory.output(&"scales", scales, scales_len)?;
            Ok(layer.export_int8(weights, scales, memory.output(&"bias", bias, learner.outputs)?)?)
        })
    }
}

/// As `losskit_learner_step_int8`, with the loss in units of 2^-16. The learning rate must be below
/// 1024, and below `1 / (256 * feature_scale^2)`. A logit beyond 32,768 is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_integer_learner_step_int8(
    learner: *const IntegerLearner,
    features: *const i8,
    label: i32,
    learning_rate: f32,
    scratch: *mut i32,
    loss: *mut u64,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_with_room::<POINTERS>(error, |memory| {
            let learner = memory.borrowed(&"learner", learner)?;
            let mut layer = learner.open(memory)?;
            let features = memory.input(&"features", features, learner.inputs)?;
            let scratch = memory.output(&"scratch", scratch, learner.outputs)?;
            let slot = memory.optional_output(&"loss", loss, 1)?;
            report(slot, layer.step_int8(features, label, learning_rate, scratch)?);
            Ok(())
        })
    }
}

/// The logits of one example, in units of 2^-16.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_integer_learner_forward_int8(
    learner: *const IntegerLearner,
    features: *const i8,
    logits: *mut i32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_with_room::<POINTERS>(error, |memory| {
            let learner = memory.borrowed(&"learner", learner)?;
            let layer = learner.open(memory)?;
            let features = memory.input(&"features", features, learner.inputs)?;
            Ok(layer.forward_int8(features, memory.output(&"logits", logits, learner.outputs)?)?)
        })
    }
}

/// As `losskit_learner_import_int8`. A weight or bias beyond the range of its `int32_t` is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_integer_learner_import_int8(
    learner: *const IntegerLearner,
    weights: *const i8,
    scales: *const f32,
    scales_len: usize,
    bias: *const i32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_with_room::<POINTERS>(error, |memory| {
            let learner = memory.borrowed(&"learner", learner)?;
            let mut layer = learner.open(memory)?;
            let weights = memory.input(&"weights", weights, learner.outputs * learner.inputs)?;
            let scales = memory.input(&"scales", scales, scales_len)?;
            Ok(layer.import_int8(weights, scales, memory.optional_input(&"bias", bias, learner.outputs)?)?)
        })
    }
}

/// As `losskit_learner_export_int8`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_integer_learner_export_int8(
    learner: *const IntegerLearner,
    weights: *mut i8,
    scales: *mut f32,
    scales_len: usize,
    bias: *mut i32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_with_room::<POINTERS>(error, |memory| {
            let learner = memory.borrowed(&"learner", learner)?;
            let layer = learner.open(memory)?;
            let weights = memory.output(&"weights", weights, learner.outputs * learner.inputs)?;
            let scales = memory.output(&"scales", scales, scales_len)?;
            Ok(layer.export_int8(weights, scales, memory.output(&"bias", bias, learner.outputs)?)?)
        })
    }
}

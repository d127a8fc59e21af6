//! Calibration, and how close a model stays to its base model.

use crate::batch::Batch;
use crate::loss_options::With;
use crate::memory::{StateCell, call, call_reading};
use crate::status::*;
use crate::tensor::Tensor;
use core::mem::MaybeUninit;
use losskit::metric::{Calibration, Estimate, ModelComparison, fit_binary_temperature, fit_temperature};

const UNDEFINED: Fault = Fault::Text {
    status: LOSSKIT_ERROR_UNDEFINED,
    operand: "metric",
    problem: "is undefined for the examples so far",
};

/// Folds a batch into a `state` of `3 * bins + 1` tallies. If `top_class` is 0, its logits are probabilities, each
/// with a label. If it is 1, they are a classifier's logits, with a class id for each row along the last axis.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_calibration_update(
    batch: *const Batch,
    top_class: u32,
    state: *mut StateCell,
    state_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let Some(batch) = reader.borrowed(&"batch", batch) else { return reader.check() };
            let (logits, labels, weights) =
                (reader.logits(&batch.logits), reader.labels(&batch.labels), reader.weights(batch));
            reader.check()?;
            reader.memory.update_tallies(&"state", state, state_len, |state| {
                let mut bins = Calibration::new(state)?;
                Ok(if flag("top_class", top_class)? {
                    bins.update_top_class(logits, labels, weights)
                } else {
                    bins.update(logits, labels, weights)
                }?)
            })
        })
    }
}

/// Adds what `other` has seen to `state`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_calibration_merge(
    state: *mut StateCell,
    other: *const StateCell,
    state_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let other = Calibration::new(memory.tallies(&"other", other, state_len)?)?;
            memory.update_tallies(&"state", state, state_len, |state| {
                Ok(Calibration::new(state)?.merge(&other)?)
            })
        })
    }
}

/// The expected calibration error of the batches so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_calibration_error(
    state: *const StateCell,
    state_len: usize,
    value: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let found = Calibration::new(memory.tallies(&"state", state, state_len)?)?.error();
            *memory.one_output(&"value", value)? = found.ok_or(UNDEFINED)?;
            Ok(())
        })
    }
}

/// The temperature that gives the batch its least cross-entropy: over the last axis with class ids or, if `binary`
/// is 1, with a label for each logit. If none is best, the status is `LOSSKIT_ERROR_UNSUPPORTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_fit_temperature(
    batch: *const Batch,
    binary: u32,
    temperature: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let Some(batch) = reader.borrowed(&"batch", batch) else { return reader.check() };
            let (logits, labels, weights) =
                (reader.logits(&batch.logits), reader.labels(&batch.labels), reader.weights(batch));
            reader.check()?;
            let out = reader.memory.one_output(&"temperature", temperature)?;
            *out = if flag("binary", binary)? {
                fit_binary_temperature(logits, labels, weights)
            } else {
                fit_temperature(logits, labels, weights)
            }?;
            Ok(())
        })
    }
}

/// The state of a comparison of two language models, all bytes zero at the start. After that only this build of
/// the library may write it; it may be copied whole.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Comparison {
    mark: u64,
    opaque: [MaybeUninit<u64>; 16],
}

const MARK: u64 = u64::from_le_bytes(*b"lk-compa");
const _: () = assert!(
    size_of::<ModelComparison<f32>>() <= 16 * 8 && align_of::<ModelComparison<f32>>() <= align_of::<u64>()
);

impl Comparison {
    fn get(&self, name: &'static str) -> Result<ModelComparison<f32>> {
        match self.mark {
            // SAFETY: the mark says that `add` has written one.
            MARK => Ok(unsafe { self.opaque.as_ptr().cast::<ModelComparison<f32>>().read() }),
            // SAFETY: without the mark, the caller has written every word.
            0 if self.opaque.iter().all(|word| unsafe { word.assume_init() } == 0) => {
                Ok(ModelComparison::new())
            }
            _ => Err(Fault::text(LOSSKIT_ERROR_STATE, name, "is neither all zeros nor a comparison")),
        }
    }

    fn add(&mut self, other: &ModelComparison<f32>) -> Result<()> {
        let mut whole = self.get("state")?;
        whole.merge(other);
        // SAFETY: it fits.
        unsafe { self.opaque.as_mut_ptr().cast::<ModelComparison<f32>>().write(whole) };
        self.mark = MARK;
        Ok(())
    }
}

/// What a comparison has found. Each pair is a value and its standard error, which is NaN for a single token.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ComparisonResults {
    /// The model's.
    pub perplexity: [f32; 2],
    /// The base model's.
    pub base_perplexity: [f32; 2],
    /// The mean of KL(base, model), in nats.
    pub kl_divergence: [f32; 2],
    /// The share of the tokens at which both have the same top class.
    pub top1_agreement: f32,
}

/// Folds in a model's batch, with a class id for each row along the last axis, and the logits of its `base` model.
/// `ignore_label` is optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_comparison_update(
    batch: *const Batch,
    base: *const Tensor,
    ignore_label: *const i64,
    state: *mut Comparison,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let Some(batch) = reader.borrowed(&"batch", batch) else { return reader.check() };
            let mut part = ModelComparison::new()
                .with(reader.option(&"ignore_label", ignore_label), ModelComparison::ignore_label);
            let (logits, base) = (reader.logits(&batch.logits), reader.further_logits(&"base", base));
            let (labels, weights) = (reader.labels(&batch.labels), reader.weights(batch));
            reader.check()?;
            let state = reader.memory.one_output(&"state", state)?;
            part.update(logits, base, labels, weights)?;
            state.add(&part)
        })
    }
}

/// Adds what `other` has seen to `state`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_comparison_merge(
    state: *mut Comparison,
    other: *const Comparison,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            memory.one_output(&"state", state)?.add(&memory.one_input(&"other", other)?.get("other")?)
        })
    }
}

/// The results over all batches so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_comparison_read(
    state: *const Comparison,
    results: *mut ComparisonResults,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let found = memory.one_input(&"state", state)?.get("state")?;
            let pair = |mean: Option<Estimate<f32>>| {
                mean.map(|mean| [mean.value, mean.standard_error.unwrap_or(f32::NAN)]).ok_or(UNDEFINED)
            };
            *memory.one_output(&"results", results)? = ComparisonResults {
                perplexity: pair(found.perplexity())?,
                base_perplexity: pair(found.base_perplexity())?,
                kl_divergence: pair(found.kl_divergence())?,
                top1_agreement: found.top1_agreement().ok_or(UNDEFINED)?,
            };
            Ok(())
        })
    }
}

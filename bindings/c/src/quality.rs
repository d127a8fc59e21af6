//! Calibration, and how close a model stays to its base model.

use crate::batch::Batch;
use crate::loss_options::With;
use crate::memory::{Memory, Name, StateCell, call, call_reading};
use crate::status::*;
use crate::tensor::Tensor;
use losskit::__private::comparison_tallies;
use losskit::metric::{
    Calibration, Estimate, ModelComparison, Tally, fit_binary_temperature, fit_temperature,
};
use losskit::{Labels, Logits, Weights};

const UNDEFINED: Fault = Fault::Text {
    status: LOSSKIT_ERROR_UNDEFINED,
    operand: "metric",
    problem: "is undefined for the examples so far",
};

type Operands<'a> = (Logits<'a, f32>, Labels<'a, f32>, Weights<'a, f32>);

unsafe fn with_batch(
    batch: *const Batch,
    error: *mut ErrorDetail,
    task: impl FnOnce(&Memory, Operands<'_>) -> Result<()>,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let Some(batch) = reader.borrowed(&"batch", batch) else { return reader.check() };
            let operands =
                (reader.logits(&batch.logits), reader.labels(&batch.labels), reader.weights(batch));
            reader.check()?;
            task(reader.memory, operands)
        })
    }
}

/// Folds a batch of probabilities, each with a label, into a `state` of `3 * bins + 1` tallies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_calibration_update(
    batch: *const Batch,
    state: *mut StateCell,
    state_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        with_batch(batch, error, |memory, (probabilities, labels, weights)| {
            memory.update_tallies(&"state", state, state_len, |state| {
                Ok(Calibration::new(state)?.update(probabilities, labels, weights)?)
            })
        })
    }
}

/// As `losskit_calibration_update` for a classifier's logits, with a class id for each row along the last axis. It
/// takes the probability of the top class, and whether that class is right.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_calibration_update_top_class(
    batch: *const Batch,
    state: *mut StateCell,
    state_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        with_batch(batch, error, |memory, (logits, labels, weights)| {
            memory.update_tallies(&"state", state, state_len, |state| {
                Ok(Calibration::new(state)?.update_top_class(logits, labels, weights)?)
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
pub unsafe extern "C" fn losskit_calibration_value(
    state: *const StateCell,
    state_len: usize,
    value: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let found = Calibration::new(memory.tallies(&"state", state, state_len)?)?.value();
            *memory.one_output(&"value", value)? = found.ok_or(UNDEFINED)?;
            Ok(())
        })
    }
}

/// The temperature that gives the batch its least softmax cross-entropy, with a class id for each row along the last
/// axis. If none is best, the status is `LOSSKIT_ERROR_UNSUPPORTED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_fit_temperature(
    batch: *const Batch,
    temperature: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        with_batch(batch, error, |memory, (logits, labels, weights)| {
            let out = memory.one_output(&"temperature", temperature)?;
            *out = fit_temperature(logits, labels, weights)?;
            Ok(())
        })
    }
}

/// As `losskit_fit_temperature` for the sigmoid cross-entropy, with a label for each logit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_fit_binary_temperature(
    batch: *const Batch,
    temperature: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        with_batch(batch, error, |memory, (logits, labels, weights)| {
            let out = memory.one_output(&"temperature", temperature)?;
            *out = fit_binary_temperature(logits, labels, weights)?;
            Ok(())
        })
    }
}

/// The number of tallies in the state of a comparison of two language models.
pub const LOSSKIT_COMPARISON_STATE_LEN: usize = 9;

fn read_comparison(
    memory: &Memory,
    name: Name,
    state: *const StateCell,
    len: usize,
) -> Result<ModelComparison<f32>> {
    check_length(name, len, LOSSKIT_COMPARISON_STATE_LEN)?;
    Ok(comparison_of(memory.tallies(name, state, len)?))
}

fn comparison_of(tallies: &[Tally<f32>]) -> ModelComparison<f32> {
    let mut comparison = ModelComparison::new();
    comparison_tallies(&mut comparison).iter_mut().zip(tallies).for_each(|(slot, &tally)| *slot = tally);
    comparison
}

/// Runs `change` on the comparison that the state holds.
fn update_comparison(
    memory: &Memory,
    (state, len): (*mut StateCell, usize),
    change: impl FnOnce(ModelComparison<f32>) -> Result<ModelComparison<f32>>,
) -> Result<()> {
    check_length("state", len, LOSSKIT_COMPARISON_STATE_LEN)?;
    memory.update_tallies(&"state", state, len, |tallies| {
        let mut changed = change(comparison_of(tallies))?;
        tallies.iter_mut().zip(comparison_tallies(&mut changed)).for_each(|(slot, tally)| *slot = *tally);
        Ok(())
    })
}

/// What a comparison has found. Each pair is a value and its standard error, which is NaN up to a total weight of 1.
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
    state: *mut StateCell,
    state_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_reading(error, |reader| {
            let Some(batch) = reader.borrowed(&"batch", batch) else { return reader.check() };
            let ignored = reader.option(&"ignore_label", ignore_label);
            let (logits, base) = (reader.logits(&batch.logits), reader.further_logits(&"base", base));
            let (labels, weights) = (reader.labels(&batch.labels), reader.weights(batch));
            reader.check()?;
            update_comparison(reader.memory, (state, state_len), |comparison| {
                let mut comparison = comparison.with(ignored, ModelComparison::ignore_label);
                comparison.update(logits, base, labels, weights)?;
                Ok(comparison)
            })
        })
    }
}

/// Adds what `other` has seen to `state`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_comparison_merge(
    state: *mut StateCell,
    other: *const StateCell,
    state_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let other = read_comparison(memory, &"other", other, state_len)?;
            update_comparison(memory, (state, state_len), |mut comparison| {
                comparison.merge(&other);
                Ok(comparison)
            })
        })
    }
}

/// The results over all batches so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_comparison_read(
    state: *const StateCell,
    state_len: usize,
    results: *mut ComparisonResults,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let found = read_comparison(memory, &"state", state, state_len)?;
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

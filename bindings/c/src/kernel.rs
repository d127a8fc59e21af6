//! Kernels on flat `float` arrays.

use crate::memory::{Memory, call};
use crate::status::*;
use losskit::{Grad, kernel};

/// The sum of `weights[i] * values[i]`. `weights` is optional; a zero weight hides even a NaN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_weighted_sum(
    values: *const f32,
    weights: *const f32,
    len: usize,
    sum: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let (values, sum) = (memory.input(&"values", values, len)?, memory.one_output(&"sum", sum)?);
            *sum = match weights.is_null() {
                true => kernel::sum(values),
                false => kernel::weighted_sum(values, memory.input(&"weights", weights, len)?)?,
            };
            Ok(())
        })
    }
}

/// The sum of `values` over `divisor`, or 0 if that is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_safe_mean(
    values: *const f32,
    len: usize,
    divisor: f32,
    mean: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let values = memory.input(&"values", values, len)?;
            *memory.one_output(&"mean", mean)? = kernel::safe_mean(values, divisor);
            Ok(())
        })
    }
}

/// The number of `values` that are not zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_count_nonzero(
    values: *const f32,
    len: usize,
    count: *mut usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let values = memory.input(&"values", values, len)?;
            *memory.one_output(&"count", count)? = kernel::count_nonzero(values);
            Ok(())
        })
    }
}

/// The three forms of a cross-entropy kernel.
enum Pass<'a> {
    Forward(&'a [f32]),
    Fused(&'a [f32], Grad<'a, f32>),
    InPlace(&'a mut [f32]),
}

impl<'a> Pass<'a> {
    fn new(memory: &'a Memory, logits: *const f32, len: usize, grad: *mut f32) -> Result<Self> {
        Ok(match memory.optional_output(&"grad", grad, len)? {
            Some(both) if logits == grad => Self::InPlace(both),
            Some(grad) => Self::Fused(memory.input(&"logits", logits, len)?, Grad::overwrite(grad)),
            None => Self::Forward(memory.input(&"logits", logits, len)?),
        })
    }
}

/// The cross-entropy of one row of `len` logits against `len` labels. `grad` is optional, and may
/// be `logits` to work in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_softmax_cross_entropy(
    logits: *const f32,
    labels: *const f32,
    len: usize,
    loss: *mut f32,
    grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let (labels, loss) = (memory.input(&"labels", labels, len)?, memory.one_output(&"loss", loss)?);
            *loss = match Pass::new(memory, logits, len, grad)? {
                Pass::Forward(logits) => kernel::softmax_cross_entropy(logits, labels),
                Pass::Fused(logits, grad) => kernel::softmax_cross_entropy_fused(logits, labels, grad),
                Pass::InPlace(logits) => kernel::softmax_cross_entropy_in_place(logits, labels),
            }?;
            Ok(())
        })
    }
}

/// The cross-entropy of one row of `len` logits against the class `label`. `grad` is optional, and
/// may be `logits` to work in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sparse_softmax_cross_entropy(
    logits: *const f32,
    label: i32,
    len: usize,
    loss: *mut f32,
    grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let loss = memory.one_output(&"loss", loss)?;
            *loss = match Pass::new(memory, logits, len, grad)? {
                Pass::Forward(logits) => kernel::sparse_softmax_cross_entropy(logits, label),
                Pass::Fused(logits, grad) => kernel::sparse_softmax_cross_entropy_fused(logits, label, grad),
                Pass::InPlace(logits) => kernel::sparse_softmax_cross_entropy_in_place(logits, label),
            }?;
            Ok(())
        })
    }
}

/// The weighted sum of `len` binary cross-entropies, for labels in [0, 1]. `weights` and `grad`
/// are optional; `grad` may be `logits` to work in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sigmoid_cross_entropy(
    logits: *const f32,
    labels: *const f32,
    weights: *const f32,
    len: usize,
    loss: *mut f32,
    grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let (labels, loss) = (memory.input(&"labels", labels, len)?, memory.one_output(&"loss", loss)?);
            let weights = memory.optional_input(&"weights", weights, len)?;
            *loss = match Pass::new(memory, logits, len, grad)? {
                Pass::Forward(logits) => kernel::sigmoid_cross_entropy(logits, labels, weights),
                Pass::Fused(logits, grad) => {
                    kernel::sigmoid_cross_entropy_fused(logits, labels, weights, grad)
                }
                Pass::InPlace(logits) => kernel::sigmoid_cross_entropy_in_place(logits, labels, weights),
            }?;
            Ok(())
        })
    }
}

/// `exp(x)` of each of `len` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_exp(
    values: *const f32,
    len: usize,
    out: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(error, |memory| map(memory, values, len, out, kernel::exp)) }
}

/// `log(x)` of each of `len` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_log(
    values: *const f32,
    len: usize,
    out: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(error, |memory| map(memory, values, len, out, kernel::log)) }
}

/// `log(1 + x)` of each of `len` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_log1p(
    values: *const f32,
    len: usize,
    out: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(error, |memory| map(memory, values, len, out, kernel::log1p)) }
}

/// `log(1 + exp(x))` of each of `len` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_softplus(
    values: *const f32,
    len: usize,
    out: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(error, |memory| map(memory, values, len, out, kernel::softplus)) }
}

fn map(
    memory: &Memory,
    values: *const f32,
    len: usize,
    out: *mut f32,
    kernel: fn(&[f32], &mut [f32]) -> losskit::Result<()>,
) -> Result<()> {
    Ok(kernel(memory.input(&"values", values, len)?, memory.output(&"out", out, len)?)?)
}

/// Carries `upstream` back through the sigmoid of `len` logits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sigmoid_backward(
    logits: *const f32,
    upstream: *const f32,
    len: usize,
    grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(error, |memory| backward(memory, logits, upstream, len, grad, kernel::sigmoid_backward)) }
}

/// Carries `upstream` back through the softmax of one row of `len` logits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_softmax_backward(
    logits: *const f32,
    upstream: *const f32,
    len: usize,
    grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(error, |memory| backward(memory, logits, upstream, len, grad, kernel::softmax_backward)) }
}

/// Carries `upstream` back through the log-softmax of one row of `len` logits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_log_softmax_backward(
    logits: *const f32,
    upstream: *const f32,
    len: usize,
    grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| backward(memory, logits, upstream, len, grad, kernel::log_softmax_backward))
    }
}

fn backward(
    memory: &Memory,
    logits: *const f32,
    upstream: *const f32,
    len: usize,
    grad: *mut f32,
    kernel: impl Fn(&[f32], &[f32], Grad<'_, f32>) -> losskit::Result<()>,
) -> Result<()> {
    let (logits, upstream) =
        (memory.input(&"logits", logits, len)?, memory.input(&"upstream", upstream, len)?);
    Ok(kernel(logits, upstream, Grad::overwrite(memory.output(&"grad", grad, len)?))?)
}

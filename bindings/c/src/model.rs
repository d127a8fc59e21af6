//! Dense layers and optimizers, for fine-tuning.

use crate::loss_options::With;
use crate::memory::{Growable, Memory, call};
use crate::status::*;
use losskit::model::{self, Dense, Linear};

/// `y = x K + b` for `rows` rows. `parameters` has `(inputs + 1) * outputs` elements: the kernel
/// `K`, row-major `[inputs, outputs]`, then the bias `b`. `x` is `[rows, inputs]` and `y` is
/// `[rows, outputs]`. Weights from PyTorch or TFLite go to `losskit_linear_forward` instead.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_dense_forward(
    rows: usize,
    inputs: usize,
    outputs: usize,
    parameters: *const f32,
    x: *const f32,
    y: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let layer = Dense::new(inputs, outputs);
            let parameters = memory.input(&"parameters", parameters, layer.parameter_count())?;
            let x = memory.input(&"x", x, rows.saturating_mul(inputs))?;
            Ok(layer.forward(parameters, x, memory.output(&"y", y, rows.saturating_mul(outputs))?)?)
        })
    }
}

/// The gradient of the parameters, in their layout, from the gradient `dy` of `y`. If `accumulate`
/// is 1 it is added to `grad`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_dense_backward(
    rows: usize,
    inputs: usize,
    outputs: usize,
    x: *const f32,
    dy: *const f32,
    grad: *mut f32,
    accumulate: u32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let layer = Dense::new(inputs, outputs);
            let x = memory.input(&"x", x, rows.saturating_mul(inputs))?;
            let dy = memory.input(&"dy", dy, rows.saturating_mul(outputs))?;
            Ok(layer.backward(x, dy, memory.gradient(&"grad", grad, layer.parameter_count(), accumulate)?)?)
        })
    }
}

/// The gradient `dx` of `x`, for a layer below this one. If `accumulate` is 1 it is added to `dx`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_dense_backward_input(
    rows: usize,
    inputs: usize,
    outputs: usize,
    parameters: *const f32,
    dy: *const f32,
    dx: *mut f32,
    accumulate: u32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let layer = Dense::new(inputs, outputs);
            let parameters = memory.input(&"parameters", parameters, layer.parameter_count())?;
            let dy = memory.input(&"dy", dy, rows.saturating_mul(outputs))?;
            let dx = memory.gradient(&"dx", dx, rows.saturating_mul(inputs), accumulate)?;
            Ok(layer.backward_input(parameters, dy, dx)?)
        })
    }
}

/// `y = x W' + b` for `rows` rows, with `weights` as PyTorch and TFLite store them: row-major
/// `[outputs, inputs]`. `bias` has `outputs` elements and is optional. `x` is `[rows, inputs]` and
/// `y` is `[rows, outputs]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_linear_forward(
    rows: usize,
    inputs: usize,
    outputs: usize,
    weights: *const f32,
    bias: *const f32,
    x: *const f32,
    y: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let weights = memory.input(&"weights", weights, outputs.saturating_mul(inputs))?;
            let bias = memory.optional_input(&"bias", bias, outputs)?;
            let x = memory.input(&"x", x, rows.saturating_mul(inputs))?;
            let y = memory.output(&"y", y, rows.saturating_mul(outputs))?;
            Ok(Linear::new(inputs, outputs).forward(weights, bias, x, y)?)
        })
    }
}

/// The gradients of the weights, `[outputs, inputs]`, and of the bias, from the gradient `dy` of `y`.
/// `bias_grad` is optional. If `accumulate` is 1 they are added to what the two hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_linear_backward(
    rows: usize,
    inputs: usize,
    outputs: usize,
    x: *const f32,
    dy: *const f32,
    weight_grad: *mut f32,
    bias_grad: *mut f32,
    accumulate: u32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let x = memory.input(&"x", x, rows.saturating_mul(inputs))?;
            let dy = memory.input(&"dy", dy, rows.saturating_mul(outputs))?;
            let len = outputs.saturating_mul(inputs);
            let weight_grad = memory.gradient(&"weight_grad", weight_grad, len, accumulate)?;
            let bias_grad = (!bias_grad.is_null())
                .then(|| memory.gradient(&"bias_grad", bias_grad, outputs, accumulate))
                .transpose()?;
            Ok(Linear::new(inputs, outputs).backward(x, dy, weight_grad, bias_grad)?)
        })
    }
}

/// The gradient `dx` of `x`, for a layer below this one. If `accumulate` is 1 it is added to `dx`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_linear_backward_input(
    rows: usize,
    inputs: usize,
    outputs: usize,
    weights: *const f32,
    dy: *const f32,
    dx: *mut f32,
    accumulate: u32,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let weights = memory.input(&"weights", weights, outputs.saturating_mul(inputs))?;
            let dy = memory.input(&"dy", dy, rows.saturating_mul(outputs))?;
            let dx = memory.gradient(&"dx", dx, rows.saturating_mul(inputs), accumulate)?;
            Ok(Linear::new(inputs, outputs).backward_input(weights, dy, dx)?)
        })
    }
}

/// Gradient descent. It has no state.
pub const LOSSKIT_METHOD_SGD: u32 = 0;
/// Momentum. Its state has `n` elements for `n` parameters.
pub const LOSSKIT_METHOD_MOMENTUM: u32 = 1;
/// Nesterov's momentum. Its state has `n` elements.
pub const LOSSKIT_METHOD_NESTEROV: u32 = 2;
/// Adagrad. Its state has `n` elements.
pub const LOSSKIT_METHOD_ADAGRAD: u32 = 3;
/// Adam. Its state has `2 * n + 2` elements.
pub const LOSSKIT_METHOD_ADAM: u32 = 4;
/// AdamW as PyTorch has it. Its options and its state are those of Adam.
pub const LOSSKIT_METHOD_ADAMW: u32 = 5;

/// An update rule of `tf.compat.v1.train`. A method refuses the options of another.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Optimizer {
    /// `sizeof(losskit_optimizer)`.
    pub size: usize,
    /// `LOSSKIT_METHOD_SGD` or another method.
    pub method: u32,
    /// Finite and not negative. It may change between steps.
    pub learning_rate: f32,
    /// In [0, 1), for `LOSSKIT_METHOD_MOMENTUM` and `LOSSKIT_METHOD_NESTEROV`.
    pub momentum: f32,
    /// Unless 0, a gradient with a larger norm is scaled down to it.
    pub clip_norm: f32,
    /// Points to Adam's two decay rates. NULL is 0.9 and 0.999.
    pub betas: *const f32,
    /// Points to Adam's epsilon. NULL is 1e-8.
    pub epsilon: *const f32,
    /// Points to Adagrad's first sum of squares. NULL is 0.1.
    pub initial_accumulator: *const f32,
    /// Points to the least and the greatest value that a parameter may take.
    pub bounds: *const f32,
    /// Points to AdamW's decay, which it needs. Each step shrinks the parameters by `learning_rate` times this.
    pub weight_decay: *const f32,
}

impl Growable for Optimizer {
    const FIRST_SIZE: usize = core::mem::offset_of!(Self, weight_decay);
}

impl Optimizer {
    #[inline(always)]
    fn build(&self, memory: &Memory) -> Result<model::Optimizer<f32>> {
        use model::Optimizer as Rule;
        let rule = match self.method {
            method if !self.weight_decay.is_null() && method != LOSSKIT_METHOD_ADAMW => {
                return Err(Fault::text(
                    LOSSKIT_ERROR_OPTION,
                    "weight_decay",
                    "is not an option of this method",
                ));
            }
            LOSSKIT_METHOD_MOMENTUM => Rule::momentum(self.learning_rate, self.momentum),
            LOSSKIT_METHOD_NESTEROV => Rule::nesterov(self.learning_rate, self.momentum),
            _ if self.momentum != 0.0 => {
                return Err(Fault::text(LOSSKIT_ERROR_OPTION, "momentum", "is not an option of this method"));
            }
            LOSSKIT_METHOD_SGD => Rule::sgd(self.learning_rate),
            LOSSKIT_METHOD_ADAGRAD => Rule::adagrad(self.learning_rate),
            LOSSKIT_METHOD_ADAM => Rule::adam(self.learning_rate),
            LOSSKIT_METHOD_ADAMW => {
                Rule::adamw(self.learning_rate, *memory.one_input(&"weight_decay", self.weight_decay)?)
            }
            other => return Err(Fault::option("method", other, "one of the methods, 0 to 5")),
        };
        let pair = |name, data: *const f32| memory.option(name, data.cast::<[f32; 2]>());
        Ok(rule
            .with(Some(self.clip_norm).filter(|&limit| limit != 0.0), Rule::clip_norm)
            .with(pair(&"betas", self.betas)?, |rule, [beta1, beta2]| rule.betas(beta1, beta2))
            .with(memory.option(&"epsilon", self.epsilon)?, Rule::epsilon)
            .with(memory.option(&"initial_accumulator", self.initial_accumulator)?, Rule::initial_accumulator)
            .with(pair(&"bounds", self.bounds)?, |rule, [low, high]| rule.clamp(low, high)))
    }
}

/// One step on `len` parameters. `state` starts as zeros, in the length that the method states. A
/// gradient that is not finite is refused, and so is a state that no run can reach, such as erased
/// flash. Nothing has then changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_optimizer_update(
    optimizer: *const Optimizer,
    parameters: *mut f32,
    grad: *const f32,
    len: usize,
    state: *mut f32,
    state_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            let rule = memory.growable(&"optimizer", optimizer)?.build(memory)?;
            let (parameters, grad) =
                (memory.output(&"parameters", parameters, len)?, memory.input(&"grad", grad, len)?);
            Ok(rule.update(parameters, grad, memory.output(&"state", state, state_len)?)?)
        })
    }
}

//! The common jobs on packed `float` logits, in a fraction of the flash of the general calls.

use crate::lent::{Arguments, Job, call, input, output};
use crate::memory::StateCell;
use crate::status::*;
use losskit::__private::flat::{self, Rows};

/// The length of a classifier's state. One with a confusion matrix has `classes * classes` more.
pub const LOSSKIT_CLASSIFIER_STATE_LEN: usize = 8;

/// `losskit_loss_softmax_cross_entropy` for `[rows, classes]` logits and one class id per row, with the
/// same results and refusals in far less flash. The loss is the mean over the rows whose weight is not
/// zero. `weights`, one per row, and `grad`, one per logit, are optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_classifier_loss(
    logits: *const f32,
    labels: *const i32,
    weights: *const f32,
    rows: usize,
    classes: usize,
    label_smoothing: f32,
    loss: *mut f32,
    grad: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    let batch = Examples::new(logits, labels, weights, rows, classes);
    let grad_len = len_if_given(grad, batch.len);
    unsafe { call(&CrossEntropy { batch, label_smoothing, loss, grad, grad_len }, error) }
}

/// `losskit_head_evaluate` for a multi-class head and a batch as in `losskit_classifier_loss`, in far
/// less flash. The state is that head's, with no option but the confusion matrix, which it keeps if
/// `state_len` has room. `loss` is optional, and gets the weighted sum of this batch's losses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_classifier_evaluate(
    logits: *const f32,
    labels: *const i32,
    weights: *const f32,
    rows: usize,
    classes: usize,
    state: *mut StateCell,
    state_len: usize,
    loss: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    let batch = Examples::new(logits, labels, weights, rows, classes);
    unsafe { call(&Evaluate { batch, state, state_len, loss }, error) }
}

/// The metrics in a classifier's state, as `losskit_head_metric` and `losskit_head_confusion_matrix`
/// give them. `confusion` is optional, and has `classes * classes` elements. While the weights sum to
/// zero the status is `LOSSKIT_ERROR_UNDEFINED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_classifier_metrics(
    state: *const StateCell,
    state_len: usize,
    classes: usize,
    average_loss: *mut f32,
    accuracy: *mut f32,
    confusion: *mut f32,
    error: *mut ErrorDetail,
) -> Status {
    let cells = len_if_given(confusion, classes.saturating_mul(classes));
    unsafe { call(&Metrics { state, state_len, classes, average_loss, accuracy, confusion, cells }, error) }
}

/// The compiler pools all constants of 4 bytes, and all of 8, and a program that uses one links the whole pool.
/// With a byte more, a name stays out of them.
macro_rules! apart {
    ($name:literal) => {
        concat!($name, " ").trim_ascii_end()
    };
}

fn len_if_given<T>(data: *const T, len: usize) -> usize {
    if data.is_null() { 0 } else { len }
}

struct Examples {
    logits: *const f32,
    labels: *const i32,
    weights: *const f32,
    rows: usize,
    classes: usize,
    /// The number of logits. One that saturated is refused, as more than the address space holds.
    len: usize,
    weights_len: usize,
}

impl Examples {
    #[inline(always)]
    fn new(logits: *const f32, labels: *const i32, weights: *const f32, rows: usize, classes: usize) -> Self {
        let (len, weights_len) = (rows.saturating_mul(classes), len_if_given(weights, rows));
        Self { logits, labels, weights, rows, classes, len, weights_len }
    }

    #[inline(always)]
    fn arguments(&self) -> impl Arguments {
        ().input(self.logits, self.len).input(self.labels, self.rows).input(self.weights, self.weights_len)
    }

    #[inline(always)]
    unsafe fn read(&self) -> Rows<'_, f32> {
        unsafe {
            let (logits, labels) = (input(self.logits, self.len), input(self.labels, self.rows));
            Rows { classes: self.classes, logits, labels, weights: input(self.weights, self.weights_len) }
        }
    }
}

struct CrossEntropy {
    batch: Examples,
    label_smoothing: f32,
    loss: *mut f32,
    grad: *mut f32,
    grad_len: usize,
}

impl Job for CrossEntropy {
    const NAMES: &[&str] = &["logits", "labels", "weights", apart!("loss"), apart!("grad")];

    #[inline(always)]
    fn arguments(&self) -> impl Arguments {
        self.batch.arguments().output(self.loss, 1).output(self.grad, self.grad_len)
    }

    #[inline(always)]
    unsafe fn run(&self) -> Result<()> {
        unsafe {
            *self.loss =
                self.batch.read().cross_entropy(self.label_smoothing, output(self.grad, self.grad_len))?
        };
        Ok(())
    }
}

/// # Safety
/// The state has passed its check as an argument.
#[inline(always)]
unsafe fn check_state(state: *const StateCell, len: usize, classes: usize) -> Result<()> {
    let matrix = if len > LOSSKIT_CLASSIFIER_STATE_LEN { classes.saturating_mul(classes) } else { 0 };
    check_length("state", len, matrix.saturating_add(LOSSKIT_CLASSIFIER_STATE_LEN))?;
    unsafe { StateCell::check("state", state, len) }
}

struct Evaluate {
    batch: Examples,
    state: *mut StateCell,
    state_len: usize,
    loss: *mut f32,
}

impl Job for Evaluate {
    const NAMES: &[&str] = &["logits", "labels", "weights", apart!("loss"), "state"];

    #[inline(always)]
    fn arguments(&self) -> impl Arguments {
        let outputs = self.batch.arguments().output(self.loss, len_if_given(self.loss, 1));
        outputs.output(self.state.cast::<[u32; 3]>(), self.state_len)
    }

    #[inline(always)]
    unsafe fn run(&self) -> Result<()> {
        unsafe {
            check_state(self.state, self.state_len, self.batch.classes)?;
            let tallies = core::slice::from_raw_parts_mut(self.state.add(1).cast(), self.state_len - 1);
            let loss = flat::evaluate(&self.batch.read(), tallies)?;
            self.state.write(StateCell::mark(self.state_len));
            if let Some(slot) = self.loss.as_mut() {
                *slot = loss;
            }
        }
        Ok(())
    }
}

struct Metrics {
    state: *const StateCell,
    state_len: usize,
    classes: usize,
    average_loss: *mut f32,
    accuracy: *mut f32,
    confusion: *mut f32,
    cells: usize,
}

impl Job for Metrics {
    const NAMES: &[&str] = &["state", "average_loss", apart!("accuracy"), "confusion"];

    #[inline(always)]
    fn arguments(&self) -> impl Arguments {
        let state = ().input(self.state.cast::<[u32; 3]>(), self.state_len);
        state.output(self.average_loss, 1).output(self.accuracy, 1).output(self.confusion, self.cells)
    }

    #[inline(always)]
    unsafe fn run(&self) -> Result<()> {
        unsafe {
            check_state(self.state, self.state_len, self.classes)?;
            if self.cells > self.state_len - LOSSKIT_CLASSIFIER_STATE_LEN {
                return Err(Fault::text(LOSSKIT_ERROR_UNSUPPORTED, "state", "keeps no confusion matrix"));
            }
            let tallies = core::slice::from_raw_parts(self.state.add(1).cast(), self.state_len - 1);
            let undefined =
                Fault::text(LOSSKIT_ERROR_UNDEFINED, "metric", "is undefined for the examples so far");
            [*self.average_loss, *self.accuracy] =
                flat::metrics(self.classes, tallies, output(self.confusion, self.cells))?.ok_or(undefined)?;
        }
        Ok(())
    }
}

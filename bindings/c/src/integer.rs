//! Kernels on quantized logits, with no float arithmetic.

use crate::integer_job::{Binary, Rows, Sigmoid, Sparse};
use crate::integer_table::{ExpTable, SigmoidTable};
use crate::lent::call;
use crate::status::*;

/// The softmax of each of `rows` rows of `classes` logits, with the bits of TFLite Micro's SOFTMAX. The output
/// has scale 1/256 and zero point -128.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_softmax_int8(
    table: *const ExpTable,
    logits: *const i8,
    rows: usize,
    classes: usize,
    out: *mut i8,
    error: *mut ErrorDetail,
) -> Status {
    let len = rows.saturating_mul(classes);
    unsafe { call(&Rows::<_, false> { table, logits, classes, len, out }, error) }
}

/// As `losskit_softmax_int8`. The output has scale 1/256 and zero point 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_softmax_uint8(
    table: *const ExpTable,
    logits: *const u8,
    rows: usize,
    classes: usize,
    out: *mut u8,
    error: *mut ErrorDetail,
) -> Status {
    let len = rows.saturating_mul(classes);
    unsafe { call(&Rows::<_, false> { table, logits, classes, len, out }, error) }
}

/// As `losskit_softmax_int8`. The output has scale 1/32768 and zero point 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_softmax_int16(
    table: *const ExpTable,
    logits: *const i16,
    rows: usize,
    classes: usize,
    out: *mut i16,
    error: *mut ErrorDetail,
) -> Status {
    let len = rows.saturating_mul(classes);
    unsafe { call(&Rows::<_, false> { table, logits, classes, len, out }, error) }
}

/// The logarithm of the softmax of each of `rows` rows of `classes` logits. The output has scale 1/16 and
/// zero point 127.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_log_softmax_int8(
    table: *const ExpTable,
    logits: *const i8,
    rows: usize,
    classes: usize,
    out: *mut i8,
    error: *mut ErrorDetail,
) -> Status {
    let len = rows.saturating_mul(classes);
    unsafe { call(&Rows::<_, true> { table, logits, classes, len, out }, error) }
}

/// As `losskit_log_softmax_int8`. The output has scale 1/16 and zero point 255.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_log_softmax_uint8(
    table: *const ExpTable,
    logits: *const u8,
    rows: usize,
    classes: usize,
    out: *mut u8,
    error: *mut ErrorDetail,
) -> Status {
    let len = rows.saturating_mul(classes);
    unsafe { call(&Rows::<_, true> { table, logits, classes, len, out }, error) }
}

/// As `losskit_log_softmax_int8`. The output has scale 1/2048 and zero point 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_log_softmax_int16(
    table: *const ExpTable,
    logits: *const i16,
    rows: usize,
    classes: usize,
    out: *mut i16,
    error: *mut ErrorDetail,
) -> Status {
    let len = rows.saturating_mul(classes);
    unsafe { call(&Rows::<_, true> { table, logits, classes, len, out }, error) }
}

/// The sigmoid of each of `len` logits, with the bits of TFLite Micro's LOGISTIC. The output has scale 1/256
/// and zero point -128.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sigmoid_int8(
    table: *const SigmoidTable,
    logits: *const i8,
    len: usize,
    out: *mut i8,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(&Sigmoid { table, logits, len, out }, error) }
}

/// As `losskit_sigmoid_int8`. The output has scale 1/256 and zero point 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sigmoid_uint8(
    table: *const SigmoidTable,
    logits: *const u8,
    len: usize,
    out: *mut u8,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(&Sigmoid { table, logits, len, out }, error) }
}

/// As `losskit_sigmoid_int8`, from the other kind of table. The output has scale 1/32768 and zero point 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sigmoid_int16(
    table: *const ExpTable,
    logits: *const i16,
    len: usize,
    out: *mut i16,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(&Sigmoid { table, logits, len, out }, error) }
}

/// The sum of the cross-entropies of `rows` rows of `classes` logits, each against its class in `labels`, in
/// units of 2^-16. `grad` is optional, and receives `softmax - one_hot` in units of 2^-15.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sparse_softmax_cross_entropy_int8(
    table: *const ExpTable,
    logits: *const i8,
    labels: *const i32,
    rows: usize,
    classes: usize,
    loss: *mut u64,
    grad: *mut i16,
    error: *mut ErrorDetail,
) -> Status {
    let len = rows.saturating_mul(classes);
    unsafe { call(&Sparse { table, logits, labels, rows, classes, len, loss, grad }, error) }
}

/// As `losskit_sparse_softmax_cross_entropy_int8`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sparse_softmax_cross_entropy_uint8(
    table: *const ExpTable,
    logits: *const u8,
    labels: *const i32,
    rows: usize,
    classes: usize,
    loss: *mut u64,
    grad: *mut i16,
    error: *mut ErrorDetail,
) -> Status {
    let len = rows.saturating_mul(classes);
    unsafe { call(&Sparse { table, logits, labels, rows, classes, len, loss, grad }, error) }
}

/// As `losskit_sparse_softmax_cross_entropy_int8`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sparse_softmax_cross_entropy_int16(
    table: *const ExpTable,
    logits: *const i16,
    labels: *const i32,
    rows: usize,
    classes: usize,
    loss: *mut u64,
    grad: *mut i16,
    error: *mut ErrorDetail,
) -> Status {
    let len = rows.saturating_mul(classes);
    unsafe { call(&Sparse { table, logits, labels, rows, classes, len, loss, grad }, error) }
}

/// The sum of the binary cross-entropies of `len` logits against labels of 0 or 1, in units of 2^-16. `grad`
/// is optional, and receives `sigmoid - label` in units of 2^-15.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sigmoid_cross_entropy_int8(
    table: *const ExpTable,
    logits: *const i8,
    labels: *const u8,
    len: usize,
    loss: *mut u64,
    grad: *mut i16,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(&Binary { table, logits, labels, len, loss, grad }, error) }
}

/// As `losskit_sigmoid_cross_entropy_int8`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sigmoid_cross_entropy_uint8(
    table: *const ExpTable,
    logits: *const u8,
    labels: *const u8,
    len: usize,
    loss: *mut u64,
    grad: *mut i16,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(&Binary { table, logits, labels, len, loss, grad }, error) }
}

/// As `losskit_sigmoid_cross_entropy_int8`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sigmoid_cross_entropy_int16(
    table: *const ExpTable,
    logits: *const i16,
    labels: *const u8,
    len: usize,
    loss: *mut u64,
    grad: *mut i16,
    error: *mut ErrorDetail,
) -> Status {
    unsafe { call(&Binary { table, logits, labels, len, loss, grad }, error) }
}

//! Kernels on logits of any type, applied to each row of the last axis.

use crate::memory::{Memory, Plain, call, call_with_room};
use crate::status::*;
use crate::tensor::{Elements, LOSSKIT_DTYPE_F32, Tensor};
use losskit::{Error, ErrorKind, Logits, View, kernel, tensor};

/// The softmax of each row. `out` has one element per logit, and may be the data of `float` logits
/// to work in place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_softmax(
    logits: *const Tensor,
    out: *mut f32,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    let separate: Kernel<f32> = |row, out| kernel::softmax(row, out);
    let together: Kernel<f32> = |rows, out| tensor::softmax(rows, -1, out);
    unsafe {
        call(error, |memory| {
            Rows::new(memory, logits)?.normalize(out, out_len, together, separate, kernel::softmax_in_place)
        })
    }
}

/// The softmax of each row as TFLite's int8 output: scale 1/256, zero point -128. `out` has one
/// element per logit. A row whose softmax is NaN is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_softmax_to_int8(
    logits: *const Tensor,
    out: *mut i8,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call_with_room::<6>(error, |memory| {
            let rows = Rows::new(memory, logits)?;
            let (elements, out) = (rows.tensor.elements(memory)?, rows.output(rows.width, out, out_len)?);
            // The kernel would refuse a later row only after the first is written.
            if rows.rows > 1 && !matches!(elements, Elements::I8(..) | Elements::U8(..)) {
                rows.visit(&elements, rows.width, out, |row, _| {
                    match kernel::log_sum_exp(row) > f32::NEG_INFINITY {
                        true => Ok(()),
                        false => Err(Error::new(
                            ErrorKind::Unsupported,
                            "logits",
                            "have a row with a NaN, or only -inf",
                        )),
                    }
                })?;
            }
            rows.visit(&elements, rows.width, out, |row, out| kernel::softmax_to_int8(row, out))
        })
    }
}

/// The logarithm of the softmax of each row; `out` as for `losskit_softmax`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_log_softmax(
    logits: *const Tensor,
    out: *mut f32,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    let separate: Kernel<f32> = |row, out| kernel::log_softmax(row, out);
    let together: Kernel<f32> = |rows, out| tensor::log_softmax(rows, -1, out);
    unsafe {
        call(error, |memory| {
            Rows::new(memory, logits)?.normalize(
                out,
                out_len,
                together,
                separate,
                kernel::log_softmax_in_place,
            )
        })
    }
}

/// The sigmoid of each logit; `out` as for `losskit_softmax`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_sigmoid(
    logits: *const Tensor,
    out: *mut f32,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    let separate: Kernel<f32> = |row, out| kernel::sigmoid(row, out);
    unsafe {
        call(error, |memory| {
            let rows = Rows::new(memory, logits)?;
            let one_row = Rows { rows: 1, width: rows.tensor.count(&"logits")?, ..rows };
            one_row.map(out, out_len, separate, kernel::sigmoid_in_place)
        })
    }
}

/// `log(sum(exp(x)))` of each row. `out` has one element per row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_log_sum_exp(
    logits: *const Tensor,
    out: *mut f32,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    let kernel: Kernel<f32> = |row, out| {
        out.fill(kernel::log_sum_exp(row));
        Ok(())
    };
    unsafe { call(error, |memory| Rows::new(memory, logits)?.write(1, out, out_len, kernel)) }
}

/// The indices of the `k` largest logits of each row, largest first; with `k` = 1, the argmax.
/// Ties go to the lowest index, and NaN ranks as -inf. `out` has `k` elements per row.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn losskit_top_k(
    logits: *const Tensor,
    k: usize,
    out: *mut usize,
    out_len: usize,
    error: *mut ErrorDetail,
) -> Status {
    unsafe {
        call(error, |memory| {
            Rows::new(memory, logits)?.write(k, out, out_len, |row, out| kernel::top_k(row, out))
        })
    }
}

/// Without vectors, rows gain nothing from each other, and firmware would link the row engine.
const HAS_VECTORS: bool =
    cfg!(any(target_feature = "sse2", target_feature = "neon", target_feature = "simd128"));

/// The logits that are copied at once, so that short rows can be taken together in place.
const COPIED: usize = 2048;

type Kernel<T> = fn(Logits<'_, f32>, &mut [T]) -> losskit::Result<()>;

struct Rows<'a> {
    memory: &'a Memory,
    tensor: &'a Tensor,
    rows: usize,
    width: usize,
}

impl<'a> Rows<'a> {
    fn new(memory: &'a Memory, logits: *const Tensor) -> Result<Self> {
        let tensor = memory.one_input(&"logits", logits)?;
        let (&width, leading) = tensor.sizes(&"logits")?.split_last().unwrap_or((&1, &[]));
        Ok(Self { memory, tensor, rows: product("logits", leading)?, width })
    }

    /// [`map`](Self::map), with a kernel that takes all rows at once.
    #[inline(always)]
    fn normalize(
        &self,
        out: *mut f32,
        len: usize,
        together: Kernel<f32>,
        separate: Kernel<f32>,
        in_place: fn(&mut [f32]),
    ) -> Result<()> {
        if !HAS_VECTORS || self.rows < 2 || self.width == 0 {
            return self.map(out, len, separate, in_place);
        }
        if self.tensor.dtype != LOSSKIT_DTYPE_F32 || self.tensor.data != out.cast() {
            let (logits, out) = (self.tensor.logits(self.memory)?, self.output(self.width, out, len)?);
            return Ok(together(logits, out)?);
        }
        if self.width > COPIED / 32 {
            return self.map(out, len, separate, in_place);
        }
        // Parts of equal size take the same course, so that equal rows give equal bits.
        let (mut rest, mut copy) = (self.output(self.width, out, len)?, [0.0; COPIED]);
        for parts in (1..=self.rows.div_ceil(COPIED / self.width)).rev() {
            let rows = rest.len() / self.width / parts;
            let Some(part) = rest.split_off_mut(..rows * self.width) else { break };
            let Some(copy) = copy.get_mut(..part.len()) else { break };
            copy.copy_from_slice(part);
            together(View::new(copy, &[rows, self.width])?.into(), part)?;
        }
        Ok(())
    }

    /// One output per logit.
    fn map(&self, out: *mut f32, len: usize, separate: Kernel<f32>, in_place: fn(&mut [f32])) -> Result<()> {
        if self.tensor.dtype != LOSSKIT_DTYPE_F32 || self.tensor.data != out.cast() {
            return self.write(self.width, out, len, separate);
        }
        let mut rest = self.output(self.width, out, len)?;
        while let Some(row) = rest.split_off_mut(..self.width.max(1)) {
            in_place(row);
        }
        Ok(())
    }

    /// `kernel` refuses the first row or none, so nothing is half written.
    fn write<T: Plain + 'a>(&self, per_row: usize, out: *mut T, len: usize, kernel: Kernel<T>) -> Result<()> {
        self.visit(&self.tensor.elements(self.memory)?, per_row, self.output(per_row, out, len)?, kernel)
    }

    #[inline(never)]
    fn output<T: Plain>(&self, per_row: usize, out: *mut T, len: usize) -> Result<&'a mut [T]> {
        check_length("out", len, product("out", &[self.rows, per_row])?)?;
        self.memory.output(&"out", out, len)
    }

    fn visit<T>(
        &self,
        elements: &Elements<'_>,
        per_row: usize,
        mut out: &mut [T],
        kernel: Kernel<T>,
    ) -> Result<()> {
        let mut start = 0;
        while let Some(out) = out.split_off_mut(..per_row.max(1)) {
            kernel(elements.row(start..start + self.width)?, out)?;
            start += self.width;
        }
        Ok(())
    }
}

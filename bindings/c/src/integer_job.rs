//! What the integer kernels do with their arguments.
//!
//! A `len` is the number of logits. One that saturated is refused, as more than the address space holds.

use crate::integer_table::{ExpTable, Logit, SigmoidTable, open};
use crate::lent::{Arguments, Job, input, output};
use crate::status::Result;
use losskit::kernel::integer;

pub(crate) struct Rows<Q, const LOGARITHM: bool> {
    pub(crate) table: *const ExpTable,
    pub(crate) logits: *const Q,
    pub(crate) classes: usize,
    pub(crate) len: usize,
    pub(crate) out: *mut Q,
}

impl<Q: Logit, const LOGARITHM: bool> Job for Rows<Q, LOGARITHM> {
    const NAMES: &[&str] = &["table", "logits", "out"];

    #[inline(always)]
    fn arguments(&self) -> impl Arguments {
        ().input(self.table, 1).input(self.logits, self.len).output(self.out, self.len)
    }

    #[inline(always)]
    unsafe fn run(&self) -> Result<()> {
        let table = unsafe { open::<Q, _>(self.table)? };
        let (logits, out) = unsafe { (input(self.logits, self.len), output(self.out, self.len)) };
        if LOGARITHM {
            Ok(integer::log_softmax(table, logits, self.classes, out)?)
        } else {
            Ok(integer::softmax(table, logits, self.classes, out)?)
        }
    }
}

pub(crate) struct Sigmoid<T, Q> {
    pub(crate) table: *const T,
    pub(crate) logits: *const Q,
    pub(crate) len: usize,
    pub(crate) out: *mut Q,
}

macro_rules! sigmoid {
    ($($table:ty, $logit:ty);*) => {$(
        impl Job for Sigmoid<$table, $logit> {
            const NAMES: &[&str] = &["table", "logits", "out"];

            #[inline(always)]
            fn arguments(&self) -> impl Arguments {
                ().input(self.table, 1).input(self.logits, self.len).output(self.out, self.len)
            }

            #[inline(always)]
            unsafe fn run(&self) -> Result<()> {
                let table = unsafe { open::<$logit, _>(self.table)? };
                let (logits, out) = unsafe { (input(self.logits, self.len), output(self.out, self.len)) };
                Ok(integer::sigmoid(table, logits, out)?)
            }
        }
    )*};
}
sigmoid!(SigmoidTable, i8; SigmoidTable, u8; ExpTable, i16);

pub(crate) struct Sparse<Q> {
    pub(crate) table: *const ExpTable,
    pub(crate) logits: *const Q,
    pub(crate) labels: *const i32,
    pub(crate) rows: usize,
    pub(crate) classes: usize,
    pub(crate) len: usize,
    pub(crate) loss: *mut u64,
    pub(crate) grad: *mut i16,
}

impl<Q: Logit> Job for Sparse<Q> {
    const NAMES: &[&str] = &["table", "logits", "labels", "loss", "grad"];

    #[inline(always)]
    fn arguments(&self) -> impl Arguments {
        let inputs = ().input(self.table, 1).input(self.logits, self.len).input(self.labels, self.rows);
        inputs.output(self.loss, 1).output(self.grad, if self.grad.is_null() { 0 } else { self.len })
    }

    #[inline(always)]
    unsafe fn run(&self) -> Result<()> {
        unsafe {
            let (table, labels) = (open::<Q, _>(self.table)?, input(self.labels, self.rows));
            let (logits, grad) = (input(self.logits, self.len), optional(self.grad, self.len));
            *self.loss = integer::sparse_softmax_cross_entropy(table, logits, self.classes, labels, grad)?;
        }
        Ok(())
    }
}

pub(crate) struct Binary<Q> {
    pub(crate) table: *const ExpTable,
    pub(crate) logits: *const Q,
    pub(crate) labels: *const u8,
    pub(crate) len: usize,
    pub(crate) loss: *mut u64,
    pub(crate) grad: *mut i16,
}

impl<Q: Logit> Job for Binary<Q> {
    const NAMES: &[&str] = &["table", "logits", "labels", "loss", "grad"];

    #[inline(always)]
    fn arguments(&self) -> impl Arguments {
        let inputs = ().input(self.table, 1).input(self.logits, self.len).input(self.labels, self.len);
        inputs.output(self.loss, 1).output(self.grad, if self.grad.is_null() { 0 } else { self.len })
    }

    #[inline(always)]
    unsafe fn run(&self) -> Result<()> {
        unsafe {
            let (table, labels) = (open::<Q, _>(self.table)?, input(self.labels, self.len));
            let (logits, grad) = (input(self.logits, self.len), optional(self.grad, self.len));
            *self.loss = integer::sigmoid_cross_entropy(table, logits, labels, grad)?;
        }
        Ok(())
    }
}

#[inline(always)]
unsafe fn optional<'a>(grad: *mut i16, len: usize) -> Option<&'a mut [i16]> {
    if grad.is_null() { None } else { Some(unsafe { output(grad, len) }) }
}

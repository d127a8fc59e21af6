//! The batch and the gradient of the functions that end in `_ex`.

use crate::batch::{Batch, LossOutputs};
use crate::memory::{Growable, Memory, Name, Reader, is_given};
use crate::status::*;
use crate::tensor::*;
use core::ffi::c_void;
use core::ptr;
use losskit::{Grad, Labels, Logits, Loss, Weights};

/// What a function that ends in `_ex` takes besides its batch; NULL means all defaults.
///
/// Strides count elements, one for each axis of their tensor, and NULL means contiguous. They are
/// those of a row-major tensor or of a slice of one, with gaps along at most two axes. Gaps keep
/// their contents, but count as part of the tensor when it comes to overlaps and to other threads.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// `sizeof(losskit_layout)`.
    pub size: usize,
    /// The strides of the logits.
    pub logits_strides: *const usize,
    /// The strides of the labels.
    pub labels_strides: *const usize,
    /// The strides of `weights`, `example_weights` or `mask`. `weight_grad` is always contiguous.
    pub weights_strides: *const usize,
    /// In place of `example_weights`: `bool` or integers, where 0 leaves a loss out and any other
    /// value is a weight of 1.
    pub mask: Tensor,
    /// In place of `losskit_outputs.grad`: a gradient in the shape of the logits. Either may be the
    /// data of the logits, with their type and strides, to work in place.
    pub grad: *mut c_void,
    /// The strides of this `grad`.
    pub grad_strides: *const usize,
    /// The type of this `grad`: `LOSSKIT_DTYPE_F32`, `F16` or `BF16`.
    pub grad_dtype: u32,
}

impl Growable for Layout {}

impl Layout {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        logits_strides: ptr::null(),
        labels_strides: ptr::null(),
        weights_strides: ptr::null(),
        mask: Tensor { data: ptr::null(), dtype: 0, rank: 0, shape: [0; 6], scale: 0.0, zero_point: 0 },
        grad: ptr::null_mut(),
        grad_strides: ptr::null(),
        grad_dtype: LOSSKIT_DTYPE_NONE,
    };

    pub(crate) fn read<'a>(reader: &mut Reader<'a>, layout: *const Self) -> &'a Self {
        (!layout.is_null()).then(|| reader.borrowed(&"layout", layout)).flatten().unwrap_or(&Self::DEFAULT)
    }

    pub(crate) fn read_logits<'a>(&self, reader: &mut Reader<'a>, batch: &Batch) -> Logits<'a, f32> {
        reader.read(|memory| batch.logits.strided_logits(memory, self.logits_strides), no_logits)
    }

    pub(crate) fn read_labels<'a>(&self, reader: &mut Reader<'a>, batch: &Batch) -> Labels<'a, f32> {
        reader.read(|memory| batch.labels.strided_labels(memory, self.labels_strides), || Labels::NONE)
    }

    pub(crate) fn read_weights<'a>(&self, reader: &mut Reader<'a>, batch: &Batch) -> Weights<'a, f32> {
        reader.read(|memory| self.weights(memory, batch), Weights::default)
    }

    pub(crate) fn has_grad(&self) -> bool {
        !self.grad.is_null() || !self.grad_strides.is_null() || self.grad_dtype != LOSSKIT_DTYPE_NONE
    }

    fn weights<'a>(&self, memory: &'a Memory, batch: &Batch) -> Result<Weights<'a, f32>> {
        let all: [(Name, _); 3] = [
            (&"weights", &batch.weights),
            (&"example_weights", &batch.example_weights),
            (&"mask", &self.mask),
        ];
        let mut given = all.into_iter().filter(|(_, tensor)| !tensor.is_absent());
        let Some((name, tensor)) = given.next() else {
            let strides = [("weights_strides", !self.weights_strides.is_null())];
            return refuse_any(&strides, "need weights or a mask").map(|()| Weights::ONE);
        };
        if let Some((second, _)) = given.next() {
            return Err(Fault::text(LOSSKIT_ERROR_OPTION, second, "cannot be given with other weights"));
        }
        let placement = tensor.placement(memory, [name, &"weights_strides"], self.weights_strides)?;
        let buffer = placement.buffer(tensor);
        let weights = if !self.mask.is_absent() {
            buffer.mask(memory)?
        } else if batch.weights.is_absent() {
            Weights::per_example(buffer.floats(memory, name)?)
        } else {
            Weights::broadcast(buffer.floats(memory, name)?)
        };
        placement.apply(|shape, strides| weights.strided(shape, strides))
    }

    /// The gradient, whether this layout or `to` gives it.
    fn grad<'a>(&self, reader: &mut Reader<'a>, logits: &Tensor, to: &LossOutputs) -> Option<Grad<'a, f32>> {
        if !self.has_grad() {
            return reader.grad(to);
        }
        let grad = reader.read(|memory| self.own_grad(memory, logits, to).map(Some), || None)?;
        Some(reader.configure(to, grad))
    }

    fn own_grad<'a>(&self, memory: &'a Memory, logits: &Tensor, to: &LossOutputs) -> Result<Grad<'a, f32>> {
        refuse_any(&[("layout.grad", is_given(to.grad, to.grad_len))], "cannot be given with outputs.grad")?;
        let placement = logits.placement(memory, [&"logits", &"grad_strides"], self.grad_strides)?;
        // Unlike the other strides, these are read before the last output is claimed.
        memory.optional_input(&"grad_strides", self.grad_strides, placement.sizes.len())?;
        let (name, len) = (&"grad", placement.extent);
        let grad = match self.grad_dtype {
            LOSSKIT_DTYPE_F32 => Grad::overwrite(memory.output(name, self.grad.cast(), len)?),
            LOSSKIT_DTYPE_F16 => Grad::f16(memory.output(name, self.grad.cast(), len)?),
            LOSSKIT_DTYPE_BF16 => Grad::bf16(memory.output(name, self.grad.cast(), len)?),
            other => return Err(Fault::option("grad_dtype", other, "LOSSKIT_DTYPE_F32, F16 or BF16")),
        };
        placement.apply(|shape, strides| grad.strided(shape, strides))
    }

    /// The shape of the logits, if the gradient's buffer holds them.
    #[inline(never)]
    fn in_place<'a>(
        &self,
        memory: &Memory,
        logits: &'a Tensor,
        to: &LossOutputs,
    ) -> Result<Option<&'a [usize]>> {
        let (grad, dtype) =
            if self.has_grad() { (self.grad, self.grad_dtype) } else { (to.grad.cast(), LOSSKIT_DTYPE_F32) };
        if grad.is_null() || !ptr::eq(grad, logits.data) || logits.count(&"logits")? == 0 {
            return Ok(None);
        }
        let of_logits = logits.placement(memory, [&"logits", &"logits_strides"], self.logits_strides)?;
        let of_grad = logits.placement(memory, [&"logits", &"grad_strides"], self.grad_strides)?;
        if dtype != logits.dtype || !of_grad.coincides_with(&of_logits) {
            let problem = "overlaps logits, and in place needs their type and strides";
            return Err(Fault::text(LOSSKIT_ERROR_OVERLAP, "grad", problem));
        }
        Ok(Some(of_logits.sizes))
    }

    /// As `batch::compute`. The outputs come first, so that a peek at strides notices an overlap with them.
    #[inline(never)]
    pub(crate) fn compute(
        reader: &mut Reader<'_>,
        loss: &dyn Loss<f32>,
        batch: *const Batch,
        layout: *const Self,
        outputs: *const LossOutputs,
    ) -> Result<()> {
        let (Some(batch), Some(to)) =
            (reader.borrowed(&"batch", batch), reader.borrowed(&"outputs", outputs))
        else {
            return reader.check();
        };
        let (layout, mut totals) = (Self::read(reader, layout), reader.totals(to));
        let arrays = reader.arrays(to, |reader| layout.grad(reader, &batch.logits, to));
        totals.fill(&match reader.read(|memory| layout.in_place(memory, &batch.logits, to), || None) {
            Some(shape) => loss.compute_in_place(
                shape,
                layout.read_labels(reader, batch),
                layout.read_weights(reader, batch),
                {
                    reader.check()?;
                    arrays
                },
            ),
            None => loss.compute(
                layout.read_logits(reader, batch),
                layout.read_labels(reader, batch),
                layout.read_weights(reader, batch),
                {
                    reader.check()?;
                    arrays
                },
            ),
        })
    }
}

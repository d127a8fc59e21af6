//! Inputs with strides, and of every type.
//!
//! Only the functions that end in `_ex` reach this, so a program without them links none of its decoders.

use crate::memory::{Memory, Name};
use crate::status::*;
use crate::tensor::*;
use losskit::{ErrorKind, Labels, Logits, Weights};

/// Where the elements of a tensor lie in its buffer.
pub(crate) struct Placement<'a> {
    name: Name,
    pub(crate) sizes: &'a [usize],
    strides: [usize; 6],
    /// The number of elements from the first to the last, gaps included.
    pub(crate) extent: usize,
}

impl<'a> Placement<'a> {
    /// `name` is that of the strides.
    #[inline(never)]
    fn read(memory: &Memory, name: Name, sizes: &'a [usize], given: *const usize) -> Result<Self> {
        let mut strides = [0; 6];
        if given.is_null() {
            let mut elements = 1_usize;
            for (stride, &size) in strides.iter_mut().zip(sizes).rev() {
                (*stride, elements) = (elements, elements.saturating_mul(size));
            }
        } else {
            memory.peek(name, given, strides.get_mut(..sizes.len()).unwrap_or_default())?;
        }
        let reach = |extent: usize, (&size, stride): (&usize, usize)| {
            extent.checked_add(stride.checked_mul(size - 1)?)
        };
        let extent = if sizes.contains(&0) { Some(0) } else { sizes.iter().zip(strides).try_fold(1, reach) };
        let extent = extent.ok_or(Fault::text(LOSSKIT_ERROR_OVERFLOW, name, "reach beyond size_t"))?;
        Ok(Self { name, sizes, strides, extent })
    }

    /// The whole buffer of `tensor`, as a vector.
    pub(crate) fn buffer(&self, tensor: &Tensor) -> Tensor {
        Tensor { rank: 1, shape: [self.extent, 0, 0, 0, 0, 0], ..*tensor }
    }

    /// Calls an operand's `strided`, whose refusal would not say which strides it means.
    pub(crate) fn apply<T>(
        &self,
        strided: impl FnOnce(&[usize], &[usize]) -> losskit::Result<T>,
    ) -> Result<T> {
        let problem = "must be those of a row-major tensor, with gaps along at most two axes";
        strided(self.sizes, self.strides.get(..self.sizes.len()).unwrap_or_default()).map_err(|error| {
            match error.kind() {
                ErrorKind::Unsupported => Fault::text(LOSSKIT_ERROR_UNSUPPORTED, self.name, problem),
                _ => error.into(),
            }
        })
    }

    /// The stride of an axis of size 1 places nothing.
    pub(crate) fn coincides_with(&self, other: &Self) -> bool {
        let strides = self.strides.iter().zip(&other.strides);
        self.sizes.iter().zip(strides).all(|(&size, (own, other))| size == 1 || own == other)
    }
}

impl Tensor {
    pub(crate) fn placement(
        &self,
        memory: &Memory,
        names: [Name; 2],
        strides: *const usize,
    ) -> Result<Placement<'_>> {
        let [name, strides_name] = names;
        self.count(name)?;
        Placement::read(memory, strides_name, self.sizes(name)?, strides)
    }

    #[inline(never)]
    pub(crate) fn strided_logits<'a>(
        &self,
        memory: &'a Memory,
        strides: *const usize,
    ) -> Result<Logits<'a, f32>> {
        let name = &"logits";
        let placement = self.placement(memory, [name, &"logits_strides"], strides)?;
        let buffer = placement.buffer(self);
        let logits = match self.dtype {
            LOSSKIT_DTYPE_F32..=LOSSKIT_DTYPE_U8 => buffer.logits(memory)?,
            LOSSKIT_DTYPE_I16 => Logits::int16(buffer.view(memory, name)?, self.scale, self.zero_point()?)?,
            other => {
                let needs = "LOSSKIT_DTYPE_F32, F16, BF16, I8, U8 or I16";
                return Err(Fault::option("logits.dtype", other, needs));
            }
        };
        placement.apply(|shape, strides| logits.strided(shape, strides))
    }

    #[inline(never)]
    pub(crate) fn strided_labels<'a>(
        &self,
        memory: &'a Memory,
        strides: *const usize,
    ) -> Result<Labels<'a, f32>> {
        let name = &"labels";
        if self.is_absent() {
            return refuse_any(&[("labels_strides", !strides.is_null())], "need labels")
                .map(|()| Labels::NONE);
        }
        let placement = self.placement(memory, [name, &"labels_strides"], strides)?;
        let buffer = placement.buffer(self);
        let labels = match self.dtype {
            LOSSKIT_DTYPE_F32 | LOSSKIT_DTYPE_U8..=LOSSKIT_DTYPE_I64 => buffer.labels(memory)?,
            LOSSKIT_DTYPE_F16 => Labels::f16(buffer.view(memory, name)?),
            LOSSKIT_DTYPE_BF16 => Labels::bf16(buffer.view(memory, name)?),
            LOSSKIT_DTYPE_I8 => Labels::classes(buffer.view::<i8>(memory, name)?),
            LOSSKIT_DTYPE_I16 => Labels::classes(buffer.view::<i16>(memory, name)?),
            LOSSKIT_DTYPE_U16 => Labels::classes(buffer.view::<u16>(memory, name)?),
            LOSSKIT_DTYPE_U64 => Labels::classes(buffer.view::<u64>(memory, name)?),
            // C's memory may hold any byte, which a Rust `bool` must not.
            LOSSKIT_DTYPE_BOOL => Labels::classes(buffer.view::<u8>(memory, name)?),
            other => return Err(Fault::option("labels.dtype", other, "one of the types, 1 to 12")),
        };
        placement.apply(|shape, strides| labels.strided(shape, strides))
    }

    /// Whether an integer is zero does not depend on its sign, so one decoder serves each width.
    pub(crate) fn mask<'a>(&self, memory: &'a Memory) -> Result<Weights<'a, f32>> {
        let name = &"mask";
        match self.dtype {
            LOSSKIT_DTYPE_BOOL | LOSSKIT_DTYPE_I8 | LOSSKIT_DTYPE_U8 => {
                self.view::<u8>(memory, name).map(Weights::mask)
            }
            LOSSKIT_DTYPE_I16 | LOSSKIT_DTYPE_U16 => self.view::<u16>(memory, name).map(Weights::mask),
            LOSSKIT_DTYPE_I32 | LOSSKIT_DTYPE_U32 => self.view::<u32>(memory, name).map(Weights::mask),
            LOSSKIT_DTYPE_I64 | LOSSKIT_DTYPE_U64 => self.view::<u64>(memory, name).map(Weights::mask),
            other => Err(Fault::option("mask.dtype", other, "LOSSKIT_DTYPE_BOOL or a type of integer")),
        }
    }
}

//! Typed and shaped inputs.

use crate::memory::{Memory, Name, Plain, Reader};
use crate::status::*;
use core::ffi::c_void;
use core::ops::Range;
use half::{bf16, f16};
use losskit::{Labels, Logits, View};

/// The type of a tensor that is left out.
pub const LOSSKIT_DTYPE_NONE: u32 = 0;
/// `float`: logits, dense labels or weights.
pub const LOSSKIT_DTYPE_F32: u32 = 1;
/// IEEE half precision, as 16 bits each: logits. With `_ex`, also dense labels or a gradient.
pub const LOSSKIT_DTYPE_F16: u32 = 2;
/// bfloat16, used like `LOSSKIT_DTYPE_F16`.
pub const LOSSKIT_DTYPE_BF16: u32 = 3;
/// `int8_t`: quantized logits. With `_ex`, also integer labels.
pub const LOSSKIT_DTYPE_I8: u32 = 4;
/// `uint8_t`: quantized logits, or integer labels.
pub const LOSSKIT_DTYPE_U8: u32 = 5;
/// `int32_t`: integer labels.
pub const LOSSKIT_DTYPE_I32: u32 = 6;
/// `uint32_t`: integer labels.
pub const LOSSKIT_DTYPE_U32: u32 = 7;
/// `int64_t`: integer labels.
pub const LOSSKIT_DTYPE_I64: u32 = 8;
/// `int16_t`: quantized logits, or integer labels. In a tensor, only with `_ex`.
pub const LOSSKIT_DTYPE_I16: u32 = 9;
/// `uint16_t`, only with `_ex`: integer labels.
pub const LOSSKIT_DTYPE_U16: u32 = 10;
/// `uint64_t`, only with `_ex`: integer labels.
pub const LOSSKIT_DTYPE_U64: u32 = 11;
/// `bool`, one byte each, only with `_ex`: a mask, or labels of 0 and 1.
pub const LOSSKIT_DTYPE_BOOL: u32 = 12;

/// A row-major input, contiguous unless a call gives strides for it. Other structs contain it, so
/// it never grows.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Tensor {
    /// The elements.
    pub data: *const c_void,
    /// `LOSSKIT_DTYPE_F32` or another of the element types.
    pub dtype: u32,
    /// The number of axes, at most 6. A scalar has 0.
    pub rank: u32,
    /// The size of each of the first `rank` axes.
    pub shape: [usize; 6],
    /// For quantized logits, which stand for `scale * (value - zero_point)`. Positive and finite.
    pub scale: f32,
    /// For quantized logits. Within the range of their type.
    pub zero_point: i32,
}

/// Logits whose memory has been claimed.
#[derive(Clone, Copy)]
pub(crate) enum Elements<'a> {
    F32(&'a [f32]),
    F16(&'a [f16]),
    Bf16(&'a [bf16]),
    I8(&'a [i8], f32, i8),
    U8(&'a [u8], f32, u8),
}

impl<'a> Elements<'a> {
    /// Those in `range`, as a vector.
    #[inline(never)]
    pub(crate) fn row(&self, range: Range<usize>) -> losskit::Result<Logits<'a, f32>> {
        fn part<T>(all: &[T], range: Range<usize>) -> &[T] {
            all.get(range).unwrap_or_default()
        }
        Ok(match *self {
            Self::F32(all) => Logits::from(part(all, range)),
            Self::F16(all) => Logits::f16(part(all, range)),
            Self::Bf16(all) => Logits::bf16(part(all, range)),
            Self::I8(all, scale, zero) => Logits::int8(part(all, range), scale, zero)?,
            Self::U8(all, scale, zero) => Logits::uint8(part(all, range), scale, zero)?,
        })
    }
}

impl Tensor {
    pub(crate) fn sizes(&self, name: Name) -> Result<&[usize]> {
        let (status, found) = (LOSSKIT_ERROR_SHAPE, self.rank.into());
        let too_many = Fault::Integer { status, operand: name, found, needs: "a rank of at most 6" };
        self.shape.get(..self.rank as usize).ok_or(too_many)
    }

    #[inline(never)]
    pub(crate) fn count(&self, name: Name) -> Result<usize> {
        product(name, self.sizes(name)?)
    }

    /// Data without a type is a mistake, not an absent tensor.
    pub(crate) fn is_absent(&self) -> bool {
        self.dtype == LOSSKIT_DTYPE_NONE && self.data.is_null()
    }

    pub(crate) fn zero_point<T: TryFrom<i32>>(&self) -> Result<T> {
        let outside = |_| Fault::option("zero_point", self.zero_point, ZERO_POINTS);
        self.zero_point.try_into().map_err(outside)
    }

    #[inline(never)]
    pub(crate) fn view<'a, T: Plain>(&self, memory: &'a Memory, name: Name) -> Result<View<'a, T>> {
        memory.read(|reader| reader.view(self, name))
    }

    #[inline(never)]
    pub(crate) fn elements<'a>(&self, memory: &'a Memory) -> Result<Elements<'a>> {
        let (name, data, len) = (&"logits", self.data, self.count(&"logits")?);
        Ok(match self.dtype {
            LOSSKIT_DTYPE_F32 => Elements::F32(memory.input(name, data.cast(), len)?),
            LOSSKIT_DTYPE_F16 => Elements::F16(memory.input(name, data.cast(), len)?),
            LOSSKIT_DTYPE_BF16 => Elements::Bf16(memory.input(name, data.cast(), len)?),
            LOSSKIT_DTYPE_I8 => {
                let zero_point = self.zero_point()?;
                Elements::I8(memory.input(name, data.cast(), len)?, self.scale, zero_point)
            }
            LOSSKIT_DTYPE_U8 => {
                let zero_point = self.zero_point()?;
                Elements::U8(memory.input(name, data.cast(), len)?, self.scale, zero_point)
            }
            _ => return Err(self.not_logits()),
        })
    }

    fn not_logits(&self) -> Fault {
        Fault::option("logits.dtype", self.dtype, LOGITS_TYPES)
    }

    #[inline(never)]
    pub(crate) fn logits<'a>(&self, memory: &'a Memory) -> Result<Logits<'a, f32>> {
        memory.read(|reader| reader.logits(self))
    }

    pub(crate) fn labels<'a>(&self, memory: &'a Memory) -> Result<Labels<'a, f32>> {
        memory.read(|reader| reader.labels(self))
    }

    pub(crate) fn floats<'a>(&self, memory: &'a Memory, name: Name) -> Result<View<'a, f32>> {
        memory.read(|reader| reader.floats(self, name))
    }
}

const ZERO_POINTS: &str = "a value of the logits' type";
const LOGITS_TYPES: &str = "LOSSKIT_DTYPE_F32, F16, BF16, I8 or U8";

/// What stands in for the logits after a refusal.
pub(crate) fn no_logits<'a>() -> Logits<'a, f32> {
    Logits::from(&[])
}

impl<'a> Reader<'a> {
    #[inline(never)]
    fn count(&mut self, tensor: &Tensor, name: Name) -> usize {
        self.accept(tensor.count(name)).unwrap_or(0)
    }

    #[inline(always)]
    fn view<T: Plain>(&mut self, tensor: &Tensor, name: Name) -> View<'a, T> {
        let len = self.count(tensor, name);
        let data = self.input(name, tensor.data.cast(), len);
        self.shaped(data, tensor)
    }

    /// Its code is the same for all types of one alignment, so the compiler keeps it once for them.
    #[inline(never)]
    fn shaped<T>(&mut self, data: &'a [T], tensor: &Tensor) -> View<'a, T> {
        // `count` has checked the rank.
        let view = View::new(data, tensor.shape.get(..tensor.rank as usize).unwrap_or_default());
        self.accept(view).unwrap_or(View::vector(data))
    }

    #[inline(never)]
    pub(crate) fn logits(&mut self, tensor: &Tensor) -> Logits<'a, f32> {
        let (name, scale) = (&"logits", tensor.scale);
        let quantized = match tensor.dtype {
            LOSSKIT_DTYPE_F32 => return Logits::from(self.view::<f32>(tensor, name)),
            LOSSKIT_DTYPE_F16 => return Logits::f16(self.view(tensor, name)),
            LOSSKIT_DTYPE_BF16 => return Logits::bf16(self.view(tensor, name)),
            LOSSKIT_DTYPE_I8 => {
                Logits::int8(self.view(tensor, name), scale, self.zero_point(tensor, i8::MIN.into()) as i8)
            }
            LOSSKIT_DTYPE_U8 => {
                Logits::uint8(self.view(tensor, name), scale, self.zero_point(tensor, 0) as u8)
            }
            other => {
                self.refuse_value(&"logits.dtype", other.into(), LOGITS_TYPES);
                return no_logits();
            }
        };
        self.accept(quantized).unwrap_or_else(no_logits)
    }

    /// A further input, which is read as logits are.
    #[inline(never)]
    pub(crate) fn further_logits(&mut self, name: Name, tensor: *const Tensor) -> Logits<'a, f32> {
        self.input(name, tensor, 1).first().map_or_else(no_logits, |tensor| self.logits(tensor))
    }

    /// For logits of one byte, whose values start at `least`.
    #[inline(never)]
    fn zero_point(&mut self, tensor: &Tensor, least: i32) -> i32 {
        if !(least..least + 256).contains(&tensor.zero_point) {
            self.refuse_value(&"zero_point", tensor.zero_point.into(), ZERO_POINTS);
        }
        tensor.zero_point
    }

    #[inline(never)]
    pub(crate) fn labels(&mut self, tensor: &Tensor) -> Labels<'a, f32> {
        let name = &"labels";
        match tensor.dtype {
            LOSSKIT_DTYPE_F32 => Labels::dense(self.view::<f32>(tensor, name)),
            LOSSKIT_DTYPE_U8 => Labels::classes(self.view::<u8>(tensor, name)),
            LOSSKIT_DTYPE_I32 => Labels::classes(self.view::<i32>(tensor, name)),
            LOSSKIT_DTYPE_U32 => Labels::classes(self.view::<u32>(tensor, name)),
            LOSSKIT_DTYPE_I64 => Labels::classes(self.view::<i64>(tensor, name)),
            other => {
                if !tensor.is_absent() {
                    self.refuse_value(
                        &"labels.dtype",
                        other.into(),
                        "LOSSKIT_DTYPE_F32, U8, I32, U32 or I64",
                    );
                }
                Labels::NONE
            }
        }
    }

    #[inline(never)]
    pub(crate) fn floats(&mut self, tensor: &Tensor, name: Name) -> View<'a, f32> {
        if tensor.dtype != LOSSKIT_DTYPE_F32 {
            self.refuse_option(name, "must have LOSSKIT_DTYPE_F32");
        }
        self.view(tensor, name)
    }
}

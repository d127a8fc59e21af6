//! candle's tensors as losskit's operands.

use candle_core::{CpuStorage, DType, Error, Layout, Result, Storage, Tensor, WithDType, bail};
use losskit::{Labels, Logits, Real, View, Weights};

/// The tensor in row-major order, which copies only one that is not.
pub(crate) fn contiguous(name: &str, tensor: &Tensor) -> Result<Tensor> {
    if !tensor.device().is_cpu() {
        let device = tensor.device().location();
        bail!("{name}: is on {device:?}, expected the CPU; move it with `to_device(&Device::Cpu)`");
    }
    tensor.contiguous()
}

/// The elements of a [`contiguous`] tensor.
pub(crate) struct Elements<'a> {
    storage: &'a CpuStorage,
    layout: &'a Layout,
}

impl<'a> Elements<'a> {
    pub(crate) fn new(storage: &'a Storage, layout: &'a Layout) -> Result<Self> {
        let Storage::Cpu(storage) = storage else { bail!("expected a tensor on the CPU") };
        Ok(Self { storage, layout })
    }

    pub(crate) fn logits<T: Real + WithDType>(&self) -> Result<Logits<'a, T>> {
        Ok(match self.storage {
            CpuStorage::BF16(_) => Logits::bf16(self.view()?),
            CpuStorage::F16(_) => Logits::f16(self.view()?),
            _ => self.view::<T>()?.into(),
        })
    }

    pub(crate) fn labels<T: Real + WithDType>(&self) -> Result<Labels<'a, T>> {
        Ok(match self.storage {
            CpuStorage::U8(_) => Labels::classes(self.view::<u8>()?),
            CpuStorage::U32(_) => Labels::classes(self.view::<u32>()?),
            CpuStorage::I32(_) => Labels::classes(self.view::<i32>()?),
            CpuStorage::I64(_) => Labels::classes(self.view::<i64>()?),
            _ => Labels::dense(self.view::<T>()?),
        })
    }

    pub(crate) fn weights<T: Real + WithDType>(&self) -> Result<Weights<'a, T>> {
        Ok(Weights::per_example(self.view::<T>()?))
    }

    fn view<E: WithDType>(&self) -> Result<View<'a, E>> {
        let (start, count) = (self.layout.start_offset(), self.layout.shape().elem_count());
        // An empty tensor may start past the end of its storage.
        let elements = self.storage.as_slice()?.get(start..start + count).unwrap_or_default();
        View::new(elements, self.layout.dims()).map_err(Error::wrap)
    }
}

pub(crate) fn check_logits(dtype: DType, real: DType) -> Result<()> {
    let advice = match (dtype, real) {
        (DType::F32 | DType::BF16 | DType::F16, DType::F32) | (DType::F64, DType::F64) => return Ok(()),
        (DType::F64, _) => "f32, bf16 or f16; call `loss_f64`",
        (DType::F32 | DType::BF16 | DType::F16, _) => "f64; call `loss`",
        _ => "f32, bf16, f16 or f64; convert them with `to_dtype`",
    };
    bail!("logits: dtype is {}, expected {advice}", dtype.as_str())
}

/// The labels in a dtype that [`Elements::labels`] reads.
pub(crate) fn convert_labels(labels: Tensor, real: DType) -> Result<Tensor> {
    match labels.dtype() {
        DType::U8 | DType::U32 | DType::I32 | DType::I64 => Ok(labels),
        DType::I16 => labels.to_dtype(DType::I64),
        _ if labels.track_op() => {
            bail!("labels: depend on a variable, but get no gradient; pass `labels.detach()`")
        }
        _ => labels.to_dtype(real),
    }
}

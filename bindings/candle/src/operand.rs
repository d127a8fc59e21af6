//! candle's tensors as losskit's operands.

use candle_core::{CpuStorage, DType, Error, Layout, Result, Storage, Tensor, WithDType, bail};
use losskit::{Labels, Logits, Real, Weights};

/// The elements of a tensor, where they lie.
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
        let flat = match self.storage {
            CpuStorage::BF16(_) => Logits::bf16(self.buffer()?),
            CpuStorage::F16(_) => Logits::f16(self.buffer()?),
            _ => self.buffer::<T>()?.into(),
        };
        flat.strided(self.layout.dims(), self.layout.stride()).map_err(Error::wrap)
    }

    pub(crate) fn labels<T: Real + WithDType>(&self) -> Result<Labels<'a, T>> {
        let flat = match self.storage {
            CpuStorage::U8(_) => Labels::classes(self.buffer::<u8>()?),
            CpuStorage::U32(_) => Labels::classes(self.buffer::<u32>()?),
            CpuStorage::I16(_) => Labels::classes(self.buffer::<i16>()?),
            CpuStorage::I32(_) => Labels::classes(self.buffer::<i32>()?),
            CpuStorage::I64(_) => Labels::classes(self.buffer::<i64>()?),
            CpuStorage::BF16(_) => Labels::bf16(self.buffer()?),
            CpuStorage::F16(_) => Labels::f16(self.buffer()?),
            _ => Labels::dense(self.buffer::<T>()?),
        };
        flat.strided(self.layout.dims(), self.layout.stride()).map_err(Error::wrap)
    }

    /// Those of dtype `u8` must be a [mask](Self::is_mask).
    pub(crate) fn weights<T: Real + WithDType>(&self) -> Result<Weights<'a, T>> {
        let flat = match self.storage {
            CpuStorage::U8(_) => Weights::mask(self.buffer::<u8>()?),
            _ => Weights::per_example(self.buffer::<T>()?),
        };
        flat.strided(self.layout.dims(), self.layout.stride()).map_err(Error::wrap)
    }

    /// Whether they are `u8` and none is above 1, not even in a gap.
    fn is_mask(&self) -> bool {
        self.buffer::<u8>().is_ok_and(|values| values.iter().all(|&value| value <= 1))
    }

    /// The storage from the first element to the last.
    fn buffer<E: WithDType>(&self) -> Result<&'a [E]> {
        let (values, layout) = (self.storage.as_slice()?, self.layout);
        // An empty tensor may start past the end of its storage.
        if layout.shape().elem_count() == 0 {
            return Ok(&[]);
        }
        let reach: usize =
            layout.dims().iter().zip(layout.stride()).map(|(size, stride)| (size - 1) * stride).sum();
        Ok(&values[layout.start_offset()..][..=reach])
    }
}

fn holds(tensor: &Tensor, test: impl FnOnce(&Elements<'_>) -> bool) -> bool {
    let (storage, layout) = tensor.storage_and_layout();
    Elements::new(&storage, layout).is_ok_and(|elements| test(&elements))
}

/// The tensor itself if it can be `read` where it lies, and else a packed copy.
fn lying_or_packed(tensor: &Tensor, read: impl FnOnce(&Elements<'_>) -> bool) -> Result<Tensor> {
    if holds(tensor, read) { Ok(tensor.clone()) } else { tensor.contiguous() }
}

fn check_device(name: &str, tensor: &Tensor) -> Result<()> {
    if !tensor.device().is_cpu() {
        let device = tensor.device().location();
        bail!("{name}: is on {device:?}, expected the CPU; move it with `to_device(&Device::Cpu)`");
    }
    Ok(())
}

/// The logits in a form that [`Elements::logits`] reads.
pub(crate) fn readable_logits<T: Real + WithDType>(logits: &Tensor) -> Result<Tensor> {
    check_device("logits", logits)?;
    let advice = match (logits.dtype(), T::DTYPE) {
        (DType::F32 | DType::BF16 | DType::F16, DType::F32) | (DType::F64, DType::F64) => {
            return lying_or_packed(logits, |elements| elements.logits::<T>().is_ok());
        }
        (DType::F64, _) => "f32, bf16 or f16; call `loss_f64`",
        (DType::F32 | DType::BF16 | DType::F16, _) => "f64; call `loss`",
        _ => "f32, bf16, f16 or f64; convert them with `to_dtype`",
    };
    bail!("logits: dtype is {}, expected {advice}", logits.dtype().as_str())
}

/// The labels in a form that [`Elements::labels`] reads.
pub(crate) fn readable_labels<T: Real + WithDType>(labels: &Tensor) -> Result<Tensor> {
    check_device("labels", labels)?;
    if !labels.dtype().is_int() && labels.track_op() {
        bail!("labels: depend on a variable, but get no gradient; pass `labels.detach()`");
    }
    if holds(labels, |elements| elements.labels::<T>().is_ok()) {
        Ok(labels.clone())
    } else {
        plain_labels::<T>(labels)
    }
}

/// The labels packed, and of type `T` if they are dense.
pub(crate) fn plain_labels<T: WithDType>(labels: &Tensor) -> Result<Tensor> {
    if labels.dtype().is_int() { labels.contiguous() } else { labels.to_dtype(T::DTYPE)?.contiguous() }
}

/// The weights in a form that [`Elements::weights`] reads.
pub(crate) fn readable_weights<T: Real + WithDType>(weights: &Tensor) -> Result<Tensor> {
    check_device("weights", weights)?;
    let is_mask =
        weights.dtype() == DType::U8 && !weights.track_op() && holds(weights, |elements| elements.is_mask());
    let weights = if is_mask { weights } else { &weights.to_dtype(T::DTYPE)? };
    lying_or_packed(weights, |elements| elements.weights::<T>().is_ok())
}

//! A gradient, held in the dtype of its tensor until `backward` asks for it.

use candle_core::{DType, Device, Result, Shape, Tensor, WithDType};
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::vec::HalfBitsVecExt;
use half::{bf16, f16};
use losskit::{Grad, Real};

pub(crate) struct Gradient {
    /// The gradient times `scale`.
    scaled: Tensor,
    /// A power of two.
    scale: f64,
}

impl Gradient {
    pub(crate) fn new(values: Vec<impl WithDType>, shape: &Shape, scale: f64) -> Result<Self> {
        Ok(Self { scaled: Tensor::from_vec(values, shape, &Device::Cpu)?, scale })
    }

    /// Has `compute` write the gradient of `input`, and returns its result too.
    pub(crate) fn of<T: Real + WithDType>(
        input: &Tensor,
        mut compute: impl FnMut(Grad<'_, T>) -> Result<T>,
    ) -> Result<(T, Self)> {
        let shape = input.shape();
        if input.dtype() == T::DTYPE {
            let mut values = vec![T::default(); shape.elem_count()];
            return Ok((compute(Grad::overwrite(&mut values))?, Self::new(values, shape, 1.0)?));
        }
        let mut bits = vec![0_u16; shape.elem_count()];
        let value = compute(Grad::bf16(bits.reinterpret_cast_mut()))?;
        if input.dtype() == DType::BF16 {
            return Ok((value, Self::new(bits.reinterpret_into::<bf16>(), shape, 1.0)?));
        }
        // In f16 a gradient would vanish before `backward` brings the loss scale. The bf16 one, which
        // has the range of f32, shows what scale fills the range of f16.
        let scale = scale_for_f16(&bits);
        compute(Grad::f16(bits.reinterpret_cast_mut()).scale(T::from_f64(scale)))?;
        Ok((value, Self::new(bits.reinterpret_into::<f16>(), shape, scale)?))
    }

    /// The chain rule.
    pub(crate) fn times(&self, upstream: f64) -> Result<Tensor> {
        let factor = upstream / self.scale;
        match self.scaled.dtype() {
            _ if factor == 1.0 => Ok(self.scaled.clone()),
            DType::BF16 => multiply::<bf16>(&self.scaled, factor as f32),
            DType::F16 => multiply::<f16>(&self.scaled, factor as f32),
            _ => self.scaled.affine(factor, 0.0),
        }
    }
}

/// The power of two that takes the largest finite one of these `bf16` into [2¹⁴, 2¹⁵).
fn scale_for_f16(bits: &[u16]) -> f64 {
    let exponents = bits.iter().map(|bits| bits >> 7 & 0xff);
    let largest = exponents.map(|exponent| if exponent == 0xff { 0 } else { exponent }).max().unwrap_or(0);
    // The limit keeps the scale and its inverse well within f32.
    2_f64.powi((14 + 127 - i32::from(largest)).min(100))
}

/// candle's `affine` would first round the factor to half precision.
fn multiply<H: WithDType>(tensor: &Tensor, factor: f32) -> Result<Tensor>
where
    [H]: HalfFloatSliceExt,
{
    let (mut values, mut buffer) = (tensor.flatten_all()?.to_vec1::<H>()?, [0.0; 1024]);
    for chunk in values.chunks_mut(buffer.len()) {
        let wide = &mut buffer[..chunk.len()];
        chunk.convert_to_f32_slice(wide);
        wide.iter_mut().for_each(|value| *value *= factor);
        chunk.convert_from_f32_slice(wide);
    }
    Tensor::from_vec(values, tensor.shape(), &Device::Cpu)
}

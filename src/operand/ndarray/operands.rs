//! Operands from arrays of any layout.

use super::{NdarrayExt, pieces};
use crate::error::Result;
use crate::operand::grad::Target;
use crate::operand::source::Computed;
use crate::operand::{ClassId, Given, Grad, Ids, Labels, Logits, Real, Shape, Source, Weights};
use core::ops::Range;
use core::panic::RefUnwindSafe;
use ndarray::{ArrayBase, ArrayViewMut, Data, Dimension};

/// A float that is read as a `T`.
pub(crate) trait Number<T>: Sized {
    fn source(values: &[Self]) -> Source<'_, T>;
}

impl<T: Real> Number<T> for T {
    fn source(values: &[T]) -> Source<'_, T> {
        Source::native(values)
    }
}

#[cfg(feature = "half")]
impl<T: Real> Number<T> for half::f16 {
    fn source(values: &[Self]) -> Source<'_, T> {
        Source::half(values)
    }
}

#[cfg(feature = "half")]
impl<T: Real> Number<T> for half::bf16 {
    fn source(values: &[Self]) -> Source<'_, T> {
        Source::half(values)
    }
}

impl<T: Real, S: Data<Elem: Number<T>>, D: Dimension> Computed<T> for ArrayBase<S, D>
where
    Self: Sync + RefUnwindSafe,
{
    fn fill(&self, start: usize, out: &mut [T]) {
        pieces::read(self.view(), start, out, |values, out| Number::source(values).copy_to(0, out));
    }

    fn contiguous(&self, range: Range<usize>) -> Option<&[T]> {
        pieces::lend(self.view(), range).and_then(|values| Number::source(values).contiguous(0..values.len()))
    }
}

impl<S: Data<Elem: ClassId>, D: Dimension> Computed<i64> for ArrayBase<S, D>
where
    Self: Sync + RefUnwindSafe,
{
    fn fill(&self, start: usize, out: &mut [i64]) {
        pieces::read(self.view(), start, out, |ids, out| Ids::of(ids).copy_to(0, out));
    }
}

/// A mask. It needs a type apart from that of numbers, and an array of one is a wrapper that a
/// reference can be cast to safely.
impl<T: Real, S: Data<Elem: ClassId>, D: Dimension> Computed<T> for [ArrayBase<S, D>; 1]
where
    Self: Sync + RefUnwindSafe,
{
    fn fill(&self, start: usize, out: &mut [T]) {
        pieces::read(self[0].view(), start, out, |mask, out| Weights::mask(mask).source.copy_to(0, out));
    }
}

#[expect(private_bounds, reason = "a private trait names the floats and hides how they are read")]
impl<'a, T: Real> Logits<'a, T> {
    /// An array or view of ndarray 0.17 with any strides, without a copy. Its elements are `T` or,
    /// with the `half` feature, `f16` or `bf16`.
    ///
    /// ```
    /// use losskit::{Grad, Labels, Logits, Loss, Weights, loss::SoftmaxCrossEntropy};
    /// use ndarray::{Array, array, s};
    /// let (logits, mut grad) = (array![[1.0_f32, 1.0, 7.0], [0.0, 0.0, 7.0]], Array::from_elem((2, 3), 9.0));
    /// SoftmaxCrossEntropy::new().forward_backward(
    ///     Logits::ndarray(&logits.slice(s![.., ..2]))?,
    ///     Labels::ndarray_classes(&array![[5, 0], [5, 1]].column(1))?,
    ///     Weights::ndarray_mask(&array![true, false])?,
    ///     Grad::ndarray(grad.slice_mut(s![.., ..2]))?,
    /// )?;
    /// assert_eq!(grad, array![[-0.5, 0.5, 9.0], [0.0, 0.0, 9.0]]);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If it has more than six axes.
    pub fn ndarray<S: Data<Elem: Number<T>>, D: Dimension>(values: &'a ArrayBase<S, D>) -> Result<Self>
    where
        ArrayBase<S, D>: Sync + RefUnwindSafe,
    {
        let source = values.as_slice().map_or(Source::computed(values), Number::source);
        Ok(Self { source, shape: Shape::new(values.shape())? })
    }
}

#[expect(private_bounds, reason = "a private trait names the floats and hides how they are read")]
impl<'a, T: Real> Labels<'a, T> {
    /// [Dense](Self::dense) labels, from the arrays that [`Logits::ndarray`] takes.
    ///
    /// # Errors
    /// If it has more than six axes.
    pub fn ndarray<S: Data<Elem: Number<T>>, D: Dimension>(values: &'a ArrayBase<S, D>) -> Result<Self>
    where
        ArrayBase<S, D>: Sync + RefUnwindSafe,
    {
        Logits::ndarray(values).map(|Logits { source, shape }| Self { given: Given::Dense(source), shape })
    }

    /// [Integer](Self::classes) labels, from an array with any strides. [`Logits::ndarray`] has an example.
    ///
    /// # Errors
    /// If it has more than six axes.
    pub fn ndarray_classes<S: Data<Elem: ClassId>, D: Dimension>(ids: &'a ArrayBase<S, D>) -> Result<Self>
    where
        ArrayBase<S, D>: Sync + RefUnwindSafe,
    {
        if ids.is_standard_layout() {
            return ids.as_input().map(Self::classes);
        }
        Ok(Self { given: Given::computed_ids(Source::computed(ids)), shape: Shape::new(ids.shape())? })
    }
}

#[expect(private_bounds, reason = "a private trait names the floats and hides how they are read")]
impl<'a, T: Real> Weights<'a, T> {
    /// Weights [along the leading axes](Self::per_example), from the arrays that [`Logits::ndarray`] takes.
    ///
    /// # Errors
    /// If it has more than six axes.
    pub fn ndarray<S: Data<Elem: Number<T>>, D: Dimension>(weights: &'a ArrayBase<S, D>) -> Result<Self>
    where
        ArrayBase<S, D>: Sync + RefUnwindSafe,
    {
        Logits::ndarray(weights).map(|Logits { source, shape }| Self { source, shape, leading: true })
    }

    /// A [mask](Self::mask), from an array with any strides. [`Logits::ndarray`] has an example.
    ///
    /// # Errors
    /// If it has more than six axes.
    pub fn ndarray_mask<S: Data<Elem: ClassId>, D: Dimension>(mask: &'a ArrayBase<S, D>) -> Result<Self>
    where
        ArrayBase<S, D>: Sync + RefUnwindSafe,
    {
        if mask.is_standard_layout() {
            return mask.as_input().map(Self::mask);
        }
        let source = Source::computed(core::array::from_ref(mask));
        Ok(Self { source, shape: Shape::new(mask.shape())?, leading: true })
    }
}

impl<'a, T: Real> Grad<'a, T> {
    /// Replaces the elements of a view of ndarray 0.17, and leaves its gaps alone. One with gaps
    /// counts as [strided](Self::strided). A call checks its length, not its shape.
    /// [`Logits::ndarray`] has an example.
    ///
    /// # Errors
    /// If more than three axes remain once evenly spaced neighbours are merged, as they do with gaps
    /// along three.
    pub fn ndarray<D: Dimension>(out: ArrayViewMut<'a, T, D>) -> Result<Self> {
        if out.is_standard_layout() {
            return out.into_slice().map(Self::overwrite).ok_or(super::SCATTERED_OUTPUT);
        }
        pieces::merged(out).map(|out| Self::new(out.len(), Target::Array(out)))
    }
}

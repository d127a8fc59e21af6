//! Where a gradient goes.

#[cfg(feature = "ndarray")]
use super::ndarray::pieces;
use super::source::Storage;
use super::{Addressing, Real, Shape, Sink, Source};
#[cfg(feature = "half")]
use super::{
    half::{Encoder, Half},
    source::{Decoder, Stored},
};
use crate::error::{Error, ErrorKind, InRange, Result};
use crate::math::{BLOCK, UNLIMITED, copy};
#[cfg(feature = "half")]
use ::half::slice::HalfFloatSliceExt;
use core::ops::Range;

/// A buffer for a gradient, whether to overwrite it or add to it, and the upstream factor.
///
/// Every [`Loss`](crate::Loss), and the softmax family in [`tensor`](crate::tensor), also takes one
/// that is [strided](Self::strided) or of half precision. Other functions refuse those.
///
/// ```
/// use losskit::{Grad, kernel};
/// let mut grad = [1.0, 1.0];
/// kernel::log_sum_exp_backward(&[3.0, 3.0], Grad::accumulate(&mut grad).scale(4.0))?;
/// assert_eq!(grad, [3.0, 3.0]);
/// kernel::log_sum_exp_backward(&[3.0, 3.0], Grad::overwrite(&mut grad))?;
/// assert_eq!(grad, [0.5, 0.5]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Debug)]
pub struct Grad<'a, T> {
    pub(super) target: Target<'a, T>,
    pub(super) addressing: Addressing,
    /// The number of elements, without any gaps.
    pub(crate) len: usize,
    pub(crate) scale: T,
    pub(crate) accumulate: bool,
}

#[derive(Debug)]
pub(super) enum Target<'a, T> {
    Native(&'a mut [T]),
    /// The constructor installs the codec, so that a program links only those that it uses.
    #[cfg(feature = "half")]
    Half(&'a mut [u16], Encoder<T>, Decoder<T>),
    /// A view with gaps. The position of an element is its index in the view.
    #[cfg(feature = "ndarray")]
    Array(pieces::Scattered<'a, T>),
}

impl<'a, T: Real> Grad<'a, T> {
    /// Replaces the contents of `out`.
    #[inline]
    pub const fn overwrite(out: &'a mut [T]) -> Self {
        Self::new(out.len(), Target::Native(out))
    }

    /// Adds to the contents of `out`.
    #[inline]
    pub const fn accumulate(out: &'a mut [T]) -> Self {
        Self::overwrite(out).accumulating()
    }

    /// Replaces the contents of `out` by the gradient, rounded to IEEE half precision.
    ///
    /// That holds nothing below 6e-8, so a mean over many losses needs a [`scale`](Self::scale).
    #[cfg(feature = "half")]
    pub fn f16(out: &'a mut [::half::f16]) -> Self {
        Self::half(out)
    }

    /// Replaces the contents of `out` by the gradient, rounded to brain floats.
    ///
    /// ```
    /// use half::bf16;
    /// use losskit::{Grad, Labels, Logits, Loss, View, Weights, loss::SoftmaxCrossEntropy};
    /// let (logits, mut grad) = (Logits::<f32>::bf16(View::matrix(&[[bf16::ONE; 2]])), [bf16::ZERO; 2]);
    /// SoftmaxCrossEntropy::new().forward_backward(logits, Labels::classes(&[0]), Weights::ONE, Grad::bf16(&mut grad))?;
    /// assert_eq!(grad.map(bf16::to_f32), [-0.5, 0.5]);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    #[cfg(feature = "half")]
    pub fn bf16(out: &'a mut [::half::bf16]) -> Self {
        Self::half(out)
    }

    /// Adds to the buffer, whichever constructor took it.
    #[inline]
    #[must_use]
    pub const fn accumulating(mut self) -> Self {
        self.accumulate = true;
        self
    }

    /// Multiplies the gradient by `factor`: the chain rule, or a loss scale.
    #[inline]
    #[must_use]
    pub fn scale(self, factor: T) -> Self {
        Self { scale: self.scale * factor, ..self }
    }

    /// Writes only the elements of a tensor with this shape and these strides, and leaves the rest
    /// of the buffer alone. See [`Logits::strided`](crate::Logits::strided), which has an example.
    ///
    /// # Errors
    /// As `Logits::strided`.
    pub fn strided(self, shape: &[usize], strides: &[usize]) -> Result<Self> {
        let shape = Shape::new(shape)?;
        Ok(Self {
            addressing: self.addressing.strided(self.len, &shape, strides)?,
            len: shape.count(),
            ..self
        })
    }

    #[inline(always)]
    pub(super) const fn new(len: usize, target: Target<'a, T>) -> Self {
        Self { target, addressing: Addressing::packed(), len, scale: T::ONE, accumulate: false }
    }

    #[cfg(feature = "half")]
    fn half<H: Half>(out: &'a mut [H]) -> Self
    where
        [H]: HalfFloatSliceExt,
    {
        Self::new(out.len(), Target::Half(out.reinterpret_cast_mut(), H::encoder(), H::decoder()))
    }

    #[inline(always)]
    pub(crate) fn check_length(&self, expected: usize) -> Result<()> {
        Error::check_length("grad", self.len, expected)
    }

    /// Refuses another length, and all but a packed buffer of `T`.
    #[inline(always)]
    pub(crate) fn check_plain(&self, name: &'static str, expected: usize) -> Result<()> {
        Error::check_length(name, self.len, expected)?;
        if self.is_plain() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Unsupported, name, "cannot be strided or of half precision here"))
    }

    /// Its plain form, for the functions that write to nothing else.
    #[inline(always)]
    pub(crate) fn into_sink(self, name: &'static str, expected: usize) -> Result<Sink<'a, T>> {
        self.check_plain(name, expected)?;
        let (start, scale, accumulate) = (self.addressing.locate(0).0, self.scale, self.accumulate);
        let out = match self.target {
            Target::Native(out) => out.part_mut(start..start + expected),
            #[cfg(any(feature = "half", feature = "ndarray"))]
            _ => crate::error::impossible(Default::default()),
        };
        Ok(Sink { out, scale, accumulate })
    }

    /// `None` unless it is [plain](Self::check_plain).
    #[inline(always)]
    pub(crate) fn sink(&mut self) -> Option<Sink<'_, T>> {
        let (scale, accumulate) = (self.scale, self.accumulate);
        self.contiguous(0..self.len).map(|out| Sink { out, scale, accumulate })
    }

    /// The same buffer for a shorter time.
    #[inline]
    pub(crate) fn reborrow(&mut self) -> Grad<'_, T> {
        let target = match &mut self.target {
            Target::Native(out) => Target::Native(out),
            #[cfg(feature = "half")]
            Target::Half(out, encode, decode) => Target::Half(out, *encode, *decode),
            #[cfg(feature = "ndarray")]
            Target::Array(out) => Target::Array(out.view_mut()),
        };
        Grad { target, ..*self }
    }

    /// As [`Addressing::narrowed`].
    #[inline(always)]
    pub(crate) fn narrow(&mut self, shape: &Shape, axis: usize, range: Range<usize>) -> Result<()> {
        self.len = shape.with_size(axis, range.len()).count();
        self.addressing = self.addressing.narrowed(shape, axis, range)?;
        Ok(())
    }

    /// The buffer of the elements before `index`, and that of the others, for two threads. Both go
    /// on using the indices of the whole.
    #[cfg(feature = "rayon")]
    pub(crate) fn split_at(&mut self, index: usize) -> Option<[Grad<'_, T>; 2]> {
        let position = self.addressing.locate(index).0;
        let [first, second] = match &mut self.target {
            Target::Native(out) => <[_; 2]>::from(out.split_at_mut_checked(position)?).map(Target::Native),
            #[cfg(feature = "half")]
            Target::Half(out, encode, decode) => <[_; 2]>::from(out.split_at_mut_checked(position)?)
                .map(|out| Target::Half(out, *encode, *decode)),
            #[cfg(feature = "ndarray")]
            Target::Array(out) => pieces::split_at(out, position)?.map(Target::Array),
        };
        let addressing = self.addressing.after(position);
        Some([Grad { target: first, ..*self }, Grad { target: second, addressing, ..*self }])
    }

    /// What the buffer holds: the logits, in a call in place.
    #[inline]
    pub(crate) fn contents(&self) -> Source<'_, T> {
        let storage = match &self.target {
            Target::Native(out) => Storage::Native(out),
            #[cfg(feature = "half")]
            Target::Half(out, _, decode) => Storage::Encoded(Stored::new(out), *decode),
            #[cfg(feature = "ndarray")]
            Target::Array(out) => Storage::Computed(out),
        };
        Source { storage, addressing: self.addressing }
    }

    /// The whole buffer, gaps included, if it holds `T`.
    #[inline(always)]
    pub(crate) fn native(&mut self) -> Option<&mut [T]> {
        match &mut self.target {
            Target::Native(out) => Some(out),
            #[cfg(any(feature = "half", feature = "ndarray"))]
            _ => None,
        }
    }

    /// Where these elements are in [`native`](Self::native), if a loop can write there itself.
    #[inline(always)]
    pub(crate) fn positions(&self, range: Range<usize>) -> Option<Range<usize>> {
        match &self.target {
            Target::Native(out) => self.addressing.contiguous(range).filter(|found| found.end <= out.len()),
            #[cfg(any(feature = "half", feature = "ndarray"))]
            _ => None,
        }
    }

    /// These elements, if a loop can write to them itself.
    #[inline(always)]
    pub(crate) fn contiguous(&mut self, range: Range<usize>) -> Option<&mut [T]> {
        let positions = self.positions(range)?;
        self.native()?.get_mut(positions)
    }

    /// As [`Source::grid`].
    #[cfg(simd)]
    #[inline(always)]
    pub(crate) fn grid(
        &mut self,
        start: usize,
        width: usize,
        rows: usize,
    ) -> Option<(&mut [T], super::addressing::Grid)> {
        let grid = self.addressing.grid(start, width, rows)?;
        Some((self.native()?.get_mut(grid.position..)?, grid))
    }

    /// As [`Source::span_limit`].
    #[inline(always)]
    pub(crate) fn span_limit(&self) -> usize {
        if self.is_plain() { UNLIMITED } else { BLOCK }
    }

    /// Whether it is a packed buffer of `T`.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self.target, Target::Native(_)) && self.addressing.is_packed()
    }

    /// One element of its [`contents`](Self::contents).
    #[inline(never)]
    pub(crate) fn get(&self, index: usize) -> T {
        let position = self.addressing.locate(index).0;
        match &self.target {
            Target::Native(out) => out.element(position),
            #[cfg(feature = "half")]
            Target::Half(out, _, decode) => {
                let mut one = [T::ZERO];
                decode(&Stored::new(out), position, &mut one);
                one[0]
            }
            #[cfg(feature = "ndarray")]
            Target::Array(_) => self.contents().get(index),
        }
    }

    /// Records one value that is already scaled.
    #[inline(never)]
    pub(crate) fn set(&mut self, index: usize, value: T) {
        let (position, accumulate) = (self.addressing.locate(index).0, self.accumulate);
        match &mut self.target {
            Target::Native(out) => {
                out.set(position, if accumulate { value + out.element(position) } else { value })
            }
            #[cfg(feature = "half")]
            Target::Half(out, encode, _) => {
                encode(&[value], accumulate, out.part_mut(position..position + 1))
            }
            #[cfg(feature = "ndarray")]
            Target::Array(out) => pieces::write(out, position, &[value], accumulate),
        }
    }

    /// Records values that are already scaled as the elements `start, start + step, ..`.
    #[inline(never)]
    pub(crate) fn scatter(&mut self, start: usize, step: usize, values: &[T]) {
        let (origin, accumulate) = (self.addressing.locate(start).0, self.accumulate);
        if let (true, Some(out)) = (cfg!(hosted) && step > 1 && self.addressing.is_packed(), self.native()) {
            for (position, &value) in (0..).map(|count| origin + count * step).zip(values) {
                out.set(position, if accumulate { value + out.element(position) } else { value });
            }
            return;
        }
        for (position, part) in self.addressing.runs(start, step, values.len()) {
            let (positions, values) = (position..position + part.len(), values.part(part));
            match &mut self.target {
                Target::Native(out) if self.accumulate || values.len() == 1 || cfg!(not(hosted)) => {
                    for (slot, &value) in out.part_mut(positions).iter_mut().zip(values) {
                        *slot = if self.accumulate { value + *slot } else { value };
                    }
                }
                Target::Native(out) => copy(values, out.part_mut(positions)),
                #[cfg(feature = "half")]
                Target::Half(out, encode, _) => encode(values, self.accumulate, out.part_mut(positions)),
                #[cfg(feature = "ndarray")]
                Target::Array(out) => pieces::write(out, position, values, self.accumulate),
            }
        }
    }

    /// Records a gradient of zero for the `len` elements `start, start + step, ..`.
    #[inline(never)]
    pub(crate) fn zero(&mut self, start: usize, step: usize, len: usize) {
        if self.accumulate {
            return;
        }
        if const { !cfg!(hosted) } {
            return (0..len).for_each(|count| self.set(start + count * step, T::ZERO));
        }
        if let (true, Some(out)) = (step == 1, self.contiguous(start..start + len)) {
            return out.fill(T::ZERO);
        }
        let zeros: &[T; BLOCK] = &const { [T::ZERO; BLOCK] };
        let mut done = 0;
        while done < len {
            self.scatter(start + done * step, step, zeros.part(0..BLOCK.min(len - done)));
            done += BLOCK;
        }
    }
}

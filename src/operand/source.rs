//! Reads an operand by the index of its elements, however they are stored.

use super::{Addressing, Real, Shape};
use crate::error::{Assured, Error, ErrorKind, InRange, Result, impossible};
use crate::math::{BLOCK, Scratch, UNLIMITED, Values, copy};
use crate::simd::vectorized;
use bytemuck::{NoUninit, Pod};
use core::fmt;
use core::ops::Range;
use core::panic::RefUnwindSafe;

/// Elements that are worked out on demand, such as the ids of names.
pub(crate) trait Computed<E>: Sync + RefUnwindSafe {
    /// Fills `out` with the elements from `start` on.
    fn fill(&self, start: usize, out: &mut [E]);

    /// The elements in `range`, if they happen to lie in memory as they are.
    fn contiguous(&self, _range: Range<usize>) -> Option<&[E]> {
        None
    }
}

impl<E, F: Fn(usize, &mut [E]) + Sync + RefUnwindSafe> Computed<E> for F {
    fn fill(&self, start: usize, out: &mut [E]) {
        self(start, out);
    }
}

/// Zeros, or ones.
struct Bits<const SET: bool>;

impl<T: Real, const SET: bool> Computed<T> for Bits<SET> {
    fn fill(&self, _: usize, out: &mut [T]) {
        out.fill(T::ONE.only_if(SET));
    }
}

/// Numbers of another type, as their bytes.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub(super) bytes: &'a [u8],
    /// The bytes of one number.
    #[cfg(simd)]
    pub(super) size: u8,
    /// Only quantized numbers have these.
    pub(super) scale: f32,
    pub(super) zero_point: i16,
}

impl<'a> Stored<'a> {
    #[inline(always)]
    pub(super) fn new<N: NoUninit>(numbers: &'a [N]) -> Self {
        Self {
            bytes: bytemuck::try_cast_slice(numbers).ok().assured(),
            #[cfg(simd)]
            size: size_of::<N>() as u8,
            scale: 1.0,
            zero_point: 0,
        }
    }

    /// Fills `out` with `convert` of each number from `position` on. They have the layout of `N`.
    /// The compiler vectorizes this if `convert` does not branch.
    #[inline(always)]
    pub(super) fn map<N: Pod, E>(&self, position: usize, out: &mut [E], convert: impl Fn(N) -> E) {
        let numbers: &[N] = bytemuck::try_cast_slice(self.bytes).ok().assured();
        let numbers = numbers.part(position..position + out.len());
        vectorized(
            out.len(),
            #[inline(always)]
            || out.iter_mut().zip(numbers).for_each(|(slot, &number)| *slot = convert(number)),
        );
    }
}

/// Fills a slice with the numbers from a position on. The constructor of an operand installs it, so
/// a program compiles and links only the decoders of the types that it uses.
pub(crate) type Decoder<E> = fn(&Stored<'_>, usize, &mut [E]);

#[derive(Clone, Copy)]
pub(super) enum Storage<'a, E> {
    Native(&'a [E]),
    Constant(E),
    Encoded(Stored<'a>, Decoder<E>),
    Computed(&'a dyn Computed<E>),
    /// The logits of a call in place. Whoever holds the gradient's buffer reads them from there.
    InGrad,
}

/// The elements of an operand: real numbers, or class ids as `i64`.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a, E> {
    pub(super) storage: Storage<'a, E>,
    pub(super) addressing: Addressing,
}

impl<'a, E: Copy + Default> Source<'a, E> {
    pub(crate) const IN_GRAD: Self = Self::packed(Storage::InGrad);

    #[inline(always)]
    pub(super) const fn packed(storage: Storage<'a, E>) -> Self {
        Self { storage, addressing: Addressing::packed() }
    }

    #[inline(always)]
    pub(crate) const fn native(values: &'a [E]) -> Self {
        Self::packed(Storage::Native(values))
    }

    #[inline(always)]
    pub(crate) const fn constant(value: E) -> Self {
        Self::packed(Storage::Constant(value))
    }

    #[inline(always)]
    pub(crate) const fn computed(values: &'a dyn Computed<E>) -> Self {
        Self::packed(Storage::Computed(values))
    }

    /// Takes its `len` elements as the buffer of a tensor with gaps.
    #[inline(always)]
    pub(super) fn strided(self, len: usize, shape: &Shape, strides: &[usize]) -> Result<Self> {
        // Over a view with gaps, some rows would lie in memory and others not.
        if matches!(self.storage, Storage::Computed(_)) {
            return Err(Error::new(ErrorKind::Unsupported, "strides", "need a contiguous buffer"));
        }
        let addressing = self.addressing.strided(len, shape, strides)?;
        let storage = match self.storage {
            // `as_slice` must not give what lies behind the tensor.
            Storage::Native(values) if addressing.is_whole() => {
                Storage::Native(values.part(0..shape.count()))
            }
            storage => storage,
        };
        Ok(Self { storage, addressing })
    }

    /// As [`Addressing::narrowed`].
    #[inline(always)]
    pub(crate) fn narrowed(&self, shape: &Shape, axis: usize, range: Range<usize>) -> Result<Self> {
        Ok(Self { addressing: self.addressing.narrowed(shape, axis, range)?, ..*self })
    }

    #[inline(always)]
    pub(crate) fn is_in_grad(&self) -> bool {
        matches!(self.storage, Storage::InGrad)
    }

    #[inline(always)]
    pub(crate) fn as_constant(&self) -> Option<E> {
        if let Storage::Constant(value) = self.storage { Some(value) } else { None }
    }

    /// All elements of an operand that was given as a packed slice.
    #[inline(always)]
    pub(crate) fn as_slice(&self) -> Option<&'a [E]> {
        match self.storage {
            Storage::Native(values) if self.addressing.is_whole() => Some(values),
            _ => None,
        }
    }

    /// The elements in `range`, if they lie in memory as they are wanted. The range may go beyond the
    /// tensor, as far as its buffer does.
    #[cfg_attr(hosted, inline(always))]
    #[cfg_attr(not(hosted), inline(never))]
    pub(crate) fn contiguous(&self, range: Range<usize>) -> Option<&'a [E]> {
        match self.storage {
            Storage::Native(values) => values.get(self.addressing.contiguous(range)?),
            Storage::Computed(values) if cfg!(feature = "ndarray") => {
                values.contiguous(self.addressing.contiguous(range)?)
            }
            _ => None,
        }
    }

    /// As [`Addressing::grid`], with the buffer from the first row on, if they lie there as they are wanted.
    #[cfg(simd)]
    #[inline(always)]
    pub(crate) fn grid(
        &self,
        start: usize,
        width: usize,
        rows: usize,
    ) -> Option<(&'a [E], super::addressing::Grid)> {
        let Storage::Native(values) = self.storage else { return None };
        let grid = self.addressing.grid(start, width, rows)?;
        Some((values.get(grid.position..)?, grid))
    }

    /// For prefetching: where a packed operand starts, and the bytes of each element.
    #[cfg(simd)]
    #[inline(always)]
    pub(crate) fn memory(&self) -> Option<(*const u8, usize)> {
        match self.storage {
            Storage::Native(values) => Some((values.as_ptr().cast(), size_of::<E>())),
            Storage::Encoded(Stored { bytes, size, .. }, _) => Some((bytes.as_ptr(), size.into())),
            _ => None,
        }
    }

    /// The longest range that `read` takes with a buffer of one block.
    #[inline(always)]
    pub(crate) fn span_limit(&self) -> usize {
        match self.storage {
            Storage::Native(_) | Storage::Constant(_) if self.addressing.is_packed() => UNLIMITED,
            _ => BLOCK,
        }
    }

    /// The elements in `range`, through `buffer` if need be.
    #[inline(always)]
    pub(crate) fn slice<'b>(&self, range: Range<usize>, buffer: &'b mut impl Scratch<E>) -> &'b [E]
    where
        'a: 'b,
    {
        self.slice_every(range.start, 1, range.len(), buffer)
    }

    /// As [`slice`](Self::slice), for the `len` elements `start, start + step, ..`.
    #[cfg_attr(hosted, inline(always))]
    #[cfg_attr(not(hosted), inline(never))]
    pub(crate) fn slice_every<'b>(
        &self,
        start: usize,
        step: usize,
        len: usize,
        buffer: &'b mut impl Scratch<E>,
    ) -> &'b [E]
    where
        'a: 'b,
    {
        if let Some(values) = self.contiguous(start..start + len).filter(|_| step == 1) {
            return values;
        }
        let out = buffer.take(len);
        self.gather(start, step, out);
        out
    }

    #[cfg_attr(hosted, inline)]
    #[cfg_attr(not(hosted), inline(never))]
    pub(crate) fn get(&self, index: usize) -> E {
        let (position, mut one) = (self.addressing.locate(index).0, [E::default()]);
        match &self.storage {
            Storage::Native(values) => return values.element(position),
            Storage::Constant(value) => return *value,
            Storage::Encoded(stored, decode) => decode(stored, position, &mut one),
            Storage::Computed(values) => values.fill(position, &mut one),
            Storage::InGrad => impossible(()),
        }
        one[0]
    }

    /// Fills `out` with the elements from `start` on.
    #[inline(always)]
    pub(crate) fn copy_to(&self, start: usize, out: &mut [E]) {
        match &self.storage {
            // Firmware that only widens packed numbers then links no more than their decoder.
            Storage::Encoded(stored, decode) if !cfg!(hosted) && self.addressing.is_whole() => {
                decode(stored, start, out)
            }
            _ => self.gather(start, 1, out),
        }
    }

    /// Fills `out` with the elements `start, start + step, ..`.
    #[inline(never)]
    pub(crate) fn gather(&self, start: usize, step: usize, out: &mut [E]) {
        if let (true, Some(values)) = (cfg!(hosted) && step > 1, self.as_slice()) {
            return (0..).zip(out).for_each(|(count, slot)| *slot = values.element(start + count * step));
        }
        for (position, part) in self.addressing.runs(start, step, out.len()) {
            let out = out.part_mut(part);
            match (&self.storage, out) {
                // A call of `memcpy` for each would cost more than the rest of the loop.
                (Storage::Native(values), [only]) if cfg!(hosted) => *only = values.element(position),
                (Storage::Native(values), out) => copy(values.part(position..position + out.len()), out),
                (Storage::Constant(value), out) => out.fill(*value),
                (Storage::Encoded(stored, decode), out) => decode(stored, position, out),
                (Storage::Computed(values), out) => values.fill(position, out),
                (Storage::InGrad, _) => impossible(()),
            }
        }
    }
}

impl<'a, T: Real> Source<'a, T> {
    /// All zeros, or all ones. Unlike a generic [constant](Self::constant), it takes no stack.
    #[inline(always)]
    pub(crate) const fn bits<const SET: bool>() -> &'a Self {
        const { &Source { storage: Storage::Computed(&Bits::<SET>), addressing: Addressing::packed() } }
    }

    /// As [`slice`](Self::slice), without spelling out a constant.
    #[inline(always)]
    pub(crate) fn read<'b>(&self, range: Range<usize>, buffer: &'b mut impl Scratch<T>) -> Values<'b, T>
    where
        'a: 'b,
    {
        match self.as_constant() {
            Some(value) => Values::all(value),
            None => Values::each(self.slice(range, buffer)),
        }
    }
}

impl<E: fmt::Debug> fmt::Debug for Source<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.storage {
            Storage::Native(values) => values.fmt(f),
            Storage::Constant(value) => value.fmt(f),
            Storage::Encoded(stored, _) => f.debug_tuple("Encoded").field(&stored.bytes).finish(),
            Storage::Computed(_) | Storage::InGrad => f.write_str("Computed"),
        }
    }
}

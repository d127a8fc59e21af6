//! Reads stored values as `T`, a block at a time where they need widening.

use super::{ComputedValues, Ids, Real};
use crate::math::Operand;
use crate::simd::dispatch;
use core::ops::Range;

/// Elements in a stack buffer: enough to hide the cost of a call, and little on a microcontroller.
pub(crate) const BLOCK: usize = if cfg!(hosted) { 256 } else { 4 };

/// A stack buffer that costs nothing until it is used.
pub(crate) struct Buffer<T, const N: usize = BLOCK>(Option<[T; N]>);

impl<T: Real, const N: usize> Buffer<T, N> {
    #[inline(always)]
    pub(crate) const fn new() -> Self {
        Self(None)
    }

    /// The first `len` elements, at most `N`, holding whatever they last held.
    #[inline(always)]
    #[expect(clippy::unnecessary_lazy_evaluations, reason = "zeroing the array must wait until it is needed")]
    pub(crate) fn take(&mut self, len: usize) -> &mut [T] {
        &mut self.0.get_or_insert_with(
            #[inline(always)]
            || [T::ZERO; N],
        )[..len.min(N)]
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a, T> {
    Real(&'a [T]),
    Constant(T),
    Integers(Ids<'a>),
    /// With the index of the first.
    Computed(&'a ComputedValues<'a, T>, usize),
    I8 {
        values: &'a [i8],
        scale: f32,
        zero_point: i8,
    },
    U8 {
        values: &'a [u8],
        scale: f32,
        zero_point: u8,
    },
    #[cfg(feature = "half")]
    F16(&'a [half::f16]),
    #[cfg(feature = "half")]
    Bf16(&'a [half::bf16]),
}

impl<'a, T: Real> Source<'a, T> {
    /// The values, if they need no widening.
    #[inline(always)]
    pub(crate) fn native(&self) -> Option<Operand<'a, T>> {
        match *self {
            Self::Real(values) => Some(Operand::each(values)),
            Self::Constant(value) => Some(Operand::all(value)),
            _ => None,
        }
    }

    /// The longest range that `read` takes.
    #[inline(always)]
    pub(crate) fn span_limit(&self) -> usize {
        if self.native().is_some() { usize::MAX } else { BLOCK }
    }

    #[inline(always)]
    pub(crate) fn read<'b, const N: usize>(
        &self,
        range: Range<usize>,
        buffer: &'b mut Buffer<T, N>,
    ) -> Operand<'b, T>
    where
        'a: 'b,
    {
        match self.native() {
            Some(values) => values.slice(range),
            None => {
                let out = buffer.take(range.len());
                self.copy_to(range.start, out);
                Operand::each(out)
            }
        }
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> T {
        self.read(index..index.wrapping_add(1), &mut Buffer::<T, 1>::new()).get(0)
    }

    /// The values in `range`, still as they are stored.
    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        let mut part = *self;
        match &mut part {
            Self::Real(values) => *values = values.get(range).unwrap_or_default(),
            Self::Constant(_) => {}
            Self::Integers(ids) => *ids = ids.slice(range),
            Self::Computed(_, first) => *first = first.wrapping_add(range.start),
            Self::I8 { values, .. } => *values = values.get(range).unwrap_or_default(),
            Self::U8 { values, .. } => *values = values.get(range).unwrap_or_default(),
            #[cfg(feature = "half")]
            Self::F16(values) => *values = values.get(range).unwrap_or_default(),
            #[cfg(feature = "half")]
            Self::Bf16(values) => *values = values.get(range).unwrap_or_default(),
        }
        part
    }

    /// Fills `out` with the values from `start` on.
    #[inline(never)]
    pub(crate) fn copy_to(&self, start: usize, out: &mut [T]) {
        dispatch!(T, out.len(), widen(self, start, out));
    }
}

/// Plain loops, which the compiler vectorizes for the backend that they are inlined into.
#[inline(always)]
fn widen<T: Real, V>(_: V, source: &Source<'_, T>, start: usize, out: &mut [T]) {
    let range = start..start.wrapping_add(out.len());
    match *source {
        Source::Real(values) => Operand::each(values).slice(range).copy_to(out),
        Source::Constant(value) => out.fill(value),
        Source::Integers(ids) => ids.slice(range).widen(out),
        Source::Computed(values, first) => values.fill(first.wrapping_add(start), out),
        Source::I8 { values, scale, zero_point } => dequantize(values.get(range), scale, zero_point, out),
        Source::U8 { values, scale, zero_point } => dequantize(values.get(range), scale, zero_point, out),
        #[cfg(feature = "half")]
        Source::F16(values) => {
            for (slot, value) in out.iter_mut().zip(values.get(range).unwrap_or_default()) {
                *slot = T::from(f16_to_f32(value.to_bits()));
            }
        }
        #[cfg(feature = "half")]
        Source::Bf16(values) => {
            for (slot, value) in out.iter_mut().zip(values.get(range).unwrap_or_default()) {
                *slot = T::from(f32::from_bits(u32::from(value.to_bits()) << 16));
            }
        }
    }
}

#[inline(always)]
fn dequantize<T: Real, Q: Copy + Into<i32>>(values: Option<&[Q]>, scale: f32, zero_point: Q, out: &mut [T]) {
    for (slot, &value) in out.iter_mut().zip(values.unwrap_or_default()) {
        *slot = T::from_small_integer(value.into() - zero_point.into()) * T::from(scale);
    }
}

/// Branch-free, unlike `half`'s conversion of one value, so that a loop over it vectorizes.
#[cfg(feature = "half")]
#[inline(always)]
fn f16_to_f32(bits: u16) -> f32 {
    let (sign, size) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
    let rebias = if size >= 0x7c00 { 255 - 31 } else { 127 - 15 };
    let subnormal = (size as i32 as f32 / 16_777_216.0).to_bits();
    f32::from_bits(sign | if size < 0x0400 { subnormal } else { (size << 13) + (rebias << 23) })
}

//! Class ids and masks, in the integer type that the caller has them in.

use super::source::{Computed, Decoder, Storage, Stored};
use super::{Real, Source, precompiled};
use crate::error::InRange;
use crate::math::{BLOCK, Buffer};
use bytemuck::{NoUninit, Pod};
use num_traits::PrimInt;

/// A type for class ids and masks: any integer, or `bool` for 0 and 1. Sealed.
///
/// ```
/// use losskit::Labels;
/// let _: [Labels<f32>; 3] = [Labels::classes(&[2_u16, 0]), Labels::classes(&[2_i64, -100]), Labels::classes(&[true])];
/// ```
#[expect(private_bounds, reason = "a private supertrait seals the trait and hides its methods")]
pub trait ClassId: Id + Copy {}

pub(crate) trait Id: NoUninit + Sync + core::panic::RefUnwindSafe {
    /// Saturates, which keeps a huge id out of range.
    fn widen(self) -> i64;
    /// Whether it is negative, and its bits: equal for equal integers of any two types.
    fn exact(self) -> (bool, u128);
    fn decode_ids(stored: &Stored<'_>, position: usize, out: &mut [i64]);
    /// Gives each integer's value.
    fn real_decoder<T: Real>() -> Decoder<T>;
    /// Gives 1 for each integer but 0.
    fn mask_decoder<T: Real>() -> Decoder<T>;
}

/// Class ids of any type, read as `i64`.
pub(crate) type Ids<'a> = Source<'a, i64>;

macro_rules! ids {
    ($($type:ty as $number:ty),*) => {$(
        impl ClassId for $type {}

        impl Id for $type {
            #[inline(always)]
            fn widen(self) -> i64 {
                saturate(<$number>::from(self))
            }

            #[inline(always)]
            fn exact(self) -> (bool, u128) {
                (self.widen() < 0, self as u128)
            }

            #[cfg_attr(not(hosted), inline)]
            fn decode_ids(stored: &Stored<'_>, position: usize, out: &mut [i64]) {
                stored.map(position, out, saturate::<$number>);
            }

            #[inline(always)]
            fn real_decoder<T: Real>() -> Decoder<T> {
                precompiled!(fn decode(stored: &Stored<'_>, position: usize, out: &mut [T]) = reals::<$number, T>);
                decode
            }

            #[inline(always)]
            fn mask_decoder<T: Real>() -> Decoder<T> {
                precompiled!(fn decode(stored: &Stored<'_>, position: usize, out: &mut [T]) = mask::<$number, T>);
                decode
            }
        }
    )*};
}

ids!(i8 as i8, i16 as i16, i32 as i32, i64 as i64, i128 as i128, isize as isize);
ids!(u8 as u8, u16 as u16, u32 as u32, u64 as u64, u128 as u128, usize as usize, bool as u8);

#[inline(always)]
fn saturate<N: PrimInt>(number: N) -> i64 {
    number.to_i64().unwrap_or(if number < N::zero() { i64::MIN } else { i64::MAX })
}

#[inline(always)]
fn reals<N: PrimInt + Pod, T: Real>(stored: &Stored<'_>, position: usize, out: &mut [T]) {
    stored.map(position, out, |number: N| T::from_integer(saturate(number)));
}

#[inline(always)]
fn mask<N: PrimInt + Pod, T: Real>(stored: &Stored<'_>, position: usize, out: &mut [T]) {
    stored.map(position, out, |number: N| T::ONE.zero_if(number.is_zero()));
}

impl<'a> Ids<'a> {
    #[inline(always)]
    pub(crate) fn of<I: ClassId>(ids: &'a [I]) -> Self {
        Self::packed(Storage::Encoded(Stored::new(ids), I::decode_ids))
    }

    /// `None` unless they were given as a packed slice.
    #[inline(always)]
    pub(crate) fn as_packed(&self) -> Option<PackedIds<'a>> {
        match self.storage {
            Storage::Encoded(stored, decoder) if self.addressing.is_whole() => {
                Some(PackedIds(stored, decoder))
            }
            _ => None,
        }
    }

    /// The id at `index`, if it is in `0..classes`.
    #[inline]
    pub(crate) fn class(&self, index: usize, classes: usize) -> Option<usize> {
        class_of(self.get(index), classes)
    }

    /// The same integers as real numbers, given the decoder for their type.
    #[inline]
    pub(crate) fn as_reals<T: Real>(&'a self, decoder: Decoder<T>) -> Source<'a, T> {
        match self.storage {
            Storage::Encoded(stored, _) => {
                Source { storage: Storage::Encoded(stored, decoder), addressing: self.addressing }
            }
            _ => Source::computed(self),
        }
    }
}

/// Ids that were given as a packed slice, and so take less code to read.
#[derive(Clone, Copy)]
pub(crate) struct PackedIds<'a>(Stored<'a>, Decoder<i64>);

impl PackedIds<'_> {
    /// Fills `out` with the ids from `start` on.
    #[inline(always)]
    pub(crate) fn decode<'b>(&self, start: usize, out: &'b mut [i64]) -> &'b [i64] {
        self.1(&self.0, start, out);
        out
    }
}

impl<T: Real> Computed<T> for Ids<'_> {
    fn fill(&self, start: usize, out: &mut [T]) {
        if const { !cfg!(hosted) } {
            return out
                .iter_mut()
                .zip(start..)
                .for_each(|(slot, index)| *slot = T::from_integer(self.get(index)));
        }
        let mut buffer = Buffer::<i64>::new();
        for done in (0..out.len()).step_by(BLOCK) {
            let end = out.len().min(done + BLOCK);
            let ids = self.slice(start + done..start + end, &mut buffer);
            out.part_mut(done..end).iter_mut().zip(ids).for_each(|(slot, &id)| *slot = T::from_integer(id));
        }
    }
}

/// The id as a class, if it is in `0..classes`.
#[inline(always)]
pub(crate) fn class_of(id: i64, classes: usize) -> Option<usize> {
    usize::try_from(id).ok().filter(|&class| class < classes)
}

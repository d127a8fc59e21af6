//! What can be saved, and the bytes of one part of a copy.

use super::refusal::Refusal;
use super::stream::Stream;

/// Something that [`save`](super::save) takes: an array, slice or `Vec` of `f32`, `f64` or integers of 8
/// to 64 bits, any [metric](crate::metric) but `ExactAuc`, or a head's
/// [`Evaluation`](crate::head::Evaluation). It is sealed.
///
/// ```
/// use losskit::{metric::Mean, saved::{self, Save}};
/// let weights = [0_i16; 100];
/// let parts: [&dyn Save; 3] = [&weights, &&weights[..10], &Mean::<f32>::new()];
/// assert_eq!(saved::len(&parts), 320);
/// ```
#[expect(private_bounds, reason = "a private supertrait seals the trait and hides its methods")]
pub trait Save: Source {}

/// Something that [`load`](super::load) fills: whatever is [`Save`] and can be written. It is sealed.
///
/// ```
/// use losskit::saved::{self, Load};
/// let (mut slots, mut all) = ([[0xff; 64]; 2], [0_i8; 4]);
/// saved::save(&mut slots, 0, &[&[1_i8, 2]])?;
/// let first_two: &mut dyn Load = &mut &mut all[..2];
/// saved::load(&mut slots, 0, &mut [first_two])?;
/// assert_eq!(all, [1, 2, 0, 0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[expect(private_bounds, reason = "a private supertrait seals the trait and hides its methods")]
pub trait Load: Save + Target {}

pub(super) trait Source {
    fn part(&self) -> Part<'_>;
}

pub(super) trait Target {
    fn part_mut(&mut self) -> PartMut<'_>;
}

/// Metric state is behind a table, so that a program which saves none links none of its code.
#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Numbers(Element, &'a [u8]),
    Metric(&'a dyn Tallies),
}

pub(super) enum PartMut<'a> {
    Numbers(Element, &'a mut [u8]),
    Metric(&'a mut dyn TalliesMut),
}

pub(super) trait Tallies {
    /// With the description.
    fn saved_len(&self) -> usize;
    fn write(&self, stream: &mut Stream<'_>);
    fn compare(&self, stream: &mut Stream<'_>) -> Option<Refusal>;
}

pub(super) trait TalliesMut {
    fn read(&mut self, stream: &mut Stream<'_>);
}

/// The two words that start a part: its type and its number of elements.
pub(super) const DESCRIPTION: usize = 8;

/// Reads those two words.
#[inline(never)]
pub(super) fn compare_description(stream: &mut Stream<'_>, code: u32, count: usize) -> Option<Refusal> {
    if stream.read_word() != code {
        return Some(Refusal::Type);
    }
    (u32::try_from(count) != Ok(stream.read_word())).then_some(Refusal::Length)
}

impl Part<'_> {
    #[inline(always)]
    pub(super) fn saved_len(self) -> usize {
        match self {
            Self::Numbers(_, bytes) => DESCRIPTION + bytes.len(),
            Self::Metric(metric) => metric.saved_len(),
        }
    }

    #[inline(always)]
    pub(super) fn write(self, stream: &mut Stream<'_>) {
        match self {
            Self::Numbers(element, bytes) => {
                stream.write_words(&[element as u32, element.count(bytes) as u32]);
                for index in 0..bytes.len() {
                    stream.write_byte(bytes.get(element.place(index)).copied().unwrap_or(0));
                }
            }
            Self::Metric(metric) => metric.write(stream),
        }
    }

    /// Reads a part, to find whether this one could take it.
    #[inline(always)]
    pub(super) fn compare(self, stream: &mut Stream<'_>) -> Option<Refusal> {
        match self {
            Self::Numbers(element, bytes) => {
                compare_description(stream, element as u32, element.count(bytes)).or_else(|| {
                    stream.skip_to(stream.position.saturating_add(bytes.len()));
                    None
                })
            }
            Self::Metric(metric) => metric.compare(stream),
        }
    }
}

impl PartMut<'_> {
    /// Reads a part that has been compared.
    #[inline(always)]
    pub(super) fn read(self, stream: &mut Stream<'_>) {
        match self {
            Self::Numbers(element, bytes) => {
                stream.skip_to(stream.position.saturating_add(DESCRIPTION));
                for index in 0..bytes.len() {
                    let byte = stream.read_byte();
                    bytes.get_mut(element.place(index)).into_iter().for_each(|slot| *slot = byte);
                }
            }
            Self::Metric(metric) => metric.read(stream),
        }
    }
}

/// The code of a type: a letter, then its number of bytes.
pub(super) const fn type_code(letter: u8, width: usize) -> u16 {
    u16::from_le_bytes([letter, width as u8])
}

macro_rules! elements {
    ($($name:ident: $type:ty, $letter:literal;)*) => {
        /// The type of a part's numbers.
        #[derive(Clone, Copy, Debug)]
        #[repr(u16)]
        pub enum Element {
            $(
                #[doc = concat!("`", stringify!($type), "`.")]
                $name = type_code($letter, size_of::<$type>()),
            )*
        }

        $(impl Number for $type {
            const ELEMENT: Element = Element::$name;
        })*
    };
}

trait Number: bytemuck::Pod {
    const ELEMENT: Element;
}

elements! {
    F32: f32, b'f';
    F64: f64, b'f';
    I8: i8, b'i';
    I16: i16, b'i';
    I32: i32, b'i';
    I64: i64, b'i';
    U8: u8, b'u';
    U16: u16, b'u';
    U32: u32, b'u';
    U64: u64, b'u';
}

impl Element {
    /// The number of bytes in one.
    pub const fn width(self) -> usize {
        self as usize >> 8
    }

    /// Halving needs neither a division nor a count of zeros, which small cores lack.
    fn count(self, bytes: &[u8]) -> usize {
        let (mut count, mut width) = (bytes.len(), self.width());
        while width > 1 {
            (count, width) = (count / 2, width / 2);
        }
        count
    }

    /// Where the byte that is saved at `index` lies in memory.
    const fn place(self, index: usize) -> usize {
        if cfg!(target_endian = "big") { index ^ (self.width() - 1) } else { index }
    }
}

/// `numbers!(Save, [generics] type)`, or `Load` for both traits.
macro_rules! numbers {
    (Save, [$($generics:tt)*] $type:ty) => {
        impl<N: Number, $($generics)*> Save for $type {}
        impl<N: Number, $($generics)*> Source for $type {
            fn part(&self) -> Part<'_> {
                Part::Numbers(N::ELEMENT, bytemuck::cast_slice::<N, u8>(&self[..]))
            }
        }
    };
    (Load, [$($generics:tt)*] $type:ty) => {
        numbers!(Save, [$($generics)*] $type);
        impl<N: Number, $($generics)*> Load for $type {}
        impl<N: Number, $($generics)*> Target for $type {
            fn part_mut(&mut self) -> PartMut<'_> {
                PartMut::Numbers(N::ELEMENT, bytemuck::cast_slice_mut::<N, u8>(&mut self[..]))
            }
        }
    };
}

numbers!(Save, [] & [N]);
numbers!(Load, [] &mut [N]);
numbers!(Load, [const LEN: usize] [N; LEN]);
#[cfg(feature = "std")]
numbers!(Load, [] std::vec::Vec<N>);

//! Class ids in the integer type that the caller has them in.

use super::{ComputedIds, Real};
use core::ops::Range;
use num_traits::ToPrimitive;

/// An integer type for class ids: `i64`, `i32`, `u32`, `u8` or `usize`. Sealed.
///
/// ```
/// use losskit::Labels;
/// let _: [Labels<f32>; 2] = [Labels::classes(&[2_u8, 0]), Labels::classes(&[2_i64, -100])];
/// ```
#[expect(private_bounds, reason = "a private supertrait seals the trait and hides its methods")]
pub trait ClassId: Id + Copy {}

pub(crate) trait Id: Sized {
    fn erase(ids: &[Self]) -> Ids<'_>;
    /// Saturates, which keeps a huge id out of range.
    fn widen(self) -> i64;
}

macro_rules! ids {
    ($($variant:ident($t:ty)),*) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Ids<'a> {
            $($variant(&'a [$t]),)*
            /// With the index of the first. Has no end.
            Computed(&'a ComputedIds<'a>, usize),
        }

        $(
            impl ClassId for $t {}
            impl Id for $t {
                #[inline]
                fn erase(ids: &[$t]) -> Ids<'_> {
                    Ids::$variant(ids)
                }
                #[inline(always)]
                fn widen(self) -> i64 {
                    self.to_i64().unwrap_or(i64::MAX)
                }
            }
        )*

        impl Ids<'_> {
            /// -1 past the end.
            #[inline]
            pub(crate) fn get(self, index: usize) -> i64 {
                match self {
                    $(Self::$variant(ids) => ids.get(index).map_or(-1, |id| id.widen()),)*
                    Self::Computed(ids, first) => ids.get(first.wrapping_add(index)),
                }
            }

            #[inline]
            pub(crate) fn slice(self, range: Range<usize>) -> Self {
                match self {
                    $(Self::$variant(ids) => Self::$variant(ids.get(range).unwrap_or_default()),)*
                    Self::Computed(ids, first) => Self::Computed(ids, first.wrapping_add(range.start)),
                }
            }

            /// Calls `visit` on each id with the slot of `out` beside it.
            #[inline(always)]
            pub(crate) fn zip<T>(self, out: &mut [T], mut visit: impl FnMut(i64, &mut T)) {
                match self {
                    $(Self::$variant(ids) => for (slot, id) in out.iter_mut().zip(ids) {
                        visit(id.widen(), slot);
                    },)*
                    Self::Computed(ids, first) => for (index, slot) in out.iter_mut().enumerate() {
                        visit(ids.get(first.wrapping_add(index)), slot);
                    },
                }
            }

            /// Whether all are known to be in `0..classes`. Without an early exit, so that it vectorizes.
            #[inline(always)]
            pub(crate) fn all_below(self, classes: usize) -> bool {
                let mut all = true;
                match self {
                    $(Self::$variant(ids) => for id in ids {
                        all &= (id.widen() as u64) < classes as u64;
                    },)*
                    Self::Computed(..) => all = false,
                }
                all
            }
        }
    };
}

ids!(I64(i64), I32(i32), U32(u32), U8(u8), Usize(usize));

impl Ids<'_> {
    /// The id at `index`, if it is in `0..classes`.
    #[inline]
    pub(crate) fn class(self, index: usize, classes: usize) -> Option<usize> {
        usize::try_from(self.get(index)).ok().filter(|&class| class < classes)
    }

    #[inline(always)]
    pub(crate) fn widen<T: Real>(self, out: &mut [T]) {
        self.zip(
            out,
            #[inline(always)]
            |id, slot| *slot = T::from_integer(id),
        );
    }
}

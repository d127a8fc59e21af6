//! The one-lane backend: `f32` and `f64` are their own vectors.

#[cfg(simd)]
use super::Register;
use super::{Lanes, Step, Window};

/// A float type, with its register on each backend.
pub(crate) trait Element:
    Step<Self, Mask = bool> + From<f32> + PartialOrd + Default + 'static
{
    #[cfg(simd)]
    type Portable: Register<Self, Proof = ()>;
    #[cfg(avx)]
    type Avx2: Register<Self, Proof = fearless_simd::Avx2>;
    #[cfg(avx)]
    type Avx512: Register<Self, Proof = fearless_simd::Avx512>;
    /// 0, 1, 2, ...
    #[cfg(simd)]
    const LANE_INDEX: &'static [Self; super::WIDEST];
}

macro_rules! one_lane {
    ($t:ident, $portable:ident, $avx2:ident, $avx512:ident) => {
        impl Element for $t {
            #[cfg(simd)]
            type Portable = super::portable::Portable<super::portable::$portable>;
            #[cfg(avx)]
            type Avx2 = super::x86::Avx<fearless_simd::$avx2<fearless_simd::Avx2>>;
            #[cfg(avx)]
            type Avx512 = super::x86::Avx<fearless_simd::$avx512<fearless_simd::Avx512>>;
            #[cfg(simd)]
            const LANE_INDEX: &'static [$t; super::WIDEST] =
                &[0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];
        }

        impl Lanes<$t> for $t {
            type Mask = bool;

            inline! {
                fn splat(self, value: $t) -> $t { value }
                fn as_scalar(self) -> Option<$t> { Some(self) }
                fn mul_add(self, factor: $t, term: $t) -> $t { self * factor + term }
                fn abs(self) -> $t { $t::abs(self) }
                fn sqrt(self) -> $t { libm::Libm::<$t>::sqrt(self) }
                fn at_least(self, floor: $t) -> $t { if self < floor { floor } else { self } }
                fn at_most(self, ceiling: $t) -> $t { if self > ceiling { ceiling } else { self } }
                fn less(self, other: $t) -> bool { self < other }
                fn less_equal(self, other: $t) -> bool { self <= other }
                fn equal(self, other: $t) -> bool { self == other }
                fn any(mask: bool) -> bool { mask }
                fn select(mask: bool, yes: $t, no: $t) -> $t { if mask { yes } else { no } }
                fn and_bits(self, other: $t) -> $t { $t::from_bits(self.to_bits() & other.to_bits()) }
                fn add_bits(self, other: $t) -> $t {
                    $t::from_bits(self.to_bits().wrapping_add(other.to_bits()))
                }
                fn shift_into_exponent(self) -> $t {
                    $t::from_bits(self.to_bits() << ($t::MANTISSA_DIGITS - 1))
                }
                fn shift_out_of_exponent(self) -> $t {
                    $t::from_bits(self.to_bits() >> ($t::MANTISSA_DIGITS - 1))
                }
            }
        }

        impl Step<$t> for $t {
            const LANES: usize = 1;
            const MIN_LEN: usize = 1;
            #[cfg(simd)]
            const STRIP: usize = 1;
            type Narrow = $t;

            inline! {
                fn load(self, values: &[$t], at: Window) -> Option<$t> { values.get(at.start(1)).copied() }
                fn store(self, out: &mut [$t], at: Window) -> Option<()> {
                    out.get_mut(at.start(1)).map(|slot| *slot = self)
                }
                fn keep_last(self, count: usize) -> $t { self.zero_if(count == 0) }
                fn offsets(self, _: Window) -> $t { 0.0 }
                fn narrow_sum(self) -> $t { self }
                fn narrow_max(self, floor: $t) -> $t { floor.at_least(self) }
                fn narrow_quick_max(self, floor: $t) -> $t { floor.at_least(self) }
                fn sum_of(narrow: $t) -> $t { narrow }
                fn max_of(narrow: $t) -> $t { narrow }
                fn max_lane(self) -> $t { self }

                #[cfg(simd)]
                fn rows_to_columns(self, (rows, _): (&[$t], usize), (columns, _): (&mut [$t], usize)) {
                    crate::error::InRange::set(columns, 0, crate::error::InRange::element(rows, 0));
                }
                #[cfg(simd)]
                fn columns_to_rows(self, columns: (&[$t], usize), rows: (&mut [$t], usize)) {
                    self.rows_to_columns(columns, rows)
                }
            }
        }
    };
}

one_lane!(f32, Singles, f32x8, f32x16);
one_lane!(f64, Doubles, f64x4, f64x8);

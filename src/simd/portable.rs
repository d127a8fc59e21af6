//! The backend that the target fixes, on `wide`: SSE2, NEON, wasm simd128, or at times AVX2.

use super::{Lanes, Register};
#[cfg(not(wide_avx2))]
pub(crate) use wide::{f32x4 as Singles, f64x2 as Doubles};
#[cfg(wide_avx2)]
pub(crate) use wide::{f32x8 as Singles, f64x4 as Doubles};

#[derive(Clone, Copy)]
pub(crate) struct Portable<R>(R);

operators!(Portable, |a, b, op| Self(op(a.0, b.0)), Self(-a.0));

// If either operand is NaN, x86's `max` and `min` return the second, WebAssembly's `pmax` and `pmin` the
// first, and Arm's return NaN. `wide` uses them without promising so, and its operations that do promise
// cost up to four instructions for one. Tests therefore check the order.
const X86: bool = cfg!(target_feature = "sse2");
const ARM: bool = cfg!(target_arch = "aarch64");

macro_rules! register {
    ($t:ident, $vector:ident) => {
        impl Lanes<$t> for Portable<$vector> {
            type Mask = $vector;
            const FUSES: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

            inline! {
                fn splat(self, value: $t) -> Self { Self($vector::splat(value)) }
                fn mul_add(self, factor: Self, term: Self) -> Self { Self(self.0.mul_add(factor.0, term.0)) }
                fn abs(self) -> Self { Self(self.0.abs()) }
                fn sqrt(self) -> Self { Self(self.0.sqrt()) }
                fn at_least(self, floor: Self) -> Self {
                    if ARM { Self::select(self.less(floor), floor, self) } else { self.quick_max(floor) }
                }
                fn quick_max(self, other: Self) -> Self {
                    Self(if X86 { other.0.fast_max(self.0) } else { self.0.fast_max(other.0) })
                }
                fn at_most(self, ceiling: Self) -> Self {
                    if ARM {
                        return Self::select(ceiling.less(self), ceiling, self);
                    }
                    Self(if X86 { ceiling.0.fast_min(self.0) } else { self.0.fast_min(ceiling.0) })
                }
                fn less(self, other: Self) -> $vector { self.0.simd_lt(other.0) }
                fn less_equal(self, other: Self) -> $vector { self.0.simd_le(other.0) }
                fn equal(self, other: Self) -> $vector { self.0.simd_eq(other.0) }
                fn any(mask: $vector) -> bool { mask.any() }
                fn select(mask: $vector, yes: Self, no: Self) -> Self { Self(mask.select(yes.0, no.0)) }
                fn zero_if(self, mask: $vector) -> Self { Self(self.0 & !mask) }
                fn only_if(self, mask: $vector) -> Self { Self(self.0 & mask) }
                fn and_bits(self, other: Self) -> Self { Self(self.0 & other.0) }
                fn add_bits(self, other: Self) -> Self {
                    Self($vector::from_bits(self.0.to_bits() + other.0.to_bits()))
                }
                fn shift_into_exponent(self) -> Self {
                    Self($vector::from_bits(self.0.to_bits() << ($t::MANTISSA_DIGITS - 1)))
                }
                fn shift_out_of_exponent(self) -> Self {
                    Self($vector::from_bits(self.0.to_bits() >> ($t::MANTISSA_DIGITS - 1)))
                }
            }
        }

        impl Register<$t> for Portable<$vector> {
            type Proof = ();
            type Array = [$t; size_of::<$vector>() / size_of::<$t>()];
            const WIDTH: usize = size_of::<$vector>() / size_of::<$t>();

            inline! {
                fn zero((): ()) -> Self { Self($vector::ZERO) }
                fn arrays(values: &[$t]) -> &[Self::Array] { values.as_chunks().0 }
                fn arrays_mut(values: &mut [$t]) -> &mut [Self::Array] { values.as_chunks_mut().0 }
                fn load_array(self, array: &Self::Array) -> Self { Self($vector::from_array(*array)) }
                fn store_array(self, array: &mut Self::Array) { *array = self.0.to_array() }
                fn enter<R>(self, task: impl FnOnce() -> R) -> R { super::own_frame(task) }
                fn reduce_sum(self) -> $t { self.0.reduce_add() }
                fn reduce_max(self) -> $t { self.0.fast_reduce_max() }
                fn interleave(self, other: Self) -> (Self, Self) {
                    (Self(self.0.interleave_low(other.0)), Self(self.0.interleave_high(other.0)))
                }
            }
        }
    };
}

register!(f32, Singles);
register!(f64, Doubles);

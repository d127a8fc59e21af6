//! The lane traits, their backends, and the choice between them.
//!
//! An algorithm is an `#[inline(always)]` function generic over [`Step`], called through
//! [`dispatch!`], which is the only place that switches CPU features on. Everything beneath it
//! that touches a vector, closures included, must be `#[inline(always)]` too: a function left
//! out of line is compiled without those features and runs many times slower.

/// Forces inlining, unless this crate is built unoptimized. Every inlined temporary then keeps a slot
/// of its own, and a softmax's stack frame would pass a megabyte.
macro_rules! inline {
    ($($function:item)*) => { $(
        #[cfg_attr(unoptimized, inline)]
        #[cfg_attr(not(unoptimized), inline(always))]
        $function
    )* };
}

/// The arithmetic operators of a wrapper, from one rule for the binary ones and one for `-x`.
#[cfg(simd)]
macro_rules! operators {
    ($name:ident, |$a:ident, $b:ident, $op:ident| $binary:expr, $negated:expr) => {
        operators!(@binary $name, Add, add, |$a, $b, $op| $binary);
        operators!(@binary $name, Sub, sub, |$a, $b, $op| $binary);
        operators!(@binary $name, Mul, mul, |$a, $b, $op| $binary);
        operators!(@binary $name, Div, div, |$a, $b, $op| $binary);
        impl<R: core::ops::Neg<Output = R>> core::ops::Neg for $name<R> {
            type Output = Self;
            #[inline(always)]
            fn neg(self) -> Self {
                let $a = self;
                $negated
            }
        }
    };
    (@binary $name:ident, $bound:ident, $method:ident, |$a:ident, $b:ident, $op:ident| $body:expr) => {
        impl<R: core::ops::$bound<Output = R>> core::ops::$bound for $name<R> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $b: Self) -> Self {
                let ($a, $op) = (self, R::$method);
                $body
            }
        }
    };
}

mod backend;
#[cfg(simd)]
mod group;
mod lanes;
#[cfg(simd)]
mod portable;
mod scalar;
#[cfg(simd)]
mod tile;
#[cfg(avx)]
mod x86;

#[cfg(all(test, feature = "std"))]
mod tests;

pub use backend::Backend;
#[cfg(hosted)]
pub(crate) use backend::join;
pub(crate) use backend::{Engine, dispatch, own_frame, vectorized};
#[cfg(simd)]
pub(crate) use group::{Group, Register};
pub(crate) use lanes::{Cache, Lanes, Step, Window};
pub(crate) use scalar::Element;

/// Lanes in the widest register. Slices at least this long all run on the same backend.
pub(crate) const WIDEST: usize = if cfg!(simd) { 16 } else { 1 };

//! What an algorithm may ask of a vector.

use core::ops::{Add, Div, Mul, Neg, Sub};

/// Lanewise arithmetic on one or more `T`. A value also proves that the CPU has the backend's
/// instructions, which is why constructors take `self`.
pub(crate) trait Lanes<T: Copy + From<f32>>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    type Mask: Copy;

    fn splat(self, value: T) -> Self;
    /// `self * factor + term`, with one rounding or two.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    /// `floor` if `self < floor`, else `self`: a NaN `self` stays, a NaN `floor` is ignored.
    fn at_least(self, floor: Self) -> Self;
    /// `ceiling` if `self > ceiling`, else `self`.
    fn at_most(self, ceiling: Self) -> Self;

    fn less(self, other: Self) -> Self::Mask;
    fn less_equal(self, other: Self) -> Self::Mask;
    fn equal(self, other: Self) -> Self::Mask;
    fn any(mask: Self::Mask) -> bool;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    fn and_bits(self, other: Self) -> Self;
    /// Adds the bit patterns as wrapping integers.
    fn add_bits(self, other: Self) -> Self;
    /// Shifts the bit pattern left by the width of the mantissa.
    fn shift_into_exponent(self) -> Self;
    /// Shifts the bit pattern right by the width of the mantissa.
    fn shift_out_of_exponent(self) -> Self;

    /// A constant that `f32` holds exactly.
    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        self.splat(T::from(value))
    }

    #[inline(always)]
    fn is_zero(self) -> Self::Mask {
        self.equal(self.constant(0.0))
    }

    /// Zero where the mask is set, `self` elsewhere.
    #[inline(always)]
    fn zero_if(self, mask: Self::Mask) -> Self {
        Self::select(mask, self.constant(0.0), self)
    }

    /// `self` where the mask is set, zero elsewhere.
    #[inline(always)]
    fn only_if(self, mask: Self::Mask) -> Self {
        Self::select(mask, self, self.constant(0.0))
    }

    /// `self * weight`, but zero for a zero weight even if `self` is infinite or NaN.
    #[inline(always)]
    fn weighted(self, weight: Self) -> Self {
        (self * weight).zero_if(weight.is_zero())
    }
}

/// The elements that one step covers: [`Step::LANES`] of them, or at the end of a slice as few
/// as [`Step::MIN_LEN`], in which case some are held twice.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) start: usize,
    pub(crate) len: usize,
}

/// How near a prefetch brings its line.
#[derive(Clone, Copy)]
pub(crate) enum Cache {
    First,
    /// For streams from memory. A Zen 4's first cache can await too few lines to keep up with them.
    Second,
}

/// What a loop handles in one iteration: a group of registers, or one scalar.
pub(crate) trait Step<T: Copy + From<f32>>: Lanes<T> {
    const LANES: usize;
    /// The shortest slice that can be loaded: one register.
    const MIN_LEN: usize;

    /// `None` if the window is not inside `values`.
    fn load(self, values: &[T], at: Window) -> Option<Self>;
    /// Does nothing if the window is not inside `out`, so an empty slice means "not wanted".
    fn store(self, out: &mut [T], at: Window);
    /// Starts fetching a step's worth from `index`, which may be beyond the slice.
    #[inline(always)]
    fn prefetch(self, _values: &[T], _index: usize, _into: Cache) {}
    /// For a window that ends a slice: zeroes all but one copy of its last `count` elements.
    fn keep_last(self, count: usize) -> Self;
    fn sum_lanes(self) -> T;
    /// Unspecified if a lane is NaN.
    fn max_lane(self) -> T;

    /// Reads `LANES` rows of `columns.len()` elements, one vector per column. Missing rows are 0.
    #[cfg(simd)]
    fn load_columns(rows: &[T], columns: &mut [Self]);
    /// The reverse of `load_columns`; adds to `rows` if `accumulate`.
    #[cfg(simd)]
    fn store_columns(columns: &[Self], rows: &mut [T], accumulate: bool);
    /// Transposes the square of `MIN_LEN` rows that starts `from` into the start of `to`. Each
    /// comes with the distance between its rows.
    #[cfg(feature = "train")]
    fn transpose_square(self, from: (&[T], usize), to: (&mut [T], usize));
}

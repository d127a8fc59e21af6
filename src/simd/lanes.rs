//! What an algorithm may ask of a vector.

use core::ops::{Add, Div, Mul, Neg, Sub};

/// Lanewise arithmetic on one or more `T`. A value also proves that the CPU has the backend's
/// instructions, which is why constructors take `self`.
pub(crate) trait Lanes<T: Copy + From<f32>>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    type Mask: Copy;
    /// Whether `mul_add` is known to round only once.
    const FUSES: bool = false;
    /// Whether it has [`power_of_eighths`](Self::power_of_eighths).
    const LOOKS_UP: bool = false;

    fn splat(self, value: T) -> Self;
    /// `self * factor + term`, with one rounding or two.
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    /// `floor` if `self < floor`, else `self`: a NaN `self` stays, a NaN `floor` is ignored.
    fn at_least(self, floor: Self) -> Self;
    /// `ceiling` if `self > ceiling`, else `self`.
    fn at_most(self, ceiling: Self) -> Self;

    /// The larger of the two, in one instruction. A NaN `self` stays; a NaN `other` gives either.
    #[inline(always)]
    fn quick_max(self, other: Self) -> Self {
        self.at_least(other)
    }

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

    /// Adds, as integers, the bit pattern shifted left by 20 and the entry that its last three bits pick.
    #[inline(always)]
    fn power_of_eighths(self, _table: &[u32; 8]) -> Self {
        crate::error::impossible(self)
    }

    /// The value, if there is only one lane. That can branch where vectors must mask.
    #[inline(always)]
    fn as_scalar(self) -> Option<T> {
        None
    }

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

/// The elements that one step covers.
#[derive(Clone, Copy)]
pub(crate) enum Window {
    /// The [`Step::LANES`] elements of the whole step with this number. Its bounds check is one
    /// comparison.
    Step(usize),
    /// As few as [`Step::MIN_LEN`] elements, in which case some are held twice.
    #[cfg_attr(not(simd), expect(dead_code, reason = "only the vector layouts use its length"))]
    Span { start: usize, len: usize },
}

impl Window {
    #[inline(always)]
    pub(crate) fn start(self, lanes: usize) -> usize {
        match self {
            Self::Step(index) => index.wrapping_mul(lanes),
            Self::Span { start, .. } => start,
        }
    }

    #[inline(always)]
    #[cfg(simd)]
    pub(crate) fn len(self, lanes: usize) -> usize {
        match self {
            Self::Step(_) => lanes,
            Self::Span { len, .. } => len,
        }
    }
}

/// How near a prefetch brings its line.
#[derive(Clone, Copy)]
pub(crate) enum Cache {
    First,
    /// For streams from memory. A Zen 4's first cache can await too few lines to keep up with them.
    Second,
}

/// What a loop handles in one iteration: a group of registers, or one scalar.
#[cfg_attr(not(simd), expect(dead_code, reason = "only the vector layouts use all of it"))]
pub(crate) trait Step<T: Copy + From<f32>>: Lanes<T> {
    const LANES: usize;
    /// The shortest slice that can be loaded: one register.
    const MIN_LEN: usize;
    /// One register. A loop that keeps its running sums in these leaves more for its formula.
    type Narrow: Lanes<T>;

    /// `None` if the window is not inside `values`.
    fn load(self, values: &[T], at: Window) -> Option<Self>;
    /// `None`, with nothing stored, if the window is not inside `out`.
    fn store(self, out: &mut [T], at: Window) -> Option<()>;
    /// Starts fetching a step's worth from any address, valid or not.
    #[inline(always)]
    fn prefetch_at(self, _address: *const T, _into: Cache) {}
    /// The same from `index`, which may be beyond the slice.
    #[inline(always)]
    fn prefetch(self, values: &[T], index: usize, into: Cache) {
        self.prefetch_at(values.as_ptr().wrapping_add(index), into);
    }
    /// For a window that ends a slice: zeroes all but one copy of its last `count` elements.
    fn keep_last(self, count: usize) -> Self;
    /// How far each lane's element is from the start of the window.
    fn offsets(self, at: Window) -> Self;

    /// The sum of the registers.
    fn narrow_sum(self) -> Self::Narrow;
    /// The largest of `floor` and the registers, not counting NaN in those.
    fn narrow_max(self, floor: Self::Narrow) -> Self::Narrow;
    /// The same by [`quick_max`](Lanes::quick_max).
    fn narrow_quick_max(self, floor: Self::Narrow) -> Self::Narrow;
    fn sum_of(narrow: Self::Narrow) -> T;
    /// No lane may be NaN.
    fn max_of(narrow: Self::Narrow) -> T;

    #[inline(always)]
    fn sum_lanes(self) -> T {
        Self::sum_of(self.narrow_sum())
    }

    /// No lane may be NaN.
    fn max_lane(self) -> T;

    /// The columns that the next two methods move at once.
    #[cfg(simd)]
    const STRIP: usize;

    /// Transposes the first `STRIP` elements of `MIN_LEN` rows into as many columns. Each slice
    /// comes with the distance between its rows or columns.
    #[cfg(simd)]
    fn rows_to_columns(self, rows: (&[T], usize), columns: (&mut [T], usize));

    /// The reverse. The rows are written in ascending order, so they may overlap.
    #[cfg(simd)]
    fn columns_to_rows(self, columns: (&[T], usize), rows: (&mut [T], usize));

    /// Transposes `MIN_LEN` packed rows of this width at once, if there is a faster way than strips.
    /// Otherwise it returns `None`, and writes nothing.
    #[cfg(simd)]
    #[inline(always)]
    fn whole_rows_to_columns(self, _rows: &[T], _width: usize, _columns: (&mut [T], usize)) -> Option<()> {
        None
    }

    /// The reverse.
    #[cfg(simd)]
    #[inline(always)]
    fn columns_to_whole_rows(self, _columns: (&[T], usize), _width: usize, _rows: &mut [T]) -> Option<()> {
        None
    }

    /// Runs `task` in a function of its own, which has this backend's instructions switched on.
    #[inline(always)]
    fn apart<R>(self, task: impl FnOnce() -> R) -> R {
        super::own_frame(task)
    }

    /// Runs one pass of a long computation. With debug assertions that has a stack frame of its
    /// own, because a dependent crate may compile it unoptimized, with a slot for each temporary.
    #[inline(always)]
    fn pass<R>(self, task: impl FnOnce() -> R) -> R {
        if cfg!(debug_assertions) { self.apart(task) } else { task() }
    }
}

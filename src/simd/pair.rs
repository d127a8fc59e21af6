//! Two registers as one step: two independent chains, and half the loop overhead.

use super::tile::{Tile, for_each_lane};
use super::{Element, Lanes, Step, WIDEST, Window};

/// One hardware vector.
pub(crate) trait Register<T: Copy + From<f32>>: Lanes<T> {
    /// Evidence that the CPU has the instructions.
    type Proof;
    const WIDTH: usize;

    fn zero(proof: Self::Proof) -> Self;
    /// The first `WIDTH` values, or `self` if there are fewer.
    fn read(self, values: &[T]) -> Self;
    /// Does nothing if `out` is shorter than `WIDTH`.
    fn write(self, out: &mut [T]);
    /// Asks for the cache line of any address, valid or not.
    #[inline(always)]
    fn prefetch(self, _address: *const T) {}
    fn reduce_sum(self) -> T;
    fn reduce_max(self) -> T;
    /// `a0 b0 a1 b1 ...`, over two registers.
    fn interleave(self, other: Self) -> (Self, Self);
}

#[derive(Clone, Copy)]
pub(crate) struct Pair<R>(R, R);

operators!(Pair, |a, b, op| Self(op(a.0, b.0), op(a.1, b.1)), Self(-a.0, -a.1));

impl<R: Copy> Pair<R> {
    #[inline(always)]
    pub(crate) fn of(register: R) -> Self {
        Self(register, register)
    }
}

macro_rules! on_both {
    ($(fn $name:ident($($argument:ident),*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $argument: Self)*) -> $result {
            Pair(self.0.$name($($argument.0),*), self.1.$name($($argument.1),*))
        }
    )*};
}

impl<T: Element, R: Register<T>> Lanes<T> for Pair<R> {
    type Mask = Pair<R::Mask>;

    on_both! {
        fn mul_add(factor, term) -> Self;
        fn abs() -> Self;
        fn sqrt() -> Self;
        fn at_least(floor) -> Self;
        fn at_most(ceiling) -> Self;
        fn less(other) -> Self::Mask;
        fn less_equal(other) -> Self::Mask;
        fn equal(other) -> Self::Mask;
        fn and_bits(other) -> Self;
        fn add_bits(other) -> Self;
        fn shift_into_exponent() -> Self;
        fn shift_out_of_exponent() -> Self;
    }

    inline! {
        fn splat(self, value: T) -> Self { Self::of(self.0.splat(value)) }
        fn zero_if(self, mask: Self::Mask) -> Self { Self(self.0.zero_if(mask.0), self.1.zero_if(mask.1)) }
        fn only_if(self, mask: Self::Mask) -> Self { Self(self.0.only_if(mask.0), self.1.only_if(mask.1)) }
        fn any(mask: Self::Mask) -> bool { R::any(mask.0) | R::any(mask.1) }
        fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
            Self(R::select(mask.0, yes.0, no.0), R::select(mask.1, yes.1, no.1))
        }
    }
}

impl<T: Element, R: Register<T>> Step<T> for Pair<R> {
    const LANES: usize = 2 * R::WIDTH;
    const MIN_LEN: usize = R::WIDTH;

    #[inline(always)]
    fn load(self, values: &[T], at: Window) -> Option<Self> {
        let window = values.get(at.start..at.start.wrapping_add(at.len))?;
        let last = window.get(at.len.wrapping_sub(R::WIDTH)..)?;
        Some(Self(self.0.read(window), self.1.read(last)))
    }

    #[inline(always)]
    fn store(self, out: &mut [T], at: Window) {
        if let Some(window) = out.get_mut(at.start..at.start.wrapping_add(at.len)) {
            self.0.write(window);
            if let Some(last) = window.get_mut(at.len.wrapping_sub(R::WIDTH)..) {
                self.1.write(last);
            }
        }
    }

    #[inline(always)]
    fn prefetch(self, values: &[T], index: usize) {
        self.0.prefetch(values.as_ptr().wrapping_add(index));
        if size_of::<R>() >= 64 {
            self.1.prefetch(values.as_ptr().wrapping_add(index).wrapping_add(R::WIDTH));
        }
    }

    #[inline(always)]
    fn keep_last(self, count: usize) -> Self {
        let index = self.0.read(T::LANE_INDEX);
        let (first_kept, last_kept) = match count.checked_sub(R::WIDTH) {
            Some(beyond) => (R::WIDTH, beyond),
            None => (0, count),
        };
        let first_from = index.constant(f32::from((R::WIDTH - first_kept) as u8));
        let last_from = index.constant(f32::from(R::WIDTH.wrapping_sub(last_kept) as u8));
        Self(self.0.zero_if(index.less(first_from)), self.1.zero_if(index.less(last_from)))
    }

    inline! {
        fn sum_lanes(self) -> T { (self.0 + self.1).reduce_sum() }
        fn max_lane(self) -> T { self.0.at_least(self.1).reduce_max() }
    }

    #[inline(always)]
    fn load_columns(rows: &[T], columns: &mut [Self]) {
        let Some(&Self(any, _)) = columns.first() else { return };
        let stride = columns.len();
        for half in 0..2 {
            for (index, group) in columns.chunks_mut(R::WIDTH).enumerate() {
                let rows = rows.get((half * stride + index) * R::WIDTH..).unwrap_or_default();
                let tile = Tile::read(any, rows, stride).transposed();
                for_each_lane!(column < R::WIDTH, {
                    if let Some(pair) = group.get_mut(column) {
                        *(if half == 0 { &mut pair.0 } else { &mut pair.1 }) = tile.0[column];
                    }
                });
            }
        }
    }

    #[inline(always)]
    fn store_columns(columns: &[Self], rows: &mut [T], accumulate: bool) {
        let Some(&Self(any, _)) = columns.first() else { return };
        let stride = columns.len();
        for half in 0..2 {
            // A row's last register spills zeros into the next rows, so it is written first.
            for (index, group) in columns.chunks(R::WIDTH).enumerate().rev() {
                let mut tile = Tile([any.constant(0.0); WIDEST]);
                for_each_lane!(column < R::WIDTH, {
                    if let Some(pair) = group.get(column) {
                        tile.0[column] = *(if half == 0 { &pair.0 } else { &pair.1 });
                    }
                });
                let rows = rows.get_mut((half * stride + index) * R::WIDTH..).unwrap_or_default();
                tile.transposed().write(rows, stride, accumulate);
            }
        }
    }
}

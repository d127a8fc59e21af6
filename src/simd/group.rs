//! Several registers as one step. Their chains of dependent instructions run side by side, which
//! a polynomial needs to keep the CPU's units busy.

use super::{Cache, Element, Lanes, Step, Window, tile};
use crate::error::impossible;
use core::ops::{Add, Div, Mul, Neg, Sub};

/// One hardware vector.
pub(crate) trait Register<T: Copy + From<f32>>: Lanes<T> {
    /// Evidence that the CPU has the instructions.
    type Proof;
    /// `[T; WIDTH]`.
    type Array;
    const WIDTH: usize;
    /// The lanes that a shuffle stays within: all, or each 128 bits.
    const STRIP: usize = Self::WIDTH;

    fn zero(proof: Self::Proof) -> Self;
    fn arrays(values: &[T]) -> &[Self::Array];
    fn arrays_mut(values: &mut [T]) -> &mut [Self::Array];
    fn load_array(self, array: &Self::Array) -> Self;
    fn store_array(self, array: &mut Self::Array);
    /// Runs `task` in a function that has this register's instructions switched on.
    fn enter<R>(self, task: impl FnOnce() -> R) -> R;

    inline! {
        /// The first `WIDTH` values.
        fn read(self, values: &[T]) -> Self {
            match Self::arrays(values).first() {
                Some(array) => self.load_array(array),
                None => impossible(self),
            }
        }

        /// `STRIP` values from each slice, until the register is full.
        fn read_parts(self, parts: [&[T]; 4]) -> Self { self.read(parts[0]) }
        /// The reverse, for one of them.
        fn write_part(self, _part: usize, out: &mut [T]) { self.write(out) }

        fn write(self, out: &mut [T]) {
            match Self::arrays_mut(out).first_mut() {
                Some(array) => self.store_array(array),
                None => impossible(()),
            }
        }
    }

    /// Asks for the cache line of any address, valid or not.
    #[cfg_attr(unoptimized, inline)]
    #[cfg_attr(not(unoptimized), inline(always))]
    fn prefetch(self, _address: *const T, _into: Cache) {}
    fn reduce_sum(self) -> T;
    fn reduce_max(self) -> T;
    /// `a0 b0 a1 b1 ...`, over two registers, within each `STRIP` lanes.
    fn interleave(self, other: Self) -> (Self, Self);

    inline! {
        /// [`interleave`](Self::interleave) across the whole registers.
        fn zip(self, other: Self) -> (Self, Self) { self.interleave(other) }

        /// The reverse: one more perfect shuffle than these would restore the order.
        fn unzip(self, other: Self) -> (Self, Self) {
            (0..Self::WIDTH.ilog2()).fold((self, other), |(low, high), _| low.zip(high))
        }
    }
}

/// `N` is 2 or 4.
#[derive(Clone, Copy)]
pub(crate) struct Group<R, const N: usize>([R; N]);

/// The group whose register `k` is the expression. No closure, which might not be inlined.
macro_rules! each {
    ($k:ident => $register:expr) => {{
        let mut registers = [{
            let $k = 0;
            $register
        }; N];
        registers[1] = {
            let $k = 1;
            $register
        };
        if const { N == 4 } {
            registers[const { N - 2 }] = {
                let $k = const { N - 2 };
                $register
            };
            registers[const { N - 1 }] = {
                let $k = const { N - 1 };
                $register
            };
        }
        Group(registers)
    }};
}

/// Joins the registers two by two.
macro_rules! join {
    ($group:expr, |$a:ident, $b:ident| $joined:expr) => {{
        let (mut $a, mut $b) = ($group.0[0], $group.0[1]);
        if const { N == 4 } {
            let first = $joined;
            ($a, $b) = ($group.0[N - 2], $group.0[N - 1]);
            ($a, $b) = (first, $joined);
        }
        $joined
    }};
}

impl<R: Copy, const N: usize> Group<R, N> {
    #[cfg_attr(unoptimized, inline)]
    #[cfg_attr(not(unoptimized), inline(always))]
    pub(crate) fn of(register: R) -> Self {
        Self([register; N])
    }
}

macro_rules! on_each {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[cfg_attr(unoptimized, inline)]
        #[cfg_attr(not(unoptimized), inline(always))]
        fn $name(self $(, $argument: $type)*) -> $result {
            each!(k => self.0[k].$name($($argument.0[k]),*))
        }
    )*};
}

macro_rules! operator {
    ($($bound:ident::$method:ident($($argument:ident)?)),*) => {$(
        impl<R: Copy + $bound<Output = R>, const N: usize> $bound for Group<R, N> {
            type Output = Self;
            on_each! { fn $method($($argument: Self)?) -> Self; }
        }
    )*};
}

operator!(Add::add(other), Sub::sub(other), Mul::mul(other), Div::div(other), Neg::neg());

impl<T: Element, R: Register<T>, const N: usize> Lanes<T> for Group<R, N> {
    type Mask = Group<R::Mask, N>;
    const FUSES: bool = R::FUSES;
    const LOOKS_UP: bool = R::LOOKS_UP;

    on_each! {
        fn mul_add(factor: Self, term: Self) -> Self;
        fn abs() -> Self;
        fn sqrt() -> Self;
        fn at_least(floor: Self) -> Self;
        fn at_most(ceiling: Self) -> Self;
        fn quick_max(other: Self) -> Self;
        fn less(other: Self) -> Self::Mask;
        fn less_equal(other: Self) -> Self::Mask;
        fn equal(other: Self) -> Self::Mask;
        fn is_zero() -> Self::Mask;
        fn zero_if(mask: Self::Mask) -> Self;
        fn only_if(mask: Self::Mask) -> Self;
        fn and_bits(other: Self) -> Self;
        fn add_bits(other: Self) -> Self;
        fn shift_into_exponent() -> Self;
        fn shift_out_of_exponent() -> Self;
    }

    inline! {
        fn splat(self, value: T) -> Self { Self::of(self.0[0].splat(value)) }
        fn power_of_eighths(self, table: &[u32; 8]) -> Self { each!(k => self.0[k].power_of_eighths(table)) }
        fn any(mask: Self::Mask) -> bool { join!(each!(k => R::any(mask.0[k])), |a, b| a | b) }
        fn select(mask: Self::Mask, yes: Self, no: Self) -> Self { each!(k => R::select(mask.0[k], yes.0[k], no.0[k])) }
    }
}

/// Where register `k` starts in a window of `len`: those that would pass its end overlap instead.
#[cfg_attr(unoptimized, inline)]
#[cfg_attr(not(unoptimized), inline(always))]
fn offset(k: usize, width: usize, len: usize) -> usize {
    (k * width).min(len.wrapping_sub(width))
}

impl<T: Element, R: Register<T>, const N: usize> Step<T> for Group<R, N> {
    const LANES: usize = N * R::WIDTH;
    const MIN_LEN: usize = R::WIDTH;
    const STRIP: usize = R::STRIP;
    type Narrow = R;

    inline! {
        fn load(self, values: &[T], at: Window) -> Option<Self> {
            match at {
                Window::Step(index) => {
                    let arrays: &[R::Array; N] = R::arrays(values).as_chunks().0.get(index)?;
                    Some(each!(k => self.0[k].load_array(&arrays[k])))
                }
                Window::Span { start, len } => {
                    let window = values.get(start..start.wrapping_add(len)).filter(|_| len >= R::WIDTH)?;
                    Some(each!(k => self.0[k].read(&window[offset(k, R::WIDTH, len)..])))
                }
            }
        }

        fn store(self, out: &mut [T], at: Window) -> Option<()> {
            match at {
                Window::Step(index) => {
                    let arrays: &mut [R::Array; N] = R::arrays_mut(out).as_chunks_mut().0.get_mut(index)?;
                    each!(k => self.0[k].store_array(&mut arrays[k]));
                }
                Window::Span { start, len } => {
                    let window = out.get_mut(start..start.wrapping_add(len)).filter(|_| len >= R::WIDTH)?;
                    each!(k => self.0[k].write(&mut window[offset(k, R::WIDTH, len)..]));
                }
            }
            Some(())
        }

        fn prefetch_at(self, address: *const T, into: Cache) {
            each!(k => if (k * size_of::<R>()).is_multiple_of(64) {
                self.0[k].prefetch(address.wrapping_add(k * R::WIDTH), into);
            });
        }

        fn keep_last(self, count: usize) -> Self {
            // Register `k` answers for the elements from `k * WIDTH` on, which are in its last lanes.
            let (index, count) = (self.0[0].read(T::LANE_INDEX), self.0[0].constant(f32::from(count as u8)));
            each!(k => self.0[k].zero_if((index + count).less(index.constant(((k + 1) * R::WIDTH) as f32))))
        }

        fn offsets(self, at: Window) -> Self {
            let (index, len) = (self.0[0].read(T::LANE_INDEX), at.len(Self::LANES));
            each!(k => index + index.constant(f32::from(offset(k, R::WIDTH, len) as u8)))
        }

        fn narrow_sum(self) -> R { join!(self, |a, b| a + b) }
        fn narrow_max(self, mut floor: R) -> R {
            each!(k => floor = floor.at_least(self.0[k]));
            floor
        }
        fn narrow_quick_max(self, floor: R) -> R { floor.quick_max(join!(self, |a, b| a.quick_max(b))) }
        fn sum_of(narrow: R) -> T { narrow.reduce_sum() }
        fn max_of(narrow: R) -> T { narrow.reduce_max() }
        fn max_lane(self) -> T { join!(self, |a, b| a.at_least(b)).reduce_max() }

        fn rows_to_columns(self, rows: (&[T], usize), columns: (&mut [T], usize)) {
            tile::rows_to_columns(self.0[0], rows, columns);
        }
        fn columns_to_rows(self, columns: (&[T], usize), rows: (&mut [T], usize)) {
            tile::columns_to_rows(self.0[0], columns, rows);
        }
        fn whole_rows_to_columns(self, rows: &[T], width: usize, (columns, stride): (&mut [T], usize)) -> Option<()> {
            if width != 2 {
                return if const { R::WIDTH == 4 * R::STRIP } { tile::whole_rows_to_columns(self.0[0], rows, width, (columns, stride)) } else { None };
            }
            let ([low, high], (first, second)) = (R::arrays(rows).first_chunk()?, columns.split_at_mut_checked(stride)?);
            let (even, odd) = self.0[0].load_array(low).unzip(self.0[0].load_array(high));
            even.write(first);
            odd.write(second);
            Some(())
        }
        fn columns_to_whole_rows(self, (columns, stride): (&[T], usize), width: usize, rows: &mut [T]) -> Option<()> {
            if width != 2 {
                return if const { R::WIDTH == 4 * R::STRIP } { tile::columns_to_whole_rows(self.0[0], (columns, stride), width, rows) } else { None };
            }
            let ((first, second), [low, high]) = (columns.split_at_checked(stride)?, R::arrays_mut(rows).first_chunk_mut()?);
            let zipped = self.0[0].read(first).zip(self.0[0].read(second));
            zipped.0.store_array(low);
            zipped.1.store_array(high);
            Some(())
        }
    }

    #[inline(always)]
    fn apart<Out>(self, task: impl FnOnce() -> Out) -> Out {
        self.0[0].enter(task)
    }
}

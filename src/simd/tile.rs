//! The transposition of a *strip*, in registers: as many rows as a register has lanes, by a few columns.
//!
//! Shuffles across the 128-bit parts of an AVX register are slow. So there the loads and stores place
//! each part, a strip is one part wide, and all shuffles stay within the parts.

use super::{Element, Register, WIDEST};
use crate::error::impossible;

/// A loop unrolled by hand: only with constant indices does a strip stay in registers.
macro_rules! for_each_lane {
    ($index:ident < $limit:expr, $body:block) => {
        for_each_lane!($index, $limit, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident, $limit:expr, $body:block, $($value:literal)*) => {$(
        if const { $value < $limit } {
            let $index: usize = $value;
            $body
        }
    )*};
}

inline! {
    /// As [`Step::rows_to_columns`](super::Step::rows_to_columns).
    pub(super) fn rows_to_columns<T: Element, R: Register<T>>(
        any: R,
        (rows, row_stride): (&[T], usize),
        (columns, column_stride): (&mut [T], usize),
    ) {
        let (Some((rows, row_stride)), Some(column_stride)) =
            (reach(row_stride, R::WIDTH, R::STRIP).and_then(|(len, stride)| Some((rows.get(..len)?, stride))), short(column_stride))
        else {
            return impossible(());
        };
        let mut strip = [any; WIDEST];
        for_each_lane!(row < R::STRIP, {
            let mut parts = [rows; 4];
            for_each_lane!(part < R::WIDTH / R::STRIP, {
                let start = (row + part * R::STRIP) * row_stride;
                let Some(values) = rows.get(start..start + R::STRIP) else { return impossible(()) };
                parts[part % 4] = values;
            });
            strip[row] = any.read_parts(parts);
        });
        let strip = shuffled(strip);
        for_each_lane!(column < R::STRIP, {
            let start = column * column_stride;
            let Some(slots) = columns.get_mut(start..start + R::WIDTH) else { return impossible(()) };
            strip[column].write(slots);
        });
    }

    /// As [`Step::columns_to_rows`](super::Step::columns_to_rows).
    pub(super) fn columns_to_rows<T: Element, R: Register<T>>(
        any: R,
        (columns, column_stride): (&[T], usize),
        (rows, row_stride): (&mut [T], usize),
    ) {
        let Some((len, row_stride)) = reach(row_stride, R::WIDTH, R::STRIP) else { return impossible(()) };
        let (Some(rows), Some(columns)) = (rows.get_mut(..len), columns.get(..(R::STRIP - 1) * column_stride + R::WIDTH)) else {
            return impossible(());
        };
        let mut strip = [any; WIDEST];
        for_each_lane!(column < R::STRIP, {
            let start = column * column_stride;
            let Some(values) = columns.get(start..start + R::WIDTH) else { return impossible(()) };
            strip[column] = any.read(values);
        });
        let strip = shuffled(strip);
        for_each_lane!(row < R::WIDTH, {
            let start = row * row_stride;
            let Some(slots) = rows.get_mut(start..start + R::STRIP) else { return impossible(()) };
            strip[row % R::STRIP].write_part(row / R::STRIP, slots);
        });
    }

    /// As [`Step::whole_rows_to_columns`](super::Step::whole_rows_to_columns).
    pub(super) fn whole_rows_to_columns<T: Element, R: Register<T>>(
        any: R,
        rows: &[T],
        width: usize,
        (columns, stride): (&mut [T], usize),
    ) -> Option<()> {
        let width = suiting::<T, R>(width)?;
        let (rows, columns) = (rows.get(..(R::WIDTH - 1) * width + R::WIDTH)?, columns.get_mut(..(width - 1) * stride + R::WIDTH)?);
        let mut square = [any; WIDEST];
        for_each_lane!(row < R::WIDTH, { square[row] = any.read(rows.get(row * width..row * width + R::WIDTH)?) });
        let square = zipped(square);
        for_each_lane!(column < R::WIDTH, {
            if column < width {
                square[column].write(columns.get_mut(column * stride..column * stride + R::WIDTH)?);
            }
        });
        Some(())
    }

    /// The reverse. Each row spills into the next, and what the last spills over is put back.
    pub(super) fn columns_to_whole_rows<T: Element, R: Register<T>>(
        any: R,
        (columns, stride): (&[T], usize),
        width: usize,
        rows: &mut [T],
    ) -> Option<()> {
        let width = suiting::<T, R>(width)?;
        let (rows, columns) = (rows.get_mut(..R::WIDTH * width + R::WIDTH)?, columns.get(..(width - 1) * stride + R::WIDTH)?);
        let (mut square, after) = ([any; WIDEST], any.read(rows.get(R::WIDTH * width..)?));
        for_each_lane!(column < R::WIDTH, {
            if column < width {
                square[column] = any.read(columns.get(column * stride..column * stride + R::WIDTH)?);
            }
        });
        let square = zipped(square);
        for_each_lane!(row < R::WIDTH, { square[row].write(rows.get_mut(row * width..row * width + R::WIDTH)?) });
        after.write(rows.get_mut(R::WIDTH * width..)?);
        Some(())
    }

    /// The width, if a row fills most of a register. With four parts to that, strips take twice the instructions.
    fn suiting<T: Element, R: Register<T>>(width: usize) -> Option<usize> {
        (width > R::WIDTH / 2 && width <= R::WIDTH).then_some(width)
    }

    /// As [`shuffled`], across whole registers.
    fn zipped<T: Element, R: Register<T>>(mut square: [R; WIDEST]) -> [R; WIDEST] {
        for_each_lane!(_round < R::WIDTH.ilog2(), {
            let old = square;
            for_each_lane!(i < R::WIDTH / 2, {
                (square[2 * i % WIDEST], square[(2 * i + 1) % WIDEST]) = old[i].zip(old[(i + R::WIDTH / 2) % WIDEST]);
            });
        });
        square
    }

    /// `log2(STRIP)` perfect shuffles make a transposition.
    fn shuffled<T: Element, R: Register<T>>(mut strip: [R; WIDEST]) -> [R; WIDEST] {
        for_each_lane!(_round < R::STRIP.ilog2(), {
            let old = strip;
            for_each_lane!(i < R::STRIP / 2, {
                (strip[2 * i % WIDEST], strip[(2 * i + 1) % WIDEST]) =
                    old[i].interleave(old[(i + R::STRIP / 2) % WIDEST]);
            });
        });
        strip
    }
}

/// The stride, known to be too short to overflow an index. That spares the compiler a check per row.
#[inline(always)]
fn short(stride: usize) -> Option<usize> {
    (stride <= usize::MAX / 64).then_some(stride)
}

/// The elements from the first of these rows to the end of the last, and their stride.
#[inline(always)]
fn reach(stride: usize, rows: usize, width: usize) -> Option<(usize, usize)> {
    short(stride).map(|stride| ((rows - 1) * stride + width, stride))
}

//! A square of values held in registers, to turn rows into columns.

use super::{Element, Register, WIDEST};

/// A loop unrolled by hand: only with constant indices does a tile stay in registers.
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
pub(super) use for_each_lane;

/// The first `WIDTH` registers are used.
#[derive(Clone, Copy)]
pub(super) struct Tile<R>(pub(super) [R; WIDEST]);

impl<R: Copy> Tile<R> {
    /// A register from each `stride` elements, with zeros past the end of `rows`.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn read<T: Element>(any: R, rows: &[T], stride: usize) -> Self
    where
        R: Register<T>,
    {
        let padded;
        let (rows, stride) = if rows.len() >= (R::WIDTH - 1) * stride + R::WIDTH {
            (rows, stride)
        } else {
            padded = pad(rows, stride, R::WIDTH);
            (padded.as_flattened(), WIDEST)
        };
        let mut tile = [any; WIDEST];
        'rows: {
            for_each_lane!(row < R::WIDTH, {
                // Never taken; a branch costs less than selecting a fallback.
                let Some(values) = rows.get(row * stride..row * stride + R::WIDTH) else { break 'rows };
                tile[row] = any.read(values);
            });
        }
        Self(tile)
    }

    /// The reverse of `read`, in ascending order.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn write<T: Element>(self, rows: &mut [T], stride: usize, accumulate: bool)
    where
        R: Register<T>,
    {
        let direct = !accumulate && rows.len() >= (R::WIDTH - 1) * stride + R::WIDTH;
        let mut staged = None;
        let (out, step) = if direct {
            (&mut *rows, stride)
        } else {
            (staged.insert([[T::default(); WIDEST]; WIDEST]).as_flattened_mut(), WIDEST)
        };
        for_each_lane!(row < R::WIDTH, {
            let Some(slots) = out.get_mut(row * step..row * step + R::WIDTH) else { return };
            self.0[row].write(slots);
        });
        for (row, values) in staged.iter().flatten().take(R::WIDTH).enumerate() {
            let out = rows.get_mut(row * stride..).unwrap_or_default();
            if out.len() >= R::WIDTH {
                let value = self.0[0].read(values);
                (if accumulate { value + value.read(out) } else { value }).write(out);
            } else {
                // Adding a zero instead would lose the sign of -0, but only in these last rows.
                for (slot, &value) in out.iter_mut().zip(values) {
                    *slot = if accumulate { value + *slot } else { value };
                }
            }
        }
    }

    /// By `log2(WIDTH)` perfect shuffles.
    #[cfg_attr(debug_assertions, inline)]
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn transposed<T: Element>(mut self) -> Self
    where
        R: Register<T>,
    {
        for_each_lane!(_round < R::WIDTH.ilog2(), {
            let old = self.0;
            for_each_lane!(i < R::WIDTH / 2, {
                (self.0[2 * i % WIDEST], self.0[(2 * i + 1) % WIDEST]) =
                    old[i].interleave(old[(i + R::WIDTH / 2) % WIDEST]);
            });
        });
        self
    }
}

#[cold]
#[inline(never)]
fn pad<T: Element>(rows: &[T], stride: usize, count: usize) -> [[T; WIDEST]; WIDEST] {
    let mut padded = [[T::default(); WIDEST]; WIDEST];
    for (row, out) in padded.iter_mut().take(count).enumerate() {
        let values = rows.get(row * stride..).unwrap_or_default();
        match values.first_chunk() {
            Some(whole) => *out = *whole,
            None => out.iter_mut().zip(values).for_each(|(slot, &value)| *slot = value),
        }
    }
    padded
}

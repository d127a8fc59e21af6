//! The transposition of a square of values, in registers.

use super::{Element, Register, WIDEST};
use crate::error::impossible;

/// A loop unrolled by hand: only with constant indices does a square stay in registers.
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
    /// As [`Step::transpose_square`](super::Step::transpose_square).
    pub(super) fn transpose<T: Element, R: Register<T>>(
        any: R,
        (from, from_stride): (&[T], usize),
        (to, to_stride): (&mut [T], usize),
    ) {
        let mut square = [any; WIDEST];
        for_each_lane!(row < R::WIDTH, {
            // A branch that is never taken costs less than selecting a fallback.
            let start = row * from_stride;
            let Some(values) = from.get(start..start + R::WIDTH) else { return impossible(()) };
            square[row] = any.read(values);
        });
        // `log2(WIDTH)` perfect shuffles make a transposition.
        for_each_lane!(_round < R::WIDTH.ilog2(), {
            let old = square;
            for_each_lane!(i < R::WIDTH / 2, {
                (square[2 * i % WIDEST], square[(2 * i + 1) % WIDEST]) =
                    old[i].interleave(old[(i + R::WIDTH / 2) % WIDEST]);
            });
        });
        for_each_lane!(row < R::WIDTH, {
            let start = row * to_stride;
            let Some(slots) = to.get_mut(start..start + R::WIDTH) else { return impossible(()) };
            square[row].write(slots);
        });
    }
}

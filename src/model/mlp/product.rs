//! Matrix products: the only place that names the crate behind them.

use crate::math::Values;
use crate::model::dense::{combine_rows, dot_rows};
use crate::operand::{Real, Sink};
use crate::simd::{Step, WIDEST, dispatch};
use core::any::Any;
use ndarray::{ArrayView2, ArrayViewMut2, LinalgScalar, linalg::general_mat_mul};
use std::vec::Vec;

/// Row-major values, read as they are or transposed.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a, T> {
    values: &'a [T],
    /// The length of a stored row; never 0.
    width: usize,
    transposed: bool,
}

impl<'a, T> Matrix<'a, T> {
    pub(super) fn new(values: &'a [T], width: usize) -> Self {
        Self { values, width, transposed: false }
    }

    pub(super) fn transposed(self) -> Self {
        Self { transposed: !self.transposed, ..self }
    }

    /// The same matrix stored the other way, in `buffer`, unless it is too large or too thin to gain.
    fn turned(self, buffer: &'a mut Vec<T>) -> Self
    where
        T: Real,
    {
        let (len, rows) = (self.values.len(), self.values.len() / self.width);
        // Grown even for one too large, so that no smaller batch allocates later.
        buffer.resize(len.clamp(buffer.len(), 1 << 16), T::ZERO);
        if len > buffer.len() || rows.min(self.width) < WIDEST {
            return self;
        }
        dispatch!(T, WIDEST, transpose(self.values, self.width, &mut buffer[..len]));
        Self { values: &buffer[..len], width: rows, transposed: !self.transposed }
    }

    fn view(self) -> ArrayView2<'a, T> {
        let shape = (self.values.len() / self.width, self.width);
        let view = ArrayView2::from_shape(shape, self.values).expect("the values fill whole rows");
        if self.transposed { view.reversed_axes() } else { view }
    }
}

/// Neither side may be shorter than a register. The last strip of each overlaps its neighbour.
#[inline(always)]
fn transpose<T: Real, V: Step<T>>(zero: V, values: &[T], width: usize, out: &mut [T]) {
    let rows = values.len() / width;
    let starts = |len: usize, side: usize| (0..len).step_by(side).map(move |start| start.min(len - side));
    for row in starts(rows, V::MIN_LEN) {
        for column in starts(width, V::STRIP) {
            zero.rows_to_columns(
                (&values[row * width + column..], width),
                (&mut out[column * rows + row..], rows),
            );
        }
    }
}

/// The crate copies a left operand fast only by columns, and a right one by rows. It gathers others
/// value by value, a fifth of a small network's time, so this transposes them in registers first.
#[derive(Clone, Default)]
pub(super) struct Multiplier<T>([Vec<T>; 2]);

/// A blocked product would pad a side this short, such as a critic's score, to a whole tile.
const THIN: usize = 4;

impl<T: Real> Multiplier<T> {
    /// `left · right`, row-major, into `out`.
    pub(super) fn multiply(&mut self, left: Matrix<'_, T>, right: Matrix<'_, T>, mut out: Sink<'_, T>) {
        let columns = if right.transposed { right.values.len() / right.width } else { right.width };
        let row = |index: usize| index * columns..(index + 1) * columns;
        match (left.transposed, right.transposed) {
            (false, _) if columns == 1 => dot_rows(left.values, right.values, out),
            (true, _) if columns == 1 => combine_rows(left.values, Values::each(right.values), 1, out),
            (true, false) if left.width <= THIN => {
                for index in 0..left.width {
                    let column = Values::each(&left.values[index.min(left.values.len())..]);
                    combine_rows(right.values, column, left.width, out.slice(row(index)));
                }
            }
            (false, true) if columns <= THIN => {
                for (index, vector) in left.values.chunks_exact(left.width).enumerate() {
                    dot_rows(right.values, vector, out.slice(row(index)));
                }
            }
            _ => {
                let [first, second] = &mut self.0;
                let left = if left.transposed { left } else { left.turned(first) };
                multiply_blocked(left, if right.transposed { right.turned(second) } else { right }, out);
            }
        }
    }
}

type Multiply<T> = fn(Matrix<'_, T>, Matrix<'_, T>, Sink<'_, T>);

fn multiply_blocked<T: Real>(left: Matrix<'_, T>, right: Matrix<'_, T>, out: Sink<'_, T>) {
    // This finds the type without making ndarray's traits a public bound of `Real`.
    let candidates: [&dyn Any; 2] = [&(blocked as Multiply<f32>), &(blocked as Multiply<f64>)];
    let found = candidates.into_iter().find_map(<dyn Any>::downcast_ref::<Multiply<T>>);
    found.expect("a Real is f32 or f64")(left, right, out);
}

fn blocked<T: Real + LinalgScalar>(left: Matrix<'_, T>, right: Matrix<'_, T>, out: Sink<'_, T>) {
    let (left, right) = (left.view(), right.view());
    let mut product = ArrayViewMut2::from_shape((left.nrows(), right.ncols()), out.out)
        .expect("the buffer fits the product");
    general_mat_mul(out.scale, &left, &right, if out.accumulate { T::ONE } else { T::ZERO }, &mut product);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::Backend;

    fn compare_with_the_blocked_product<T: Real + LinalgScalar>() {
        let (sizes, mut multiplier) = ([1, THIN, THIN + 1, 16, 19], Multiplier::default());
        // Small integers, so that any order of summing is exact.
        let values =
            |len: usize| (0..len).map(|index| T::from((index * 7 % 11) as f32 - 5.0)).collect::<Vec<_>>();
        for code in 0..8 * sizes.len().pow(3) {
            let [rows, inner, columns] = [8, 40, 200].map(|step| sizes[code / step % sizes.len()]);
            let [first, second, accumulate] = [1, 2, 4].map(|bit| code & bit != 0);
            let (left, right) = (values(rows * inner), values(inner * columns));
            let left = Matrix { values: &left, width: if first { rows } else { inner }, transposed: first };
            let right =
                Matrix { values: &right, width: if second { inner } else { columns }, transposed: second };
            let (mut found, mut expected, scale) =
                (values(rows * columns), values(rows * columns), T::from(0.5));
            multiplier.multiply(left, right, Sink { out: &mut found, scale, accumulate });
            blocked(left, right, Sink { out: &mut expected, scale, accumulate });
            assert_eq!(found, expected, "{rows} × {inner} × {columns}, case {}", code % 8);
        }
    }

    #[test]
    fn thin_and_turned_products_match_the_blocked_one() {
        for backend in Backend::available() {
            backend.run(compare_with_the_blocked_product::<f32>).unwrap();
            backend.run(compare_with_the_blocked_product::<f64>).unwrap();
        }
    }
}

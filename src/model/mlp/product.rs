//! Matrix products: the only place that names the crate behind them.

use crate::math::Operand;
use crate::model::dense::{combine_rows, dot_rows};
use crate::operand::{Grad, Real};
use core::any::Any;
use ndarray::{ArrayView2, ArrayViewMut2, LinalgScalar, linalg::general_mat_mul};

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

    fn view(self) -> ArrayView2<'a, T> {
        let shape = (self.values.len() / self.width, self.width);
        let view = ArrayView2::from_shape(shape, self.values).expect("the values fill whole rows");
        if self.transposed { view.reversed_axes() } else { view }
    }
}

type Multiply<T> = fn(Matrix<'_, T>, Matrix<'_, T>, Grad<'_, T>);

/// `left · right`, row-major, into `out`.
pub(super) fn multiply<T: Real>(left: Matrix<'_, T>, right: Matrix<'_, T>, out: Grad<'_, T>) {
    // A blocked product pads a single column, such as a critic's score, to a whole tile.
    if right.width == 1 && !right.transposed {
        return match left.transposed {
            false => dot_rows(left.values, right.values, out),
            true => combine_rows(left.values, Operand::each(right.values), 1, out),
        };
    }
    // This finds the type without making ndarray's traits a public bound of `Real`.
    let candidates: [&dyn Any; 2] = [&(blocked as Multiply<f32>), &(blocked as Multiply<f64>)];
    let found = candidates.into_iter().find_map(<dyn Any>::downcast_ref::<Multiply<T>>);
    found.expect("a Real is f32 or f64")(left, right, out);
}

fn blocked<T: Real + LinalgScalar>(left: Matrix<'_, T>, right: Matrix<'_, T>, out: Grad<'_, T>) {
    let (left, right) = (left.view(), right.view());
    let mut product = ArrayViewMut2::from_shape((left.nrows(), right.ncols()), out.out)
        .expect("the buffer fits the product");
    general_mat_mul(out.scale, &left, &right, if out.accumulate { T::ONE } else { T::ZERO }, &mut product);
}

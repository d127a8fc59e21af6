//! A fully connected layer on the caller's memory.

use super::matrix::{RUN, rows, rows_mut, widths};
use super::scalar_product;
use crate::error::{Assured, Error, Result};
use crate::math::{Values, sweep};
use crate::operand::{Grad, Real, Sink};
use crate::simd::{Engine, Step, dispatch};
use core::num::NonZeroUsize;

/// A fully connected layer, `y = x·K + b`. It is only a shape: the caller owns every buffer.
///
/// The parameters are one slice: the kernel `K`, row-major `[inputs, outputs]` as in TensorFlow,
/// then the bias `b`. Their gradient has the same layout. `x` and `y` hold any number of rows.
/// PyTorch and TFLite store weights as `[outputs, inputs]`, which is [`Linear`](super::Linear).
///
/// ```
/// use losskit::model::{Dense, Optimizer};
/// use losskit::{Grad, kernel};
///
/// const LAYER: Dense = Dense::new(2, 3);
/// let mut parameters = [0.0_f32; LAYER.parameter_count()];
/// let (mut gradient, mut y, x) = (parameters, [0.0; 3], [1.0, -2.0]);
/// for _ in 0..20 {
///     LAYER.forward(&parameters, &x, &mut y)?;
///     kernel::sparse_softmax_cross_entropy_in_place(&mut y, 2)?;
///     LAYER.backward(&x, &y, Grad::overwrite(&mut gradient))?;
///     Optimizer::sgd(0.1).update(&mut parameters, &gradient, &mut [])?;
/// }
/// LAYER.forward(&parameters, &x, &mut y)?;
/// assert!(y[2] > y[0] + 2.0);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "fully_connected")]
pub struct Dense {
    inputs: usize,
    outputs: usize,
}

impl Dense {
    /// A layer between rows of these widths. Calls refuse a width of 0.
    pub const fn new(inputs: usize, outputs: usize) -> Self {
        Self { inputs, outputs }
    }

    /// The width of a row of `x`.
    pub const fn inputs(&self) -> usize {
        self.inputs
    }

    /// The width of a row of `y`.
    pub const fn outputs(&self) -> usize {
        self.outputs
    }

    /// `(inputs + 1) · outputs`, saturating.
    pub const fn parameter_count(&self) -> usize {
        self.inputs.saturating_add(1).saturating_mul(self.outputs)
    }

    /// `y = x·K + b`.
    ///
    /// # Errors
    /// If a length does not fit the layer.
    pub fn forward<T: Real>(&self, parameters: &[T], x: &[T], y: &mut [T]) -> Result<()> {
        Error::check_length("parameters", parameters.len(), self.parameter_count())?;
        let (inputs, outputs) = widths([self.inputs, self.outputs], ("x", x.len()), ("y", y.len()))?;
        let (kernel, bias) = self.split(parameters);
        for (x, y) in rows(x, inputs).zip(rows_mut(y, outputs)) {
            Values::each(bias).copy_to(y);
            combine_rows(kernel, Values::each(x), 1, Sink::accumulate(y));
        }
        Ok(())
    }

    /// The gradient of the parameters, `xᵀ·dy` then the column sums of `dy`, from the gradient `dy`
    /// of the outputs.
    ///
    /// ```
    /// use losskit::{Grad, model::Dense};
    /// let mut gradient = [0.0; 3];
    /// Dense::new(2, 1).backward(&[1.0, 2.0], &[3.0], Grad::overwrite(&mut gradient))?;
    /// assert_eq!(gradient, [3.0, 6.0, 3.0]);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a length does not fit the layer.
    pub fn backward<T: Real>(&self, x: &[T], dy: &[T], grad: Grad<'_, T>) -> Result<()> {
        let Sink { out, scale, accumulate } = grad.into_sink("grad", self.parameter_count())?;
        let (inputs, outputs) = widths([self.inputs, self.outputs], ("x", x.len()), ("dy", dy.len()))?;
        let (kernel, bias) = out.split_at_mut_checked(self.inputs.wrapping_mul(self.outputs)).assured();
        sum_outer_products((x, inputs), (dy, outputs), Sink { out: kernel, scale, accumulate });
        combine_rows(dy, Values::ONE, 1, Sink { out: bias, scale, accumulate });
        Ok(())
    }

    /// The gradient of `x`, `dy·Kᵀ`, for a layer below this one.
    ///
    /// ```
    /// use losskit::{Grad, model::Dense};
    /// let mut dx = [0.0; 2];
    /// Dense::new(2, 1).backward_input(&[1.0, 2.0, 0.5], &[3.0], Grad::overwrite(&mut dx))?;
    /// assert_eq!(dx, [3.0, 6.0]);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a length does not fit the layer.
    pub fn backward_input<T: Real>(&self, parameters: &[T], dy: &[T], grad: Grad<'_, T>) -> Result<()> {
        Error::check_length("parameters", parameters.len(), self.parameter_count())?;
        let (inputs, outputs) = widths([self.inputs, self.outputs], ("grad", grad.len), ("dy", dy.len()))?;
        let len = grad.len;
        let (Sink { out, scale, accumulate }, (kernel, _)) =
            (grad.into_sink("grad", len)?, self.split(parameters));
        for (dy, out) in rows(dy, outputs).zip(rows_mut(out, inputs)) {
            let grad = Sink { out, scale, accumulate };
            if outputs.get() == 1 {
                combine_rows(kernel, Values::each(dy), 1, grad);
            } else {
                dot_rows(kernel, dy, grad);
            }
        }
        Ok(())
    }

    /// Kernel and bias.
    fn split<'a, T>(&self, parameters: &'a [T]) -> (&'a [T], &'a [T]) {
        parameters.split_at_checked(self.inputs.wrapping_mul(self.outputs)).assured()
    }
}

/// `leftᵀ·right`, from two matrices of equally many rows, each with its width.
#[inline(always)]
pub(super) fn sum_outer_products<T: Real>(
    (left, left_width): (&[T], NonZeroUsize),
    (right, right_width): (&[T], NonZeroUsize),
    Sink { out, scale, accumulate }: Sink<'_, T>,
) {
    if left.len() == left_width.get() && matches!(Engine::fitting::<T>(right.len()), Engine::Scalar) {
        return scalar_product::outer(left, right, Sink { out, scale, accumulate });
    }
    for (index, out) in rows_mut(out, right_width).enumerate() {
        let column = Values::each(left).slice(index..left.len());
        combine_rows(right, column, left_width.get(), Sink { out, scale, accumulate });
    }
}

/// `Σᵢ factors[i · stride] · matrix[i]`, over rows as long as the result.
#[inline(never)]
pub(super) fn combine_rows<T: Real>(matrix: &[T], factors: Values<'_, T>, stride: usize, grad: Sink<'_, T>) {
    if cfg!(simd) && grad.out.len() == 1 && stride == 1 && factors.as_constant().is_none() {
        // A single column has no lanes across it, but has them along it.
        return dot_rows(matrix, factors.stored(), grad);
    }
    dispatch!(T, grad.out.len(), combine_rows_lanes(matrix, factors, stride, grad));
}

#[inline(always)]
fn combine_rows_lanes<T: Real, V: Step<T>>(
    zero: V,
    matrix: &[T],
    factors: Values<'_, T>,
    stride: usize,
    Sink { out, scale, accumulate }: Sink<'_, T>,
) {
    if const { V::LANES == 1 } {
        return scalar_product::combine_rows(matrix, factors, stride, Sink { out, scale, accumulate });
    }
    let Some(width) = NonZeroUsize::new(out.len()) else { return };
    sweep(
        zero,
        width.get(),
        out,
        #[inline(always)]
        |at, old| {
            // Two sums take turns, so that neither waits for the other's addition.
            let (mut banked, mut sum, mut other) = (zero, zero, zero);
            for (index, row) in rows(matrix, width).enumerate() {
                let factor = zero.splat(factors.get(index.wrapping_mul(stride)));
                (sum, other) = (other, at.load(row).mul_add(factor, sum));
                if index % RUN == RUN - 1 {
                    (banked, sum, other) = (banked + (sum + other), zero, zero);
                }
            }
            (Sink::combine(accumulate, at, old, (banked + (sum + other)) * zero.splat(scale)), [])
        },
    );
}

/// The dot product of each row with `vector`.
#[inline(never)]
pub(super) fn dot_rows<T: Real>(matrix: &[T], vector: &[T], grad: Sink<'_, T>) {
    dispatch!(T, vector.len(), dot_rows_lanes(matrix, vector, grad));
}

#[inline(always)]
fn dot_rows_lanes<T: Real, V: Step<T>>(zero: V, matrix: &[T], vector: &[T], grad: Sink<'_, T>) {
    if const { V::LANES == 1 } {
        return scalar_product::dot_rows(matrix, vector, grad);
    }
    let Some(width) = NonZeroUsize::new(vector.len()) else { return };
    for (row, slot) in rows(matrix, width).zip(grad.out) {
        let [dot] = sweep(
            zero,
            width.get(),
            None,
            #[inline(always)]
            |at, _| (zero, [at.load(row) * at.load(vector)]),
        );
        *slot = dot.value() * grad.scale + slot.only_if(grad.accumulate);
    }
}

//! A fully connected layer on the caller's memory.

use crate::error::{Assured, Error, Result};
use crate::operand::{Grad, Real, Sink};
use crate::product::{Matrix, batch_rows, fill_rows, multiply, sum_rows};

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
        let rows = batch_rows([self.inputs, self.outputs], ("x", x.len()), ("y", y.len()))?;
        let (kernel, bias) = self.split(parameters);
        fill_rows(bias, y);
        multiply(Matrix::new(x, rows, self.inputs), self.matrix(kernel), Sink::accumulate(y));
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
        let rows = batch_rows([self.inputs, self.outputs], ("x", x.len()), ("dy", dy.len()))?;
        let (kernel, bias) = out.split_at_mut_checked(self.inputs.wrapping_mul(self.outputs)).assured();
        let (x, slopes) = (Matrix::new(x, rows, self.inputs), Matrix::new(dy, rows, self.outputs));
        multiply(x.transposed(), slopes, Sink { out: kernel, scale, accumulate });
        sum_rows(dy, Sink { out: bias, scale, accumulate });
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
        let rows = batch_rows([self.inputs, self.outputs], ("grad", grad.len), ("dy", dy.len()))?;
        let (len, kernel) = (grad.len, self.matrix(self.split(parameters).0));
        multiply(Matrix::new(dy, rows, self.outputs), kernel.transposed(), grad.into_sink("grad", len)?);
        Ok(())
    }

    #[inline(always)]
    fn matrix<'a, T>(&self, kernel: &'a [T]) -> Matrix<&'a [T]> {
        Matrix::new(kernel, self.inputs, self.outputs)
    }

    /// Kernel and bias.
    fn split<'a, T>(&self, parameters: &'a [T]) -> (&'a [T], &'a [T]) {
        parameters.split_at_checked(self.inputs.wrapping_mul(self.outputs)).assured()
    }
}

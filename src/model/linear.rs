//! A fully connected layer whose weights have a row for each output.

use crate::error::{Error, Result};
use crate::operand::{Grad, Real, Sink};
use crate::product::{Matrix, batch_rows, fill_rows, multiply, sum_rows};

/// A fully connected layer, `y = x·Wᵀ + b`, as PyTorch's `Linear` and TFLite's `FULLY_CONNECTED`
/// store it. It is only a shape: the caller owns every buffer.
///
/// The weights `W` are row-major `[outputs, inputs]`, and the optional bias `b` is a slice of its
/// own. So a class is added by appending a row to one and a number to the other. `x` and `y` hold
/// any number of rows. [`Dense`](super::Dense) has Keras's layout.
///
/// ```
/// use losskit::model::Linear;
/// let (mut weights, mut bias) = (vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0], vec![10.0, 20.0]);
/// let (x, mut y) = ([1.0, 0.0, -2.0], [0.0; 3]);
/// Linear::new(3, 2).forward(&weights, Some(&bias), &x, &mut y[..2])?;
/// assert_eq!(y[..2], [5.0, 12.0]);
///
/// weights.extend([7.0, 8.0, 9.0]);
/// bias.push(30.0);
/// Linear::new(3, 3).forward(&weights, Some(&bias), &x, &mut y)?;
/// assert_eq!(y, [5.0, 12.0, 19.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "fully_connected")]
pub struct Linear {
    inputs: usize,
    outputs: usize,
}

impl Linear {
    /// A layer between rows of these widths. Calls refuse a width of 0.
    pub const fn new(inputs: usize, outputs: usize) -> Self {
        Self { inputs, outputs }
    }

    /// `y = x·Wᵀ + b`.
    ///
    /// # Errors
    /// If a length does not fit the layer.
    pub fn forward<T: Real>(&self, weights: &[T], bias: Option<&[T]>, x: &[T], y: &mut [T]) -> Result<()> {
        Error::check_length("weights", weights.len(), self.weight_count())?;
        Error::check_length("bias", bias.map_or(self.outputs, <[T]>::len), self.outputs)?;
        let rows = batch_rows([self.inputs, self.outputs], ("x", x.len()), ("y", y.len()))?;
        fill_rows(bias.unwrap_or_default(), y);
        let (x, weights) =
            (Matrix::new(x, rows, self.inputs), Matrix::new(weights, self.outputs, self.inputs));
        multiply(x, weights.transposed(), Sink { out: y, scale: T::ONE, accumulate: bias.is_some() });
        Ok(())
    }

    /// The gradients of the weights, `dyᵀ·x`, and of the bias, the column sums of `dy`, from the
    /// gradient `dy` of the outputs.
    ///
    /// ```
    /// use losskit::{Grad, model::Linear};
    /// let (mut weight_grad, mut bias_grad) = ([0.0; 4], [0.0; 2]);
    /// let grads = (Grad::overwrite(&mut weight_grad), Grad::overwrite(&mut bias_grad));
    /// Linear::new(2, 2).backward(&[1.0, 2.0], &[3.0, 5.0], grads.0, Some(grads.1))?;
    /// assert_eq!((weight_grad, bias_grad), ([3.0, 6.0, 5.0, 10.0], [3.0, 5.0]));
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a length does not fit the layer.
    pub fn backward<T: Real>(
        &self,
        x: &[T],
        dy: &[T],
        weight_grad: Grad<'_, T>,
        bias_grad: Option<Grad<'_, T>>,
    ) -> Result<()> {
        let weight_grad = weight_grad.into_sink("weight_grad", self.weight_count())?;
        let rows = batch_rows([self.inputs, self.outputs], ("x", x.len()), ("dy", dy.len()))?;
        if let Some(grad) = bias_grad {
            sum_rows(dy, grad.into_sink("bias_grad", self.outputs)?);
        }
        multiply(
            Matrix::new(dy, rows, self.outputs).transposed(),
            Matrix::new(x, rows, self.inputs),
            weight_grad,
        );
        Ok(())
    }

    /// The gradient of `x`, `dy·W`, for a layer below this one.
    ///
    /// ```
    /// use losskit::{Grad, model::Linear};
    /// let mut dx = [0.0; 2];
    /// Linear::new(2, 2).backward_input(&[1.0, 2.0, 3.0, 4.0], &[1.0, 10.0], Grad::overwrite(&mut dx))?;
    /// assert_eq!(dx, [31.0, 42.0]);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a length does not fit the layer.
    pub fn backward_input<T: Real>(&self, weights: &[T], dy: &[T], grad: Grad<'_, T>) -> Result<()> {
        Error::check_length("weights", weights.len(), self.weight_count())?;
        let len = grad.len;
        let rows = batch_rows([self.inputs, self.outputs], ("grad", len), ("dy", dy.len()))?;
        let weights = Matrix::new(weights, self.outputs, self.inputs);
        multiply(Matrix::new(dy, rows, self.outputs), weights, grad.into_sink("grad", len)?);
        Ok(())
    }

    #[inline]
    const fn weight_count(&self) -> usize {
        self.inputs.saturating_mul(self.outputs)
    }
}

//! The weights of a fully connected layer, in either layout and any storage.

use crate::error::{Error, Result};
use crate::operand::{Grad, Logits, Real, Sink};
use crate::product::{Matrix, Stored, batch_rows, fill_rows, multiply, multiply_stored};
use core::ops::Range;

/// Applies a fully connected layer to weights that you own, such as a language model's output layer.
///
/// It computes `y = x·K + b`, and allocates nothing. The weights may have either layout, and any type that
/// [`Logits`] can hold, such as bf16.
///
/// ```
/// use losskit::{Grad, Logits, View, tensor::Projection};
/// let weights = [[1_i8, 2, 3], [4, 5, 6]];
/// let layer = Projection::linear(Logits::int8(View::matrix(&weights), 0.5, 0)?)?.bias(&[10.0, 20.0])?;
/// let (mut y, mut dx) = ([0.0_f32; 2], [0.0; 3]);
/// layer.forward(&[2.0, 0.0, -4.0], &mut y)?;
/// layer.backward_input(&[2.0, 0.0], Grad::overwrite(&mut dx))?;
/// assert_eq!((y, dx), ([5.0, 12.0], [1.0, 2.0, 3.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[doc(alias = "matmul", alias = "gemm", alias = "lm_head")]
pub struct Projection<'a, T> {
    weights: Logits<'a, T>,
    /// Whether the weights have a row for each output.
    is_linear: bool,
    /// Empty if there is none.
    bias: &'a [T],
}

impl<'a, T: Real> Projection<'a, T> {
    /// Creates the layer from weights of shape `[outputs, inputs]`, as PyTorch and TFLite store them.
    ///
    /// # Errors
    /// Unless they have two axes, neither of size 0.
    pub fn linear(weights: impl Into<Logits<'a, T>>) -> Result<Self> {
        Self::new(weights.into(), true)
    }

    /// Creates the layer from a kernel of shape `[inputs, outputs]`, as Keras and Flax store it.
    ///
    /// # Errors
    /// As [`linear`](Self::linear).
    pub fn dense(kernel: impl Into<Logits<'a, T>>) -> Result<Self> {
        Self::new(kernel.into(), false)
    }

    fn new(weights: Logits<'a, T>, is_linear: bool) -> Result<Self> {
        match weights.shape() {
            &[rows, columns] if rows > 0 && columns > 0 => Ok(Self { weights, is_linear, bias: &[] }),
            shape => Err(Error::shape("weights", shape, "two axes, neither of size 0", None)),
        }
    }

    /// Adds one number to each output.
    ///
    /// # Errors
    /// If there are not as many as outputs.
    pub fn bias(self, bias: &'a [T]) -> Result<Self> {
        Error::check_length("bias", bias.len(), self.outputs()).map(|()| Self { bias, ..self })
    }

    /// The width of a row of `x`.
    pub fn inputs(&self) -> usize {
        self.kernel().rows
    }

    /// The width of a row of `y`.
    pub fn outputs(&self) -> usize {
        self.kernel().columns
    }

    /// Applies the layer to any number of rows: `y = x·K + b`.
    ///
    /// # Errors
    /// If a length does not fit the layer.
    pub fn forward(&self, x: &[T], y: &mut [T]) -> Result<()> {
        let rows = self.rows(("x", x.len()), ("y", y.len()))?;
        fill_rows(self.bias, y);
        let out = Sink { out: y, scale: T::ONE, accumulate: !self.bias.is_empty() };
        self.multiply(Matrix::new(x, rows, self.inputs()), self.kernel(), out);
        Ok(())
    }

    /// The gradient of `x`, `dy·Kᵀ`, from the gradient `dy` of the outputs. That of the weights does not
    /// depend on them, and is [`Linear`](crate::model::Linear::backward)'s or
    /// [`Dense`](crate::model::Dense::backward)'s.
    ///
    /// # Errors
    /// If a length does not fit the layer.
    pub fn backward_input(&self, dy: &[T], grad: Grad<'_, T>) -> Result<()> {
        let (rows, len) = (self.rows(("grad", grad.len), ("dy", dy.len()))?, grad.len);
        self.multiply(
            Matrix::new(dy, rows, self.outputs()),
            self.kernel().transposed(),
            grad.into_sink("grad", len)?,
        );
        Ok(())
    }

    /// Some of the outputs of each row of `x`, whose lengths fit.
    pub(crate) fn forward_part(&self, x: &[T], outputs: Range<usize>, y: &mut [T]) {
        fill_rows(self.bias.get(outputs.clone()).unwrap_or_default(), y);
        let x = Matrix::new(x, x.len().checked_div(self.inputs()).unwrap_or(0), self.inputs());
        let out = Sink { out: y, scale: T::ONE, accumulate: !self.bias.is_empty() };
        multiply_stored(&x, &self.kernel().columns(outputs), out);
    }

    /// `K`, which is `[inputs, outputs]`.
    #[inline]
    pub(crate) fn kernel(&self) -> Stored<'_, T> {
        let Logits { source, shape } = &self.weights;
        let stored = Matrix::new(source, shape.size(0), shape.size(1));
        if self.is_linear { stored.transposed() } else { stored }
    }

    fn rows(&self, input: (&'static str, usize), output: (&'static str, usize)) -> Result<usize> {
        batch_rows([self.inputs(), self.outputs()], input, output)
    }

    fn multiply(&self, left: Matrix<&[T]>, right: Stored<'_, T>, out: Sink<'_, T>) {
        match self.weights.source.as_slice() {
            Some(values) => multiply(left, right.over(values), out),
            None => multiply_stored(&left, &right, out),
        }
    }
}

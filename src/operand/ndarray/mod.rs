//! ndarray's arrays as inputs and outputs, without a copy.

mod operands;
pub(super) mod pieces;

use super::View;
use crate::error::{Error, ErrorKind, Result};
use ndarray::{ArrayRef, ArrayView, Dimension};

const SCATTERED_INPUT: Error = Error::new(
    ErrorKind::Unsupported,
    "array",
    "is not contiguous in row-major order; copy it with `as_standard_layout()`",
);
const SCATTERED_OUTPUT: Error = Error::new(
    ErrorKind::Unsupported,
    "output array",
    "is not contiguous in row-major order; write to a new `Array::zeros(shape)`, then `assign` that",
);

/// Lends any array or view of ndarray 0.17 to this crate, without a copy. Sealed.
///
/// It must be contiguous. For any other, see [`Logits::ndarray`](crate::Logits::ndarray).
///
/// ```
/// use losskit::{Grad, Labels, Loss, NdarrayExt, Weights, loss::SoftmaxCrossEntropy};
/// use ndarray::{Array, array};
/// let (logits, ids) = (array![[1.0_f32, 1.0], [0.0, 0.0]], array![0, 1]);
/// let mut grad = Array::zeros(logits.raw_dim());
/// SoftmaxCrossEntropy::new().forward_backward(
///     logits.as_input()?,
///     Labels::classes(ids.as_input()?),
///     Weights::ONE,
///     Grad::overwrite(grad.as_output()?),
/// )?;
/// assert_eq!(grad, array![[-0.25, 0.25], [0.25, -0.25]]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[expect(private_bounds, reason = "a private supertrait seals the trait")]
pub trait NdarrayExt<T>: Sealed {
    /// The elements with their shape: for logits, labels, class ids and weights.
    ///
    /// # Errors
    /// If they are not contiguous in row-major order, or have more than six axes.
    fn as_input(&self) -> Result<View<'_, T>>;

    /// The elements as a buffer: for gradients, unreduced losses and predictions. A call checks
    /// the length of a buffer, not its shape.
    ///
    /// # Errors
    /// If they are not contiguous in row-major order.
    fn as_output(&mut self) -> Result<&mut [T]>;
}

trait Sealed {}

impl<T, D> Sealed for ArrayRef<T, D> {}

impl<T, D: Dimension> NdarrayExt<T> for ArrayRef<T, D> {
    fn as_input(&self) -> Result<View<'_, T>> {
        self.view().try_into()
    }

    fn as_output(&mut self) -> Result<&mut [T]> {
        self.as_slice_mut().ok_or(SCATTERED_OUTPUT)
    }
}

/// As [`NdarrayExt::as_input`], but the result may outlive the `ArrayView`.
///
/// ```
/// use ndarray::{array, s};
/// let data = array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
/// let batch = losskit::View::try_from(data.slice(s![1.., ..]))?;
/// assert_eq!(batch.as_slice(), [3.0, 4.0, 5.0, 6.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
impl<'a, T, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a, T> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        Self::new(array.to_slice().ok_or(SCATTERED_INPUT)?, array.shape())
    }
}

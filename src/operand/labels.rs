//! What the outputs should have been.

use super::source::Decoder;
use super::{ClassId, Ids, LabelLists, Real, Shape, Source, View, Weights};
use crate::error::{Error, ErrorKind, Result};
use core::any::Any;
use core::fmt;
use core::panic::RefUnwindSafe;

/// The targets of a loss. A type of their own, so that swapping them with the logits does not
/// compile. They never broadcast.
///
/// ```
/// use losskit::{Labels, Loss, View, Weights, loss::SoftmaxCrossEntropy};
/// let logits = View::matrix(&[[0.5, 2.0], [1.0, -1.0]]);
/// let loss = |labels| SoftmaxCrossEntropy::new().forward(logits, labels, Weights::ONE);
/// let one_hot = View::matrix(&[[0.0, 1.0], [1.0, 0.0]]);
/// assert_eq!(loss(Labels::classes(&[1, 0]))?.value(), loss(Labels::dense(one_hot))?.value());
/// # Ok::<(), losskit::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Labels<'a, T> {
    pub(crate) given: Given<'a, T>,
    pub(crate) shape: Shape,
}

/// The forms that labels come in. A head turns the last three into the others before a loss sees them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Given<'a, T> {
    Nothing,
    Dense(Source<'a, T>),
    /// Class ids, or through the decoder one value per logit.
    Integers(Ids<'a>, Decoder<T>),
    Names(&'a [&'a str], Reader),
    Lists(&'a LabelLists<'a>, Reader),
    PerHead(&'a [(Labels<'a, T>, Option<Weights<'a, T>>)]),
}

/// The code that turns labels into numbers. Their constructor installs it, so that only a program with
/// such labels links it. Its type is the heads' own.
#[derive(Clone, Copy)]
pub(crate) struct Reader(pub(crate) &'static (dyn Any + Sync + RefUnwindSafe));

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Reader")
    }
}

impl<'a, T: Real> Labels<'a, T> {
    /// No labels, for the losses that take none.
    pub const NONE: Self = Self { given: Given::Nothing, shape: Shape::SCALAR };

    /// One value per logit, in the logits' shape.
    #[inline]
    pub fn dense(values: impl Into<View<'a, T>>) -> Self {
        let View { data, shape } = values.into();
        Self { given: Given::Dense(Source::native(data)), shape }
    }

    /// [Dense](Self::dense) labels in IEEE half precision.
    #[cfg(feature = "half")]
    pub fn f16(values: impl Into<View<'a, half::f16>>) -> Self {
        let View { data, shape } = values.into();
        Self { given: Given::Dense(Source::half(data)), shape }
    }

    /// [Dense](Self::dense) labels as brain floats, such as the logits of a teacher.
    ///
    /// ```
    /// use losskit::{Labels, Loss, Weights, loss::KlDivergence};
    /// let teacher = [half::bf16::ONE; 2];
    /// assert_eq!(KlDivergence::new().forward(&[3.0_f32; 2], Labels::bf16(&teacher), Weights::ONE)?.value(), 0.0);
    /// # Ok::<(), losskit::Error>(())
    /// ```
    #[cfg(feature = "half")]
    pub fn bf16(values: impl Into<View<'a, half::bf16>>) -> Self {
        let View { data, shape } = values.into();
        Self { given: Given::Dense(Source::half(data)), shape }
    }

    /// Integer labels. For a loss over classes, one id per row: the logits' shape without its class
    /// axis, or with a size of 1 there. For an elementwise loss, one per logit.
    #[inline]
    pub fn classes<I: ClassId + 'a>(ids: impl Into<View<'a, I>>) -> Self {
        let View { data, shape } = ids.into();
        Self { given: Given::Integers(Ids::of(data), I::real_decoder()), shape }
    }

    /// The same dense label for every logit.
    pub const fn constant(value: T) -> Self {
        Self { given: Given::Dense(Source::constant(value)), shape: Shape::SCALAR }
    }

    /// The labels of each member of a [`MultiHead`](crate::head::MultiHead), in order, each with
    /// example weights of its own or `None` for those of the call.
    pub const fn per_head(labels: &'a [(Self, Option<Weights<'a, T>>)]) -> Self {
        Self { given: Given::PerHead(labels), shape: Shape::SCALAR }
    }

    /// Reads a slice of a larger tensor, as [`Logits::strided`](crate::Logits::strided) does.
    ///
    /// # Errors
    /// As `Logits::strided`, or unless the labels are a tensor of numbers.
    pub fn strided(self, shape: &[usize], strides: &[usize]) -> Result<Self> {
        let (len, shape) = (self.shape.count(), Shape::new(shape)?);
        let given = match self.given {
            Given::Dense(values) if values.as_constant().is_none() => {
                Given::Dense(values.strided(len, &shape, strides)?)
            }
            Given::Integers(ids, decoder) => Given::Integers(ids.strided(len, &shape, strides)?, decoder),
            _ => return Err(Error::new(ErrorKind::Unsupported, "strides", "need dense or integer labels")),
        };
        Ok(Self { given, shape })
    }
}

impl<'a, T: Real> Given<'a, T> {
    /// Class ids that are worked out on demand.
    #[inline(always)]
    pub(crate) fn computed_ids(ids: Ids<'a>) -> Self {
        // Only stored integers go through their decoder.
        Self::Integers(ids, |_, _, _| crate::error::impossible(()))
    }

    /// Dense or integer labels, as real numbers.
    pub(crate) fn numbers(&'a self) -> Result<Source<'a, T>> {
        match self {
            Self::Dense(values) => Ok(*values),
            Self::Integers(ids, decoder) => Ok(ids.as_reals(*decoder)),
            other => Err(other.refusal()),
        }
    }

    /// Why a loss that needs numbers cannot take these labels.
    #[cold]
    pub(crate) fn refusal(&self) -> Error {
        let problem = match self {
            Self::Nothing => "are missing, and this loss needs them",
            Self::Dense(_) => "must be one class per example, not dense",
            Self::Integers(..) => "must be dense for this loss, not integers",
            Self::Names(..) => "are names, which only a binary or multi-class head takes",
            Self::Lists(..) => "are lists, which only a multi-label head takes",
            Self::PerHead(_) => "are per head, which only a multi-head takes",
        };
        Error::new(ErrorKind::Label, "labels", problem)
    }
}

//! Cosine distance along any axis.

use super::driver::{Layout, Span, Terms, drive};
use super::each_row::{Rows, check_hollow, dense_labels};
use super::{Call, Compute, Outputs, Reduced};
use crate::error::{Error, ErrorKind, MAX_RANK, Result};
use crate::kernel::{Loaded, Row};
use crate::math::{Operand, Total, sweep, two_sum};
use crate::operand::{Buffer, Grad, Real, Reduction, Shape, Source};
use crate::simd::{Step, dispatch};
use core::num::NonZeroUsize;

/// `l = 1 - Σⱼ xⱼ·yⱼ` along one axis, for predictions `x` and labels `y` that **already have unit
/// length**: as in TensorFlow, nothing is normalized here.
///
/// The losses keep that axis with size 1, and weights broadcast to that shape. The error is a few
/// roundings of 1, like that of the unit lengths, even for a much smaller distance.
///
/// ```
/// use losskit::{Grad, Labels, Loss, View, Weights, loss::CosineDistance};
/// let (x, y) = (View::matrix(&[[1.0, 0.0], [0.0, 1.0]]), View::matrix(&[[1.0, 1.0], [0.0, 0.0]]));
/// let (loss, mut grad) = (CosineDistance::new().axis(0), [0.0; 4]);
/// let mean = loss.forward_backward(x, Labels::dense(y), Weights::ONE, Grad::overwrite(&mut grad))?;
/// assert_eq!((mean.value(), grad), (0.5, [-0.5, -0.5, 0.0, 0.0]));
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "cosine_distance", alias = "CosineEmbeddingLoss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CosineDistance<T> {
    axis: isize,
    reduction: Reduction<T>,
}

loss_options!(CosineDistance);

impl<T: Real> CosineDistance<T> {
    /// Along the last axis, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { axis: -1, reduction: Reduction::MeanByNonzero }
    }

    /// The axis that the vectors lie along. A negative one counts from the end.
    #[doc(alias = "dim")]
    #[must_use]
    pub const fn axis(self, axis: isize) -> Self {
        Self { axis, ..self }
    }

    fn layout(&self, logits: &Shape) -> Result<Layout> {
        let rank = logits.sizes().len();
        let axis = if self.axis < 0 { rank.wrapping_add_signed(self.axis) } else { self.axis.unsigned_abs() };
        let Some((&width, inner)) = logits.sizes().get(axis..).and_then(<[usize]>::split_first) else {
            let needs = "an axis of the logits, in [-rank, rank)";
            return Err(Error::integer(ErrorKind::InvalidOption, "axis", self.axis, needs));
        };
        let mut sizes = [1; MAX_RANK];
        for (index, (slot, &size)) in sizes.iter_mut().zip(logits.sizes()).enumerate() {
            *slot = if index == axis { 1 } else { size };
        }
        let group = NonZeroUsize::new(inner.iter().product()).unwrap_or(NonZeroUsize::MIN);
        Ok(Layout { group, ..Layout::rows(Shape::new(sizes.get(..rank).unwrap_or_default())?, width) })
    }
}

impl<T: Real> Compute<T> for CosineDistance<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Outputs<'_, T>) -> Result<Reduced<T>> {
        let layout = self.layout(&call.logits.shape)?;
        check_hollow("logits", &call.logits.shape, layout.shape.count())?;
        let labels = dense_labels(call)?;
        let terms =
            Vectors { logits: &call.logits.source, labels, width: layout.width, stride: layout.group };
        drive(&terms, &layout, call.weights, self.reduction, outputs)
    }

    fn takes_rows_alone(&self, rank: usize) -> bool {
        self.axis == -1 || (self.axis, rank) == (1, 2)
    }
}

/// Vectors of `width` elements, each `stride` from the next.
struct Vectors<'a, T> {
    logits: &'a Source<'a, T>,
    labels: Operand<'a, T>,
    width: usize,
    stride: NonZeroUsize,
}

impl<T: Real> Terms<T> for Vectors<'_, T> {
    fn evaluate(&self, span: Span<'_, T>) -> Total<T> {
        span.with_rows(|rows| {
            if self.stride.get() == 1 {
                dispatch!(T, self.width, contiguous(self, rows));
            } else {
                self.interleaved(rows);
            }
        })
    }
}

#[inline(always)]
fn contiguous<T: Real, V: Step<T>>(zero: V, vectors: &Vectors<'_, T>, rows: Rows<'_, T>) {
    let (len, mut buffer) = (vectors.width, Buffer::new());
    rows.each(
        len,
        #[inline(always)]
        |index, Grad { out, scale, accumulate }| {
            let start = index * len;
            let row =
                Row { source: *vectors.logits, start, len, beside: vectors.labels.slice(start..start + len) };
            let [product] = row.pass(
                zero,
                &mut buffer,
                out,
                #[inline(always)]
                |Loaded { logit, beside, old }| {
                    let gradient = beside * zero.splat(-scale);
                    (if accumulate { gradient + old } else { gradient }, [logit * beside])
                },
            );
            T::ONE - product.value()
        },
    );
}

impl<T: Real> Vectors<'_, T> {
    /// Takes neighbouring vectors side by side. Runs of them differ in length and so in backend;
    /// they agree to the bit because no multiplication is fused with an addition.
    #[inline(never)]
    fn interleaved(&self, Rows { range, weights, mut losses, mut grad }: Rows<'_, T>) {
        let origin = (range.start - range.start % self.stride) * self.width;
        let mut done = 0;
        while !losses.is_empty() {
            let (index, column) = (range.start + done, (range.start + done) % self.stride);
            let len = losses.len().min(self.stride.get() - column);
            let Some(run) = losses.split_off_mut(..len) else { return };
            let first = (index - column) * self.width + column;
            let grad = grad.slice(first - origin..grad.out.len());
            dispatch!(T, len, side_by_side(self, first, weights.slice(done..done + len), run, grad));
            done += len;
        }
    }
}

/// The vectors that start at logit `first` and its neighbours; `grad` starts there too.
#[inline(always)]
fn side_by_side<T: Real, V: Step<T>>(
    zero: V,
    vectors: &Vectors<'_, T>,
    first: usize,
    weights: Operand<'_, T>,
    losses: &mut [T],
    mut grad: Grad<'_, T>,
) {
    let (len, mut products, mut errors) = (losses.len(), Buffer::<T>::new(), Buffer::<T>::new());
    let (products, errors) = (products.take(len), errors.take(len));
    losses.fill(T::ONE);
    for offset in (0..vectors.width).map(|step| step * vectors.stride.get()) {
        let labels = vectors.labels.slice(first + offset..first + offset + len);
        vectors.logits.copy_to(first + offset, products);
        sweep(
            zero,
            len,
            products,
            #[inline(always)]
            |at, logits| (at.load(logits) * at.read(labels), []),
        );
        for ((loss, error), &product) in losses.iter_mut().zip(&mut *errors).zip(&*products) {
            let (rounded, lost) = two_sum(*loss, *error - product);
            (*loss, *error) = (rounded, lost.only_if(lost.is_finite()));
        }
        let Grad { out, scale, accumulate } = grad.slice(offset..offset + len);
        sweep(
            zero,
            out.len(),
            out,
            #[inline(always)]
            |at, old| {
                let weight = at.read(weights);
                let gradient = (at.read(labels) * (weight * zero.splat(-scale))).zero_if(weight.is_zero());
                (Grad::combine(accumulate, at, old, gradient), [])
            },
        );
    }
}

//! The Dice and Tversky losses.

mod tile;

use super::driver::{Reducer, check_empty_rows, misshapen_dense};
use super::{Call, Compute, Reduced, Writes};
use crate::error::{Error, ErrorKind, InRange, Result};
use crate::kernel::one_by_one::weighed;
use crate::operand::{Geometry, Given, Grad, LAST_AXIS, Real, Reduction, Shape, Source, check_factors};
use core::num::NonZeroUsize;
use tile::{Activation, MOST_CLASSES, Mask, Overlap, Pixels};

/// The segmentation loss for shapes that cover few pixels.
///
/// It is one minus the overlap of the predicted probabilities `p` with the labels `y`:
///
/// `l = 1 - (2·Σ min(p, y) + s) / (Σ p + Σ y + s)`.
///
/// The sums run over the pixels of one image and class, and `0 / 0` gives a loss of 0. For labels of 0 and 1 the
/// minimum is the usual product; unlike that, it lets a soft label reach a loss of 0.
///
/// Without an [axis](Self::axis) there is one class. Of the other axes, the first holds the images if there are
/// several, and the rest the pixels. So the losses, which the weights lie over, are `[images, classes]` without
/// the axes that are not there. There may be 192 classes, and 16 on a microcontroller.
///
/// Labels are in [0, 1] and in the shape of the logits, or one class id per pixel if there are several
/// classes. The labels of a single class may lack its axis.
///
/// The loss is after Milletari et al. (2016), without the squares in their denominator.
///
/// ```
/// use losskit::{Labels, Loss, View, Weights, loss::Dice};
/// // Two images of three pixels, one of which is void.
/// let (predicted, truth) = (View::matrix(&[[1.0, 1.0, 0.0], [0.0, 1.0, 1.0]]), [[1, 1, 0], [1, 1, 255_u8]]);
/// let mut each = [0.0_f32; 2];
/// let loss = Dice::new().probabilities(true).ignore_label(255);
/// loss.unreduced(predicted, Labels::classes(View::matrix(&truth)), Weights::ONE, &mut each)?;
/// assert_eq!(each, [0.0, 1.0 / 3.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "DiceLoss", alias = "Tversky")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dice<T> {
    softmax: bool,
    probabilities: bool,
    costs: Option<[T; 2]>,
    smoothing: T,
    per_batch: bool,
    ignored: Option<i64>,
    axis: Option<isize>,
    reduction: Reduction<T>,
}

loss_options!(Dice);

impl<T: Real> Dice<T> {
    /// Creates the loss with its defaults: the sigmoid of one class, a loss for each image, `s = 0`, and the
    /// mean over the nonzero weights.
    pub const fn new() -> Self {
        Self {
            softmax: false,
            probabilities: false,
            costs: None,
            smoothing: T::ZERO,
            per_batch: false,
            ignored: None,
            axis: None,
            reduction: Reduction::MeanByNonzero,
        }
    }

    /// Takes the softmax over the classes, which are on the last axis unless [`axis`](Self::axis) says otherwise.
    #[must_use]
    pub const fn softmax(self, softmax: bool) -> Self {
        Self { softmax, ..self }
    }

    /// Takes the predictions as they are, without a sigmoid or softmax. One outside [0, 1] is an error.
    #[must_use]
    pub const fn probabilities(self, probabilities: bool) -> Self {
        Self { probabilities, ..self }
    }

    /// The axis that holds the classes: 1 for `[N, C, H, W]`. A negative one counts from the end.
    #[must_use]
    pub const fn axis(self, axis: isize) -> Self {
        Self { axis: Some(axis), ..self }
    }

    /// Tversky's loss, which prices the two mistakes apart: `l = M / (M + Σ min(p, y) + s / 2)`, with
    /// `M = false_positive · Σ max(p - y, 0) + false_negative · Σ max(y - p, 0)`. Both are finite and not
    /// negative. Dice has 0.5 for each, and Jaccard's loss 1.
    #[must_use]
    pub const fn tversky(self, false_positive: T, false_negative: T) -> Self {
        Self { costs: Some([false_positive, false_negative]), ..self }
    }

    /// Sets the smoothing `s`, which is finite and not negative. Without it, an image that lacks a class has
    /// no gradient for that class, and a loss of 1 until every probability has underflowed to 0.
    #[must_use]
    pub const fn smoothing(self, smoothing: T) -> Self {
        Self { smoothing, ..self }
    }

    /// Sums over the whole batch, as over one image. The losses of shards then do not add up to that of the whole.
    #[must_use]
    pub const fn per_batch(self, per_batch: bool) -> Self {
        Self { per_batch, ..self }
    }

    /// Leaves what has this label out of every sum, such as the void pixels that are marked 255.
    #[doc(alias = "ignore_index")]
    #[must_use]
    pub const fn ignore_label(self, label: i64) -> Self {
        Self { ignored: Some(label), ..self }
    }

    fn costs(&self) -> [T; 2] {
        self.costs.unwrap_or([T::from(0.5); 2])
    }

    /// Checks the options and shapes. Returns the pixels, and the shape of the losses.
    #[inline(never)]
    fn plan<'a>(&self, call: &'a Call<'a, T>) -> Result<(Pixels<'a, T>, Shape)> {
        check_factors("tversky", &self.costs())?;
        check_factors("smoothing", &[self.smoothing])?;
        let shape = call.shape;
        let axis = self.axis.or(self.softmax.then_some(LAST_AXIS));
        let axis = axis.map(|axis| shape.class_axis(call.axis_or_own(axis))).transpose()?;
        let (geometry, places) = match axis {
            Some(axis) => (Geometry::along(shape, axis), shape.without(axis)),
            None => (Geometry::matrix(shape.count(), 1), *shape),
        };
        if geometry.classes > MOST_CLASSES {
            let needs = if cfg!(hosted) { "at most 192" } else { "at most 16" };
            return Err(Error::integer(ErrorKind::Unsupported, "classes", geometry.classes, needs));
        }
        let is_per_pixel = axis.is_some_and(|axis| call.label_shape.is_one_per_row(axis, &places));
        let mask = match call.labels {
            Given::Integers(ids, _) if is_per_pixel && geometry.classes > 1 => Mask::Ids(ids),
            labels => Mask::Dense(labels.numbers()?),
        };
        let fits = call.label_shape == shape || (is_per_pixel && geometry.classes == 1);
        if matches!(&mask, Mask::Dense(labels) if labels.as_constant().is_none() && !fits) {
            return Err(misshapen_dense(call.label_shape.sizes(), shape.sizes()));
        }
        let images = (!self.per_batch && places.rank() > 1 && axis != Some(0)).then(|| places.size(0));
        let losses = match (images, axis) {
            (Some(images), Some(_)) => Shape::matrix(images, geometry.classes),
            (Some(images), None) => Shape::vector(images),
            (None, Some(_)) => Shape::vector(geometry.classes),
            (None, None) => Shape::SCALAR,
        };
        check_empty_rows("logits", shape, losses.count())?;
        let per_image = geometry.rows.checked_div(images.unwrap_or(1)).unwrap_or(0);
        let activation = match (self.probabilities, self.softmax) {
            (true, _) => Activation::None,
            (false, true) => Activation::Softmax,
            (false, false) => Activation::Sigmoid,
        };
        Ok((Pixels { geometry, per_image, mask, ignored: self.ignored, activation }, losses))
    }

    /// The loss, and its derivative in a probability that is above its label and in one that is below.
    fn conclude(&self, overlap: &Overlap<T>) -> (T, [T; 2]) {
        let ([shared, surplus, shortfall], [above, below]) = (overlap.map(|sum| sum.value()), self.costs());
        let (right, wrong) = (shared + self.smoothing * T::from(0.5), surplus * above + shortfall * below);
        let whole = right + wrong;
        if whole.is_zero() {
            return (T::ZERO, [T::ZERO; 2]);
        }
        let (loss, rest) = (wrong / whole, right / whole);
        (loss, [(above * rest / whole).at_most(T::MAX), (-(below * rest + loss) / whole).at_least(-T::MAX)])
    }

    /// Writes the gradient of the weights, which needs the losses under a weight of zero too.
    #[inline(never)]
    fn write_weight_grad(
        &self,
        pixels: &Pixels<'_, T>,
        logits: &Source<'_, T>,
        reducer: &Reducer<'_, T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Result<()> {
        let Writes { grad, weight_grad, upstream, .. } = outputs.reborrow();
        let held = grad.as_deref().filter(|_| logits.is_in_grad()).map(Grad::contents);
        let logits = held.as_ref().unwrap_or(logits);
        let classes = NonZeroUsize::new(pixels.geometry.classes).unwrap_or(NonZeroUsize::MIN);
        let losses = |start: usize, out: &mut [T]| {
            let mut overlaps = [Overlap::<T>::default(); MOST_CLASSES];
            for (index, slot) in (start..).zip(out) {
                if index == start || index % classes == 0 {
                    pixels.sum(index / classes, logits, &mut overlaps);
                }
                *slot = self.conclude(&overlaps.element(index % classes)).0;
            }
        };
        reducer
            .finish(&Source::computed(&losses), &mut Writes { weight_grad, upstream, ..Writes::none() })
            .map(drop)
    }

    #[inline(never)]
    fn write(
        &self,
        pixels: &Pixels<'_, T>,
        logits: &Source<'_, T>,
        reducer: &Reducer<'_, T>,
        outputs: &mut Writes<'_, '_, T>,
    ) -> Reduced<T> {
        let (mut reduced, classes) = (reducer.reduced, pixels.geometry.classes);
        let (mut overlaps, mut slopes) =
            ([Overlap::<T>::default(); MOST_CLASSES], [[T::ZERO; 2]; MOST_CLASSES]);
        for image in 0..(reduced.count as usize).checked_div(classes).unwrap_or(0) {
            let held = outputs.grad.as_deref().filter(|_| logits.is_in_grad()).map(Grad::contents);
            pixels.sum(image, held.as_ref().unwrap_or(logits), &mut overlaps);
            let scale = outputs.grad.as_ref().map_or(T::ZERO, |grad| grad.scale);
            for (index, (overlap, slopes)) in
                (image * classes..(image + 1) * classes).zip(overlaps.iter().zip(&mut slopes))
            {
                let ((loss, own), weight) = (self.conclude(overlap), reducer.weight(index));
                reduced.sum = reduced.sum.merge(weighed(loss, weight));
                if let Some(losses) = &mut outputs.losses {
                    losses.set(index, loss.weighted(weight));
                }
                *slopes = own.map(|slope| slope.weighted(reducer.factor(index, outputs.upstream) * scale));
            }
            if let Some(grad) = &mut outputs.grad {
                pixels.write(image, logits, &slopes, grad);
            }
        }
        reduced
    }
}

impl<T: Real> Compute<T> for Dice<T> {
    fn run(&self, call: &Call<'_, T>, outputs: &mut Writes<'_, '_, T>) -> Result<Reduced<T>> {
        let (pixels, losses) = &self.plan(call)?;
        let reducer = &Reducer::new(call, losses, &|_| T::ONE, self.reduction, outputs)?;
        outputs.grad.as_ref().map_or(Ok(()), |grad| grad.check_length(pixels.geometry.len()))?;
        let held = outputs.grad.as_deref().filter(|_| call.logits.is_in_grad()).map(Grad::contents);
        pixels.check(held.as_ref().unwrap_or(call.logits), &|index| !reducer.weight(index).is_zero())?;
        if call.only_checks {
            return Ok(reducer.reduced);
        }
        if outputs.weight_grad.is_some() {
            self.write_weight_grad(pixels, call.logits, reducer, outputs)?;
        }
        Ok(self.write(pixels, call.logits, reducer, outputs))
    }
}

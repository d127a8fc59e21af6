//! The n-pairs loss for metric learning.

use super::matches::share_among_matches;
use super::{Call, Compute, Outputs, Precomputed, Reduced};
use crate::error::{Assured, Error, InRange, Result};
use crate::kernel::softmax_cross_entropy_in_place;
use crate::math::sweep;
use crate::operand::{
    Given, Grad, Ids, Labels, Real, Reduction, Shape, Sink, Source, View, Weights, check_factors,
};
use crate::product::{Matrix, Plain, multiply_stored};
use crate::simd::{Step, dispatch};
use core::ops::Range;

/// The anchors whose similarities are one matrix product, given the scratch memory.
const BAND: usize = if cfg!(simd) { 96 } else { 1 };

/// With room for fewer, the anchors are taken one by one.
const LEAST_BAND: usize = 8;

/// A loss for learning embeddings, in which each anchor must pick its own positive out of the batch.
///
/// The inputs are `[anchors, positives]`, both `[pairs, width]`, with one [id](Labels::classes) per pair:
///
/// `lᵢ = -Σⱼ tᵢⱼ·log softmaxⱼ(aᵢ·pⱼ) + λ/4·(|aᵢ|² + |pᵢ|²)`,
///
/// where `tᵢ` is uniform over the pairs that have the id of pair `i`. Ids are only compared, so any
/// integers will do (one beyond the range of `i64` counts as its nearest). A pair of weight zero is absent, also
/// as a rival of the others.
///
/// It has two inputs and couples the batch, so it is not a [`Loss`](super::Loss), and the losses of
/// shards do not add up to that of the whole. It takes time in `pairs² · width` and scratch memory
/// in `pairs`.
///
/// The loss is from Sohn (2016). It is TensorFlow's `npairs_loss`.
///
/// ```
/// use losskit::{Grad, Labels, View, Weights, loss::NPairs};
/// let embeddings = [View::matrix(&[[0.0], [0.0]]), View::matrix(&[[1.0], [-1.0]])];
/// let (loss, ids) = (NPairs::new().regularization(0.0), Labels::classes(&[7, 3]));
/// let mut scratch = [0.0; NPairs::<f32>::scratch_len(2)];
/// let (mut anchors, mut positives) = ([0.0; 2], [0.0; 2]);
/// let grads = [Grad::overwrite(&mut anchors), Grad::overwrite(&mut positives)];
/// let mean = loss.forward_backward(embeddings, ids, Weights::ONE, grads, &mut scratch)?;
/// assert!((mean.value() - std::f32::consts::LN_2).abs() < 1e-6);
/// assert_eq!((anchors, positives), ([-0.5, 0.5], [0.0, 0.0]));
/// assert_eq!(loss.forward(embeddings, ids, Weights::ONE, &mut scratch)?, mean);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "npairs_loss")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NPairs<T> {
    regularization: Option<T>,
    mean: Precomputed<T>,
}

impl<T: Real> Default for NPairs<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Real> NPairs<T> {
    /// Creates the loss with its defaults: `λ = 0.002`, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { regularization: None, mean: Precomputed::new() }
    }

    /// Sets `λ`, the strength of the penalty on long embeddings. It is finite and not negative.
    #[doc(alias = "reg_lambda")]
    #[must_use]
    pub const fn regularization(self, lambda: T) -> Self {
        Self { regularization: Some(lambda), ..self }
    }

    /// Sets how the weighted losses become one number.
    #[must_use]
    pub const fn reduction(self, reduction: Reduction<T>) -> Self {
        Self { mean: self.mean.reduction(reduction), ..self }
    }

    /// The length of `scratch` at which this many pairs run at full speed: at most `100 · pairs`, and
    /// `5 · pairs` on a CPU without vectors. Its contents never matter.
    ///
    /// Any length from `5 · pairs` on is accepted. A shorter one than this is slower, and rounds differently.
    pub const fn scratch_len(pairs: usize) -> usize {
        let band = if pairs < BAND { pairs } else { BAND };
        pairs.saturating_mul(if band < LEAST_BAND { 5 } else { 4 + band })
    }

    /// The reduced loss.
    ///
    /// # Errors
    /// If a shape, length or option is wrong.
    pub fn forward(
        &self,
        embeddings: [View<'_, T>; 2],
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        scratch: &mut [T],
    ) -> Result<Reduced<T>> {
        self.run(&embeddings, &labels, &weights, &mut Outputs::new(), None, scratch)
    }

    /// The reduced loss and its gradients for `[anchors, positives]`.
    ///
    /// # Errors
    /// If a shape, length or option is wrong.
    pub fn forward_backward(
        &self,
        embeddings: [View<'_, T>; 2],
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        [anchor_grad, mut positive_grad]: [Grad<'_, T>; 2],
        scratch: &mut [T],
    ) -> Result<Reduced<T>> {
        let outputs = &mut Outputs::new().grad(anchor_grad);
        self.run(&embeddings, &labels, &weights, outputs, Some(&mut positive_grad), scratch)
    }

    /// Computes the reduced loss and whatever `outputs` asks for, as [`Loss::compute`](super::Loss::compute)
    /// does. [`Outputs::grad`] is the gradient of the anchors. In the gradient of a zero weight, that pair's
    /// loss counts as 0.
    ///
    /// # Errors
    /// If a shape, length or option is wrong. Only `scratch` may then have been written.
    pub fn compute(
        &self,
        embeddings: [View<'_, T>; 2],
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        mut outputs: Outputs<'_, T>,
        mut positive_grad: Option<Grad<'_, T>>,
        scratch: &mut [T],
    ) -> Result<Reduced<T>> {
        self.run(&embeddings, &labels, &weights, &mut outputs, positive_grad.as_mut(), scratch)
    }

    /// Finds the errors in the shapes and lengths. Returns the ids, the number of pairs and the width.
    #[inline(never)]
    fn check<'l>(
        &self,
        [anchors, positives]: &[View<'_, T>; 2],
        labels: &'l Labels<'_, T>,
        weights: &Weights<'_, T>,
        outputs: &Outputs<'_, T>,
        positive_grad: Option<&Grad<'_, T>>,
    ) -> Result<(&'l Ids<'l>, usize, usize)> {
        check_factors("regularization", self.regularization.as_slice())?;
        let &[pairs, width] = anchors.shape() else {
            return Err(Error::shape("anchors", anchors.shape(), "two axes: pairs and width", None));
        };
        if positives.shape != anchors.shape {
            return Err(Error::shape(
                "positives",
                positives.shape(),
                "that of the anchors,",
                Some(anchors.shape()),
            ));
        }
        let Given::Integers(ids, _) = &labels.given else { return Err(labels.given.refusal()) };
        if !labels.shape.is_one_per_row(1, &Shape::vector(pairs)) {
            return Err(Error::shape(
                "labels",
                labels.shape.sizes(),
                "one class id per row,",
                Some(&[pairs]),
            ));
        }
        outputs.check(pairs, anchors.data.len(), weights.shape.count())?;
        for (name, grad) in [("grad", outputs.grad.as_ref()), ("positive_grad", positive_grad)] {
            grad.map_or(Ok(()), |grad| grad.check_plain(name, anchors.data.len()))?;
        }
        Ok((ids, pairs, width))
    }

    #[inline(never)]
    fn run(
        &self,
        embeddings: &[View<'_, T>; 2],
        labels: &Labels<'_, T>,
        weights: &Weights<'_, T>,
        outputs: &mut Outputs<'_, T>,
        positive_grad: Option<&mut Grad<'_, T>>,
        scratch: &mut [T],
    ) -> Result<Reduced<T>> {
        let (ids, pairs, width) =
            self.check(embeddings, labels, weights, outputs, positive_grad.as_deref())?;
        let [anchors, positives] = embeddings;
        let needed = pairs.saturating_mul(5);
        Error::check_length("scratch", scratch.len().min(needed), needed)?;
        let mut similarities = scratch.part_mut(0..scratch.len().min(Self::scratch_len(pairs)));
        let [given, factors, losses, targets] =
            core::array::from_fn(|_| similarities.split_off_mut(..pairs).assured());
        weights.expand(&Shape::vector(pairs))?.copy_to(0, given);

        // The derivative of the result in each loss does not depend on the losses. Knowing it first
        // lets one visit of each row of similarities serve both the loss and the gradients.
        {
            let mut chain = Outputs::new();
            (chain.upstream, chain.grad) = (outputs.upstream, Some(Grad::overwrite(factors)));
            self.reduce(given, weights, &mut chain)?;
        }

        let lambda = self.regularization.unwrap_or(T::nearest(0.002));
        let batch = Batch { embeddings: [anchors.data, positives.data], ids, width, given, factors, lambda };
        let mut grads = [outputs.grad.as_mut().and_then(Grad::sink), positive_grad.and_then(Grad::sink)];
        batch.evaluate(losses, similarities, targets, &mut grads);
        outputs.grad = None;
        self.reduce(losses, weights, outputs)
    }

    #[inline(never)]
    fn reduce(
        &self,
        losses: &[T],
        weights: &Weights<'_, T>,
        outputs: &mut Outputs<'_, T>,
    ) -> Result<Reduced<T>> {
        self.mean.run(&Call::unlabelled(&losses.into(), weights), &mut outputs.lend())
    }
}

/// The gradients of the anchors and the positives, where they are wanted.
type Sinks<'a, T> = [Option<Sink<'a, T>>; 2];

struct Batch<'a, T> {
    embeddings: [&'a [T]; 2],
    ids: &'a Ids<'a>,
    width: usize,
    /// The weight of each pair, and the derivative of the result in its loss.
    given: &'a [T],
    factors: &'a [T],
    lambda: T,
}

impl<T: Real> Batch<'_, T> {
    #[inline(always)]
    fn range(&self, pair: usize) -> Range<usize> {
        pair * self.width..(pair + 1) * self.width
    }

    #[inline(always)]
    fn pair(&self, pair: usize) -> [&[T]; 2] {
        let [anchors, positives] = self.embeddings;
        [anchors.part(self.range(pair)), positives.part(self.range(pair))]
    }

    #[inline(never)]
    fn evaluate(
        &self,
        losses: &mut [T],
        similarities: &mut [T],
        targets: &mut [T],
        grads: &mut Sinks<'_, T>,
    ) {
        grads.iter_mut().flatten().for_each(Sink::zero);
        let are_finite = dispatch!(T, self.width, regularize(self, losses, grads));
        let band = similarities.len().checked_div(losses.len()).unwrap_or(0);
        if cfg!(simd) && band >= LEAST_BAND {
            return self.evaluate_bands(band, are_finite, losses, [similarities, targets], grads);
        }
        let similarities = similarities.part_mut(0..losses.len());
        for (pair, ((loss, weight), &factor)) in
            losses.iter_mut().zip(self.given).zip(self.factors).enumerate()
        {
            if weight.is_zero() {
                continue;
            }
            share_among_matches(self.ids, self.ids.get(pair), self.given, targets);
            dispatch!(T, self.width, compare(self, pair, similarities));
            *loss = *loss + softmax_cross_entropy_in_place(similarities, targets).ok().assured_or(T::NAN);
            if !factor.is_zero() && grads.iter().any(Option::is_some) {
                dispatch!(T, self.width, propagate(self, pair, factor, similarities, grads));
            }
        }
    }

    /// Takes at most `band` anchors at a time, through matrix products.
    #[inline(never)]
    fn evaluate_bands(
        &self,
        band: usize,
        are_finite: bool,
        losses: &mut [T],
        [similarities, targets]: [&mut [T]; 2],
        [anchor_grad, positive_grad]: &mut Sinks<'_, T>,
    ) {
        let (pairs, width, [anchors, positives]) = (losses.len(), self.width, self.embeddings);
        for start in (0..pairs).step_by(band.max(1)) {
            let len = band.min(pairs - start);
            let (own, slopes) = (start * width..(start + len) * width, similarities.part_mut(0..len * pairs));
            multiply_stored(
                &Matrix::new(anchors.part(own.clone()), len, width),
                &Matrix::new(&Source::native(positives), pairs, width).transposed(),
                Sink::overwrite(slopes),
            );
            for (row, loss) in losses.part_mut(start..start + len).iter_mut().enumerate() {
                *loss = *loss
                    + self.entropy(start + row, slopes.part_mut(row * pairs..(row + 1) * pairs), targets);
            }
            let slopes = Matrix::new(&*slopes, len, pairs);
            if let Some(grad) = anchor_grad {
                add_product(slopes, positives, width, are_finite, grad.slice(own.clone()));
            }
            if let Some(grad) = positive_grad {
                add_product(
                    slopes.transposed(),
                    anchors.part(own),
                    width,
                    are_finite,
                    grad.slice(0..positives.len()),
                );
            }
        }
    }

    /// The cross-entropy of one anchor. Its similarities become the derivatives of the result in them.
    #[inline(always)]
    fn entropy(&self, pair: usize, similarities: &mut [T], targets: &mut [T]) -> T {
        if self.given.element(pair).is_zero() {
            similarities.fill(T::ZERO);
            return T::ZERO;
        }
        share_among_matches(self.ids, self.ids.get(pair), self.given, targets);
        for (similarity, weight) in similarities.iter_mut().zip(self.given) {
            *similarity = if weight.is_zero() { -T::INFINITY } else { *similarity };
        }
        let entropy = softmax_cross_entropy_in_place(similarities, targets).ok().assured_or(T::NAN);
        let factor = self.factors.element(pair);
        for (slope, weight) in similarities.iter_mut().zip(self.given) {
            *slope = slope.weighted(factor).zero_if(weight.is_zero());
        }
        entropy
    }
}

/// Starts each loss at its pair's share of the regularizer, and adds that gradient. Returns whether
/// the embeddings are known to be finite.
#[inline(always)]
fn regularize<T: Real, V: Step<T>>(
    zero: V,
    batch: &Batch<'_, T>,
    losses: &mut [T],
    grads: &mut Sinks<'_, T>,
) -> bool {
    let mut are_finite = true;
    for (pair, ((loss, weight), &factor)) in losses.iter_mut().zip(batch.given).zip(batch.factors).enumerate()
    {
        *loss = T::ZERO;
        for (embedding, grad) in batch.pair(pair).into_iter().zip(&mut *grads) {
            let energy = dot(zero, embedding, embedding);
            are_finite &= energy.is_finite();
            *loss = *loss + energy.weighted(batch.lambda * T::from(0.25)).zero_if(weight.is_zero());
            add_multiple(zero, embedding, batch.lambda * T::from(0.5) * factor, grad, batch.range(pair));
        }
    }
    are_finite
}

/// Adds `slopes · embeddings` to the gradient. A zero slope adds nothing, even of NaN.
#[inline(never)]
fn add_product<T: Real>(
    slopes: Plain<'_, T>,
    embeddings: &[T],
    width: usize,
    are_finite: bool,
    grad: Sink<'_, T>,
) {
    let Sink { out, scale, .. } = grad;
    // The product takes the finite values, in the order that it always does. The others follow it.
    let finite_part = |start: usize, values: &mut [T]| {
        for (slot, value) in values.iter_mut().zip(embeddings.part(start..embeddings.len())) {
            *slot = value.only_if(value.is_finite());
        }
    };
    let source = if are_finite { Source::native(embeddings) } else { Source::computed(&finite_part) };
    multiply_stored(
        &slopes,
        &Matrix::new(&source, slopes.columns, width),
        Sink::accumulate(out).scale(scale),
    );
    for other in 0..if are_finite { 0 } else { slopes.columns } {
        let embedding = embeddings.part(other * width..(other + 1) * width);
        if embedding.iter().all(|value| value.is_finite()) {
            continue;
        }
        for row in (0..slopes.rows).filter(|&row| !slopes.get(row, other).is_zero()) {
            let multiple = slopes.get(row, other) * scale;
            for (slot, &value) in out.part_mut(row * width..(row + 1) * width).iter_mut().zip(embedding) {
                *slot = *slot + (value * multiple).zero_if(value.is_finite());
            }
        }
    }
}

/// The similarity of one anchor to each positive; `-inf` for an absent one.
#[inline(always)]
fn compare<T: Real, V: Step<T>>(zero: V, batch: &Batch<'_, T>, pair: usize, similarities: &mut [T]) {
    let [anchor, _] = batch.pair(pair);
    for (other, (similarity, weight)) in similarities.iter_mut().zip(batch.given).enumerate() {
        *similarity = if weight.is_zero() { -T::INFINITY } else { dot(zero, anchor, batch.pair(other)[1]) };
    }
}

/// Carries the `slopes` of one anchor's similarities back to it and to the positives.
#[inline(always)]
fn propagate<T: Real, V: Step<T>>(
    zero: V,
    batch: &Batch<'_, T>,
    pair: usize,
    factor: T,
    slopes: &[T],
    [anchor_grad, positive_grad]: &mut Sinks<'_, T>,
) {
    let [anchor, _] = batch.pair(pair);
    for (other, (&slope, weight)) in slopes.iter().zip(batch.given).enumerate() {
        let slope = (slope * factor).zero_if(weight.is_zero());
        add_multiple(zero, batch.pair(other)[1], slope, anchor_grad, batch.range(pair));
        add_multiple(zero, anchor, slope, positive_grad, batch.range(other));
    }
}

#[inline(always)]
fn dot<T: Real, V: Step<T>>(zero: V, a: &[T], b: &[T]) -> T {
    let [sum] = sweep(
        zero,
        a.len(),
        None,
        #[inline(always)]
        |at, _| (zero, [at.load(a) * at.load(b)]),
    );
    sum.value()
}

/// Adds `multiple · values` to the gradient. A zero multiple adds nothing, even of NaN.
#[inline(always)]
fn add_multiple<T: Real, V: Step<T>>(
    zero: V,
    values: &[T],
    multiple: T,
    grad: &mut Option<Sink<'_, T>>,
    range: Range<usize>,
) {
    if let (Some(grad), false) = (grad, multiple.is_zero()) {
        let grad = grad.slice(range);
        let multiple = zero.splat(multiple * grad.scale);
        sweep(
            zero,
            grad.out.len(),
            grad.out,
            #[inline(always)]
            |at, old| (at.load(values).mul_add(multiple, at.load(old)), []),
        );
    }
}

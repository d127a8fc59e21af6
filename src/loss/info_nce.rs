//! The contrastive loss with a temperature.

use super::driver::{Reducer, misshapen_ids};
use super::matches::share_among_matches;
use super::norm::normalize;
use super::{Call, Outputs, Reduced, Writes};
use crate::error::{Assured, Error, ErrorKind, InRange, Result};
use crate::kernel::{softmax_cross_entropy_in_place, total};
use crate::math::{BLOCK, Buffer, Values, spans};
use crate::operand::{
    Given, Grad, Ids, Labels, Logits, Real, Reduction, Shape, Sink, Source, Weights, check_normal,
};
use crate::product::{Matrix, multiply_in, room_len};

/// The queries whose similarities are one matrix product.
const BAND: usize = if cfg!(simd) { 256 } else { 1 };

/// Asks each embedding to pick out its positives among the rest of its batch:
/// `lᵢ = -Σⱼ tᵢⱼ · log softmaxⱼ(cos(qᵢ, kⱼ) / τ)`, where `tᵢ` is uniform over the keys that have the
/// [id](Labels::classes) of query `i`. Queries and keys are `[examples, width]`.
///
/// - **With keys**, as in CLIP and MoCo, [`Labels::NONE`] gives each example an id of its own. For CLIP's
///   symmetric loss, call it again with the two swapped, and add to the gradients.
/// - **Without**, as in SimCLR and supervised contrastive learning, the keys are the other queries. One that
///   has no positive is only a rival: it has a weight of zero.
///
/// An example of weight zero is absent, also as a rival. A zero vector has cosines and a gradient of 0. The losses
/// of shards do not add up to that of the whole. It takes time in `examples² · width`.
///
/// ```
/// use losskit::{Labels, Outputs, View, Weights, loss::InfoNce};
/// let (embeddings, ids) = (View::matrix(&[[1.0, 0.0], [0.0, 2.0], [-3.0, 0.0]]), Labels::classes(&[7, 7, 3]));
/// let mut scratch = [0.0; InfoNce::<f32>::scratch_len(3, 2)];
/// let loss = InfoNce::new().temperature(1.0 / 256.0);
/// let mean = loss.compute(embeddings, None, ids, Weights::ONE, Outputs::new(), &mut scratch)?;
/// assert!((mean.value() - std::f32::consts::LN_2 / 2.0).abs() < 1e-6);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "InfoNCE", alias = "NTXent", alias = "SupCon")]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InfoNce<T> {
    temperature: T,
    normalize: bool,
    reduction: Reduction<T>,
}

reduction_option!(InfoNce);

impl<T: Real> InfoNce<T> {
    /// `τ = 1`, with cosines, and the mean over the nonzero weights.
    pub const fn new() -> Self {
        Self { temperature: T::ONE, normalize: true, reduction: Reduction::MeanByNonzero }
    }

    /// `τ`: positive, finite and not subnormal.
    #[must_use]
    pub const fn temperature(self, temperature: T) -> Self {
        Self { temperature, ..self }
    }

    /// Whether similarities are cosines, or else dot products.
    #[must_use]
    pub const fn normalize(self, normalize: bool) -> Self {
        Self { normalize, ..self }
    }

    /// The least length of `scratch`: at most `examples · (4 · width + 262)` and 512 KiB. Its contents never matter.
    pub const fn scratch_len(examples: usize, width: usize) -> usize {
        let band = if examples < BAND { examples } else { BAND };
        examples
            .saturating_mul(width.saturating_mul(4).saturating_add(6 + band))
            .saturating_add(Self::room_len(examples, width))
    }

    const fn room_len(examples: usize, width: usize) -> usize {
        room_len::<T>(examples.saturating_mul(examples).saturating_mul(width))
    }

    /// As [`Loss::compute`](super::Loss::compute), where [`Outputs::grad`] is that of the queries. The keys come
    /// with a buffer for theirs, if it is wanted. The gradient of a zero weight takes its loss as 0.
    ///
    /// # Errors
    /// If a shape, length or option is wrong. Only `scratch` may then have been written.
    pub fn compute<'a>(
        &self,
        queries: impl Into<Logits<'a, T>>,
        mut keys: Option<(Logits<'_, T>, Option<Grad<'_, T>>)>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        mut outputs: Outputs<'_, T>,
        scratch: &mut [T],
    ) -> Result<Reduced<T>> {
        let (keys, key_grad) = keys.as_mut().map(|(keys, grad)| (&*keys, grad.as_mut())).unzip();
        let queries = queries.into();
        let call = &Call::new(&queries, &labels, &weights);
        let [examples, width] =
            self.check(call, keys, [outputs.grad.as_ref(), key_grad.as_ref().and_then(Option::as_deref)])?;
        let needed = Self::scratch_len(examples, width);
        Error::check_length("scratch", scratch.len().min(needed), needed)?;
        weights.expand(&Shape::vector(examples))?.copy_to(0, scratch.part_mut(0..examples));
        self.run(call, keys.map(|keys| &keys.source), key_grad.flatten(), &mut outputs.lend(), scratch)
    }

    /// Returns the number of examples, and their width.
    #[inline(never)]
    fn check(
        &self,
        call: &Call<'_, T>,
        keys: Option<&Logits<'_, T>>,
        grads: [Option<&Grad<'_, T>>; 2],
    ) -> Result<[usize; 2]> {
        check_normal("temperature", self.temperature)?;
        let &[examples, width @ 1..=usize::MAX] = call.shape.sizes() else {
            return Err(Error::shape(
                "queries",
                call.shape.sizes(),
                "two axes: examples, and a width of 1 or more",
                None,
            ));
        };
        if let Some(keys) = keys.filter(|keys| keys.shape != *call.shape) {
            return Err(Error::shape("keys", keys.shape(), "that of the queries,", Some(call.shape.sizes())));
        }
        match call.labels {
            Given::Integers(..) if call.label_shape.is_one_per_row(1, &Shape::vector(examples)) => {}
            Given::Integers(..) => return Err(misshapen_ids(call.label_shape.sizes(), &[examples])),
            Given::Nothing if keys.is_some() => {}
            Given::Nothing => return Err(Error::new(ErrorKind::Label, "labels", "are needed without keys")),
            other => return Err(other.refusal()),
        }
        for (name, grad) in ["grad", "key_grad"].into_iter().zip(grads) {
            grad.map_or(Ok(()), |grad| Error::check_length(name, grad.len, examples * width))?;
        }
        Ok([examples, width])
    }

    /// `scratch` starts with the weights.
    #[inline(never)]
    fn run(
        &self,
        call: &Call<'_, T>,
        keys: Option<&Source<'_, T>>,
        key_grad: Option<&mut Grad<'_, T>>,
        outputs: &mut Writes<'_, '_, T>,
        mut scratch: &mut [T],
    ) -> Result<Reduced<T>> {
        let (examples, width) = (call.shape.size(0), call.shape.size(1));
        let [weights, has_positive, losses, targets] =
            core::array::from_fn(|_| scratch.split_off_mut(..examples).assured());
        let room = scratch.split_off_mut(..Self::room_len(examples, width)).assured();
        let numbers = |start: usize, out: &mut [i64]| {
            out.iter_mut().zip(start as i64..).for_each(|(slot, id)| *slot = id)
        };
        let numbers = Ids::computed(&numbers);
        let ids = if let Given::Integers(ids, _) = call.labels { ids } else { &numbers };
        for (example, flag) in has_positive.iter_mut().enumerate() {
            *flag = T::ONE.only_if(keys.is_some() || has_match(ids, example, weights));
        }
        let (shape, multiplier) = (&Shape::vector(examples), &|example| has_positive.element(example));
        let reducer = &Reducer::new(call, shape, multiplier, self.reduction, outputs)?;

        let mut side = |source| Side::new(source, weights, width, self.normalize, &mut scratch);
        let (mut queries, mut keys) = (side(call.logits), keys.map(side));
        let wanted = [
            outputs.grad.is_some(),
            if keys.is_some() { key_grad.is_some() } else { outputs.grad.is_some() },
        ];
        let sharpness = T::ONE / self.temperature;
        for span in spans(0..examples, BAND) {
            let (start, len) = (span.start, span.len());
            let (own, slopes) = (start * width..(start + len) * width, scratch.part_mut(0..len * examples));
            let all = &Source::native(&*keys.as_ref().unwrap_or(&queries).values);
            let (band, all) = (queries.values.part(own.clone()), Matrix::new(all, examples, width));
            multiply_in(
                room,
                &Matrix::new(band, len, width),
                &all.transposed(),
                Sink::overwrite(slopes).scale(sharpness),
            );
            for (row, query) in span.clone().enumerate() {
                let similarities = slopes.part_mut(row * examples..(row + 1) * examples);
                let (own_weight, factor) = (weights.element(query), reducer.factor(query, outputs.upstream));
                let mut loss = T::ZERO;
                if !reducer.weight(query).is_zero() {
                    // Without keys, a query is absent from its own row.
                    weights.set(query, own_weight.only_if(keys.is_some()));
                    share_among_matches(ids, ids.get(query), weights, targets);
                    loss = entropy(similarities, weights, targets);
                    weights.set(query, own_weight);
                }
                losses.set(query, loss);
                similarities.iter_mut().for_each(|slope| *slope = slope.weighted(factor * sharpness));
            }
            // A query that is nobody's rival adds nothing under a factor of zero, even if it is NaN.
            for query in
                span.filter(|&query| keys.is_some() && reducer.factor(query, outputs.upstream).is_zero())
            {
                queries.clear(query, width);
            }
            let (slopes, band) = (Matrix::new(&*slopes, len, examples), queries.values.part(own.clone()));
            if wanted[0] {
                let all = &Source::native(keys.as_ref().map_or(&*queries.values, |keys| keys.values));
                let all = Matrix::new(all, examples, width);
                multiply_in(room, &slopes, &all, Sink::accumulate(queries.slopes.part_mut(own)));
            }
            if wanted[1] {
                let out = keys.as_mut().map_or(&mut *queries.slopes, |keys| keys.slopes);
                multiply_in(
                    room,
                    &slopes.transposed(),
                    &Matrix::new(&Source::native(band), len, width),
                    Sink::accumulate(out),
                );
            }
        }
        if let Some(grad) = &mut outputs.grad {
            queries.write(weights, width, grad);
        }
        if let (Some(keys), Some(grad)) = (&mut keys, key_grad) {
            keys.write(weights, width, grad);
        }
        reducer.finish(&Source::native(losses), outputs)
    }
}

/// Whether another example that has a weight has this one's id.
fn has_match<T: Real>(ids: &Ids<'_>, example: usize, weights: &[T]) -> bool {
    let (own, mut buffer) = (ids.get(example), Buffer::<i64>::new());
    spans(0..weights.len(), BLOCK).any(|span| {
        let mut others = span.clone().zip(ids.slice(span, &mut buffer));
        others.any(|(other, &id)| id == own && other != example && !weights.element(other).is_zero())
    })
}

/// The cross-entropy of one query over the keys that have a weight. Its similarities become their gradient.
fn entropy<T: Real>(similarities: &mut [T], weights: &[T], targets: &[T]) -> T {
    for (similarity, weight) in similarities.iter_mut().zip(weights) {
        *similarity = if weight.is_zero() { -T::INFINITY } else { *similarity };
    }
    softmax_cross_entropy_in_place(similarities, targets).ok().assured_or(T::NAN)
}

/// The queries or the keys.
struct Side<'a, T> {
    /// As they are compared, and 0 where they are absent.
    values: &'a mut [T],
    /// The inverse of each one's length, if they are normalized.
    inverses: Option<&'a mut [T]>,
    /// The derivative of the result in the values.
    slopes: &'a mut [T],
}

impl<'a, T: Real> Side<'a, T> {
    #[inline(never)]
    fn new(
        source: &Source<'_, T>,
        weights: &[T],
        width: usize,
        is_normalized: bool,
        scratch: &mut &'a mut [T],
    ) -> Self {
        let len = weights.len() * width;
        let [values, slopes, inverses] =
            [len, len, weights.len()].map(|len| scratch.split_off_mut(..len).assured());
        source.copy_to(0, values);
        slopes.fill(T::ZERO);
        for (example, (weight, inverse)) in weights.iter().zip(&mut *inverses).enumerate() {
            let own = values.part_mut(example * width..(example + 1) * width);
            if weight.is_zero() {
                own.fill(T::ZERO);
            } else if is_normalized {
                *inverse = normalize(own);
            }
        }
        Self { values, inverses: is_normalized.then_some(inverses), slopes }
    }

    /// Makes one example a zero vector.
    fn clear(&mut self, example: usize, width: usize) {
        self.values.part_mut(example * width..(example + 1) * width).fill(T::ZERO);
        self.inverses.iter_mut().for_each(|inverses| inverses.set(example, T::ZERO));
    }

    #[inline(never)]
    fn write(&mut self, weights: &[T], width: usize, grad: &mut Grad<'_, T>) {
        for (example, weight) in weights.iter().enumerate() {
            let own = example * width..(example + 1) * width;
            let (values, slopes) = (self.values.part(own.clone()), self.slopes.part_mut(own.clone()));
            // The length of a normalized embedding does not matter, so its gradient has no part along it.
            let (along, factor) = match &self.inverses {
                Some(inverses) => (total(slopes, Values::each(values)).value(), inverses.element(example)),
                None => (T::ZERO, T::ONE),
            };
            let factor = (factor * grad.scale).zero_if(weight.is_zero());
            slopes
                .iter_mut()
                .zip(values)
                .for_each(|(slope, value)| *slope = (*slope - value.weighted(along)).weighted(factor));
            grad.scatter(own.start, 1, slopes);
        }
    }
}

//! A language model's output layer and its loss, without all the logits in memory.

mod narrow;
mod wide;

use super::class_options::ClassOptions;
use super::driver::Reducer;
use super::{Call, Compute, Outputs, Reduced, SoftmaxCrossEntropy, Writes};
use crate::error::{Assured, Error, InRange, Result};
use crate::operand::{Given, Grad, Ids, LAST_AXIS, Labels, Logits, Real, Shape, Sink, Source, Weights};
use crate::product::room_len;
use crate::tensor::Projection;

/// The most tokens whose logits are one matrix product.
const CHUNK: usize = if cfg!(hosted) { 256 } else { 1 };

/// Without a gradient, a product gives the logits of at least this many classes.
const FEWEST_CLASSES: usize = 64;

/// The bytes of scratch memory to stay within, with gradients and without.
const BUDGETS: [usize; 2] = if cfg!(hosted) { [32 << 20, 2 << 20] } else { [0, 256] };

/// [`SoftmaxCrossEntropy`] of `features · weights + bias`, a few tokens at a time. At 1,024 tokens and 50,257
/// classes that takes 32 MiB, where the logits alone would take 196.
///
/// Features are `[.., width]`, with one [class id](Labels::classes) for each. A token that is ignored or has a
/// weight of zero costs no time.
///
/// ```
/// use losskit::loss::{LinearCrossEntropy, SoftmaxCrossEntropy};
/// use losskit::{Grad, Labels, Outputs, View, Weights, tensor::Projection};
/// let layer = Projection::linear(View::matrix(&[[1.0_f32, 0.0], [0.0, 1.0], [1.0, 1.0]]))?;
/// let (features, ids) = (View::matrix(&[[0.0, 0.0], [5.0, 5.0]]), Labels::classes(&[2, -100]));
/// let loss = LinearCrossEntropy::new(layer, SoftmaxCrossEntropy::new().ignore_label(-100));
/// let mut scratch = vec![0.0; loss.scratch_len(2)];
/// let (mut of_features, mut of_weights) = ([0.0; 4], [0.0; 6]);
/// let outputs = Outputs::new().grad(Grad::overwrite(&mut of_features));
/// let layer_grads = [Some(Grad::overwrite(&mut of_weights)), None];
/// let mean = loss.compute(features, ids, Weights::ONE, outputs, layer_grads, &mut scratch)?;
/// assert!((mean.value() - 3.0_f32.ln()).abs() < 1e-6 && of_features[2..] == [0.0, 0.0]);
/// # Ok::<(), losskit::Error>(())
/// ```
#[doc(alias = "linear_cross_entropy", alias = "FusedLinearCrossEntropy")]
#[derive(Clone, Copy, Debug)]
pub struct LinearCrossEntropy<'a, T> {
    layer: Projection<'a, T>,
    loss: SoftmaxCrossEntropy<'a, T>,
}

/// The tokens of one product.
struct Chunk<'a, T> {
    tokens: &'a [usize],
    ids: &'a [i64],
    /// The derivative of the result in each one's loss.
    factors: &'a [T],
    features: &'a mut [T],
    losses: &'a mut [T],
    /// Lent to the products.
    room: &'a mut [T],
}

/// The gradients of the layer's weights and bias, where they are wanted.
type Sinks<'a, T> = [Option<Sink<'a, T>>; 2];

impl<'a, T: Real> LinearCrossEntropy<'a, T> {
    /// Every option of `loss` applies, but its classes are always the layer's outputs.
    pub const fn new(layer: Projection<'a, T>, loss: SoftmaxCrossEntropy<'a, T>) -> Self {
        Self { layer, loss: loss.axis(LAST_AXIS) }
    }

    /// The least length of `scratch` for a call with a gradient, which also serves any fewer tokens. Its contents never
    /// matter. It is one element for each token, the logits of up to 256, and 512 KiB for a large product. That is
    /// within 32 MiB if those hold one token's logits. A microcontroller takes one token at a time.
    pub fn scratch_len(&self, tokens: usize) -> usize {
        let (each, fixed) =
            (self.layer.inputs().saturating_add(self.layer.outputs()), self.fixed_len(tokens));
        let all = each.saturating_mul(tokens.min(CHUNK)).saturating_add(fixed);
        all.min(BUDGETS[0] / size_of::<T>()).max(each.saturating_add(fixed))
    }

    /// The same for a call without a gradient. It is within 2 MiB up to 100,000 tokens and a width of 50,000. With
    /// less than [`scratch_len`](Self::scratch_len), the loss rounds differently.
    pub fn forward_scratch_len(&self, tokens: usize) -> usize {
        let least = self.layer.inputs().saturating_add(FEWEST_CLASSES).saturating_add(self.fixed_len(tokens));
        least.max(BUDGETS[1] / size_of::<T>()).min(self.scratch_len(tokens))
    }

    /// The losses, and the room of the products.
    fn fixed_len(&self, tokens: usize) -> usize {
        let weights = self.layer.inputs().saturating_mul(self.layer.outputs());
        tokens.saturating_add(room_len::<T>(weights.saturating_mul(tokens)))
    }

    fn wide_chunk(&self, tokens: usize) -> usize {
        let room = (BUDGETS[0] / size_of::<T>()).saturating_sub(self.fixed_len(tokens));
        let most = room.checked_div(self.layer.inputs().saturating_add(self.layer.outputs())).unwrap_or(0);
        // Chunks of equal size leave no short one at the end. The product takes six rows at a time.
        let even = parts(tokens, parts(tokens, most.min(CHUNK)));
        (parts(even, 6) * 6).min(most.min(CHUNK).min(tokens)).max(1)
    }

    /// The tokens and the classes of one product, without a gradient.
    fn narrow_chunk(&self, tokens: usize) -> (usize, usize) {
        let (room, width) =
            ((BUDGETS[1] / size_of::<T>()).saturating_sub(self.fixed_len(tokens)), self.layer.inputs());
        let chunk =
            (room / 2).checked_div(width.max(FEWEST_CLASSES)).unwrap_or(0).min(tokens.min(CHUNK)).max(1);
        (
            chunk,
            room.checked_div(chunk)
                .unwrap_or(0)
                .saturating_sub(width)
                .max(FEWEST_CLASSES)
                .min(self.layer.outputs()),
        )
    }

    /// As [`Loss::compute`](super::Loss::compute), where [`Outputs::grad`] is that of the features. The gradient of
    /// a zero weight takes its loss as 0.
    ///
    /// `layer_grads` are those of the layer's `[weights, bias]`, in their layout. They are packed, and not of half
    /// precision.
    ///
    /// # Errors
    /// If a shape, length, label or option is wrong. Nothing is then written.
    pub fn compute<'f>(
        &self,
        features: impl Into<Logits<'f, T>>,
        labels: Labels<'_, T>,
        weights: Weights<'_, T>,
        mut outputs: Outputs<'_, T>,
        mut layer_grads: [Option<Grad<'_, T>>; 2],
        scratch: &mut [T],
    ) -> Result<Reduced<T>> {
        let (features, classes) = (features.into(), self.layer.outputs());
        let lengths = [("layer_grads[0]", self.layer.inputs() * classes), ("layer_grads[1]", classes)];
        for (grad, (name, len)) in layer_grads.iter().zip(lengths) {
            grad.as_ref().map_or(Ok(()), |grad| grad.check_plain(name, len))?;
        }
        let sinks = &mut layer_grads.each_mut().map(|grad| grad.as_mut().and_then(Grad::sink));
        self.run(&Call::new(&features, &labels, &weights), &mut outputs.lend(), sinks, scratch)
    }

    #[inline(never)]
    fn run(
        &self,
        call: &Call<'_, T>,
        outputs: &mut Writes<'_, '_, T>,
        sinks: &mut Sinks<'_, T>,
        scratch: &mut [T],
    ) -> Result<Reduced<T>> {
        let Some((tokens, _)) = call.shape.split_last().filter(|&(_, width)| width == self.layer.inputs())
        else {
            return Err(Error::shape(
                "features",
                call.shape.sizes(),
                "a last axis of",
                Some(&[self.layer.inputs()]),
            ));
        };
        let Given::Integers(ids, _) = call.labels else { return Err(call.labels.refusal()) };
        let logits = Shape::new(call.shape.with_size(tokens.rank(), self.layer.outputs()).sizes())?;
        let checks = &Call { logits: Source::bits::<false>(), shape: &logits, only_checks: true, ..*call };
        self.loss.run(checks, &mut Writes::none())?;
        outputs.grad.as_ref().map_or(Ok(()), |grad| grad.check_length(call.shape.count()))?;
        let has_grad = outputs.grad.is_some() || sinks.iter().any(Option::is_some);
        let needed = if has_grad {
            self.scratch_len(tokens.count())
        } else {
            self.forward_scratch_len(tokens.count())
        };
        Error::check_length("scratch", scratch.len().min(needed), needed)?;

        let multiplier = &|token| self.loss.classes.multiplier(ids.get(token));
        self.loss.with_divisor(checks, outputs.weight_grad.is_some(), &mut |reduction| {
            let reducer = &Reducer::new(call, &tokens, multiplier, reduction, outputs)?;
            self.evaluate(call.logits, ids, reducer, outputs, sinks, scratch);
            // This is for a call in which no token counts. After a chunk they accumulate, and so stay.
            sinks.iter_mut().flatten().for_each(Sink::zero);
            reducer.finish(&Source::native(scratch.part(0..tokens.count())), outputs)
        })
    }

    /// Leaves the losses at the start of `scratch`.
    #[inline(never)]
    fn evaluate(
        &self,
        source: &Source<'_, T>,
        ids: &Ids<'_>,
        reducer: &Reducer<'_, T>,
        outputs: &mut Writes<'_, '_, T>,
        sinks: &mut Sinks<'_, T>,
        mut scratch: &mut [T],
    ) {
        let (count, width) = (reducer.reduced.count as usize, self.layer.inputs());
        let is_wide = scratch.len() >= self.scratch_len(count);
        let (most, classes) =
            if is_wide { (self.wide_chunk(count), self.layer.outputs()) } else { self.narrow_chunk(count) };
        let [all_losses, room, features, logits] =
            [count, self.fixed_len(count) - count, most * width, most * classes]
                .map(|len| scratch.split_off_mut(..len).assured());
        // The weights are in the factors.
        let loss =
            SoftmaxCrossEntropy { classes: ClassOptions::NONE, ..self.loss }.reduction(crate::Reduction::Sum);
        let (mut tokens, mut own_ids, mut factors, mut losses) =
            ([0; CHUNK], [0; CHUNK], [T::ZERO; CHUNK], [T::ZERO; CHUNK]);
        let mut len = 0;
        for token in 0..count {
            if reducer.weight(token).is_zero() {
                all_losses.set(token, T::ZERO);
                outputs.grad.iter_mut().for_each(|grad| grad.zero(token * width, 1, width));
            } else {
                tokens.set(len, token);
                own_ids.set(len, ids.get(token));
                factors.set(len, reducer.factor(token, outputs.upstream));
                source.copy_to(token * width, features.part_mut(len * width..(len + 1) * width));
                len += 1;
            }
            if len == most || (len > 0 && token + 1 == count) {
                let chunk = &mut Chunk {
                    tokens: tokens.part(0..len),
                    ids: own_ids.part(0..len),
                    factors: factors.part(0..len),
                    features: features.part_mut(0..len * width),
                    losses: losses.part_mut(0..len),
                    room,
                };
                let logits = logits.part_mut(0..len * classes);
                if is_wide {
                    wide::evaluate(&self.layer, &loss, chunk, logits, outputs.grad.as_deref_mut(), sinks);
                } else {
                    narrow::evaluate(&self.layer, &loss, chunk, logits);
                }
                chunk
                    .tokens
                    .iter()
                    .zip(&*chunk.losses)
                    .for_each(|(&token, &loss)| all_losses.set(token, loss));
                len = 0;
            }
        }
    }
}

/// `len / size`, rounded up. A size of 0 counts as 1.
fn parts(len: usize, size: usize) -> usize {
    len.saturating_sub(1).checked_div(size).map_or(len, |whole| whole + usize::from(len > 0))
}

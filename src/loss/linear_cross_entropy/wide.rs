//! A chunk of tokens with all their logits at once, which then become their gradient.

use super::{Chunk, Sinks};
use crate::error::{Assured, InRange};
use crate::loss::{Call, Compute, SoftmaxCrossEntropy, Writes};
use crate::operand::{Grad, Labels, Logits, Real, Shape, Sink, Source, Weights};
use crate::product::{Matrix, multiply_in, sum_rows};
use crate::tensor::Projection;

#[inline(never)]
pub(super) fn evaluate<T: Real>(
    layer: &Projection<'_, T>,
    loss: &SoftmaxCrossEntropy<'_, T>,
    chunk: &mut Chunk<'_, T>,
    logits: &mut [T],
    grad: Option<&mut Grad<'_, T>>,
    [of_weights, of_bias]: &mut Sinks<'_, T>,
) {
    let (len, width, classes) = (chunk.tokens.len(), layer.inputs(), layer.outputs());
    layer.forward_part(chunk.features, 0..classes, logits, chunk.room);
    entropies(loss, chunk, logits, grad.is_some() || of_weights.is_some() || of_bias.is_some());

    let slopes = Matrix::new(&*logits, len, classes);
    if let Some(out) = of_bias {
        sum_rows(logits, next_share(out));
    }
    if let Some(out) = of_weights {
        // A factor of zero adds nothing, even of NaN.
        for (row, _) in chunk.factors.iter().enumerate().filter(|(_, factor)| factor.is_zero()) {
            chunk.features.part_mut(row * width..(row + 1) * width).fill(T::ZERO);
        }
        let features = Matrix::new(&*chunk.features, len, width);
        let (left, right) =
            if layer.kernel().is_transposed { (slopes, features) } else { (features, slopes) };
        let out = next_share(out);
        multiply_in(chunk.room, &left.transposed(), &right.over(&Source::native(right.values)), out);
    }
    if let Some(grad) = grad {
        multiply_in(
            chunk.room,
            &slopes,
            &layer.kernel().transposed(),
            Sink::overwrite(chunk.features).scale(grad.scale),
        );
        for (row, (token, factor)) in chunk.tokens.iter().zip(chunk.factors).enumerate() {
            match factor.is_zero() {
                true => grad.zero(token * width, 1, width),
                false => grad.scatter(token * width, 1, chunk.features.part(row * width..(row + 1) * width)),
            }
        }
    }
}

/// Where this chunk's part of a gradient goes. Later chunks add to it.
fn next_share<'a, T: Real>(sink: &'a mut Sink<'_, T>) -> Sink<'a, T> {
    Sink { out: sink.out, scale: sink.scale, accumulate: core::mem::replace(&mut sink.accumulate, true) }
}

#[inline(never)]
fn entropies<T: Real>(
    loss: &SoftmaxCrossEntropy<'_, T>,
    chunk: &mut Chunk<'_, T>,
    logits: &mut [T],
    has_grad: bool,
) {
    let shape = Shape::matrix(chunk.ids.len(), logits.len().checked_div(chunk.ids.len()).unwrap_or(0));
    let (source, mut grad) = if has_grad {
        (Source::IN_GRAD, Some(Grad::overwrite(logits)))
    } else {
        (Source::native(logits), None)
    };
    let outputs = &mut Writes {
        losses: Some(chunk.losses),
        upstream: Some(chunk.factors),
        ..Writes::only(grad.as_mut())
    };
    loss.run(&Call::new(&Logits { source, shape }, &Labels::classes(chunk.ids), &Weights::ONE), outputs)
        .ok()
        .map(drop)
        .assured();
}

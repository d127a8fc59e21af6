//! What a loss writes, which must be the same from C and from Rust.

use crate::arena::{Arena, STALE};
use crate::operands::{OwnedBatch, floats, single};
use arbitrary::Arbitrary;
use losskit::{Grad, Labels, Logits, Loss, Outputs, Reduced, Weights};
use losskit_c::*;
use losskit_fuzz::input::{Float, Values, bits};

/// The optional gradients of two further operands.
pub struct Further {
    pub pointers: [*mut f32; 2],
    lens: [Option<usize>; 2],
}

impl Further {
    pub const NONE: Self = Self { pointers: [std::ptr::null_mut(); 2], lens: [None; 2] };

    pub fn new(arena: &Arena, lens: [Option<usize>; 2]) -> Self {
        Self { pointers: lens.map(|len| arena.output_if(len.is_some(), len.unwrap_or(0))), lens }
    }
}

/// A call in the form of Rust.
pub struct Twin<'a> {
    pub logits: Logits<'a, f32>,
    pub labels: Labels<'a, f32>,
    pub weights: Weights<'a, f32>,
    pub outputs: Outputs<'a, f32>,
    /// Of the logits, and of the further operands.
    pub grads: [Option<Grad<'a, f32>>; 3],
}

impl Twin<'_> {
    /// Moves the gradient of the logits to the outputs.
    pub fn with_first_grad(mut self) -> Self {
        Self { outputs: self.grads[0].take().into_iter().fold(self.outputs, Outputs::grad), ..self }
    }
}

/// `None` for a refusal.
type Compute<'a> = &'a dyn Fn(Twin<'_>) -> Option<Reduced<f32>>;

#[derive(Arbitrary, Debug)]
pub struct OutputsPlan {
    /// The losses, the gradient and the weights' gradient.
    wanted: [bool; 3],
    accumulate: bool,
    scale: Option<Float>,
    upstream: Option<Values>,
}

impl OutputsPlan {
    /// Calls `function` for `count` losses; if nothing was spoiled, `twin` must do the same.
    pub fn check(
        &self,
        arena: &Arena,
        (batch, count): (&OwnedBatch, usize),
        twin: Option<&dyn Loss<f32>>,
        function: impl FnOnce(*const Batch, *const LossOutputs, *mut ErrorDetail) -> Status,
    ) -> Status {
        let compute = |call: Twin<'_>| {
            let Twin { logits, labels, weights, outputs, .. } = call.with_first_grad();
            twin?.compute(logits, labels, weights, outputs).ok()
        };
        self.check_several(arena, (batch, count), Further::NONE, twin.map(|_| &compute as _), function)
    }

    /// The same for a loss that is no [`Loss`].
    pub fn check_several(
        &self,
        arena: &Arena,
        (batch, count): (&OwnedBatch, usize),
        further: Further,
        twin: Option<Compute<'_>>,
        function: impl FnOnce(*const Batch, *const LossOutputs, *mut ErrorDetail) -> Status,
    ) -> Status {
        let all = [count, batch.logits.len(), batch.weights.len()];
        let lens: [usize; 3] = std::array::from_fn(|index| all[index] * usize::from(self.wanted[index]));
        let buffers: [_; 3] = std::array::from_fn(|index| arena.output_if(self.wanted[index], lens[index]));
        let upstream = self.upstream.as_ref().map(|values| floats(values, count, -1.0, 1.0));
        let outputs = LossOutputs {
            loss: arena.output(1),
            divisor: arena.output(1),
            losses: buffers[0],
            losses_len: arena.len(lens[0]),
            grad: buffers[1],
            grad_len: arena.len(lens[1]),
            weight_grad: buffers[2],
            weight_grad_len: arena.len(lens[2]),
            upstream: arena.optional(upstream.as_deref()),
            upstream_len: arena.len(upstream.as_ref().map_or(0, Vec::len)),
            grad_scale: arena.optional(self.scale.map(|scale| [single(scale)]).as_ref().map(|one| &one[..])),
            accumulate: arena.code(self.accumulate.into()),
            size: 0,
        };
        let pointers = (batch.lend(arena), arena.record(outputs, true));
        let status = arena.call(|error| function(pointers.0, pointers.1, error));
        let Some(twin) = twin.filter(|_| arena.is_sound()) else { return status };

        let [second, third] = further.lens.map(|len| len.unwrap_or(0));
        let mut expected = [lens[0], lens[1], lens[2], second, third].map(|len| vec![STALE; len]);
        let wanted = further.lens.map(|len| len.is_some());
        let reduced = self.twin(batch, &mut expected, wanted, upstream.as_deref()).and_then(twin);
        assert_eq!(status == LOSSKIT_OK, reduced.is_some(), "status {status}");
        if let Some(reduced) = reduced {
            assert_eq!(
                bits(&[outputs.loss, outputs.divisor].map(|value| arena.read(value, 1)[0])),
                bits(&[reduced.value(), reduced.divisor()])
            );
            for (found, expected) in buffers.into_iter().chain(further.pointers).zip(expected) {
                assert_eq!(bits(&arena.read(found, expected.len())), bits(&expected));
            }
        }
        status
    }

    fn twin<'a>(
        &self,
        batch: &'a OwnedBatch,
        [losses, grad, weight_grad, second, third]: &'a mut [Vec<f32>; 5],
        further: [bool; 2],
        upstream: Option<&'a [f32]>,
    ) -> Option<Twin<'a>> {
        let [grad, weight_grad, second, third] = [grad, weight_grad, second, third].map(|out| {
            let grad = if self.accumulate { Grad::accumulate(out) } else { Grad::overwrite(out) };
            grad.scale(self.scale.map_or(1.0, single))
        });
        let mut outputs = upstream.map_or(Outputs::new(), |upstream| Outputs::new().upstream(upstream));
        if self.wanted[0] {
            outputs = outputs.losses(losses);
        }
        if self.wanted[2] {
            outputs = outputs.weight_grad(weight_grad);
        }
        let grads =
            [self.wanted[1].then_some(grad), further[0].then_some(second), further[1].then_some(third)];
        batch.operands().map(|(logits, labels, weights)| Twin { logits, labels, weights, outputs, grads })
    }
}

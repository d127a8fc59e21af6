//! A language model's output layer and its loss, beside the Rust ones.

use crate::arena::{Arena, Role, STALE};
use crate::operands::{BatchPlan, Owned, Type, floats, single, with_reduction};
use crate::outputs::{Further, OutputsPlan, Twin};
use arbitrary::Arbitrary;
use losskit::loss::{LinearCrossEntropy, SoftmaxCrossEntropy};
use losskit::{Grad, tensor};
use losskit_c::*;
use losskit_fuzz::input::{Float, Length, Mean, Values, bits};

#[derive(Arbitrary, Debug)]
pub struct Case {
    function: Function,
    classes: Length,
    transposed: bool,
    mean: Mean,
    /// The label smoothing, the soft cap and the factor of the z-loss.
    options: [Option<Float>; 3],
    ignored: Option<i8>,
    outputs: OutputsPlan,
    batch: BatchPlan,
    matrix: (Type, Values),
    bias: Option<Values>,
    term_weights: Option<Values>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Function {
    /// With whether the matrix and the bias get gradients, and whether there is scratch memory for any.
    Fused([bool; 2], bool),
    Unfused,
    Layer {
        accumulate: bool,
    },
}

impl Case {
    pub fn check(&self, arena: &Arena) {
        let shape = self.batch.shape.get();
        let (&width, tokens) = shape.split_last().unwrap_or((&1, &[]));
        let count: usize = tokens.iter().product();
        let classes = match self.function {
            Function::Unfused => width,
            _ => self.classes.get().min(8000 / (count.max(1) * width.max(1))),
        };
        let batch = self.batch.build_for(Type::I64, [tokens; 2], classes);

        let [smoothing, soft_cap, z_loss] = self.options.map(|option| option.map_or(0.0, single));
        let (ignored, how) = (self.ignored.map(i64::from), self.mean.get());
        let terms = self.term_weights.as_ref().map(|values| floats(values, classes, 0.0, 2.0));
        let entropy = CrossEntropyOptions {
            size: 0,
            term_weights: arena.optional(terms.as_deref()),
            term_weights_len: arena.len(terms.as_ref().map_or(0, Vec::len)),
            soft_cap,
            z_loss,
        };
        let ignore_label = arena.optional(ignored.as_ref().map(std::slice::from_ref));
        let options =
            LossOptions { ignore_label, label_smoothing: smoothing, ..with_reduction(arena, self.mean) };
        let (entropy, options) = (arena.record(entropy, true), arena.record(options, true));
        let loss = SoftmaxCrossEntropy::new().label_smoothing(smoothing).reduction(how);
        let loss = if soft_cap == 0.0 { loss } else { loss.soft_cap(soft_cap) };
        let loss = if z_loss == 0.0 { loss } else { loss.z_loss(z_loss) };
        let loss = ignored.map_or(loss, |id| loss.ignore_label(id));
        let loss = terms.as_ref().map_or(loss, |terms| loss.term_weights(terms));

        let matrix_shape = if self.transposed { vec![width, classes] } else { vec![classes, width] };
        let matrix = Owned::new(self.matrix.0, &self.matrix.1, matrix_shape, -2.0, 2.0);
        let bias = self.bias.as_ref().map(|values| floats(values, classes, -2.0, 2.0));
        let twin = matrix.logits().and_then(|matrix| {
            let layer = if self.transposed {
                tensor::Projection::dense(matrix)
            } else {
                tensor::Projection::linear(matrix)
            };
            layer.and_then(|layer| bias.as_ref().map_or(Ok(layer), |bias| layer.bias(bias))).ok()
        });
        // The sizes of the layer are those of other arrays too, so a mistake may not turn it.
        let transposed = Some(arena.code(0)).filter(|&code| code > 1).unwrap_or(self.transposed.into());
        let layer = Projection {
            size: 0,
            weights: matrix.lend(arena),
            bias: arena.optional(bias.as_deref()),
            transposed,
        };
        let layer = arena.record(layer, true);

        // SAFETY, of every call in this file: the arena keeps the contract.
        match self.function {
            Function::Layer { accumulate } => {
                check_layer(arena, (layer, twin), [count, width, classes], &self.matrix.1, accumulate);
            }
            Function::Unfused => {
                // The functions that end in `_ex` take more types than the twin knows of.
                let twin = batch.operands().is_some().then_some(&loss as _);
                self.outputs.check(arena, (&batch, count), twin, |batch, to, error| unsafe {
                    losskit_loss_extended_cross_entropy_ex(
                        batch,
                        std::ptr::null(),
                        -1,
                        entropy,
                        options,
                        to,
                        error,
                    )
                });
            }
            Function::Fused(wanted, has_room) => {
                let twin = twin.map(|layer| LinearCrossEntropy::new(layer, loss));
                let needed = twin.as_ref().map(|twin| {
                    if has_room { twin.scratch_len(count) } else { twin.forward_scratch_len(count) }
                });
                let (reported, code) = (arena.array(&[0_usize], Role::Scratch), arena.code(has_room.into()));
                let tokens = arena.len(count);
                let status = arena.call(|error| unsafe {
                    losskit_linear_cross_entropy_scratch_len(layer, tokens, code, reported, error)
                });
                if arena.is_sound() {
                    assert_eq!((status == LOSSKIT_OK).then(|| arena.read(reported, 1)[0]), needed);
                }
                let needed = needed.unwrap_or(0);
                let (scratch, len) = (arena.array(&vec![f32::NAN; needed], Role::Scratch), arena.len(needed));
                let grads =
                    Further::new(arena, [wanted[0].then_some(width * classes), wanted[1].then_some(classes)]);
                let [of_matrix, of_bias] = grads.pointers;
                let twin = |call: Twin<'_>| {
                    let Twin { logits, labels, weights, outputs, grads: [_, of_matrix, of_bias] } =
                        call.with_first_grad();
                    twin.as_ref()?
                        .compute(
                            logits,
                            labels,
                            weights,
                            outputs,
                            [of_matrix, of_bias],
                            &mut vec![0.0; needed],
                        )
                        .ok()
                };
                self.outputs.check_several(
                    arena,
                    (&batch, count),
                    grads,
                    Some(&twin),
                    |batch, to, error| unsafe {
                        losskit_loss_linear_cross_entropy(
                            batch, layer, entropy, options, to, of_matrix, of_bias, scratch, len, error,
                        )
                    },
                );
            }
        }
    }
}

fn check_layer(
    arena: &Arena,
    (layer, twin): (*const Projection, Option<tensor::Projection<'_, f32>>),
    [rows, inputs, outputs]: [usize; 3],
    values: &Values,
    accumulate: bool,
) {
    let given = [inputs, outputs].map(|width| floats(values, rows * width, -2.0, 2.0));
    let mut expected = [outputs, inputs].map(|width| vec![STALE; rows * width]);
    let ([x, dy], [y, dx]) = (
        given.each_ref().map(|own| arena.input(own)),
        expected.each_ref().map(|own| arena.output(own.len())),
    );
    let (rows, add) = (arena.len(rows), arena.code(accumulate.into()));
    let statuses = [
        arena.call(|error| unsafe { losskit_projection_forward(layer, rows, x, y, error) }),
        arena.call(|error| unsafe { losskit_projection_backward_input(layer, rows, dy, dx, add, error) }),
    ];
    if !arena.is_sound() {
        return;
    }
    let [own_y, own_dx] = &mut expected;
    let own_dx = if accumulate { Grad::accumulate(own_dx) } else { Grad::overwrite(own_dx) };
    let are_taken = twin
        .map(|twin| [twin.forward(&given[0], own_y).is_ok(), twin.backward_input(&given[1], own_dx).is_ok()]);
    assert_eq!(statuses.map(|status| status == LOSSKIT_OK), are_taken.unwrap_or_default(), "{statuses:?}");
    for (found, expected) in [y, dx].into_iter().zip(expected) {
        assert_eq!(bits(&arena.read(found, expected.len())), bits(&expected));
    }
}

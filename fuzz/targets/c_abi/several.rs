//! The losses that have further inputs or options of their own, beside the Rust ones.

use crate::arena::{Arena, Role};
use crate::operands::{BatchPlan, Owned, Type, floats, single, with_reduction};
use crate::outputs::{Further, OutputsPlan, Twin};
use arbitrary::Arbitrary;
use losskit::loss::*;
use losskit_c::*;
use losskit_fuzz::input::{Float, Mean, Shape, Values};
use std::ptr;

#[derive(Arbitrary, Debug)]
pub struct Case {
    kind: Kind,
    mean: Mean,
    axis: Option<i8>,
    /// The margin, epsilon, temperature or smoothing.
    option: Option<Float>,
    flag: bool,
    /// Whether each further input gets a gradient.
    wanted: [bool; 2],
    outputs: OutputsPlan,
    batch: BatchPlan,
    others: [(Type, Option<Shape>, Values); 2],
}

#[derive(Arbitrary, Debug)]
enum Kind {
    Ranking,
    Gaussian,
    Cosine,
    Triplet,
    InfoNce { has_keys: bool },
    Dice { predictions: u8, tversky: Option<[Float; 2]>, ignored: Option<i8> },
}

fn joint<const N: usize>(
    loss: &impl JointLoss<f32, N>,
    others: &[Owned],
    twin: Twin<'_>,
) -> Option<losskit::Reduced<f32>> {
    let Twin { logits, labels, weights, outputs, grads: [first, second, third] } = twin;
    let (mut inputs, mut grads) = ([logits; N], [first, second, third].into_iter());
    for (input, other) in inputs[1..].iter_mut().zip(others) {
        *input = other.logits()?;
    }
    loss.compute(inputs, labels, weights, outputs, std::array::from_fn(|_| grads.next().flatten())).ok()
}

impl Case {
    pub fn check(&self, arena: &Arena) {
        let shape = self.batch.shape.get();
        // One in each direction is out of range.
        let axis = self.axis.map_or(-1, |axis| i32::from(axis) % (shape.len() as i32 + 2));
        let index = axis.rem_euclid(shape.len().max(1) as i32) as usize;
        let rows: Vec<_> =
            (0..shape.len()).filter(|&other| other != index).map(|other| shape[other]).collect();
        let (option, flag) = (self.option.map_or(0.5, single), self.flag);
        let (labels, losses, inputs) = match self.kind {
            Kind::Ranking | Kind::Gaussian => (Type::Signs, &shape, 1),
            Kind::Cosine => (Type::Signs, &rows, 1),
            Kind::Triplet => (Type::Absent, &rows, 2),
            // Its time is quadratic in the examples.
            Kind::InfoNce { .. } if shape.first() > Some(&80) => return,
            Kind::InfoNce { has_keys } => (Type::I64, &shape[..shape.len().min(1)].to_vec(), has_keys.into()),
            Kind::Dice { .. } => return self.dice(arena, (axis, index), option),
        };
        let batch = self.batch.build_for(labels, [losses; 2], 3);
        let other = |(kind, own, values): &(Type, Option<Shape>, Values)| {
            Owned::new(*kind, values, own.map_or(shape.clone(), Shape::get), 0.0, 4.0)
        };
        let others: Vec<_> = self.others[..inputs].iter().map(other).collect();
        let [second, third] = [0, 1]
            .map(|at| others.get(at).map_or(ptr::null(), |other| arena.record(other.lend(arena), false)));
        let lens = [0, 1].map(|at| (at < inputs && self.wanted[at]).then(|| batch.logits.len()));
        let grads = Further::new(arena, lens);
        let ([of_second, of_third], code) = (grads.pointers, arena.code(flag.into()));
        let (options, how) = (arena.record(with_reduction(arena, self.mean), true), self.mean.get());

        let is_contrastive = matches!(self.kind, Kind::InfoNce { .. });
        let (examples, width) = (shape.first().copied().unwrap_or(0), shape.get(1).copied().unwrap_or(0));
        let needed = if is_contrastive { losskit_info_nce_scratch_len(examples, width) } else { 0 };
        let room = floats(&self.others[1].2, needed, -1.0, 1.0);
        let (scratch, len) = (arena.array(&room, Role::Scratch), arena.len(needed));
        let twin = |twin: Twin<'_>| match self.kind {
            Kind::Ranking => joint(&MarginRanking::new().margin(option).reduction(how), &others, twin),
            Kind::Gaussian => {
                joint(&GaussianVarianceNll::new().epsilon(option).full(flag).reduction(how), &others, twin)
            }
            Kind::Cosine => joint(
                &CosineEmbedding::new().axis(axis as isize).margin(option).reduction(how),
                &others,
                twin,
            ),
            Kind::Triplet => {
                let loss = TripletMargin::new().axis(axis as isize).margin(option).swap(flag);
                joint(&loss.reduction(how), &others, twin)
            }
            _ => {
                let Twin { logits, labels, weights, outputs, grads: [_, of_keys, _] } =
                    twin.with_first_grad();
                let keys = match others.first() {
                    Some(keys) => Some((keys.logits()?, of_keys)),
                    None => None,
                };
                let loss = InfoNce::new().temperature(option).normalize(flag).reduction(how);
                loss.compute(logits, keys, labels, weights, outputs, &mut vec![0.0; needed]).ok()
            }
        };
        // SAFETY, of every call in this file: the arena keeps the contract.
        let function = |batch, to, error| unsafe {
            match self.kind {
                Kind::Ranking => {
                    losskit_loss_margin_ranking(batch, second, option, options, to, of_second, error)
                }
                Kind::Gaussian => losskit_loss_gaussian_variance_nll(
                    batch, second, option, code, options, to, of_second, error,
                ),
                Kind::Cosine => {
                    losskit_loss_cosine_embedding(batch, second, axis, option, options, to, of_second, error)
                }
                Kind::Triplet => losskit_loss_triplet_margin(
                    batch, second, third, axis, option, code, options, to, of_second, of_third, error,
                ),
                _ => losskit_loss_info_nce(
                    batch, second, option, code, options, to, of_second, scratch, len, error,
                ),
            }
        };
        self.outputs.check_several(arena, (&batch, losses.iter().product()), grads, Some(&twin), function);
    }

    fn dice(&self, arena: &Arena, (axis, index): (i32, usize), smoothing: f32) {
        let Kind::Dice { predictions, tversky, ignored } = self.kind else { unreachable!() };
        let (predictions, shape) = (u32::from(predictions % 3), self.batch.shape.get());
        let (given, tversky) = (self.axis.map(|_| [axis]), tversky.map(|pair| pair.map(single)));
        let index = (given.is_some() || predictions == LOSSKIT_DICE_SOFTMAX).then_some(index);
        let places: Vec<_> =
            (0..shape.len()).filter(|&other| Some(other) != index).map(|other| shape[other]).collect();
        let images = places.first().filter(|_| !self.flag && places.len() > 1 && index != Some(0));
        let classes = index.and_then(|index| shape.get(index));
        let losses: Vec<usize> = images.into_iter().chain(classes).copied().collect();
        let mut batch = match classes.filter(|_| self.wanted[0]) {
            Some(&classes) => self.batch.build_for(Type::I64, [&places, &losses], classes),
            None => self.batch.build_for(Type::F32, [&shape, &losses], 0),
        };
        if predictions == LOSSKIT_DICE_PROBABILITIES {
            batch.logits = self.batch.logits(shape, [0.0, 1.0]);
        }

        let dice = DiceOptions {
            size: 0,
            axis: arena.optional(given.as_ref().map(|one| &one[..])),
            tversky: arena.optional(tversky.as_ref().map(|pair| &pair[..])),
            predictions: arena.code(predictions),
            per_batch: arena.code(self.flag.into()),
            smoothing,
        };
        let ignored = ignored.map(i64::from);
        let ignore_label = arena.optional(ignored.as_ref().map(std::slice::from_ref));
        let options = LossOptions { ignore_label, ..with_reduction(arena, self.mean) };
        let (dice, options) = (arena.record(dice, true), arena.record(options, true));

        let twin = Dice::new().smoothing(smoothing).per_batch(self.flag).reduction(self.mean.get());
        let twin = [twin, twin.softmax(), twin.probabilities()][predictions as usize];
        let twin = given.map_or(twin, |_| twin.axis(axis as isize));
        let twin = tversky.map_or(twin, |[above, below]| twin.tversky(above, below));
        let twin = ignored.map_or(twin, |id| twin.ignore_label(id));
        self.outputs.check(
            arena,
            (&batch, losses.iter().product()),
            Some(&twin),
            |batch, to, error| unsafe { losskit_loss_dice(batch, dice, options, to, error) },
        );
    }
}

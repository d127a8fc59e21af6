//! Both learners, from an import over a step to an export, beside the Rust ones.

use crate::arena::{Arena, Role};
use crate::operands::{floats, single};
use arbitrary::Arbitrary;
use losskit::model;
use losskit_c::*;
use losskit_fuzz::input::{Float, Length, Values};

#[derive(Arbitrary, Debug)]
pub struct Case {
    is_integer: bool,
    per_class: bool,
    sizes: [Length; 2],
    feature_scale: Option<Float>,
    zero_point: i8,
    rate: Option<Float>,
    label: u8,
    /// The weights, the scales, the bias and the features.
    values: [Values; 4],
}

/// Makes the calls of one learner, whose numbers are `$number`. `$twin` makes the Rust one.
macro_rules! check {
    ($case:ident, $arena:ident, $learner:ident<$number:ty>, $twin:expr,
     [$import:ident, $step:ident, $forward:ident, $export:ident]) => {{
        let (inputs, outputs) = ($case.sizes[0].get().min(70), $case.sizes[1].get().min(12));
        let whole = |at: usize, len, most: f64| $case.values[at].fill::<f64>(len, -most, most).into_iter();
        let bytes = |at, len| Vec::from_iter(whole(at, len, 128.0).map(|value| value as i8));
        let (mut layer, features) = (bytes(0, inputs * outputs), bytes(3, inputs));
        let mut scales = floats(&$case.values[1], if $case.per_class { outputs } else { 1 }, 0.0, 0.01);
        let mut offsets = Vec::from_iter(whole(2, outputs, 9e3).map(|value| value as i32));
        let [mut weights, mut bias, mut logits] =
            [layer.len(), outputs, outputs].map(|len| vec![0 as $number; len]);
        let (scale, rate) = ($case.feature_scale.map_or(0.05, single), $case.rate.map_or(0.1, single));
        let label = i32::from($case.label) % (outputs as i32 + 1);

        let [own_weights, own_bias, own_logits] =
            [&weights, &bias, &logits].map(|own| $arena.array(own, Role::Output));
        let learner = $learner {
            size: 0,
            inputs: $arena.len(inputs),
            outputs: $arena.len(outputs),
            weights: own_weights,
            bias: own_bias,
            feature_scale: scale,
            feature_zero_point: $arena.code(i32::from($case.zero_point) as u32) as i32,
        };
        let (learner, x, len) =
            ($arena.record(learner, true), $arena.input(&features), $arena.len(scales.len()));
        let int8 = (
            $arena.array(&layer, Role::Output),
            $arena.array(&scales, Role::Output),
            $arena.array(&offsets, Role::Output),
        );
        let (scratch, loss) =
            ($arena.array(&logits, Role::Scratch), $arena.array(&[Default::default()], Role::Output));
        // SAFETY, of all four: the arena keeps the contract.
        let statuses = [
            $arena.call(|error| unsafe { $import(learner, int8.0, int8.1, len, int8.2, error) }),
            $arena.call(|error| unsafe { $step(learner, x, label, rate, scratch, loss, error) }),
            $arena.call(|error| unsafe { $forward(learner, x, own_logits, error) }),
            $arena.call(|error| unsafe { $export(learner, int8.0, int8.1, len, int8.2, error) }),
        ];
        if $arena.is_sound() {
            let mut expected_loss = [Default::default()];
            let are_taken = $twin(&mut weights, &mut bias, scale, $case.zero_point).map(|mut twin| {
                [
                    twin.import_int8(&layer, &scales, Some(&offsets)),
                    twin.step_int8(&features, label, rate, &mut logits.clone())
                        .map(|own| expected_loss = [own]),
                    twin.forward_int8(&features, &mut logits),
                    twin.export_int8(&mut layer, &mut scales, &mut offsets),
                ]
                .map(|result| result.is_ok())
            });
            assert_eq!(
                statuses.map(|status| status == LOSSKIT_OK),
                are_taken.unwrap_or_default(),
                "{statuses:?}"
            );
            assert_holds($arena, own_weights, &weights);
            assert_holds($arena, own_bias, &bias);
            assert_holds($arena, own_logits, &logits);
            assert_holds($arena, loss, &expected_loss);
            assert_holds($arena, int8.0, &layer);
            assert_holds($arena, int8.1, &scales);
            assert_holds($arena, int8.2, &offsets);
        }
    }};
}

/// As text, in which all NaNs are one.
#[track_caller]
fn assert_holds<T: Copy + std::fmt::Debug>(arena: &Arena, found: *mut T, expected: &[T]) {
    assert_eq!(format!("{:?}", arena.read(found, expected.len())), format!("{expected:?}"));
}

impl Case {
    #[rustfmt::skip]
    pub fn check(&self, arena: &Arena) {
        if self.is_integer {
            check!(self, arena, IntegerLearner<i32>, model::IntegerLearner::new,
                [losskit_integer_learner_import_int8, losskit_integer_learner_step_int8,
                 losskit_integer_learner_forward_int8, losskit_integer_learner_export_int8]);
        } else {
            check!(self, arena, Learner<f32>,
                |weights, bias, scale, zero| model::Learner::new(weights, bias)?.int8_features(scale, zero),
                [losskit_learner_import_int8, losskit_learner_step_int8,
                 losskit_learner_forward_int8, losskit_learner_export_int8]);
        }
    }
}

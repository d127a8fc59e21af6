//! `losskit::model`.

use crate::T;
use crate::meter::{Meter, build, call};
use crate::operands::{CLASSES, LEN, VALUES, hash};
use losskit::model::*;
use losskit::{Grad, Result};

pub fn call_all(meter: &mut Meter) -> Result<()> {
    const PARAMETERS: usize = (CLASSES + 1) * CLASSES;
    let (layer, x, gradient) = (Dense::new(CLASSES, CLASSES), &VALUES[..], &VALUES[..PARAMETERS]);
    let (parameters, out) = (&mut [0.5 as T; PARAMETERS][..], &mut [0.0 as T; LEN][..]);
    call!(meter, Ok Dense::new(CLASSES, CLASSES));
    hash(meter, &layer);
    call!(meter, Ok Dense::inputs(&layer));
    call!(meter, Ok Dense::outputs(&layer));
    call!(meter, Ok Dense::parameter_count(&layer));
    call!(meter, Dense::forward(&layer, &*parameters, x, &mut *out));
    call!(meter, Dense::backward_input(&layer, &*parameters, x, Grad::overwrite(out)));
    call!(meter, Dense::backward(&layer, x, x, Grad::overwrite(parameters)));
    let (layer, (weights, bias)) = (
        Linear::new(CLASSES, CLASSES),
        (&mut [0.5 as T; CLASSES * CLASSES][..], &mut [0.5 as T; CLASSES][..]),
    );
    call!(meter, Ok Linear::new(CLASSES, CLASSES));
    hash(meter, &layer);
    call!(meter, Linear::forward(&layer, &*weights, Some(&*bias), x, &mut *out));
    call!(meter, Linear::backward_input(&layer, &*weights, x, Grad::overwrite(out)));
    call!(meter, Linear::backward(&layer, x, x, Grad::overwrite(weights), Some(Grad::overwrite(bias))));
    call!(meter, clip_by_global_norm(&mut [&mut *out][..], 0.1));

    let constraint: fn(&mut [T]) = |_| {};
    for optimizer in [
        build!(meter, Optimizer<T>: sgd(0.1).learning_rate(0.2).clip_norm(0.1)),
        build!(meter, Optimizer<T>: momentum(0.1, 0.9).clamp(-1.0, 1.0)),
        build!(meter, Optimizer<T>: nesterov(0.1, 0.9).constraint(constraint)),
        build!(meter, Optimizer<T>: adagrad(0.1).initial_accumulator(0.1)),
        build!(meter, Optimizer<T>: adamw(0.1, 0.01)),
        build!(meter, Optimizer<T>: adam(0.1).betas(0.5, 0.9).epsilon(1e-6)),
    ] {
        let mut state = [0.0 as T; 3 * PARAMETERS];
        let state = state.get_mut(..optimizer.state_len(PARAMETERS)).unwrap_or_default();
        call!(meter, Ok Optimizer::state_len(&optimizer, PARAMETERS));
        call!(meter, Optimizer::check(&optimizer, gradient));
        call!(meter, Optimizer::update(&optimizer, &mut *parameters, gradient, &mut *state));
    }
    Ok(())
}

pub fn call_learners(meter: &mut Meter) -> Result<()> {
    let (stored, scales, stored_bias) = (&mut [9; 15][..], &mut [0.01; 3][..], &mut [7; 3][..]);
    let features = &[3; 5][..];

    let (weights, bias, logits) = (&mut [0.5 as T; 15][..], &mut [0.5 as T; 3][..], &mut [0.0 as T; 3][..]);
    call!(meter, Learner::new(&mut *weights, &mut *bias));
    let plain = Learner::new(&mut *weights, &mut *bias)?;
    call!(meter, Learner::int8_features(plain, 0.1, 0));
    let learner = &mut Learner::new(weights, bias)?.int8_features(0.1, 0)?;
    call!(meter, Learner::import_int8(&mut *learner, &*stored, &*scales, Some(&*stored_bias)));
    call!(meter, Learner::step(&mut *learner, &VALUES[..5], 1_u8, 0.1, &mut *logits));
    call!(meter, Learner::step_int8(&mut *learner, features, 1_u8, 0.1, &mut *logits));
    call!(meter, Learner::forward_int8(&*learner, features, &mut *logits));
    call!(meter, Learner::export_int8(&*learner, &mut *stored, &mut *scales, &mut *stored_bias));

    let (weights, bias, logits) = (&mut [0; 15][..], &mut [0; 3][..], &mut [0; 3][..]);
    call!(meter, IntegerLearner::new(&mut *weights, &mut *bias, 0.1, 0));
    let learner = &mut IntegerLearner::new(weights, bias, 0.1, 0)?;
    call!(meter, IntegerLearner::import_int8(&mut *learner, &*stored, &*scales, Some(&*stored_bias)));
    call!(meter, IntegerLearner::step_int8(&mut *learner, features, 1_u8, 0.1, &mut *logits));
    call!(meter, IntegerLearner::forward_int8(&*learner, features, &mut *logits));
    call!(meter, IntegerLearner::export_int8(&*learner, &mut *stored, &mut *scales, &mut *stored_bias));
    Ok(())
}

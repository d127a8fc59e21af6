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

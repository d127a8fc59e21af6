//! `losskit::density`.

use crate::T;
use crate::meter::{Meter, build, call};
use crate::operands::{CLASSES, IDS, LEN, PER_CLASS, PER_ROW, ROWS, VALUES, every_logits, matrix};
use losskit::density::*;
use losskit::{Grad, Labels, Result, View};

pub fn call_all(meter: &mut Meter) -> Result<()> {
    let (x, each, by_row) = (matrix(&VALUES)?, &VALUES[..], &PER_ROW[..]);
    let (out, rows, classes) = (&mut [0.0 as T; LEN][..], &mut [0.0; ROWS][..], &mut [0.0; CLASSES][..]);
    call!(meter, lbeta(x, &mut *rows));
    call!(meter, lbeta_backward(x, by_row, Grad::overwrite(out)));
    let (momentum, gradient) = (&mut [0.0; LEN][..], &mut [0.0; LEN][..]);
    call!(meter, leapfrog(&mut *out, momentum, gradient, 0.1, 2, |_: &[T], _: &mut [T]| ()));

    for logits in every_logits()? {
        let (categorical, ids) = (build!(meter, Categorical<T>: new(logits).axis(1)), Labels::classes(&IDS));
        call!(meter, Categorical::log_prob(&categorical, ids, &mut *rows));
        call!(meter, Categorical::logits_grad(&categorical, ids, by_row, Grad::overwrite(out)));
    }

    let scale = View::new(&PER_CLASS, &[1, CLASSES])?;
    let normal = Normal::new(x, scale)?;
    call!(meter, Normal::new(x, scale));
    call!(meter, Normal::log_prob(&normal, x, &mut *out));
    call!(meter, Normal::value_grad(&normal, x, each, Grad::overwrite(out)));
    call!(meter, Normal::loc_grad(&normal, x, each, Grad::overwrite(out)));
    call!(meter, Normal::scale_grad(&normal, x, each, Grad::overwrite(classes)));

    let relaxed = ExpRelaxedCategorical::new(x, &VALUES[..ROWS])?;
    call!(meter, ExpRelaxedCategorical::new(x, &VALUES[..1]));
    call!(meter, ExpRelaxedCategorical::log_prob(&relaxed, x, &mut *rows));
    call!(meter, ExpRelaxedCategorical::logits_grad(&relaxed, x, by_row, Grad::overwrite(out)));
    call!(meter, ExpRelaxedCategorical::value_grad(&relaxed, x, by_row, Grad::overwrite(out)));
    call!(meter, ExpRelaxedCategorical::temperature_grad(&relaxed, x, by_row, Grad::overwrite(rows)));

    let training = build!(meter, BatchNormalization<T>: new(&PER_CLASS[..]).axis(1).epsilon(0.1));
    call!(meter, Ok BatchNormalization::moving_variance(training, &PER_CLASS[..]));
    for layer in [training, training.moving_variance(&PER_CLASS)] {
        call!(meter, BatchNormalization::inverse_log_det_jacobian(&layer, x));
        call!(meter, BatchNormalization::value_grad(&layer, x, Grad::overwrite(out)));
        call!(meter, BatchNormalization::gamma_grad(&layer, Grad::overwrite(classes)));
    }
    Ok(())
}

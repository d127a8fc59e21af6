//! `losskit::tensor`.

use crate::T;
use crate::meter::{Meter, call, each};
use crate::operands::{CLASSES, LEN, ROWS, VALUES, every_logits, hash, matrix, with_gaps};
use half::bf16;
use losskit::tensor::{self, Axes};
use losskit::{Grad, Result, View};

pub fn call_all(meter: &mut Meter) -> Result<()> {
    let (mut buffer, shape, values) = ([0.0 as T; LEN], &[ROWS, CLASSES][..], matrix(&VALUES)?);
    let out = &mut [0.0 as T; LEN][..];
    each!(meter, Axes: from(&[0_isize]), from(&[0_isize][..]));
    hash(meter, &Axes::ALL);
    for (axis, small_shape, len) in [(0, [1, CLASSES], CLASSES), (1, [ROWS, 1], ROWS)] {
        let (listed, upstream) = ([axis], VALUES.get(..len).unwrap_or_default());
        let (axes, small) = (Axes::from(&listed), buffer.get_mut(..len).unwrap_or_default());
        call!(meter, Axes::output_len(axes, shape));
        call!(meter, tensor::sum(values, axes, &mut *small));
        call!(meter, tensor::mean(values, axes, &mut *small));
        call!(meter, tensor::sum_backward(shape, axes, upstream, Grad::overwrite(out)));
        call!(meter, tensor::mean_backward(shape, axes, upstream, Grad::overwrite(out)));
        let repeated = View::new(upstream, &small_shape)?;
        call!(meter, tensor::broadcast(repeated, shape, Grad::overwrite(out)));
        call!(meter, tensor::unbroadcast(values, &small_shape[..], Grad::overwrite(small)));
        for logits in every_logits()? {
            call!(meter, tensor::softmax(logits, axis, &mut *out));
            call!(meter, tensor::log_softmax(logits, axis, &mut *out));
            call!(meter, tensor::log_sum_exp(logits, axes, &mut *small));
            call!(meter, tensor::softmax_backward(logits, axis, &VALUES[..], Grad::overwrite(out)));
            call!(meter, tensor::log_softmax_backward(logits, axis, &VALUES[..], Grad::overwrite(out)));
            let narrow = &mut [bf16::ONE; 4 * LEN];
            let grad = with_gaps(narrow, shape)?;
            call!(meter, tensor::log_softmax_backward(logits, axis, &VALUES[..], grad));
            call!(meter, tensor::log_sum_exp_backward(logits, axes, upstream, Grad::overwrite(out)));
        }
    }
    Ok(())
}

//! `losskit::kernel`.

use crate::T;
use crate::meter::{Meter, call};
use crate::operands::{HUGE, LEN, VALUES, every_logits};
use losskit::kernel::*;
use losskit::{Grad, Logits, Result};

pub fn call_all(meter: &mut Meter) -> Result<()> {
    let (out, y) = (&mut [0.0 as T; LEN][..], &VALUES[..]);
    for logits in every_logits()? {
        call!(meter, sigmoid(logits, &mut *out));
        call!(meter, softmax(logits, &mut *out));
        call!(meter, log_softmax(logits, &mut *out));
        call!(meter, Ok log_sum_exp(logits));
        call!(meter, Ok argmax(logits));
        call!(meter, top_k(logits, &mut [0; 3][..]));
    }
    let quantized = Logits::int8(&[1; LEN], 0.5, 0)?;
    call!(meter, softmax_to_int8(quantized, &mut [0; LEN][..]));
    for x in [&VALUES[..], &HUGE[..]] {
        call!(meter, exp(x, &mut *out));
        call!(meter, log(x, &mut *out));
        call!(meter, log1p(x, &mut *out));
        call!(meter, softplus(x, &mut *out));
        call!(meter, Ok sum(x));
        call!(meter, weighted_sum(x, y));
        call!(meter, Ok count_nonzero(x));
        call!(meter, Ok safe_mean(x, 2.0));
        call!(meter, Ok safe_divide(1.0 as T, 2.0));

        call!(meter, sigmoid_backward(x, y, Grad::overwrite(out)));
        call!(meter, softmax_backward(x, y, Grad::overwrite(out)));
        call!(meter, log_softmax_backward(x, y, Grad::overwrite(out)));
        call!(meter, log_sum_exp_backward(x, Grad::accumulate(out).scale(2.0)));
        call!(meter, Ok sigmoid_in_place(&mut *out));
        call!(meter, Ok softmax_in_place(&mut *out));
        call!(meter, Ok log_softmax_in_place(&mut *out));

        call!(meter, sigmoid_cross_entropy(x, y, Some(y)));
        call!(meter, sigmoid_cross_entropy_fused(x, y, Some(y), Grad::overwrite(out)));
        call!(meter, sigmoid_cross_entropy_in_place(&mut *out, y, None));
        call!(meter, softmax_cross_entropy(x, y));
        call!(meter, softmax_cross_entropy_fused(x, y, Grad::accumulate(out)));
        call!(meter, softmax_cross_entropy_in_place(&mut *out, y));
        call!(meter, sparse_softmax_cross_entropy(x, 1_i64));
        call!(meter, sparse_softmax_cross_entropy_fused(x, 1_i32, Grad::overwrite(out)));
        call!(meter, sparse_softmax_cross_entropy_in_place(&mut *out, 1_usize));
    }
    Ok(())
}

//! Functions on flat slices: the small, fast tier that firmware links.
//!
//! The softmax family treats its whole input as one row. Every `_backward` function takes the
//! same input as its forward function, not that function's output, so that small gradients stay
//! accurate. For shapes, broadcasting and reductions, see [`loss`](crate::loss).

mod activation;
mod elementwise;
pub mod integer;
mod logistic;
pub(crate) mod one_by_one;
mod rank;
pub(crate) mod reduce;
mod sigmoid_cross_entropy;
pub(crate) mod softmax;
mod sums;

pub use activation::{exp, log, log1p, sigmoid, sigmoid_backward, sigmoid_in_place, softplus};
pub use rank::{argmax, top_k};
pub use sigmoid_cross_entropy::{
    sigmoid_cross_entropy, sigmoid_cross_entropy_fused, sigmoid_cross_entropy_in_place,
};
pub use softmax::cross_entropy::{
    softmax_cross_entropy, softmax_cross_entropy_fused, softmax_cross_entropy_in_place,
    sparse_softmax_cross_entropy, sparse_softmax_cross_entropy_fused, sparse_softmax_cross_entropy_in_place,
};
pub use softmax::normalize::{
    log_softmax, log_softmax_backward, log_softmax_in_place, log_sum_exp, log_sum_exp_backward, softmax,
    softmax_backward, softmax_in_place,
};
pub use softmax::quantized::softmax_to_int8;
pub use sums::{count_nonzero, safe_divide, safe_mean, sum, weighted_sum};

pub(crate) use elementwise::{Elements, Formula, Identity, check_unit_labels, weighted_terms};
pub(crate) use logistic::{LogisticFromExp, PlainLogistic};
pub(crate) use rank::{Line, argmax_each};
pub(crate) use sigmoid_cross_entropy::Logistic;
pub(crate) use sums::{sum_and_count, total};

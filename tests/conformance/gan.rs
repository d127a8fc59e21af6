//! TF-GAN's adversarial losses, whole models and training steps.

#[path = "../support/plain_network.rs"]
mod plain_network;

mod adversarial;
#[cfg(feature = "train")]
mod mlp;
mod models;
mod networks;
mod penalty;

use crate::case::{Case, Verdict};
use networks::Subject;

pub(crate) fn check(case: &Case) -> Option<Verdict> {
    #[cfg(feature = "train")]
    with_networks::<losskit::model::Mlp<f32>>(case);
    with_networks::<plain_network::Plain<f32>>(case).or_else(|| adversarial::check(case))
}

fn with_networks<N: Subject>(case: &Case) -> Option<Verdict> {
    match case.op.as_str() {
        "wasserstein_gradient_penalty" if case.inputs.get("real_data").is_some() => {
            Some(penalty::check::<N>(case))
        }
        "gan_loss" | "cyclegan_loss" | "gan_train" => Some(models::check::<N>(case)),
        _ => None,
    }
}

//! The gradient penalty on its own, through a network.

use super::networks::{Subject, by_name, compare_all, load, under};
use crate::case::{Case, Verdict};
use losskit::model::Backward;
use losskit::penalty::{GradientPenalty, interpolate};
use losskit::{Grad, Labels, Loss, Outputs, View, Weights};

/// The penalty with the case's options, whose names start with `prefix`.
pub(super) fn options(case: &Case, prefix: &str) -> GradientPenalty<f32> {
    let one_sided = case.params[format!("{prefix}one_sided")] == true;
    let penalty = GradientPenalty::new().one_sided(one_sided).reduction(case.reduction());
    let penalty = case.param(&format!("{prefix}epsilon")).map_or(penalty, |epsilon| penalty.epsilon(epsilon));
    case.param(&format!("{prefix}target")).map_or(penalty, |target| penalty.target(target))
}

pub(super) fn check<N: Subject>(case: &Case) -> Verdict {
    let (real, alphas) = (case.input("real_data"), case.input("alpha").data);
    let [mut between, mut slopes, mut direction] = [(); 3].map(|()| vec![f32::NAN; real.data.len()]);
    interpolate(real.view(), case.input("generated_data").view(), &alphas, &mut between).unwrap();
    let mut critic: N = load(case, "discriminator", &[]);
    critic.forward(0, &[View::new(&between, &real.shape).unwrap()], true).unwrap();
    let ones = vec![1.0; critic.output(0, 0).unwrap().as_slice().len()];
    critic
        .backward(0, Backward::new(&[Some(&ones)]).input(Grad::overwrite(&mut slopes)).parameters(false))
        .unwrap();

    let (given, upstream) = (case.optional("weights"), case.optional("upstream"));
    let weights = given.as_ref().map_or(Weights::ONE, |weights| Weights::broadcast(weights.view()));
    let mut weight_grad = vec![f32::NAN; given.as_ref().map_or(1, |weights| weights.data.len())];
    let mut losses = vec![f32::NAN; alphas.len()];
    let outputs =
        Outputs::new().grad(Grad::overwrite(&mut direction)).weight_grad(Grad::overwrite(&mut weight_grad));
    let outputs = match &upstream {
        Some(upstream) => outputs.losses(&mut losses).upstream(&upstream.data),
        None => outputs,
    };
    let input = View::new(&slopes, &real.shape).unwrap();
    let reduced = match options(case, "").compute(input.into(), Labels::NONE, weights, outputs) {
        Ok(reduced) => reduced,
        Err(error) => return case.judge(Err(error)),
    };
    critic.zero_gradient();
    critic.backward_input_gradient(0, &direction).unwrap();

    let mut grads = by_name(case, "discriminator", critic.flat_gradient());
    grads.push(("weights".into(), weight_grad));
    grads.push(("generated_data".into(), data_gradient(case, &mut critic, &between, &direction, &alphas)));
    let mut results = under("grad", grads);
    results.push(("loss".into(), if upstream.is_some() { losses } else { vec![reduced.value()] }));
    results.push(("input_gradients".into(), slopes));
    compare_all(case, &results);
    Verdict::Matched
}

/// Training never needs this, so `Network` does not offer it. For one example, though, it is the first
/// kernel times the gradient of the first bias.
fn data_gradient(
    case: &Case,
    critic: &mut impl Subject,
    between: &[f32],
    direction: &[f32],
    alphas: &[f32],
) -> Vec<f32> {
    let kernel = case.input("discriminator/0/kernel");
    let (width, hidden, mut gradient) = (kernel.shape[0], kernel.shape[1], Vec::new());
    for ((point, direction), alpha) in between.chunks(width).zip(direction.chunks(width)).zip(alphas) {
        critic.zero_gradient();
        critic.forward(0, &[View::new(point, &[1, width]).unwrap()], true).unwrap();
        critic.backward_input_gradient(0, direction).unwrap();
        let bias = &critic.flat_gradient()[width * hidden..][..hidden];
        let slope =
            |row: &[f32]| alpha * row.iter().zip(bias).map(|(weight, bias)| weight * bias).sum::<f32>();
        gradient.extend(kernel.data.chunks(hidden).map(slope));
    }
    gradient
}

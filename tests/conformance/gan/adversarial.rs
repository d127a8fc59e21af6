//! The losses over given scores.

use crate::case::{Answer, Case, Tensor, Verdict};
use losskit::adversarial::{
    Acgan, Adversarial, Hinge, LeastSquares, Minimax, Modified, Relativistic, Scores, Wasserstein,
};
use losskit::{Grad, Labels, Outputs, Weights};

/// The loss of this family, with the options that the case sets and our defaults for the rest.
pub(super) fn family(name: &str, case: &Case) -> Box<dyn Adversarial<f32> + Send + Sync> {
    macro_rules! with_options {
        ($loss:ident $(, $param:literal => $method:ident)*) => {{
            let loss = $loss::new();
            $(let loss = case.param($param).map_or(loss, |value| loss.$method(value));)*
            Box::new(if case.params.get("reduction").is_some() { loss.reduction(case.reduction()) } else { loss })
        }};
    }
    match (name, case.op.contains("_generator_")) {
        ("wasserstein", _) => with_options!(Wasserstein),
        ("wasserstein_hinge", _) => {
            with_options!(Hinge, "real_hinge" => real_hinge, "generated_hinge" => generated_hinge)
        }
        ("minimax", false) => with_options!(Minimax, "label_smoothing" => label_smoothing),
        ("minimax", true) => with_options!(Minimax, "label_smoothing" => generator_label_smoothing),
        ("modified", false) => with_options!(Modified, "label_smoothing" => label_smoothing),
        ("modified", true) => with_options!(Modified, "label_smoothing" => generator_label_smoothing),
        ("least_squares", _) => {
            with_options!(LeastSquares, "real_label" => real_label, "fake_label" => fake_label)
        }
        ("relativistic", _) => with_options!(Relativistic),
        _ => panic!("unknown loss family {name}"),
    }
}

pub(super) fn check(case: &Case) -> Option<Verdict> {
    let name = case.op.strip_suffix("_generator_loss").or(case.op.strip_suffix("_discriminator_loss"))?;
    let answer = match case.optional("one_hot_labels") {
        Some(labels) => {
            let loss = Acgan::new(Labels::dense(labels.view())).reduction(case.reduction());
            let loss = case.param("label_smoothing").map_or(loss, |amount| loss.label_smoothing(amount));
            run(case, &loss, "classification_logits", Some(labels.shape[0]))
        }
        None => run(case, &family(name, case), "outputs", None),
    };
    Some(case.judge(answer))
}

/// One side's inputs by name, and buffers for all of its outputs.
struct Half {
    names: [String; 2],
    scores: Tensor,
    weights: Option<Tensor>,
    upstream: Option<Vec<f32>>,
    losses: Vec<f32>,
    grads: [Vec<f32>; 2],
}

impl Half {
    fn read(case: &Case, names: [String; 2], rows: Option<usize>) -> Option<Self> {
        let (scores, weights) = (case.optional(&names[0])?, case.optional(&names[1]));
        let count = rows.unwrap_or(scores.data.len());
        let upstream = case.optional("upstream").map(|upstream| upstream.data);
        let upstream = upstream.or(case.is_unreduced().then(|| vec![1.0; count]));
        let lengths = [scores.data.len(), weights.as_ref().map_or(1, |weights| weights.data.len())];
        let grads = lengths.map(|len| vec![f32::NAN; len]);
        Some(Self { names, scores, weights, upstream, losses: vec![f32::NAN; count], grads })
    }

    fn scores(&mut self) -> Scores<'_, f32> {
        let [grad, weight_grad] = self.grads.each_mut().map(|grad| Grad::overwrite(grad));
        let mut outputs = Outputs::new().grad(grad).weight_grad(weight_grad);
        if let Some(upstream) = &self.upstream {
            outputs = outputs.losses(&mut self.losses).upstream(upstream);
        }
        let weights =
            self.weights.as_ref().map_or(Weights::ONE, |weights| Weights::broadcast(weights.view()));
        Scores::new(self.scores.view()).weights(weights).outputs(outputs)
    }
}

fn run(
    case: &Case,
    loss: &dyn Adversarial<f32>,
    scores: &str,
    rows: Option<usize>,
) -> losskit::Result<Answer> {
    let for_generator = case.op.ends_with("_generator_loss");
    let half = |side, weights: &str| {
        Half::read(case, [format!("discriminator_{side}_{scores}"), weights.into()], rows)
    };
    let mut real = half("real", "real_weights");
    let mut generated = half("gen", if for_generator { "weights" } else { "generated_weights" }).unwrap();
    let reduced = match real.as_mut().map(Half::scores) {
        Some(real) if !for_generator => loss.discriminator(real, generated.scores())?,
        real => loss.generator(real, generated.scores())?,
    };

    let mut loss = vec![reduced.value()];
    if generated.upstream.is_some() {
        let real_loss = |index| real.as_ref().map_or(0.0, |real| real.losses[index]);
        loss = generated.losses.iter().enumerate().map(|(index, loss)| loss + real_loss(index)).collect();
    }
    let grads = real.into_iter().chain([generated]).flat_map(|half| half.names.into_iter().zip(half.grads));
    Ok(Answer { loss, grads: grads.collect() })
}

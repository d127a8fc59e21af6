//! Each loss of PyTorch as the call that `docs/pytorch.md` gives for it.

use crate::case::{Answer, Case, Tensor, Verdict};
use losskit::loss::*;
use losskit::model::Optimizer;
use losskit::tensor::Projection;
use losskit::{Grad, Labels, Logits, Outputs, Reduced, Reduction, Result, View, Weights};

pub(crate) fn check(case: &Case) -> Option<Verdict> {
    let op = case.op.strip_prefix("torch.")?;
    if op == "adamw" {
        return Some(adamw(case));
    }
    let answer = elementwise(case, op).or_else(|| over_classes(case, op)).or_else(|| joint(case, op));
    Some(case.judge(answer.or_else(|| with_scratch(case, op))?))
}

fn flag(case: &Case, name: &str) -> bool {
    case.params[name] == true
}

/// `mean` is the reduction that equals PyTorch's of that name.
fn reduction(case: &Case, mean: Reduction<f32>) -> Reduction<f32> {
    if case.params["reduction"] == "mean" { mean } else { Reduction::Sum }
}

/// Gives `task` a buffer for the gradient of each named input, and outputs for the unreduced losses.
fn answer<const N: usize>(
    case: &Case,
    names: [&str; N],
    task: impl FnOnce(Outputs<'_, f32>, [Option<Grad<'_, f32>>; N]) -> Result<Reduced<f32>>,
) -> Result<Answer> {
    let mut grads = names.map(|name| case.optional(name).map(|input| vec![f32::NAN; input.data.len()]));
    let upstream = case.optional("upstream").map(|upstream| upstream.data);
    let mut losses = upstream.clone().unwrap_or_default();
    let outputs = upstream.as_ref().map_or(Outputs::new(), |upstream| Outputs::new().upstream(upstream));
    let outputs = if upstream.is_some() { outputs.losses(&mut losses) } else { outputs };
    let value = task(outputs, grads.each_mut().map(|grad| grad.as_deref_mut().map(Grad::overwrite)))?.value();
    let grads = names.into_iter().zip(grads).filter_map(|(name, grad)| Some((name.into(), grad?))).collect();
    Ok(Answer { loss: if upstream.is_some() { losses } else { vec![value] }, grads })
}

fn with_grad<'a>(outputs: Outputs<'a, f32>, grad: Option<Grad<'a, f32>>) -> Outputs<'a, f32> {
    outputs.grad(grad.unwrap())
}

fn run(
    case: &Case,
    loss: &dyn Loss<f32>,
    labels: Labels<'_, f32>,
    weights: Weights<'_, f32>,
) -> Result<Answer> {
    let input = case.input("input");
    answer(case, ["input"], |outputs, [grad]| {
        loss.compute(input.view().into(), labels, weights, with_grad(outputs, grad))
    })
}

fn elementwise(case: &Case, op: &str) -> Option<Result<Answer>> {
    let (how, target, given) =
        (reduction(case, Reduction::MeanByCount), case.optional("target")?, case.optional("weight"));
    let mut weights = given.as_ref().map_or(Weights::ONE, |weights| Weights::broadcast(weights.view()));
    let positive = case.optional("pos_weight");
    let loss: &dyn Loss<f32> = match op {
        "l1_loss" => &AbsoluteDifference::new().reduction(how),
        "mse_loss" => &SquaredError::new().reduction(how),
        "huber_loss" => &Huber::new().delta(case.param("delta")?).reduction(how),
        "smooth_l1_loss" => {
            weights = Weights::scalar(1.0 / case.param("beta")?);
            &Huber::new().delta(case.param("beta")?).reduction(how)
        }
        "binary_cross_entropy" => &LogLoss::new().epsilon(0.0).reduction(how),
        "binary_cross_entropy_with_logits" => {
            let loss = SigmoidCrossEntropy::new().reduction(how);
            &positive.as_ref().map_or(loss, |positive| loss.positive_weights(&positive.data))
        }
        "multilabel_soft_margin_loss" => return Some(multilabel_soft_margin(case, &target)),
        "soft_margin_loss" => &SoftMargin::new().reduction(how),
        "hinge_embedding_loss" => &HingeEmbedding::new().margin(case.param("margin")?).reduction(how),
        "poisson_nll_loss" if flag(case, "log_input") => {
            &LogPoisson::new().full(flag(case, "full")).reduction(how)
        }
        "poisson_nll_loss" => {
            &Poisson::new().full(flag(case, "full")).epsilon(case.param("eps")?).reduction(how)
        }
        "log_cosh" => &LogCosh::new().reduction(how),
        "squared_hinge" => &SquaredHinge::new().reduction(how),
        _ => return None,
    };
    Some(run(case, loss, Labels::dense(target.view()), weights))
}

/// PyTorch averages each row, where the losses here are one per class.
fn multilabel_soft_margin(case: &Case, target: &Tensor) -> Result<Answer> {
    let (&[rows, classes], input) = (&target.shape[..], case.input("input")) else { panic!("not a matrix") };
    let loss = SigmoidCrossEntropy::new().reduction(reduction(case, Reduction::DivideBy(rows as f32)));
    let (labels, share) = (Labels::dense(target.view()), Weights::scalar(1.0 / classes as f32));
    let Some(upstream) = case.optional("upstream") else { return run(case, &loss, labels, share) };
    let upstream: Vec<f32> = upstream.data.iter().flat_map(|&factor| vec![factor; classes]).collect();
    let (mut losses, mut grad) = (upstream.clone(), upstream.clone());
    let outputs = Outputs::new().upstream(&upstream).losses(&mut losses).grad(Grad::overwrite(&mut grad));
    loss.compute(input.view().into(), labels, share, outputs)?;
    Ok(Answer {
        loss: losses.chunks(classes).map(|row| row.iter().sum()).collect(),
        grads: vec![("input".into(), grad)],
    })
}

fn cross_entropy<'a>(case: &Case, weights: Option<&'a Tensor>) -> SoftmaxCrossEntropy<'a, f32> {
    let loss = SoftmaxCrossEntropy::new().label_smoothing(case.param("label_smoothing").unwrap());
    weights
        .map_or(loss, |weights| loss.term_weights(&weights.data))
        .reduction(reduction(case, Reduction::MeanByWeight))
}

fn over_classes(case: &Case, op: &str) -> Option<Result<Answer>> {
    let (input, target, given) = (case.optional("input")?, case.optional("target")?, case.optional("weight"));
    let (ids, classes, how) = (target.ids(), *input.shape.get(1)?, reduction(case, Reduction::MeanByCount));
    let (ids, dense) =
        (Labels::classes(View::new(&ids, &target.shape).unwrap()), Labels::dense(target.view()));
    let weights = given.as_ref().map_or(vec![1.0; classes], |weights| weights.data.clone());
    let run = |loss: &dyn Loss<f32>, labels| Some(run(case, loss, labels, Weights::ONE));
    match op {
        "cross_entropy" if target.shape == input.shape => {
            run(&cross_entropy(case, given.as_ref()).axis(1), dense)
        }
        "cross_entropy" => run(&cross_entropy(case, given.as_ref()).axis(1).ignore_label(-100), ids),
        "nll_loss" => {
            let how = reduction(case, Reduction::MeanByWeight);
            run(&Nll::new().axis(1).class_weights(&weights).ignore_label(-100).reduction(how), ids)
        }
        "multi_margin_loss" => {
            let loss = MultiMargin::new().margin(case.param("margin")?).squared(case.params["p"] == 2);
            run(&loss.class_weights(&weights).reduction(how), ids)
        }
        "multilabel_margin_loss" => {
            let lists = target.ids();
            let hot: Vec<bool> = lists
                .chunks(classes)
                .flat_map(|list| (0..classes as i64).map(|id| list.contains(&id)))
                .collect();
            let labels = Labels::classes(View::new(&hot, &input.shape).unwrap());
            Some(self::run(case, &MultiLabelMargin::new().reduction(how), labels, Weights::ONE))
        }
        "kl_div" if case.params["kind"] == "jensen_shannon" => {
            let loss = JensenShannon::new().axis(1).teacher_probabilities(!flag(case, "log_target"));
            run(&loss.temperature(case.param("temperature")?).reduction(how), dense)
        }
        "kl_div" => {
            let loss = KlDivergence::new().axis(1).teacher_probabilities(!flag(case, "log_target"));
            run(
                &loss
                    .reverse(case.params["kind"] == "reverse")
                    .temperature(case.param("temperature")?)
                    .reduction(how),
                dense,
            )
        }
        "softmax_focal" => run(&SoftmaxFocal::new().axis(1).gamma(case.param("gamma")?).reduction(how), ids),
        "tversky" => {
            let loss =
                Dice::new().axis(1).ignore_label(255).tversky(case.param("alpha")?, case.param("beta")?);
            let loss =
                loss.smoothing(case.param("smoothing")?).per_batch(flag(case, "per_batch")).reduction(how);
            run(&loss.softmax(flag(case, "softmax")), ids)
        }
        _ => None,
    }
}

fn run_joint<const N: usize>(case: &Case, loss: impl JointLoss<f32, N>, names: [&str; N]) -> Result<Answer> {
    let (inputs, target) = (names.map(|name| case.input(name)), case.optional("target"));
    let labels = target.as_ref().map_or(Labels::NONE, |target| Labels::dense(target.view()));
    let inputs = inputs.each_ref().map(|input| input.view().into());
    answer(case, names, |outputs, grads| loss.compute(inputs, labels, Weights::ONE, outputs, grads))
}

fn joint(case: &Case, op: &str) -> Option<Result<Answer>> {
    let (how, pair) = (reduction(case, Reduction::MeanByCount), ["input1", "input2"]);
    Some(match op {
        "gaussian_nll_loss" => run_joint(
            case,
            GaussianVarianceNll::new().full(flag(case, "full")).reduction(how),
            ["input", "var"],
        ),
        "margin_ranking_loss" => {
            run_joint(case, MarginRanking::new().margin(case.param("margin")?).reduction(how), pair)
        }
        "cosine_embedding_loss" => {
            run_joint(case, CosineEmbedding::new().margin(case.param("margin")?).reduction(how), pair)
        }
        "triplet_margin_loss" => {
            let loss = TripletMargin::new().margin(case.param("margin")?).swap(flag(case, "swap"));
            run_joint(case, loss.reduction(how), ["anchor", "positive", "negative"])
        }
        _ => return None,
    })
}

fn with_scratch(case: &Case, op: &str) -> Option<Result<Answer>> {
    let (input, target) = (case.input("input"), case.optional("target").or(case.optional("targets"))?);
    let (ids, how, scratch) = (target.ids(), reduction(case, Reduction::MeanByCount), &mut [f32::NAN; 2000]);
    let ids = Labels::classes(View::new(&ids, &target.shape).unwrap());
    Some(match op {
        "ctc_loss" => {
            let loss = Ctc::new()
                .time_major(true)
                .blank(case.param("blank")? as usize)
                .per_label(how != Reduction::Sum);
            let loss = loss.zero_infinity(flag(case, "zero_infinity")).reduction(how);
            let [frames, labels] = ["input_lengths", "target_lengths"].map(|name| case.input(name).ids());
            answer(case, ["input"], |outputs, [grad]| {
                loss.compute(
                    input.view(),
                    ids,
                    [&frames, &labels],
                    Weights::ONE,
                    with_grad(outputs, grad),
                    scratch,
                )
            })
        }
        "linear_cross_entropy" => {
            let (matrix, bias, weights) =
                (case.input("linear_weight"), case.optional("bias"), case.optional("weight"));
            let layer = Projection::linear(matrix.view()).unwrap();
            let layer = bias.as_ref().map_or(layer, |bias| layer.bias(&bias.data).unwrap());
            let loss = cross_entropy(case, weights.as_ref()).ignore_label(-100).z_loss(case.param("z_loss")?);
            let loss =
                LinearCrossEntropy::new(layer, case.param("soft_cap").map_or(loss, |cap| loss.soft_cap(cap)));
            answer(case, ["input", "linear_weight", "bias"], |outputs, [grad, of_weights, of_bias]| {
                loss.compute(
                    input.view(),
                    ids,
                    Weights::ONE,
                    with_grad(outputs, grad),
                    [of_weights, of_bias],
                    scratch,
                )
            })
        }
        "info_nce" => {
            let loss =
                InfoNce::new().temperature(case.param("temperature")?).normalize(flag(case, "normalize"));
            let keys = case.optional("keys");
            answer(case, ["input", "keys"], |outputs, [grad, of_keys]| {
                let keys = keys.as_ref().map(|keys| (Logits::from(keys.view()), of_keys));
                loss.reduction(how).compute(
                    input.view(),
                    keys,
                    ids,
                    Weights::ONE,
                    with_grad(outputs, grad),
                    scratch,
                )
            })
        }
        _ => return None,
    })
}

fn adamw(case: &Case) -> Verdict {
    let [rate, decay, epsilon] = ["lr", "weight_decay", "eps"].map(|name| case.param(name).unwrap());
    let (optimizer, mut parameters) =
        (Optimizer::adamw(rate, decay).epsilon(epsilon), case.input("parameters").data);
    let mut state = vec![0.0; optimizer.state_len(parameters.len())];
    for gradient in case.input("gradients").data.chunks(parameters.len()) {
        optimizer.update(&mut parameters, gradient, &mut state).unwrap();
    }
    case.compare("parameters", &parameters, &case.expect["parameters"]);
    Verdict::Matched
}

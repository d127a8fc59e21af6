//! Reductions, the softmax family, densities and penalties.

use crate::case::{Answer, Case, Tensor, Verdict, list, number};
use crate::support::{Tolerance, reference};
use losskit::density::{self, BatchNormalization, Categorical, ExpRelaxedCategorical, Normal};
use losskit::penalty::{self, Balance, Code, GradientPenalty, L1L2, Reconstruction};
use losskit::tensor::{self, Axes};
use losskit::{Grad, Labels, Outputs, Result, View, Weights, kernel};
use serde_json::Value;

pub(crate) fn check(case: &Case) -> Option<Verdict> {
    let answer = match case.op.as_str() {
        "sigmoid" => sigmoid(case),
        "softmax" | "log_softmax" => softmax(case),
        "reduce_sum" | "reduce_mean" | "reduce_logsumexp" => return Some(reduce(case)),
        "subtract" => return Some(subtract(case)),
        "lbeta" => lbeta(case),
        "exp_relaxed_one_hot_categorical_log_prob" => relaxed(case),
        "batch_normalization_inverse_log_det_jacobian" => batch_normalization(case),
        "leapfrog" => return Some(leapfrog(case)),
        "l1_l2" => {
            let [l1, l2] = ["l1", "l2"].map(|name| case.param(name).unwrap());
            case.run(&L1L2::new().l1(l1).l2(l2), "x", Labels::NONE)
        }
        "wasserstein_gradient_penalty" if case.inputs.get("gradients").is_some() => {
            let penalty = GradientPenalty::new().epsilon(case.param("epsilon").unwrap());
            case.run(&penalty, "gradients", Labels::NONE)
        }
        "numerically_stable_global_norm" => {
            Ok(answer(vec![penalty::global_norm(&[case.input("values").data])], []))
        }
        "cycle_consistency_loss" => cycle(case),
        "mutual_information_penalty" => mutual_information(case),
        "combine_adversarial_loss" => return Some(combine(case)),
        _ => return None,
    };
    Some(case.judge(answer))
}

fn answer<const N: usize>(loss: Vec<f32>, grads: [(&str, Vec<f32>); N]) -> Answer {
    Answer { loss, grads: grads.map(|(name, grad)| (name.into(), grad)).into() }
}

fn written(len: usize, write: impl FnOnce(&mut [f32]) -> Result<()>) -> Result<Vec<f32>> {
    let mut out = vec![f32::NAN; len];
    write(&mut out).map(|()| out)
}

fn gradient(of: &Tensor, write: impl FnOnce(Grad<'_, f32>) -> Result<()>) -> Result<Vec<f32>> {
    written(of.data.len(), |out| write(Grad::overwrite(out)))
}

fn upstream(case: &Case, len: usize) -> Vec<f32> {
    case.optional("upstream").map_or(vec![1.0; len], |upstream| upstream.data)
}

fn axis_list(value: &Value) -> Vec<isize> {
    list(value).iter().map(|axis| number(axis) as isize).collect()
}

/// The inputs `prefix/0`, `prefix/1` and so on.
fn numbered(case: &Case, prefix: &str) -> Vec<Tensor> {
    (0..).map_while(|index| case.optional(&format!("{prefix}/{index}"))).collect()
}

fn sigmoid(case: &Case) -> Result<Answer> {
    let x = case.input("x");
    let loss = written(x.data.len(), |out| kernel::sigmoid(&x.data, out))?;
    if case.params["outputs_bit_identical"] == true {
        assert!(loss.iter().all(|value| value.to_bits() == loss[0].to_bits()), "unequal outputs: {loss:?}");
    }
    let grad = gradient(&x, |grad| kernel::sigmoid_backward(&x.data, &upstream(case, loss.len()), grad))?;
    Ok(answer(loss, [("x", grad)]))
}

fn softmax(case: &Case) -> Result<Answer> {
    let (x, axis) = (case.input("logits"), case.param("axis").map_or(-1, |axis| axis as isize));
    let (len, upstream) = (x.data.len(), upstream(case, x.data.len()));
    let (loss, grad) = if case.op == "softmax" {
        let grad = gradient(&x, |grad| tensor::softmax_backward(x.view(), axis, &upstream, grad));
        (written(len, |out| tensor::softmax(x.view(), axis, out)), grad)
    } else {
        let grad = gradient(&x, |grad| tensor::log_softmax_backward(x.view(), axis, &upstream, grad));
        (written(len, |out| tensor::log_softmax(x.view(), axis, out)), grad)
    };
    Ok(answer(loss?, [("logits", grad?)]))
}

fn reduce(case: &Case) -> Verdict {
    let (x, listed) = (case.input("input_tensor"), axis_list(&case.params["axis"]));
    let axes = if case.params["axis"].is_null() { Axes::ALL } else { Axes::from(&listed[..]) };
    let len = axes.output_len(&x.shape).unwrap_or(0);
    let upstream = upstream(case, len);
    let loss = written(len, |out| match case.op.as_str() {
        "reduce_sum" => tensor::sum(x.view(), axes, out),
        "reduce_mean" => tensor::mean(x.view(), axes, out),
        _ => tensor::log_sum_exp(x.view(), axes, out),
    });
    let grad = gradient(&x, |grad| match case.op.as_str() {
        "reduce_sum" => tensor::sum_backward(&x.shape, axes, &upstream, grad),
        "reduce_mean" => tensor::mean_backward(&x.shape, axes, &upstream, grad),
        _ => tensor::log_sum_exp_backward(x.view(), axes, &upstream, grad),
    });
    assert_eq!(loss.as_ref().err(), grad.as_ref().err());
    if case.op == "reduce_mean" && x.data.is_empty() && len > 0 {
        assert_eq!(loss.unwrap(), vec![0.0; Tensor::parse(&case.expect["loss"]).data.len()]);
        return Verdict::Differs("rule 2: the mean of nothing is 0");
    }
    case.judge(loss.and_then(|loss| Ok(answer(loss, [("input_tensor", grad?)]))))
}

/// The shape that these broadcast to, if they do.
fn common_shape(shapes: &[&[usize]]) -> Vec<usize> {
    let rank = shapes.iter().map(|shape| shape.len()).max().unwrap();
    let size = |back| shapes.iter().filter_map(|shape| shape.iter().rev().nth(back)).copied().max().unwrap();
    (0..rank).rev().map(size).collect()
}

fn expanded(values: &Tensor, shape: &[usize]) -> Result<Vec<f32>> {
    written(shape.iter().product(), |out| tensor::broadcast(values.view(), shape, Grad::overwrite(out)))
}

fn subtract(case: &Case) -> Verdict {
    let (x, y) = (case.input("x"), case.input("y"));
    let shape = common_shape(&[&x.shape, &y.shape]);
    let difference = expanded(&x, &shape).and_then(|mut out| {
        tensor::broadcast(y.view(), &shape, Grad::accumulate(&mut out).scale(-1.0)).map(|()| out)
    });
    if case.expects_error() {
        return case.judge(difference.map(|loss| answer(loss, [])));
    }
    case.compare("loss", &difference.unwrap(), &case.expect["loss"]);
    let upstream = upstream(case, 1);
    let upstream = View::new(&upstream, &shape).unwrap();
    for (name, side, sign) in [("x", x, 1.0), ("y", y, -1.0)] {
        let grad =
            gradient(&side, |grad| tensor::unbroadcast(upstream, &side.shape, grad.scale(sign))).unwrap();
        case.compare(name, &grad, &case.expect["grad"][name]);
        // It is the sum over exactly the axes that TensorFlow names.
        let axes = axis_list(&case.expect[format!("{name}_reduction_axes")]);
        let sums = written(grad.len(), |out| tensor::sum(upstream, &axes[..], out)).unwrap();
        assert_eq!(grad, sums.iter().map(|sum| sum * sign).collect::<Vec<_>>());
    }
    Verdict::Matched
}

fn lbeta(case: &Case) -> Result<Answer> {
    let x = case.input("x");
    let rows = Axes::from(&[-1]).output_len(&x.shape)?;
    let grad = gradient(&x, |grad| density::lbeta_backward(x.view(), &upstream(case, rows), grad))?;
    Ok(answer(written(rows, |out| density::lbeta(x.view(), out))?, [("x", grad)]))
}

/// TensorFlow broadcasts the three operands; here the caller does, with `tensor`.
fn relaxed(case: &Case) -> Result<Answer> {
    let [logits, x, temperature] = ["logits", "x", "temperature"].map(|name| case.input(name));
    let shape = common_shape(&[&logits.shape, &x.shape, &[&temperature.shape[..], &[1]].concat()]);
    let rows = &shape[..shape.len() - 1];
    let temperature_shape = if temperature.shape.is_empty() { &[] } else { rows };
    let (all_logits, all_x) = (expanded(&logits, &shape)?, expanded(&x, &shape)?);
    let temperatures = expanded(&temperature, temperature_shape)?;

    let density = ExpRelaxedCategorical::new(View::new(&all_logits, &shape)?, &temperatures)?;
    let values = View::new(&all_x, &shape)?;
    let loss = written(rows.iter().product(), |out| density.log_prob(values, out))?;
    let upstream = upstream(case, loss.len());
    let summed = |of: &Tensor, shape: &[usize], write: &dyn Fn(Grad<'_, f32>) -> Result<()>| {
        let full = written(shape.iter().product(), |out| write(Grad::overwrite(out)))?;
        gradient(of, |grad| tensor::unbroadcast(View::new(&full, shape)?, &of.shape, grad))
    };
    let grads = [
        ("logits", summed(&logits, &shape, &|grad| density.logits_grad(values, &upstream, grad))?),
        ("x", summed(&x, &shape, &|grad| density.value_grad(values, &upstream, grad))?),
        (
            "temperature",
            summed(&temperature, temperature_shape, &|grad| {
                density.temperature_grad(values, &upstream, grad)
            })?,
        ),
    ];
    Ok(answer(loss, grads))
}

fn batch_normalization(case: &Case) -> Result<Answer> {
    let [y, gamma, variance] = ["y", "gamma", "moving_variance"].map(|name| case.input(name));
    let [axis, epsilon] = ["axis", "epsilon"].map(|name| case.param(name).unwrap());
    let layer = BatchNormalization::new(&gamma.data).axis(axis as isize).epsilon(epsilon);
    let layer = if case.params["training"] == true { layer } else { layer.moving_variance(&variance.data) };
    let grads = [
        ("y", gradient(&y, |grad| layer.value_grad(y.view(), grad))?),
        ("gamma", gradient(&gamma, |grad| layer.gamma_grad(grad))?),
    ];
    Ok(answer(vec![layer.inverse_log_det_jacobian(y.view())?], grads))
}

fn leapfrog(case: &Case) -> Verdict {
    let [concentration, rate, step_size, steps] =
        ["concentration", "rate", "step_size", "num_steps"].map(|name| case.param(name).unwrap());
    let Tensor { shape, data: mut position, .. } = case.input("position");
    let (mut momentum, axes) = (case.input("momentum").data, axis_list(&case.params["event_dims"]));
    let per_chain = |terms: Vec<f32>| {
        let chains = Axes::from(&axes[..]).output_len(&shape).unwrap();
        written(chains, |out| tensor::sum(View::new(&terms, &shape)?, &axes[..], out)).unwrap()
    };
    let potential = |x: &[f32], gradient: &mut [f32]| {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = rate * x.exp() - concentration);
        per_chain(x.iter().map(|x| rate * x.exp() - concentration * x).collect())
    };
    let energy = |potential: &[f32], momentum: &[f32]| -> Vec<f32> {
        let kinetic = per_chain(momentum.iter().map(|p| p * p / 2.0).collect());
        potential.iter().zip(kinetic).map(|(potential, kinetic)| potential + kinetic).collect()
    };
    let mut slope = vec![f32::NAN; position.len()];
    let mut run = |steps| {
        let last =
            density::leapfrog(&mut position, &mut momentum, &mut slope, step_size, steps, potential).unwrap();
        (energy(&last, &momentum), last)
    };
    let ((initial, _), (energy, potential)) = (run(0), run(steps as usize));
    let found = [
        ("position", position),
        ("momentum", momentum),
        ("potential", potential),
        ("potential_grad", slope),
        ("initial_energy", initial),
        ("energy", energy),
    ];
    assert_eq!(case.expect.as_object().unwrap().len(), found.len());
    found.iter().for_each(|(name, values)| case.compare(name, values, &case.expect[name]));
    Verdict::Matched
}

fn cycle(case: &Case) -> Result<Answer> {
    let names = ["reconstructed_data_x", "reconstructed_data_y", "data_x", "data_y"];
    let [x_again, y_again, x, y] = names.map(|name| case.input(name));
    let [mut dx, mut dy] = [&x, &y].map(|data| vec![f32::NAN; data.data.len()]);
    let loss = penalty::cycle_consistency_loss(
        Reconstruction::new(x_again.view(), x.view()).grad(Grad::overwrite(&mut dx)),
        Reconstruction::new(y_again.view(), y.view()).grad(Grad::overwrite(&mut dy)),
    )?;
    Ok(answer(vec![loss], [(names[0], dx), (names[1], dy)]))
}

fn mutual_information(case: &Case) -> Result<Answer> {
    let values = numbered(case, "code");
    let ids: Vec<_> = values.iter().map(Tensor::ids).collect();
    let names =
        (0..values.len()).flat_map(|index| ["logits", "loc", "scale"].map(|name| format!("{name}/{index}")));
    let inputs: Vec<_> = names.filter_map(|name| Some((case.optional(&name)?, name))).collect();
    let mut grads: Vec<_> =
        inputs.iter().map(|(input, name)| (name.clone(), vec![f32::NAN; input.data.len()])).collect();

    let mut operands =
        inputs.iter().zip(&mut grads).map(|((input, _), (_, grad))| (input.view(), Grad::overwrite(grad)));
    let mut codes = Vec::new();
    for ((kind, values), ids) in list(&case.params["distributions"]).iter().zip(&values).zip(&ids) {
        let (first, grad) = operands.next().unwrap();
        codes.push(if kind == "categorical" {
            Code::categorical(Categorical::new(first), Labels::classes(View::new(ids, &values.shape)?))
                .grad(grad)
        } else {
            let (scale, scale_grad) = operands.next().unwrap();
            Code::normal(Normal::new(first, scale)?, values.view()).grad(grad).scale_grad(scale_grad)
        });
    }

    let (given, upstream) = (case.optional("weights"), upstream(case, codes.len()));
    let weights = given.as_ref().map_or(Weights::ONE, |weights| Weights::broadcast(weights.view()));
    let mut weight_grad = vec![f32::NAN; given.as_ref().map_or(1, |weights| weights.data.len())];
    let mut losses = vec![f32::NAN; codes.len()];
    let outputs = Outputs::new().losses(&mut losses).weight_grad(Grad::overwrite(&mut weight_grad));
    let outputs = if case.is_unreduced() { outputs.upstream(&upstream) } else { outputs };
    let reduced = penalty::mutual_information_penalty(&mut codes, weights, case.reduction(), outputs)?;
    grads.push(("weights".into(), weight_grad));
    Ok(Answer { loss: if case.is_unreduced() { losses } else { vec![reduced.value()] }, grads })
}

fn combine(case: &Case) -> Verdict {
    let epsilon = case.param("gradient_ratio_epsilon");
    let balance = match (case.param("weight_factor"), case.param("gradient_ratio"), epsilon) {
        (Some(weight), None, _) => Balance::weight(weight),
        (None, Some(ratio), None) => Balance::gradient_ratio(ratio),
        (None, Some(ratio), Some(epsilon)) => Balance::gradient_ratio_with_epsilon(ratio, epsilon),
        _ => {
            assert!(case.expects_error());
            return Verdict::Differs("a Balance cannot be both a weight and a ratio, or neither");
        }
    };
    let [main, adversarial] = ["main_grad", "adversarial_grad"].map(|prefix| numbered(case, prefix));
    let [mut combined, other] =
        [&main, &adversarial].map(|grads| grads.iter().map(|grad| grad.data.clone()).collect::<Vec<_>>());
    let [main_loss, other_loss] = ["main_loss", "adversarial_loss"].map(|name| case.input(name).data[0]);
    let loss =
        penalty::combine_adversarial_loss(main_loss, &mut combined, other_loss, &other, balance).unwrap();
    if !case.quirk {
        assert_eq!(case.expect.as_object().unwrap().len(), 1 + combined.len());
        case.compare("loss", &[loss], &case.expect["loss"]);
        for (index, grad) in combined.iter().enumerate() {
            case.compare("combined_grad", grad, &case.expect[format!("combined_grad/{index}")]);
        }
        return Verdict::Matched;
    }

    let [main, adversarial] =
        [main, adversarial].map(|grads| grads.into_iter().flat_map(|grad| grad.exact).collect::<Vec<_>>());
    let norm = |values: &[f64]| reference::sum(values.iter().map(|value| value * value)).sqrt();
    let ratio = f64::from(case.param("gradient_ratio").unwrap());
    let coefficient = norm(&main) / (norm(&adversarial) + epsilon.map_or(1e-6, f64::from)) / ratio;
    let expected: Vec<f64> =
        main.iter().zip(adversarial).map(|(main, other)| main + coefficient * other).collect();
    Tolerance::mixed(1e-5).check("loss", loss, f64::from(main_loss) + coefficient * f64::from(other_loss));
    Tolerance::mixed(1e-5).check_all("combined_grad", &combined.concat(), &expected);
    Verdict::Differs("the norm of an all-zero gradient is 0, not NaN")
}

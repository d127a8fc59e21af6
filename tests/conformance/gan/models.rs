//! Whole models: their losses and gradients, and their parameters after training.

use super::networks::{Subject, by_name, compare_all, load, under};
use super::{adversarial, penalty};
use crate::case::{Case, Tensor, Verdict};
use crate::support::{narrow, reference::one_hot};
use losskit::View;
use losskit::gan::{Batch, Code, CycleGan, Game, Gan, Pool, Schedule, Side, Trainer};
use losskit::model::{BoxError, Random, State};

type Results = Vec<(String, Vec<f32>)>;

pub(super) fn check<N: Subject>(case: &Case) -> Verdict {
    let error = match run::<N>(case) {
        Ok(results) => {
            compare_all(case, &results);
            return Verdict::Matched;
        }
        Err(error) => error,
    };
    // An error in an auxiliary term has the term's name in front, and our own error as its source.
    let cause = case.expect["error"].as_str().unwrap_or_default();
    for (model, term) in [("InfoGAN", "mutual_information"), ("ACGAN", "classification")] {
        assert!(
            !cause.contains(model) || error.to_string().starts_with(term),
            "\"{error}\" is not about {term}"
        );
    }
    let own = error.downcast_ref().or_else(|| error.source()?.downcast_ref());
    case.refused(*own.unwrap_or_else(|| panic!("refused: {error}")))
}

fn run<N: Subject>(case: &Case) -> Result<Results, BoxError> {
    if case.params["model"] == "cyclegan" {
        let (x, y) = (case.input("data_x"), case.input("data_y"));
        let mut cycle = CycleGan::new(half::<N>(case, "x2y/", &[])?, half(case, "y2x/", &[])?);
        if let Some(weight) = case.param("cycle_consistency_loss_weight") {
            cycle = cycle.cycle_weight(weight);
        }
        let terms = play(case, &mut cycle, Batch::new(y.view(), &[x.view()]))?;
        let [there, back] = cycle.halves_mut();
        return Ok([
            read(case, "x2y/", there, &[x.view()], &terms)?,
            read(case, "y2x/", back, &[y.view()], &terms)?,
        ]
        .concat());
    }
    let (real, inputs) = (case.input("real_data"), generator_inputs(case));
    let ports: Vec<usize> = inputs[1..].iter().map(|code| code.shape[1]).collect();
    let inputs: Vec<_> = inputs.iter().map(Tensor::view).collect();
    let mut gan = half::<N>(case, "", &ports)?;
    let terms = play(case, &mut gan, Batch::new(real.view(), &inputs))?;
    read(case, "", &mut gan, &inputs, &terms)
}

fn generator_inputs(case: &Case) -> Vec<Tensor> {
    let categorical = case.optional("categorical_code").map(|ids| {
        let classes = case.param("categories").unwrap() as usize;
        let exact: Vec<f64> = ids.ids().into_iter().flat_map(|id| one_hot(id as usize, classes)).collect();
        Tensor { shape: vec![ids.data.len(), classes], data: narrow(&exact), exact }
    });
    let inputs = [
        case.optional("noise"),
        case.optional("one_hot_labels"),
        categorical,
        case.optional("continuous_code"),
    ];
    inputs.into_iter().flatten().collect()
}

fn half<N: Subject>(case: &Case, prefix: &str, ports: &[usize]) -> Result<Gan<f32, N, N>, BoxError> {
    let network = |side: Side, ports| load::<N>(case, &format!("{prefix}{}", side.name()), ports);
    let weight = |name| case.param(name).unwrap_or(0.0);
    let mut gan = Gan::new(network(Side::Generator, &[]), network(Side::Discriminator, ports))
        .gradient_penalty(weight("gradient_penalty_weight"), penalty::options(case, "gradient_penalty_"))
        .infogan(
            &[Code::categorical(1, 1), Code::continuous(2, 2)],
            weight("mutual_information_penalty_weight"),
        )
        .acgan(
            Code::categorical(1, 1),
            weight("aux_cond_generator_weight"),
            weight("aux_cond_discriminator_weight"),
        );
    if let Some(family) = case.params["loss"].as_str() {
        gan = gan.loss(adversarial::family(family, case));
    }
    if let Some(alphas) = case.optional(&format!("{prefix}alpha")) {
        gan = gan.interpolate_at(&alphas.data);
    }
    if case.params["conditional"] == true {
        gan = gan.conditional(&[0]);
    }
    if case.params["tensor_pool"] == true {
        // A full pool of one batch, which it is sure to hand out.
        gan = gan.pool(Pool::new(1, 1.0));
        let mut state = State::new();
        gan.save("", &mut state)?;
        state.put_integers("pool/tensors", &[2]);
        state.put("pool/0/0", case.input("pooled_generated_data").view());
        state.put("pool/0/1", case.input("pooled_noise").view());
        gan.restore("", &state)?;
    }
    Ok(gan)
}

/// Trains, or takes both gradients and returns every term.
fn play(
    case: &Case,
    game: &mut dyn Game<f32>,
    mut batch: Batch<'_, f32>,
) -> Result<Vec<(String, f32)>, BoxError> {
    let mut terms = Vec::new();
    if case.op != "gan_train" {
        for side in [Side::Generator, Side::Discriminator] {
            game.gradient(side, batch, &mut |name, value| terms.push((name.to_owned(), value)))?;
        }
        return Ok(terms);
    }
    let count = |name| case.param(name).unwrap() as u32;
    let schedule = if case.params["hooks"] == "joint" { Schedule::joint } else { Schedule::sequential };
    let mut trainer =
        Trainer::new(schedule(count("generator_train_steps"), count("discriminator_train_steps")));
    while trainer.global_step() < count("steps").into() {
        trainer.step(game, &mut batch, &mut Random::new(0), &mut |_, _| {})?;
    }
    Ok(terms)
}

fn read<N: Subject>(
    case: &Case,
    prefix: &str,
    gan: &mut Gan<f32, N, N>,
    inputs: &[View<'_, f32>],
    terms: &[(String, f32)],
) -> Result<Results, BoxError> {
    let mut results = vec![(format!("{prefix}generated_data"), gan.generate(inputs)?.as_slice().to_vec())];
    for (side, network) in [("generator", gan.generator()), ("discriminator", gan.discriminator())] {
        let scope = format!("{prefix}{side}");
        // The loss of a CycleGAN's half is its own terms and the whole cycle loss.
        let counts = |name: &str| match prefix {
            "" => name == format!("{side}/total"),
            _ => name.starts_with(&scope) || name == format!("{side}/cycle_consistency"),
        };
        let loss = terms.iter().filter(|(name, _)| counts(name)).map(|(_, value)| value).sum();
        results.push((format!("{scope}_loss"), vec![loss]));
        results.extend(under("grad", by_name(case, &scope, network.flat_gradient())));
        results.extend(under("parameters", by_name(case, &scope, network.flat_parameters())));
    }
    Ok(results)
}
